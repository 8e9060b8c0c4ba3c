"""What the reader makes of text: literals, symbols and bracketed sequences, each with its place."""

from dataclasses import dataclass
from typing import TypeAlias

from foppl.grammar.errors import Span


@dataclass(frozen=True, slots=True)
class Keyword:
    name: str

    def __repr__(self) -> str:
        return f":{self.name}"


Atom: TypeAlias = float | bool | str | Keyword | None


@dataclass(slots=True)
class Literal:
    value: Atom
    span: Span


@dataclass(slots=True)
class Symbol:
    name: str
    span: Span


@dataclass(slots=True)
class Brackets:
    opener: str  # "(", "[" or "{"
    items: list["Form"]
    span: Span


Form: TypeAlias = Literal | Symbol | Brackets
