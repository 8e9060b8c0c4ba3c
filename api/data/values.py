"""Python's lists, arrays, series and mappings as the language's values."""

import datetime
import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np

from foppl.compiler.graph.cells import DataColumn, Missing, text_at
from foppl.compiler.graph.items import Matrix, vector_of_numbers
from foppl.compiler.graph.values import Map, Value, Vector
from foppl.compiler.graph.vertex_arrays import MIN_ROWS
from foppl.data.arrays import MIN_IDENTIFIER, CodedColumn, ColumnArray, as_vector, factorize
from foppl.grammar import limits
from foppl.grammar.errors import FopplError

_PANDAS_GAPS = ("NAType", "NaTType")
_PANDAS_TEXTS = ("Interval", "Period")


def as_value(entry: Any, column: DataColumn, row: int | None = None) -> Value:
    """`entry` as a value, in which None and NaN are missing. It is a column, or one `row` of it."""
    plain = _plain(entry)
    if isinstance(plain, float | bool):
        return plain
    if isinstance(plain, str):
        return text_at(column, row, plain)
    if plain is None:
        return Missing(column, row)
    if row is not None:
        column = DataColumn(f"{column.name}[{row}]", column.file)
    if isinstance(entry, Mapping):
        return _from_mapping(entry, column)
    if isinstance(entry, list | tuple | range):
        limits.ELEMENTS.check(len(entry))
        if set(map(type, entry)) <= {float, int} and _are_ordinary(entry):
            return Vector(list(map(float, entry)))  # a short row is not worth an array
    cells = _cells(entry, column)
    if isinstance(cells, np.ndarray) and cells.ndim > 1 and not np.isnan(cells).any():
        is_tall = cells.ndim == 2 and len(cells) >= MIN_ROWS
        return Vector(Matrix(cells)) if is_tall else _from_numbers(cells)
    if isinstance(cells, CodedColumn) or (isinstance(cells, np.ndarray) and cells.ndim == 1):
        return as_vector(cells, column)
    if isinstance(cells, list):
        types = list(map(type, cells))
        column.mostly_numbers = types.count(float) > types.count(str) > 0
    return Vector([as_value(item, column, row) for row, item in enumerate(cells)])


def _plain(entry: Any) -> Any:
    """A single value as a float, a boolean, a string or None. Anything else is left as it is."""
    if isinstance(entry, float):
        return float(entry) if entry == entry else None
    if isinstance(entry, bool | str | list):
        return entry
    if entry is None or type(entry).__name__ in _PANDAS_GAPS:
        return None
    if isinstance(entry, int) and abs(entry) > sys.float_info.max:
        return math.inf if entry > 0 else -math.inf
    if isinstance(entry, Real | Decimal) and not isinstance(entry, np.timedelta64):
        return _plain(float(entry))
    if isinstance(entry, datetime.date | datetime.time) or type(entry).__name__ in _PANDAS_TEXTS:
        return str(entry).removesuffix(" 00:00:00")
    if hasattr(entry, "__array__") and getattr(entry, "ndim", None) == 0:
        array = np.asanyarray(entry)
        if array.dtype.kind in "biufUTM":
            return _plain(_items(array))
    return entry


def _are_ordinary(numbers: Sequence[Any]) -> bool:
    """Whether none is NaN, or so large that it may be an identifier."""
    try:
        return bool(sum(map(abs, numbers)) < MIN_IDENTIFIER)
    except OverflowError:
        return False


