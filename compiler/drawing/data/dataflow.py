"""Which expressions on the data reach each `sample`, `observe`, `factor` and binding of a program.

The program is evaluated on symbols, with one pass through each loop's body for all its rows.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from typing import TypeAlias

from foppl.compiler.drawing.data.readings import (
    Applied,
    Known,
    LoopIndex,
    Reading,
    applied,
    element,
    is_vector,
    loop_indexes,
    parts_of,
    value_of,
    with_loop,
)
from foppl.compiler.drawing.sites.rows import MAX_LAGS
from foppl.compiler.frontend.builtins import BUILTINS, CONSTANTS, DISTRIBUTIONS
from foppl.compiler.frontend.naming import is_named
from foppl.compiler.graph.values import Value
from foppl.grammar import core
from foppl.grammar.errors import Span

_MAX_FORMS = 200_000  # that are evaluated, after which the data of later sites have no names
_MEMBERS_A_FORM = 10  # of a set, that take as long to copy; a running sum of n draws copies n²/2
_MAX_PARTS = 40  # of a reading, which could not be shown if it had more

Path: TypeAlias = tuple[Span, ...]  # the calls and loops around a form, and then perhaps the form
# The value of an expression is a reading, or else the readings and the draws that it was made from.
_Mixed: TypeAlias = frozenset[Reading | Path]
_Flow: TypeAlias = Reading | _Mixed
_Scope: TypeAlias = Mapping[str, _Flow]


class _TooLong(Exception):
    pass


def _mixed(*flows: _Flow) -> _Mixed:
    found: set[Reading | Path] = set()
    for flow in flows:
        if isinstance(flow, frozenset):
            found |= flow
        elif isinstance(flow, Applied) and flow.name == "vector":
            found |= _mixed(*flow.args)
        elif not isinstance(flow, Known) or flow.name:
            found.add(flow)
    return frozenset(found)


def _readings_in(*flows: _Flow) -> set[Reading]:
    return {x for x in _mixed(*flows) if not isinstance(x, tuple)}


class Dataflow:
    """By a form's path, `reads` has what reaches its link or guard, and `observes` its value."""

    def __init__(self, program: core.Program, data: Mapping[str, Value]) -> None:
        self.reads: dict[Path, set[Reading]] = defaultdict(set)
        self.observes: dict[Path, set[Reading]] = defaultdict(set)
        # For each reading, the draws in the other arguments of each call that it is given to.
        self.beside: dict[Reading, set[frozenset[Path]]] = defaultdict(set)
        self._functions, self._forms = program.functions, 0
        self._tests: _Mixed = frozenset()  # of the random `if`s around the form
        self._globals: dict[str, _Flow] = {name: Known(x) for name, x in CONSTANTS.items()}
        self._globals |= {name: Known(value, name) for name, value in data.items()}
        with suppress(_TooLong):
            for name, form in program.statements:
                self._globals[name] = self._bound(name, form, {}, ())
            self._flow(program.result, {}, ())

    def _bound(self, name: str, form: core.Expression, scope: _Scope, path: Path) -> _Flow:
        """A vector of constants takes the first name that it is given."""
        flow = self._flow(form, scope, path)
        if isinstance(flow, frozenset):
            self.reads[*path, form.span] |= _readings_in(flow)
            return flow
        has_name = isinstance(flow, Known) and flow.name
        if is_named(name) and not (has_name or loop_indexes(flow)) and is_vector(flow):
            return Known(value_of(flow, None), name)
        return flow

    def _flows(self, forms: Iterable[core.Expression], scope: _Scope, path: Path) -> list[_Flow]:
        return [self._flow(form, scope, path) for form in forms]

    def _flow(self, form: core.Expression, scope: _Scope, path: Path) -> _Flow:
        self._forms += 1
        if self._forms > _MAX_FORMS:
            raise _TooLong
        own = (*path, form.span)
        match form:
            case core.Constant(value):
                return Known(value)
            case core.Variable(name):
                return scope.get(name, self._globals.get(name, frozenset()))
            case core.Let(bindings, body):
                inner = dict(scope)
                for name, bound in bindings:
                    inner[name] = self._bound(name, bound, inner, path)
                return self._flow(body, inner, path)
            case core.If():
                return self._if(form, scope, path)
            case core.Ode(_, args):
                return _mixed(*self._flows(args, scope, path))
            case core.Call(name, args):
                function = self._functions[name]
                given = zip(function.parameters, self._flows(args, scope, path), strict=True)
                return self._flow(function.body, dict(given), own)
            case core.Primitive(name, args):
                return self._combined(name, self._flows(args, scope, path))
            case core.Sample(link) | core.Factor(link):
                self.reads[own] |= _readings_in(self._flow(link, scope, path), self._tests)
                return frozenset([own])
            case core.Observe(link, value):
                self.reads[own] |= _readings_in(self._flow(link, scope, path), self._tests)
                self.observes[own] |= _readings_in(observed := self._flow(value, scope, path))
                return observed
            case core.Foreach(_, bindings, body):
                inner = dict(scope)
                for name, vector in bindings:
                    flow = self._flow(vector, scope, path)
                    inner[name] = (
                        flow if isinstance(flow, frozenset) else element(flow, LoopIndex(own))
                    )
                return _mixed(self._flow(body, inner, own))
            case core.Loop():
                return self._loop(form, scope, path)

    def _combined(self, name: str, args: list[_Flow]) -> _Flow:
        readings = [arg for arg in args if not isinstance(arg, frozenset)]
        is_function = name == "if" or (name in BUILTINS and name not in DISTRIBUTIONS)
        if is_function and len(readings) == len(args):
            reading = applied(name, *readings)
            if not any(islice(parts_of(reading), _MAX_PARTS, None)):
                return reading
        mixed = _mixed(*args)
        self._forms += len(mixed) // _MEMBERS_A_FORM
        for reading in _readings_in(*readings):
            self.beside[reading].add(frozenset(x for x in mixed if isinstance(x, tuple)))
        return mixed

    def _if(self, form: core.If, scope: _Scope, path: Path) -> _Flow:
        test, outer = self._flow(form.test, scope, path), self._tests
        random = test if isinstance(test, frozenset) else frozenset()
        self._tests |= random
        arms = self._flows([form.then, form.otherwise], scope, path)
        self._tests = outer
        if any(isinstance(arm, frozenset) for arm in arms):
            return _mixed(random, *arms)
        return self._combined("if", [test, *arms])

    def _loop(self, form: core.Loop, scope: _Scope, path: Path) -> _Flow:
        """Each further pass gives the body what the last one made, with its index one step back."""
        own, initial = (*path, form.span), _mixed(self._flow(form.initial, scope, path))
        inner = {name: self._flow(value, scope, path) for name, value in form.arguments}
        inner |= {form.index: LoopIndex(own), form.accumulator: initial}
        for _ in range(MAX_LAGS + 2):
            result = self._flow(form.body, inner, own)
            if isinstance(result, frozenset):
                state: _Flow = initial | {
                    x if isinstance(x, tuple) else with_loop(x, own, LoopIndex(own, -1))
                    for x in result
                }
            else:
                state = with_loop(result, own, LoopIndex(own, -1))
            if state == inner[form.accumulator]:
                break
            inner[form.accumulator] = state
        return _mixed(initial, result)
