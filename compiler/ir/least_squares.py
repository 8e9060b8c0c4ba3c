"""A sparse weighted least-squares problem whose pattern is fixed, as two routines.

`runtime/jit/least_squares.py` has their native forms. This file does the symbolic factorisation: it
orders the variables, and finds the pattern of the triangular factor and the rotations of each row.

Few variables are in play at any one time, such as the state of a series. So each gets a *slot* that
differs from those of all the variables that it meets, and a row is stored as a short dense vector
of slots. Rotations then need no indexes, and run on whole SIMD registers.
"""

import bisect
import heapq
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from foppl.compiler.ir.calls import Routine

BLOCK = 8  # slots in a SIMD register. A row is padded to whole blocks
BATCH = 32  # rows that are assembled before any of them is rotated

# In operations of a vectorised loop, for a value and its gradient.
ROTATION_WORK, BLOCK_WORK = 80, 8


class SparseRow(NamedTuple):
    """Each number in it is a constant times a *source*, which is an element of the operand.
    Source 0 is 1.
    """

    entries: list[tuple[int, int, float]]  # variable, source, constant; variable n is the offset
    variance_source: int
    variance: float


@dataclass(eq=False, slots=True, repr=False, kw_only=True)
class SparseRoutine(Routine):
    pattern: dict[str, Any]  # the fields of its context

    def __post_init__(self) -> None:
        """It belongs to one model, so it is not registered."""


