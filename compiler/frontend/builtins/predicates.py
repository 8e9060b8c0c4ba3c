"""Tests. Each gives true or false, and a fault for a fault."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from foppl.compiler.distributions import Distribution
from foppl.compiler.frontend.builtins.arithmetic import checked, numeric
from foppl.compiler.frontend.builtins.broadcasting import broadcast
from foppl.compiler.frontend.builtins.builtin import NONE, Faulty, builtin, lifted, number
from foppl.compiler.graph.alternatives import (
    for_each_case,
    remembered,
    truth,
    unless_missing,
    unusable_cell,
)
from foppl.compiler.graph.cells import Missing, Nil, Text
from foppl.compiler.graph.structures import check_walkable
from foppl.compiler.graph.values import (
    Choice,
    Fault,
    Map,
    Value,
    Vector,
    describe,
    is_number,
    leading_elements,
)
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.nodes import MULTIPLY, Node, Scalar
from foppl.compiler.ir.ranges import range_of
from foppl.grammar.forms import Keyword

for _op in (ops.IS_LESS, ops.IS_AT_MOST, ops.IS_GREATER, ops.IS_AT_LEAST):
    numeric(_op.name, _op, 2, None)
numeric("zero?", lambda x: ops.IS_EQUAL(x, 0.0))
numeric("pos?", lambda x: ops.IS_GREATER(x, 0.0))
numeric("neg?", lambda x: ops.IS_LESS(x, 0.0))
numeric("even?", lambda x: ops.IS_EQUAL(ops.modulo(x, 2.0), 0.0))
numeric("odd?", lambda x: ops.IS_EQUAL(ops.modulo(x, 2.0), 1.0))


def equal(a: Value, b: Value) -> Scalar:
    """Whether two values are equal as wholes."""
    return number(_wholes_equal(a, b), "a test")


def all_true(tests: list[Scalar]) -> Scalar:
    """Unlike `and`, this is a fault if any test is."""
    random = [test for test in tests if isinstance(test, Node)]
    holds = all(test for test in tests if not isinstance(test, Node))
    if not random:
        return holds
    factors: list[Scalar] = [*random] if holds else [*random, False]
    return MULTIPLY(*factors) if len(factors) > 1 else factors[0]


def _equal_pair(a: Value, b: Value) -> Scalar:
    if is_number(a) and is_number(b):
        return ops.IS_EQUAL(a, b)
    check_walkable(a)
    if isinstance(a, Vector) and isinstance(b, Vector):
        return len(a) == len(b) and all_true(list(map(equal, a, b)))
    if isinstance(a, Map) and isinstance(b, Map):
        keys = a.to_dict().keys()
        return keys == b.to_dict().keys() and all_true([equal(a[key], b[key]) for key in keys])
    if isinstance(a, Distribution) or isinstance(b, Distribution):
        raise Faulty("`=` cannot compare a distribution", "draw from it with (sample …)")
    for cell, other in ((a, b), (b, a)):
        if isinstance(cell, Missing) and not isinstance(other, Nil):
            raise Faulty(unusable_cell(cell, "each argument of `=`", "known"))
        if isinstance(cell, Text) and cell.column.mostly_numbers and is_number(other):
            raise Faulty(unusable_cell(cell, "what is compared with a number"))
    random = next((x for x in (a, b) if isinstance(x, Node)), None)
    return unless_missing(random, False) if random else a == b


@lifted
def _wholes_equal(*values: Value) -> Value:
    return all_true([_equal_pair(a, b) for a, b in pairwise(values)])


@lifted
def _negated(x: Value) -> Value:
    return checked("not", ops.NOT(number(truth(x), "a test")), (x,))


def is_single(value: Value) -> bool:
    """Whether the value is one number, text or keyword."""
    return is_number(value) or isinstance(value, str | Keyword)


def holds_tests(vector: Vector) -> bool:
    """Whether its elements are true and false, or 0 and 1."""
    found: bool = remembered(vector, "tests", _holds_tests)
    return found


def _holds_tests(vector: Vector) -> bool:
    items = leading_elements(vector)
    ranges = (range_of(x) if is_number(x) else None for x in items)
    return bool(items) and all(r and r.whole and r.lo >= 0 and r.hi <= 1 for r in ranges)


def _by_element(name: str, function: Callable[..., Value], values: Sequence[Value]) -> Value:
    if Vector in map(type, values) and any(map(is_single, values)):
        return broadcast(name, function, values)
    return function(*values)


@builtin("=")
def _equal(x: Value, *others: Value) -> Value:
    return _by_element("=", _wholes_equal, (x, *others))


@builtin("==", broadcasts=True)
def _each_equal(x: Value, *others: Value) -> Value:
    values = (x, *others)
    if Vector in map(type, values):
        return broadcast("==", _wholes_equal, values)
    return _wholes_equal(*values)


@builtin("not=", "!=")
def _not_equal(x: Value, *others: Value) -> Value:
    return _by_element("not=", lambda *values: _negated(_wholes_equal(*values)), (x, *others))


@builtin("not")
def _not(x: Value) -> Value:
    if isinstance(x, Vector) and (x.name or holds_tests(x)):
        return broadcast("not", _negated, [x])
    return _negated(x)


@builtin("nil?", inspects=NONE)
def _is_nil(x: Value) -> Value:
    """A fault stays a fault. In Clojure, `nil?` asks whether `get` found nothing; here that is a
    fault, and must not pass for false.
    """
    if isinstance(x, Choice):
        return for_each_case(x, lambda case: isinstance(case, Nil))
    return x if isinstance(x, Fault) else unless_missing(x, isinstance(x, Nil))


@builtin("vector?")
def _is_vector(x: Value) -> bool:
    return isinstance(x, Vector)


@builtin("empty?")
def _is_empty(collection: Value) -> bool:
    if isinstance(collection, Map):
        return not (collection.base or collection.edits)
    if isinstance(collection, Vector | str | Missing | None):
        return not collection
    raise Faulty(f"`empty?` needs a vector or a map, but is given {describe(collection)}")
