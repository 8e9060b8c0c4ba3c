"""Rewriting the few nodes that a loop body cannot hold: tables, and very wide operations."""

from collections.abc import Sequence
from dataclasses import dataclass

from foppl.compiler.ir.arrays import PICK, TABLE, Array
from foppl.compiler.ir.calls import is_call
from foppl.compiler.ir.nodes import ADD, Node, Op, Scalar, all_of, same, where
from foppl.compiler.ir.operations import DOT, NAN, floor
from foppl.compiler.ir.scans import READ
from foppl.compiler.ir.tabulated import FLAT
from foppl.compiler.loops.fills import Fill

MAX_ARGUMENTS = 32  # arguments of one operation; a `dot` may have twice as many pairs
GROUP = 8  # arguments of each part of a wider one
SHORT_TABLE = 4  # a fetch from a table this short is a chain of selections

# A table is a block of slots, and its value is the number of the first.
BLOCK = Op("block")
STORE = Op("store", expand=lambda x: x)  # into its place in a block
APART = Op("apart", expand=lambda x: x)  # a statement of its own
RESULT = Op("result")  # (call, position): a name for a slot that the call fills
LOAD = Op("load", llvm="load")


@dataclass(eq=False, slots=True, repr=False, kw_only=True)
class ValueOf(Op):
    """The operation that gives a loop's value at one row. It is only a name for that slot."""

    loop: Node

    def __post_init__(self) -> None:
        """It belongs to one kernel, so it is not registered."""


def _fetch(block: Scalar, index: Scalar, size: Scalar) -> Scalar:
    present = all_of(block >= 0, index >= 0, index < size, same(index, floor(index)))
    return where(present, Node(LOAD, (where(present, block + index, 0.0),)), NAN)


def _choose(index: Scalar, *options: Scalar) -> Scalar:
    value: Scalar = NAN
    for position, option in enumerate(options):
        value = where(same(index, float(position)), option, value)
    return value


ILLEGAL = {TABLE, FLAT, PICK, READ}
FETCH = Op("fetch", expand=_fetch)
CHOOSE = Op("choose", expand=_choose)


class Legaliser:
    def __init__(self) -> None:
        self.dot_lengths: set[int] = set()
        self.values_of: dict[Scalar, ValueOf] = {}

    def rewritten(self, node: Node) -> Node:
        """A legal node for the same value, over the same arguments or over new nodes of them."""
        op, args = node.op, node.args
        if op is TABLE:
            return Node(BLOCK, tuple(Node(STORE, (x,)) if isinstance(x, Node) else x for x in args))
        if op is FLAT:
            fill = Fill.of(args[0], tuple(map(int, args[1:])))  # type: ignore[arg-type]
            return Node(fill, tuple(Node(APART, (x,)) for x in fill.shared))
        if op is READ:
            loop, position = args
            assert isinstance(loop, Node)
            return Node(self.values_of.setdefault(loop, ValueOf("value", loop=loop)), (position,))
        if op is PICK:
            array, index = args
            assert isinstance(array, Array)
            if array.op is TABLE and array.shape[0] <= SHORT_TABLE:
                return Node(CHOOSE, (index, *array.args))
            if is_call(array) and not isinstance(index, Node):
                return Node(RESULT, args)
            fetched = Node(FETCH, (array, index, float(array.shape[0])))
            return fetched if isinstance(index, Node) else Node(APART, (fetched,))
        legal: Scalar = node
        if op is DOT:
            # Each row of a triangular matrix would be a shape of its own.
            if len(self.dot_lengths) < GROUP and len(args) <= 4 * MAX_ARGUMENTS:
                self.dot_lengths.add(len(args))
            legal = node if len(args) in self.dot_lengths else _in_parts(args)
        elif op.associative:
            legal = _grouped(op, args)
        assert isinstance(legal, Node)
        return legal


def _in_parts(factors: Sequence[Scalar]) -> Scalar:
    left, right = factors[: len(factors) // 2], factors[len(factors) // 2 :]
    parts = zip(_dealt(left), _dealt(right), strict=True)
    return _grouped(ADD, [_apart(DOT(*a, *b)) for a, b in parts])


def _dealt(args: Sequence[Scalar]) -> list[Sequence[Scalar]]:
    """Into groups, as cards are, so that neighbouring groups read neighbouring slots."""
    groups = len(args) // GROUP
    whole = groups * GROUP
    return [args[i:whole:groups] for i in range(groups)] + [args[whole:]] * (whole < len(args))


def _apart(x: Scalar) -> Scalar:
    return Node(APART, (x,)) if isinstance(x, Node) and x.args and x.op is not APART else x


def _grouped(op: Op, args: Sequence[Scalar]) -> Scalar:
    """A tree of narrow operations. Its levels are statements, so each level is one plate."""
    while len(args) > GROUP:
        groups = _dealt(list(map(_apart, args)))
        args = [op(*group) if len(group) > 1 else group[0] for group in groups]
    return op(*args) if len(args) > 1 else args[0]
