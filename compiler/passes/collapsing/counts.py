"""A Poisson count that is seen only through binomial draws from it, as in an N-mixture.

From the largest observation m up, its joint density is that at m times a series in
z = rate · Π(1 - p), which a routine sums until its terms are under rounding.
"""

from typing import Any

from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.discrete import Binomial, Poisson
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import pick, table
from foppl.compiler.ir.calls import Routine
from foppl.compiler.ir.nodes import Scalar, total, where
from foppl.compiler.ir.operations import NAN
from foppl.compiler.ir.ranges import Range, range_of
from foppl.compiler.ir.stable import log, log1m
from foppl.compiler.passes.collapsing.leaves import Leaves, Use

_TYPICAL_TERMS = 40


def _routine(name: str, length: int, has_adjoint: bool) -> Routine:
    return Routine(
        name,
        operands=2,
        length=lambda _: length,
        work=lambda visits: _TYPICAL_TERMS * (20 + 4 * visits),
        has_adjoint=has_adjoint,
        context=None,
    )


# ([log z], the observations with the largest first, their number) to the log of the series, and
# then its derivative.
COUNT_SERIES = _routine("count_series", 2, has_adjoint=True)
# The same, with a uniform draw after log z, to a draw of the count.
DRAW_COUNT = _routine("draw_count", 1, has_adjoint=False)


class Counts(Leaves):
    prior_may_switch = True  # Gibbs can seldom move a count and its zero-inflation one at a time

    def takes(self, prior: Distribution) -> bool:
        return type(prior.family) is Poisson

    def use_in(self, link: Distribution) -> Use | None:
        return Use(link.args[0], link.args[1:]) if type(link.family) is Binomial else None

    def integrated(
        self, prior: Distribution, children: list[tuple[Vertex, Use]]
    ) -> tuple[Scalar, Scalar]:
        [rate] = prior.args
        seen: dict[Scalar, list[Any]] = {}
        for child, use in children:
            seen.setdefault(use.others[0], []).append(child.value)
        counts = sorted((float(y) for ys in seen.values() for y in ys), reverse=True)
        terms, logs = [_times(counts[0], log(rate)), -rate], [log(rate)]
        for p, ys in seen.items():
            found, missed = float(sum(ys)), len(ys) * counts[0] - sum(ys)
            terms += [_times(found, log(p)), _times(missed, log1m(p))]
            terms += [] if range_of(p).within(Range(0.0, 1.0)) else [where(p >= 0, 0.0, NAN)]
            logs.append(float(len(ys)) * log1m(p))
        log_z, given = total(logs), (table(counts), len(counts))
        series = COUNT_SERIES(table([log_z]), *given)
        draw = DRAW_COUNT(table([log_z, Noise().uniform()]), *given)
        return total([*terms, pick(series, 0.0)]), pick(draw, 0.0)


def _times(count: float, log_probability: Scalar) -> Scalar:
    return count * log_probability if count else 0.0
