"""Checks that refuse a model before it is fitted, because its posterior would be wrong."""
