"""Predicting from a file in format 1, which has a few statistics of the fit's data but no rows.

Those are enough if the rows do not depend on one another, and need no other statistic. To tell,
the model is built on the new rows twice over, with a wrong value for each statistic that the file
lacks. Each row must still have the same distribution.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from foppl.compiler.frontend.forward import Place
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Absent, Fault, Label, Statistic, Value, Vector
from foppl.data import Data, bind_data
from foppl.grammar.desugar import parse
from foppl.grammar.errors import FopplError, OptionError, Source
from foppl.predicting.columns import Values, absent_as_columns, allowing_empty_outcomes
from foppl.predicting.levels import ExtendedLevels, finds_levels
from foppl.predicting.models import Buildable
from foppl.predicting.statistics import Apply, Indexes, StatisticArithmetic
from foppl.predicting.tables import Table
from foppl.runtime.posterior.draws import data_of
from foppl.runtime.posterior.posterior import Fitted
from foppl.runtime.simulation.checksums import are_close, checksums
from foppl.runtime.simulation.fitted_draws import FittedDraws
from foppl.runtime.simulation.matching import sites_by_identity
from foppl.runtime.simulation.origin import format_1_hash
from foppl.runtime.simulation.simulation import Scenario
from foppl.runtime.storage.data_paths import by_path


def checked_fit_data(fit: Fitted, given: Data | Graph, is_foppl: bool) -> Values:
    """The data that the user says were fitted, if they have the hash that the file holds."""
    if isinstance(given, Graph):
        hashed, data = given.data, data_of(given)
    elif is_foppl:
        data = hashed = bind_data(given, parse(Source("the fitted program", fit.origin.source)))
    else:
        raise OptionError("`fit_data` must be a graph", hint="call the model with the fit's data")
    if format_1_hash(hashed) != fit.data_hash:
        message = "these are not the data of the fit: their hash differs from that in its file"
        raise FopplError(message, hint="give the very data that were fitted, in the same order")
    return by_path(data)


def predict_without_fitted_rows(model: Buildable, fit: Fitted) -> Scenario:
    def build(new: Values) -> tuple[Graph, Values, _SavedStatistics]:
        data, hook = absent_as_columns(new), _SavedStatistics(fit.origin.summaries or {})
        return model.build(data, hook), data, hook

    graph, data, hook = allowing_empty_outcomes(build, model.data)
    with suppress(FopplError):
        if _are_rows_independent(model, fit, graph, data):
            return Scenario(graph, notes=hook.levels.notes())
    message = (
        "this prediction depends on the rows that were fitted, and a file from foppl 0.1.0 does"
        " not hold them"
    )
    raise FopplError(message, hint="give them with --fit-data (fit_data= in Python)")


class _SavedStatistics(StatisticArithmetic):
    """Gives the levels and statistics that the file has, which it names by their text.

    With `rows`, any other statistic of a column of that length is made wrong.
    """

    def __init__(
        self, summaries: Mapping[str, float | list[Label] | str], rows: int | None = None
    ) -> None:
        self._summaries, self._rows, self.levels = summaries, rows, ExtendedLevels()

    def call(self, place: Place, indexes: Indexes, apply: Apply, args: Sequence[Value]) -> Value:
        texts = [" ".join(span.text.split()) or str(span.line) for span in place.spans]
        if finds_levels(place, args):
            labels = self._summaries.get(f"levels of {_column_name(place, args[0], texts)}")
            if isinstance(labels, list):
                return self.levels.apply(place, args, labels)
            return apply(*args)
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


def _are_rows_independent(model: Buildable, fit: Fitted, graph: Graph, data: Values) -> bool:
    sites = sites_by_identity(graph)
    extents = {site.extents[0] for site in sites.values() if site.site.observes and site.extents}
    lengths = {len(x) for x in data.values() if isinstance(x, Vector)}
    if not (rows := max(lengths & extents or lengths, default=0)):
        return not extents
    columns = [name for name, x in data.items() if isinstance(x, Vector) and len(x) == rows]
    counts = [name for name, x in data.items() if type(x) is float and x == rows]
    twice = data | Table(rows, rows, columns).joined(data, data)
    twice |= dict.fromkeys(counts, _wrong(2.0 * rows))
    doubled = model.build(twice, _SavedStatistics(fit.origin.summaries or {}, 2 * rows))
    longer = sites_by_identity(doubled)
    if sites.keys() != longer.keys():
        return False
    if any(site.is_latent and len(site) != len(longer[key]) for key, site in sites.items()):
        return False
    observed = [key for key, site in sites.items() if not site.is_latent]
    once, again = (
        checksums(each, FittedDraws(each, fit).values(1), [found[key] for key in observed])
        for each, found in ((graph, sites), (doubled, longer))
    )
    return all(
        len(b) in (len(a), 2 * len(a)) and are_close(np.resize(a, len(b)), b).all()
        for a, b in zip(once, again, strict=True)
    )
