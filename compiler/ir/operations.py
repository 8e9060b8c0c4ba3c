"""The operations on numbers, one definition each: constant value, native form and derivative."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from foppl.compiler.ir.nodes import (
    USUALLY,
    Op,
    Scalar,
    all_of,
    any_of,
    differs,
    divide,
    is_nan,
    same,
    total,
    where,
)

NAN = math.nan
INF = math.inf
NATIVE_FUNCTIONS: list[Op] = []  # those that `_function` has made


class Rounded(float):
    """A constant `exp` or `sigmoid` far in its tail, which keeps the logs that rounding lost."""

    __slots__ = ("log", "log1m")
    log: float
    log1m: float


def _rounded(value: float, log: float, log1m: float) -> float:
    rounded = Rounded(value)
    rounded.log, rounded.log1m = log, log1m
    return rounded


def _ieee(quick: Callable[..., float], total: Callable[..., Any]) -> Callable[..., float]:
    """`quick` from the math module, with NumPy's answer wherever that would raise."""

    def fold(*args: float) -> float:
        try:
            return float(quick(*args))
        except (ValueError, OverflowError):
            with np.errstate(all="ignore"):
                return float(total(*map(float, args)))

    return fold


def _function(
    name: str,
    llvm: str,
    slope: Callable[[Scalar, Scalar], Scalar] | None = None,
    *,
    fold: Callable[[float], float] | None = None,
    increasing: bool = False,
) -> Op:
    """A built-in function of one number. `slope` takes the value, then the argument."""
    op = Op(
        name,
        fold or _ieee(getattr(math, name), getattr(np, name)),
        llvm,
        partials=(lambda y, x: (slope(y, x),)) if slope else None,
        increasing=increasing,
        jumps=slope is None,
    )
    NATIVE_FUNCTIONS.append(op)
    return op


def defined(name: str, definition: Callable[..., Scalar], **facts: Any) -> Op:
    """An operation that is written with others."""
    return Op(name, facts.pop("fold", definition), expand=definition, **facts)


_plain_exp = _ieee(math.exp, np.exp)
_plain_log = _ieee(math.log, np.log)


def _exp(x: float) -> float:
    value = _plain_exp(x)
    return _rounded(value, x, -value if x < 0 else NAN) if abs(x) > 700 else value


def _log(x: float) -> float:
    return x.log if isinstance(x, Rounded) else _plain_log(x)


floor = _function("floor", "@llvm.floor", increasing=True)
ceil = _function("ceil", "@llvm.ceil", increasing=True)
truncate = _function("int", "@llvm.trunc", fold=_ieee(math.trunc, np.trunc), increasing=True)
absolute = _function("abs", "@llvm.fabs", lambda _, x: where(x < 0, -1.0, 1.0), fold=math.fabs)
sqrt = _function("sqrt", "@llvm.sqrt", lambda y, _: 0.5 * divide(1.0, y), increasing=True)
cbrt = _function("cbrt", "@cbrt", lambda y, _: divide(1.0, 3.0 * y * y), increasing=True)
exp = _function("exp", "@exp", lambda y, _: y, fold=_exp, increasing=True)
expm1 = _function("expm1", "@expm1", lambda _, x: exp(x), increasing=True)
LOG = _function("log", "@log", lambda _, x: divide(1.0, x), fold=_log, increasing=True)
log10 = _function("log10", "@log10", lambda _, x: divide(1 / math.log(10), x), increasing=True)
log1p = _function("log1p", "@log1p", lambda _, x: divide(1.0, 1.0 + x), increasing=True)
sin: Op = _function("sin", "@sin", lambda _, x: cos(x))
cos: Op = _function("cos", "@cos", lambda _, x: -sin(x))
tan = _function("tan", "@tan", lambda y, _: 1.0 + y * y)
asin = _function("asin", "@asin", lambda _, x: divide(1.0, sqrt(1.0 - x * x)), increasing=True)
acos = _function("acos", "@acos", lambda _, x: divide(-1.0, sqrt(1.0 - x * x)))
atan = _function("atan", "@atan", lambda _, x: divide(1.0, 1.0 + x * x), increasing=True)
sinh: Op = _function("sinh", "@sinh", lambda _, x: cosh(x), increasing=True)
cosh: Op = _function("cosh", "@cosh", lambda _, x: sinh(x))
tanh = _function("tanh", "@tanh", lambda y, _: 1.0 - y * y, increasing=True)
erf = _function(
    "erf",
    "@erf",
    lambda _, x: 2 / math.sqrt(math.pi) * exp(-x * x),
    fold=math.erf,
    increasing=True,
)
lgamma = _function(
    "lgamma", "@lgamma", lambda _, x: digamma(x), fold=_ieee(math.lgamma, lambda _: INF)
)
remainder: Op = Op(
    "rem",
    _ieee(math.fmod, np.fmod),
    "@fmod",
    partials=lambda _, a, b: (1.0, -quotient(a, b)),
    jumps=True,
)
_C_POWER = Op("c-pow", _ieee(math.pow, np.power), "@pow")

