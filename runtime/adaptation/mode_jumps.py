"""What warm-up saw of each mode, and the proposal that jumps between them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from foppl.runtime.adaptation.windows import Adapted, Windows
from foppl.runtime.mcmc.composition import LOG_DENSITY
from foppl.runtime.mcmc.gaussian import UNIFORM_SD, Gaussian, GaussianMixture
from foppl.runtime.mcmc.metric import estimate

# A region reaches twice as far as the middle 90% of its draws, which for a normal is 3.3 sds. The
# rest may be a short visit to another mode.
QUANTILES = (0.05, 0.95)
# Two regions are one if no coordinate's centres are so many sds apart, or its sds that many times.
SAME_CENTRE, SAME_SCALE = 2.0, 4.0
# A jump moves a coordinate if the modes differ in it by more than their few draws can explain.
SHIFT, SCALING = 0.4, 1.4
MAX_JUMPS = 8  # after each iteration


class Region:
    """The neighbourhood of a mode, by the draws of the chains that adapted to it."""

    def __init__(
        self, windows: Windows, adapted: Adapted, kept: np.ndarray | slice = slice(None)
    ) -> None:
        points, statistics = adapted.draws
        self.windows, self.adapted, self.hits = windows, adapted, 0  # starts that led to it
        self.was_sampled = True  # or else its draws are from a normal
        self.points = points.reshape(-1, points.shape[2])[kept]
        self._values = statistics[:, -points.shape[1] :, LOG_DENSITY].ravel()[kept]
        self._x = np.clip(self.points[:, : windows.density.coordinates.size], -1e100, 1e100)
        self._is_discrete = np.arange(self._x.shape[1]) >= windows.density.coordinates.continuous

    @cached_property
    def mean(self) -> np.ndarray:
        return np.asarray(self._x.mean(axis=0))

    @cached_property
    def sd(self) -> np.ndarray:
        least = np.where(self._is_discrete, UNIFORM_SD, 1e-100)
        return np.asarray(np.hypot(self._x.std(axis=0), least))

    @property
    def varies(self) -> np.ndarray:
        return np.asarray(np.ptp(self._x, axis=0) > 0)

    @cached_property
    def log_mass(self) -> float:
        """Up to a constant: the mean log density, plus the entropy of a normal."""
        by_gibbs = np.log(self.sd[self.windows.moves.singles]).sum()
        return float(self._values.mean() + self.adapted.tuning.metric.log_determinant + by_gibbs)

    def beyond(self, points: np.ndarray) -> np.ndarray:
        """How far each coordinate of each point is out of its reach, in units of that."""
        low, high = np.quantile(self._x, QUANTILES, axis=0)
        reach = np.maximum(high - low, np.where(self._is_discrete, 0.5, 1e-100))
        return np.asarray(np.maximum(abs(points[:, : len(low)] - (low + high) / 2) / reach - 1, 0))

    def coincides_with(self, other: "Region") -> bool:
        sds = np.minimum(self.sd, other.sd)
        alike = np.maximum(self.sd, other.sd) < SAME_SCALE * sds
        return bool((alike & (abs(self.mean - other.mean) < SAME_CENTRE * sds)).all())

    def component(self, slots: np.ndarray) -> Gaussian:
        """Gradients make the estimate far more precise, where there are any."""
        density = self.windows.density
        reals, whole = np.split(slots, [np.searchsorted(slots, density.coordinates.continuous)])
        gaussian, gradients = Gaussian.standard(0), None
        if len(reals):
            if density.is_smooth:
                gradients = self.windows.gradients(self.points)[None, :, reals]
            gaussian = estimate(self.points[None, :, reals], gradients, self.sd[reals])
        gaussian = gaussian.embedded(np.arange(len(reals)), len(slots))
        gaussian.mean[len(reals) :] = self.mean[whole] + 0.5
        gaussian.scales[len(reals) :] = self.sd[whole]
        return gaussian


def jump_proposal(regions: Sequence[Region]) -> GaussianMixture:
    means, sds = np.array([r.mean for r in regions]), np.array([r.sd for r in regions])
    narrowest = sds.min(axis=0)
    differs = (np.ptp(means, axis=0) > SHIFT * narrowest) | (sds.max(axis=0) > SCALING * narrowest)
    slots = np.flatnonzero(differs)
    log_masses = np.array([region.log_mass for region in regions])
    masses = np.exp(log_masses - log_masses.max())
    # The masses are rough, so half the weight is shared out equally.
    weights = masses / masses.sum() + 1 / len(regions)
    components = [region.component(slots) for region in regions]
    return GaussianMixture(slots, components, weights, 1.0, min(len(regions) + 2, MAX_JUMPS))
