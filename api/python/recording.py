"""The graph that a Python function is building."""

import re
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any

from foppl.compiler.frontend.axes.splits import NeedsUnrolling
from foppl.compiler.frontend.builder import Form
from foppl.compiler.frontend.builtins import BUILTINS, DISTRIBUTIONS
from foppl.compiler.frontend.rolling_builder import RollingBuilder
from foppl.compiler.graph.cells import Nil
from foppl.compiler.graph.expansion import expanded
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.sites import Context
from foppl.compiler.graph.values import Value, Vector
from foppl.compiler.graph.view import UnrolledView
from foppl.grammar import core, limits
from foppl.grammar.errors import FopplError, Span
from foppl.grammar.reader import as_symbol
from foppl.python.places import caller

_INDEXED = re.compile(r"(.+?)\[([0-9]{1,9}(?:, ?[0-9]{1,9})*)\]")


class Recorder(RollingBuilder):
    """A name such as `z[3]` makes a row of the site `z`, as a loop does in FOPPL."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        super().__init__()
        self.argument_names = {id(value): name for name, value in arguments.items()}
        self.data: dict[str, Value] = {}  # the arguments that the graph was built from
        self.uses_observed_values = False
        self.lacked_rows = False  # whether a built-in was given a column of one row or none
        self.last_refusal: FopplError | None = None
        self._forms: dict[str, tuple[Form, Context]] = {}
        self._places: dict[tuple[str, tuple[int, ...]], Span] = {}

    def apply(self, name: str, *args: Value) -> Value:
        """Call a built-in. A prediction overrides this, to keep the statistics of columns."""
        if len(args) == 1 and name not in DISTRIBUTIONS:
            self.lacked_rows |= _has_no_spread(*args)
        return BUILTINS[name].apply(*args)

    def graph(self, result: Value, span: Span) -> Graph:
        graph = self.finished(result, span, [])
        graph.data = self.data
        try:
            self.check(graph)
        except NeedsUnrolling:
            return expanded(graph)
        return UnrolledView(graph, partial(expanded, graph)) if self.is_rolled() else graph

    def step_to(self, kind: type[Form], name: str) -> Form:
        """Go to the place of a named vertex, and give the form that makes it."""
        span = caller()
        match = _INDEXED.fullmatch(name) if isinstance(name, str) else None
        stem, index = (match[1], tuple(map(int, match[2].split(",")))) if match else (name, ())
        if not isinstance(stem, str) or stem not in self._forms:
            self._forms[stem] = _new_form(kind, stem, len(index), span)
        form, context = self._forms[stem]
        earlier = self._places.get((stem, index))
        if earlier or type(form) is not kind or len(index) != len(context.nesting()):
            message = f"the name `{name if earlier else stem}` is already used, on line"
            hint = (
                f'choose another name; in a loop, give each row its index, as in f"{stem}[{{i}}]"'
            )
            raise refusal(f"{message} {(earlier or form.span).line}", hint)
        limits.VERTICES.check(max(index, default=0), span)
        self.reserve(1, span)
        self._places[stem, index] = form.span = span
        self.context, self.indexes = context, index
        return form


def _has_no_spread(column: Value) -> bool:
    if not isinstance(column, Vector):
        return isinstance(column, Nil)
    is_one = len(column) == 1 and isinstance(column[0], float | str)
    return is_one or all(isinstance(column[row], Nil) for row in range(len(column)))


def _new_form(kind: type[Form], stem: Any, depth: int, span: Span) -> tuple[Form, Context]:
    if not isinstance(stem, str) or as_symbol(stem) != stem:
        problem = (
            f"{stem!r} cannot be a name" if isinstance(stem, str) else "a name must come first"
        )
        raise refusal(problem, 'use a word such as "slope", or one with an index such as "z[3]"')
    context = Context()
    for _ in range(depth):
        context = Context(context, span)
    unread: list[Any] = [core.Constant(None, span)] * (2 if kind is core.Observe else 1)
    return kind(*unread, holder=core.Holder(stem), span=span), context  # type: ignore[misc]


RECORDER: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


def builtin_named(name: str) -> Callable[..., Value]:
    recorder = RECORDER.get()
    return partial(recorder.apply, name) if recorder else BUILTINS[name].apply


def refusal(message: str, hint: str | None = None) -> FopplError:
    """An error at the user's line. It is kept, since NumPy hides some behind errors of its own."""
    error = FopplError(message, caller(), hint)
    if recorder := RECORDER.get():
        recorder.last_refusal = error
    return error
