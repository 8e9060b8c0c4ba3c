"""Which axes of a graph's sites and results stand for the levels of a category.

A vector stands for some levels when their codes index it, or when a `foreach` made it from them.
An axis of a site does when element i of such a vector is made from the site's row i.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from foppl.compiler.distributions import FAMILIES, Distribution
from foppl.compiler.graph.items import OverAxis
from foppl.compiler.graph.results import Row, latent_place
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.values import Code, Keyed, Label, Levels, Value, Vector, describe
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.arrays import COMPONENTS, TABLE, Array, elements, pick
from foppl.compiler.ir.nodes import Node, Scalar

Axes: TypeAlias = list[list[Label] | None]


def format_level(levels: Sequence[Label] | None, position: int) -> str:
    """A level that could be taken for another index gets a `=` before it."""
    if levels is None or position >= len(levels):
        return str(position)
    level = levels[position]
    text = str(level).lower() if isinstance(level, bool) else str(level)
    is_index = text.isascii() and text.isdigit() and text == str(int(text))
    return f"={text}" if is_index and text != str(position) else text


def label(vector: Vector, levels: Levels) -> None:
    """Note that the vector has an element for each level, if it does."""
    if vector.levels is None and not vector.edits and len(vector) == len(levels.labels):
        vector.levels = levels
        for site, axis in _aligned_axes(vector, levels.met):
            _label_axis(site, axis, levels.labels)


def label_weights(link: Scalar, code: Code) -> None:
    """A code that is observed from a `discrete` indexes its weights."""
    if isinstance(link, Distribution) and link.family is FAMILIES["discrete"]:
        [weights], levels = link.args, code.levels
        if (
            isinstance(weights, Array)
            and weights.op in (TABLE, COMPONENTS)
            and weights not in levels.met
        ):
            label(Vector(list(elements(weights, link.size))), levels)
            levels.met.add(weights)


def label_values(site: Site, source: Value) -> None:
    """Its values are codes like this one, or the positions of a `categorical`'s keys."""
    if isinstance(source, Code):
        site.levels = source.levels.labels
    elif isinstance(source, Keyed) and not site.levels:
        site.levels = [key if isinstance(key, str) else describe(key) for key in source.keys]


def value_labels(vertices: Iterable[Vertex]) -> dict[str, list[Label]]:
    """The levels that the values of some sites are codes of, by the sites' names."""
    firsts = {vertex.site: vertex for vertex in vertices}
    found = {site.name: site.levels or _weighted_levels(v.link) for site, v in firsts.items()}
    return {name: levels for name, levels in found.items() if levels}


def _weighted_levels(link: Scalar) -> list[Label] | None:
    """Of a `discrete` whose weights are a latent vector that has an element for each level."""
    if not (isinstance(link, Distribution) and link.family is FAMILIES["discrete"]):
        return None
    place = latent_place(pick(link.args[0], 0.0))
    return place and _fitting(place[0].labels.get(len(place[1]) - 1), link.size)


def label_loop(
    results: Vector, sources: Sequence[Value], vertices: Sequence[Vertex], first: int, axis: int
) -> Vector:
    """Pass on the levels of what a `foreach` went through. It made `vertices[first:]`."""
    for source in sources:
        if isinstance(source, Vector) and source.levels and len(source) == len(results):
            label(results, source.levels)
            for site in {vertex.site for vertex in vertices[first:]}:
                _label_axis(site, axis, source.levels.labels)
    return results


def _label_axis(site: Site, axis: int, labels: list[Label]) -> None:
    if site.labels.setdefault(axis, labels) != labels:
        site.labels[axis] = None


def _aligned_axes(vector: Vector, met: set[Node]) -> Iterator[tuple[Site, int]]:
    """The axes of sites that run in step with the vector. Nodes in `met` are passed over."""
    items = vector.items
    is_whole = len(items) == len(vector) and not vector.edits
    if isinstance(items, OverAxis) and is_whole and (arrays := items.latent_arrays()):
        yield from ((array.site, 0) for array in arrays if array not in met)
        met.update(arrays)
        return
    uses: dict[Site, list[tuple[int, tuple[int, ...]]]] = defaultdict(list)
    for position, item in enumerate(vector):
        pending: list[Value] = [item]
        while pending:
            value = pending.pop()
            if isinstance(value, Vector):
                pending += value
            elif isinstance(value, Node) and value not in met:
                met.add(value)
                if place := latent_place(value):
                    uses[place[0]].append((position, place[1]))
                else:
                    pending += value.args
    for site, found in uses.items():
        positions, indexes = zip(*found, strict=True)
        axes = list(zip(*indexes, strict=False))
        if positions in axes and len(set(positions)) == len(vector):
            yield site, axes.index(positions)


def site_labels(vertices: Iterable[Vertex]) -> dict[str, Axes]:
    indexes: dict[Site, list[tuple[int, ...]]] = defaultdict(list)
    for vertex in vertices:
        if vertex.site.labels:
            last = [size - 1 for size in vertex.value_shape] if vertex.kind == "sample" else []
            is_array = isinstance(vertex, VertexArray)
            index = vertex.indexes.max(axis=0).tolist() if is_array else vertex.index  # type: ignore[attr-defined]
            indexes[vertex.site].append((*index, *last))
    found = {
        site.name: [
            _fitting(site.labels.get(axis), max(positions) + 1)
            for axis, positions in enumerate(zip(*rows, strict=True))
        ]
        for site, rows in indexes.items()
    }
    return {name: axes for name, axes in found.items() if any(axes)}


def _fitting(labels: list[Label] | None, size: int) -> list[Label] | None:
    return labels if labels and len(labels) == size else None


def result_labels(rows: Sequence[Row], of_sites: dict[str, Axes]) -> dict[str, Axes]:
    """A row that is named after a latent has the labels of its site."""
    sizes = {len(labels) for axes in of_sites.values() for labels in axes if labels}
    nests: dict[str, dict[tuple[Vector, ...], None]] = defaultdict(dict)
    for row in rows:
        if row.within:
            nests[row.name.rpartition("[")[0]][row.within] = None
    found = {
        name: [_shared_labels(vectors, sizes) for vectors in zip(*paths, strict=False)]
        for name, paths in nests.items()
    }
    return {name: axes for name, axes in (of_sites | found).items() if any(axes)}


def variable_labels(rows: Sequence[Row], site: Site, loops: int) -> dict[str, Axes]:
    """Of a variable that is computed from a site, and shares its first `loops` loops."""
    if not rows or not rows[0].name.endswith("]"):
        return {}
    stem = rows[0].name.rpartition("[")[0]
    sizes = {len(labels) for labels in site.labels.values() if labels}
    nests = dict.fromkeys(row.within for row in rows if row.name.rpartition("[")[0] == stem)
    axes = [site.labels.get(axis) for axis in range(loops)]
    axes += [_shared_labels(vectors, sizes) for vectors in zip(*nests, strict=False)]
    return {stem: axes} if any(axes) else {}


def _shared_labels(vectors: Sequence[Vector], sizes: set[int]) -> list[Label] | None:
    first = vectors[0]
    known = [vector.levels.labels for vector in dict.fromkeys(vectors) if vector.levels]
    if not known and len(first) in sizes:
        aligned = (site.labels.get(axis) for site, axis in _aligned_axes(first, set()))
        known = [labels for labels in aligned if labels]
    agreed = known and all(labels == known[0] for labels in known)
    return _fitting(known[0], max(map(len, vectors))) if agreed else None
