"""The search on a smooth density, where each start is optimised to a maximum."""

import numpy as np

from foppl.runtime.exploration.laplace import approximate
from foppl.runtime.exploration.modes import Mode, ModeSearch, negligible
from foppl.runtime.log_density import evaluate

ENOUGH_HITS = 20
MAX_MAXIMA = 48
SHALLOW = 0.5  # nats of a dip between two maxima that chains cross unaided
# Shares of the way from one maximum to another. The dip beside a narrow one is near it.
_BETWEEN = np.sin(np.linspace(0, np.pi / 2, 12)[1:-1, None]) ** 2


def coincide(points: np.ndarray, point: np.ndarray) -> np.ndarray:
    return np.asarray((abs(points - point) <= 1e-3 * abs(point) + 1e-4).all(axis=1))


class MaximaSearch(ModeSearch):
    ends_at_maxima = True

    def search_from(self, starts: np.ndarray) -> bool:
        known, values = max(len(self.modes), 1), self.optimise(starts)
        if self.align and (ended := values > -np.inf).any():
            aligned = self.align(starts[ended])  # which the settings move a little off a maximum
            values[ended], starts[ended] = self.optimise(aligned), aligned
        self.failed += int(np.isnan(values).sum())
        modes = []
        for model in self.models:
            own = (starts[:, self.held] == model).all(axis=1) & (values > -np.inf)
            before = [mode for mode in self.modes if (mode.point[self.held] == model).all()]
            modes += self._merged(before, starts[own], values[own])
        self.modes = modes
        if len(modes) > known or len(modes) >= MAX_MAXIMA:
            return True
        # Where few starts lead to a mode that matters, as few may lead to one that is still unseen.
        top = max((mode.value for mode in modes), default=0.0)
        least = top - negligible(self.density.coordinates.size)
        return len(modes) > 1 and min(m.hits for m in modes if m.value > least) < ENOUGH_HITS

    def _merged(self, modes: list[Mode], points: np.ndarray, values: np.ndarray) -> list[Mode]:
        """The highest maxima of one model, which may all be low only because it is wide. One that
        has no dip between it and another is not a mode of its own.
        """
        most = -(-MAX_MAXIMA // len(self.models))
        while len(values) and (len(modes) < most or values.max() > modes[most - 1].value):
            point, value = points[values.argmax()], float(values.max())
            same = coincide(points, point)
            points, values, hits = points[~same], values[~same], int(same.sum())
            if mode := self._joined_to(modes, point, value):
                mode.hits += hits
                if value > mode.value and self.are_maxima(point[None], np.array([value])):
                    mode.point, mode.value = point, value
            elif self.are_maxima(point[None], np.array([value])):
                modes.append(Mode(point, value, hits))
            else:
                self.failed += hits
            modes.sort(key=lambda mode: -mode.value)
        return modes[:most]

    def _joined_to(self, modes: list[Mode], point: np.ndarray, value: float) -> Mode | None:
        if not modes:
            return None
        others = np.array([mode.point for mode in modes])
        between = point + _BETWEEN * (others - point)[:, None]
        found = evaluate(self.state, between.reshape(-1, len(point))).values
        floors = np.minimum(value, [mode.value for mode in modes]) - SHALLOW
        is_joined = found.reshape(len(modes), -1).min(axis=1) > floors
        self.work += len(found) * self.density.cost
        return modes[is_joined.argmax()] if is_joined.any() else None

    def with_mass(self) -> list[Mode]:
        """By Laplace's approximation."""
        if len(self.modes) == 1:
            return self.modes
        for mode in self.modes:
            mode.gaussian, mode.log_mass = approximate(self.state, self.task.rng, mode.point)
        least = max(m.log_mass for m in self.modes) - negligible(self.density.coordinates.size)
        return [mode for mode in self.modes if mode.greatest_log_mass >= least]
