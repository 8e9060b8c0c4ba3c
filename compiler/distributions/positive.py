"""Families of one positive number."""

from foppl.compiler.distributions.continuous import Cauchy, Normal, StudentT
from foppl.compiler.distributions.domains import NON_NEGATIVE, POSITIVE, REAL
from foppl.compiler.distributions.family import Family, NarrowLimit
from foppl.compiler.distributions.location_scale import Half
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.nodes import Scalar, divide, where
from foppl.compiler.ir.operations import exp, lgamma, softplus, sqrt, weighted
from foppl.compiler.ir.probabilities import LOG_NEGLIGIBLE, Tails
from foppl.compiler.ir.special import gamma_log_quantile, gamma_tails
from foppl.compiler.ir.stable import log


class HalfNormal(Half):
    name = "half-normal"
    parameters = {"sd": POSITIVE}
    whole = Normal()


class HalfCauchy(Half):
    name = "half-cauchy"
    parameters = {"scale": POSITIVE}
    whole = Cauchy()


class HalfStudentT(Half):
    name = "half-student-t"
    parameters = {"df": POSITIVE, "scale": POSITIVE}
    whole = StudentT()


class LogNormal(Family):
    name = "log-normal"
    parameters = {"mu": REAL, "sigma": POSITIVE}
    support = POSITIVE

    def log_density(self, x: Scalar, mu: Scalar, sigma: Scalar) -> Scalar:
        return Normal().log_density(log(x), mu, sigma) - log(x)

    def draw(self, noise: Noise, mu: Scalar, sigma: Scalar) -> Scalar:
        return exp(mu + sigma * noise.normal())

    def log_tails(self, x: Scalar, mu: Scalar, sigma: Scalar) -> Tails:
        return Normal().log_tails(log(x), mu, sigma)

    def quantile(self, t: Scalar, mu: Scalar, sigma: Scalar) -> Scalar:
        return exp(Normal().quantile(t, mu, sigma))


class Exponential(Family):
    name = "exponential"
    parameters = {"rate": POSITIVE}
    support = NON_NEGATIVE

    def log_density(self, x: Scalar, rate: Scalar) -> Scalar:
        return log(rate) - rate * x

    def draw(self, noise: Noise, rate: Scalar) -> Scalar:
        return divide(noise.exponential(), rate)

    def log_tails(self, x: Scalar, rate: Scalar) -> Tails:
        return Tails.of_upper(-rate * x)

    def quantile(self, t: Scalar, rate: Scalar) -> Scalar:
        return divide(softplus(t), rate)


class Gamma(Family):
    name = "gamma"
    parameters = {"shape": POSITIVE, "rate": POSITIVE}
    support = NON_NEGATIVE

    def log_density(self, x: Scalar, shape: Scalar, rate: Scalar) -> Scalar:
        return (shape * log(rate) - lgamma(shape)) + weighted(shape - 1.0, log(x)) - rate * x

    def narrow_limit(self, shape: Scalar, rate: Scalar) -> NarrowLimit:
        return Normal().narrow_limit(divide(shape, rate), divide(sqrt(shape), rate))

    def draw(self, noise: Noise, shape: Scalar, rate: Scalar) -> Scalar:
        return exp(noise.log_gamma(shape) - log(rate))

    def log_tails(self, x: Scalar, shape: Scalar, rate: Scalar) -> Tails:
        return gamma_tails(log(x) + log(rate), shape)

    def quantile(self, t: Scalar, shape: Scalar, rate: Scalar) -> Scalar:
        return exp(gamma_log_quantile(t, shape) - log(rate))


class InverseGamma(Family):
    name = "inverse-gamma"
    parameters = {"shape": POSITIVE, "scale": POSITIVE}
    support = POSITIVE

    def log_density(self, x: Scalar, shape: Scalar, scale: Scalar) -> Scalar:
        return (shape * log(scale) - lgamma(shape)) - (shape + 1.0) * log(x) - divide(scale, x)

    def narrow_limit(self, shape: Scalar, scale: Scalar) -> NarrowLimit:
        mode = divide(scale, shape + 1.0)
        return Normal().narrow_limit(mode, divide(mode, sqrt(shape)))

    def draw(self, noise: Noise, shape: Scalar, scale: Scalar) -> Scalar:
        return exp(log(scale) - noise.log_gamma(shape))

    def log_tails(self, x: Scalar, shape: Scalar, scale: Scalar) -> Tails:
        return gamma_tails(log(scale) - log(x), shape).complement()

    def quantile(self, t: Scalar, shape: Scalar, scale: Scalar) -> Scalar:
        return exp(log(scale) - gamma_log_quantile(-t, shape))


class ChiSquared(Family):
    name = "chi-squared"
    parameters = {"df": POSITIVE}
    support = NON_NEGATIVE

    def log_density(self, x: Scalar, df: Scalar) -> Scalar:
        return Gamma().log_density(x, 0.5 * df, 0.5)

    def draw(self, noise: Noise, df: Scalar) -> Scalar:
        return Gamma().draw(noise, 0.5 * df, 0.5)

    def log_tails(self, x: Scalar, df: Scalar) -> Tails:
        return Gamma().log_tails(x, 0.5 * df, 0.5)

    def quantile(self, t: Scalar, df: Scalar) -> Scalar:
        return Gamma().quantile(t, 0.5 * df, 0.5)


class Weibull(Family):
    name = "weibull"
    parameters = {"shape": POSITIVE, "scale": POSITIVE}
    support = NON_NEGATIVE

    def log_density(self, x: Scalar, shape: Scalar, scale: Scalar) -> Scalar:
        log_z = log(x) - log(scale)
        return (log(shape) - log(scale)) + weighted(shape - 1.0, log_z) - exp(shape * log_z)

    def narrow_limit(self, shape: Scalar, scale: Scalar) -> NarrowLimit:
        return NarrowLimit(scale, divide(scale, shape + 1.0), lambda z: z - exp(z))

    def draw(self, noise: Noise, shape: Scalar, scale: Scalar) -> Scalar:
        return exp(log(scale) + divide(log(noise.exponential()), shape))

    def log_tails(self, x: Scalar, shape: Scalar, scale: Scalar) -> Tails:
        return Tails.of_log_hazard(shape * (log(x) - log(scale)))

    def quantile(self, t: Scalar, shape: Scalar, scale: Scalar) -> Scalar:
        log_hazard = where(t < LOG_NEGLIGIBLE, t, log(softplus(t)))
        return exp(log(scale) + divide(log_hazard, shape))
