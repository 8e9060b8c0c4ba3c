"""What every picture of a graph is drawn from: its sites and their rows, its data, its names."""

from collections.abc import Sequence

from foppl.compiler.drawing.data.readings import Cell, cells_in
from foppl.compiler.drawing.data.sources import Sources
from foppl.compiler.drawing.formulas.names import Symbols
from foppl.compiler.drawing.formulas.row_terms import RowTerms
from foppl.compiler.drawing.sites.computed import with_computed_vertices
from foppl.compiler.drawing.sites.rows import ArrayLinks, RowExpressions
from foppl.compiler.frontend import symbolic
from foppl.compiler.frontend.roll import roll
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import by_site
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.grammar.desugar import parse

_QUICK_TO_UNROLL = 60_000  # nodes, which take about half a second


class Outline:
    def __init__(self, graph: Graph, unrolled: bool, shows_computed: bool) -> None:
        form = _form_to_draw(graph, unrolled, shows_computed)
        self.vertices = with_computed_vertices(form) if shows_computed else form.nodes
        self.links = ArrayLinks(self.vertices)
        self.sites = {
            site: RowExpressions.of_vertices(vertices, self.links)
            for site, vertices in by_site(self.vertices).items()
        }
        self.order = {site: number for number, site in enumerate(self.sites)}
        self.sources = Sources(graph, self.sites)
        taken = {site.name for site in self.sites} | self.sources.names
        self.names = Symbols(taken, graph.rolled.site_labels)

    def terms(self, site: Site, letters: Sequence[str]) -> RowTerms:
        return RowTerms(site, letters, self.sites, self.sources, self.names)

    def cells_read_by(self, site: Site) -> list[Cell]:
        """It has symbols of its own, so that the picture's are given out in the order of use."""
        terms = RowTerms(site, "?" * len(site.loops), self.sites, self.sources, Symbols((), {}))
        return list(dict.fromkeys(x for r in terms.readings(self.sites[site]) for x in cells_in(r)))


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
