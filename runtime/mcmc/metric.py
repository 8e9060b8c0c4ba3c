"""The normal that best whitens a posterior, learnt from draws and their gradients.

The estimator is that of Seyboldt, Carlson and Carpenter (arXiv:2603.18845): a diagonal, and then a
low-rank term. Unlike there, when the draws are few for the dimension, that term's eigenvalues are
measured on draws that did not choose its directions. Those draws also give the directions only
roughly, which is of no use for a narrow ridge. So they are refined by block Lanczos on the Hessian.
"""

from collections.abc import Callable

import numpy as np

from foppl.runtime.mcmc.gaussian import Gaussian

NOTABLE = 1.5  # a direction is kept when its variance is off by this factor, and beyond chance
MAX_RANK = 64
MAX_DRAWS_FOR_DIRECTIONS = 300  # when there are more dimensions than that
RIDGE = 1e-13
DRAWS_A_DIMENSION = 4  # with fewer, some draws are held out
LANCZOS_BLOCK, LANCZOS_STEPS = 24, 5
# The operations of a leapfrog step for each coordinate, beside the gradient's, and for each
# direction there. Measured in 250 and 4,000 dimensions.
STEP_COST, DIRECTION_COST = 40, 8

Curvature = Callable[[np.ndarray], np.ndarray]  # minus the Hessian times each row


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("ij,ij->j", rows, rows))


def estimate(
    positions: np.ndarray,
    gradients: np.ndarray | None,
    fallback: np.ndarray,
    diagonal: bool = False,
    curvature: Curvature | None = None,
    gradient_cost: float | None = None,
) -> Gaussian:
    """Fit a metric to draws and gradients, which are shaped (chain, draw, coordinate).

    Without gradients it is the draws' covariance. A coordinate that never moved gets its scale from
    `fallback`. Given a gradient's cost in operations, only the directions that pay are kept.
    """
    centres, size = positions.mean(axis=1, keepdims=True), positions.shape[2]
    x = (positions - centres).reshape(-1, size)
    with np.errstate(all="ignore"):
        if gradients is None:
            scales = np.sqrt(_squares(x) / len(x))
        else:
            g = (gradients - gradients.mean(axis=1, keepdims=True)).reshape(-1, size)
            # A gradient that never changed, as on one side of a Laplace, has only its size to go
            # by.
            floor = 1e-3 * _squares(gradients.reshape(-1, size)) / len(x)
            scales = (_squares(x) / np.maximum(_squares(g), floor)) ** 0.25
        known = np.isfinite(scales) & (scales > 0)
    metric = Gaussian.diagonal(centres.mean(axis=(0, 1)), np.where(known, scales, fallback))
    enough = len(x) >= DRAWS_A_DIMENSION * size and size <= MAX_DRAWS_FOR_DIRECTIONS
    if diagonal or size < 2 or not known.all() or (gradients is None and not enough):
        return metric
    x = x / scales
    if gradients is None:
        variances, vectors = np.linalg.eigh(x.T @ x / len(x))
        directions, variances = vectors.T, np.maximum(variances, 1e-8)
    elif enough:
        directions, variances = _geometric_mean(x, g * scales, RIDGE)
    else:
        chosen = np.linspace(0, len(x) - 1, min(len(x), MAX_DRAWS_FOR_DIRECTIONS)).astype(int)
        scaled = (lambda rows: curvature(rows * scales) * scales) if curvature else None
        directions, variances = _cross_validated(x[chosen], g[chosen] * scales, scaled)
    logs = 0.5 * np.log(variances)
    unseen = 0.5 * np.log(NOTABLE) + 0.75 * np.sqrt(min(size / len(x), 0.2))
    kept = np.argsort(-abs(logs))[: min((abs(logs) > unseen).sum(), MAX_RANK)]
    if gradient_cost is not None:
        kept = kept[: _best_rank(logs[kept], unseen, gradient_cost / size)]
    return metric._replace(directions=directions[kept].copy(), factors=np.exp(logs[kept]))


