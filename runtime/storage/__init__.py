"""Fits and simulations in ArviZ's schema, with the log likelihoods that LOO needs."""
