"""The one rule of prediction: new data are further rows after those of the fit."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress

from foppl.compiler.frontend.forward import ROWS_AS_WRITTEN
from foppl.compiler.graph.cells import Nil
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Absent, Label, Vector
from foppl.grammar.errors import FopplError, counted
from foppl.predicting.lacking import check_lacking
from foppl.predicting.level_order import check_order
from foppl.predicting.models import Function, Model
from foppl.predicting.statistics import CallKey, Kept, Noted, Statistics, Sum
from foppl.predicting.tables import (
    Table,
    Values,
    are_equal,
    columns_only_in,
    is_lacking,
    joined,
    tables_of,
    wide_matrices,
    with_last_row_twice,
)
from foppl.predicting.totals import totals_of_rows
from foppl.runtime.posterior.posterior import Fitted
from foppl.runtime.posterior.site_arrays import indexed_names, site_arrays, width_of
from foppl.runtime.simulation.checksums import (
    are_close,
    are_same,
    changed_rows,
    differing,
    digest,
    values_of,
)
from foppl.runtime.simulation.fitted_draws import Lender
from foppl.runtime.simulation.new_rows import Appended
from foppl.runtime.simulation.simulation import Extended


def extended(model: Model, fit: Fitted, fitted: Values) -> Extended:
    """The model on the fit's data and then its own, unless that changes a row of the fit."""
    new = model.data
    lengths = {len(x) for x in new.values() if isinstance(x, Vector)}
    if lengths == {0}:
        raise FopplError("the new data have no rows", hint="give a row for each prediction")
    tables = [t for t in tables_of(fitted, new, dict(_sizes(model, fitted))) if not t.is_unchanged]
    try:
        return _by_tables(model, fit, fitted, list(map(replace, tables)))
    except FopplError:
        for table in tables:
            table.wide = wide_matrices(table, fitted, new)
        if wide := {name for table in tables for name in table.wide}:
            with suppress(FopplError):
                tall = [t for t in tables if not (t.columns and wide.issuperset(t.columns))]
                return _by_tables(model, fit, fitted, tall)
        raise


def _by_tables(model: Model, fit: Fitted, fitted: Values, tables: list[Table]) -> Extended:
    new = model.data
    settings = _settings(fitted, new, tables)
    before = fitted | settings
    for table in tables:
        before |= columns_only_in(new, table, fitted)
    first, noted = _noted(model, before)
    if not settings:
        check_is_of_the_fit(first, fit)
    probes = {t: _probe(model, t, before, first, noted) for t in tables if not t.repeats}
    if others := [
        table for table, probe in probes.items() if not (probe or _has_rows(table, first))
    ]:
        names = [name for table in others for name in (*table.columns, *table.counts)]
        before |= {name: new[name] for name in names if not is_lacking(new.get(name))}
        as_fitted, (first, noted) = first, _noted(model, before)
        _check_priors(fit, as_fitted, first, names)
        tables = [table for table in tables if table not in others]
        probes = {t: _probe(model, t, before, first, noted) for t in tables if not t.repeats}
    if not tables:
        return Extended(first, first)
    filtered = totals_of_rows(model, before, tables, first, noted)
    on_all_rows = partial(_on_all_rows, model, before, tables, first, noted, filtered)
    graph, kept = on_all_rows()
    appended = [Appended(t.fitted, t.rows, probes[t] or graph) for t in tables if not t.repeats]
    if appended and _observations(graph) <= _observations(first):
        message = "the new rows add no observation, since the model fixes the number of rows"
        raise FopplError(message, hint="take that number from the data, as (count x) does")
    _check_rows(model, fit, first, graph)
    if isinstance(model, Function):
        check_lacking(model, before, tables, first, noted)
    check_order(model, before, first, graph, kept.out_of_order)
    _check_filtered(fit, first, graph, kept)
    renewed: list[Sum] = []
    for own in sorted(kept.sums) if kept.result_totals else ():
        # Weights that are divided by their sum beforehand add to 1 over the rows of their total.
        with suppress(FopplError):
            other, again = on_all_rows([*renewed, own])
            if not _have_the_same_totals(fit, first, (graph, kept), (other, again)):
                _check_rows(model, fit, first, other)
                graph, kept, renewed = other, again, [*renewed, own]
    return Extended(graph, first, appended, list(notes_on(kept.new_levels)))


