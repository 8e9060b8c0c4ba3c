"""Checksums, which show whether two graphs give their vertices the same distributions.

Each number of a site gets one: a weighted sum of its parameters and its observed value, at one draw
of the latents.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.family import by_option
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.arrays import Array, derive, elements, pick, select
from foppl.compiler.ir.nodes import Scalar, total, walk, where
from foppl.compiler.ir.operations import INF, absolute
from foppl.runtime.posterior.site_arrays import SiteArray, site_arrays, width_of
from foppl.runtime.settings import Settings
from foppl.runtime.simulation.forward import Forward, Given, Outputs, is_multivariate_normal

# A Cholesky factor of a longer matrix rounds differently, by up to its condition number.
TOLERANCE = 1e-6


def _weight(position: int) -> float:
    """A weight between 1 and 2. No simple ratio holds between any two of them."""
    return 1.0 + math.sqrt(position + 2) % 1


def _weighted_sum(parts: Iterable[Scalar]) -> Scalar:
    return total(_weight(position) * _as_one_number(x) for position, x in enumerate(parts))


def _as_one_number(x: Scalar) -> Scalar:
    if isinstance(x, Array):
        return derive(x, _weighted_sum)
    if isinstance(x, Distribution):
        return _weighted_sum([float(sum(x.family.name.encode())), *x.args])
    return where(absolute(x) < INF, x, 0.0)


def _of_normal(link: Distribution) -> list[Scalar]:
    """The checksums of an `mvn`, of which the first stay the same when it gains more numbers."""
    n, factor = link.size, link.family.factor(link.args[1])  # type: ignore[attr-defined]
    return [
        _weighted_sum([mean, *(pick(factor, float(i * n + j)) for j in (0, max(i - 1, 0), i))])
        for i, mean in enumerate(elements(link.args[0], n))
    ]


def _of_vertex(forward: Forward, vertex: Vertex) -> list[Scalar]:
    link, count = forward.image(vertex.link), math.prod(vertex.value_shape)
    if is_multivariate_normal(vertex):
        sums = _of_normal(forward.link(vertex))
    elif vertex.kind == "factor" or isinstance(link, Distribution):
        sums = [_as_one_number(link)] * count
    else:
        sums = [by_option(link, _as_one_number)] * count
    if vertex.guard:
        sums = [select(forward.image(vertex.guard), x, 0.0) for x in sums]
    return forward.outputs(vertex, sums)


def _at_one_draw(graph: Graph, given: Given) -> Forward:
    """Every number that `given` lacks is 1, so that nothing is random."""
    values = {v: np.nan_to_num(numbers[:1], nan=1.0) for v, numbers in given.items()}
    for vertex in graph.nodes:
        if vertex not in values and not (type(vertex) is VertexArray and vertex.kind != "sample"):
            values[vertex] = np.ones((1, width_of(vertex)))
    return Forward(graph, values, 1, Settings())


def values_of(graph: Graph, given: Given, expressions: Iterable[Scalar]) -> np.ndarray:
    forward, outputs = _at_one_draw(graph, given), Outputs()
    columns = np.array(outputs.add(forward.images(list(expressions))), int)
    if not len(columns):
        return np.empty(0)
    [row], places = forward.run(outputs, columns)
    return np.asarray(row[places])


def values_by_depth(graph: Graph) -> Given:
    """Arbitrary values, which are equal for latents with equally long chains of ancestors."""
    depths: dict[Scalar, int] = {}
    for node in walk([*graph.nodes, *(x for v in graph.nodes for x in v.expressions())]):
        parts = node.expressions() if isinstance(node, Vertex) else node.args
        depths[node] = max((depths.get(x, 0) for x in parts), default=0) + isinstance(node, Vertex)
    return _for_latents(graph, lambda v: np.full((1, width_of(v)), _weight(depths[v]) - 1))


def _for_latents(graph: Graph, fractions: Callable[[Vertex], np.ndarray]) -> Given:
    """A number between 0 and 1 suits most continuous families, and 0 or 1 most discrete ones."""
    return {
        v: fractions(v).round() if v.distribution.family.discrete else fractions(v)
        for v in graph.nodes
        if v.kind == "sample"
    }


def arbitrary_values(graph: Graph) -> Given:
    """Arbitrary values, which are the same for graphs that have the same latents."""
    rng = np.random.default_rng(0)
    return _for_latents(graph, lambda vertex: rng.random((1, width_of(vertex))))


def are_close(a: ArrayLike, b: ArrayLike) -> np.ndarray:
    return np.asarray(np.isclose(a, b, TOLERANCE, TOLERANCE, equal_nan=True))


def are_same(a: np.ndarray, b: np.ndarray) -> bool:
    return len(a) == len(b) and bool(are_close(a, b).all())


def checksums(graph: Graph, given: Given, sites: Sequence[SiteArray]) -> list[np.ndarray]:
    """For each site, the checksum of each of its numbers."""
    if not sites:
        return []
    forward, outputs = _at_one_draw(graph, given), Outputs()
    columns = [outputs.of_site(site, partial(_of_vertex, forward)) for site in sites]
    [row], _ = forward.run(outputs, np.arange(outputs.width))
    return [
        row[own] + np.nan_to_num(site.observed, posinf=0.0, neginf=0.0)
        for site, own in zip(sites, columns, strict=True)
    ]


def joined_checksums(graph: Graph, given: Given, vertices: Iterable[Vertex]) -> np.ndarray:
    return np.concatenate([[], *checksums(graph, given, site_arrays(vertices))])


def digest(graph: Graph, given: Given) -> dict[str, list[float]]:
    """What a saved fit keeps of each observed site: a weighted sum of its checksums, and their
    norm.
    """
    sites = site_arrays(v for v in graph.nodes if v.kind == "observe" and not v.value_shape)
    found = {}
    for site, sums in zip(sites, checksums(graph, given, sites), strict=True):
        if len(sums := np.nan_to_num(sums[~np.isnan(site.observed)])):
            weights = np.cos(np.arange(len(sums)))
            found[site.name] = [float(sums @ weights), float(np.linalg.norm(sums))]
    return found
