"""Running chains or blocks of particles: seeds, threads, progress and interrupts."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

import numpy as np
import threadpoolctl

from foppl.runtime.native.machine import Control, Task
from foppl.runtime.settings import Settings

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_POLL_SECONDS = 0.1
_blas_lock = threading.Lock()
_blas_limits: list[Any] = []


class Stopped(Exception):
    """Unwinds an engine after Ctrl-C."""


@cache
def _thread_pools() -> Any:
    return threadpoolctl.ThreadpoolController()


class Driver:
    """Each task has a generator of its own, so the draws do not depend on the number of jobs."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._seeds = np.random.SeedSequence(settings.seed)
        self._pool = ThreadPoolExecutor(settings.jobs)
        self._controls: list[Control] = []
        self._shown: tuple[Sequence[Task], int] = (), 0
        self._stopped = False
        self._blas = _thread_pools()
        self.own = self.task()  # for the work that comes before and after the chains

    def task(self, number: int = 0) -> Task:
        self._controls.append(Control(stop=self._stopped))
        rng = np.random.Generator(np.random.SFC64(self._seeds.spawn(1)[0]))
        return Task(number, rng, self._controls[-1])

    def tasks(self, count: int, steps: int) -> list[Task]:
        """Each task counts its `steps` in its control, and ends soon after that says stop."""
        tasks = [self.task(number) for number in range(count)]
        self._shown = tasks, steps
        return tasks

    def map(self, work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        """Side by side, as far as there are jobs."""
        self.check()
        parallel = self.settings.jobs > 1 and len(items) > 1
        results = list(self._pool.map(work, items) if parallel else map(work, items))
        self.check()
        return results

    def check(self) -> None:
        if self._stopped:
            raise Stopped

    def supervise(self, work: Callable[[], _Result]) -> _Result:
        """Do the work on another thread, since Ctrl-C cannot reach one that is in native code."""
        # The matrices here are small, and BLAS's own threads would fight the chains for the cores.
        with _blas_lock:
            _blas_limits.append(self._blas.limit(limits=1, user_api="blas"))
        try:
            with self._pool, ThreadPoolExecutor(1) as coordinator:
                try:
                    future = coordinator.submit(work)
                    while wait([future], _POLL_SECONDS).not_done:
                        self._show_progress()
                    return future.result()
                finally:
                    self._stopped = True
                    for control in self._controls:
                        control.stop = 1
        finally:
            with _blas_lock:
                _blas_limits.pop().restore_original_limits()

    def _show_progress(self) -> None:
        tasks, steps = self._shown
        if self.settings.progress and tasks:
            self.settings.progress([min(task.control.done, steps) for task in tasks], steps)
