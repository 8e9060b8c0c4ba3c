"""The data of a fit, as ArviZ's group `constant_data` and a record of what that cannot hold."""

import hashlib
import json
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from foppl.compiler.graph.cells import DataColumn, Missing, Nil, Numeral, Text, text_at
from foppl.compiler.graph.items import Matrix, Numbers, vector_of_numbers
from foppl.compiler.graph.values import Absent, Map, Value, Vector
from foppl.compiler.graph.vertex_arrays import MIN_ROWS
from foppl.runtime.storage.archive import Group
from foppl.runtime.storage.data_paths import by_path


def as_numbers(value: Value) -> np.ndarray | None:
    """A number, a vector or a matrix as an array with NaN for its empty cells, or else None."""
    if type(value) is float or isinstance(value, Nil | Absent):
        return np.array(value if type(value) is float else np.nan)
    if not (isinstance(value, Vector) and len(value)):
        return None
    items = value.items
    if isinstance(items, Matrix) or (isinstance(items, Numbers) and items.kind is float):
        return items.entries[value.start : value.stop]
    cells = value.to_list()
    if all(type(cell) is float or isinstance(cell, Nil | Absent) for cell in cells):
        return np.array([cell if type(cell) is float else np.nan for cell in cells])
    rows = [as_numbers(cell) if isinstance(cell, Vector) else None for cell in cells]
    shapes = {None if row is None else row.shape for row in rows}
    return np.array(rows) if len(shapes) == 1 and None not in shapes else None


def _plain(value: Value | Hashable) -> Any:
    """A value as JSON, in which an object has one key that says what it stands for."""
    if isinstance(value, Vector | tuple):
        return list(map(_plain, value))
    if isinstance(value, Map):
        return {"map": [[_plain(key), _plain(item)] for key, item in value.to_dict().items()]}
    if type(value) is Numeral:
        return {"numeral": [float(value), value.text]}
    return value if isinstance(value, str | float | bool) else None


def _restored(plain: Any, column: DataColumn, row: int | None = None) -> Value:
    match plain:
        case list():
            return Vector([_restored(item, column, at) for at, item in enumerate(plain)])
        case {"map": pairs}:
            return Map(
                {tuple(k) if isinstance(k, list) else k: _restored(x, column) for k, x in pairs}
            )
        case {"numeral": [number, text]}:
            return Numeral(number, text, column)
        case str():
            return text_at(column, row, plain)
    return Missing(column, row) if plain is None else plain


def _as_categories(value: Value) -> tuple[np.ndarray, list[Value]] | None:
    """A column of single values as the code of each row and the distinct values, or else None."""
    if not (isinstance(value, Vector) and len(value)):
        return None
    cells, positions = value.to_list(), dict[tuple[Any, ...], int]()
    if any(isinstance(cell, Vector | Map) for cell in cells):
        return None
    keys = [(type(cell), getattr(cell, "text", None), cell) for cell in cells]
    codes = np.array([positions.setdefault(key, len(positions)) for key in keys], np.int32)
    return codes, [key[2] for key in positions]


def stored(data: Mapping[str, Value]) -> tuple[Group, dict[str, Any], str]:
    """The data as a group and a record, and a hash of both."""
    group, record, hasher = Group(), dict[str, Any](), hashlib.sha256()
    for name, value in sorted(by_path(data).items()):
        if (numbers := as_numbers(value)) is not None:
            record[name] = {"variable": group.add_constant(name, numbers)}
            hasher.update(np.ascontiguousarray(numbers + 0.0).data)
        elif categories := _as_categories(value):
            codes, values = categories
            columns = (x.column for x in values if type(x) is Text or type(x) is Numeral)
            record[name] = {
                "variable": group.add_constant(name, codes),
                "values": list(map(_plain, values)),
                "levels": next((list(c.levels) for c in columns if c and c.levels), []),
            }
            hasher.update(codes.data)
        else:
            record[name] = {"value": _plain(value)}
    hasher.update(json.dumps(record).encode())
    return group, record, hasher.hexdigest()


def restored(record: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> dict[str, Value]:
    """The inverse of `stored`, with the data by path."""
    data: dict[str, Value] = {}
    for name, entry in record.items():
        column = DataColumn(name, "the fit")
        if "value" in entry:
            value = _restored(entry["value"], column)
        elif "values" in entry:
            column.levels = entry["levels"]
            values = [_restored(plain, column) for plain in entry["values"]]
            value = Vector(list(map(values.__getitem__, arrays[entry["variable"]].tolist())))
        else:
            value = _from_numbers(np.asarray(arrays[entry["variable"]], float), column)
        if isinstance(value, Vector):
            value.name = name
        data[name] = value
    return data


def _from_numbers(numbers: np.ndarray, column: DataColumn) -> Value:
    if not numbers.ndim:
        return Missing(column) if np.isnan(numbers) else float(numbers)
    gaps = np.isnan(numbers)
    if numbers.ndim == 1:
        rows = np.flatnonzero(gaps).tolist()
        return vector_of_numbers(numbers, {row: Missing(column, row) for row in rows})
    if numbers.ndim == 2 and len(numbers) >= MIN_ROWS and not gaps.any():
        return Vector(Matrix(numbers))
    return Vector([_from_numbers(row, column) for row in numbers])
