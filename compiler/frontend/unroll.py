"""Core syntax to a graph: the translation of the book's chapter 3, with partial evaluation.

Each expression is first turned into a closure, so that a loop's body is looked at only once. A
closure takes the frame that holds its function's variables, and gives the expression's value E.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, repeat
from operator import itemgetter
from typing import Any

from foppl.compiler.distributions import DIRAC, FAMILIES, Distribution
from foppl.compiler.frontend.budget import (
    AnyLoop,
    Budget,
    Cost,
    amount,
    count_variable,
)
from foppl.compiler.frontend.builder import Builder
from foppl.compiler.frontend.builtins import BUILTINS, CONSTANTS
from foppl.compiler.frontend.builtins.broadcasting import broadcast_size
from foppl.compiler.frontend.builtins.distributions.constructors import constructor, format_call
from foppl.compiler.frontend.builtins.matrix_formulas import (
    MAX_PARTS,
    is_worth_a_formula,
    rows_at_once,
)
from foppl.compiler.frontend.defdist import CompiledFamily, Formula, inputs_of
from foppl.compiler.frontend.iteration import columns_of, count_of
from foppl.compiler.frontend.lints import (
    BY_ROW,
    WATCHED_TESTS,
    WATCHED_TYPES,
    ComparisonLints,
    check_branch,
    check_not_whole,
    only_variable,
)
from foppl.compiler.frontend.naming import Forms, binding_groups, is_named, returned_names
from foppl.compiler.frontend.odes import solution
from foppl.compiler.frontend.provenance import mark_data, pass_on
from foppl.compiler.frontend.scope import check_names, outer_names
from foppl.compiler.graph.alternatives import merge_arms, truth
from foppl.compiler.graph.bindings import Named
from foppl.compiler.graph.cells import Missing
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.labels import label_loop
from foppl.compiler.graph.results import check_result
from foppl.compiler.graph.sites import Context, observed_subject
from foppl.compiler.graph.values import Fault, Value, Vector, is_number
from foppl.compiler.ir.nodes import Node
from foppl.compiler.ir.operations import NOT
from foppl.grammar import core, limits
from foppl.grammar.errors import FopplError, Span

Frame = list[Any]
Closure = Callable[[Frame], Value]
Counts = Callable[[AnyLoop], float]
Row = Callable[[int, Sequence[Value]], Value]  # of a `foreach`: from an index and its elements
Step = Callable[[int, Value, Value], Value]  # of a `loop`: from a row, its index and the state

_PI, _E = CONSTANTS["pi"], CONSTANTS["e"]
_TAKE_WHOLE_MATRICES = ("mvn", "mat-cholesky", "mat-solve")
_MAX_REHEARSED_CALLS = 20_000  # calls


def unroll(program: core.Program, data: Mapping[str, Value], names_rows: bool = False) -> Graph:
    """With `names_rows`, `Graph.named` also has what is bound inside loops."""
    check_names(program, data)
    unroller = Unroller(program, data)
    unroller.names_rows = names_rows
    return unroller.graph(program)


class Scope:
    """Where each variable of one function lives in its frame."""

    def __init__(self) -> None:
        self.slots: dict[str, list[int]] = {}
        self.size = 0

    def bind(self, name: str) -> int:
        self.slots.setdefault(name, []).append(self.size)
        self.size += 1
        return self.size - 1

    def unbind(self, names: list[str]) -> None:
        for name in names:
            self.slots[name].pop()


class Unroller(Builder):
    def __init__(
        self, program: core.Program, data: Mapping[str, Value], budget: Budget | None = None
    ) -> None:
        super().__init__()
        self.globals: dict[str, Value] = {**CONSTANTS, **data}
        self.data = data
        self.budget = budget or Budget(program)
        self.span = program.result.span  # of the statement that is being run
        self.warnings: dict[str, None] = {}
        self.tests = ComparisonLints()
        self.named: list[Named] = []
        self.names_rows = False
        self.by_row: set[core.Expression] = set()  # the arguments of `BY_ROW`
        mark_data(data.values())
        self.given_nothing: dict[core.Observe, None] = {}
        self.contexts: dict[tuple[Context, core.Expression], Context] = {}
        self.count_variables: dict[AnyLoop, tuple[str, Scope, int | None]] = {}
        self.program, self.families = program, program.families
        self.constructors: dict[str, Callable[..., Value]] = {}
        self.links: dict[core.Expression, Span] = {}  # each with its `sample` or `observe`
        self.draws = Forms(program.functions, core.Sample, core.Observe, core.Factor)
        self.weights = Forms(program.functions, core.Observe, core.Factor)
        calls = (form for form in core.forms_of(program) if isinstance(form, core.Primitive))
        self.tabulates = any(call.name in _TAKE_WHOLE_MATRICES for call in calls)
        self.untabulated: set[core.Foreach] = set()
        self.functions: dict[str, tuple[Closure, Frame]] = {}
        for name, function in program.functions.items():
            self.functions[name] = self.function(function)

    def graph(self, program: core.Program) -> Graph:
        if self.budget.has_risky_calls():
            _Rehearsal(program, self.globals).check()
        result = self.result()
        used = {site.span for site in self.sites.values()} if self.given_nothing else ()
        for span in (form.span for form in self.given_nothing if form.span not in used):
            self.warnings.setdefault(f"{span}: nothing was observed, since this vector is empty")
        graph = self.finished(result, program.result.span, list(self.warnings), self.data)
        graph.returned, graph.named = returned_names(program), self.named
        graph.is_as_written = True
        return graph

    def result(self) -> Value:
        try:
            with self.budget.running():
                for name, expression in self.program.statements:
                    self.define(name, value := self.run(expression))
                    if is_named(name):
                        self.note_binding(expression, [name], [value], 0)
                        self.named.append(Named(name, expression, self.context, (), value))
                result = self.run(self.program.result)
            check_result(result, self.program.result.span)
        except FopplError as error:
            error.span = error.span or self.span
            error.chain = error.chain or list(self.chain())
            raise
        except RecursionError:
            raise limits.too_deep(self.context.span or self.span) from None
        return result

    def function(self, function: core.Function) -> tuple[Closure, Frame]:
        """Its body, and the part of its frame that follows the arguments."""
        scope = Scope()
        for parameter in function.parameters:
            scope.bind(parameter)
        body = self.closure(function.body, scope)
        return body, [None] * (scope.size - len(function.parameters))

    def construct(self, family: core.Defdist, *args: Value) -> Value:
        """A `defdist` is compiled at its first use, when the `def`s that it needs have run."""
        if family.name not in self.constructors:
            formulas = {key: self.formula(part) for key, part in family.parts.items()}
            self.constructors[family.name] = constructor(CompiledFamily(family.name, formulas))
        return self.constructors[family.name](*args)

    def define(self, name: str, value: Value) -> None:
        for family in self.constructors if name in self.globals else ():
            if name in outer_names(self.families[family], self.program):
                message = f"`{name}` cannot be defined again, since `{family}` has already used it"
                raise FopplError(message, self.span, "choose another name")
        self.globals[name] = value

    def formula(self, part: core.Function) -> Formula:
        self.budget.charge_for(part.body)
        (body, locals_), inputs = self.function(part), inputs_of(part)
        with self.apart(list(inputs)):
            value = body([*inputs, *locals_])
            check_result(value, part.span)
            graph = Graph(self.vertices, value, part.span, [])
        return Formula(part.name, graph, len(inputs))

    def run(self, expression: core.Expression) -> Value:
        self.span = expression.span
        self.budget.charge_for(expression)
        scope = Scope()
        return self.closure(expression, scope)([None] * scope.size)

    def closure(self, expression: core.Expression, scope: Scope) -> Closure:
        rule: Callable[[Any, Scope], Closure] = getattr(
            self, f"_{type(expression).__name__.lower()}"
        )
        return rule(expression, scope)

    def reserve(self, count: int, span: Span) -> None:
        self.budget.charge(Cost(count, count - 1), span)  # the form itself is paid for

    def enter(self, form: core.Call | core.Foreach | core.Loop) -> Context:
        """Step into a call or a loop, and give back the context to return to."""
        outer = self.context
        inner = self.contexts.get((outer, form))
        if inner is None:
            limits.CHAINS.check(len(self.contexts), form.span)
            inner = self.contexts[outer, form] = Context(outer, form.span, None, outer.holder)
            if isinstance(form, core.Call):
                inner.function, inner.holder = form.name, outer.holding(form.holder)
        self.context = inner
        return outer

    def _constant(self, form: core.Constant, _: Scope) -> Closure:
        value: Value = form.value
        if value != value:
            value = Fault("##NaN is not a number", "write nil for missing data", span=form.span)
        return lambda _: value

    def _variable(self, form: core.Variable, scope: Scope) -> Closure:
        if slots := scope.slots.get(form.name):
            return itemgetter(slots[-1])

        def look_up(_: Frame) -> Value:
            if form.name not in self.globals:
                message = f"`{form.name}` is used before its `def` has run"
                raise FopplError(message, form.span, "move the `def` up")
            return self.globals[form.name]

        return look_up

    def _let(self, form: core.Let, scope: Scope) -> Closure:
        steps: list[tuple[Closure, int]] = []
        named: list[tuple[str, core.Expression, int]] = []
        for group in binding_groups(form):
            steps += self.binding_steps(group, scope)
            named += [(name, x, scope.slots[name][-1]) for name, x in group if is_named(name)]
        body = self.closure(form.body, scope)
        scope.unbind([name for name, _ in form.bindings])

        def let(frame: Frame) -> Value:
            for value, slot in steps:
                frame[slot] = value(frame)
            if self.names_rows or not self.indexes:
                place = self.context, self.indexes
                self.named += [Named(name, x, *place, frame[slot]) for name, x, slot in named]
            return body(frame)

        return let

    def binding_steps(
        self, group: list[tuple[str, core.Expression]], scope: Scope
    ) -> list[tuple[Closure, int]]:
        """Closures, with the slots that their values go to."""
        steps = [(self.closure(value, scope), scope.bind(name)) for name, value in group]
        named = [(name, step[1]) for (name, _), step in zip(group, steps, strict=True)]
        slots = {name: slot for name, slot in named if is_named(name)}
        form, names, places = group[0][1], list(slots), list(slots.values())
        if not (slots and self.draws.are_in(form)):
            return steps
        mark = scope.bind(" ")

        def note(frame: Frame) -> None:
            self.note_binding(form, names, map(frame.__getitem__, places), frame[mark])

        return [(lambda _: len(self.unclaimed), mark), *steps, (note, mark)]

    def _if(self, form: core.If, scope: Scope) -> Closure:
        # A generator would recurse through C, whose depth Python 3.12 limits by itself.
        test, then, otherwise = [self.closure(part, scope) for part in core.parts(form)]
        then_cost, otherwise_cost = self.budget.cost(form.then), self.budget.cost(form.otherwise)

        def arm(taken: object, frame: Frame) -> Value:
            self.budget.charge(then_cost if taken else otherwise_cost, form.span)
            return then(frame) if taken else otherwise(frame)

        def guarded(condition: Node, taken: bool, frame: Frame) -> Value:
            outer = self.narrow(condition if taken else NOT(condition))
            value = arm(taken, frame)
            self.guard = outer
            return value

        def if_(frame: Frame) -> Value:
            tested = test(frame)
            if type(tested) is Vector:
                check_branch(tested, form.test.span)
            condition = truth(tested)
            if isinstance(condition, Fault):
                return self.faulty_test(self.placed(condition, form.test.span), guarded, frame)
            if not isinstance(condition, Node):
                return arm(condition, frame)
            value = merge_arms(
                condition, guarded(condition, True, frame), guarded(condition, False, frame)
            )
            return self.placed(value, form.span) if isinstance(value, Fault) else value

        return if_

    def faulty_test(
        self, fault: Fault, guarded: Callable[[Node, bool, Frame], Value], frame: Frame
    ) -> Fault:
        """Both arms are unrolled, since the fault does harm only if it guards a vertex."""
        if fault.refusal:
            raise fault.error()
        before = len(self.vertices)
        for taken in (True, False):
            guarded(Node(NOT, (float("nan"),)), taken, frame)
        if len(self.vertices) > before and not self.guard:
            raise fault.error()
        return fault

    def _call(self, form: core.Call, scope: Scope) -> Closure:
        arguments = _gatherer([self.closure(arg, scope) for arg in form.args])
        body, locals_ = self.functions[form.name]

        def call(frame: Frame) -> Value:
            inner = [*arguments(frame), *locals_]
            outer = self.enter(form)
            value = body(inner)
            self.context = outer
            return value

        return call

    def _ode(self, form: core.Ode, scope: Scope) -> Closure:
        arguments = _gatherer([self.closure(arg, scope) for arg in form.args])
        return lambda frame: self.solve(form, *arguments(frame))

    def solve(self, form: core.Ode, start: Value, times: Value, *args: Value) -> Value:
        body, locals_ = self.functions[form.name]
        if self.draws.are_in(self.program.functions[form.name].body):
            message = "the function of an `ode` cannot sample or weigh a run"
            raise FopplError(message, form.span, "sample outside it, and pass the value in")
        outer = self.enter(form)
        value = solution(lambda t, state: body([t, state, *args, *locals_]), start, times)
        self.context = outer
        return self.placed(value, form.span) if isinstance(value, Fault) else value

    def _primitive(self, form: core.Primitive, scope: Scope) -> Closure:
        if form.name == "where":
            self.check_arms(form)
        if form.name in BY_ROW:
            self.by_row.update(form.args)
        arguments = _gatherer([self.closure(arg, scope) for arg in form.args])
        computed = [i for i, arg in enumerate(form.args) if not isinstance(arg, core.Constant)]
        apply: Callable[..., Value]
        if family := self.families.get(form.name):
            apply, spelt = (
                partial(self.construct, family),
                format_call(form.name, family.parameters),
            )
        else:
            apply, spelt = BUILTINS[form.name].apply, BUILTINS[form.name].usage
        apply = self.applying(form, apply)
        usage, is_watched = f"write {spelt}", form.name in WATCHED_TESTS
        is_link = form in self.links and not family and FAMILIES.get(form.name, DIRAC) is not DIRAC
        last_args: tuple[Value, ...] | None = None
        last_value: Value = None

        def primitive(frame: Frame) -> Value:
            nonlocal last_args, last_value
            args = arguments(frame)
            # What a loop does not change is made once. Numbers that were computed don't count:
            # rows that happen to hold equal data must keep one shape. Nor do empty cells.
            if args == last_args:
                for position in computed:
                    if isinstance(args[position], (float, bool, Missing)):
                        break
                else:
                    return last_value
            if is_watched and not WATCHED_TYPES.isdisjoint(map(type, args)):
                if form in self.by_row:
                    check_not_whole(form.name, args, form.span)
                self.warnings.update(dict.fromkeys(self.tests.check(form.name, args, form.span)))
            if is_link and Vector in map(type, args):
                self.check_link(form, args)
            try:
                value = apply(*args)
            except FopplError as error:
                error.span = error.span or form.span
                raise
            if type(value) is Fault:
                return self.placed(value, form.span, usage)
            if type(value) is Distribution and value.fault:
                value.fault = self.placed(value.fault, form.span, usage)
                return value
            if type(value) is Vector:
                pass_on(value, form.name, args)
            last_args, last_value = args, value
            return value

        return primitive

    def applying(self, form: core.Primitive, apply: Callable[..., Value]) -> Callable[..., Value]:
        return apply

    def check_arms(self, form: core.Primitive) -> None:
        for arm in filter(self.weights.are_in, form.args[1:]):
            message = "`where` evaluates both its arms, so this would weigh every run"
            hint = "choose the distributions, as in (observe (where tests d1 d2) y), or use `if`"
            raise FopplError(message, arm.span, hint)

    def check_link(self, form: core.Primitive, args: Sequence[Value]) -> None:
        """Refuse too many vertices before their distributions are made."""
        ranks = (domain.rank for domain in FAMILIES[form.name].parameters.values())
        limits.VERTICES.check(broadcast_size(args, ranks), self.links[form])

    def _sample(self, form: core.Sample, scope: Scope) -> Closure:
        self.links[form.distribution] = form.span
        distribution = self.closure(form.distribution, scope)
        return lambda frame: self.sample(form, distribution(frame))

    def _observe(self, form: core.Observe, scope: Scope) -> Closure:
        self.links[form.distribution] = form.span
        distribution, value = (self.closure(part, scope) for part in core.parts(form))
        prefix, subject = observed_subject(form.value)

        # With data, (- e 1) was meant for a column. Without, (/ pi 2) is an angle.
        operand = only_variable(form.value) if self.data and form.value is not subject else None
        operand_value = operand and self.closure(operand, scope)

        def observed(frame: Frame) -> Value:
            if operand and operand_value:
                _check_not_constant(operand_value(frame), operand.span)
            given = value(frame)
            if type(given) is Vector and not len(given):
                self.given_nothing[form] = None
            return given

        if not isinstance(subject, core.Variable):
            word = subject and prefix + subject
            return lambda frame: self.observe(form, distribution(frame), observed(frame), word)
        variable, word = self.closure(subject, scope), prefix + subject.name
        given = variable if form.value is subject else observed

        def observe(frame: Frame) -> Value:
            source = variable(frame)
            _check_not_constant(source, subject.span)
            if type(source) is Vector:
                name = prefix + (source.name or subject.name)
                return self.observe(form, distribution(frame), observed(frame), name)
            return self.observe(form, distribution(frame), given(frame), word)

        return observe

    def _factor(self, form: core.Factor, scope: Scope) -> Closure:
        log_weight = self.closure(form.log_weight, scope)
        return lambda frame: self.factor(form, log_weight(frame))

    def note_count(self, form: AnyLoop, scope: Scope) -> None:
        """Keep the way to a loop's count where it is a variable, for the loops around it."""
        if variable := count_variable(form):
            slots = scope.slots.get(variable.name)
            self.count_variables[form] = variable.name, scope, slots[-1] if slots else None

    def known_counts(self, frame: Frame, scope: Scope, own: int) -> Counts:
        """Gives the count of a loop inside this one, or 0 if it is not known yet.

        The slots from `own` on change while this one runs.
        """

        def known_count(inner: AnyLoop) -> float:
            name, home, slot = self.count_variables.get(inner, ("", None, None))
            if slot is None:
                return amount(self.globals.get(name))
            return amount(frame[slot]) if home is scope and slot < own else 0

        return known_count

    def begin_loop(self, form: AnyLoop, count: int, counts: Counts) -> Context:
        self.budget.foresee(form, count, counts)
        if not self.budget.is_prepaid(form):
            self.budget.charge(self.budget.cost(form.body).times(count), form.span)
        if isinstance(form, core.Foreach):
            limits.ELEMENTS.check(count, form.span)
        return self.enter(form)

    def tabulate(
        self, form: core.Foreach, rows: int, values: list[Value], row: Row, counts: Counts
    ) -> Vector | None:
        """A large square matrix from one evaluation of the body, if it has one formula."""
        if not (self.tabulates and is_worth_a_formula(rows)) or form in self.untabulated:
            return None
        self.untabulated.add(form)
        forms = self.budget.cost_with_arms(form.body).forms
        if forms > rows * MAX_PARTS or self.draws.are_in(form):
            return None
        place, warned = (self.context, self.indexes, self.guard, self.arm), set(self.warnings)
        self.enter(form)
        matrix = None
        with suppress(FopplError):  # unrolling will meet it too, unless no row takes its arm
            matrix = rows_at_once(values, rows, lambda cells: row(0, cells))
        self.context, self.indexes, self.guard, self.arm = place
        if matrix is None:
            for warning in self.warnings.keys() - warned:
                del self.warnings[warning]
            return None
        self.untabulated.remove(form)
        self.context = self.begin_loop(form, rows, counts)
        return label_loop(matrix, values, [], 0, len(self.indexes))

    def foreach_at_once(
        self, form: core.Foreach, rows: int, values: list[Value], row: Row, counts: Counts
    ) -> Vector | None:
        """Its value, if there is a way to get that without unrolling it."""
        return None

    def loop_at_once(
        self, form: core.Loop, rows: int, initial: Value, step: Step, counts: Counts
    ) -> tuple[int, Value]:
        """How many of its rows need no unrolling, and its value after those."""
        return 0, initial

    def _foreach(self, form: core.Foreach, scope: Scope) -> Closure:
        count = self.closure(form.count, scope) if form.count else None
        vectors = [self.closure(vector, scope) for _, vector in form.bindings]
        self.note_count(form, scope)
        first = scope.size
        for name in core.loop_names(form):
            scope.bind(name)
        slots = slice(first, scope.size)
        body = self.closure(form.body, scope)
        scope.unbind(core.loop_names(form))

        def foreach(frame: Frame) -> Value:
            given = count_of(form, count(frame)) if count else None
            values = [vector(frame) for vector in vectors]
            rows, columns = columns_of(form, given, values, self.warnings.setdefault)
            counts, indexes = self.known_counts(frame, scope, first), self.indexes

            def row(index: int, cells: Sequence[Value]) -> Value:
                self.indexes, frame[slots] = (*indexes, index), cells
                value = body(frame)
                self.indexes = indexes
                return value

            loop = form, rows, values, row, counts
            if made := self.tabulate(*loop) or self.foreach_at_once(*loop):
                return pass_on(made, "foreach", values)
            outer, before = self.begin_loop(form, rows, counts), len(self.vertices)
            cells = zip(*columns, strict=True) if columns else repeat((), rows)
            pairs = zip(self.budget.rows(form, rows), cells, strict=True)
            results = [row(index, own) for index, own in pairs]
            self.context = outer
            made = pass_on(Vector(results), "foreach", values)
            return label_loop(made, values, self.vertices, before, len(indexes))

        return foreach

    def _loop(self, form: core.Loop, scope: Scope) -> Closure:
        count, *inputs = (self.closure(part, scope) for part in core.parts(form)[:-1])
        self.note_count(form, scope)
        index_slot, accumulator, *_ = (scope.bind(name) for name in core.loop_names(form))
        body = self.closure(form.body, scope)
        scope.unbind(core.loop_names(form))

        def loop(frame: Frame) -> Value:
            rows = count_of(form, count(frame))
            frame[accumulator : accumulator + len(inputs)] = [value(frame) for value in inputs]
            counts, indexes = self.known_counts(frame, scope, index_slot), self.indexes

            def step(row: int, index: Value, value: Value) -> Value:
                self.indexes, frame[index_slot], frame[accumulator] = (*indexes, row), index, value
                value = body(frame)
                self.indexes = indexes
                return value

            done, value = self.loop_at_once(form, rows, frame[accumulator], step, counts)
            if done < rows:
                outer = self.begin_loop(form, rows, counts)
                for row in islice(self.budget.rows(form, rows), done, None):
                    value = step(row, float(row), value)
                self.context = outer
            return value

        return loop


