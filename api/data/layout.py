"""Which separator a text table has, and which row is its header, as its first rows show."""

import csv
import re
from collections import Counter
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple

from foppl.data.rows import GAPS, SPACES, Row, is_comment, is_filled, is_number, reader, trimmed

SAMPLE_ROWS = 200

_SAMPLE_CHARACTERS = 2_000_000
_SEPARATORS = "\t;,|" + SPACES
_DECLARED_SEPARATOR = re.compile(r'"?sep=([^"\r\n])"?[\r\n]')  # Excel's own first line


class TableLayout(NamedTuple):
    separator: str
    header_row: int
    header: Row  # with an empty name over R's row names


class _Suitability(NamedTuple):
    """How well a separator suits a table. The earlier fields count for more."""

    splits: bool  # the header and the rows
    fits: bool  # every row to the header
    has_likely_header: bool  # the first row, or words over numbers
    is_punctuation: bool  # since spaces also come inside cells
    height: int  # of the header in the file


def layout_of(text: str) -> TableLayout | None:
    """The layout under the separator that suits the text best, or None if it has no row."""
    declared = _DECLARED_SEPARATOR.match(text)
    sample = text[: text.find("\n", _SAMPLE_CHARACTERS) + 1 or 2 * _SAMPLE_CHARACTERS]
    tried = (_tried(sample, mark) for mark in (declared[1] if declared else _SEPARATORS))
    best = max(filter(None, tried), key=lambda pair: pair[0], default=None)
    return best[1] if best else None


def _tried(text: str, separator: str) -> tuple[_Suitability, TableLayout] | None:
    sample: list[Row] = []
    with suppress(csv.Error):  # the sheet reports it, with its line
        sample.extend(islice(reader(text, separator, strict=False), 10 * SAMPLE_ROWS))
    filled = ((at, row) for at, row in enumerate(sample) if is_filled(row))
    rows = dict(islice((x for x in filled if not is_comment(x[1], separator)), SAMPLE_ROWS))
    if not rows:
        return None
    at = _header_row(rows, sample)
    header = trimmed(rows[at])
    if is_number(header[0]) and at:  # so the line above may be no title or comment after all
        above = sample[at - 1]
        if is_comment(above, separator):
            if len(names := _uncommented(above, separator)) == len(header):
                at, header = at - 1, names  # as NumPy's savetxt writes it
        elif len(above) == 1 and _starts_quoted(header, separator, text):
            at, header = at - 1, above  # as R writes one column
    below = [row for position, row in rows.items() if position > at and row[0][:1] != "#"]
    has_likely_header = at <= min(rows) or (_is_words(header) and any(map(_has_number, below)))
    is_headless = all(map(is_number, header)) and at > min(rows)  # one column of 1,5 and 2,5
    if _has_row_names(header, below, separator, text):
        header = ["", *header]
    splits = max(len(header), len(sample[at])) > 1 and not is_headless
    splits &= 2 * sum(len(row) > 1 for row in below) >= len(below)
    if separator == SPACES:  # or else it is one column of names such as New York
        is_numeric = 2 * sum(map(_has_number, below)) >= len(below)
        splits &= has_likely_header and (is_numeric or '"' in text)
    fits = all(len(trimmed(row)) <= len(header) <= len(row) for row in below)
    suitability = _Suitability(splits, fits, has_likely_header, separator != SPACES, -at)
    return suitability, TableLayout(separator, at, header)


def _starts_quoted(row: Row, separator: str, text: str) -> bool:
    return f'\n"{row[0]}"{separator}' in text


def _uncommented(row: Row, separator: str) -> Row:
    return trimmed(row[1:] if separator == SPACES else [row[0].lstrip("# "), *row[1:]])


def _has_number(row: Row) -> bool:
    return any(is_number(cell) and cell.count("-") < 2 for cell in row)  # and no date


def _is_words(row: Row) -> bool:
    return not any(is_number(cell) or (cell and cell in GAPS) for cell in row)


def _header_row(rows: dict[int, Row], sample: list[Row]) -> int:
    """The first row, unless a later one that comes before the data shows it to be a title."""
    lower = list(rows.values())[len(rows) // 2 :]
    counts = Counter(map(len, lower))
    width = max(counts, key=lambda width: (counts[width], width))
    used = sorted(len(trimmed(row)) for row in lower)[len(lower) // 2]

    def names(row: Row) -> int:
        """A title fills the first column, and an index has no name, so that one does not count."""
        fits = len(trimmed(row)) <= width and len(row) >= used - 1
        return sum(bool(cell.strip()) for cell in row[width > 1 :]) if fits else 0

    usual = sorted(map(names, lower))[len(lower) // 2]
    candidates = [at for at, row in rows.items() if len(trimmed(row)) > 1 or used == 1]
    best = candidates[0]
    for at, after in pairwise(candidates):
        row, is_apart = rows[at], at > 0 and not is_filled(sample[at - 1])
        heads_numbers = _is_words(row) and any(map(is_number, rows[after]))
        if names(row) > names(rows[best]):
            if heads_numbers or (is_apart and not is_number(row[0])):
                best = at
        elif names(row) == names(rows[best]) and heads_numbers:
            first, *others = map(str.strip, rows[best])
            has_years = bool(others) and all(map(str.isdecimal, others))
            is_title = first.startswith(("#", "sep=")) or (width == 1 and " " in first)
            if is_title or (is_apart and not has_years):
                best = at
        if names(row) >= usual and any(map(is_number, row)) and at != candidates[0]:
            break
    return best


def _has_row_names(header: Row, rows: list[Row], separator: str, text: str) -> bool:
    """Whether each row starts with a name as R writes it, which is unique and has no heading."""
    width, names = len(header) + 1, {row[0].strip() for row in rows} - {""}
    if not rows or not max(len(trimmed(row)) for row in rows) == width <= min(map(len, rows)):
        return False
    if len(names) < len(rows) or any(is_number(name) and not name.isdecimal() for name in names):
        return False
    is_doubtful = separator == "," and all(map(_may_hold_comma, rows))
    return not is_doubtful or _starts_quoted(rows[0], separator, text)


def _may_hold_comma(row: Row) -> bool:
    """Whether two of its cells could be one number, with a comma in it and no quotes."""
    return any(re.fullmatch(r"-?\d+,(\d+|\d{3}\.\d+)", ",".join(pair)) for pair in pairwise(row))
