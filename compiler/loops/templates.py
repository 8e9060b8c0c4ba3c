"""The body of a plate: an expression over columns, with common subexpressions shared."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.columns import (
    Column,
    are_all_same,
    fold_rows,
    is_data,
    is_repeated,
    key_of,
    repeated,
)
from foppl.compiler.ir.nodes import (
    ADD,
    AT_MOST,
    BOTH,
    DATA,
    EITHER,
    MULTIPLY,
    NEGATE,
    SUBTRACT,
    WHERE,
    Node,
    Op,
    Scalar,
    all_of,
    any_of,
    differs,
    divide,
    same,
    walk,
)
from foppl.compiler.ir.ranges import HUGE

_Node = TypeVar("_Node", bound=Node)

SLOTS = Op("slots")


class Templates:
    """Makes the nodes of one plate, by hash-consing: equal nodes are the same object. It also
    applies the rules of simplification below, and computes at once what depends only on data.
    """

    def __init__(self) -> None:
        self.nodes: dict[Any, Any] = {}
        self.made: set[Node] = set()
        self.keep_derivatives = True  # whether an operation with its own partials stays whole

    def _interned(self, key: Any, new: Callable[[], _Node]) -> _Node:
        if key not in self.nodes:
            node = self.nodes[key] = new()
            self.made.add(node)
        found: _Node = self.nodes[key]
        return found

    def data(self, entries: np.ndarray) -> Scalar:
        entries = np.ascontiguousarray(entries, float)
        first = float(entries[0])
        if are_all_same(entries) if first == first else np.isnan(entries).all():
            return first
        return self._interned((DATA, key_of(entries)), lambda: Column(DATA, entries))

    def slots(self, entries: np.ndarray) -> Column:
        return self._interned((SLOTS, key_of(entries)), lambda: Column(SLOTS, entries))

    def adopt(
        self, roots: Sequence[Scalar], known: Mapping[Any, Scalar] | None = None
    ) -> list[Scalar]:
        """Make an expression again here, with the nodes in `known` replaced."""
        made = dict(known or {})
        for node in walk(roots, lambda node: node not in self.made and node not in made):
            if isinstance(node, Column):
                made[node] = self._interned((node.op, key_of(node.entries)), partial(_itself, node))
            else:
                made[node] = self.make(node.op, tuple(map(made.get, node.args, node.args)))
        return list(map(made.get, roots, roots))

    def on_rows(self, roots: Sequence[Scalar], rows: np.ndarray) -> list[Scalar]:
        """The expressions for some of their rows."""
        shorter = {
            node: (self.data if node.op is DATA else self.slots)(_on_rows(node.entries, rows))
            for node in walk(roots)
            if isinstance(node, Column)
        }
        return self.adopt(roots, shorter)

    def make(self, op: Op, args: tuple[Scalar, ...]) -> Scalar:
        if op.random:
            node = Node(op, args)
            self.made.add(node)
            return node
        if op.fold and not any(isinstance(arg, Node) for arg in args):
            return float(op.fold(*args))
        rule = _RULES.get(op)
        simpler = rule(*args) if rule else None
        if simpler is None and op.expand and not (op.partials and self.keep_derivatives):
            simpler = op.expand(*args)
        if simpler is not None:
            return self.adopt([simpler])[0]
        if op.fold and all(map(is_data, args)):
            return self.data(fold_rows(op, args))
        return self._interned((op, *args), lambda: Node(op, args))


def _on_rows(entries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return repeated(entries[0], len(rows)) if is_repeated(entries) else entries[rows]


def _itself(node: Node) -> Node:
    return node


def _is(x: Scalar, constant: float) -> bool:
    return not isinstance(x, Node) and x == constant


def _inner(x: Scalar, op: Op) -> Scalar | None:
    return x.args[0] if isinstance(x, Node) and x.op is op else None


def _in_pairs(op: Op, identity: float) -> Callable[..., Scalar | None]:
    def rule(*args: Scalar) -> Scalar | None:
        if len(args) != 2:
            return reduce(op, args)
        a, b = args
        if _is(a, identity) or _is(b, identity):
            return b if _is(a, identity) else a
        if op is MULTIPLY and (_is(a, -1.0) or _is(b, -1.0)):
            return -b if _is(a, -1.0) else -a
        return None

    return rule


def _connective(connect: Callable[..., Scalar]) -> Callable[..., Scalar | None]:
    def rule(*masks: Scalar) -> Scalar | None:
        distinct = dict.fromkeys(masks)
        plain = len(distinct) == len(masks) > 1 and all(isinstance(m, Node) for m in masks)
        return None if plain else connect(*distinct)

    return rule


def _where(mask: Scalar, a: Scalar, b: Scalar) -> Scalar | None:
    if not isinstance(mask, Node) or a == b:
        return a if mask else b
    if mask.op.mask and _is(a, 1.0) and _is(b, 0.0):
        return mask
    if (
        isinstance(mask, Column)
        and mask.op is DATA
        and (_inner(a, NEGATE) is b or _inner(b, NEGATE) is a)
    ):
        return b * Column(DATA, np.where(mask.entries, -1.0, 1.0))
    both_nodes = isinstance(a, Node) and isinstance(b, Node)
    if both_nodes and a.op is b.op and a.op in (NEGATE, ops.softplus):  # type: ignore[union-attr]
        return a.op(WHERE(mask, a.args[0], b.args[0]))  # type: ignore[union-attr]
    return None


def _differs(a: Scalar, b: Scalar) -> Scalar | None:
    if isinstance(a, Node) and a.op.mask:
        return a if _is(b, 0.0) else False if b is a else None
    return None


def _absolute(x: Scalar) -> Scalar | None:
    return None if (inner := _inner(x, NEGATE)) is None else ops.absolute(inner)


def _finite_part(x: Scalar) -> Scalar | None:
    """Moving it inwards lets the derivatives of a row share one."""
    if not isinstance(x, Node):
        return None
    if x.op is ops.finite_part:
        return x
    if x.op is NEGATE:
        return -ops.finite_part(x.args[0])
    if x.op is MULTIPLY:
        for factor, other in (x.args, x.args[::-1]):
            entries = factor.entries if isinstance(factor, Column) else factor
            if is_data(factor) and np.isfinite(entries).all():  # type: ignore[arg-type]
                return ops.finite_part(other) * factor
    return None


def _at_most(a: Scalar, b: Scalar) -> Scalar | None:
    """Whether a weight is in range can be told from its log."""
    if _is(a, 0.0) and (log := _inner(b, ops.exp)) is not None:
        return same(log, log)
    if _is(b, HUGE) and (log := _inner(a, ops.exp)) is not None:
        return log <= math.log(HUGE)
    return None


def _log_sum_exp(*terms: Scalar) -> Scalar | None:
    """Of logs that have been normalised it is zero, or a fault if they are."""
    pairs = [x.args for x in terms if isinstance(x, Node) and x.op is SUBTRACT]
    whole = pairs[0][1] if len(pairs) == len(terms) else None
    if not (isinstance(whole, Node) and whole.op is ops.log_sum_exp):
        return None
    return ops.frozen(whole - whole) if pairs == [(x, whole) for x in whole.args] else None


def _power(base: Scalar, exponent: Scalar) -> Scalar | None:
    if isinstance(exponent, Node) or exponent not in (1.0, 2.0, 3.0, 4.0):
        return None
    return MULTIPLY(*[base] * int(exponent))


_RULES: dict[Op, Callable[..., Scalar | None]] = {
    ADD: _in_pairs(ADD, 0.0),
    MULTIPLY: _in_pairs(MULTIPLY, 1.0),
    SUBTRACT: lambda a, b: a if _is(b, 0.0) else None,
    divide: lambda a, b: a if _is(b, 1.0) else None,
    NEGATE: lambda x: _inner(x, NEGATE),
    BOTH: _connective(all_of),
    EITHER: _connective(any_of),
    WHERE: _where,
    differs: _differs,
    AT_MOST: _at_most,
    ops.log_sum_exp: _log_sum_exp,
    ops.absolute: _absolute,
    ops.LOG: lambda x: None if (square := _inner(x, ops.sqrt)) is None else 0.5 * ops.LOG(square),
    ops.finite_part: _finite_part,
    ops.power: _power,
    ops.weighted: lambda n, log: None if isinstance(n, Node) else n * log if n else 0.0,
}
