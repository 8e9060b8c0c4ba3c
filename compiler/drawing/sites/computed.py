"""The deterministic values that a program names, as vertices of their own."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foppl.compiler.frontend.axes.gathering import Computed
from foppl.compiler.frontend.builtins.matrix_formulas import whole_matrix
from foppl.compiler.graph.bindings import Index, Named
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.sites import Context, Site
from foppl.compiler.graph.substitution import ArraySubstitution
from foppl.compiler.graph.values import Value, Vector, is_number
from foppl.compiler.graph.vertex import Vertex, by_site, is_plain
from foppl.compiler.graph.vertex_arrays import Series, VertexArray, is_row_leaf
from foppl.compiler.ir.columns import is_data
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.compiler.ir.ranges import range_of
from foppl.compiler.ir.tabulated import Tabulated

_MAX_ELEMENTS = 10_000  # that are made of a vector which was computed over an axis


@dataclass(slots=True, eq=False)
class ComputedSite(Site):
    """Its vertices have their values as their links."""

    axes: list[Context] = field(default_factory=list)

    @property
    def loops(self) -> list[Context]:
        return self.axes


def with_computed_vertices(graph: Graph) -> list[Vertex]:
    """Copies of the vertices, each after the named values that it uses."""
    copy = _Copy(_named_nodes(graph.named))
    for vertex in graph.nodes:
        copy.add(vertex)
    vertices = list(copy.drawn.values())
    for site, own in by_site(vertices).items():
        if isinstance(site, ComputedSite):
            _keep_axes_that_vary(site, own)
    return vertices


def _named_nodes(bindings: Iterable[Named]) -> dict[Node, tuple[Named, Index]]:
    """Each with its index in its loops and then in its vectors.

    A binding that holds a vertex, or what already has a name, names nothing.
    """
    places: dict[Node, tuple[Named, Index]] = {}
    for named in bindings:
        own: dict[Any, tuple[Named, Index]] = {}
        for index, node in _numbers(named.value, named.indexes):
            node = named.images.get(node, node) if named.images else node
            if node in places or is_plain(node):
                break
            own.setdefault(node, (named, index))
        else:
            places |= own
    return places


def _numbers(value: Value, index: Index) -> Iterator[tuple[Index, Any]]:
    """The random ones. A matrix that is one formula counts as one."""
    if matrix := whole_matrix(value):
        yield index, matrix.args[0] if isinstance(matrix, Tabulated) else matrix
    elif isinstance(value, Vector):
        if isinstance(value.items, Computed):
            for part in value.items.parts:
                yield from _numbers(part.value, (*index, 0))
        is_listed = isinstance(value.items, list) or len(value) <= _MAX_ELEMENTS
        for position in range(len(value) if is_listed else 0):
            yield from _numbers(value[position], (*index, position))
    elif is_number(value) and isinstance(value, Node) and not is_data(value):
        yield index, value


class _Copy(ArraySubstitution):
    def __init__(self, places: dict[Node, tuple[Named, Index]]) -> None:
        super().__init__()
        self.drawn: dict[Hashable, Vertex] = {}
        self._places = places
        self._sites: dict[Hashable, ComputedSite] = {}
        self._over_axis: set[Node] = set()
        self._indexes: np.ndarray | None = None  # of the rows that are being copied

    def add(self, old: Vertex) -> None:
        self._indexes = old.indexes[old.positions] if isinstance(old, VertexArray) else None
        link, value, guard = (x and self.scalar(x) for x in (old.link, old.value, old.guard))
        new = Vertex(old.kind, link, value, guard, old.site, old.index, old.arm)  # type: ignore[arg-type]
        new.observed_tests, new.range = self.vertices(old.observed_tests), old.range
        new = self.array(old, new) if isinstance(old, VertexArray) else new
        self.known[old] = self.drawn[old] = new

    def scalar(self, x: Scalar) -> Scalar:
        for node in walk([x], lambda node: node not in self.known):
            parts = (x for x in (node, *node.args) if isinstance(x, Node))
            if any(is_row_leaf(x) or x in self._over_axis for x in parts):
                self._over_axis.add(node)
            image = super().scalar(node)
            if node in self._places:
                self.known[node] = self._computed(node, image)
        return super().scalar(x)

    def _series(self, old: Series) -> Series:
        outer, self._indexes = self._indexes, np.arange(old.rows)[:, None]
        new = super()._series(old)
        self._indexes = outer
        return new.value.series if isinstance(new.value, VertexArray) else new

    def _computed(self, node: Node, link: Scalar) -> Vertex:
        named, index = self._places[node]
        site = ComputedSite(named.name, 0, named.form.span, named.context)
        site = self._sites.setdefault((named.context, named.form, len(index)), site)
        vertex = Vertex("factor", link, None, None, site, index)
        if node in self._over_axis and self._indexes is not None:
            indexes = np.tile(np.array(index, np.int32), (len(self._indexes), 1))
            loops = min(self._indexes.shape[1], len(named.indexes) or len(index))
            indexes[:, :loops] = self._indexes[:, :loops]
            vertex = VertexArray(vertex, indexes)
        vertex.range = range_of(node)
        return self.drawn.setdefault(vertex if node in self._over_axis else (site, index), vertex)


def _keep_axes_that_vary(site: ComputedSite, vertices: list[Vertex]) -> None:
    loops = [context for context in site.context.nesting() if context.function is None]
    indexes = np.concatenate([getattr(vertex, "indexes", [vertex.index]) for vertex in vertices])
    kept = np.flatnonzero((indexes != indexes[0]).any(axis=0)).tolist()
    site.axes = [loops[axis] if axis < len(loops) else Context() for axis in kept]
    for vertex in vertices:
        vertex.index = tuple(vertex.index[axis] for axis in kept)
        if isinstance(vertex, VertexArray):
            vertex.indexes = vertex.indexes[:, kept]
