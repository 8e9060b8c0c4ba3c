"""What the cells of a CSV file mean: numbers as each country writes them, truths, gaps and text."""

import re
from collections.abc import Iterable
from operator import itemgetter
from typing import Any

from foppl.compiler.cells import Column
from foppl.compiler.values import Vector
from foppl.data.sheets import GAPS, SAMPLE_ROWS, Sheet
from foppl.data.values import from_distinct, from_floats
from foppl.grammar.errors import FopplError

_TRUTHS = {"true": True, "false": False}
_GAPS_AS_NAN = dict.fromkeys(GAPS, "nan")
_NUMBERS = {
    mark: re.compile(
        rf"[-+−]?(([0-9]+|[1-9][0-9]{{0,2}}([{other} '’\u00a0\u202f][0-9]{{3}})+)([{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)([eE][-+]?[0-9]+)?|[-+]?[Ii]nf(inity)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(f"{other} '’\u00a0\u202f"))
    for mark, other in (".,", ",.")
}
_LOCAL_DATE = re.compile(
    r"([0-9]{1,2}([/. -])([0-9]{1,2}|[A-Za-z]{3,9})\2|[A-Za-z]{3,9} [0-9]{1,2}, )"
    r"[0-9]{2}([0-9]{2})?( .*)?"
)
_EXACT_INTEGERS = 2.0**53


def read_column(sheet: Sheet, position: int) -> Vector:
    column = Column(sheet.header[position], sheet.source.name, sheet.lines)
    cells = list(map(itemgetter(position), sheet.rows))
    mark = _decimal_mark(sheet, cells, column)
    if (numbers := _plain_numbers(cells, mark)) is not None:
        return from_floats(numbers, column)
    texts = {cell: cell.strip() for cell in dict.fromkeys(cells)}
    meanings: dict[str, Any] = {cell: _meaning(text, mark) for cell, text in texts.items()}
    kinds = list(map(type, map(meanings.__getitem__, cells)))
    column.mostly_numbers = kinds.count(float) + kinds.count(bool) >= kinds.count(str)
    if not column.mostly_numbers:
        meanings = {cell: None if text in GAPS else text for cell, text in texts.items()}
        _check_dates(sheet, cells, column)
    return from_distinct(cells, meanings, column)


def _plain_numbers(cells: list[str], mark: str) -> list[float] | None:
    """The quick way, for a column that `float` reads rightly once its decimal mark is a point."""
    whole = "\n".join(cells)
    if "_" in whole or (mark == "," and "." in whole):
        return None
    plain = [cell.replace(",", ".") for cell in cells] if mark == "," else cells
    try:
        numbers = list(map(float, map(_GAPS_AS_NAN.get, plain, plain)))
    except ValueError:
        return None
    has_long_digits = any(map(_EXACT_INTEGERS.__le__, numbers)) and any(map(_is_id, cells))
    return None if has_long_digits else numbers


def _is_id(text: str) -> bool:
    """A double would lose its last digits, and take it for its neighbours."""
    return text.isdecimal() and float(text) >= _EXACT_INTEGERS


def _meaning(text: str, mark: str) -> float | str | None:
    if text in GAPS:
        return None
    if _NUMBERS[mark].fullmatch(text) and not _is_id(text):
        return float(text.translate(_PLAIN[mark]))
    return _TRUTHS.get(text.lower(), text)


def _marks_of(cell: str) -> list[str]:
    return [mark for mark, number in _NUMBERS.items() if number.fullmatch(cell.strip())]


def _shown_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first number that can be read in one way only."""
    found = (_marks_of(cell) for cell in cells if "." in cell or "," in cell)
    return next((marks[0] for marks in found if len(marks) == 1), None)


def _decimal_mark(sheet: Sheet, cells: list[str], column: Column) -> str:
    """1.234 and 1,234 can each be read in two ways. The column decides, or else the file."""
    usual, unusual = ",." if sheet.separator == ";" else ".,"
    if unusual not in "".join(cells) and sheet.separator in ",;":
        return usual
    others = (cell for row in sheet.rows[:SAMPLE_ROWS] for cell in row)
    if mark := _shown_mark(cells) or _shown_mark(others):
        return mark
    for row, cell in enumerate(cells):
        if unusual in cell and _marks_of(cell):
            readings = " or ".join(f"{_meaning(cell.strip(), mark):.15g}" for mark in ".,")
            message = f"{cell.strip()} in column `{column.name}` could be {readings}"
            hint = "save the numbers with no thousands separators, or with a fourth decimal"
            raise FopplError(message, sheet.span(row), hint)
    return usual


def _check_dates(sheet: Sheet, cells: list[str], column: Column) -> None:
    """Levels are sorted as text, which would put such dates in the wrong order."""
    present = [row for row, cell in enumerate(cells[:SAMPLE_ROWS]) if cell.strip() not in GAPS]
    if present and all(_LOCAL_DATE.fullmatch(cells[row].strip()) for row in present):
        message = f"the dates in column `{column.name}` do not start with the year"
        hint = "write them as 2024-01-31, so that their levels are in the order of time"
        raise FopplError(message, sheet.span(present[0]), hint)
