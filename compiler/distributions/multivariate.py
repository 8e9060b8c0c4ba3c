"""Families whose value is a vector."""

import operator
from itertools import accumulate

from foppl.compiler.distributions.continuous import LOG_PI, LOG_ROOT_2_PI
from foppl.compiler.distributions.discrete import WithWeights, log_shares
from foppl.compiler.distributions.domains import COUNT, NON_NEGATIVE, POSITIVE, PROBABILITY, REAL
from foppl.compiler.distributions.family import FAMILIES, Distribution, Family
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.algebra import (
    MAT_CHOLESKY,
    cholesky,
    dense,
    diagonal,
    log_determinant_of_factor,
)
from foppl.compiler.ir.arrays import Array, Whole, derive, elements, pick, table
from foppl.compiler.ir.nodes import Scalar, all_of, divide, same, total, where
from foppl.compiler.ir.operations import (
    INF,
    absolute,
    exp,
    lgamma,
    log1p,
    log_sum_exp,
    weighted,
)
from foppl.compiler.ir.routines import DIFFERENCE, IS_FACTOR, MAHALANOBIS, TRIANGULAR_PRODUCT
from foppl.compiler.ir.special import log_rising
from foppl.compiler.ir.stable import log

SIMPLEX_TOLERANCE = 1e-6


def _items(vector: Array) -> list[Scalar]:
    return elements(vector, vector.shape[0])


def _log_beta(alphas: list[Scalar]) -> Scalar:
    return total(map(lgamma, alphas)) - lgamma(total(alphas))


class Dirichlet(Family):
    name = "dirichlet"
    parameters = {"alphas": POSITIVE.of_rank(1)}
    support = PROBABILITY.of_rank(1)
    value_requirement = "shares whose sum is 1"

    def supports(self, x: Array, alphas: Array) -> Scalar:
        return all_of(self.support.holds(x), absolute(total(_items(x)) - 1.0) <= SIMPLEX_TOLERANCE)

    def log_density(self, x: Array, alphas: Array) -> Scalar:
        pairs = zip(elements(alphas, x.shape[0]), _items(x), strict=True)
        return total(weighted(a - 1.0, log(p)) for a, p in pairs) - derive(alphas, _log_beta)

    def draw(self, noise: Noise, alphas: Array) -> Scalar:
        log_weights = list(map(noise.log_gamma, _items(alphas)))
        normaliser = log_sum_exp(*log_weights)
        return table(exp(log_weight - normaliser) for log_weight in log_weights)


def _shares_of_the_rest(weights: list[Scalar]) -> Scalar:
    """Each category's share among itself and those after it."""
    shares = [exp(log_share) for log_share in elements(log_shares(weights), len(weights))]
    rests = list(accumulate(reversed(shares)))[::-1]
    return table(where(r > 0, divide(s, r), 0.0) for s, r in zip(shares, rests, strict=True))


class Multinomial(WithWeights):
    name = "multinomial"
    parameters = {"n": COUNT, "probs": NON_NEGATIVE.of_rank(1)}
    support = COUNT.of_rank(1)
    value_requirement = "counts whose sum is n"

    def bounds(self, n: Scalar, probs: Array) -> tuple[Scalar, Scalar]:
        return 0.0, n

    def supports(self, x: Array, n: Scalar, probs: Array) -> Scalar:
        return all_of(self.support.holds(x), same(total(_items(x)), n))

    def log_density(self, x: Array, n: Scalar, probs: Array) -> Scalar:
        pairs = zip(_items(x), elements(derive(probs, log_shares), x.shape[0]), strict=True)
        return lgamma(n + 1.0) + total(weighted(k, log_p) - lgamma(k + 1.0) for k, log_p in pairs)

    def draw(self, noise: Noise, n: Scalar, probs: Array) -> Scalar:
        counts = []
        for share in elements(derive(probs, _shares_of_the_rest), probs.shape[0])[:-1]:
            counts.append(noise.binomial(n, share))
            n = n - counts[-1]
        return table([*counts, n])


