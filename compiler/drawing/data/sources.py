"""Which of the expressions on data that a site reads gave the numbers at one place in its formula.

A Python model has no program to follow, so any column of its arguments may be the one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, reduce
from itertools import product
from typing import Any

import numpy as np

from foppl.compiler.drawing.data.dataflow import Dataflow, Path
from foppl.compiler.drawing.data.readings import (
    BEFORE_START,
    Applied,
    Known,
    LoopIndex,
    Reading,
    element,
    is_vector,
    loop_indexes,
    parts_of,
    rewritten,
    value_of,
    with_loop,
)
from foppl.compiler.drawing.sites.rows import MAX_LAGS, RowExpressions
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.sites import Context, Site
from foppl.compiler.graph.values import Map, Value, Vector, from_key, leading_elements
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.columns import is_data
from foppl.compiler.ir.nodes import walk
from foppl.grammar.desugar import parse
from foppl.grammar.forms import Keyword

_COMPARED_ROWS = 64
_MAX_FREE_INDEXES = 2  # of loops that are not around the site, or of a reading that is a vector
_MAX_CONSTANT_INDEX = 8  # that is tried for one of those, as for the columns of a matrix


class Sources:
    """The graph has only the numbers, so it evaluates each of a site's readings in some rows, and
    takes the one that gives them."""

    def __init__(self, graph: Graph, sites: Mapping[Site, RowExpressions]) -> None:
        self._sites = sites
        self._order = {site: number for number, site in enumerate(sites)}
        self._flow, self._columns = None, set[Reading]()
        source = next((site.span.source for site in sites), None)
        if source and source.is_foppl:
            self._flow = Dataflow(parse(source), graph.data)
        elif graph.call:
            self._columns = set(_columns_of(graph.call.data))
        self._candidates = cache(self._find_candidates)

    @property
    def names(self) -> set[str]:
        reads = self._flow.reads.values() if self._flow else [self._columns]
        parts = (part for own in reads for reading in own for part in parts_of(reading))
        return {part.name for part in parts if isinstance(part, Known)}

    def of_numbers(self, site: Site, rows: RowExpressions, numbers: np.ndarray) -> Reading | None:
        """`numbers` has one for each row: its data, or the index of its vertex."""
        matches = _matches(self._candidates(site, False), rows, *_compared(numbers))
        return self._chosen(site, matches, rows)

    def of_vectors(self, site: Site, rows: RowExpressions) -> Reading | None:
        candidates = self._candidates(site, False)
        fitting = (x for x in candidates if bool(loop_indexes(x)) == rows.varies())
        compared = _spread(len(rows)) if rows.varies() else [0]
        return self._chosen(site, _matches(fitting, rows, compared, rows.data_in), rows)

    def may_read_observed(self, site: Site) -> bool:
        return any(self._with_observed(x, site) != x for x in self._candidates(site, False))

    def _chosen(self, site: Site, matches: list[Reading], rows: RowExpressions) -> Reading | None:
        """Equal columns are told apart by the draws that they are combined with, as in a·x + b·w.

        If that fails they get no name, so that a name is never a guess.
        """
        if len(matches) > 1 and self._flow:
            nodes = walk([rows.items[0] if isinstance(rows.items[0], Vertex) else rows.user or 0.0])
            sites = {x.site for x in nodes if isinstance(x, Vertex) and not x.site.observes}
            draws, written = set(map(_path_of_site, sites)), self._candidates(site, False)
            matches = [x for x in matches if draws in self._flow.beside[written[x]]]
        return self._with_observed(matches[0], site) if len(matches) == 1 else None

    def _find_candidates(self, site: Site, is_observed: bool) -> dict[Reading, Reading]:
        """The readings of a site in terms of its own loops, each with the one in the program."""
        readings = self._columns
        if self._flow:
            by_form = self._flow.observes if is_observed else self._flow.reads
            readings = by_form[_path_of_site(site)]
        loops = {_path(loop): axis for axis, loop in enumerate(site.loops) if loop.noun == "loop"}
        named = (x for x in readings if not any(map(_is_unnamed_collection, parts_of(x))))
        return {bound: x for x in named for bound in _ways_to_index(x, loops, len(site.loops))}

    @cached_property
    def _observed(self) -> dict[Reading, list[tuple[Site, int]]]:
        """The sites that observe each reading, with the shift of its innermost index."""
        observed: dict[Reading, list[tuple[Site, int]]] = {}
        for site, vertices in self._sites.items():
            values = vertices.mapped(lambda v: v.value if is_data(v.value) else None)
            if site.loops and values.items and values.varies():
                candidates, compared = self._candidates(site, True), _compared(values.numbers())
                matches = _matches(candidates, values, *compared)
                if len(matches) == 1 and isinstance(matches[0], Applied):
                    reading, shift = _unshifted(matches[0], len(site.loops) - 1)
                    observed.setdefault(reading, []).append((site, shift))
        return observed

    def _with_observed(self, reading: Reading, site: Site) -> Reading:
        """What an earlier site or an earlier row has observed is read from there.

        So where a site observes `y[t+1]` of the data, `y[t]` of the data is its own last step.
        """
        last = len(site.loops) - 1

        def from_site(part: Reading) -> Reading | None:
            unshifted, shift = _unshifted(part, last)
            observers = sorted(self._observed.get(unshifted, ()), key=lambda x: x[0] is not site)
            for other, observed_shift in observers:
                is_lag = shift < observed_shift and other.loops == site.loops
                is_earlier = self._order[other] < self._order[site] and len(other.loops) == last + 1
                if is_lag or is_earlier:
                    index = [*map(LoopIndex, range(last)), LoopIndex(last, shift - observed_shift)]
                    whole: Reading = Known(other, other.name)
                    return reduce(element, index, whole)
            return None

        return rewritten(reading, from_site)


def _path(context: Context) -> Path:
    """The axis of a broadcast is no form of the program."""
    return tuple(step.span for step in context.nesting() if step.span and step.noun == "loop")


def _path_of_site(site: Site) -> Path:
    return *_path(site.context), site.span


def _columns_of(data: Mapping[Any, Value]) -> Iterator[Reading]:
    """Each may be read whole, as codes, or a few rows away."""
    for key, value in data.items():
        if isinstance(value, Map):
            yield from _columns_of({from_key(k): item for k, item in value.to_dict().items()})
        elif isinstance(value, Vector) and isinstance(key, Keyword | str):
            column: Reading = Known(value, key.name if isinstance(key, Keyword) else key)
            if any(isinstance(cell, str | Keyword) for cell in leading_elements(value, 1)):
                column = Applied("codes", (column,))
            yield column
            for shift in range(-MAX_LAGS, MAX_LAGS + 1):
                yield element(column, LoopIndex("rows", shift))


def _is_unnamed_collection(reading: Reading) -> bool:
    return (
        isinstance(reading, Known) and not reading.name and isinstance(reading.value, Vector | Map)
    )


def _ways_to_index(reading: Reading, loops: Mapping[Path, int], depth: int) -> Iterator[Reading]:
    """With one of a site's loops or a small number for each index that is not yet one of those."""
    for path, axis in loops.items():
        reading = with_loop(reading, path, LoopIndex(axis))
    options: list[Reading] = [Known(float(at)) for at in range(_MAX_CONSTANT_INDEX)]
    options += map(LoopIndex, range(depth))
    while True:
        free = {index.loop for index in loop_indexes(reading)}.difference(range(depth))
        if len(free) > _MAX_FREE_INDEXES:
            return
        for indexes in product(options, repeat=len(free)):
            bound = reading
            for loop, index in zip(free, indexes, strict=True):
                bound = with_loop(bound, loop, index)
            if not free or loop_indexes(bound):
                yield bound
        if not (depth and is_vector(reading)):
            return
        reading = element(reading, LoopIndex(object()))


