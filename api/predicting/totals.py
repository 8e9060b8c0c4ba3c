"""Totals of random numbers in a prediction: any one number made from a vector, as by `mean`.

A total that a vertex reads, such as the mean of some effects, stays over the fit's elements. One
that only the result reads, such as (sum mu), is over the rows that are shown.
"""

from collections.abc import Callable, Collection, Sequence
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from foppl.compiler.frontend.forward import Place
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.sites import FETCHES
from foppl.compiler.graph.values import Statistic, Value, Vector, is_number
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import Node, walk
from foppl.grammar.errors import FopplError
from foppl.predicting.baseline import Baseline
from foppl.predicting.statistics import (
    Apply,
    CallRecorder,
    Indexes,
    KeptStatistics,
    RecordedCall,
    is_sum,
    lengths_of,
    over_all_rows,
    over_new_rows,
)
from foppl.predicting.tables import Table
from foppl.runtime.simulation.checksums import are_close, values_of

ColumnSum: TypeAlias = tuple[float, float]  # its values over the fit's rows, and over all


class TotalsInFit(NamedTuple):
    read: Collection[Place]  # by some vertex
    filtered: Collection[tuple[Place, Indexes]]  # over some of the rows, such as the treated


def totals_in_fit(baseline: Baseline, appended: list[Table]) -> TotalsInFit:
    """A total is filtered if its vector is no whole column, but grows when each row comes twice."""
    totals = {
        (place, indexes): call
        for place, calls in baseline.calls.items()
        for indexes, call in calls.items()
        if _is_total(place, call.value)
    }
    nodes = nodes_read_by_vertices(baseline.graph) if totals else set()
    read = {
        place
        for place, call in baseline.history
        if _is_total(place, call.value) and call.value in nodes and not _is_element(call)
    }
    whole = {table.fitted for table in appended}
    partial = {
        key: lengths
        for key, call in totals.items()
        if key[0] not in read and whole.isdisjoint(lengths := lengths_of(call.args))
    }
    if not (appended and partial):
        return TotalsInFit(read, ())
    twice, again = dict(baseline.data), CallRecorder()
    for table in appended:
        twice |= table.resampled(baseline.data, np.tile(np.arange(table.fitted), 2))
        twice |= dict.fromkeys(table.counts, 2.0 * table.fitted)
    try:
        baseline.model.build(twice, again)
    except FopplError:  # each row must be there once, so none is filtered by its values
        return TotalsInFit(read, ())
    filtered = {
        (place, indexes)
        for (place, indexes), lengths in partial.items()
        if (call := again.calls[place].get(indexes)) and lengths_of(call.args) != lengths
    }
    return TotalsInFit(read, filtered)


def nodes_read_by_vertices(graph: Graph) -> set[Node]:
    return set(walk(x for vertex in graph.nodes for x in vertex.expressions()))


def _is_total(place: Place, value: Value) -> bool:
    is_random = isinstance(value, Node) and not isinstance(value, Column)
    return is_random and is_number(value) and place.function not in FETCHES


def _is_element(call: RecordedCall) -> bool:
    """The sum of one number is that number, which a vertex may read for its own sake."""
    return any(isinstance(x, Vector) and len(x) == 1 and x[0] is call.value for x in call.args)


