"""Core syntax to a graph in which a long loop or a broadcast is one vertex over an axis."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foppl.compiler.analysis.vertices import finite_values, may_fault
from foppl.compiler.distributions import FAMILIES
from foppl.compiler.frontend.axes.axis import MAX_OPTIONS, Axis, check_family
from foppl.compiler.frontend.axes.gathering import Computed, gathered
from foppl.compiler.frontend.axes.latents import (
    latent_arrays_in,
    name_after,
    start_of,
    whole_latent,
)
from foppl.compiler.frontend.axes.roller import ROLLER, Body, Roller, rows_to_broadcast
from foppl.compiler.frontend.axes.splits import Irregular, NeedsUnrolling, Split, by_value
from foppl.compiler.frontend.axes.states import LAST, ChainState, State
from foppl.compiler.frontend.budget import AnyLoop, Budget, Cost
from foppl.compiler.frontend.builder import Builder, Form
from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.frontend.builtins.distributions import gives_numbers
from foppl.compiler.frontend.defdist import Formula
from foppl.compiler.frontend.scope import check_names
from foppl.compiler.frontend.unroll import Closure, Counts, Row, Scope, Step, Unroller, unroll
from foppl.compiler.graph.atoms import has_mixed_alternatives
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.items import Numbers
from foppl.compiler.graph.sites import Context
from foppl.compiler.graph.values import Value, Vector, is_number
from foppl.compiler.graph.vertex import Kind, Vertex
from foppl.compiler.graph.vertex_arrays import MAX_PARTS, Previous, VertexArray
from foppl.compiler.graph.view import UnrolledView
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.grammar import core, limits
from foppl.grammar.errors import Span

MAX_ARRAYS_A_SITE = 4  # from the loops inside one row, since each is compiled as a loop
MAX_FORMS_A_ROW = 10 * MAX_PARTS
FIRST_STEPS = 2  # of a `loop` are unrolled, since its state often starts as a constant

_FIELDS = tuple(vars(Builder()))


def roll(program: core.Program, data: Mapping[str, Value], names_rows: bool = False) -> Graph:
    """The graph of `unroll`, whose vertices are made only if something asks for them."""
    check_names(program, data)
    evaluator = _RollingEvaluator(program, data)
    evaluator.names_rows = names_rows
    token = ROLLER.set(evaluator)
    try:
        graph = evaluator.graph(program)
    except NeedsUnrolling:
        graph = None
    finally:
        ROLLER.reset(token)
    if graph is None:
        return unroll(program, data, names_rows)
    is_rolled = evaluator.has_computed or VertexArray in map(type, graph.nodes)
    return UnrolledView(graph, partial(unroll, program, data)) if is_rolled else graph


class _Sum(NamedTuple):
    """The log weight of a `factor`, before its terms are added."""

    terms: Vector


class _RollingEvaluator(Unroller, Roller):
    def __init__(self, program: core.Program, data: Mapping[str, Value]) -> None:
        self.scalars = set()
        self._first_vertex = 0  # of the attempt
        self._may_draw = False  # whether the attempt may make a latent
        self._row_bindings: set[Hashable] = set()  # those that lack the values of some rows
        self._latent_bindings: dict[Hashable, VertexArray] = {}
        self._sums: set[core.Expression] = set()
        self._has_stand_ins = False
        self._formulas = 0  # of `defdist`s, that are being compiled
        super().__init__(program, data, Budget(program, defers=True))

    def is_outside_loops(self) -> bool:
        return not (self.indexes or self._formulas)

    def checkpoint(self) -> Callable[[], None]:
        fields = {name: getattr(self, name) for name in _FIELDS}
        fields["nameless"] = self.nameless.copy()
        spent = (self.budget.forms, self.budget.vertices, self.budget.operations)
        vertices, sites, unclaimed = len(self.vertices), len(self.sites), len(self.unclaimed)
        self._first_vertex = vertices

        def undo() -> None:
            vars(self).update(fields)
            self.budget.forms, self.budget.vertices, self.budget.operations = spent
            del self.vertices[vertices:], self.unclaimed[unclaimed:]
            while len(self.sites) > sites:
                self.sites.popitem()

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
            return _Sum(terms) if self._is_one_part(terms) else settling(terms)  # type: ignore[arg-type]

        return summing if form in self._sums else settling

    def solve(self, form: core.Ode, start: Value, times: Value, *args: Value) -> Value:
        if self.axis:
            raise Irregular
        return super().solve(form, start, times, *args)

    def narrow(self, test: Scalar) -> Node | None:
        if isinstance(test, Column):
            raise by_value(test.entries != 0)
        return super().narrow(test)

    def begin_loop(self, form: AnyLoop, count: int, counts: Counts) -> Context:
        if self.axis and count > MAX_PARTS:
            raise Irregular
        return super().begin_loop(form, count, counts)

    def _add(
        self,
        kind: Kind,
        link: Scalar,
        value: Scalar | None,
        form: Form,
        observed: str | None = None,
        variant: Hashable = None,
    ) -> Vertex:
        first = super()._add(kind, link, value, form, observed, variant)
        if not (axis := self.axis):
            return first
        rows, inner = axis.rows, first.index[1:]
        index_at = (lambda at: (int(rows[at]), *inner)) if first.index else (lambda _: ())
        self.vertices[-1] = array = VertexArray(first, len(rows), index_at)
        self._check(array, axis)
        return array

    def _check(self, array: VertexArray, axis: Axis) -> None:
        if any(axis.settled(x) is not x for x in array.expressions()):
            raise Irregular
        made = self.vertices[self._first_vertex :]
        latents = latent_arrays_in(array.expressions())
        if latents[1:] or sum(v.site is array.site for v in made) > MAX_ARRAYS_A_SITE:
            raise Irregular
        if array.kind == "factor":
            return
        check_family(array.link, 0.0 if array.value is None else array.value)
        link = array.distribution
        is_chosen = array.guard or latents or Previous in map(type, walk([link]))
        if is_chosen and not link.family.knows_its_domain:
            raise Irregular  # its integral is checked against those of its rivals, row by row
        if array.value is not None:
            return axis.check_observed(link, array.value)
        # Names and order are plain when one latent has every row of one loop, and it can be
        # summed out row by row when it is finite and meets no other.
        values = finite_values(array)
        is_alone = self._may_draw and isinstance(axis.rows, range) and not latents
        is_plain = len(array.index) == 1 and not (array.guard or array.site.observes)
        if not (is_alone and is_plain and values and 1 < values.size <= MAX_OPTIONS):
            raise Irregular
        if sum(vertex.kind == "sample" for vertex in made) > 1:
            raise Irregular
        self._has_stand_ins = True

    def note_binding(
        self, form: core.Expression, names: list[str], values: Iterable[Value], first: int
    ) -> None:
        if self.indexes and not self.axis:
            return super().note_binding(form, names, values, first)
        values, sites = list(values), self.unclaimed[first:]
        latent = whole_latent(values[0], bool(self.axis)) if len(values) == 1 else None
        key = (self.context, form)
        if latent and key in self.bindings and self.bindings[key].sites:
            self._latent_bindings[key] = latent  # in a chain, whose first row has been unrolled
        elif latent and sites == [latent.site]:
            name_after(latent.site, names[0])
            del self.unclaimed[first:]
        elif not self.axis:
            super().note_binding(form, names, values, first)
        elif sites:
            raise Irregular
        else:
            self._row_bindings.add(key)

    # What is rolled

    def check_link(self, form: core.Primitive, args: Sequence[Value]) -> None:
        if not (FAMILIES[form.name].is_scalar and rows_to_broadcast(args)):
            super().check_link(form, args)

    def observe(self, form: Form, link: Value, value: Value, observed: str | None) -> Value:
        rows = 0 if self.indexes else rows_to_broadcast([link, value])
        if not (rows and gives_numbers(link)):
            return super().observe(form, link, value, observed)
        outer, self.context = self.context, self.axis_context(form)

        def row(index: int, cells: list[Value]) -> Value:
            self.indexes = (index,)
            return self._observe_one(form, cells[0], cells[1], observed)

        made = self._over_rows(rows, [link, value], row, Cost(1, 1), form.span)
        self.context = outer
        if made is None:
            limits.VERTICES.check(rows, form.span)
            return super().observe(form, link, value, observed)
        items = made.items
        is_given = isinstance(items, Numbers) and not items.others and type(value) is Vector
        return value if is_given else made

    def _over_rows(
        self, rows: int, args: Sequence[Value], body: Body, each: Cost, span: Span
    ) -> Vector | None:
        with self._drawing():
            made = self.over_rows(
                rows, args, body, lambda n: self.budget.charge(each.times(n), span)
            )
        self.indexes = ()
        return made

    def _factor(self, form: core.Factor, scope: Scope) -> Closure:
        if isinstance(form.log_weight, core.Primitive) and form.log_weight.name == "sum":
            self._sums.add(form.log_weight)
        return super()._factor(form, scope)

    def _is_one_part(self, terms: Value) -> bool:
        if not (isinstance(terms, Vector) and isinstance(items := terms.items, Computed)):
            return False
        is_plain = len(items.parts) == 1 and not (items.singles or terms.edits)
        return is_plain and is_number(items.parts[0].value) and self.may_roll(len(terms))

    def factor(self, form: Form, value: Any) -> None:
        if not self.indexes and (rows := rows_to_broadcast([value])):
            outer, self.context = self.context, self.axis_context(form)

            def row(index: int, cells: list[Value]) -> None:
                self.indexes = (index,)
                self.factor(form, cells[0])

            made = self._over_rows(rows, [value], row, Cost(1, 1), form.span)
            self.context = outer
            if made is not None:
                return None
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
        if not all(type(vector) is Vector and not vector.levels for vector in values):
            return None
        outer = self.enter(form)
        made = self._over_rows(rows, values, row, self._uncharged(form), form.span)
        self.context = outer
        return made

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

            made = self._over_rows(rows, [indexes], row, self._uncharged(form), form.span)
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
        latent_arrays_in(state.first.expressions())
        with self.attempt(rows) as axis, self._drawing():
            after = step(rows.start, gathered(indexes, rows), axis.settled(state.of(previous)))
            made = self.vertices[self._first_vertex :]
            latent = next((vertex for vertex in made if vertex.kind == "sample"), None)
            if not (isinstance(latent, VertexArray) and state.is_of(latent, axis.settled(after))):
                raise Irregular
            if any({*latent_arrays_in(vertex.expressions())} - {latent} for vertex in made):
                raise Irregular
        latent.previous, undo = previous, self.checkpoint()
        step(rows.start, float(rows.start), state.value)  # a rehearsal, as for any other part
        undo()
        return state.of(latent.at(len(rows) - 1))

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        self._may_draw = True
        try:
            yield
        finally:
            self._may_draw = False

    def _reads_state(self, form: core.Loop) -> bool:
        if not isinstance(form.body, core.Call):
            return True
        function = self.program.functions[form.body.name]
        variables = (x for x in core.forms_in(function.body) if isinstance(x, core.Variable))
        return any(variable.name == function.parameters[1] for variable in variables)

    def _scan(self, rows: range, indexes: Vector, state: State, step: Step) -> Value:
        """The state's ranges are guessed, and widened until a step stays inside them."""
        while True:
            undo = self.checkpoint()
            with self.attempt(rows) as axis:
                after = step(rows.start, gathered(indexes, rows), state.symbolic())
                scan, arrays = state.scan(axis.settled(after)), self.vertices[self._first_vertex :]
                if scan and (latent_arrays_in(scan.parts()) or any(map(_is_unfit_to_scan, arrays))):
                    raise Irregular
            if scan:
                break
            undo()
        scan = scan.needed_by([x for array in arrays for x in array.expressions()])
        for array in arrays:
            array.scan = scan  # type: ignore[attr-defined]
        self._has_stand_ins = True
        return state.last()

    def finished(
        self,
        result: Value,
        span: Span,
        warnings: list[str],
        data: Mapping[str, Value] | None = None,
    ) -> Graph:
        arrays = [vertex for vertex in self.vertices if type(vertex) is VertexArray]
        sites = {array.site for array in arrays}
        for key, latent in self._latent_bindings.items():
            if latent in arrays:
                binding = self.bindings.pop(key)
                [variable], first = binding.variables, latent.previous and latent.previous.first
                if binding.sites != [latent.site] or variable.values[0][2] is not first:
                    raise NeedsUnrolling
                name_after(latent.site, variable.name)
        for key, binding in self.bindings.items():
            if binding.sites and (key in self._row_bindings or sites.intersection(binding.sites)):
                raise NeedsUnrolling  # to tell whether the binding's name is that of its site
        if any(array.guard for array in arrays) and has_mixed_alternatives(self.vertices):
            raise NeedsUnrolling
        graph = super().finished(result, span, warnings, data)
        own = set(self.vertices)
        for node in graph.expression_nodes() if self._has_stand_ins else ():
            if node.op is LAST or (isinstance(node, Vertex) and node not in own):
                raise NeedsUnrolling
        for array in arrays:
            array.start = start_of(array.previous.first, graph) if array.previous else []
        return graph


def _is_unfit_to_scan(array: Vertex) -> bool:
    """Only real rows could show how often a fault is met."""
    return may_fault(array) or bool(latent_arrays_in(array.expressions()))