def _unshifted(reading: Reading, axis: int) -> tuple[Reading, int]:
    shift = max((index.shift for index in loop_indexes(reading) if index.loop == axis), default=0)
    return with_loop(reading, axis, LoopIndex(axis, -shift)), shift


def _spread(rows: int) -> list[int]:
    return list(map(int, np.linspace(rows - 1, 0, min(rows, _COMPARED_ROWS))))


def _compared(numbers: np.ndarray) -> tuple[list[int], Callable[[int], float]]:
    return [int(numbers.argmax()), int(numbers.argmin()), *_spread(len(numbers))], numbers.item


def _matches(
    candidates: Iterable[Reading],
    rows: RowExpressions,
    compared: Sequence[int],
    entry: Callable[[int], Any],
) -> list[Reading]:
    """Those that agree with the entries of some rows."""
    entries, places = list(map(entry, compared)), rows.map.indexes[compared].tolist()

    def agrees(reading: Reading) -> bool:
        agreed = []
        for index, wanted in zip(places, entries, strict=True):
            if (value := value_of(reading, index)) is not BEFORE_START:
                if not _is_equal(value, wanted):
                    return False
                agreed.append(wanted)
        return len(agreed) == len(entries) or any(x != agreed[0] for x in agreed)

    return list(filter(agrees, candidates))


def _is_equal(value: Any, entry: Any) -> bool:
    if isinstance(entry, list):
        is_alike = isinstance(value, Vector) and len(value) == len(entry)
        return is_alike and all(map(_is_equal, value, entry))
    return isinstance(value, float | bool) and bool(value == entry)
