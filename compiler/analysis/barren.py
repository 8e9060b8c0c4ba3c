"""The latents that nothing observed depends on: predictions, and missing outcomes.

In a Bayesian network these are called barren (Shachter 1986). Each integrates to one, so it can
leave the density and be drawn after the fit. Its parameters may still be invalid, which rules a run
out, so then the latents that those depend on stay.
"""

from collections.abc import Iterable, Sequence

from foppl.compiler.analysis.vertices import ancestry, may_fault
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node, Scalar


def barren_latents(vertices: Sequence[Vertex], kept: Iterable[Vertex] = ()) -> set[Vertex]:
    needed: set[Node] = set()

    def without_ancestors_of(roots: list[Scalar]) -> list[Vertex]:
        needed.update(ancestry(roots, lambda v: v.expressions(), lambda node: node not in needed))
        return [vertex for vertex in vertices if vertex not in needed]

    roots: list[Scalar] = []
    for vertex in without_ancestors_of([*kept, *(v for v in vertices if v.kind != "sample")]):
        if not _can_be_drawn(vertex):
            roots.append(vertex)
        elif may_fault(vertex):
            roots += vertex.expressions()
    return set(without_ancestors_of(roots))


def _can_be_drawn(latent: Vertex) -> bool:
    family = latent.distribution.family
    return family.drawable and family.knows_its_domain
