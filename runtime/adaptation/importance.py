"""A mixture of normals that follows a curved or branching posterior of few dimensions.

Chains that mix slowly have not seen all of the posterior, so a proposal that was fitted to their
draws would miss what they missed. This one is built by incremental mixture importance sampling
(Raftery and Bao 2010). It starts far wider than those draws, and each new component goes where the
importance weight is greatest, which is where a chain would stick longest.

Unlike there, a weight counts by its share of the variance, or a thin tail would be left out. And a
component's shape comes from the density, since too few draws fall on a narrow ridge to show it.
"""

import math

import numpy as np

from foppl.runtime.adaptation.windows import Windows
from foppl.runtime.exploration.laplace import hessian_at
from foppl.runtime.log_density import candidate_values
from foppl.runtime.mcmc.gaussian import Gaussian, GaussianMixture
from foppl.runtime.mcmc.metric import RIDGE
from foppl.runtime.settings import CHAIN_DRAWS

MAX_DIMENSIONS = 10  # where five bent pairs of them leave it barely efficient enough
WIDENINGS, WIDE_DRAWS = (1.0, 2.0, 4.0), 4000  # of the normal of the chains' draws, to start with
COMPONENTS, DRAWS = 128, 200  # that are added, and from each
REFITS = 2  # of a component, to its own draws
CLIPPED = 15  # so many of their greatest weights are made equal (Koblents and Míguez 2015)
REACH = 2.5  # of a component, in sds of the chains' draws
INFLATION = 2.0  # of its variance, so that its draws find where the posterior goes on
NEGLIGIBLE = 16.0  # nats below the greatest weight
STEPS = 16  # in one iteration of a chain
MIN_EFFICIENCY = 0.5 / STEPS  # effective draws for each proposal
MIXTURE_COST = 150_000  # of the mixture's density, in operations


def importance_work(windows: Windows) -> float:
    """Of fitting the proposal and using it in an ordinary run, in operations."""
    points = (1 + REFITS) * COMPONENTS * DRAWS + STEPS * CHAIN_DRAWS * len(windows.chains)
    return points * (windows.density.value_cost + MIXTURE_COST)


@np.errstate(all="ignore")
def importance_proposal(windows: Windows, points: np.ndarray) -> GaussianMixture | None:
    """From rows of the chains' points. None if it cannot serve, or would seldom be accepted."""
    coordinates = windows.density.coordinates
    # Under a symmetry it would cover only some labellings of each mode, and so misweigh the modes.
    if windows.align or not coordinates.continuous == coordinates.size <= MAX_DIMENSIONS:
        return None
    sds = points[:, : coordinates.size].std(axis=0)
    return _Fit(windows, points).run() if ((sds > 0) & (sds < 1e100)).all() else None


class _Fit:
    def __init__(self, windows: Windows, points: np.ndarray) -> None:
        self.windows, self.point, self.size = windows, points[0], windows.density.coordinates.size
        self.slots = np.arange(self.size)
        self.overall = _by_moments(points[:, self.slots], np.ones(len(points)))
        self.components = [self.overall.widened(factor) for factor in WIDENINGS]
        self.counts = [WIDE_DRAWS] * len(WIDENINGS)

    def run(self) -> GaussianMixture | None:
        drawn = map(self._drawn, self.components, self.counts)
        x, values = map(np.concatenate, zip(*drawn, strict=True))
        log_q = self._log_intensity(x)
        for _ in range(COMPONENTS):
            kept = values - log_q > (values - log_q).max() - NEGLIGIBLE
            if not kept.any():
                return None
            x, values, log_q = x[kept], values[kept], log_q[kept]
            squares = (((x - self.overall.mean) / self.overall.scales) ** 2).sum(axis=1)
            component = self._around(x[(values - log_q + np.log1p(squares)).argmax()])
            self.components.append(component)
            self.counts.append(DRAWS)
            new, new_values = self._drawn(component, DRAWS)
            log_q = np.logaddexp(log_q, component.log_density(x) + math.log(DRAWS))
            log_q = np.r_[log_q, self._log_intensity(new)]
            x, values = np.r_[x, new], np.r_[values, new_values]
        weights = np.exp(values - log_q - (values - log_q).max())
        if not weights.sum() ** 2 / (weights @ weights) > MIN_EFFICIENCY * COMPONENTS * DRAWS:
            return None
        return GaussianMixture(
            self.slots, self.components, np.ones(len(self.components)), steps=STEPS
        )

    def _log_intensity(self, x: np.ndarray) -> np.ndarray:
        """Of all the draws so far: their density times their number."""
        mixture = GaussianMixture(self.slots, self.components, self.counts)
        return np.asarray(mixture.log_density(x) + math.log(sum(self.counts)))

    def _drawn(self, normal: Gaussian, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Draws, and the posterior's log density at them."""
        self.windows.driver.check()
        points, rng = np.tile(self.point, (count, 1)), self.windows.driver.own.rng
        x = normal.mean + normal.coloured(rng.standard_normal((count, self.size)))
        points[:, self.slots] = x
        return x, candidate_values(self.windows.state, points)

    def _around(self, centre: np.ndarray) -> Gaussian:
        """A normal for the posterior times a window: from the curvature, and then by moments."""
        window, point = self.overall.widened(REACH).around(centre), self.point.copy()
        point[self.slots], axes = centre, self.overall.coloured(np.eye(self.size))
        hessian = axes @ hessian_at(self.windows.state, point, self.slots)(axes).T
        curvatures, vectors = np.linalg.eigh(np.nan_to_num(hessian, posinf=0.0, neginf=0.0))
        root = vectors.T @ axes * np.sqrt(INFLATION / (abs(curvatures) + REACH**-2))[:, None]
        normal = _with_covariance(centre, root.T @ root)
        for _ in range(REFITS):
            x, values = self._drawn(normal, DRAWS)
            log_weights = values + window.log_density(x) - normal.log_density(x)
            weights = np.exp(np.minimum(log_weights - np.sort(log_weights)[-CLIPPED], 0.0))
            if np.isfinite(weights).all():  # or else too few of the draws were possible
                normal = _by_moments(x, weights).widened(math.sqrt(INFLATION))
        return normal


def _by_moments(x: np.ndarray, weights: np.ndarray) -> Gaussian:
    mean = weights @ x / weights.sum()
    return _with_covariance(mean, (x - mean).T * weights @ (x - mean) / weights.sum())


def _with_covariance(mean: np.ndarray, covariance: np.ndarray) -> Gaussian:
    scales = np.sqrt(np.maximum(np.diag(covariance), 1e-200))
    variances, vectors = np.linalg.eigh(covariance / np.outer(scales, scales))
    return Gaussian(mean, scales, vectors.T, np.sqrt(np.maximum(variances, RIDGE)))
