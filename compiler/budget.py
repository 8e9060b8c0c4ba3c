"""Counting the work of unrolling before it is done, so that a hopeless program stops at once."""

from typing import NamedTuple

from foppl.grammar import core, limits
from foppl.grammar.errors import Span


class Cost(NamedTuple):
    forms: float = 0
    vertices: float = 0

    def times(self, count: float) -> "Cost":
        return Cost(self.forms * count, self.vertices * count)


def literal_count(loop: core.Foreach | core.Loop) -> float | None:
    match loop.count:
        case core.Constant(float(count)) if 0 <= count < float("inf"):
            return count
    return None


class Budget:
    def __init__(self, program: core.Program) -> None:
        self.forms = 0.0
        self.vertices = 0.0
        self.costs: dict[core.Expression, Cost] = {}
        self.functions = program.functions

    def cost(self, expression: core.Expression) -> Cost:
        """What is sure to be spent on `expression`.

        That leaves out the arms of an `if`, and a loop whose count is no literal: they are charged
        when they are reached.
        """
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
                    extra = self.cost(body).times(literal_count(expression) or 0)
            costs = [extra, *(self.cost(part) for part in parts)]
            self.costs[expression] = Cost(*map(sum, zip(*costs, strict=True)))
        return self.costs[expression]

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
