"""Many elements of a vector as one value over an axis, and such a value as many elements."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from foppl.compiler.analysis.vertices import is_continuous
from foppl.compiler.distributions import Distribution
from foppl.compiler.frontend.axes.splits import (
    ONE_BY_ONE,
    Irregular,
    Split,
    require,
)
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.alternatives import remembered
from foppl.compiler.graph.cells import Missing
from foppl.compiler.graph.items import Kind, Matrix, Numbers, OverAxis, kind_of
from foppl.compiler.graph.values import Choice, Code, Fault, Map, Value, Vector, is_number
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import (
    MAX_PARTS,
    Read,
    Series,
    VertexArray,
    replaced,
    row_of,
)
from foppl.compiler.ir.arrays import pick, table
from foppl.compiler.ir.columns import Column, data_column
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.compiler.ir.ranges import is_index
from foppl.compiler.ir.scans import Scan
from foppl.grammar import limits

Positions: TypeAlias = range | np.ndarray


def taken(entries: np.ndarray, positions: Positions) -> np.ndarray:
    if isinstance(positions, range):
        return entries[positions.start : positions.stop]
    limits.spend_on_copying(len(positions))
    return np.asarray(entries[positions])


def as_array(positions: Positions) -> np.ndarray:
    return np.arange(positions.start, positions.stop) if isinstance(positions, range) else positions


def _shifted(positions: Positions, by: int) -> Positions:
    if isinstance(positions, range):
        return range(positions.start + by, positions.stop + by)
    return positions + by if by else positions


def mapped(value: Value, known: dict[Any, Any]) -> Value:
    """The value with the nodes in `known` replaced. Its keys include the structures to copy."""
    if not (isinstance(value, Node | Vector | Map | Choice) and value in known):
        return value
    if isinstance(value, Vector):
        vector = Vector([mapped(item, known) for item in value])
        vector.origin = value.origin
        return vector
    if isinstance(value, Map):
        return Map({key: mapped(item, known) for key, item in value.to_dict().items()})
    if isinstance(value, Choice):
        tag, cases = known.get(value.tag, value.tag), mapped(value.cases, known)
        assert isinstance(cases, Vector)
        return Choice(tag, cases) if isinstance(tag, Node) else cases[int(tag)]
    return known[value]  # type: ignore[no-any-return]


class Part(NamedTuple):
    """The value of some rows, with the nodes and the structures in it that differ by row."""

    rows: Positions
    value: Value
    nodes: list[Node]
    structures: list[Value]

    def with_leaves(self, by: Callable[[Node], Scalar]) -> Value:
        return mapped(self.value, replaced(self.nodes, by) | dict.fromkeys(self.structures))

    def places_of(self, rows: Positions) -> Positions:
        if isinstance(self.rows, range):
            return _shifted(rows, -self.rows.start)
        return np.searchsorted(self.rows, as_array(rows))


class Computed(OverAxis):
    """The elements of a vector that was computed over an axis. Each is made when asked for."""

    def __init__(self, size: int, parts: list[Part], singles: dict[int, Value]) -> None:
        self.size, self.parts, self.singles = size, parts, singles
        self._made = dict(singles)
        self._series: dict[int, Series] = {}
        leaves = {type(node) for part in parts for node in part.nodes}
        self.has_latents = VertexArray in leaves or Read in leaves

    def __len__(self) -> int:
        return self.size

    def values(self) -> list[Value]:
        """The value of each part and of each single row, which show what the elements are like."""
        return [*(part.value for part in self.parts), *self.singles.values()]

    def latent_arrays(self) -> list[VertexArray]:
        return _in_step(self.parts[0].value, self.size) if len(self.values()) == 1 else []

    @cached_property
    def _part_of(self) -> np.ndarray:
        numbers = np.full(self.size, ONE_BY_ONE, np.int8)
        for number, part in enumerate(self.parts):
            numbers[as_array(part.rows)] = number
        return numbers

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            limits.SINGLES.check(index.stop - index.start)
            limits.spend(index.stop - index.start)
            return list(map(self.__getitem__, range(index.start, index.stop)))
        if index not in self._made:
            part = self.parts[self._part_of.item(index)]
            [place] = part.places_of(range(index, index + 1))
            self._made[index] = part.with_leaves(lambda leaf: row_of(leaf, int(place)))
        return self._made[index]

    def at(self, rows: Positions) -> Value:
        """Some of its elements, as one value over another axis.

        An element that many rows fetch is computed once, and gathered.
        """
        if isinstance(rows, np.ndarray):
            sources = np.count_nonzero(np.bincount(rows))
            if sources * vertex_arrays.ROWS_A_SOURCE <= len(rows) and not self.has_latents:
                return _from_items(self, rows)
        numbers = taken(self._part_of, rows)
        if numbers[0] == ONE_BY_ONE or (numbers != numbers[0]).any():
            raise Split(numbers)
        part = self.parts[int(numbers[0])]
        places = part.places_of(rows)
        if len(places) == len(part.rows) and _is_rising(places):
            return part.value
        value = part.value
        if self.has_latents and is_number(value) and type(value) not in (VertexArray, Read):
            if (number := int(numbers[0])) not in self._series:
                _require_continuous(value)
                [self._series[number]] = Series.each_of([value], len(part.rows), Scan())
            return Read(self._series[number], as_array(places))
        return part.with_leaves(lambda leaf: _leaf_at(leaf, places))


def after(first: list[Value], rest: Vector) -> Vector:
    """A whole vector that was made over an axis, with some elements before it."""
    if not first:
        return rest
    if not isinstance(items := rest.items, Computed):
        return Vector([*first, *rest])
    parts = [part._replace(rows=_shifted(part.rows, len(first))) for part in items.parts]
    singles = {row + len(first): value for row, value in items.singles.items()}
    return Vector(Computed(len(first) + len(rest), parts, dict(enumerate(first)) | singles))


def _leaf_at(leaf: Any, places: Positions) -> Scalar:
    if isinstance(leaf, Column):
        return _column(taken(leaf.entries, places), leaf.kind)
    if isinstance(leaf, Read):
        return Read(leaf.source, taken(leaf.index, places))  # type: ignore[arg-type]
    _require_continuous(leaf)
    return Read(leaf.series, as_array(places))


def _require_continuous(x: Scalar) -> None:
    if not all(is_continuous(node) for node in walk([x]) if isinstance(node, Vertex)):
        raise Irregular


def _in_step(value: Value, rows: int) -> list[VertexArray]:
    """The latent arrays whose row i is in row i of the value."""
    if isinstance(value, Vector):
        return [array for item in value for array in _in_step(item, rows)]
    nodes = walk([value]) if isinstance(value, Node) else []
    arrays = [node for node in nodes if type(node) is VertexArray]
    for node in nodes:
        if type(node) is Read and np.array_equal(node.index, np.arange(rows)):
            arrays += _in_step(node.source.value, rows)
    return [array for array in arrays if array.rows == rows and array.index[0] == 0]


def _is_rising(positions: Positions) -> bool:
    return isinstance(positions, range) or bool((positions[1:] > positions[:-1]).all())


def _column(entries: np.ndarray, kind: Kind) -> Scalar:
    require(np.isfinite(entries))
    return data_column(np.ascontiguousarray(entries), kind)


def fetched(vector: Vector, index: Column) -> Value:
    """The element that each row's data picks."""
    last = remembered(vector, "fetched", lambda _: {})  # an inner loop may fetch a row at each step
    if index in last:
        return last[index]  # type: ignore[no-any-return]
    entries = index.entries
    if not is_index(index, len(vector)):
        require((entries >= 0) & (entries < len(vector)) & (entries == np.floor(entries)))
    value = gathered(vector, entries.astype(np.intp))
    if isinstance(value, Vector):
        last.clear()
        last[index] = value
    return value


