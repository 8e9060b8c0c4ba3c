"""A sparse weighted least-squares problem whose pattern is fixed, as two routines.

`runtime/jit/least_squares.py` has their native forms. This file orders the variables, and finds the
pattern of the triangular factor.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from foppl.compiler.ir.calls import Routine

# In operations of a vectorised loop, for a value and its gradient.
ROTATION_WORK, ENTRY_WORK = 100, 10


class Row(NamedTuple):
    """Each number in it is a constant times a *source*, which is an element of the operand.
    Source 0 is 1.
    """

    entries: list[tuple[int, int, float]]  # variable, source, constant; variable n is the offset
    weight_source: int
    weight: float


@dataclass(eq=False, slots=True, repr=False, kw_only=True)
class SparseRoutine(Routine):
    pattern: dict[str, Any]  # the fields of its context

    def __post_init__(self) -> None:
        """It belongs to one model, so it is not registered."""


def factorised(n: int, rows: Sequence[Row], max_work: int) -> tuple[Routine, Routine] | None:
    """Two routines, unless they would take more work than that.

    The first takes (sources, n) to log ∫ exp(-½ Σ weight · row²) but for a constant, and then the
    factor. The second takes (that result, standard normal draws, n) to a draw of the variables.
    """
    later = _minimum_degree(n, rows, max_work // ENTRY_WORK)
    if later is None:
        return None
    place = _postorder(later)
    columns: list[list[int]] = [[]] * n  # of each row of the factor, to the offset
    for variable, others in later.items():
        columns[place[variable]] = [place[variable], *sorted(place[x] for x in others), n]
    moved = (Row(sorted((place[x], s, c) for x, s, c in own), source, w) for own, source, w in rows)
    rows = sorted(moved, key=lambda row: _span(row, n))
    work = _work(rows, columns, max_work)
    if work > max_work:
        return None
    variables, sources, constants = zip(*(x for row in rows for x in row.entries), strict=True)
    pattern = {
        "rows": len(rows),
        "places": np.array(place, np.int32),
        "factor_starts": np.cumsum([0, *map(len, columns)], dtype=np.int32),
        "factor_columns": np.array([x for row in columns for x in row], np.int32),
        "starts": np.cumsum([0, *(len(row.entries) for row in rows)], dtype=np.int32),
        "columns": np.array(variables, np.int32),
        "sources": np.array(sources, np.int32),
        "constants": np.array(constants, float),
        "weight_sources": np.array([row.weight_source for row in rows], np.int32),
        "weights": np.array([row.weight for row in rows], float),
    }
    size = sum(map(len, columns))
    shared: Any = {"context": "sparse_pattern", "pattern": pattern, "work": lambda n: 0 * n + work}
    return (
        SparseRoutine("least_squares", operands=1, length=lambda n: size + n + 2, **shared),
        SparseRoutine(
            "draw_solution", operands=2, length=lambda n: 2 * n + 1, has_adjoint=False, **shared
        ),
    )


def _span(row: Row, n: int) -> tuple[int, int]:
    """Of rows that start together, a short one goes first, or it would meet a long one's fill."""
    variables = [x for x, _, _ in row.entries if x < n] or [n]
    return variables[0], variables[-1]


def _minimum_degree(n: int, rows: Sequence[Row], budget: int) -> dict[int, set[int]] | None:
    """In the order of elimination, each variable with the neighbours that it then has."""
    neighbours: list[set[int]] = [set() for _ in range(n)]
    for clique in {frozenset(x for x, _, _ in row.entries if x < n) for row in rows}:
        if (budget := budget - len(clique) ** 2 // 2) < 0:
            return None
        for x in clique:
            neighbours[x] |= clique
    heap = sorted((len(own), x) for x, own in enumerate(neighbours))
    later: dict[int, set[int]] = {}
    while heap:
        degree, x = heapq.heappop(heap)
        if x in later or degree != len(neighbours[x]):
            continue
        if (budget := budget - degree**2 // 2) < 0:
            return None
        others = later[x] = neighbours[x] - {x}
        for other in others:
            neighbours[other] |= others
            neighbours[other].remove(x)
            heapq.heappush(heap, (len(neighbours[other]), other))
    return later


def _postorder(later: dict[int, set[int]]) -> list[int]:
    """The place of each variable, and of the offset. With the largest subtree of the elimination
    tree first, few rows of the factor are half made at any time, so a row meets few on its way.
    """
    n = len(later)
    turn = {x: turn for turn, x in enumerate(later)}
    children: list[list[int]] = [[] for _ in range(n + 1)]
    sizes, place = [1] * (n + 1), [n] * (n + 1)
    for x, others in later.items():
        parent = min(others, key=turn.__getitem__, default=n)
        children[parent].append(x)
        sizes[parent] += sizes[x]
    for x in (n, *reversed(later)):
        end = place[x]
        for child in sorted(children[x], key=sizes.__getitem__):
            place[child], end = end - 1, end - sizes[child]
    return place


def _work(rows: Sequence[Row], columns: list[list[int]], limit: int) -> int:
    """A row is rotated up the tree, for as long as earlier rows have been there."""
    work, seen = 0, set[int]()
    for row in rows:
        seen.update(x for x, _, _ in row.entries)
        x = row.entries[0][0] if row.entries else len(columns)
        while x < len(columns) and x in seen and work <= limit:
            work += ROTATION_WORK + ENTRY_WORK * len(columns[x])
            x = columns[x][1]
    return work
