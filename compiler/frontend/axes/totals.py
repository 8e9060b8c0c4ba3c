"""`sum` and `cumsum` of a vector that was computed over an axis, along that axis."""

from contextlib import suppress
from typing import Any

import numpy as np

from foppl.compiler.frontend.axes.gathering import Computed, Part, gathered
from foppl.compiler.frontend.axes.latents import finite_arrays_in
from foppl.compiler.frontend.axes.roller import ROLLER
from foppl.compiler.frontend.axes.splits import Irregular, Split
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.values import Value, Vector, is_number
from foppl.compiler.graph.vertex_arrays import Read, Series
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.ir.ranges import HUGE, Range, range_of
from foppl.compiler.ir.scans import STATE, SUM, Scan


def is_one_part(vector: Value) -> bool:
    """Whether it is a vector of numbers that all have one expression over an axis."""
    if not (isinstance(vector, Vector) and isinstance(items := vector.items, Computed)):
        return False
    return len(items.values()) == 1 and not vector.edits and is_number(items.parts[0].value)


def _term_of(vector: Value) -> Node | None:
    roller = ROLLER.get()
    if not (roller and roller.may_read() and isinstance(vector, Vector) and is_one_part(vector)):
        return None
    if len(vector) >= vertex_arrays.MIN_ROWS_A_LOOP and roller.may_roll(len(vector)):
        with suppress(Irregular, Split), roller.attempt(range(len(vector))) as axis:
            if isinstance(term := axis.settled(gathered(vector, axis.rows)), Node):
                finite_arrays_in([term])
                roller.has_read = True
                return term
    return None


def _range_of_sums(term: Node) -> Range:
    """The range of a sum of any number of such terms, which may be none."""
    each = range_of(term)
    return each._replace(lo=-HUGE if each.lo < 0 else 0.0, hi=HUGE if each.hi > 0 else 0.0)


def rolled_sum(vector: Any) -> Scalar | None:
    if not (term := _term_of(vector)):
        return None
    [series] = Series.each_of([term], len(vector), Scan())
    whole = Read(series, SUM)
    whole.range = _range_of_sums(term)
    whole.range = range_of(whole + term)  # which is positive if the terms are
    return whole


def rolled_cumsum(vector: Any) -> Vector | None:
    if not (term := _term_of(vector)):
        return None
    before, rows = Node(STATE), len(vector)
    before.range = _range_of_sums(term)
    [series] = Series.each_of([total := before + term], rows, Scan([before], [0.0], [total]))
    series.term, read = term, Read(series, np.arange(rows))
    return Vector(Computed(rows, [Part(range(rows), read, [read], [])], {}))
