"""Cells of users' data that remember where they came from, so that a message can say so."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeAlias


@dataclass(slots=True, eq=False)
class DataColumn:
    """A name in the data, or a list inside one."""

    name: str
    file: str | None = None
    lines: Sequence[int] = ()  # on which each row of a CSV file starts
    levels: Sequence[str | float] = ()  # of an ordered category, with those that no row has
    mostly_numbers: bool = False  # so that any text in it is a slip
    is_binary: bool = False  # so that a test of a cell asks for its value, and not for its presence
    is_to_predict: bool = False  # its empty cells are of new rows, and an `observe` may draw them
    texts: dict[str, int | None] = field(default_factory=dict)  # each with its first row

    @property
    def is_part(self) -> bool:
        return self.name.endswith("]") and not self.lines

    def place(self, row: int | None) -> str:
        if row is None:
            return f"`{self.name}`" + (f" in {self.file}" if self.file else " in the data")
        if self.is_part:
            return DataColumn(f"{self.name}[{row}]", self.file).place(None)
        file = f"{self.file}:{self.lines[row]}" if self.lines else self.file
        return f"row {row + 1} of column `{self.name}`" + (f" ({file})" if file else "")


@dataclass(slots=True, eq=False)
class Missing:
    """An empty cell. It is nil, but a program that computes with it is refused."""

    column: DataColumn
    row: int | None = None

    @property
    def place(self) -> str:
        return self.column.place(self.row)

    def __bool__(self) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Nil)

    def __hash__(self) -> int:
        return hash(None)

    def __repr__(self) -> str:
        return "None"


Nil: TypeAlias = Missing | None


class Text(str):
    """A string in a column, with the first row that has it."""

    __slots__ = ("column", "row")
    column: DataColumn
    row: int | None

    @property
    def place(self) -> str:
        return self.column.place(self.row)


class Numeral(float):
    """A number that is more than that as a level: it is written as `01` or `1.10` are, or it
    belongs to an ordered category."""

    __slots__ = ("column", "text")
    column: DataColumn | None
    text: str | None

    def __new__(
        cls, number: float, text: str | None = None, column: DataColumn | None = None
    ) -> "Numeral":
        numeral = super().__new__(cls, number)
        numeral.text, numeral.column = text, column
        return numeral


def text_at(column: DataColumn, row: int | None, text: str) -> Text:
    cell = Text(text)
    cell.column, cell.row = column, row
    column.texts.setdefault(str(text), row)
    return cell
