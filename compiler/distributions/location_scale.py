"""The base classes of the symmetric location-scale families, and of their positive halves."""

import math

from foppl.compiler.distributions.domains import NON_NEGATIVE, POSITIVE, REAL
from foppl.compiler.distributions.family import Family
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.nodes import Scalar, divide, where
from foppl.compiler.ir.operations import absolute, exp, log1p, softplus
from foppl.compiler.ir.probabilities import Tails, log1m_exp
from foppl.compiler.ir.stable import log

LOG_2 = math.log(2)

# Some tails are written with 1/z or log z. This keeps their derivatives finite at the centre.
_OFF_CENTRE = 1e-100


def over(x: Scalar, scale: Scalar) -> Scalar:
    """x / scale, with the slow division set apart so that rows with one scale share it."""
    return x * divide(1.0, scale)


class LocationScale(Family):
    """The last two parameters shift and stretch a symmetric standard form; any others shape it."""

    parameters = {"loc": REAL, "scale": POSITIVE}
    support = REAL
    kink = 0.0  # how steeply the standard log density falls on each side of zero

    def standard_log_density(self, z: Scalar, *shape: Scalar) -> Scalar:
        raise NotImplementedError

    def standard_draw(self, noise: Noise, *shape: Scalar) -> Scalar:
        raise NotImplementedError

    def standard_log_tail(self, z: Scalar, *shape: Scalar) -> Scalar:
        """log P(Z > z), for a positive `z`."""
        raise NotImplementedError

    def standard_quantile(self, log_tail: Scalar, *shape: Scalar) -> Scalar:
        """The inverse of `standard_log_tail`."""
        raise NotImplementedError

    def log_density(self, x: Scalar, *parameters: Scalar) -> Scalar:
        *shape, loc, scale = parameters
        return self.standard_log_density(over(x - loc, scale), *shape) - log(scale)

    def draw(self, noise: Noise, *parameters: Scalar) -> Scalar:
        *shape, loc, scale = parameters
        return loc + scale * self.standard_draw(noise, *shape)

    def log_tails(self, x: Scalar, *parameters: Scalar) -> Tails:
        *shape, loc, scale = parameters
        z = over(x - loc, scale)
        outer = self.standard_log_tail(absolute(z) + _OFF_CENTRE, *shape)
        left = Tails(outer, log1p(-exp(outer)))
        return left.only_if(z < 0, left.complement())

    def quantile(self, t: Scalar, *parameters: Scalar) -> Scalar:
        *shape, loc, scale = parameters
        z = self.standard_quantile(-softplus(absolute(t)), *shape)
        return loc + scale * where(t < 0, -z, z)


class Half(Family):
    """The positive half of a symmetric family around zero.

    Close to zero, 1 − P(X > x) has lost its digits. The density is nearly flat there, so one-point
    Gaussian quadrature gives the lower tail instead.
    """

    whole: LocationScale
    support = NON_NEGATIVE

    def log_density(self, x: Scalar, *parameters: Scalar) -> Scalar:
        *shape, scale = parameters
        return self.whole.log_density(x, *shape, 0.0, scale) + LOG_2

    def draw(self, noise: Noise, *parameters: Scalar) -> Scalar:
        *shape, scale = parameters
        return scale * absolute(self.whole.standard_draw(noise, *shape))

    def log_tails(self, x: Scalar, *parameters: Scalar) -> Tails:
        *shape, scale = parameters
        z = over(x, scale)
        by_gauss = log(x) + self.log_density(x * math.sqrt(1 / 3), *parameters)
        far = Tails.of_upper(self.whole.standard_log_tail(z, *shape) + LOG_2)
        return Tails(by_gauss, log1m_exp(by_gauss)).only_if(z < 1e-3, far)

    def quantile(self, t: Scalar, *parameters: Scalar) -> Scalar:
        *shape, scale = parameters
        lower, upper = Tails.of_log_odds(t)
        near = exp(lower - self.log_density(0.0, *parameters))
        return where(t < -12.0, near, scale * self.whole.standard_quantile(upper - LOG_2, *shape))
