"""Random-walk Metropolis on the continuous coordinates, with steps in the shape of a metric."""

import math

from foppl.runtime.jit.primitives import normal, uniform
from foppl.runtime.jit.structs import Doubles, Struct, native
from foppl.runtime.jit.vectors import copy
from foppl.runtime.mcmc.normal import NativeNormal, apply_low_rank
from foppl.runtime.state import State, log_density


class RandomWalk(Struct):
    steps: int  # in one transition
    before: Doubles
    offset: Doubles


@native
def _step(walk: RandomWalk, state: State, metric: NativeNormal, step: float) -> float:
    """Make one step, and give the probability that it had of being accepted."""
    copy(walk.before, state.x, metric.size)
    for i in range(metric.size):
        walk.offset[i] = normal(state.rng)
    apply_low_rank(metric, metric.forward, walk.offset)
    for i in range(metric.size):
        state.x[i] += step * metric.scales[i] * walk.offset[i]
    proposed = log_density(state)
    acceptance = math.exp(min(proposed - state.value, 0.0))
    if uniform(state.rng) < acceptance:
        state.value = proposed
    else:
        copy(state.x, walk.before, metric.size)
    return acceptance


@native
def random_walk_transition(
    walk: RandomWalk, state: State, metric: NativeNormal, step: float
) -> float:
    """Make the walk's steps, and give their mean probability of acceptance."""
    acceptance = 0.0
    for _ in range(walk.steps):
        acceptance += _step(walk, state, metric, step)
    return acceptance / walk.steps
