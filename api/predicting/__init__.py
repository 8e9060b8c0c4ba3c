"""A model on the rows of a fit, with new ones after them."""
