"""Checks for programs that have a meaning, but almost surely not the one that was intended."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, permutations

from foppl.compiler.distributions import Distribution
from foppl.compiler.frontend.builtins.levels import normalised_text
from foppl.compiler.frontend.builtins.predicates import holds_tests, is_single
from foppl.compiler.graph.alternatives import remembered
from foppl.compiler.graph.cells import DataColumn, Missing, Nil, Text
from foppl.compiler.graph.values import Code, Value, Vector, describe, is_number, leading_elements
from foppl.compiler.ir.nodes import Node
from foppl.compiler.ir.ranges import TESTS
from foppl.grammar import core
from foppl.grammar.errors import FopplError, Span
from foppl.grammar.forms import Keyword

WATCHED_TESTS = ("=", "==", "not=", "!=", "not", "nil?")
BY_ROW = ("where", "*", "sum", "mean")  # in which a test of columns is meant for each row
WATCHED_TYPES = frozenset([Vector, Text, str, Keyword])

_TEXTS_LISTED = 5
_NUMBER_AS_TEXT = re.compile(r"[-+]?[0-9]*\.?[0-9]+|true|false|yes|no", re.IGNORECASE)
_IS_THERE = "to ask whether the vector is there, use `nil?`"


def is_vector_of_tests(value: Value) -> bool:
    first = value[0] if isinstance(value, Vector) and len(value) else None
    return isinstance(first, bool) or (isinstance(first, Node) and first.op in TESTS)


def check_branch(test: Vector, span: Span) -> None:
    """Refuse a column or a vector of tests as the test of an `if`, where it would just be true."""
    if test.name or test.origin == "derived":
        subject = f"the whole of `{test.name}`" if test.name else "a whole column"
    elif holds_tests(test):
        subject = "a vector of tests"
    else:
        return
    hint = f"to choose element by element, write (where tests a b) or use `foreach`; {_IS_THERE}"
    raise FopplError(f"a test must be one value, but this is {subject}", span, hint)


def check_not_whole(name: str, args: Sequence[Value], span: Span) -> None:
    """Refuse `=` of two whole columns where an answer for each row was surely meant."""
    if name in ("=", "not=", "!=") and all(isinstance(x, Vector) and x.name for x in args):
        message = f"`{name}` compares two columns whole, and gives one answer for all the rows"
        each = "(== a b)" if name == "=" else "(not (== a b))"
        raise FopplError(message, span, f"for each row write {each}; for the whole, use `if`")


class ComparisonLints:
    """Checks the calls of `WATCHED_TESTS` for comparisons that can never be true."""

    def __init__(self) -> None:
        self._compared: set[tuple[DataColumn, Value]] = set()

    def check(self, name: str, args: Sequence[Value], span: Span) -> Iterator[str]:
        """Yields the warnings about one call, or raises an error."""
        if name not in ("not", "nil?"):
            for cell, other in permutations(args[:4], 2):
                if isinstance(other, str | Keyword):
                    _check_has_texts(cell, other, span)
                if isinstance(cell, Vector):
                    cell = next(iter(leading_elements(cell, 1)), None)
                if is_single(other) and not isinstance(other, Text):
                    yield from self._compare(cell, other, span)
        elif isinstance(args[0], Vector):
            (_check_negated if name == "not" else _check_gaps)(args[0], span)

    def _compare(self, cell: Value, other: Value, span: Span) -> Iterator[str]:
        if isinstance(cell, Text):
            key = (cell.column, 0.0 if is_number(other) else other)
            if not (cell.column.mostly_numbers or key in self._compared):
                self._compared.add(key)
                yield from _compare_with_texts(cell, other, span)
        elif is_number(cell) and isinstance(other, str) and _NUMBER_AS_TEXT.fullmatch(other):
            wanted = "true or false" if isinstance(cell, bool) else "a number"
            message = f"{describe(cell)} never equals the text {describe(other)}"
            raise FopplError(message, span, f"compare it with {wanted}, without quotes")


def _check_has_texts(value: Value, text: Value, span: Span) -> None:
    """Codes and columns of numbers never equal a text, so the test would be false in every row."""
    cells = leading_elements(value) if isinstance(value, Vector) else [value]
    if any(isinstance(cell, Code) for cell in cells):
        message = f"a code is a number, so it never equals {describe(text)}"
        raise FopplError(message, span, "compare the column itself, without `codes`")
    if isinstance(value, Vector) and value.name and remembered(value, "numbers", _holds_numbers):
        message = f"`{value.name}` holds no text, so it never equals {describe(text)}"
        raise FopplError(message, span, "compare it with a number, or with true or false")


def _holds_numbers(column: Vector) -> bool:
    return any(map(is_number, column)) and all(is_number(x) or isinstance(x, Nil) for x in column)


def _check_negated(vector: Vector, span: Span) -> None:
    """Refuse `not` of a random or computed vector, unless its elements are known to be tests."""
    is_random = any(isinstance(x, Node) for x in leading_elements(vector))
    if (is_random or vector.origin == "derived") and not holds_tests(vector):
        hint = f"to test each element, write (zero? numbers); {_IS_THERE}"
        raise FopplError("`not` needs tests, but is given a vector of other values", span, hint)


def _check_gaps(vector: Vector, span: Span) -> None:
    if vector.name and remembered(vector, "gaps", lambda v: Missing in map(type, v)):
        message = f"`nil?` would take `{vector.name}` whole, and not see its gaps"
        raise FopplError(message, span, "to test each cell, write (== column nil)")


def _compare_with_texts(cell: Text, other: Value, span: Span) -> Iterator[str]:
    """Refuse a misspelt level. An absent one is only a warning, since some tables may lack it."""
    column, wanted = cell.column, normalised_text(describe(other).strip(':"'))
    for text, row in column.texts.items():
        if text != other and normalised_text(text) == wanted:
            message = f"{column.place(row)} is {describe(text)}, which is not {describe(other)}"
            hint = "spell them alike; if they differ on purpose, compare (codes column levels)"
            raise FopplError(message, span, hint)
    if cell.row is not None and not column.is_part and other not in column.texts:
        held = ", ".join(map(describe, islice(column.texts, _TEXTS_LISTED)))
        held += ", …" * (len(column.texts) > _TEXTS_LISTED)
        message = f"{column.place(None)} never equals {describe(other)}"
        if not isinstance(other, str):
            raise FopplError(message, span, f"compare it with one of its texts: {held}")
        yield f"{span}: {message}. It holds {held}"


def only_variable(form: core.Expression) -> core.Variable | None:
    """The variable of a formula such as (/ (- e 1) 2), if it is built from just one."""
    leaves, pending = [], list(form.args) if isinstance(form, core.Primitive) else []
    while pending:
        if isinstance(part := pending.pop(), core.Primitive):
            pending += part.args
        elif isinstance(part, core.Variable):
            leaves.append(part)
        elif not isinstance(part, core.Constant):
            return None
    return leaves[0] if len({leaf.name for leaf in leaves}) == 1 else None


def check_not_swapped(link: Value, value: Value, span: Span) -> None:
    def is_distribution(x: Value) -> bool:
        while isinstance(x, Vector) and len(x):
            x = x[0]
        return isinstance(x, Distribution)

    if is_distribution(value) and not is_distribution(link):
        message = "the arguments of `observe` are swapped: the distribution comes first"
        raise FopplError(message, span, "write (observe distribution value)")
