"""What a fit remembers of its model and data, so that its draws go to the right latents later."""

import math
from dataclasses import dataclass

import numpy as np

from foppl.compiler.graph import Graph
from foppl.compiler.sites import Site
from foppl.compiler.symbolic.arrays import elements, is_constant
from foppl.compiler.symbolic.nodes import Node, Scalar
from foppl.compiler.vertex import Vertex


@dataclass
class Origin:
    source: str
    observed: dict[str, np.ndarray]  # by site. NaN where a value is missing or random
    # For each site that has a latent for each row of data: the sites that observe those rows.
    rows_of: dict[str, list[str]]


def origin_of(graph: Graph) -> Origin:
    return Origin(graph.result_span.source.text, observed_values(graph), _rows_of(graph))


def is_observation(vertex: Vertex) -> bool:
    """Whether it comes from an `observe`, as missing data does too."""
    return vertex.kind != "factor" and vertex.site.observes


def length_of(vertex: Vertex) -> int | None:
    """Of a vertex whose value is a vector."""
    if vertex.value is None:
        return vertex.size
    return vertex.value.shape[0] if isinstance(vertex.value, Node) and vertex.value.shape else None


def numbers_of(vertex: Vertex, value: Scalar) -> list[Scalar]:
    length = length_of(vertex)
    return [value] if length is None else elements(value, length)


def indexes_of(vertex: Vertex) -> list[tuple[int, ...]]:
    """The place of each of its numbers within its site."""
    length = length_of(vertex)
    return [vertex.index] if length is None else [(*vertex.index, i) for i in range(length)]


def valued(graph: Graph) -> list[Vertex]:
    return [vertex for vertex in graph.nodes if vertex.kind != "factor"]


def by_site(graph: Graph) -> dict[Site, list[Vertex]]:
    sites: dict[Site, list[Vertex]] = {}
    for vertex in valued(graph):
        sites.setdefault(vertex.site, []).append(vertex)
    return sites


def shape_of(vertices: list[Vertex]) -> tuple[int, ...]:
    """Of the least array that holds the numbers of a site."""
    last = (indexes_of(vertex)[-1] for vertex in vertices)
    return tuple(max(axis) + 1 for axis in zip(*last, strict=False))


def observed_values(graph: Graph) -> dict[str, np.ndarray]:
    observed = {}
    for site, vertices in by_site(graph).items():
        if site.observes:
            observed[site.name] = values = np.full(shape_of(vertices), math.nan)
            for vertex in vertices:
                if vertex.value is not None and is_constant(vertex.value):
                    numbers = numbers_of(vertex, vertex.value)
                    for index, number in zip(indexes_of(vertex), numbers, strict=True):
                        values[index] = number
    return observed


def _rows_of(graph: Graph) -> dict[str, list[str]]:
    shapes = {site: shape_of(vertices) for site, vertices in by_site(graph).items()}
    rows = {site: shape[0] for site, shape in shapes.items() if shape}

    def in_step(latent: Site, observed: Site) -> bool:
        if latent.loops and latent.loops[:1] == observed.loops[:1]:
            return True
        # A series often has one state more than it has rows, or one step fewer.
        return abs(rows[latent] - rows[observed]) <= (rows[observed] > 10)

    found = {
        latent.name: [site.name for site in rows if site.observes and in_step(latent, site)]
        for latent in rows
        if not latent.observes
    }
    return {name: sites for name, sites in found.items() if sites}
