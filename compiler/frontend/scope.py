"""Checks that need no evaluation: every name is known, and every built-in gets its arguments."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from foppl.compiler.frontend.builtins import BUILTINS, CONSTANTS, DISTRIBUTIONS
from foppl.grammar import core, syntax_hints
from foppl.grammar.desugar import SPECIAL_FORMS, check_arity
from foppl.grammar.errors import (
    FIRST_ORDER_HINT,
    FopplError,
    counted,
    did_you_mean,
    normalised_name,
)
from foppl.grammar.reader import read

_MAX_NAMES_LISTED = 12


def check_names(
    program: core.Program,
    data_names: Iterable[str],
    supply: Callable[[core.Variable], bool] = lambda _: False,
    lacking: Callable[[FopplError], None] | None = None,
) -> None:
    """`supply` sees each variable that the program does not bind, and says if it has a value.

    With `lacking`, the error for a variable that has none is passed to that, and not raised.
    """
    try:
        _check_program(program, _Checker(program, list(data_names), supply, lacking))
    except FopplError as error:
        if error.span and error.span.source is program.result.span.source:  # and not in the data
            syntax_hints.add_hint(error, read(error.span.source))
        raise


def _check_program(program: core.Program, checker: "_Checker") -> None:
    for name, expression in program.statements:
        checker.check(expression)
        checker.bound[name] += 1
    checker.check(program.result)
    for function in program.functions.values():
        checker.check_under(function.parameters, function.body)
    for name, family in program.families.items():
        if name in BUILTINS and name not in DISTRIBUTIONS:
            raise FopplError(f"`{name}` is a built-in function", family.span, "choose another name")
        for part in family.parts.values():
            checker.check_under(part.parameters, part.body)


def outer_names(family: core.Defdist, program: core.Program) -> set[str]:
    """The `def`s and data that a `defdist` uses, itself or through what it calls."""
    names: set[str] = set()

    def note(variable: core.Variable) -> bool:
        names.add(variable.name)
        return True

    checker, functions = _Checker(program, [], note), list(family.parts.values())
    for function in functions:
        checker.check_under(function.parameters, function.body)
        functions += [called for called in checker.called if called not in functions]
    return names


def function_suggestion(name: str, defined: list[str]) -> str | None:
    from foppl.compiler.frontend.name_hints import function_hint

    restyled = [own for own in defined if normalised_name(own) == normalised_name(name)]
    return (
        did_you_mean(name, restyled)
        or function_hint(name)
        or did_you_mean(name, [*defined, *BUILTINS, *SPECIAL_FORMS, "def", "defn", "defdist"])
        or function_hint(name, or_near=True)
    )


def foreign_warnings(program: core.Program) -> Iterator[str]:
    """One may be a slip of the pen."""
    for name in sorted(program.foreign):
        suggestion = did_you_mean(name, [*program.function_names, *BUILTINS])
        warning = f"`{name}` is no built-in, so the reader must define it"
        yield f"{warning}; {suggestion}" if suggestion else warning


def _value_suggestion(name: str, known: list[str]) -> str | None:
    from foppl.compiler.frontend.name_hints import value_hint

    column = re.split(r"[.$]", name)[-1]  # as in data$y
    return (
        did_you_mean(name, [own for own in known if normalised_name(own) == normalised_name(name)])
        or syntax_hints.word_hint(name, set(known).__contains__)
        or value_hint(name)
        or did_you_mean(column if column in known else name, known)
    )


class _Checker:
    def __init__(
        self,
        program: core.Program,
        names: list[str],
        supply: Callable[[core.Variable], bool],
        lacking: Callable[[FopplError], None] | None = None,
    ) -> None:
        self.functions = [*program.function_names, *BUILTINS, *SPECIAL_FORMS]
        self.program, self.called = program, dict[core.Function, None]()
        self.bound: Counter[str] = Counter()
        self.data_names, self.supply, self.lacking = names, supply, lacking
        self.outer = dict.fromkeys([*CONSTANTS, *names])

    def check_under(self, names: list[str], body: core.Expression) -> None:
        self.bound.update(names)
        self.check(body)
        self.bound.subtract(names)

    def check(self, expression: core.Expression) -> None:
        match expression:
            case core.Variable(name) if name == "_" or not self.bound[name]:
                if name == "_" or not (self.supply(expression) or name in self.outer):
                    if name == "_" or not self.lacking:
                        raise self.unknown_value(expression)
                    self.lacking(self.unknown_value(expression))
            case core.Let(bindings, body):
                for name, value in bindings:
                    self.check(value)
                    self.bound[name] += 1
                self.check(body)
                self.bound.subtract(name for name, _ in bindings)
            case core.Foreach() | core.Loop():
                for part in core.parts(expression)[:-1]:
                    self.check(part)
                self.check_under(core.loop_names(expression), expression.body)
            case _:
                if isinstance(expression, core.Call):
                    self.called[self.program.functions[expression.name]] = None
                elif isinstance(expression, core.Primitive):
                    self.check_call(expression)
                for part in core.parts(expression):
                    self.check(part)

    def check_call(self, call: core.Primitive) -> None:
        name = call.name
        if family := self.program.families.get(name):
            self.called.update(dict.fromkeys(family.parts.values()))
        elif builtin := BUILTINS.get(name):
            hint = f"write {builtin.usage}"
            check_arity(name, len(call.args), builtin.min_args, builtin.max_args, call.span, hint)
            if builtin.in_pairs and (len(call.args) - builtin.min_args) % 2:
                counts = f"{builtin.min_args} or {builtin.max_args} arguments"
                wanted = counts if builtin.max_args else "a value for each key"
                message = (
                    f"`{name}` takes {wanted}, but is given {counted(len(call.args), 'argument')}"
                )
                raise FopplError(message, call.span, hint)
        elif self.bound[name] or name in self.outer:
            message = f"`{name}` is a value, and FOPPL is first-order: a value cannot be called"
            raise FopplError(message, call.span, f"to fetch an element write (get {name} index)")
        elif name not in self.program.foreign:
            suggestion = function_suggestion(name, self.program.function_names)
            hint = suggestion or "define it with (defn name [x] body)"
            raise FopplError(f"unknown function `{name}`", call.span, hint)

    def unknown_value(self, variable: core.Variable) -> FopplError:
        name = variable.name
        if name == "_":
            return FopplError(
                "`_` drops a value, so it cannot be read", variable.span, "use a name"
            )
        local = (known for known in +self.bound if "__" not in known)
        nearest = _value_suggestion(name, [*self.outer, *local])
        if name in self.functions:
            message = f"`{name}` is a function, and FOPPL is first-order: a function is not a value"
            hint = f"call it as ({name} …), or bind a value of that name; {FIRST_ORDER_HINT}"
            return FopplError(message, variable.span, f"{nearest} Else {hint}" if nearest else hint)
        hint = nearest or "bind it with `let` or `def`, or give it in the data"
        if self.data_names and not nearest:
            listed = [f"`{known}`" for known in self.data_names[:_MAX_NAMES_LISTED]]
            hint += f", which has {', '.join(listed)}" + ", …" * (
                len(listed) < len(self.data_names)
            )
        return FopplError(f"unknown name `{name}`", variable.span, hint)
