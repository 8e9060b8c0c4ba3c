"""Pieces of a formula, in the notation of mathematics."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from foppl.compiler.drawing.data.readings import Reading
from foppl.compiler.drawing.sites.rows import RowExpressions

TIGHTEST = 9
MAX_PARTS = 4

# How each operator is written, and how tightly it binds.
INFIX = {
    "or": (" or ", 1),
    "and": (" and ", 2),
    "=": (" = ", 3),
    "<": (" < ", 3),
    ">": (" > ", 3),
    "<=": (" ≤ ", 3),
    ">=": (" ≥ ", 3),
    "+": (" + ", 4),
    "-": (" − ", 4),
    "*": ("·", 5),
    "/": ("/", 5),
    "pow": ("^", 7),
}


@dataclass(eq=False)
class Term:
    """Text with a {} for each part. A part that binds less than its place needs is bracketed.

    A part that is still `RowExpressions` becomes a term only if there is room to show it.
    """

    pattern: str
    parts: Sequence[RowExpressions | Term] = ()
    binds: int | None = TIGHTEST  # None for a term that only stands for its one part
    needs: Sequence[int] = ()
    readings: Sequence[Reading] = ()  # the data in its own text


Parts = Sequence[RowExpressions | Term]


def call(name: str, parts: Parts) -> Term:
    return Term(f"{name}({', '.join(['{}'] * len(parts))})", parts, needs=(0,) * len(parts))


def operation(name: str, parts: Parts) -> Term:
    """An operator with its sign, or else a call."""
    match name, len(parts):
        case "-", 1:
            return Term("−{}", parts, 6, (7,))
        case "not", 1:
            return Term("not {}", parts, 2, (TIGHTEST,))
        case "if", 3:
            return Term("{} ? {} : {}", parts, 0, (1, 1, 0))
        case "vector", count:
            return Term(f"[{', '.join(['{}'] * count)}]", parts, needs=(0,) * count)
        case _, count if count > 1 and name in INFIX:
            sign, binds = INFIX[name]
            later = binds if name in ("+", "*", "and", "or") else binds + 1
            first = binds + 1 if name in ("pow", "=", "<", ">", "<=", ">=") else binds
            return Term(sign.join(["{}"] * count), parts, binds, (first, *[later] * count))
    return call(name, parts)


def number(x: float) -> Term:
    if isinstance(x, bool):
        return Term(str(x).lower())
    text = f"{x:.0f}" if abs(x) < 1e7 and x == int(x) else f"{x:.4g}"
    text = text.replace("-", "−").replace("inf", "∞").replace("nan", "NaN")
    return Term(text, binds=6 if x < 0 else TIGHTEST)
