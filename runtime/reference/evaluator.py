"""The reference evaluator: what a program means. Every faster path is tested against it.

It goes left to right, with a lazy `if`. `sample` makes a choice, and `observe` and `factor` add to
the log weight. A fault is a value; where one reaches any of those three, the weight is zero.
"""

import copy
import itertools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from foppl.compiler.distributions import DIRAC, Distribution
from foppl.compiler.distributions.family import log_prob
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.distributions.user_defined import UserDefined
from foppl.compiler.frontend.builtins import BUILTINS, CONSTANTS
from foppl.compiler.frontend.builtins.broadcasting import shaped
from foppl.compiler.frontend.builtins.distributions.constructors import as_distribution, constructor
from foppl.compiler.frontend.builtins.distributions.partly_missing import completed, is_incomplete
from foppl.compiler.frontend.builtins.distributions.scoring import (
    drawn_value,
    element_pairs,
    is_missing,
    point_of,
    scored,
)
from foppl.compiler.frontend.iteration import columns_of, count_of
from foppl.compiler.frontend.unroll import Unroller
from foppl.compiler.graph.alternatives import as_number, truth
from foppl.compiler.graph.values import Fault, Value, Vector
from foppl.compiler.ir.nodes import Scalar
from foppl.grammar import core
from foppl.runtime.reference.values import draw_value

# The calls and loops that led to a `sample`, each loop followed by its index, and then the form.
# A form that broadcasts stands for its own loops.
Address = tuple[core.Expression | int, ...]
Chooser = Callable[[Address, Distribution], Value]
Environment = Mapping[str, Value]


