"""What a program's syntax shows about it, before it is evaluated."""

from collections import defaultdict
from functools import cache

from foppl.grammar import core


def uses_observed_values(program: core.Program) -> bool:
    """Whether the program does anything with the value that some `observe` gives."""

    @cache
    def gives_one(form: core.Expression) -> bool:
        if isinstance(form, core.Call):
            return gives_one(program.functions[form.name].body)
        return isinstance(form, core.Observe) or any(map(gives_one, _passed_on(form)))

    used = [program.result, *(form for name, form in program.statements if name != "_")]
    for form in core.forms_of(program):
        if isinstance(form, core.Let):
            used += [value for name, value in form.bindings if name != "_"]
        elif isinstance(form, core.Loop):
            used += core.parts(form)
        else:
            used += [part for part in core.parts(form) if part not in _passed_on(form)]
    return any(map(gives_one, used))


def _passed_on(form: core.Expression) -> list[core.Expression]:
    """The parts of a form whose values become its own value."""
    if isinstance(form, core.If):
        return [form.then, form.otherwise]
    return [form.body] if isinstance(form, core.Let | core.Foreach | core.Loop) else []


def names_of_categories(program: core.Program) -> set[str]:
    """The variables whose values may reach `levels` or `codes`.

    Scopes are ignored, which can only add names.
    """
    sources: dict[str, list[core.Expression]] = defaultdict(list)
    bindings, pending = list(program.statements), list[core.Expression]()
    for form in core.forms_of(program):
        if isinstance(form, core.Let | core.Foreach):
            bindings += form.bindings
        elif isinstance(form, core.Loop):
            bindings += [*form.arguments, (form.accumulator, form)]
        elif isinstance(form, core.Call):
            bindings += zip(program.functions[form.name].parameters, form.args, strict=False)
        elif isinstance(form, core.Primitive) and form.name in ("levels", "codes"):
            pending += form.args
    for name, value in [*bindings, *((f.name, f.body) for f in program.functions.values())]:
        sources[name].append(value)
    names, seen = set[str](), set[core.Expression]()
    while pending:
        if (form := pending.pop()) not in seen:
            seen.add(form)
            pending += core.parts(form)
            if isinstance(form, core.Variable | core.Call):
                names.add(form.name)
                pending += sources.pop(form.name, [])
    return names
