"""Giving the latents of a graph their draws from a fit."""

from collections.abc import Mapping

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.labels import Axes
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex, by_site
from foppl.grammar.errors import FopplError
from foppl.runtime.posterior.given import outside_support
from foppl.runtime.posterior.names import Names
from foppl.runtime.posterior.posterior import Fitted
from foppl.runtime.posterior.site_arrays import known_numbers, width_of
from foppl.runtime.posterior.warnings import format_sites
from foppl.runtime.simulation.forward import is_multivariate_normal
from foppl.runtime.simulation.matching import fitted_names, sites_by_identity
from foppl.runtime.simulation.origin import identity_of

Index = tuple[int, ...]


class FittedDraws:
    """Finds the rows of a fit that are the same latents as those of a graph.

    If `graph` has new rows after the fit's, `fitted` is the graph of the fit's rows alone.
    """

    def __init__(self, graph: Graph, fit: Fitted, fitted: Graph | None = None) -> None:
        self.graph, self.fit, self._fitted = graph, fit, fitted
        self.warnings: list[str] = []
        self._same_source = fit.origin.has_text_of(graph)
        self._rows: dict[Vertex, np.ndarray] = {}  # for each number, its row in the fit or -1
        self._observed_cells: dict[Vertex, np.ndarray] = {}  # of `mvn`s, in the fit
        self._stems = Names(fit.latent_names).stems
        self._match()
        if fitted:
            self._match_observed(fitted)

    def _match(self) -> None:
        sites = {s: own for s, own in by_site(self.graph.latents).items() if not s.observes}
        fitted = fitted_names(list(sites), self.graph.result_span.source, self.fit.origin)
        self._check_model(sites, fitted)
        for site, vertices in sites.items():
            if (name := fitted[site]) is not None:
                self._match_latents(site, name, self._stems[name], vertices)

    def _match_observed(self, fitted: Graph) -> None:
        """Give the fit's missing cells their draws, and a longer `mvn` its observed cells."""
        before = sites_by_identity(fitted)
        for key, site in sites_by_identity(self.graph).items():
            if not (site.site.observes and key in before):
                continue
            old = {v.index: v for v in before[key].vertices if type(v) is Vertex}
            singles = (v for v in site.vertices if type(v) is Vertex and v not in self._rows)
            for vertex in (v for v in singles if v.index in old):
                known = known_numbers(old[vertex.index])
                is_longer = len(known) < width_of(vertex)
                if is_longer and not is_multivariate_normal(vertex):
                    raise _reshaped(vertex)
                if is_longer or np.isnan(known).any():
                    rows = self._stems.get(site.name, {})
                    self._rows[vertex] = np.array([rows.get(i, -1) for i in vertex.row_indexes()])
                    self._observed_cells[vertex] = known

    def values(self, count: int) -> dict[Vertex, np.ndarray]:
        """So many draws of each vertex that the fit has, with NaN for any number that it lacks."""
        rows = np.concatenate([np.empty(0, int), *self._rows.values()])
        table = np.full((count, len(rows)), np.nan)
        table[:, rows >= 0] = self.fit.pooled(self.fit.spread(count), rows[rows >= 0])
        ends = np.cumsum(list(map(len, self._rows.values())), dtype=int)
        found = dict(zip(self._rows, np.split(table, ends, axis=1), strict=False))
        for vertex, known in self._observed_cells.items():
            cells = np.flatnonzero(~np.isnan(known))
            found[vertex][:, cells] = known[cells]
        for vertex, numbers in found.items():
            if len(bad := outside_support(vertex, numbers)):
                message = f"`{vertex.name}` is {bad[0]:g} in the posterior, but can never be"
                raise vertex.error(message, "give a posterior that was fitted to this model")
        return found

    def _check_model(self, sites: dict[Site, list[Vertex]], fitted: dict[Site, str | None]) -> None:
        """Refuse a fit of another model, and warn of latents that it should have had but lacks."""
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
    """Whether a vector that is drawn whole has its length of the fit. An `mvn` may be longer."""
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
