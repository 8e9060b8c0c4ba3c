"""What the cells of a text table mean: numbers as each country writes them, booleans and text."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from foppl.compiler.graph.cells import DataColumn, Numeral
from foppl.data.arrays import MIN_IDENTIFIER, CodedColumn, ColumnArray, factorize
from foppl.data.rows import GAPS, QUOTED, is_number, unmarked
from foppl.data.sheets import JOINT, Sheet

_TRUTHS = {"true": True, "false": False}
_GAPS_AS_NAN = {mark + gap: "nan" for gap in GAPS for mark in ("", QUOTED)}
_NUMBERS = {
    mark: re.compile(
        rf"[-+−]?(([0-9]+|[1-9][0-9]{{0,2}}([{other} '’\u00a0\u202f][0-9]{{3}})+)([{mark}][0-9]*)?"
        rf"|[{mark}][0-9]+)([eE][-+]?[0-9]+)?|[-+]?(?i:inf(inity)?)"
    )
    for mark, other in (".,", ",.")
}
_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(f"{other} '’\u00a0\u202f"))
    for mark, other in (".,", ",.")
}
_PADDED = re.compile(r"-?(0[0-9]+(\.[0-9]+)?|[0-9]+\.0*[1-9][0-9]*0)")  # 01 and 1.10; not 1.0


def parse_column(sheet: Sheet, position: int, as_labels: bool) -> tuple[ColumnArray, DataColumn]:
    """A column's cells. With `as_labels`, numbers such as 01 and 1.10 keep their spelling."""
    column = DataColumn(sheet.header[position], sheet.source.name, sheet.lines)
    mark = _decimal_mark(sheet, position)
    if not as_labels and (numbers := _plain_numbers(sheet, position, mark)) is not None:
        return numbers, column
    codes, cells, _ = factorize(sheet.cells(position))
    texts = list(map(unmarked, cells))
    meanings = [_meaning(text, mark, as_labels) for text in texts]
    counts = np.bincount(codes)
    words = counts[[isinstance(x, str) for x in meanings]].sum()
    others = counts[[isinstance(x, float | bool) for x in meanings]].sum()
    column.mostly_numbers = bool(others >= max(words, 1)) and not any(map(_is_identifier, texts))
    if column.mostly_numbers and words == 1 and isinstance(meanings[0], str) and not as_labels:
        _check_not_units(sheet, texts[0], column)
    if not column.mostly_numbers:
        pairs = zip(cells, texts, strict=True)
        meanings = [None if cell.strip() in GAPS else text for cell, text in pairs]
    elif not as_labels and {type(x) for x in meanings if x is not None} == {float}:
        return np.array(meanings, float)[codes], column
    merged = factorize((type(x), getattr(x, "text", None), x) for x in meanings)
    return CodedColumn(merged.codes[codes], [x for *_, x in merged.values]), column


def _check_not_units(sheet: Sheet, word: str, column: DataColumn) -> None:
    """Refuse a first row of units, which a column of text would take for an observation."""
    if len(sheet.header) > 1 and not any(map(is_number, sheet.first_rows[0])):
        message = f"this row has no numbers, and has `{word}` above those of column `{column.name}`"
        hint = "if it gives units or more of the header, delete it or start it with `# `"
        raise sheet.error(message, sheet.lines[0], hint)


def _plain_numbers(sheet: Sheet, position: int, mark: str) -> np.ndarray | None:
    """The column's numbers if `float` alone reads them rightly, which is quick; or else None."""
    numbers, start = np.empty(len(sheet.lines)), 0
    for batch in sheet.columns[position]:
        if "_" in batch or (mark == "," and "." in batch):
            return None
        cells = batch.replace(mark, ".").split(JOINT)
        part = numbers[start : (start := start + len(cells))]
        try:
            part[:] = list(map(float, cells))
        except ValueError:
            try:
                part[:] = list(map(float, map(_GAPS_AS_NAN.get, cells, cells)))
            except ValueError:
                return None
        if (np.abs(part) >= MIN_IDENTIFIER).any() and any(map(_is_identifier, cells)):
            return None
    return numbers


def _is_identifier(text: str) -> bool:
    digits = text.strip().removeprefix("-")
    return digits.isdecimal() and float(digits) >= MIN_IDENTIFIER


def _meaning(text: str, mark: str, as_label: bool = False) -> Any:
    if text in GAPS:
        return None
    if not _NUMBERS[mark].fullmatch(text):
        return _TRUTHS.get(text.lower(), text)
    plain = text.translate(_PLAIN[mark])
    return Numeral(float(plain), plain) if as_label and _PADDED.fullmatch(plain) else float(plain)


def _marks_of(cell: str) -> list[str]:
    return [mark for mark, number in _NUMBERS.items() if number.fullmatch(cell.strip())]


def _shown_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark of the first number that can be read in one way only."""
    found = (_marks_of(cell) for cell in cells if "." in cell or "," in cell)
    return next((marks[0] for marks in found if len(marks) == 1), None)


def _decimal_mark(sheet: Sheet, position: int) -> str:
    """The column's decimal mark. If it has only numbers such as 1,234, the other columns decide."""
    usual, unusual = ",." if sheet.separator == ";" else ".,"
    doubtful = unusual if sheet.separator in ",; " else ".,"
    if not any(mark in batch for batch in sheet.columns[position] for mark in doubtful):
        return usual
    others = chain.from_iterable(sheet.first_rows)
    if mark := _shown_mark(sheet.cells(position)) or _shown_mark(others):
        return mark
    for row, cell in enumerate(sheet.cells(position)):
        if unusual in cell and _marks_of(cell):
            readings = " or ".join(f"{_meaning(cell.strip(), mark):.15g}" for mark in ".,")
            message = f"{cell.strip()} in column `{sheet.header[position]}` could be {readings}"
            hint = "save the numbers with no thousands separators, or with a fourth decimal"
            raise sheet.error(message, sheet.lines[row], hint)
    return usual
