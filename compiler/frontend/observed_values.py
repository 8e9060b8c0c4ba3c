"""Whether a program does anything with the values that its `observe`s give."""

from functools import cache

from foppl.grammar import core


def uses_observed_values(program: core.Program) -> bool:
    """Whether the value of some `observe` is not dropped at once."""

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
    if isinstance(form, core.If):
        return [form.then, form.otherwise]
    return [form.body] if isinstance(form, core.Let | core.Foreach | core.Loop) else []
