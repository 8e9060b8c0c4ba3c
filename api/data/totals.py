"""Telling by its numbers that the last row of a table adds up the others."""

import math

from foppl.data.sheets import GAPS, JOINT, Sheet
from foppl.data.spellings import PLAIN, marks_of

_ROUNDING = 1e-4  # of a sum of decimals, as a share of it
# Short columns add up by chance, as 1, 2, 3 does. These are the fewest terms that are no accident.
_TERMS_IF_UNLABELLED = 3
_TERMS_IN_ALL = 6
_TERMS_IN_ONE_COLUMN = 8


def check_no_total(sheet: Sheet) -> None:
    last = [cell.strip() for cell in sheet.last_row]
    above = sheet.first_rows[: len(sheet.lines) - 1]
    is_unlabelled = not last[0] and all(row[0].strip() for row in above)
    numeric = [position for position, cell in enumerate(last) if marks_of(cell)]
    terms, misses = [], 0
    for position in numeric:
        cell = last[position]
        marks = marks_of(cell) if sheet.separator != "," or "," in cell else ["."]
        if count := max(_terms(sheet.columns[position], cell, mark) for mark in marks):
            terms.append(count)
        elif cell.strip("0.,"):
            misses += 1
            if not is_unlabelled:
                return
    if is_unlabelled:
        is_total = sum(terms) >= _TERMS_IF_UNLABELLED and len(terms) >= misses
    else:
        is_total = sum(terms) >= (_TERMS_IN_ALL if len(terms) > 1 else _TERMS_IN_ONE_COLUMN)
    if is_total:
        raise sheet.not_data("total")


def _terms(batches: list[str], last: str, mark: str) -> int:
    """How many numbers other than zero add up to the last; or 0, unless several do."""
    wanted = float(last.translate(PLAIN[mark]))
    total, count, least = -wanted, -1, 0.0
    for batch in batches:
        try:
            cells = batch.translate(PLAIN[mark]).split(JOINT)
            numbers = [float(cell) for cell in cells if cell not in GAPS]
        except ValueError:
            return 0
        total, count = total + sum(numbers), count + sum(map(bool, numbers))
        least = min([least, *numbers])
        if least == 0 and total > 2 * wanted:
            return 0
    rounding = _ROUNDING if any(mark in batch for batch in batches) else 0
    adds_up = wanted and math.isclose(total, wanted, rel_tol=rounding)
    return count if adds_up and count > 1 else 0
