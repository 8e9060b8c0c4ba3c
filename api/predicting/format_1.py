"""Predicting from a file in format 1, which has some statistics of the fit's data but no rows.

That is enough where rows do not depend on one another, and need no other statistic. To tell, the
model runs on the new rows twice over, with a wrong value for each statistic that the file lacks.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from foppl.compiler.frontend.forward import Place
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Absent, Fault, Label, Statistic, Value, Vector
from foppl.grammar.errors import FopplError
from foppl.predicting.extending import empty_as_absent, notes_on
from foppl.predicting.models import Model
from foppl.predicting.statistics import Function, Indexes, Levelled, is_category
from foppl.predicting.tables import Table, Values, joined, with_absent
from foppl.runtime.posterior.posterior import Fitted
from foppl.runtime.simulation.checksums import are_close, checksums, keyed_sites
from foppl.runtime.simulation.fitted_draws import Lender
from foppl.runtime.simulation.simulation import Extended


class _Recorded(Levelled):
    def __init__(
        self, summaries: Mapping[str, float | list[Label] | str], rows: int | None = None
    ) -> None:
        """With `rows`, an unrecorded statistic of a column of that length is made wrong."""
        super().__init__()
        self._summaries, self._rows = summaries, rows

    def call(self, place: Place, indexes: Indexes, apply: Function, args: Sequence[Value]) -> Value:
        texts = [" ".join(span.text.split()) or str(span.line) for span in place.spans]
        if is_category(place, args):
            labels = self._summaries.get(f"levels of {_column_name(place, args[0], texts)}")
            return self.category(place, args, labels) if isinstance(labels, list) else apply(*args)
        value, old = apply(*args), self._summaries.get(" in ".join(texts))
        if isinstance(old, float) and isinstance(value, float | Fault):
            return Statistic(old, value) if isinstance(value, float) else old
        lengths = [len(x) for x in args if isinstance(x, Vector)]
        is_of_a_column = self._rows and (place.function == "loop" or self._rows in lengths)
        return _wrong(value) if is_of_a_column and type(value) is float else value


def _wrong(value: float) -> Statistic:
    return Statistic(value + abs(value) + 1, value)


def _column_name(place: Place, column: Value, texts: list[str]) -> str:
    if isinstance(column, Vector | Absent) and (name := getattr(column, "name", None)):
        return str(name)
    if not place.spans[0].source.is_foppl:
        return re.sub(r"[\w.]*(levels|codes)\(", "(", " in ".join(texts))
    return " in ".join([texts[0].partition(" ")[2].removesuffix(")"), *texts[1:]])


def without_fitted_rows(model: Model, fit: Fitted) -> Extended:
    summaries, data = fit.origin.summaries or {}, with_absent(model.data)
    try:
        graph = model.build(data, recorded := _Recorded(summaries)).rolled
    except FopplError as error:
        data = with_absent(model.data | empty_as_absent(model.data, error))
        graph = model.build(data, recorded := _Recorded(summaries)).rolled
    try:
        is_enough = _are_rows_independent(model, fit, graph, data)
    except FopplError:
        is_enough = False
    if not is_enough:
        message = (
            "this prediction depends on the rows that were fitted, and a file from foppl 0.1.0 does"
            " not hold them"
        )
        raise FopplError(message, hint="give them with --fit-data (fit_data= in Python)")
    return Extended(graph, notes=list(notes_on(recorded.new_levels)))


def _are_rows_independent(model: Model, fit: Fitted, graph: Graph, data: Values) -> bool:
    sites = keyed_sites(graph)
    extents = {site.extents[0] for site in sites.values() if site.site.observes and site.extents}
    lengths = {len(x) for x in data.values() if isinstance(x, Vector)}
    rows = max(lengths & extents or lengths, default=0)
    table = Table(rows, rows)
    table.columns = [name for name, x in data.items() if isinstance(x, Vector) and len(x) == rows]
    if not rows:
        return not extents
    counts = {
        name: _wrong(2.0 * rows) for name, x in data.items() if type(x) is float and x == rows
    }
    recorded = _Recorded(fit.origin.summaries or {}, 2 * rows)
    doubled = model.build(data | joined(table, data, data) | counts, recorded).rolled
    twice = keyed_sites(doubled)
    observed = [
        key
        for key, site in sites.items()
        if site.vertices[0].kind != "sample" or site.site.observes
    ]
    if sites.keys() != twice.keys() or any(
        len(sites[k]) != len(twice[k]) for k in sites.keys() - observed
    ):
        return False
    once, again = (
        checksums(own, Lender(own, fit).values(1), map(found.__getitem__, observed))
        for own, found in ((graph, sites), (doubled, twice))
    )
    return all(
        len(b) in (len(a), 2 * len(a)) and are_close(np.resize(a, len(b)), b).all()
        for (_, a), (_, b) in zip(once, again, strict=True)
    )
