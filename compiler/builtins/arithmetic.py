"""Arithmetic and functions of numbers. On vectors they work element by element."""

import math
from collections.abc import Callable
from functools import reduce

from foppl.compiler.builtins.builtin import (
    BUILTINS,
    EVERY,
    Builtin,
    Faulty,
    builtin,
    number,
    numbers,
)
from foppl.compiler.builtins.grids import broadcast
from foppl.compiler.symbolic import operations as ops
from foppl.compiler.symbolic.nodes import (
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
from foppl.compiler.values import Fault, Value, Vector, describe, is_number


def checked(name: str, result: Scalar, args: tuple[Value, ...]) -> Scalar | Fault:
    """A constant NaN becomes a fault that can say where it came from."""
    if type(result) is int:  # from arithmetic on true and false
        return float(result)
    if result != result:
        call = " ".join((name, *map(describe, args[:4])))
        return Fault(f"({call}) is not a number", "keep the argument in the function's domain")
    return result


def numeric(
    name: str, function: Callable[..., Scalar], least: int = 1, most: int | None = 1
) -> None:
    role = f"each argument of `{name}`"

    def apply(*args: Value) -> Value:
        for arg in args:
            if not is_number(arg):
                if any(isinstance(other, Vector) for other in args):
                    return broadcast(name, BUILTINS[name], args)
                number(arg, role)
        return checked(name, function(*args), args)

    parameters = ("x", "y")[:least] + (("…",) if most is None else ())
    BUILTINS[name] = Builtin(name, apply, parameters, least, most, EVERY)


def _variadic(op: Op, identity: float) -> Callable[..., Scalar]:
    return lambda *args: op(*args) if len(args) > 1 else args[0] if args else identity


def _inverse(op: Op, of_one: Callable[[Scalar], Scalar]) -> Callable[..., Scalar]:
    return lambda *args: reduce(op, args) if len(args) > 1 else of_one(args[0])


numeric("+", _variadic(ADD, 0.0), 0, None)
numeric("*", _variadic(MULTIPLY, 1.0), 0, None)
numeric("-", _inverse(SUBTRACT, NEGATE), 1, None)
numeric("/", _inverse(divide, lambda x: divide(1.0, x)), 1, None)
numeric("min", _variadic(ops.minimum, math.inf), 1, None)
numeric("max", _variadic(ops.maximum, -math.inf), 1, None)
numeric("inc", lambda x: x + 1.0)
numeric("dec", lambda x: x - 1.0)
numeric("double", lambda x: x if isinstance(x, Node) else float(x))
for _op in (ops.modulo, ops.remainder, ops.quotient, ops.power):
    numeric(_op.name, _op, 2, 2)
for _op in (
    *(ops.absolute, ops.floor, ops.ceil, ops.nearest, ops.truncate, ops.signum, ops.sqrt, ops.cbrt),
    *(ops.exp, ops.expm1, ops.LOG, ops.log1p, ops.erf, ops.lgamma),
    *(ops.sin, ops.cos, ops.tan, ops.asin, ops.acos, ops.atan, ops.sinh, ops.cosh, ops.tanh),
    *(ops.sigmoid, ops.logit, ops.softplus),
):
    numeric(_op.name, _op)


def _some_numbers(value: Value, name: str) -> list[Scalar]:
    items = numbers(value, name)
    if not items:
        raise Faulty(f"`{name}` needs at least one number, but its vector is empty")
    return items


@builtin("sum")
def _sum(vector: Value) -> Value:
    return checked("sum", total(numbers(vector, "sum")), (vector,))


@builtin("mean")
def _mean(vector: Value) -> Value:
    items = _some_numbers(vector, "mean")
    return checked("mean", divide(total(items), float(len(items))), (vector,))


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
    items = _some_numbers(vector, "softmax")
    normaliser = ops.log_sum_exp(*items)
    return Vector([checked("softmax", ops.exp(item - normaliser), (vector,)) for item in items])
