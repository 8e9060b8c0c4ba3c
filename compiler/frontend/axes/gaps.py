"""A column with empty cells in a recurrence, whose rows cannot be split.

Its value is that of (if present cell nil), where the test is data.
"""

import numpy as np

from foppl.compiler.frontend.axes.axis import Axis
from foppl.compiler.frontend.axes.gathering import fetched
from foppl.compiler.frontend.axes.roller import ROLLER
from foppl.compiler.frontend.axes.splits import Irregular
from foppl.compiler.graph.alternatives import merge_arms, remembered
from foppl.compiler.graph.cells import Nil
from foppl.compiler.graph.items import Numbers
from foppl.compiler.graph.values import Choice, Value, Vector, is_number
from foppl.compiler.ir.columns import Column, data_column, folded, is_data
from foppl.compiler.ir.nodes import Scalar
from foppl.compiler.ir.ranges import is_index


def fetched_with_gaps(vector: Vector, index: Column) -> Value:
    """The element that each row's data picks."""
    axis = roller.axis if (roller := ROLLER.get()) else None
    if not (axis and axis.takes_gaps and is_index(index, len(vector))):
        return fetched(vector, index)
    is_gap = remembered(vector, "gaps", _gaps)[index.entries.astype(np.intp)]
    if is_gap.all() or not is_gap.any():
        return fetched(vector, index)
    others, first = _filled(index.entries, ~is_gap), int(is_gap.argmax())
    if not (isinstance(others, Column) and is_number(cells := fetched(vector, others))):
        raise Irregular
    axis.gaps.add(axis.rows[first])
    test = data_column(1.0 - is_gap, bool)
    return merge_arms(test, cells, vector[int(index.entries[first])])  # type: ignore[arg-type]


def _gaps(vector: Vector) -> np.ndarray:
    items = vector.items
    if vector.edits or isinstance(items, list):
        return np.array([isinstance(x, Nil) for x in vector])
    is_gap, others = np.zeros(len(items), bool), items.others if type(items) is Numbers else {}
    is_gap[[row for row, x in others.items() if isinstance(x, Nil)]] = True
    return is_gap[vector.start : vector.stop]


def _filled(entries: np.ndarray, is_present: np.ndarray) -> Scalar:
    return data_column(np.where(is_present, entries, entries[is_present.argmax()]))


def present_cells(value: Value, axis: Axis) -> tuple[np.ndarray, Scalar] | None:
    """Of such a value: the rows that have a number, and a column with one of those in the gaps."""
    value = axis.settled(value) if type(value) is Choice else None
    if not (type(value) is Choice and is_data(value.tag) and len(value.cases) == 2):
        return None
    gap, number = sorted(value.cases, key=is_number)
    if not (isinstance(gap, Nil) and is_number(number) and axis.is_of_data(number)):
        return None
    cells = folded(number)
    if not isinstance(cells, Column):
        return None
    is_present = value.tag.entries == value.cases.to_list().index(number)  # type: ignore[attr-defined]
    if not np.isfinite(cells.entries[is_present]).all():
        raise Irregular
    return is_present, _filled(cells.entries, is_present)
