"""Families of one real number."""

import math

from foppl.compiler.families.domains import NON_NEGATIVE, POSITIVE, PROBABILITY, REAL
from foppl.compiler.families.family import Family
from foppl.compiler.families.noise import Noise
from foppl.compiler.symbolic.nodes import Scalar, divide, same
from foppl.compiler.symbolic.operations import (
    absolute,
    exp,
    lgamma,
    log1p,
    sigmoid,
    softplus,
    tan,
    weighted,
)
from foppl.compiler.symbolic.ranges import Range
from foppl.compiler.symbolic.stable import log, log1m

LOG_2 = math.log(2)
LOG_PI = math.log(math.pi)
LOG_ROOT_2_PI = 0.5 * math.log(2 * math.pi)


def over(x: Scalar, scale: Scalar) -> Scalar:
    """x / scale, with the slow division set apart so that rows with one scale share it."""
    return x * divide(1.0, scale)


class LocationScale(Family):
    """The last two parameters shift and stretch a standard form; any others shape it."""

    parameters = {"loc": REAL, "scale": POSITIVE}
    support = REAL

    def standard_log_density(self, z: Scalar, *shape: Scalar) -> Scalar:
        raise NotImplementedError

    def standard_draw(self, noise: Noise, *shape: Scalar) -> Scalar:
        raise NotImplementedError

    def log_density(self, x: Scalar, *parameters: Scalar) -> Scalar:
        *shape, loc, scale = parameters
        return self.standard_log_density(over(x - loc, scale), *shape) - log(scale)

    def draw(self, noise: Noise, *parameters: Scalar) -> Scalar:
        *shape, loc, scale = parameters
        return loc + scale * self.standard_draw(noise, *shape)


class Normal(LocationScale):
    name = "normal"
    parameters = {"mean": REAL, "sd": POSITIVE}

    def standard_log_density(self, z: Scalar, *_: Scalar) -> Scalar:
        return -0.5 * (z * z) - LOG_ROOT_2_PI

    def standard_draw(self, noise: Noise, *_: Scalar) -> Scalar:
        return noise.normal()


class Laplace(LocationScale):
    name = "laplace"

    def standard_log_density(self, z: Scalar, *_: Scalar) -> Scalar:
        return -absolute(z) - LOG_2

    def standard_draw(self, noise: Noise, *_: Scalar) -> Scalar:
        return noise.exponential() - noise.exponential()


class Logistic(LocationScale):
    name = "logistic"

    def standard_log_density(self, z: Scalar, *_: Scalar) -> Scalar:
        return -softplus(z) - softplus(-z)

    def standard_draw(self, noise: Noise, *_: Scalar) -> Scalar:
        return log(divide(noise.exponential(), noise.exponential()))


class Cauchy(LocationScale):
    name = "cauchy"

    def standard_log_density(self, z: Scalar, *_: Scalar) -> Scalar:
        return -log1p(z * z) - LOG_PI

    def standard_draw(self, noise: Noise, *_: Scalar) -> Scalar:
        return tan(math.pi * (noise.uniform() - 0.5))


class StudentT(LocationScale):
    name = "student-t"
    parameters = {"df": POSITIVE, "loc": REAL, "scale": POSITIVE}

    def standard_log_density(self, z: Scalar, *shape: Scalar) -> Scalar:
        [df] = shape
        half = 0.5 * (df + 1.0)
        normaliser = lgamma(half) - lgamma(0.5 * df) - 0.5 * (log(df) + LOG_PI)
        return normaliser - half * log1p(over(z * z, df))

    def standard_draw(self, noise: Noise, *shape: Scalar) -> Scalar:
        half = 0.5 * shape[0]
        return noise.normal() * exp(0.5 * (log(half) - noise.log_gamma(half)))


class Half(Family):
    """The positive half of a symmetric family around zero."""

    whole: LocationScale
    support = NON_NEGATIVE

    def log_density(self, x: Scalar, *parameters: Scalar) -> Scalar:
        *shape, scale = parameters
        return self.whole.log_density(x, *shape, 0.0, scale) + LOG_2

    def draw(self, noise: Noise, *parameters: Scalar) -> Scalar:
        *shape, scale = parameters
        return scale * absolute(self.whole.standard_draw(noise, *shape))


class HalfNormal(Half):
    name = "half-normal"
    parameters = {"sd": POSITIVE}
    whole = Normal()


class HalfCauchy(Half):
    name = "half-cauchy"
    parameters = {"scale": POSITIVE}
    whole = Cauchy()


