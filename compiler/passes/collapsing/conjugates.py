"""Conjugate pairs: beta and binomial, Dirichlet and categorical, gamma and Poisson."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np

from foppl.compiler.analysis.model import Integral
from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.continuous import Beta
from foppl.compiler.distributions.discrete import (
    Bernoulli,
    Binomial,
    Categorical,
    Flip,
    Poisson,
)
from foppl.compiler.distributions.multivariate import Dirichlet, Multinomial
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.distributions.positive import Gamma
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import COMPONENTS, TABLE, elements, table
from foppl.compiler.ir.equality import structurally_equal
from foppl.compiler.ir.nodes import MULTIPLY, Node, Scalar, divide, total, where
from foppl.compiler.ir.operations import NAN, defined, log1p
from foppl.compiler.ir.ranges import Range, range_of
from foppl.compiler.ir.special import log_rising
from foppl.compiler.ir.stable import log
from foppl.compiler.passes.collapsing.leaves import LatentUse, Leaves

MIN_NUMBERS = 20  # fewer are sampled sooner than the log-gammas are compiled

LOG_RISING = defined("log-rising", log_rising)  # one node, written out once for each plate


class Conjugates(Leaves):
    def takes(self, prior: Distribution) -> bool:
        return type(prior.family) in (Beta, Dirichlet, Gamma)

    def use_in(self, link: Distribution) -> LatentUse | None:
        family, (*trials, parameter) = type(link.family), link.args or (NAN,)
        if any(isinstance(count, Node) for count in trials) or not isinstance(parameter, Node):
            return None
        if family in (Bernoulli, Flip, Binomial) and _has_prior(parameter, Beta):
            return LatentUse(parameter)
        if family in (Categorical, Multinomial):
            return LatentUse(_whole(parameter))
        factors = _factors(parameter) if family is Poisson else []
        if rates := [x for x in factors if _has_prior(x, Gamma)]:
            factors.remove(rate := max(rates, key=lambda x: (self._site_sizes[x.site], x.serial)))
            return LatentUse(rate, factors)
        return None

    @cached_property
    def _site_sizes(self) -> Counter[Site]:
        """Of a product of two gammas only one can go, and that of the larger site saves more."""
        return Counter(latent.site for latent in self.children)

    def integral(self) -> Integral | None:
        is_worth_it = sum(latent.size or 1 for latent in self.latents) >= MIN_NUMBERS
        return super().integral() if is_worth_it else None

    def integrated(
        self, prior: Distribution, children: list[tuple[Vertex, LatentUse]]
    ) -> tuple[Scalar, Scalar]:
        if isinstance(prior.family, Gamma):
            term, args = _gamma_poisson(children, *prior.args)
        else:
            is_beta = isinstance(prior.family, Beta)
            alphas = prior.args if is_beta else elements(prior.args[0], prior.size)
            counts = sum(_counts(child, len(alphas)) for child, _ in children).tolist()  # type: ignore[union-attr]
            term = total(LOG_RISING(a, k) for a, k in zip(alphas, counts, strict=True) if k)
            term = term - LOG_RISING(total(alphas), sum(counts))
            args = tuple(a + k for a, k in zip(alphas, counts, strict=True))
            args = args if is_beta else (table(args),)
        return term, prior.with_args(args).draw(Noise())


def _has_prior(x: Scalar, family: type) -> bool:
    return type(x) is Vertex and x.kind == "sample" and type(x.distribution.family) is family


def _whole(vector: Node) -> Scalar:
    """The vertex whose value it is, also if that has been taken apart and put together again."""
    match vector.args:
        case [Node(args=[Node() as whole, _]), *_] if whole.op is COMPONENTS:
            parts = elements(whole, whole.shape[0])
            if vector.op is TABLE and len(parts) == len(vector.args):
                vector = whole if all(map(structurally_equal, vector.args, parts)) else vector
    return vector.args[0] if vector.op is COMPONENTS else vector


def _factors(product: Scalar, depth: int = 3) -> list[Any]:
    if depth and isinstance(product, Node) and product.op is MULTIPLY:
        return [factor for arg in product.args for factor in _factors(arg, depth - 1)]
    return [product]


def _counts(child: Vertex, categories: int) -> np.ndarray:
    """How often it saw each category, of which a success is the first."""
    link, value = child.distribution, child.value
    if isinstance(value, Node):
        return np.array(value.args, float)
    assert value is not None
    if isinstance(link.family, Categorical):
        return np.asarray(np.arange(categories) == value, float)
    trials = link.args[0] if isinstance(link.family, Binomial) else 1.0
    return np.array([value, trials - value], float)


def _gamma_poisson(
    children: list[tuple[Vertex, LatentUse]], shape: Scalar, rate: Scalar
) -> tuple[Scalar, tuple[Scalar, ...]]:
    counts: list[Any] = [child.value for child, _ in children]
    exposures = [
        _not_negative(MULTIPLY(*use.others) if use.others[1:] else total(use.others or [1.0]))
        for _, use in children
    ]
    count, exposure = float(sum(counts)), total(exposures)
    term = total(y * log(x) for y, x in zip(counts, exposures, strict=True) if y)
    term = term - shape * log1p(divide(exposure, rate))
    if count:
        term = term + LOG_RISING(shape, count) - count * log(rate + exposure)
    return term, (shape + count, rate + exposure)


def _not_negative(x: Scalar) -> Scalar:
    return x if range_of(x).within(Range(0.0)) else where(x >= 0, x, NAN)
