"""Which latents an array may use, and which uses of a latent array a graph can hold."""

import math
from collections.abc import Iterable
from operator import attrgetter

from foppl.compiler.analysis.vertices import distributions_of, finite_values, is_continuous
from foppl.compiler.distributions import DIRAC
from foppl.compiler.frontend.axes.splits import Irregular, NeedsUnrolling
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import result_nodes
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import Read, VertexArray
from foppl.compiler.ir.columns import users_of
from foppl.compiler.ir.nodes import Scalar, walk

MAX_ASSIGNMENTS = 64


def start_of(first: Vertex, graph: Graph) -> list[Vertex]:
    """The first latent of a chain, and the vertices that use it. Nothing else may."""
    users = set(users_of(lambda node: node is first, graph.expression_nodes()))
    start = [vertex for vertex in graph.nodes if not users.isdisjoint(vertex.expressions())]
    shown = [*result_nodes(graph.value), *(row.value for row in graph.variables)]
    others = walk(x for vertex in (first, *start) for x in vertex.expressions())
    chains = [v for v in graph.nodes if type(v) is VertexArray and v.previous]
    if (
        any(type(vertex) is VertexArray or not _may_follow_labels(vertex) for vertex in start)
        or any(isinstance(x, Vertex) and x is not first and not is_continuous(x) for x in others)
        or sum(chain.previous.first is first for chain in chains if chain.previous) > 1
        or any(link.family is DIRAC for vertex in start for link in distributions_of(vertex))
        or not users.isdisjoint(shown)
        or first not in graph.nodes
    ):
        raise NeedsUnrolling
    return [first, *start]


def _may_follow_labels(vertex: Vertex) -> bool:
    """The value of a latent that does must not depend on them, since other loops may read it."""
    is_fixed = is_continuous(vertex) and vertex.distribution.family.has_fixed_support
    return vertex.kind != "sample" or (is_fixed and not vertex.guard and not vertex.size)


def uses_of(array: Vertex) -> list[Scalar]:
    """What its term depends on. Missing cells have no term unless something else uses them."""
    return [array] * (array.kind == "sample" and not array.mask) + array.expressions()


def check_labels(arrays: list[VertexArray]) -> None:
    """The finite latents that a term uses must be few and drawn close together, so that the
    tables which sum them out stay small.
    """
    used = [finite_arrays_in(uses_of(array)) for array in arrays]
    labels = sorted({label for own in used for label in own}, key=attrgetter("serial"))
    sizes = [finite_values(label) for label in labels if not label.mask]
    if len(sizes) < len(labels) or (labels[1:] and any(label.previous for label in labels)):
        raise Irregular
    for array, own in zip(arrays, used, strict=True):
        between = sizes[labels.index(own[0]) : labels.index(own[-1]) + 1] if own else []
        if math.prod(values.size for values in between if values) > MAX_ASSIGNMENTS:
            raise Irregular
        if own and is_continuous(array) and not _may_follow_labels(array.at(0)):
            raise Irregular


def finite_arrays_in(expressions: Iterable[Scalar]) -> list[VertexArray]:
    """The finite latent arrays in some expressions, which may use no single discrete latent."""
    discrete = [x for x in walk(expressions) if isinstance(x, Vertex) and not is_continuous(x)]
    if Vertex in map(type, discrete):
        raise Irregular
    return discrete  # type: ignore[return-value]


def check_reads(graph: Graph, may_read: bool) -> None:
    """Checks the uses of an axis's rows from outside that axis. The result may use any.

    A vertex may take no finite latent, which is summed out along its axis, and no `dirac` can be
    solved for a row. If vertices take many rows singly, the passes do better to see them all.
    """
    parts = [x for vertex in graph.nodes for x in vertex.expressions()]
    own, nodes = set(graph.nodes), walk(parts)
    for node in graph.expression_nodes():
        if type(node) is Read and not may_read:
            raise NeedsUnrolling
        if isinstance(node, Vertex) and (node.row_of[0] if node.row_of else node) not in own:
            raise NeedsUnrolling
    rows = [x for x in nodes if isinstance(x, Vertex) and x.row_of]
    if not all(map(is_continuous, rows)):
        raise NeedsUnrolling
    outer = walk(parts, lambda node: type(node) is not Read)
    reads = {x for x in (*parts, *(arg for node in outer for arg in node.args)) if type(x) is Read}
    singles = len(reads) + len(set(rows).intersection(outer))
    has_arrays = any(type(v) is VertexArray and is_continuous(v) for v in graph.latents)
    has_dirac = any(node.op is DIRAC.op for node in nodes)
    if singles > vertex_arrays.MIN_ROWS or (has_dirac and (singles or has_arrays)):
        raise NeedsUnrolling
