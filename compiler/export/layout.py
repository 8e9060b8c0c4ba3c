"""Bracketed text, broken into lines and indented as Lisp is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from foppl.grammar.errors import display_width

LINE_WIDTH = 100
MAX_INDENT = 60


class Bracketed:
    """Items between brackets: on one line if they fit, and else one under another.

    The first `header` items stay on the first line. The others are indented by `indent`, or
    else aligned with the last of the header.
    """

    __slots__ = ("breaks", "closer", "depth", "header", "indent", "items", "opener", "width")

    def __init__(
        self,
        opener: str,
        items: Sequence[Text],
        closer: str,
        header: int = 1,
        indent: int | None = None,
        breaks: bool = False,
    ) -> None:
        self.opener, self.items, self.closer = opener, items, closer
        self.header, self.indent = header, indent
        groups = [item for item in items if isinstance(item, Bracketed)]
        self.breaks: bool = breaks or any(group.breaks for group in groups)
        self.depth: int = bool(opener) + max([group.depth for group in groups], default=0)
        self.width: int = len(opener + closer) + max(len(items) - 1, 0) + sum(map(width, items))


Text: TypeAlias = str | Bracketed


def width(text: Text) -> int:
    """The columns that it takes on one line."""
    return display_width(text) if isinstance(text, str) else text.width


def lay_out(text: Text) -> str:
    pieces: list[str] = []
    _write(text, 0, pieces)
    return "".join(pieces)


def _write(text: Text, column: int, pieces: list[str]) -> int:
    """Add the text from `column` on, and give the column at which it ends."""
    if isinstance(text, str):
        pieces.append(text)
        return column + width(text)
    fits = not text.breaks and column + text.width <= LINE_WIDTH
    fills = not fits and all(isinstance(item, str) for item in text.items)
    margin = column + (text.indent or 0)
    column = _write(text.opener, column, pieces)
    for position, item in enumerate(text.items):
        in_header = position < text.header
        if position:
            if fits or in_header or (fills and column + width(item) < LINE_WIDTH):
                column = _write(" ", column, pieces)
            else:
                column = min(margin, MAX_INDENT)
                pieces.append("\n" + " " * column)
        if in_header and text.indent is None:
            margin = column
        column = _write(item, column, pieces)
    return _write(text.closer, column, pieces)
