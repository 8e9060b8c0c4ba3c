"""Forms that keep their accuracy where the plain ones round to 0, 1 or Inf."""

from collections.abc import Callable
from functools import cache, partial

from foppl.compiler.ir.arrays import PICK, TABLE, derive, pick, select, table
from foppl.compiler.ir.equality import structurally_equal
from foppl.compiler.ir.nodes import (
    ADD,
    DATA,
    MULTIPLY,
    SUBTRACT,
    Node,
    Op,
    Scalar,
    divide,
    total,
)
from foppl.compiler.ir.operations import (
    IF,
    INF,
    LOG,
    LOG1M,
    Rounded,
    exp,
    expm1,
    log1p,
    log_sum_exp,
    logit,
    power,
    sigmoid,
    softplus,
    sqrt,
)
from foppl.compiler.ir.probabilities import Tails, log_difference, probability
from foppl.compiler.ir.scans import READ, before_reading

# How far the rules look into an expression. A bound keeps their cost constant a node.
_DEPTH = 4
_MAX_FACTORS = 8
_MAX_OPTIONS = 32


def has_log_form(x: Scalar, depth: int = _DEPTH) -> bool:
    """Whether `x` is positive by construction, as exp(t) is, so that its log has a stable form."""
    if not isinstance(x, Node):
        return 0 < x < INF or (isinstance(x, Rounded) and abs(x.log) < INF)
    if x.op is exp or x.op is sigmoid or x.op is probability:
        return True
    if x.op is DATA:
        return x.range is not None and x.range.lo > 0
    if depth and x.op in (MULTIPLY, divide, sqrt) and len(x.args) <= _MAX_FACTORS:
        return all(has_log_form(arg, depth - 1) for arg in x.args)
    return depth > 0 and x.op is power and has_log_form(x.args[0], depth - 1)


def log(x: Scalar, depth: int = _DEPTH) -> Scalar:
    if not isinstance(x, Node):
        return LOG(x)
    op, args = x.op, x.args
    if op is exp or op is probability:
        return args[0]
    if op is sigmoid:
        return -softplus(-args[0])
    if op is PICK and isinstance(args[1], Node) and depth:
        return pick(derive(args[0], _of_each(log, depth - 1)), args[1])
    if op is READ and isinstance(args[1], Node) and depth:
        return before_reading(partial(log, depth=depth - 1), x)
    if op is IF and depth:
        return select(args[0], log(args[1], depth - 1), log(args[2], depth - 1))
    if args and has_log_form(x):
        if op is MULTIPLY:
            return total(map(log, args))
        if op is divide:
            return log(args[0]) - log(args[1])
        return log(args[0]) * (args[1] if op is power else 0.5)
    if op is ADD and (exponent := _exponent_plus_one(x)) is not None:
        return softplus(exponent)
    if op is ADD and all(map(has_log_form, args)):
        return log_sum_exp(*map(log, args))
    if op is SUBTRACT and _is_one(args[0]):
        return log1m(args[1], depth)
    if op is SUBTRACT and all(map(_is_probability, args)):
        return log_difference(*(Tails(log(p), log1m(p)) for p in args))
    return LOG(x)


def log1m(x: Scalar, depth: int = _DEPTH) -> Scalar:
    """log(1 - x)."""
    if isinstance(x, Node):
        op, args = x.op, x.args
        if op is sigmoid:
            return -softplus(args[0])
        if op is probability:
            return args[1]
        if op is exp:
            return LOG(-expm1(args[0]))
        if op is PICK and isinstance(args[1], Node) and depth:
            return pick(derive(args[0], _of_each(log1m, depth - 1)), args[1])
        if op is READ and isinstance(args[1], Node) and depth:
            return before_reading(partial(log1m, depth=depth - 1), x)
        if op is IF and depth:
            return select(args[0], log1m(args[1], depth - 1), log1m(args[2], depth - 1))
        if op is SUBTRACT and _is_one(args[0]) and depth:
            return log(args[1], depth - 1)
    return LOG1M(x)


@cache
def _of_each(rule: Callable[[Scalar, int], Scalar], depth: int) -> Callable[[list[Scalar]], Scalar]:
    return lambda items: table(rule(item, depth) for item in items)


def log_odds(p: Scalar) -> Scalar:
    return p.args[0] if isinstance(p, Node) and p.op is sigmoid else log(p) - log1m(p)


def _is_one(x: Scalar) -> bool:
    return not isinstance(x, Node) and x == 1


def _is_probability(x: Scalar, depth: int = _DEPTH) -> bool:
    """Whether the logs of both `x` and 1 - `x` are at hand."""
    if not isinstance(x, Node):
        return 0 <= x <= 1
    if depth and x.op in (IF, PICK, TABLE):
        options = x.args[1:] if x.op is IF else x.args[:1] if x.op is PICK else x.args
        return len(options) <= _MAX_OPTIONS and all(_is_probability(p, depth - 1) for p in options)
    return x.op is probability or x.op is sigmoid


def _exponent_plus_one(x: Scalar) -> Scalar | None:
    """`t`, if `x` is 1 + exp(t)."""
    if isinstance(x, Node) and x.op is ADD and len(x.args) == 2:
        for one, other in (x.args, x.args[::-1]):
            if _is_one(one) and isinstance(other, Node) and other.op is exp:
                return other.args[0]
    return None


def _quotient(a: Scalar, b: Scalar) -> Scalar | None:
    exponent = _exponent_plus_one(b)
    if exponent is None:
        return None
    if _is_one(a):
        return sigmoid(-exponent)
    if isinstance(a, Node) and a.op is exp and structurally_equal(a.args[0], exponent):
        return sigmoid(exponent)
    return a * sigmoid(-exponent)


def _difference(a: Scalar, b: Scalar) -> Scalar | None:
    if not (_is_one(a) and isinstance(b, Node)):
        return None
    if b.op is probability:
        return probability(*b.args[::-1])
    return sigmoid(-b.args[0]) if b.op is sigmoid else None


def _log1p(x: Scalar) -> Scalar | None:
    return softplus(x.args[0]) if isinstance(x, Node) and x.op is exp else None


_RULES: dict[Op, Callable[..., Scalar | None]] = {
    LOG: log,
    LOG1M: log1m,
    logit: log_odds,
    log1p: _log1p,
    divide: _quotient,
    SUBTRACT: _difference,
}


def rebuild(node: Node, args: tuple[Scalar, ...]) -> Scalar:
    """`node` on new arguments, in a stable form if it has one."""
    rule = _RULES.get(node.op)
    better = rule(*args) if rule else None
    return node.with_args(args) if better is None else better
