"""Histograms and autocorrelations in block characters."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np

from foppl.grammar.errors import display_width
from foppl.plotting.quantities import BINS, Quantity
from foppl.plotting.scales import Scale

HEIGHT = 5
_RISING = " ▁▂▃▄▅▆▇█"
_WIDENING = " ▏▎▍▌▋▊▉█"
_LEFT_WIDTH = BINS + 5
_MIN_BAR_LENGTH = 10


def as_text(quantity: Quantity) -> str:
    facts = [quantity.sameness or quantity.facts, *quantity.caveats]
    heading = f"{quantity.title}: {'; '.join(facts)}"
    if quantity.sameness:
        return heading
    values = quantity.levels or list(map(str, quantity.bins.few_numbers or ()))
    left = _bars(values, quantity.shares) if values else _histogram(quantity)
    right = _autocorrelations(quantity) if quantity.posterior.chained else []
    width = max(_LEFT_WIDTH, *(display_width(line) + 2 for line in left))
    pairs = zip_longest(left, right, fillvalue="")
    lines = (f"  {a}{' ' * (width - display_width(a))}{b}".rstrip() for a, b in pairs)
    return "\n".join([heading, *lines])


def _blocks(shares: np.ndarray, cells: int, glyphs: str) -> list[str]:
    """For each share of a full bar, its characters from the base outwards."""
    eighths = np.round(shares * cells * 8).astype(int)[:, None] - 8 * np.arange(cells)
    return ["".join(glyphs[part] for part in bar) for bar in np.clip(eighths, 0, 8)]


def _columns(shares: np.ndarray) -> list[str]:
    return ["".join(row) for row in zip(*_blocks(shares, HEIGHT, _RISING), strict=True)][::-1]


def _bars(values: Sequence[str], shares: np.ndarray) -> list[str]:
    width = max(map(display_width, values))
    bars = _blocks(shares / shares.max(), max(BINS - width - 8, _MIN_BAR_LENGTH), _WIDENING)
    return [
        f"{' ' * (width - display_width(value))}{value} {share:6.1%} {bar}"
        for value, share, bar in zip(values, shares, bars, strict=True)
    ]


def _histogram(quantity: Quantity) -> list[str]:
    shares = np.repeat(quantity.shares / quantity.shares.max(), BINS // quantity.bins.count)
    visible = np.where(shares > 0, np.maximum(shares, 1 / (8 * HEIGHT)), 0)
    return [*_columns(visible), *_axis(quantity.bins.scale, "─" * len(shares))]


def _autocorrelations(quantity: Quantity) -> list[str]:
    """A negative one hangs from the axis."""
    values = quantity.autocorrelations()
    line = "".join("▀" if value < -0.1 else "─" for value in values)
    line, lags = _axis(Scale(-0.5, len(values) - 0.5, whole=True), line)
    rows = zip_longest(
        ["1", *[""] * (HEIGHT - 1), "0"], [*_columns(values), line, lags], fillvalue=""
    )
    return [*(f"{mark:2}{row}" for mark, row in rows), "  autocorrelation by lag"]


def _axis(scale: Scale, line: str) -> list[str]:
    marks, labels = list(line), ""
    for share, label in scale.ticks(6):
        column = min(int(share * len(line)), len(line) - 1)
        start = max(column - len(label) // 2, 0)
        if not labels or len(labels) < start <= _LEFT_WIDTH - len(label) - 1:
            labels = labels.ljust(start) + label
            marks[column] = marks[column].replace("─", "┬")
    return ["".join(marks), labels]
