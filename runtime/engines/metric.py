"""The metric of a Hamiltonian chain, learnt from draws and their gradients.

The estimator is that of Seyboldt, Carlson and Carpenter (arXiv:2603.18845): a diagonal, and then a
few stretched directions. Unlike there, when the draws are few for the dimension, the stretches are
measured on draws that did not choose the directions.
"""

from dataclasses import dataclass

import numpy as np

NOTABLE = 2.0  # a direction is kept when its variance is off by this factor
MOST_DIRECTIONS = 48
RIDGE = 1e-12
DRAWS_A_DIMENSION = 4  # with fewer, some draws are held out


@dataclass(frozen=True)
class Metric:
    """L = diag(scales) (I + directionsᵀ diag(factors - 1) directions) whitens the posterior."""

    scales: np.ndarray
    directions: np.ndarray
    factors: np.ndarray

    @classmethod
    def diagonal(cls, scales: np.ndarray) -> "Metric":
        return cls(scales, np.empty((0, len(scales))), np.empty(0))

    def _stretched(self, rows: np.ndarray, factors: np.ndarray) -> np.ndarray:
        if not len(factors):
            return rows
        return np.asarray(rows + (rows @ self.directions.T * (factors - 1)) @ self.directions)

    def gradients(self, forces: np.ndarray) -> np.ndarray:
        return np.asarray(self._stretched(forces, 1 / self.factors) / self.scales)

    def whitened(self, offsets: np.ndarray) -> np.ndarray:
        return self._stretched(offsets / self.scales, 1 / self.factors)


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("ij,ij->j", rows, rows))


def estimate(
    positions: np.ndarray, gradients: np.ndarray, previous: Metric, low_rank: bool
) -> Metric:
    x, g = positions - positions.mean(axis=0), gradients - gradients.mean(axis=0)
    with np.errstate(all="ignore"):
        # A gradient that never changed, as on one side of a Laplace, gives no scale but its size.
        floor = 1e-3 * _squares(gradients) / len(x)
        scales = (_squares(x) / np.maximum(_squares(g), floor)) ** 0.25
        known = np.isfinite(scales) & (scales > 0)
        scales = np.where(known, scales, previous.scales)
        x, g = x / scales, g * scales
    if not (low_rank and known.all() and len(scales) > 1):
        return Metric.diagonal(scales)
    if len(x) >= DRAWS_A_DIMENSION * len(scales):
        directions, variances = _geometric_mean(x, g, RIDGE)
    else:
        directions, variances = _cross_validated(x, g)
    sizes = abs(np.log(variances))
    kept = np.argsort(-sizes)[: min(int((sizes > np.log(NOTABLE)).sum()), MOST_DIRECTIONS)]
    return Metric(scales, np.ascontiguousarray(directions[kept]), np.sqrt(variances[kept]))


def _geometric_mean(x: np.ndarray, g: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvectors (as rows) and eigenvalues of the Σ for which Σ cov(g) Σ = cov(x)."""
    cov_x, cov_g = x.T @ x, g.T @ g
    shrinkage = ridge * np.trace(cov_x) / len(cov_x) * np.eye(len(cov_x))
    root = np.linalg.cholesky(cov_x + shrinkage)
    values, vectors = np.linalg.eigh(root.T @ (cov_g + shrinkage) @ root)
    half = root @ vectors * np.maximum(values, RIDGE**2 * values[-1]) ** -0.25
    variances, directions = np.linalg.eigh(half @ half.T)
    return directions.T, np.maximum(variances, RIDGE)


def _cross_validated(x: np.ndarray, g: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    split = 2 * len(x) // 3
    seen = np.vstack([x[:split], g[:split]])
    if len(seen) < x.shape[1]:
        values, vectors = np.linalg.eigh(seen @ seen.T)
        spanning = values > 1e-10 * values[-1]
        basis = (vectors[:, spanning] / np.sqrt(values[spanning])).T @ seen
    else:
        basis = np.eye(x.shape[1])
    directions, fitted = _geometric_mean(x[:split] @ basis.T, g[:split] @ basis.T, 1e-3)
    directions = directions @ basis
    held_x, held_g = x[split:] @ directions.T, g[split:] @ directions.T
    measured = np.sqrt((_squares(held_x) + RIDGE) / (_squares(held_g) + RIDGE))
    return directions, np.where((fitted > 1) == (measured > 1), measured, 1.0)
