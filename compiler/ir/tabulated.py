"""A matrix as one formula, whose leaves hold a constant for each entry."""

import math
from typing import Any

import numpy as np

from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.arrays import Array, Implicit, flattened, table
from foppl.compiler.ir.columns import Column, fold_rows
from foppl.compiler.ir.nodes import DATA, Node, Op, Scalar, walk
from foppl.compiler.ir.ranges import TESTS, UNKNOWN, Range

CELLS = Op("cells")
TABULATED = Op("tabulated")  # of a formula
FLAT = Op("flat")  # of a formula and a shape: the entries row after row


class Cells(Node):
    """`entries` broadcasts to the shape of the matrix."""

    __slots__ = ("entries",)

    def __init__(self, entries: np.ndarray) -> None:
        super().__init__(CELLS)
        self.entries = entries
        lo, hi = float(entries.min()), float(entries.max())
        self.range = (
            Range(lo, hi, entries.dtype == bool) if np.isfinite([lo, hi]).all() else UNKNOWN
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Cells, (self.entries,)


def varying(formula: Scalar) -> list[Node]:
    """The nodes that differ from entry to entry, each after its arguments."""
    found: dict[Node, None] = {}
    for node in walk([formula], lambda node: not isinstance(node, Implicit)):
        if node.op is CELLS or (node.op is not FLAT and not found.keys().isdisjoint(node.args)):
            found[node] = None
    return list(found)


class Tabulated(Implicit):
    __slots__ = ("_varying",)

    def __init__(self, op: Op, args: tuple[Scalar, ...], shape: tuple[int, ...]) -> None:
        super().__init__(op, args, shape)
        self._varying = varying(args[0])

    def with_args(self, args: tuple[Scalar, ...]) -> Scalar:
        return tabulated(fold_cells(args[0]), self.shape)

    def flat(self) -> Array:
        return _FlatEntries(FLAT, (*self.args, *map(float, self.shape)), (math.prod(self.shape),))

    def row(self, index: int) -> list[Scalar]:
        columns: dict[Scalar, Any] = {}
        for node in self._varying:
            if isinstance(node, Cells):
                columns[node] = np.broadcast_to(node.entries, self.shape)[index].tolist()
            else:
                args = (columns.get(arg) or [arg] * self.shape[1] for arg in node.args)
                columns[node] = list(map(node.with_args, zip(*args, strict=True)))
        return columns.get(self.args[0]) or [self.args[0]] * self.shape[1]


class _FlatEntries(Array):
    __slots__ = ()

    def with_args(self, args: tuple[Any, ...]) -> Scalar:
        formula, height, width = args
        matrix = tabulated(fold_cells(formula), (int(height), int(width)))
        if isinstance(matrix, Implicit):
            return matrix.flat()
        return table(flattened(matrix, matrix.shape))


def tabulated(formula: Scalar, shape: tuple[int, ...]) -> Array:
    """Constants make a plain table."""
    if isinstance(formula, Node) and not isinstance(formula, Cells):
        return Tabulated(TABULATED, (formula,), shape)
    return table(map(table, np.broadcast_to(_entries(formula), shape).tolist()))


def _entries(x: Any) -> Any:
    return x.entries if isinstance(x, Cells) else x


def _fold(op: Op, args: tuple[Scalar, ...]) -> Cells:
    shape = np.broadcast_shapes(*(np.shape(_entries(x)) for x in args))
    columns = [
        Column(DATA, np.broadcast_to(x.entries, shape).astype(float).ravel())
        if isinstance(x, Cells)
        else x
        for x in args
    ]
    entries = fold_rows(op, columns).reshape(shape)
    has_truths = op is ops.IF and all(np.result_type(_entries(x)) == np.bool for x in args[1:])
    is_test = (op in TESTS or has_truths) and not np.isnan(entries).any()
    return Cells(entries.astype(bool) if is_test else entries)


def fold_cells(formula: Scalar) -> Scalar:
    """With `Cells` in place of each operation on constants alone."""
    known: dict[Scalar, Scalar] = {}
    for node in varying(formula):
        args = tuple(map(known.get, node.args, node.args))
        if node.op.fold and {type(x) for x in args if isinstance(x, Node)} == {Cells}:
            known[node] = _fold(node.op, args)
        elif node.op is ops.IF and isinstance(test := args[0], Cells) and _is_decided(test):
            known[node] = args[1 if test.entries.all() else 2]
        elif args != node.args:
            known[node] = node.with_args(args)
    return known.get(formula, formula)


def _is_decided(test: Cells) -> bool:
    return test.range is not UNKNOWN and test.entries.all() == test.entries.any()
