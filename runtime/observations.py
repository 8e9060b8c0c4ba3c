"""The vertices that have values, by site, and the values that were observed."""

from collections.abc import Iterable

from foppl.compiler.graph import Graph
from foppl.compiler.sites import Site
from foppl.compiler.symbolic.arrays import flattened, is_constant
from foppl.compiler.vertex import Vertex


def valued(vertices: Iterable[Vertex]) -> list[Vertex]:
    return [vertex for vertex in vertices if vertex.kind != "factor"]


def by_site(vertices: Iterable[Vertex]) -> dict[Site, list[Vertex]]:
    """Factors aside."""
    sites: dict[Site, list[Vertex]] = {}
    for vertex in valued(vertices):
        sites.setdefault(vertex.site, []).append(vertex)
    return sites


def observed_numbers(graph: Graph) -> dict[str, dict[str, float]]:
    """For each site of an `observe`, its constant values by name."""
    observed: dict[str, dict[str, float]] = {}
    for vertex in valued(graph.nodes):
        if vertex.site.observes:
            found = observed.setdefault(vertex.site.name, {})
            if vertex.value is not None and is_constant(vertex.value):
                numbers = zip(
                    vertex.row_names(), flattened(vertex.value, vertex.value_shape), strict=True
                )
                found.update((name, float(x)) for name, x in numbers if x == x)  # type: ignore[arg-type]
    return observed
