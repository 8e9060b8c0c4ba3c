"""The shape for some vertices of one site, and what is written in it."""

from collections.abc import Iterable, Sequence

from foppl.compiler.distributions import Distribution
from foppl.compiler.drawing.computed import ComputedSite
from foppl.compiler.drawing.figure import Role, Shape
from foppl.compiler.drawing.formulas import formula
from foppl.compiler.drawing.lags import MAX_LAGS
from foppl.compiler.drawing.names import ELLIPSIS, Names, indexed
from foppl.compiler.drawing.outline import Outline
from foppl.compiler.drawing.readings import Reading, Sources
from foppl.compiler.drawing.sampling import sample_positions
from foppl.compiler.drawing.site_rows import Rows
from foppl.compiler.drawing.terms import MAX_PARTS, Column
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Kind, Vertex
from foppl.compiler.ir.arrays import is_constant
from foppl.compiler.ir.nodes import Node, Scalar


class Captions:
    def __init__(self, graph: Graph, outline: Outline) -> None:
        self.outline, self._sources = outline, Sources(graph, outline)
        taken = [*(site.name for site in outline.sites), *self._sources.names]
        self.names = Names(taken, graph.rolled.site_labels)

    def of_vertex(self, vertex: Vertex) -> Shape:
        shape = Shape(vertex.name, self.names.of_vertex(vertex), _role(vertex.site, [vertex.kind]))
        shape.guarded = bool(vertex.guard)
        value, size = vertex.value, vertex.value_shape
        if value is not None and size <= (MAX_PARTS,) and len(size) < 2 and is_constant(value):
            shape.value = self._formula([vertex], [value], [])
        return self._captioned(shape, [vertex], [])

    def of_site(self, site: Site, typical: list[Vertex], letters: Sequence[str]) -> Shape:
        """The formulas describe the `typical` rows, which leave out the start of a chain."""
        counts = self.outline.counts[site]
        shape = Shape(site.name, indexed(site.name, letters), _role(site, counts))
        shape.guarded = any(vertex.guard for vertex in self.outline.sites[site])
        self._captioned(shape, typical, letters)
        if shape.role == "partly observed":
            shape.caption.append(f"{counts['sample']:,} of {counts.total():,} missing")
        return shape

    def readings(self, site: Site) -> list[Reading]:
        """What its links and guards read. The first rows of a chain may differ from the rest."""
        rows = self.outline.sites[site]
        start = min(2 * MAX_LAGS, rows[-1].index[-1] // 2) if rows[0].index else 0
        later = [vertex for vertex in rows if start and vertex.index[-1] >= start]
        found: dict[Reading, None] = {}
        for some in rows, [later[at] for at in sorted(sample_positions(len(later)))]:
            for alike in _by_kind_of_link(some):
                columns = [[vertex.link for vertex in alike], [v.guard or 0.0 for v in alike]]
                unread = Rows(
                    alike, "?" * len(alike[0].index), self.outline, self._sources, Names((), {})
                )
                found |= dict.fromkeys(unread.readings(columns))
        return list(found)

    def _captioned(self, shape: Shape, typical: list[Vertex], letters: Sequence[str]) -> Shape:
        # Among other kinds, a factor is a row that can only fault.
        typical = [vertex for vertex in typical if vertex.kind != "factor"] or typical
        relation = {"factor": "log weight", "computed": "="}.get(shape.role, "~")
        shape.caption.append(f"{relation} {self._link(typical, letters)}")
        values = {v: v.value for v in typical if v.value is not None}
        if not all(map(is_constant, values.values())):
            shape.caption.append(f"= {self._formula(list(values), list(values.values()), letters)}")
        if guards := {vertex: vertex.guard for vertex in typical if vertex.guard}:
            guard = self._formula(list(guards), list(guards.values()), letters)
            shape.caption.append(f"if {guard}" + " in some rows" * (len(guards) < len(typical)))
        if sizes := {size for vertex in typical if (size := _value_shape(vertex))}:
            shape.vector = True
            ends = dict.fromkeys("×".join(map(str, size)) for size in (min(sizes), max(sizes)))
            noun = "matrix" if max(sizes)[1:] else "vector"
            shape.caption.append(f"{noun} of {ELLIPSIS.join(ends)}")
        return shape

    def _link(self, vertices: list[Vertex], letters: Sequence[str]) -> str:
        links = [vertex.link for vertex in vertices]
        if vertices[0].kind != "factor":
            families = dict.fromkeys(name for x in dict.fromkeys(links) for name in _families(x))
            if len(families) > 1:
                return " or ".join(families)
        return self._formula(vertices, links, letters)

    def _formula(self, vertices: list[Vertex], column: Column, letters: Sequence[str]) -> str:
        rows = Rows(vertices, letters, self.outline, self._sources, self.names)
        return formula(column, rows.term)


def _by_kind_of_link(vertices: list[Vertex]) -> list[list[Vertex]]:
    alike: dict[object, list[Vertex]] = {}
    for vertex in vertices:
        alike.setdefault(isinstance(vertex.link, Node) and vertex.link.op, []).append(vertex)
    return list(alike.values())


def _role(site: Site, kinds: Iterable[Kind]) -> Role:
    if isinstance(site, ComputedSite):
        return "computed"
    if "observe" in kinds:
        return "partly observed" if "sample" in kinds else "observed"
    return "latent" if "sample" in kinds else "factor"


def _value_shape(vertex: Vertex) -> tuple[int, ...]:
    is_computed = isinstance(vertex.site, ComputedSite) and isinstance(vertex.link, Node)
    return vertex.link.shape if is_computed else vertex.value_shape  # type: ignore[union-attr]


def _families(link: Scalar) -> list[str]:
    """Of a distribution, or of a fetch from a table of them."""
    if isinstance(link, Distribution):
        return [link.family.name]
    table = link.args[0] if isinstance(link, Node) else None
    options = table.args if isinstance(table, Node) else ()
    return [option.family.name for option in options if isinstance(option, Distribution)]
