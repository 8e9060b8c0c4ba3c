"""Core syntax to a graph in which a long loop or a broadcast is one vertex over an axis."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foppl.compiler.analysis.vertices import may_fault
from foppl.compiler.distributions import FAMILIES
from foppl.compiler.frontend.axes.gathering import gathered
from foppl.compiler.frontend.axes.latents import (
    finite_arrays_in,
)
from foppl.compiler.frontend.axes.roller import rows_to_broadcast
from foppl.compiler.frontend.axes.splits import Irregular, NeedsUnrolling, Split
from foppl.compiler.frontend.axes.states import ChainState, State
from foppl.compiler.frontend.axes.totals import is_one_part
from foppl.compiler.frontend.budget import AnyLoop, Budget, Cost
from foppl.compiler.frontend.builder import Form
from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.frontend.defdist import Formula
from foppl.compiler.frontend.rolling_builder import Latents, RollingBuilder
from foppl.compiler.frontend.scope import check_names
from foppl.compiler.frontend.unroll import Closure, Counts, Row, Scope, Step, Unroller, unroll
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.items import Numbers
from foppl.compiler.graph.labels import label_loop
from foppl.compiler.graph.sites import Context
from foppl.compiler.graph.values import Value, Vector
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import MAX_PARTS, Previous, VertexArray
from foppl.compiler.graph.view import UnrolledView
from foppl.grammar import core, limits
from foppl.grammar.errors import Span

MAX_FORMS_A_ROW = 10 * MAX_PARTS
FIRST_STEPS = 2  # of a `loop` are unrolled, since its state often starts as a constant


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
        super().__init__(program, data, Budget(program, defers=True))

    def is_outside_loops(self) -> bool:
        return not (self.indexes or self._formulas)

    def checkpoint(self) -> Callable[[], None]:
        budget, undo_graph = self.budget, super().checkpoint()
        spent = (budget.forms, budget.vertices, budget.operations)

        def undo() -> None:
            undo_graph()
            budget.forms, budget.vertices, budget.operations = spent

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
            is_rolled = isinstance(terms, Vector) and self.may_roll(len(terms))
            return _Sum(terms) if is_rolled and is_one_part(terms) else settling(terms)  # type: ignore[arg-type]

        return summing if form in self._sums else settling

    def solve(self, form: core.Ode, start: Value, times: Value, *args: Value) -> Value:
        if self.axis:
            raise Irregular
        return super().solve(form, start, times, *args)

    def begin_loop(self, form: AnyLoop, count: int, counts: Counts) -> Context:
        if self.axis and count > MAX_PARTS:
            raise Irregular
        return super().begin_loop(form, count, counts)

    # What is rolled

    def check_link(self, form: core.Primitive, args: Sequence[Value]) -> None:
        if not (FAMILIES[form.name].is_scalar and rows_to_broadcast(args)):
            super().check_link(form, args)

    def pay(self, cost: Cost, span: Span) -> None:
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
        used = _variables_in(form.body)
        cells = [
            x if name in used else None for (name, _), x in zip(form.bindings, values, strict=True)
        ]
        outer, before = self.enter(form), len(self.vertices)
        made = self.draw_rows(rows, cells, row, self._uncharged(form), form.span)
        self.context = outer
        return made and label_loop(made, values, self.vertices, before, 0)

    def _uncharged(self, form: AnyLoop) -> Cost:
        return Cost() if self.budget.is_prepaid(form) else self.budget.cost(form.body)

    def loop_at_once(
        self, form: core.Loop, rows: int, initial: Value, step: Step, counts: Counts
    ) -> tuple[int, Value]:
        if not self._may_roll_loop(form, rows, counts):
            return 0, initial
        outer, indexes = self.enter(form), Vector(Numbers(np.arange(rows, dtype=float)))
        if self._reads_state(form):
            done, value = self._recurrence(indexes, initial, step)
        else:

            def row(index: int, cells: Sequence[Value]) -> Value:
                return step(index, cells[0], None)

            made = self.draw_rows(rows, [indexes], row, self._uncharged(form), form.span)
            done, value = (rows, made[rows - 1]) if made else (0, initial)
        self.context, self.indexes = outer, ()
        return done, value

    def _recurrence(self, indexes: Vector, value: Value, step: Step) -> tuple[int, Value]:
        rows = len(indexes)
        for done in range(FIRST_STEPS):
            with suppress(Irregular, Split):
                return rows, self._chain(range(done, rows), indexes, ChainState(value), step)
            value = step(done, float(done), value)
        with suppress(Irregular, Split):
            return rows, self._scan(range(FIRST_STEPS, rows), indexes, State(value), step)
        return FIRST_STEPS, value

    def _chain(self, rows: range, indexes: Vector, state: ChainState, step: Step) -> Value:
        previous = Previous(state.first)
        finite_arrays_in(state.first.expressions())
        with self.attempt(rows) as axis, self.drawing():
            after = step(rows.start, gathered(indexes, rows), axis.settled(state.of(previous)))
            made = self.vertices[self.first_vertex :]
            latent = next((vertex for vertex in made if vertex.kind == "sample"), None)
            if not (isinstance(latent, VertexArray) and state.is_of(latent, axis.settled(after))):
                raise Irregular
            if any({*finite_arrays_in(vertex.expressions())} - {latent} for vertex in made):
                raise Irregular
        latent.previous, undo = previous, self.checkpoint()
        step(rows.start, float(rows.start), state.value)  # a rehearsal, as for any other part
        undo()
        return state.of(latent.at(len(rows) - 1))

    def _reads_state(self, form: core.Loop) -> bool:
        if not isinstance(form.body, core.Call):
            return True
        function = self.program.functions[form.body.name]
        return function.parameters[1] in _variables_in(function.body)

    def _scan(self, rows: range, indexes: Vector, state: State, step: Step) -> Value:
        """The state's ranges are guessed, and widened until a step stays inside them."""
        while True:
            undo = self.checkpoint()
            with self.attempt(rows) as axis, self.drawing():
                after = step(rows.start, gathered(indexes, rows), state.symbolic())
                scan, arrays = state.scan(axis.settled(after)), self.vertices[self.first_vertex :]
                if scan and (finite_arrays_in(scan.parts()) or any(map(_is_unfit_to_scan, arrays))):
                    raise Irregular
            if scan:
                break
            undo()
        named = [x.value for x in self.computed_bindings.values() if x.latent in arrays]
        needed = scan.needed_by([*named, *(x for array in arrays for x in array.expressions())])
        for array in arrays:
            array.scan = needed  # type: ignore[attr-defined]
        self.has_stand_ins = True
        return state.last(scan, len(rows))

    def finished(
        self,
        result: Value,
        span: Span,
        warnings: list[str],
        data: Mapping[str, Value] | None = None,
    ) -> Graph:
        self.settle_bindings()
        self.check(graph := super().finished(result, span, warnings, data))
        return graph


def _variables_in(form: core.Expression) -> set[str]:
    return {x.name for x in core.forms_in(form) if isinstance(x, core.Variable)}


def _is_unfit_to_scan(array: Vertex) -> bool:
    """Only real rows could show how often a fault is met."""
    uses = [array] if array.kind == "sample" else array.expressions()
    return may_fault(array) or bool(finite_arrays_in(uses))
