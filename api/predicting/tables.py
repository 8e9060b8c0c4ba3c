"""The data of a fit and new data as tables, and one table after the other."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import starmap
from typing import Any, TypeAlias, TypeGuard, cast

import numpy as np

from foppl.compiler.graph.cells import Column, Missing, Nil
from foppl.compiler.graph.items import Matrix, Numbers, plain_numbers, vector_of_numbers
from foppl.compiler.graph.values import Absent, Map, Statistic, Value, Vector
from foppl.compiler.graph.vertex_arrays import MIN_ROWS
from foppl.runtime.reference.values import to_python

Values: TypeAlias = dict[str, Value]

MAX_STEPS = 5000  # of a forecast that reads its own draws; more empty rows are taken at once


def entries_under(path: str, data: Mapping[str, Value]) -> list[str]:
    """The keys of the map at a path."""
    inner = (name.removeprefix(f"{path}.") for name in data if name.startswith(f"{path}."))
    return list(dict.fromkeys(name.partition(".")[0] for name in inner))


def at_path(path: str, data: Mapping[str, Value], like: Value = None) -> Value:
    """The inverse of `by_path`. A key may have a dot in it, so a map `like` it gives the keys."""
    if path in data:
        return data[path]
    entries = like.to_dict() if isinstance(like, Map) else {}
    known = {str(key).partition(".")[0] for key in entries}
    entries |= dict.fromkeys(key for key in entries_under(path, data) if key not in known)
    return (
        Map({k: at_path(f"{path}.{k}", data, x) for k, x in entries.items()}) if entries else like
    )


@dataclass(eq=False)
class Table:
    """The columns that have one length in the fit, and one in the new data."""

    fitted: int
    given: int
    columns: list[str] = field(default_factory=list)
    counts: list[str] = field(default_factory=list)  # the names whose value is the length
    wide: list[str] = field(default_factory=list)  # matrices with a column for each of its rows
    repeats: bool = False  # whether the new data begin with the fit's rows

    @property
    def rows(self) -> int:
        return self.given if self.repeats else self.fitted + self.given

    @property
    def is_unchanged(self) -> bool:
        return self.rows == self.fitted


def is_lacking(value: Value) -> bool:
    """Whether it gives no number, though it may give a length."""
    if isinstance(value, Vector):
        return not isinstance(value.items, Matrix) and all(
            is_lacking(value[i]) for i in range(len(value))
        )
    return isinstance(value, Nil | Absent)


def tables_of(fitted: Values, new: Values, sizes: Mapping[str, int]) -> list[Table]:
    """`sizes` has the new values of those numbers that are known to give a length."""
    tables: dict[tuple[int, int], Table] = {}

    def table(before: int, after: int) -> Table:
        return tables.setdefault((before, after), Table(before, after))

    columns = {name: x for name, x in fitted.items() if isinstance(x, Vector) and len(x)}
    lengths = {name: len(x) for name, x in new.items() if isinstance(x, Vector) and len(x)}
    for name in (name for name in columns if name in lengths):
        table(len(columns[name]), lengths[name]).columns.append(name)
    for name, size in sizes.items():
        table(int(fitted[name]), size)  # type: ignore[arg-type]
    for own in tables.values():
        given: list[Any] = [(new[n], columns[n]) for n in own.columns if not is_lacking(new[n])]
        own.repeats = bool(given) and own.given >= own.fitted and all(starmap(_begins_with, given))
    by_change = sorted(tables.values(), key=lambda own: own.is_unchanged)
    for name in (name for name in columns if name not in lengths and is_lacking(new.get(name))):
        before = len(columns[name])
        own = next((own for own in by_change if own.fitted == before), Table(before, before))
        own.columns.append(name)
    for own in by_change:
        own.columns += [n for n in lengths if n not in fitted and lengths[n] == own.given]
        own.counts = [
            name
            for name, x in fitted.items()
            if type(x) is float
            and x == own.fitted
            and (is_lacking(y := new.get(name)) or y == own.given)
        ]
    return by_change


def _numbers(column: Vector) -> np.ndarray | None:
    """Those of a column that is kept as an array, with NaN for its empty cells."""
    items = column.items
    is_plain = isinstance(items, Matrix) or (isinstance(items, Numbers) and items.kind is float)
    return items.entries[column.start : column.stop] if is_plain and not column.edits else None  # type: ignore[attr-defined]


def _begins_with(column: Vector, first: Vector) -> bool:
    return are_equal(column.window(0, len(first)), first)


def are_equal(a: Value, b: Value) -> bool:
    if a is b or isinstance(a, Vector) != isinstance(b, Vector):
        return a is b
    if isinstance(a, Vector) and isinstance(b, Vector) and len(a) != len(b):
        return False
    x, y = (_numbers(v) if isinstance(v, Vector) else None for v in (a, b))
    if x is not None and y is not None:
        return np.array_equal(x, y, equal_nan=True)
    return bool(to_python(a) == to_python(b))


def joined(table: Table, fitted: Values, new: Values) -> Values:
    """Its columns and counts, with the new rows after those of the fit."""
    values = _counts(table, table.rows)
    for name in table.columns:
        values[name] = _joined_column(name, fitted[name], new.get(name), table.rows - table.fitted)
    for name in table.wide:
        old, given = cast(Vector, fitted[name]), new.get(name)
        rows = given if isinstance(given, Vector) else [given] * len(old)
        pairs = zip(old, rows, strict=True)
        values[name] = matrix = Vector(
            [_joined_column(name, *p, table.rows - table.fitted) for p in pairs]
        )
        matrix.name = old.name
    return values


def _joined_column(name: str, old: Value, column: Value, added: int) -> Vector:
    assert isinstance(old, Vector)
    if isinstance(column, Vector) and not is_lacking(column):
        return _followed(old, _to_predict(column.window(len(column) - added, len(column)), old))
    cell = column[0] if isinstance(column, Vector) and len(column) else column
    lacking = cell if isinstance(cell, Absent) else Missing(Column(name, "the new data"))
    return _followed(old, _to_predict(Vector([_filled(old[len(old) - 1], lacking)] * added), old))


def _to_predict(rows: Vector, old: Vector) -> Vector:
    """With each empty cell marked, unless the fit had some: then the program has a use for nil."""
    if not has_gaps(rows) or has_gaps(old):
        return rows
    first = next(filter(_is_gap, rows))
    column = replace(first.column, is_to_predict=True)
    column.is_binary = all(x in (0, 1) for x in old)
    if len(rows) > MAX_STEPS and is_lacking(rows):
        return Vector([Missing(column)] * len(rows))
    cells = enumerate(rows)
    return Vector(
        [Missing(column, at if x.row is None else x.row) if _is_gap(x) else x for at, x in cells]
    )


def _is_gap(cell: Value) -> TypeGuard[Missing]:
    return type(cell) is Missing


def has_gaps(column: Vector) -> bool:
    is_full = isinstance(column.items, Matrix) or plain_numbers(column) is not None
    return not is_full and any(map(_is_gap, column))


def wide_matrices(table: Table, fitted: Values, new: Values) -> list[str]:
    """Those that may have a column for each of its rows, as several curves on one grid do."""

    def has_shape(x: Value, rows: int, columns: int) -> bool:
        is_tall = isinstance(x, Vector) and len(x) == rows
        return is_tall and all(isinstance(row, Vector) and len(row) == columns for row in x)  # type: ignore[union-attr]

    return [
        name
        for name, old in fitted.items()
        if isinstance(old, Vector)
        and name not in table.columns
        and has_shape(old, len(old), table.fitted)
        and (not isinstance(x := new.get(name), Vector) or has_shape(x, len(old), table.given))
    ]


def columns_only_in(new: Values, table: Table, fitted: Values) -> Values:
    """What the fit's rows have in the columns that only the new data give."""
    parts: Values = {}
    for name in table.columns:
        if name not in fitted and isinstance(column := new[name], Vector):
            gaps = Vector([Missing(Column(name, "the fit"))] * table.fitted)
            parts[name] = part = column.window(0, table.fitted) if table.repeats else gaps
            part.name = name
    return parts


