"""Chains among single vertices, which read best from left to right."""

from collections.abc import Hashable, Set

from foppl.compiler.drawing.sites.rows import MAX_LAGS
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node

Arcs = dict[Vertex, list[Vertex]]  # each vertex's parents; both in evaluation order

_MIN_WRITTEN_OUT = 6  # fewer sites in a line are more likely a hierarchy than a series


def chain_rows(parents: Arcs) -> list[list[Vertex]]:
    """The steps of each chain that a loop makes, after the vertices that start it."""
    axes = _chain_axes(parents)
    rows: dict[Hashable, list[Vertex]] = {}
    for vertex in parents:
        if (axis := axes.get(vertex.site)) is not None:
            track = vertex.site, vertex.index[:axis], vertex.index[axis + 1 :]
            rows.setdefault(track, []).append(vertex)
    children = _children(parents)
    placed = {vertex for row in rows.values() for vertex in row}
    for row in rows.values():
        first, opening = row[0], set(row[: min(MAX_LAGS, len(row) - 1)])
        starts = [
            parent
            for parent in parents[first]
            if parent not in placed
            and _same_family(parent, first)
            and opening.issuperset(child for child in children[parent] if child.site is first.site)
        ]
        placed.update(starts)
        row[:0] = starts
    return list(rows.values())


def written_out_rows(parents: Arcs) -> list[list[Vertex]]:
    """Long chains of one family whose steps are sites of their own, outside any loop."""
    rows: dict[Vertex, list[Vertex]] = {}  # by their last vertex
    for vertex, found in parents.items():
        if vertex.kind == "sample" and not vertex.index:
            ends = (p for p in reversed(found) if p in rows and _same_family(p, vertex))
            previous = next(ends, None)
            rows[vertex] = [*rows.pop(previous), vertex] if previous else [vertex]
    return [row for row in rows.values() if len(row) >= _MIN_WRITTEN_OUT]


def emission_parameters(parents: Arcs, steps: Set[Vertex]) -> list[Vertex]:
    """The roots shared by what hangs below a chain. Left alone, they would land amid its steps."""
    hanging = {v for v, found in parents.items() if v not in steps and not steps.isdisjoint(found)}
    return [
        vertex
        for vertex, found in _children(parents).items()
        if not parents[vertex] and vertex not in steps and found and hanging.issuperset(found)
    ]


def _children(parents: Arcs) -> Arcs:
    children: Arcs = {vertex: [] for vertex in parents}
    for child, found in parents.items():
        for parent in found:
            children[parent].append(child)
    return children


def _chain_axes(parents: Arcs) -> dict[Site, int]:
    """The sites that feed an earlier site or themselves along just one loop, with that loop."""
    axes: dict[Site, set[int]] = {}
    order = {site: i for i, site in enumerate(dict.fromkeys(vertex.site for vertex in parents))}
    for child, found in parents.items():
        for parent in found:
            if order[parent.site] >= order[child.site]:
                pairs = enumerate(zip(parent.index, child.index, strict=False))
                moved = {axis for axis, (before, after) in pairs if before != after}
                for site in (parent.site, child.site):
                    axes.setdefault(site, set()).update(moved)
    return {site: moved.pop() for site, moved in axes.items() if len(moved) == 1}


def _same_family(a: Vertex, b: Vertex) -> bool:
    return isinstance(a.link, Node) and isinstance(b.link, Node) and a.link.op is b.link.op
