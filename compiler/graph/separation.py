"""d-separation, as separation in the moral graph of the ancestors (Lauritzen et al. 1990)."""

from collections import defaultdict
from collections.abc import Set

from foppl.compiler.graph.arcs import Dependencies
from foppl.compiler.graph.vertex import Vertex


def are_separated(arcs: Dependencies, a: Set[Vertex], b: Set[Vertex], given: Set[Vertex]) -> bool:
    """A `factor` has no value to leave unknown, so it always joins its parents."""
    families: dict[Vertex, list[Vertex]] = {}
    pending = [*a, *b, *given, *(vertex for vertex in arcs.vertices if vertex.kind == "factor")]
    while pending:
        if (vertex := pending.pop()) not in families:
            families[vertex] = [vertex, *arcs.parents(vertex)]
            pending += families[vertex]
    memberships: dict[Vertex, list[Vertex]] = defaultdict(list)
    for child, family in families.items():
        for member in family:
            memberships[member].append(child)
    reached, pending = set(given), list(a)
    while pending:
        if (vertex := pending.pop()) not in reached:
            reached.add(vertex)
            for child in memberships[vertex]:
                pending += families.pop(child, ())
    return (reached - given).isdisjoint(b)
