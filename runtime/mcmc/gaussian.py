"""Normal distributions and their mixtures, as Python fits them and hands them to the chains."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foppl.runtime.mcmc.mixture import Proposal
from foppl.runtime.mcmc.normal import NativeNormal

UNIFORM_SD = 12**-0.5  # of the unit interval that a whole number stands for


class Gaussian(NamedTuple):
    """x = mean + L u, where L = diag(scales) (I + directionsᵀ diag(factors - 1) directions)."""

    mean: np.ndarray
    scales: np.ndarray
    directions: np.ndarray
    factors: np.ndarray

    @classmethod
    def diagonal(cls, mean: np.ndarray, scales: np.ndarray) -> "Gaussian":
        return cls(mean, scales, np.empty((0, len(scales))), np.empty(0))

    @classmethod
    def standard(cls, size: int) -> "Gaussian":
        return cls.diagonal(np.zeros(size), np.ones(size))

    def around(self, mean: np.ndarray) -> "Gaussian":
        return self._replace(mean=mean.copy())

    def widened(self, factor: float) -> "Gaussian":
        return self._replace(scales=factor * self.scales)

    def embedded(self, slots: np.ndarray, size: int) -> "Gaussian":
        """Among more coordinates, in which it has a scale of zero."""
        if len(slots) == size:
            return self
        rows = np.zeros((2 + len(self.factors), size))
        rows[:, slots] = np.vstack([self.mean, self.scales, self.directions])
        return Gaussian(rows[0], rows[1], rows[2:], self.factors)

    def low_rank(self, rows: np.ndarray, power: int = 1) -> np.ndarray:
        amounts = self.factors**power - 1
        return np.asarray(rows + (rows @ self.directions.T * amounts) @ self.directions)

    def coloured(self, rows: np.ndarray) -> np.ndarray:
        """L times each row."""
        return np.asarray(self.low_rank(rows) * self.scales)

    def whitened(self, rows: np.ndarray) -> np.ndarray:
        return self.low_rank((rows - self.mean) / self.scales, -1)

    @property
    def log_determinant(self) -> float:
        """Of L, in the coordinates that it moves."""
        return float(np.log(self.scales[self.scales > 0]).sum() + np.log(self.factors).sum())

    def log_density(self, rows: np.ndarray) -> np.ndarray:
        constant = self.log_determinant + 0.5 * len(self.mean) * np.log(2 * np.pi)
        return np.asarray(-0.5 * (self.whitened(rows) ** 2).sum(axis=-1) - constant)

    def native(self) -> NativeNormal:
        return NativeNormal(
            size=len(self.mean),
            mean=np.ascontiguousarray(self.mean),
            scales=np.ascontiguousarray(self.scales),
            rank=len(self.factors),
            directions=np.ascontiguousarray(self.directions),
            forward=self.factors - 1,
            inverse=1 / self.factors - 1,
            log_determinant=self.log_determinant,
        )


class GaussianMixture:
    """A proposal for some coordinates, as `mixture_transition` makes it."""

    def __init__(
        self,
        slots: Sequence[int] | np.ndarray,
        components: Sequence[Gaussian],
        weights: Sequence[float] | np.ndarray,
        correlation: float = 0.0,
        steps: int = 1,
        is_extra: bool = False,
    ) -> None:
        """If it `is_extra`, trajectories move its coordinates too."""
        self.slots, self.components = np.array(slots, np.int64), components
        self.weights = np.asarray(weights) / np.sum(weights)
        self.correlation, self.steps, self.is_extra = correlation, steps, is_extra
        self._components = [component.native() for component in components]

    def log_density(self, rows: np.ndarray) -> np.ndarray:
        logs = [component.log_density(rows) for component in self.components]
        return np.asarray(np.logaddexp.reduce(np.transpose(logs) + np.log(self.weights), axis=1))

    def native(self, block: int) -> Proposal:
        """For one chain."""
        size, count = len(self.slots), len(self.components)
        here, there = np.full((2, size + count + count * size), np.nan)
        log_determinants = [component.log_determinant for component in self._components]
        return Proposal(
            size=size,
            slots=self.slots,
            block=block,
            count=count,
            components=self._components,
            weights=self.weights,
            log_peaks=np.log(self.weights) - log_determinants,
            correlation=self.correlation,
            steps=self.steps,
            here=here,
            there=there,
        )
