"""The rows of a text table, as the `csv` module splits them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, TypeAlias

Row: TypeAlias = list[str]

SPACES = " "  # as a separator: any run of spaces and tabs
GAPS = frozenset(["", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null"])
# `csv` does not say which cells were quoted. Where that matters, as for "NA" and "#1", the cell
# starts with this lone surrogate, which no decoded file can hold.
QUOTED = "\ud800"

_CHUNK = 1 << 20  # characters, since a `StringIO` takes four bytes for each
_WORDS_FOR_GAPS = "|".join(sorted(GAPS - {""}))
_QUOTE_THAT_MATTERS = re.compile(rf'"(?<!"")(?=#|(?:{_WORDS_FOR_GAPS})"(?!"))')
_COMMENT_WITH_QUOTE = re.compile(r'#(?<![^\r\n]#)[# ][^\r\n"]*"[^\r\n]*')
_QUOTED_CELL = r'"(?<![^\s,;|]")[^"]*(?:""[^"]*)*"'
_NUMBER = re.compile(r"\s*[-+−]?[.,]?[0-9][-+0-9.,eE]*\s*")


def reader(text: str, separator: str, strict: bool = True) -> Any:
    lines: Iterator[str] = chain.from_iterable(
        io.StringIO(chunk.replace("\t", " ") if separator == SPACES else chunk, newline="")
        for chunk in _chunks(_without_quotes_in_comments(text))
    )
    if separator == SPACES:
        lines = map(str.strip, lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _chunks(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        stop = text.find("\n", start + _CHUNK) + 1 or len(text)
        yield _QUOTE_THAT_MATTERS.sub(f'"{QUOTED}', text[start:stop])
        start = stop


def _without_quotes_in_comments(text: str) -> str:
    """Drop the quotes in comments, since one could open a cell that takes in the rows below."""
    if not _COMMENT_WITH_QUOTE.search(text):
        return text
    either = f"({_QUOTED_CELL})|{_COMMENT_WITH_QUOTE.pattern}"
    return re.sub(either, lambda match: match[1] or match[0].replace('"', ""), text)


def is_comment(row: Row, separator: str) -> bool:
    if row[:1] == ["#"]:
        return separator == SPACES or len(trimmed(row)) == 1
    return bool(row) and row[0].startswith(("# ", "##"))


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number, whatever the decimal mark is."""
    return bool(_NUMBER.fullmatch(cell))


def is_filled(row: Row) -> bool:
    return bool("".join(row).strip())


def trimmed(row: Row) -> Row:
    """The row without the empty cells at its end."""
    return row[: max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)]


def unmarked(cell: str) -> str:
    return cell.replace(QUOTED, "").strip()
