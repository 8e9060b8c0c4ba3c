"""Adaptive steps for a system of ordinary differential equations, stiff or not.

Python runs this for constants, and numba compiles it for kernels, so it only indexes flat arrays.
The state is n numbers, and may be followed by columns of n sensitivities.

`slope(system, t, state, size, out)` writes the derivatives of the first `size` numbers. It gives
the *regime*: a number that changes wherever the right-hand side may jump. It also writes the
solver's `switches`: each quantity that decides a jump, and then its distance from that.
"""

import math
from typing import Any, NamedTuple

TOLERANCE = 1e-8  # of each step, relative to each component
FADED = 1e-6  # of its peak: below that, a component's error is absolute
# But it may grow back, as an epidemic does, so one that has never changed sign keeps some digits.
# That may take only so many steps, since what is left of it may be nothing but rounding.
FADED_TOLERANCE, MAX_FADED_STEPS = 1e-4, 5000
UNDERFLOW = 1e-280
# Of the largest peak. Where rounding the time moves the state by more, the solve is at a pole.
MAX_TIME_ERROR = 1e-4
ROUNDING = 2.0**-52
MAX_STEPS = 50_000  # in all, besides `STEPS_A_TIME` for each time that is asked for
STEPS_A_TIME = 50
BISECTIONS = 30  # to find where the regime changes
# Where in a step the switches are compared with their chord: irrational, so as to fit no period.
_PROBES = (2**0.5 - 1.2, 5**0.5 - 1.75, 3**0.5 - 0.95)
MAX_BEND = 1 / 16  # a parabola cannot cross twice until it bends four times as much

# A stiff step costs about as much as `STIFF_COST` explicit ones. One of twice that length is tried
# after each `STEPS_TO_A_TRIAL` explicit steps, and the method is kept while it is the cheaper.
STIFF_COST = 4.0
STEPS_TO_A_TRIAL = 50
ORDER = 6  # of the stiff method

