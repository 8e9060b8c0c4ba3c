"""A column of data as arrays, and the last step from those to the language's values."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from foppl.compiler.graph.cells import DataColumn, Missing, Numeral, text_at
from foppl.compiler.graph.items import vector_of_numbers
from foppl.compiler.graph.values import Vector

MIN_IDENTIFIER = 2**53  # from here on, a double takes a whole number for its neighbours


class CodedColumn(NamedTuple):
    """Row i holds `values[codes[i]]`, which is text, a number, a boolean, or None if missing."""

    codes: np.ndarray
    values: Sequence[Any]
    ordered: bool = False  # so that the values are its levels, in order and used or not


ColumnArray: TypeAlias = np.ndarray | CodedColumn  # the first holds doubles, with NaN if missing


def factorize(cells: Iterable[Any]) -> CodedColumn:
    """The cells as codes. The distinct values come in the order of their first rows."""
    positions: dict[Hashable, int] = defaultdict(count().__next__)
    return CodedColumn(np.fromiter(map(positions.__getitem__, cells), np.int32), list(positions))


def as_vector(array: ColumnArray, column: DataColumn) -> Vector:
    if not isinstance(array, CodedColumn):
        rows = np.flatnonzero(np.isnan(array)).tolist()
        present = np.delete(array, rows) if rows else array[:0]
        column.is_binary = bool((present == 0).any() and np.isin(present, (0, 1)).all())
        return vector_of_numbers(array, {row: Missing(column, row) for row in rows})
    values = _values(array, column)
    items = np.array(values, object)[array.codes].tolist()
    gaps = np.array([value is None for value in values], bool)[array.codes]
    for row in np.flatnonzero(gaps).tolist():
        items[row] = Missing(column, row)
    column.is_binary = bool(gaps.any()) and all(x in (0, 1, None) for x in values) and 0 in values
    return Vector(items)


def _values(array: CodedColumn, column: DataColumn) -> list[Any]:
    rows = len(array.codes)
    firsts = np.full(len(array.values), rows)
    np.minimum.at(firsts, array.codes, np.arange(rows))
    values = []
    for value, first in zip(array.values, firsts.tolist(), strict=True):
        if isinstance(value, str):
            value = text_at(column, first if first < rows else None, value)
        elif array.ordered and isinstance(value, float):
            value = Numeral(value, column=column)
        values.append(value)
    if array.ordered:
        column.levels = [value for value in values if value is not None]
    return values
