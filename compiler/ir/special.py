"""The special functions that densities, CDFs and quantiles are written with."""

import math
from collections.abc import Callable, Sequence

from foppl.compiler.ir import incomplete_beta
from foppl.compiler.ir.incomplete_beta import HUGE_SHAPE
from foppl.compiler.ir.nodes import Op, Scalar, divide, where
from foppl.compiler.ir.operations import (
    LOG,
    NAN,
    absolute,
    lgamma,
    log1p,
    polynomial,
    sqrt,
)
from foppl.compiler.ir.probabilities import Tails, log1m_exp
from foppl.compiler.ir.stable import log

# Above this, two terms of Stirling's series are more exact than a difference of `lgamma`s.
STIRLING_FROM = 1e4


def log_rising(a: Scalar, k: Scalar) -> Scalar:
    """log Γ(a + k) - log Γ(a)."""
    step = k * divide(1.0, a)
    series = (a - 0.5) * log1p(step) + k * (LOG(a + k) - 1.0) - divide(step, 12.0 * (a + k))
    return where(a < STIRLING_FROM, lgamma(a + k) - lgamma(a), series)


def log_beta(a: Scalar, b: Scalar) -> Scalar:
    ordered = a < b
    small, large = where(ordered, a, b), where(ordered, b, a)
    return lgamma(small) - log_rising(large, small)


def log1p_square(z: Scalar) -> Scalar:
    """log(1 + z²), also where z² overflows."""
    far = absolute(z) > 1e150
    return log1p(where(far, absolute(z), z * z)) * where(far, 2.0, 1.0)


_BESSEL_SERIES = [math.factorial(k) ** -2.0 for k in range(38)]
_BESSEL_EXPANSION = [math.comb(2 * k, k) ** 2 * math.factorial(k) / 32**k for k in range(21)]
_BESSEL_FAR = 20.0  # where both give sixteen digits


def log_scaled_bessel(x: Scalar) -> Scalar:
    """log I₀(x) - x, for x ≥ 0: by the power series, or else by the asymptotic expansion."""
    is_near = x < _BESSEL_FAR
    near, far = where(is_near, x, 0.0), where(is_near, _BESSEL_FAR, x)
    series = LOG(polynomial(0.25 * (near * near), _BESSEL_SERIES)) - near
    expansion = LOG(polynomial(divide(1.0, far), _BESSEL_EXPANSION)) - 0.5 * LOG(math.tau * far)
    return where(is_near, series, expansion)


# A Chebyshev fit of (z + 5) exp(z²/2) Φ(-z) in powers of (z - 5)/(z + 5), good to 2e-17 for z ≥ 0.
# fmt: off
_SCALED_TAIL = (
    0.769193049750063, -0.6653825028900568, 0.49530561596998063, -0.31353315667128584,
    0.16502036617018967, -0.06911863870695671, 0.02079506680331947, -0.002993376760347635,
    -0.0007978694284287862, 0.0005448989774454366, -5.9375585163440916e-05, -4.976236467507681e-05,
    1.6680843519640492e-05, 3.979457180792049e-06, -2.768861633372941e-06, -3.337060350835977e-07,
    4.334561019475754e-07, 3.87533092243584e-08, -6.740161179772032e-08, -7.068045653980906e-09,
    9.268659037027118e-09, 1.322102962781694e-09, -7.842796363635921e-10, -1.4191921893580604e-10,
)
# fmt: on


def _scaled_tail(z: Scalar) -> Scalar:
    """exp(z²/2) Φ(-z) in plain arithmetic, in four short chains that a processor runs at once."""
    inverse = divide(1.0, z + 5.0)
    s = 1.0 - 10.0 * inverse
    square = s * s
    fourth = square * square
    a, b, c, d = (polynomial(fourth, _SCALED_TAIL[first::4]) for first in range(4))
    return inverse * ((a + s * b) + square * (c + s * d))


def _normal_log_tail(z: Scalar) -> Scalar:
    return LOG(_scaled_tail(z)) - 0.5 * (z * z)


def _mills_ratio(z: Scalar) -> Scalar:
    return math.sqrt(2 * math.pi) * _scaled_tail(z)


# log Φ(-z), for z ≥ 0.
normal_log_tail = Op(
    "normal-log-tail",
    _normal_log_tail,
    expand=_normal_log_tail,
    partials=lambda _, z: (divide(-1.0, _mills_ratio(z)),),
)


def normal_tail_quantile(log_tail: Scalar) -> Scalar:
    """Pólya's approximation is within 12%, so four steps of Newton's method finish it."""
    z = sqrt(0.5 * math.pi * absolute(math.log(4) + log_tail + log1m_exp(log_tail)))
    for _ in range(4):
        z = z + (normal_log_tail(z) - log_tail) * _mills_ratio(z)
    return z


def _routine(
    function: Callable[..., float], partials: Callable[..., Sequence[Scalar]] | None = None
) -> Op:
    """An operation that loops, and so is called by kernels instead of being written into them."""

    def fold(*args: float) -> float:
        try:
            return function(*map(float, args))
        except (ArithmeticError, ValueError):
            return NAN

    return Op(function.__name__, fold, f"@{function.__name__}", partials=partials)


def _ratio_partials(_: Scalar, a: Scalar, b: Scalar, w: Scalar) -> Sequence[Scalar]:
    """At a fixed `w` the log odds vary on a scale of 1 in the log of a shape, whatever its size.
    So one central difference gives about ten digits, or seven at a shape of 0.001.
    """
    step = 2.0**-17
    up, down = 1.0 + step, 1.0 - step
    by_a = ratio_log_odds(a * up, b, w) - ratio_log_odds(a * down, b, w)
    by_b = ratio_log_odds(a, b * up, w) - ratio_log_odds(a, b * down, w)
    return divide(by_a, 2.0 * step * a), divide(by_b, 2.0 * step * b), _ratio_slope(a, b, w)


_ratio_slope = _routine(incomplete_beta.ratio_slope)
ratio_log_odds: Op = _routine(incomplete_beta.ratio_log_odds, _ratio_partials)
ratio_quantile = _routine(incomplete_beta.ratio_quantile)
count_quantile = _routine(incomplete_beta.count_quantile)


def gamma_tails(log_z: Scalar, shape: Scalar) -> Tails:
    """The tails of a gamma distribution with a rate of 1."""
    return Tails.of_log_odds(ratio_log_odds(shape, HUGE_SHAPE, log_z - log(shape)))


def gamma_log_quantile(t: Scalar, shape: Scalar) -> Scalar:
    return ratio_quantile(shape, HUGE_SHAPE, t) + log(shape)


def beta_tails(logit_x: Scalar, a: Scalar, b: Scalar) -> Tails:
    return Tails.of_log_odds(ratio_log_odds(a, b, logit_x - (log(a) - log(b))))


def beta_logit_quantile(t: Scalar, a: Scalar, b: Scalar) -> Scalar:
    return ratio_quantile(a, b, t) + (log(a) - log(b))
