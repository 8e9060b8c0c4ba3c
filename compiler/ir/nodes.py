"""Expressions: a shared DAG of operations on doubles, in which a constant is a plain float.

NaN is a fault. A mask is the result of a machine comparison: it is never NaN, and only the
definitions of other operations use it. The language's own tests are in `operations`.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from foppl.compiler.ir.ranges import Range


@dataclass(eq=False, slots=True, repr=False)
class Op:
    """One operation: all that folding, differentiating and native code need to know of it."""

    name: str  # as FOPPL spells it, if it can appear in a graph
    fold: Callable[..., Any] | None = None  # its value at constants
    # Native code uses `llvm` (an instruction, or @function) or else `expand`, its definition.
    llvm: str | None = None
    expand: Callable[..., Scalar] | None = None
    # (value, *arguments) to one derivative an argument. Without this, the derivative is that of
    # `expand`, or else zero.
    partials: Callable[..., Sequence[Scalar | None]] | None = None
    associative: bool = False  # takes any number of arguments, and they may be grouped
    increasing: bool = False
    mask: bool = False
    jumps: bool = False  # is a step function of its arguments
    random: bool = False  # draws from the generator, which `fold` takes first

    def __post_init__(self) -> None:
        _OPERATIONS.setdefault((self.name, self.llvm), self)

    def __reduce__(self) -> tuple[Any, ...]:
        return _operation, (self.name, self.llvm)

    def __call__(self, *args: Scalar) -> Scalar:
        for arg in args:
            if isinstance(arg, Node):
                return Node(self, args)
        assert self.fold
        return self.fold(*args)  # type: ignore[no-any-return]

    def __repr__(self) -> str:
        return f"<operation {self.name}>"


_OPERATIONS: dict[tuple[str, str | None], Op] = {}


def _operation(name: str, llvm: str | None) -> Op:
    return _OPERATIONS[name, llvm]


next_serial = itertools.count().__next__


class Node:
    """`op` applied to `args`. Serials rise with age, so they order any nodes topologically."""

    __slots__ = ("args", "op", "range", "serial")
    shape: tuple[int, ...] = ()

    def __init__(self, op: Op, args: tuple[Scalar, ...] = ()) -> None:
        self.op = op
        self.args = args
        self.serial = next_serial()
        self.range: Range | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.op, self.args)  # through the constructor, for a fresh serial

    def with_args(self, args: tuple[Scalar, ...]) -> Scalar:
        """The same operation on other arguments, folded if it now can be."""
        op = self.op
        return _SHORT_CUTS.get(op, op)(*args) if op.fold and not op.random else Node(op, args)

    def __add__(self, other: Scalar) -> Node:
        return Node(ADD, (self, other))

    def __radd__(self, other: float) -> Node:
        return Node(ADD, (other, self))

    def __sub__(self, other: Scalar) -> Node:
        return Node(SUBTRACT, (self, other))

    def __rsub__(self, other: float) -> Node:
        return Node(SUBTRACT, (other, self))

    def __mul__(self, other: Scalar) -> Node:
        return Node(MULTIPLY, (self, other))

    def __rmul__(self, other: float) -> Node:
        return Node(MULTIPLY, (other, self))

    def __neg__(self) -> Node:
        return Node(NEGATE, (self,))

    # There is no `/`: on two floats it would raise where a model needs Inf or NaN.

    def __lt__(self, other: Scalar) -> Node:
        return Node(BELOW, (self, other))

    def __gt__(self, other: Scalar) -> Node:
        return Node(BELOW, (other, self))

    def __le__(self, other: Scalar) -> Node:
        return Node(AT_MOST, (self, other))

    def __ge__(self, other: Scalar) -> Node:
        return Node(AT_MOST, (other, self))


Scalar: TypeAlias = float | Node

_by_serial = operator.attrgetter("serial")


def walk(roots: Iterable[Scalar], enter: Callable[[Node], bool] | None = None) -> list[Node]:
    """The nodes under `roots` that `enter` allows, each after its arguments. It never recurses."""
    seen: set[Node] = set()
    pending = list(roots)
    while pending:
        node = pending.pop()
        if isinstance(node, Node) and node not in seen and (enter is None or enter(node)):
            seen.add(node)
            pending += node.args
    return sorted(seen, key=_by_serial)


def substitute(
    roots: Sequence[Scalar],
    replacements: dict[Any, Scalar],
    rebuild: Callable[[Node, tuple[Scalar, ...]], Scalar] = lambda node, args: node.with_args(args),
) -> list[Scalar]:
    """`roots` with nodes replaced. `replacements` gains each node met, for later calls to share."""
    replaced = replacements.get
    for node in walk(roots, lambda node: node not in replacements):
        args = tuple(map(replaced, node.args, node.args))
        unchanged = all(map(operator.is_, args, node.args))
        replacements[node] = node if unchanged else rebuild(node, args)
    return list(map(replaced, roots, roots))


def _quotient(a: float, b: float) -> float:
    if b:
        return a / b
    return math.copysign(math.inf, a) * math.copysign(1.0, b) if a and a == a else math.nan


def _cofactors(_: Scalar, *factors: Scalar) -> list[Scalar]:
    return [MULTIPLY(1.0, *factors[:i], *factors[i + 1 :]) for i in range(len(factors))]


def _left_fold(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *args: reduce(function, args)


ADD = Op(
    "+",
    _left_fold(operator.add),
    "fadd",
    partials=lambda _, *terms: [1.0] * len(terms),
    associative=True,
)
MULTIPLY: Op = Op("*", _left_fold(operator.mul), "fmul", partials=_cofactors, associative=True)
SUBTRACT = Op("-", operator.sub, "fsub", partials=lambda *_: (1.0, -1.0))
NEGATE = Op("-", operator.neg, "fneg", partials=lambda *_: (-1.0,))
divide: Op = Op(
    "/", _quotient, "fdiv", partials=lambda y, _, b: (divide(1.0, b), -y * divide(1.0, b))
)

BELOW = Op("below", operator.lt, "fcmp olt", mask=True, jumps=True)
AT_MOST = Op("at-most", operator.le, "fcmp ole", mask=True, jumps=True)
same = Op("same", operator.eq, "fcmp oeq", mask=True, jumps=True)
differs = Op("differs", operator.ne, "fcmp une", mask=True, jumps=True)
BOTH = Op("both", lambda *masks: all(masks), "and", mask=True, associative=True)
EITHER = Op("either", lambda *masks: any(masks), "or", mask=True, associative=True)
WHERE = Op("where", lambda mask, a, b: a if mask else b, "select")
USUALLY = Op("usually", WHERE.fold, "select")  # a `where` whose mask nearly always holds

INPUT = Op("input")  # a number that is given from outside
DATA = Op("data")  # a constant for each row of a plate


def where(mask: Scalar, then: Scalar, otherwise: Scalar) -> Scalar:
    if isinstance(mask, Node):
        return Node(WHERE, (mask, then, otherwise))
    return then if mask else otherwise


def all_of(*masks: Scalar) -> Scalar:
    return _connect(BOTH, masks, decisive=False)


def any_of(*masks: Scalar) -> Scalar:
    return _connect(EITHER, masks, decisive=True)


def _connect(op: Op, masks: Sequence[Scalar], decisive: bool) -> Scalar:
    unknown = tuple(mask for mask in masks if isinstance(mask, Node))
    if any(not isinstance(mask, Node) and bool(mask) == decisive for mask in masks):
        return decisive
    return Node(op, unknown) if len(unknown) > 1 else unknown[0] if unknown else not decisive


_SHORT_CUTS: dict[Op, Callable[..., Scalar]] = {WHERE: where, BOTH: all_of, EITHER: any_of}


def is_nan(x: Scalar) -> Scalar:
    return differs(x, x)


def total(terms: Iterable[Scalar]) -> Scalar:
    terms = tuple(terms)
    return ADD(*terms) if len(terms) > 1 else terms[0] if terms else 0.0
