"""A program in the book's core forms, as the JSON of Daphne's `desugar`."""

from foppl.compiler.export.daphne.lists import CallList, Expression, atom
from foppl.grammar import core


def as_daphne_program(program: core.Program) -> list[Expression]:
    """`program` comes from `expanded`."""
    functions = [["defn", name, *definition(f)] for name, f in program.functions.items()]
    return [*functions, _written(program.result)]


def definition(function: core.Function) -> list[Expression]:
    return [function.parameters, _written(function.body)]


def _written(form: core.Expression) -> Expression:
    match form:
        case core.Constant(value, span):
            return atom(value, span)
        case core.Variable(name):
            return name
        case core.Let(bindings, body, span):
            written = _written(body)
            for name, bound in reversed(bindings):
                written = CallList("let", [CallList(name, [_written(bound)], span), written], span)
            return written
    args = [_written(part) for part in core.parts(form)]
    if isinstance(form, core.Sample | core.Observe) and form.label is not None:
        args.insert(0, atom(form.label, form.span))
    head = (
        form.name if isinstance(form, core.Call | core.Primitive) else type(form).__name__.lower()
    )
    return CallList(head, args, form.span)
