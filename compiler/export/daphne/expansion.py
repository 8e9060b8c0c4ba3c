"""A program in the core forms of the book alone: no loop, broadcast, missing value, `def` or data.

The program is evaluated as far as its constants allow, to learn its counts and shapes, and each
form is written again on the way. A function gets a copy for each way in which it expands.
"""

import math
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from foppl.compiler.distributions import FAMILIES, Distribution
from foppl.compiler.export.daphne.lists import SIZE, Integer, as_integer, refusal
from foppl.compiler.frontend.budget import AnyLoop, Budget
from foppl.compiler.frontend.builder import Builder
from foppl.compiler.frontend.builtins import BUILTINS, CONSTANTS
from foppl.compiler.frontend.builtins.arithmetic import FUNCTIONS_OF_NUMBERS
from foppl.compiler.frontend.builtins.broadcasting import depth_of
from foppl.compiler.frontend.builtins.distributions.scoring import is_missing
from foppl.compiler.frontend.iteration import columns_of, count_of
from foppl.compiler.frontend.naming import Forms
from foppl.compiler.graph.alternatives import merge_arms, truth, vector_case
from foppl.compiler.graph.cells import Nil
from foppl.compiler.graph.values import Choice, Fault, Map, PointMass, Value, Vector, is_number
from foppl.compiler.ir.nodes import Node
from foppl.compiler.ir.ranges import range_of
from foppl.grammar import core
from foppl.grammar.desugar import SUGAR_PRIMITIVES, fresh_names
from foppl.grammar.errors import FopplError, Span
from foppl.grammar.forms import Keyword

_UNKNOWN = Fault("only the reader knows this value")
_WHOLE = math.inf  # the rank of an argument that is never taken apart
_BY_ELEMENT = {"=", "==", "not=", "!=", "not", "where", "cdf", "truncated", "censored"}
_OF_COLUMNS = {"codes", "levels", "days"}  # they read what a column's file says of it
_WITH_A_POINT = re.compile(r"[+-]?([0-9]+[.eE]|\.[0-9]).*")


class _Expanded(NamedTuple):
    form: core.Expression
    value: Value


_Local = Mapping[str, Value]
_Bindings = list[tuple[str, core.Expression]]


def expanded(program: core.Program, data: Mapping[str, Value]) -> core.Program:
    if family := next(iter(program.families.values()), None):
        raise refusal("a `defdist`", family.span)
    if ode := next((x for x in core.forms_of(program) if isinstance(x, core.Ode)), None):
        raise refusal("an `ode`", ode.span)
    budget = Budget(program)
    for _, form in [*program.statements, ("_", program.result)]:
        budget.charge_for(form)
    with budget.running():
        expansion = _Expander(program, budget)
        result = expansion.main(data)
    functions = {function.name: function for function in expansion.copies.values()}
    return core.Program(functions, [], result, list(functions), {})


