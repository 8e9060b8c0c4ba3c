"""Square matrices: Cholesky factors and linear systems."""

from itertools import chain

import numpy as np

from foppl.compiler.frontend.builtins.broadcasting import format_shape, from_grid, shaped
from foppl.compiler.frontend.builtins.builtin import BUILTINS, Faulty, builtin
from foppl.compiler.frontend.builtins.matrices import matrix_of, rows_of
from foppl.compiler.frontend.builtins.matrix_formulas import rows_on_demand, whole_matrix
from foppl.compiler.frontend.jitter import rounding_fault
from foppl.compiler.graph.alternatives import remembered
from foppl.compiler.graph.values import Fault, Value, Vector
from foppl.compiler.ir.algebra import MAT_CHOLESKY, MAT_SOLVE, MatrixFunction
from foppl.compiler.ir.arrays import Array, elements, flattened, is_constant, pick, table


def _square(value: Value, name: str) -> Array:
    """The node for a square matrix. It is made once, so that the matrix is factored once."""

    def array_of(_: Value) -> Array:
        if whole := whole_matrix(value):
            return whole
        grid = matrix_of(value, name)
        if grid.shape != (len(grid), len(grid)):
            shape = format_shape(grid)
            raise Faulty(f"`{name}` needs a square matrix, but is given the shape {shape}")
        return table(map(table, rows_of(grid, name)))

    return remembered(value, "square", array_of) if isinstance(value, Vector) else array_of(value)


@builtin("mat-cholesky")
def _cholesky(matrix: Value) -> Value:
    array = _square(matrix, "mat-cholesky")
    assert isinstance(matrix, Vector)
    factor: Value = remembered(matrix, "factor", _factor, array)
    return factor


def _factor(_: Vector, array: Array) -> Value:
    if singular := rounding_fault(array):
        raise Faulty(singular)
    fault = Fault("`mat-cholesky` needs a matrix that is symmetric and positive definite")
    order, call = array.shape[0], MatrixFunction(MAT_CHOLESKY, (array,), array.shape)
    if is_constant(array):
        entries = flattened(call.with_args(call.args), array.shape)
        return shaped((x if x == x else fault for x in entries), array.shape)
    return rows_on_demand(
        call, lambda i: [*elements(pick(call, float(i)), i + 1), *[0.0] * (order - i - 1)]
    )


@builtin("mat-solve")
def _solve(matrix: Value, right: Value) -> Value:
    array, sides = _square(matrix, "mat-solve"), matrix_of(right, "mat-solve")
    order = array.shape[0]
    if len(sides) != order:
        shapes = f"{order}×{order} and {format_shape(sides)}"
        raise Faulty(f"`mat-solve` needs as many rows on each side, but is given {shapes}")
    if is_constant(array):
        entries = flattened(array, array.shape)
        return _by_constants(np.array(entries, float).reshape(order, order), sides)
    solutions = [
        elements(MatrixFunction(MAT_SOLVE, (array, table(column)), (order,)), order)
        for column in rows_of(sides.T, "mat-solve")
    ]
    return shaped(chain.from_iterable(zip(*solutions, strict=True)), sides.shape)


def _by_constants(matrix: np.ndarray, sides: np.ndarray) -> Value:
    """Solve a system whose matrix is constant, at compile time."""
    with np.errstate(all="ignore"):  # units must not decide whether it is singular
        scaled = matrix / abs(matrix).max(axis=1, keepdims=True)
        scaled /= abs(scaled).max(axis=0)
    if not np.isfinite(scaled).all() or np.linalg.matrix_rank(scaled) < len(matrix):
        raise Faulty("`mat-solve` is given a singular matrix", "make its rows independent")
    if all(isinstance(entry, float) for entry in sides.flat):
        return from_grid(np.linalg.solve(matrix, sides.astype(float)))
    return BUILTINS["mat-mul"](from_grid(np.linalg.inv(matrix)), from_grid(sides))
