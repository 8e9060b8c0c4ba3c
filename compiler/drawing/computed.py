"""The deterministic values that a program names, as vertices of their own."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from foppl.compiler.drawing.mentions import nodes_under
from foppl.compiler.frontend.axes.gathering import Computed
from foppl.compiler.frontend.builtins.matrix_formulas import whole_matrix
from foppl.compiler.graph.bindings import Named
from foppl.compiler.graph.sites import Context, Site
from foppl.compiler.graph.values import Value, Vector, is_number
from foppl.compiler.graph.vertex import Vertex, is_plain
from foppl.compiler.graph.vertex_arrays import rebuilt
from foppl.compiler.ir.columns import is_data
from foppl.compiler.ir.nodes import Node, walk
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


class Place(NamedTuple):
    """Where a node stands: under a name, at an index of its loops and then of its vectors."""

    named: Named
    at: tuple[int, ...]
    is_drawn: bool = True  # and not just a parent of what is drawn

    def in_row(self, row: tuple[int, ...], is_drawn: bool) -> Place:
        """Of a node over an axis."""
        return Place(self.named, (row[0], *self.at[1:]), is_drawn)


Places = dict[Any, Place]


def places_of(bindings: Iterable[Named]) -> Places:
    """A binding that holds a vertex, or what already has a name, names nothing."""
    places: Places = {}
    for named in bindings:
        own: Places = {}
        for index, node in _numbers(named.value, named.indexes):
            node = named.images.get(node, node) if named.images else node
            if node in places or is_plain(node):
                break
            own.setdefault(node, Place(named, index))
        else:
            places |= own
    return places


def _numbers(value: Value, index: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], Any]]:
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


def with_computed_vertices(vertices: list[Vertex], places: Places) -> list[Vertex]:
    """Copies of the vertices, each after the named values that it uses."""
    homes = _homes([node for node in nodes_under(vertices) if node in places], places)
    known: dict[Any, Any] = {}
    drawn: dict[Hashable, Vertex] = {}
    for vertex in vertices:
        for node in walk(vertex.expressions(), lambda node: node not in known):
            args = tuple(map(known.get, node.args, node.args))
            known[node] = new = node if args == node.args else rebuilt(node, args)
            if node in homes:
                known[node] = computed = Vertex("factor", new, None, None, *homes[node])
                computed.range = range_of(node)
                if places[node].is_drawn:
                    known[node] = drawn.setdefault(homes[node], computed)
        known[vertex] = drawn[vertex] = copy_of(vertex, known)
    return list(drawn.values())


def copy_of(
    vertex: Vertex, known: Mapping[Any, Any], index: tuple[int, ...] | None = None
) -> Vertex:
    """A single vertex, with the images of its expressions."""
    parts: list[Any] = [vertex.link, vertex.value, vertex.guard]
    link, value, guard = (known.get(x, x) for x in parts)
    guard = guard if isinstance(guard, Node) else None
    index = vertex.index if index is None else index
    copy = Vertex(vertex.kind, link, value, guard, vertex.site, index, vertex.arm)
    copy.observed_tests = tuple(known.get(test, test) for test in vertex.observed_tests)
    return copy


def _homes(nodes: list[Node], places: Places) -> dict[Node, tuple[Site, tuple[int, ...]]]:
    """A site and an index for each. An axis along which there is only one value is left out."""
    members: dict[Hashable, list[Node]] = defaultdict(list)
    for node in nodes:
        named, index, _ = places[node]
        members[named.context, named.form, len(index)].append(node)
    homes: dict[Node, tuple[Site, tuple[int, ...]]] = {}
    for alike in members.values():
        named, indexes = places[alike[0]].named, [places[node].at for node in alike]
        site = ComputedSite(named.name, 0, named.form.span, named.context)
        loops = [context for context in named.context.nesting() if context.function is None]
        kept = [axis for axis, at in enumerate(zip(*indexes, strict=True)) if len(set(at)) > 1]
        site.axes = [loops[axis] if axis < len(loops) else Context() for axis in kept]
        for node, index in zip(alike, indexes, strict=True):
            homes[node] = site, tuple(index[axis] for axis in kept)
    return homes
