"""Which data the constants of a site's rows were read from.

A graph has folded its data into numbers, and NumPy does so for a Python model before the compiler
sees them. So a column is recognised by its values, and what a picture says of it is true of those.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice, permutations, takewhile
from typing import Any, NamedTuple

from foppl.compiler.drawing.names import indexed, shifted
from foppl.compiler.drawing.outline import Outline
from foppl.compiler.frontend.builtins.matrix_formulas import whole_matrix
from foppl.compiler.graph.cells import Nil
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.values import Map, Value, Vector, from_key, leading_elements
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import TABLE
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.grammar.forms import Keyword

Index = tuple[int, ...]

_LAGS = range(-1, -25, -1)
_SHIFTS = (-1, 1, -2, 2, -3, 3)  # of other data
_MAX_COLUMNS = 100  # of a matrix, that are tried one by one
_ENOUGH_ROWS = 32
_MIN_ODDS = 256  # against a lag's agreeing by chance, as it often would in a few zeros and ones
ABSENT: Any = object()


class Reading(NamedTuple):
    """The cell that each row reads: `x[i,t−1]` has the axes (0, 1) and the shift −1."""

    source: str | Site | None  # a vector of constants, an observed site, or the index itself
    axes: tuple[int, ...] = ()
    shift: int = 0  # along the last of the axes
    column: int | None = None  # of a matrix

    def is_shown_by(self, entries: Sequence[Hashable], rows: int) -> bool:
        """Whether it is enough that these of some rows agree with it. The others have no cell: they
        start a chain, or their row is outside a sample."""
        if self.shift >= 0 and len(entries) == rows:
            return True
        may_lack = bool(self.shift) or isinstance(self.source, Site)
        is_unlikely = len(set(entries)) ** min(len(entries), _ENOUGH_ROWS) >= _MIN_ODDS
        return may_lack and is_unlikely and len(entries) >= min(rows // 2, _ENOUGH_ROWS)

    def place(self, index: Index) -> Index:
        *outer, last = (index[axis] for axis in self.axes)
        return (*outer, last + self.shift) + (() if self.column is None else (self.column,))

    def text(self, letters: Sequence[str]) -> str:
        index = [letters[axis] for axis in self.axes]
        index[-1:] = [shifted(letter, self.shift) for letter in index[-1:]]
        index += [] if self.column is None else [str(self.column)]
        name = self.source.name if isinstance(self.source, Site) else self.source
        return index[0] if name is None else indexed(name, index)


class Sources:
    """The data, the vectors of constants that the program names, and the observed values."""

    def __init__(self, graph: Graph, outline: Outline) -> None:
        self._outline = outline
        self._vectors: dict[str, Vector] = {}
        named = [(x.name, x.value) for x in graph.rolled.named]
        data = graph.call.data if graph.call else graph.data
        for name, value in [*data.items(), *named]:
            for title, vector in _constant_vectors(name, value):
                self._vectors.setdefault(title, vector)
        self._shapes = {name: _shape(vector) for name, vector in self._vectors.items()}

    @property
    def names(self) -> list[str]:
        return list(self._vectors)

    @cached_property
    def _observed(self) -> dict[Site, Mapping[Index, Scalar]]:
        """A missing value is its latent."""
        return {
            site: {v.index: v if v.value is None else v.value for v in rows}
            for site, rows in self._outline.sites.items()
            if rows[0].index and (site.observes or any(v.kind == "observe" for v in rows))
        }

    def cell(self, reading: Reading, index: Index) -> Any:
        place = reading.place(index)
        if isinstance(reading.source, Site):
            return self._observed[reading.source].get(place, ABSENT)
        if reading.source is None:
            return float(place[0])
        value: Value = self._vectors[reading.source]
        for position in place:
            if not (isinstance(value, Vector) and 0 <= position < len(value)):
                return ABSENT
            value = value[position]
        return value

    def whole(self, items: Sequence[Scalar]) -> Reading | None:
        """The vector or the matrix that has just these items."""
        names = (name for name, vector in self._vectors.items() if _has_items(vector, items))
        return next(map(Reading, names), None)

    def exact(self, site: Site, indexes: Sequence[Index], entries: Sequence[Any]) -> Reading | None:
        """For rows that each have a number, or the tuple of a vector's items."""
        rank = len(_shape(Vector(entries[0]))) if isinstance(entries[0], tuple) else 0
        plain = list(self.candidates(site, rank))
        vectors = [x for x in plain if isinstance(x.source, str) and x.column is None]
        moved = (reading._replace(shift=shift) for shift in _SHIFTS for reading in vectors)
        return next((x for x in chain(plain, moved) if self._agrees(x, indexes, entries)), None)

    def candidates(self, site: Site, rank: int = 0) -> Iterator[Reading]:
        """The likeliest first. What a site observes is read from that site if it can be."""
        axes = tuple(range(len(site.loops)))
        observed = [other for other in self._observed if len(other.loops) == len(axes)]
        earlier = set(takewhile(lambda other: other is not site, self._outline.sites))
        yield from (Reading(other, axes) for other in observed if other in earlier)
        in_step = list(self._in_step(axes, rank))
        yield from (x for x in in_step if x.source not in self._observed_vectors)
        beside = [other for other in observed if other.loops == site.loops]
        yield from (Reading(other, axes, lag) for lag in _LAGS for other in beside)
        yield from (x for x in in_step if x.source in self._observed_vectors)

    def _in_step(self, axes: Index, rank: int) -> Iterator[Reading]:
        """Each way to read a vector of constants, or the index, at the row's own index."""
        for name, shape in self._shapes.items():
            if (depth := len(shape) - rank) > 0:
                yield from (Reading(name, some) for some in permutations(axes, depth))
            if depth == 2 and not rank:
                columns = range(min(shape[1], _MAX_COLUMNS))
                yield from (Reading(name, (axis,), 0, at) for axis in axes for at in columns)
        if not rank:
            yield from (Reading(None, (axis,)) for axis in axes)

    def as_lag(self, reading: Reading, site: Site) -> Reading:
        """Where a site observes `y[i+1]` of the data, `y[i]` of the data is its own last step."""
        observer, shift = self._observed_vectors.get(reading.source, (None, 0))
        is_in_step = reading.axes == tuple(range(len(site.loops))) and reading.column is None
        if observer and observer.loops == site.loops and is_in_step and reading.shift < shift:
            return Reading(observer, reading.axes, reading.shift - shift)
        return reading

    @cached_property
    def _observed_vectors(self) -> dict[object, tuple[Site, int]]:
        """Each with its site, and how many of its first cells that leaves out."""
        found: dict[object, tuple[Site, int]] = {}
        starts = {
            name: set(leading_elements(x, len(_LAGS) + 1)) for name, x in self._vectors.items()
        }
        for site, values in self._observed.items():
            axes, indexes = tuple(range(len(site.loops))), list(islice(values, _ENOUGH_ROWS))
            entries = [values[index] for index in indexes]
            for name in (name for name in starts if not starts[name].isdisjoint(entries)):
                for shift in range(len(_LAGS) + 1):
                    if self._agrees(Reading(name, axes, shift), indexes, entries):
                        found.setdefault(name, (site, shift))
        return found

    def _agrees(self, reading: Reading, indexes: Sequence[Index], entries: Sequence[Any]) -> bool:
        agreed: list[Hashable] = []
        for index, entry in zip(indexes, entries, strict=True):
            if _is_entry(cell := self.cell(reading, index), entry):
                agreed.append(entry)
            elif cell is not ABSENT:
                return False
        return reading.is_shown_by(agreed, len(indexes))


