"""A predictive check as pictures and a table."""

import htpy as h
import numpy as np

from foppl.grammar.errors import counted
from foppl.plotting.chart import BLUE, ORANGE, PALE, WIDTH, Chart, row_of
from foppl.plotting.figures import FULL_WIDTH, bin_sides, figure, labelled_chart, shortened
from foppl.plotting.scales import Bins, Scale
from foppl.reporting.predictive import INTERVAL, Check, Statistic
from foppl.runtime.posterior.warnings import percent

MAX_LABELLED = 30
MIN_FOR_HISTOGRAM = 20
_HALF_WIDTH = (FULL_WIDTH - 12) // 2
_HEIGHT = 190


def check_figure(check: Check) -> h.Element:
    count = len(check.observed)
    facts = [
        counted(count, "observation"),
        f"{percent(check.coverage)} within the middle 90% of their replicates",
    ]
    if check.step > 1:
        facts[0] += f", which are 1 in {check.step:,} of all"
    if not check.present.all():
        facts.append("each counts only on the runs that reach it")
    charts = [_one_by_one(check)]
    repeats = 2 * len(np.unique(check.observed)) <= count
    if check.is_pooled and (count >= MIN_FOR_HISTOGRAM or repeats):
        charts.insert(0, _histogram(check))
    body = [row_of(chart.svg(check.title) for chart in charts), _table(check.statistics)]
    return figure(check.title, facts, body)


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
    chart = Chart(caption, bins.scale, heights, width=_HALF_WIDTH, height=_HEIGHT)
    left, right = bin_sides(bins)
    chart.boxes(left, right, low, high, PALE)
    chart.segments(left, right, median, median, BLUE, 1)
    chart.dots((left + right) / 2, observed, ORANGE, 5.5)
    return chart


def _one_by_one(check: Check) -> Chart:
    shown, low, high = check.intervals()
    observed = check.observed[shown]
    scale = Scale.around(np.concatenate([low, high, observed]))
    if check.names and len(check.names) <= MAX_LABELLED:
        chart, rows = labelled_chart(list(map(shortened, check.names)), scale, "", 2 * WIDTH)
        chart.segments(low, high, rows, rows, PALE, 6)
        chart.dots(observed, rows, ORANGE, 6)
        return chart
    count, shown = len(check.observed) * check.step, shown * check.step
    step = shown[1] if len(shown) > 1 else 1
    caption = "each observation" if step == 1 else f"1 observation in {step:,}"
    across = Scale(-0.5, count - 0.5, whole=True)
    chart = Chart(f"{caption}, in order", across, scale, width=_HALF_WIDTH, height=_HEIGHT)
    thickness = float(np.clip(300 / len(shown), 2, 7))
    chart.segments(shown, shown, low, high, PALE, thickness)
    chart.dots(shown, observed, ORANGE, max(thickness, 3))
    return chart


def _table(statistics: list[Statistic]) -> h.Node:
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
