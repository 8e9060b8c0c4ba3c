"""Summing out a chain of finite latents along an axis, as a scan, and drawing them back."""

from collections.abc import Iterable, Mapping, Sequence

from foppl.compiler.distributions.discrete import draw_category
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.arrays import pick, table
from foppl.compiler.ir.columns import AFTER_ROWS, EACH_ROW
from foppl.compiler.ir.nodes import Node, Scalar, divide, total, walk
from foppl.compiler.ir.scans import STATE, Scan
from foppl.compiler.passes.summing.elimination import are_never_zero, weights_of
from foppl.compiler.passes.summing.factors import FiniteVariable, Scope, Scopes

Terms = Mapping[Vertex, Scalar]


class ForwardAlgorithm:
    """The forward algorithm (Rabiner 1989), and forward filtering with backward sampling.

    The scan's state has a weight for each value of the latent before a row. As in `Elimination`,
    those are plain numbers if no transition is zero, and else logs. Each row rescales them. The
    sum is the same under any scaling, so the scales need no derivatives.
    """

    def __init__(
        self,
        first: FiniteVariable,
        start: Terms,
        latent: FiniteVariable,
        previous: Node,
        terms: Terms,
        rows: int,
    ) -> None:
        """`start` has the terms of the `first` latent, and `terms` those of a row."""
        self.first, self.latent, self.rows = first, latent, float(rows)
        size = latent.size
        starts = _tabulated([first], start)
        logs = _summed(starts.values(), size)
        own = _tabulated([latent._replace(node=previous), latent], terms)
        emissions = _summed(
            [entries[:size] for (_, scope), entries in own.items() if 0 not in scope], size
        )
        links = {vertex: entries for (vertex, scope), entries in own.items() if 0 in scope}
        entries = _summed(links.values(), size * size)
        self.is_scaled = links.keys() <= {latent.vertex} and are_never_zero(entries)
        entries = list(map(ops.exp, entries)) if self.is_scaled else entries
        self.transitions = [entries[i * size : (i + 1) * size] for i in range(size)]
        state = [Node(STATE) for _ in range(size)]
        step = self._scaled if self.is_scaled else self._in_logs
        self.scan, (before, each, after) = step(state, logs, emissions)
        self.terms = [
            before,
            Node(EACH_ROW, (self.scan.around(each), self.rows)),
            Node(AFTER_ROWS, (self.scan.around(after), self.rows)),
        ]

    def _scaled(
        self, state: Sequence[Scalar], logs: Sequence[Scalar], emissions: Sequence[Scalar]
    ) -> tuple[Scan, list[Scalar]]:
        first_shift, shift = ops.log_shift(*logs), ops.log_shift(*emissions)
        whole = ops.frozen(total(state))
        share = ops.frozen(divide(1.0, whole))
        pairs = zip(zip(*self.transitions, strict=True), emissions, strict=True)
        updates = [ops.dot(state, into) * (share * ops.exp(log - shift)) for into, log in pairs]
        scan = Scan(state, [ops.exp(log - first_shift) for log in logs], updates)
        return scan, [first_shift, shift + ops.LOG(whole), ops.LOG(total(state))]

    def _in_logs(
        self, state: Sequence[Scalar], logs: Sequence[Scalar], emissions: Sequence[Scalar]
    ) -> tuple[Scan, list[Scalar]]:
        shift = ops.log_shift(*state)
        updates = [
            ops.log_sum_exp(*(x + link for x, link in zip(state, into, strict=True)))
            + (log - shift)
            for into, log in zip(zip(*self.transitions, strict=True), emissions, strict=True)
        ]
        return Scan(state, logs, updates), [0.0, shift, ops.log_sum_exp(*state)]

    def draws(self) -> dict[Scalar, Scalar]:
        """For the first latent and for the array: a draw given the other inputs."""
        following, state = Node(STATE), list(self.scan.state)
        pairs = zip(state, (pick(table(row), following) for row in self.transitions), strict=True)
        if self.is_scaled:
            last, weights = state, [x * link for x, link in pairs]
        else:
            last, weights = weights_of(state), weights_of([x + link for x, link in pairs])
        draws = draw_category(Noise(), last), draw_category(Noise(by_row=True), weights)
        back = Scan([following], draws[:1], draws[1:])
        value = back.around(self.scan.around(following + self.latent.least), backwards=True)
        return {self.first.node: Node(AFTER_ROWS, (value, self.rows)), self.latent.node: value}


def _tabulated(
    variables: Sequence[FiniteVariable], terms: Terms
) -> dict[tuple[Vertex, Scope], Sequence[Scalar]]:
    """Each term for every assignment to all the variables, with those that it depends on."""
    scopes, every = Scopes(variables, walk(terms.values()), 2**62), tuple(range(len(variables)))
    tables = scopes.tabulate(scopes.dependent(terms.values()))
    found = {}
    for vertex, term in terms.items():
        scope = scopes.of.get(term, ())
        found[vertex, scope] = scopes.spread(tables.get(term, [term]), scope, every)
    return found


def _summed(tables: Iterable[Sequence[Scalar]], size: int) -> list[Scalar]:
    return list(map(total, zip(*tables, strict=True))) or [0.0] * size
