"""The figures of numbers and vectors. A long vector gets one picture of all its elements."""

import math
from collections.abc import Sequence

import htpy as h
import numpy as np

from foppl.grammar.errors import counted, display_width
from foppl.plotting.chart import BLUE, PALE, PALETTE, WIDE, Chart, LabelledChart, row_of, swatch
from foppl.plotting.figures import figure, quantity_figure
from foppl.plotting.quantities import Quantity, QuantityGroup, evenly
from foppl.plotting.scales import Scale, drawable

MAX_LABELLED = 120
MAX_INTERVALS = 1000
MAX_STATES = 500
EXTREMES = 10  # at each end, which are named among categories that are too many to label
_ONE_COLUMN = 12  # rows
_MAX_ROWS = 40  # in one chart, so that it fits a printed page


def figures(groups: list[QuantityGroup]) -> h.Element:
    with np.errstate(all="ignore"):
        return row_of(list(map(_group_figures, groups)))


def _group_figures(group: QuantityGroup) -> list[h.Element]:
    if not group.is_long:
        return [quantity_figure(member, []) for member in group.members]
    overview, worst = _states(group) or _intervals(group), group.worst
    remark = f"the element of {group.title} that mixed worst"
    return [*overview, quantity_figure(worst, [remark])] if worst.trouble else overview


def _size(group: QuantityGroup, shown: np.ndarray) -> str:
    some = f", 1 in {shown[1]:,} shown" if len(shown) < len(group.members) else ""
    return counted(len(group.members), "element") + some


def _positions(group: QuantityGroup) -> Scale:
    return Scale(-0.5, len(group.members) - 0.5, whole=True)


def in_columns(labels: Sequence[str], scale: Scale) -> list[LabelledChart]:
    """For each label, the chart that its row belongs in. Short labels allow more columns."""
    longest = max(map(display_width, labels))
    columns, width = (3, 200) if longest <= 14 else (2, 320) if longest <= 30 else (1, WIDE)
    parts = 1 if len(labels) <= _ONE_COLUMN else max(columns, math.ceil(len(labels) / _MAX_ROWS))
    charts = [LabelledChart(scale, width) for _ in range(parts)]
    return [charts[row // math.ceil(len(labels) / parts)] for row in range(len(labels))]


def side_by_side(charts: list[LabelledChart], subject: str) -> h.Element:
    return row_of(chart.html(subject) for chart in dict.fromkeys(charts))


def _states(group: QuantityGroup) -> list[h.Element]:
    """For a vector of small whole numbers, whose intervals would say little."""
    shown, tables = evenly(len(group.members), MAX_STATES), []
    states: set[float] = set()
    for position in shown:
        draws = group.members[position].draws
        values, counts = np.unique(drawable(draws), return_counts=True)
        states.update(values[: len(PALETTE) + 1].tolist())
        if len(states) > len(PALETTE) or not all(map(float.is_integer, states)):
            return []
        tables.append(dict(zip(values.tolist(), counts / draws.size, strict=True)))
    colours = dict(zip(sorted(states), PALETTE, strict=False))
    ends = np.array([[0, *(table.get(x, 0) for x in colours)] for table in tables]).cumsum(axis=1)
    levels = group.members[0].levels
    legend = [swatch(c, levels[int(x)] if levels else f"{x:g}") for x, c in colours.items()]
    picture: h.Node
    if group.is_labelled and len(group.members) <= MAX_LABELLED:
        charts = in_columns([member.title for member in group.members], Scale(0, 1))
        for member, labelled, own in zip(group.members, charts, ends, strict=True):
            row = labelled.row(member.title)
            for state, colour in enumerate(colours.values()):
                row.boxes(own[state], own[state + 1], -0.7, 0.7, colour)
        picture = side_by_side(charts, group.title)
    else:
        chart = Chart("element", _positions(group), Scale(0, 1), width=WIDE)
        step = shown[1] * (0.92 if len(shown) <= MAX_LABELLED else 1)
        for state, colour in enumerate(colours.values()):
            chart.boxes(shown - 0.5, shown - 0.5 + step, ends[:, state], ends[:, state + 1], colour)
        picture = row_of(chart.svg(group.title))
    facts = [_size(group, shown), "the probability of each value"]
    overview = figure(group.title, facts, [h.div[h.small[legend]], picture])
    return [overview, *_extremes(group)]


def _quantiles(members: Sequence[Quantity]) -> np.ndarray:
    return np.array([[m.row[field] for field in ("q2.5", "q50", "q97.5")] for m in members], float)


def _intervals(group: QuantityGroup) -> list[h.Element]:
    shown = evenly(len(group.members), MAX_INTERVALS)
    facts = [_size(group, shown), "medians and 95% intervals"]
    if len(group.members) <= MAX_LABELLED:
        return [figure(group.title, facts, _labelled_intervals(group.title, group.members))]
    table = _quantiles([group.members[position] for position in shown])
    chart = Chart("element", _positions(group), Scale.around(table), width=WIDE, height=160)
    chart.segments(shown, shown, table[:, 0], table[:, 2], PALE, 1.5)
    chart.dots(shown, table[:, 1], BLUE, 2.5)
    return [figure(group.title, facts, row_of(chart.svg(group.title))), *_extremes(group)]


def _extremes(group: QuantityGroup) -> list[h.Element]:
    ranked = sorted(group.members, key=lambda member: -(member.row["mean"] or 0))
    if not group.is_labelled or len(ranked) <= MAX_LABELLED:
        return []
    picture = _labelled_intervals(group.title, ranked[:EXTREMES] + ranked[-EXTREMES:])
    return [figure(group.title, [f"the {EXTREMES} highest and the {EXTREMES} lowest"], picture)]


def _labelled_intervals(title: str, members: list[Quantity]) -> h.Element:
    table = _quantiles(members)
    charts = in_columns([member.title for member in members], Scale.around(table))
    for member, chart, (low, median, high) in zip(members, charts, table, strict=True):
        row = chart.row(member.title)
        row.segments(low, high, 0, 0, PALE, 4)
        row.dots(median, 0, BLUE, 6)
    return side_by_side(charts, title)