class MultivariateNormal(Family):
    name = "mvn"
    parameters = {"mean": REAL.of_rank(1), "covariance": REAL.of_rank(2)}
    support = REAL.of_rank(1)
    requirement = "a covariance that is symmetric and positive definite"
    takes_covariance = True

    def factor(self, matrix: Scalar) -> Scalar:
        """The lower Cholesky factor of the covariance, flat, from the second parameter."""
        return cholesky(matrix)

    def log_determinant(self, matrix: Scalar) -> Scalar:
        """The log determinant of the factor."""
        return log_determinant_of_factor(matrix)

    def consistent(self, mean: Array, matrix: Array) -> Scalar:
        return absolute(self.log_determinant(matrix)) < INF

    def supports(self, x: Array, *_: Array) -> Scalar:
        return self.support.holds(x)

    def log_density(self, x: Array, mean: Array, matrix: Array) -> Scalar:
        n = x.shape[0]
        operands = dense(matrix), self.factor(matrix), DIFFERENCE(x, mean, n)
        squares = pick(MAHALANOBIS(*operands, n, self.takes_covariance), 0.0)
        return -0.5 * squares - self.log_determinant(matrix) - n * LOG_ROOT_2_PI

    def draw(self, noise: Noise, mean: Array, matrix: Array) -> Scalar:
        n = mean.shape[0]
        z = table(noise.normal() for _ in range(n))
        offsets = elements(TRIANGULAR_PRODUCT(self.factor(matrix), z, n), n)
        return table(map(operator.add, _items(mean), offsets))


def squared_distance(offset: Scalar, covariance: Array) -> Scalar:
    """The squared Mahalanobis distance."""
    operands = dense(covariance), cholesky(covariance), offset
    return pick(MAHALANOBIS(*operands, covariance.shape[0], True), 0.0)


class MultivariateT(Family):
    name = "multivariate-t"
    parameters = {"df": POSITIVE, "mean": REAL.of_rank(1), "scale": REAL.of_rank(2)}
    support = REAL.of_rank(1)
    requirement = "a scale that is symmetric and positive definite"

    def consistent(self, df: Scalar, mean: Array, scale: Array) -> Scalar:
        return MultivariateNormal().consistent(mean, scale)

    def supports(self, x: Array, *_: Scalar) -> Scalar:
        return self.support.holds(x)

    def log_density(self, x: Array, df: Scalar, mean: Array, scale: Array) -> Scalar:
        n = x.shape[0]
        squares = squared_distance(DIFFERENCE(x, mean, n), scale)
        normaliser = log_rising(0.5 * df, 0.5 * n) - 0.5 * n * (log(df) + LOG_PI)
        kernel = -0.5 * (df + float(n)) * log1p(divide(squares, df))
        return kernel + (normaliser - log_determinant_of_factor(scale))

    def draw(self, noise: Noise, df: Scalar, mean: Array, scale: Array) -> Scalar:
        n, half = mean.shape[0], 0.5 * df
        stretch = exp(0.5 * (log(half) - noise.log_gamma(half)))
        offsets = elements(MultivariateNormal().draw(noise, table([0.0] * n), scale), n)
        return table(m + stretch * offset for m, offset in zip(_items(mean), offsets, strict=True))


_LOG_DETERMINANT = Whole(lambda a: total(map(log, diagonal(dense(a), a.shape[0]))))
_IS_FACTOR = Whole(lambda a: pick(IS_FACTOR(dense(a), a.shape[0]), 0.0))


def is_factor(matrix: Scalar) -> Scalar:
    """A mask: whether it is lower triangular, with finite entries and a positive diagonal."""
    return same(derive(matrix, _IS_FACTOR), 1.0)


class CholeskyNormal(MultivariateNormal):
    name = "mvn-cholesky"
    parameters = {"mean": REAL.of_rank(1), "factor": REAL.of_rank(2)}
    requirement = "a factor that is lower triangular, with a positive diagonal"
    takes_covariance = False

    def factor(self, matrix: Scalar) -> Scalar:
        return dense(matrix)

    def log_determinant(self, matrix: Scalar) -> Scalar:
        return derive(matrix, _LOG_DETERMINANT)

    def consistent(self, mean: Array, matrix: Array) -> Scalar:
        return is_factor(matrix)


def by_covariance(distribution: Distribution) -> Distribution:
    """(mvn m K) in place of (mvn-cholesky m (mat-cholesky K)), since passes can do more with K."""
    if type(distribution.family) is CholeskyNormal:
        mean, factor = distribution.args
        if isinstance(factor, Array) and factor.op is MAT_CHOLESKY:
            return Distribution(FAMILIES["mvn"], (mean, *factor.args), distribution.size)
    return distribution
