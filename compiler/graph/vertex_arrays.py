"""The many vertices of one site as a single one over an axis."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from foppl.compiler.distributions import Distribution
from foppl.compiler.graph.sites import indexed
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import PICK, Array, Element, Selection
from foppl.compiler.ir.columns import Column, Inputs, users_of
from foppl.compiler.ir.nodes import Node, Op, Scalar, walk
from foppl.compiler.ir.ranges import range_of
from foppl.compiler.ir.scans import STATE, Scan

MIN_ROWS = 200  # fewer are quick enough one by one
MAX_PARTS = 1000  # of one row's expression
# A loop of its own takes as long to compile as this many rows take to unroll.
MIN_ROWS_A_LOOP = 5000
ROWS_A_SOURCE = 4  # with fewer, rows have latents of their own, which the analyses must see
_FIRST_ROWS = 3
_SPREAD_ROWS = 16

PREVIOUS, READ_ROWS = Op("previous"), Op("read-rows")


class Previous(Node):
    """In a chain of finite latents: that of the row before. For the first row it is `first`."""

    __slots__ = ("first", "state")

    def __init__(self, first: Vertex) -> None:
        super().__init__(PREVIOUS)
        self.first, self.range = first, first.range
        self.state = Node(STATE)  # which it is lowered to


class VertexArray(Vertex):
    """Many vertices of one site, whose link, value and guard are expressions over an axis.

    In an expression over that axis, a latent one stands for each row's own value.

    The only latents outside the axis that they depend on are continuous, since summing a discrete
    one out takes each row's own term. No constant in them is a fault or outside its domain. A
    latent one has no guard.

    The rows of a recurrence cannot be split. So if only some of them have a vertex, as where cells
    are missing, the `mask` says which. Its expressions are valid in the other rows too.
    """

    def __init__(self, first: Vertex, indexes: np.ndarray, mask: Column | None = None) -> None:
        """`first` has the expressions. `indexes` has a row for each vertex, in rising order."""
        fields = (first.kind, first.link, first.value, first.guard, first.site)
        super().__init__(*fields, tuple(indexes[0].tolist()) if mask else first.index, first.arm)
        self.rows, self.indexes, self.mask = len(indexes), indexes, mask
        self.scan = Scan()
        # Of a latent one that is a chain: its `first` latent, and the other vertices that use that.
        self.previous: Previous | None = None
        self.start: list[Vertex] = []
        self._vertices: dict[int, Vertex] = {}

    @property
    def size(self) -> int:
        return self.rows

    @cached_property
    def places(self) -> range | np.ndarray:
        """The row of the axis that each vertex is in."""
        return np.flatnonzero(self.mask.entries) if self.mask else range(self.rows)

    @cached_property
    def positions(self) -> np.ndarray | slice:
        """Picks a vertex for each row of the axis: its own, or else a neighbour."""
        return np.maximum(np.cumsum(self.mask.entries != 0) - 1, 0) if self.mask else slice(None)

    def position_at(self, place: int) -> int:
        return place if isinstance(self.positions, slice) else self.positions.item(place)

    def new_inputs(self) -> Inputs:
        return Inputs(self.rows, self.positions)

    def index_at(self, position: int) -> tuple[int, ...]:
        return tuple(self.indexes[position].tolist())

    def row_indexes(self) -> list[tuple[int, ...]]:
        return list(map(tuple, self.indexes.tolist()))

    def row_names(self) -> list[str]:
        name = self.site.name
        if len(self.index) == 1:
            return [f"{name}[{row}]" for row in self.indexes[:, 0].tolist()]
        return [indexed(name, index) for index in self.row_indexes()]

    def expressions(self) -> list[Scalar]:
        return [*super().expressions(), *self.scan.parts()]

    @cached_property
    def nodes(self) -> list[Node]:
        """Those that differ by row, each after its arguments."""
        return users_of(is_row_leaf, walk(self.expressions()))

    def at(self, position: int) -> Vertex:
        """One of its vertices. That of a latent one stands for the row's value, wherever it is.

        In a scan or a chain its expressions are only like the real ones: it follows the first
        latent or the first state, or a state that has come through a few rows with its own data.
        """
        if position not in self._vertices:
            is_latent = self.kind == "sample"  # and so may be among its scan's updates
            nodes = self._link_nodes if is_latent else self.nodes
            self._vertices[position] = self._vertex(nodes, self.places[position], not is_latent)
        return self._vertices[position]

    @cached_property
    def _link_nodes(self) -> list[Node]:
        return users_of(is_row_leaf, walk([self.link]))

    def _vertex(self, nodes: list[Node], place: int, passes: bool) -> Vertex:
        known, position = _in_row(nodes, self.scan, place, passes), self.position_at(place)
        link, value, guard = (
            known.get(self.link, self.link),
            known.get(self.value, self.value),
            known.get(self.guard, self.guard),
        )
        guard, index = guard if isinstance(guard, Node) else None, self.index_at(position)
        vertex = Vertex(self.kind, link, value, guard, self.site, index, self.arm)
        if self.kind == "sample":
            vertex.row_of, vertex.range = (self, position), self.range
        return vertex

    @cached_property
    def examples(self) -> list[Vertex]:
        """A few vertices that show an analysis each way that the rows use other nodes, and the
        extremes of their data.
        """
        places = _example_positions(self.nodes, self.rows)
        if self.mask or (self.kind == "sample" and self.scan.state):
            return [self._vertex(self.nodes, place, passes=True) for place in places]
        return list(map(self.at, places))

    @cached_property
    def series(self) -> "Series":
        """The values of a latent array, for other axes to read."""
        return Series(self, self.rows, self.scan, [self.at(0)])

    def spread(self) -> list[Vertex]:
        """The examples, and a few more: among all rows, and among those at a column's extremes."""
        groups: list[Any] = [self.places]
        for entries in (node.entries for node in self.nodes if isinstance(node, Column)):
            groups += [np.flatnonzero(entries == end) for end in (entries.min(), entries.max())]
        chosen = (int(at) for rows in groups for at in rows[:: len(rows) // _SPREAD_ROWS + 1])
        vertices = dict.fromkeys([*self.examples, *map(self.at, map(self.position_at, chosen))])
        return sorted(vertices, key=lambda vertex: vertex.index)


@dataclass(eq=False)
class Series:
    """A number for each row of an axis, for what is outside that axis to read."""

    value: Scalar
    rows: int
    scan: Scan
    examples: list[Scalar]  # as those of an array
    term: Scalar | None = None  # if its values are the running totals of this
    mask = None  # it has every row of its axis

    @classmethod
    def each_of(cls, values: Sequence[Scalar], rows: int, scan: Scan) -> list["Series"]:
        nodes = users_of(is_row_leaf, walk([*values, *scan.parts()]))
        known = [_in_row(nodes, scan, at, passes=True) for at in _example_positions(nodes, rows)]
        return [cls(x, rows, scan, [row.get(x, x) for row in known]) for x in values]

    def expressions(self) -> list[Scalar]:
        return [self.value, *self.scan.parts()]

    def at(self, position: int) -> Scalar:
        value = self.value
        return value.at(position) if isinstance(value, VertexArray) else Read(self, position)


class Read(Node):
    """One row of a series, its `SUM` or, with an array for the index, a row for each row of
    another axis.

    Its arguments are the series's examples. They show what it depends on, and not its value.
    """

    __slots__ = ("index", "source")

    def __init__(self, source: Series, index: int | np.ndarray) -> None:
        super().__init__(READ_ROWS, tuple(source.examples))
        self.source, self.index, self.range = source, index, range_of(source.value)


def _in_row(nodes: list[Node], scan: Scan, position: int, passes: bool) -> dict[Any, Any]:
    """What each node is in one row. A scan's state is its first, unless it `passes` through the
    row a few times, after which it depends on all that the real state does.
    """

    def given(numbers: Sequence[Scalar]) -> dict[Any, Any]:
        state = dict(zip(scan.state, numbers, strict=True))
        return replaced(nodes, lambda leaf: state.get(leaf, row_of(leaf, position)), rebuild)

    def rebuild(node: Node, args: tuple[Scalar, ...]) -> Scalar:
        """An `if` on data keeps both arms, since other rows pass the other into the state."""
        is_on_data = type(node) is Selection and isinstance(node.args[0], Column)
        return Selection(node.op, args) if is_on_data else rebuilt(node, args)

    known = given(scan.initial)
    for _ in range(len(scan.state) + 1 if passes and scan.state else 0):
        known = given([known.get(x, x) for x in scan.updates])
    return known


def _example_positions(nodes: list[Node], rows: int) -> list[int]:
    chosen = {*range(min(_FIRST_ROWS, rows))}
    for node in nodes:
        if isinstance(node, Column):
            chosen |= {int(node.entries.argmin()), int(node.entries.argmax())}
        elif is_gather(node):
            options, index = node.args
            chosen.update(_two_rows_of_each(index, len(options.args)))  # type: ignore[union-attr, arg-type]
    return sorted(chosen)


def _two_rows_of_each(index: Column, options: int) -> list[int]:
    """The first and the last row that take each option. NumPy assigns the last of repeats."""
    sources = index.entries.astype(np.int32)
    rows, ends = np.arange(len(sources), dtype=np.int32), np.zeros((2, options), np.int32)
    ends[0, sources[::-1]], ends[1, sources] = rows[::-1], rows
    return list(map(int, ends.flat))


def is_row_leaf(node: Node) -> bool:
    if type(node) is Read:
        return isinstance(node.index, np.ndarray)
    return isinstance(node, Column | VertexArray | Previous) or node.op is STATE


def is_gather(node: Node) -> bool:
    """Whether it fetches, for each row, the one of some shared nodes that the row's data name."""
    return node.op is PICK and isinstance(node.args[1], Column)


def row_of(leaf: Node, position: int) -> Scalar:
    if isinstance(leaf, Column):
        return leaf.kind(leaf.entries[position])
    if isinstance(leaf, Previous):
        return leaf.first
    if isinstance(leaf, Read):
        return leaf.source.at(leaf.index.item(position))  # type: ignore[union-attr]
    return leaf.at(leaf.position_at(position)) if isinstance(leaf, VertexArray) else leaf


def rebuilt(node: Node, args: tuple[Scalar, ...]) -> Scalar:
    """As `with_args`, but a `log-prob` or a `cdf` is not written out, as it is not in a graph."""
    if node.op.fold or isinstance(node, Array | Element | Distribution):
        return node.with_args(args)
    if all(
        not isinstance(x, Node) or (isinstance(x, Distribution) and x.is_constant()) for x in args
    ):
        return node.with_args(args)
    return type(node)(node.op, args)


def replaced(
    nodes: Iterable[Node],
    by: Callable[[Node], Scalar],
    rebuild: Callable[[Node, tuple[Scalar, ...]], Scalar] = rebuilt,
) -> dict[Any, Any]:
    """What becomes of the nodes of an expression over an axis, with other leaves."""
    known: dict[Any, Any] = {}
    for node in nodes:
        args = node.args
        is_leaf = not args or type(node) is Read
        known[node] = by(node) if is_leaf else rebuild(node, tuple(map(known.get, args, args)))
    return known


def with_examples(vertices: Iterable[Vertex]) -> list[Vertex]:
    """In place of the arrays."""
    return [x for v in vertices for x in (v.examples if isinstance(v, VertexArray) else [v])]


def with_rows(vertices: Iterable[Vertex]) -> list[Vertex]:
    """In place of the arrays."""
    rows = (map(v.at, range(v.rows)) if isinstance(v, VertexArray) else [v] for v in vertices)
    return [x for own in rows for x in own]


def series_read_by(nodes: Iterable[Node]) -> list[Series]:
    """Those that some nodes read, and that those read in turn."""
    found: dict[Series, None] = {}
    pending = [node for node in nodes if type(node) is Read]
    while pending:
        if (series := pending.pop().source) not in found:
            found[series] = None
            pending += (node for node in walk(series.expressions()) if type(node) is Read)
    return list(found)


def count_of_vertices(vertices: Sequence[Vertex]) -> int:
    """An array with no index is the terms of one `factor` of a `sum`."""
    return sum(v.rows if type(v) is VertexArray and v.index else 1 for v in vertices)
