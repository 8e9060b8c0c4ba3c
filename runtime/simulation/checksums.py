"""Whether the rows of one graph have the same distributions in another.

Each number of a site gets a checksum: a weighted sum of its parameters and its observed value, at
one draw of the latents.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.family import by_option
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.arrays import Array, derive, elements, is_constant, pick, select
from foppl.compiler.ir.nodes import Node, Scalar, total, walk, where
from foppl.compiler.ir.operations import INF, absolute
from foppl.runtime.posterior.site_arrays import SiteArray, site_arrays, width_of
from foppl.runtime.settings import Settings
from foppl.runtime.simulation.forward import Forward, Given, Outputs, is_multivariate_normal
from foppl.runtime.simulation.origin import identity_of

# A Cholesky factor of a longer matrix rounds differently, by up to its condition number.
TOLERANCE = 1e-6


class Checksums(NamedTuple):
    site: SiteArray
    sums: np.ndarray


def _weight(position: int) -> float:
    """No simple ratio holds between any two."""
    return 1.0 + math.sqrt(position + 2) % 1


def _mixed(parts: Iterable[Scalar]) -> Scalar:
    return total(_weight(position) * _number(x) for position, x in enumerate(parts))


def _number(x: Scalar) -> Scalar:
    if isinstance(x, Array):
        return derive(x, _mixed)
    if isinstance(x, Distribution):
        return _mixed([float(sum(x.family.name.encode())), *x.args])
    return where(absolute(x) < INF, x, 0.0)


def _of_normal(link: Distribution) -> list[Scalar]:
    """Those of an `mvn`'s first numbers stay the same when it gains more."""
    n, factor = link.size, link.family.factor(link.args[1])  # type: ignore[attr-defined]
    return [
        _mixed([mean, *(pick(factor, float(i * n + j)) for j in (0, max(i - 1, 0), i))])
        for i, mean in enumerate(elements(link.args[0], n))
    ]


def _checksums(forward: Forward, vertex: Vertex) -> list[Scalar]:
    link, count = forward.image(vertex.link), math.prod(vertex.value_shape)
    if is_multivariate_normal(vertex):
        sums = _of_normal(forward.link(vertex))
    elif vertex.kind == "factor" or isinstance(link, Distribution):
        sums = [_number(link)] * count
    else:
        sums = [by_option(link, _number)] * count
    if vertex.guard:
        sums = [select(forward.image(vertex.guard), x, 0.0) for x in sums]
    return forward.outputs(vertex, sums)


def _at_one_draw(graph: Graph, given: Given) -> Forward:
    """What `given` lacks is 1, so that nothing is drawn."""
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


def by_depth(graph: Graph) -> Given:
    """Values that tell latents apart only by the longest path that leads to each."""
    depths: dict[Scalar, int] = {}
    for node in walk([*graph.nodes, *(x for v in graph.nodes for x in v.expressions())]):
        parts = node.expressions() if isinstance(node, Vertex) else node.args
        depths[node] = max((depths.get(x, 0) for x in parts), default=0) + isinstance(node, Vertex)
    return _for_latents(graph, lambda v: np.full((1, width_of(v)), _weight(depths[v]) - 1))


def _for_latents(graph: Graph, fractions: Callable[[Vertex], np.ndarray]) -> Given:
    """A fraction lies in the support of most continuous families, and rounded in most others."""
    return {
        v: fractions(v).round() if v.distribution.family.discrete else fractions(v)
        for v in graph.nodes
        if v.kind == "sample"
    }


def by_position(graph: Graph) -> Given:
    """Arbitrary values, which are the same for graphs that have the same latents."""
    rng = np.random.default_rng(0)
    return _for_latents(graph, lambda vertex: rng.random((1, width_of(vertex))))


def fingerprint(graph: Graph) -> np.ndarray:
    """The checksums of all its vertices, and its result, at an arbitrary point."""
    given = by_position(graph)
    sums = [own.sums for own in checksums(graph, given, site_arrays(graph.nodes))]
    return np.concatenate([*sums, values_of(graph, given, (row.value for row in graph.rows))])


