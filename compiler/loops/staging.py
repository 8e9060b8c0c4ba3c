"""Plates to the stages that run them, with what their rows share taken out."""

from collections.abc import Callable, Sequence

import numpy as np

from foppl.compiler.distributions.noise import UNIFORM
from foppl.compiler.ir.calls import is_call
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.compiler.loops.merging import merged
from foppl.compiler.loops.plates import Plate, Stage
from foppl.compiler.loops.runs import in_runs
from foppl.compiler.loops.schedule import MIN_ROWS
from foppl.compiler.loops.templates import SLOTS, Templates
from foppl.compiler.loops.vector_math import VECTOR_FORMS
from foppl.compiler.loops.vector_noise import draw_from_uniforms

MIN_COST_TO_SPLIT_OFF = 6


class Staging:
    """The stages so far, and the size of their memory."""

    def __init__(self, merge: bool) -> None:
        self.stages: list[Stage] = []
        self.size = 0
        self.merges: list[tuple[int, int]] = []  # rows before and after
        self._merge = merge

    def allocate(self, count: int) -> np.ndarray:
        self.size += count
        return np.arange(self.size - count, self.size)

    def recurrence(self, plates: list[Plate], written: np.ndarray) -> None:
        for plate in plates:
            self._hoist_uniform(plate, written)
            self._hoist_draws(plate)
            self._hoist_independent(plate, written)
        self.stages.append(Stage.of(*plates, recurrent=True))

    def in_any_order(self, plate: Plate) -> None:
        parts = merged(plate) if self._merge and not plate.targets else [plate]
        if parts != [plate]:
            self.merges.append((plate.rows, sum(part.rows for part in parts)))
        for part in (piece for whole in parts for run in in_runs(whole) for piece in run.peeled()):
            self._hoist_uniform(part, np.empty(0))
            self._hoist_draws(part)
            self.stages.append(Stage.of(part))

    def _hoist_uniform(self, plate: Plate, written: np.ndarray) -> None:
        """What is the same in every row is computed once, before the plate."""
        if plate.rows > 1:
            self._hoist(plate, 1, lambda c: c.stride == 0 and c.entries[0] not in written, 1)

    def _hoist_independent(self, plate: Plate, written: np.ndarray) -> None:
        """What a recurrence's rows don't need one another for is computed several rows at once."""

        def settled(column: Column) -> bool:
            slots = column.entries[:1] if column.stride == 0 else column.entries
            return column.op is not SLOTS or not np.isin(slots, written).any()

        if plate.rows >= MIN_ROWS:
            self._hoist(plate, plate.rows, settled, MIN_COST_TO_SPLIT_OFF)

    def _hoist(
        self, plate: Plate, rows: int, allowed: Callable[[Column], bool], least_cost: int
    ) -> None:
        nodes = walk(plate.bodies)
        movable: set[Scalar] = set()
        for node in nodes:
            if isinstance(node, Column):
                moves = allowed(node)
            else:
                moves = all(arg in movable for arg in node.args if isinstance(arg, Node))
            if moves and not (node.op.random or is_call(node)):
                movable.add(node)
        used = [*plate.bodies, *(arg for node in nodes if node not in movable for arg in node.args)]
        computed = (x for x in dict.fromkeys(used) if x in movable and not isinstance(x, Column))
        self._move(plate, [x for x in computed if _cost(x) >= least_cost], rows)

    def _hoist_draws(self, plate: Plate) -> None:
        """A call to the generator would push every register of the plate's loop out to memory."""
        if plate.rows >= MIN_ROWS:
            draw_from_uniforms(plate)
            draws = [node for node in walk(plate.bodies) if node.op is UNIFORM]
            if draws != plate.bodies:
                self._move(plate, draws, plate.rows)

    def _move(self, plate: Plate, parts: Sequence[Scalar], rows: int) -> None:
        """Give each part a plate of its own, whose values the plate then reads."""
        templates, moved = Templates(), {}
        for part in parts:
            slots = self.allocate(rows)
            moved[part] = templates.slots(np.broadcast_to(slots, plate.rows))
            self.stages += map(
                Stage.of, Plate.unnumbered(part, rows, Column(SLOTS, slots)).peeled()
            )
        if moved:
            plate.bodies = templates.adopt(plate.bodies, moved)


def _cost(x: Scalar) -> int:
    return sum(MIN_COST_TO_SPLIT_OFF if node.op in VECTOR_FORMS else 1 for node in walk([x]))
