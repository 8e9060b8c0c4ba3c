"""Metropolis steps on all coordinates at once, from a proposal q that resembles the posterior: a
mixture of normals, through a transport map.

One pass over tall data gives the density at many points. So several proposals are made ahead, each
as if the one before were accepted, and those after a rejection are dropped (Brockwell 2006).
"""

import math

from foppl.runtime.jit.primitives import shift, uniform
from foppl.runtime.jit.structs import Doubles, Struct, native
from foppl.runtime.jit.vectors import copy
from foppl.runtime.mcmc.mixture import Proposal, log_proposal, propose
from foppl.runtime.mcmc.transport import NativeTransport, from_standard, to_standard
from foppl.runtime.state import State, log_densities

MAX_AHEAD = 8


class Independence(Struct):
    transport: NativeTransport
    base: Proposal  # for the transport's u
    current: Doubles  # the chain's point after the last of these steps
    log_current: float  # log q there
    # The proposals made ahead, with the log density and log q at each.
    points: Doubles
    values: Doubles
    log_proposals: Doubles
    standard: Doubles  # rows like the base's `here`: for the point before them, and then for each
    length: int  # of such a row
    count: int
    taken: int


@native
def _propose_ahead(steps: Independence, state: State, count: int) -> None:
    base, here, width, has_moved = steps.base, steps.standard, state.width, False
    for i in range(width):
        steps.current[i], has_moved = state.x[i], has_moved or state.x[i] != steps.current[i]
    if has_moved:
        steps.log_current = to_standard(steps.transport, state.x, here) + log_proposal(base, here)
    else:
        copy(here, shift(here, steps.taken * steps.length), steps.length)
    for k in range(count):
        there, point = shift(here, steps.length), shift(steps.points, k * width)
        propose(base, here, there, state.rng)
        copy(point, steps.current, width)
        log_determinant = from_standard(steps.transport, there, point)
        steps.log_proposals[k], here = log_determinant + log_proposal(base, there), there
    log_densities(state, steps.points, count, 0, steps.values, steps.values)
    copy(state.x, steps.current, width)
    steps.count, steps.taken = count, 0


@native
def independence_transition(steps: Independence, state: State, in_a_row: int) -> float:
    """Gives the probability of acceptance. No other transition may move the state for `in_a_row`
    steps, this one included.
    """
    if steps.taken == steps.count:
        _propose_ahead(steps, state, min(in_a_row, state.joint.points, MAX_AHEAD))
    k = steps.taken
    gain = (steps.values[k] - steps.log_proposals[k]) - (state.value - steps.log_current)
    chance = 1.0 if gain >= 0.0 else math.exp(gain)
    if chance == 1.0 or uniform(state.rng) < chance:
        copy(state.x, shift(steps.points, k * state.width), state.continuous)
        copy(steps.current, state.x, state.continuous)
        state.value, steps.log_current, steps.taken = steps.values[k], steps.log_proposals[k], k + 1
    else:
        steps.count = k
    return chance
