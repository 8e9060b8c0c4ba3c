"""Noticing that the data have pulled a latent to where its prior says it cannot be."""

import math
from collections.abc import Iterator

import numpy as np

from foppl.compiler.analysis.vertices import is_continuous
from foppl.compiler.distributions import Distribution
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.order import places_of
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray

TAIL_PROBABILITY = 1e-4  # shared among the latents; 3.7 sds of a normal
# A normal's log density has fallen by this at that tail. It excuses the edge of a flat prior, and
# the values near zero of a `half-normal` or a (gamma 2 rate), which are rare but no surprise.
LOG_DENSITY_DROP = 6.9


def _number(x: object) -> float:
    assert isinstance(x, float)
    return x


def _tail(prior: Distribution, x: float) -> float:
    """The log of the prior's probability beyond `x`, or 0 if its density there is ordinary."""
    median = _number(prior.family.quantile(0.0, *prior.args))
    if not _number(prior.log_density(median) - prior.log_density(x)) > LOG_DENSITY_DROP:
        return 0.0
    return min(map(_number, prior.family.tails_at(x, *prior.args)))


def conflict_warnings(graph: Graph, medians: np.ndarray) -> Iterator[str]:
    """Warn of each site whose posterior median is far in the tail of a constant prior."""
    by_prior: dict[object, list[tuple[float, Vertex]]] = {}
    count = 0
    for vertex, rows in places_of(graph.latents).items():
        prior, own = vertex.distribution, medians[rows]
        is_fixed = prior.family.has_cdf and prior.is_constant() and not prior.fault
        if is_fixed and is_continuous(vertex) and math.isfinite(own[0]):
            pairs = [(float(own[0]), vertex)]
            if isinstance(vertex, VertexArray):
                pairs = [(float(own[i]), vertex.at(int(i))) for i in (own.argmin(), own.argmax())]
            by_prior.setdefault((prior.family, prior.args), []).extend(pairs)
            count += len(own)
    tails = [
        (_tail(vertex.distribution, median), median, vertex)
        for pairs in by_prior.values()
        for median, vertex in {extreme(pairs, key=lambda pair: pair[0]) for extreme in (min, max)}
    ]
    warned = set()
    for log_tail, median, vertex in sorted(tails, key=lambda found: (found[0], found[2].serial)):
        if log_tail < math.log(TAIL_PROBABILITY / count) and vertex.site not in warned:
            warned.add(vertex.site)
            prior, log_odds = vertex.distribution, math.log(0.975 / 0.025)
            low, high = (prior.family.quantile(t, *prior.args) for t in (-log_odds, log_odds))
            yield (
                f"{vertex.site.span}: the prior and the data conflict: `{vertex.name}` is near"
                f" {median:.4g}, far outside its prior's 95% interval, {low:.3g} to {high:.3g}. The"
                " prior pulls the answer towards itself. Check the data's units; if they are right,"
                " move or widen the prior"
            )
