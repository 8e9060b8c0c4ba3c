"""Building a model on the fit's rows followed by the new ones, and checking the outcome."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from foppl.compiler.frontend.forward import ROWS_AS_WRITTEN, CallHook
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Absent, Value, Vector
from foppl.grammar.errors import FopplError
from foppl.predicting.baseline import Baseline
from foppl.predicting.columns import Values, allowing_empty_outcomes, are_equal, is_empty
from foppl.predicting.hidden_rows import hidden_row_warnings
from foppl.predicting.invariance import check_fitted_rows, check_is_fitted_graph, check_priors
from foppl.predicting.level_order import check_level_order
from foppl.predicting.models import Buildable
from foppl.predicting.new_rows import new_rows_of
from foppl.predicting.python.missing_cells import check_missing_cells
from foppl.predicting.python.model import PythonModel
from foppl.predicting.tables import Table, tables_of, wide_matrices
from foppl.predicting.totals import ColumnSum, Totals, TotalsInFit, totals_in_fit
from foppl.runtime.posterior.posterior import Fitted
from foppl.runtime.posterior.site_arrays import site_arrays, width_of
from foppl.runtime.simulation.checksums import are_same, values_of
from foppl.runtime.simulation.simulation import Scenario


def predict(model: Buildable, fit: Fitted, fitted: Values) -> Scenario:
    """What to simulate for the model's data, as further rows after the `fitted` data."""
    new = model.data
    if {len(x) for x in new.values() if isinstance(x, Vector)} == {0}:
        raise FopplError("the new data have no rows", hint="give a row for each prediction")
    tables = tables_of(fitted, new, dict(_changed_sizes(model, fitted)))
    tables = [part for table in tables for part in _with_groups_apart(model, fitted, table)]
    try:
        return _predict(model, fit, fitted, list(map(replace, tables)))
    except FopplError:  # a matrix may gain columns, and not rows
        for table in tables:
            table.wide = wide_matrices(table, fitted, new)
        if wide := {name for table in tables for name in table.wide}:
            with suppress(FopplError):
                others = [t for t in tables if not (t.columns and wide.issuperset(t.columns))]
                return _predict(model, fit, fitted, others)
        raise


def _predict(model: Buildable, fit: Fitted, fitted: Values, tables: list[Table]) -> Scenario:
    baseline = _baseline(model, fit, fitted, tables)
    probes = _probes(baseline, tables)
    if grids := [t for t, probe in probes.items() if not (probe or _may_be_observed(t, baseline))]:
        baseline, tables = _with_new_values(baseline, grids), [t for t in tables if t not in grids]
        probes = _probes(baseline, tables)
    if not tables:
        return Scenario(baseline.graph, baseline.graph)

    appended, in_fit = list(probes), totals_in_fit(baseline, list(probes))
    graph, totals = _on_all_rows(baseline, tables, in_fit)
    are_unobserved = bool(appended) and _observations(graph) <= _observations(baseline.graph)
    if are_unobserved and not any(probes.values()):
        message = "the new rows add no observation, since the model fixes the number of rows"
        raise FopplError(message, hint="take that number from the data, as (count x) does")
    check_fitted_rows(baseline, graph)
    if isinstance(model, PythonModel):
        model.check_numpy_statistics(baseline.graph, graph)
        check_missing_cells(model, baseline, tables)
    check_level_order(baseline, graph, totals.levels.out_of_order)
    totals.check_filtered(graph)

    graph = _with_weights_renewed(baseline, tables, in_fit, graph, totals)
    longer = {table: probes[table] or graph for table in appended}
    new_rows = new_rows_of(graph, baseline.graph, longer, _results_of_twice(baseline, appended))
    warnings = hidden_row_warnings(baseline, appended, in_fit)
    if are_unobserved:
        warnings.append(
            "a test in the model skips every new row, so no outcome is predicted. An empty cell"
            " needs no test: `observe` draws it"
        )
    return Scenario(graph, baseline.graph, new_rows, totals.levels.notes(), warnings)


def _changed_sizes(model: Buildable, fitted: Values) -> Iterator[tuple[str, int]]:
    """Each number, such as `n`, that gives a new length to columns which the new data lack."""
    columns = {name: len(x) for name, x in fitted.items() if isinstance(x, Vector)}
    given = {length for name, length in columns.items() if isinstance(model.data.get(name), Vector)}
    lengths = set(columns.values()) - given
    for name, x in model.data.items():
        old = fitted.get(name)
        if type(x) is type(old) is float and old in lengths and x != old and x > 0 and x % 1 == 0:
            try:
                graphs = [model.build(data, CallHook()) for data in (fitted, fitted | {name: x})]
                is_size = _observations(graphs[0]) != _observations(graphs[1])
            except FopplError:
                is_size = True
            if is_size:
                yield name, int(x)


def _with_groups_apart(model: Buildable, fitted: Values, table: Table) -> list[Table]:
    """A table of groups may be as long as the rows. It shows by beginning as it did in the fit,
    and by not having to grow with them.
    """
    alike = [] if table.repeats else table.columns_as_fitted(fitted, model.data)
    for names in ([alike] if len(alike) > 1 else []) + [[name] for name in alike]:
        rows = replace(table, columns=[name for name in table.columns if name not in names])
        known = replace(rows, columns=[name for name in rows.columns if name in fitted])
        with suppress(FopplError):
            twice = fitted | known.resampled(fitted, np.tile(np.arange(table.fitted), 2))
            longer, graph = (model.build(data, CallHook()) for data in (twice, fitted))
            if _observations(longer) >= 2 * _observations(graph):
                groups = Table(table.fitted, table.given, names, repeats=True)
                others = _with_groups_apart(model, fitted, rows)
                return others if groups.is_unchanged else [*others, groups]
    return [table]


