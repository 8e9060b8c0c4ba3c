"""A program and its graph as the JSON of the Daphne compiler, which course code reads."""
