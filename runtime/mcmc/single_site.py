"""Updates of one coordinate given the others, at the cost of its Markov blanket."""

import math

import numpy as np

from foppl.runtime.jit.primitives import exponential, uniform
from foppl.runtime.jit.structs import Doubles, native
from foppl.runtime.state import State, block_log_density, is_in_range

MAX_STEPS_OUT = 64
MAX_SHRINKS = 200  # after which the interval is as narrow as doubles allow


@native
def _log_density_at(state: State, slot: int, block: int, value: float) -> float:
    state.x[slot] = value
    return block_log_density(state, block)


@native
def enumerate_values(state: State, slot: int, block: int, weights: Doubles) -> None:
    """Draw from the exact conditional. The present value is tried last: it often stays."""
    least = state.least[slot]
    size, present = int(state.most[slot] - least) + 1, int(state.x[slot] - least)
    best = -math.inf
    for turn in range(present + 1, present + 1 + size):
        k = turn if turn < size else turn - size
        weights[k] = _log_density_at(state, slot, block, least + k)
        best = max(best, weights[k])
    if best == -math.inf:
        return
    total = 0.0
    for k in range(size):
        total += 1.0 if weights[k] == best else math.exp(weights[k] - best)
        weights[k] = total
    threshold, chosen = uniform(state.rng) * total, 0
    while chosen < size - 1 and weights[chosen] <= threshold:
        chosen += 1
    if chosen != present:
        _log_density_at(state, slot, block, least + chosen)


@native
def _is_in_slice(state: State, slot: int, block: int, x: float, level: float) -> bool:
    value = x if slot < state.continuous else np.floor(x)
    return is_in_range(state, slot, value) and _log_density_at(state, slot, block, value) > level


@native
def slice_sample(state: State, slot: int, block: int, width: float) -> float:
    """Stepping out and shrinkage (Neal 2003). A whole number k stands for all of [k, k + 1).

    Gives the distance moved.
    """
    rng, value = state.rng, state.x[slot]
    start = value if slot < state.continuous else value + uniform(rng)
    level = block_log_density(state, block) - exponential(rng)
    left = start - width * uniform(rng)
    right = left + width
    steps_left = int(MAX_STEPS_OUT * uniform(rng))
    for _ in range(steps_left):
        if not _is_in_slice(state, slot, block, left, level):
            break
        left -= width
    for _ in range(MAX_STEPS_OUT - 1 - steps_left):
        if not _is_in_slice(state, slot, block, right, level):
            break
        right += width
    for _ in range(MAX_SHRINKS):
        x = left + (right - left) * uniform(rng)
        if _is_in_slice(state, slot, block, x, level):
            return float(abs(x - start))
        if x < start:
            left = x
        else:
            right = x
    _log_density_at(state, slot, block, value)
    return 0.0


@native
def adapted_width(width: float, distance: float) -> float:
    """A running mean of three times the distance moved, which is the width of an average slice."""
    return min(0.8 * width + 0.2 * 3.0 * distance, 1e100)
