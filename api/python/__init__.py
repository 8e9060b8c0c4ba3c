"""Models written as Python functions."""
