"""The native forms of the routines of `compiler/passes/collapsing/counts.py`.

`given` starts with log w, a and b. Term 0 of the series is 1, and term j + 1 is term j times
ratios[j] · w · (a + bj).
"""

import math

from foppl.runtime.jit.primitives import is_given
from foppl.runtime.jit.structs import Doubles, native, routine

MAX_TERM = 1e50  # past it, the sums are rescaled


@native
def _sum(
    given: Doubles, ratios: Doubles, n: int, log_enough: float
) -> tuple[float, float, float, int]:
    """The log of the sum, its derivatives by log w and by a, and the last term that it took. It
    stops once it has passed `log_enough`.
    """
    w, a, b, enough = math.exp(given[0]), given[1], given[2], math.exp(log_enough)
    term = total = 1.0
    term_by_a = total_by_a = moment = log_scale = 0.0
    j = 0
    while j < n and total <= enough:
        step, rising = ratios[j] * w, a + b * j
        term, term_by_a = term * (step * rising), term_by_a * (step * rising) + term * step
        j += 1
        total, total_by_a, moment = total + term, total_by_a + term_by_a, moment + j * term
        if term > MAX_TERM:
            log_scale += math.log(term)
            term_by_a, total_by_a, moment = term_by_a / term, total_by_a / term, moment / term
            term, total, enough = 1.0, total / term, math.exp(log_enough - log_scale)
    return log_scale + math.log(total), moment / total, total_by_a / total, j


@routine
def count_series(_: int, given: Doubles, ratios: Doubles, result: Doubles, n: int) -> float:
    result[0], result[1], result[2], _last = _sum(given, ratios, n, math.inf)
    return 0.0


@routine
def count_series_adjoint(
    _: int, given: Doubles, ratios: Doubles, result: Doubles,
    given_bar: Doubles, ratios_bar: Doubles, result_bar: Doubles, n: int,
) -> float:  # fmt: skip
    if is_given(given_bar):
        given_bar[0] += result_bar[0] * result[1]
        given_bar[1] += result_bar[0] * result[2]
    return 0.0


@routine
def draw_term(_: int, given: Doubles, ratios: Doubles, result: Doubles, n: int) -> float:
    result[0] = _sum(given, ratios, n, given[3])[3]
    return 0.0
