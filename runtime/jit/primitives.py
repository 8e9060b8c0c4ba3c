"""What routines can call beside one another. `numba_extensions.py` implements each."""

from typing import Any, TypeGuard, TypeVar

from foppl.runtime.jit.structs import Doubles, Integers

_Pointer = TypeVar("_Pointer")
# Eight doubles in a SIMD register, for loops that are too short for LLVM to vectorise. Blocks add,
# subtract and multiply, and a number multiplies a block.
Block = Doubles


def call(address: int, *args: Any) -> float:
    """Call the native function at an address."""
    raise NotImplementedError("only routines can call this")


def is_given(struct: _Pointer | None) -> TypeGuard[_Pointer]:
    """Whether a routine's argument is a struct, and not None."""
    raise NotImplementedError("only routines can call this")


def shift(pointer: _Pointer, elements: int) -> _Pointer:
    raise NotImplementedError("only routines can call this")


def load(array: Doubles, first: int) -> Block:
    raise NotImplementedError("only routines can call this")


def store(array: Doubles, first: int, block: Block) -> None:
    raise NotImplementedError("only routines can call this")


def aligned(array: Doubles) -> Doubles:
    """From the first of its elements that starts a cache line. At most seven are skipped."""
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


def fetch_add(counter: Integers, amount: int) -> int:
    """Add to a counter that threads share, and give what it was before."""
    raise NotImplementedError("only routines can call this")


def acquire_lock(lock: int, wait: int) -> int:
    """`PyThread_acquire_lock`, which needs no GIL. Gives whether it got the lock."""
    raise NotImplementedError("only routines can call this")


def release_lock(lock: int) -> None:
    """Any thread may release a lock, and so wake the one that waits for it."""
    raise NotImplementedError("only routines can call this")
