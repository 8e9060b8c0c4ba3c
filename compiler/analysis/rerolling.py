"""The re-roller's first step: the observations of one site as an array, where they are alike.

That is for rows that were made one by one: in nested loops, in a Python `for`, or from a saved
graph. What is left is re-rolled once it has been lowered, which costs ten times as much a row.
"""

from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import numpy as np

from foppl.compiler.analysis.vertices import is_continuous
from foppl.compiler.distributions import DIRAC, Distribution
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex, by_site
from foppl.compiler.graph.vertex_arrays import MAX_PARTS, ROWS_A_SOURCE, VertexArray
from foppl.compiler.ir.arrays import Selection, pick, table
from foppl.compiler.ir.columns import data_column
from foppl.compiler.ir.composite import Composite
from foppl.compiler.ir.nodes import Node, Scalar, walk

DEEPEST = 50

_op, _args = attrgetter("op"), attrgetter("args")
_PLAIN = ({Node}, {Selection})


class _Irregular(Exception):
    pass


def _column(numbers: Sequence[Any]) -> Scalar:
    entries = np.array(numbers, float)
    if not np.isfinite(entries).all():
        raise _Irregular
    return data_column(entries)


class _Reroller:
    def __init__(self) -> None:
        self.parts = 0
        self.known: dict[tuple[Any, ...], Scalar] = {}

    def arguments(self, nodes: Sequence[Any], depth: int) -> tuple[Scalar, ...]:
        rows = list(map(_args, nodes))
        self.parts += len(rows[0])
        if self.parts > MAX_PARTS or depth > DEEPEST or len(set(map(len, rows))) > 1:
            raise _Irregular
        return tuple(self.rolled(items, depth + 1) for items in zip(*rows, strict=True))

    def rolled(self, items: tuple[Any, ...], depth: int) -> Scalar:
        """One expression for an item of each row."""
        if (known := self.known.get(items)) is None:
            known = self.known[items] = self._new(items, depth)
        return known

    def _new(self, items: Sequence[Any], depth: int) -> Scalar:
        first: Scalar = items[0]
        if isinstance(first, Node) and first.shape:
            raise _Irregular
        if (isinstance(first, Node) or type(first) is float) and items.count(first) == len(items):
            mixes_zeros = first == 0 and len(set(np.signbit(items))) > 1
            return _column(items) if mixes_zeros else first
        kinds = set(map(type, items))
        if kinds <= {float, bool}:
            return _column(items)
        sources = dict.fromkeys(items)
        if len(sources) * ROWS_A_SOURCE <= len(items):
            return self.gather(items, list(sources))
        if kinds not in _PLAIN or len(set(map(_op, items))) > 1:
            raise _Irregular
        node: Node = kinds.pop()(items[0].op, self.arguments(items, depth))
        return node

    def gather(self, items: Sequence[Scalar], sources: list[Scalar]) -> Scalar:
        if any(
            type(source) not in (float, bool) for source in sources if not isinstance(source, Node)
        ):
            raise _Irregular
        number_of = {source: number for number, source in enumerate(sources)}
        return pick(table(sources), _column(list(map(number_of.__getitem__, items))))


def _array_of(vertices: list[Vertex]) -> VertexArray:
    links: list[Any] = list(map(attrgetter("link"), vertices))
    values = list(map(attrgetter("value"), vertices))
    if set(map(type, links)) != {Distribution} or not set(map(type, values)) <= {float, bool}:
        raise _Irregular
    family, *others = set(map(attrgetter("family"), links))
    if others or not isinstance(family.composite_density, Composite) or family is DIRAC:
        raise _Irregular
    reroller = _Reroller()
    link = Distribution(family, reroller.arguments(links, 0))
    latents = [node for node in walk([link]) if type(node) is Vertex]
    if not (latents and all(map(is_continuous, latents))):
        raise _Irregular  # summing out needs each row's own term
    # The compiler has held each value against a support that is constant.
    has_random_support = any(type(node) is Vertex for node in walk(family.bounds(*link.args)))
    if has_random_support or not link.surely_valid():
        raise _Irregular
    first = Vertex("observe", link, _column(values), None, vertices[0].site, vertices[0].index)
    return VertexArray(first, np.array([vertex.index for vertex in vertices], np.int32))


def _may_be_a_row(vertex: Vertex) -> bool:
    return vertex.kind == "observe" and vertex.guard is None and type(vertex) is Vertex


def rerolled(vertices: Sequence[Vertex]) -> list[Vertex]:
    """With an array in place of each site's rows that are many, alike, and cannot fault."""
    arrays: dict[Site, VertexArray] = {}
    for site, rows in by_site(filter(_may_be_a_row, vertices)).items():
        with suppress(_Irregular):
            if len(rows) >= vertex_arrays.MIN_ROWS:
                arrays[site] = _array_of(rows)
    kept = [v for v in vertices if v.site not in arrays or not _may_be_a_row(v)]
    return [*kept, *arrays.values()]