def _check_filtered(fit: Fitted, first: Graph, graph: Graph, kept: Kept) -> None:
    """The elements that a total leaves out must be those of the fit."""
    if not kept.first_parts:
        return
    places, parts, totals = zip(*kept.first_parts, strict=True)
    a, b = (
        values_of(g, Lender(g, fit, first).values(1), own)
        for g, own in ((graph, parts), (first, totals))
    )
    for place in compress(places, ~are_close(a, b)):
        message = "this total mixes the fit's rows with the new ones"
        raise FopplError(
            message, place.spans[0], "total each column by itself, in the order of its rows"
        )


def _have_the_same_totals(fit: Fitted, first: Graph, *runs: tuple[Graph, Kept]) -> bool:
    a, b = (values_of(g, Lender(g, fit, first).values(1), kept.result_totals) for g, kept in runs)
    return are_same(a, b)


def _settings(fitted: Values, new: Values, tables: list[Table]) -> Values:
    """What is no column, such as a dose or a prior's scale, has its new value for every row."""
    in_tables = {name for table in tables for name in (*table.columns, *table.counts, *table.wide)}
    return {
        name: x
        for name, x in new.items()
        if name not in in_tables
        and (name not in fitted or not (is_lacking(x) or are_equal(x, fitted[name])))
    }


def _noted(model: Model, data: Values) -> tuple[Graph, Noted]:
    noted = Noted()
    noted.is_as_written = True
    return model.build(data, noted).rolled, noted


def _sizes(model: Model, fitted: Values) -> Iterator[tuple[str, int]]:
    """A number that gives the length of columns that the new data lack cannot change alone."""
    given = {
        len(x)
        for name, x in fitted.items()
        if isinstance(x, Vector) and isinstance(model.data.get(name), Vector)
    }
    lengths = {len(x) for x in fitted.values() if isinstance(x, Vector)} - given
    for name, x in model.data.items():
        old = fitted.get(name)
        if type(x) is type(old) is float and old in lengths and x != old and x > 0 and x % 1 == 0:
            try:
                first, other = (model.build(fitted | own, Statistics()) for own in ({}, {name: x}))
                is_size = _observations(first) != _observations(other)
            except FopplError:
                is_size = True
            if is_size:
                yield name, int(x)


def _probe(model: Model, table: Table, data: Values, first: Graph, noted: Noted) -> Graph | None:
    """The graph with one more row. If that needs it, the table gains a count that is a literal."""
    for counts in (table.counts, [*table.counts, ROWS_AS_WRITTEN]):
        with suppress(FopplError):
            longer = with_last_row_twice(replace(table, counts=counts), data)
            probe = model.build(data | longer, Kept(noted, ())).rolled
            if _observations(probe) > _observations(first):
                table.counts = counts
                return probe
    return None


def _observations(graph: Graph) -> int:
    vertices = graph.rolled.nodes
    return sum(width_of(v) for v in vertices if v.site.observes or v.kind == "factor")


def _has_rows(table: Table, graph: Graph) -> bool:
    """Whether its rows may be observations, as those of a grid for the result are not."""
    sites = site_arrays(vertex for vertex in graph.nodes if vertex.site.observes)
    return any(table.fitted in site.extents for site in sites)


