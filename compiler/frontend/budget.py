"""Counting the work of unrolling before it is done, so that a hopeless program stops at once."""

from collections.abc import Callable, Container, Iterable, Iterator
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, TypeAlias

from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.values import Value, Vector
from foppl.grammar import core, limits
from foppl.grammar.errors import Span

AnyLoop: TypeAlias = core.Foreach | core.Loop

_SPENT = ("forms", "vertices", "operations")
_LONG_LOOP = 50  # for a shorter one, looking ahead would cost as much as running it
_FAIR_TRIAL = limits.OPERATIONS.maximum / 50  # what a loop may spend before its pace is judged


class Cost(NamedTuple):
    forms: float = 0
    vertices: float = 0

    @property
    def is_too_much(self) -> bool:
        return self.forms > limits.FORMS.maximum or self.vertices > limits.VERTICES.maximum

    def times(self, count: float) -> "Cost":
        return Cost(*(part * count if part and count else 0 for part in self))  # 0 × Inf is 0


def literal_count(loop: AnyLoop) -> float | None:
    match loop.count:
        case core.Constant(float(count)) if 0 <= count < float("inf"):
            return count
    return None


def count_variable(loop: AnyLoop) -> core.Variable | None:
    """The number or the vector that gives the loop its count."""
    match core.parts(loop)[0]:
        case core.Primitive("count" | "range", [core.Variable() as variable]):
            return variable
        case core.Variable() as variable:
            return variable
    return None


def amount(value: Value) -> float:
    """The count that the value of a `count_variable` stands for."""
    if isinstance(value, Vector):
        return len(value)
    return max(value, 0) if isinstance(value, float) else 0


class _Estimate:
    """What is sure to be spent on an expression. That leaves out the arms of an `if`, unless
    `with_arms`.
    """

    def __init__(
        self,
        program: core.Program,
        known_count: Callable[[AnyLoop], float],
        with_arms: bool = False,
        deferred: Container[AnyLoop] = (),
    ) -> None:
        self.deferred = deferred
        self.functions, self.with_arms = program.functions, with_arms
        self.known_count = known_count
        self.costs: dict[core.Expression, Cost] = {}

    def cost(self, expression: core.Expression) -> Cost:
        if expression not in self.costs:
            parts = core.parts(expression)
            extra = Cost(1, isinstance(expression, core.Sample | core.Observe | core.Factor))
            match expression:
                case core.If() if not self.with_arms:
                    parts = parts[:1]
                case core.Call(name):
                    parts = [*parts, self.functions[name].body]
                case core.Foreach() | core.Loop():
                    *parts, body = parts
                    count = literal_count(expression) or self.known_count(expression)
                    extra = self.cost(body).times(0 if expression in self.deferred else count)
            costs = [extra, *[self.cost(part) for part in parts]]
            self.costs[expression] = Cost(*map(sum, zip(*costs, strict=True)))
        return self.costs[expression]


def _outermost_loops(expressions: Iterable[core.Expression]) -> Iterator[AnyLoop]:
    pending = list(expressions)
    while pending:
        parts = core.parts(form := pending.pop())
        if isinstance(form, AnyLoop):
            yield form
        pending += parts[:-1] if isinstance(form, AnyLoop) else parts


