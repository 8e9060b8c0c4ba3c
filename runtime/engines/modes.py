"""Looking for the separated modes of a smooth density, by climbing from many starts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from foppl.runtime.driver import Driver
from foppl.runtime.engines.metric import Metric
from foppl.runtime.engines.smooth import SmoothEngine
from foppl.runtime.native.climbing import HISTORY, Climb, climb
from foppl.runtime.native.machine import Task

FEWEST_STARTS = 4
USUAL_STARTS = 20
MOST_STARTS = 240
STEPS_FOR_USUAL_STARTS = 2_000_000  # the most in one gradient from each of them
STEPS_TO_SPEND = 150_000  # on further starts: under a millisecond, unless modes are likely
MOST_ITERATIONS = 400
USUAL_CLIMB = 50  # gradients
MOST_MODES = 24
NEGLIGIBLE_HEIGHT = 25.0  # in nats below the best
NEGLIGIBLE_MASS = 10.0
SHALLOW = 0.5  # a dip between two tops that chains cross unaided
_BETWEEN = np.array([0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98])[:, None]


@dataclass
class Mode:
    point: np.ndarray
    height: float
    measure: Callable[[], Metric]  # costly, and often not needed

    @cached_property
    def metric(self) -> Metric:
        return self.measure()


def _coincide(points: np.ndarray, top: np.ndarray) -> np.ndarray:
    return np.asarray((abs(points - top) <= 1e-3 * abs(top) + 1e-4).all(axis=-1))


class Scout:
    """The top of a density that has none, such as a spike, is never reached, and is no mode."""

    def __init__(self, engine: SmoothEngine, driver: Driver) -> None:
        self.engine, self.driver, self.task = engine, driver, driver.own
        size, self.gradients = engine.size, 0
        self.cost = engine.kernel.plan.steps + size + 30
        self.usual = min(max(STEPS_FOR_USUAL_STARTS // self.cost, FEWEST_STARTS), USUAL_STARTS)
        self.tops: list[tuple[float, np.ndarray]] = []

    def _wanted(self, tried: int) -> int:
        """How many starts to try in all, by what has been found so far."""
        if not self.tops or len(self.tops) > MOST_MODES:
            return tried
        likely = len(self.tops) > 1 or self.engine.target.summed
        budget = STEPS_TO_SPEND * (10 if likely else 1) / self.cost
        affordable = budget * tried / (self.gradients + 1)
        return int(min(max(affordable, self.usual * (0.6 + 0.4 * len(self.tops))), MOST_STARTS))

    def modes(self) -> list[Mode]:
        """Those that may hold real mass, highest first."""
        engine, task, size = self.engine, self.task, self.engine.target.size
        starts = engine.starts.find(task, FEWEST_STARTS, tries=8)
        frame = starts[0, size:]
        if len(engine.centred):
            # With the frame alone changed, each centred latent starts near what its data suggest.
            best = starts[engine.kernel.evaluate(task, starts).totals.argmax()]
            frame = engine.framed_at(self.driver, best, best[None])[0, size:]
        tried = 0
        while len(starts):
            starts[:, size:], tried = frame, tried + len(starts)
            self._climb_from(starts)
            # The best of several tries would favour wide basins over narrow ones.
            more = min(
                self._wanted(tried) - tried,
                MOST_STARTS if tried > FEWEST_STARTS else 2 * self.usual,
            )
            starts = engine.starts.find(task, more, tries=1) if more > 2 else starts[:0]
        engine.gradients_taken += self.gradients
        modes = [
            Mode(point, height, partial(engine.metric_at, self.driver, point))
            for height, point in self.tops[: MOST_MODES + 1]
        ]
        if len(modes) < 2:
            return modes
        masses = [mode.height + mode.metric.log_determinant for mode in modes]
        least = max(masses) - NEGLIGIBLE_MASS - engine.size / 4
        return [m for m, mass in zip(modes, masses, strict=True) if mass > least or m is modes[0]]

    def _climb(self, task: Task, points: np.ndarray) -> tuple[np.ndarray, int]:
        """In place. Gives the heights reached, and the gradients taken."""
        size, heights = self.engine.size, np.empty(len(points))
        climber = Climb(
            machine=self.engine.kernel.machine(task.rng),
            control=task.control,
            size=size,
            vectors=np.empty((4, size)),
            steps=np.empty((HISTORY, size)),
            changes=np.empty((HISTORY, size)),
            weights=np.empty((2, HISTORY)),
        )
        climb(climber, MOST_ITERATIONS, points, len(points), heights)
        return heights, climber.gradients

    def _climb_from(self, points: np.ndarray) -> None:
        parts = self.driver.share(self._climb, points, USUAL_CLIMB * self.engine.kernel.plan.work)
        heights = np.concatenate([heights for heights, _ in parts])
        self.gradients += sum(gradients for _, gradients in parts)
        self.driver.check()
        while (height := heights.max()) > (
            self.tops[0][0] - NEGLIGIBLE_HEIGHT if self.tops else -np.inf
        ):
            top = points[heights.argmax()]
            self._note(float(height), top)
            heights[_coincide(points, top)] = -np.inf

    def _note(self, height: float, point: np.ndarray) -> None:
        for number, (other_height, other) in enumerate(self.tops):
            if self._joined(point, other, min(height, other_height)):
                if height > other_height:
                    self.tops[number] = height, point
                break
        else:
            self.tops.append((height, point))
        self.tops.sort(key=lambda top: -top[0])
        self.tops = [top for top in self.tops if top[0] > self.tops[0][0] - NEGLIGIBLE_HEIGHT]

    def _joined(self, a: np.ndarray, b: np.ndarray, lower: float) -> bool:
        if _coincide(a, b):
            return True
        self.engine.gradients_taken += len(_BETWEEN)
        between = self.engine.kernel.evaluate(self.task, a + _BETWEEN * (b - a)).totals
        return bool(between.min() > lower - SHALLOW)


def swapped_labels(engine: SmoothEngine, driver: Driver, modes: list[Mode]) -> str | None:
    """If the highest modes are as high as one another and trade values: a site that they trade
    in.
    """
    if len(modes) < 2 or abs(modes[0].height - modes[1].height) > 1e-3 + 0.5 * bool(
        len(engine.centred)
    ):
        return None
    values = engine.report.evaluate(
        driver.own, np.array([mode.point for mode in modes[:2]])
    ).outputs
    names = [(v, name) for v in engine.model.graph.latents for name in v.row_names()]
    kept = [row for row, (vertex, _) in enumerate(names) if vertex in engine.target.slots][:500]
    a, b = values[:, engine.layout.columns[kept]]
    gaps = abs(a[:, None] - b[None, :])
    taken_over = (gaps < 0.02 * gaps.diagonal()[:, None]) & (gaps.diagonal() > 1e-3 * abs(a).max())[
        :, None
    ]
    moved = np.flatnonzero(taken_over.any(axis=1) & taken_over.any(axis=0))
    return names[kept[moved[0]]][0].site.name if len(moved) > 1 else None
