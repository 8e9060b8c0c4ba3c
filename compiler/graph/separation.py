"""d-separation, as separation in the moral graph of the ancestors (Lauritzen et al. 1990)."""

from collections import defaultdict
from collections.abc import Iterable, Set

from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node, Scalar, walk


def are_separated(vertices: Iterable[Vertex], a: Set[Node], b: Set[Node], given: Set[Node]) -> bool:
    """A `factor` has no value to leave unknown, so it always joins its parents."""
    asked = {*a, *b, *given}
    families: dict[Node, list[Node]] = {}
    pending = [*asked, *(vertex for vertex in vertices if vertex.kind == "factor")]
    while pending:
        if (node := pending.pop()) not in families:
            families[node] = [node, *_parents(node, asked)]
            pending += families[node]
    memberships: dict[Node, list[Node]] = defaultdict(list)
    for child, family in families.items():
        for member in family:
            memberships[member].append(child)
    reached, pending = set(given), list(a)
    while pending:
        if (node := pending.pop()) not in reached:
            reached.add(node)
            for child in memberships[node]:
                pending += families.pop(child, ())
    return (reached - given).isdisjoint(b)


def _parents(node: Node, asked: Set[Node]) -> set[Node]:
    """A computed variable that is asked about stands between its inputs and its users."""
    parts: list[Scalar] = node.dependencies() if isinstance(node, Vertex) else [*node.args]
    between = walk(parts, lambda part: part not in asked)
    mentioned = [*parts, *(arg for part in between for arg in part.args)]
    return {x for x in mentioned if isinstance(x, Node) and (x in asked or isinstance(x, Vertex))}
