"""Adapting to each mode in turn, and finding out on the way which of them are really separate."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foppl.runtime.adaptation.mode_jumps import Region
from foppl.runtime.adaptation.windows import SPARE_WORK, WINDOW, Adapted, Windows
from foppl.runtime.exploration.laplace import curvature_at
from foppl.runtime.exploration.modes import Mode, negligible
from foppl.runtime.exploration.survey import Survey
from foppl.runtime.log_density import evaluate
from foppl.runtime.mcmc.chain import ChainDraws, Tuning
from foppl.runtime.mcmc.composition import LOG_DENSITY, STATISTICS
from foppl.runtime.mcmc.gaussian import Gaussian

OVERDISPERSION = 2.0  # of the starts around the main mode
MAX_MODES = 32
LESSER_SHARE = 0.4  # of the length of the main mode's adaptation, for each other mode
# A place is a mode of its own if a short run from it keeps out of the known regions for this share
# of its draws. Chains soon leave a mere tail, and so they often enter it too.
MIN_STAY = 0.15
FAR = 4.0  # from a mode, in its sds or in the reach of its region


class Regions(NamedTuple):
    regions: list[Region]  # those with real mass, greatest first
    is_complete: bool  # they seem to be all that there are


class RegionFinder:
    def __init__(self, windows: Windows, survey: Survey, length: int, may_end: bool) -> None:
        self.windows, self.survey, self.length, self.may_end = windows, survey, length, may_end
        self.density, self.chains, self.task = windows.density, windows.chains, windows.driver.own
        self.together = windows.moves.together
        self.regions: list[Region] = []

    def run(self) -> Regions:
        if not self.survey.modes:
            return Regions([self._from_starts()], True)
        for chain in self.chains:
            chain.hold(self.density.coordinates.held)
        is_cut_short = self._visit(self.survey.modes)
        for chain in self.chains:
            chain.hold(())
        regions = self.regions
        if len(regions) > 1:
            regions.sort(key=lambda region: -region.log_mass)
            # A label that is certain in every region adds no error to their masses.
            varying = np.any([region.varies for region in regions], axis=0)
            least = regions[0].log_mass - negligible(int(varying.sum()))
            regions = [regions[0], *(r for r in regions[1:] if r.log_mass > least)]
        # By Good and Turing's estimate, modes that were reached once stand for as many unseen.
        once = sum(region.hits == 1 for region in regions)
        return Regions(regions, not is_cut_short and once < max(len(regions) / 2, 3))

    def _visit(self, modes: Sequence[Mode]) -> bool:
        """After the highest, each time the highest of those farthest from the known regions.

        Gives whether the work ran out while there were still modes to be found.
        """
        windows, main = self.windows, max(modes, key=lambda mode: mode.log_mass)
        hits = np.array([mode.hits for mode in modes])
        if modes[1:]:
            windows.modes = np.array([mode.point for mode in modes])
        metric = self._metric_at(modes[0])
        starts = self._scattered(modes[0].point, metric.widened(1 if modes[1:] else OVERDISPERSION))
        adapted = self._adapt(starts, metric, self.length)
        if not modes[1:]:
            self._note(Region(windows, adapted))
            return False
        # Adapting to the first mode may have changed the parameterisation.
        moved = [
            mode if np.array_equal(mode.point, point) else Mode(point, mode.value)
            for mode, point in zip(modes, windows.modes, strict=True)
        ]
        region = self._note(self._region_at(moved[0], adapted) or Region(windows, adapted))
        work = LESSER_SHARE * windows.work(region.adapted.draws)
        attempts = int(np.clip(SPARE_WORK / work, len(self.chains), MAX_MODES))
        distances = np.full(len(modes), np.inf)  # from the known regions
        region.hits, distances[0] = modes[0].hits, 0.0
        self._keep(moved[0], region)
        for _ in range(attempts):
            beyond = region.beyond(windows.modes)
            is_other_model = beyond[:, self.density.coordinates.held].any(axis=1)
            own = np.where(is_other_model, np.inf, np.minimum(beyond.sum(axis=1), FAR))
            region.hits += int(hits[(own == 0) & (distances > 0)].sum())
            distances = np.minimum(distances, own)
            if not distances.any():
                return False
            number = int(distances.argmax())
            region, distances[number] = self._around(moved[number], modes[number] is main), 0.0
            region.hits += modes[number].hits
            self._keep(moved[number], region)
        return len(self.regions) > attempts / 2

    def _around(self, mode: Mode, is_main: bool) -> Region:
        metric = self._metric_at(mode)
        starts = self._scattered(mode.point, metric)
        short = self._adapt(starts, metric, min(WINDOW, self.length))
        points = short.draws.points.reshape(-1, self.density.width)
        outside = np.ones(len(points), bool)
        for region in self.regions:
            excluded = region.beyond(points) > 0
            # Among many coordinates, one or another is far out in every draw.
            outside &= excluded[:, excluded.mean(axis=0) > MIN_STAY].any(axis=1)
            if outside.mean() < MIN_STAY:
                return region
        length = self.length if is_main else math.ceil(LESSER_SHARE * self.length)
        own = self._region_at(mode, self._adapt(starts, metric, length))
        if own and self._note(own) is own:
            return own
        region = self._note(Region(self.windows, short, np.flatnonzero(outside)))
        region.hits += 1  # the chains fell out of it later
        return region

    def _keep(self, mode: Mode, region: Region) -> None:
        """A maximum that the chains fell out of may be much harder to get back into. So it gets a
        region anyway, with draws from its normal in place of theirs.
        """
        if not (self.survey.are_maxima and region.beyond(mode.point[None])[0, self.together].any()):
            return
        metric, (points, statistics) = self._metric_at(mode), region.adapted.draws
        draws = [self._scattered(mode.point, metric) for _ in range(WINDOW)]
        points, statistics = (
            np.stack(draws, axis=1),
            np.zeros((len(points), len(draws), STATISTICS)),
        )
        values = evaluate(self.windows.state, points.reshape(-1, self.density.width)).values
        statistics[..., LOG_DENSITY] = values.reshape(points.shape[:2])
        adapted = Adapted(
            Tuning(metric, region.adapted.tuning.step), ChainDraws(points, statistics), False
        )
        kept = Region(self.windows, adapted)
        kept.was_sampled = False
        self._note(kept).hits += 2

    def _region_at(self, mode: Mode, adapted: Adapted) -> Region | None:
        """Without the draws that are nearer to another maximum. A chain that crossed to one once in
        warm-up might not do so again, so that must get a region of its own.
        """
        if not self.survey.are_maxima:
            return Region(self.windows, adapted)
        metric, points = self._metric_at(mode), adapted.draws.points.reshape(-1, self.density.width)
        others, draws = (metric.whitened(x[:, self.together]) for x in (self.windows.modes, points))
        squares = (others**2).sum(axis=1)
        is_own = ((2 * draws @ others.T < squares) | (squares < FAR**2)).all(axis=1)
        return (
            Region(self.windows, adapted, np.flatnonzero(is_own))
            if is_own.mean() > MIN_STAY
            else None
        )

    def _from_starts(self) -> Region:
        """With no modes to go by, as when the user gives the start."""
        starts = self.survey.starts
        if starts is None:
            starts = self.density.starts(self.task, len(self.chains))
        best = starts[evaluate(self.windows.state, starts).values.argmax(), None]
        starts = self.density.recentred(self.task, starts, best)
        metric = Gaussian.standard(len(self.together))
        return Region(self.windows, self._adapt(starts, metric, self.length))

    def _note(self, region: Region) -> Region:
        """Gives the known region that is the same, or else adds it."""
        for known in self.regions:
            if known.coincides_with(region):
                return known
        self.regions.append(region)
        return region

    def _adapt(self, starts: np.ndarray, metric: Gaussian, length: int) -> Adapted:
        for chain, point in zip(self.chains, starts, strict=True):
            chain.point, chain.task.control.done = point, 0
        self.windows.remember(starts)
        # What has been fitted holds only in the present parameterisation.
        proposed = [slot for proposal in self.windows.moves.proposals for slot in proposal.slots]
        recentre = not (self.regions or np.isin(proposed, self.density.centred).any())
        may_end = self.may_end or bool(self.regions)
        return self.windows.adapt(Tuning(metric, 1.0), length, may_end, recentre)

    def _metric_at(self, mode: Mode) -> Gaussian:
        if mode.gaussian and len(mode.gaussian.mean) == len(self.together):
            return mode.gaussian
        return curvature_at(self.windows.state, self.task.rng, mode.point, self.together)

    def _scattered(self, centre: np.ndarray, spread: Gaussian) -> np.ndarray:
        """A start for each chain. One that would be far less likely than draws are is drawn in."""
        together, points = self.together, np.tile(centre, (len(self.chains) + 1, 1))
        offsets = spread.coloured(self.task.rng.standard_normal((len(self.chains), len(together))))
        for _ in range(40):
            points[1:, together] = centre[together] + offsets
            top, *values = evaluate(self.windows.state, points).values
            too_low = ~(np.array(values) > top - 3 * len(together) - 10)
            if not too_low.any():
                return points[1:]
            offsets[too_low] /= 2
        return np.tile(centre, (len(self.chains), 1))
