"""Finding the table in a CSV file: its separator, its header and its rows."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, compress, dropwhile, islice, repeat, takewhile
from typing import Any, NamedTuple

from foppl.grammar.errors import LINE_END, FopplError, Source, Span, counted

GAPS = frozenset(["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"])
JOINT = "\0"  # between the cells in a batch of one column

_SAMPLE_ROWS = 200  # that the layout is judged by
_BATCH_ROWS = 1000
_SEPARATORS = "\t;,|"
_SAMPLE_CHARACTERS = 500_000
_DECLARED_SEPARATOR = re.compile(r'"?sep=([^"\r\n])"?[\r\n]')  # Excel's own first line
_NUMERIC = re.compile(r"\s*[-+]?[.,]?[0-9][-+0-9.,eE]*\s*")
_TOTAL = re.compile(
    r"\s*((grand |sub)?(totals?|sum|mean|average)"
    r"|summe|(ins)?gesamt|totale|totaal|итого|合[計计]):?\s*",
    re.IGNORECASE,
)

Row = list[str]


class Sheet:
    """A column is kept as a few long strings, which take far less time and room than its cells."""

    def __init__(self, source: Source) -> None:
        self.source = source
        if (at := source.text.find(JOINT)) >= 0:
            hint = 'remove it, or save the table again as "CSV UTF-8"'
            raise FopplError("this file has a NUL character", Span(source, at, at + 1), hint)
        self.separator, skipped, _ = _best_layout(source.text)
        self.lines = array("l")  # on which each row of data starts
        self.first_rows: list[Row] = []
        batches = self._batches(skipped)
        [header], [self.header_line] = next(batches)
        self.header = [name.strip() for name in _trimmed(header)]
        self.columns: list[list[str]] = [[] for _ in self.header]
        self._check_header()
        for rows, lines in batches:
            self._add(rows, lines)
        self._check_end()

    def cells(self, position: int) -> list[str]:
        """Those that are equal are one object."""
        shared: dict[str, str] = {}
        cells: list[str] = []
        for batch in self.columns[position]:
            parts = batch.split(JOINT)
            cells += map(shared.setdefault, parts, parts)
        return cells

    @property
    def last_row(self) -> Row:
        return [column[-1].rpartition(JOINT)[2] for column in self.columns]

    def not_data(self, kind: str) -> FopplError:
        message = f"the last row looks like a {kind}, not like data"
        return self.error(message, self.lines[-1], "delete it; or if it is data, move it up")

    def error(self, message: str, line: int, hint: str) -> FopplError:
        start, *after = self.source.line_starts[line - 1 : line + 1]
        span = Span(self.source, start, after[0] if after else len(self.source.text))
        return FopplError(message, span, hint)

    def _batches(self, skipped: int) -> Iterator[tuple[list[Row], Sequence[int]]]:
        """Rows with their lines. The first batch is the header alone."""
        reader = _reader(self.source.text.rstrip("\r\n") + "\n", self.separator, strict=True)
        for number, size in enumerate(chain([skipped, 1], repeat(_BATCH_ROWS))):
            rows: list[Row] = []
            first = reader.line_num + 1
            try:
                rows.extend(islice(reader, size))
            except csv.Error as error:
                hint = 'close each quoted cell, and write a `"` inside one as `""`'
                line = _starts(rows, first)[-1]
                raise self.error(f"this row is not valid CSV: {error}", line, hint) from None
            if number and not rows:
                return
            if number:
                lines = range(first, reader.line_num + 1)
                yield rows, lines if len(lines) == len(rows) else _starts(rows, first)[:-1]

    def _add(self, rows: list[Row], lines: Sequence[int]) -> None:
        """An empty row is skipped. Between the values of a single column, it is an empty cell."""
        width = len(self.header)
        if width == 1:
            rows = [row or [""] for row in rows]
        elif not all(kept := list(map(str.strip, map("".join, rows)))):
            rows, lines = list(compress(rows, kept)), list(compress(lines, kept))
        if set(map(len, rows)) - {width}:
            for row, line in zip(rows, lines, strict=True):
                self._check_width(row, line)
        for column, cells in zip(self.columns, zip(*rows, strict=False), strict=False):
            column.append(JOINT.join(cells))
        self.lines.extend(lines)
        self.first_rows += rows[: _SAMPLE_ROWS - len(self.first_rows)]

    def _check_header(self) -> None:
        if not self.header:
            hint = "a CSV file has a row of column names, then a row for each observation"
            raise FopplError(f"{self.source.name} is empty", hint=hint)
        if all(map(_NUMERIC.fullmatch, self.header)):
            hint = "add a first row that names each column"
            raise self.error("this table has no header", self.header_line, hint)

    def _check_width(self, row: Row, line: int) -> None:
        width = len(self.header)
        if len(row) < width:
            given, hint = len(row), "give it a cell for each column, or delete it if it is a note"
        elif _is_filled(row[width:]):
            given = len(_trimmed(row))
            hint = f"name every column, and quote a cell that holds a `{self.separator}`"
        else:
            return
        header = f"the header on line {self.header_line} names {counted(width, 'column')}"
        raise self.error(f"this row has {counted(given, 'cell')}, but {header}", line, hint)

    def _check_end(self) -> None:
        """A total or a note under the table would pass for one more observation."""
        if not self.lines:
            hint = "put a row under it for each observation"
            raise self.error("this header has no rows of data", self.header_line, hint)
        if len(self.lines) < 2 or len(self.header) < 2:
            return
        last = _trimmed(self.last_row)
        position, first = next((i, cell) for i, cell in enumerate(last) if cell.strip())
        is_apart = self.lines[-1] > self.lines[-2] + 1
        is_note = is_apart and len(last) == 1 and not _NUMERIC.fullmatch(first)
        if (is_note or _TOTAL.fullmatch(first)) and self.cells(position).count(first) == 1:
            raise self.not_data("note" if is_note else "total")


def _reader(text: str, separator: str, strict: bool) -> Any:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _starts(rows: list[Row], first: int) -> list[int]:
    """The line of each row and of the next. A quoted cell can take several."""
    heights = (1 + len(LINE_END.findall(JOINT.join(row))) for row in rows)
    return list(accumulate(heights, initial=first))


def _is_filled(row: Row) -> bool:
    return bool("".join(row).strip())


def _trimmed(row: Row) -> Row:
    """Without the empty cells at its end."""
    return row[: max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)]


class _Layout(NamedTuple):
    separator: str
    header_row: int
    merit: tuple[bool, bool, int]


def _best_layout(text: str) -> _Layout:
    declared, sample = _DECLARED_SEPARATOR.match(text), text[:_SAMPLE_CHARACTERS]
    layouts = (_layout(sample, mark) for mark in (declared[1] if declared else _SEPARATORS))
    return max(layouts, key=lambda layout: layout.merit)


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
        yield from islice(_reader(text, separator, strict=False), _SAMPLE_ROWS)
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
        first = rows[at][0].strip()
        return at + 1 not in rows or " " in first or first.startswith(("#", "sep="))

    most = max(map(merit, rows))
    leading = dropwhile(lambda at: merit(at) < most, rows)
    *candidates, last = takewhile(lambda at: merit(at) == most, leading)
    values = (row[column] for at, row in rows.items() if at > last for column in body & filled[at])
    if not any(map(_NUMERIC.fullmatch, values)):  # rows of text look like the header
        return min(candidates, default=last)
    return next((at for at in candidates if not is_title(at)), last)
