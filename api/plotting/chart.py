"""A chart in SVG. It carries its own look, and its text takes the colour of the page."""

from collections.abc import Iterable, Sequence

import htpy as h
import numpy as np

from foppl.plotting.scales import Scale

BLUE, PALE, ORANGE = "#2b6ca3", "#a9c8e2", "#c8500f"
# Okabe and Ito's colours, which stay apart under colour blindness.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#777777")
WIDTH, HEIGHT = 300, 130
LETTER_WIDTH = 6.5
_TOP, _BOTTOM, _SIDE = 8, 34, 12

Numbers = np.ndarray | Sequence[float] | float


class Chart:
    """Marks are placed by the data's own numbers, and kept inside the axes."""

    def __init__(
        self,
        caption: str,
        x: Scale,
        y: Scale,
        *,
        y_labels: Iterable[tuple[float, str]] | None = None,
        width: int = WIDTH,
        height: int = HEIGHT,
        indent: float = 0,
    ) -> None:
        """`y_labels` stand in for the ticks of `y`. `indent` is the least room for them."""
        labels = list(y.ticks(max(height // 32, 4)) if y_labels is None else y_labels)
        longest = max((len(label) for _, label in labels), default=0)
        self.caption, self.x, self.y, self.width, self.height = caption, x, y, width, height
        self.left, self.right = max(_SIDE + LETTER_WIDTH * longest, indent), width - _SIDE
        self.bottom = height - _BOTTOM
        self.marks: list[h.Node] = [
            _text(self.left - 5, self.bottom - share * (self.bottom - _TOP) + 3.5, label, "end")
            for share, label in labels
        ]
        self._ticks = x.ticks(max(int(self.right - self.left) // 40, 4))
        self._draw_axis()

    def _draw_axis(self) -> None:
        length = self.right - self.left
        line, free = f"M{self.left:.1f} {self.bottom}H{self.right}", 0.0
        for share, label in self._ticks:
            at, half = self.left + share * length, LETTER_WIDTH * len(label) / 2
            if free <= at - half and at + half <= self.width:
                line, free = f"{line}M{at:.1f} {self.bottom}v4", at + half + 4
                self.marks.append(_text(at, self.bottom + 15, label, "middle"))
        self.marks += [
            h.path(d=line, stroke="currentColor", stroke_opacity="0.45"),
            _text(self.left + length / 2, self.height - 4, self.caption, "middle"),
        ]

    def _path(self, form: str, xs: Sequence[Numbers], ys: Sequence[Numbers]) -> list[str]:
        """`form` for each point, its fields being the xs and then the ys. NaN gives ''."""
        across = (np.clip(self.x.share(np.atleast_1d(x)), 0, 1) for x in xs)
        up = (np.clip(self.y.share(np.atleast_1d(y)), 0, 1) for y in ys)
        columns = np.broadcast_arrays(
            *(self.left + share * (self.right - self.left) for share in across),
            *(self.bottom - share * (self.bottom - _TOP) for share in up),
        )
        points = np.round(np.stack(columns, axis=1), 1)
        gaps = np.isnan(points).any(axis=1)
        pairs = zip(points.tolist(), gaps, strict=True)
        return ["" if gap else form.format(*point) for point, gap in pairs]

    def _stroke(self, parts: list[str], colour: str, width: float, opacity: float = 1) -> None:
        look = {"stroke-width": f"{width:g}", "stroke-opacity": f"{opacity:g}"}
        self.marks.append(h.path(look, d="".join(parts), stroke=colour))

    def rule_ticks(self) -> None:
        """Faint lines up from the ticks, for a tall chart."""
        places = (self.left + share * (self.right - self.left) for share, _ in self._ticks)
        self._stroke([f"M{at:.1f} {_TOP}V{self.bottom}" for at in places], "currentColor", 1, 0.12)

    def boxes(self, x0: Numbers, x1: Numbers, y0: Numbers, y1: Numbers, colour: str) -> None:
        parts = self._path("M{0} {2}H{1}V{3}H{0}z", [x0, x1], [y0, y1])
        self.marks.append(h.path(d="".join(parts), fill=colour))

    def segments(
        self, x0: Numbers, x1: Numbers, y0: Numbers, y1: Numbers, colour: str, width: float
    ) -> None:
        self._stroke(self._path("M{0} {2}L{1} {3}", [x0, x1], [y0, y1]), colour, width)

    def dots(self, x: Numbers, y: Numbers, colour: str, size: float, opacity: float = 1) -> None:
        self._stroke(self._path("M{0} {1}h0", [x], [y]), colour, size, opacity)

    def line(self, x: Numbers, y: Numbers, colour: str, width: float, opacity: float) -> None:
        """It breaks at NaN."""
        points = self._path("{0} {1}", [x], [y])
        steps = zip(["", *points], points, strict=False)
        parts = [f"L{to}" if last else f"M{to}h0" for last, to in steps if to]
        self._stroke(parts, colour, width, opacity)

    def svg(self, subject: str) -> h.Element:
        return h.svg(
            {"aria-label": f"{subject}: {self.caption}"},
            role="img",
            viewBox=f"0 0 {self.width} {self.height}",
            width=self.width,
            fill="none",
            stroke_linecap="round",
            stroke_linejoin="round",
            style="max-width:100%;font:11px system-ui,sans-serif",
        )[self.marks]


def _text(x: float, y: float, words: str, anchor: str) -> h.Element:
    place = {"x": f"{x:.1f}", "y": f"{y:.1f}", "text-anchor": anchor}
    return h.text(place, fill="currentColor", fill_opacity="0.72")[words]


def swatch(colour: str, meaning: str) -> h.Element:
    """An entry of a legend."""
    square = h.span(style=f"color:{colour}")["■ "]
    return h.span(style="margin-right:1em;white-space:nowrap")[square, meaning]


def row_of(charts: h.Node) -> h.Element:
    return h.div(style="display:flex;flex-wrap:wrap;gap:4px 12px;align-items:flex-start")[charts]