def gathered(vector: Vector, positions: Positions) -> Value:
    """The elements at some positions as one value over an axis. Unlike ones raise `Split`."""
    items = vector.items
    if isinstance(items, Numbers | Matrix | Computed) and not vector.edits:
        positions = _shifted(positions, vector.start)
    elif remembered(vector, "repeats", _repeats_one_node):
        items, positions = [vector[0]], np.zeros(len(positions), np.int8)
    else:
        items = remembered(vector, "array", _as_numbers) or vector.to_list()
    if isinstance(items, Numbers):
        return _from_numbers(items, positions)
    if isinstance(items, Matrix):
        if items.entries.shape[1] > MAX_PARTS:
            raise Irregular
        row = Vector([_column(column, float) for column in taken(items.entries, positions).T])
        row.origin = "data"
        return row
    if isinstance(items, Computed):
        return items.at(positions)
    return _from_items(items, as_array(positions))


def _from_numbers(items: Numbers, positions: Positions) -> Value:
    """Rows that share one empty cell, as those of a prediction do, go together."""
    entries = taken(items.entries, positions)
    gaps = as_array(positions)[np.isnan(entries)].tolist() if items.others else []
    if len(gaps) < 2 or items.others[gaps[-2]] is not (gap := items.others[gaps[-1]]):
        return _column(entries, items.kind)
    parts = np.zeros(len(entries), int)
    parts[np.isnan(entries)] = [1 if items.others[at] is gap else ONE_BY_ONE for at in gaps]
    if (parts != 1).any():
        raise Split(parts)
    return gap


