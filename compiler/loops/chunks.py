"""Large plates of terms, divided into chunks of rows that can run in any order.

A chunk fits in a core's cache, so it can be run for many points while its data are there, and other
cores can take other chunks. Each chunk has a total and adjoints of its own, which are then added up
in the chunks' order. The division depends on the model alone, so the sums always round alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foppl.compiler.ir.calls import is_call
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import walk
from foppl.compiler.loops.legalise import LOAD
from foppl.compiler.loops.plates import Plate, Stage

# Operations in a chunk, and up to twice as many. A regression then reads under 1 MB of data.
CHUNK_WORK = 200_000
# Operations in a chunk for each adjoint of its own, which takes about three to clear and to add up.
WORK_PER_ADJOINT = 128


@dataclass(slots=True)
class Chunks:
    """Chunk `i` has the `i`th of `count` runs of the rows of each stage."""

    stages: list[Stage]
    count: int
    slots: np.ndarray  # those that a chunk has adjoints for, rising

    @classmethod
    def of(cls, stages: Sequence[Stage], size: int) -> "Chunks | None":
        """None if no plate is large enough. `size` is that of the memory."""
        chosen: list[Stage] = []
        work, is_read = 0, np.zeros(size, bool)
        for stage in filter(_can_be_divided, stages):
            [plate] = stage.plates
            wider = is_read | _span_of_reads(plate, size)
            if plate.work >= 2 * WORK_PER_ADJOINT * (wider.sum() - is_read.sum()):
                chosen, work, is_read = [*chosen, stage], work + plate.work, wider
        most = work // max(CHUNK_WORK, WORK_PER_ADJOINT * int(is_read.sum()))
        if most < 2:
            return None
        count = 2 ** (most.bit_length() - 1)  # which two, four or eight cores share evenly
        return cls(chosen, count, np.flatnonzero(is_read))

    def left_over(self, lanes: int) -> list[Stage]:
        """A chunk has only whole groups of `lanes` rows. These are the rows after the last."""
        plates = (stage.plates[0] for stage in self.stages if stage.steps % lanes)
        return [Stage.of(p.subset(np.arange(p.rows - p.rows % lanes, p.rows))) for p in plates]

    def offset(self, column: Column) -> int:
        """From the slots that a column reads to their places among a chunk's adjoints."""
        slot = int(column.entries[0])
        return int(np.searchsorted(self.slots, slot)) - slot


def _can_be_divided(stage: Stage) -> bool:
    """The rows must only add to the total, and read slots that are known beforehand."""
    plate = stage.plates[0]
    if not stage.is_term or stage.recurrent or plate.rows == 1 or plate.work < CHUNK_WORK // 8:
        return False
    return not any(x.op.random or x.op is LOAD or is_call(x) for x in walk(plate.bodies))


def _span_of_reads(plate: Plate, size: int) -> np.ndarray:
    """Whether each slot is between the least and the greatest that some column reads."""
    is_read = np.zeros(size, bool)
    for column in plate.reads():
        ends = column.entries if column.stride is None else column.entries[[0, -1]]
        is_read[ends.min() : ends.max() + 1] = True
    return is_read
