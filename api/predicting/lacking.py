"""A Python model that reads cells which the new rows lack.

Python takes an empty cell for unequal to everything, so `p if y[t - 1] == 1 else q` gives no error.
"""

from collections.abc import Iterator

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Vector
from foppl.grammar.errors import FopplError
from foppl.predicting.models import Function
from foppl.predicting.statistics import Kept, Noted
from foppl.predicting.tables import Table, Values, has_gaps, is_lacking, joined
from foppl.runtime.posterior.site_arrays import site_arrays
from foppl.runtime.simulation.checksums import are_same, by_position, checksums


def check_lacking(
    model: Function, data: Values, tables: list[Table], fitted: Graph, noted: Noted
) -> None:
    """A column is read if the fit's distributions change when two of its cells change places."""
    if not (lacking := dict(_with_new_gaps(model, data, tables))):
        return
    observed, parameters = _observations(fitted)

    def changes(*names: str) -> tuple[bool, bool]:
        swapped = {name: _swapped(x) for name in names if isinstance(x := data[name], Vector)}
        try:
            own = _observations(model.build(data | swapped, Kept(noted, ())).rolled)
        except FopplError:  # the cells no longer go with their rows, as times with their limits
            return True, False
        return not are_same(own[0], observed), not are_same(own[1], parameters)

    if len(lacking) > 1 and changes(*lacking) == (True, False):
        return
    for name, rows in lacking.items():
        is_observed, is_read = changes(name)
        if is_read and not is_observed and is_lacking(rows):
            message = f"the model reads `{name}`, and the new data lack it"
            raise FopplError(message, hint="only what is just observed may be left out")
        is_lagged = has_gaps(rows.window(0, len(rows) - 1)) and not model.uses_observed_values
        if is_read and is_observed and is_lagged:
            message = f"the model reads `{name}` to choose distributions, and new rows lack it"
            hint = "pass on the value that `foppl.observe` gives, which is a draw for those"
            raise FopplError(message, hint=hint)


def _with_new_gaps(
    model: Function, data: Values, tables: list[Table]
) -> Iterator[tuple[str, Vector]]:
    """The new rows of each column that had no empty cell in the fit, and now has one."""
    for table in tables:
        for name, column in joined(table, data, model.data).items():
            old = data.get(name)
            is_column = isinstance(old, Vector) and len(old) > 1 and not has_gaps(old)
            if is_column and isinstance(column, Vector) and has_gaps(column):
                yield name, column.window(table.fitted, len(column))


def _swapped(column: Vector) -> Vector:
    """A row follows the one that changes. The first stays if it can: it may start a series."""
    cells, at = column.to_list(), len(column) - 2
    other = next((row for row in (*range(at, 0, -1), -1, 0) if cells[row] != cells[at]), at)
    cells[at], cells[other] = cells[other], cells[at]
    return Vector(cells)


def _observations(graph: Graph) -> tuple[np.ndarray, np.ndarray]:
    """Their values, and checksums of their distributions."""
    found = checksums(
        graph, by_position(graph), site_arrays(v for v in graph.nodes if v.site.observes)
    )
    values = np.concatenate([[], *(np.nan_to_num(site.observed) for site, _ in found)])
    return values, np.concatenate([[], *(sums for _, sums in found)]) - values
