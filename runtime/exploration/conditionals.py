"""Proposals for the coordinates whose conditional distribution has several parts.

A spike beside a slab, a heavy tail, and the two roots of a square each show along one coordinate.
With n such coordinates there are 2ⁿ modes, which are too many to list. So each gets a mixture
proposal of its own and, if no one step size suits its parts, is left to Gibbs. So is each indicator
with what it governs, when there are many.

A scan may also show that the point is on a minor peak. With one such choice in each of n groups, an
optimiser is right in all of them from hardly any start.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from foppl.runtime.exploration.paths import spikes
from foppl.runtime.jit.workspace import Task
from foppl.runtime.log_density import Explorable, LogDensity, evaluate
from foppl.runtime.mcmc.gaussian import UNIFORM_SD, Gaussian, GaussianMixture
from foppl.runtime.mcmc.gibbs import draw_conditionally
from foppl.runtime.state import WHOLE, State, evaluate_along

FIRST_SCANS = 24  # coordinates; a whole site is scanned closely if one of these has several parts
HINT_WORK, MAX_HINTS = 3e6, 256  # for trying a coordinate at the values that starts give it
MIN_MASS = 1e-6  # even so light a peak can hold a chain that starts in it
MINOR = 0.01  # the mass of all that is no higher than a peak, if that is to be left
SLOW = 4.0  # an autocorrelation time; that of a normal is 0.3, and that of a Laplace 1.3
MAX_CONDITION = 30.0  # for trajectories; a Gaussian process's length has 10, and a spike over 100
MAX_PEAKS = 12
MAX_HINT_NUMBERS, LINES_AT_ONCE = 10_000_000, 1000  # in memory
BINS = 24
STEPS = 3  # of a proposal, in each sweep
MAX_GOVERNED = 8
CONDITIONAL_DRAWS = 60  # of which the first half are dropped

# A grid around a point that has every scale, relative to the point's size.
_OFFSETS = np.geomspace(1e-5, 1e3, 18)
_GRID = np.concatenate([-_OFFSETS[::-1], [0.0], _OFFSETS])
_NO_SLOTS = np.empty(0, int)


def _grids(centres: np.ndarray) -> np.ndarray:
    return np.asarray(centres[:, None] + _GRID * np.maximum(abs(centres[:, None]), 1.0))


class _Lines:
    """The density along each of some coordinates through a state's point, with a row for each."""

    def __init__(self, state: State, slots: np.ndarray, blocks: np.ndarray, xs: np.ndarray) -> None:
        self.xs = xs = np.sort(xs, axis=1)
        logs = np.empty_like(xs)
        evaluate_along(state, slots, blocks, len(slots), xs, xs.shape[1], logs)
        self.logs = logs = logs - logs.max(axis=1, keepdims=True)
        # With the arithmetic mean, a wide cell beside a narrow peak would get too much mass.
        self.heights = np.exp((logs[:, 1:] + logs[:, :-1]) / 2)
        masses = np.diff(xs) * self.heights
        self.widths = masses.sum(axis=1, keepdims=True)  # of the highest peak, if it had it all
        self.masses = np.where(masses > MIN_MASS * self.widths, masses / self.widths, 0.0)

    def beyond_a_dip(self) -> np.ndarray:
        """Whether the density at each value has doubled again, as seen from the highest peak."""
        logs, is_left = self.logs, self.logs.argmax(axis=1)[:, None] > np.arange(self.xs.shape[1])
        right = np.minimum.accumulate(np.where(is_left, 0.0, logs), axis=1)
        left = np.minimum.accumulate(np.where(is_left, logs, 0.0)[:, ::-1], axis=1)[:, ::-1]
        return np.asarray(logs > np.minimum(left, right) + np.log(2))

    def peaks(self) -> np.ndarray:
        """Of the first line, highest first."""
        logs = np.pad(self.logs[0], 1, constant_values=-np.inf).astype(np.float32)  # no noise
        is_peak = (logs[1:-1] >= logs[:-2]) & (logs[1:-1] > logs[2:])
        return np.asarray(self.xs[0, is_peak][np.argsort(-logs[1:-1][is_peak])])

    def autocorrelation_times(self) -> np.ndarray:
        """Of a diffusion whose steps are as wide as the highest peak.

        That is 2 ∫ G²/p over the variance, where G(t) is the integral of (x - mean) p(x) up to t
        (Bhattacharya 1982). A dip, a slab beside a spike and a heavy tail each make it long.
        """
        middles = (self.xs[:, 1:] + self.xs[:, :-1]) / (2 * self.widths)
        middles -= (middles * self.masses).sum(axis=1, keepdims=True)
        moments, count = middles * self.masses, np.cumsum(self.masses > 0, axis=1)
        is_inside = (count > 0) & ((count < count[:, -1:]) | (self.masses > 0))
        g = np.cumsum(moments, axis=1) - moments / 2
        terms = g**2 * np.diff(self.xs) / self.widths / self.heights
        return np.asarray(2 * terms.sum(axis=1, where=is_inside) / (middles * moments).sum(axis=1))

    def condition_number(self) -> float:
        """The variance times the Fisher information, which is 1 for a normal. A trajectory needs
        about its root in steps. It is of the first line's root, in which light parts count more.
        """
        xs, cells = self.xs[0], np.flatnonzero(self.masses[0])
        middles, widths = (xs[cells] + xs[cells + 1]) / 2, np.diff(xs)[cells]
        masses = widths * np.sqrt(self.heights[0, cells])
        masses, slopes = masses / masses.sum(), np.diff(self.logs[0])[cells] / (2 * widths)
        return float(masses @ (middles - masses @ middles) ** 2 * (masses @ slopes**2))