def _baseline(model: Buildable, fit: Fitted, fitted: Values, tables: list[Table]) -> Baseline:
    """What is in no table, such as a dose or a prior's scale, has its new value for every row."""
    in_tables = {name for table in tables for name in (*table.columns, *table.counts, *table.wide)}
    changed = {
        name: x
        for name, x in model.data.items()
        if name not in in_tables
        if name not in fitted or not (is_empty(x) or are_equal(x, fitted[name]))
    }
    data = fitted | changed
    for table in tables:
        data |= table.columns_unknown_to(fitted, model.data)
    baseline = Baseline(model, fit, data)
    if not changed:
        check_is_fitted_graph(baseline.graph, fit)
    return baseline


def _with_new_values(baseline: Baseline, grids: list[Table]) -> Baseline:
    """A table whose rows are not observed, such as a grid for the result, is simply replaced."""
    new = baseline.model.data
    names = [name for table in grids for name in (*table.columns, *table.counts)]
    changes = {name: new[name] for name in names if not is_empty(new.get(name))}
    replaced = Baseline(baseline.model, baseline.fit, baseline.data | changes)
    check_priors(baseline, replaced.graph, names[0])
    return replaced


def _probes(baseline: Baseline, tables: list[Table]) -> dict[Table, Graph | None]:
    return {table: _probe(baseline, table) for table in tables if not table.repeats}


def _probe(baseline: Baseline, table: Table) -> Graph | None:
    """The graph with a copy of the table's last observed row at its end, or None if it has none.

    Whatever is longer in that graph has an element for each row.
    """
    rows = np.arange(table.fitted)
    if graph := _with_copies(baseline, table, rows[-1:]):
        return graph
    if not (graph := _with_copies(baseline, table, rows)):
        return None
    while len(rows) > 1:  # a guard skips the last row, so one that it admits is found by bisection
        early, late = np.array_split(rows, 2)
        rows = late if _with_copies(baseline, table, late) else early
    table.skipped_at_end = table.fitted - 1 - int(rows[0])
    return _with_copies(baseline, table, rows) or graph


def _with_copies(baseline: Baseline, table: Table, copied: np.ndarray) -> Graph | None:
    """None if the copies add no observation. The table gains the program's literal count of rows,
    as in (foreach 8 …), if it needs that.
    """
    rows = np.append(np.arange(table.fitted), copied)
    for counts in (table.counts, [*table.counts, ROWS_AS_WRITTEN]):
        with suppress(FopplError):
            graph = baseline.rebuilt(replace(table, counts=counts).resampled(baseline.data, rows))
            if _observations(graph) > _observations(baseline.graph):
                table.counts = counts
                return graph
    return None


def _results_of_twice(baseline: Baseline, tables: list[Table]) -> list[Value]:
    """With every row twice, since a vector in the result may have only those that pass a test."""
    if baseline.has_plain_result:
        return []
    graphs = (_with_copies(baseline, replace(t), np.arange(t.fitted)) for t in tables)
    return [graph.value for graph in graphs if graph]


def _observations(graph: Graph) -> int:
    return sum(width_of(v) for v in graph.nodes if v.site.observes or v.kind == "factor")


def _may_be_observed(table: Table, baseline: Baseline) -> bool:
    sites = site_arrays(vertex for vertex in baseline.graph.nodes if vertex.site.observes)
    return any(table.fitted in site.extents for site in sites)


def _on_all_rows(
    baseline: Baseline,
    tables: list[Table],
    in_fit: TotalsInFit,
    renewed: Collection[ColumnSum] = (),
) -> tuple[Graph, Totals]:
    lengths = [(table.fitted, table.rows) for table in tables if not table.repeats]

    def build(new: Values) -> tuple[Graph, Totals]:
        joined = {name: x for t in tables for name, x in t.joined(baseline.data, new).items()}
        totals = Totals(baseline, in_fit, lengths, renewed)
        try:
            return baseline.rebuilt(joined, totals), totals
        except FopplError as error:  # these explain an index or a length in its message
            rows = (f"the new rows come after the fit's {fitted:,}" for fitted, _ in lengths[:1])
            levels = (f"they have {note}" for note in totals.levels.notes())
            error.chain = [*error.chain, *rows, *levels]
            raise

    new = baseline.model.data
    try:
        return allowing_empty_outcomes(build, new)
    except FopplError:
        # A forecast may read an outcome that is left out. Empty cells give it their draws.
        sites = {vertex.site.name for vertex in baseline.graph.nodes if vertex.site.observes}
        outcomes = (name for name in new if name.rpartition(".")[2] in sites)
        if left_out := [name for name in outcomes if isinstance(new[name], Absent)]:
            with suppress(FopplError):
                return build(new | dict.fromkeys(left_out))
        raise


def _with_weights_renewed(
    baseline: Baseline, tables: list[Table], in_fit: TotalsInFit, graph: Graph, totals: Totals
) -> Graph:
    """Make the weights in (dot (/ w (sum w)) mu) add to 1 over the rows of their total.

    A sum of a column is taken over the rows that are shown, if that changes a total in the result
    and changes none of the fit's rows.
    """
    if not (totals.in_result and totals.column_sums):
        return graph
    renewed: list[ColumnSum] = []
    values = values_of(graph, baseline.first_draw(graph), totals.in_result)
    for column_sum in sorted(totals.column_sums):
        with suppress(FopplError):
            trial, again = _on_all_rows(baseline, tables, in_fit, [*renewed, column_sum])
            others = values_of(trial, baseline.first_draw(trial), again.in_result)
            if not are_same(values, others):
                check_fitted_rows(baseline, trial)
                graph, values, renewed = trial, others, [*renewed, column_sum]
    return graph
