"""Linear algebra on matrices that are arrays of rows, by calls of routines."""

from collections.abc import Sequence
from typing import Any

from foppl.compiler.ir.arrays import (
    TABLE,
    Array,
    Implicit,
    Whole,
    derive,
    elements,
    pick,
    table,
)
from foppl.compiler.ir.calls import is_call
from foppl.compiler.ir.nodes import Node, Op, Scalar, is_nan, where
from foppl.compiler.ir.operations import NAN
from foppl.compiler.ir.routines import CHOLESKY, LU, LU_SOLVE, PRODUCT, TRIANGULAR_SOLVE


def dense(matrix: Scalar) -> Scalar:
    """A matrix as the operand of a routine. All who use the matrix share it."""
    return derive(matrix, Whole(_dense))


def _dense(matrix: Array) -> Scalar:
    if isinstance(matrix, Implicit):
        return matrix.flat()
    height, width = matrix.shape[0], matrix.shape[-1]
    return table(x for row in _items(matrix, height) for x in _items(row, width))


def _items(vector: Scalar, size: int) -> Sequence[Scalar]:
    is_table = isinstance(vector, Node) and vector.op is TABLE
    return vector.args if is_table else elements(vector, size)  # type: ignore[union-attr]


def diagonal(flat: Scalar, n: int) -> list[Scalar]:
    return [pick(flat, float(i * n + i)) for i in range(n)]


def cholesky(matrix: Scalar) -> Scalar:
    """What `CHOLESKY` gives. A random choice of matrices factors each just once."""
    return derive(matrix, Whole(_cholesky))


def _cholesky(matrix: Array) -> Scalar:
    return CHOLESKY(dense(matrix), matrix.shape[0])


def _lu(matrix: Array) -> Scalar:
    return LU(dense(matrix), matrix.shape[0])


def log_determinant_of_factor(matrix: Scalar) -> Scalar:
    """A fault where the matrix has no Cholesky factor."""
    return pick(cholesky(matrix), float(matrix.shape[0] ** 2)) if isinstance(matrix, Array) else NAN


class _CholeskyFactor(Implicit):
    """The result of a call of `CHOLESKY`, which fills a factor that does not exist with faults."""

    __slots__ = ()

    def flat(self) -> Array:
        return self.args[0]  # type: ignore[return-value]

    def row(self, index: int) -> list[Scalar]:
        return _lower_row(self.args[0], index, self.shape[0])

    def with_args(self, args: tuple[Scalar, ...]) -> Scalar:
        return _rows_of_factor(args[0], self.shape[0])


_FACTOR = Op("factor-of")


def _lower_row(flat: Scalar, i: int, n: int, fails: Scalar = False) -> list[Scalar]:
    entries = (where(fails, NAN, pick(flat, float(i * n + j))) for j in range(i + 1))
    return [*entries, *[0.0] * (n - i - 1)]


def _rows_of_factor(flat: Scalar, n: int) -> Scalar:
    if is_call(flat):
        return _CholeskyFactor(_FACTOR, (flat,), (n, n))
    fails = is_nan(pick(flat, float(n * n)))
    return table(table(_lower_row(flat, i, n, fails)) for i in range(n))


def _as_factor(matrix: Scalar) -> Scalar:
    return _rows_of_factor(cholesky(matrix), matrix.shape[0]) if isinstance(matrix, Array) else NAN


def _multiplied(matrix: Scalar, vector: Scalar) -> Scalar:
    return PRODUCT(dense(matrix), vector, *matrix.shape) if isinstance(matrix, Array) else NAN


def _solved(matrix: Scalar, side: Scalar) -> Scalar:
    flat = dense(matrix)
    if not (isinstance(matrix, Array) and isinstance(flat, Array)):
        return NAN
    n = matrix.shape[0]
    has_rows = not isinstance(matrix, Implicit)
    if isinstance(matrix, _CholeskyFactor) or (has_rows and derive(matrix, _is_lower)):
        return TRIANGULAR_SOLVE(flat, side, n)
    if has_rows and derive(turned := derive(matrix, _turned), _is_lower):
        solution = TRIANGULAR_SOLVE(dense(turned), table(elements(side, n)[::-1]), n)
        return table(elements(solution, n)[::-1])
    return LU_SOLVE(flat, derive(matrix, Whole(_lu)), side, n)


def _is_lower(rows: list[Scalar]) -> bool:
    return all(x == 0.0 for i, row in enumerate(rows) for x in _items(row, len(rows))[i + 1 :])


def _turned(rows: list[Scalar]) -> Scalar:
    """By half a turn, which makes an upper triangle a lower one."""
    return table(table(_items(row, len(rows))[::-1]) for row in rows[::-1])


class MatrixFunction(Array):
    """A built-in of a matrix in a graph. It becomes calls when the graph becomes a density."""

    __slots__ = ()

    def with_args(self, args: tuple[Scalar, ...]) -> Scalar:
        fold: Any = self.op.fold
        return fold(*args)  # type: ignore[no-any-return]


MAT_CHOLESKY = Op("mat-cholesky", _as_factor)
MAT_MUL = Op("mat-mul", _multiplied)  # by one vector
MAT_SOLVE = Op("mat-solve", _solved)  # for one vector
