"""The density, trace and autocorrelation of a quantity, as HTML with SVG."""

import htpy as h
import numpy as np

from foppl.plotting.chart import BLUE, PALE, PALETTE, Chart, LabelledChart, row_of
from foppl.plotting.quantities import Quantity, evenly
from foppl.plotting.scales import Bins, Scale

MAX_CHAINS = len(PALETTE)
TRACE_POINTS = 250  # for each chain


def figure(title: str, facts: list[str], body: h.Node, wide: bool = True) -> h.Element:
    size = "flex:1 1 100%" if wide else "flex:1 1 260px;max-width:440px"
    faint = "opacity:0.75" if wide else "opacity:0.75;display:block"
    return h.figure(style=f"margin:0 0 14px;min-width:0;break-inside:avoid;{size}")[
        h.figcaption(style="overflow-wrap:anywhere")[
            h.b[title], " ", h.small(style=faint)["; ".join(facts)]
        ],
        body,
    ]


def quantity_figure(quantity: Quantity, remarks: list[str]) -> h.Element:
    charts = density_and_trace(quantity, TRACE_POINTS)
    if charts and quantity.posterior.chained:
        charts.append(_autocorrelation(quantity).svg(quantity.title))
    facts = [quantity.sameness or quantity.facts, *quantity.caveats, *remarks]
    return figure(quantity.title, facts, row_of(charts), wide=quantity.posterior.chained)


def density_and_trace(quantity: Quantity, trace_points: int) -> list[h.Node]:
    """Independent draws have no trace, and draws that are all the same have neither."""
    if quantity.sameness:
        return []
    charts: list[h.Node] = [_by_level(quantity) if quantity.levels else _density(quantity)]
    if quantity.posterior.chained:
        charts.append(_history(quantity, trace_points).svg(quantity.title))
    return charts


def bin_sides(bins: Bins) -> tuple[np.ndarray, np.ndarray]:
    """Where each bar starts and ends, with a gap between neighbours."""
    edges = np.linspace(bins.scale.low, bins.scale.high, bins.count + 1)
    gap = (edges[1] - edges[0]) * (0.14 if bins.single_numbers else 0.05)
    sides = edges[:-1] + gap, edges[1:] - gap
    return (10 ** sides[0], 10 ** sides[1]) if bins.scale.log else sides


def _by_level(quantity: Quantity) -> h.Node:
    chart = LabelledChart(Scale(0, 1))
    for level, share in zip(quantity.levels, quantity.shares, strict=True):
        chart.row(level).boxes(0, share, -0.7, 0.7, BLUE)
    return chart.html(f"{quantity.title}: probability of each value")


def _density(quantity: Quantity) -> h.Node:
    bins, shares = quantity.bins, quantity.shares
    heights, (left, right) = Scale(0, shares.max() * 1.04), bin_sides(bins)
    if bins.single_numbers:
        chart = Chart("probability of each value", bins.scale, heights)
        chart.boxes(left, right, 0, shares, BLUE)
    else:
        chart = Chart("density", bins.scale, heights, has_y_ticks=False)
        low, high = np.array([quantity.row["q2.5"], quantity.row["q97.5"]], float)
        chart.steps(shares, PALE)
        chart.steps(np.where((right < low) | (left > high), 0, shares), BLUE)
    return chart.svg(quantity.title)


def _history(quantity: Quantity, points: int) -> Chart:
    """A trace that hops between a few values would be a solid block, so they get a running mean."""
    draws, scale, what = quantity.draws, quantity.bins.scale, "trace"
    if quantity.levels:
        draws = np.where(np.isnan(draws), np.nan, draws == quantity.shares.argmax())
    if quantity.levels or quantity.bins.few_numbers:
        draws = np.nancumsum(draws, axis=1) / np.cumsum(~np.isnan(draws), axis=1)
        scale, what = Scale(0, 1), "its running share" if quantity.levels else "running mean"
    shown = evenly(draws.shape[1], points)
    values = draws[:MAX_CHAINS, shown]
    every = f", 1 draw in {shown[1]:,}" if len(shown) < draws.shape[1] and what == "trace" else ""
    chains = f"{MAX_CHAINS} chains" if len(draws) > MAX_CHAINS else "each chain"
    reach = Scale.around(scale.warp(values))
    heights = Scale(reach.low, reach.high, scale.log, scale.whole)
    chart = Chart(f"{what} of {chains}{every}", Scale(0, draws.shape[1], whole=True), heights)
    for chain, colour in zip(values, PALETTE, strict=False):
        chart.line(shown, np.where(np.isfinite(chain), chain, np.nan), colour, 0.8, 0.75)
    return chart


def _autocorrelation(quantity: Quantity) -> Chart:
    values = quantity.autocorrelations()
    lags, across = np.arange(len(values)), Scale(-0.7, len(values) - 0.3, whole=True)
    chart = Chart("autocorrelation by lag", across, Scale(min(values.min(), 0) - 0.1, 1))
    chart.segments(across.low, across.high, 0, 0, PALE, 1)
    chart.boxes(lags - 0.3, lags + 0.3, 0, values, BLUE)
    return chart
