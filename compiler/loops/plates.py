"""Plates, and the stages that run them."""

from dataclasses import dataclass

import numpy as np

from foppl.compiler.ir.columns import Column, repeated
from foppl.compiler.ir.nodes import Scalar, walk
from foppl.compiler.loops.templates import SLOTS, Templates

MIN_ROWS_TO_PEEL = 32


@dataclass(slots=True, eq=False)
class Plate:
    """Expressions over columns, which a loop evaluates for each row.

    The value of `bodies[i]` is stored in the slots of `targets[i]`. A plate with no targets has one
    body, which is a term: its values are added to the total.
    """

    bodies: list[Scalar]
    targets: list[Column]
    numbers: np.ndarray  # of the statements that the rows are, or -1

    @classmethod
    def unnumbered(cls, body: Scalar, rows: int, target: Column | None = None) -> "Plate":
        return cls([body], [target] if target else [], repeated(-1, rows))

    @property
    def rows(self) -> int:
        return len(self.numbers)

    @property
    def work(self) -> int:
        """The number of operations in all the rows."""
        return self.rows * len(walk(self.bodies))

    def reads(self) -> list[Column]:
        return [node for node in walk(self.bodies) if isinstance(node, Column) and node.op is SLOTS]

    def subset(self, rows: np.ndarray) -> "Plate":
        shorter = Templates().on_rows([*self.bodies, *self.targets], rows)
        count = len(self.bodies)
        return Plate(shorter[:count], shorter[count:], self.numbers[rows])  # type: ignore[arg-type]

    def peeled(self) -> list["Plate"]:
        """Split off the first or the last row, if only that keeps a column's slots from having a
        stride, as the initial state of a time series does.
        """
        start, stop = 0, self.rows
        for column in self.reads() if self.rows >= MIN_ROWS_TO_PEEL else ():
            if column.stride is not None or column.entries[2] - column.entries[1] not in (0, 1):
                continue
            steps = np.diff(column.entries)
            if (steps[1:-1] == steps[1]).all():
                start = max(start, int(steps[0] != steps[1]))
                stop = min(stop, self.rows - int(steps[-1] != steps[1]))
        if stop - start == self.rows:
            return [self]
        return [
            self.subset(rows) for rows in np.split(np.arange(self.rows), [start, stop]) if len(rows)
        ]

    def carried(self) -> dict[Column, int]:
        """The columns that read what the row before has just written, each with the position of
        that target.
        """
        return {
            column: position
            for column in (self.reads() if self.rows > 2 else ())
            for position, target in enumerate(self.targets)
            if np.array_equal(column.entries[1:], target.entries[:-1])
        }


@dataclass(slots=True, eq=False)
class Stage:
    """One plate, or the plates of a recurrence that has no pattern.

    Step `i` of the stage is row `step_rows[i]` of plate `step_plates[i]`.
    """

    plates: list[Plate]
    recurrent: bool
    step_plates: np.ndarray
    step_rows: np.ndarray

    @classmethod
    def of(cls, *plates: Plate, recurrent: bool = False) -> "Stage":
        if len(plates) == 1:
            return cls(
                [*plates], recurrent, np.zeros(plates[0].rows, int), np.arange(plates[0].rows)
            )
        order = np.argsort(np.concatenate([plate.numbers for plate in plates]))
        which = np.repeat(np.arange(len(plates)), [plate.rows for plate in plates])
        rows = np.concatenate([np.arange(plate.rows) for plate in plates])
        return cls([*plates], recurrent, which[order], rows[order])

    @property
    def steps(self) -> int:
        return len(self.step_rows)

    @property
    def is_term(self) -> bool:
        return not self.plates[0].targets
