"""Metropolis moves of a block of coordinates at once, for those that can hardly move alone."""

import math

from foppl.runtime.jit.primitives import exponential, shift, uniform
from foppl.runtime.jit.structs import Doubles, Integers, Struct, native
from foppl.runtime.state import State, block_log_density, is_in_range

MAX_MOVES = 32  # of each kind, for one block in one sweep
WHOLE_DIFFERENCES = 0.4  # the share of the moves that take all of a difference


class WarmupPoints(Struct):
    """Points from warm-up."""

    points: Doubles
    count: int


@native
def _shift_by_difference(state: State, archive: WarmupPoints, slots: Integers, size: int) -> None:
    """Differential evolution (ter Braak and Vrugt 2008): add the difference of two earlier points.

    A whole difference keeps any linear constraint, and a part of one follows a ridge.
    """
    rng = state.rng
    a = shift(archive.points, int(uniform(rng) * archive.count) * state.width)
    b = shift(archive.points, int(uniform(rng) * archive.count) * state.width)
    whole = uniform(rng) < WHOLE_DIFFERENCES
    part = 1.0 if whole else 2.0 / math.sqrt(size) * uniform(rng)
    for i in range(size):
        if whole or slots[i] < state.continuous:
            state.x[slots[i]] += part * (a[slots[i]] - b[slots[i]])


@native
def _shift_a_pair(state: State, slots: Integers, size: int) -> None:
    """Move two whole numbers by one amount, the same way or opposite ways."""
    amount = 1.0 + int(exponential(state.rng) * exponential(state.rng))
    for _ in range(2):
        slot = slots[int(uniform(state.rng) * size)]
        state.x[slot] += amount if uniform(state.rng) < 0.5 else -amount


@native
def move_jointly(state: State, block: int, archive: WarmupPoints, before: Doubles) -> None:
    """Make some Metropolis moves of a block. Its slots rise, so the discrete ones come last."""
    first = state.blocks.starts[block]
    slots, size = shift(state.blocks.slots, first), state.blocks.starts[block + 1] - first
    discrete = 0
    for i in range(size):
        discrete += slots[i] >= state.continuous
    differences = min(2 + size // 2, MAX_MOVES) if archive.count else 0
    pairs = min(3 * discrete, MAX_MOVES) if discrete > 1 else 0
    value, rejected = block_log_density(state, block), False
    for move in range(differences + pairs):
        for i in range(size):
            before[i] = state.x[slots[i]]
        if move < differences:
            _shift_by_difference(state, archive, slots, size)
        else:
            _shift_a_pair(state, shift(slots, size - discrete), discrete)
        possible = True
        for i in range(size):
            possible &= is_in_range(state, slots[i], state.x[slots[i]])
        proposed = block_log_density(state, block) if possible else -math.inf
        rejected = proposed <= value - exponential(state.rng)
        if rejected:
            for i in range(size):
                state.x[slots[i]] = before[i]
        else:
            value = proposed
    if rejected:
        block_log_density(state, block)
