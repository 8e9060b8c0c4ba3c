"""The symmetries of a posterior, as maps of its points.

The chains need then visit only one labelling. A uniformly random relabelling of each draw restores
the rest, as in the permutation sampler of Frühwirth-Schnatter (2001).
"""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from foppl.runtime.density.model_density import ModelDensity
from foppl.runtime.exploration.maxima import SHALLOW
from foppl.runtime.jit.workspace import Task
from foppl.runtime.log_density import evaluate
from foppl.runtime.posterior.warnings import format_sites
from foppl.runtime.symmetry.candidates import find_permutations, find_signs, site_slots
from foppl.runtime.symmetry.groups import Group, Map, Permutations, Signs
from foppl.runtime.symmetry.values import LatentValues

MAX_CENTRES = 8  # of the points given, around which a candidate is tested
PROBE_DISTANCES = np.geomspace(1.0, 1e-3, 24)
ROUNDING = 1e-9  # of a log density, relative to its size
# In nats, at draws. These may be so near a bound that 1 - w has lost most of its digits.
NOTABLE_CHANGE = 0.01
FAR_PROBES, MAX_GENERATORS = 256, 64
PIVOT_ROUNDS = 4


def dips(density: ModelDensity, task: Task, points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How far the log density halfway between two points is below that at the lower one."""
    coordinates, middles = density.coordinates, (points + others) / 2
    for first, ends in enumerate((points, others), coordinates.continuous):
        middles[:, first : coordinates.size : 2] = ends[..., first : coordinates.size : 2]
    state = density.state(task)
    one, other, middle = (evaluate(state, x).values for x in (points, others, middles))
    with np.errstate(invalid="ignore"):
        return np.asarray(np.minimum(one, other) - middle)


class Symmetry:
    def __init__(self, values: LatentValues, groups: Sequence[Group], points: np.ndarray) -> None:
        self.values, self.groups, self.task = values, groups, values.task()
        self._aligners: list[Map] = []
        self.pivot_on(points)

    def pivot_on(self, points: np.ndarray) -> None:
        """Align from now on to the mean of these, once they are aligned to one another."""
        values = self.values.at(self.task, points)
        pivots, sample = values[:1], values
        for _ in range(PIVOT_ROUNDS):
            self._aligners = [group.aligner(pivots, sample) for group in self.groups]
            pivots = sample = self._aligned(values)
        for group in reversed(self.groups):
            pivots = group.oriented(pivots)
        self._aligners = [group.aligner(pivots, pivots) for group in self.groups]

    def _aligned(self, values: np.ndarray) -> np.ndarray:
        """Align by each group until nothing changes, since one may act on another's features."""
        for _ in self.groups:
            before = values
            for align in self._aligners:
                values = align(values)
            if np.array_equal(before, values):
                break
        return values

    def _randomised(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        for group in self.groups:
            values = group.randomised(values, rng)
        return values

    def mapped(self, task: Task, points: np.ndarray, change: Map) -> np.ndarray:
        """The points after a change of their values. One whose image rounds to a bound stays as it
        is.
        """
        with np.errstate(all="ignore"):
            images = self.values.points(task, change(self.values.at(task, points)))
        return np.where(np.isfinite(images).all(axis=1, keepdims=True), images, points)

    def aligned(self, task: Task, points: np.ndarray) -> np.ndarray:
        return self.mapped(task, points, self._aligned)

    def under_settings_of(self, like: np.ndarray, points: np.ndarray) -> np.ndarray:
        density = self.values.density
        return density.with_settings(self.task, points, like[density.coordinates.size :])

    def align(self, points: np.ndarray) -> np.ndarray:
        """As `aligned`, and all under the settings of the first."""
        return self.under_settings_of(points[0], self.aligned(self.task, points))

    def views(self, points: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """The points under random labellings, and then aligned. Any thread may ask."""
        task = self.values.task()
        randomised = self.mapped(task, points, lambda values: self._randomised(values, rng))
        return [randomised, self.aligned(task, points)]

    def holds_at(self, points: np.ndarray, rng: np.random.Generator) -> bool:
        values = self.values.at(self.task, points)
        before, after = (
            self.values.log_densities(self.task, x) for x in (values, self._randomised(values, rng))
        )
        return not (abs(after - before) > NOTABLE_CHANGE + ROUNDING * abs(before)).any()

    def _sites(self, kind: type[Group]) -> str:
        slots = {slot for group in self.groups if isinstance(group, kind) for slot in group.slots}
        sites = site_slots(self.values.density.target.latents)
        return format_sites(site.vertices[0] for site in sites if not slots.isdisjoint(site.slots))

    @property
    def description(self) -> str:
        """The symmetry in words, such as "swapping the labels of `mu`"."""
        acts = {Permutations: "swapping the labels", Signs: "changing the signs"}
        sites = {act: self._sites(kind) for kind, act in acts.items()}
        return " or ".join(f"{act} of {names}" for act, names in sites.items() if names)

    @property
    def method(self) -> str:
        kinds = {"labels" if isinstance(group, Permutations) else "signs" for group in self.groups}
        return f"with {' and '.join(sorted(kinds))} switched at random"


def find_symmetry(density: ModelDensity, task: Task, points: np.ndarray) -> Symmetry | None:
    """The symmetries that hold around some modes or draws, which come highest first.

    One that leads to no other mode is left out.
    """
    with np.errstate(all="ignore"):
        values = LatentValues(density, task.rng)
        groups = _groups(values, points[:MAX_CENTRES], task.rng) if values.exist else []
        return Symmetry(values, groups, points) if groups else None


def _groups(values: LatentValues, centres: np.ndarray, rng: np.random.Generator) -> list[Group]:
    density, task, size = values.density, values.task(), values.density.coordinates.continuous
    nearby = np.resize(centres, (len(PROBE_DISTANCES), density.width))
    nearby[:, :size] += PROBE_DISTANCES[:, None] * rng.standard_normal((len(nearby), size))
    probes = values.at(task, np.vstack([nearby, centres]))
    logs = values.log_densities(task, probes)
    probes, logs = probes[np.isfinite(logs)], logs[np.isfinite(logs)]
    if not len(probes):
        return []

    def holds(change: Map) -> bool:
        return all(
            np.allclose(values.log_densities(task, change(probes[rows])), logs[rows], *tolerance)
            for rows in (slice(1), slice(None))
        )

    def leads_elsewhere(group: Group) -> bool:
        points = values.points(task, own)
        images = (values.points(task, change(own)) for change in group.generators())
        return any((dips(density, task, points, image) > SHALLOW).any() for image in images)

    tolerance, own = (ROUNDING, ROUNDING * size), values.at(task, centres)
    sites = site_slots(density.target.latents)
    permutations, signs = find_permutations(sites, holds), find_signs(sites, holds)
    for group in permutations:
        of_one_label = [
            sign.slots
            for sign in signs
            if any(np.isin(a.slots, sign.slots).any(axis=-1).sum() == 1 for a in group.axes)
        ]
        group.signed = np.concatenate([group.signed, *of_one_label])
    groups: list[Group] = [*permutations, *signs]
    groups = list(filter(leads_elsewhere, groups))
    far = (
        values.at(task, density.starts(Task(0, rng, task.control), FAR_PROBES, 1))
        if groups
        else own
    )
    return [group for group in groups if _holds_far_out(values, group, far)]


def _holds_far_out(values: LatentValues, group: Group, far: np.ndarray) -> bool:
    """Whether a group holds at points far from the modes.

    A constraint or a penalty on one side may show only in a tail.
    """
    task = values.task()
    before = values.log_densities(task, far)
    for change in islice(group.generators(), MAX_GENERATORS):
        image = change(far)
        after = values.log_densities(task, image)
        # Near a bound, 1 - w has lost its digits.
        is_exact = np.isclose(change(image), far, ROUNDING, 0).all(axis=1) & ~np.isnan(after)
        if (
            is_exact & np.isfinite(before) & ~np.isclose(after, before, 1e-6, NOTABLE_CHANGE)
        ).any():
            return False
    return True
