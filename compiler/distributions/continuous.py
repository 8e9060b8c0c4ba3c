"""Families of one number on the real line, or on a part of it between two ends."""

import math

from foppl.compiler.distributions.domains import POSITIVE, PROBABILITY, REAL
from foppl.compiler.distributions.family import Family, NarrowLimit
from foppl.compiler.distributions.location_scale import LOG_2, LocationScale, over
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.nodes import Scalar, divide, same
from foppl.compiler.ir.operations import (
    IS_AT_LEAST,
    absolute,
    atan,
    exp,
    sigmoid,
    softplus,
    sqrt,
    tan,
    weighted,
)
from foppl.compiler.ir.probabilities import Tails
from foppl.compiler.ir.ranges import Range
from foppl.compiler.ir.special import (
    beta_logit_quantile,
    beta_tails,
    log1p_square,
    log_beta,
    log_rising,
    normal_log_tail,
    normal_tail_quantile,
)
from foppl.compiler.ir.stable import log, log1m

LOG_PI = math.log(math.pi)
LOG_ROOT_2_PI = 0.5 * math.log(2 * math.pi)


class Normal(LocationScale):
    name = "normal"
    parameters = {"mean": REAL, "sd": POSITIVE}

    def standard_log_density(self, z: Scalar, *_: Scalar) -> Scalar:
        return -0.5 * (z * z) - LOG_ROOT_2_PI

    def narrow_limit(self, mean: Scalar, sd: Scalar) -> NarrowLimit:
        return NarrowLimit(mean, sd, self.standard_log_density)

    def standard_draw(self, noise: Noise, *_: Scalar) -> Scalar:
        return noise.normal()

    def standard_log_tail(self, z: Scalar, *_: Scalar) -> Scalar:
        return normal_log_tail(z)

    def standard_quantile(self, log_tail: Scalar, *_: Scalar) -> Scalar:
        return normal_tail_quantile(log_tail)


class Laplace(LocationScale):
    name = "laplace"
    kink = 1.0

    def standard_log_density(self, z: Scalar, *_: Scalar) -> Scalar:
        return -absolute(z) - LOG_2

    def standard_draw(self, noise: Noise, *_: Scalar) -> Scalar:
        return noise.exponential() - noise.exponential()

    def standard_log_tail(self, z: Scalar, *_: Scalar) -> Scalar:
        return -z - LOG_2

    def standard_quantile(self, log_tail: Scalar, *_: Scalar) -> Scalar:
        return -log_tail - LOG_2


class Logistic(LocationScale):
    name = "logistic"

    def standard_log_density(self, z: Scalar, *_: Scalar) -> Scalar:
        return -softplus(z) - softplus(-z)

    def standard_draw(self, noise: Noise, *_: Scalar) -> Scalar:
        return noise.logistic()

    def standard_log_tail(self, z: Scalar, *_: Scalar) -> Scalar:
        return -softplus(z)

    def standard_quantile(self, log_tail: Scalar, *_: Scalar) -> Scalar:
        return Tails.of_upper(log_tail).log_odds


class Cauchy(LocationScale):
    name = "cauchy"

    def standard_log_density(self, z: Scalar, *_: Scalar) -> Scalar:
        return -log1p_square(z) - LOG_PI

    def standard_draw(self, noise: Noise, *_: Scalar) -> Scalar:
        return noise.cauchy()

    def standard_log_tail(self, z: Scalar, *_: Scalar) -> Scalar:
        return log(atan(divide(1.0, z))) - LOG_PI

    def standard_quantile(self, log_tail: Scalar, *_: Scalar) -> Scalar:
        return divide(1.0, tan(math.pi * exp(log_tail)))


class StudentT(LocationScale):
    name = "student-t"
    parameters = {"df": POSITIVE, "loc": REAL, "scale": POSITIVE}

    def standard_log_density(self, z: Scalar, *shape: Scalar) -> Scalar:
        [df] = shape
        normaliser = log_rising(0.5 * df, 0.5) - 0.5 * (log(df) + LOG_PI)
        return normaliser - 0.5 * (df + 1.0) * log1p_square(over(z, sqrt(df)))

    def standard_draw(self, noise: Noise, *shape: Scalar) -> Scalar:
        half = 0.5 * shape[0]
        return noise.normal() * exp(0.5 * (log(half) - noise.log_gamma(half)))

    def standard_log_tail(self, z: Scalar, *shape: Scalar) -> Scalar:
        [df] = shape
        return beta_tails(2.0 * log(z) - log(df), 0.5, 0.5 * df).upper - LOG_2

    def standard_quantile(self, log_tail: Scalar, *shape: Scalar) -> Scalar:
        [df] = shape
        t = Tails.of_upper(-absolute(log_tail + LOG_2)).log_odds
        return exp(0.5 * (beta_logit_quantile(t, 0.5, 0.5 * df) + log(df)))


class Beta(Family):
    name = "beta"
    parameters = {"a": POSITIVE, "b": POSITIVE}
    support = PROBABILITY

    def log_density(self, x: Scalar, a: Scalar, b: Scalar) -> Scalar:
        return weighted(a - 1.0, log(x)) + weighted(b - 1.0, log1m(x)) - log_beta(a, b)

    def narrow_limit(self, a: Scalar, b: Scalar) -> NarrowLimit:
        mean, rest = divide(a, a + b), divide(b, a + b)
        return Normal().narrow_limit(mean, sqrt(divide(mean * rest, a + b + 1.0)))

    def draw(self, noise: Noise, a: Scalar, b: Scalar) -> Scalar:
        return sigmoid(noise.log_gamma(a) - noise.log_gamma(b))

    def log_tails(self, x: Scalar, a: Scalar, b: Scalar) -> Tails:
        return beta_tails(log(x) - log1m(x), a, b)

    def quantile(self, t: Scalar, a: Scalar, b: Scalar) -> Scalar:
        return sigmoid(beta_logit_quantile(t, a, b))


class Interval(Family):
    """A family that is uniform between two ends."""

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

    def log_tails(self, x: Scalar, lo: Scalar, hi: Scalar) -> Tails:
        return Tails.of_log_odds(log(x - lo) - log(hi - x))

    def quantile(self, t: Scalar, lo: Scalar, hi: Scalar) -> Scalar:
        return lo + (hi - lo) * sigmoid(t)


class Dirac(Family):
    """All mass on one point. It is only ever observed: `(sample (dirac x))` is `x`."""

    name = "dirac"
    parameters = {"x": REAL}
    support = REAL
    has_atoms = True

    def supports(self, x: Scalar, point: Scalar) -> Scalar:
        return same(x, point)

    def is_atom(self, x: Scalar, point: Scalar) -> Scalar:
        return True

    def log_density(self, x: Scalar, point: Scalar) -> Scalar:
        return 0.0

    def tails_at(self, x: Scalar, *parameters: Scalar) -> Tails:
        [point] = parameters
        reached = IS_AT_LEAST(x, point)
        return Tails(log(reached), log1m(reached))

    def draw(self, noise: Noise, point: Scalar) -> Scalar:
        return point
