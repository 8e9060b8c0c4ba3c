"""Maximising a log density by L-BFGS (Nocedal and Wright, algorithm 7.4)."""

import math

import numpy as np

from foppl.runtime.jit.primitives import shift
from foppl.runtime.jit.structs import Doubles, Struct, native, routine
from foppl.runtime.jit.vectors import add_scaled, copy, inner, multiply
from foppl.runtime.state import State, log_density_and_gradient

HISTORY = 8
MAX_ITERATIONS = 400
CONVERGED = 1e-6  # nats left to gain, by the quadratic model
AT_A_KINK = 1e-2  # the same, where no step gains any
RESTARTS, WORTH_A_RESTART = 4, 0.1  # nats


class Lbfgs(Struct):
    state: State
    start: Doubles
    start_gradient: Doubles
    position: Doubles
    gradient: Doubles
    direction: Doubles
    diagonal: Doubles  # of the initial inverse Hessian
    s: Doubles  # the steps of the last few iterations
    y: Doubles  # the changes in the gradient
    rho: Doubles
    alpha: Doubles


def maximise(state: State, points: np.ndarray, iterations: int = MAX_ITERATIONS) -> np.ndarray:
    """Move the continuous coordinates of each point, in place. Gives the log densities, with NaN
    for a point that reached no maximum.
    """
    size, values = state.continuous, np.empty(len(points))
    names = ("start", "start_gradient", "position", "gradient", "direction", "diagonal")
    vectors = zip(names, np.empty((len(names), size)), strict=True)
    (s, y), (rho, alpha) = np.empty((2, HISTORY, size)), np.empty((2, HISTORY))
    optimiser = Lbfgs(state=state, s=s, y=y, rho=rho, alpha=alpha, **dict(vectors))
    maximise_points(optimiser, iterations, points, len(points), values)
    return values


@native
def _find_direction(lbfgs: Lbfgs, pairs: int) -> None:
    size, direction, oldest = lbfgs.state.continuous, lbfgs.direction, max(pairs - HISTORY, 0)
    copy(direction, lbfgs.gradient, size)
    for pair in range(pairs - 1, oldest - 1, -1):
        k = pair % HISTORY
        lbfgs.alpha[k] = lbfgs.rho[k] * inner(shift(lbfgs.s, k * size), direction, size)
        add_scaled(direction, -lbfgs.alpha[k], shift(lbfgs.y, k * size), size)
    multiply(direction, direction, lbfgs.diagonal, size)
    for pair in range(oldest, pairs):
        k = pair % HISTORY
        beta = lbfgs.rho[k] * inner(shift(lbfgs.y, k * size), direction, size)
        add_scaled(direction, lbfgs.alpha[k] - beta, shift(lbfgs.s, k * size), size)


@native
def _search_line(lbfgs: Lbfgs, slope: float) -> bool:
    """Bisect to the weak Wolfe conditions. The state is left at the point found."""
    state, size = lbfgs.state, lbfgs.state.continuous
    low, high, length = 0.0, math.inf, 1.0
    for _ in range(40):
        copy(state.x, lbfgs.position, size)
        add_scaled(state.x, length, lbfgs.direction, size)
        value = log_density_and_gradient(state)
        if not value >= state.value + 1e-4 * length * slope:
            high = length
        elif inner(state.gradient, lbfgs.direction, size) > 0.9 * slope:
            low = length
        else:
            state.value = value
            return True
        length = 4.0 * length if high == math.inf else low + (0.5 if low else 0.25) * (high - low)
    return False


@native
def _rescale(diagonal: Doubles, s: Doubles, y: Doubles, sy: float, size: int) -> None:
    """The update of Gilbert and Lemaréchal (1989), which copes with badly scaled coordinates."""
    a = c = 0.0
    for i in range(size):
        a += y[i] * diagonal[i] * y[i]
        c += s[i] * s[i] / diagonal[i]
    for i in range(size):
        inverse = (a / diagonal[i] * (1.0 - s[i] * s[i] / (diagonal[i] * c)) + y[i] * y[i]) / sy
        if 0.0 < inverse < math.inf:
            diagonal[i] = 1.0 / inverse


@native
def _iterate(lbfgs: Lbfgs, iterations: int) -> bool:
    """Gives whether it converged."""
    state, size, converged_for = lbfgs.state, lbfgs.state.continuous, 0
    for pairs in range(iterations if state.value > -math.inf else 0):
        copy(lbfgs.position, state.x, size)
        copy(lbfgs.gradient, state.gradient, size)
        _find_direction(lbfgs, pairs)
        slope = inner(lbfgs.gradient, lbfgs.direction, size)
        converged_for = converged_for + 1 if slope < CONVERGED else 0
        if converged_for == 2 or slope <= 0.0 or state.control.stop:
            return True
        if not _search_line(lbfgs, slope):
            copy(state.x, lbfgs.position, size)
            return slope < AT_A_KINK
        k = pairs % HISTORY
        s, y = shift(lbfgs.s, k * size), shift(lbfgs.y, k * size)
        for i in range(size):
            s[i], y[i] = state.x[i] - lbfgs.position[i], lbfgs.gradient[i] - state.gradient[i]
        lbfgs.rho[k] = 1.0 / inner(s, y, size)
        _rescale(lbfgs.diagonal, s, y, 1.0 / lbfgs.rho[k], size)
    return False


@native
def _maximise(lbfgs: Lbfgs, iterations: int) -> bool:
    """Gives whether it converged.

    Beside a narrow coordinate, a very wide one hardly moves, and seems to have converged. Its own
    secant over the whole path shows its width, and the search is restarted with that.
    """
    state, size, diagonal = lbfgs.state, lbfgs.state.continuous, lbfgs.diagonal
    state.value = log_density_and_gradient(state)
    steepness = max(math.sqrt(inner(state.gradient, state.gradient, size)), 1.0)
    for i in range(size):
        diagonal[i] = 1.0 / steepness
    for restarts in range(RESTARTS):
        copy(lbfgs.start, state.x, size)
        copy(lbfgs.start_gradient, state.gradient, size)
        if not _iterate(lbfgs, iterations):
            return restarts > 0
        state.value, gain = log_density_and_gradient(state), 0.0
        for i in range(size):
            change = lbfgs.start_gradient[i] - state.gradient[i]
            if abs(change) < abs(state.gradient[i]) and change * (state.x[i] - lbfgs.start[i]) > 0:
                diagonal[i] = (state.x[i] - lbfgs.start[i]) / change
                gain += diagonal[i] * state.gradient[i] ** 2 / 2
        if gain < WORTH_A_RESTART:
            break
    return True


@routine
def maximise_points(
    lbfgs: Lbfgs, iterations: int, points: Doubles, count: int, values: Doubles
) -> None:
    state = lbfgs.state
    for row in range(count):
        point = shift(points, row * state.width)
        copy(state.x, point, state.width)
        values[row] = state.value if _maximise(lbfgs, iterations) else math.nan
        copy(point, state.x, state.continuous)
