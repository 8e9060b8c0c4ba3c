"""The latents that nothing observed depends on: predictions, and missing outcomes.

In a Bayesian network these are called barren (Shachter 1986). Each integrates to one, so it can
leave the density and be drawn after the fit. Its parameters may still be invalid, which rules a run
out, so then the latents that those depend on stay.
"""

from collections.abc import Iterable, Sequence

from foppl.compiler.analysis.vertices import ancestry, may_fault
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Scalar


def barren_latents(vertices: Sequence[Vertex], kept: Iterable[Vertex] = ()) -> set[Vertex]:
    roots: list[Scalar] = list(kept)
    for vertex in vertices:
        if vertex.kind != "sample" or not _can_be_drawn(vertex):
            roots.append(vertex)
        elif may_fault(vertex):
            roots += vertex.expressions()
    needed = set(ancestry(roots, lambda vertex: vertex.expressions(), lambda _: True))
    return {vertex for vertex in vertices if vertex not in needed}


def _can_be_drawn(latent: Vertex) -> bool:
    family = latent.distribution.family
    return family.drawable and family.knows_its_domain
