"""Adapting to one mode. The chains pool their draws, in windows that double, to learn the
parameterisation, the metric and the step size.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from foppl.runtime.driver import Driver
from foppl.runtime.exploration.laplace import hessian_at
from foppl.runtime.exploration.modes import Align
from foppl.runtime.jit.workspace import Task
from foppl.runtime.log_density import Explorable, evaluate
from foppl.runtime.mcmc.chain import Chain, ChainDraws, Moves, Tuning
from foppl.runtime.mcmc.composition import ACCEPTANCE, DIVERGED, GRADIENTS, LOG_DENSITY, STEPS
from foppl.runtime.mcmc.metric import estimate
from foppl.runtime.posterior.summary import FIELDS, summarise_chains
from foppl.runtime.settings import CHAIN_DRAWS

WINDOW = 40  # iterations of the first, and of the last, in which only the step size adapts
BRIEF_WINDOW = 10  # of those that come before, for as long as trajectories are long
MAX_KEPT = 300  # points of each chain in a window
MAX_KEPT_NUMBERS = 8_000_000
MAX_DIAGNOSED = 100  # coordinates
# Adaptation may end after a window of so many effective draws, whose trajectories were short, or
# had stopped getting shorter.
MIN_EFFECTIVE_DRAWS = 50
SHORT_TRAJECTORY = 12  # steps in 30 dimensions; the best length grows as their fourth root
SHORTER = 0.75
# Effective draws for each draw: to end after a window, and to need no pilot run after the last two.
# Neighbouring draws overstate it, by four times for the scales of a spatial field.
QUICK_MIXING, SETTLED_MIXING = 1 / 3, 0.55
# Adapting to more modes, and thinning, may each take so many operations: a few seconds.
SPARE_WORK = 6e10


class Adapted(NamedTuple):
    tuning: Tuning
    draws: ChainDraws  # of the last window, by chain
    is_settled: bool
    efficiency: float = 0.0  # of the last two windows


def efficiency_of(draws: np.ndarray) -> float:
    """The least bulk or tail ESS of (coordinate, chain, draw), for each draw."""
    sizes = summarise_chains(draws)[:, [FIELDS.index("ess_bulk"), FIELDS.index("ess_tail")]]
    return float(np.fmin.reduce(sizes.ravel(), initial=math.inf) / draws[0].size)


def _rough_efficiency(points: np.ndarray) -> float:
    """The same of (chain, draw, coordinate), for a window that is too short for an ESS.

    It goes by the correlation of neighbouring draws, less what chance adds to the greatest. Chains
    that lie apart count, and a coordinate that never moved does not.
    """
    x = points - points.mean(axis=(0, 1))
    steps, variances = (np.diff(x, axis=1) ** 2).mean(axis=(0, 1)), (x**2).mean(axis=(0, 1))
    moved = variances > 0
    rho = min(float((1 - 0.5 * steps[moved] / variances[moved]).max(initial=0.0)), 1.0)
    chance = 2 * math.log(x.shape[2] + 1) * (1 - rho**2) / (x.shape[0] * x.shape[1])
    rho = min(max(rho - 0.5 * math.sqrt(chance), 0.0), 0.99)
    return (1 - rho) / (1 + rho)


def _is_stationary(statistics: np.ndarray) -> bool:
    """The log density does not drift, and the second half has no divergence."""
    early, late = np.array_split(statistics, 2, axis=1)
    if not late.size:
        return False
    drift = late[..., LOG_DENSITY].mean() - early[..., LOG_DENSITY].mean()
    return bool(abs(drift) <= late[..., LOG_DENSITY].std() and not late[..., DIVERGED].any())


def _window_sizes(total: int) -> Iterator[int]:
    size = WINDOW
    while total >= WINDOW:
        size = total if total < 2 * size else size
        yield size
        total, size = total - size, 2 * size


class Windows:
    """Runs the chains of a fit side by side, and adapts them to one mode at a time."""

    def __init__(
        self,
        density: Explorable,
        moves: Moves,
        chains: Sequence[Chain],
        driver: Driver,
        align: Align | None = None,
    ) -> None:
        self.align = align
        self.moves, self.density, self.chains, self.driver = moves, density, chains, driver
        self.target = moves.method.acceptance_target(len(moves.together))
        self.state = self.density.state(driver.own)
        self.max_kept = int(
            np.clip(MAX_KEPT_NUMBERS / len(chains) / (self.density.width + 1), 8, MAX_KEPT)
        )
        self.modes = np.empty((0, self.density.width))  # kept in the same parameterisation
        # Is shown each later window, or pilot run, that mixed slowly. It may end the warm-up.
        self.if_slow: Callable[[Windows, ChainDraws], None] | None = None

    def run(self, count: int, kept: int) -> ChainDraws:
        runs = self.driver.map(lambda chain: chain.advance(count, kept), self.chains)
        return ChainDraws(*map(np.array, zip(*runs, strict=True)))

    def _window(
        self, tuning: Tuning, count: int, kept: int, search: bool
    ) -> tuple[ChainDraws, Tuning]:
        def run(chain: Chain) -> ChainDraws:
            chain.tune([tuning], self.target, search)
            return chain.advance(count, min(kept, self.max_kept))

        window = ChainDraws(*map(np.array, zip(*self.driver.map(run, self.chains), strict=True)))
        return window, tuning._replace(step=median(chain.adapted_step for chain in self.chains))

    def adapt(self, tuning: Tuning, length: int, may_end: bool, recentre: bool) -> Adapted:
        """Adapt for `length` iterations or, if it `may_end`, until the chains mix as well as they
        can.
        """
        last = min(max(WINDOW, length // 10), length)
        short = SHORT_TRAJECTORY * max(self.density.coordinates.size / 30, 1.0) ** 0.25
        tuning, spent = self._brief_windows(tuning, length - last - WINDOW, short, recentre)
        left = length - spent
        search, has_ended, efficiency, steps = True, False, 0.0, math.inf
        for count in _window_sizes(left - last):
            window, tuning = self._window(tuning, count, count - count // 4, search)
            left, before, steps_before = left - count, tuning.metric, steps
            steps, efficiency = window.statistics[..., STEPS].mean(), self._mixing(window)
            is_quick = efficiency > QUICK_MIXING
            if recentre and count > WINDOW and (steps > short or not is_quick) and self.if_slow:
                self.if_slow(self, window)
            is_enough = is_quick and efficiency * count * len(self.chains) > MIN_EFFECTIVE_DRAWS
            has_ended = is_enough and (steps <= short or steps > SHORTER * steps_before)
            tuning = self._learn(window, tuning, recentre)
            # The step size is searched for afresh when it has far to go.
            change = abs(np.log(tuning.metric.scales / before.scales)).max(initial=0.0)
            search = not has_ended and change > math.log(2)
            search |= abs(window.statistics[..., ACCEPTANCE].mean() - self.target) > 0.15
            if has_ended and may_end:
                left = WINDOW
                break
        window, tuning = self._window(tuning, left, left, search)
        efficiency = (efficiency + self._mixing(window)) / 2
        return Adapted(tuning, window, has_ended and efficiency > SETTLED_MIXING, efficiency)

    def _brief_windows(
        self, tuning: Tuning, spare: int, short: float, recentre: bool
    ) -> tuple[Tuning, int]:
        """The tuning once trajectories are nearly `short`, and the `spare` iterations spent.

        The curvature at a mode may be nothing like that among the draws. A few of those mend the
        metric, where a whole window of long trajectories could cost as much as the run.
        """
        spent = 0
        while spent + BRIEF_WINDOW <= min(spare, 2 * WINDOW):
            window, stepped = self._window(tuning, BRIEF_WINDOW, BRIEF_WINDOW - 2, search=True)
            spent += BRIEF_WINDOW
            if window.statistics[..., STEPS].mean() <= 2 * short:
                break
            tuning = self._learn(window, stepped, recentre)
        return tuning, spent

    def _mixing(self, window: ChainDraws) -> float:
        """Effective draws for each draw, or none if the chains have yet to find their level."""
        if not _is_stationary(window.statistics):
            return 0.0
        return _rough_efficiency(window.points[..., : self.density.coordinates.size])

    def _learn(self, window: ChainDraws, tuning: Tuning, recentre: bool) -> Tuning:
        """Refit the non-centring and the metric to the draws of a window."""
        together, shape = self.moves.together, window.points.shape
        points = window.points.reshape(-1, shape[2])
        if recentre:
            both = np.vstack([points, self.modes]) if len(self.modes) else points
            moved = self.density.recentred(self.driver.own, both, points)
            points, self.modes = moved[: len(points)], moved[len(points) :]
            for chain, history in zip(self.chains, points.reshape(shape), strict=True):
                chain.point = history[-1]
        if self.moves.groups:
            self.remember(points)
        if not len(together):
            return tuning
        gradients = None
        if self.density.is_smooth or self.moves.method.kind != "metropolis":
            gradients = self.gradients(points).reshape(*shape[:2], -1)[..., together]
        positions = points.reshape(shape)[..., together]
        middle = points[-1].copy()
        middle[together] = positions.mean(axis=(0, 1))
        hessian = hessian_at(self.state, middle, together)
        scales, cost = tuning.metric.scales, self.density.cost
        metric = estimate(positions, gradients, scales, curvature=hessian, gradient_cost=cost)
        return tuning._replace(metric=metric)

    def work(self, run: ChainDraws) -> float:
        """The operations that a run of the default length would take, with draws like these."""
        gradients = run.statistics[..., GRADIENTS].mean() + 2
        iteration = gradients * self.density.cost + self.moves.work
        return float(len(self.chains) * CHAIN_DRAWS * iteration)

    def work_to_mix(self, run: ChainDraws) -> float:
        """The operations that as many effective draws would take."""
        return self.work(run) / efficiency_of(self.diagnosed(run))

    def diagnosed(self, run: ChainDraws) -> np.ndarray:
        """Some coordinates' draws, shaped (coordinate, chain, draw)."""
        coordinates, points = self.density.coordinates, run.points
        slots = coordinates.spread_over_sites(MAX_DIAGNOSED, coordinates.size)
        if self.align and points.size:  # so that no thinning is spent on switching labels
            points = self.align(points.reshape(-1, points.shape[2])).reshape(points.shape)
        return np.ascontiguousarray(points[..., slots].transpose(2, 0, 1))

    def remember(self, points: np.ndarray) -> None:
        for chain in self.chains:
            chain.remember(points)

    def gradients(self, points: np.ndarray) -> np.ndarray:
        def work(task: Task, rows: np.ndarray) -> np.ndarray:
            state = self.state if task is self.driver.own else self.density.state(task)
            return evaluate(state, rows, gradients=True).gradients

        return np.concatenate(self.driver.share(work, points, self.density.cost))
