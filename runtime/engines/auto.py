"""Choosing an engine from the graph's structure."""

from foppl.compiler.graph import Graph
from foppl.runtime.density.smoothness import Smoothness, is_continuous


def choose(graph: Graph, smoothness: Smoothness) -> tuple[str, str]:
    """An engine, and the reason for it."""
    if not any(map(is_continuous, graph.latents)):
        return "gibbs", "no latent is continuous"
    if vertex := smoothness.first_jump():
        return "gibbs", f"the density of `{vertex.name}` jumps"
    if all(map(is_continuous, graph.latents)):
        return "nuts", "the density is smooth"
    return "nuts", "the density is smooth in the continuous latents; Gibbs updates the others"