# Dormand and Prince (1980). Row i of A has i entries, and its last row gives the new state.
_C = (0.0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1.0, 1.0)
_A = (
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0.0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
_ERROR = (71 / 57600, 0.0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
STAGES = len(_C)

# What `progress` holds.
PROGRESS = 8
_TIME, _STEP, _REGIME, _STEPS_LEFT = range(4)
_EXPLICIT_STEPS, _FADED_STEPS, _MIN_STIFF_STEP, _TIME_ERROR = range(4, PROGRESS)


class Solver(NamedTuple):
    n: int
    size: int  # of the state
    m: int  # the length of `switches`
    tolerance: float
    state: Any
    trial: Any  # the state after the step that is being tried
    rate: Any  # the derivative of `state`
    trial_rate: Any
    error: Any
    stages: Any  # `STAGES` states
    peaks: Any  # n
    signs: Any  # n: the sign that each has had so far, or NaN if it has had both
    pivots: Any  # n
    jacobian: Any  # n × n
    factors: Any  # n × n
    progress: Any
    switches: Any
    ends: Any  # `switches` at the start of a step, and at its end


def _combine(s: Solver, weights: Any, h: float, i: int) -> float:
    total = 0.0
    for j, weight in enumerate(weights):
        total += weight * s.stages[j * s.size + i]
    return h * total


def _stage(s: Solver, slope: Any, system: Any, t: float, h: float, weights: Any) -> float:
    """From as many slopes as there are weights, of which the last is in `trial_rate`."""
    for i in range(s.size):
        s.stages[(len(weights) - 1) * s.size + i] = s.trial_rate[i]
        s.trial[i] = s.state[i] + _combine(s, weights, h, i)
    regime: float = slope(system, t + _C[len(weights)] * h, s.trial, s.size, s.trial_rate)
    return regime


def _explicit_step(s: Solver, slope: Any, system: Any, t: float, h: float) -> float:
    """The stages are written out, so that each is compiled with its weights as constants."""
    for i in range(s.size):
        s.trial_rate[i] = s.rate[i]
    _stage(s, slope, system, t, h, _A[0])
    _stage(s, slope, system, t, h, _A[1])
    _stage(s, slope, system, t, h, _A[2])
    _stage(s, slope, system, t, h, _A[3])
    _stage(s, slope, system, t, h, _A[4])
    regime = _stage(s, slope, system, t, h, _A[5])
    for i in range(s.size):
        s.stages[(STAGES - 1) * s.size + i] = s.trial_rate[i]
        s.error[i] = _combine(s, _ERROR, h, i)
    return regime


def _stiff_step(s: Solver, slope: Any, system: Any, t: float, h: float) -> float:
    """Extrapolation of the linearly implicit Euler method (Hairer and Wanner 1996, IV.9).

    Its order needs no exact Jacobian, so that of the state serves each column of sensitivities too.
    """
    size = s.size
    _differentiate(s, slope, system, t)
    for row in range(ORDER):
        short = h / (row + 1)
        _factor(s, short)
        for i in range(size):
            s.trial[i] = s.state[i]
        for step in range(row + 1):
            slope(system, t + (step + 1) * short, s.trial, size, s.trial_rate)
            for first in range(0, size, s.n):
                _solve(s, s.trial_rate, first)
            for i in range(size):
                s.trial[i] += short * s.trial_rate[i]
        for i in range(size):
            value = s.trial[i]
            for column in range(row):
                s.error[i] = (value - s.stages[column * size + i]) * (row - column) / (column + 1)
                s.stages[column * size + i] = value
                value += s.error[i]
            s.stages[row * size + i] = s.trial[i] = value
    regime: float = slope(system, t + h, s.trial, size, s.trial_rate)
    return regime


def _differentiate(s: Solver, slope: Any, system: Any, t: float) -> None:
    """By differences, on the side where the regime stays."""
    n, largest = s.n, _largest(s.peaks, s.n)
    for j in range(n):
        s.trial[j] = s.state[j]
    for j in range(n):
        least = 0.0 if s.signs[j] * s.state[j] > 0 else FADED * (s.peaks[j] or largest or 1.0)
        gap = max(math.sqrt(ROUNDING) * max(abs(s.state[j]), least), 1e-300)
        s.trial[j] = s.state[j] + gap
        if slope(system, t, s.trial, n, s.trial_rate) != s.progress[_REGIME]:
            gap = -gap
            s.trial[j] = s.state[j] + gap
            slope(system, t, s.trial, n, s.trial_rate)
        s.trial[j] = s.state[j]
        for i in range(n):
            s.jacobian[i * n + j] = (s.trial_rate[i] - s.rate[i]) / gap


def _factor(s: Solver, h: float) -> None:
    """I - hJ, by Gaussian elimination with partial pivoting."""
    n, a = s.n, s.factors
    for i in range(n * n):
        a[i] = -h * s.jacobian[i]
    for i in range(n):
        a[i * n + i] += 1.0
    for k in range(n):
        pivot = k
        for i in range(k + 1, n):
            if abs(a[i * n + k]) > abs(a[pivot * n + k]):
                pivot = i
        s.pivots[k] = pivot
        for j in range(k, n):
            a[k * n + j], a[pivot * n + j] = a[pivot * n + j], a[k * n + j]
        a[k * n + k] = 1.0 / (a[k * n + k] or math.nan)
        for i in range(k + 1, n):
            a[i * n + k] *= a[k * n + k]
            for j in range(k + 1, n if a[i * n + k] else 0):
                a[i * n + j] -= a[i * n + k] * a[k * n + j]


def _solve(s: Solver, x: Any, first: int) -> None:
    n, a = s.n, s.factors
    for k in range(n):
        pivot = first + int(s.pivots[k])
        x[first + k], x[pivot] = x[pivot], x[first + k]
        for i in range(k + 1, n):
            x[first + i] -= a[i * n + k] * x[first + k]
    for i in range(n - 1, -1, -1):
        rest = x[first + i]
        for j in range(i + 1, n):
            rest -= a[i * n + j] * x[first + j]
        x[first + i] = rest * a[i * n + i]


def _largest(x: Any, n: int) -> float:
    largest = 0.0
    for i in range(n):
        largest = max(largest, abs(x[i]))
    return largest


def _relative_error(s: Solver, tick: float) -> float:
    """At most 1 if the step will do, whatever the units. It is infinite for a fault.

    What comes of rounding the largest component, or the time to a `tick`, is no error.
    """
    noise, worst = ROUNDING * max(_largest(s.peaks, s.n), _largest(s.trial, s.n)) + 1e-300, 0.0
    for i in range(s.n):
        scale = max(abs(s.state[i]), abs(s.trial[i]), FADED * s.peaks[i])
        for j in range(i, s.size, s.n):
            if not abs(s.error[j]) + abs(s.trial[j]) + abs(s.trial_rate[j]) < math.inf:
                return math.inf
            allowed = s.tolerance * max(scale, abs(s.state[j]), abs(s.trial[j])) + noise
            allowed += tick * abs(s.trial_rate[j] - s.rate[j])
            worst = max(worst, abs(s.error[j]) / allowed)
    return worst


def _faded_error(s: Solver, tick: float) -> float:
    """The same for the components that have kept their sign, however small they are now."""
    worst = 0.0
    for i in range(s.n):
        if s.signs[i] * s.state[i] > 0:
            allowed = FADED_TOLERANCE * abs(s.trial[i]) + tick * abs(s.trial_rate[i] - s.rate[i])
            worst = max(worst, abs(s.error[i]) / (allowed + 1e-300))
    return worst


def _acceleration(s: Solver) -> float:
    """The most that a step has added to the size of a rate."""
    largest = 0.0
    for i in range(s.n):
        largest = max(largest, abs(s.trial_rate[i]) - abs(s.rate[i]))
    return largest


def _probe(s: Solver, slope: Any, system: Any, t: float, h: float, x: float) -> None:
    """Set the switches at the share x of a step, by Hermite interpolation."""
    for i in range(s.n):
        change = s.trial[i] - s.state[i]
        bend = (1 - x) * (h * s.rate[i] - change) - x * (h * s.trial_rate[i] - change)
        s.error[i] = s.state[i] + x * change + x * (1 - x) * bend
    slope(system, t + x * h, s.error, s.n, s.stages)


def _switch_error(s: Solver, slope: Any, system: Any, t: float, h: float) -> float:
    """At most 1 if no switch can have flipped and flipped back in the step: each is nearly
    straight, or far from its jump. It grows as h⁵, like the error of the state.
    """
    for end in range(2):
        _probe(s, slope, system, t, h, float(end))
        for i in range(s.m):
            s.ends[end * s.m + i] = s.switches[i]
    worst = 0.0
    for x in _PROBES:
        _probe(s, slope, system, t, h, x)
        for i in range(0, s.m, 2):
            change, distance = s.ends[s.m + i] - s.ends[i], min(s.ends[i + 1], s.ends[s.m + i + 1])
            allowed = MAX_BEND * max(abs(change), distance) + UNDERFLOW
            ratio = abs(s.switches[i] - s.ends[i] - x * change) / allowed
            worst = min(ratio, 100.0) if ratio > worst else worst  # which passes over a fault
    return float(worst**2.5)


def _is_in_regime(s: Solver, slope: Any, system: Any, t: float, h: float) -> bool:
    for i in range(s.n):
        s.trial[i] = s.state[i] + h * s.rate[i]
    return bool(slope(system, t + h, s.trial, s.n, s.trial_rate) == s.progress[_REGIME])


def _step_to_jump(s: Solver, slope: Any, system: Any, t: float, h: float) -> float:
    """A step that ends just before the regime changes, going by the tangent."""
    if _is_in_regime(s, slope, system, t, h):
        return h / 2
    before = 0.0
    for _ in range(BISECTIONS):
        h /= 2
        if _is_in_regime(s, slope, system, t, before + h):
            before += h
    return before or h


def start(s: Solver, slope: Any, system: Any, times: Any, count: int) -> bool:
    """From the `state` at the first time. False if the times go back, or anything is a fault."""
    for i in range(count):
        if not (abs(times[i]) < math.inf and times[i] >= times[max(i - 1, 0)]):
            return False
    # Steps grow from a short one, since a long one might span whole periods of a switch.
    step = max((times[count - 1] - times[0]) / (1e6 if s.m else 100), 64 * ROUNDING * abs(times[0]))
    s.progress[_TIME], s.progress[_STEP] = times[0], step
    s.progress[_STEPS_LEFT] = MAX_STEPS + STEPS_A_TIME * count
    s.progress[_EXPLICIT_STEPS] = s.progress[_FADED_STEPS] = 0.0
    s.progress[_MIN_STIFF_STEP] = s.progress[_TIME_ERROR] = 0.0
    s.progress[_REGIME] = slope(system, times[0], s.state, s.size, s.rate)
    for i in range(s.n):
        s.peaks[i], s.signs[i] = abs(s.state[i]), _sign(s.state[i])
        if not s.peaks[i] + abs(s.rate[i]) < math.inf:
            return False
    return True


def _sign(x: float) -> float:
    return math.copysign(1.0, x) if x else 0.0


def _is_spent(s: Solver, i: int, tick: float) -> bool:
    """Whether a component that has kept its sign is as good as zero: it underflows, or has passed
    zero by less than its error, or will reach it too soon for steps to follow.
    """
    x, rate = s.signs[i] * s.state[i], s.signs[i] * s.rate[i]
    is_tiny = 0 < abs(x) < s.tolerance * FADED * s.peaks[i]
    is_over = x < 0 or x < -rate * tick / FADED_TOLERANCE
    return bool(0 < abs(x) < UNDERFLOW or (is_tiny and is_over))


def _accept(s: Solver, slope: Any, system: Any, t: float, tick: float, regime: float) -> None:
    has_changed = False
    for i in range(s.size):
        s.state[i], s.rate[i] = s.trial[i], s.trial_rate[i]
    for i in range(s.n):
        if _is_spent(s, i, tick):
            s.state[i], has_changed = 0.0, True
        s.peaks[i] = max(s.peaks[i], abs(s.state[i]))
        s.signs[i] = math.nan if s.signs[i] * s.state[i] < 0 else s.signs[i] or _sign(s.state[i])
    if has_changed:
        regime = slope(system, t, s.state, s.size, s.rate)
    s.progress[_TIME], s.progress[_REGIME] = t, regime


def advance(s: Solver, slope: Any, system: Any, end: float) -> bool:
    """Take the `state` to a later time. False if that fails."""
    progress, limit = s.progress, math.inf
    while progress[_TIME] < end:
        t, step = progress[_TIME], progress[_STEP]
        shortest = max(4 * ROUNDING * abs(t), 1e-300)
        tick = 4 * shortest
        progress[_STEPS_LEFT] -= 1
        if progress[_STEPS_LEFT] < 0 or step < shortest:
            return False
        h, longer = min(step, max(limit, shortest), end - t), 2 * STIFF_COST * step
        is_trial = progress[_EXPLICIT_STEPS] >= STEPS_TO_A_TRIAL and longer < min(limit, end - t)
        if is_trial:
            h, progress[_EXPLICIT_STEPS] = longer, 0.0
        is_stiff = is_trial or 0 < progress[_MIN_STIFF_STEP] < step
        if is_stiff:
            regime = _stiff_step(s, slope, system, t, h)
        else:
            regime = _explicit_step(s, slope, system, t, h)
            progress[_EXPLICIT_STEPS] += 1
        error, limit = _relative_error(s, tick), math.inf
        faded = _faded_error(s, tick)
        if faded > error and progress[_FADED_STEPS] < MAX_FADED_STEPS:
            error = faded
            progress[_FADED_STEPS] += 1
        time_error = min(h, tick) * _acceleration(s)
        if regime != progress[_REGIME] and error < math.inf:
            if h > max(shortest, step * 2.0 ** (1 - BISECTIONS)):
                limit = _step_to_jump(s, slope, system, t, h)
                continue
            error = time_error = 0.0  # so short a step may cross the jump
        elif s.m and error <= 1 and h > max(64 * shortest, (end - t) * 2.0**-BISECTIONS):
            error = max(error, _switch_error(s, slope, system, t, h))
        if is_trial and error > 1:
            continue
        if is_trial:
            progress[_MIN_STIFF_STEP] = STIFF_COST * step
        growth = min(max(0.9 * (error + 1e-10) ** (-1 / (ORDER if is_stiff else 5)), 0.1), 5.0)
        progress[_STEP] = h * growth if error > 1 or h >= step else step
        if error <= 1:
            _accept(s, slope, system, end if h == end - t else t + h, tick, regime)
            progress[_TIME_ERROR] = max(progress[_TIME_ERROR], time_error)
    return bool(progress[_TIME_ERROR] <= MAX_TIME_ERROR * _largest(s.peaks, s.n) + UNDERFLOW)


NATIVE = (
    *(_explicit_step, _stiff_step, _differentiate, _factor, _solve, _largest, _relative_error),
    *(_combine, _stage, _probe, _switch_error, _is_in_regime, _step_to_jump, _sign, _accept),
    *(_is_spent, _faded_error, _acceleration, start, advance),
)
