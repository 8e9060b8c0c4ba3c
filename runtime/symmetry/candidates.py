"""The symmetries that a model's sites suggest, and the search for those that hold."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from foppl.compiler.analysis.vertices import finite_values, is_continuous
from foppl.compiler.graph.vertex import Vertex, by_site
from foppl.compiler.ir.nodes import Node
from foppl.compiler.ir.ranges import range_of
from foppl.runtime.symmetry.groups import LabelAxis, Labels, Map, Permutations, Shares, Signs

MAX_LABELS = 64
MAX_LIKE_SITES = 16
MAX_TRIALS = 512  # sets of axes in one search, each at the cost of one log density

_Part = TypeVar("_Part")
Holds = Callable[[Map], bool]


class SiteSlots(NamedTuple):
    """Where a site's numbers are in a row of values, in the order of their indexes."""

    vertices: list[Vertex]
    slots: np.ndarray
    indexes: np.ndarray

    def axes(self) -> Iterator[list[np.ndarray]]:
        """For each of the site's axes, the slots of each slice along it."""
        for column in self.indexes.T:
            if 2 <= column.max() + 1 <= MAX_LABELS:
                yield [self.slots[column == k] for k in range(column.max() + 1)]


def site_slots(latents: Sequence[Vertex]) -> list[SiteSlots]:
    starts = itertools.accumulate((vertex.size or 1 for vertex in latents), initial=0)
    first, sites = dict(zip(latents, starts, strict=False)), []
    for vertices in by_site(latents).values():
        rows = sorted((at, first[v] + i) for v in vertices for i, at in enumerate(v.row_indexes()))
        indexes = np.array(list(zip(*(at for at, _ in rows), strict=False)), int)
        slots = np.array([slot for _, slot in rows])
        sites.append(SiteSlots(vertices, slots, indexes.reshape(-1, len(rows)).T))
    return sites


def _minimal_sets(
    parts: Sequence[_Part], is_symmetry: Callable[[Sequence[_Part]], bool]
) -> list[Sequence[_Part]]:
    """The least sets of parts that are a symmetry.

    The sets are tried from both ends, since most symmetries take few parts or nearly all.
    """
    sizes = sorted(range(1, len(parts) + 1), key=lambda size: min(size, len(parts) + 1 - size))
    sets = (set(s) for size in sizes for s in itertools.combinations(range(len(parts)), size))
    found: list[set[int]] = []
    for own in itertools.islice(sets, MAX_TRIALS):
        if not any(map(own.issuperset, found)) and is_symmetry([parts[i] for i in sorted(own)]):
            found = [*(other for other in found if not own < other), own]
    return [[parts[i] for i in sorted(own)] for own in found]


def _own_axes(site: SiteSlots) -> Iterator[tuple[int, LabelAxis]]:
    """The ways in which one site may carry labels, each with the number of labels."""
    for slices in site.axes():
        if len(set(map(len, slices))) == 1:
            yield len(slices), LabelAxis(np.array(slices))
    vertex = site.vertices[0]
    if vertex.size:
        return
    if is_continuous(vertex):
        if range_of(vertex).lo >= 0 and range_of(vertex).hi <= 1:
            yield 2, Shares(site.slots)
    elif len(kinds := {finite_values(v) for v in site.vertices}) == 1 and (own := kinds.pop()):
        yield own.size, Labels(site.slots, own.least + np.arange(own.size))


def _axes_across(sites: Sequence[SiteSlots]) -> Iterator[tuple[int, LabelAxis]]:
    """Labels that run across evenly spaced sites with like priors, as in `mu1 mu2 sd1 sd2`."""
    alike: dict[object, list[np.ndarray]] = defaultdict(list)
    for vertices, slots, _ in sites:
        prior = vertices[0].distribution
        constants = tuple(None if isinstance(x, Node) else x for x in prior.args)
        alike[type(prior.family), constants, len(slots)].append(slots)
    for like in (like[:MAX_LIKE_SITES] for like in alike.values()):
        for first, second in itertools.combinations(range(len(like)), 2):
            spaced = like[first :: second - first]
            yield from ((n, LabelAxis(np.array(spaced[:n]))) for n in range(2, len(spaced) + 1))


def _merged_labels(axes: list[LabelAxis]) -> list[LabelAxis]:
    """Join the sites whose values are labels into one axis, if they are too many to try in sets."""
    labels = [axis for axis in axes if isinstance(axis, Labels)]
    if len(labels) <= 3 or len({axis.labels[0] for axis in labels}) > 1:
        return axes
    together = Labels(np.concatenate([axis.slots for axis in labels]), labels[0].labels)
    return [*(axis for axis in axes if axis not in labels), together]


def find_permutations(sites: Sequence[SiteSlots], holds: Holds) -> list[Permutations]:
    own: dict[int, list[LabelAxis]] = defaultdict(list)
    across: dict[int, list[LabelAxis]] = defaultdict(list)
    for count, axis in itertools.chain(*map(_own_axes, sites)):
        own[count].append(axis)
    for count, axis in _axes_across(sites):
        across[count].append(axis)
    found: list[Permutations] = []
    taken: set[int] = set()  # the slots of the axes across sites that are in use
    for count in sorted((n for n in {*own, *across} if 2 <= n <= MAX_LABELS), reverse=True):
        free = [axis for axis in across[count] if taken.isdisjoint(axis.slots.flat)]
        for group in _permutations_of(count, _merged_labels(own[count]), free, holds):
            found.append(group)
            taken.update(*(axis.slots.flat for axis in group.axes if axis in free))
    return found


def _permutations_of(
    count: int, own: list[LabelAxis], across: list[LabelAxis], holds: Holds
) -> Iterator[Permutations]:
    """The groups of permutations of `count` labels that hold.

    One label at either end may be unlike the others, as a background is.
    """

    def may_swap(axes: Sequence[LabelAxis], pair: tuple[int, int]) -> bool:
        slots = [slot for axis in axes if axis in across for slot in axis.slots.flat]
        [swap] = Permutations(axes, count, pair).generators()
        return len(set(slots)) == len(slots) and holds(swap)

    for i, j in dict.fromkeys([(0, 1), (count - 2, count - 1)]):
        found = _minimal_sets([*own, *across], lambda axes: may_swap(axes, (i, j)))  # noqa: B023
        for axes in found:
            members = [k for k in range(count) if k in (i, j) or may_swap(axes, (i, k))]
            yield Permutations(axes, count, members)
        if found:
            return


def find_signs(sites: Sequence[SiteSlots], holds: Holds) -> list[Signs]:
    """The changes of sign that hold: of the k-th slices of some sites, and then of whole sites."""
    by_length: dict[int, list[list[np.ndarray]]] = defaultdict(list)
    for site in sites:
        if is_continuous(site.vertices[0]) and range_of(site.vertices[0]).lo < 0:
            for slices in (*site.axes(), [site.slots]):
                by_length[len(slices)].append(slices)

    def symmetry(axes: Sequence[list[np.ndarray]], k: int) -> Signs | None:
        signs = Signs(np.unique(np.concatenate([slices[k] for slices in axes])))
        return signs if holds(*signs.generators()) else None

    found: list[Signs] = []
    for count in sorted(by_length, reverse=True):
        for axes in _minimal_sets(by_length[count], lambda axes: bool(symmetry(axes, -1))):
            for signs in filter(None, (symmetry(axes, k) for k in range(count))):
                within = [s.slots for s in found if np.isin(s.slots, signs.slots).all()]
                if len(set().union(*within)) < len(signs.slots):
                    found.append(signs)
    return found
