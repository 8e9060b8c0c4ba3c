"""A mixture of normals that follows a curved or branching posterior of few dimensions.

Chains seldom enter a narrow branch, so a proposal that was fitted to their draws would miss what
they missed. This one is built by incremental mixture importance sampling (Raftery and Bao 2010).
It starts far wider than those draws, and each new component goes where the importance weight is
greatest, which is where a chain would stick longest.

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

MAX_DIMENSIONS = 10  # where five bent pairs of them leave it barely efficient enough
WIDENINGS, WIDE_DRAWS = (1.0, 2.0, 4.0), 8000  # of the normal of the chains' draws, to start with
MAX_COMPONENTS = 131  # the wide ones included
DRAWS = 200  # from each component that is added
MAX_SHARE = 0.003  # of the variance; while a draw has more, some part is not covered
PATIENCE = 16  # components more, since any of them may find where a ridge goes on
REFITS = 2  # of a component, to its own draws
CLIPPED = 15  # so many of their greatest weights are made equal (Koblents and Míguez 2015)
REACH = 2.5  # of a component, in sds of the posterior
INFLATION = 2.0  # of its variance, so that its draws find where the posterior goes on
NEGLIGIBLE = 16.0  # nats below the greatest weight
# A chain stays about w steps where the importance weight is w. These are for the mean of that.
GOOD_STAY, MAX_STAY = 4.0, 32.0
STEPS_A_STAY, MAX_STEPS = 2, 16  # in one iteration of a chain


def can_serve(windows: Windows) -> bool:
    """Under a symmetry it would cover only some labellings of each mode, and misweigh the modes."""
    coordinates = windows.density.coordinates
    return not windows.align and coordinates.continuous == coordinates.size <= MAX_DIMENSIONS


@np.errstate(all="ignore")
def importance_proposal(windows: Windows, points: np.ndarray) -> GaussianMixture | None:
    """From rows of the chains' points. None if it would seldom be accepted."""
    sds = points[:, : windows.density.coordinates.size].std(axis=0)
    return _Fit(windows, points).run() if ((sds > 0) & (sds < 1e100)).all() else None


class _Fit:
    def __init__(self, windows: Windows, points: np.ndarray) -> None:
        self.windows, self.point, self.size = windows, points[0], windows.density.coordinates.size
        self.slots = np.arange(self.size)
        self.overall = _by_moments(points[:, self.slots], np.ones(len(points)))
        self.components = [self.overall.widened(factor) for factor in WIDENINGS]

    def run(self) -> GaussianMixture | None:
        drawn = (self._drawn(component, WIDE_DRAWS) for component in self.components)
        x, values = map(np.concatenate, zip(*drawn, strict=True))
        wide, added = self._log_sums(x)
        good = 0  # rounds in a row in which the mixture seemed good enough
        while True:
            log_intensity = np.logaddexp(wide + math.log(WIDE_DRAWS), added + math.log(DRAWS))
            log_weights = values - log_intensity
            kept = log_weights > log_weights.max() - NEGLIGIBLE
            if not kept.any():
                return None
            x, values, wide, added = x[kept], values[kept], wide[kept], added[kept]
            log_evidence, count = np.logaddexp.reduce(log_weights[kept]), len(self.components)
            weights = np.exp(log_weights[kept] - log_evidence)
            stay = weights @ np.exp(values - log_evidence - np.logaddexp(wide, added)) * count
            squares = 1 + (((x - self.overall.mean) / self.overall.scales) ** 2).sum(axis=1)
            shares = weights * squares
            is_covered = shares.max() < MAX_SHARE * shares.sum()
            good = good + 1 if is_covered and (good or stay < GOOD_STAY) else 0
            if count == MAX_COMPONENTS or good > PATIENCE:
                break
            if is_covered:  # the weights now show the spread better than the chains did
                self.overall = _by_moments(x, weights)
            if good:  # a part that no draw has found is likely to be far out
                shares *= squares**2
            component = self._around(x[shares.argmax()])
            self.components.append(component)
            new, new_values = self._drawn(component, DRAWS)
            new_wide, new_added = self._log_sums(new)
            added = np.r_[np.logaddexp(added, component.log_density(x)), new_added]
            x, values, wide = np.r_[x, new], np.r_[values, new_values], np.r_[wide, new_wide]
        if not stay < MAX_STAY:
            return None
        steps = min(math.ceil(STEPS_A_STAY * stay), MAX_STEPS)
        return GaussianMixture(self.slots, self.components, np.ones(count), steps=steps)

    def _log_sums(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the densities of the wide components, and of those that were added."""
        logs = np.array([component.log_density(x) for component in self.components])
        wide, added = (np.logaddexp.reduce(part) for part in np.split(logs, [len(WIDENINGS)]))
        return wide, added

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
