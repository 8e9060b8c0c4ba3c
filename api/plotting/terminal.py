"""Histograms and autocorrelations in block characters."""

from itertools import zip_longest

import numpy as np

from foppl.plotting.quantities import BINS, Quantity
from foppl.plotting.scales import Scale

HEIGHT = 5
_RISING = " ▁▂▃▄▅▆▇█"
_WIDENING = " ▏▎▍▌▋▊▉█"
_LEFT_WIDTH = BINS + 5


def as_text(quantity: Quantity) -> str:
    facts = [quantity.sameness or quantity.facts, *quantity.caveats]
    heading = f"{quantity.title}: {'; '.join(facts)}"
    if quantity.sameness:
        return heading
    numbers = quantity.bins.few_numbers
    left = _bars(numbers, quantity.shares) if numbers else _histogram(quantity)
    right = _autocorrelations(quantity) if quantity.posterior.chained else []
    lines = (f"  {a:<{_LEFT_WIDTH}}{b}".rstrip() for a, b in zip_longest(left, right, fillvalue=""))
    return "\n".join([heading, *lines])


def _blocks(shares: np.ndarray, cells: int, glyphs: str) -> list[str]:
    """For each share of a full bar, its characters from the base outwards."""
    eighths = np.round(shares * cells * 8).astype(int)[:, None] - 8 * np.arange(cells)
    return ["".join(glyphs[part] for part in bar) for bar in np.clip(eighths, 0, 8)]


def _columns(shares: np.ndarray) -> list[str]:
    return ["".join(row) for row in zip(*_blocks(shares, HEIGHT, _RISING), strict=True)][::-1]


def _bars(numbers: range, shares: np.ndarray) -> list[str]:
    width = max(len(str(number)) for number in numbers)
    bars = _blocks(shares / shares.max(), BINS - width - 8, _WIDENING)
    return [
        f"{number:>{width}} {share:6.1%} {bar}"
        for number, share, bar in zip(numbers, shares, bars, strict=True)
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
