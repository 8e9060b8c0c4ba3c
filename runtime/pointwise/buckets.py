"""The density of each observation given the others, with the finite latents summed out."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Scalar, total
from foppl.compiler.ir.operations import log_sum_exp
from foppl.compiler.passes.summing.factors import Potential, Scope, Scopes
from foppl.compiler.passes.summing.ordering import EliminationOrder


class _Member(NamedTuple):
    factor: Potential
    source: Vertex | int  # a vertex's term, or the message from a variable's bucket


class BucketTree:
    """Bucket-tree elimination in logs: messages go up, and then what is outside comes down."""

    def __init__(self, order: EliminationOrder, terms: Mapping[Vertex, Scalar]) -> None:
        self.scopes = scopes = order.scopes
        tables = scopes.tabulate(order.tabulated)
        turn = {number: turn for turn, number in enumerate(order.numbers)}
        self.members: dict[int, list[_Member]] = {number: [] for number in order.numbers}
        self.clusters: dict[int, Scope] = {}

        def add(factor: Potential, source: Vertex | int) -> None:
            self.members[min(factor.scope, key=turn.__getitem__)].append(_Member(factor, source))

        for vertex, term in terms.items():
            if term in scopes.of:
                add(Potential(scopes.of[term], tables[term]), vertex)
        for number, members in self.members.items():
            around = {other for member in members for other in member.factor.scope}
            self.clusters[number] = cluster = tuple(sorted(around))
            if rest := tuple(other for other in cluster if other != number):
                joint = list(map(total, zip(*self._spread(number), strict=True)))
                add(_summed_onto(scopes, Potential(cluster, joint), rest), number)

    def _spread(self, number: int) -> list[Sequence[Scalar]]:
        factors = (member.factor for member in self.members[number])
        return [self.scopes.spread(f.entries, f.scope, self.clusters[number]) for f in factors]

    def left_out(self, wanted: Mapping[Vertex, object]) -> Iterator[tuple[Vertex, Scalar]]:
        """For each wanted vertex, the log of the sum with its term, less the log without it."""
        outside: dict[int, Potential] = {}
        for number in reversed(self.members):
            cluster, own = self.clusters[number], self._spread(number)
            nothing: Sequence[Scalar] = [0.0] * self.scopes.entries(cluster)
            down = outside.pop(number, None)
            start = self.scopes.spread(down.entries, down.scope, cluster) if down else nothing
            # Sums from both ends, since a term may be -Inf and so cannot be subtracted.
            before = list(accumulate(own, _added, initial=start))
            after = list(accumulate(own[:0:-1], _added, initial=nothing))[::-1]
            whole = log_sum_exp(*before[-1])
            for (factor, source), left, right in zip(
                self.members[number], before, after, strict=False
            ):
                if isinstance(source, int):
                    others = Potential(cluster, _added(left, right))
                    outside[source] = _summed_onto(self.scopes, others, factor.scope)
                elif source in wanted:
                    yield source, whole - log_sum_exp(*_added(left, right))


def _added(a: Sequence[Scalar], b: Sequence[Scalar]) -> Sequence[Scalar]:
    return [y if x == 0.0 else x if y == 0.0 else x + y for x, y in zip(a, b, strict=True)]


def _summed_onto(scopes: Scopes, factor: Potential, scope: Scope) -> Potential:
    groups: list[list[Scalar]] = [[] for _ in range(scopes.entries(scope))]
    places = scopes.spread(range(len(groups)), scope, factor.scope)
    for place, entry in zip(places, factor.entries, strict=True):
        groups[int(place)].append(entry)  # type: ignore[arg-type]
    return Potential(scope, [log_sum_exp(*group) if group[1:] else group[0] for group in groups])
