"""A kernel with memory to run on, and the native functions that run it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foppl.runtime.jit.helpers import ChunkPass, Helpers, run_with_help
from foppl.runtime.jit.library import library
from foppl.runtime.jit.primitives import call, is_given, shift
from foppl.runtime.jit.structs import Doubles, Integers, Integers32, Struct, native, routine
from foppl.runtime.jit.vectors import add_scaled, copy


class KernelFunction(Struct):
    """The addresses of its parts. Without chunks, `start` is the whole of it."""

    start: int
    chunk: int
    finish: int  # the reverse pass, if it takes derivatives


class Workspace(Struct):
    """It has `size` slots and adjoints for each of `points` points. A single run uses the first."""

    memory: Doubles  # the first `inputs` slots are the inputs
    adjoints: Doubles
    size: int
    points: int
    totals: Doubles  # of the terms, at each point
    data: Doubles
    index: Integers32
    rng: int
    inputs: int
    whole: KernelFunction  # runs every stage
    forward: KernelFunction  # does so without derivatives, if the kernel can
    entries: int  # the address of the function that runs some steps
    all_entries: Integers
    stages: int
    chunk_pass: ChunkPass | None
    helpers: Helpers | None

    def run(self) -> float:
        """From Python: run every stage, and give the sum of the terms."""
        return run_function(self, self.whole)

    def bound(self, function: KernelFunction) -> Callable[[], float]:
        """`whole` or `forward` as a function that is quick to call, while the workspace lives."""
        return library().bound("run_function", self.address, function.address)


class Control(Struct):
    """How the driver watches a routine, stops it, and gives it idle cores."""

    done: int
    stop: int
    helpers: Helpers | None


class Task(NamedTuple):
    """A chain or a block of particles."""

    number: int
    rng: np.random.Generator
    control: Control


@native
def _call(w: Workspace, address: int, point: int, entries: Integers, count: int) -> float:
    memory, adjoints = shift(w.memory, point * w.size), shift(w.adjoints, point * w.size)
    return call(address, memory, adjoints, w.data, w.index, w.rng, entries, count)


@native
def _run_in_chunks(w: Workspace, work: ChunkPass, function: KernelFunction, points: int) -> None:
    """Fills in `totals` for the first few points, in one pass over the rows."""
    for point in range(points):
        w.totals[point] = _call(w, function.start, point, w.all_entries, w.stages)
    work.function, work.points = function.chunk, points
    run_with_help(work, w.helpers)
    for point in range(points):
        for chunk in range(work.chunks):
            w.totals[point] += work.totals[point * work.chunks + chunk]
        if function.finish:
            sums = shift(work.adjoints, point * work.chunks * work.width)
            for chunk in range(1, work.chunks):
                add_scaled(sums, 1.0, shift(sums, chunk * work.width), work.width)
            adjoints = shift(w.adjoints, point * w.size)
            for i in range(work.width):
                adjoints[work.slots[i]] += sums[i]
            _call(w, function.finish, point, w.all_entries, w.stages)


@native
def _run(w: Workspace, function: KernelFunction) -> float:
    work = w.chunk_pass
    if not (function.chunk and is_given(work)):
        return _call(w, function.start, 0, w.all_entries, w.stages)
    _run_in_chunks(w, work, function, 1)
    total: float = w.totals[0]
    return total


@routine
def run_function(workspace: Workspace, function: KernelFunction) -> float:
    return _run(workspace, function)


@native
def _zero_if_fault(log_density: float) -> float:
    """A fault means probability zero."""
    return log_density if log_density < np.inf else -np.inf


@native
def run_whole(workspace: Workspace) -> float:
    return _zero_if_fault(_run(workspace, workspace.whole))


@native
def run_forward(workspace: Workspace) -> float:
    return _zero_if_fault(_run(workspace, workspace.forward))


@native
def run_entries(workspace: Workspace, entries: Integers, count: int) -> float:
    return _zero_if_fault(_call(workspace, workspace.entries, 0, entries, count))


@native
def run_points(
    w: Workspace, points: Doubles, count: int, values: Doubles, gradients: Doubles, width: int
) -> None:
    """At `count` rows of inputs, which are at most `w.points`, with the first `width` derivatives.

    The last point gets the first memory, so that is left as single runs would leave it.
    """
    function, work = w.whole if width else w.forward, w.chunk_pass
    for row in range(count):
        copy(shift(w.memory, (count - 1 - row) * w.size), shift(points, row * w.inputs), w.inputs)
    if function.chunk and is_given(work):
        _run_in_chunks(w, work, function, count)
    else:
        for point in range(count):
            w.totals[point] = _call(w, function.start, point, w.all_entries, w.stages)
    for row in range(count):
        values[row] = _zero_if_fault(w.totals[count - 1 - row])
        copy(shift(gradients, row * width), shift(w.adjoints, (count - 1 - row) * w.size), width)
