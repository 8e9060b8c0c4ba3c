"""Arithmetic and functions of numbers. On vectors they work element by element."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np

from foppl.compiler.frontend.axes.elementwise import over_items
from foppl.compiler.frontend.axes.totals import rolled_cumsum, rolled_sum
from foppl.compiler.frontend.builtins.broadcasting import broadcast
from foppl.compiler.frontend.builtins.builtin import (
    BUILTINS,
    Builtin,
    Faulty,
    builtin,
    has_rows,
    lifted,
    number,
    numbers,
)
from foppl.compiler.graph.items import plain_numbers
from foppl.compiler.graph.values import COMMON_NUMBERS, Fault, Value, Vector, describe, is_number
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.nodes import (
    ADD,
    MULTIPLY,
    NEGATE,
    SUBTRACT,
    Node,
    Op,
    Scalar,
    divide,
    total,
)
from foppl.grammar import limits

_Function = Callable[..., Scalar]

FUNCTIONS_OF_NUMBERS: set[str] = set()


def checked(name: str, result: Scalar, args: tuple[Value, ...]) -> Scalar | Fault:
    """The result of a built-in, with a constant NaN made a fault that shows the call."""
    if type(result) is int:  # from arithmetic on true and false
        return float(result)
    if result != result:
        call = " ".join((name, *map(describe, args[:4])))
        return Fault(f"({call}) is not a number", "keep the argument in the function's domain")
    return result


def numeric(
    name: str,
    function: _Function,
    min_args: int = 1,
    max_args: int | None = 1,
    by_count: Mapping[int, _Function] | None = None,
) -> None:
    """Register a function of numbers. `by_count` has those for particular numbers of arguments."""
    role = f"each argument of `{name}`"
    general = _quick(function)
    particular = {count: _quick(other) for count, other in (by_count or {}).items()}

    def apply(*args: Any) -> Value:
        for arg in args:
            if type(arg) not in COMMON_NUMBERS and not is_number(arg):
                return apply_to_others(*args)
        result = particular.get(len(args), general)(*args)
        if type(result) is Node or (type(result) is float and result == result):
            return result
        return checked(name, result, args)

    @partial(lifted, broadcasts=True)
    def apply_to_others(*args: Value) -> Value:
        if any(isinstance(arg, Vector) for arg in args):
            return broadcast(name, apply, args)
        return apply(*(number(arg, role) for arg in args))

    parameters = ("x", "y")[:min_args] + (("…",) if max_args is None else ())
    BUILTINS[name] = Builtin(name, apply, parameters, min_args, max_args)
    FUNCTIONS_OF_NUMBERS.add(name)


def _quick(function: _Function) -> _Function:
    return function.__call__ if isinstance(function, Op) else function  # quicker than the object


def _itself(x: Scalar) -> Scalar:
    return x


numeric("+", ADD, 0, None, {0: lambda: 0.0, 1: _itself})
numeric("*", MULTIPLY, 0, None, {0: lambda: 1.0, 1: _itself})
numeric("-", lambda *args: reduce(SUBTRACT, args), 1, None, {1: NEGATE, 2: SUBTRACT})
numeric("/", lambda *args: reduce(divide, args), 1, None, {1: partial(divide, 1.0), 2: divide})
numeric("inc", lambda x: x + 1.0)
numeric("dec", lambda x: x - 1.0)
numeric("double", lambda x: x if isinstance(x, Node) else float(x))
for _op in (ops.modulo, ops.remainder, ops.quotient, ops.power):
    numeric(_op.name, _op, 2, 2)
for _op in (*ops.NATIVE_FUNCTIONS, ops.nearest, ops.signum, ops.sigmoid, ops.logit, ops.softplus):
    numeric(_op.name, _op)


def _some_numbers(value: Value, name: str) -> list[Scalar]:
    items = numbers(value, name)
    if not items:
        raise Faulty(f"`{name}` needs at least one number, but its vector is empty")
    return items


def _terms(
    vector: Value, name: str, listed: Callable[[Value, str], list[Scalar]] = numbers
) -> list[Scalar] | np.ndarray:
    """The numbers of a vector, as a NumPy array if they are all constants."""
    entries = plain_numbers(vector)
    if entries is None or len(entries) < 2:
        return listed(vector, name)
    limits.spend_on_copying(len(entries))
    return entries


def _total(terms: list[Scalar] | np.ndarray) -> Scalar:
    """The sum from left to right, so that an array's has the same bits as a list's."""
    if isinstance(terms, list):
        return total(terms)
    with np.errstate(all="ignore"):
        return float(np.cumsum(terms)[-1])


@builtin("sum")
def _sum(vector: Value) -> Value:
    if has_rows(vector):
        vector = Vector([BUILTINS["sum"](row) for row in vector])
    return rolled_sum(vector) or checked("sum", _total(_terms(vector, "sum")), (vector,))


@builtin("mean")
def _mean(vector: Value) -> Value:
    if whole := rolled_sum(vector):
        return divide(whole, float(len(vector)))  # type: ignore[arg-type]
    items = _terms(vector, "mean", _some_numbers)
    return checked("mean", divide(_total(items), float(len(items))), (vector,))


@builtin("sd")
def _sd(vector: Value) -> Value:
    items = _terms(vector, "sd")
    if len(items) < 2:
        raise Faulty(f"`sd` needs at least two numbers, but is given {describe(vector)}")
    mean = divide(_total(items), float(len(items)))
    if isinstance(items, np.ndarray):
        with np.errstate(all="ignore"):
            squares = _total(np.square(items - mean))
    else:
        deviations = [item - mean for item in items]
        squares = ops.dot(deviations, deviations)
    return checked("sd", ops.sqrt(divide(squares, len(items) - 1.0)), (vector,))


@builtin("prod")
def _prod(vector: Value) -> Value:
    return BUILTINS["*"](*numbers(vector, "prod"))


@builtin("cumsum")
def _cumsum(vector: Value) -> Value:
    if totals := rolled_cumsum(vector):
        return totals
    return Vector([checked("cumsum", x, (vector,)) for x in accumulate(numbers(vector, "cumsum"))])


def _extreme(op: Op) -> None:
    """Register `min` or `max`: element by element for several arguments, or over one vector."""
    numeric(op.name, op, 1, None, {1: _itself})
    of_several = BUILTINS[op.name]

    @lifted
    def of_one(x: Value) -> Value:
        return of_several(*_some_numbers(x, op.name)) if isinstance(x, Vector) else of_several(x)

    def apply(*args: Value) -> Value:
        return of_one(*args) if len(args) == 1 else of_several.apply(*args)

    BUILTINS[op.name] = replace(of_several, apply=apply)


_extreme(ops.minimum)
_extreme(ops.maximum)


@builtin("dot")
def _dot(left: Value, right: Value) -> Value:
    a, b = numbers(left, "dot"), numbers(right, "dot")
    if len(a) != len(b):
        raise Faulty(f"`dot` needs vectors of one length, but is given {len(a)} and {len(b)}")
    return checked("dot", ops.dot(a, b), (left, right))


@builtin("log-sum-exp")
def _log_sum_exp(vector: Value) -> Value:
    items = numbers(vector, "log-sum-exp")
    return checked("log-sum-exp", ops.log_sum_exp(*items), (vector,)) if items else -math.inf


@builtin("softmax")
def _softmax(vector: Value) -> Value:
    if has_rows(vector):
        of_row = BUILTINS["softmax"].apply
        return over_items(of_row, [vector]) or Vector(list(map(of_row, vector)))
    items = _some_numbers(vector, "softmax")
    normaliser = ops.log_sum_exp(*items)
    return Vector([checked("softmax", ops.exp(item - normaliser), (vector,)) for item in items])
