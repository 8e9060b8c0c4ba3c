"""A program's core forms as FOPPL text, with loops unrolled as in the book's section on sugar."""

from collections.abc import Sequence

from foppl.compiler.export.layout import Bracketed, Text, lay_out, width
from foppl.compiler.frontend.budget import literal_count
from foppl.grammar import core, limits
from foppl.grammar.desugar import SUGAR_PRIMITIVES, fresh_names
from foppl.grammar.errors import Span
from foppl.grammar.reader import write_atom

_Bindings = list[tuple[str, Text]]

# The core `let` has one binding. Past this depth it keeps many, because brackets have a limit.
_MAX_NESTED_LETS = 100
_SIZE = limits.SOURCE._replace(
    unit="bytes of source, once its loops are unrolled",
    hint="name the count with `def`: only a loop whose count is a literal is unrolled",
)
_DEPTH = limits.BRACKETS._replace(
    unit="brackets inside one another, once its sugar is gone",
    hint="move the inner part, or the later clauses, to a `defn`",
)


def write_program(program: core.Program) -> str:
    with limits.room_to_work():
        writer = _CoreWriter(program)
        forms = [(writer.function(f), f.span) for f in program.functions.values()]
        forms += [(writer.family(family), family.span) for family in program.families.values()]
        statements = [*program.statements, ("_", program.result)]
        forms += [(writer.statement(name, value), value.span) for name, value in statements]
        size, texts = 0, []
        for form, span in forms:
            _DEPTH.check(form.depth if isinstance(form, Bracketed) else 0, span)
            _SIZE.check(size + width(form), span)
            texts.append(lay_out(form))
            size += len(texts[-1].encode()) + 2
            _SIZE.check(size, span)
        return "\n\n".join(texts)


def _call(name: str, args: Sequence[Text]) -> Bracketed:
    return Bracketed("(", [name, *args], ")", header=2)


def _block(header: Sequence[Text], body: Text, indent: int = 2) -> Bracketed:
    return Bracketed("(", [*header, body], ")", len(header), indent, breaks=True)


def _pairs(bindings: _Bindings) -> Bracketed:
    pairs = [Bracketed("", binding, "", header=2) for binding in bindings]
    return Bracketed("[", pairs, "]", breaks=len(pairs) > 1)


def _let(bindings: _Bindings, body: Text) -> Text:
    depth = body.depth if isinstance(body, Bracketed) else 0
    groups = [[binding] for binding in bindings]
    if bindings and depth + len(bindings) > _MAX_NESTED_LETS:
        groups = [bindings]
    for group in reversed(groups):
        continues = isinstance(body, Bracketed) and body.items[0] == "let"
        body = _block(["let", _pairs(group)], body, indent=0 if continues else 2)
    return body


def _rows(loop: core.Foreach | core.Loop) -> int | None:
    count = literal_count(loop)
    return int(count) if count is not None and count.is_integer() else None


def _check_size(rows: int, row: Text, span: Span) -> None:
    _SIZE.check(rows * (width(row) + 1), span)


class _CoreWriter:
    def __init__(self, program: core.Program) -> None:
        self.fresh = fresh_names(program.result.span.source)
        self.function_names = {
            name: self.fresh(name) if name in SUGAR_PRIMITIVES else name
            for name in program.functions
        }

    def function(self, function: core.Function) -> Text:
        name, parameters = (
            self.function_names[function.name],
            Bracketed("[", function.parameters, "]"),
        )
        return _block(["defn", name, parameters], self.text(function.body))

    def family(self, family: core.Defdist) -> Text:
        variable = family.parts[":log-prob"].parameters[0]
        header: list[Text] = [
            "defdist",
            family.name,
            Bracketed("[", family.parameters, "]"),
            variable,
        ]
        parts = (
            Bracketed("", [key, self.text(part.body)], "", header=2)
            for key, part in family.parts.items()
        )
        return Bracketed("(", [*header, *parts], ")", len(header), 2, breaks=True)

    def statement(self, name: str, value: core.Expression) -> Text:
        text = self.text(value)
        return text if name == "_" else Bracketed("(", ["def", name, text], ")", header=2, indent=2)

    def head(self, form: core.Expression) -> str:
        if isinstance(form, core.Ode):
            return f"ode {self.function_names[form.name]}"
        if isinstance(form, core.Call):
            return self.function_names[form.name]
        return form.name if isinstance(form, core.Primitive) else type(form).__name__.lower()

    def bindings(self, bindings: Sequence[tuple[str, core.Expression]]) -> _Bindings:
        return [(name, self.text(value)) for name, value in bindings]

    def text(self, form: core.Expression) -> Text:
        match form:
            case core.Constant(value):
                return write_atom(value)
            case core.Variable(name):
                return name
            case core.Let(bindings, body):
                return _let(self.bindings(bindings), self.text(body))
            case core.Foreach():
                return self.foreach(form)
            case core.Loop():
                return self.loop(form)
        name, args = self.head(form), [self.text(part) for part in core.parts(form)]
        if name == "hash-map":
            args = [Bracketed("", args[i : i + 2], "", header=2) for i in range(0, len(args), 2)]
        return _call(name, args)

    def foreach(self, form: core.Foreach) -> Text:
        rows, vectors, body = _rows(form), self.bindings(form.bindings), self.text(form.body)
        if rows is None:
            count = [self.text(form.count)] if form.count else []
            return _block(["foreach", *count, _pairs(vectors)], body)
        # A vector is evaluated once, and no name of the loop may hide it.
        evaluated: _Bindings = []
        columns = []
        for (name, source), (_, vector) in zip(form.bindings, vectors, strict=True):
            if not isinstance(source, core.Variable) or source.name in core.loop_names(form):
                evaluated.append((self.fresh("column"), vector))
                vector = evaluated[-1][0]
            columns.append((name, vector))

        def row(index: int) -> Text:
            return _let([(name, _call("get", [xs, str(index)])) for name, xs in columns], body)

        _check_size(rows, row(rows), form.span)
        return _let(evaluated, _call("vector", [row(index) for index in range(rows)]))

    def loop(self, form: core.Loop) -> Text:
        rows, function = _rows(form), self.head(form.body)
        initial, arguments = self.text(form.initial), self.bindings(form.arguments)
        if rows is None:
            return _call(
                "loop", [self.text(form.count), initial, function, *dict(arguments).values()]
            )

        def step(index: int) -> Text:
            return _call(function, [str(index), form.accumulator, *dict(arguments)])

        _check_size(rows, _pairs([(form.accumulator, step(rows))]), form.span)
        steps = [(form.accumulator, step(index)) for index in range(rows)]
        return _let([(form.accumulator, initial), *arguments, *steps], form.accumulator)
