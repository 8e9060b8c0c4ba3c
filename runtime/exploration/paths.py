"""Places that the optimiser leads to, beside the posterior's maxima."""

import numpy as np

from foppl.runtime.exploration.laplace import approximate, is_above_rounding
from foppl.runtime.exploration.lbfgs import maximise
from foppl.runtime.jit.workspace import Task
from foppl.runtime.log_density import Explorable, LogDensity, Weights, evaluate

BRIEFLY = 30  # iterations
PATHS = 4
STAGES = [3**power for power in range(1, 7)]  # iterations between one look and the next


def towards_the_data(density: LogDensity, task: Task, points: np.ndarray) -> np.ndarray:
    """A few of the points, optimised with the prior nearly flat."""
    ends = points[:PATHS].copy()
    maximise(density.state(task, Weights(prior=0.01)), ends, BRIEFLY)
    return ends


def spikes(density: LogDensity, task: Task, point: np.ndarray) -> np.ndarray:
    """Where the prior may have one: at the origin, and at its mode."""
    ends = np.array([point, point])
    ends[0, : density.coordinates.continuous] = 0.0
    # Magnified, so that the optimiser does not stop short of a narrow one.
    maximise(density.state(task, Weights(prior=1e10, likelihood=0.0)), ends[1:], 2 * BRIEFLY)
    return ends


def best_on_paths(density: Explorable, task: Task) -> np.ndarray:
    """A start for when optimisation finds no maximum.

    The density in a funnel has none, and in a large model it may take too long to reach. The
    optimiser still passes the mass on its way, as Pathfinder relies on (Zhang and others 2022). So
    the point of its paths is taken that has the most mass around it, by Laplace's approximation.
    """
    state, points = density.state(task), density.starts(task, PATHS)
    best, greatest = points[0].copy(), -np.inf
    for iterations in STAGES:
        maximise(state, points, iterations)
        highest = points[evaluate(state, points).values.argmax(), None]
        points = density.recentred(task, points, highest)
        for point, value in zip(points, evaluate(state, points).values, strict=True):
            _, log_mass = approximate(state, task.rng, point)
            if log_mass > greatest and is_above_rounding(state, point[None], value):
                best, greatest = point.copy(), log_mass
    return np.asarray(best)