class _Expander:
    def __init__(self, program: core.Program, budget: Budget) -> None:
        self.program, self.budget, self.builder = program, budget, Builder()
        self.effects = Forms(program.functions, core.Sample, core.Observe, core.Factor)
        fresh = fresh_names(program.result.span.source)
        self.fresh = cache(lambda stem, *_: fresh(stem))  # so that equal expansions are equal
        constants = (form for form in core.forms_of(program) if isinstance(form, core.Constant))
        self.keywords = {form.value.name for form in constants if isinstance(form.value, Keyword)}
        self.globals: dict[str, Value] = {}
        self.needs: dict[str, dict[str, None]] = {}  # the globals that a function is passed
        self.copies: dict[Hashable, core.Function] = {}
        self.copied: set[str] = set()
        self.steps = 0

    def main(self, data: Mapping[str, Value]) -> core.Expression:
        program, span = self.program, self.program.result.span
        outer = {*data, *(name for name, _ in program.statements)} - {"_"}
        for name, function in program.functions.items():
            needs = self.needs[name] = {}
            for form in core.forms_in(function.body):
                if isinstance(form, core.Call):
                    needs |= self.needs[form.name]
                elif isinstance(form, core.Variable) and form.name in outer:
                    needs |= {} if form.name in function.parameters else {form.name: None}
        self.globals |= data
        bindings = [(self.outer_name(name), _literal(x, span)) for name, x in data.items()]
        for name, statement in program.statements:
            form, self.globals[name] = self.part(statement, {})
            bindings.append((self.outer_name(name), form))
        return _let(bindings, self.part(program.result, {}).form)

    def name(self, name: str) -> str:
        """Keywords are written bare, so a variable may not look like one."""
        return self.fresh(name) if name in self.keywords else name

    def outer_name(self, name: str) -> str:
        """No local may hide a global that has to be passed on."""
        is_passed = any(name in needs for needs in self.needs.values())
        return self.fresh(name, "global") if is_passed else self.name(name)

    def part(self, form: core.Expression, local: _Local) -> _Expanded:
        self.steps += 1
        SIZE.check(self.steps, form.span)
        rule: Callable[[Any, _Local], _Expanded] = getattr(self, f"_{type(form).__name__.lower()}")
        return rule(form, local)

    def parts(self, forms: Sequence[core.Expression], local: _Local) -> list[_Expanded]:
        return [self.part(form, local) for form in forms]

    def _constant(self, form: core.Constant, _: _Local) -> _Expanded:
        value = form.value
        if isinstance(value, float) and not _WITH_A_POINT.fullmatch(form.span.text):
            form = core.Constant(as_integer(value), form.span)
        return _Expanded(form, value if value == value else _UNKNOWN)

    def _variable(self, form: core.Variable, local: _Local) -> _Expanded:
        name = form.name
        if name in local:
            return _Expanded(core.Variable(self.name(name), form.span), local[name])
        if name in self.globals:
            return _Expanded(core.Variable(self.outer_name(name), form.span), self.globals[name])
        return _Expanded(_literal(CONSTANTS.get(name), form.span), CONSTANTS.get(name))

    def _let(self, form: core.Let, local: _Local) -> _Expanded:
        inner, bindings = dict(local), []
        for name, bound in form.bindings:
            written, inner[name] = self.part(bound, inner)
            bindings.append((self.name(name), written))
        body, value = self.part(form.body, inner)
        if connective := self.connective(form, inner[name], value):
            assert isinstance(body, core.If)
            operands = [bindings[0][1], body.then if connective == "and" else body.otherwise]
            return _Expanded(core.Primitive(connective, operands, form.span), value)
        return _Expanded(core.Let(bindings, body, form.span), value)

    def connective(self, form: core.Let, *values: Value) -> str | None:
        """The `and` or `or` that this was, if a reader's eager one on booleans means the same."""
        name = next((name for name in ("and", "or") if _is_written(name, form.span)), None)
        is_plain = name and all(map(_is_boolean, values)) and not self.effects.are_in(form.body)
        return name if is_plain else None

    def _if(self, form: core.If, local: _Local) -> _Expanded:
        test, tested = self.part(form.test, local)
        if isinstance(test, core.Constant) and isinstance(tested, Keyword):  # the :else of a `cond`
            return self.part(form.then, local)
        condition = truth(tested)
        is_random = isinstance(condition, Node | Fault)
        then = self.arm(form.then, local, is_random or bool(condition))
        otherwise = self.arm(form.otherwise, local, is_random or not condition)
        if isinstance(condition, Node):
            value = merge_arms(condition, then.value, otherwise.value)
        else:
            value = _UNKNOWN if is_random else (then if condition else otherwise).value
        return _Expanded(core.If(test, then.form, otherwise.form, form.span), value)

    def arm(self, form: core.Expression, local: _Local, may_run: bool) -> _Expanded:
        try:
            return self.part(form, local)
        except FopplError:
            if may_run:
                raise
            return _Expanded(core.Constant(None, form.span), None)

    def _call(self, form: core.Call, local: _Local) -> _Expanded:
        function, args = self.program.functions[form.name], self.parts(form.args, local)
        inner = {name: arg.value for name, arg in zip(function.parameters, args, strict=True)}
        body, value = self.part(function.body, inner)
        name, needs = form.name, self.needs[form.name]
        if (key := (name, _outline(body))) not in self.copies:
            is_taken = name in self.copied or name in {*SUGAR_PRIMITIVES, "rest"}
            parameters = [*map(self.name, function.parameters), *map(self.outer_name, needs)]
            own = self.fresh(name, key) if is_taken else name
            self.copies[key] = core.Function(own, parameters, body, function.span)
            self.copied.add(name)
        args += self.parts([core.Variable(need, form.span) for need in needs], {})
        written = replace(form, name=self.copies[key].name, args=[arg.form for arg in args])
        return _Expanded(written, value)

    def _primitive(self, form: core.Primitive, local: _Local) -> _Expanded:
        name, span, args = form.name, form.span, self.parts(form.args, local)
        values = [arg.value for arg in args]
        value = BUILTINS[name](*values) if name in BUILTINS else _UNKNOWN

        def one(*args: _Expanded) -> core.Expression:
            forms = [arg.form for arg in args]
            if name == "where":
                return core.If(forms[0], forms[1], forms[2], span)
            return core.Primitive("=" if name == "==" else name, forms, span)

        if name in ("drop", "concat-all") and not _is_written(name, span):
            return _Expanded(self.rest_or_rows(form, args), value)
        if name in _OF_COLUMNS and isinstance(value, Vector):
            return _Expanded(self.naming(form, args, lambda *_: _literal(value, span)), value)
        if name == "where" or (isinstance(value, Vector) and _ranks(name, values)):
            return _Expanded(self.broadcast(form, one, args, _ranks(name, values)), value)
        return _Expanded(one(*args), value)

    def rest_or_rows(self, form: core.Primitive, args: list[_Expanded]) -> core.Expression:
        """What `&` and `for` stand for, in the primitives that every reader has."""
        if form.name == "drop":
            rest = args[1].form
            for _ in range(int(args[0].value)):  # type: ignore[arg-type]
                rest = core.Primitive("rest", [rest], form.span)
            return rest

        def joined(rows: _Expanded) -> core.Expression:
            items = [item for row in _elements(rows) for item in _elements(row)]
            return core.Primitive("vector", [item.form for item in items], form.span)

        return self.naming(form, args, joined)

    def _sample(self, form: core.Sample | core.Observe, local: _Local) -> _Expanded:
        nothing = _Expanded(core.Constant(None, form.span), None)
        link, observed, *_ = *self.parts(core.parts(form), local), nothing

        def one(link: _Expanded, observed: _Expanded) -> core.Expression:
            if is_missing(link.value, observed.value):
                draw = core.Sample(link.form, form.holder, form.span, form.label)
                acts = isinstance(form, core.Observe) and self.effects.are_in(observed.form)
                return _let([("_", observed.form)] if acts else [], draw)
            if isinstance(observed.value, Vector) and None in observed.value.to_list():
                raise refusal("a value that is partly missing", form.span)
            return core.Observe(link.form, observed.form, form.holder, form.span, form.label)

        try:
            value = self.builder.observe(form, link.value, observed.value, None)
        except FopplError:
            value = _UNKNOWN if isinstance(observed.value, Nil) else observed.value
        ranks = _ranks("log-prob", [link.value, observed.value])
        return _Expanded(self.broadcast(form, one, [link, observed], ranks), value)

    _observe = _sample

    def _factor(self, form: core.Factor, local: _Local) -> _Expanded:
        return _Expanded(replace(form, log_weight=self.part(form.log_weight, local).form), None)

    def broadcast(
        self,
        form: core.Expression,
        one: Callable[..., core.Expression],
        args: list[_Expanded],
        ranks: Sequence[float],
    ) -> core.Expression:
        """A vector of what `one` writes for each element, by NumPy's rules."""

        def depths(args: Sequence[_Expanded]) -> list[float]:
            return [depth_of(vector_case(x.value)) - r for x, r in zip(args, ranks, strict=False)]

        def each(*args: _Expanded) -> core.Expression:
            own = depths(args)
            if max(own, default=0) <= 0:
                return one(*args)
            pairs = zip(args, own, strict=True)
            columns = [_elements(arg) if depth == max(own) else [arg] for arg, depth in pairs]
            count = max(map(len, columns)) if all(columns) else 0
            self.steps += count * len(args)
            SIZE.check(self.steps, form.span)
            if any(len(column) not in (1, count) for column in columns):
                raise refusal("vectors whose shapes do not match", form.span)
            rows = [each(*[column[i % len(column)] for column in columns]) for i in range(count)]
            return core.Primitive("vector", rows, form.span)

        is_where = isinstance(form, core.Primitive) and form.name == "where"
        needs_names = is_where or max(depths(args), default=0) > 0
        return self.naming(form, args, each) if needs_names else one(*args)

    def naming(
        self, form: core.Expression, args: list[_Expanded], body: Callable[..., core.Expression]
    ) -> core.Expression:
        """Evaluates each argument once, however often the body uses it."""
        bindings: _Bindings = []
        named = [self.named(arg, bindings, form, i) for i, arg in enumerate(args)]
        return _let(bindings, body(*named))

    def named(self, part: _Expanded, bindings: _Bindings, *place: Hashable) -> _Expanded:
        if isinstance(part.form, core.Constant):
            return part
        bindings.append((self.fresh("value", *place), part.form))
        return _Expanded(core.Variable(bindings[-1][0], part.form.span), part.value)

    def count(self, loop: AnyLoop, local: _Local, before: _Bindings) -> int | None:
        if loop.count is None:
            return None
        written, value = self.part(loop.count, local)
        if self.effects.are_in(loop.count):
            before.append(("_", written))
        return count_of(loop, value)

    def foresee(self, loop: AnyLoop, rows: int) -> None:
        SIZE.check(self.steps + rows * self.budget.cost(loop.body).forms, loop.span)

    def _foreach(self, form: core.Foreach, local: _Local) -> _Expanded:
        before: _Bindings = []
        given, names = self.count(form, local, before), core.loop_names(form)
        vectors = [self.named(self.part(x, local), before, form, x) for _, x in form.bindings]
        count, columns = columns_of(form, given, [x.value for x in vectors], lambda _: None)
        self.foresee(form, count)
        rows, values = [], []
        for index, *cells in zip(range(count), *columns, strict=True):
            body, value = self.part(form.body, {**local, **dict(zip(names, cells, strict=True))})
            fetches = [_fetch(vector.form, index) for vector in vectors]
            rows.append(_let(list(zip(map(self.name, names), fetches, strict=True)), body))
            values.append(value)
        return _Expanded(_let(before, core.Primitive("vector", rows, form.span)), Vector(values))

    def _loop(self, form: core.Loop, local: _Local) -> _Expanded:
        steps: _Bindings = []
        count, inner = self.count(form, local, steps) or 0, dict(local)
        self.foresee(form, count)
        for name, given in [(form.accumulator, form.initial), *form.arguments]:
            written, inner[name] = self.part(given, local)
            steps.append((name, written))
        assert isinstance(form.body, core.Call | core.Primitive)
        for index in range(count):
            args = [core.Constant(float(index), form.span), *form.body.args[1:]]
            written, inner[form.accumulator] = self.part(replace(form.body, args=args), inner)
            steps.append((form.accumulator, written))
        last = core.Variable(form.accumulator, form.span)
        return _Expanded(core.Let(steps, last, form.span), inner[form.accumulator])


