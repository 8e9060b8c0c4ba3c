"""Where a distribution lies in its unconstrained coordinate, and how wide it is there.

That lets a family with no location and scale of its own be non-centred, such as a gamma, a beta or
a truncated normal. Any location and scale give the same posterior, so rough ones will do.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple, cast

from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.family import Family, NarrowLimit
from foppl.compiler.distributions.truncation import Truncated
from foppl.compiler.ir.composite import Composite
from foppl.compiler.ir.nodes import Scalar, divide, where
from foppl.compiler.ir.operations import LOG, absolute, exp, sigmoid, sqrt
from foppl.compiler.ir.probabilities import log1m_exp
from foppl.compiler.ir.ranges import HUGE
from foppl.compiler.passes.coordinates import new_inputs, transform_for

# In a narrower distribution, the limit's log density errs by less than this. The family's own has
# more rounding error than that, and in the end so much that a chain would stick on it.
NARROW = 1e-5


class Spread(NamedTuple):
    """An unconstrained coordinate is loc + scale·z, where z is of the order of 1."""

    loc: Scalar
    scale: Scalar
    log_density: Callable[[Scalar], Scalar]  # of z


def spread_of(distribution: Distribution) -> Spread | None:
    """In the coordinate that `transform_for` gives it. None if it cannot narrow."""
    if not (formulas := _formulas(distribution.family)):
        return None
    loc, scale = formulas.loc(*distribution.args), formulas.scale(*distribution.args)
    return Spread(loc, scale, partial(formulas.log_density, *distribution.args, loc, scale))


class _Formulas(NamedTuple):
    loc: Composite
    scale: Composite
    log_density: Composite  # takes the parameters, then the loc, the scale and z


@cache
def _formulas(family: Family) -> _Formulas | None:
    count = len(family.parameters)
    if not family.narrow_limit(*new_inputs(count)):
        return None

    def limit(*parameters: Scalar) -> NarrowLimit:
        return cast(NarrowLimit, family.narrow_limit(*parameters))

    def unconstrained(*parameters: Scalar) -> tuple[Scalar, Scalar]:
        return _unconstrained(*limit(*parameters)[:2], *family.bounds(*parameters))

    def log_density(*args: Scalar) -> Scalar:
        parameters, (loc, scale, z) = args[:count], args[count:]
        u, near = loc + scale * z, limit(*parameters)
        value, log_jacobian = transform_for(Distribution(family, parameters)).apply([u])
        own = family.log_density(value, *parameters)
        if isinstance(family, Truncated):
            own = _unless_far_outside(own, u, near.loc, near.scale, *parameters[-2:])
        is_narrow = scale * (1.0 + absolute(z)) < NARROW
        return where(is_narrow, near.log_density(z), own + log_jacobian + LOG(scale))

    return _Formulas(
        Composite(f"{family.name}-loc", lambda *args: unconstrained(*args)[0], count),
        Composite(f"{family.name}-scale", lambda *args: unconstrained(*args)[1], count),
        Composite(f"{family.name}-standard-density", log_density, count + 3),
    )


def _unless_far_outside(
    log_density: Scalar, u: Scalar, mean: Scalar, sd: Scalar, lo: Scalar, hi: Scalar
) -> Scalar:
    """Of a truncated normal at the coordinate u. If the mean is far outside, the density and the
    mass have too few digits to be divided, and the distance from the near end is exponential.
    """
    gap, inward = where(mean < lo, lo - mean, mean - hi), where(mean < lo, u, -u)
    is_far, is_bounded = NARROW * gap > sd, hi - lo < HUGE
    rate, width = where(is_far, divide(gap, sd * sd), 1.0), where(is_bounded, hi - lo, 1.0)
    distance = where(is_bounded, width * sigmoid(inward), exp(inward))
    log_mass = where(is_bounded, log1m_exp(-rate * width), 0.0)
    return where(is_far, LOG(rate) - rate * distance - log_mass, log_density)


def _unconstrained(mean: Scalar, sd: Scalar, lo: Scalar, hi: Scalar) -> tuple[Scalar, Scalar]:
    """The coordinate is the log of the distance from the lower end, less that from the upper."""
    has_lo, has_hi = lo > -HUGE, hi < HUGE
    above, above_sd = _log_of_positive_part(where(has_lo, mean - lo, 0.0), sd)
    below, below_sd = _log_of_positive_part(where(has_hi, hi - mean, 0.0), sd)

    def by_ends(both: Scalar, lower: Scalar, upper: Scalar, neither: Scalar) -> Scalar:
        return where(has_lo, where(has_hi, both, lower), where(has_hi, upper, neither))

    loc = by_ends(above - below, above, -below, mean)
    return loc, by_ends(above_sd + below_sd, above_sd, below_sd, sd)


def _log_of_positive_part(mean: Scalar, sd: Scalar) -> tuple[Scalar, Scalar]:
    """Of a normal, by Laplace's approximation: the mode and the sd."""
    r = divide(mean, sd)
    # One test chooses both arms, so the slope is right at zero, where `absolute` has a kink.
    root = 0.5 * (where(r < 0, -r, r) + sqrt(r * r + 4.0))
    mode = where(r < 0, divide(1.0, root), root)  # in sds; it solves m² = r·m + 1
    return LOG(sd * mode), divide(1.0, sqrt(mode * mode + 1.0))
