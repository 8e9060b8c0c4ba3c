"""Counting the work of unrolling before it is done, so that a hopeless program stops at once."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from foppl.compiler.values import Value, Vector
from foppl.grammar import core, limits
from foppl.grammar.errors import Span

AnyLoop: TypeAlias = core.Foreach | core.Loop

_LONG_LOOP = 50  # for a shorter one, looking ahead would cost as much as running it


class Cost(NamedTuple):
    forms: float = 0
    vertices: float = 0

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
    """What is sure to be spent on an expression. That leaves out the arms of an `if`."""

    def __init__(self, program: core.Program, known_count: Callable[[AnyLoop], float]) -> None:
        self.functions = program.functions
        self.known_count = known_count
        self.costs: dict[core.Expression, Cost] = {}

    def cost(self, expression: core.Expression) -> Cost:
        if expression not in self.costs:
            parts = core.parts(expression)
            extra = Cost(1, isinstance(expression, core.Sample | core.Observe | core.Factor))
            match expression:
                case core.If():
                    parts = parts[:1]
                case core.Call(name):
                    parts = [*parts, self.functions[name].body]
                case core.Foreach() | core.Loop():
                    *parts, body = parts
                    count = literal_count(expression) or self.known_count(expression)
                    extra = self.cost(body).times(count)
            costs = [extra, *[self.cost(part) for part in parts]]
            self.costs[expression] = Cost(*map(sum, zip(*costs, strict=True)))
        return self.costs[expression]


class Budget:
    """An arm of an `if`, and a loop whose count is no literal, are charged when reached."""

    def __init__(self, program: core.Program) -> None:
        self.program = program
        self.forms = 0.0
        self.vertices = 0.0
        self.cost = _Estimate(program, lambda _: 0).cost

    def foresee(self, loop: AnyLoop, count: int, known_count: Callable[[AnyLoop], float]) -> None:
        """Refuse a loop that the counts of the loops inside it show to be hopeless."""
        if count >= _LONG_LOOP:
            cost = _Estimate(self.program, known_count).cost(loop.body).times(count)
            limits.VERTICES.check(cost.vertices, loop.span)
            limits.FORMS.check(cost.forms, loop.span)

    def charge(self, cost: Cost, span: Span) -> None:
        self.forms += cost.forms
        self.vertices += cost.vertices
        if self.vertices > limits.VERTICES.most or self.forms > limits.FORMS.most:
            limits.VERTICES.check(self.vertices, span)
            limits.FORMS.check(self.forms, span)

    def charge_for(self, expression: core.Expression) -> None:
        self.charge(self.cost(expression), self.culprit(expression).span)

    def culprit(self, expression: core.Expression) -> core.Expression:
        """The innermost part that is past a limit by itself."""
        for part in core.parts(expression):
            forms, vertices = self.cost(part)
            if forms > limits.FORMS.most or vertices > limits.VERTICES.most:
                return self.culprit(part)
        return expression
