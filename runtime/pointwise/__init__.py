"""The log density of each observation and latent at each draw, and leave-one-out from those."""
