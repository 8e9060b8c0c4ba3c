"""The rules for `sample`, `observe` and `factor`: each adds to V, P and Y under the guard φ."""

import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from operator import is_

from foppl.compiler.distributions import DIRAC, Distribution
from foppl.compiler.frontend.axes.axis import Axis
from foppl.compiler.frontend.builtins.broadcasting import shaped
from foppl.compiler.frontend.builtins.distributions.constructors import as_distribution, dirac_at
from foppl.compiler.frontend.builtins.distributions.partly_missing import completed, is_incomplete
from foppl.compiler.frontend.builtins.distributions.scoring import (
    ElementPairs,
    are_points,
    drawn_value,
    element_pairs,
    is_missing,
    matched_parts,
    point_of,
    presence,
    scored,
    unsupported,
)
from foppl.compiler.frontend.lints import check_not_swapped
from foppl.compiler.graph.alternatives import as_number, merge_at, vector_of
from foppl.compiler.graph.atoms import exclude_densities_at_atoms
from foppl.compiler.graph.bindings import Binding, BoundVariable, settle_names
from foppl.compiler.graph.cells import Nil
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.labels import label_values, label_weights
from foppl.compiler.graph.sites import CallStack, Context, Site
from foppl.compiler.graph.structures import check_walkable
from foppl.compiler.graph.values import (
    Choice,
    Code,
    Fault,
    Keyed,
    PointMass,
    Value,
    Vector,
    describe,
    is_number,
)
from foppl.compiler.graph.vertex import Kind, Vertex
from foppl.compiler.ir.arrays import COMPONENTS, Array, Selection
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.ir.operations import GUARD, IS_EQUAL, NAN, NOT
from foppl.compiler.ir.ranges import range_of
from foppl.grammar import core, limits
from foppl.grammar.desugar import SPECIAL_FORMS
from foppl.grammar.errors import FopplError, Span
from foppl.grammar.reader import as_symbol

Form = core.Sample | core.Observe | core.Factor


