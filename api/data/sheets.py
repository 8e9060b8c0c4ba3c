"""The cells of a text table, by column, with the line of each row."""

import csv
import re
from array import array
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice

from foppl.data.layout import SAMPLE_ROWS, layout_of
from foppl.data.rows import SPACES, Row, is_comment, is_filled, is_number, reader, trimmed, unmarked
from foppl.grammar.errors import LINE_END, FopplError, Source, Span, counted

JOINT = "\0"  # between the cells in a batch of one column

_BATCH_ROWS = 1000
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")


class Sheet:
    """A text table. Each column is a few long strings, which are quicker than a list of cells."""

    def __init__(self, source: Source) -> None:
        self.source = source
        if (at := source.text.find(JOINT)) >= 0:
            hint = 'remove it, or save the table again as "CSV UTF-8"'
            raise FopplError("this file has a NUL character", Span(source, at, at + 1), hint)
        if not (layout := layout_of(source.text)):
            hint = "a table has a row of column names, then a row for each observation"
            raise FopplError(f"{source.name} is empty", hint=hint)
        self.separator = layout.separator
        self.header = [unmarked(name.removeprefix("#")) for name in layout.header]
        self.columns: list[list[str]] = [[] for _ in self.header]
        self.lines = array("q")  # on which each row of data starts
        self.first_rows: list[Row] = []
        self._hash_lines: list[int] = []  # of rows that start with # and could be data
        self._blank_lines: list[int] = []  # since the last value of a single column
        self._reader = reader(source.text, self.separator)
        self.header_line = self._batch(layout.header_row + 1)[1][-1]
        if all(map(is_number, self.header)):
            hint = "add a first row that names each column"
            raise self.error("this table has no header", self.header_line, hint)
        while (batch := self._batch(_BATCH_ROWS))[0]:
            self._add(*batch)
        self._check_end()

    def cells(self, position: int) -> Iterator[str]:
        return chain.from_iterable(batch.split(JOINT) for batch in self.columns[position])

    def error(self, message: str, line: int, hint: str) -> FopplError:
        start, *after = self.source.line_starts[line - 1 : line + 1]
        span = Span(self.source, start, after[0] if after else len(self.source.text))
        return FopplError(message, span, hint)

    def _batch(self, size: int) -> tuple[list[Row], Sequence[int]]:
        """The next rows, and their lines."""
        rows: list[Row] = []
        first = self._reader.line_num + 1
        try:
            rows.extend(islice(self._reader, size))
        except csv.Error as error:
            hint = 'close each quoted cell, and write a `"` inside one as `""`'
            line = _starts(rows, first)[-1]
            raise self.error(f"this row is not valid CSV: {error}", line, hint) from None
        lines = range(first, self._reader.line_num + 1)
        return rows, lines if len(lines) == len(rows) else _starts(rows, first)[:-1]

    def _add(self, rows: list[Row], lines: Sequence[int]) -> None:
        is_regular = set(map(len, rows)) == {len(self.header)} and not self._blank_lines
        firsts = [row[0].strip() for row in rows] if is_regular else [""]
        if "" in firsts or "#" in "".join(firsts):
            kept = list(self._data(rows, lines))
            rows, lines = [row for row, _ in kept], [line for _, line in kept]
        for column, cells in zip(self.columns, zip(*rows, strict=False), strict=False):
            column.append(JOINT.join(cells))
        self.lines.extend(lines)
        self.first_rows += rows[: SAMPLE_ROWS - len(self.first_rows)]

    def _data(self, rows: list[Row], lines: Sequence[int]) -> Iterator[tuple[Row, int]]:
        """The rows of data, without comments. An empty row is a missing cell if there is one
        column.
        """
        width = len(self.header)
        for row, line in zip(rows, lines, strict=True):
            if width == 1 and not row:
                self._blank_lines.append(line)
                continue
            if is_comment(row, self.separator) or not (width == 1 or is_filled(row)):
                continue
            fits = len(row) >= width and not is_filled(row[width:])
            if row[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(row[0]):
                if not fits:
                    continue
                self._hash_lines.append(line)
            if not fits:
                raise self._misfit(row, line)
            yield from (([""], blank) for blank in self._blank_lines)
            self._blank_lines.clear()
            yield row, line

    def _misfit(self, row: Row, line: int) -> FopplError:
        if len(row) < len(self.header):
            given, hint = len(row), "give it a cell for each column, or delete it if it is a note"
        else:
            separator = "space" if self.separator == SPACES else f"`{self.separator}`"
            given = len(trimmed(row))
            hint = f"name every column, and quote a cell that holds a {separator}"
        header = f"the header on line {self.header_line} has {counted(len(self.header), 'column')}"
        return self.error(f"this row has {counted(given, 'cell')}, but {header}", line, hint)

    def _check_end(self) -> None:
        if not self.lines:
            hint = "put a row under it for each observation"
            raise self.error("this header has no rows of data", self.header_line, hint)
        if 0 < len(self._hash_lines) < len(self.lines):
            hint = "put a space after the # of a comment, or quotes round a cell that starts with #"
            raise self.error("this row could be a comment or data", self._hash_lines[0], hint)
        first, *others = (column[-1].rpartition(JOINT)[2] for column in self.columns)
        is_apart = len(self.lines) > 1 and self.lines[-1] > self.lines[-2] + 1
        if is_apart and others and not is_filled(others) and not is_number(first):
            hint = "delete it; or if it is data, delete the empty row above it"
            raise self.error("the last row looks like a note, not like data", self.lines[-1], hint)


def _starts(rows: list[Row], first: int) -> list[int]:
    """The line of each row and of the next. A quoted cell can take several."""
    heights = (1 + len(LINE_END.findall(JOINT.join(row))) for row in rows)
    return list(accumulate(heights, initial=first))