def _best_rank(log_sds: np.ndarray, unseen: float, gradient_cost: float) -> int:
    """How many of the first directions make a trajectory cheapest. Others may be off by `unseen`.

    Its steps go as the widest sd that is left over the narrowest. So a few directions out of
    hundreds that are nearly as wide, as in a spatial field, cost more than they save.
    """
    widest, narrowest = (
        np.maximum.accumulate(np.append(side, unseen)[::-1])[::-1] for side in (log_sds, -log_sds)
    )
    costs = gradient_cost + STEP_COST + DIRECTION_COST * np.arange(len(log_sds) + 1)
    return int(np.argmin(np.log(costs) + widest + narrowest))


def estimate_densely(x: np.ndarray, g: np.ndarray, metric: Gaussian) -> Gaussian:
    """Fit a full-rank normal to rows of draws and gradients. For a normal posterior it is exact."""
    mean, mean_gradient, scales = x.mean(axis=0), g.mean(axis=0), metric.scales
    if len(x) >= DRAWS_A_DIMENSION * x.shape[1]:
        scaled = (x - mean) / scales, (g - mean_gradient) * scales
        directions, variances = _geometric_mean(*scaled, RIDGE)
        metric = Gaussian(mean, scales, directions.copy(), np.sqrt(variances))
    # The gradient has a mean of zero, so it serves as a control variate.
    return metric.around(mean + metric.coloured(metric.low_rank(mean_gradient * scales)))


def _geometric_mean(x: np.ndarray, g: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvectors (as rows) and eigenvalues of the Σ for which Σ cov(g) Σ = cov(x)."""
    cov_x, cov_g = x.T @ x, g.T @ g
    shrinkage = ridge * np.trace(cov_x) / len(cov_x) * np.eye(len(cov_x))
    root = np.linalg.cholesky(cov_x + shrinkage)
    values, vectors = np.linalg.eigh(root.T @ (cov_g + shrinkage) @ root)
    half = root @ vectors * np.maximum(values, RIDGE**2 * values[-1]) ** -0.25
    variances, directions = np.linalg.eigh(half @ half.T)
    return directions.T, np.maximum(variances, RIDGE)


def _cross_validated(
    x: np.ndarray, g: np.ndarray, curvature: Curvature | None
) -> tuple[np.ndarray, np.ndarray]:
    """Directions from two thirds of the draws, with their variances in the other third."""
    split = 2 * len(x) // 3
    seen = np.vstack([x[:split], g[:split]])
    basis = orthonormal(seen) if len(seen) < x.shape[1] else np.eye(x.shape[1])
    directions, fitted = _geometric_mean(x[:split] @ basis.T, g[:split] @ basis.T, 1e-3)
    candidates = [(directions @ basis, fitted)]
    if curvature:
        most_notable = np.argsort(-abs(np.log(fitted)))[:LANCZOS_BLOCK]
        candidates += _lanczos(directions[most_notable] @ basis, curvature)
    measured = [_measured(*candidate, x[split:], g[split:]) for candidate in candidates]
    # By how much each would lower the Fisher divergence from a standard normal.
    return max(measured, key=lambda found: (found[1] + 1 / found[1] - 2).sum())


def _measured(
    directions: np.ndarray, expected: np.ndarray, x: np.ndarray, g: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The directions with their variances, or 1 where that is not on the side that was expected."""
    found = np.sqrt((_squares(x @ directions.T) + RIDGE) / (_squares(g @ directions.T) + RIDGE))
    return directions, np.where((expected > 1) == (found > 1), found, 1.0)


def _lanczos(start: np.ndarray, curvature: Curvature) -> list[tuple[np.ndarray, np.ndarray]]:
    """The Ritz vectors, and the variances that the curvature gives them, if it is finite."""
    basis, products, block = start[:0], start[:0], start
    for _ in range(LANCZOS_STEPS):
        for _ in range(2):  # once loses orthogonality to rounding
            block = orthonormal(block - block @ basis.T @ basis)
        basis, block = np.vstack([basis, block]), curvature(block)
        products = np.vstack([products, block])
        if not abs(block).max(initial=0.0) < 1 / RIDGE**2:
            return []
    values, vectors = np.linalg.eigh(basis @ products.T + products @ basis.T)
    return [(vectors.T @ basis, 2 / np.maximum(values, RIDGE))]


def orthonormal(rows: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the span of some rows."""
    values, vectors = np.linalg.eigh(rows @ rows.T)
    spanning = values > 1e-10 * values.max(initial=RIDGE)
    return np.asarray((vectors[:, spanning] / np.sqrt(values[spanning])).T @ rows)