class _Rehearsal(Unroller):
    """A trial run that finds programs whose calls double at each level, before they run for ever.

    It makes a call once, and charges the same for each later call with such arguments.
    """

    def __init__(self, program: core.Program, data: Mapping[str, Value]) -> None:
        self.calls: dict[Hashable, tuple[Value, Cost]] = {}
        super().__init__(program, data)
        self.tabulates = False

    def check(self) -> None:
        try:
            self.result()
        except limits.PastLimit:
            raise
        except FopplError:
            return  # its values are not all the program's, so the real run must tell

    def define(self, name: str, value: Value) -> None:
        if name in self.globals and name != "_":
            self.calls.clear()
        super().define(name, value)

    def function(self, function: core.Function) -> tuple[Closure, Frame]:
        body, locals_ = super().function(function)
        budget, arity = self.budget, len(function.parameters)

        def remembering(frame: Frame) -> Value:
            args = (Node if isinstance(x, Node) and is_number(x) else x for x in frame[:arity])
            key = (function, *args)
            if key in self.calls:
                budget.charge(self.calls[key][1], function.span)
            elif len(self.calls) > _MAX_REHEARSED_CALLS:
                raise FopplError("too few calls are alike")
            else:
                forms, vertices = budget.forms, budget.vertices
                value = body(frame)
                self.calls[key] = value, Cost(budget.forms - forms, budget.vertices - vertices)
            return self.calls[key][0]

        return remembering if function.name in self.program.functions else body, locals_


def _check_not_constant(observed: Value, span: Span) -> None:
    if observed is _PI or observed is _E:
        name = "pi" if observed is _PI else "e"
        message = f"this observes the constant `{name}`, since the data has no `{name}`"
        raise FopplError(message, span, "give it in the data; for the constant, write its digits")


def _gatherer(closures: list[Closure]) -> Callable[[Frame], tuple[Value, ...]]:
    """One closure for the values of many. Most calls have few arguments, and save a loop."""
    match closures:
        case [a]:
            return lambda frame: (a(frame),)
        case [a, b]:
            return lambda frame: (a(frame), b(frame))
        case [a, b, c]:
            return lambda frame: (a(frame), b(frame), c(frame))
    return lambda frame: tuple([closure(frame) for closure in closures])
