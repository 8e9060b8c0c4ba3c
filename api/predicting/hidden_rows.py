"""Warning of a result that reads the fit's rows, which a prediction does not show.

Python's `sum(mu)`, a total by `loop` and (first mu) all count from the fit's first row. To find
any such result, the model is built twice with the same rows at the end, and other rows before them.
"""

from itertools import compress

import numpy as np

from foppl.compiler.graph.results import result_rows
from foppl.grammar.errors import FopplError
from foppl.predicting.baseline import Baseline
from foppl.predicting.columns import Values
from foppl.predicting.new_rows import new_part
from foppl.predicting.tables import Table
from foppl.predicting.totals import Totals, TotalsInFit
from foppl.runtime.posterior.names import split
from foppl.runtime.posterior.site_arrays import site_arrays
from foppl.runtime.posterior.warnings import and_others
from foppl.runtime.simulation.checksums import are_close, are_same, checksums, values_of

ADDED_ROWS = 2  # the fewest that have an sd


def hidden_row_warnings(
    baseline: Baseline, appended: list[Table], in_fit: TotalsInFit
) -> list[str]:
    """There is none if the new rows themselves depend on the earlier ones, as in a series."""
    # Other rows would pass a filter.
    if baseline.has_plain_result or not appended or in_fit.filtered:
        return []
    try:
        last_rows, result = _after_earlier_rows(baseline, appended, in_fit, as_fitted=True)
        other_rows, other = _after_earlier_rows(baseline, appended, in_fit, as_fitted=False)
    except FopplError:  # the model does not allow equal rows
        return []
    names = [name for name in result if name in other]
    is_same = are_close([result[name] for name in names], [other[name] for name in names])
    names = list(compress(names, ~is_same))
    if not (names and are_same(last_rows, other_rows)):
        return []
    return [
        f"`{names[0]}`{and_others(len({split(name)[0] for name in names}))} depends on the fit's"
        " rows, which come before the new ones: an index or a running total counts from the fit's"
        " first row. For a total of the new rows alone write (sum v), or v.sum() in Python"
    ]


def _after_earlier_rows(
    baseline: Baseline, appended: list[Table], in_fit: TotalsInFit, as_fitted: bool
) -> tuple[np.ndarray, dict[str, float]]:
    """Add copies of the last observed row, after the fit's rows or after as many more copies.

    Gives the checksum of the last observation of each site, and the result as it would be shown.
    """
    data: Values = {}
    for table in appended:
        rows = np.full(table.fitted + ADDED_ROWS, table.fitted - 1 - table.skipped_at_end)
        if as_fitted:
            rows[: table.fitted] = np.arange(table.fitted)
        data |= table.resampled(baseline.data, rows)
    lengths = [(table.fitted, table.fitted + ADDED_ROWS) for table in appended]
    graph = baseline.rebuilt(data, Totals(baseline, in_fit, lengths))
    draw = baseline.first_draw(graph)
    sites = site_arrays(vertex for vertex in graph.nodes if vertex.kind == "observe")
    shown = new_part(graph.value, baseline.graph.value, [graph.value])
    result = result_rows(shown, graph.returned, graph.variables)
    values = values_of(graph, draw, (row.value for row in result))
    last = np.array([sums[-1] for sums in checksums(graph, draw, sites)])
    return last, {row.name: x for row, x in zip(result, values, strict=True)}