class Evaluator:
    """One run, in which `choose` gives the value of each `sample`."""

    def __init__(
        self,
        program: core.Program,
        data: Environment,
        choose: Chooser,
        has_zero_weight: Callable[[Address, Distribution], bool] = lambda *_: False,
    ) -> None:
        """`has_zero_weight` knows which densities get weight zero from an arm that is skipped."""
        self.has_zero_weight = has_zero_weight
        self.program, self.functions = program, program.functions
        self.families = {n: constructor(_Interpreted(f, self)) for n, f in program.families.items()}
        self.choose = choose
        self.log_weight = 0.0
        self.under_faulty_test = False
        self.globals = {**CONSTANTS, **data}
        for name, expression in program.statements:
            self.globals[name] = self.evaluate(expression, {}, ())
        self.value = self.evaluate(program.result, {}, ())

    def evaluate(self, form: core.Expression, local: Environment, path: Address) -> Value:
        def value_of(part: core.Expression) -> Value:
            return self.evaluate(part, local, path)

        match form:
            case core.Constant(value):
                return value if value == value else Fault("##NaN is not a number")
            case core.Variable(name):
                return local[name] if name in local else self.globals[name]
            case core.Primitive(name, args):
                apply = self.families.get(name) or BUILTINS[name].apply
                return apply(*[value_of(arg) for arg in args])
            case core.Let(bindings, body):
                inner = dict(local)
                for name, bound in bindings:
                    inner[name] = self.evaluate(bound, inner, path)
                return self.evaluate(body, inner, path)
            case core.If(test, then, otherwise):
                condition = truth(value_of(test))
                if not isinstance(condition, Fault):
                    return value_of(then if condition else otherwise)
                outer, self.under_faulty_test = self.under_faulty_test, True
                value_of(then), value_of(otherwise)  # only to see whether the test guards anything
                self.under_faulty_test = outer
                return condition
            case core.Ode(_, args):  # as a graph, the slopes show the solver where they jump
                compiler = Unroller(self.program, {})
                compiler.globals = self.globals
                return compiler.solve(form, *map(value_of, args))
            case core.Call(name, args):
                function = self.functions[name]
                inner = dict(zip(function.parameters, [value_of(arg) for arg in args], strict=True))
                return self.evaluate(function.body, inner, (*path, form))
            case core.Sample(distribution):
                return self.each(form, value_of(distribution), None, path)
            case core.Observe(distribution, observed):
                return self.each(form, value_of(distribution), value_of(observed), path)
            case core.Factor(log_weight):
                self.factor(value_of(log_weight))
                return None
            case core.Foreach(count, bindings, body):
                given = count_of(form, value_of(count)) if count else None
                vectors = [value_of(vector) for _, vector in bindings]
                rows, columns = columns_of(form, given, vectors, warn=lambda _: None)
                results = []
                for index, *row in zip(range(rows), *columns, strict=True):
                    inner = {**local, **dict(zip(core.loop_names(form), row, strict=True))}
                    results.append(self.evaluate(body, inner, (*path, form, index)))
                return Vector(results)
            case core.Loop(count, initial, arguments, index_name, accumulator, body):
                rows = count_of(form, value_of(count))
                inner = {accumulator: value_of(initial)} | {
                    n: value_of(arg) for n, arg in arguments
                }
                for index in range(rows):
                    inner[index_name] = float(index)
                    inner[accumulator] = self.evaluate(body, inner, (*path, form, index))
                return inner[accumulator]

    def factor(self, log_weight: Value) -> None:
        if isinstance(log_weight, Vector):
            for item in log_weight:
                self.factor(item)
        else:
            self.weigh(as_number(log_weight, "a log weight"))

    def weigh(self, log_weight: Any) -> None:
        if self.under_faulty_test or isinstance(log_weight, Fault):
            log_weight = -math.inf
        total = self.log_weight + log_weight
        self.log_weight = -math.inf if math.isnan(total) else total

    def distribution(self, value: Value) -> Distribution | Fault:
        distribution = as_distribution(value, "sample")
        assert isinstance(distribution, Distribution | Fault)  # nothing is random inside a run
        return (
            distribution if isinstance(distribution, Fault) else distribution.fault or distribution
        )

    def each(self, form: core.Expression, link: Value, observed: Value, path: Address) -> Value:
        """`sample` or `observe`, for each element."""
        batch = element_pairs(link, observed, type(form).__name__.lower())
        if batch is None or isinstance(batch, Fault):
            return self.observe(batch or link, observed, (*path, form))
        results = []
        positions = itertools.product(*map(range, batch.shape))
        for position, one, value in zip(positions, batch.links, batch.values, strict=True):
            loops: Address = tuple(step for index in position for step in (form, index))
            results.append(self.observe(one, value, (*path, *loops, form)))
        has_gaps = any(map(operator.is_not, results, batch.values))
        return shaped(results, batch.shape) if has_gaps else observed

    def sample(self, value: Value, address: Address) -> Value:
        if isinstance(value, Distribution) and value.family is DIRAC:
            return point_of(value)
        distribution = self.distribution(value)
        if not (self.under_faulty_test or isinstance(distribution, Fault)):
            x = self.choose(address, distribution)
            if all(part == part for part in (x if isinstance(x, Vector) else [x])):
                return drawn_value(distribution, x)
        self.log_weight = -math.inf
        return Fault("this run has probability zero")

    def observe(self, value: Value, observed: Value, address: Address) -> Value:
        if is_missing(value, observed):
            return self.sample(value, address)
        if is_incomplete(value, observed):
            return completed(
                value,
                observed,
                lambda marginal, cells: self.observe(marginal, cells, address),
                lambda conditional, cell: self.sample(conditional, (*address, cell)),
            )
        distribution = self.distribution(value)
        pair = distribution if isinstance(distribution, Fault) else scored(distribution, observed)
        if isinstance(distribution, Distribution) and self.has_zero_weight(address, distribution):
            self.weigh(-math.inf)
        self.weigh(pair if isinstance(pair, Fault) else log_prob(*pair))
        return observed


class _Interpreted(UserDefined):
    """A `defdist` whose parts are evaluated whenever they are needed."""

    def __init__(self, definition: core.Defdist, evaluator: Evaluator) -> None:
        super().__init__(definition.name, definition.parameters, ":draw" in definition.parts)
        self.parts, self.evaluator = definition.parts, evaluator

    def _value(self, key: str, args: Sequence[Scalar], evaluator: Evaluator) -> Value:
        part = self.parts[key]
        return evaluator.evaluate(part.body, dict(zip(part.parameters, args, strict=True)), ())

    def ends(self, *parameters: Scalar) -> Sequence[Scalar]:
        ends = self._value(":support", parameters, self.evaluator)
        return list(map(_number, ends)) if isinstance(ends, Vector) else [math.nan, math.nan]

    def log_density(self, *args: Scalar) -> Scalar:
        return _number(self._value(":log-prob", args, self.evaluator))

    def unchecked_draw(self, noise: Noise, *parameters: Scalar) -> Scalar:
        aside = copy.copy(self.evaluator)
        aside.choose = lambda _, distribution: draw_value(distribution, noise)
        return _number(self._value(":draw", parameters, aside))


def _number(value: Value) -> float:
    return float(value) if isinstance(value, float | bool) else math.nan
