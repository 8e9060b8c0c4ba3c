"""Charts in SVG. They carry their own look, and their text takes the colour of the page.

A chart fills the width that it is given. Its marks stretch, and its text keeps its size.
"""

from collections.abc import Iterable, Sequence

import htpy as h
import numpy as np
from markupsafe import Markup, escape

from foppl.plotting.scales import Scale

# They stand out on a light page and on a dark one.
BLUE, PALE, ORANGE = "#3580c2", "#5b9bd588", "#d9600f"
# Okabe and Ito's colours, which stay apart under colour blindness.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#777777")
HEIGHT = 90
NARROW, WIDE = 170, 600  # pixels that a chart asks for. It may get as few as `NARROW`.
_MAX_WIDTH = 700  # of a labelled chart, so that the eye can follow a row
_LETTER_WIDTH = 7
_FONT = "font:11px system-ui,sans-serif"
_ACROSS = 1000  # units of a chart's width; those of its height are pixels

Numbers = np.ndarray | Sequence[float] | float


class Marks:
    """They are placed by the data's own numbers, and kept inside the axes."""

    def __init__(self, x: Scale, y: Scale, height: int) -> None:
        self.x, self.y, self.height = x, y, height
        self._paths: list[str] = []

    def _points(self, xs: Sequence[Numbers], ys: Sequence[Numbers]) -> np.ndarray:
        """A row for each point, with its xs and then its ys."""
        across = (self.x.share(np.atleast_1d(x)).clip(0, 1) * _ACROSS for x in xs)
        down = ((1 - self.y.share(np.atleast_1d(y)).clip(0, 1)) * self.height for y in ys)
        return np.array(np.broadcast_arrays(*across, *down)).T.round()

    def _path(self, form: str, xs: Sequence[Numbers], ys: Sequence[Numbers]) -> str:
        """`form` for each point that has no NaN."""
        points = self._points(xs, ys)
        present = points[~np.isnan(points).any(axis=1)].astype(int)
        return "".join([form.format(*point) for point in present.tolist()])

    def _stroke(self, path: str, colour: str, width: float, opacity: float = 1) -> None:
        faint = f' opacity="{opacity:g}"' * (opacity < 1)
        look = f'stroke="{colour}" stroke-width="{width:g}"{faint}'
        self._paths.append(f'<path d="{path}" {look} vector-effect="non-scaling-stroke"/>')

    def _fill(self, path: str, colour: str) -> None:
        self._paths.append(f'<path d="{path}" fill="{colour}"/>')

    def rules(self, shares: Iterable[float]) -> None:
        """Faint lines from the top to the bottom."""
        path = "".join(f"M{share * _ACROSS:.0f} 0V{self.height}" for share in shares)
        self._stroke(path, "currentColor", 1, 0.15)

    def boxes(self, x0: Numbers, x1: Numbers, y0: Numbers, y1: Numbers, colour: str) -> None:
        self._fill(self._path("M{0} {2}H{1}V{3}H{0}z", [x0, x1], [y0, y1]), colour)

    def steps(self, heights: np.ndarray, colour: str) -> None:
        """Bars that touch, and together span the x axis."""
        tops = self._points([], [heights])[:, 0].astype(int).tolist()
        width = f"{_ACROSS / len(tops):.4g}"
        outline = "".join([f"V{top}h{width}" for top in tops])
        self._fill(f"M0 {self.height}{outline}V{self.height}z", colour)

    def segments(
        self, x0: Numbers, x1: Numbers, y0: Numbers, y1: Numbers, colour: str, width: float
    ) -> None:
        self._stroke(self._path("M{0} {2}L{1} {3}", [x0, x1], [y0, y1]), colour, width)

    def dots(self, x: Numbers, y: Numbers, colour: str, size: float) -> None:
        self._stroke(self._path("M{0} {1}h0", [x], [y]), colour, size)

    def line(self, x: Numbers, y: Numbers, colour: str, width: float, opacity: float) -> None:
        """It breaks at NaN."""
        points = self._points([x], [y])
        runs = np.split(points, np.flatnonzero(np.isnan(points).any(axis=1)))
        path = ""
        for run in (run[bool(at) :].astype(int) for at, run in enumerate(runs)):
            if len(run):
                moves = " ".join(map(str, np.diff(run, axis=0).ravel().tolist()))
                path += f"M{run[0, 0]} {run[0, 1]}l{moves.replace(' -', '-') or '0 0'}"
        self._stroke(path, colour, width, opacity)

    def stretched(self, attributes: str = "") -> str:
        """To the size of what holds it."""
        return (
            f'<svg viewBox="0 0 {_ACROSS} {self.height}" preserveAspectRatio="none" fill="none"'
            f' overflow="visible" stroke-linecap="round"{attributes}>{"".join(self._paths)}</svg>'
        )


