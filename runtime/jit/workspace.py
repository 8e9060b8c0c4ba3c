"""A kernel with memory to run on, and the primitives that the toolchain gives to routines."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeGuard, TypeVar

import numpy as np

from foppl.runtime.jit.structs import Doubles, Integers, Integers32, Struct, native, to_word

_Pointer = TypeVar("_Pointer")
_KERNEL = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_int64] * 7)


class Workspace(Struct):
    memory: Doubles  # its first `inputs` slots are the inputs
    adjoints: Doubles
    data: Doubles
    index: Integers32
    rng: int
    inputs: int
    whole: int  # the address of a function that runs every stage
    forward: int  # the address of one that does so without derivatives, if there is one
    entries: int  # the address of the function that runs some
    all_entries: Integers
    stages: int

    def run(self) -> float:
        """From Python: run every stage, and give the sum of the terms."""
        return self.bound(self.whole)()

    def bound(self, address: int) -> Callable[[], float]:
        """`whole` or `forward` as a function that is quick to call, while the workspace lives."""
        words = (*self.words[:5].tolist(), to_word(self.all_entries, Integers), self.stages)
        return partial(_KERNEL(address), *map(ctypes.c_int64, words))


class Control(Struct):
    """How the thread that waits watches and stops a routine."""

    done: int
    stop: int


class Task(NamedTuple):
    """A chain or a block of particles."""

    number: int
    rng: np.random.Generator
    control: Control


def generator_address(rng: np.random.Generator) -> int:
    return int(rng.bit_generator.ctypes.bit_generator.value or 0)


def call(address: int, *args: Any) -> float:
    """Call the native function at an address."""
    raise NotImplementedError("only routines can call this")


def is_given(struct: _Pointer | None) -> TypeGuard[_Pointer]:
    """Whether a routine's argument is a struct, and not None."""
    raise NotImplementedError("only routines can call this")


def shift(pointer: _Pointer, elements: int) -> _Pointer:
    raise NotImplementedError("only routines can call this")


def allocate(count: int) -> Doubles:
    """Zeros from the C library's heap, for room that only the routine knows the size of."""
    raise NotImplementedError("only routines can call this")


def release(allocated: Doubles) -> None:
    raise NotImplementedError("only routines can call this")


def uniform(rng: int) -> float:
    raise NotImplementedError("only routines can call this")


def normal(rng: int) -> float:
    raise NotImplementedError("only routines can call this")


def exponential(rng: int) -> float:
    raise NotImplementedError("only routines can call this")


@native
def _run(workspace: Workspace, address: int, entries: Integers, count: int) -> float:
    m = workspace
    total = call(address, m.memory, m.adjoints, m.data, m.index, m.rng, entries, count)
    return total if total < np.inf else -np.inf  # a fault means probability zero


@native
def run_whole(workspace: Workspace) -> float:
    return _run(workspace, workspace.whole, workspace.all_entries, workspace.stages)


@native
def run_forward(workspace: Workspace) -> float:
    return _run(workspace, workspace.forward, workspace.all_entries, workspace.stages)


@native
def run_entries(workspace: Workspace, entries: Integers, count: int) -> float:
    return _run(workspace, workspace.entries, entries, count)