class LogNormal(Family):
    name = "log-normal"
    parameters = {"mu": REAL, "sigma": POSITIVE}
    support = POSITIVE

    def log_density(self, x: Scalar, mu: Scalar, sigma: Scalar) -> Scalar:
        return Normal().log_density(log(x), mu, sigma) - log(x)

    def draw(self, noise: Noise, mu: Scalar, sigma: Scalar) -> Scalar:
        return exp(mu + sigma * noise.normal())


class Exponential(Family):
    name = "exponential"
    parameters = {"rate": POSITIVE}
    support = NON_NEGATIVE

    def log_density(self, x: Scalar, rate: Scalar) -> Scalar:
        return log(rate) - rate * x

    def draw(self, noise: Noise, rate: Scalar) -> Scalar:
        return divide(noise.exponential(), rate)


class Gamma(Family):
    name = "gamma"
    parameters = {"shape": POSITIVE, "rate": POSITIVE}
    support = NON_NEGATIVE

    def log_density(self, x: Scalar, shape: Scalar, rate: Scalar) -> Scalar:
        return (shape * log(rate) - lgamma(shape)) + weighted(shape - 1.0, log(x)) - rate * x

    def draw(self, noise: Noise, shape: Scalar, rate: Scalar) -> Scalar:
        return exp(noise.log_gamma(shape) - log(rate))


class InverseGamma(Family):
    name = "inverse-gamma"
    parameters = {"shape": POSITIVE, "scale": POSITIVE}
    support = POSITIVE

    def log_density(self, x: Scalar, shape: Scalar, scale: Scalar) -> Scalar:
        return (shape * log(scale) - lgamma(shape)) - (shape + 1.0) * log(x) - divide(scale, x)

    def draw(self, noise: Noise, shape: Scalar, scale: Scalar) -> Scalar:
        return exp(log(scale) - noise.log_gamma(shape))


class ChiSquared(Family):
    name = "chi-squared"
    parameters = {"df": POSITIVE}
    support = NON_NEGATIVE

    def log_density(self, x: Scalar, df: Scalar) -> Scalar:
        return Gamma().log_density(x, 0.5 * df, 0.5)

    def draw(self, noise: Noise, df: Scalar) -> Scalar:
        return Gamma().draw(noise, 0.5 * df, 0.5)


class Weibull(Family):
    name = "weibull"
    parameters = {"shape": POSITIVE, "scale": POSITIVE}
    support = NON_NEGATIVE

    def log_density(self, x: Scalar, shape: Scalar, scale: Scalar) -> Scalar:
        log_z = log(x) - log(scale)
        return (log(shape) - log(scale)) + weighted(shape - 1.0, log_z) - exp(shape * log_z)

    def draw(self, noise: Noise, shape: Scalar, scale: Scalar) -> Scalar:
        return exp(log(scale) + divide(log(noise.exponential()), shape))


class Beta(Family):
    name = "beta"
    parameters = {"a": POSITIVE, "b": POSITIVE}
    support = PROBABILITY

    def log_density(self, x: Scalar, a: Scalar, b: Scalar) -> Scalar:
        normaliser = lgamma(a + b) - lgamma(a) - lgamma(b)
        return normaliser + weighted(a - 1.0, log(x)) + weighted(b - 1.0, log1m(x))

    def draw(self, noise: Noise, a: Scalar, b: Scalar) -> Scalar:
        return sigmoid(noise.log_gamma(a) - noise.log_gamma(b))


class Interval(Family):
    """A family that is even between two ends."""

    requirement = "lo below hi"
    peaked = False

    def consistent(self, lo: Scalar, hi: Scalar) -> Scalar:
        return lo < hi

    def surely_consistent(self, lo: Range, hi: Range) -> bool:
        return lo.hi < hi.lo

    def defaults(self, size: int) -> tuple[Scalar, ...]:
        return 0.0, 1.0

    def log_density(self, x: Scalar, lo: Scalar, hi: Scalar) -> Scalar:
        return -log(hi - lo)


class Uniform(Interval):
    name = "uniform-continuous"
    aliases = ("uniform",)
    parameters = {"lo": REAL, "hi": REAL}
    support = REAL

    def bounds(self, lo: Scalar, hi: Scalar) -> tuple[Scalar, Scalar]:
        return lo, hi

    def draw(self, noise: Noise, lo: Scalar, hi: Scalar) -> Scalar:
        return lo + (hi - lo) * noise.uniform()


class Dirac(Family):
    """All mass on one point. It is only ever observed: `(sample (dirac x))` is `x`."""

    name = "dirac"
    parameters = {"x": REAL}
    support = REAL

    def supports(self, x: Scalar, point: Scalar) -> Scalar:
        return same(x, point)

    def log_density(self, x: Scalar, point: Scalar) -> Scalar:
        return 0.0

    def draw(self, noise: Noise, point: Scalar) -> Scalar:
        return point
