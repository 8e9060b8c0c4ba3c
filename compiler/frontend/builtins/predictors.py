"""Predictors that are made from a column of data."""

import datetime
from typing import Any

import numpy as np

from foppl.compiler.frontend.builtins import dates
from foppl.compiler.frontend.builtins.builtin import (
    OMITTED,
    Faulty,
    builtin,
    numbers,
    refusal,
    size,
    vector,
)
from foppl.compiler.frontend.builtins.levels import distinct, shown
from foppl.compiler.graph.items import Matrix, plain_numbers, vector_of_numbers
from foppl.compiler.graph.values import Value, Vector
from foppl.compiler.ir.nodes import Node
from foppl.grammar import limits

_DEGREE = 3
_EPOCH = datetime.datetime(1970, 1, 1)
_ISO_HINT = "write dates as 2024-01-31"


def _points(column: Value) -> np.ndarray:
    if (entries := plain_numbers(column)) is None:
        items = numbers(column, "b-spline")
        if any(isinstance(item, Node) for item in items):
            raise refusal(
                "`b-spline` needs constants, but is given a random number", "give it data"
            )
        entries = np.array(items, float)
    if not np.isfinite(entries).all():
        raise Faulty("`b-spline` needs finite numbers")
    return entries


def _knots(reference: np.ndarray, count: int) -> np.ndarray:
    """Tied values count once if they would put two knots in one place."""
    shares = np.linspace(0, 1, count - _DEGREE + 1)
    for points in (reference, np.unique(reference)) if len(reference) else ():
        if (np.diff(knots := np.quantile(points, shares)) > 0).all():
            return np.pad(knots, _DEGREE, "edge")
    raise Faulty("`b-spline` needs at least two different numbers to place its knots")


@builtin("b-spline")
def _b_spline(x: Value, n: Value, reference: Value = OMITTED) -> Value:
    """Beyond the ends of `reference`, each column goes on as a straight line."""
    from scipy.interpolate import BSpline

    count, points = size(n, "the n of `b-spline`"), _points(x)
    if count <= _DEGREE:
        raise Faulty(f"the n of `b-spline` must be at least {_DEGREE + 1}, but is {count}")
    limits.ELEMENTS.check(max(len(points), count) * count)
    limits.spend_on_copying(len(points) * count)
    knots = _knots(points if reference is OMITTED else _points(reference), count)
    basis, inside = BSpline(knots, np.eye(count), _DEGREE), points.clip(knots[0], knots[-1])
    return Vector(Matrix(basis(inside) + (points - inside)[:, None] * basis(inside, nu=1)))


def _moments(labels: list[Any]) -> list[dates.Moment]:
    for label in labels:
        if not (isinstance(label, str) and dates.has_year(label)):
            raise refusal(f"`days` needs dates with years, but is given {shown(label)}", _ISO_HINT)
    readings = dates.readings(labels) if labels else [[]]
    if not readings:
        message = f"{shown(labels[0])} and the dates beside it are not all written in one way"
        raise refusal(message, _ISO_HINT)
    for label, first, *others in zip(labels, *readings, strict=True):
        if rival := next((other for other in others if other != first), None):
            message = f"the date {shown(label)} could be {first.date()} or {rival.date()}"
            raise refusal(message, _ISO_HINT)
    return readings[0]


@builtin("days")
def _days(column: Value) -> Value:
    cells = Vector([column]) if isinstance(column, str) else vector(column, "days")
    labels = distinct(cells, "days")
    pairs = zip(labels, _moments(labels), strict=True)
    counts = {label: (moment - _EPOCH) / datetime.timedelta(days=1) for label, moment in pairs}
    entries = np.array([counts.get(cell, np.nan) for cell in cells], float)
    gaps = {row: cells[row] for row in np.flatnonzero(np.isnan(entries)).tolist()}
    days = vector_of_numbers(entries, gaps)
    days.name = cells.name
    return days[0] if isinstance(column, str) else days