def _cells(entry: Any, column: DataColumn) -> ColumnArray | list[Any]:
    """The cells of a column: in arrays if they are of one kind, and otherwise in a list.

    pandas, Polars and Arrow are known by their attributes, so that none need be installed.
    """
    if isinstance(entry, list | tuple | range):
        return _from_items(entry)
    dtype = getattr(entry, "dtype", None)
    if getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum":
        return _ordered(_listed(entry), dtype.categories.to_list())  # type: ignore[union-attr]
    if hasattr(dtype, "pyarrow_dtype"):  # pandas over Arrow
        entry = getattr(entry, "array", entry).__arrow_array__()
    if hasattr(entry, "to_pylist"):
        if getattr(getattr(entry, "type", None), "ordered", False):
            whole = entry.combine_chunks() if hasattr(entry, "chunks") else entry
            return _ordered(entry.to_pylist(), whole.dictionary.to_pylist())
        return _from_items(entry.to_pylist())
    if dtype is not None and not isinstance(dtype, np.dtype) and hasattr(entry, "to_numpy"):
        return _from_items(_listed(entry))
    if hasattr(entry, "__array__"):
        array = np.asanyarray(entry)
        limits.ELEMENTS.check(array.size)
        kind = array.dtype.kind
        if kind == "f" or (kind in "iu" and not _has_identifiers(array)):
            return np.ma.filled(array.astype(float), np.nan)
        if kind in "biuUTMO" and array.ndim:
            return _from_items(_items(array))
    kind = getattr(entry, "dtype", type(entry).__name__)
    message = f"`{column.name}` in the data holds a value of type {kind}, which FOPPL does not have"
    raise FopplError(message, hint="give numbers, booleans, strings, None, lists or mappings")


def _items(array: np.ndarray) -> Any:
    if array.dtype.kind in "fM":
        array = array.astype(float if array.dtype.kind == "f" else "datetime64[us]")
    return array.tolist()


def _listed(series: Any) -> list[Any]:
    items: list[Any] = series.tolist() if hasattr(series, "tolist") else series.to_list()
    return items


def cells_if_text(series: Any) -> list[Any]:
    """The cells of a frame's column if its type can hold text, and otherwise none."""
    kind = str(series.dtype if hasattr(series, "dtype") else getattr(series, "type", "")).lower()
    if not any(word in kind for word in ("object", "str", "categor", "enum")):
        return []
    return list(series.to_pylist()) if hasattr(series, "to_pylist") else _listed(series)


def _has_identifiers(numbers: np.ndarray) -> bool:
    return bool(((numbers >= MIN_IDENTIFIER) | (numbers <= -MIN_IDENTIFIER)).any())


def _is_identifier(item: Any) -> bool:
    is_whole = isinstance(item, int | np.integer) or (
        isinstance(item, Decimal) and item.as_tuple().exponent == 0
    )
    return is_whole and MIN_IDENTIFIER <= abs(int(item)) <= sys.float_info.max


def _labels(items: Sequence[Any]) -> list[Any]:
    """The items as single values. If one is too large for a double, all whole numbers are text."""
    plain = list(map(_plain, items))
    if not any(map(_is_identifier, items)):
        return plain
    pairs = zip(items, plain, strict=True)
    return [str(int(item)) if type(x) is float and x.is_integer() else x for item, x in pairs]


def _from_items(items: Sequence[Any]) -> ColumnArray | list[Any]:
    limits.ELEMENTS.check(len(items))
    types = set(map(type, items)) - {NoneType}
    if types <= {float, int}:
        with suppress(OverflowError):
            if not _has_identifiers(numbers := np.array(items, float)):
                return numbers
    if types not in ({str}, {bool}):
        items = _labels(items)
        types = set(map(type, items)) - {NoneType}
    if types <= {float}:
        return np.array(items, float)
    return factorize(items) if types in ({str}, {bool}) else list(items)


def _ordered(items: list[Any], categories: list[Any]) -> CodedColumn:
    positions = {category: position for position, category in enumerate(categories)}
    codes = np.array([positions.get(item, len(categories)) for item in items], np.int32)
    return CodedColumn(codes, [*_labels(categories), None], ordered=True)


def _from_numbers(numbers: np.ndarray) -> Vector:
    if numbers.ndim == 1:
        return vector_of_numbers(numbers)
    return Vector(list(map(_from_numbers, numbers)))


def _from_mapping(entries: Mapping[Any, Any], column: DataColumn) -> Map:
    values = {}
    for key, item in entries.items():
        inner = DataColumn(f"{column.name}.{key}", column.file)
        own = as_value(key, inner) if isinstance(key, int | np.generic) else key
        values[own] = as_value(item, inner)
    return Map(values)