def checksums(graph: Graph, given: Given, sites: Iterable[SiteArray]) -> list[Checksums]:
    if not (sites := list(sites)):
        return []
    forward, outputs = _at_one_draw(graph, given), Outputs()
    columns = [outputs.of_site(site, partial(_checksums, forward)) for site in sites]
    [row], _ = forward.run(outputs, np.arange(outputs.width))
    return [
        Checksums(site, row[own] + np.nan_to_num(site.observed, posinf=0.0, neginf=0.0))
        for site, own in zip(sites, columns, strict=True)
    ]


def keyed_sites(graph: Graph) -> dict[Hashable, SiteArray]:
    """By their identities. A `factor` that is in no loop has no rows, and is left out."""
    sites: dict[Hashable, SiteArray] = {}
    seen = Counter[Hashable]()
    for site in site_arrays(v for v in graph.nodes if v.kind != "factor" or v.index):
        key = (identity_of(site.site), site.indexes.shape[1])
        seen[key] += 1
        sites[key, seen[key]] = site
    return sites


def positions_in(site: SiteArray, indexes: np.ndarray) -> np.ndarray:
    """Of the numbers with these indexes, or -1."""
    if not indexes.shape[1]:
        return np.zeros(len(indexes), int)
    shape = np.maximum(site.extents, indexes.max(axis=0) + 1)
    own, wanted = (np.ravel_multi_index(tuple(x.T), shape) for x in (site.indexes, indexes))
    found = np.minimum(np.searchsorted(own, wanted), len(own) - 1)
    return np.where(own[found] == wanted, found, -1)


def are_close(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.isclose(a, b, TOLERANCE, TOLERANCE, equal_nan=True))


def are_same(a: np.ndarray, b: np.ndarray) -> bool:
    return len(a) == len(b) and bool(are_close(a, b).all())


def changed_rows(
    fitted: Graph, given_fitted: Given, longer: Graph, given_longer: Given
) -> Iterator[tuple[SiteArray, int]]:
    """Each site of `fitted` that is not the same in `longer`, with the position of such a number.

    A constant prior matters only if there are new latents to draw from it, and a labelled site has
    its latents matched by level.
    """
    before, after = keyed_sites(fitted), keyed_sites(longer)
    yield from ((site, 0) for key, site in before.items() if key not in after)
    keys = [key for key in before if key in after and _matters(before[key], after[key])]
    old = checksums(fitted, given_fitted, map(before.__getitem__, keys))
    new = checksums(longer, given_longer, map(after.__getitem__, keys))
    for (site, sums), (other, others) in zip(old, new, strict=True):
        positions = positions_in(other, site.indexes)
        if len(bad := np.flatnonzero((positions < 0) | ~are_close(sums, others[positions]))):
            yield site, int(bad[0])


def _matters(site: SiteArray, longer: SiteArray) -> bool:
    vertex = site.vertices[0]
    if vertex.kind != "sample" or site.site.observes:
        return True
    labels, others = site.site.labels.get(0) or [], longer.site.labels.get(0) or []
    if labels != others[: len(labels)]:
        return False
    is_fixed = isinstance(vertex.link, Node) and all(map(is_constant, vertex.link.args))
    return len(longer) > len(site) or not is_fixed


def digest(graph: Graph, given: Given) -> dict[str, list[float]]:
    """Two numbers for each site of single observations: a sum of its checksums, and its scale."""
    known = (v for v in graph.nodes if v.kind == "observe" and not v.value_shape)
    found = {}
    for site, sums in checksums(graph, given, site_arrays(known)):
        if len(sums := np.nan_to_num(sums[~np.isnan(site.observed)])):
            weights = np.cos(np.arange(len(sums)))
            found[site.name] = [float(sums @ weights), float(np.linalg.norm(sums))]
    return found


def differing(a: dict[str, list[float]], b: dict[str, list[float]]) -> list[str]:
    """The sites in which two digests differ."""
    return [
        name
        for name in {**a, **b}
        if name not in a or name not in b or abs(a[name][0] - b[name][0]) > 1e-9 * a[name][1]
    ]