class Conditionals(NamedTuple):
    proposals: list[GaussianMixture]
    higher: dict[int, float]  # for each coordinate that is on a minor peak, its highest one


def _uneven_lines(
    state: State, slots: np.ndarray, blocks: np.ndarray, points: np.ndarray
) -> Iterator[tuple[int, _Lines]]:
    """Through the first point. The others show where the other peaks may be."""
    evaluate(state, points[:1])
    lines = _Lines(state, slots, blocks, np.hstack([_grids(points[0, slots]), points[1:, slots].T]))
    # A narrow peak has no mass to show until it has a grid of its own.
    suspects = lines.beyond_a_dip().any(axis=1) | (lines.autocorrelation_times() > SLOW / 2)
    for row in np.flatnonzero(suspects):
        where, xs = (state, slots[row : row + 1], blocks[row : row + 1]), np.unique(lines.xs[row])
        # Without the middles, of two peaks side by side the lower would pass for a slope.
        line = _Lines(*where, np.append(xs, (xs[1:] + xs[:-1]) / 2)[None])
        for _ in range(2):
            line = _Lines(*where, np.union1d(line.xs, _grids(line.peaks()[:MAX_PEAKS]))[None])
        if line.beyond_a_dip().any() or line.autocorrelation_times() > SLOW:
            yield int(slots[row]), line


def _is_minor(line: _Lines, x: float) -> bool:
    at = np.searchsorted(line.xs[0], x)
    lower = line.masses[line.heights <= np.exp(line.logs[0, at])]
    return bool(line.beyond_a_dip()[0, at] and lower.sum() < MINOR)


def _histogram(slot: int, line: _Lines) -> GaussianMixture:
    """A normal for each run of cells. Other coordinates will move, so light cells count more."""
    xs, weights, heights = line.xs[0], np.sqrt(line.masses[0]), line.heights[0].astype(np.float32)
    is_valley = np.diff(np.sign(np.diff(heights, prepend=0, append=0))) > 0
    bins = (BINS * np.cumsum(weights) / weights.sum()).astype(int) + np.cumsum(is_valley)
    runs = [np.flatnonzero((bins == number) & (weights > 0)) for number in np.unique(bins)]
    runs = [cells for cells in runs if len(cells)]
    lows, highs = np.array([(xs[cells[0]], xs[cells[-1] + 1]) for cells in runs]).T[..., None]
    components = list(map(Gaussian.diagonal, (lows + highs) / 2, (highs - lows) / 2))
    shares = np.sqrt([line.masses[0, cells].sum() for cells in runs])
    is_smooth = line.condition_number() < MAX_CONDITION
    return GaussianMixture([slot], components, shares, steps=STEPS, is_extra=is_smooth)


@np.errstate(all="ignore")
def scan_coordinates(
    density: Explorable, task: Task, modes: np.ndarray, skipped: Sequence[int]
) -> Conditionals:
    """Through the first of the modes."""
    found = Conditionals([], {})
    for slot, line in _close_scans(density, task, modes, skipped):
        # A peak that is narrower than the highest is harder to enter than a diffusion finds it.
        if line.masses[line.beyond_a_dip()[:, 1:]].any() or line.autocorrelation_times() > SLOW:
            found.proposals.append(_histogram(slot, line))
        if _is_minor(line, modes[0, slot]):
            found.higher[slot] = line.peaks()[0]
    return found


