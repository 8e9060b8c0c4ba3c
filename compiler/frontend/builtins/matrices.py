"""Matrices, which are vectors of rows."""

from itertools import chain, repeat

import numpy as np

from foppl.compiler.frontend.axes.elementwise import over_items
from foppl.compiler.frontend.builtins.arithmetic import checked
from foppl.compiler.frontend.builtins.broadcasting import (
    broadcast,
    format_shape,
    from_grid,
    to_grid,
)
from foppl.compiler.frontend.builtins.builtin import BUILTINS, Faulty, builtin, number, size
from foppl.compiler.frontend.builtins.matrix_formulas import whole_matrix
from foppl.compiler.graph.alternatives import remembered
from foppl.compiler.graph.items import Matrix
from foppl.compiler.graph.values import Fault, Value, Vector, describe, is_number
from foppl.compiler.ir.algebra import MAT_MUL, MatrixFunction
from foppl.compiler.ir.arrays import COMPONENTS, Array, elements, table
from foppl.compiler.ir.calls import MAX_INLINE
from foppl.compiler.ir.nodes import MULTIPLY, Node, Scalar, walk
from foppl.compiler.ir.operations import dot
from foppl.grammar import limits


def matrix_of(value: Value, name: str) -> np.ndarray:
    grid = to_grid(value, name)
    if grid.ndim not in (1, 2):
        raise Faulty(f"`{name}` needs a vector or a vector of rows, but is given {describe(value)}")
    limits.spend(grid.size)
    return grid


def rows_of(grid: np.ndarray, name: str) -> list[list[Scalar]]:
    """The grid's rows as lists of numbers. A vector is one row."""
    role = f"each entry for `{name}`"
    return [[number(entry, role) for entry in line] for line in np.atleast_2d(grid).tolist()]


@builtin("mat-diag")
def _diagonal(vector: Value) -> Value:
    """The matrix with this diagonal or, as in NumPy, the diagonal of a matrix."""
    grid = matrix_of(vector, "mat-diag")
    if grid.ndim == 2:
        return from_grid(grid.diagonal())
    limits.ELEMENTS.check(grid.size**2)
    limits.spend_on_copying(grid.size**2)
    square = np.full((grid.size, grid.size), 0.0, object)
    np.fill_diagonal(square, grid)
    return from_grid(square)


def _rows_or_faults(grid: np.ndarray) -> list[list[Scalar] | Fault]:
    """As `rows_of`, but a fault spoils only its own row, as a NaN at run time would."""
    lines: list[list[Scalar] | Fault] = []
    for line in np.atleast_2d(grid):
        try:
            lines += rows_of(line, "mat-mul")
        except Faulty as faulty:
            if faulty.fault.refusal:
                raise
            lines.append(faulty.fault)
    return lines


def _large_product(a: Value, b: Value, left: np.ndarray, right: np.ndarray) -> np.ndarray | None:
    """A large product without a `dot` for each entry, if one side is diagonal or comes from one
    latent matrix.

    Other products keep their `dot`s, so that an entry depends only on its own row and column.
    """
    if len(right) <= MAX_INLINE:
        return None
    sides = (a, left, right, False), (b, right.T, left.T, True)
    for _, matrix, other, transposed in sides:
        is_scaling = other.ndim == 2 and _is_diagonal(matrix) and not _is_constant(other)
        if is_scaling and all(map(is_number, chain(matrix.diagonal(), other.flat))):
            limits.spend(other.size)
            pairs = zip(matrix.diagonal(), other, strict=True)
            rows = [[x if x == 0.0 else MULTIPLY(scale, x) for x in row] for scale, row in pairs]
            product = np.array(rows, object)
            return product.T if transposed else product
    for value, matrix, other, transposed in sides:
        assert isinstance(value, Vector)
        array = matrix.ndim == 2 and remembered(value, ("operand", transposed), _operand, matrix)
        if array and all(map(is_number, other.flat)):
            product = _by_calls(array, other)
            return product.T if transposed else product
    return None


def _by_calls(matrix: Array, other: np.ndarray) -> np.ndarray:
    """The product as a matrix-vector call for each column. A kernel joins them into one call."""
    height, columns = matrix.shape[0], np.atleast_2d(other.T)
    limits.ELEMENTS.check(height * len(columns))
    limits.spend(height * len(columns))
    calls = (MatrixFunction(MAT_MUL, (matrix, table(x)), (height,)) for x in columns)
    product = np.array([elements(call, height) for call in calls], object)
    return product[0] if other.ndim == 1 else product.T