def with_last_row_twice(table: Table, fitted: Values) -> Values:
    values = _counts(table, table.fitted + 1)
    for name in table.columns:
        if isinstance(column := fitted[name], Vector):
            values[name] = _with_last_twice(column)
    for name in table.wide:
        values[name] = Vector(list(map(_with_last_twice, cast(Vector, fitted[name]))))
    return values


def with_rows_twice(table: Table, fitted: Values) -> Values:
    columns = {name: x for name in table.columns if isinstance(x := fitted[name], Vector)}
    counts: Values = dict.fromkeys(table.counts, 2.0 * table.fitted)
    return counts | {name: _followed(x, x) for name, x in columns.items()}


def _with_last_twice(column: Any) -> Vector:
    return _followed(column, column.window(len(column) - 1, len(column)))


def _counts(table: Table, rows: int) -> Values:
    return dict.fromkeys(
        table.counts, Statistic(table.fitted, float(rows), float(rows - table.fitted))
    )


def _filled(like: Value, cell: Value) -> Value:
    return Vector([_filled(item, cell) for item in like]) if isinstance(like, Vector) else cell


def _as_array(column: Vector) -> np.ndarray | None:
    """Of numbers and empty cells, or of rows of numbers."""
    if (numbers := _numbers(column)) is not None:
        return numbers
    cells = column.to_list()
    if all(type(cell) is float or isinstance(cell, Nil | Absent) for cell in cells):
        return np.array([cell if type(cell) is float else np.nan for cell in cells], float)
    rows = [cell.to_list() for cell in cells if isinstance(cell, Vector)]
    is_matrix = len(rows) == len(cells) and len(set(map(len, rows))) == 1
    return (
        np.array(rows) if is_matrix and {type(x) for row in rows for x in row} == {float} else None
    )


def _followed(first: Vector, second: Vector) -> Vector:
    head, tail = _as_array(first), _as_array(second)
    if head is None or tail is None or head.shape[1:] != tail.shape[1:] or not len(tail):
        whole = Vector([*first, *second])
    elif (entries := np.concatenate([head, tail])).ndim == 2:
        whole = Vector(Matrix(entries) if len(entries) >= MIN_ROWS else [*first, *second])
    else:
        gaps = np.flatnonzero(np.isnan(entries)).tolist()
        others = {at: first[at] if at < len(first) else second[at - len(first)] for at in gaps}
        whole = vector_of_numbers(entries, others)
    whole.name = first.name
    return whole


def with_absent(values: Values) -> Values:
    """What is absent becomes a column as long as the others, if they agree on a length."""
    lengths = {len(x) for x in values.values() if isinstance(x, Vector)} - {0}
    filled, rows = dict(values), max(lengths, default=0)
    for name, value in values.items() if len(lengths) == 1 else ():
        if isinstance(value, Absent):
            filled[name] = column = vector_of_numbers(
                np.full(rows, np.nan), dict.fromkeys(range(rows), value)
            )
            column.name = name
    return filled
