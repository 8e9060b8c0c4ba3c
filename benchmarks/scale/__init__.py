"""The parts of scaling.py, each a function that prints a table."""
