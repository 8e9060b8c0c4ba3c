"""Totals in the result that are over some of the rows, such as the mean of the treated."""

from collections.abc import Collection

from foppl.compiler.graph.graph import Graph
from foppl.compiler.ir.nodes import walk
from foppl.grammar.errors import FopplError
from foppl.predicting.models import Model
from foppl.predicting.statistics import CallKey, Noted, is_total, lengths_of
from foppl.predicting.tables import Table, Values, with_rows_twice


def totals_of_rows(
    model: Model, data: Values, tables: list[Table], fitted: Graph, noted: Noted
) -> Collection[CallKey]:
    """Their vectors grow when each row comes twice, as those of groups or of times do not."""
    tables = [table for table in tables if not table.repeats]
    whole = {table.fitted for table in tables}
    totals = {
        (place, indexes): call
        for place, calls in noted.calls.items()
        for indexes, call in calls.items()
        if is_total(place, call.value) and whole.isdisjoint(lengths_of(call.args))
    }
    if not (tables and totals):
        return ()
    read = set(walk(x for vertex in fitted.nodes for x in vertex.expressions()))
    if not (totals := {key: call for key, call in totals.items() if call.value not in read}):
        return ()
    twice, again = dict(data), Noted()
    for table in tables:
        twice |= with_rows_twice(table, data)
    try:
        model.build(twice, again)
    except FopplError:  # each row must be there once, so none is filtered by its values
        return ()
    return {
        (place, indexes)
        for (place, indexes), call in totals.items()
        if lengths_of(again.calls[place].get(indexes, call).args) != lengths_of(call.args)
    }
