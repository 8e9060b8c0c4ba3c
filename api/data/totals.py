"""Refusing rows of totals, which would pass for observations. They are known by their labels."""

import re
from collections.abc import Iterable
from typing import Any

from foppl.data.rows import is_number
from foppl.data.sheets import JOINT, Sheet
from foppl.grammar.errors import FopplError

_HINT = "delete the row; or if it is an observation, give it another label"
_TOTALS = ("total", "totale", "totaal", "sum", "summe", "gesamt", "итого", "合计", "合計")
_AVERAGES = ("mean", "average", "median")  # among texts these are ordinary labels, as of a rating
_LABEL = re.compile(
    rf"\s*(?:(?:grand |sub-?|ins)?(?:{'|'.join(_TOTALS)})s?|({'|'.join(_AVERAGES)}))"
    r"\s*(?:\(.*\)\s*)?(?:[:.]\s*)?",
    re.IGNORECASE,
)


def check_sheet(sheet: Sheet) -> None:
    for position, batches in enumerate(sheet.columns):
        numbers = sum(is_number(row[position]) for row in sheet.first_rows)
        among_numbers, start = 2 * numbers > len(sheet.first_rows), 0
        for batch in batches:
            if any(map(batch.lower().__contains__, _TOTALS + _AVERAGES * among_numbers)):
                cells = batch.split(JOINT)
                if label := _first_total(cells, among_numbers):
                    message = f"this row is labelled `{label.strip()}`, so it looks like a total"
                    raise sheet.error(message, sheet.lines[start + cells.index(label)], _HINT)
            start += batch.count(JOINT) + 1


def check_records(columns: Iterable[list[Any]], unit: str, home: str) -> None:
    for cells in columns:
        texts = [cell for cell in cells if isinstance(cell, str)]
        numbers = sum(type(cell) in (int, float) and cell == cell for cell in cells)
        if label := _first_total(texts, numbers > len(texts)):
            row = next(i for i, x in enumerate(cells) if isinstance(x, str) and x == label)
            place = f"{unit} {row + 1} of {home}"
            message = f"{place} is labelled `{label.strip()}`, so it looks like a total"
            raise FopplError(message, hint=_HINT)


def _first_total(cells: list[str], among_numbers: bool) -> str | None:
    labels = filter(None, map(_LABEL.fullmatch, dict.fromkeys(cells)))
    return next((label[0] for label in labels if among_numbers or not label[1]), None)
