"""Looking for the separated modes of a smooth density, by climbing from many starts."""

from typing import NamedTuple

import numpy as np

from foppl.runtime.driver import Driver
from foppl.runtime.engines.metric import Metric
from foppl.runtime.engines.smooth import SmoothEngine
from foppl.runtime.native.climbing import HISTORY, Climb, climb

STARTS = 20
FEWEST_STARTS = 4
MOST_STARTS = 160  # once there is more than one mode
STEPS_TO_SPEND = 2_000_000  # in one gradient from each start
MOST_ITERATIONS = 400
FAILURES_TO_GIVE_UP = 4
MOST_MODES = 24
NEGLIGIBLE_HEIGHT = 25.0  # in nats below the best
NEGLIGIBLE_MASS = 10.0
SHALLOW = 0.5  # a dip between two tops that chains cross unaided
_BETWEEN = np.array([0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98])[:, None]


class Mode(NamedTuple):
    point: np.ndarray
    height: float
    metric: Metric


class Scout:
    """The top of a density that has none, such as a spike, is never reached, and is no mode."""

    def __init__(self, engine: SmoothEngine, driver: Driver) -> None:
        self.engine, self.driver, self.task = engine, driver, driver.own
        size = engine.size
        self.climber = Climb(
            machine=engine.kernel.machine(self.task.rng),
            control=self.task.control,
            size=size,
            vectors=np.empty((4, size)),
            steps=np.empty((HISTORY, size)),
            changes=np.empty((HISTORY, size)),
            weights=np.empty((2, HISTORY)),
        )
        affordable = STEPS_TO_SPEND // (engine.kernel.plan.steps + size)
        self.starts = min(max(affordable, FEWEST_STARTS), STARTS)
        self.most_starts = min(max(affordable, self.starts), MOST_STARTS)
        self.tops: list[tuple[float, np.ndarray]] = []

    def modes(self) -> list[Mode]:
        """Those that may hold real mass, highest first."""
        engine, task = self.engine, self.task
        starts = engine.starts.find(task, self.starts, tries=3)
        if len(engine.centred):
            best = starts[engine.kernel.evaluate(task, starts).totals.argmax()]
            # With the frame alone changed, each centred latent starts near what its data suggest.
            starts[:, engine.target.size :] = engine.framed_at(task, best, best[None])[
                0, engine.target.size :
            ]
        self._climb_from(starts)
        tried = len(starts)
        while 1 < len(self.tops) <= MOST_MODES and tried < min(
            self.most_starts, 8 * len(self.tops) + 24
        ):
            more = engine.starts.find(task, self.starts, tries=2)
            more[:, engine.target.size :] = starts[0, engine.target.size :]
            self._climb_from(more)
            tried += len(more)
        modes = [
            Mode(point, height, engine.metric_at(task, point))
            for height, point in self.tops[: MOST_MODES + 1]
        ]
        masses = [mode.height + mode.metric.log_determinant for mode in modes]
        least = max(masses, default=0.0) - NEGLIGIBLE_MASS - engine.size / 4
        return [m for m, mass in zip(modes, masses, strict=True) if mass > least or m is modes[0]]

    def _climb_from(self, starts: np.ndarray) -> None:
        machine, failures = self.climber.machine, 0
        for start in starts:
            self.driver.check()
            machine.memory[: len(start)] = start
            if climb(self.climber, MOST_ITERATIONS):
                self._note(self.climber.height, machine.memory[: len(start)].copy())
            elif not self.tops and (failures := failures + 1) == FAILURES_TO_GIVE_UP:
                break
        self.engine.gradients_taken += self.climber.gradients
        self.climber.gradients = 0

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
        if (abs(a - b) <= 1e-3 * (abs(a) + abs(b)) + 1e-6).all():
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
