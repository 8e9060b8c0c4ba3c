"""Variable elimination on expressions, and backward sampling."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.vertices import is_continuous, may_fault, may_stray
from foppl.compiler.distributions.discrete import draw_category
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir import stable
from foppl.compiler.ir.arrays import Array, pick, table
from foppl.compiler.ir.nodes import Scalar, divide, total, where
from foppl.compiler.ir.ranges import range_of
from foppl.compiler.passes.summing.factors import Potential, Scope
from foppl.compiler.passes.summing.ordering import EliminationOrder

# One node for each formula in every step of a chain, as set-up costs by the node.
_WEIGHT = ops.defined("weight", lambda log, shift, x, share: x * share * ops.exp(log - shift))
_SHARE = ops.defined("share", lambda whole: ops.frozen(divide(1.0, whole)))
_LOG_SCALE = ops.defined("log-scale", lambda shift, whole: shift + ops.LOG(whole))


class _Message(NamedTuple):
    """The weight of each value is its sum times the share."""

    sums: Sequence[Scalar]
    share: Scalar


class EliminationStep(NamedTuple):
    """One variable's elimination. `rows` has a row for each assignment to the `rest`.

    A row has the log weight of each value, and `sums` its log sum. In a scaled step, a row has
    plain weights instead, which `weights` multiplies.
    """

    number: int
    rest: Scope
    rows: Sequence[Sequence[Scalar]]
    sums: Sequence[Scalar] = ()
    weights: Sequence[Scalar] = ()


class Elimination:
    """After `run`, `terms` is the log density with the variables summed out.

    Along a chain whose transitions are never zero, messages are plain numbers that sum to one, as
    in the scaled forward algorithm. Elsewhere they are logs, which cost more but cannot underflow.
    """

    def __init__(
        self, order: EliminationOrder, terms: Mapping[Vertex, Scalar], scaled: bool = True
    ) -> None:
        self.scopes = scopes = order.scopes
        self.tables = scopes.tabulate(order.tabulated)
        self.terms = [(vertex, term) for vertex, term in terms.items() if term not in scopes.of]
        self.steps: list[EliminationStep] = []
        self._turn = {number: turn for turn, number in enumerate(order.numbers)}
        self._buckets: list[list[Potential]] = [[] for _ in order.numbers]
        self._scaled_messages: dict[int, _Message] = {}
        self._transitions: dict[tuple[Scalar, ...], Sequence[Sequence[Scalar]] | None] = {}
        self._columns: dict[tuple[Scalar, ...], Array] = {}
        for factor in self._factors(order, terms):
            self.add(factor)
        self._scaled = scaled

    def _factors(
        self, order: EliminationOrder, terms: Mapping[Vertex, Scalar]
    ) -> Iterator[Potential]:
        piecewise: dict[int, list[tuple[Scalar, list[int]]]] = {}
        for vertex, term in terms.items():
            if scope := self.scopes.of.get(term):
                if vertex in order.piecewise:
                    piecewise.setdefault(scope[0], []).append((term, order.piecewise[vertex]))
                else:
                    own = vertex.kind == "sample" and not is_continuous(vertex)
                    yield Potential(scope, self.tables[term], transition=own)
        for number, pieces in piecewise.items():
            yield self.scopes.sum_of_pieces(number, pieces)

    def add(self, factor: Potential) -> None:
        self._buckets[min(map(self._turn.__getitem__, factor.scope))].append(factor)

    def run(self) -> None:
        for number, bucket in zip(self._turn, self._buckets, strict=True):
            self.steps.append(self._scaled_step(number, bucket) or self._log_step(number, bucket))
            bucket.clear()

    def forget_tables(self) -> None:
        """Frees the nodes' tables, which for a long series take hundreds of megabytes."""
        self.tables.clear()
        self.scopes.of.clear()

    def _finish(self, number: int, term: Scalar) -> None:
        self.terms.append((self.scopes.variables[number].vertex, term))

    def _rows(self, number: int, rest: Scope, factors: list[Potential]) -> list[Sequence[Scalar]]:
        size, scope = self.scopes.sizes[number], (*rest, number)
        columns = [self.scopes.spread(factor.entries, factor.scope, scope) for factor in factors]
        entries = list(map(total, zip(*columns, strict=True))) if columns else [0.0] * size
        return [entries[start : start + size] for start in range(0, len(entries), size)]

    def _log_step(self, number: int, factors: list[Potential]) -> EliminationStep:
        if message := self._scaled_messages.pop(number, None):
            factors.append(
                Potential((number,), [stable.log(x * message.share) for x in message.sums])
            )
        rest = tuple(sorted({other for factor in factors for other in factor.scope} - {number}))
        rows = self._rows(number, rest, factors)
        sums = [ops.log_sum_exp(*row) if len(row) > 1 else row[0] for row in rows]
        if rest:
            self.add(Potential(rest, sums))
        else:
            self._finish(number, sums[0])
        return EliminationStep(number, rest, rows, sums)

    def _scaled_step(self, number: int, factors: list[Potential]) -> EliminationStep | None:
        links = [factor for factor in factors if len(factor.scope) > 1]
        if not (
            self._scaled and len(links) == 1 and links[0].transition and len(links[0].scope) == 2
        ):
            return None
        [following] = set(links[0].scope) - {number}
        rows = self._transition(number, following, links[0])
        if rows is None or following in self._scaled_messages:
            return None
        [logs] = self._rows(number, (), [factor for factor in factors if factor is not links[0]])
        shift = ops.log_shift(*logs)
        sums, share = self._scaled_messages.pop(number, _Message([1.0] * len(logs), 1.0))
        weights = [_WEIGHT(log, shift, x, share) for log, x in zip(logs, sums, strict=True)]
        # The sum over all paths is the same under any scaling, so the scales need no derivatives.
        whole = ops.frozen(total(weights))
        sums = [ops.dot(weights, row) for row in rows]
        self._scaled_messages[following] = _Message(sums, _SHARE(whole))
        self._finish(number, _LOG_SCALE(shift, whole))
        return EliminationStep(number, (following,), rows, weights=weights)

    def _transition(
        self, number: int, following: int, link: Potential
    ) -> Sequence[Sequence[Scalar]] | None:
        """The link's plain probabilities, made once for all the steps that share them."""
        key = (number < following, self.scopes.sizes[number], *link.entries)
        if key not in self._transitions:
            self._transitions[key] = None
            if are_never_zero(link.entries):
                rows = self._rows(number, (following,), [link])
                self._transitions[key] = [tuple(map(ops.exp, row)) for row in rows]
        return self._transitions[key]

    def draws(self, by_row: bool = False) -> dict[Scalar, Scalar]:
        """For each variable's node: a draw from its posterior given the other inputs."""
        noise, sizes = Noise(by_row=by_row), self.scopes.sizes
        positions: dict[int, Scalar] = {}
        for step in reversed(self.steps):
            row: Scalar = 0.0
            for other in step.rest:
                row = (
                    positions[other] if row == 0.0 else row * float(sizes[other]) + positions[other]
                )
            entries = [self._pick(column, row) for column in zip(*step.rows, strict=True)]
            if step.weights:
                weights = [a * b for a, b in zip(step.weights, entries, strict=True)]
            else:
                weights = weights_of(entries)
            positions[step.number] = draw_category(noise, weights)
        variables = [(self.scopes.variables[number], drawn) for number, drawn in positions.items()]
        return {v.node: drawn + v.least if v.least else drawn for v, drawn in variables}

    def _pick(self, column: tuple[Scalar, ...], row: Scalar) -> Scalar:
        if len(column) == 1:
            return column[0]
        if column not in self._columns:
            self._columns[column] = table(column)
        return pick(self._columns[column], row)


def are_never_zero(logs: Sequence[Scalar]) -> bool:
    return not any(range_of(log).doubtful or range_of(log).hi < -200 for log in logs)


def weights_of(logs: list[Scalar]) -> list[Scalar]:
    if len(logs) == 2:
        return [ops.sigmoid(logs[0] - logs[1]), ops.sigmoid(-(logs[0] - logs[1]))]
    shift = ops.log_shift(*logs)
    return [ops.exp(log - shift) for log in logs]


def without_faults(model: Model, terms: Mapping[Vertex, Scalar]) -> dict[Vertex, Scalar]:
    """In a sum over a variable, a fault must rule out only the values that meet it.

    Ranges show where none can arise, unless some latent can be outside its range.
    """
    anywhere = bool(model.solutions.values) or any(map(may_stray, model.latents))
    return {
        vertex: where(term < ops.INF, term, -ops.INF)
        if anywhere or vertex.kind == "factor" or may_fault(vertex)
        else term
        for vertex, term in terms.items()
    }
