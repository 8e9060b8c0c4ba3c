"""A large square matrix, such as a Gaussian process's covariance, kept as one formula.

In the formula, a `Cells` leaf holds a constant for each entry. Routines such as the Cholesky
factorisation take the matrix whole. To everything else it is a vector of rows, each of which is
made when it is first read.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache, partial
from itertools import chain, repeat
from typing import Any

import numpy as np

from foppl.compiler.frontend.builtins.builtin import BUILTINS
from foppl.compiler.graph.values import Value, Vector, is_number
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.algebra import MatrixFunction
from foppl.compiler.ir.arrays import PICK, TABLE, Array, Element, Selection, is_constant, select
from foppl.compiler.ir.nodes import Node, Scalar, total
from foppl.compiler.ir.ranges import UNKNOWN
from foppl.compiler.ir.tabulated import TABULATED, Cells, Tabulated, fold_cells, varying
from foppl.grammar import limits

MIN_ORDER = 48  # a smaller matrix takes less time entry by entry than its own loop takes to compile
MAX_PARTS = 500  # of one entry's expression

# While a loop's body runs on a row that stands for all, `Cells` are that loop's.
_in_a_loop = ContextVar("in_a_loop", default=False)


class NoFormula(Exception):
    """The entries have no one formula."""


class _LazyRow(Sequence[Value]):
    def __init__(self, make: Callable[[], list[Scalar]], length: int) -> None:
        self._entries, self._length = cache(make), length

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._entries()[index]


def rows_on_demand(
    matrix: Array, row: Callable[[int], list[Scalar]], like: Vector | None = None
) -> Vector:
    """A vector of the matrix's rows, which are made only if they are read."""
    height, width = matrix.shape
    vector = Vector([_row(_LazyRow(partial(row, i), width), like) for i in range(height)])
    vector.memo = {2: matrix}  # as `as_array` would remember it
    return vector


def whole_matrix(value: Value) -> Array | None:
    """The node of a matrix from `rows_on_demand`."""
    found = value.memo.get(2) if isinstance(value, Vector) and value.memo else None
    return found if isinstance(found, Tabulated | MatrixFunction) else None


def _row(items: Sequence[Value], like: Vector | None) -> Vector:
    row = Vector(items)
    if like is not None:
        row.origin, row.levels = like.origin, like.levels
    return row


def _matrix(formula: Value, order: int, like: Vector | None = None) -> Vector:
    """The matrix with this formula.

    Only operations that broadcast are allowed in it, since a graph is printed with it as a
    broadcast.
    """
    if not is_number(formula):
        raise NoFormula
    plain = _plain(formula)
    formula = fold_cells(plain)
    nodes = varying(formula)
    if not nodes or not all(map(_broadcasts, nodes)):
        raise NoFormula
    limits.spend(order**2)
    if isinstance(formula, Cells):
        if isinstance(plain, Node) and plain.op in (ops.exp, ops.sigmoid):  # see `Rounded`
            rounded = Tabulated(TABULATED, (plain.op(fold_cells(plain.args[0])),), (order, order))
            return Vector([_row(rounded.row(i), like) for i in range(order)])
        rows = np.broadcast_to(formula.entries, (order, order)).tolist()
        return Vector([_row(row, like) for row in rows])
    matrix = Tabulated(TABULATED, (formula,), (order, order))
    return rows_on_demand(matrix, matrix.row, like)


def _plain(formula: Scalar) -> Scalar:
    """The formula with each `dot` written as a sum, and each fetch from data as `Cells`."""
    known: dict[Scalar, Scalar] = {}
    for node in varying(formula):
        args = tuple(map(known.get, node.args, node.args))
        if node.op is ops.DOT:
            half = len(args) // 2
            known[node] = total(a * b for a, b in zip(args[:half], args[half:], strict=True))
        elif node.op is PICK:
            known[node] = _fetched(args[0], fold_cells(args[1]))
        elif node.op.fold is None and node.args:
            raise NoFormula
        elif args != node.args:
            known[node] = node.with_args(args)
    return known.get(formula, formula)


def _fetched(options: Scalar, index: Scalar) -> Cells:
    is_data = isinstance(options, Node) and options.op is TABLE and is_constant(options)
    if not (is_data and isinstance(options, Node) and isinstance(index, Cells)):
        raise NoFormula
    if not np.isin(index.entries, np.arange(len(options.args))).all():
        raise NoFormula
    return Cells(_floats(options.args)[index.entries.astype(int)])


def _broadcasts(node: Node) -> bool:
    """Whether the node may be in a formula. A constant fault may not, because only its own entry
    can say where it came from.
    """
    if isinstance(node, Cells):
        return node.range is not UNKNOWN
    if any(arg != arg for arg in node.args):
        return False
    if node.op is ops.IF:
        return isinstance(node.args[0], Cells) and node.args[0] not in node.args[1:]
    return node.op.name in BUILTINS and not (node.op.jumps or node.op is ops.log_sum_exp)


def _floats(items: Sequence[Any]) -> np.ndarray:
    if set(map(type, items)) != {float}:
        raise NoFormula
    return np.array(items, float)


