"""Leaving the fit's rows out of a prediction, and numbering the new ones from 0."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import Row
from foppl.compiler.graph.values import Map, Value, Vector
from foppl.runtime.posterior.names import split
from foppl.runtime.posterior.site_arrays import SiteArray, indexed_names
from foppl.runtime.simulation.checksums import keyed_sites


class Appended(NamedTuple):
    """A table of data whose new rows come after those of the fit."""

    fitted: int
    rows: int  # with the new ones
    # The graph with the fit's last row twice. What is longer there has an element for each row.
    probe: Graph


class Start(NamedTuple):
    """Where the new rows of an array begin."""

    axis: int
    first: int


class NewRows:
    """Of a graph that has the rows of `fitted`, and then more."""

    def __init__(
        self, graph: Graph, fitted: Graph | None = None, tables: Sequence[Appended] = ()
    ) -> None:
        self._starts: dict[str, Start] = {}
        self.value = graph.value
        if not (fitted and tables):
            return
        before, after = keyed_sites(fitted), keyed_sites(graph)
        for table in tables:
            probed = keyed_sites(table.probe)
            for key, site in after.items():
                old, probe = (
                    sites[key].indexes if key in sites else None for sites in (before, probed)
                )
                self._note(site.name, _start(site.indexes, old, probe) or _gaps(site, old, table))
            stems = [_indexes(g.variables) for g in (graph, fitted, table.probe)]
            for stem, indexes in stems[0].items():
                self._note(stem, _start(indexes, stems[1].get(stem), stems[2].get(stem)))
        self.value = _new_part(graph.value, fitted.value, [table.probe.value for table in tables])

    def _note(self, stem: str, start: Start | None) -> None:
        if start:
            self._starts.setdefault(stem, start)

    def of_site(self, site: SiteArray) -> tuple[np.ndarray | slice, np.ndarray]:
        """The positions of the numbers that are shown, and the indexes that they get."""
        if site.name not in self._starts or not site.indexes.shape[1]:
            return slice(None), site.indexes
        axis, first = self._starts[site.name]
        positions = np.flatnonzero(site.indexes[:, axis] >= first)
        indexes = site.indexes[positions]
        indexes[:, axis] -= first
        return positions, indexes

    def name_of(self, name: str) -> str:
        """That of a row of the fit is empty."""
        stem, index = split(name) if self._starts else (name, ())
        if stem not in self._starts or not index:
            return name
        axis, first = self._starts[stem]
        moved = np.array([index])
        moved[0, axis] -= first
        return indexed_names(stem, moved)[0] if moved[0, axis] >= 0 else ""


def _indexes(rows: Iterable[Row]) -> dict[str, np.ndarray]:
    stems: dict[str, list[tuple[int, ...]]] = {}
    for stem, index in (split(row.name) for row in rows):
        stems.setdefault(stem, []).append(index)
    return {stem: np.array(own) for stem, own in stems.items() if len(set(map(len, own))) == 1}


def _start(indexes: np.ndarray, old: np.ndarray | None, probe: np.ndarray | None) -> Start | None:
    if old is None or probe is None or not old.shape[1] == probe.shape[1] == indexes.shape[1]:
        return None
    for axis in np.flatnonzero(probe.max(axis=0) > old.max(axis=0)).tolist():
        first = int(old[:, axis].max()) + 1
        if (indexes[:, axis] < first).sum() <= len(old):
            return Start(axis, first)
    return None


def _gaps(site: SiteArray, old: np.ndarray | None, table: Appended) -> Start | None:
    """A site that only some rows have, such as the empty cells of a column."""
    if not site.indexes.shape[1] or site.site.labels.get(0):
        return None
    rows = np.unique(site.indexes[:, 0])
    if len(rows) > rows[-1] or rows[-1] >= table.rows:
        return None
    added = rows if old is None else rows[rows > old[:, 0].max()]
    return Start(0, int(added.min(initial=table.fitted)))


def _new_part(value: Value, old: Value, probes: list[Value]) -> Value:
    if isinstance(value, Map) and isinstance(old, Map):
        maps = [probe for probe in probes if isinstance(probe, Map)]
        return Map(
            {
                key: _new_part(x, old[key], [m[key] for m in maps if key in m]) if key in old else x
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
            _new_part(value[row], old[like], [probe[like] for probe in vectors])
            for row, like in zip(rows, likes, strict=True)
        ]
    )
    part.levels = None if rows.start else value.levels
    return part
