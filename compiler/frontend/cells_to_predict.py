"""The empty cells in the new rows of a prediction.

Once an `observe` has drawn a value for such a cell, the program reads that value from it. So a
series that reads (get y (dec t)) can be forecast for many steps.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeGuard

from foppl.compiler.graph.cells import Missing, Nil
from foppl.compiler.graph.items import Numbers
from foppl.compiler.graph.values import Fault, Value, Vector
from foppl.compiler.ir.nodes import Node

_TAKE_NIL_FOR_A_VALUE = ("=", "==", "not=", "!=", "not")
_HINT = "fill it in; a forecast of several steps needs a loop that observes one row at a time"


def is_to_predict(value: Value) -> TypeGuard[Missing]:
    return type(value) is Missing and value.column.is_to_predict


def _first_to_predict(value: Value) -> Missing | None:
    cells: Iterable[Value] = [value]
    if isinstance(value, Vector) and isinstance(value.items, Numbers):
        cells = (x for at, x in value.items.others.items() if value.start <= at < value.stop)
    elif isinstance(value, Vector) and isinstance(value.items, list):
        cells = value
    return next(filter(is_to_predict, cells), None)


def comparison_fault(name: str, args: Sequence[Value]) -> Fault | None:
    """The fault for testing a cell that is not yet drawn, which would otherwise pass for nil."""
    if name not in _TAKE_NIL_FOR_A_VALUE or any(x is None for x in args):
        return None
    for cell in map(_first_to_predict, args):
        if cell is not None:
            message = f"{cell.place} is missing, so `{name}` cannot test it"
            return Fault(message, _HINT, refusal=True)
    return None


class DrawnCells:
    """The draw for each cell so far. Cells are told apart by identity, since all equal nil."""

    def __init__(self) -> None:
        self._draws: dict[int, Node] = {}
        self._cells: dict[Node, Missing] = {}
        self._codes: dict[int, tuple[Missing, Missing]] = {}

    def note(self, cell: Value, draw: Value) -> None:
        """Record a cell's draw. A cell with no row stands for many, and so gets none."""
        if is_to_predict(cell) and cell.row is not None and isinstance(draw, Node):
            self._draws[id(cell)], self._cells[draw] = draw, cell

    def read(self, value: Value) -> Value:
        return self._draws.get(id(value), value)

    def unread(self, value: Value) -> Value:
        """The cell that a value was drawn for, so that a second `observe` of it draws again."""
        return self._cells.get(value, value) if isinstance(value, Node) else value

    def coded(self, codes: Value) -> Value:
        """A column of codes with empty cells of its own, since a code's draw is not its level's."""
        if not isinstance(codes, Vector) or _first_to_predict(codes) is None:
            return codes
        own = Vector([self._code(x) if is_to_predict(x) else x for x in codes])
        own.name = codes.name
        return own

    def _code(self, cell: Missing) -> Nil:
        return self._codes.setdefault(id(cell), (cell, replace(cell)))[1]
