"""The native forms of the routines of `compiler/passes/collapsing/counts.py`.

The term for a count N is zᴺ/N! · Π N!/(N - y)! over the observations y. The ratio of one term to
the one before falls as N grows, so the terms are summed outwards from their one peak.
"""

import math
from typing import NamedTuple

from foppl.runtime.jit.primitives import is_given
from foppl.runtime.jit.structs import Doubles, native, routine

NEGLIGIBLE = 1e-17  # of the sum so far
MAX_COUNT = 1e13  # past it, rounding spoils a log factorial
# A wider peak is a smooth bell far from the least count, and every (sd/2)-th term gives its sum
# to within exp(-8π²). A draw from one wider still is even within steps of sd/64.
MAX_SD_TO_SUM, MAX_SD_TO_DRAW = 40.0, 2000.0


class _Series(NamedTuple):
    log_z: float
    root: float  # of z, one for each observation, so that no product overflows near the peak
    counts: Doubles
    visits: int


@native
def _ratio(s: _Series, count: float) -> float:
    above, below = s.root, count - s.counts[0]
    for i in range(1, s.visits):
        above, below = above * s.root * count, below * (count - s.counts[i])
        if below > 1e100:
            above, below = above / below, 1.0
    return float(above / below)


@native
def _log_ratio(s: _Series, count: float, other: float) -> float:
    log = (count - other) * s.log_z + (s.visits - 1) * _log_factorials(count, other)
    for i in range(s.visits):
        log -= _log_factorials(count - s.counts[i], other - s.counts[i])
    return log


@native
def _log_factorials(a: float, b: float) -> float:
    """log(a!/b!)"""
    if not 0 <= a - b < 16:
        return math.lgamma(a + 1.0) - math.lgamma(b + 1.0)
    product = 1.0
    for step in range(int(a - b)):
        product *= a - step
    return math.log(product)


@native
def _peak(s: _Series) -> float:
    low, step = s.counts[0], 1.0
    while low < MAX_COUNT and _ratio(s, low + step) > 1:
        low, step = low + step, 2 * step
    while step > 1:
        step /= 2
        low += step if _ratio(s, low + step) > 1 else 0.0
    return float(low) if low < MAX_COUNT and s.root >= 0 else math.nan


@native
def _sd(s: _Series, peak: float) -> float:
    curvature = 1.0 / (peak + 1.0)
    for i in range(s.visits):
        curvature += 1.0 / (peak + 1.0 - s.counts[i]) - 1.0 / (peak + 1.0)
    return 1.0 / math.sqrt(curvature)


@native
def _walk(s: _Series, peak: float, stride: float, enough: float) -> tuple[float, float, float]:
    """The sum of the terms over that at the peak, their moment about it, and the count at which
    the sum passed `enough`.
    """
    total, moment = 1.0, 0.0
    for step in (-stride, stride):
        count, term = peak, 1.0
        while count + step >= s.counts[0] and term > NEGLIGIBLE * total and total <= enough:
            count += step
            if stride > 1:
                term = math.exp(min(_log_ratio(s, count, peak), 0.0))
            else:
                term = term * _ratio(s, count) if step > 0 else term / _ratio(s, count + 1.0)
            total, moment = total + term, moment + term * (count - peak)
        if total > enough:
            break
    return total, moment, count


@routine
def count_series(_: int, log_z: Doubles, counts: Doubles, result: Doubles, visits: int) -> float:
    s = _Series(log_z[0], math.exp(log_z[0] / visits), counts, visits)
    peak = _peak(s)
    sd = _sd(s, peak)
    stride = sd // 2 if sd > MAX_SD_TO_SUM else 1.0
    total, moment, _count = _walk(s, peak, stride, math.inf)
    result[0] = math.log(total * stride) + (
        0.0 if peak == counts[0] else _log_ratio(s, peak, counts[0])
    )
    result[1] = peak - counts[0] + moment / total
    return 0.0


@routine
def count_series_adjoint(
    _: int,
    log_z: Doubles,
    counts: Doubles,
    result: Doubles,
    log_z_bar: Doubles,
    counts_bar: Doubles,
    result_bar: Doubles,
    visits: int,
) -> float:
    if is_given(log_z_bar):
        log_z_bar[0] += result_bar[0] * result[1]
    return 0.0


@routine
def draw_count(_: int, given: Doubles, counts: Doubles, result: Doubles, visits: int) -> float:
    s = _Series(given[0], math.exp(given[0] / visits), counts, visits)
    peak = _peak(s)
    sd = _sd(s, peak)
    stride = 2 * (sd // 128) + 1 if sd > MAX_SD_TO_DRAW else 1.0
    count = _walk(s, peak, stride, given[1] * _walk(s, peak, stride, math.inf)[0])[2]
    spare = given[1] * 2.0**24 % 1.0  # the digits that had no say in it
    result[0] = count + spare * stride // 1 - stride // 2
    return 0.0
