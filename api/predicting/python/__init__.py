"""Prediction from a Python model, whose function may compute in ways that foppl cannot see."""