class _FormulaFinder:
    """Finds one formula for expressions that differ only in their constants."""

    def __init__(self, placed: Callable[[np.ndarray], np.ndarray]) -> None:
        self.placed = placed  # a constant for each expression, to one for each entry of the matrix
        self.stacked: dict[tuple[Any, ...], Scalar] = {}

    def stack(self, items: tuple[Any, ...]) -> Scalar:
        if items not in self.stacked:
            if len(self.stacked) > MAX_PARTS:
                raise NoFormula
            self.stacked[items] = 0.0  # so that it counts while its arguments are stacked
            self.stacked[items] = self._new(items)
        return self.stacked[items]

    def _new(self, items: tuple[Any, ...]) -> Scalar:
        first = items[0]
        if not isinstance(first, Node):
            constants = _floats(items)
            is_one = (constants.view(np.int64) == constants.view(np.int64)[0]).all()
            return float(first) if is_one else Cells(self.placed(constants))
        if items.count(first) == len(items):
            return first
        if type(first) not in (Node, Selection, Element) or not first.args:
            raise NoFormula
        if any(type(x) is not type(first) for x in items):
            raise NoFormula
        if any(x.op is not first.op or len(x.args) != len(first.args) for x in items):
            raise NoFormula
        columns = zip(*(x.args for x in items), strict=True)
        return first.with_args(tuple(map(self.stack, columns)))


def _along_a_row(constants: np.ndarray) -> np.ndarray:
    return constants[None, :]


def _formula_of(value: Value, order: int) -> Scalar:
    """The formula of a number, a row or a matrix that is an argument of a broadcast."""
    if isinstance(matrix := whole_matrix(value), Tabulated):
        return matrix.args[0]
    if not isinstance(value, Vector):
        if not is_number(value):
            raise NoFormula
        return value
    rows: list[Any] = value.to_list()
    if len(rows) != order:
        raise NoFormula
    if not isinstance(rows[0], Vector):
        return _FormulaFinder(_along_a_row).stack(tuple(rows))
    if not all(type(row) is Vector and len(row) == order for row in rows):
        raise NoFormula
    entries = list(chain.from_iterable(map(Vector.to_list, rows)))
    if set(map(type, entries)) in ({float}, {bool}):
        return Cells(np.array(entries).reshape(order, order))
    return _mostly_constant(entries, order)


def _mostly_constant(entries: list[Any], order: int) -> Scalar:
    """The formula of a matrix with at most `order` random entries, such as a diagonal one."""
    is_node = np.fromiter(map(isinstance, entries, repeat(Node)), bool, len(entries))
    places = np.flatnonzero(is_node).tolist()
    if not 0 < len(places) <= order:
        raise NoFormula
    nodes = tuple(map(entries.__getitem__, places))
    for place in places:
        entries[place] = 0.0

    def placed(constants: np.ndarray) -> np.ndarray:
        whole = np.full(len(entries), constants[0])
        whole[places] = constants
        return whole.reshape(order, order)

    rest = _floats(entries).reshape(order, order)
    test, formula = Cells(is_node.reshape(order, order)), _FormulaFinder(placed).stack(nodes)
    return select(test, formula, Cells(rest) if rest.any() else 0.0)


def is_worth_a_formula(order: int) -> bool:
    return order >= MIN_ORDER and order**2 <= limits.ELEMENTS.maximum


def _order_of(value: Value) -> int:
    if (
        type(value) is Vector
        and is_worth_a_formula(len(value))
        and type(first := value[0]) is Vector
    ):
        return len(value) if len(first) == len(value) else 0
    return 0


def broadcast_at_once(function: Callable[..., Value], args: Sequence[Value]) -> Vector | None:
    """A broadcast over large square matrices as one formula, or None if it has none."""
    orders = set(map(_order_of, args)) - {0}
    if len(orders) != 1 or _in_a_loop.get():
        return None
    [order] = orders
    try:
        return _matrix(function(*(_formula_of(arg, order) for arg in args)), order)
    except NoFormula:
        return None


def rows_at_once(
    columns: Sequence[Value], order: int, row_for: Callable[[list[Value]], Value]
) -> Vector | None:
    """The matrix that a `foreach` over columns of data makes, or None if it has no one formula.

    `row_for` evaluates the loop's body once, on `Cells` that stand for every row's elements.
    """
    if _in_a_loop.get():
        return None
    token = _in_a_loop.set(True)
    try:
        row = row_for([_any_element(column, order) for column in columns])
        if not (isinstance(row, Vector) and len(row) == order):
            return None
        return _matrix(_FormulaFinder(_along_a_row).stack(tuple(row)), order, like=row)
    except NoFormula:
        return None
    finally:
        _in_a_loop.reset(token)


def _any_element(column: Value, order: int) -> Value:
    """`Cells` that stand for any element of a vector of numbers, or of a vector of points."""
    if not isinstance(column, Vector):
        raise NoFormula
    items: list[Any] = column.window(0, order).to_list()
    if not isinstance(first := items[0], Vector):
        return Cells(_floats(items)[:, None])
    if not all(type(item) is Vector and len(item) == len(first) < order for item in items):
        raise NoFormula
    return _row([Cells(_floats(axis)[:, None]) for axis in zip(*items, strict=True)], like=first)