def factorised(n: int, rows: Sequence[SparseRow], max_work: int) -> tuple[Routine, Routine] | None:
    """Two routines, unless they would take more work than that.

    The first takes (sources, n) to log ∫ exp(-½ Σ row² / variance) but for a constant, and then the
    factor. The second takes (that result, standard normal draws, n) to a draw of the variables.
    """
    neighbours = _minimum_degree(n, rows, max_work // 2)
    if neighbours is None:
        return None
    place = _postorder(neighbours)
    later: list[list[int]] = [[]] * n  # the columns in each row of the factor, past the diagonal
    for variable, others in neighbours.items():
        later[place[variable]] = sorted(map(place.__getitem__, others))
    moved = (
        SparseRow(sorted((place[x], s, c) for x, s, c in own), source, v) for own, source, v in rows
    )
    rows = sorted(moved, key=lambda row: _span(row, n))
    slots, widths = _slots(later)
    rows = [rows[i] for i in _interleaved(rows, later)]
    if not (found := _paths(rows, later, slots, widths, max_work)):
        return None
    paths, work = found
    fields = _factor_fields(later, slots, widths) | _row_fields(rows, paths, slots, max(widths))
    fields["places"] = np.array(place, np.int32)
    size = 1 + n + BLOCK + sum(widths) + max(BATCH, *widths) * max(widths)
    shared: Any = {"context": "sparse_pattern", "pattern": fields, "work": lambda n: 0 * n + work}
    return (
        SparseRoutine("least_squares", operands=1, length=lambda n: 0 * n + size, **shared),
        SparseRoutine(
            "draw_solution", operands=2, length=lambda n: 2 * n, has_adjoint=False, **shared
        ),
    )


def _factor_fields(later: list[list[int]], slots: list[int], widths: list[int]) -> dict[str, Any]:
    columns, width = list(chain.from_iterable(later)), max(widths)
    return {
        "width": width,
        "slots": np.array(slots, np.int32),
        "mask": np.array(np.arange(2 * width) != width, float),
        "factor_starts": _starts(widths),
        "later_starts": _starts(map(len, later)),
        "later": np.array(columns, np.int32),
        "later_slots": np.array([slots[j] for j in columns], np.int32),
    }


def _row_fields(
    rows: Sequence[SparseRow], paths: list[list[int]], slots: list[int], width: int
) -> dict[str, Any]:
    n, lengths = len(slots) - 1, [len(row.entries) for row in rows]
    columns, sources, constants = zip(*(x for row in rows for x in row.entries), strict=True)
    entry_slots = np.array([slots[j] for j in columns], np.int32)
    in_batch = np.repeat(np.arange(len(rows), dtype=np.int32) % BATCH, lengths)
    firsts = [min(_span(row, n)[0], n - 1) for row in rows]  # with no variable, any column will do
    return {
        "rows": len(rows),
        "group_starts": _starts(np.bincount(firsts, minlength=n)),
        "groups": np.argsort(firsts, kind="stable").astype(np.int32),
        "path_starts": _starts(map(len, paths)),
        "paths": np.fromiter(chain.from_iterable(paths), np.int32),
        "starts": _starts(lengths),
        "entry_slots": entry_slots,
        "batch_places": in_batch * width + entry_slots,
        "sources": np.array(sources, np.int32),
        "constants": np.array(constants, float),
        "variance_sources": np.array([row.variance_source for row in rows], np.int32),
        "variances": np.array([row.variance for row in rows], float),
    }


def _starts(lengths: Iterable[int]) -> np.ndarray:
    return np.cumsum([0, *lengths], dtype=np.int32)


def _span(row: SparseRow, n: int) -> tuple[int, int]:
    """Of rows that start together, a short one goes first, or it would meet a long one's fill."""
    variables = [x for x, _, _ in row.entries if x < n] or [n]
    return variables[0], variables[-1]


def _minimum_degree(n: int, rows: Sequence[SparseRow], budget: int) -> dict[int, set[int]] | None:
    """In the order of elimination, each variable with the neighbours that it then has."""
    neighbours: list[set[int]] = [set() for _ in range(n)]
    for clique in {frozenset(x for x, _, _ in row.entries if x < n) for row in rows}:
        if (budget := budget - len(clique) ** 2 // 2) < 0:
            return None
        for x in clique:
            neighbours[x] |= clique
    # Of equals, the one that has waited longest goes first. So a series is taken from both ends.
    heap = sorted((len(own), 0, x) for x, own in enumerate(neighbours))
    later: dict[int, set[int]] = {}
    while heap:
        degree, _, x = heapq.heappop(heap)
        if x in later or degree != len(neighbours[x]):
            continue
        if (budget := budget - degree**2 // 2) < 0:
            return None
        others = later[x] = neighbours[x] - {x}
        for other in others:
            neighbours[other] |= others
            neighbours[other].remove(x)
            heapq.heappush(heap, (len(neighbours[other]), len(later), other))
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


def _interleaved(rows: Sequence[SparseRow], later: list[list[int]]) -> np.ndarray:
    """The order in which to rotate the rows. A rotation waits for the one before it in its branch
    of the tree, so the processor gets through two branches at once in little more time than one.
    """
    n = len(later)
    depths = [0] * n
    for j in reversed(range(n)):
        depths[j] = depths[later[j][0]] + 1 if later[j] else 0
    # The last rows of the first branch go through all its ancestors, so those must be few.
    ends = (j for j in range(n) if later[j][:1] != [j + 1] and depths[j] < n / 16)
    end = min(ends, key=lambda j: abs(j - n / 2))
    count = bisect.bisect(rows, end, key=lambda row: _span(row, n)[0])
    return np.argsort([*range(count), *range(len(rows) - count)], kind="stable")


def _slots(later: list[list[int]]) -> tuple[list[int], list[int]]:
    """The slot of each column, where the offset's is 0, and the width of each row of the factor."""
    slots, widths = [0] * (len(later) + 1), [0] * len(later)
    for j in reversed(range(len(later))):
        taken = sum(1 << slots[k] for k in later[j]) | 1
        taken_now = taken | (taken + 1)  # with the lowest bit that was clear
        slots[j] = (taken_now - taken).bit_length() - 1
        widths[j] = -(-taken_now.bit_length() // BLOCK) * BLOCK
    return slots, widths


def _paths(
    rows: Sequence[SparseRow],
    later: list[list[int]],
    slots: list[int],
    widths: list[int],
    max_work: int,
) -> tuple[list[list[int]], int] | None:
    """For each row, the columns at which it may need a rotation; and the work that all those take.

    A row stops at the first empty row of the factor, unless its entry there happens to be zero.
    """
    bits, n = [1 << slot for slot in slots], len(later)
    filled = [0] * n  # for each row of the factor, a bit for each slot that may not be zero
    is_empty = [True] * n
    paths, work = [], 0
    for row in rows:
        path, has_stopped = [], False
        own = sum({bits[j] for j, _, _ in row.entries if j < n})
        j = row.entries[0][0] if own else n
        while own:
            path.append(j)
            if not has_stopped:
                work += ROTATION_WORK + BLOCK_WORK * widths[j] // BLOCK
                has_stopped, is_empty[j] = is_empty[j], False
            own = filled[j] = (own | filled[j]) & ~bits[j]
            for j in later[j]:  # noqa: B020
                if own & bits[j]:
                    break
        paths.append(path)
        if work > max_work:
            return None
    return paths, work
