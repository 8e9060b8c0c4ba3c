"""Core syntax to a graph in which a long loop or a broadcast is one vertex over an axis."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from foppl.compiler.distributions import FAMILIES
from foppl.compiler.frontend.axes.accumulators import accumulator_use, variables_in
from foppl.compiler.frontend.axes.elementwise import rolled_shape
from foppl.compiler.frontend.axes.gathering import after, gathered
from foppl.compiler.frontend.axes.splits import Irregular, NeedsUnrolling, Split
from foppl.compiler.frontend.axes.totals import is_one_part
from foppl.compiler.frontend.budget import AnyLoop, Budget, Cost
from foppl.compiler.frontend.builder import Form
from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.frontend.defdist import Formula
from foppl.compiler.frontend.provenance import pass_on
from foppl.compiler.frontend.recurrences import recurrence, step_numbers
from foppl.compiler.frontend.rolling_builder import Latents, RollingBuilder
from foppl.compiler.frontend.scope import check_names
from foppl.compiler.frontend.unroll import Closure, Counts, Row, Scope, Step, Unroller, unroll
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.atoms import has_mixed_alternatives
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.labels import label_loop
from foppl.compiler.graph.sites import Context
from foppl.compiler.graph.values import Value, Vector
from foppl.compiler.graph.vertex_arrays import MAX_PARTS
from foppl.compiler.graph.view import UnrolledView
from foppl.grammar import core, limits
from foppl.grammar.errors import Span

MAX_FORMS_A_ROW = 10 * MAX_PARTS


def roll(program: core.Program, data: Mapping[str, Value], names_rows: bool = False) -> Graph:
    """The graph of `unroll`, whose vertices are made only if something asks for them."""
    check_names(program, data)

    def attempt(latents: Latents) -> tuple[Graph | None, RollingEvaluator]:
        evaluator = RollingEvaluator(program, data)
        evaluator.latents, evaluator.names_rows = latents, names_rows
        with suppress(NeedsUnrolling), evaluator.rolling():
            return evaluator.graph(program), evaluator
        return None, evaluator

    graph, evaluator = attempt(Latents.ALL)
    if graph is None and evaluator.has_read:
        graph, evaluator = attempt(Latents.FINITE)
    if graph is None:
        return unroll(program, data, names_rows)
    if not evaluator.is_rolled():
        return graph
    return UnrolledView(graph, partial(unroll, program, data), lambda: attempt(Latents.NONE)[0])


class _Sum(NamedTuple):
    """The log weight of a `factor`, before its terms are added."""

    terms: Vector


class RollingEvaluator(Unroller, RollingBuilder):
    def __init__(self, program: core.Program, data: Mapping[str, Value]) -> None:
        self._sums: set[core.Expression] = set()
        self._formulas = 0  # of `defdist`s, that are being compiled
        self._refusals: dict[Context, limits.PastLimit] = {}  # of loops too large to unroll whole
        super().__init__(program, data, Budget(program, defers=True))

    def may_roll(self, rows: int) -> bool:
        return not self._formulas and super().may_roll(rows)

    def enter(self, form: core.Call | core.Foreach | core.Loop) -> Context:
        outer = super().enter(form)
        if outer in self.observing or (isinstance(form, AnyLoop) and self.weights.are_in(form)):
            self.observing.add(self.context)
        return outer

    def checkpoint(self) -> Callable[[], None]:
        undo_graph, undo_spending = super().checkpoint(), self.budget.checkpoint()

        def undo() -> None:
            undo_graph()
            undo_spending()

        return undo

    def formula(self, part: core.Function) -> Formula:
        axis, self.axis, self._formulas = self.axis, None, self._formulas + 1
        try:
            return super().formula(part)
        finally:
            self.axis, self._formulas = axis, self._formulas - 1

    # Inside an attempt

    def applying(self, form: core.Primitive, apply: Callable[..., Value]) -> Callable[..., Value]:
        def settling(*args: Value) -> Value:
            return self.axis.settled(apply(*args)) if self.axis else apply(*args)

        def summing(terms: Value) -> Any:
            is_rolled = isinstance(terms, Vector) and not self.indexes and self.may_roll(len(terms))
            return _Sum(terms) if is_rolled and is_one_part(terms) else settling(terms)  # type: ignore[arg-type]

        return summing if form in self._sums else settling

    def solve(self, form: core.Ode, start: Value, times: Value, *args: Value) -> Value:
        if self.axis:
            raise Irregular
        return super().solve(form, start, times, *args)

    def begin_loop(self, form: AnyLoop, count: int, counts: Counts) -> Context:
        """A loop that is too large to unroll whole may run if the long loops in it are rolled."""
        if self.axis and count > MAX_PARTS:
            raise Irregular
        if self._refusals and count >= vertex_arrays.MIN_ROWS and not self.axis:
            for refusal in filter(None, map(self._refusals.get, self.context.nesting())):
                raise refusal
        self.begin_steps(count)
        spent = self.budget.forms, self.budget.vertices
        try:
            return super().begin_loop(form, count, counts)
        except limits.PastLimit as refusal:
            self.budget.forms, self.budget.vertices = spent
            if self.axis or not self.budget.charge_outside_long_loops(form, count, counts):
                raise
            outer = self.enter(form)
            self._refusals[self.context] = refusal
            return outer

    # What is rolled

    def check_link(self, form: core.Primitive, args: Sequence[Value]) -> None:
        if not (FAMILIES[form.name].is_scalar and rolled_shape(args)):
            super().check_link(form, args)

    def pay(self, cost: Cost, span: Span) -> None:
        limits.VERTICES.check(len(self.vertices), span)
        self.budget.charge(cost, span)

    def _factor(self, form: core.Factor, scope: Scope) -> Closure:
        if isinstance(form.log_weight, core.Primitive) and form.log_weight.name == "sum":
            self._sums.add(form.log_weight)
        return super()._factor(form, scope)

    def factor(self, form: Form, value: Any) -> None:
        if type(value) is _Sum:
            with suppress(Irregular, Split), self.attempt(range(len(value.terms))) as axis:
                return super().factor(form, axis.settled(gathered(value.terms, axis.rows)))
            limits.VERTICES.check(len(value.terms), form.span)
            value = BUILTINS["sum"](value.terms)
        return super().factor(form, value)

    def _may_roll_loop(self, form: AnyLoop, rows: int, counts: Counts) -> bool:
        return self.may_roll(rows) and self.budget.row_cost(form, counts).forms <= MAX_FORMS_A_ROW

    def tabulate(self, *args: Any) -> Vector | None:
        return None if self.axis else super().tabulate(*args)

    def foreach_at_once(
        self, form: core.Foreach, rows: int, values: list[Value], row: Row, counts: Counts
    ) -> Vector | None:
        if not self._may_roll_loop(form, rows, counts):
            return None
        if not all(type(vector) is Vector for vector in values):
            return None
        used = variables_in(form.body)
        cells = [
            x if name in used else None for (name, _), x in zip(form.bindings, values, strict=True)
        ]
        outer, before = self.enter(form), len(self.vertices)
        made = self.draw_rows(rows, cells, row, self._uncharged(form), form.span)
        self.context = outer
        return made and label_loop(made, values, self.vertices, before, len(self.indexes))

    def _uncharged(self, form: AnyLoop) -> Cost:
        return Cost() if self.budget.is_prepaid(form) else self.budget.cost(form.body)

    def loop_at_once(
        self, form: core.Loop, rows: int, initial: Value, step: Step, counts: Counts
    ) -> tuple[int, Value]:
        if not self._may_roll_loop(form, rows, counts):
            return 0, initial
        use = accumulator_use(form, self.program)
        if use.reads and self.indexes and rows < vertex_arrays.MIN_ROWS_A_LOOP:
            return 0, initial  # scans do not merge, so each must be worth a loop
        if use.appends and not (type(initial) is Vector and len(initial) >= use.reads):
            return 0, initial
        outer, value = self.enter(form), initial
        if use.appends:
            assert isinstance(initial, Vector)
            value, step = initial[len(initial) - 1] if use.reads else None, _appended_by(step)
        values: tuple[int, Vector] | None
        if use.reads:
            values = recurrence(self, rows, value, step, keeps_all=use.appends)
        else:
            values = self._independent_steps(form, rows, step)
        self.context = outer
        if not values:
            return 0, initial
        done, made = values
        if isinstance(initial, Vector) and use.appends:
            limits.ELEMENTS.check(len(initial) + done, form.span)
            return done, pass_on(after(initial.to_list(), made), "append", [initial, made[0]])
        return done, made[len(made) - 1]

    def _independent_steps(
        self, form: core.Loop, rows: int, step: Step
    ) -> tuple[int, Vector] | None:
        def row(index: int, cells: Sequence[Value]) -> Value:
            return step(index, cells[0], None)

        made = self.draw_rows(rows, [step_numbers(rows)], row, self._uncharged(form), form.span)
        return (rows, made) if made else None

    def finished(
        self,
        result: Value,
        span: Span,
        warnings: list[str],
        data: Mapping[str, Value] | None = None,
    ) -> Graph:
        self.settle_bindings()
        if any(array.guard for array in self.arrays()) and has_mixed_alternatives(self.vertices):
            raise NeedsUnrolling
        self.check(graph := super().finished(result, span, warnings, data))
        return graph


def _appended_by(step: Step) -> Step:
    """A step on the last element alone, for one that only appends to a vector."""

    def on_last(row: int, index: Value, last: Value) -> Value:
        pair = step(row, index, Vector([last]))
        assert isinstance(pair, Vector)
        return pair[1]

    return on_last
