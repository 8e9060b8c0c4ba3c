"""Which observations that were made one by one are worth re-rolling before they are lowered.

They come from short loops, from a Python `for`, or from a saved graph. What is left is re-rolled
once it has been lowered, which costs ten times as much a row.
"""

from collections.abc import Sequence
from contextlib import suppress
from operator import attrgetter

from foppl.compiler.analysis.vertices import is_continuous
from foppl.compiler.distributions import DIRAC, Distribution
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.rerolling import Unlike, array_of
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex, by_site
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.composite import Composite
from foppl.compiler.ir.nodes import walk


def _checked_array_of(vertices: list[Vertex]) -> VertexArray:
    first = vertices[0].link
    if type(first) is not Distribution or first.family is DIRAC:
        raise Unlike
    has_plain_values = set(map(type, map(attrgetter("value"), vertices))) <= {float, bool}
    if not (has_plain_values and isinstance(first.family.composite_density, Composite)):
        raise Unlike
    link = (array := array_of(vertices)).distribution
    latents = [node for node in walk([link]) if type(node) is Vertex]
    if not (latents and all(map(is_continuous, latents))):
        raise Unlike  # summing out needs each row's own term
    # The compiler has held each value against a support that is constant.
    has_random_support = any(type(node) is Vertex for node in walk(link.family.bounds(*link.args)))
    if has_random_support or not link.surely_valid():
        raise Unlike
    return array


def _may_be_a_row(vertex: Vertex) -> bool:
    return vertex.kind == "observe" and vertex.guard is None and type(vertex) is Vertex


def rerolled(vertices: Sequence[Vertex]) -> list[Vertex]:
    """With an array in place of each site's rows that are many, alike, and cannot fault."""
    arrays: dict[Site, VertexArray] = {}
    for site, rows in by_site(filter(_may_be_a_row, vertices)).items():
        with suppress(Unlike):
            if len(rows) >= vertex_arrays.MIN_ROWS:
                arrays[site] = _checked_array_of(rows)
    kept = [v for v in vertices if v.site not in arrays or not _may_be_a_row(v)]
    return [*kept, *arrays.values()]
