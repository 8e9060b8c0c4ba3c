"""The shape for a site or for a single vertex, and what is written in it."""

from collections.abc import Iterable, Sequence

from foppl.compiler.distributions import Distribution
from foppl.compiler.drawing.formulas.fitting import formula
from foppl.compiler.drawing.formulas.names import ELLIPSIS, indexed
from foppl.compiler.drawing.formulas.row_terms import RowTerms
from foppl.compiler.drawing.formulas.terms import MAX_PARTS
from foppl.compiler.drawing.outline import Outline
from foppl.compiler.drawing.output.figure import FigureShape, Role
from foppl.compiler.drawing.sites.computed import ComputedSite
from foppl.compiler.drawing.sites.rows import RowExpressions, is_data
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray, count_of_vertices
from foppl.compiler.ir.arrays import PICK
from foppl.compiler.ir.nodes import Node, Scalar


def vertex_shape(vertex: Vertex, outline: Outline) -> FigureShape:
    shape = FigureShape(vertex.name, outline.names.of_vertex(vertex), _role([vertex]))
    shape.guarded = bool(vertex.guard)
    if isinstance(vertex, VertexArray):  # the terms of one `factor`
        shape.caption.append(f"log weight sum({ELLIPSIS})")
        return shape
    row, terms = (
        RowExpressions.of_vertices([vertex], outline.links),
        outline.terms(vertex.site, []),
    )
    value, size = vertex.value, vertex.value_shape
    if value is not None and size <= (MAX_PARTS,) and len(size) < 2 and is_data(value):
        shape.value = formula(row.mapped(lambda _: value), terms.term)
    return _captioned(shape, row, terms)


def site_shape(typical: RowExpressions, letters: Sequence[str], outline: Outline) -> FigureShape:
    """The formulas describe the `typical` rows, which leave out the start of a chain."""
    site = typical.items[0].site
    vertices = outline.sites[site].items
    shape = FigureShape(site.name, indexed(site.name, letters), _role(vertices))
    shape.guarded = any(vertex.guard for vertex in vertices)
    _captioned(shape, typical, outline.terms(site, letters))
    if shape.role == "partly observed":
        missing = count_of_vertices([vertex for vertex in vertices if vertex.kind == "sample"])
        shape.caption.append(f"{missing:,} of {count_of_vertices(vertices):,} missing")
    return shape


def _captioned(shape: FigureShape, rows: RowExpressions, terms: RowTerms) -> FigureShape:
    if shape.role not in ("factor", "computed"):  # among other kinds, a factor can only fault
        rows = rows.mapped(lambda vertex: None if vertex.kind == "factor" else vertex) or rows
    links, values = rows.mapped(lambda v: v.link), rows.mapped(lambda v: v.value)
    families = dict.fromkeys(name for link in links.items for name in _families(link))
    link = " or ".join(families) if len(families) > 1 else formula(links, terms.term)
    relation = {"factor": "log weight", "computed": "="}.get(shape.role, "~")
    shape.caption.append(f"{relation} {link}")
    if not all(map(is_data, values.items)):
        shape.caption.append(f"= {formula(values, terms.term)}")
    if guards := rows.mapped(lambda vertex: vertex.guard):
        guard = formula(guards, terms.term)
        shape.caption.append(f"if {guard}" + " in some rows" * (len(guards) < len(rows)))
    if sizes := {size for vertex in rows.items if (size := _value_shape(vertex))}:
        shape.vector = True
        ends = dict.fromkeys("×".join(map(str, size)) for size in (min(sizes), max(sizes)))
        noun = "matrix" if max(sizes)[1:] else "vector"
        shape.caption.append(f"{noun} of {ELLIPSIS.join(ends)}")
    return shape


def _role(vertices: Iterable[Vertex]) -> Role:
    kinds = {"computed" if isinstance(v.site, ComputedSite) else v.kind for v in vertices}
    if "observe" in kinds:
        return "partly observed" if "sample" in kinds else "observed"
    return "latent" if "sample" in kinds else "factor" if "factor" in kinds else "computed"


def _value_shape(vertex: Vertex) -> tuple[int, ...]:
    is_computed = isinstance(vertex.site, ComputedSite) and isinstance(vertex.link, Node)
    return vertex.link.shape if is_computed else vertex.value_shape  # type: ignore[union-attr]


def _families(link: Scalar) -> list[str]:
    """Of a distribution, or of a fetch from a table of them."""
    if isinstance(link, Distribution):
        return [link.family.name]
    table = link.args[0] if isinstance(link, Node) and link.op is PICK else None
    options = table.args if isinstance(table, Node) else ()
    return [option.family.name for option in options if isinstance(option, Distribution)]
