"""The order in which unrolling meets the numbers of some vertices, which may be arrays."""

from collections.abc import Sequence
from itertools import accumulate, groupby

import numpy as np

from foppl.compiler.graph.sites import Context
from foppl.compiler.graph.vertex import Vertex, row_names
from foppl.compiler.graph.vertex_arrays import VertexArray


def evaluation_order(latents: Sequence[Vertex]) -> np.ndarray:
    """Of their numbers, which are counted vertex by vertex. The arrays of a loop take turns."""
    widths = [vertex.size or 1 for vertex in latents]
    order, stop = np.arange(sum(widths)), 0
    if VertexArray not in map(type, latents):
        return order
    for _, group in groupby(latents, _outermost_loop):
        run = list(group)
        start, stop = stop, stop + sum(vertex.size or 1 for vertex in run)
        if run[1:] and VertexArray in map(type, run):
            order[start:stop] = start + np.concatenate([*map(_steps, run)]).argsort(kind="stable")
    return order


def places_of(latents: Sequence[Vertex]) -> dict[Vertex, np.ndarray]:
    """Where the numbers of each latent come in that order."""
    places = evaluation_order(latents).argsort(kind="stable")
    starts = accumulate((vertex.size or 1 for vertex in latents), initial=0)
    return {v: places[at : at + (v.size or 1)] for v, at in zip(latents, starts, strict=False)}


def names_in_order(latents: Sequence[Vertex]) -> list[str]:
    return list(map(row_names(latents).__getitem__, evaluation_order(latents).tolist()))


def _outermost_loop(vertex: Vertex) -> Context | None:
    return vertex.site.loops[0] if vertex.index and vertex.site.loops else None


def _steps(vertex: Vertex) -> np.ndarray:
    if isinstance(vertex, VertexArray):
        return vertex.indexes[:, 0]
    return np.full(vertex.size or 1, vertex.index[0])
