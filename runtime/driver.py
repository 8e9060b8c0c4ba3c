"""Running chains or blocks of particles: seeds, threads, progress and interrupts."""

from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import NamedTuple, TypeVar

import numpy as np

from foppl.runtime.native.machine import Control
from foppl.runtime.settings import Settings

_Result = TypeVar("_Result")
_POLL_SECONDS = 0.1


class Task(NamedTuple):
    number: int
    rng: np.random.Generator
    control: Control


class Driver:
    """Each task has a generator of its own, so the draws do not depend on the number of jobs."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.seeds = np.random.SeedSequence(settings.seed)

    def generator(self) -> np.random.Generator:
        return np.random.Generator(np.random.SFC64(self.seeds.spawn(1)[0]))

    def run(self, work: Callable[[Task], _Result], count: int, steps: int = 0) -> list[_Result]:
        """`work` counts its `steps` in the task's control, and returns soon after that says stop.

        It always runs on other threads: Ctrl-C cannot reach one that is inside native code.
        """
        tasks = [Task(number, self.generator(), Control()) for number in range(count)]
        progress = self.settings.progress if steps else None
        with ThreadPoolExecutor(min(self.settings.jobs, count)) as pool:
            try:
                futures = [pool.submit(work, task) for task in tasks]
                while True:
                    done, waiting = wait(futures, _POLL_SECONDS, FIRST_EXCEPTION)
                    for future in sorted(done, key=futures.index):
                        future.result()
                    if not waiting:
                        return [future.result() for future in futures]
                    if progress:
                        progress([task.control.done for task in tasks], steps)
            finally:
                for task in tasks:
                    task.control.stop = 1
                pool.shutdown(cancel_futures=True)

    def run_one(self, work: Callable[[Task], _Result]) -> _Result:
        return self.run(work, 1)[0]
