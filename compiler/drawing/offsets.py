"""How the index of a child relates to those of its parents, for each pair of sites in loops."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import sub

from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node, Scalar

Offset = tuple[int, ...]  # the child's index less the parent's

# For each site, the indexes that an expression mentions: the earliest, and the latest few.
_Mentioned = dict[Site, tuple[tuple[int, ...], ...]]
_LATEST = 4


@dataclass
class Offsets:
    seen: set[Offset] = field(default_factory=set)
    # Pairs of offsets with others perhaps between them, which were not kept.
    gaps: set[tuple[Offset, Offset]] = field(default_factory=set)

    def within(self, depth: int) -> set[Offset]:
        """The offsets in the outermost `depth` loops."""
        return {offset[:depth] for offset in self.seen}

    def has_gaps(self, depth: int) -> bool:
        return any(far[:depth] != near[:depth] for far, near in self.gaps)


def site_offsets(
    vertices: Sequence[Vertex], nodes: Sequence[Node]
) -> dict[tuple[Site, Site], Offsets]:
    """By (parent, child), for arcs among `vertices`. `nodes` are those under them."""
    sites = {vertex.site for vertex in vertices if vertex.index}
    mentioned: dict[Scalar, _Mentioned] = {}
    for node in nodes:
        if isinstance(node, Vertex) and node.site in sites:
            mentioned[node] = {node.site: (node.index,)}
        elif found := [mentioned[arg] for arg in node.args if arg in mentioned]:
            mentioned[node] = found[0] if len(found) == 1 else _merged(found)

    offsets: dict[tuple[Site, Site], Offsets] = defaultdict(Offsets)
    for child in vertices:
        found = [mentioned[part] for part in child.dependencies() if part in mentioned]
        if not (found and child.index):
            continue
        for site, parents in _merged(found).items():
            steps = [tuple(map(sub, child.index, index)) for index in parents]
            pair = offsets[site, child.site]
            pair.seen.update(steps)
            if len(steps) > _LATEST:
                pair.gaps.add((steps[0], steps[1]))
    return offsets


def _merged(parts: Iterable[_Mentioned]) -> _Mentioned:
    first, *others = parts
    merged = dict(first)
    for part in others:
        for site, indexes in part.items():
            known = merged.setdefault(site, indexes)
            if known is not indexes:
                earliest, *later = sorted({*known, *indexes})
                merged[site] = (earliest, *later[-_LATEST:])
    return merged