def _close_scans(
    density: Explorable, task: Task, modes: np.ndarray, skipped: Sequence[int]
) -> Iterator[tuple[int, _Lines]]:
    """A few coordinates show which sites are worth a scan of all their rows."""
    coordinates = density.coordinates
    if not (size := coordinates.continuous):
        return
    state, sites = density.state(task), coordinates.sites[:size]
    beyond = _beyond_dips(density, state, task, modes[0])
    first = coordinates.spread_over_sites(FIRST_SCANS, size, abs(beyond - modes[0])[:size])
    affordable = int(min(HINT_WORK / (len(first) * density.value_cost), MAX_HINTS))
    first = np.setdiff1d(first, skipped)
    known = modes[:: len(modes) // MAX_HINTS + 1], beyond, spikes(density, task, modes[0])
    points = _with_hints(density, task, np.vstack(known), affordable)
    uneven = [slot for slot, _ in _uneven_lines(state, first, np.full(len(first), WHOLE), points)]
    if not uneven:
        return
    slots = np.setdiff1d(np.flatnonzero(np.isin(sites, sites[uneven])), skipped)
    state = density.state(task, blocks=density.blocks(slots[:, None].tolist()))
    points = _with_hints(density, task, points, MAX_HINTS - affordable)
    if np.isin(slots, density.centred).any():  # their prior, given the mode's location and scale
        others = np.setdiff1d(np.arange(coordinates.size), density.centred)
        points = _with_hints(density, task, points, MAX_HINTS, others)
    for blocks in np.array_split(np.arange(len(slots)), len(slots) // LINES_AT_ONCE + 1):
        yield from _uneven_lines(state, slots[blocks], blocks, points)


def _beyond_dips(density: Explorable, state: State, task: Task, mode: np.ndarray) -> np.ndarray:
    """For each row of a long site, the farthest hint at which the slope points away from the mode.

    That singles out a few rows among thousands. All move at once, since they are often independent
    given the short sites.
    """
    sites, beyond = density.coordinates.sites[: state.continuous], mode.copy()
    if len(rows := np.flatnonzero(np.bincount(sites)[sites] >= FIRST_SCANS)):
        hints = _with_hints(density, task, mode[None], FIRST_SCANS)
        points = np.tile(mode, (len(hints), 1))
        points[:, rows] = hints[:, rows]
        offsets, slopes = (points - mode)[:, rows], evaluate(state, points, True).gradients[:, rows]
        beyond[rows] = points[np.where(slopes * offsets > 0, abs(offsets), 0).argmax(axis=0), rows]
    return beyond


def _with_hints(
    density: Explorable, task: Task, points: np.ndarray, count: int, held: np.ndarray = _NO_SLOTS
) -> np.ndarray:
    """The points, and then values from the prior and the data, in the coordinates of the first."""
    if not (count := min(count, MAX_HINT_NUMBERS // density.width)):
        return points
    hints = density.candidates(task, count)
    hints[:, held] = points[0, held]
    hints = density.with_settings(task, hints, points[0, density.coordinates.size :])
    return np.vstack([points, np.where(np.isfinite(hints), hints, points[0])])


def indicator_proposals(
    density: LogDensity, task: Task, point: np.ndarray
) -> list[GaussianMixture]:
    """A component for each value of an indicator, from draws given that value and the point."""
    coordinates = density.coordinates
    groups = [
        [*i.governed, i.slot] for i in coordinates.indicators if len(i.governed) <= MAX_GOVERNED
    ]
    if not groups:
        return []
    state, proposals = density.state(task, blocks=density.blocks(groups)), []
    evaluate(state, point[None])
    for block, slots in enumerate(groups):
        components, draws = [], np.empty((CONDITIONAL_DRAWS + 1, len(slots)))
        for value in np.arange(coordinates.least[slots[-1]], coordinates.most[slots[-1]] + 1):
            draw_conditionally(state, block, value, np.ones(len(slots)), CONDITIONAL_DRAWS, draws)
            kept = draws[CONDITIONAL_DRAWS // 2 : -1]
            mean, sd = kept.mean(axis=0), 1.25 * kept.std(axis=0)
            mean[-1], sd[-1] = value + 0.5, UNIFORM_SD
            if sd.all():
                components.append(Gaussian.diagonal(mean, sd))
        if len(components) > 1:
            proposals.append(
                GaussianMixture(slots, components, np.ones(len(components)), steps=STEPS)
            )
    return proposals