# These two stand for their argument. The first has no derivative; the second drops NaN and ±Inf.
frozen = defined("frozen", lambda x: x, partials=lambda *_: (None,))
finite_part = defined(
    "finite-part", lambda x: USUALLY(same(zero := x - x, zero), x, 0.0), partials=lambda *_: (1.0,)
)


def polynomial(x: Scalar, coefficients: Sequence[float]) -> Scalar:
    """Horner's rule; the constant term comes first."""
    value: Scalar = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        value = value * x + coefficient
    return value


def digamma(x: Scalar) -> Scalar:
    """Reflection below zero, ten steps of the recurrence, then the asymptotic series."""
    positive = where(x < 0, 1.0 - x, x)
    # Steps k and 9 - k share one division.
    steps = total(
        divide(1.0, (positive + k) * (positive + (9.0 - k))) for k in map(float, range(5))
    )
    far = positive + 10.0
    inverse = divide(1.0, far)
    bernoulli = (0.0, 1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760)
    series = LOG(far) - 0.5 * inverse - polynomial(inverse * inverse, bernoulli)
    value = series - (2.0 * positive + 9.0) * steps
    return where(x < 0, value - divide(math.pi, tan(math.pi * x)), value)


def _unless_faulty(args: Sequence[Scalar], value: Scalar) -> Scalar:
    return where(any_of(*map(is_nan, args)), NAN, value)


def _modulo(a: Scalar, b: Scalar) -> Scalar:
    rest = remainder(a, b)
    return where(all_of(differs(rest, 0.0), differs(rest < 0, b < 0)), rest + b, rest)


def _extreme(beats: Callable[[Any, Any], Scalar]) -> Callable[..., Scalar]:
    return lambda *args: reduce(lambda a, b: where(any_of(beats(a, b), is_nan(a)), a, b), args)


def _sigmoid(x: Scalar) -> Scalar:
    small = exp(-absolute(x))
    return where(x < 0, small, 1.0) * divide(1.0, 1.0 + small)


def _softplus(x: Scalar) -> Scalar:
    return where(x < 0, 0.0, x) + log1p(exp(-absolute(x)))


def _fold_sigmoid(x: float) -> Any:
    value: Any = _sigmoid(x)
    if not (x > 5 or x < -700):
        return value
    logs: Any = (-_softplus(-x), -_softplus(x))
    return _rounded(value, *logs)


def _gap(a: Scalar, b: Scalar) -> Scalar:
    return where(same(a, b), 0.0, a - b)  # also of two infinities


def _log_sum_exp(*terms: Scalar) -> Scalar:
    if len(terms) == 2:
        a, b = terms
        return where(a < b, b, a) + log1p(exp(-absolute(_gap(a, b))))
    shift = log_shift(*terms)
    return shift + LOG(total(exp(term - shift) for term in terms))


