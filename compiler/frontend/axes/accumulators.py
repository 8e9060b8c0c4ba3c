"""What a program's text shows about how a `loop` uses the value that it passes on."""

from typing import NamedTuple

from foppl.grammar import core


class AccumulatorUse(NamedTuple):
    """In (append v (* 2 (last v))) the step both `appends` and `reads`."""

    appends: bool  # it adds one element to a vector, and sees at most the last element of that
    reads: bool


def variables_in(form: core.Expression) -> list[str]:
    return [x.name for x in core.forms_in(form) if isinstance(x, core.Variable)]


def accumulator_use(loop: core.Loop, program: core.Program) -> AccumulatorUse:
    if not isinstance(loop.body, core.Call):
        return AccumulatorUse(appends=False, reads=True)
    function = program.functions[loop.body.name]
    name, result = function.parameters[1], function.body
    uses = variables_in(function.body).count(name)
    while isinstance(result, core.Let) and name not in dict(result.bindings):
        result = result.body
    lasts = sum(_is_call(x, ("last", "peek"), name, 1) for x in core.forms_in(function.body))
    if _is_call(result, ("append", "conj"), name, 2) and uses == lasts + 1:
        return AccumulatorUse(appends=True, reads=lasts > 0)
    return AccumulatorUse(appends=False, reads=uses > 0)


def _is_call(form: core.Expression, functions: tuple[str, ...], variable: str, arity: int) -> bool:
    match form:
        case core.Primitive(name, [core.Variable(first), *_] as args):
            return name in functions and first == variable and len(args) == arity
    return False
