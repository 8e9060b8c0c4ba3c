"""Pieces of a formula, in the notation of mathematics."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from foppl.compiler.drawing.readings import Reading
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.nodes import Node, Scalar

Column = Sequence[Scalar]  # an entry for each row, or just one if they are all the same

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
    """Text with a {} for each part. A part that binds less than its place needs is bracketed."""

    pattern: str
    parts: Sequence[Column | Term] = ()
    binds: int | None = TIGHTEST  # None for a term that only stands for its one part
    needs: Sequence[int] = ()
    hidden: Iterable[Column] = ()  # the parts that are too many to show
    readings: Sequence[Reading] = ()  # the data in its own text


def call(name: str, parts: Sequence[Column | Term]) -> Term:
    return Term(f"{name}({', '.join(['{}'] * len(parts))})", parts, needs=(0,) * len(parts))


def infix(name: str, parts: Sequence[Column | Term]) -> Term:
    sign, binds = INFIX[name]
    later = binds if name in ("+", "*", "and", "or") else binds + 1
    first = binds + 1 if name in ("pow", "=", "<", ">", "<=", ">=") else binds
    return Term(sign.join(["{}"] * len(parts)), parts, binds, (first, *[later] * len(parts)))


def negation(test: Column) -> Term:
    return Term("not {}", [test], 2, (TIGHTEST,))


def conditional(test: Column, then: Column, otherwise: Column) -> Term:
    if test == otherwise:
        return infix("and", [test, then])
    if test == then:
        return infix("or", [test, otherwise])
    # An arm that can only fault is one that no possible run takes.
    for arm, other in ((then, otherwise), (otherwise, then)):
        if all(x != x for x in other):
            return Term("{}", [arm], None)
    return Term("{} ? {} : {}", [test, then, otherwise], 0, (1, 1, 0))


def chosen_arm(tags: Column, wanted: Column) -> Term | None:
    """`(= (if test 1 0) 1)` as `test`. A `sample` whose family is random has such guards."""
    choices = [tag for tag in tags if isinstance(tag, Node) and tag.op is ops.IF]
    arms = {choice.args[1:] for choice in choices}
    if (
        len(choices) < len(tags)
        or arms not in ({(0, 1)}, {(1, 0)})
        or set(wanted) not in ({0}, {1})
    ):
        return None
    tests = [choice.args[0] for choice in choices]
    return Term("{}", [tests], None) if choices[0].args[1] == wanted[0] else negation(tests)


def number(x: float) -> Term:
    if isinstance(x, bool):
        return Term(str(x).lower())
    text = f"{x:.0f}" if abs(x) < 1e7 and x == int(x) else f"{x:.4g}"
    text = text.replace("-", "−").replace("inf", "∞").replace("nan", "NaN")
    return Term(text, binds=6 if x < 0 else TIGHTEST)
