"""Families of one number that have a longer tail on one side."""

from foppl.compiler.distributions.continuous import Normal
from foppl.compiler.distributions.domains import POSITIVE, REAL
from foppl.compiler.distributions.family import Family, NarrowLimit
from foppl.compiler.distributions.location_scale import LOG_2, over
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.nodes import Scalar, divide, where
from foppl.compiler.ir.operations import exp, log1p, softplus
from foppl.compiler.ir.probabilities import LOG_NEGLIGIBLE, Tails
from foppl.compiler.ir.ranges import HUGE
from foppl.compiler.ir.stable import log


class SkewNormal(Family):
    name = "skew-normal"
    parameters = {"loc": REAL, "scale": POSITIVE, "skew": REAL}
    support = REAL

    def log_density(self, x: Scalar, loc: Scalar, scale: Scalar, skew: Scalar) -> Scalar:
        tilt = Normal().log_tails(skew * over(x - loc, scale), 0.0, 1.0).lower
        return Normal().log_density(x, loc, scale) + tilt + LOG_2

    def narrow_limit(self, loc: Scalar, scale: Scalar, skew: Scalar) -> NarrowLimit:
        return NarrowLimit(loc, scale, lambda z: self.log_density(z, 0.0, 1.0, skew))

    def draw(self, noise: Noise, loc: Scalar, scale: Scalar, skew: Scalar) -> Scalar:
        """A normal z keeps its sign with the probability Φ(skew·z)."""
        z = noise.normal()
        return loc + scale * where(noise.normal() < skew * z, z, -z)


class Gumbel(Family):
    """Of a maximum, so its long tail is on the right."""

    name = "gumbel"
    parameters = {"loc": REAL, "scale": POSITIVE}
    support = REAL

    def log_density(self, x: Scalar, loc: Scalar, scale: Scalar) -> Scalar:
        z = over(x - loc, scale)
        return -z - exp(-z) - log(scale)

    def narrow_limit(self, loc: Scalar, scale: Scalar) -> NarrowLimit:
        return NarrowLimit(loc, scale, lambda z: self.log_density(z, 0.0, 1.0))

    def draw(self, noise: Noise, loc: Scalar, scale: Scalar) -> Scalar:
        return loc - scale * log(noise.exponential())

    def log_tails(self, x: Scalar, loc: Scalar, scale: Scalar) -> Tails:
        return Tails.of_log_hazard(over(loc - x, scale)).complement()

    def quantile(self, t: Scalar, loc: Scalar, scale: Scalar) -> Scalar:
        return loc - scale * where(-t < LOG_NEGLIGIBLE, -t, log(softplus(-t)))


class Pareto(Family):
    name = "pareto"
    parameters = {"minimum": POSITIVE, "shape": POSITIVE}
    support = POSITIVE

    def bounds(self, minimum: Scalar, shape: Scalar) -> tuple[Scalar, Scalar]:
        return minimum, HUGE

    def log_density(self, x: Scalar, minimum: Scalar, shape: Scalar) -> Scalar:
        return log(shape) - log(x) + shape * (log(minimum) - log(x))

    def draw(self, noise: Noise, minimum: Scalar, shape: Scalar) -> Scalar:
        return minimum * exp(divide(noise.exponential(), shape))

    def log_tails(self, x: Scalar, minimum: Scalar, shape: Scalar) -> Tails:
        return Tails.of_upper(-shape * log1p(over(x - minimum, minimum)))

    def quantile(self, t: Scalar, minimum: Scalar, shape: Scalar) -> Scalar:
        return minimum * exp(divide(softplus(t), shape))
