"""The picture with a shape for every site, and a plate for every loop."""

from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter

import numpy as np

from foppl.compiler.drawing.captions import site_shape, vertex_shape
from foppl.compiler.drawing.chains import written_out_rows
from foppl.compiler.drawing.formulas.names import free_letter, indexed, shifted, short
from foppl.compiler.drawing.outline import Outline
from foppl.compiler.drawing.output.effort import Limits
from foppl.compiler.drawing.output.figure import Arrow, Figure, FigureShape, Frame
from foppl.compiler.drawing.selection import Chosen, with_blanket
from foppl.compiler.drawing.sites.parents import ArcFinder, Lag, SiteArc
from foppl.compiler.drawing.sites.plates import DrawnPlate, plates_around
from foppl.compiler.drawing.sites.rows import MAX_LAGS
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex, by_site

_LIMITS = Limits("sites", "draw a part of it with --only NAME")
_MAX_PLATES_WITH_OWN_LETTER = 5


def plate_view(outline: Outline, chosen: list[Chosen], shows_data: bool) -> Figure:
    figure = _PlateView(outline, {part.site for part in chosen}, shows_data).figure()
    _LIMITS.check_layout(figure)
    return figure


class _PlateView:
    def __init__(self, outline: Outline, named: set[str], shows_data: bool) -> None:
        self.outline, self.named, self.shows_data = outline, named, shows_data
        self.sites = outline.sites
        if named:
            chosen = (vertex for vertex in outline.vertices if vertex.site.name in named)
            blanket = by_site(with_blanket(outline.vertices, chosen, attrgetter("site")))
            self.sites = {site: outline.sites[site] for site in blanket}
        _LIMITS.check_shapes(len(self.sites))
        readers = (
            self.sites if shows_data else filter(outline.sources.may_read_observed, self.sites)
        )
        self.cells = {site: outline.cells_read_by(site) for site in readers}
        finder = ArcFinder(self.sites)
        self.arcs = [arc for site in self.sites for arc in self._arcs_into(site, finder)]
        _LIMITS.check_arrows(len(self.arcs))
        self.plates = plates_around(self.sites, self.arcs)

        self.lags: dict[Site, dict[SiteArc, list[Lag | None]]] = {site: {} for site in self.sites}
        for arc in self.arcs:
            shared = len(set(self.plates[arc.parent]) & set(self.plates[arc.child]))
            self.lags[arc.child][arc] = arc.lags(shared)
        self.letters = self._letters()
        self.frames: dict[DrawnPlate | None, Frame] = {}
        for plate, letter in self.letters.items():
            self.frames[plate] = Frame(f"{letter} < {plate.size}", self.frames.get(plate.outer))

    def _arcs_into(self, site: Site, finder: ArcFinder) -> list[SiteArc]:
        """A row that reads what another has observed is its child, as in an autoregression."""
        arcs = finder.arcs_into(self.sites[site])
        for whole, indexes in self.cells.get(site, ()):
            if isinstance(parent := whole.value, Site):
                arc = arcs.setdefault(parent, SiteArc(parent, site, from_guard=False))
                arc.add([tuple(-index.shift for index in indexes)], self._last_index(site))
        drawn = (arc for arc in arcs.values() if arc.parent in self.sites)
        return sorted(drawn, key=lambda arc: self.outline.order[arc.parent])

    def _last_index(self, site: Site) -> list[int]:
        return list(self.sites[site].map.indexes.max(axis=0))

    def figure(self) -> Figure:
        shapes = {site: self._shape(site) for site in self.sites}
        figure = Figure(list(shapes.values()), [], list(self.frames.values()))
        echoes: dict[Site, dict[Lag, FigureShape]] = {site: {} for site in self.sites}
        for arc in self.arcs:
            for lag in self.lags[arc.child][arc]:
                tail = shapes[arc.parent]
                if lag:
                    echo = self._echo(arc.parent, lag, tail)
                    tail = echoes[arc.parent].setdefault(lag, echo)
                label = "" if lag else self._start_label(arc)
                if tail is not shapes[arc.child]:  # as among the missing cells of one vector
                    figure.arrows.append(Arrow(tail, shapes[arc.child], arc.from_guard, label))
        for site, found in echoes.items():
            if found:
                self._add_chain(figure, site, shapes[site], found)

        parents: dict[Vertex, list[Vertex]] = {rows.items[0]: [] for rows in self.sites.values()}
        for arc in self.arcs:
            parents[self.sites[arc.child].items[0]].append(self.sites[arc.parent].items[0])
        figure.rows += [[shapes[v.site] for v in row] for row in written_out_rows(parents)]
        if self.shows_data:
            self._add_data(figure, shapes)
        return figure

    def _add_data(self, figure: Figure, shapes: dict[Site, FigureShape]) -> None:
        """Each column stands in the innermost plate that indexes it."""
        columns: dict[tuple[str, Frame | None], FigureShape] = {}
        arrows: dict[tuple[FigureShape, FigureShape], Arrow] = {}
        for site, cells in self.cells.items():
            for whole, indexes in (cell for cell in cells if not isinstance(cell[0].value, Site)):
                letters, plates = self._index(site), self.plates[site]
                title = indexed(whole.name, [shifted(letters[x.loop], x.shift) for x in indexes])
                frame = self.frames[plates[max(x.loop for x in indexes)]] if indexes else None
                data = FigureShape(title, title, "data", frame=frame)
                data = columns.setdefault((title, frame), data)
                arrows[data, shapes[site]] = Arrow(data, shapes[site])
        figure.shapes[:0], figure.arrows[:0] = columns.values(), arrows.values()

    def _add_chain(
        self, figure: Figure, site: Site, now: FigureShape, echoes: dict[Lag, FigureShape]
    ) -> None:
        """Put a site's earlier steps to its left, and its next step to its right if it has one."""
        order = sorted(echoes, key=lambda lag: (lag.axis, -(lag.steps[0] or len(self.sites[site]))))
        row = [*(echoes[lag] for lag in order), now]
        figure.shapes += echoes.values()
        own = next((arc for arc in self.lags[site] if arc.parent is site), None)
        last = order[-1]
        if own and last.steps[0] == 1 and last in self.lags[site][own] and not any(last.steps[1:]):
            row.append(self._echo(site, Lag(last.axis, (-1, *last.steps[1:])), now))
            figure.shapes.append(row[-1])
            figure.arrows.append(Arrow(now, row[-1], own.from_guard))
            figure.arrows += [
                Arrow(echoes[far], echoes[near], own.from_guard)
                for far, near in pairwise(order)
                if far == Lag(last.axis, ((near.steps[0] or 0) + 1, *near.steps[1:]))
            ]
        figure.rows.append(row)

    def _lags_into(self, site: Site) -> Iterator[Lag]:
        return (lag for lags in self.lags[site].values() for lag in lags if lag)

    def _letters(self) -> dict[DrawnPlate, str]:
        chains = {self.plates[s][lag.axis] for s in self.sites for lag in self._lags_into(s)}
        names = self.outline.names.taken
        few = len(set().union(*self.plates.values())) <= _MAX_PLATES_WITH_OWN_LETTER
        letters: dict[DrawnPlate, str] = {}
        for around in reversed(self.plates.values()):  # the data come last, and get i
            for depth, plate in enumerate(around):
                if plate not in letters:
                    taken = names | {letters[p] for p in (letters if few else around[:depth])}
                    letters[plate] = free_letter("tsu" if plate in chains else "ijklmn", taken)
        return letters

    def _index(self, site: Site) -> list[str]:
        return [self.letters[plate] for plate in self.plates[site]]

    def _shape(self, site: Site) -> FigureShape:
        rows = self.sites[site]
        if index := self._index(site):
            is_typical = np.ones(len(rows), bool)
            for lag in set(self._lags_into(site)):
                is_typical &= rows.map.indexes[:, lag.axis] >= (lag.steps[0] or 1)
            shape = site_shape(rows.subset(is_typical) or rows, index, self.outline)
            plate = self.plates[site][-1]
            shape.frame = self.frames[plate]
            if len(rows) < plate.rows and shape.role != "computed":
                shape.caption.append(f"in {len(rows):,} of {plate.rows:,} rows")
        else:
            shape = vertex_shape(rows.items[0], self.outline)
            shape.name, shape.title = site.name, short(site.name)  # it may be a cell of a vector
        shape.highlighted = site.name in self.named
        return shape

    def _echo(self, site: Site, lag: Lag, now: FigureShape) -> FigureShape:
        index = self._index(site)
        for axis, steps in enumerate(lag.steps, lag.axis):
            if steps is not None:
                index[axis] = shifted(index[axis], -steps)
            else:
                index[axis] = f"<{index[axis]}" if axis == lag.axis else "·"
        title = indexed(site.name, index)
        return FigureShape(title, title, "echo", frame=now.frame, vector=now.vector)

    def _start_label(self, arc: SiteArc) -> str:
        """For an arc that only starts a chain, the steps that have it."""
        for axis in sorted({lag.axis for lag in self._lags_into(arc.child)}):
            if (last := arc.last_index[axis]) < min(MAX_LAGS, self._last_index(arc.child)[axis]):
                return f"{self._index(arc.child)[axis]} {'≤' if last else '='} {last}"
        return ""