def _repeats_one_node(vector: Vector) -> bool:
    first = vector[0]
    is_likely = isinstance(first, Node) and first is vector[len(vector) - 1]
    return is_likely and vector.to_list().count(first) == len(vector)


def _as_numbers(vector: Vector) -> Numbers | None:
    """A short cut for a long list of constants of one kind."""
    items: list[Any] = vector.to_list()
    kind, types = kind_of(items[0]), set(map(type, items))
    if not kind or len(types) > 1:
        return None
    if Code in types and len(set(map(attrgetter("levels"), items))) > 1:
        return None
    return Numbers(np.array(items, float), kind)


def _class_of(item: Value) -> Hashable:
    """Items of one class can be one value over an axis. None is for those that cannot."""
    if kind := kind_of(item):
        return kind if math.isfinite(item) else None  # type: ignore[arg-type]
    if isinstance(item, Node) and not (isinstance(item, Distribution) or item.shape):
        return Node
    if isinstance(item, Vector):
        return Vector, len(item), item.origin
    if isinstance(item, Map):
        return Map, *item.to_dict()
    if type(item) is Distribution and item.family.is_scalar and not item.fault:
        return item.family
    return None if isinstance(item, Missing | Fault) else id(item)


def _from_items(items: Sequence[Any], index: np.ndarray) -> Value:
    is_used = np.bincount(index) > 0
    sources = [items[position] for position in np.flatnonzero(is_used).tolist()]
    index = index if is_used.all() else (np.cumsum(is_used) - 1)[index]
    first = sources[0]
    numbers: dict[Hashable, int] = {None: ONE_BY_ONE}
    classes = [numbers.setdefault(_class_of(source), len(numbers)) for source in sources]
    if classes[0] == ONE_BY_ONE or len(set(classes)) > 1:
        raise Split(np.array(classes)[index])
    if len(set(map(id, sources))) == 1:
        return first  # type: ignore[no-any-return]
    if kind := kind_of(first):
        return data_column(np.array(sources, float)[index], kind)
    if isinstance(first, Distribution):
        return first.with_args(tuple(_by_column([x.args for x in sources], index)))
    if isinstance(first, Vector):
        row = Vector(_by_column(sources, index))
        row.origin = first.origin
        return row
    if isinstance(first, Map):
        values = _by_column([x.value_vector() for x in sources], index)
        return Map(dict(zip(first.to_dict(), values, strict=True)))
    return _from_nodes(sources, index)


def _by_column(rows: Sequence[Any], index: np.ndarray) -> list[Any]:
    if len(rows[0]) > MAX_PARTS:
        raise Irregular
    return [_from_items(column, index) for column in zip(*rows, strict=True)]


def _from_nodes(sources: list[Node], index: np.ndarray) -> Scalar:
    number_of = {node: number for number, node in enumerate(dict.fromkeys(sources))}
    numbers = np.array([number_of[node] for node in sources], float)
    return pick(table(number_of), data_column(numbers[index]))
