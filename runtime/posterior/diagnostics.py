"""Moments, quantiles, R-hat and effective sample sizes of chains.

They follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), arXiv:1903.08008. The
autocorrelations are summed lag by lag, since a chain that mixes needs only a handful of them.
"""

import math

from foppl.runtime.jit.primitives import shift
from foppl.runtime.jit.structs import Doubles, Integers, Struct, native, native_sum, routine
from foppl.runtime.jit.vectors import inner

FIELDS = ("mean", "sd", "q2.5", "q50", "q97.5", "mcse", "ess_bulk", "ess_tail", "r_hat")
MEAN, SD, LOW, MEDIAN, HIGH, MCSE, ESS_BULK, ESS_TAIL, R_HAT, WIDTH = range(len(FIELDS) + 1)
MIN_DRAWS = 4
EVERY_LAG_UP_TO = 2048  # beyond, the lags thin out, or a stuck chain would cost its length squared


class Diagnosis(Struct):
    """Each chain is split in two halves, which leave out the middle draw of an odd length."""

    chains: int
    length: int
    places: Integers  # of each draw among the halves, or -1
    normal_scores: Doubles  # for the ranks 1, 1½, 2, … among the halves
    ordered: Doubles  # the halves' values, rising
    sources: Integers  # and their places
    folded: Doubles
    folded_sources: Integers
    series: Doubles
    within: float  # of the series last centred: the mean of the halves' variances
    pooled: float  # and the estimate of the variance that allows for their differences


@native_sum
def _centre(values: Doubles, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += values[i]
    mean = total / size
    for i in range(size):
        values[i] -= mean
    return mean


@native
def _r_hat(state: Diagnosis) -> float:
    """It also centres each half of the series."""
    count, half = 2 * state.chains, state.length // 2
    mean = squares = 0.0
    for i in range(count):
        offset = _centre(shift(state.series, i * half), half) - mean
        mean += offset / (i + 1)
        squares += offset * offset * i / (i + 1)
    variance = inner(state.series, state.series, count * half) / (count * half)
    state.within, state.pooled = variance * half / (half - 1), variance + squares / (count - 1)
    return math.sqrt(state.pooled / state.within)


@native
def _correlation(state: Diagnosis, lag: int) -> float:
    count, half = 2 * state.chains, state.length // 2
    total = 0.0
    for i in range(count if lag else 0):
        total += inner(
            shift(state.series, i * half), shift(state.series, i * half + lag), half - lag
        )
    return 1.0 - (state.within - total / (count * half)) / state.pooled if lag else 1.0


@native
def _effective_size(state: Diagnosis) -> float:
    """Of the centred series, by Geyer's initial monotone sequence."""
    half = state.length // 2
    size, lag, tau, least = 2 * state.chains * half, 0, -1.0, math.inf
    if not state.pooled > 0:
        return math.nan
    while True:
        even = _correlation(state, lag)
        pair = even + _correlation(state, lag + 1)
        if not pair > 0 or lag + 5 > half:
            tau += even if even > 0 or pair >= 0 else 0.0
            return size / max(tau, 1 / math.log10(size))
        pairs = min(1 + lag // EVERY_LAG_UP_TO * 64, (half - 3 - lag) // 2)
        least = min(least, pair)
        tau += 2 * least * pairs
        lag += 2 * pairs


@native
def _rank_normalise(state: Diagnosis, ordered: Doubles, sources: Integers, size: int) -> None:
    series, start = state.series, 0
    while start < size:
        stop = start + 1
        while stop < size and ordered[stop] == ordered[start]:
            stop += 1
        score = state.normal_scores[start + stop - 1]
        for i in range(start, stop):
            series[sources[i]] = score
        start = stop


@native
def _fold(state: Diagnosis, size: int) -> None:
    """The distances from the median, rising: a merge of the two sides."""
    ordered, below, above = state.ordered, size // 2 - 1, size // 2
    median = 0.5 * (ordered[below] + ordered[above])
    for i in range(size):
        down = median - ordered[below] if below >= 0 else math.inf
        up = ordered[above] - median if above < size else math.inf
        goes_up = below < 0 or up < down
        state.folded[i] = up if goes_up else down
        state.folded_sources[i] = state.sources[above if goes_up else below]
        above += goes_up
        below -= not goes_up


@native
def _quantile(values: Doubles, order: Integers, size: int, share: float) -> float:
    position = share * (size - 1)
    low: float = values[order[int(position)]]
    high: float = values[order[min(int(position) + 1, size - 1)]]
    return low if low == high else low + (high - low) * (position - int(position))


@native
def _tail_size(state: Diagnosis, cut: float, size: int) -> float:
    for i in range(size):
        state.series[state.sources[i]] = state.ordered[i] <= cut
    _r_hat(state)
    return _effective_size(state)


@native
def _diagnose(state: Diagnosis, values: Doubles, order: Integers, row: Doubles) -> None:
    draws, size = state.chains * state.length, 0
    for i in range(draws):
        if state.places[order[i]] >= 0:
            state.ordered[size], state.sources[size] = values[order[i]], state.places[order[i]]
            state.series[state.sources[size]] = state.ordered[size] - row[MEDIAN]
            size += 1
    _r_hat(state)
    row[MCSE] = row[SD] / math.sqrt(_effective_size(state))
    low = _tail_size(state, _quantile(values, order, draws, 0.05), size)
    high = _tail_size(state, _quantile(values, order, draws, 0.95), size)
    row[ESS_TAIL] = high if high < low or math.isnan(low) else low
    _rank_normalise(state, state.ordered, state.sources, size)
    row[R_HAT] = _r_hat(state)
    row[ESS_BULK] = _effective_size(state)
    _fold(state, size)
    _rank_normalise(state, state.folded, state.folded_sources, size)
    folded = _r_hat(state)
    if folded > row[R_HAT] and state.folded[0] < state.folded[size - 1]:
        row[R_HAT] = folded


@routine
def describe(
    state: Diagnosis, values: Doubles, orders: Integers, count: int, rows: Doubles
) -> None:
    """Fill a row of FIELDS for each quantity. `orders` sorts each one's draws; none may be NaN.

    What a quantity has too few draws for, or does not vary enough for, is left as it was.
    """
    size = state.chains * state.length
    for quantity in range(count):
        draws, order = shift(values, quantity * size), shift(orders, quantity * size)
        row = shift(rows, quantity * WIDTH)
        row[LOW], row[HIGH] = (
            _quantile(draws, order, size, 0.025),
            _quantile(draws, order, size, 0.975),
        )
        row[MEAN] = row[MEDIAN] = _quantile(draws, order, size, 0.5)
        row[SD] = 0.0
        if draws[order[0]] < draws[order[size - 1]]:
            for i in range(size):
                state.series[i] = draws[i]
            row[MEAN] = _centre(state.series, size)
            row[SD] = math.sqrt(inner(state.series, state.series, size) / (size - 1))
            if state.length >= MIN_DRAWS:
                _diagnose(state, draws, order, row)
