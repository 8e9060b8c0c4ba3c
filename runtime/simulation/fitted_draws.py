"""Where the vertices of a simulation get their values: from the user, or from a fit."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.labels import Axes
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex, by_site, row_names
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.ranges import TINY, range_of
from foppl.grammar.errors import FopplError
from foppl.runtime.posterior.given import given_numbers
from foppl.runtime.posterior.names import Names
from foppl.runtime.posterior.posterior import Fitted
from foppl.runtime.posterior.site_arrays import known_numbers, width_of
from foppl.runtime.posterior.warnings import format_sites
from foppl.runtime.simulation.checksums import keyed_sites
from foppl.runtime.simulation.forward import is_multivariate_normal
from foppl.runtime.simulation.matching import fitted_names
from foppl.runtime.simulation.origin import identity_of

Index = tuple[int, ...]


def set_values(
    graph: Graph, vertices: list[Vertex], values: Mapping[str, Any], shown: Callable[[str], str]
) -> dict[Vertex, np.ndarray]:
    """The numbers of each vertex that `values` names, under the names that are `shown`."""
    if not values:
        return {}
    numbers, given = given_numbers(graph, vertices, values, shown)
    found, stop = {}, 0
    for vertex in vertices:
        start, stop = stop, stop + width_of(vertex)
        if (is_given := given[start:stop]).any():
            if not (is_given.all() or isinstance(vertex, VertexArray)):
                message = f"`{vertex.name}` is drawn as a whole, so it must be set as a whole"
                raise vertex.error(message, "give all of its numbers")
            found[vertex], own = (
                np.where(is_given, numbers[start:stop], np.nan),
                numbers[start:stop],
            )
            if len(bad := [*own[~np.isfinite(own)], *_outside(vertex, found[vertex])]):
                message = f"`{shown(vertex.name)}` is set to {bad[0]:g}, which it can never be"
                raise vertex.error(message, "set a value that its distribution can give")
    return found


def _outside(vertex: Vertex, numbers: np.ndarray) -> np.ndarray:
    """Those that the vertex's family cannot give. A scale may be zero, since draws round to it."""
    if vertex.kind != "sample":
        return numbers[:0]
    family = vertex.distribution.family
    lo, hi, whole, _ = range_of(vertex) if family.discrete else family.support.range
    finite = numbers[np.isfinite(numbers)]
    return finite[(finite < lo - TINY) | (finite > hi) | ((finite % 1 > 0) & whole)]  # type: ignore[no-any-return]