def _ranks(name: str, values: Sequence[Value]) -> Sequence[float]:
    """How many axes of each argument one call takes. Nothing, if it does not broadcast, or if a
    value comes from a function that only the reader knows.
    """
    if any(isinstance(x, Fault) or (isinstance(x, Distribution) and x.fault) for x in values):
        return ()
    if name in FAMILIES:
        return [domain.rank for domain in FAMILIES[name].parameters.values()]
    if name == "log-prob":
        return 0, _rank_of_draws(values[0])
    if name in ("get", "nth"):
        return _WHOLE, 0 if isinstance(values[0], Vector) else _WHOLE, _WHOLE
    if name == "softmax":
        return (1,)
    return [0] * len(values) if name in FUNCTIONS_OF_NUMBERS or name in _BY_ELEMENT else ()


def _rank_of_draws(link: Value) -> float:
    if isinstance(link, Vector | Choice):
        return min(map(_rank_of_draws, link if isinstance(link, Vector) else link.cases), default=0)
    is_family = isinstance(link, Distribution) and not isinstance(link, PointMass)
    return link.family.support.rank if is_family else _WHOLE  # type: ignore[union-attr]


def _elements(vector: _Expanded) -> list[_Expanded]:
    items = vector_case(vector.value)
    if not isinstance(items, Vector):
        raise refusal("a vector whose length is not known", vector.form.span)
    return [_Expanded(_fetch(vector.form, index), item) for index, item in enumerate(items)]


