"""Unrolling a program to be run forward, perhaps on other data than it was fitted to.

An `observe` gives its fresh draw to the forms after it. What the program works out from a whole
column keeps its value from the fit, since the fitted latents have their meaning only with that.
"""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

from foppl.compiler.alternatives import vector_of
from foppl.compiler.builder import Form
from foppl.compiler.builtins import BUILTINS
from foppl.compiler.builtins.distributions import DIRAC, as_distribution
from foppl.compiler.cells import Nil
from foppl.compiler.families import Distribution
from foppl.compiler.graph import Graph
from foppl.compiler.symbolic.arrays import COMPONENTS, Array, is_constant, pick, table
from foppl.compiler.symbolic.nodes import Node
from foppl.compiler.symbolic.operations import NAN
from foppl.compiler.unroll import Closure, Frame, Scope, Unroller
from foppl.compiler.values import Choice, Fault, Label, PointMass, Value, Vector, is_number
from foppl.grammar import core
from foppl.grammar.errors import FopplError, Span, counted

# By the text of a call, or by a column's name for its levels. None where a loop gave several.
Summaries: TypeAlias = dict[str, float | list[Label] | None]

_CATEGORIES = ("levels", "codes")
_KEPT = ("mean", "sd")
_WATCHED = ("min", "max")  # these also count groups, and new groups must be free to change that


class Absent(Fault):
    """Stands for a name that the data lacks. It may be observed, and nothing else."""


def summaries_of(program: core.Program, data: Mapping[str, Value]) -> Summaries:
    """What a later prediction must keep."""
    pending = [program.result, *(x for _, x in program.statements)]
    pending += [function.body for function in program.functions.values()]
    while pending:
        if _summarises(form := pending.pop()):
            unroller = _Forward(program, data, {}, feeds_back=False)
            unroller.graph(program)
            return unroller.summaries
        pending += core.parts(form)
    return {}


def unroll_forward(program: core.Program, data: Mapping[str, Value], fitted: Summaries) -> Graph:
    try:
        graph = _Forward(program, data, fitted, feeds_back=True).graph(program)
    except FopplError as error:
        graph = _Forward(program, data, fitted, feeds_back=False).graph(program)
        graph.warnings.append(
            f"{error.span}: this needs the value of an `observe` to be constant, so the forms after"
            " each `observe` use the value in the data, and not the fresh draw"
        )
    graph.data = data
    return graph


def _summarises(form: core.Expression) -> bool:
    names = (*_CATEGORIES, *_KEPT, *_WATCHED)
    return isinstance(form, core.Primitive) and form.name in names and len(form.args) == 1


