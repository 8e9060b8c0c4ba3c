"""Running chains or blocks of particles: seeds, threads, progress and interrupts."""

import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar

import numpy as np

from foppl.grammar.limits import room_to_work
from foppl.runtime.jit.helpers import HelperThreads
from foppl.runtime.jit.lapack import one_blas_thread
from foppl.runtime.jit.workspace import Control, Task
from foppl.runtime.settings import Settings, cores

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

MAX_REMOTE_CALLS = 256  # at once; a thread here waits for each
MIN_WORK_TO_SHARE = 2_000_000  # operations

_POLL_SECONDS = 0.1


class Stopped(Exception):
    """Unwinds an engine after Ctrl-C."""


class Driver:
    """Each task has a generator of its own, so the draws do not depend on the number of jobs."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._seeds = np.random.SeedSequence(settings.seed)
        self._pool = ThreadPoolExecutor(settings.jobs)
        self._senders = ThreadPoolExecutor(MAX_REMOTE_CALLS)
        self._controls: list[Control] = []
        self._shown: tuple[Sequence[Task], int] = (), 0
        self._stopped = False
        self._cores, self._busy, self._lock = min(settings.jobs, cores()), 0, threading.Lock()
        self._helper_threads = HelperThreads(self._cores - 1)
        self.own = self.task()  # for the work that comes before and after the chains
        self._assistants = [self.own]
        self._remote = None
        if settings.executor:
            from foppl.runtime.remote import Remote

            self._remote = Remote(settings.executor, self.check)

    def task(self, number: int = 0) -> Task:
        rng = np.random.Generator(np.random.SFC64(self._seeds.spawn(1)[0]))
        return Task(number, rng, self._control())

    def _control(self) -> Control:
        helpers = self._helper_threads.helpers
        self._controls.append(control := Control(stop=self._stopped, helpers=helpers))
        return control

    def tasks(self, count: int, steps: int) -> list[Task]:
        """Tasks whose progress is shown. Each counts up to `steps` in its control's `done`, and
        should end soon after its `stop` is set.
        """
        tasks = [self.task(number) for number in range(count)]
        self._shown = tasks, steps
        return tasks

    def map(self, work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        """The work on each item, in this process, on up to `jobs` threads."""

        def on_a_core(item: _Item) -> _Result:
            try:
                return work(item)
            finally:
                self._add_busy(-1)

        self.check()
        if self.settings.jobs > 1 and len(items) > 1:
            self._add_busy(len(items))
            results = list(self._pool.map(on_a_core, items))
        else:
            results = list(map(work, items))
        self.check()
        return results

    def distribute(self, work: Callable[[_Item], None], items: Sequence[_Item]) -> None:
        """As `map`, for work that calls `results`. With an executor, all items start at once."""
        if self._remote:
            list(self._senders.map(work, items))
        else:
            self.map(work, items)

    def results(self, function: Callable[..., Iterable[_Result]], *args: Any) -> Iterable[_Result]:
        """What a generator function yields, here or on the executor, from copies of `args`."""
        return self._remote.results(function, *args) if self._remote else function(*args)

    def share(
        self, work: Callable[[Task, np.ndarray], _Result], rows: np.ndarray, cost: float
    ) -> list[_Result]:
        """Divide the rows among the jobs, if they are work enough at `cost` operations each.

        The work must draw no random numbers, or it would depend on the number of jobs.
        """
        parts = min(self.settings.jobs, len(rows)) if len(rows) * cost > MIN_WORK_TO_SHARE else 1
        if parts == 1:
            return [work(self.own, rows)]
        while len(self._assistants) < parts:
            self._assistants.append(Task(len(self._assistants), self.own.rng, self._control()))
        pairs = list(zip(self._assistants, np.array_split(rows, parts), strict=False))
        return self.map(lambda pair: work(*pair), pairs)

    def _add_busy(self, items: int) -> None:
        """The cores that no unfinished item needs go to helpers."""
        with self._lock:
            self._busy += items
            self._helper_threads.helpers.idle_cores = self._cores - max(self._busy, 1)

    def check(self) -> None:
        if self._stopped:
            raise Stopped

    @one_blas_thread()
    def supervise(self, work: Callable[[], _Result]) -> _Result:
        """Do the work on another thread, since Ctrl-C cannot reach one that is in native code."""
        coordinator = ThreadPoolExecutor(1)
        try:
            future = coordinator.submit(room_to_work()(work))
            while wait([future], _POLL_SECONDS).not_done:
                self._helper_threads.start_those_wanted()
                self._show_progress()
            return future.result()
        finally:
            self._stopped = True
            for control in self._controls:
                control.stop = 1
            self._helper_threads.end()
            # Preparing may take long to reach a check, and has no draws to wait for.
            has_begun = any(task.control.done for task in self._shown[0])
            for pool in (coordinator, self._pool, self._senders):
                pool.shutdown(wait=has_begun)

    def _show_progress(self) -> None:
        tasks, steps = self._shown
        if self.settings.progress and tasks:
            self.settings.progress([min(task.control.done, steps) for task in tasks], steps)