def _constant_vectors(name: str, value: Value) -> Iterator[tuple[str, Vector]]:
    if isinstance(value, Map):
        for key, item in value.to_dict().items():
            if isinstance(word := from_key(key), Keyword | str) and isinstance(item, Vector):
                yield from _constant_vectors(word.name if isinstance(word, Keyword) else word, item)
    elif isinstance(value, Vector) and not whole_matrix(value):
        cells = leading_elements(value, most=2)
        if cells and not any(isinstance(cell, Node | Map) for cell in cells):
            yield name, value


def _shape(value: Any) -> list[int]:
    """By the first element at each depth, of a vector or of a table."""
    shape = []
    while isinstance(value, Vector) or (isinstance(value, Node) and value.op is TABLE):
        items = value if isinstance(value, Vector) else value.args
        shape.append(len(items))
        value = items[0] if len(items) else None
    return shape


def _has_items(vector: Any, items: Sequence[Any]) -> bool:
    if isinstance(vector, Node):
        vector = vector.args
    if not isinstance(vector, Vector | tuple) or len(vector) != len(items):
        return False
    return all(_is_entry(vector[position], item) for position, item in enumerate(items))


def _is_entry(cell: Any, entry: Any) -> bool:
    if isinstance(entry, Vertex):  # missing data, or a copy of that in a sample of rows
        is_alike = isinstance(cell, Vertex) and (cell.site, cell.index) == (entry.site, entry.index)
        return is_alike or (isinstance(cell, Nil) and entry.site.observes)
    if isinstance(entry, tuple | Node):
        return _has_items(cell, entry if isinstance(entry, tuple) else entry.args)
    return isinstance(cell, float | bool) and bool(cell == entry)
