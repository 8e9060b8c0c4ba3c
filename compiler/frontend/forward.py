"""Building a graph to be run forward, perhaps on more rows than it was fitted to."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from foppl.compiler.distributions import DIRAC, Distribution
from foppl.compiler.frontend.axes.splits import Irregular, NeedsUnrolling
from foppl.compiler.frontend.builder import Form
from foppl.compiler.frontend.builtins.distributions.constructors import as_distribution
from foppl.compiler.frontend.cells_to_predict import DrawnCells, comparison_fault
from foppl.compiler.frontend.roll import RollingEvaluator
from foppl.compiler.frontend.rolling_builder import Latents, RollingBuilder
from foppl.compiler.frontend.scope import check_names
from foppl.compiler.frontend.static_analysis import uses_observed_values
from foppl.compiler.frontend.unroll import Closure, Frame, Scope
from foppl.compiler.graph.cells import Missing, Nil
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.items import Numbers
from foppl.compiler.graph.sites import FETCHES
from foppl.compiler.graph.values import (
    Absent,
    Choice,
    Fault,
    PointMass,
    Value,
    Vector,
)
from foppl.compiler.ir.arrays import COMPONENTS, Array, elements, pick, table
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import Node
from foppl.compiler.ir.operations import NAN
from foppl.grammar import core
from foppl.grammar.errors import Span

# A name that no program can use. Its value in the data stands for the literal that it equals.
ROWS_AS_WRITTEN = "the number of rows"


class Place(NamedTuple):
    """Where a model calls a built-in or runs a `loop`."""

    function: str
    form: Hashable
    spans: tuple[Span, ...]  # its own, and then those of the calls that lead to it


class CallHook:
    """Stands between a model and its built-ins, so that a prediction can change what they give.

    This base class changes nothing.
    """

    def call(
        self,
        place: Place,
        indexes: tuple[int, ...],
        apply: Callable[..., Value],
        args: Sequence[Value],
    ) -> Value:
        """A call on a vector, or a `loop`. `indexes` are those of the loops around it."""
        return apply(*args)

    def call_on_numbers(
        self, name: str, apply: Callable[..., Value], args: Sequence[Value]
    ) -> Value:
        """A call in which no argument is a vector."""
        return apply(*args)


def build_forward(program: core.Program, data: Mapping[str, Value], hook: CallHook) -> Graph:
    """The forms after an `observe` get the value in the data, and a draw where there is none."""
    check_names(program, data)
    return _rolled(partial(_ForwardEvaluator, program, data, hook))


def build_running_freely(program: core.Program, data: Mapping[str, Value]) -> Graph:
    """The forms after an `observe` get its fresh draw, as if every outcome were missing."""
    return _rolled(partial(_RunningFreely, program, data, CallHook()))


def _rolled(new_evaluator: Callable[[], "_ForwardEvaluator"]) -> Graph:
    for latents in (Latents.ALL, Latents.FINITE):
        evaluator = new_evaluator()
        evaluator.latents = latents
        with suppress(NeedsUnrolling), evaluator.rolling():
            return evaluator.graph(evaluator.program)
        if not evaluator.has_read:
            break
    evaluator = new_evaluator()
    evaluator.rolls = False
    return evaluator.graph(evaluator.program)


class ForwardBuilder(RollingBuilder):
    """Builds an `observe` whose outcome is lacking as one vertex, as if the outcome were there."""

    takes_gaps = False

    def drops_observed_values(self) -> bool:
        """Whether nothing reads what `observe` gives, so that lacking outcomes can be one array."""
        raise NotImplementedError

    def observe(self, form: Form, link: Value, value: Value, observed: str | None) -> Value:
        if isinstance(value, Absent):
            value = None
        elif isinstance(value, Vector) and self.drops_observed_values():
            value = _with_one_gap(value)
        return super().observe(form, link, value, observed)

    def _observe_one(self, form: Form, link: Value, value: Value, observed: str | None) -> Value:
        value = without_absent(value)
        if type(form) is not core.Observe or not isinstance(value, Nil | Vector):
            return super()._observe_one(form, link, value, observed)
        distribution = as_distribution(link, "observe")
        cases = distribution.cases if isinstance(distribution, Choice) else [distribution]
        families = [x.family for x in cases if type(x) is Distribution and not x.fault]
        is_plain = not any(isinstance(x, Fault | PointMass) for x in cases) and families
        if is_plain and isinstance(value, Nil) and not any(f.support.rank for f in families):
            # As a `sample` this would be a vertex for each family, and none for a `dirac`.
            if isinstance(distribution, Choice):
                options = pick(table(cases), distribution.tag)  # type: ignore[arg-type]
                return self._add("observe", options, NAN, form, observed)
            if families[0] is DIRAC or (self.axis and self.drops_observed_values()):
                vertex = self._add("observe", distribution, NAN, form, observed)  # type: ignore[arg-type]
                return None if self.axis else vertex
        if type(link) is Distribution and is_plain and _is_partly_missing(link, value):
            return self._partly_missing(form, link, value, observed)  # type: ignore[arg-type]
        return super()._observe_one(form, link, value, observed)

    def _partly_missing(
        self, form: Form, link: Distribution, cells: Vector, observed: str | None
    ) -> Value:
        known = table(x if isinstance(x, float) else NAN for x in cells)
        vertex = self._add("observe", link, known, form, observed)
        draws = elements(Array(COMPONENTS, (vertex,), known.shape), len(cells))
        return Vector([x if x == x else y for x, y in zip(known.args, draws, strict=True)])


def _with_one_gap(column: Vector) -> Vector:
    """The column with nil in every empty cell, so that those rows can be taken together."""
    items = column.items
    if not isinstance(items, Numbers) or not all(isinstance(x, Nil) for x in items.others.values()):
        return column
    alike = Numbers(items.entries, items.kind, dict.fromkeys(items.others))
    return Vector(alike, column.start, column.stop, column.edits) if items.others else column


def _is_partly_missing(link: Distribution, value: Value) -> bool:
    if not (isinstance(value, Vector) and link.value_shape == (len(value),)):
        return False
    gaps = sum(isinstance(cell, Nil) for cell in value)
    return 0 < gaps < len(value) == gaps + sum(isinstance(cell, float) for cell in value)


class _ForwardEvaluator(ForwardBuilder, RollingEvaluator):
    rolls = True

    def __init__(self, program: core.Program, data: Mapping[str, Value], hook: CallHook) -> None:
        self.hook, self._drops = hook, not uses_observed_values(program)
        self._drawn = DrawnCells()
        super().__init__(program, data)

    def _observe_one(self, form: Form, link: Value, value: Value, observed: str | None) -> Value:
        cell = self._drawn.unread(value)
        draw = super()._observe_one(form, link, cell, observed)
        if not (self.guard or self.axis):
            self._drawn.note(cell, draw)
        return draw

    def _cell_or_draw(self, value: Value) -> Value:
        read = self._drawn.read(value)
        if read is not value and self.rolls:
            raise NeedsUnrolling  # rows that are taken at once are in no order
        return read

    def drops_observed_values(self) -> bool:
        return self._drops

    def may_roll(self, rows: int) -> bool:
        return self.rolls and super().may_roll(rows)

    def _constant(self, form: core.Constant, scope: Scope) -> Closure:
        rows = self.data.get(ROWS_AS_WRITTEN)
        is_rows = type(form.value) is float and form.value == rows
        return (lambda _: rows) if is_rows else super()._constant(form, scope)

    def _placed_call(self, name: str, form: core.Expression) -> Callable[..., Value]:
        """The hook's `call`, with the place and the loop indexes that evaluation has reached."""
        places: dict[object, Place] = {}

        def call(apply: Callable[..., Value], args: tuple[Value, ...]) -> Value:
            if self.context not in places:
                calls = (c.span for c in self.context.nesting()[::-1] if c.function and c.span)
                places[self.context] = Place(name, form, (form.span, *calls))
            return self.hook.call(places[self.context], self.indexes, apply, args)

        return call

    def applying(self, form: core.Primitive, apply: Callable[..., Value]) -> Callable[..., Value]:
        apply, call = super().applying(form, apply), self._placed_call(form.name, form)
        is_by_index = form.name in FETCHES and not all(
            isinstance(arg, core.Constant) for arg in form.args[1:]
        )

        def keeping(*args: Value) -> Value:
            if Missing in map(type, args):
                args = tuple(map(self._cell_or_draw, args))
            if fault := comparison_fault(form.name, args):
                return fault
            value = kept(args)
            return self._drawn.coded(value) if form.name == "codes" else self._cell_or_draw(value)

        def kept(args: tuple[Value, ...]) -> Value:
            kinds = set(map(type, args))
            if not (Vector in kinds or Absent in kinds):
                return self.hook.call_on_numbers(form.name, apply, args)
            if is_by_index and self.indexes:
                return apply(*args)
            value = call(apply, args)
            if self.axis and isinstance(value, Column) and _longest(args) >= len(self.axis.rows):
                raise Irregular  # each row has a statistic of its own, which must be seen alone
            return value

        return keeping

    def _loop(self, form: core.Loop, scope: Scope) -> Closure:
        loop, call = super()._loop(form, scope), self._placed_call("loop", form)

        def keeping(frame: Frame) -> Value:
            value = loop(frame)
            return call(lambda: value, ())

        return keeping


class _RunningFreely(_ForwardEvaluator):
    draws_outcomes = True

    def _observe_one(self, form: Form, link: Value, value: Value, observed: str | None) -> Value:
        distribution = as_distribution(link, "observe")
        cases = distribution.cases if isinstance(distribution, Choice) else [distribution]
        is_drawn = _is_data(value) and not any(isinstance(x, Fault | PointMass) for x in cases)
        return super()._observe_one(form, link, None if is_drawn else value, observed)


def _longest(args: Iterable[Value]) -> int:
    return max((len(x) for x in args if isinstance(x, Vector)), default=0)


def _is_data(value: Value) -> bool:
    if isinstance(value, Vector):
        return all(map(_is_data, value))
    return isinstance(value, Column) or not isinstance(value, Node | Choice)


def without_absent(value: Value) -> Value:
    """With nil for each cell that the data lacks."""
    if not isinstance(value, Vector) or not isinstance(value.items, list | Numbers):
        return None if isinstance(value, Absent) else value
    items = list(map(without_absent, value))
    if all(new is item or new == item for new, item in zip(items, value, strict=True)):
        return value
    cleared = Vector(items)
    cleared.name, cleared.origin = value.name, value.origin
    return cleared
