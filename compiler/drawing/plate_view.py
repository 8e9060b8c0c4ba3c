"""The picture with a shape for every site, and a plate for every loop."""

from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter

from foppl.compiler.drawing.captions import Captions
from foppl.compiler.drawing.chains import written_out_rows
from foppl.compiler.drawing.effort import Limits
from foppl.compiler.drawing.figure import Arrow, Figure, Frame, Shape
from foppl.compiler.drawing.lags import Lag, lags_of
from foppl.compiler.drawing.mentions import nodes_under
from foppl.compiler.drawing.names import free_letter, indexed
from foppl.compiler.drawing.offsets import Offsets, site_offsets
from foppl.compiler.drawing.plates import Plate, plates_around
from foppl.compiler.drawing.selection import Chosen, with_blanket
from foppl.compiler.drawing.site_arcs import SiteArc, site_arcs
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex, by_site

_LIMITS = Limits("sites", "draw a part of it with --only NAME")
_MAX_PLATES_WITH_OWN_LETTER = 5


def plate_view(captions: Captions, chosen: list[Chosen], shows_data: bool) -> Figure:
    figure = _PlateView(captions, {part.site for part in chosen}, shows_data).figure()
    _LIMITS.check_layout(figure)
    return figure


class _PlateView:
    def __init__(self, captions: Captions, named: set[str], shows_data: bool) -> None:
        self.captions, self.named, self.shows_data = captions, named, shows_data
        self.outline = outline = captions.outline
        vertices = outline.vertices
        if named:
            chosen = (rows[0] for site, rows in outline.sites.items() if site.name in named)
            vertices = with_blanket(vertices, chosen, attrgetter("site"))
        self.sites = by_site(vertices)
        _LIMITS.check_shapes(len(self.sites))
        nodes = nodes_under(vertices)
        self.arcs = site_arcs(self.sites, nodes, _LIMITS)
        offsets = site_offsets(vertices, nodes)
        self.readings = {
            site: self.captions.readings(site) for site in self.sites if site.loops or shows_data
        }
        self._add_observed_parents(offsets)
        self.plates = plates_around(self.sites, offsets, outline.sampled)

        self.lags: dict[Site, dict[SiteArc, list[Lag | None]]] = {site: {} for site in self.sites}
        for arc in self.arcs:
            shared = len(set(self.plates[arc.parent]) & set(self.plates[arc.child]))
            steps = offsets.get((arc.parent, arc.child))
            self.lags[arc.child][arc] = lags_of(steps, shared) if steps else [None]
        self.letters = self._letters()
        self.frames: dict[Plate | None, Frame] = {}
        for plate, letter in self.letters.items():
            self.frames[plate] = Frame(f"{letter} < {plate.size}", self.frames.get(plate.outer))

    def _add_observed_parents(self, offsets: dict[tuple[Site, Site], Offsets]) -> None:
        """A row that reads what another has observed is its child, as in an autoregression."""
        joined = {(arc.parent, arc.child) for arc in self.arcs}
        for child, readings in self.readings.items():
            for parent, axes, shift, _ in readings:
                if isinstance(parent, Site) and parent in self.sites:
                    offsets[parent, child].seen.add((0,) * (len(axes) - 1) + (-shift,))
                    if (parent, child) not in joined:
                        joined.add((parent, child))
                        self.arcs.append(SiteArc(parent, child, False, (None,) * len(axes)))

    def figure(self) -> Figure:
        shapes = {site: self._shape(site) for site in self.sites}
        figure = Figure(list(shapes.values()), [], list(self.frames.values()))
        echoes: dict[Site, dict[Lag, Shape]] = {site: {} for site in self.sites}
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

        parents: dict[Vertex, list[Vertex]] = {rows[0]: [] for rows in self.sites.values()}
        for arc in self.arcs:
            parents[self.sites[arc.child][0]].append(self.sites[arc.parent][0])
        figure.rows += [[shapes[v.site] for v in row] for row in written_out_rows(parents)]
        if self.shows_data:
            self._add_data(figure, shapes)
        return figure

    def _add_data(self, figure: Figure, shapes: dict[Site, Shape]) -> None:
        """Each column stands in the innermost plate that indexes it."""
        columns: dict[tuple[str, Frame | None], Shape] = {}
        arrows: dict[tuple[Shape, Shape], Arrow] = {}
        for site, readings in self.readings.items():
            for reading in (x for x in readings if isinstance(x.source, str)):
                title = reading._replace(column=None).text(self._index(site))
                frame = self.frames[self.plates[site][max(reading.axes)]] if reading.axes else None
                data = columns.setdefault((title, frame), Shape(title, title, "data", frame=frame))
                arrows[data, shapes[site]] = Arrow(data, shapes[site])
        figure.shapes[:0], figure.arrows[:0] = columns.values(), arrows.values()

    def _add_chain(self, figure: Figure, site: Site, now: Shape, echoes: dict[Lag, Shape]) -> None:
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

    def _letters(self) -> dict[Plate, str]:
        chains = {self.plates[s][lag.axis] for s in self.sites for lag in self._lags_into(s)}
        names = self.captions.names.taken
        few = len(set().union(*self.plates.values())) <= _MAX_PLATES_WITH_OWN_LETTER
        letters: dict[Plate, str] = {}
        for around in reversed(self.plates.values()):  # the data come last, and get i
            for depth, plate in enumerate(around):
                if plate not in letters:
                    taken = names | {letters[p] for p in (letters if few else around[:depth])}
                    letters[plate] = free_letter("tsu" if plate in chains else "ijklmn", taken)
        return letters

    def _index(self, site: Site) -> list[str]:
        return [self.letters[plate] for plate in self.plates[site]]

    def _shape(self, site: Site) -> Shape:
        rows = typical = self.sites[site]
        for lag in set(self._lags_into(site)):
            typical = [v for v in typical if v.index[lag.axis] >= (lag.steps[0] or 1)]
        if index := self._index(site):
            shape = self.captions.of_site(site, typical or rows, index)
            plate = self.plates[site][-1]
            shape.frame = self.frames[plate]
            if 0 < (count := self.outline.counts[site].total()) < plate.rows:
                shape.caption.append(f"in {count:,} of {plate.rows:,} rows")
        else:
            shape = self.captions.of_vertex(rows[0])
        shape.highlighted = site.name in self.named
        return shape

    def _echo(self, site: Site, lag: Lag, now: Shape) -> Shape:
        title = indexed(site.name, lag.parent_index(self._index(site)))
        return Shape(title, title, "echo", frame=now.frame, vector=now.vector)

    def _start_label(self, arc: SiteArc) -> str:
        """For an arc that only starts a chain, the steps that have it."""
        for axis in sorted({lag.axis for lag in self._lags_into(arc.child)}):
            if (last := arc.last_steps[axis]) is not None:
                return f"{self._index(arc.child)[axis]} {'≤' if last else '='} {last}"
        return ""
