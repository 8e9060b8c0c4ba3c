"""What a program's text says about names: which bindings hold draws, and what it returns."""

import re
from collections.abc import Collection, Mapping

from foppl.compiler.graph.results import Returned
from foppl.grammar import core

_PATTERN = re.compile(r"vector__[0-9]+")
_MADE_UP = re.compile(r"_|(vector|and|or|i|acc|arg)__[0-9]+")


def is_named(name: str) -> bool:
    """Whether the program gave the name, and not the desugaring."""
    return not _MADE_UP.fullmatch(name)


def binding_groups(form: core.Let) -> list[list[tuple[str, core.Expression]]]:
    """Each binding as it was written: a name, or a pattern followed by its parts."""
    groups: list[list[tuple[str, core.Expression]]] = []
    wholes: set[str] = set()
    for name, value in form.bindings:
        is_fetch = isinstance(value, core.Primitive) and value.name in ("get", "drop")
        parts = core.parts(value) if is_fetch else []
        if not any(isinstance(x, core.Variable) and x.name in wholes for x in parts):
            groups.append([])
            wholes.clear()
        groups[-1].append((name, value))
        if _PATTERN.fullmatch(name):
            wholes.add(name)
    return groups


class Forms:
    """Finds the expressions that may reach a form of some kinds."""

    def __init__(self, functions: Mapping[str, core.Function], *kinds: type) -> None:
        self._functions, self._kinds = functions, kinds
        self._known: dict[core.Expression, bool] = {}

    def are_in(self, form: core.Expression) -> bool:
        if form not in self._known:
            found = isinstance(form, self._kinds)
            called = [self._functions[form.name].body] if isinstance(form, core.Call) else []
            for part in (*core.parts(form), *called):
                found = found or self.are_in(part)
            self._known[form] = found
        return self._known[form]


def returned_names(program: core.Program) -> Returned:
    """The variable that the program returns, or those in the vector that it writes out."""
    return _returned(program.result, program.functions, ())


def _returned(
    form: core.Expression, functions: Mapping[str, core.Function], parameters: Collection[str]
) -> Returned:
    while isinstance(form, core.Let) or type(form) is core.Call:
        if isinstance(form, core.Call):
            function = functions[form.name]
            form, parameters = function.body, function.parameters
        else:
            parameters, form = set(parameters).difference(dict(form.bindings)), form.body
    match form:
        case core.Variable(name) if name not in parameters and is_named(name):
            return name
        case core.Primitive("vector", items):
            # Calls are not followed here, since they may double at each level.
            return [
                None if isinstance(x, core.Call | core.Let) else _returned(x, functions, parameters)
                for x in items
            ]
    return None
