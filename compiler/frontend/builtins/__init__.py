"""The built-in functions. The compiler and the reference evaluator both call these."""

from foppl.compiler.distributions import FAMILIES
from foppl.compiler.frontend.builtins import (  # noqa: F401
    arithmetic,
    collections,
    indexing,
    levels,
    linear_systems,
    matrices,
    predicates,
    predictors,
    sorting,
)
from foppl.compiler.frontend.builtins.builtin import BUILTINS, CONSTANTS, Builtin
from foppl.compiler.frontend.builtins.distributions import (  # noqa: F401
    categorical,
    cdf,
    constrained,
    constructors,
    mixture,
    scoring,
)

# The built-ins that make distributions.
DISTRIBUTIONS = {*FAMILIES, "truncated", "censored", "mixture", "ordered", "lkj-cholesky"}
DISTRIBUTIONS |= {"zero-sum-normal", "icar"}

__all__ = ["BUILTINS", "CONSTANTS", "DISTRIBUTIONS", "Builtin"]