class Chart(Marks):
    def __init__(
        self,
        caption: str,
        x: Scale,
        y: Scale,
        *,
        has_y_ticks: bool = True,
        width: int = NARROW,
        height: int = HEIGHT,
    ) -> None:
        super().__init__(x, y, height)
        self.caption, self.width = caption, width
        self._y_ticks = y.ticks(max(height // 28, 4)) if has_y_ticks else []

    def svg(self, subject: str) -> Markup:
        """The labels lie in its padding."""
        ticks = _x_ticks(self.x)
        right = _overhang(ticks)
        left = max(right, *(6 + _LETTER_WIDTH * len(label) for _, label in self._y_ticks), 0)
        y_labels = "".join(
            f'<text x="-5" y="{(1 - share) * self.height + 4:.0f}">{label}</text>'
            for share, label in self._y_ticks
        )
        caption = f'<text x="50%" y="{self.height + 30}">{escape(self.caption)}</text>'
        size = f"flex:1 1 {self.width}px;min-width:0;height:{self.height}px"
        style = f"{size};box-sizing:content-box;padding:8px {right}px 36px {left}px;{_FONT}"
        return Markup(
            f'<svg role="img" aria-label="{escape(subject)}: {escape(self.caption)}"'
            f' overflow="visible" fill="currentColor" text-anchor="middle" style="{style}">'
            f"{self.stretched()}{_axis(ticks, self.height)}{caption}"
            f'<g text-anchor="end">{y_labels}</g></svg>'
        )


class LabelledChart:
    """A row of marks for each label. The labels are HTML, so they wrap and are never cut."""

    def __init__(self, x: Scale, width: int = NARROW) -> None:
        self.x, self.width, self._ticks = x, width, _x_ticks(x)
        self._rows: list[tuple[str, Marks]] = []

    def row(self, label: str) -> Marks:
        """Its middle is at y = 0, and its edges at ±1."""
        marks = Marks(self.x, Scale(-1, 1), 20)
        marks.rules(share for share, _ in self._ticks)
        self._rows.append((label, marks))
        return marks

    def html(self, subject: str) -> Markup:
        stretch = ' style="width:100%;height:0;min-height:100%"'
        rows = "".join(
            f"<span>{escape(label)}</span>{marks.stretched(stretch)}" for label, marks in self._rows
        )
        axis = (
            '<span></span><svg width="100%" height="22" overflow="visible" fill="currentColor"'
            f' text-anchor="middle">{_axis(self._ticks, 0)}</svg>'
        )
        room = _overhang(self._ticks)
        style = (
            f"flex:1 1 {self.width}px;min-width:0;max-width:{_MAX_WIDTH}px;"
            f"padding:8px {room}px 0 0;"
            f"display:grid;grid-template-columns:fit-content(50%) minmax(0,1fr);gap:0 {room}px;"
            f"align-items:center;{_FONT};line-height:16px;text-align:right;overflow-wrap:anywhere"
        )
        opening = f'<div role="img" aria-label="{escape(subject)}" style="{style}">'
        return Markup(f"{opening}{rows}{axis}</div>")


def _x_ticks(scale: Scale) -> list[tuple[float, str]]:
    """Those whose labels stay apart in the narrowest chart."""
    ticks = scale.ticks(6)
    if len(ticks) < 2:
        return ticks
    room = (ticks[1][0] - ticks[0][0]) * NARROW
    return ticks[:: int(_LETTER_WIDTH * max(len(label) + 0.5 for _, label in ticks) / room) + 1]


def _overhang(ticks: list[tuple[float, str]]) -> int:
    """Of a label at either end of the axis."""
    return max([8, *(_LETTER_WIDTH * len(label) // 2 for _, label in ticks)])


def _axis(ticks: list[tuple[float, str]], y: int) -> str:
    places = [(f"{share:.1%}", label) for share, label in ticks]
    marks = "".join(f'<rect x="{x}" y="{y}" width="1" height="4"/>' for x, _ in places)
    labels = "".join(f'<text x="{x}" y="{y + 15}">{label}</text>' for x, label in places)
    return f'<g opacity="0.45"><rect y="{y}" width="100%" height="1"/>{marks}</g>{labels}'


def swatch(colour: str, meaning: str) -> h.Element:
    """An entry of a legend."""
    square = h.span(style=f"color:{colour}")["■\N{NO-BREAK SPACE}"]
    return h.span(style="margin-right:1em;display:inline-block")[square, meaning]


def row_of(charts: h.Node) -> h.Element:
    return h.div(style="display:flex;flex-wrap:wrap;gap:4px 12px;align-items:flex-start")[charts]
