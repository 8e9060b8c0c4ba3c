"""Metropolis steps on all coordinates at once, from a mixture that resembles the posterior.

One pass over tall data gives the density at many points. So several proposals are made ahead, each
as if the one before were accepted, and those after a rejection are dropped (Brockwell 2006).
"""

import math

from foppl.runtime.jit.primitives import shift, uniform
from foppl.runtime.jit.structs import Doubles, Struct, native
from foppl.runtime.jit.vectors import copy
from foppl.runtime.mcmc.mixture import Proposal, log_proposal, propose, responsibilities
from foppl.runtime.state import State, log_densities

MAX_AHEAD = 8


class Independence(Struct):
    proposal: Proposal
    current: Doubles  # the chain's point
    log_current: float  # log q there
    # The proposals made ahead, with the log density and log q at each.
    points: Doubles
    values: Doubles
    log_proposals: Doubles
    count: int
    taken: int


@native
def _propose_ahead(steps: Independence, state: State, count: int) -> None:
    proposal, width = steps.proposal, state.width
    copy(steps.current, state.x, width)
    responsibilities(proposal, state)
    steps.log_current = proposal.log_here
    for k in range(count):
        propose(proposal, proposal.here, proposal.there, state.rng)
        proposal.here, proposal.there = proposal.there, proposal.here
        proposal.log_here = steps.log_proposals[k] = log_proposal(proposal, proposal.here)
        copy(shift(steps.points, k * width), steps.current, width)
        copy(shift(steps.points, k * width), proposal.here, proposal.size)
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
        state.value, steps.log_current, steps.taken = steps.values[k], steps.log_proposals[k], k + 1
    else:
        steps.taken = steps.count
    return chance
