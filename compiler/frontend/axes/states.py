"""The value that a `loop` passes on, as the state of a scan or of a chain of finite latents."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from foppl.compiler.analysis.vertices import finite_values, is_continuous
from foppl.compiler.frontend.axes.splits import Irregular
from foppl.compiler.graph.values import Choice, Keyed, Map, PointMass, Value, Vector, is_number
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import Series, replaced
from foppl.compiler.ir.columns import is_data, users_of
from foppl.compiler.ir.equality import structurally_equal
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.compiler.ir.ranges import ANY_NUMBER, NEARLY_ONE, TINY, Range, hull, range_of
from foppl.compiler.ir.scans import STATE, Scan

MAX_NUMBERS = 32

_RANGES = (Range(TINY, NEARLY_ONE), Range(0.0, 1.0), Range(TINY), Range(0.0), ANY_NUMBER)


class ScanState:
    """A value such as [level variance 0.5], whose random numbers change from row to row.

    Its shape and its constants must be the same in every row.
    """

    def __init__(self, value: Value) -> None:
        self.value = value
        self.initial: list[Scalar] = [x for x, _ in _pairs(value, value) if _is_random(x)]  # type: ignore[misc]
        if len(self.initial) > MAX_NUMBERS:
            raise Irregular
        self.ranges = [_around(range_of(x)) for x in self.initial]
        self._nodes: list[Node] = []

    def _with(self, numbers: Iterable[Scalar]) -> Value:
        pending = iter(numbers)
        return _with_leaves(self.value, lambda x: next(pending) if _is_random(x) else x)

    def symbolic(self) -> Value:
        """The value that a row is given, with a new leaf for each random number."""
        self._nodes = [Node(STATE) for _ in self.ranges]
        for node, known in zip(self._nodes, self.ranges, strict=True):
            node.range = known
        return self._with(self._nodes)

    def read(self, scan: Scan, rows: int, reader: Callable[[Series], Scalar]) -> Value:
        """What the rows pass on, as it is seen from outside their axis."""
        return self._with(map(reader, Series.each_of(scan.updates, rows, scan)))

    def scan(self, after: Value) -> Scan | None:
        """The scan in which a row turns the symbolic value into `after`.

        It is None if `after` leaves the ranges that were assumed, and those are then widened.
        """
        updates: list[Scalar] = []
        for before, x in _pairs(self.value, after):
            if not _is_random(before):
                if not _is_same(x, before):
                    raise Irregular
            elif is_number(x) and not is_data(x):
                updates.append(x)
            else:
                raise Irregular
        guessed = self.ranges
        self.ranges = [
            _around(hull(*pair)) for pair in zip(guessed, map(range_of, updates), strict=True)
        ]
        return Scan(self._nodes, self.initial, updates) if self.ranges == guessed else None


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
