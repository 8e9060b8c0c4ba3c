"""Grouping the columns of the fit's data and of the new data into tables, by their lengths."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from foppl.compiler.graph.cells import DataColumn, Missing
from foppl.compiler.graph.values import Statistic, Value, Vector
from foppl.predicting.columns import Values, are_equal, is_empty, rows_at, with_new_rows


@dataclass(eq=False)
class Table:
    """The columns that share one length in the fit, and one length in the new data."""

    fitted: int  # rows in the fit
    given: int  # rows in the new data
    columns: list[str] = field(default_factory=list)
    counts: list[str] = field(default_factory=list)  # the names whose value is the number of rows
    wide: list[str] = field(default_factory=list)  # matrices with a column for each row
    repeats: bool = False  # whether the new data begin with the fit's rows
    skipped_at_end: int = 0  # rows of the fit that come after the last one with an observation

    @property
    def rows(self) -> int:
        """How many there are once the new ones are added."""
        return self.given if self.repeats else self.fitted + self.given

    @property
    def is_unchanged(self) -> bool:
        return self.rows == self.fitted

    def joined(self, fitted: Values, new: Values) -> Values:
        """Its data, with the new rows after those of the fit."""
        data, added = self._counts(self.rows), self.rows - self.fitted
        for name in self.columns:
            data[name] = with_new_rows(name, fitted[name], new.get(name), added)
        for name in self.wide:
            old, given = cast(Vector, fitted[name]), new.get(name)
            pairs = zip(
                old, given if isinstance(given, Vector) else [given] * len(old), strict=True
            )
            data[name] = matrix = Vector([with_new_rows(name, *pair, added) for pair in pairs])
            matrix.name = old.name
        return data

    def resampled(self, fitted: Values, rows: np.ndarray) -> Values:
        """Its data, made of these rows of the fit."""
        data = self._counts(len(rows))
        for name in self.columns:
            data[name] = rows_at(rows, cast(Vector, fitted[name]))
        for name in self.wide:
            lines = cast(list[Vector], fitted[name])
            data[name] = Vector([rows_at(rows, line) for line in lines])
        return data

    def columns_as_fitted(self, fitted: Values, new: Values) -> list[str]:
        """Those whose new rows begin with all of the fit's."""
        return [
            name
            for name in self.columns
            if name in fitted and isinstance(column := new.get(name), Vector)
            if len(column) >= self.fitted and not is_empty(column)
            if are_equal(column.window(0, self.fitted), fitted[name])
        ]

    def _counts(self, rows: int) -> Values:
        count = Statistic(self.fitted, float(rows), float(rows - self.fitted))
        return dict.fromkeys(self.counts, count)

    def columns_unknown_to(self, fitted: Values, new: Values) -> Values:
        """Cells for the fit's rows, in each column that only the new data have."""
        data: Values = {}
        for name in self.columns:
            if name not in fitted and isinstance(column := new[name], Vector):
                gaps = Vector([Missing(DataColumn(name, "the fit"))] * self.fitted)
                data[name] = cells = column.window(0, self.fitted) if self.repeats else gaps
                cells.name = name
        return data


def tables_of(fitted: Values, new: Values, sizes: Mapping[str, int]) -> list[Table]:
    """The tables that gain rows. `sizes` has the new value of each number that counts rows."""
    tables: dict[tuple[int, int], Table] = {}

    def table_with(before: int, after: int) -> Table:
        return tables.setdefault((before, after), Table(before, after))

    before, after = _columns(fitted), _columns(new)
    for name in filter(after.__contains__, before):
        table_with(len(before[name]), len(after[name])).columns.append(name)
    for name, size in sizes.items():
        table_with(int(cast(float, fitted[name])), size)
    for table in tables.values():
        given = [name for name in table.columns if not is_empty(new[name])]
        table.repeats = bool(given) and table.columns_as_fitted(fitted, new) == given
    growing = [table for table in tables.values() if not table.is_unchanged]
    for name, column in before.items():
        is_left_out = name not in after and is_empty(new.get(name))
        if is_left_out and (homes := [t for t in growing if t.fitted == len(column)]):
            homes[0].columns.append(name)
    for table in growing:
        table.columns += [n for n, x in after.items() if n not in fitted and len(x) == table.given]
        table.counts = [
            name
            for name, x in fitted.items()
            if type(x) is float and x == table.fitted
            if is_empty(new.get(name)) or new[name] == table.given
        ]
    return growing


def _columns(data: Values) -> dict[str, Vector]:
    return {name: x for name, x in data.items() if isinstance(x, Vector) and len(x)}


def wide_matrices(table: Table, fitted: Values, new: Values) -> list[str]:
    """The matrices that may have a column for each row of the table, like curves on one grid."""

    def has_shape(x: Value, rows: int, columns: int) -> bool:
        if not (isinstance(x, Vector) and len(x) == rows):
            return False
        return all(isinstance(row, Vector) and len(row) == columns for row in x)

    return [
        name
        for name, old in _columns(fitted).items()
        if name not in table.columns and has_shape(old, len(old), table.fitted)
        if not isinstance(x := new.get(name), Vector) or has_shape(x, len(old), table.given)
    ]
