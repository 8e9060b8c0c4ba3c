"""How a built-in is registered, and how it checks its arguments and passes on faults."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeGuard, TypeVar

from foppl.compiler.graph.alternatives import as_number, for_each_case
from foppl.compiler.graph.values import (
    COMMON_NUMBERS,
    Choice,
    Fault,
    Statistic,
    Value,
    Vector,
    describe,
    is_number,
)
from foppl.compiler.ir.nodes import Node, Scalar

# Objects of their own, which an `observe` can tell from the same numbers in the data.
CONSTANTS: dict[str, Value] = {"pi": math.pi + 0.0, "e": math.e + 0.0}

OMITTED: Any = object()  # the default of an optional argument, for which nil is a value like any

# Which of its arguments a built-in inspects.
EVERY = slice(None)
FIRST = slice(1)
NONE = slice(0)

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Faulty(Exception):
    """Raised inside a built-in to make a fault its value."""

    def __init__(self, fault: Fault | str, hint: str | None = None) -> None:
        self.fault = Fault(fault, hint) if isinstance(fault, str) else fault


def refusal(message: str, hint: str) -> Faulty:
    """A fault that is a compile error wherever it is used, even under a random `if`."""
    return Faulty(Fault(message, hint, refusal=True))


def lifted(
    function: Callable[..., Value], inspects: slice = EVERY, broadcasts: bool = False
) -> Callable[..., Value]:
    """Lift a function of plain values to one that also takes faults and random alternatives.

    A fault among the arguments is the result, and a `Choice` gives a result for each of its cases.
    That holds for the arguments that the function `inspects`; it only carries the others, as
    `append` does. If it `broadcasts`, a fault beside a vector goes to each element instead.
    """

    def apply(*args: Value) -> Value:
        for arg in args[inspects]:
            if isinstance(arg, Fault) and (
                arg.refusal or not broadcasts or Vector not in map(type, args)
            ):
                return arg
            if type(arg) is Choice:
                return on_each_case(arg, args)
        try:
            return function(*args)
        except Faulty as faulty:
            return faulty.fault

    def on_each_case(choice: Choice, args: tuple[Value, ...]) -> Value:
        return for_each_case(
            choice, lambda case: apply(*(case if a is choice else a for a in args))
        )

    return apply


@dataclass(frozen=True, slots=True)
class Builtin:
    name: str
    apply: Callable[..., Value]
    parameters: tuple[str, ...]
    min_args: int
    max_args: int | None
    in_pairs: bool = False  # the optional arguments come two at a time

    def __call__(self, *args: Value) -> Value:
        return self.apply(*args)

    @property
    def usage(self) -> str:
        return f"({' '.join((self.name, *self.parameters))})"


BUILTINS: dict[str, Builtin] = {}


def builtin(
    *names: str, inspects: slice = EVERY, in_pairs: bool = False, broadcasts: bool = False
) -> Callable[[_Function], _Function]:
    """Register a function under its names. Its signature gives its arity and its usage."""

    def register(function: _Function) -> _Function:
        parameters = inspect.signature(function).parameters.values()
        variadic = any(p.kind is p.VAR_POSITIONAL for p in parameters)
        shown = tuple("…" if p.kind is p.VAR_POSITIONAL else p.name.rstrip("_") for p in parameters)
        min_args = sum(p.default is p.empty for p in parameters) - variadic
        for name in names:
            max_args = None if variadic else len(shown)
            BUILTINS[name] = Builtin(
                name, lifted(function, inspects, broadcasts), shown, min_args, max_args, in_pairs
            )
        return function

    return register


def number(value: Value, role: str) -> Scalar:
    """The value as a number. `role` names it in the fault, as in "the count of `take`"."""
    if is_number(value):
        return value
    result = as_number(value, role)
    if isinstance(result, Fault):
        raise Faulty(result)
    return result


def vector(value: Value, name: str) -> Vector:
    if isinstance(value, Vector):
        return value
    if isinstance(value, Fault):
        raise Faulty(value)
    raise Faulty(f"`{name}` needs a vector, but is given {describe(value)}")


def has_rows(value: Value) -> TypeGuard[Vector]:
    return isinstance(value, Vector) and len(value) > 0 and isinstance(value[0], Vector)


def numbers(value: Value, name: str) -> list[Scalar]:
    items: list[Any] = vector(value, name).to_list()
    for item in items:
        if type(item) not in COMMON_NUMBERS:
            return [number(item, f"each element for `{name}`") for item in items]
    return items


def constant(value: Value, role: str) -> float:
    """A number that must be known at compile time, because it fixes the size of something."""
    if isinstance(value, Choice) or (is_number(value) and isinstance(value, Node)):
        message = f"{role} must be constant at compile time, but it depends on a `sample`"
        hint = "use the largest size that can occur, and an `if` to skip the rest"
        raise refusal(message, hint)
    result = number(value, role)
    assert not isinstance(result, Node)
    return result.afresh if isinstance(result, Statistic) else result


def size(value: Value, role: str) -> int:
    amount = constant(value, role)
    if not (0 <= amount < math.inf and amount == int(amount)):
        message = f"{role} must be a whole number, zero or more, but is {describe(value)}"
        raise Faulty(message, "check how it is computed; `round` makes a number whole")
    return int(amount)
