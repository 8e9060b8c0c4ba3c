"""Comparing and joining columns of data, and marking the cells that new rows lack."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias, TypeGuard, TypeVar

import numpy as np

from foppl.compiler.graph.cells import DataColumn, Missing, Nil
from foppl.compiler.graph.items import Matrix, plain_numbers, vector_of_numbers
from foppl.compiler.graph.values import Absent, Value, Vector
from foppl.compiler.graph.vertex_arrays import MIN_ROWS
from foppl.grammar.errors import FopplError
from foppl.runtime.reference.values import to_python
from foppl.runtime.storage.constant_data import as_numbers

Values: TypeAlias = dict[str, Value]  # data by path
_Built = TypeVar("_Built")

MAX_STEPS = 5000  # of a forecast that reads its own draws; more empty rows are taken at once


def is_empty(value: Value) -> bool:
    """Whether it holds nothing but missing cells."""
    if isinstance(value, Vector):
        return all(is_empty(value[row]) for row in range(len(value)))
    return isinstance(value, Nil | Absent)


def _is_gap(cell: Value) -> TypeGuard[Missing]:
    return type(cell) is Missing


def has_gaps(column: Vector) -> bool:
    is_full = isinstance(column.items, Matrix) or plain_numbers(column) is not None
    return not is_full and any(map(_is_gap, column))


def are_equal(a: Value, b: Value) -> bool:
    if a is b or isinstance(a, Vector) != isinstance(b, Vector):
        return a is b
    if isinstance(a, Vector) and isinstance(b, Vector) and len(a) != len(b):
        return False
    if (x := as_numbers(a)) is not None and (y := as_numbers(b)) is not None:
        return np.array_equal(x, y, equal_nan=True)
    return bool(to_python(a) == to_python(b))


def rows_at(rows: np.ndarray, column: Vector, more: Vector | None = None) -> Vector:
    """These rows of a column, which `more` may continue. A long one of numbers stays an array."""

    def cell(row: int) -> Value:
        return column[row] if more is None or row < len(column) else more[row - len(column)]

    parts = [as_numbers(part) for part in (column, more) if part is not None]
    shapes = {None if part is None else part.shape[1:] for part in parts}
    is_array = len(rows) >= MIN_ROWS and len(shapes) == 1 and None not in shapes
    numbers = np.concatenate(parts)[rows] if is_array else None  # type: ignore[arg-type]
    if numbers is not None and numbers.ndim == 1:
        gaps = np.flatnonzero(np.isnan(numbers)).tolist()
        taken = vector_of_numbers(numbers, {at: cell(int(rows[at])) for at in gaps})
    elif numbers is not None and numbers.ndim == 2 and not np.isnan(numbers).any():
        taken = Vector(Matrix(numbers))
    else:
        taken = Vector(list(map(cell, rows.tolist())))
    taken.name = column.name
    return taken


def with_new_rows(name: str, old: Value, new: Value, count: int) -> Vector:
    """The fit's column followed by the last `count` rows of the new one, or by empty rows."""
    assert isinstance(old, Vector)
    if isinstance(new, Vector) and not is_empty(new):
        added = new.window(len(new) - count, len(new))
    else:
        cell = new[0] if isinstance(new, Vector) and len(new) else new
        gap = cell if isinstance(cell, Absent) else Missing(DataColumn(name, "the new data"))
        added = Vector([_filled(old[len(old) - 1], gap)] * count)
    return rows_at(np.arange(len(old) + count), old, _marked_to_predict(added, old))


def _filled(like: Value, cell: Value) -> Value:
    return Vector([_filled(item, cell) for item in like]) if isinstance(like, Vector) else cell


def _marked_to_predict(rows: Vector, old: Vector) -> Vector:
    """Mark each empty cell, so that the program reads its draw once an `observe` has made one.

    If the fit's column had empty cells too, the program may test for nil, so they stay nil.
    """
    if not has_gaps(rows) or has_gaps(old):
        return rows
    first = next(filter(_is_gap, rows))
    column = replace(first.column, is_to_predict=True)
    column.is_binary = all(x in (0, 1) for x in old)
    if len(rows) > MAX_STEPS and is_empty(rows):
        return Vector([Missing(column)] * len(rows))
    cells = enumerate(rows)
    return Vector(
        [Missing(column, at if x.row is None else x.row) if _is_gap(x) else x for at, x in cells]
    )


def absent_as_columns(data: Values) -> Values:
    """Make each name that the data lack a column as long as the others, if they have one length."""
    lengths = {len(x) for x in data.values() if isinstance(x, Vector)} - {0}
    if len(lengths) != 1:
        return data
    filled, [rows] = dict(data), lengths
    for name, value in data.items():
        if isinstance(value, Absent):
            cells = dict.fromkeys(range(rows), value)
            filled[name] = column = vector_of_numbers(np.full(rows, np.nan), cells)
            column.name = name
    return filled


def allowing_empty_outcomes(build: Callable[[Values], _Built], data: Values) -> _Built:
    """Build a model, and if that fails, build it again with `Absent` in each empty cell.

    An outcome such as (log y) is an error for an empty cell. `Absent` passes through arithmetic,
    and raises that error only if it reaches something other than an `observe`.
    """
    try:
        return build(data)
    except FopplError as error:
        absent, marked = Absent(error.message, error.hint, True, error.span), dict(data)
        for name, column in data.items():
            if isinstance(column, Vector) and any(isinstance(cell, Nil) for cell in column):
                marked[name] = cells = Vector([absent if isinstance(x, Nil) else x for x in column])
                cells.name = column.name
            elif isinstance(column, Vector) and not len(column):
                marked[name] = absent
        if all(marked[name] is data[name] for name in data):
            raise
    return build(marked)
