"""The rows of a site, with the expression that each has at one place in its formula.

A long site has one vertex array, a short one has a vertex for each row, and one with missing data
has both. `RowExpressions` hides that difference from the rest of the drawing.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from foppl.compiler.frontend.axes.gathering import as_array
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import (
    Previous,
    Read,
    VertexArray,
    is_row_leaf,
    series_read_by,
)
from foppl.compiler.ir.arrays import PICK, TABLE, table
from foppl.compiler.ir.columns import Column, users_of
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.compiler.ir.operations import DOT
from foppl.compiler.ir.scans import SUM

MAX_LAGS = 3  # more are drawn as one, which stands for any earlier step


class ArrayLinks:
    """What the leaves of a graph's arrays stand for."""

    def __init__(self, vertices: Sequence[Vertex]) -> None:
        arrays = [vertex for vertex in vertices if isinstance(vertex, VertexArray)]
        roots = [x for vertex in vertices for x in vertex.expressions()]
        series = series_read_by(walk(roots))
        nodes = walk([*roots, *(x for own in series for x in own.expressions())])
        self._over_axis = set(users_of(is_row_leaf, nodes))
        self.chains: dict[Node, VertexArray] = {x.previous: x for x in arrays if x.previous}
        scans = [*(array.scan for array in arrays), *(own.scan for own in series)]
        self.scans = {state: scan for scan in scans for state in scan.state}

    def is_over_axis(self, x: Scalar) -> bool:
        return isinstance(x, Node) and not self._over_axis.isdisjoint((x, *x.args))


@dataclass(eq=False)
class RowMap:
    """For each row: its index in its site, the number of its expression, and its position on the
    axis of that expression."""

    links: ArrayLinks
    indexes: np.ndarray
    choices: np.ndarray
    positions: np.ndarray
    steps_back: int = 0  # along a scan
    _renumbered: dict[tuple[int, ...], RowMap] = field(default_factory=dict, init=False)

    def subset(self, mask: np.ndarray) -> RowMap:
        if mask.all():
            return self
        rows = self.indexes[mask], self.choices[mask], self.positions[mask]
        return RowMap(self.links, *rows, self.steps_back)

    def renumbered(self, numbers: tuple[int, ...]) -> RowMap:
        """With a new number for each expression. The rows of one whose number is −1 are dropped."""
        if numbers not in self._renumbered:
            choices = np.array(numbers, np.int32)[self.choices]
            self._renumbered[numbers] = replace(self, choices=choices).subset(choices >= 0)
        return self._renumbered[numbers]

    @cached_property
    def index_ranges(self) -> list[list[tuple[int, int]]]:
        """For each expression and each loop, the least and the greatest index of its rows."""
        shape = self.choices.max() + 1, self.indexes.shape[1]
        least, greatest = np.full(shape, 2**31 - 1, np.int32), np.zeros(shape, np.int32)
        for loop, index in enumerate(self.indexes.T):
            np.minimum.at(least[:, loop], self.choices, index)
            np.maximum.at(greatest[:, loop], self.choices, index)
        return np.stack([least, greatest], axis=-1).tolist()  # type: ignore[no-any-return]


