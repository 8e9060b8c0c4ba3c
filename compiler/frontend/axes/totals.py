"""`sum` and `cumsum` of a vector that was computed over an axis, as a scan along that."""

from contextlib import suppress

import numpy as np

from foppl.compiler.frontend.axes.gathering import Computed, Part, gathered
from foppl.compiler.frontend.axes.latents import finite_arrays_in
from foppl.compiler.frontend.axes.roller import ROLLER
from foppl.compiler.frontend.axes.splits import Irregular, Split
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.values import Value, Vector, is_number
from foppl.compiler.graph.vertex_arrays import Read, Series
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.ir.ranges import HUGE, range_of
from foppl.compiler.ir.scans import STATE, Scan


def is_one_part(vector: Value) -> bool:
    """Whether it is of numbers that have one expression."""
    if not (isinstance(vector, Vector) and isinstance(items := vector.items, Computed)):
        return False
    return len(items.values()) == 1 and not vector.edits and is_number(items.parts[0].value)


def _totals(vector: Value) -> Series | None:
    roller = ROLLER.get()
    if not (roller and roller.may_read() and isinstance(vector, Vector) and is_one_part(vector)):
        return None
    rows = len(vector)
    if rows >= vertex_arrays.MIN_ROWS_A_LOOP and roller.may_roll(rows):
        with suppress(Irregular, Split), roller.attempt(range(rows)) as axis:
            if isinstance(term := axis.settled(gathered(vector, axis.rows)), Node):
                finite_arrays_in([term])
                roller.has_read = True
                return _running(term, rows)
    return None


def _running(term: Node, rows: int) -> Series:
    before, each = Node(STATE), range_of(term)
    before.range = each._replace(lo=-HUGE if each.lo < 0 else 0.0, hi=HUGE if each.hi > 0 else 0.0)
    total = before + term
    [series] = Series.each_of([total], rows, Scan([before], [0.0], [total]))
    series.term = term
    return series


def rolled_sum(vector: Value) -> Scalar | None:
    if not (series := _totals(vector)):
        return None
    series.is_sum = True
    return series.at(series.rows - 1)


def rolled_cumsum(vector: Value) -> Vector | None:
    if not (series := _totals(vector)):
        return None
    read = Read(series, np.arange(series.rows))
    return Vector(Computed(series.rows, [Part(range(series.rows), read, [read], [])], {}))
