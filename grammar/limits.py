"""The sizes past which a program is refused, and the count of the work that compiling does."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from foppl.grammar.errors import FopplError, Span


class PastLimit(FopplError):
    """The error for a program whose only fault is its size."""


class Limit(NamedTuple):
    maximum: int
    unit: str
    hint: str

    def check(self, amount: float, span: Span | None = None) -> None:
        if amount > self.maximum:
            message = f"the program is past the limit of {self.maximum:,} {self.unit}"
            raise PastLimit(message, span, self.hint)


VERTICES = Limit(5_000_000, "vertices", "use a smaller count, or fewer rows of data")
LISTED = VERTICES._replace(
    hint="use fewer rows; a graph with this many can be fitted, saved and drawn, but not listed"
)
SINGLES = VERTICES._replace(unit="random elements that are made one by one")
ELEMENTS = Limit(50_000_000, "elements in one value", "use a smaller size")
RESULT = Limit(
    5_000_000, "numbers in the result", "end the program with the few values that you want to see"
)
FORMS = Limit(100_000_000, "forms evaluated while unrolling", "use smaller counts or fewer calls")
OPERATIONS = Limit(
    200_000_000, "operations on elements", "use smaller vectors, or do less with them in loops"
)
CHAINS = Limit(1_000_000, "different chains of calls", "repeat with `loop` or `foreach`")
ARCS = Limit(50_000_000, "arcs in a list", "--format foppl shows the graph without its arcs")
BRACKETS = Limit(1_000, "brackets inside one another", "name the inner parts with `let`")
NESTED_FORMS = Limit(
    3_000, "calls and clauses inside one another", "repeat with `loop` or `foreach`"
)
NESTED_VALUES = Limit(1_000, "vectors and maps inside one another", "collect values with `append`")
ORDERED = Limit(1_000, "elements in one `ordered`", "take the `cumsum` of positive gaps instead")
CORRELATED = Limit(100, "rows in one `lkj-cholesky`", "use a few latent factors instead")
ZERO_SUM = Limit(100_000, "elements in one `zero-sum-normal` or `icar`", "use fewer, larger groups")
SOURCE = Limit(20_000_000, "bytes of source", "keep bulk data in a data file")

_RECURSION_LIMIT = 30_000  # enough for the limits above; much more would overflow the C stack
_MANY_OBJECTS = 1_000_000
_lock = threading.Lock()
_settings_on_entry: list[tuple[int, bool]] = []


class Meter:
    """Counts the operations on elements that built-ins do while it runs."""

    operations = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _meter.set(self)
        try:
            yield
        finally:
            _meter.reset(token)


_meter: ContextVar[Meter | None] = ContextVar("meter", default=None)


def spend(operations: float) -> None:
    """Count operations on elements before they are done, and refuse them if past the limit."""
    meter = _meter.get() or Meter()
    meter.operations += operations
    OPERATIONS.check(meter.operations)


def spend_on_copying(elements: float) -> None:
    spend(elements / 10)


def too_deep(span: Span | None = None) -> FopplError:
    message = "the program is past the limit on calls and values inside one another"
    return FopplError(message, span, "shorten the longest chain of calls or of random choices")


@contextmanager
def room_to_work() -> Iterator[None]:
    """Allow deep recursion and pause the cycle collector, until the last thread has left.

    The passes recurse on syntax, and make millions of small objects that hold no cycles;
    the collector would scan them again and again.
    """
    with _lock:
        _settings_on_entry.append((sys.getrecursionlimit(), gc.isenabled()))
        sys.setrecursionlimit(max(_RECURSION_LIMIT, sys.getrecursionlimit()))
        gc.disable()
    try:
        yield
    except RecursionError:
        raise too_deep() from None
    finally:
        with _lock:
            recursion_limit, collecting = _settings_on_entry.pop()
            sys.setrecursionlimit(recursion_limit)
            if collecting:
                if gc.get_count()[0] > _MANY_OBJECTS:
                    gc.collect()  # left to itself, it would scan them once in each generation
                gc.enable()