def _fetch(vector: core.Expression, index: int) -> core.Expression:
    return core.Primitive("get", [vector, core.Constant(Integer(index), vector.span)], vector.span)


def _let(bindings: _Bindings, body: core.Expression) -> core.Expression:
    return core.Let(bindings, body, body.span) if bindings else body


def _literal(value: Any, span: Span, may_be_integer: bool = True) -> core.Expression:
    if isinstance(value, Map):
        pairs = zip(value.key_vector(), value.value_vector(), strict=True)
        return core.Primitive("hash-map", [_literal(x, span) for p in pairs for x in p], span)
    if isinstance(value, Vector):
        SIZE.check(len(value), span)
        are_whole = all(x.is_integer() for x in value if isinstance(x, float))
        return core.Primitive("vector", [_literal(x, span, are_whole) for x in value], span)
    if isinstance(value, float):
        value = as_integer(float(value)) if may_be_integer else float(value)
    return core.Constant(None if isinstance(value, Nil) else value, span)


def _is_written(name: str, span: Span) -> bool:
    """Whether the source has this call at the span, and not sugar that stands for it."""
    return bool(re.compile(rf"\(\s*{name}[\s,]").match(span.source.text, span.start))


def _is_boolean(value: Value) -> bool:
    known = range_of(value) if is_number(value) else None
    return value is _UNKNOWN or bool(known and known.whole and 0 <= known.lo <= known.hi <= 1)


def _outline(form: core.Expression) -> Hashable:
    """Equal for two expansions of one form that read alike."""
    own = form.value if isinstance(form, core.Constant) else getattr(form, "name", None)
    parts = [_outline(part) for part in core.parts(form)]
    return type(form).__name__, repr(own), tuple(parts)