def _log_sum_exp_partials(value: Scalar, *terms: Scalar) -> Sequence[Scalar]:
    if len(terms) == 2:
        return sigmoid(_gap(*terms)), sigmoid(-_gap(*terms))
    weights = [exp(term - log_shift(*terms)) for term in terms]
    return [weight * divide(1.0, total(weights)) for weight in weights]


def log_shift(*logs: Scalar) -> Scalar:
    """What to take from some logs to make the greatest zero. A sum that uses it adds it back."""
    return finite_part(_GREATEST(*logs))


def _dot(*args: Scalar) -> Scalar:
    """The arguments are one vector's elements, then the other's."""
    half = len(args) // 2
    return total(map(operator.mul, args[:half], args[half:]))


power: Op = defined(
    "pow",
    lambda a, b: _unless_faulty((a, b), _C_POWER(a, b)),
    partials=lambda y, a, b: (b * power(a, b - 1.0), y * LOG(a)),
)
modulo = defined("mod", _modulo, jumps=True)
quotient: Op = defined("quot", lambda a, b: truncate(divide(a, b)), jumps=True)
nearest = defined("round", lambda x: floor(x + 0.5), increasing=True, jumps=True)
signum = defined(
    "signum",
    lambda x: where(x > 0, 1.0, where(x < 0, -1.0, frozen(x))),
    increasing=True,
    jumps=True,
)
minimum = defined("min", _extreme(operator.lt), associative=True)
maximum = defined("max", _extreme(operator.gt), associative=True)
sigmoid: Op = defined(
    "sigmoid",
    _sigmoid,
    fold=_fold_sigmoid,
    partials=lambda y, x: (y * sigmoid(-x),),
    increasing=True,
)
softplus = defined("softplus", _softplus, partials=lambda _, x: (sigmoid(x),), increasing=True)
LOG1M = defined(
    "log1m",
    lambda x: log1p(-x),
    fold=lambda x: x.log1m if isinstance(x, Rounded) else log1p(-x),
)
logit = defined("logit", lambda p: LOG(p) - LOG1M(p), increasing=True)
log_sum_exp = defined("log-sum-exp", _log_sum_exp, partials=_log_sum_exp_partials, associative=True)
_GREATEST: Op = defined(
    "greatest",
    lambda *args: reduce(lambda a, b: where(a < b, b, a), args),
    partials=lambda _, *args: [None] * len(args),
    associative=True,
)
DOT = defined("dot", _dot)
# A count times a log probability, where 0 × -Inf is 0.
weighted = defined(
    "weighted",
    lambda n, log: where(same(n, 0.0), 0.0, n * log),
    partials=lambda _, n, log: (log, n),
)


def dot(left: Sequence[Scalar], right: Sequence[Scalar]) -> Scalar:
    return DOT(*left, *right) if left else 0.0


# The language's tests give true, false or a fault.


def _comparison(name: str, holds: Callable[[Any, Any], Scalar]) -> Op:
    def compare(*args: Scalar) -> Scalar:
        return _unless_faulty(args, all_of(*(holds(a, b) for a, b in pairwise(args))))

    return defined(name, compare, jumps=True)


IS_EQUAL = _comparison("=", same)
IS_LESS = _comparison("<", operator.lt)
IS_AT_MOST = _comparison("<=", operator.le)
IS_GREATER = _comparison(">", operator.gt)
IS_AT_LEAST = _comparison(">=", operator.ge)
NOT = defined("not", lambda x: _unless_faulty([x], same(x, 0.0)), jumps=True)
IF = defined("if", lambda test, a, b: _unless_faulty([test], where(differs(test, 0.0), a, b)))
# The conjunction of a guard. One false test decides it, even when the other is a fault.
GUARD = defined(
    "and",
    lambda a, b: where(any_of(same(a, 0.0), same(b, 0.0)), False, _unless_faulty((a, b), True)),
)
