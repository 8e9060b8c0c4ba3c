"""The vertices that a picture is drawn from. A long site is drawn from a sample of its rows."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from foppl.compiler.drawing.computed import copy_of, places_of, with_computed_vertices
from foppl.compiler.drawing.sampling import Sampler
from foppl.compiler.frontend import symbolic
from foppl.compiler.frontend.roll import roll
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Kind, Vertex, by_site
from foppl.compiler.graph.vertex_arrays import VertexArray, count_of_vertices
from foppl.grammar.desugar import parse

_QUICK_TO_UNROLL = 60_000  # nodes, which take about half a second


@dataclass
class Outline:
    vertices: list[Vertex]  # parents first
    counts: dict[Site, Counter[Kind]]  # of all the vertices, sampled or not
    sampled: set[Site]

    @cached_property
    def sites(self) -> dict[Site, list[Vertex]]:
        return by_site(self.vertices)

    def is_whole(self, site: Site, some: Sequence[Vertex]) -> bool:
        """Whether they are all its vertices, in order, as far as a sample can show."""
        rows = self.sites.get(site, [])
        if site not in self.sampled:
            return len(some) == len(rows)
        indexes = [vertex.index for vertex in rows]
        return (some[0].index, some[-1].index) == (min(indexes), max(indexes))


def _form_to_draw(graph: Graph, unrolled: bool, names_rows: bool) -> Graph:
    """Only an unrolled graph can have observed vertices in its expressions. A program keeps the
    names inside its loops only if it is asked to."""
    arrays = (vertex for vertex in graph.rolled.nodes if isinstance(vertex, VertexArray))
    is_quick = sum(array.rows * len(array.nodes) for array in arrays) <= _QUICK_TO_UNROLL
    unrolled = unrolled or (is_quick and bool(graph.find_symbolic))
    if not (names_rows and graph.is_as_written):
        return graph.symbolic if unrolled else graph.rolled
    if unrolled:
        return symbolic.from_source(graph, names_rows)
    return roll(parse(graph.result_span.source), graph.data, names_rows).rolled


def outline_of(graph: Graph, unrolled: bool, shows_computed: bool) -> Outline:
    graph = _form_to_draw(graph, unrolled, shows_computed)
    places = places_of(graph.named) if shows_computed else {}
    sampler, vertices = Sampler(graph.nodes, places), list[Vertex]()
    counts: dict[Site, Counter[Kind]] = defaultdict(Counter)
    for vertex in graph.nodes:
        counts[vertex.site][vertex.kind] += count_of_vertices([vertex])
        if isinstance(vertex, VertexArray):
            vertices += sampler.rows_of(vertex)
        else:
            vertices.append(vertex if unrolled or not vertex.site.observes else _as_row(vertex))
    sampled = {vertex.site for vertex in graph.nodes if isinstance(vertex, VertexArray)}
    if not unrolled and graph.has_reads:
        vertices = sampler.without_reads(vertices)
    if places:
        vertices = with_computed_vertices(vertices, places)
        sampled |= {vertex.site for vertex in vertices if sampled and not counts[vertex.site]}
    return Outline(vertices, counts, sampled)


def _as_row(vertex: Vertex) -> Vertex:
    """A missing cell of an observed vector has an index beyond those of its plates."""
    index = vertex.index[: len(vertex.site.loops)] if vertex.kind == "sample" else vertex.index
    return vertex if index == vertex.index else copy_of(vertex, {}, index)
