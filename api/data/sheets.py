"""Finding the table in a CSV file: its separator, its header and its rows."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress, islice
from typing import Any, NamedTuple

from foppl.grammar.errors import FopplError, Source, Span, counted

GAPS = frozenset(["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"])
SAMPLE_ROWS = 200  # that the layout is judged by

_SEPARATORS = "\t;,|"
_SAMPLE_CHARACTERS = 2_000_000
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[\r\n]')  # Excel's own first line
_NUMERIC = re.compile(r"\s*[-+]?[.,]?[0-9][-+0-9.,eE]*\s*")
_TOTAL = re.compile(r"\s*(grand |sub)?(totals?|sum|mean|average):?\s*", re.IGNORECASE)

Row = list[str]


class Sheet(NamedTuple):
    source: Source
    separator: str
    header: Row
    header_line: int
    rows: list[Row]  # each at least as long as the header
    lines: Sequence[int]  # on which each row starts

    def span(self, row: int) -> Span:
        return _line_span(self.source, self.lines[row])


def read_sheet(source: Source) -> Sheet:
    declared = _DECLARED_SEPARATOR.match(source.text)
    sample = source.text[:_SAMPLE_CHARACTERS]
    layouts = [_layout(sample, mark) for mark in (declared[1] if declared else _SEPARATORS)]
    layout = max(layouts, key=lambda layout: layout.merit)
    rows, lines = _rows(source, layout.separator)
    if not any(map(_is_filled, rows)):
        hint = "a CSV file has a row of column names, then a row for each observation"
        raise FopplError(f"{source.name} is empty", hint=hint)
    at = layout.header_row
    header = [name.strip() for name in _trimmed(rows[at])]
    if all(map(_NUMERIC.fullmatch, header)):
        hint = "add a first row that names each column"
        raise FopplError("this table has no header", _line_span(source, lines[at]), hint)
    sheet = Sheet(source, layout.separator, header, lines[at], rows[at + 1 :], lines[at + 1 :])
    sheet = _without_empty_rows(sheet)
    if not sheet.rows:
        hint = "put a row under it for each observation"
        raise FopplError("this header has no rows of data", _line_span(source, lines[at]), hint)
    _check_widths(sheet)
    _check_last_row(sheet)
    return sheet


def _line_span(source: Source, line: int) -> Span:
    start, *after = source.line_starts[line - 1 : line + 1]
    return Span(source, start, after[0] if after else len(source.text))


def _reader(text: str, separator: str, strict: bool = True) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _rows(source: Source, separator: str) -> tuple[list[Row], Sequence[int]]:
    reader = _reader(source.text, separator)
    rows, starts = [], array("l", [1])
    try:
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num + 1)
    except csv.Error as error:
        hint = 'close each quoted cell, and write a `"` inside one as `""`'
        span = _line_span(source, starts[-1])
        raise FopplError(f"this row is not valid CSV: {error}", span, hint) from None
    return rows, starts[:-1]


def _is_filled(row: Row) -> bool:
    return bool("".join(row).strip())


def _trimmed(row: Row) -> Row:
    """Without the empty cells at its end."""
    return row[: max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)]


class _Layout(NamedTuple):
    separator: str
    header_row: int
    merit: tuple[bool, bool, int]


def _layout(text: str, separator: str) -> _Layout:
    """The right separator splits the rows, fits them to the header, and leaves least above it."""
    rows = dict(enumerate(_sample(text, separator)))
    rows = {at: row for at, row in rows.items() if _is_filled(row)}
    if not rows:
        return _Layout(separator, 0, (False, False, 0))
    at = _header_row(rows)
    header = _trimmed(rows[at])
    below = [row for position, row in rows.items() if position > at]
    splits = len(rows[at]) > 1 and 2 * sum(len(row) > 1 for row in below) >= len(below)
    splits &= not at or not all(map(_NUMERIC.fullmatch, header))  # one column of 1,5 and 2,5
    fits = all(len(_trimmed(row)) <= len(header) <= len(row) for row in below)
    return _Layout(separator, at, (splits, fits, -at))


def _sample(text: str, separator: str) -> Iterator[Row]:
    try:
        yield from islice(_reader(text, separator, strict=False), SAMPLE_ROWS)
    except csv.Error:
        return


def _header_row(rows: dict[int, Row]) -> int:
    """The first with the most words over the table's columns. `rows` leaves out empty ones."""
    filled = {at: {i for i, cell in enumerate(row) if cell.strip()} for at, row in rows.items()}
    counts = Counter(column for columns in filled.values() for column in columns)
    body = {column for column, count in counts.items() if 4 * count >= max(counts.values())}
    if len(body) > 1:
        body.discard(0)  # a title fills it, and over an index it has no name

    def merit(at: int) -> tuple[int, int]:
        cells = [rows[at][column].strip() for column in body & filled[at]]
        return sum(not (cell in GAPS or _NUMERIC.fullmatch(cell)) for cell in cells), len(cells)

    def is_title(at: int) -> bool:
        """In a table of one or two columns, only its look tells a title from the header."""
        if at + 1 not in rows:
            return any(other > at for other in best[:2]) and len(best) < len(rows)
        return at + 1 == best[-1] and at + 1 < max(rows) and " " in rows[at][0].strip()

    most = max(map(merit, rows))
    best = [at for at in rows if merit(at) == most]
    return next((at for at in best if not is_title(at)), best[0])


def _without_empty_rows(sheet: Sheet) -> Sheet:
    """Between the values of a single column, an empty row is an empty cell."""
    kept = list(map(bool, map(str.strip, map("".join, sheet.rows))))
    if all(kept):
        return sheet
    rows = sheet.rows
    if len(sheet.header) == 1:
        end = len(kept) - kept[::-1].index(True) if any(kept) else 0
        kept = [row < end or bool(cells) for row, cells in enumerate(rows)]
        rows = [cells or [""] for cells in rows]
    lines = array("l", compress(sheet.lines, kept))
    return sheet._replace(rows=list(compress(rows, kept)), lines=lines)


def _check_widths(sheet: Sheet) -> None:
    width = len(sheet.header)
    if set(map(len, sheet.rows)) <= {width}:
        return
    for row, cells in enumerate(sheet.rows):
        if len(cells) < width or _is_filled(cells[width:]):
            given = len(cells) if len(cells) < width else len(_trimmed(cells))
            message = (
                f"this row has {counted(given, 'cell')}, but the header on line"
                f" {sheet.header_line} names {counted(width, 'column')}"
            )
            hint = "give it a cell for each column, or delete it if it is a note"
            if given > width:
                hint = f"name every column, and quote a cell that holds a `{sheet.separator}`"
            raise FopplError(message, sheet.span(row), hint)


def _check_last_row(sheet: Sheet) -> None:
    """A total or a note under the table would pass for one more observation."""
    if len(sheet.rows) < 2 or len(sheet.header) < 2:
        return
    last = sheet.rows[-1]
    column, first = next((i, cell) for i, cell in enumerate(last) if cell.strip())
    is_apart = sheet.lines[-1] > sheet.lines[-2] + 1
    is_note = is_apart and len(_trimmed(last)) == 1 and not _NUMERIC.fullmatch(first)
    if (is_note or _TOTAL.fullmatch(first)) and all(r[column] != first for r in sheet.rows[:-1]):
        message = f"the last row looks like a {'note' if is_note else 'total'}, and not like data"
        raise FopplError(message, sheet.span(-1), "delete it; or if it is data, move it up")