@dataclass(frozen=True)
class RowExpressions:
    """Each of `items` is the expression of one row or more."""

    items: tuple[Any, ...]
    map: RowMap
    user: Node | None = None  # the operation that the first of them is an argument of

    @classmethod
    def of_vertices(cls, vertices: Sequence[Vertex], links: ArrayLinks) -> RowExpressions:
        """The items are the vertices themselves, which are of one site."""
        indexes = list(map(indexes_of, vertices))
        counts = list(map(len, indexes))
        choices = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        positions = np.concatenate(
            [as_array(getattr(v, "places", range(1))) for v in vertices], dtype=np.int32
        )
        return cls(tuple(vertices), RowMap(links, np.concatenate(indexes), choices, positions))

    def __len__(self) -> int:
        return len(self.map.choices)

    def mapped(self, function: Callable[[Any], Scalar | None]) -> RowExpressions:
        """With a function of each item, and without the rows for which that is None."""
        return self._with_items(list(map(function, self.items)))

    def subset(self, mask: np.ndarray) -> RowExpressions:
        return replace(self, map=self.map.subset(mask))._without_unused()

    def _without_unused(self) -> RowExpressions:
        counts = np.bincount(self.map.choices, minlength=len(self.items)).tolist()
        return self._with_items([x if n else None for x, n in zip(self.items, counts, strict=True)])

    def _with_items(self, items: Sequence[Any]) -> RowExpressions:
        distinct = [item for item in dict.fromkeys(items) if item is not None]
        if len(distinct) == len(items):
            return RowExpressions(tuple(items), self.map, self.user)
        number_of = {item: number for number, item in enumerate(distinct)}
        numbers = tuple(number_of.get(item, -1) for item in items)
        return RowExpressions(tuple(distinct), self.map.renumbered(numbers), self.user)

    def by_form(self) -> list[RowExpressions]:
        """In groups, each of which is data, vertices of one site, or one operation."""
        groups: dict[Hashable, set[Any]] = {}
        for item in self.items:
            groups.setdefault(_form(item), set()).add(item)
        return [
            self._with_items([x if x in own else None for x in self.items])
            for own in groups.values()
        ]

    def arguments(self) -> Iterator[RowExpressions]:
        """Of rows that have one operation. Those of a `dot` are its two vectors."""
        first, arguments = self.items[0], [node.args for node in self.items]
        if first.op is DOT:
            half = len(first.args) // 2
            arguments = [(table(args[:half]), table(args[half:])) for args in arguments]
        user = replace(self, user=self.user if first.op is TABLE else first)
        return map(user._with_items, zip(*arguments, strict=True))

    def resolved(self) -> RowExpressions:
        """With what each row fetches in place of a gather, a read or the state of a scan."""
        fetches = [(n, x) for n, x in enumerate(self.items) if self._is_fetch(x)]
        if not fetches:
            return self
        old, items = self.map, list(self.items)
        new = replace(old, choices=old.choices.copy(), positions=old.positions.copy())
        for number, item in fetches:
            rows = old.choices == number
            options, choices, new.positions[rows] = self._fetched(item, old.positions[rows])
            new.choices[rows] = len(items) + choices
            items += options
        new.steps_back += any(item in old.links.scans for _, item in fetches)
        return RowExpressions(tuple(items), new, self.user)._without_unused().resolved()

    def _is_fetch(self, item: Scalar) -> bool:
        """A scan is followed only as far back as a picture can show."""
        if not isinstance(item, Node):
            return False
        if scan := self.map.links.scans.get(item):
            return self.map.steps_back < MAX_LAGS + len(scan.state)
        if isinstance(item, Read):
            return not is_sum(item)
        return isinstance(item, Previous) or (item.op is PICK and type(item.args[1]) is Column)

    def _fetched(self, item: Any, positions: np.ndarray) -> tuple[Iterable[Scalar], Any, Any]:
        """Some expressions, and for each row the number of its own and its position there.

        The first row of a chain or a scan has the initial value, and the others the row before's.
        """
        options: Iterable[Scalar]
        if isinstance(item, Read):
            index = item.index
            return [item.source.value], 0, index if isinstance(index, int) else index[positions]
        if item.op is PICK:
            vector, column = item.args
            return vector.args, column.entries[positions].astype(np.int32), 0
        if isinstance(item, Previous):
            options = item.first, self.map.links.chains[item]
        else:
            numbers = zip(*self.map.links.scans[item], strict=True)
            options = next(number[1:] for number in numbers if number[0] is item)
        return options, (positions > 0).astype(np.int32), np.maximum(positions - 1, 0)

    def varies(self) -> bool:
        return len(self.items) > 1 or self.map.links.is_over_axis(self.items[0])

    def numbers(self) -> np.ndarray:
        """Of rows that are data."""
        constants = [0.0 if isinstance(x, Column) else x for x in self.items]
        return self._by_row(np.array(constants, float), Column, lambda column: column.entries)

    def vertex_indexes(self) -> np.ndarray:
        """Of rows that are vertices of one site."""
        depth = len(self.items[0].site.loops)
        firsts = np.array([vertex.index[:depth] for vertex in self.items], np.int32)
        return self._by_row(firsts, VertexArray, lambda array: array.indexes[array.positions])

    def _by_row(
        self, singles: np.ndarray, kind: type, along_axis: Callable[[Any], np.ndarray]
    ) -> np.ndarray:
        if len(self.items) == 1 and isinstance(self.items[0], kind):
            return along_axis(self.items[0]).take(self.map.positions, axis=0)
        values = singles.take(self.map.choices, axis=0)
        for number, item in enumerate(self.items):
            if isinstance(item, kind):
                rows = self.map.choices == number
                values[rows] = along_axis(item)[self.map.positions[rows]]
        return values

    def data_in(self, row: int) -> Any:
        """A number, or a list for a vector."""

        def entry(x: Any) -> Any:
            if isinstance(x, Column):
                return x.entries[self.map.positions[row]]
            return list(map(entry, x.args)) if isinstance(x, Node) else x

        return entry(self.items[self.map.choices[row]])


def indexes_of(vertex: Vertex) -> np.ndarray:
    """A row for each vertex, and a column for each loop of its site.

    The missing cell of an observed vector has one more index, which is left out.
    """
    if isinstance(vertex, VertexArray):
        return vertex.indexes
    return np.array([vertex.index[: len(vertex.site.loops)]], np.int32)


def is_sum(x: Scalar) -> bool:
    return isinstance(x, Read) and isinstance(x.index, int) and x.index == SUM


def is_data(x: Scalar) -> bool:
    """Whether it is a number, a column, or a table of such."""
    if isinstance(x, Node) and x.op is TABLE:
        return all(map(is_data, x.args))
    return isinstance(x, Column) or not isinstance(x, Node)


def _form(x: Scalar) -> Hashable:
    if isinstance(x, Vertex):
        return x.site
    if isinstance(x, Node) and not isinstance(x, Column):
        return x.op, len(x.args), getattr(x, "family", None)
    return None
