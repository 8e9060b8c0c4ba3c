"""Plates: one for each loop, or for several loops of one size whose rows pair off."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from foppl.compiler.drawing.sites.parents import SiteArc
from foppl.compiler.drawing.sites.rows import RowExpressions
from foppl.compiler.graph.sites import Context, Site


@dataclass(eq=False)
class DrawnPlate:
    outer: DrawnPlate | None
    last_indexes: np.ndarray  # of each run of the loop, with the indexes of the loops further out

    @property
    def rows(self) -> int:
        return int((self.last_indexes[:, -1] + 1).sum())

    @property
    def size(self) -> str:
        sizes = self.last_indexes[:, -1] + 1
        least = 0 if self.outer and len(sizes) < self.outer.rows else sizes.min()
        return str(least) if least == sizes.max() else f"{least}…{sizes.max()}"

    def is_like(self, other: DrawnPlate) -> bool:
        return self.outer is other.outer and np.array_equal(self.last_indexes, other.last_indexes)


def plates_around(
    sites: Mapping[Site, RowExpressions], arcs: Iterable[SiteArc]
) -> dict[Site, list[DrawnPlate]]:
    """Each site's plates, outermost first."""
    loops = {site: site.loops for site in sites}
    neighbours: dict[Site, list[tuple[Site, SiteArc]]] = defaultdict(list)
    for arc in arcs:
        neighbours[arc.child].append((arc.parent, arc))
        neighbours[arc.parent].append((arc.child, arc))

    around: dict[Site, list[DrawnPlate]] = {site: [] for site in sites}
    for depth in range(max(map(len, loops.values()), default=0)):
        members: dict[Context, list[Site]] = defaultdict(list)
        for site in sites:
            if depth < len(loops[site]):
                members[loops[site][depth]].append(site)
        for inside in members.values():
            indexes = np.concatenate([sites[site].map.indexes[:, : depth + 1] for site in inside])
            own = DrawnPlate(around[inside[0]][-1] if depth else None, _last_of_each_run(indexes))
            paired: dict[DrawnPlate, bool] = {}
            for other, arc in (pair for site in inside for pair in neighbours[site]):
                for plate in around[other][depth:]:
                    in_step = plate.is_like(own) and arc.is_in_step(depth + 1)
                    paired[plate] = paired.get(plate, True) and in_step
            plate = next(filter(paired.get, paired), own)
            for site in inside:
                around[site].append(plate)
    return around


def _last_of_each_run(indexes: np.ndarray) -> np.ndarray:
    indexes = indexes[np.lexsort(indexes.T[::-1])]
    is_last = (indexes[1:, :-1] != indexes[:-1, :-1]).any(axis=1)
    return np.asarray(indexes[np.append(is_last, True)])
