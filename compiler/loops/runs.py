"""Putting a plate's rows in an order in which neighbours read one slot, or slots side by side.

A loop takes eight rows at a time. If those read eight unrelated slots, it needs eight loads, and
eight additions for the adjoints. If they all belong to one group, or to groups 3 to 10, one does.
"""

import numpy as np

from foppl.compiler.ir.calls import is_call
from foppl.compiler.ir.nodes import DATA, walk
from foppl.compiler.loops.plates import Plate

RUN = 8  # rows: a multiple of the lanes of any processor
MIN_ROWS_TO_ORDER = 4096  # with fewer, a second loop takes longer to compile than is ever saved
MAX_SHARE_LEFT_OVER = 0.2
MAX_DATA_A_GATHER = 2  # with more columns than this, the time goes to reading them


def in_runs(plate: Plate) -> list[Plate]:
    """The rows that make up whole runs of one column, and then the rest; or the plate as it is."""
    if plate.rows < MIN_ROWS_TO_ORDER or is_call(plate.bodies[0]):
        return [plate]
    gathers = [column.entries for column in plate.reads() if column.stride is None]
    if sum(node.op is DATA for node in walk(plate.bodies)) > MAX_DATA_A_GATHER * len(gathers):
        return [plate]
    # The widest gather misses the cache most often.
    for slots in sorted(gathers, key=np.ptp, reverse=True):
        if (parts := _split(plate, slots)) is not None:
            return [plate.subset(rows) for rows in parts if len(rows)]
    return [plate]


def _split(plate: Plate, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    most = MAX_SHARE_LEFT_OVER * plate.rows
    steps = np.diff(slots)
    for step in (0, 1):
        ends = np.append(steps != step, True)
        if ends.sum() <= plate.rows / RUN + most:  # or the stretches are surely too short
            left = _left_over(np.diff(np.flatnonzero(ends), prepend=-1))
            if left.sum() <= most:
                return np.flatnonzero(~left), np.flatnonzero(left)
    # Only terms are sorted, since values would have to be scattered to their slots.
    if plate.targets or ((lengths := np.bincount(slots)) % RUN).sum() > most:
        return None
    # NumPy sorts keys of up to 16 bits in linear time.
    keys = (slots - slots.min()).astype(np.min_scalar_type(np.ptp(slots)))
    order, left = np.argsort(keys, kind="stable"), _left_over(lengths)
    return order[~left], order[left]


def _left_over(lengths: np.ndarray) -> np.ndarray:
    """Whether each row remains when stretches of these lengths are cut into runs."""
    parts = np.column_stack([lengths - lengths % RUN, lengths % RUN])
    return np.repeat(np.tile([False, True], len(lengths)), parts.ravel())


def step_in_runs(slots: np.ndarray, lanes: int) -> int | None:
    """0 or 1, if that is the step between the slots within every group of `lanes` rows."""
    groups = slots[: len(slots) - len(slots) % lanes].reshape(-1, lanes)
    step = int(groups[0, 1] - groups[0, 0])
    is_even = step in (0, 1) and all((np.diff(some) == step).all() for some in (groups[:8], groups))
    return step if is_even else None