class Totals(KeptStatistics):
    """Keeps statistics, and also takes each total over the right rows.

    `appended` has the length of each table before and after its new rows are added. The `renewed`
    sums of columns are not kept, but are over the rows that are shown.
    """

    def __init__(
        self,
        baseline: Baseline,
        in_fit: TotalsInFit,
        appended: Collection[tuple[int, int]],
        renewed: Collection[ColumnSum] = (),
    ) -> None:
        super().__init__(baseline.calls)
        self._baseline, self._in_fit = baseline, in_fit
        self._appended, self._renewed = appended, renewed
        self.column_sums: set[ColumnSum] = set()
        self.in_result: list[Node] = []  # the totals of whole columns that no vertex reads
        # For each total in the result, and what is made from it: how to count the same rows.
        self._counters: dict[Value, Callable[[Value], Value]] = {}
        # For each total that is read: the lengths of its first call, in the fit and now.
        self._first_lengths: dict[Place, tuple[list[int | None], list[int | None]]] = {}
        # For each filtered total: that of the elements which it leaves out, and the fit's own.
        self._left_out: list[tuple[Place, Any, Any]] = []

    def call(self, place: Place, indexes: Indexes, apply: Apply, args: Sequence[Value]) -> Value:
        value = super().call(place, indexes, apply, args)
        if (place, indexes) in self._in_fit.filtered and isinstance(value, Node):
            return self._filtered_total(place, apply, args, self.fitted[place][indexes])
        if _is_total(place, value) and self.fitted.get(place):
            return self._total(place, indexes, apply, args, value)
        if isinstance(value, Statistic) and place.function in ("count", "sum", "dot"):
            self.column_sums.add(key := (float(value), value.afresh))
            value.added = value.afresh - value
            if key in self._renewed:
                return value.added if self._appended else value.afresh
        return value

    def _total(
        self, place: Place, indexes: Indexes, apply: Apply, args: Sequence[Any], whole: Value
    ) -> Value:
        calls = self.fitted[place]
        similar = calls.get(indexes) or next(iter(calls.values()))
        lengths, now = lengths_of(similar.args), lengths_of(args)
        if place in self._in_fit.read:
            # In a loop, a vector that is as long as on the first row has grown as that one has.
            before, grown = self._first_lengths.setdefault(place, (lengths, now))
            return apply(*map(_first, args, before)) if before != grown == now else whole
        are_columns = [pair in self._appended for pair in zip(lengths, now, strict=True)]
        # In a loop, a longer vector that is no column may only be that of a later row.
        if lengths == now or not (calls.keys() == {indexes} or any(are_columns)):
            return whole
        parts = [
            _after(x, length) if is_column and not x.levels else x
            for x, length, is_column in zip(args, lengths, are_columns, strict=True)
        ]
        if isinstance(total := apply(*parts), Node):
            is_whole = lengths_of(parts) == now
            self._counters[total] = over_all_rows if is_whole else over_new_rows
            self.in_result.append(total)
        return total

    def _filtered_total(
        self, place: Place, apply: Apply, args: Sequence[Value], old: RecordedCall
    ) -> Value:
        lengths = lengths_of(old.args)
        self._left_out.append((place, apply(*map(_first, args, lengths)), old.value))
        if isinstance(total := apply(*map(_after, args, lengths)), Node):
            self._counters[total] = over_new_rows
        return total

    def call_on_numbers(self, name: str, apply: Apply, args: Sequence[Value]) -> Value:
        """A total is scaled by the count of its own rows, as in (/ (sum mu) (count x))."""
        totals = (x for x in args if isinstance(x, Node) and x in self._counters)
        if (count := self._counters.get(next(totals, None))) is None:
            return super().call_on_numbers(name, apply, args)
        value = apply(*(count(x) if name in ("*", "/") and is_sum(x) else x for x in args))
        if isinstance(value, Node):
            self._counters[value] = count
        return value

    def check_filtered(self, graph: Graph) -> None:
        """Refuse a filtered total unless the elements that it left out are those of the fit."""
        if not self._left_out:
            return
        baseline, (places, left_out, fitted) = self._baseline, zip(*self._left_out, strict=True)
        now = values_of(graph, baseline.first_draw(graph), left_out)
        before = values_of(baseline.graph, baseline.first_draw(baseline.graph), fitted)
        for place in compress(places, ~are_close(now, before)):
            hint = "total each column by itself, in the order of its rows"
            message = "this total mixes the fit's rows with the new ones"
            raise FopplError(message, place.spans[0], hint)


def _first(x: Any, count: int | None) -> Any:
    return x if count is None else x.window(0, min(count, len(x)))


def _after(x: Any, count: int | None) -> Any:
    return x if count is None else x.window(min(count, len(x)), len(x))
