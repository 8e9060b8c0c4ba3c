"""Places in a user's file, and the one error that points at them."""

import bisect
import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

EXCERPT_WIDTH = 100
LINE_END = re.compile(r"\r\n?|\n")
FIRST_ORDER_HINT = "to repeat something use `foreach`, or `loop` with a function made by `defn`"


@dataclass(frozen=True, eq=False)
class Source:
    name: str
    text: str
    is_foppl: bool = True  # or else Python, which is shown but cannot be run again

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(match.end() for match in LINE_END.finditer(self.text))]


class Span(NamedTuple):
    """The characters `start:end` of a source."""

    source: Source
    start: int
    end: int

    @property
    def line(self) -> int:
        return bisect.bisect_right(self.source.line_starts, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.line_starts[self.line - 1] + 1

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The first line of the span, with carets under it. A long line is cut around the place."""
        first = max(self.start - self.column + 1, self.start - EXCERPT_WIDTH * 2 // 3)
        shown = re.split("[\r\n]", self.source.text[first : first + EXCERPT_WIDTH])[0]
        shown = shown.replace("\t", " ")
        indent = display_width(printable(shown[: self.start - first]))
        carets = display_width(printable(shown[self.start - first : self.end - first]))
        number = str(self.line)
        return (
            f"  {number} | {printable(shown)}\n"
            f"  {' ' * len(number)} | {' ' * indent}{'^' * max(carets, 1)}"
        )


def display_width(text: str) -> int:
    """The columns that `text` takes in a terminal."""
    if text.isascii():
        return len(text)
    visible = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in visible)


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a terminal shows them and obeys none."""
    if text.isprintable():
        return text
    # Japanese names have the wide space, which nobody could overlook.
    return "".join(c if c.isprintable() or c == "\u3000" else ascii(c)[1:-1] for c in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def normalised_name(name: str) -> str:
    """The name without case or separators, so that `HalfNormal` and `half_normal` are equal."""
    return re.sub(r"(?<=\w)[-_. ](?=\w)", "", name.casefold())


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that this is a typo of, if at most about a quarter of the letters differ."""
    typed = normalised_name(name)
    slack = 1 if len(typed) < 8 else 2
    close = {
        key: text for text in known if abs(len(key := normalised_name(text)) - len(typed)) <= slack
    }
    if found := difflib.get_close_matches(typed, close, n=1, cutoff=0.75):
        return close[found[0]]
    # In a very short name, any typo is more than a quarter.
    swaps = (typed[:i] + typed[i + 1] + typed[i] + typed[i + 2 :] for i in range(len(typed) - 1))
    undoubled = re.sub(r"([a-z])\1", r"\1", typed)
    typos = [f"{typed}s", typed.removesuffix("s"), undoubled, *(swaps if len(typed) <= 3 else ())]
    return next((close[typo] for typo in typos if typo in close), None)


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    found = nearest(name, known)
    return None if found is None else f"did you mean `{found}`?"


class FopplError(Exception):
    """A fault in a model or its data. `line` and `column` count from 1, or are None."""

    def __init__(
        self,
        message: str,
        span: Span | None = None,
        hint: str | None = None,
        chain: Sequence[str] = (),
    ) -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.hint = hint
        self.chain = chain

    @property
    def line(self) -> int | None:
        return self.span.line if self.span else None

    @property
    def column(self) -> int | None:
        return self.span.column if self.span else None

    def __str__(self) -> str:
        place = f"{self.span}: " if self.span else ""
        lines = [printable(f"{place}error: {self.message}")]
        if self.span:
            lines.append(self.span.excerpt())
        lines += [printable(f"  {step}") for step in self.chain]
        if self.hint:
            lines.append(printable(f"  hint: {self.hint}"))
        return "\n".join(lines)

    def _render_traceback_(self) -> list[str]:
        """What IPython and Jupyter show. The fault is in the model, not in our frames."""
        return [str(self)]


class OptionError(FopplError, ValueError):
    """A wrong call: an option that is out of range, or does not apply."""
