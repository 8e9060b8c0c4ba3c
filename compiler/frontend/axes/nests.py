"""One array for a site inside nested loops.

Only one loop of a nest is rolled. Each step of the others gives an array, and those are merged.
"""

from itertools import chain

from foppl.compiler.frontend.axes.axis import Axis
from foppl.compiler.frontend.axes.latents import finite_arrays_in, uses_of
from foppl.compiler.frontend.axes.splits import Irregular
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.rerolling import is_self_contained, merged
from foppl.compiler.graph.vertex import Vertex, by_site
from foppl.compiler.graph.vertex_arrays import VertexArray

MAX_ARRAYS_A_SITE = 4  # of short ones that do not merge, since each is compiled as a loop


def merged_within_rows(arrays: list[Vertex], axis: Axis) -> list[Vertex]:
    """For the arrays of one axis, whose rows each hold unrolled loops."""
    if not axis.is_recurrent:
        arrays = merged(arrays, interleaves=True)
    # Those that use a finite latent are summed in one loop, however many they are.
    summed = {array for array in arrays if finite_arrays_in(uses_of(array))}
    axis.check_size(x for array in summed for x in array.expressions())
    short = (array for array in arrays if array.rows < vertex_arrays.MIN_ROWS_A_LOOP)  # type: ignore[attr-defined]
    others = by_site(array for array in short if array not in summed)
    if any(len(own) > MAX_ARRAYS_A_SITE for own in others.values()):
        raise Irregular
    return arrays


def merged_across_steps(vertices: list[Vertex]) -> list[Vertex]:
    """For a whole graph, whose unrolled loops may each hold a rolled one.

    If a site is left with many short arrays, they are taken apart.
    """
    vertices = merged(vertices, interleaves=False)
    sites = by_site(vertex for vertex in vertices if type(vertex) is VertexArray)
    crowded = chain.from_iterable(own for own in sites.values() if len(own) > MAX_ARRAYS_A_SITE)
    rows = {vertex: _rows_if_short(vertex) for vertex in crowded}
    return [row for x in vertices for row in rows.get(x, [x])] if rows else vertices


def _rows_if_short(array: Vertex) -> list[Vertex]:
    assert isinstance(array, VertexArray)
    is_short = len(array.index) > 1 and array.rows < vertex_arrays.MIN_ROWS_A_LOOP
    if is_short and array.kind != "sample" and is_self_contained(array.nodes):
        return list(map(array.at, range(array.rows)))
    return [array]