class Budget(limits.Meter):
    """An arm of an `if`, and a loop whose count is no literal, are charged when reached.

    If it `defers`, so is an outermost loop that is too long to unroll, since it may not have to be.
    """

    def __init__(self, program: core.Program, defers: bool = False) -> None:
        self.program = program
        self.forms = 0.0
        self.vertices = 0.0
        whole = _Estimate(program, lambda _: 0).cost
        roots = [*(value for _, value in program.statements), program.result] if defers else []
        self._deferred = {loop for loop in _outermost_loops(roots) if whole(loop).is_too_much}
        self.cost = (
            _Estimate(program, lambda _: 0, False, self._deferred).cost if self._deferred else whole
        )
        self.cost_with_arms = _Estimate(program, lambda _: 0, with_arms=True).cost

    def is_prepaid(self, loop: AnyLoop) -> bool:
        return literal_count(loop) is not None and loop not in self._deferred

    def row_cost(self, loop: AnyLoop, known_count: Callable[[AnyLoop], float]) -> Cost:
        return _Estimate(self.program, known_count).cost(loop.body)

    def checkpoint(self) -> Callable[[], None]:
        """Gives a function that takes back all that is spent from now on."""
        return partial(vars(self).update, {name: getattr(self, name) for name in _SPENT})

    def charge_outside_long_loops(
        self, loop: AnyLoop, count: int, known_count: Callable[[AnyLoop], float]
    ) -> bool:
        """For a loop that is too large unless the long loops inside it are rolled.

        It is false, and nothing is charged, if the loop would be too large even then.
        """
        long = {
            x for x in self._loops if (literal_count(x) or known_count(x)) >= vertex_arrays.MIN_ROWS
        }
        rest = _Estimate(self.program, known_count, deferred=long).cost(loop.body).times(count)
        whole = self.row_cost(loop, known_count).times(count)
        spent = Cost(self.forms + rest.forms, self.vertices + rest.vertices)
        if spent.is_too_much or not 0 < whole.vertices <= limits.ELEMENTS.maximum:
            return False
        self.forms, self.vertices = spent
        return True

    @cached_property
    def _loops(self) -> list[AnyLoop]:
        return [form for form in core.forms_of(self.program) if isinstance(form, AnyLoop)]

    def has_risky_calls(self) -> bool:
        """Whether one call may pass a limit, depending on the arms that it takes."""
        functions = self.program.functions.values()
        return any(self.cost_with_arms(function.body).is_too_much for function in functions)

    def rows(self, loop: AnyLoop, count: int) -> Iterable[int]:
        """The indexes of a loop. It is refused on the way if it spends at a hopeless pace."""
        if count < _LONG_LOOP or self.cost_with_arms(loop.body) != self.cost(loop.body):
            return range(count)
        return chain.from_iterable(self._stretches(loop, count))

    def _stretches(self, loop: AnyLoop, count: int) -> Iterator[range]:
        """Runs of steps that double in length. A pace that falls is never held against a loop."""
        at_start, done, last_pace, steady = self.operations, 0, 0.0, 0
        while done < count:
            before, stretch = self.operations, range(done, min(2 * done or 1, count))
            yield stretch
            done, pace = stretch.stop, round((self.operations - before) / len(stretch), 2)
            steady = steady + 1 if pace >= last_pace else 0
            if steady >= 4 and self.operations - at_start > _FAIR_TRIAL:
                limits.OPERATIONS.check(self.operations + last_pace * (count - done), loop.span)
            last_pace = pace

    def foresee(self, loop: AnyLoop, count: int, known_count: Callable[[AnyLoop], float]) -> None:
        """Refuse a loop that the counts of the loops inside it show to be hopeless."""
        if count >= _LONG_LOOP:
            cost = self.row_cost(loop, known_count).times(count)
            limits.VERTICES.check(cost.vertices, loop.span)
            limits.FORMS.check(cost.forms, loop.span)

    def charge(self, cost: Cost, span: Span) -> None:
        self.forms += cost.forms
        self.vertices += cost.vertices
        if self.vertices > limits.VERTICES.maximum or self.forms > limits.FORMS.maximum:
            limits.VERTICES.check(self.vertices, span)
            limits.FORMS.check(self.forms, span)

    def charge_for(self, expression: core.Expression) -> None:
        self.charge(self.cost(expression), self.culprit(expression).span)

    def culprit(self, expression: core.Expression) -> core.Expression:
        """The innermost part that is past a limit by itself."""
        for part in core.parts(expression):
            if self.cost(part).is_too_much:
                return self.culprit(part)
        return expression
