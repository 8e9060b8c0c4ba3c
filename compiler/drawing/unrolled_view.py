"""The picture with a shape for every vertex."""

from foppl.compiler.drawing.captions import Captions
from foppl.compiler.drawing.chains import chain_rows, emission_parameters, written_out_rows
from foppl.compiler.drawing.effort import Limits
from foppl.compiler.drawing.figure import Arrow, Figure
from foppl.compiler.drawing.mentions import marked_parents, nodes_under, set_bits
from foppl.compiler.drawing.selection import Selection

_LIMITS = Limits(
    "vertices",
    "leave out --unrolled to draw it with plates, or draw a part of it with --only NAME",
)


def unrolled_view(selection: Selection) -> Figure:
    vertices = selection.vertices
    _LIMITS.check_shapes(len(vertices))
    marks = {vertex: 1 << position for position, vertex in enumerate(vertices)}
    masks = dict(marked_parents(vertices, nodes_under(vertices), marks))
    _LIMITS.check_arrows(sum(mask.every.bit_count() for mask in masks.values()))
    parents = {child: [vertices[i] for i in set_bits(mask.every)] for child, mask in masks.items()}

    captions = Captions(selection.sites)
    shapes = {vertex: captions.of_vertex(vertex) for vertex in vertices}
    for vertex in selection.named:
        shapes[vertex].highlighted = True

    rows = chain_rows(parents)
    row_number = {vertex: number for number, row in enumerate(rows) for vertex in row}
    rows += [row for row in written_out_rows(parents) if row_number.keys().isdisjoint(row)]
    arrows = [
        Arrow(
            shapes[parent],
            shapes[child],
            from_guard=not masks[child].beyond_guard & marks[parent],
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
