"""Finding where the new rows begin, in each site, each computed variable and the result."""

from collections.abc import Iterable, Mapping

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import Row
from foppl.compiler.graph.values import Map, Value, Vector
from foppl.predicting.tables import Table
from foppl.runtime.posterior.names import split
from foppl.runtime.posterior.site_arrays import SiteArray
from foppl.runtime.simulation.matching import sites_by_identity
from foppl.runtime.simulation.shown_rows import FirstShown, ShownRows


def new_rows_of(
    graph: Graph, fitted: Graph, probes: Mapping[Table, Graph], results: list[Value]
) -> ShownRows | None:
    """A table's probe is the graph with one more row. What is longer there than in the
    `fitted` graph has an element for each row, of which only the new ones are to be shown. The same
    goes for what is longer in one of the other `results`.
    """
    if not probes:
        return None
    starts: dict[str, FirstShown] = {}
    before = {key: site.indexes for key, site in sites_by_identity(fitted).items()}
    for table, probe in probes.items():
        probed = {key: site.indexes for key, site in sites_by_identity(probe).items()}
        for key, site in sites_by_identity(graph).items():
            old = before.get(key)
            if start := _start(site.indexes, old, probed.get(key)) or _sparse(site, old, table):
                starts.setdefault(site.name, start)
        now, then, in_probe = (_indexes(each.variables) for each in (graph, fitted, probe))
        for stem, indexes in now.items():
            if start := _start(indexes, then.get(stem), in_probe.get(stem)):
                starts.setdefault(stem, start)
    result = new_part(graph.value, fitted.value, [*(p.value for p in probes.values()), *results])
    return ShownRows(result, starts)


def _indexes(rows: Iterable[Row]) -> dict[str, np.ndarray]:
    stems: dict[str, list[tuple[int, ...]]] = {}
    for stem, index in (split(row.name) for row in rows):
        stems.setdefault(stem, []).append(index)
    return {
        stem: np.array(indexes)
        for stem, indexes in stems.items()
        if len(set(map(len, indexes))) == 1
    }


def _start(
    indexes: np.ndarray, old: np.ndarray | None, probe: np.ndarray | None
) -> FirstShown | None:
    """The first axis that grows in the probe, if nothing new comes before the fit's end on it."""
    if old is None or probe is None or not old.shape[1] == probe.shape[1] == indexes.shape[1]:
        return None
    for axis in np.flatnonzero(probe.max(axis=0) > old.max(axis=0)).tolist():
        first = int(probe[probe[:, axis] > old[:, axis].max(), axis].min())
        if (indexes[:, axis] < first).sum() <= len(old):
            return FirstShown(axis, first)
    return None


def _sparse(site: SiteArray, old: np.ndarray | None, table: Table) -> FirstShown | None:
    """For a site that only some rows have, such as that of the empty cells of a column."""
    if not site.indexes.shape[1] or site.site.labels.get(0):
        return None
    rows = np.unique(site.indexes[:, 0])
    if len(rows) > rows[-1] or rows[-1] >= table.rows:
        return None
    added = rows if old is None else rows[rows > old[:, 0].max()]
    return FirstShown(0, int(added.min(initial=table.fitted)))


def new_part(value: Value, old: Value, probes: list[Value]) -> Value:
    """The result, without the fit's elements in each vector that is longer in some probe."""
    if isinstance(value, Map) and isinstance(old, Map):
        maps = [probe for probe in probes if isinstance(probe, Map)]
        return Map(
            {
                key: new_part(x, old[key], [m[key] for m in maps if key in m]) if key in old else x
                for key, x in value.to_dict().items()
            }
        )
    if not (isinstance(value, Vector) and isinstance(old, Vector) and len(old)):
        return value
    vectors = [probe for probe in probes if isinstance(probe, Vector) and len(probe) >= len(old)]
    rows = range(len(old) if any(len(probe) > len(old) for probe in vectors) else 0, len(value))
    likes = (min(row, len(old) - 1) for row in rows)
    part = Vector(
        [
            new_part(value[row], old[like], [probe[like] for probe in vectors])
            for row, like in zip(rows, likes, strict=True)
        ]
    )
    part.levels = None if rows.start else value.levels
    return part