def _operand(_: Vector, matrix: np.ndarray) -> Array | None:
    if _is_constant(matrix) or not all(map(is_number, matrix.flat)):
        return None
    array = table(map(table, matrix))
    return array if _has_one_source(array) else None


def _is_constant(grid: np.ndarray) -> bool:
    return not any(map(isinstance, grid.flat, repeat(Node)))


def _is_diagonal(grid: np.ndarray) -> bool:
    n = len(grid)
    return grid.shape == (n, n) and all(x == 0.0 for i, x in enumerate(grid.flat) if i % (n + 1))


def _has_one_source(matrix: Array) -> bool:
    """Whether every row is made from one latent matrix, Cholesky factor or such a product."""
    sources: dict[Scalar, Node] = {}
    for node in walk([matrix], lambda node: not isinstance(node, MatrixFunction)):
        for arg in node.args:
            if isinstance(arg, MatrixFunction):
                sources[node] = arg.args[0]  # type: ignore[assignment]
            elif node.op is COMPONENTS and len(node.shape) == 2:
                sources[node] = node
            elif arg in sources:
                sources.setdefault(node, sources[arg])
    found = set(map(sources.get, matrix.args))
    return len(found) == 1 and None not in found


def _tall_product(a: Value, b: Value) -> Vector | None:
    """The product of a table of data and a vector or a matrix, for all the table's rows at once."""
    if not (isinstance(a, Vector) and isinstance(a.items, Matrix) and not a.edits):
        return None
    fits = isinstance(b, Vector) and len(b) == a.items.entries.shape[1]
    return over_items(lambda row: _multiply(row, b), [a]) if fits else None


@builtin("mat-mul")
def _multiply(a: Value, b: Value) -> Value:
    if rolled := _tall_product(a, b):
        return rolled
    if isinstance(factor := whole_matrix(a), MatrixFunction) and factor.shape[1] > MAX_INLINE:
        other = matrix_of(b, "mat-mul")
        if len(other) == factor.shape[1] and all(map(is_number, other.flat)):
            return from_grid(_by_calls(factor, other))
    left, right = matrix_of(a, "mat-mul"), matrix_of(b, "mat-mul")
    if left.shape[-1] != right.shape[0]:
        shapes = f"{format_shape(left)} by {format_shape(right)}"
        hint = "the first needs as many columns as the second has rows; see `mat-transpose`"
        raise Faulty(f"`mat-mul` cannot multiply {shapes}", hint)
    if (product := _large_product(a, b, left, right)) is not None:
        return from_grid(product)
    rows, columns = _rows_or_faults(left), _rows_or_faults(right.T)
    limits.ELEMENTS.check(len(rows) * len(columns))
    limits.spend(len(rows) * len(columns) * right.shape[0])

    def entry(row: list[Scalar] | Fault, column: list[Scalar] | Fault) -> Value:
        if isinstance(row, Fault):
            return row
        if isinstance(column, Fault):
            return column
        return checked("mat-mul", dot(row, column), (a, b))

    entries = (entry(row, column) for row in rows for column in columns)
    product = np.fromiter(entries, object, len(rows) * len(columns))
    return from_grid(product.reshape(left.shape[:-1] + right.shape[1:])[()])


@builtin("mat-add", broadcasts=True)
def _add(a: Value, b: Value) -> Value:
    return broadcast("mat-add", BUILTINS["+"], (a, b))


@builtin("mat-transpose")
def _transpose(matrix: Value) -> Value:
    return from_grid(matrix_of(matrix, "mat-transpose").T)


@builtin("mat-tanh")
def _tanh(matrix: Value) -> Value:
    return broadcast("mat-tanh", BUILTINS["tanh"], (matrix,))


@builtin("mat-relu")
def _relu(matrix: Value) -> Value:
    return broadcast("mat-relu", BUILTINS["max"], (matrix, 0.0))


@builtin("mat-repmat")
def _repeat(matrix: Value, down: Value, across: Value) -> Value:
    grid = to_grid(matrix, "mat-repmat")
    times = [size(count, "each count of `mat-repmat`") for count in (down, across)]
    elements = max(grid.size, 1) * max(times[0], 1) * max(times[1], 1)
    limits.ELEMENTS.check(elements)
    limits.spend(elements)
    return from_grid(np.tile(grid, times))
