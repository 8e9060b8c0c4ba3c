"""Filling a table of draws from a kernel, where no draw depends on another."""

import math
from collections.abc import Iterator

import numpy as np

from foppl.runtime.driver import Driver
from foppl.runtime.jit.batches import OutputRecorder, record_rows
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.jit.workspace import Control, Task
from foppl.runtime.posterior.draws import Draws

BLOCKS = 16


def fill(
    draws: Draws, kernel: Kernel, points: np.ndarray, driver: Driver, sums: np.ndarray | None = None
) -> None:
    """Run the kernel at each point, in blocks side by side. `sums` gets that of its terms."""
    totals, size = np.empty(len(points)) if sums is None else sums, math.ceil(len(points) / BLOCKS)
    reals, small = (
        table.reshape(len(points), table.size // len(points))
        for table in (draws.reals, draws.small)
    )

    def block(task: Task) -> None:
        rows = slice(task.number * size, (task.number + 1) * size)
        recorder = kernel.recorder(task.rng, reals[rows], small[rows])
        [made] = driver.results(_recorded, recorder, points[rows], totals[rows], task.control)
        reals[rows], small[rows], totals[rows], task.control.done = made

    driver.distribute(block, driver.tasks(math.ceil(len(points) / size), size))


def _recorded(
    recorder: OutputRecorder, points: np.ndarray, totals: np.ndarray, control: Control
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, int]]:
    record_rows(recorder, points, len(points), totals, control)
    yield recorder.reals, recorder.bytes, totals, control.done
