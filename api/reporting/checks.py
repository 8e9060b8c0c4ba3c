"""A predictive check as pictures and a table."""

from collections.abc import Sequence

import htpy as h
import numpy as np

from foppl.grammar.errors import counted
from foppl.plotting.chart import BLUE, ORANGE, PALE, Chart, row_of
from foppl.plotting.figures import bin_sides, figure
from foppl.plotting.groups import MAX_LABELLED, in_columns, side_by_side
from foppl.plotting.scales import Bins, Scale
from foppl.reporting.predictive import Check
from foppl.reporting.statistics import INTERVAL, CheckStatistic
from foppl.runtime.posterior.warnings import percent

MIN_FOR_HISTOGRAM = 20
_WIDTH, _HEIGHT = 260, 150


def check_figure(check: Check) -> h.Element:
    count = len(check.observed)
    facts = [counted(count, "observation")]
    if not check.levels:
        facts.append(f"{percent(check.coverage)} within the middle 90% of their replicates")
    if check.step > 1:
        facts[0] += f", which are 1 in {check.step:,} of all"
    if not check.present.all():
        facts.append("each counts only on the runs that reach it")
    return figure(check.title, facts, [_pictures(check), _table(check.statistics)])


def _pictures(check: Check) -> h.Node:
    if check.levels:
        return _by_level(check)
    count, labels = len(check.observed), check.names or check.labels
    repeats = 2 * len(np.unique(check.observed)) <= count
    charts = (
        [_histogram(check)] if check.is_pooled and (count >= MIN_FOR_HISTOGRAM or repeats) else []
    )
    if not 0 < len(labels) <= MAX_LABELLED:
        return row_of(chart.svg(check.title) for chart in [*charts, _in_order(check)])
    by_label = _labelled(check.title, labels, check.observed, *check.intervals()[1:])
    return [row_of(chart.svg(check.title) for chart in charts), by_label]


def _labelled(
    title: str, labels: Sequence[str], observed: np.ndarray, low: np.ndarray, high: np.ndarray
) -> h.Element:
    charts = in_columns(labels, Scale.around(np.concatenate([low, high, observed])))
    for at, (label, chart) in enumerate(zip(labels, charts, strict=True)):
        row = chart.row(label)
        row.segments(low[at], high[at], 0, 0, PALE, 6)
        row.dots(observed[at], 0, ORANGE, 6)
    return side_by_side(charts, title)


def _by_level(check: Check) -> h.Node:
    bins = Bins.of_codes(len(check.levels))
    observed = bins.tally(check.observed, check.present.mean(axis=0))
    low, high = np.quantile(list(map(bins.tally, check.replicates)), INTERVAL, axis=0)
    return [
        h.div[h.small["number of observations in each category"]],
        _labelled(check.title, check.levels, observed, low, high),
    ]


def _histogram(check: Check) -> Chart:
    """The bins span the data and a typical replicate, so that neither can hide the other."""
    count = len(check.observed)
    sample = check.replicates.ravel()[: max(count, 1000)]
    bins = Bins.of(np.concatenate([check.observed, sample]), int(np.clip(2 * count**0.5, 12, 40)))
    observed = bins.tally(check.observed, check.present.mean(axis=0))
    tallies = [bins.tally(replicate) for replicate in check.replicates]
    low, median, high = np.quantile(tallies, [INTERVAL[0], 0.5, INTERVAL[1]], axis=0)
    caption = "number of observations by value" + ", on a log scale" * bins.scale.log
    heights = Scale(0, max(observed.max(), high.max(), 1) * 1.05, whole=True)
    chart = Chart(caption, bins.scale, heights, width=_WIDTH, height=_HEIGHT)
    left, right = bin_sides(bins)
    chart.boxes(left, right, low, high, PALE)
    chart.segments(left, right, median, median, BLUE, 1)
    chart.dots((left + right) / 2, observed, ORANGE, 5.5)
    return chart


def _in_order(check: Check) -> Chart:
    shown, low, high = check.intervals()
    observed = check.observed[shown]
    scale = Scale.around(np.concatenate([low, high, observed]))
    count, shown = len(check.observed) * check.step, shown * check.step
    step = shown[1] if len(shown) > 1 else 1
    caption = "each observation" if step == 1 else f"1 observation in {step:,}"
    across = Scale(-0.5, count - 0.5, whole=True)
    chart = Chart(f"{caption}, in order", across, scale, width=_WIDTH, height=_HEIGHT)
    thickness = float(np.clip(240 / len(shown), 2, 7))
    chart.segments(shown, shown, low, high, PALE, thickness)
    chart.dots(shown, observed, ORANGE, max(thickness, 3))
    return chart


def _table(statistics: list[CheckStatistic]) -> h.Node:
    headings = ("", "data", "middle 90% of replicates", "replicates as far out")
    rows = (
        h.tr(class_={"surprise": statistic.is_surprising})[
            h.th[statistic.name],
            h.td[f"{statistic.observed:.4g}"],
            h.td[f"{statistic.low:.4g} to {statistic.high:.4g}"],
            h.td[f"{statistic.as_far} of {statistic.replicates}"],
        ]
        for statistic in statistics
    )
    table = h.table(".statistics")[h.thead[h.tr[(h.th[text] for text in headings)]], h.tbody[rows]]
    return h.div(".scrolls")[table] if statistics else None
