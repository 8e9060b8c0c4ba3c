"""Plates: one for each loop, or for several loops of one size whose rows pair off."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from foppl.compiler.drawing.offsets import Offsets
from foppl.compiler.graph.sites import Context, Site
from foppl.compiler.graph.vertex import Vertex

Sizes = dict[tuple[int, ...], int]  # by the indexes of the loops further out


@dataclass(eq=False)
class Plate:
    outer: Plate | None
    sizes: Sizes
    is_sampled: bool  # so that `sizes` has only some of the outer rows

    @property
    def rows(self) -> int:
        if self.is_sampled and self.outer:
            return self.outer.rows * min(self.sizes.values())
        return sum(self.sizes.values())

    @property
    def size(self) -> str:
        least, most = min(self.sizes.values()), max(self.sizes.values())
        if self.outer and len(self.sizes) < self.outer.rows and not self.is_sampled:
            least = 0
        return str(most) if least == most else f"{least}…{most}"

    def is_like(self, other: Plate) -> bool:
        if self.is_sampled or other.is_sampled:
            return self.outer is other.outer and self.size == other.size
        return self.outer is other.outer and self.sizes == other.sizes


def plates_around(
    sites: dict[Site, list[Vertex]], offsets: dict[tuple[Site, Site], Offsets], sampled: set[Site]
) -> dict[Site, list[Plate]]:
    """Each site's plates, outermost first."""
    loops = {site: site.loops for site in sites}
    arcs: dict[Site, list[tuple[Site, Offsets]]] = defaultdict(list)
    for (parent, child), steps in offsets.items():
        arcs[child].append((parent, steps))
        arcs[parent].append((child, steps))

    around: dict[Site, list[Plate]] = {site: [] for site in sites}
    for depth in range(max(map(len, loops.values()), default=0)):
        members: dict[Context, list[Site]] = defaultdict(list)
        for site in sites:
            if depth < len(loops[site]):
                members[loops[site][depth]].append(site)
        for inside in members.values():
            outer = around[inside[0]][-1] if depth else None
            sizes = _sizes([vertex for site in inside for vertex in sites[site]], depth)
            own = Plate(outer, sizes, not sampled.isdisjoint(inside))
            paired: dict[Plate, bool] = {}
            for other, steps in (arc for site in inside for arc in arcs[site]):
                for plate in around[other][depth:]:
                    in_step = plate.is_like(own) and not any(map(any, steps.within(depth + 1)))
                    paired[plate] = paired.get(plate, True) and in_step
            plate = next(filter(paired.get, paired), own)
            for site in inside:
                around[site].append(plate)
    return around


def _sizes(vertices: list[Vertex], depth: int) -> Sizes:
    sizes: Sizes = {}
    for vertex in vertices:
        outer = vertex.index[:depth]
        sizes[outer] = max(sizes.get(outer, 0), vertex.index[depth] + 1)
    return sizes
