"""An unbounded count that is seen only through binomial draws from it, as in an N-mixture.

The sum over the count N has no end, but that over k, the number of individuals that were seen at
least once, runs only from the largest observation to their total. With falling factorials, the
likelihood has Π N⁽ʸ⁾ = Σ dₖ N⁽ᵏ⁾, where the dₖ depend on the data alone. And if t is the
chance that an individual is never seen, the mean of N⁽ᵏ⁾tᴺ⁻ᵏ is the k-th derivative of the prior's
generating function G at t.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from foppl.compiler.analysis.model import Integral
from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.continuous import Dirac
from foppl.compiler.distributions.discrete import (
    Binomial,
    GammaPoisson,
    Geometric,
    NegativeBinomial,
    Poisson,
    draw_category,
)
from foppl.compiler.distributions.mixture import Mixture
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import pick, table
from foppl.compiler.ir.calls import Routine
from foppl.compiler.ir.nodes import Scalar, total, where
from foppl.compiler.ir.operations import INF, NAN, exp, expm1, log1p, log_sum_exp
from foppl.compiler.ir.ranges import Range, range_of
from foppl.compiler.ir.stable import log, log1m
from foppl.compiler.passes.collapsing.conjugates import LOG_RISING
from foppl.compiler.passes.collapsing.leaves import LatentUse, Leaves

MAX_WORK = 5e8  # in all, of the squared number of terms of each series: a few seconds to find dₖ


def _routine(name: str, length: int, has_adjoint: bool) -> Routine:
    return Routine(
        name,
        operands=2,
        length=lambda _: length,
        work=lambda terms: 200 + 10 * terms,
        has_adjoint=has_adjoint,
        context=None,
    )


# ([log w, a, b], ratios, their number) to the log of a series whose first term is 1, and in which
# term j + 1 is term j times ratios[j] · w · (a + bj). Two derivatives follow that.
COUNT_SERIES = _routine("count_series", 3, has_adjoint=True)
# The same, with the log of a part of the sum after b, to the number of the term that reaches it.
DRAW_TERM = _routine("draw_term", 1, has_adjoint=False)


class _Derivatives(NamedTuple):
    """G⁽ᵏ⁾(t) = G(t) · uᵏ, times the rising factorial of k terms from `shape` if there is one."""

    log_g: Scalar
    log_u: Scalar
    shape: Scalar | None = None


def _derivatives(prior: Distribution, seen: Scalar) -> _Derivatives:
    """At t = 1 - `seen`. The other priors are Poissons whose rate has a gamma distribution."""
    match prior.family, prior.args:
        case Poisson(), [rate]:
            return _Derivatives(-(rate * seen), log(rate))
        case GammaPoisson(), [mean, shape]:
            log_scale = log(mean) - log(shape)
        case _, [*shapes, p]:
            shape, log_scale = shapes[0] if shapes else 1.0, log1m(p) - log(p)
    log_base = log1p(exp(log_scale) * seen)
    return _Derivatives(-(shape * log_base), log_scale - log_base, shape)


@lru_cache(maxsize=1024)
def _ratios(counts: tuple[int, ...]) -> Sequence[float]:
    """Each dₖ₊₁/dₖ, for counts with the largest first. N⁽ᵏ⁾(N - i) = N⁽ᵏ⁺¹⁾ + (k - i)N⁽ᵏ⁾."""
    first, *others = counts
    factors = [i for count in others for i in range(count)]
    logs, ks = np.full(len(factors) + 2, -np.inf), first + np.arange(len(factors) + 1)
    logs[1] = 0.0  # of d at the least k, after that of a zero
    for n, i in enumerate(factors, 2):
        logs[1 : n + 1] = np.logaddexp(logs[:n], logs[1 : n + 1] + np.log(ks[:n] - i))
    return list(np.exp(np.diff(logs[1:])).tolist())


def _counts(children: list[tuple[Vertex, LatentUse]]) -> tuple[int, ...]:
    values: list[Any] = [child.value for child, _ in children]
    return tuple(sorted(map(int, values), reverse=True))


class UnboundedCounts(Leaves):
    prior_may_switch = True  # Gibbs can seldom move a count and its zero-inflation one at a time

    def takes(self, prior: Distribution) -> bool:
        if isinstance(prior.family, Mixture):
            parts = [x for x in prior.family.distributions(*prior.args) if not _is_zero(x)]
            return bool(parts) and all(map(self.takes, parts))
        return type(prior.family) in (Poisson, GammaPoisson, NegativeBinomial, Geometric)

    def use_in(self, link: Distribution) -> LatentUse | None:
        return LatentUse(link.args[0], link.args[1:]) if type(link.family) is Binomial else None

    def integral(self) -> Integral | None:
        terms = (sum(_counts(self.children[latent])[1:]) for latent in self.latents)
        return super().integral() if sum(n * n for n in terms) <= MAX_WORK else None

    def integrated(
        self, prior: Distribution, children: list[tuple[Vertex, LatentUse]]
    ) -> tuple[Scalar, Scalar]:
        counts = _counts(children)
        least, noise = float(counts[0]), Noise()
        if _is_zero(prior):
            return -INF if least else 0.0, 0.0
        if isinstance(prior.family, Mixture):
            parts = [self.integrated(x, children) for x in prior.family.distributions(*prior.args)]
            return _mixed(prior.family.weights(*prior.args), parts, noise)
        terms, log_t = _detection(children, least)
        log_g, log_u, shape = _derivatives(prior, -expm1(log_t))
        terms += [log_g, _times(least, log_u)]
        if shape is not None and least:
            terms.append(LOG_RISING(shape, least))
        log_w, k = log_u + log_t, total([least])
        if ratios := _ratios(counts):
            given = [log_w, 1.0, 0.0] if shape is None else [log_w, shape + least, 1.0]
            series = table(ratios), len(ratios)
            terms.append(log_sum := pick(COUNT_SERIES(table(given), *series), 0.0))
            k += pick(DRAW_TERM(table([*given, log_sum - noise.exponential()]), *series), 0.0)
        log_unseen = log_w if shape is None else log_w + noise.log_gamma(shape + k)
        return total(terms), k + noise.poisson(exp(log_unseen))


def _is_zero(prior: Distribution) -> bool:
    return type(prior.family) is Dirac and list(prior.args) == [0.0]


def _mixed(
    weights: list[Scalar], parts: list[tuple[Scalar, Scalar]], noise: Noise
) -> tuple[Scalar, Scalar]:
    """From the log density and the draw under each component."""
    logs = [log(weight) + term for weight, (term, _) in zip(weights, parts, strict=True)]
    log_total = log_sum_exp(*logs)
    chosen = draw_category(noise, [exp(x - log_total) for x in logs])
    return log_total - log_sum_exp(*map(log, weights)), pick(table(x for _, x in parts), chosen)


def _detection(children: list[tuple[Vertex, LatentUse]], k: float) -> tuple[list[Scalar], Scalar]:
    """The logs of pʸ(1 - p)ᵏ⁻ʸ for the observations, and log t."""
    by_chance: dict[Scalar, list[Any]] = {}
    for child, use in children:
        by_chance.setdefault(use.others[0], []).append(child.value)
    terms: list[Scalar] = []
    for p, ys in by_chance.items():
        terms += [_times(float(sum(ys)), log(p)), _times(len(ys) * k - sum(ys), log1m(p))]
        terms += [] if range_of(p).within(Range(0.0, 1.0)) else [where(p >= 0, 0.0, NAN)]
    return terms, total(float(len(ys)) * log1m(p) for p, ys in by_chance.items())


def _times(count: float, log_probability: Scalar) -> Scalar:
    return count * log_probability if count else 0.0
