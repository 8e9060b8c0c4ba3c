"""The arcs between sites: one wherever any vertex of one is a parent of any vertex of the other."""

from collections.abc import Sequence
from typing import NamedTuple

from foppl.compiler.drawing.effort import Limits
from foppl.compiler.drawing.lags import MAX_LAGS
from foppl.compiler.drawing.mentions import marked_parents, set_bits
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node


class SiteArc(NamedTuple):
    parent: Site
    child: Site
    from_guard: bool
    # For each of the child's loops, the last step with this arc, if only the first few have it.
    last_steps: tuple[int | None, ...]


class _Inputs:
    """The marks of a site's parents."""

    def __init__(self, depth: int) -> None:
        self.every = self.beyond_guard = 0
        self.by_step: list[dict[int, int]] = [{} for _ in range(depth)]

    def last_steps(self, mark: int) -> tuple[int | None, ...]:
        lasts = [max(step for step in masks if masks[step] & mark) for masks in self.by_step]
        pairs = zip(lasts, self.by_step, strict=True)
        return tuple(last if last < max(masks) else None for last, masks in pairs)


def site_arcs(
    sites: dict[Site, list[Vertex]], nodes: Sequence[Node], limits: Limits
) -> list[SiteArc]:
    order = list(sites)
    marks = {site: 1 << position for position, site in enumerate(order)}
    inputs = {site: _Inputs(len(site.loops)) for site in sites}
    children = [vertex for rows in sites.values() for vertex in rows]
    for child, parents in marked_parents(children, nodes, lambda v: marks.get(v.site, 0)):
        found = inputs[child.site]
        found.every |= parents.every
        found.beyond_guard |= parents.beyond_guard
        for masks, step in zip(found.by_step, child.index, strict=False):
            step = min(step, MAX_LAGS)
            masks[step] = masks.get(step, 0) | parents.every
    limits.check_arrows(sum(found.every.bit_count() for found in inputs.values()))
    return [
        SiteArc(order[bit], site, not found.beyond_guard >> bit & 1, found.last_steps(1 << bit))
        for site, found in inputs.items()
        for bit in set_bits(found.every)
    ]