class _Forward(Unroller):
    def __init__(
        self, program: core.Program, data: Mapping[str, Value], fitted: Summaries, feeds_back: bool
    ) -> None:
        self.fitted, self.feeds_back = fitted, feeds_back
        self.summaries: Summaries = {}
        self._known: dict[Hashable, Any] = {}
        super().__init__(program, data)

    def observe(self, form: Form, link: Value, value: Value, observed: str | None) -> Value:
        return super().observe(form, link, _without_absent(value), observed)

    def _observe_one(self, form: Form, link: Value, value: Value, observed: str | None) -> Value:
        distribution = as_distribution(link, "observe")
        cases = distribution.cases if isinstance(distribution, Choice) else [distribution]
        if type(form) is not core.Observe or any(isinstance(x, Fault | PointMass) for x in cases):
            return super()._observe_one(form, link, value, observed)
        families = [case.family for case in cases if isinstance(case, Distribution)]
        one_number = not any(family.support.rank for family in families)
        if isinstance(value, Nil) and one_number and (families[1:] or families[0] is DIRAC):
            # As a `sample` this would be a vertex for each family, and none for a `dirac`.
            if isinstance(distribution, Choice):
                distribution = pick(table(cases), distribution.tag)  # type: ignore[arg-type, assignment]
            return self._add("observe", distribution, NAN, form, observed)  # type: ignore[arg-type]
        before = len(self.vertices)
        value = super()._observe_one(form, link, value, observed)
        if self.feeds_back and len(self.vertices) == before + 1:
            vertex = self.vertices[-1]
            if vertex.value is not None and is_constant(vertex.value):
                if isinstance(vertex.value, Array):
                    return vector_of(Array(COMPONENTS, (vertex,), vertex.value.shape))
                return vertex if is_number(value) else value
        return value

    def _primitive(self, form: core.Primitive, scope: Scope) -> Closure:
        if not _summarises(form):
            return super()._primitive(form, scope)
        argument = self.closure(form.args[0], scope)
        rule = self._category if form.name in _CATEGORIES else self._statistic
        usage = f"write {BUILTINS[form.name].usage}"

        def summary(frame: Frame) -> Value:
            column = argument(frame)
            key = (form, self.context, column)
            if key not in self._known:
                value = rule(form, column)
                faulty = isinstance(value, Fault)
                self._known[key] = self.placed(value, form.span, usage) if faulty else value  # type: ignore[arg-type]
            return self._known[key]  # type: ignore[no-any-return]

        return summary

    def _text(self, span: Span) -> str:
        """The same form, reached through other calls, is another summary."""
        calls = (c.span for c in self.context.nesting()[::-1] if c.function and c.span)
        return " in ".join(" ".join(place.text.split()) for place in (span, *calls))

    def _note(self, key: str, value: float | list[Label]) -> None:
        if self.summaries.setdefault(key, value) != value:
            self.summaries[key] = None

    def _statistic(self, form: core.Primitive, column: Value) -> Value:
        key, value = self._text(form.span), BUILTINS[form.name].apply(column)
        if isinstance(value, float):
            self._note(key, float(value))
        old = self.fitted.get(key)
        if not isinstance(old, float) or isinstance(value, Node) or value == old:
            return value
        if form.name in _KEPT:
            self.warnings.setdefault(
                f"{form.span}: `{form.span.text}` keeps its value from the fit, {old:.6g}, since"
                " the fitted latents depend on it"
            )
            return old
        self.warnings.setdefault(
            f"{form.span}: `{form.span.text}` was {old:.6g} in the fit, and differs now. If it"
            " scales a predictor, write that number in its place"
        )
        return value

    def _category(self, form: core.Primitive, column: Value) -> Value:
        levels = BUILTINS["levels"].apply(column)
        if not (isinstance(column, Vector) and isinstance(levels, Vector) and levels.levels):
            return BUILTINS[form.name].apply(column)
        name = column.name or self._text(form.args[0].span)
        self._note(f"levels of {name}", levels.levels.labels)
        old = self.fitted.get(f"levels of {name}")
        if isinstance(old, list) and old != levels.levels.labels:
            if column not in self._known:
                self._known[column] = self._after(old, levels, name)
            levels = self._known[column]
        codes = BUILTINS["codes"].apply(column, levels)
        return codes if form.name == "codes" else levels

    def _after(self, old: list[Label], levels: Vector, name: str) -> Vector:
        """The fit's levels, so that each keeps its code, and then the new ones."""
        assert levels.levels
        new = dict(zip(levels.levels.labels, levels, strict=True))
        kept = [new.pop(label, float(label) if type(label) is int else label) for label in old]
        if new:
            some = ", ".join(map(str, list(new)[:5])) + (", …" if len(new) > 5 else "")
            self.warnings.setdefault(
                f"`{name}` has {counted(len(new), 'level')} that the fit did not have: {some}."
                f" New levels come after the {len(old):,} fitted ones, and their latents come from"
                " the prior"
            )
        return Vector([*kept, *new.values()])


def _without_absent(value: Value) -> Value:
    if isinstance(value, Vector) and len(value) and isinstance(value[0], Absent):
        return Vector([None if isinstance(item, Absent) else item for item in value])
    return None if isinstance(value, Absent) else value