class Builder:
    """The graph so far, and the place that unrolling has reached."""

    axis: Axis | None = None  # while many rows are taken at once

    def __init__(self) -> None:
        self.vertices: list[Vertex] = []
        self.sites: dict[Hashable, Site] = {}
        self.axes: dict[tuple[Context, Form], Context] = {}
        self.bindings: dict[Hashable, Binding] = {}
        self.unclaimed: list[Site] = []  # named after a binding that is still being evaluated
        self.nameless: Counter[str] = Counter()
        self.guard: Node | None = None
        self.arm = 0
        self.context = Context()
        self.indexes: tuple[int, ...] = ()

    @contextmanager
    def apart(self, vertices: list[Vertex]) -> Iterator[None]:
        """Build another graph for a while, which begins with these vertices."""
        fresh = vars(Builder()) | {"vertices": vertices}
        saved = {field: getattr(self, field) for field in fresh}
        vars(self).update(fresh)
        try:
            yield
        finally:
            vars(self).update(saved)

    def finished(
        self,
        result: Value,
        span: Span,
        warnings: list[str],
        data: Mapping[str, Value] | None = None,
    ) -> Graph:
        exclude_densities_at_atoms(self.vertices, data)
        graph = Graph(self.vertices, result, span, warnings)
        bindings = [binding for binding in self.bindings.values() if binding.sites]
        names = settle_names(bindings, list(self.sites.values()), self.vertices)
        graph.variables, graph.variable_labels = names
        return graph

    def note_binding(
        self, form: core.Expression, names: list[str], values: Iterable[Value], first: int
    ) -> None:
        """The sites from `first` on, of those that are unclaimed, were made for this binding."""
        binding = self.bindings.get((self.context, form))
        if binding is None:
            binding = self.bindings[self.context, form] = Binding(list(map(BoundVariable, names)))
        if len(self.unclaimed) > first:
            binding.sites += self.unclaimed[first:]
            del self.unclaimed[first:]
        for variable, value in zip(binding.variables, values, strict=False):
            variable.values.append((self.indexes, self.guard, value))

    def chain(self) -> CallStack:
        return CallStack(self.context, self.indexes)

    def placed(self, fault: Fault, span: Span, hint: str | None = None) -> Fault:
        if fault.span:
            return fault
        return Fault(fault.message, fault.hint or hint, fault.refusal, span, self.chain())

    def narrow(self, test: Scalar) -> Node | None:
        """Add a test to the guard, and give back the guard as it was."""
        outer = self.guard
        guard = GUARD(outer, test) if outer else test
        assert isinstance(guard, Node)
        self.guard = guard
        self.arm += outer is None
        return outer

    def reserve(self, count: int, span: Span) -> None:
        """Refuse a form whose `count` vertices would be too many."""
        limits.VERTICES.check(len(self.vertices) + count, span)

    def sample(self, form: Form, link: Value) -> Value:
        return self.observe(form, link, None, None)

    def observe(self, form: Form, link: Value, value: Value, observed: str | None) -> Value:
        """Gives the value, with a latent wherever it is nil."""
        if type(link) is Distribution and type(value) is not Vector:
            return self._observe_one(form, link, value, observed)
        _check_presence(form, value)
        check_not_swapped(link, value, form.span)
        batch = element_pairs(link, value, type(form).__name__.lower())
        if batch is None:
            return self._observe_one(form, link, value, observed)
        if isinstance(batch, Fault):
            fault = self._impossible(form, batch, observed)
            return fault if isinstance(value, Nil) else value
        results = self._each(form, batch, observed)
        return value if all(map(is_, results, batch.values)) else shaped(results, batch.shape)

    def axis_context(self, form: Form) -> Context:
        """An axis of a broadcast is like a loop around the form."""
        axis = Context(self.context, form.span, None, self.context.holder, "vector")
        return self.axes.setdefault((self.context, form), axis)

    def _each(self, form: Form, batch: ElementPairs, observed: str | None) -> list[Value]:
        """A vertex for each element, as if there were a loop around the form for each axis."""
        self.reserve(len(batch.links), form.span)
        outer, indexes = self.context, self.indexes
        for _ in batch.shape:
            self.context = self.axis_context(form)
        results = []
        positions = itertools.product(*[(index,) for index in indexes], *map(range, batch.shape))
        for self.indexes, link, value in zip(positions, batch.links, batch.values, strict=True):
            results.append(self._observe_one(form, link, value, observed))
        self.context, self.indexes = outer, indexes
        return results

    def _sample_one(self, form: Form, value: Value, observed: str | None) -> Value:
        distribution = as_distribution(value, "sample")
        if isinstance(distribution, Fault):
            return self._impossible(form, distribution)
        if isinstance(value, Choice) and are_points(distribution) and (mark := presence(value)):
            self._add("factor", mark, None, form, observed, "presence")  # no vertex would say so
        if isinstance(distribution, Choice):
            draws = []
            for tag, case in enumerate(distribution.cases):
                assert isinstance(case, Distribution)
                outer = self.narrow(_is_case(distribution.tag, tag))
                draws.append(self._draw(form, case, observed, (case.family, case.size)))
                self.guard = outer
            return merge_at(Vector(draws), distribution.tag)
        return self._draw(form, distribution, observed, None)

    def _draw(
        self, form: Form, distribution: Distribution, observed: str | None, variant: Hashable
    ) -> Value:
        if distribution.family is DIRAC:
            return point_of(distribution)
        if distribution.fault:
            self._refuse_unless_guarded(form, distribution.fault)
        if self.guard and (reason := distribution.why_unguardable()):
            message = f"this `{distribution.family.name}` cannot be under a random `if`: {reason}"
            raise FopplError(message, form.span, "move the `sample` out of the `if`")
        if type(distribution) is Keyed:
            index = self._draw(form, distribution.indexes, _index_name(observed), variant)
            label_values(self.vertices[-1].site, distribution)
            return drawn_value(distribution, index)
        vertex = self._add("sample", distribution, None, form, observed, variant)
        if distribution.family.support.rank:
            return vector_of(Array(COMPONENTS, (vertex,), distribution.value_shape))
        return vertex

    def _observe_one(self, form: Form, link: Value, value: Value, observed: str | None) -> Value:
        if type(link) is Distribution and type(value) is float:  # nearly every row, so it is quick
            self._score(form, link, value, observed)
            return value
        if is_missing(link, value):
            return self._sample_one(form, link, observed)
        if is_incomplete(link, value):
            return self._observe_in_part(form, link, value, observed)
        if type(value) is Choice:
            _check_presence(form, value)
        distribution = as_distribution(link, "observe")
        if isinstance(distribution, PointMass) and (parts := self._parts(distribution, value)):
            for variant, (point, part) in enumerate(parts):
                self._score(form, dirac_at(point), part, observed, variant)
        else:
            self._score(form, distribution, value, observed)
        return value

    def _observe_in_part(self, form: Form, link: Value, row: Value, observed: str | None) -> Value:
        indexes = self.indexes

        def observe(marginal: Value, cells: Vector) -> None:
            name = f"{observed or 'cells'}.observed"
            self._score(form, as_distribution(marginal, "observe"), cells, name, len(cells))

        def sample(conditional: Value, cell: int) -> Value:
            self.indexes = (*indexes, cell)
            return self._sample_one(form, conditional, observed)

        whole = completed(link, row, observe, sample)
        self.indexes = indexes
        return whole

    def _parts(self, dirac: PointMass, value: Value) -> list[tuple[Value, Value]]:
        """The matched parts, where each needs a vertex. One that may be continuous is an equation
        to be solved, and numbers in an arm may have a density in another.
        """
        for whole in (dirac, value):
            check_walkable(whole)
        parts = matched_parts(dirac.point, value)
        if self.guard and all(is_number(x) and isinstance(y, float) for x, y in parts):
            return parts
        numbers = (x for pair in parts for x in pair if isinstance(x, Node) and is_number(x))
        return [] if all(range_of(x).whole for x in numbers) else parts

    def _score(
        self,
        form: Form,
        distribution: Distribution | Choice | Fault,
        value: Value,
        observed: str | None,
        variant: Hashable = None,
    ) -> None:
        pair = distribution if isinstance(distribution, Fault) else scored(distribution, value)
        if isinstance(pair, Fault):
            self._impossible(form, pair, observed, variant)
            return
        family, x = pair
        if type(distribution) is Keyed:
            observed = _index_name(observed)
            if x == -1:
                message = f"this `categorical` cannot give {describe(value)}"
                self._refuse_unless_guarded(form, Fault(message, "add it to the map"))
        if isinstance(family, Distribution) and (fault := family.fault or unsupported(family, x)):
            self._refuse_unless_guarded(form, fault)
        if type(x) is Code:
            label_weights(family, x)
        site = self._add("observe", family, x, form, observed, variant).site
        if type(x) is Code or type(distribution) is Keyed:
            label_values(site, distribution if type(distribution) is Keyed else x)

    def factor(self, form: Form, value: Value) -> None:
        if type(value) is Vector:
            self.reserve(len(value), form.span)
            outer, indexes, self.context = self.context, self.indexes, self.axis_context(form)
            for index, item in enumerate(value):
                self.indexes = (*indexes, index)
                self.factor(form, item)
            self.context, self.indexes = outer, indexes
            return
        log_weight = as_number(value, "the log weight of `factor`")
        if isinstance(log_weight, Fault):
            self._impossible(form, log_weight)
        else:
            self._add("factor", log_weight, None, form)

    def _refuse_unless_guarded(self, form: Form, fault: Fault) -> None:
        if fault.refusal or not self.guard:
            usage = SPECIAL_FORMS[type(form).__name__.lower()].usage
            raise self.placed(fault, form.span, f"write {usage}").error()

    def _impossible(
        self, form: Form, fault: Fault, observed: str | None = None, variant: Hashable = None
    ) -> Fault:
        """A form that can only fault: a factor that rules out the runs which reach it."""
        self._refuse_unless_guarded(form, fault)
        self._add("factor", NAN, None, form, observed, variant)
        return self.placed(fault, form.span)

    def _add(
        self,
        kind: Kind,
        link: Scalar,
        value: Scalar | None,
        form: Form,
        observed: str | None = None,
        variant: Hashable = None,
    ) -> Vertex:
        key = (self.context, form, variant)
        site = self.sites.get(key)
        if site is None:
            site = self.sites[key] = self._site(form, observed)
        vertex = Vertex(kind, link, value, self.guard, site, self.indexes, self.arm)
        self.vertices.append(vertex)
        return self.over_axis(vertex) if self.axis else vertex

    def over_axis(self, first: Vertex) -> Vertex:
        raise NotImplementedError

    def _site(self, form: Form, observed: str | None) -> Site:
        holder = self.context.holding(form.holder)
        if isinstance(form, core.Sample):
            name, claim = holder.name, 0 if holder.direct else 1
        else:
            name, claim = observed or (holder.name if holder.direct else None), 2
        if name is None:
            kind = type(form).__name__.lower()
            self.nameless[kind] += 1
            name, claim = f"{kind}{self.nameless[kind]}", 3
        site = Site(as_symbol(name), claim, form.span, self.context, type(form) is core.Observe)
        if name == holder.name and not observed:
            site.holder = holder
            self.unclaimed.append(site)
        return site


def _index_name(observed: str | None) -> str | None:
    return observed and f"index-{observed}"


def _check_presence(form: Form, value: Value) -> None:
    if isinstance(value, Choice) and any(isinstance(case, Nil) for case in value.cases):
        message = "this observed value is nil on some runs only, so it is neither data nor missing"
        raise FopplError(message, form.span, "put the `observe` inside the `if`")


def _is_case(tag: Node, case: int) -> Scalar:
    """The tag of an `if` between two families reads better as that `if`'s test."""
    if isinstance(tag, Selection) and set(tag.args[1:]) == {0, 1}:
        test, then, _ = tag.args
        return test if then == case else NOT(test)
    return IS_EQUAL(tag, float(case))
