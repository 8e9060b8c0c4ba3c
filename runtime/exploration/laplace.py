"""A normal from the curvature at a point, measured by gradients nearby."""

import numpy as np

from foppl.runtime.log_density import evaluate
from foppl.runtime.mcmc.gaussian import Gaussian
from foppl.runtime.mcmc.metric import DRAWS_A_DIMENSION, Curvature, estimate
from foppl.runtime.state import State

MAX_PROBES = 64
NEAR = 1e-5  # in the coordinates' own units, while their scales are unknown
NEAR_IN_SDS = 1e-2
DRAWS, MAX_NARROWINGS = 9, 6
MAX_ROUNDING = 1e-3  # nats


def hessian_at(state: State, point: np.ndarray, slots: np.ndarray) -> Curvature:
    """By differences of the gradient, for rows that are about an sd long."""

    def times(rows: np.ndarray) -> np.ndarray:
        nearby = np.tile(point, (len(rows) + 1, 1))
        nearby[1:, slots] += NEAR_IN_SDS * rows
        gradients = evaluate(state, nearby, gradients=True).gradients[:, slots]
        with np.errstate(all="ignore"):
            return np.asarray((gradients[0] - gradients[1:]) / NEAR_IN_SDS)

    return times


def curvature_at(
    state: State, rng: np.random.Generator, point: np.ndarray, slots: np.ndarray
) -> Gaussian:
    """In the coordinates at `slots`. With more than 15 of them it is diagonal plus low rank."""
    size, wanted = len(slots), DRAWS_A_DIMENSION * (len(slots) + 1)
    gaussian, nearby = Gaussian.standard(size), np.tile(point, (min(wanted, MAX_PROBES), 1))
    distances = (NEAR,) if wanted <= MAX_PROBES else (NEAR, NEAR_IN_SDS)
    for distance in distances if size else ():
        offsets = gaussian.coloured(distance * rng.standard_normal((len(nearby), size)))
        nearby[:, slots] = point[slots] + offsets
        with np.errstate(all="ignore"):
            gradients = evaluate(state, nearby, gradients=True).gradients[:, slots]
            changes = gradients - gradients.mean(axis=0)
        diagonal = distance != distances[-1]
        hessian = hessian_at(state, point, slots)
        gaussian = estimate(offsets[None], changes[None], gaussian.scales, diagonal, hessian)
    return gaussian.around(point[slots])


def approximate(
    state: State, rng: np.random.Generator, point: np.ndarray
) -> tuple[Gaussian, float]:
    """The normal at a point, and the log of its mass up to a constant.

    On a flat top the curvature gives far too wide a normal. So it is narrowed until the density at
    its draws is near that at the point, and the mass is taken from those.
    """
    size, draws = state.continuous, np.tile(point, (DRAWS + 1, 1))
    gaussian = curvature_at(state, rng, point, np.arange(size))
    for _ in range(MAX_NARROWINGS):
        draws[1:, :size] = point[:size] + gaussian.coloured(rng.normal(0, 0.5, (DRAWS, size)))
        values, gradients = evaluate(state, draws, gradients=True)
        log_mass = float(np.median(values[1:])) + gaussian.log_determinant
        if np.median(values[1:]) > values[0] - 1 - size / 4:
            break
        found = estimate(draws[None, 1:, :size], gradients[None, 1:], gaussian.scales / 100, True)
        gaussian = Gaussian.diagonal(point[:size], np.sqrt(gaussian.scales * found.scales))
    return gaussian, log_mass


def is_above_rounding(state: State, points: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    """Deep in a funnel the log density is rounding error, which an optimiser takes for a peak."""
    nearby = points.copy()
    nearby[:, : state.continuous] *= 1 + 1e-14
    with np.errstate(invalid="ignore"):
        return np.asarray(abs(evaluate(state, nearby).values - values) < MAX_ROUNDING)
