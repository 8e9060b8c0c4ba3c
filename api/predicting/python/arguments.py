"""Data as the arguments of a Python model, each in the type that the caller used."""

import dataclasses
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from foppl.compiler.graph.items import plain_numbers
from foppl.compiler.graph.values import Vector
from foppl.predicting.columns import Values
from foppl.predicting.statistics import over_all_rows
from foppl.python.calls import parts_of
from foppl.runtime.reference.values import to_python
from foppl.runtime.storage.data_paths import keys_under


def argument_like(argument: Any, path: str, data: Values, own: Values) -> Any:
    """The value at a path in `data`, as an object of the same type as the argument.

    `own` has the values that the arguments themselves give.
    """
    if (parts := parts_of(argument)) is not None:
        known = set(map(str, parts))
        parts |= dict.fromkeys(key for key in keys_under(path, data) if key not in known)
        if hasattr(argument, "columns"):  # whose other columns would be too short
            parts = {key: part for key, part in parts.items() if f"{path}.{key}" in data}
        found = {key: argument_like(x, f"{path}.{key}", data, own) for key, x in parts.items()}
        return holder_like(argument, found)
    if path not in data or (data[path] is own.get(path) and not hasattr(argument, "iloc")):
        return argument
    value = data[path]
    return (
        _column_like(argument, value)
        if isinstance(value, Vector)
        else to_python(over_all_rows(value))
    )


def holder_like(holder: Any, parts: dict[Any, Any]) -> Any:
    """A mapping, tuple, dataclass or frame of the holder's type, with these parts."""
    if isinstance(holder, Mapping):
        return parts
    if isinstance(holder, tuple):
        return getattr(holder, "_make", tuple)(parts.values())
    if dataclasses.is_dataclass(holder):
        return dataclasses.replace(holder, **parts)  # type: ignore[type-var]
    return getattr(holder, "from_pydict", type(holder))(parts)


def _column_like(column: Any, value: Vector) -> Any:
    if isinstance(column, list | tuple | range):
        return to_python(value)
    dtype = getattr(column, "dtype", None)
    array = _as_array(value, str(dtype).lower())
    library = type(column).__module__.partition(".")[0]
    if library == "pandas":
        return _pandas_like(column, array)
    if library == "polars":
        series = type(column)(column.name, array.tolist() if array.dtype == object else array)
        return series.cast(dtype) if array.dtype.kind == "M" else series
    return array.astype(dtype) if array.dtype.kind == "M" else array


def _as_array(value: Vector, dtype: str) -> np.ndarray:
    """Whole numbers are integers if the argument's are, so that they can index."""
    numbers = plain_numbers(value)
    if numbers is None:
        cells = np.array(to_python(value), object)
        kinds = set(map(type, cells.flat))
        if kinds == {bool}:
            return cells.astype(bool)
        if dtype.startswith("date") and not any("+" in str(cell) for cell in cells.flat):
            return cells.astype("datetime64[us]")
        if not kinds <= {int, float, bool, type(None)}:
            return cells
        numbers = cells.astype(float)
    is_whole = "float" not in dtype and np.isfinite(numbers).all() and not (numbers % 1).any()
    return numbers.astype(int) if is_whole and dtype != "none" else numbers.copy()


def _pandas_like(column: Any, array: np.ndarray) -> Any:
    pandas = sys.modules["pandas"]  # the user's own
    series = pandas.Series(array, name=getattr(column, "name", None))
    if hasattr(column.dtype, "categories"):
        has_all = series.dropna().isin(column.dtype.categories).all()
        series = series.astype(column.dtype if has_all else "category")
    elif array.dtype.kind in "OM" and pandas.notna(column).any():
        with suppress(TypeError, ValueError):
            series = series.astype(column.dtype)
    if isinstance(column, pandas.Index):
        return pandas.Index(series)
    return series if isinstance(column, pandas.Series) else series.array
