"""Daphne's notation: an expression is a nested list, written out whole."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from foppl.grammar import limits
from foppl.grammar.errors import FopplError, Span
from foppl.grammar.forms import Atom, Keyword

Expression: TypeAlias = Any  # a list, a string, a number, a boolean or None

_HINT = "--format json and --format foppl name what is shared; or use fewer steps or rows"
SIZE = limits.Limit(10_000_000, "items in Daphne's JSON, which shares nothing", _HINT)
# Python's json module, which course code reads this with, stops near a thousand.
DEPTH = limits.Limit(900, "lists inside one another in Daphne's JSON", _HINT)


class Integer(float):
    """A number that is written without a point. Readers make integer tensors of those."""

    __slots__ = ()


class CallList(list[Expression]):
    """A list that may be shared, and knows its measures as if it were not."""

    __slots__ = ("depth", "size")

    def __init__(self, head: Expression, args: Sequence[Expression], span: Span) -> None:
        super().__init__((head, *args))
        inner = [item for item in args if isinstance(item, CallList)]
        self.size: int = len(self) + sum(item.size for item in inner)
        self.depth: int = 1 + max((item.depth for item in inner), default=0)
        SIZE.check(self.size, span)
        DEPTH.check(self.depth, span)


def atom(value: Atom, span: Span) -> Expression:
    """JSON has no Inf or NaN, so they are written as products that give them."""
    match value:
        case Keyword(word):
            return word
        case str():
            return f'"{value}"'
        case Integer():
            return int(value)
        case float() if math.isnan(value):
            return CallList("*", [0.0, atom(math.inf, span)], span)
        case float() if math.isinf(value):
            return CallList("*", [math.copysign(1e308, value), 10.0], span)
    return value


def as_integer(x: float) -> float:
    return Integer(x) if x.is_integer() and abs(x) < 2**53 else x


def refusal(what: str, span: Span | None) -> FopplError:
    return FopplError(f"Daphne's JSON has no way to write {what}", span, "use another --format")
