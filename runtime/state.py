"""A point with the native code that scores it. Every transition moves one of these."""

import math

from foppl.runtime.jit.primitives import is_given, shift
from foppl.runtime.jit.reach import Blankets
from foppl.runtime.jit.structs import Doubles, Integers, Struct, native, routine
from foppl.runtime.jit.vectors import copy
from foppl.runtime.jit.workspace import (
    Control,
    Workspace,
    run_entries,
    run_forward,
    run_points,
    run_whole,
)

WHOLE = -1  # in place of a block's number: every term


class Blocks(Struct):
    """Groups of coordinates with their Markov blankets. Block `i` has the slots from `starts[i]`
    to `starts[i + 1]`.
    """

    starts: Integers
    slots: Integers
    joint: Blankets
    prior: Blankets
    work: int  # operations that it takes to run every blanket once


class State(Struct):
    """A point, and the memory in which one thread evaluates the density there."""

    x: Doubles  # the point, which is the start of the joint's memory
    gradient: Doubles  # by the continuous coordinates
    value: float  # the log density, between transitions
    continuous: int
    width: int
    least: Doubles
    most: Doubles
    has_walls: int
    # With a prior, the log density is a weighted sum of the log joint and the log prior.
    joint: Workspace
    prior: Workspace | None
    joint_weight: float
    prior_weight: float
    blocks: Blocks
    rng: int
    control: Control
    gradients: int  # how many have been taken


@native
def _weighted(state: State, joint: float, prior: float) -> float:
    total = state.joint_weight * joint + state.prior_weight * prior
    return total if abs(total) < math.inf else -math.inf


@native
def log_density(state: State) -> float:
    joint, prior = run_forward(state.joint), state.prior
    if not is_given(prior):
        return joint
    copy(prior.memory, state.x, state.width)
    return _weighted(state, joint, run_forward(prior))


@native
def log_density_and_gradient(state: State) -> float:
    joint, prior = run_whole(state.joint), state.prior
    state.gradients += 1
    if not is_given(prior):
        return joint
    copy(prior.memory, state.x, state.width)
    total = _weighted(state, joint, run_whole(prior))
    for i in range(state.continuous):
        state.gradient[i] *= state.joint_weight
        state.gradient[i] += state.prior_weight * prior.adjoints[i]
    return total


@native
def run_blanket(workspace: Workspace, blankets: Blankets, block: int) -> float:
    start = blankets.starts[block]
    count = blankets.starts[block + 1] - start
    return run_entries(workspace, shift(blankets.entries, 3 * start), count)


@native
def block_log_density(state: State, block: int) -> float:
    """The sum of the terms that depend on a block.

    Only that block's coordinates may have changed since the last evaluation.
    """
    if block == WHOLE:
        return log_density(state)
    blocks, prior = state.blocks, state.prior
    joint = run_blanket(state.joint, blocks.joint, block)
    if not is_given(prior):
        return joint
    for i in range(blocks.starts[block], blocks.starts[block + 1]):
        prior.memory[blocks.slots[i]] = state.x[blocks.slots[i]]
    return _weighted(state, joint, run_blanket(prior, blocks.prior, block))


@native
def is_in_range(state: State, slot: int, value: float) -> bool:
    """Whether a finite coordinate may take this value. A kernel assumes that it does."""
    inside: bool = state.least[slot] <= value <= state.most[slot]
    return inside


@native
def log_densities(
    state: State, points: Doubles, count: int, derive: int, values: Doubles, gradients: Doubles
) -> None:
    """At each row of `points`, with the gradients if it is to `derive`. The state ends at the last.

    The bits are those of one evaluation at a time, but one pass over tall data serves many points.
    """
    joint, width = state.joint, state.continuous if derive else 0
    step = 1 if is_given(state.prior) else joint.points
    for row in range(0, count, step):
        if state.control.stop:
            return
        block, slopes = shift(points, row * state.width), shift(gradients, row * width)
        if step > 1:
            rows = min(step, count - row)
            run_points(joint, block, rows, shift(values, row), slopes, width)
            state.gradients += rows if derive else 0
        else:
            copy(state.x, block, state.width)
            values[row] = log_density_and_gradient(state) if derive else log_density(state)
            copy(slopes, state.gradient, width)


@routine
def evaluate_points(
    state: State, points: Doubles, count: int, derive: int, values: Doubles, gradients: Doubles
) -> None:
    log_densities(state, points, count, derive, values, gradients)


@routine
def evaluate_along(
    state: State,
    slots: Integers,
    blocks: Integers,
    lines: int,
    xs: Doubles,
    count: int,
    logs: Doubles,
) -> None:
    """Evaluate along each of some coordinates in turn, at the values in its row of `xs`.

    The log densities are relative to that at the state's point.
    """
    for line in range(lines):
        slot, block = slots[line], blocks[line]
        before, base = state.x[slot], block_log_density(state, block)
        for i in range(line * count, (line + 1) * count):
            state.x[slot] = xs[i]
            logs[i] = block_log_density(state, block) - base
        state.x[slot] = before
        block_log_density(state, block)