class Lender:
    """Finds the rows of a fit that are the same latents as those of a graph.

    `fitted` is the graph of the fit's own rows, if `graph` has more after them.
    """

    def __init__(self, graph: Graph, fit: Fitted, fitted: Graph | None = None) -> None:
        self.graph, self.fit, self._fitted = graph, fit, fitted
        self.warnings: list[str] = []
        self._same_source = fit.origin.source.split() == graph.result_span.source.text.split()
        self._rows: dict[Vertex, np.ndarray] = {}  # for each number, its row in the fit or -1
        self._seen: dict[Vertex, np.ndarray] = {}  # the cells of an `mvn` that the fit observed
        if fitted is graph and self._has_the_same_latents():
            ends = np.cumsum(list(map(width_of, graph.latents)))
            self._rows = dict(zip(graph.latents, np.split(np.arange(ends[-1]), ends), strict=False))
        else:
            self._match()
        if fitted:
            self._note_seen(fitted)

    def _has_the_same_latents(self) -> bool:
        names, fit = row_names(self.graph.latents), self.fit
        is_alike = self._same_source and self.graph.site_labels == fit.site_labels
        is_plain = not any(vertex.value_shape for vertex in self.graph.latents)
        return is_alike and is_plain and names == fit.latent_names[: len(names)]

    def _match(self) -> None:
        stems = Names(self.fit.latent_names).stems
        sites = {s: own for s, own in by_site(self.graph.latents).items() if not s.observes}
        fitted = fitted_names(list(sites), self.graph.result_span.source, self.fit.origin)
        self._check_model(sites, fitted)
        for site, vertices in sites.items():
            if (name := fitted[site]) is not None:
                self._match_latents(site, name, stems[name], vertices)

    def _note_seen(self, fitted: Graph) -> None:
        """The fit's missing cells have its draws. So do the cells that an `mvn` goes on from."""
        before, stems = keyed_sites(fitted), None
        for key, site in keyed_sites(self.graph).items():
            if not (site.site.observes and key in before):
                continue
            old = {v.index: v for v in before[key].vertices if type(v) is Vertex}
            singles = (v for v in site.vertices if type(v) is Vertex and v not in self._rows)
            for vertex in (v for v in singles if v.index in old):
                known = known_numbers(old[vertex.index])
                if (is_longer := len(known) < width_of(vertex)) and not is_multivariate_normal(
                    vertex
                ):
                    raise _reshaped(vertex)
                if is_longer or np.isnan(known).any():
                    stems = stems or Names(self.fit.latent_names).stems
                    rows = stems.get(site.name, {})
                    self._rows[vertex] = np.array([rows.get(i, -1) for i in vertex.row_indexes()])
                    self._seen[vertex] = known

    def values(self, count: int) -> dict[Vertex, np.ndarray]:
        """So many draws of each vertex that the fit has, with NaN for any number that it lacks."""
        rows = np.concatenate([np.empty(0, int), *self._rows.values()])
        table = np.full((count, len(rows)), np.nan)
        table[:, rows >= 0] = self.fit.pooled(self.fit.spread(count), rows[rows >= 0])
        ends = np.cumsum(list(map(len, self._rows.values())), dtype=int)
        found = dict(zip(self._rows, np.split(table, ends, axis=1), strict=False))
        for vertex, known in self._seen.items():
            cells = np.flatnonzero(~np.isnan(known))
            found[vertex][:, cells] = known[cells]
        for vertex, numbers in found.items():
            if len(bad := _outside(vertex, numbers)):
                message = f"`{vertex.name}` is {bad[0]:g} in the posterior, but can never be"
                raise vertex.error(message, "give a posterior that was fitted to this model")
        return found

    def _check_model(self, sites: dict[Site, list[Vertex]], fitted: dict[Site, str | None]) -> None:
        """A site that only new rows reach is not lacking."""
        old = {identity_of(site) for site in by_site((self._fitted or self.graph).latents)}
        unmatched = (site for site, name in fitted.items() if name is None)
        lacking = format_sites(sites[s][0] for s in unmatched if identity_of(s) in old)
        if fitted and not any(fitted.values()) and not self._same_source:
            message = f"the posterior is of another model: it has none of the latents {lacking}"
            raise FopplError(message, hint="give a posterior that was fitted to this model")
        if not self._same_source:
            self.warnings.append(
                "the posterior was fitted to a program with another text. Its latents are matched"
                " by name, which is right only if they mean the same in both"
            )
        if lacking:
            self.warnings.append(f"the posterior lacks {lacking}, so the prior is used for that")

    def _match_latents(
        self, site: Site, name: str, rows: dict[Index, int], vertices: list[Vertex]
    ) -> None:
        old, new = self.fit.site_labels.get(name, []), self.graph.site_labels.get(site.name, [])
        # With the same text a column's levels keep their codes, even where nothing labels them.
        moves = _moves(site, old, new) if new or not self._same_source else {}
        rank = len(next(iter(rows)))
        for vertex in vertices:
            indexes = vertex.row_indexes()
            own = np.array([rows.get(_moved(index, moves), -1) for index in indexes])
            if len(indexes[0]) != rank or not _is_whole(vertex, own, rows):
                raise _reshaped(vertex)
            if own.max() >= 0:
                self._rows[vertex] = own


def _is_whole(vertex: Vertex, found: np.ndarray, rows: Mapping[Index, int]) -> bool:
    """Part of a vector that is drawn as a whole is no draw of a shorter or a longer one."""
    if not vertex.value_shape or found.max() < 0:
        return True
    first, *others = vertex.value_shape
    if (*vertex.index, first, *[0] * len(others)) in rows:
        return False
    is_known = found >= 0
    return bool(
        is_known.all() or (is_multivariate_normal(vertex) and is_known[: is_known.sum()].all())
    )


def _reshaped(vertex: Vertex) -> FopplError:
    message = f"`{vertex.site.name}` has another shape, or other levels, than in the posterior"
    message += ", and is drawn as a whole" * bool(vertex.value_shape)
    return vertex.error(message, "fit again with the new rows added, and their outcomes empty")


def _moves(site: Site, old: Axes, new: Axes) -> dict[int, list[int]]:
    """For each labelled axis, where each level was in the fit, or -1."""
    moves = {}
    for axis, before in enumerate(old):
        now = new[axis] if axis < len(new) else None
        if before and not now:
            message = (
                f"`{site.name}` has a latent for each level in the fit, but has no levels here"
            )
            raise FopplError(message, site.span, "index it by `codes`, as the fitted model does")
        if before and now:
            positions = {level: position for position, level in enumerate(before)}
            moves[axis] = [positions.get(level, -1) for level in now]
    return moves


def _moved(index: Index, moves: dict[int, list[int]]) -> Index:
    return tuple(moves[a][i] if a in moves else i for a, i in enumerate(index)) if moves else index
