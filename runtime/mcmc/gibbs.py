"""A Gibbs sweep: each of some coordinates given the rest, then moves of blocks of them."""

from foppl.runtime.jit.primitives import shift
from foppl.runtime.jit.structs import Bytes, Doubles, Integers, Struct, native, routine
from foppl.runtime.jit.vectors import copy
from foppl.runtime.mcmc.joint_moves import WarmupPoints, move_jointly
from foppl.runtime.mcmc.mixture import Proposal, mixture_transition
from foppl.runtime.mcmc.single_site import adapted_width, enumerate_values, slice_sample
from foppl.runtime.state import State, block_log_density, log_density


class Sweep(Struct):
    """What a sweep updates. The state's blocks are the single coordinates, then the groups."""

    singles: int
    slots: Integers
    is_enumerated: Bytes
    is_held: Bytes  # while a mode is being adapted to
    widths: Doubles  # of a slice's first interval
    is_adapting: int
    groups: int
    archive: WarmupPoints
    proposals: list[Proposal]
    proposal_count: int
    scratch: Doubles


@native
def sweep_transition(sweep: Sweep, state: State) -> None:
    log_density(state)  # the memory may hold what follows from a point that was rejected
    for block in range(sweep.singles):
        if state.control.stop:
            return
        if sweep.is_held[block]:
            continue
        if sweep.is_enumerated[block]:
            enumerate_values(state, sweep.slots[block], block, sweep.scratch)
        else:
            distance = slice_sample(state, sweep.slots[block], block, sweep.widths[block])
            if sweep.is_adapting:
                sweep.widths[block] = adapted_width(sweep.widths[block], distance)
    for group in range(sweep.groups):
        move_jointly(state, sweep.singles + group, sweep.archive, sweep.scratch)
    for number in range(sweep.proposal_count):
        mixture_transition(sweep.proposals[number], state)
    state.value = log_density(state)


@routine
def sweep_points(
    sweep: Sweep, state: State, sweeps: int, points: Doubles, count: int, values: Doubles
) -> None:
    """Give each point some sweeps, in place."""
    for row in range(count):
        copy(state.x, shift(points, row * state.width), state.width)
        for _ in range(sweeps):
            sweep_transition(sweep, state)
        copy(shift(points, row * state.width), state.x, state.width)
        values[row] = state.value


@routine
def draw_conditionally(
    state: State, block: int, indicator: float, widths: Doubles, count: int, draws: Doubles
) -> None:
    """Draws of a block by slice sampling, given a value of its last coordinate. The state is put
    back afterwards, from the spare last row of `draws`.
    """
    first = state.blocks.starts[block]
    slots, size = shift(state.blocks.slots, first), state.blocks.starts[block + 1] - first
    before = shift(draws, count * size)
    for i in range(size):
        before[i] = state.x[slots[i]]
    state.x[slots[size - 1]] = indicator
    for row in range(count):
        for i in range(size - 1):
            widths[i] = adapted_width(widths[i], slice_sample(state, slots[i], block, widths[i]))
        for i in range(size):
            draws[row * size + i] = state.x[slots[i]]
    for i in range(size):
        state.x[slots[i]] = before[i]
    block_log_density(state, block)
