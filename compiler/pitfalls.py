"""Tests that take a vector whole, where a program that broadcasts probably means its elements."""

from collections.abc import Sequence

from foppl.compiler.symbolic.nodes import Node
from foppl.compiler.symbolic.ranges import TESTS
from foppl.compiler.values import Value, Vector, is_number

WHOLE_TESTS = ("=", "==", "not=", "!=", "not")
_REMEDY = "To go element by element, use `foreach`"


def is_vector_of_tests(value: Value) -> bool:
    first = value[0] if isinstance(value, Vector) and len(value) else None
    return isinstance(first, bool) or (isinstance(first, Node) and first.op in TESTS)


def pitfall(name: str, args: Sequence[Value]) -> str | None:
    """A warning about an `if` with this test, or a call of one of `WHOLE_TESTS`."""
    if name in ("if", "not"):
        if is_vector_of_tests(args[0]):
            return f"this is a vector of tests, and any vector counts as true. {_REMEDY}"
    elif any(is_number(arg) or isinstance(arg, str) for arg in args):
        return f"`{name}` takes a vector whole, and it never equals a number or a text. {_REMEDY}"
    return None
