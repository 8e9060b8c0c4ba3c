"""Chains that move all the continuous latents at once: NUTS, HMC and random-walk Metropolis.

Finite latents are summed out, and the other discrete ones get a Gibbs sweep before each transition.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from foppl.grammar.errors import counted
from foppl.runtime.advice import many_modes_warning, swapped_labels_warning, trajectory_warnings
from foppl.runtime.analysis.model import Model
from foppl.runtime.analysis.ties import tied_groups
from foppl.runtime.draws import Draws
from foppl.runtime.driver import Driver
from foppl.runtime.engines import leaping
from foppl.runtime.engines.metric import Metric
from foppl.runtime.engines.modes import MOST_MODES, Mode, Scout, swapped_labels
from foppl.runtime.engines.persistence import MOST_RUNS, more_transitions
from foppl.runtime.engines.smooth import SmoothEngine
from foppl.runtime.engines.sweeps import Sweeps
from foppl.runtime.engines.walkers import Tuning, Walker
from foppl.runtime.engines.warmup import WarmUp
from foppl.runtime.kernels.functions import Function
from foppl.runtime.native import chains
from foppl.runtime.native.batches import Recorder
from foppl.runtime.posterior import Fit
from foppl.runtime.settings import CHAIN_DRAWS, MOST_WARMUP, Settings

TARGET_ACCEPT = 0.8
STRAY_DIVERGENCES = 0.001  # a draw: with fewer, only the chains that had one draw again
TRIES = 4  # for each chain, where no mode was found
DRAWS_A_TRY = 12
DEPTH_OF_A_TRY = 5
NEGLIGIBLE_MASS = 9.0  # in nats below the greatest

# The tuning of each mode that a chain may visit.
Itinerary = list[Tuning]


class Nuts(SmoothEngine):
    name = "nuts"
    tuning: ClassVar[tuple[str, ...]] = ("init", "target_accept", "step_size", "max_depth")
    kind = chains.NO_U_TURN
    function: ClassVar[Function] = "gradient"  # that a transition calls

    def __init__(self, model: Model, settings: Settings, may_leap: bool = False) -> None:
        self.may_leap = may_leap
        super().__init__(model, settings)
        groups = tied_groups(model) if self.target.discrete else []
        self.sweeps = Sweeps(self.target, self.kernel, self.target.discrete, groups)
        self.depth = settings.max_depth or 10
        self.fixed_step = settings.step_size or settings.proposal_scale
        self.target_accept = settings.target_accept or TARGET_ACCEPT
        self.searching = not (model.first_jump or settings.init or self.target.discrete)
        self.warnings: list[str] = []

    def functions(self) -> list[Function]:
        draws = self.settings.chains * (self.settings.draws or CHAIN_DRAWS)
        self.may_leap &= draws >= leaping.FEWEST_DRAWS and self.size <= leaping.MOST_DIMENSIONS
        self.may_leap &= not self.target.discrete
        wanted: list[Function] = [*super().functions(), self.function]
        return list(dict.fromkeys([*wanted, "forward"] if self.may_leap else wanted))

    def run(self, driver: Driver) -> Fit:
        settings = self.settings
        count = settings.draws or CHAIN_DRAWS
        self.warmup = MOST_WARMUP if settings.warmup is None else settings.warmup
        draws = self.layout.allocate(settings.chains, count)
        walkers = []
        for task in driver.tasks(settings.chains, self.warmup + count):
            machine = self.kernel.machine(task.rng, self.function)
            sweep, steps = self.sweeps.sweep(machine, task), settings.leapfrog_steps or 0
            walkers.append(Walker(task, machine, sweep, self.size, self.kind, self.depth, steps))
        itineraries = self._prepare(driver, walkers)
        if self.size and not self.fixed_step:
            directions = counted(len(itineraries[0][0].metric.factors), "stretched direction")
            length = counted(walkers[0].task.control.done, "draw")
            self.details.append(f"a diagonal metric with {directions}, after {length} of warm-up")
        return self._fit(draws, self._persist(driver, walkers, itineraries, draws), walkers)

    def _persist(
        self, driver: Driver, walkers: list[Walker], itineraries: list[Itinerary], draws: Draws
    ) -> np.ndarray:
        """Draw; and while the draws are poor, draw again with smaller steps or more transitions."""
        chain, diverging, drawing = walkers[0].chain, math.inf, walkers
        statistics = np.zeros((*draws.reals.shape[:2], chains.STATISTICS))
        draw, shrinkages = (
            partial(self._draw, itineraries, draws, statistics),
            np.ones(len(walkers)),
        )
        recorders: dict[Walker, Recorder] = {}
        for runs_left in reversed(range(MOST_RUNS if self.warmup and not self.fixed_step else 1)):
            recorders |= zip(drawing, driver.map(partial(draw, shrinkages), drawing), strict=True)
            if not runs_left:
                break
            divergences = statistics[..., chains.DIVERGED]
            before, diverging = diverging, divergences.mean() / chain.repeats
            shrinks = divergences.any(axis=1) | (divergences.mean() > STRAY_DIVERGENCES)
            # At a wall, smaller steps diverge no less.
            shrinks &= not self.settings.target_accept and diverging < 0.7 * before
            steps = statistics[..., chains.STEPS].sum(axis=1) @ (1 + shrinks)
            work = steps * (self.kernel.plan.work + 20 * self.size + 500)
            factor = more_transitions(draws, list(recorders.values()), work)
            drawing = [w for w in walkers if factor > 1 or shrinks[w.task.number]]
            if not drawing:
                break
            shrinkages[shrinks] /= 2
            factor = 1 if any(walker.chain.leaps for walker in walkers) else factor
            for walker in drawing:
                walker.chain.repeats *= factor
                walker.leap_by(None)
        if any(walker.chain.leaps for walker in walkers):
            self.remarks.append("nearly normal, so most draws are leaps that need no gradient")
        if (least := shrinkages.min()) < 1:
            self.details.append(
                f"steps down to 1/{1 / least:.0f} of the tuned size, which diverged"
            )
        if chain.repeats > 1:
            self.remarks.append(f"{chain.repeats} transitions a draw")
        return statistics

    def _warm_up(self, driver: Driver, walkers: Sequence[Walker]) -> WarmUp:
        return WarmUp(self, driver, walkers, self.target_accept, self.kind == chains.RANDOM_WALK)

    def _prepare(self, driver: Driver, walkers: list[Walker]) -> list[Itinerary]:
        """Put each chain at its start, and warm it up."""
        if self.fixed_step or not self.size:
            return self._without_adaptation(driver, walkers)
        modes = Scout(self, driver).modes() if self.searching else []
        swapping = swapped_labels(self, driver, modes)
        if len(modes) > MOST_MODES and not swapping:
            self.warnings.append(many_modes_warning(MOST_MODES))
            tunings = (
                self._settle(driver, [w], modes[w.task.number % len(modes)]) for w in walkers
            )
            return [[tuning] for tuning in tunings]
        several = self._each_mode(driver, walkers, modes) if 1 < len(modes) <= MOST_MODES else []
        if swapping:
            self.warnings.append(swapped_labels_warning(swapping, visits_all=len(several) > 1))
        if len(several) > 1:
            self.remarks.append(f"jumps between {len(several)} separated modes")
            for walker in walkers:
                walker.point = several[walker.task.number % len(several)][1]
            return [[tuning for tuning, _ in several] for _ in walkers]
        if several:
            modes = [Mode(several[0][1], 0.0, lambda: several[0][0].metric)]
        tuning = self._settle(driver, walkers, modes[0] if modes else None)
        return [[tuning] for _ in walkers]

    def _without_adaptation(self, driver: Driver, walkers: list[Walker]) -> list[Itinerary]:
        tuning = Tuning(
            Metric.diagonal(np.zeros(self.size), np.ones(self.size)), self.fixed_step or 1.0
        )
        for walker, start in zip(
            walkers, self.starts.find(driver.own, len(walkers), 8), strict=True
        ):
            walker.point = start
            walker.tune([tuning.region()], None)
            walker.chain.sweep.adapting = True
        driver.map(lambda walker: walker.advance(self.warmup), walkers)
        return [[tuning] for _ in walkers]

    def _settle(self, driver: Driver, walkers: list[Walker], mode: Mode | None) -> Tuning:
        if mode is None:
            metric = self._best_tries(driver, walkers)
        else:
            [point] = self.framed_at(driver, mode.point, mode.point[None])
            metric = self.metric_at(driver, point) if len(self.centred) else mode.metric
            self._scatter(driver, walkers, point, metric)
        warm_up = self._warm_up(driver, walkers)
        tuning = warm_up.run(Tuning(metric, 1.0), reframe=True)
        if self.may_leap and warm_up.last:
            leaping.try_leaps(self, driver, walkers, tuning, warm_up.last)
        return tuning

    def _scatter(
        self, driver: Driver, walkers: list[Walker], top: np.ndarray, metric: Metric
    ) -> None:
        """Start the chains around a top, about as far apart as draws would be."""
        points, task = np.tile(top, (len(walkers) + 1, 1)), driver.own
        offsets = metric.coloured(task.rng.standard_normal((len(walkers), self.size)))
        for _ in range(40):
            points[1:, : self.size] = top[: self.size] + offsets
            height, *others = self.kernel.evaluate(task, points).totals
            too_low = ~(np.array(others) > height - 2 * self.size - 10)
            if not too_low.any():
                break
            offsets[too_low] /= 3
        for walker, point in zip(walkers, points[1:], strict=True):
            walker.point, walker.task.control.done = point, 0

    def _best_tries(self, driver: Driver, walkers: list[Walker]) -> Metric:
        """Give several starts a short run each, and let each chain take one by its density."""
        tries = TRIES if self.warmup and not self.settings.init else 1
        starts = self.starts.find(driver.own, tries * len(walkers), tries=4)
        best = starts[self.kernel.evaluate(driver.own, starts).totals.argmax()]
        starts = self.framed_at(driver, best, starts)
        metric = Metric.diagonal(starts[0, : self.size].copy(), np.ones(self.size))
        region = Tuning(metric, 1.0).region()

        def choose(walker: Walker) -> None:
            points = starts[walker.task.number :: len(walkers)]
            scores = walker.task.rng.gumbel(size=tries)
            walker.trajectory.most_depth = min(self.depth, DEPTH_OF_A_TRY)
            for number, point in enumerate(points if tries > 1 else ()):
                walker.point = point
                walker.tune([region], self.target_accept, guess=True)
                scores[number] += walker.advance(DRAWS_A_TRY)[0][-1, chains.LOG_DENSITY]
                point[:] = walker.point
            walker.point, walker.trajectory.most_depth = points[scores.argmax()], self.depth
            walker.task.control.done = 0

        driver.map(choose, walkers)
        return metric

    def _each_mode(
        self, driver: Driver, walkers: list[Walker], modes: list[Mode]
    ) -> list[tuple[Tuning, np.ndarray]]:
        """The tuning and a draw of each mode that proves separate and not negligible, greatest
        first.
        """
        found: list[tuple[float, Tuning, np.ndarray]] = []
        for mode in modes:
            self._scatter(driver, walkers, mode.point, mode.metric)
            warm_up = self._warm_up(driver, walkers)
            tuning = warm_up.run(Tuning(mode.metric, 1.0), reframe=False)
            metric = tuning.metric
            gaps = (metric.whitened(other.metric.centre - metric.centre) for _, other, _ in found)
            if all(np.linalg.norm(gap) > 2 + self.size**0.5 / 4 for gap in gaps):
                found.append((warm_up.height + metric.log_determinant, tuning, walkers[0].point))
        found.sort(key=lambda entry: -entry[0])
        least = found[0][0] - NEGLIGIBLE_MASS - self.size / 8
        return [(tuning, point) for mass, tuning, point in found if mass > least]

    def _draw(
        self,
        itineraries: list[Itinerary],
        draws: Draws,
        statistics: np.ndarray,
        shrinkages: np.ndarray,
        walker: Walker,
    ) -> Recorder:
        number, rng, control = walker.task
        tunings = (
            Tuning(metric, step * shrinkages[number]) for metric, step in itineraries[number]
        )
        walker.tune([tuning.region() for tuning in tunings], None)
        recorder = self.report.recorder(
            rng, draws.reals[number], draws.small[number], self.target.size
        )
        control.done, rows = self.warmup, statistics[number]
        rows[:] = 0.0
        chains.advance(walker.chain, len(rows), rows, recorder, rows[:0], 0)
        return recorder

    def _fit(self, draws: Draws, statistics: np.ndarray, walkers: list[Walker]) -> Fit:
        diverged, steps = statistics[..., chains.DIVERGED] > 0, statistics[..., chains.STEPS]
        stats = {
            "lp": statistics[..., chains.LOG_DENSITY],
            "acceptance_rate": statistics[..., chains.ACCEPTANCE],
        }
        fit = Fit(draws, self.layout.columns, sample_stats=stats, warnings=self.warnings)
        fit.acceptance = float(stats["acceptance_rate"].mean()) if self.size else None
        if self.kind != chains.RANDOM_WALK:
            stats |= {
                "energy": statistics[..., chains.ENERGY],
                "diverging": diverged,
                "n_steps": steps,
            }
            repeats = walkers[0].chain.repeats
            fit.divergences = int(statistics[..., chains.DIVERGED].sum())
            fit.gradients = self.gradients_taken + sum(
                walker.system.gradients for walker in walkers
            )
            at_depth = (steps >= repeats * (2**self.depth - 1)) & (self.kind == chains.NO_U_TURN)
            cut_short, trajectories = (
                repeats * int(at_depth.sum()),
                repeats * int((steps > 0).sum()),
            )
            fit.warnings += trajectory_warnings(fit.divergences, cut_short, trajectories)
        return fit


class Hmc(Nuts):
    name = "hmc"
    tuning = ("init", "target_accept", "step_size", "leapfrog_steps")
    kind = chains.JITTERED_PATH


class Metropolis(Nuts):
    name = "metropolis"
    tuning = ("init", "target_accept", "proposal_scale")
    kind = chains.RANDOM_WALK
    function = "forward"

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        # The best rate falls from 0.44 in one dimension to 0.234 in many (Gelman et al. 1996).
        self.target_accept = settings.target_accept or 0.234 + 0.206 / max(self.size, 1)
