"""The native forms of `compiler/ir/least_squares.py`.

The rows are rotated into RᵀE⁻¹R, with R unit upper triangular and E diagonal, by Givens rotations
without square roots (Gentleman 1973). Unlike a Cholesky factor of the precision, that stays
accurate when one sd is 10⁻¹² of another. Eⱼ is the variance of variable j given the later ones.
The offset is column n.
"""

import math
from typing import Any, NamedTuple

from foppl.compiler.ir.least_squares import BATCH, BLOCK
from foppl.runtime.jit.primitives import aligned, is_given, load, shift, store
from foppl.runtime.jit.structs import Doubles, Integers32, Struct, native, routine

MAX_VARIANCE = 1e200  # an entry that says no more about its variable counts as zero


class Pattern(Struct):
    """Lists of lists are flat, and an array whose name ends in `starts` says where each begins."""

    rows: int
    width: int  # of the widest row of R
    places: Integers32  # the column of each variable
    slots: Integers32  # of each column
    mask: Doubles  # ones, with a zero at `width`
    # For each row of R: where its slots are stored, and the columns that it has past the diagonal.
    factor_starts: Integers32
    later_starts: Integers32
    later: Integers32
    later_slots: Integers32
    # For each column: the rows of the problem whose first entry is there.
    group_starts: Integers32
    groups: Integers32
    # For each row of the problem: the rows of R that it may meet, its entries and its variance.
    path_starts: Integers32
    paths: Integers32
    starts: Integers32
    entry_slots: Integers32
    batch_places: Integers32  # of each entry, among the slots of a batch of rows
    sources: Integers32
    constants: Doubles
    variance_sources: Integers32
    variances: Doubles


class PatternFields(NamedTuple):
    fields: dict[str, Any]

    def record(self) -> Pattern:
        return Pattern(**self.fields)


@native
def _parts(p: Pattern, result: Doubles, n: int) -> tuple[Doubles, Doubles, Doubles]:
    """After its value, a result holds E, R without its diagonal, and room to work in."""
    factor = aligned(shift(result, 1 + n))
    return shift(result, 1), factor, shift(factor, p.factor_starts[n])


@native
def _rotate(
    p: Pattern, i: int, row: Doubles, variance: float, spreads: Doubles, factor: Doubles
) -> float:
    """Takes row i into E and R, and leaves it all zeros. Gives its squared residual."""
    starts, slots, paths, mask = p.factor_starts, p.slots, p.paths, shift(p.mask, p.width)
    for step in range(p.path_starts[i], p.path_starts[i + 1]):
        j = paths[step]
        own, width = shift(factor, starts[j]), starts[j + 1] - starts[j]
        x, others, spread = row[slots[j]], shift(mask, -slots[j]), spreads[j]
        if spread < math.inf:
            after = variance + x * x * spread
            inverse = 1.0 / after
            cosine, sine = variance * inverse, x * spread * inverse
            spreads[j], variance = spread * inverse * variance, after
            at = 0
            while at < width:
                entries, before = load(others, at) * load(row, at), load(own, at)
                store(row, at, entries - x * before)
                store(own, at, cosine * before + sine * entries)
                at += BLOCK
        elif variance < MAX_VARIANCE * x * x:
            inverse = 1.0 / x
            spreads[j] = variance * inverse * inverse
            at = 0
            while at < width:
                entries = load(others, at) * load(row, at)
                store(own, at, inverse * entries)
                store(row, at, 0.0 * entries)
                at += BLOCK
            return 0.0
        else:
            row[slots[j]] *= 0.0
    residual, row[0] = row[0], 0.0
    return float(residual * residual / variance)


@routine
def least_squares(p: Pattern, sources: Doubles, result: Doubles, n: int) -> float:
    spreads, factor, rows = _parts(p, result, n)
    width, squares = p.width, 0.0
    for j in range(n):
        spreads[j] = math.inf
    for at in range(BATCH * width):
        rows[at] = 0.0
    # A load of a block would have to wait for stores of single numbers that came just before it.
    for first in range(0, p.rows, BATCH):
        stop = min(first + BATCH, p.rows)
        for at in range(p.starts[first], p.starts[stop]):
            rows[p.batch_places[at]] += p.constants[at] * sources[p.sources[at]]
        for i in range(first, stop):
            variance = p.variances[i] * sources[p.variance_sources[i]]
            squares += _rotate(p, i, shift(rows, (i - first) * width), variance, spreads, factor)
    logs, product = 0.0, 1.0
    for j in range(n):
        if not 1e-100 < product < 1e100:
            logs, product = logs + math.log(product), 1.0
        product *= spreads[j]
    value = 0.5 * (logs + math.log(product) - squares)
    result[0] = value if value < math.inf else math.nan
    return 0.0


