"""The book's translation of core forms to a graph, as the JSON of Daphne's `graph`.

Readers know only the primitives that a program calls, so a call on anything random stays as it
was written. The compiler's own graph cannot serve, since it takes such calls apart.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from itertools import chain, cycle
from typing import Any

from foppl.compiler.distributions import FAMILIES
from foppl.compiler.distributions.domains import REAL
from foppl.compiler.export.daphne.lists import (
    SIZE,
    CallList,
    Expression,
    Integer,
    as_integer,
    atom,
    refusal,
)
from foppl.compiler.export.daphne.program import definition
from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.graph.alternatives import remembered, truth
from foppl.compiler.graph.values import Fault, Map, Vector, from_key
from foppl.compiler.ir.nodes import Node
from foppl.grammar import core
from foppl.grammar.errors import Span
from foppl.grammar.limits import PastLimit

Term = Any  # a constant, a `_Name`, a `CallList`, or a vector or a map of terms


class _Need(Enum):
    """What an argument must be for the graph to work out a call."""

    CONSTANT = auto()
    WRITTEN_OUT = auto()  # a vector or a map, whose items may be random
    ANYTHING = auto()


_CONSTANT, _WRITTEN_OUT, _ANYTHING = _Need
# Of the functions on collections: the needs of the first arguments, then those that repeat.
_NEEDS: dict[str, tuple[list[_Need], list[_Need]]] = {
    name: needs
    for names, needs in {
        "vector": ([], [_ANYTHING]),
        "hash-map": ([], [_CONSTANT, _ANYTHING]),
        "get nth": ([_WRITTEN_OUT, _CONSTANT], [_ANYTHING]),
        "put assoc": ([_WRITTEN_OUT], [_CONSTANT, _ANYTHING]),
        "append conj": ([_WRITTEN_OUT], [_ANYTHING]),
        "cons": ([_ANYTHING], [_WRITTEN_OUT]),
        "repeat": ([_CONSTANT], [_ANYTHING]),
        "take drop": ([_CONSTANT], [_WRITTEN_OUT]),
        "subvec remove dissoc contains?": ([_WRITTEN_OUT], [_CONSTANT]),
        "first second last rest tail butlast reverse concat vec": ([], [_WRITTEN_OUT]),
        "keys vals count empty? nil? vector?": ([], [_WRITTEN_OUT]),
    }.items()
    for name in names.split()
}
_GIVE_INTEGERS = {"count", "int", "signum"}
_KEEP_INTEGERS = {"+", "-", "*", "/", "inc", "dec", "abs", "min", "max", "mod", "rem", "quot"}
_KEEP_INTEGERS |= {"range", "sum", "prod", "cumsum", "sort"}


class _Name(str):
    """Of a vertex."""


def as_daphne_graph(program: core.Program) -> list[Any]:
    """`program` comes from `expanded`."""
    graph = _Translation(program.functions)
    result = graph.written(graph.term(program.result, {}, None), program.result.span)
    functions = {}
    for name, function in program.functions.items():
        with suppress(PastLimit):  # the graph calls none of them
            functions[name] = ["fn", *definition(function)]
    model = {"V": list(graph.links), "A": graph.children, "P": graph.links, "Y": graph.observed}
    return [functions, model, result]


class _Translation:
    def __init__(self, functions: Mapping[str, core.Function]) -> None:
        self.functions = functions
        self.children: dict[str, list[str]] = {}
        self.links: dict[str, CallList] = {}
        self.observed: dict[str, Expression] = {}
        self.collections: dict[Vector | Map, CallList] = {}
        self.size = 0

    def term(self, form: core.Expression, local: Mapping[str, Term], guard: Term) -> Term:
        match form:
            case core.Constant(value):
                return value if value == value else atom(value, form.span)
            case core.Variable(name):
                return local[name]
            case core.Let(bindings, body):
                inner = dict(local)
                for name, bound in bindings:
                    inner[name] = self.term(bound, inner, guard)
                return self.term(body, inner, guard)
            case core.If():
                return self.if_(form, local, guard)
        args = [self.term(part, local, guard) for part in core.parts(form)]
        match form:
            case core.Call(name):
                function = self.functions[name]
                inner = dict(zip(function.parameters, args, strict=True))
                return self.term(function.body, inner, guard)
            case core.Primitive(name):
                return self.primitive(name, args, form.span)
            case core.Sample():
                return self.sample(args[0], guard, form.span)
            case core.Observe():
                return self.observe(args[0], args[1], guard, form.span)
        raise refusal("a `factor`", form.span)

    def if_(self, form: core.If, local: Mapping[str, Term], guard: Term) -> Term:
        test, span = self.term(form.test, local, guard), form.span
        if not _is_symbolic(test):
            return self.term(form.then if truth(test) else form.otherwise, local, guard)
        guards = [test, self.call("not", [test], span)]
        if guard is not None:
            guards = [self.call("and", [guard, own], span) for own in guards]
        then = self.term(form.then, local, guards[0])
        return self.call("if", [test, then, self.term(form.otherwise, local, guards[1])], span)

    def primitive(self, name: str, args: list[Term], span: Span) -> Term:
        if name in ("and", "or") and not _is_symbolic(args[0]):
            return args[1] if bool(truth(args[0])) == (name == "and") else args[0]
        if name not in BUILTINS or name in FAMILIES or not _can_work_out(name, args):
            return self.call(name, args, span)
        value = BUILTINS[name](*args)
        if _has(value, Fault | Node) if name not in _NEEDS else isinstance(value, Fault):
            return self.call(name, args, span)
        if name in _GIVE_INTEGERS or (name in _KEEP_INTEGERS and all(map(_are_integers, args))):
            return _integers(value)
        return value

    def sample(self, distribution: Term, guard: Term, span: Span) -> _Name:
        if guard is not None and isinstance(distribution, CallList):
            distribution = _valid_anywhere(distribution, guard, span)
        return self.vertex("sample", self.call("sample*", [distribution], span), span)

    def observe(self, distribution: Term, value: Term, guard: Term, span: Span) -> Term:
        link = self.call("observe*", [distribution, value], span)
        link = link if guard is None else CallList("if", [guard, link, 1], span)
        self.observed[self.vertex("observe", link, span)] = self.bare(value, span)
        return value

    def vertex(self, kind: str, link: CallList, span: Span) -> _Name:
        self.size += link.size
        SIZE.check(self.size, span)
        name = _Name(f"{kind}{len(self.links)}")
        self.links[name] = link
        for parent in dict.fromkeys(_names(link)):
            self.children.setdefault(parent, []).append(name)
        return name

    def call(self, name: str, args: Sequence[Term], span: Span) -> CallList:
        return CallList(name, [self.written(arg, span) for arg in args], span)

    def written(self, term: Term, span: Span) -> Expression:
        if not isinstance(term, Vector | Map):
            return term if _is_symbolic(term) else atom(term, span)
        if term not in self.collections:
            if isinstance(term, Vector):
                self.collections[term] = self.call("vector", term.to_list(), span)
            else:
                pairs = ((from_key(key), value) for key, value in term.to_dict().items())
                self.collections[term] = self.call("hash-map", list(chain(*pairs)), span)
        return self.collections[term]

    def bare(self, term: Term, span: Span) -> Expression:
        """Y holds values, and not expressions, so its vectors have no head."""
        if isinstance(term, Vector) and _is_constant(term):
            return [self.bare(item, span) for item in term]
        return self.written(term, span)


def _can_work_out(name: str, args: Sequence[Term]) -> bool:
    first, repeated = _NEEDS.get(name, ([], [_CONSTANT]))
    for need, arg in zip(chain(first, cycle(repeated)), args, strict=False):
        if need is _CONSTANT and not _is_constant(arg):
            return False
        if need is _WRITTEN_OUT and _is_symbolic(arg):
            return False
    return True


def _valid_anywhere(call: CallList, guard: Term, span: Span) -> CallList:
    """Readers draw every vertex, so parameters that a guard may protect need a stand-in."""
    family, args = FAMILIES.get(call[0]), call[1:]
    if not (family and family.is_scalar and len(args) == len(family.parameters)):
        return call
    pairs = zip(args, family.parameters.values(), strict=True)
    at_risk = [
        x for x, own in pairs if family.requirement or own is not REAL or type(x) is CallList
    ]
    if set(_names(at_risk)).isdisjoint(_names(guard)):
        return call
    defaults = zip(args, family.defaults(0), strict=True)
    return CallList(call[0], [CallList("if", [guard, *pair], span) for pair in defaults], span)


def _names(expression: Expression) -> Iterator[_Name]:
    pending = [expression]
    while pending:
        if isinstance(item := pending.pop(), _Name):
            yield item
        elif isinstance(item, list):
            pending += reversed(item)


def _is_symbolic(term: Term) -> bool:
    return isinstance(term, _Name | CallList)


def _is_constant(term: Term) -> bool:
    return not _has(term, _Name | CallList)


def _has(term: Term, kinds: Any) -> bool:
    if isinstance(term, Map):
        term = term.value_vector()
    if not isinstance(term, Vector):
        return isinstance(term, kinds)
    return bool(remembered(term, kinds, lambda items: True in [_has(x, kinds) for x in items]))


def _are_integers(term: Term) -> bool:
    return all(map(_are_integers, term)) if isinstance(term, Vector) else type(term) is Integer


def _integers(term: Term) -> Term:
    if isinstance(term, Vector):
        return Vector(list(map(_integers, term)))
    return as_integer(term) if isinstance(term, float) else term
