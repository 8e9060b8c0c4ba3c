"""Eight classic models, each also written for Stan, PyMC, NumPyro and JAGS."""
