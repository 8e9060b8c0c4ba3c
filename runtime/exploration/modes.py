"""The search for modes: local searches from many starts, for as long as they find new ones."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from foppl.runtime.driver import Driver
from foppl.runtime.exploration.laplace import is_above_rounding
from foppl.runtime.exploration.lbfgs import maximise
from foppl.runtime.exploration.paths import best_on_paths, spikes, towards_the_data
from foppl.runtime.jit.workspace import Task
from foppl.runtime.log_density import TRIES, Explorable, best_rows, candidate_values, evaluate
from foppl.runtime.mcmc.gaussian import Gaussian

# Work is in operations, of which a core does about 10¹⁰ a second. An ordinary fit takes some 30,000
# gradients, and one optimisation about 30.
GRADIENTS_A_START = 30
FIRST_WORK, MIN_STARTS = 3e6, 12  # for the first round, which is the only one if it finds one mode
SPARE_WORK, SPARE_GRADIENTS = 1e9, 10_000  # for all the rounds, whichever is more
NUDGE, NUDGED = 0.01, 8  # a step, and in how many coordinates it is tried at a maximum

# Under a symmetry: the copies of some points that are nearest to one another.
Align = Callable[[np.ndarray], np.ndarray]


def negligible(size: int) -> float:
    """Nats below the greatest at which a mode's estimated mass is surely too small to matter."""
    return 12.0 + size / 4


@dataclass
class Mode:
    point: np.ndarray
    value: float  # of the log density there
    hits: int = 1  # starts that led to it
    log_mass: float = 0.0  # up to a constant, and rough
    gaussian: Gaussian | None = None

    @property
    def greatest_log_mass(self) -> float:
        """If the density were as high all over the normal as it is at the point."""
        return self.value + (self.gaussian.log_determinant if self.gaussian else 0.0)


class ModeSearch:
    """Where the indicators are few, each combination of their values is a model of its own."""

    ends_at_maxima: ClassVar[bool]

    def __init__(self, density: Explorable, driver: Driver, align: Align | None = None) -> None:
        self.density, self.driver, self.task, self.align = density, driver, driver.own, align
        coordinates, self.held = density.coordinates, density.coordinates.held
        values = (np.arange(coordinates.least[s], coordinates.most[s] + 1) for s in self.held)
        self.models = np.array(list(itertools.product(*values)))
        self.state = density.state(self.task)
        self.modes: list[Mode] = []
        self.budget = max(SPARE_WORK, SPARE_GRADIENTS * density.cost)
        self.work, self.tried, self.failed = 0.0, 0, 0

    def search_from(self, starts: np.ndarray) -> bool:
        """Add to the modes. Gives whether more starts may find more."""
        raise NotImplementedError

    def with_mass(self) -> list[Mode]:
        """The modes that may matter, highest first."""
        raise NotImplementedError

    def run(self, known: Sequence[Mode] = ()) -> list[Mode]:
        """The modes that are `known` serve as starts, and give the settings."""
        density, size = self.density, self.density.coordinates.size
        starts = self._first_starts(known)
        settings = starts[0, size:]
        while self.search_from(self._possible(starts)):
            count = min(self.tried, int((self.budget / self.work - 1) * self.tried)) // 2
            if count < 2:
                break
            starts = density.with_settings(self.task, self._more_starts(count), settings)
        if 2 * self.failed > self.tried or not self.modes:
            points = best_on_paths(density, self.task)[None]
            points = self.align(points) if self.align else points
            self.modes += map(Mode, points, evaluate(self.state, points).values, [2])
        self.modes.sort(key=lambda mode: -mode.value)
        return self.with_mass()

    def _first_starts(self, known: Sequence[Mode]) -> np.ndarray:
        density, task, size = self.density, self.task, self.density.coordinates.size
        count = int(max(FIRST_WORK / (GRADIENTS_A_START * density.cost), MIN_STARTS))
        starts = density.starts(task, max(count, 2 * len(self.models)), tries=1)
        if known:
            starts = density.with_settings(task, starts, known[-1].point[size:])
            alike = (m.point for m in known if (m.point[size:] == starts[0, size:]).all())
            starts = np.vstack([starts, *alike])
        elif density.width > size:
            best = starts[evaluate(self.state, starts).values.argmax(), None]
            starts = density.with_settings(
                task, starts, density.recentred(task, best, best)[0, size:]
            )
        if not self.state.continuous:
            return starts
        others = towards_the_data(density, task, starts), spikes(density, task, starts[0])
        return np.vstack([starts, *others])

    def _more_starts(self, count: int) -> np.ndarray:
        """The best of several tries favours high places, and any possible one wide basins."""
        tries = self.density.candidates(self.task, count * TRIES)
        values = candidate_values(self.state, tries)
        self.work += len(tries) * self.density.cost
        possible_first = np.argsort(values == -np.inf, kind="stable")
        return np.vstack([tries[best_rows(values, count)], tries[possible_first[:count]]])

    def _possible(self, starts: np.ndarray) -> np.ndarray:
        self.tried += len(starts)
        starts[:, self.held] = np.resize(self.models, (len(starts), len(self.held)))
        return np.asarray(starts[evaluate(self.state, starts).values > -np.inf])

    def optimise(self, points: np.ndarray) -> np.ndarray:
        def work(task: Task, rows: np.ndarray) -> tuple[np.ndarray, int]:
            state = self.state if task is self.task else self.density.state(task)
            before = state.gradients
            return maximise(state, rows), state.gradients - before

        parts = self.driver.share(work, points, GRADIENTS_A_START * self.density.cost)
        self.driver.check()
        self.work += (1 + sum(gradients for _, gradients in parts)) * self.density.cost
        return np.concatenate([values for values, _ in parts])

    def are_maxima(self, points: np.ndarray, values: np.ndarray) -> np.ndarray:
        """In the neck of a funnel the optimiser stalls where a step in the scale would gain."""
        slots = self.density.coordinates.spread_over_sites(NUDGED, self.state.continuous)
        steps = NUDGE * np.array([-1, -0.5, 1, 0.5])
        offsets = np.zeros((len(slots), len(steps), points.shape[1]))
        offsets[np.arange(len(slots)), :, slots] = steps
        nearby = points[:, None, None] + offsets
        found = evaluate(self.state, nearby.reshape(-1, points.shape[1])).values
        self.work += len(found) * self.density.cost
        gains = found.reshape(nearby.shape[:-1]) - values[:, None, None]
        # A step that gains after a dip has only reached another maximum.
        gains_nothing = ((gains[..., ::2] < NUDGE) | (gains[..., 1::2] < 0)).all(axis=(1, 2))
        return np.asarray(gains_nothing & is_above_rounding(self.state, points, values))
