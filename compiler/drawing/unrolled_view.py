"""The picture with a shape for every vertex."""

from collections.abc import Container, Iterable

from foppl.compiler.drawing.captions import vertex_shape
from foppl.compiler.drawing.chains import chain_rows, emission_parameters, written_out_rows
from foppl.compiler.drawing.outline import Outline
from foppl.compiler.drawing.output.effort import Limits, TooLarge
from foppl.compiler.drawing.output.figure import Arrow, Figure
from foppl.compiler.drawing.selection import Chosen, with_blanket
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import count_of_vertices
from foppl.compiler.ir.nodes import Scalar, walk

_LIMITS = Limits(
    "vertices",
    "leave out --unrolled to draw it with plates, or draw a part of it with --only NAME",
)
_MAX_UNROLLED = 100_000  # vertices, which take a few seconds


def check_unrollable(graph: Graph, chosen: list[Chosen]) -> None:
    """Refuse a graph before its long sites are unrolled."""
    count = count_of_vertices(graph.rolled.nodes)
    if not chosen:
        _LIMITS.check_shapes(count)
    elif count - len(graph.rolled.nodes) > _MAX_UNROLLED:
        message = f"this graph has {count:,} vertices, too many to draw some of them one by one"
        raise TooLarge(message, hint="leave out --unrolled to draw it with plates")


def unrolled_view(outline: Outline, chosen: list[Chosen]) -> Figure:
    named = [vertex for vertex in outline.vertices if any(part.has(vertex) for part in chosen)]
    vertices = with_blanket(outline.vertices, named, lambda v: v) if chosen else outline.vertices
    _LIMITS.check_shapes(len(vertices))
    shapes = {vertex: vertex_shape(vertex, outline) for vertex in vertices}
    parents = {vertex: _mentioned(vertex.dependencies(), shapes) for vertex in vertices}
    _LIMITS.check_arrows(sum(map(len, parents.values())))
    beyond_guard = {vertex: _mentioned([vertex.link, vertex.value], shapes) for vertex in vertices}
    for vertex in named:
        shapes[vertex].highlighted = True

    rows = chain_rows(parents)
    row_number = {vertex: number for number, row in enumerate(rows) for vertex in row}
    rows += [row for row in written_out_rows(parents) if row_number.keys().isdisjoint(row)]
    arrows = [
        Arrow(
            shapes[parent],
            shapes[child],
            from_guard=parent not in beyond_guard[child],
            descends=row_number.get(parent, -1) <= row_number.get(child, len(rows)),
            upright=parent in row_number and parent.index == child.index,
        )
        for child in vertices
        for parent in parents[child]
    ]
    figure = Figure(list(shapes.values()), arrows, rows=[[shapes[v] for v in row] for row in rows])
    figure.footer = [shapes[vertex] for vertex in emission_parameters(parents, row_number.keys())]
    _LIMITS.check_layout(figure)
    return figure


def _mentioned(expressions: Iterable[Scalar | None], drawn: Container[Vertex]) -> list[Vertex]:
    nodes = walk(x for x in expressions if x is not None)
    return [node for node in nodes if isinstance(node, Vertex) and node in drawn]
