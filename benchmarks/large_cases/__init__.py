"""Eight large models, with their simulators and NumPyro twins."""
