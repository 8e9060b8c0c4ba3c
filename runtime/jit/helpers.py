"""Threads that put idle cores to work on the chunks of another thread's evaluation."""

import ctypes
import threading
import weakref
from typing import Any

from foppl.runtime.jit.primitives import (
    acquire_lock,
    call,
    fetch_add,
    is_given,
    release_lock,
    shift,
)
from foppl.runtime.jit.structs import Doubles, Integers, Integers32, Struct, native, routine

# Tries of a lock before a thread sleeps on it. They take about as long as waking it would.
SPINS = 5000


def _lock_function(name: str, result: Any, *parameters: Any) -> Any:
    """Of Python's C API, whose locks are portable, and which routines can use without the GIL."""
    return ctypes.CFUNCTYPE(result, *parameters)((f"PyThread_{name}_lock", ctypes.pythonapi))


_new_lock = _lock_function("allocate", ctypes.c_void_p)
_free_lock = _lock_function("free", None, ctypes.c_void_p)
_acquire = _lock_function("acquire", ctypes.c_int, ctypes.c_void_p, ctypes.c_int)
_release = _lock_function("release", None, ctypes.c_void_p)


class ChunkPass(Struct):
    """One pass over the chunks of a kernel's large plates, for some points."""

    function: int  # the address of the code that runs a chunk
    chunks: int
    points: int
    memory: Doubles  # `size` slots for each point
    size: int
    data: Doubles
    index: Integers32
    totals: Doubles  # for each point, and in that for each chunk
    adjoints: Doubles  # likewise, `width` at a time
    width: int
    slots: Integers  # that those are the adjoints of
    taken: Integers  # one number: how many chunks some thread has begun
    helpers: Integers  # room for the numbers of the helpers that are asked


class Helper(Struct):
    work: ChunkPass | None  # None tells it to end
    # Three locks. A thread holds the first while the helper is its own.
    hired: int
    start: int  # is released when there is work
    done: int  # and this when that is done


class Helpers(Struct):
    """Those of one fit."""

    members: list[Helper]
    started: int  # how many have a thread
    idle_cores: int
    wanted: int  # the most that an evaluation could have used

    def __reduce__(self) -> tuple[Any, ...]:
        """Threads stay in their process, so it pickles as None."""
        return type(None), ()


@native
def _run_chunks(work: ChunkPass) -> None:
    """Until none is left to take."""
    while True:
        chunk = fetch_add(work.taken, 1)
        if chunk >= work.chunks:
            return
        for point in range(work.points):
            at = point * work.chunks + chunk
            memory = shift(work.memory, point * work.size)
            adjoints = shift(work.adjoints, at * work.width)
            total = call(work.function, memory, adjoints, work.data, work.index, 0, 0, chunk)
            work.totals[at] = total


@native
def _wait_for(lock: int) -> None:
    for _ in range(SPINS):
        if acquire_lock(lock, 0):
            return
    acquire_lock(lock, 1)


@native
def run_with_help(work: ChunkPass, helpers: Helpers | None) -> None:
    """It never waits for a helper that has not begun, as that may have no core to run on."""
    work.taken[0] = 0
    if not is_given(helpers):
        _run_chunks(work)
        return
    helpers.wanted = max(helpers.wanted, work.chunks - 1)
    count, asked = min(helpers.started, helpers.idle_cores), 0
    for i in range(count):
        helper = helpers.members[i]
        if asked < work.chunks - 1 and acquire_lock(helper.hired, 0):
            helper.work, work.helpers[asked] = work, i
            asked += 1
            release_lock(helper.start)
    _run_chunks(work)
    for i in range(asked):
        helper = helpers.members[work.helpers[i]]
        if not acquire_lock(helper.start, 0):
            _wait_for(helper.done)
        release_lock(helper.hired)


@routine
def serve(helper: Helper) -> None:
    """All that a helper's thread does."""
    while True:
        _wait_for(helper.start)
        work = helper.work
        if not is_given(work):
            return
        _run_chunks(work)
        release_lock(helper.done)


class HelperThreads:
    """They start only when an evaluation has wanted them, so a small model has none."""

    def __init__(self, most: int) -> None:
        self.helpers = Helpers(members=[Helper() for _ in range(most)], idle_cores=most)
        self._threads: list[threading.Thread] = []

    def start_those_wanted(self) -> None:
        for helper in self.helpers.members[len(self._threads) : self.helpers.wanted]:
            helper.hired, helper.start, helper.done = locks = [_new_lock() for _ in range(3)]
            for lock in locks:
                weakref.finalize(helper, _free_lock, lock).atexit = False
            _acquire(helper.start, 1)
            _acquire(helper.done, 1)
            thread = threading.Thread(target=serve, args=[helper], name="foppl-helper", daemon=True)
            thread.start()
            self._threads.append(thread)
            self.helpers.started = len(self._threads)

    def end(self) -> None:
        self.helpers.started = 0
        for helper, thread in zip(self.helpers.members, self._threads, strict=False):
            _acquire(helper.hired, 1)  # so it has finished any work, and gets no more
            helper.work = None
            _release(helper.start)
            thread.join()
