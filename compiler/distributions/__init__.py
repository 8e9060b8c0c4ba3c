"""The distribution families. Defining a subclass of `Family` in a module below registers it."""

from foppl.compiler.distributions import (  # noqa: F401
    continuous,
    discrete,
    improper,
    multivariate,
    positive,
    skewed,
    von_mises,
    wishart,
)
from foppl.compiler.distributions.family import FAMILIES, Distribution, Family

DIRAC = FAMILIES["dirac"]  # known by identity, since a `defdist` may take its name

__all__ = ["DIRAC", "FAMILIES", "Distribution", "Family"]
