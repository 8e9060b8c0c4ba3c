"""Metropolis-Hastings with a mixture of normals q as the proposal, on a block of coordinates.

A step draws the component that the point x belongs to, and whitens x by it to get u. It then makes
u′ = ρu + √(1 - ρ²) ε, as preconditioned Crank-Nicolson does (Cotter and others 2013), and colours
that by a component drawn afresh. All this is reversible for q, so only the ratio of the density to
q decides. With ρ = 0 it is an independence sampler. With ρ = 1 it is a jump between modes that
keeps the point's place within its mode, which works in many dimensions and needs no normality. Half
the jumps take -u, since one mode is often the mirror image of another.

To q, a whole number k stands for all of [k, k + 1).
"""

import math

import numpy as np

from foppl.runtime.jit.primitives import normal, shift, uniform
from foppl.runtime.jit.structs import Doubles, Integers, Struct, native
from foppl.runtime.jit.vectors import inner
from foppl.runtime.mcmc.normal import NativeNormal, colour, whiten
from foppl.runtime.state import WHOLE, State, block_log_density, is_in_range


class Proposal(Struct):
    size: int
    slots: Integers
    block: int
    count: int
    components: list[NativeNormal]
    weights: Doubles
    log_peaks: Doubles  # of each component's weighted density
    correlation: float  # ρ
    steps: int  # in one transition
    # Each of these has a point, then the probability of each component there, then its u in each.
    here: Doubles
    there: Doubles
    log_here: float  # log q at `here`


@native
def log_proposal(proposal: Proposal, point: Doubles) -> float:
    """Fills in the rest of `point`."""
    size, count = proposal.size, proposal.count
    shares, greatest = shift(point, size), -math.inf
    for k in range(count):
        u = shift(shares, count + k * size)
        whiten(proposal.components[k], point, u)
        shares[k] = proposal.log_peaks[k] - 0.5 * inner(u, u, size)
        greatest = max(greatest, shares[k])
    total = 0.0
    for k in range(count):
        shares[k] = 1.0 if shares[k] == greatest else math.exp(shares[k] - greatest)
        total += shares[k]
    for k in range(count):
        shares[k] /= total
    return greatest + math.log(total)


@native
def draw_index(probabilities: Doubles, count: int, rng: int) -> int:
    rest, index = uniform(rng), 0
    while index < count - 1 and rest >= probabilities[index]:
        rest, index = rest - probabilities[index], index + 1
    return index


@native
def _move_here(proposal: Proposal, state: State, at_random: bool) -> None:
    """Set `here` to the state's point. A whole number gets the middle of its interval, or a place
    in it at random.
    """
    has_moved = False
    for i in range(proposal.size):
        x = state.x[proposal.slots[i]]
        if proposal.slots[i] >= state.continuous:
            x += uniform(state.rng) if at_random else 0.5
        proposal.here[i], has_moved = x, has_moved or x != proposal.here[i]
    if has_moved:
        proposal.log_here = log_proposal(proposal, proposal.here)


@native
def responsibilities(proposal: Proposal, state: State) -> Doubles:
    """The probability of each component at the state's point."""
    _move_here(proposal, state, False)
    return shift(proposal.here, proposal.size)


@native
def _move_to(proposal: Proposal, state: State, point: Doubles) -> bool:
    """Gives whether each coordinate may have its value."""
    possible = True
    for i in range(proposal.size):
        slot = proposal.slots[i]
        state.x[slot] = point[i] if slot < state.continuous else np.floor(point[i])
        possible &= is_in_range(state, slot, state.x[slot])
    return possible


@native
def propose(proposal: Proposal, here: Doubles, there: Doubles, rng: int) -> bool:
    """Gives False for a jump to the mode that the point is in, which is not worth making."""
    size, count, rho = proposal.size, proposal.count, proposal.correlation
    source = draw_index(shift(here, size), count, rng)
    target = draw_index(proposal.weights, count, rng)
    u = shift(here, size + count + source * size)
    if rho == 1.0:
        if source == target:
            return False
        sign = 1.0 if uniform(rng) < 0.5 else -1.0
        for i in range(size):
            there[i] = sign * u[i]
    else:
        for i in range(size):
            there[i] = rho * u[i] + math.sqrt(1.0 - rho * rho) * normal(rng)
    colour(proposal.components[target], there)
    return True


@native
def mixture_transition(proposal: Proposal, state: State) -> float:
    """Gives the share of its steps that moved. On a block, it leaves `state.value` stale."""
    _move_here(proposal, state, True)
    here, there, block, rng = proposal.here, proposal.there, proposal.block, state.rng
    value = state.value if block == WHOLE else block_log_density(state, block)
    accepted = 0
    for _ in range(proposal.steps):
        if not propose(proposal, here, there, rng):
            continue
        possible = _move_to(proposal, state, there)
        proposed = block_log_density(state, block) if possible else -math.inf
        if proposed > -math.inf:
            log_there = log_proposal(proposal, there)
            gain = (proposed - log_there) - (value - proposal.log_here)
            if gain >= 0.0 or uniform(rng) < math.exp(gain):
                here, there, value, proposal.log_here = there, here, proposed, log_there
                accepted += 1
    proposal.here, proposal.there = here, there
    _move_to(proposal, state, here)
    if block == WHOLE:
        state.value = value
    else:
        block_log_density(state, block)
    return accepted / proposal.steps
