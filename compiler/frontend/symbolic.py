"""The graph in which the value that an `observe` gives is its vertex, and not a constant.

The book folds that constant, and so loses the arcs out of observed vertices. Engines want the
folded graph, so this one is made only when someone reads the arcs or the expressions.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from foppl.compiler.distributions import Distribution
from foppl.compiler.frontend.builder import Builder, Form
from foppl.compiler.frontend.builtins.distributions.constructors import as_distribution
from foppl.compiler.frontend.builtins.distributions.scoring import drawn_value
from foppl.compiler.frontend.unroll import Closure, Frame, Scope, Unroller
from foppl.compiler.graph.alternatives import vector_of
from foppl.compiler.graph.atoms import has_zero_weight, with_zero_weight
from foppl.compiler.graph.bindings import settle_names
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import result_nodes
from foppl.compiler.graph.substitution import Substitution, as_variable
from foppl.compiler.graph.values import Choice, Fault, Keyed, Value, is_number
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import COMPONENTS, Array, is_constant
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.compiler.ir.operations import NAN
from foppl.grammar import core
from foppl.grammar.desugar import parse
from foppl.grammar.errors import FopplError, Span


def from_source(graph: Graph, names_rows: bool = False) -> Graph:
    """The symbolic form of a graph that was compiled from FOPPL text."""
    unroller = _SymbolicUnroller(parse(graph.result_span.source), graph.data)
    unroller.names_rows = names_rows
    try:
        twin = unroller.twin(unroller.result(), graph.result_span)
    except FopplError:  # as when both arms of each `if` on an observed value are too many forms
        return without_arcs(graph)
    twin.named = unroller.named
    return aligned(graph, twin, _place, unroller.fixed)


def without_arcs(graph: Graph) -> Graph:
    """For when the uses of the observed values cannot be found."""
    return aligned(graph, graph, id, (vertex for vertex in graph.nodes if vertex.kind == "observe"))


def from_twin(twin: Graph, graph: Graph) -> Graph:
    """The symbolic form of a graph that is `twin` with its observed values folded."""
    fixed = [vertex for vertex in twin.nodes if vertex.name in twin.structural]
    return aligned(graph, twin, lambda vertex: vertex.name, fixed)


def _place(vertex: Vertex) -> Hashable:
    spans = (*(context.span for context in vertex.site.context.nesting()), vertex.site.span)
    if vertex.kind != "sample":
        return spans, vertex.index, vertex.kind
    return spans, vertex.index, vertex.distribution.family.name, vertex.distribution.size


def _by_key(graph: Graph, key: Callable[[Vertex], Hashable]) -> dict[Hashable, list[Vertex]]:
    found: dict[Hashable, list[Vertex]] = {}
    for vertex in graph.nodes:
        found.setdefault(key(vertex), []).append(vertex)
    return found


def aligned(
    graph: Graph, twin: Graph, key: Callable[[Vertex], Hashable], fixed: Iterable[Vertex]
) -> Graph:
    """The vertices of `graph` with the expressions of `twin`, which also has the vertices of the
    arms that the observed values rule out. The values of `fixed` were needed as constants.
    """
    own, theirs = _by_key(graph, key), _by_key(twin, key)
    shared = (k for k in own if len(own[k]) == len(theirs.get(k, ())))
    twins = {vertex: other for k in shared for vertex, other in zip(own[k], theirs[k], strict=True)}
    if not all(map(twins.__contains__, graph.latents)):
        return without_arcs(graph)
    copy, matched = Substitution(), set(twins.values())
    skipped = [vertex for vertex in twin.nodes if vertex not in matched]
    for vertex in skipped:
        has_constant = vertex.value is not None and is_constant(vertex.value)
        copy.known[vertex] = vertex.value if has_constant else NAN
    observed_in = cache(lambda guard: tuple(observed_under([guard])))
    nodes = []
    for vertex in graph.nodes:
        other = twins.get(vertex, vertex)
        link, guard = copy.scalar(other.link), copy.guard(other.guard)
        if vertex.kind == "observe":
            link = with_zero_weight(link, vertex.value, has_zero_weight(vertex))
        value = None if other.value is None else copy.scalar(other.value)
        test = guard if isinstance(guard, Node) else None
        new = Vertex(vertex.kind, link, value, test, vertex.site, vertex.index, other.arm)
        new.observed_tests = observed_in(test) or copy.vertices(other.observed_tests)
        nodes.append(as_variable(new) if new.kind == "observe" else new)
        copy.known[vertex] = copy.known[other] = new
    values = {row.name: row.value for row in twin.variables}
    variables = (row._replace(value=values.get(row.name, row.value)) for row in graph.variables)
    symbolic = copy.graph(graph, nodes, twin.value, variables)
    symbolic.named = [named._replace(images=copy.known) for named in twin.named]
    decisive = {*fixed, *observed_under(vertex.guard or True for vertex in skipped)}
    symbolic.structural = {vertex.name for vertex in twins if twins[vertex] in decisive}
    return symbolic


def observed_under(roots: Iterable[Scalar]) -> list[Vertex]:
    return [node for node in walk(roots) if isinstance(node, Vertex) and node.kind == "observe"]


def as_value(observed: Vertex) -> Value:
    """What an `observe` gives in the symbolic graph."""
    as_variable(observed)
    shape = observed.value_shape
    return vector_of(Array(COMPONENTS, (observed,), shape)) if shape else observed


class SymbolicBuilder(Builder):
    def __init__(self, *args: Any) -> None:
        self.constants = Substitution()  # of observed values for their vertices
        super().__init__(*args)

    def twin(self, result: Value, span: Span) -> Graph:
        twin = Graph(self.vertices, result, span, [])
        bindings = [binding for binding in self.bindings.values() if binding.sites]
        twin.variables, _ = settle_names(bindings, list(self.sites.values()), self.vertices)
        return twin

    def _observe_one(self, form: Form, link: Value, value: Value, observed: str | None) -> Value:
        before = len(self.vertices)
        value = super()._observe_one(form, link, value, observed)
        if len(self.vertices) != before + 1 or (vertex := self.vertices[-1]).value is None:
            return value
        if not is_constant(constant := self.constants.scalar(vertex.value)):
            return value
        self.constants.known[vertex] = constant
        distribution = as_distribution(link, "observe")
        if type(distribution) is Keyed:
            return drawn_value(distribution, as_variable(vertex)) if constant != -1 else value
        return as_value(vertex) if vertex.value is value or vertex.value_shape else value


class _SymbolicUnroller(SymbolicBuilder, Unroller):
    """Where the language needs a constant, as for a size, it takes the observed values."""

    def __init__(self, program: core.Program, data: Mapping[str, Value]) -> None:
        self.fixed: set[Vertex] = set()
        self._counts: set[core.Expression | None] = set()
        self._of_one_kind: set[core.Expression] = set()  # that may not be random alternatives
        for form in core.forms_of(program):
            if isinstance(form, core.Foreach | core.Loop):
                self._counts.add(form.count)
            if isinstance(form, core.Foreach):
                self._of_one_kind.update(vector for _, vector in form.bindings)
            if isinstance(form, core.Observe):
                self._of_one_kind.add(form.value)
        super().__init__(program, data)

    def _fix(self, value: Value) -> Value:
        self.fixed.update(observed_under(result_nodes(value)))
        return self.constants.value(value)

    def closure(self, expression: core.Expression, scope: Scope) -> Closure:
        inner = super().closure(expression, scope)
        if expression in self._counts:
            return lambda frame: self._fix(inner(frame))
        if expression in self._of_one_kind:
            return lambda frame: self._fix(x) if type(x := inner(frame)) is Choice else x
        return inner

    def applying(self, form: core.Primitive, apply: Callable[..., Value]) -> Callable[..., Value]:
        def retrying(*args: Value) -> Value:
            with suppress(FopplError):
                if not _is_faulty(value := apply(*args)):
                    return value
            for may_be_fixed in (is_number, lambda _: True):
                known = [self.constants.value(x) if may_be_fixed(x) else x for x in args]
                with suppress(FopplError):
                    if not _is_faulty(apply(*known)):
                        return apply(*[self._fix(x) if may_be_fixed(x) else x for x in args])
            return apply(*args)

        return retrying

    def _if(self, form: core.If, scope: Scope) -> Closure:
        """An arm that the observed values rule out need not be valid."""
        test, slot = self.closure(form.test, scope), scope.bind(" test")
        tested = core.Variable(" test", form.test.span)
        branch = super()._if(core.If(tested, form.then, form.otherwise, form.span), scope)
        scope.unbind([" test"])

        def if_(frame: Frame) -> Value:
            frame[slot], place = test(frame), (self.context, self.indexes, self.guard)
            before = len(self.vertices)
            try:
                if not _is_refusal(value := branch(frame)):
                    return value
            except FopplError:
                if self.constants.value(frame[slot]) is frame[slot]:
                    raise
            if self.constants.value(frame[slot]) is frame[slot]:
                return value
            del self.vertices[before:]
            frame[slot], (self.context, self.indexes, self.guard) = self._fix(frame[slot]), place
            return branch(frame)

        return if_


def _is_faulty(value: Value) -> bool:
    return isinstance(value, Fault) or (isinstance(value, Distribution) and bool(value.fault))


def _is_refusal(value: Value) -> bool:
    return isinstance(value, Fault) and value.refusal
