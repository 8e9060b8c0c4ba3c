"""Fits and simulations in the schema of ArviZ."""
