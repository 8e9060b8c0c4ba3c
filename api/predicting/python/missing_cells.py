"""Refusing a Python model that reads cells which the new rows lack.

To Python an empty cell is unequal to everything, so `p if y[t - 1] == 1 else q` raises no error.
A column is read if the fit's distributions change when two of its cells change places.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Vector
from foppl.grammar.errors import FopplError
from foppl.predicting.baseline import Baseline
from foppl.predicting.columns import Values, has_gaps, is_empty
from foppl.predicting.python.model import PythonModel
from foppl.predicting.tables import Table
from foppl.runtime.posterior.site_arrays import site_arrays
from foppl.runtime.simulation.checksums import arbitrary_values, are_same, joined_checksums


class _ColumnUse(NamedTuple):
    is_observed: bool
    is_read: bool  # to choose a distribution or its parameters


def check_missing_cells(model: PythonModel, baseline: Baseline, tables: list[Table]) -> None:
    if not (columns := dict(_with_new_gaps(baseline, tables))):
        return
    observed, parameters = _observations(baseline.graph)

    def use_of(*names: str) -> _ColumnUse:
        swapped: Values = {
            n: _swapped(x) for n in names if isinstance(x := baseline.data[n], Vector)
        }
        try:
            other_observed, other_parameters = _observations(baseline.rebuilt(swapped))
        except FopplError:  # the cells no longer go with their rows, as times with their limits
            return _ColumnUse(is_observed=True, is_read=False)
        return _ColumnUse(
            not are_same(other_observed, observed), not are_same(other_parameters, parameters)
        )

    if len(columns) > 1 and use_of(*columns) == _ColumnUse(is_observed=True, is_read=False):
        return
    for name, rows in columns.items():
        is_observed, is_read = use_of(name)
        if is_read and not is_observed and is_empty(rows):
            message = f"the model reads `{name}`, and the new data lack it"
            raise FopplError(message, hint="only what is just observed may be left out")
        is_lagged = has_gaps(rows.window(0, len(rows) - 1)) and not model.uses_observed_values
        if is_read and is_observed and is_lagged:
            message = f"the model reads `{name}` to choose distributions, and new rows lack it"
            hint = "pass on the value that `foppl.observe` gives, which is a draw for those"
            raise FopplError(message, hint=hint)


def _with_new_gaps(baseline: Baseline, tables: list[Table]) -> Iterator[tuple[str, Vector]]:
    """The new rows of each column that had no empty cell in the fit, and now has one."""
    for table in tables:
        for name, column in table.joined(baseline.data, baseline.model.data).items():
            old = baseline.data.get(name)
            is_column = isinstance(old, Vector) and len(old) > 1 and not has_gaps(old)
            if is_column and isinstance(column, Vector) and has_gaps(column):
                yield name, column.window(table.fitted, len(column))


def _swapped(column: Vector) -> Vector:
    """Swap the last cell but one, which a later row may read, with one that differs from it.

    The first cell is the last choice, since it may only start a series.
    """
    cells, at = column.to_list(), len(column) - 2
    other = next((row for row in (*range(at, 0, -1), -1, 0) if cells[row] != cells[at]), at)
    cells[at], cells[other] = cells[other], cells[at]
    return Vector(cells)


def _observations(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Their values, and checksums of their distributions."""
    vertices = [vertex for vertex in graph.nodes if vertex.site.observes]
    values = np.concatenate([[], *(np.nan_to_num(site.observed) for site in site_arrays(vertices))])
    return values, joined_checksums(graph, arbitrary_values(graph), vertices) - values
