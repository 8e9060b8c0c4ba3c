"""The incomplete beta and gamma functions, and their inverses.

All are about the ratio (A/a) / (B/b), where A and B are gamma draws of shapes a and b. `w` is a
value of its log, and `t` is the log odds that it is smaller, from which both tails can be had.
Then I_x(a, b) has x/y = exp(w) a/b with y = 1 - x, and P(a, z) has z = exp(w) a and b = HUGE_SHAPE.

The runtime compiles these same functions, so they use only arithmetic and the math module.
"""

import math

HUGE_SHAPE = 1e150

# At the centre the fraction needs about 9 ∛variance terms. Past this variance a series takes over.
_MAX_VARIANCE = 1e10
_MAX_TERMS = 30_000
_MAX_NEWTON_STEPS = 100
_MAX_BISECTIONS = 2000  # enough to double up to any double, and to halve back


def _hazard(a: float, b: float, x: float, y: float, slope: float) -> float:
    """The density of `w` over its lower tail: the even part of the continued fraction for
    I_x(a, b), as DiDonato and Morris arrange it, summed by Steed's method.
    """
    variance = (a + b) * x * y
    if variance > _MAX_VARIANCE and slope * slope < variance:
        # Watson's expansion: a half normal's moments, and one term for the skew.
        width = 1.0 / math.sqrt(variance)
        moment, next_moment, power, area, k = math.sqrt(0.5 * math.pi), 1.0, width, 0.0, 1.0
        while k < 32.0:
            area += power * (moment + (y - x) * width * (k + 1.0) / 6.0 * next_moment)
            moment, next_moment, power = next_moment, k * moment, -power * slope * width / k
            k += 1.0
        return 1.0 / area
    before = 1.0 / (a + 1.0)
    value, ratio, carry, m = a * before * (slope + 1.0), 0.0, 1.0, 1.0
    while m < _MAX_TERMS and abs(carry) > 0:
        after = 1.0 / (a + (2.0 * m + 1.0))
        shared = m * ((b - m) * x) * before
        numerator = shared * ((a + (m - 1.0)) * before) * ((a + b + (m - 1.0)) * x)
        denominator = m + shared + (a + m) * after * (slope + 1.0 + m * (1.0 + y))
        ratio = 1.0 / (denominator + numerator * ratio)
        change = numerator * ratio * carry
        if value + change == value:
            break
        value, carry, before, m = value + change, -ratio * change, after, m + 1.0
    return value


def _stirling_error(a: float) -> float:
    if a < 15.0:
        return math.lgamma(a) - (a - 0.5) * math.log(a) + a - 0.5 * math.log(2.0 * math.pi)
    r = 1.0 / (a * a)
    return (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / a


def _log_odds_and_slope(a: float, b: float, w: float) -> tuple[float, float]:
    if not (a > 0 and b > 0 and a + b < math.inf):
        return math.nan, math.nan
    if not abs(w) < math.inf:
        return w, 0.0
    side = 1.0
    if w > 0:
        a, b, w, side = b, a, -w, -1.0
    part = a * math.exp(w)
    x, y = part / (part + b), b / (part + b)
    slope = -a * y * math.expm1(w)  # ay - bx, that of the log density
    # Loader's saddle-point form of the density has no large terms that cancel.
    log_y_gain = math.log1p(slope / b)
    log_x_gain = math.log1p(-slope / a) if slope < 0.5 * a else w + log_y_gain
    errors = _stirling_error(a + b) - _stirling_error(a) - _stirling_error(b)
    log_peak = errors - 0.5 * math.log(2.0 * math.pi * (1.0 / a + 1.0 / b))
    log_density = a * log_x_gain + b * log_y_gain + log_peak
    if slope < (a - b) / (a + b + 2.0):  # the other tail's fraction converges sooner
        a, b, x, y, slope, side = b, a, y, x, -slope, -side
    hazard = _hazard(a, b, x, y, slope)
    log_tail = log_density - math.log(hazard)
    rest = -math.expm1(log_tail)
    rest = 1e-16 if rest < 1e-16 else rest
    return side * (log_tail - math.log(rest)), hazard / rest


def ratio_log_odds(a: float, b: float, w: float) -> float:
    return _log_odds_and_slope(a, b, w)[0]


def ratio_slope(a: float, b: float, w: float) -> float:
    """dt/dw."""
    return _log_odds_and_slope(a, b, w)[1]


def ratio_quantile(a: float, b: float, t: float) -> float:
    """The `w` that gives `t`. Newton's method works on asinh t, which tames the steepest tails."""
    if not abs(t) < math.inf:
        return t
    below, above, w = -math.inf, math.inf, 0.0
    for _ in range(_MAX_NEWTON_STEPS):
        reached, slope = _log_odds_and_slope(a, b, w)
        excess = math.asinh(reached) - math.asinh(t)
        below, above = (below, w) if excess > 0 else (w, above)
        w -= excess * math.hypot(1.0, reached) / slope
        if not abs(excess) > 1e-9:
            break
        if not below < w < above:
            w = 0.5 * (below + above)
    return w


def count_quantile(size: float, shrink: float, log_odds: float, t: float) -> float:
    """The least count k whose CDF has log odds `t` or more, where that CDF is the upper tail at
    log(x/y) = `log_odds` for the shapes k + 1 and `size` - `shrink` k.
    """
    below, above = -1.0, size if shrink else 1e300
    for _ in range(_MAX_BISECTIONS):
        k = 2.0 * below + 2.0
        k = k if k < above else below + (above - below) // 2.0
        if not below < k < above:
            break
        b = size - shrink * k
        reached = -_log_odds_and_slope(k + 1.0, b, log_odds + math.log(b / (k + 1.0)))[0]
        if math.isnan(reached - t):
            return math.nan
        below, above = (k, above) if reached < t else (below, k)
    return above


HELPERS = (_hazard, _stirling_error, _log_odds_and_slope)
ENTRIES = (ratio_log_odds, ratio_slope, ratio_quantile, count_quantile)
