"""Fitting a transport map by least squares, so that its log density follows the posterior's.

Unlike maximum likelihood, that has no sampling error if the map can match the posterior, so a few
hundred points are enough. After warm-up's draws, they come from the map so far, and need only the
density's value.
"""

from collections.abc import Callable, Iterator

import numpy as np

from foppl.runtime.mcmc.transport import Transport

POINTS = 100  # that a round adds, and one more for each parameter
SPREAD, MAX_STRETCH = 0.7, 5.0  # of all their coordinates, over √dimensions, and of one of them
MAX_WEIGHT, MIN_WEIGHT = 3.0, 1e-3  # of a point, where a draw from the posterior has 1
MAX_EMPHASIS = 3.0  # in nats, on where the map's density is below the posterior's
DAMPING, RIDGE = 1.0, 1e-12  # the second is for when the first is lost to rounding
MAX_HALVINGS = 4

LogDensities = Callable[[np.ndarray], np.ndarray]  # the posterior's, at each row


def improvements(
    transport: Transport,
    x: np.ndarray,
    values: np.ndarray,
    log_density: LogDensities,
    rng: np.random.Generator,
) -> Iterator[Transport]:
    """The map after each round, without end. `x` has draws, and `values` their log densities."""
    weights = np.ones(len(x))
    transport = _gauss_newton(transport, x, values, weights)
    while True:
        yield (transport := _gauss_newton(transport, x, values, weights))
        more, log_proposals = _overdispersed(transport, rng)
        found = log_density(more)
        # The square roots of their importance weights, which favours the tails.
        logs = found - log_proposals
        shares = np.exp(0.5 * (logs - logs.max()))
        shares = np.minimum(shares / shares.mean(), MAX_WEIGHT)
        kept = shares > MIN_WEIGHT
        x, values = np.vstack([x, more[kept]]), np.append(values, found[kept])
        weights = np.append(weights, shares[kept])


def _overdispersed(transport: Transport, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Points that reach the tails, and their log density up to a constant."""
    count, size = POINTS + transport.parameters, len(transport.centre)
    noise, stretches = rng.standard_normal((count, size)), MAX_STRETCH ** rng.random(count)
    u = noise * (1 + SPREAD / size**0.5)
    u[np.arange(count), np.arange(count) % size] *= stretches
    x, log_determinants = transport.points(u)
    return x, log_determinants - np.log(stretches) - 0.5 * (noise**2).sum(axis=1)


def _gauss_newton(
    transport: Transport, x: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> Transport:
    """One step. The posterior's integral is unknown, so the residuals are taken less their mean."""
    log_densities, slopes = transport.log_density(x, derive=True)
    residuals = values - log_densities
    excess = residuals - weights @ residuals / weights.sum()
    weights = weights * np.exp(np.clip(0.5 * excess, -MAX_EMPHASIS, MAX_EMPHASIS))
    shares, roots = weights / weights.sum(), np.sqrt(weights)

    def variance(rows: np.ndarray) -> float:
        return float(shares @ (rows - shares @ rows) ** 2)

    slopes -= shares @ slopes
    slopes *= roots[:, None]
    squares = slopes.T @ slopes
    squares += np.diag(DAMPING + RIDGE * squares.diagonal())
    step = np.linalg.solve(squares, (roots * residuals) @ slopes)
    before = variance(residuals)
    for halvings in range(MAX_HALVINGS):
        moved = transport.moved(step / 2**halvings)
        if variance(values - moved.log_density(x)[0]) < before:
            return moved
    return transport
