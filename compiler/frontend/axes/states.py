"""The value that a `loop` passes on, as the state of a scan or of a chain of finite latents."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from foppl.compiler.analysis.vertices import finite_values, is_continuous
from foppl.compiler.frontend.axes.splits import Irregular
from foppl.compiler.graph.values import Choice, Keyed, Map, PointMass, Value, Vector, is_number
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import (
    MAX_PARTS,
    Read,
    Series,
    VertexArray,
    replaced,
    row_of,
)
from foppl.compiler.ir.arrays import Selection
from foppl.compiler.ir.columns import Column, data_column, is_data, users_of
from foppl.compiler.ir.equality import structurally_equal
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.compiler.ir.ranges import ANY_NUMBER, NEARLY_ONE, TINY, Range, hull, range_of
from foppl.compiler.ir.scans import STATE, Scan

MAX_NUMBERS = 32

_RANGES = (Range(TINY, NEARLY_ONE), Range(0.0, 1.0), Range(TINY), Range(0.0), ANY_NUMBER)


class ScanState:
    """A value such as [level variance 0.5], whose numbers change from row to row.

    Its shape must be the same in every row. What a row is given for each leaf is guessed, until a
    step bears that out: a constant, a column of data, or a random number within some range.
    """

    def __init__(self, value: Value, rows: int) -> None:
        self.value, self.rows = value, rows
        self._first: list[Any] = [x for x, _ in _pairs(value, value)]
        self._guesses = [_around(range_of(x)) if _is_random(x) else x for x in self._first]
        if sum(map(_is_random, self._first)) > MAX_NUMBERS:
            raise Irregular
        self._given: list[Any] = []
        self._passed: list[Any] = []
        self._lags = 0

    def _with(self, leaves: Iterable[Value]) -> Value:
        pending = iter(leaves)
        return _with_leaves(self.value, lambda _: next(pending))

    def _numbers(self, leaves: list[Any]) -> list[Scalar]:
        return [x for x, guess in zip(leaves, self._guesses, strict=True) if type(guess) is Range]

    def starts_with_data(self) -> bool:
        return not all(map(_is_random, self._numbers(self._first)))

    def symbolic(self) -> Value:
        """The value that a row is given, with a new leaf for each random number."""
        self._given = [_state_in(x) if type(x) is Range else x for x in self._guesses]
        return self._with(self._given)

    def read(self, scan: Scan, row: int | None = None) -> Value:
        """What one row passes on, or else each row, as it is seen from outside their axis."""
        series = iter(Series.each_of(scan.updates, self.rows, scan))

        def seen(x: Any, guess: Any) -> Any:
            own = next(series) if type(guess) is Range else None
            if row is None:
                return Read(own, np.arange(self.rows)) if own else x
            if not (own or isinstance(x, Column)):
                return x
            handed = _handed_on(x, row, scan)
            return own.at(row) if own and handed is None else handed

        return self._with(map(seen, self._passed, self._guesses))

    def scan(self, after: Value) -> Scan | None:
        """The scan in which a row turns the symbolic value into `after`, or None if that has
        changed a guess.
        """
        self._passed, old = [x for _, x in _pairs(self.value, after)], self._guesses
        self._guesses = list(map(self._next_guess, self._first, old, self._passed))
        changed = [new for new, x in zip(self._guesses, old, strict=True) if new is not x]
        self._lags += Column in map(type, changed)
        if self._lags > min(len(old), MAX_NUMBERS):
            raise Irregular  # as for a counter, which each guess gets right for one more row
        return (
            None if changed else Scan(*map(self._numbers, (self._given, self._first, self._passed)))
        )

    def _next_guess(self, first: Any, guess: Any, x: Any) -> Any:
        if guess is first and _is_same(x, guess):
            return guess
        if not (is_number(x) and (_is_random(first) or type(first) is float)):
            raise Irregular
        if not is_data(x):
            return _around(hull(guess if type(guess) is Range else range_of(first), range_of(x)))
        if type(guess) is Range or getattr(x, "kind", type(x)) is not float:
            raise Irregular
        entries = x.entries if isinstance(x, Column) else np.full(self.rows, x)
        lagged = np.append(first, entries[:-1])
        if not np.isfinite(lagged).all():
            raise Irregular
        is_same = (lagged == getattr(guess, "entries", guess)).all()
        return guess if is_same else data_column(lagged)


class ChainState:
    """A value such as (get transitions z), which is a function of one finite latent.

    Each row must pass on the same function of the latent that it draws.
    """

    def __init__(self, value: Value) -> None:
        self.value = value
        leaves = [x for x, _ in _pairs(value, value)]
        nodes = walk(x for x in leaves if isinstance(x, Node))
        discrete = [x for x in nodes if isinstance(x, Vertex) and not is_continuous(x)]
        if len(discrete) != 1 or not {Choice, Keyed, PointMass}.isdisjoint(map(type, leaves)):
            raise Irregular
        [self.first] = discrete
        if (
            type(self.first) is not Vertex
            or self.first.guard
            or self.first.size
            or self.first.row_of
        ):
            raise Irregular
        self._nodes = users_of(discrete.__contains__, nodes)

    def of(self, latent: Node) -> Value:
        known = replaced(self._nodes, lambda _: latent)
        return _with_leaves(self.value, lambda x: known.get(x, x))

    def is_of(self, latent: Vertex, value: Value) -> bool:
        has_same_values = finite_values(latent) == finite_values(self.first)
        return has_same_values and all(
            structurally_equal(a, b)
            if isinstance(a, Node) and type(a) is type(b)
            else _is_same(a, b)
            for a, b in _pairs(self.of(latent), value)
        )


def _is_same(a: Value, b: Value) -> bool:
    return a is b or (type(a) is type(b) is float and a == b)


def _is_random(value: Value) -> bool:
    return isinstance(value, Node) and is_number(value)


def _handed_on(x: Any, row: int, scan: Scan) -> Value:
    """The cell or the latent that a row passes on, which a result is named after, or else None."""
    for _ in range(MAX_PARTS):
        if type(x) is Selection and isinstance(x.args[0], Column):
            x = x.args[1 if x.args[0].entries[row] else 2]
        elif x in scan.state and row:
            x, row = scan.updates[scan.state.index(x)], row - 1
        elif isinstance(x, Column | VertexArray):
            return row_of(x, row)
        else:
            break
    return x if type(x) is Vertex or not isinstance(x, Node) else None


def _state_in(known: Range) -> Node:
    node = Node(STATE)
    node.range = known
    return node


def _around(known: Range) -> Range:
    for candidate in _RANGES:
        if known.within(candidate):
            return candidate
    raise Irregular


def _is_short(value: Value) -> bool:
    items = value.value_vector() if isinstance(value, Map) else value
    return isinstance(items, Vector) and len(items) <= MAX_NUMBERS


def _pairs(a: Value, b: Value) -> Iterator[tuple[Value, Value]]:
    """The leaves of two values that have one shape."""
    if not _is_short(a):
        yield a, b
    elif isinstance(a, Vector) and isinstance(b, Vector) and len(a) == len(b):
        for pair in zip(a, b, strict=True):
            yield from _pairs(*pair)
    elif isinstance(a, Map) and isinstance(b, Map) and list(a.to_dict()) == list(b.to_dict()):
        yield from _pairs(a.value_vector(), b.value_vector())
    else:
        raise Irregular


def _with_leaves(value: Value, by: Callable[[Any], Value]) -> Value:
    if isinstance(value, Vector) and _is_short(value):
        return Vector([_with_leaves(item, by) for item in value])
    if isinstance(value, Map) and _is_short(value):
        return Map({key: _with_leaves(x, by) for key, x in value.to_dict().items()})
    return by(value)
