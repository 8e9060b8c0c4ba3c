"""The distribution families. Defining a subclass of `Family` in a module below registers it."""

from foppl.compiler.families import continuous, discrete, improper, multivariate, positive  # noqa: F401
from foppl.compiler.families.family import FAMILIES, Distribution, Family

__all__ = ["FAMILIES", "Distribution", "Family"]
