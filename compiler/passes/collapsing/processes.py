"""A latent `mvn` whose elements are observed with normal noise, as in Gaussian-process regression.

The observations are then an `mvn` too, with the noise's variances D added to the covariance K.
"""

import operator
from typing import Any

from foppl.compiler.analysis.model import Integral
from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.continuous import Normal
from foppl.compiler.distributions.multivariate import MultivariateNormal, by_covariance
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.algebra import dense
from foppl.compiler.ir.arrays import COMPONENTS, PICK, elements, pick, table
from foppl.compiler.ir.nodes import ADD, Node, Scalar, divide, total, where
from foppl.compiler.ir.operations import NAN, dot, sqrt
from foppl.compiler.ir.routines import ADD_DIAGONAL, CHOLESKY, LU, LU_SOLVE, MAHALANOBIS, PRODUCT
from foppl.compiler.ir.stable import log
from foppl.compiler.passes.collapsing.leaves import LatentUse, Leaves

MIN_ORDER = 20  # a shorter one is sampled about as quickly
MAX_PROCESSES = 8  # each takes a factorisation, where latents with one covariance share theirs
UNSEEN_VARIANCE = 1e100  # of an element with no observation: to rounding, it then has no say


class Processes(Leaves):
    def takes(self, prior: Distribution) -> bool:
        return type(by_covariance(prior).family) is MultivariateNormal and prior.size >= MIN_ORDER

    def use_in(self, link: Distribution) -> LatentUse | None:
        if type(link.family) is not Normal:
            return None
        mean, sd = link.args
        terms = list(mean.args) if isinstance(mean, Node) and mean.op is ADD else [mean]
        for position, term in enumerate(terms):
            match term:
                case Node(args=[Node() as whole, float(index)]) if term.op is PICK:
                    if whole.op is COMPONENTS and whole.args[0] in self.children:
                        del terms[position]
                        return LatentUse(whole.args[0], [sd, *terms], int(index))
        return None

    def integral(self) -> Integral | None:
        return super().integral() if len(self.latents) <= MAX_PROCESSES else None

    def integrated(
        self, prior: Distribution, children: list[tuple[Vertex, LatentUse]]
    ) -> tuple[Scalar, Scalar]:
        n, (mean, covariance) = prior.size, by_covariance(prior).args
        seen: list[list[tuple[Any, Scalar]]] = [[] for _ in range(n)]
        for child, (_, (sd, *offsets), index) in children:
            seen[index].append((child.value - total(offsets), sd))  # type: ignore[operator]
        values, variances, terms = zip(*map(_pooled, seen), strict=True)
        noisy = ADD_DIAGONAL(dense(covariance), table(variances), n)
        factor, gaps = CHOLESKY(noisy, n), table(map(operator.sub, values, elements(mean, n)))
        squares = pick(MAHALANOBIS(noisy, factor, gaps, n, True), 0.0)
        term = total(terms) - 0.5 * squares - pick(factor, float(n * n))
        # Matheron's rule: a draw f from the prior, moved by K(K + D)⁻¹(y - f - noise).
        free = elements(prior.draw(noise := Noise()), n)
        misses = table(
            y - f - sqrt(variance) * noise.normal()
            for y, f, variance in zip(values, free, variances, strict=True)
        )
        moves = PRODUCT(dense(covariance), LU_SOLVE(noisy, LU(noisy, n), misses, n), n, n)
        return term, table(map(operator.add, free, elements(moves, n)))


def _pooled(observations: list[tuple[Scalar, Scalar]]) -> tuple[Scalar, Scalar, Scalar]:
    """One value and variance for the values and sds of an element, and the density left over."""
    if not observations:
        return 0.0, UNSEEN_VARIANCE, 0.0
    values, sds = zip(*observations, strict=True)
    if len(values) == 1:
        return values[0], sds[0] * sds[0], where(sds[0] > 0, 0.0, NAN)
    weights = [divide(1.0, sd * sd) for sd in sds]
    variance = divide(1.0, total(weights))
    mean = variance * dot(weights, values)
    squares = dot(weights, [(x - mean) * (x - mean) for x in values])
    return mean, variance, 0.5 * (log(variance) - squares) - total(map(log, sds))
