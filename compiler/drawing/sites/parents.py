"""The sites that a site depends on, and how the indexes of its rows relate to theirs."""

from collections import deque
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from foppl.compiler.drawing.sites.rows import MAX_LAGS, RowExpressions, is_data, is_sum
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.arrays import table
from foppl.compiler.ir.nodes import Scalar, walk

# For each loop, the index of the child less that of the parent, or None where that varies.
Offset = tuple[int | None, ...]
# For each site, the indexes that an expression mentions: the earliest, and the latest few.
_Mentioned = dict[Site, tuple[tuple[int, ...], ...]]

# A recurrence that was unrolled is as deep as it is long, so `leaves` stops after this much work.
_MAX_OPENED, _MAX_OPENED_ITEMS = 200, 500_000


class Lag(NamedTuple):
    """An earlier step of a chain."""

    axis: int  # the loop along which the chain runs
    steps: Offset  # back along that loop and those inside it


@dataclass(eq=False)
class SiteArc:
    """There is one wherever any vertex of a site is a parent of any vertex of another."""

    parent: Site
    child: Site
    from_guard: bool
    offsets: set[Offset] = field(default_factory=set)
    last_index: list[int] = field(default_factory=list)  # by loop, of the rows that have the arc

    def add(self, offsets: Iterable[Offset], last_index: Sequence[int]) -> None:
        self.offsets.update(offsets)
        self.last_index = list(map(max, self.last_index or last_index, last_index))

    def is_in_step(self, depth: int) -> bool:
        """Whether each child has the index of its parents in the outermost `depth` loops."""
        return all(steps == 0 for offset in self.offsets for steps in offset[:depth])

    def lags(self, depth: int) -> list[Lag | None]:
        """For two sites that share `depth` plates. None is the same step."""
        offsets, lags = {offset[:depth] for offset in self.offsets}, list[Lag | None]()
        for axis in range(depth):
            if moved := {offset for offset in offsets if offset[axis] != 0}:
                offsets -= moved
                distances, *inner = list(map(set, zip(*moved, strict=True)))[axis:]
                within = [steps.pop() if len(steps) == 1 else None for steps in inner]
                is_any = None in distances or len(distances) > MAX_LAGS
                shown = [None] if is_any else sorted(distances, reverse=True)
                lags += [Lag(axis, (steps, *within)) for steps in shown]
        return [*lags, None] if offsets else lags


def leaves(rows: RowExpressions) -> Iterator[RowExpressions]:
    """The data and the vertices under some expressions, and the parts that are left unopened."""
    pending, seen, opened, items = deque([rows]), set[Hashable](), 0, 0
    while pending:
        for group in pending.popleft().resolved().by_form():
            first, key = group.items[0], (group.items, group.map.steps_back or group.map)
            if key in seen:
                continue
            has_room = opened < _MAX_OPENED and items < _MAX_OPENED_ITEMS
            if all(map(is_data, group.items)) or not first.args or is_sum(first):
                yield group
            elif has_room or any(map(group.map.links.is_over_axis, group.items)):
                seen.add(key)
                pending += group.arguments()
                opened += len(first.args)
                items += len(first.args) * len(group.items)
            else:
                yield group


def _tests(vertex: Vertex) -> Scalar | None:
    """What gives it parents beyond its link and its value."""
    tests = [x for x in vertex.dependencies() if x is vertex.guard] + [*vertex.observed_tests]
    return table(tests) if tests else None


class ArcFinder:
    """It lists no arc between vertices, since a running sum of n samples has n²/2."""

    def __init__(self, sites: Container[Site]) -> None:
        self._sites = sites
        self._mentioned: dict[Scalar, _Mentioned] = {}

    def arcs_into(self, vertices: RowExpressions) -> dict[Site, SiteArc]:
        child, arcs = vertices.items[0].site, dict[Site, SiteArc]()
        for part in attrgetter("link"), attrgetter("value"), _tests:
            for rows in leaves(vertices.mapped(part)):
                for site, offsets, last_index in self._parents(rows):
                    arc = arcs.setdefault(site, SiteArc(site, child, from_guard=part is _tests))
                    arc.add(offsets, last_index)
        return arcs

    def _parents(self, rows: RowExpressions) -> Iterator[tuple[Site, list[Offset], list[int]]]:
        """Each with some of its offsets, and the last index of the rows that have those."""
        if all(map(is_data, rows.items)):
            return
        for item, ranges in zip(rows.items, rows.map.index_ranges, strict=True):
            last = [greatest for _, greatest in ranges]
            if isinstance(item, VertexArray):
                own = rows.mapped({item: item}.get)
                pairs = zip(own.map.indexes.T, own.vertex_indexes().T, strict=False)
                steps = (child - parent for child, parent in pairs)
                offset = tuple(int(x[0]) if x.min() == x.max() else None for x in steps)
                yield item.site, [offset], last
            elif scan := rows.map.links.scans.get(item):
                for site in self._mentions(table(scan.needed_by([item]).parts())):
                    yield site, [(None,) * min(len(last), len(site.loops))], last
            else:
                for site, indexes in self._mentions(item).items():
                    yield site, [_offset(ranges, index) for index in indexes], last

    def _mentions(self, x: Scalar) -> _Mentioned:
        known = self._mentioned
        for node in walk([x], lambda node: node not in known):
            if isinstance(node, Vertex):
                is_drawn = node.site in self._sites
                known[node] = {node.site: (node.index[: len(node.site.loops)],)} if is_drawn else {}
            else:
                known[node] = _merged([known[arg] for arg in node.args if known.get(arg)])
        return known.get(x, {})


def _offset(child: Sequence[tuple[int, int]], parent: tuple[int, ...]) -> Offset:
    pairs = zip(child, parent, strict=False)
    return tuple(least - at if least == greatest else None for (least, greatest), at in pairs)


def _merged(parts: list[_Mentioned]) -> _Mentioned:
    if len(parts) == 1:
        return parts[0]
    merged: _Mentioned = {}
    for part in parts:
        for site, indexes in part.items():
            if (known := merged.setdefault(site, indexes)) is not indexes:
                earliest, *later = sorted({*known, *indexes})
                merged[site] = (earliest, *later[-MAX_LAGS:])
    return merged