@native
def _enter(p: Pattern, front: Doubles, moments: Doubles, j: int, first: int, stop: int) -> None:
    """Copies into the front column j's mean, variance, and covariances with some later columns."""
    own, slot, width = shift(moments, p.factor_starts[j]), p.slots[j], p.width
    front[slot * width], front[slot * width + slot], later_slots = own[0], own[slot], p.later_slots
    for at in range(first, stop):
        other = later_slots[at]
        front[slot * width + other] = front[other * width + slot] = own[other]


@native
def _invert(
    p: Pattern, factor: Doubles, spread: float, moments: Doubles, front: Doubles, j: int
) -> None:
    """One step of Takahashi's equations for the covariance, on the pattern of R.

    The front has a row and a column for each slot. It is left with the covariance of the variables
    in row j of R, and with their means in the offset's column.
    """
    first, stop, start = p.later_starts[j], p.later_starts[j + 1], p.factor_starts[j]
    if first < stop and p.later[first] != j + 1:  # another branch of the tree has used the slots
        for at in range(first, stop):
            _enter(p, front, moments, p.later[at], at + 1, stop)
    own, found, slots, width = shift(factor, start), shift(moments, start), p.later_slots, p.width
    block = 0
    while block < p.factor_starts[j + 1] - start:
        total = load(found, block)
        for at in range(first, stop):
            total = total - own[slots[at]] * load(front, slots[at] * width + block)
        store(found, block, total)
        block += BLOCK
    for at in range(first, stop):
        spread -= own[slots[at]] * found[slots[at]]
    found[0], found[p.slots[j]] = found[0] - own[0], spread
    _enter(p, front, moments, j, first, stop)


@native
def _row_adjoint(
    p: Pattern, i: int, sources: Doubles, sources_bar: Doubles, seed: float,
    front: Doubles, width: int, product: Doubles,
) -> None:  # fmt: skip
    """The derivative of the integral is the posterior mean of that of its exponent."""
    first, stop, source = p.starts[i], p.starts[i + 1], p.variance_sources[i]
    slots, constants, own_sources, step = p.entry_slots, p.constants, p.sources, p.width
    # The row times the front: its mean, and then its covariance with each variable.
    block = 0
    while block < width:
        total = 0.0 * load(p.mask, 0)
        for at in range(first, stop):
            entry = constants[at] * sources[own_sources[at]]
            total = total + entry * load(front, slots[at] * step + block)
        store(product, block, total)
        block += BLOCK
    weight, residual, squares = 1.0 / (p.variances[i] * sources[source]), product[0], 0.0
    for at in range(first, stop):
        covariance = product[slots[at]] if slots[at] else 0.0
        squares += constants[at] * sources[own_sources[at]] * covariance
        if own_sources[at]:
            moment = covariance + residual * front[slots[at] * step]
            sources_bar[own_sources[at]] -= seed * weight * constants[at] * moment
    squares = weight * (squares + residual * residual)
    sources_bar[source] += 0.5 * seed * squares * weight * p.variances[i]


@routine
def least_squares_adjoint(
    p: Pattern, sources: Doubles, result: Doubles, sources_bar: Doubles, result_bar: Doubles, n: int
) -> float:
    """It works in the result's adjoint, which past the value starts as zeros."""
    if not is_given(sources_bar):
        return 0.0
    spreads, factor, room = _parts(p, result, n)
    _, moments, front = _parts(p, result_bar, n)
    front[0] = 1.0
    for j in range(n - 1, -1, -1):
        _invert(p, factor, spreads[j], moments, front, j)
        width = p.factor_starts[j + 1] - p.factor_starts[j]
        for at in range(p.group_starts[j], p.group_starts[j + 1]):
            _row_adjoint(p, p.groups[at], sources, sources_bar, result_bar[0], front, width, room)
    return 0.0


@routine
def draw_solution(p: Pattern, factored: Doubles, noise: Doubles, result: Doubles, n: int) -> float:
    spreads, factor, _ = _parts(p, factored, n)
    x, later, slots = shift(result, n), p.later, p.later_slots
    for j in range(n - 1, -1, -1):
        own = shift(factor, p.factor_starts[j])
        value = noise[j] * math.sqrt(spreads[j]) - own[0]
        for at in range(p.later_starts[j + 1] - 1, p.later_starts[j] - 1, -1):
            value -= own[slots[at]] * x[later[at]]
        x[j] = value
    for variable in range(n):
        result[variable] = x[p.places[variable]]
    return 0.0