def _on_all_rows(
    model: Model,
    before: Values,
    tables: list[Table],
    first: Graph,
    noted: Noted,
    filtered: Collection[CallKey],
    renewed: Collection[Sum] = (),
) -> tuple[Graph, Kept]:
    lengths = [(table.fitted, table.rows) for table in tables if not table.repeats]

    def build(new: Values) -> tuple[Graph, Kept]:
        data, kept = dict(before), Kept(noted, lengths, filtered, renewed)
        kept.is_as_written = not renewed
        for table in tables:
            data |= joined(table, before, new)
        try:
            return model.build(data, kept).rolled, kept
        except FopplError as error:
            error.chain = [*error.chain, *_on_joining(tables, kept)]
            raise

    try:
        return build(model.data)
    except FopplError as error:
        # An outcome that is left out is unknown throughout, and an empty one until it is drawn.
        absent = (
            name for name in _outcomes(first, before) if isinstance(model.data.get(name), Absent)
        )
        emptied: Values = dict.fromkeys(absent)
        for changes in filter(None, (empty_as_absent(model.data, error), emptied)):
            with suppress(FopplError):
                return build(model.data | changes)
        raise


def _outcomes(graph: Graph, data: Values) -> list[str]:
    """The columns that have the name of an observed site."""
    sites = {vertex.site.name for vertex in graph.nodes if vertex.site.observes}
    return [name for name in data if name.rpartition(".")[2] in sites]


def _on_joining(tables: list[Table], kept: Kept) -> Iterator[str]:
    """What explains an index or a length in an error."""
    for table in tables[:1]:
        if not table.repeats:
            yield f"the new rows come after the fit's {table.fitted:,}"
    for note in notes_on(kept.new_levels):
        yield f"they have {note}"


def empty_as_absent(data: Values, error: FopplError) -> Values:
    """A program may compute with an outcome, as in (log y), and an empty cell forbids that."""
    absent = Absent(error.message, error.hint, True, error.span)
    marked: Values = {}
    for name, column in data.items():
        if isinstance(column, Vector) and any(isinstance(cell, Nil) for cell in column):
            marked[name] = own = Vector([absent if isinstance(x, Nil) else x for x in column])
            own.name = column.name
        elif isinstance(column, Vector) and not len(column):
            marked[name] = absent
    return marked


def _check_priors(fit: Fitted, as_fitted: Graph, graph: Graph, names: list[str]) -> None:
    """Other values in a table of groups would be of other groups, whose latents these are not."""
    given = [Lender(own, fit, own).values(1) for own in (as_fitted, graph)]
    for site, _ in changed_rows(as_fitted, given[0], graph, given[1]):
        if site.vertices[0].kind == "sample" and not site.site.observes:
            message = f"the fitted `{site.name}` is for the values that `{names[0]}` had in the fit"
            hint = f"begin `{names[0]}` with those, and put the values of new groups after them"
            raise FopplError(message, site.site.span, hint)


def _check_rows(model: Model, fit: Fitted, first: Graph, graph: Graph) -> None:
    given = [Lender(own, fit, first).values(1) for own in (first, graph)]
    for site, position in changed_rows(first, given[0], graph, given[1]):
        [name] = indexed_names(site.name, site.indexes[position : position + 1])
        message = (
            f"the new rows change the distribution that `{name}` had in the fit, so the fitted"
            " latents would not mean what they did"
        )
        raise FopplError(message, site.site.span, model.remedy)


def check_is_of_the_fit(graph: Graph, fit: Fitted) -> None:
    """A Python model may take data from elsewhere than its arguments."""
    has_its_text = fit.origin.source.split() == graph.result_span.source.text.split()
    if has_its_text and fit.origin.checksums:
        found = digest(graph, Lender(graph, fit, graph).values(1))
        for name in differing(fit.origin.checksums, found):
            message = f"`{name}` is not as it was in the fit, and the arguments do not show why"
            hint = (
                "give the model all its data as arguments that are arrays, lists, mappings or"
                " frames, since new rows cannot be added to a global or a closure; and do not"
                " pickle the graph"
            )
            raise FopplError(message, hint=hint)


def notes_on(new_levels: Mapping[str, list[Label]]) -> Iterator[str]:
    for column, levels in new_levels.items():
        some = ", ".join(map(str, levels[:5])) + ", …" * (len(levels) > 5)
        yield f"{counted(len(levels), 'new level')}{f' of {column}' * bool(column)}: {some}"
