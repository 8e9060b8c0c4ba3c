"""Desugaring: from the reader's forms to core syntax.

A function is desugared when it is first called, so one that is never called costs nothing.
"""

import itertools
import math
import re
from collections.abc import Callable
from typing import NamedTuple, NoReturn

from foppl.grammar import core, limits, syntax_hints
from foppl.grammar.core import Expression, Holder
from foppl.grammar.errors import FIRST_ORDER_HINT, FopplError, Source, Span, counted
from foppl.grammar.forms import Brackets, Form, Keyword, Literal, Symbol
from foppl.grammar.reader import as_symbol, read

Bindings = list[tuple[str, Expression]]

# The built-ins that sugar stands for, even where a `defn` has taken their names.
SUGAR_PRIMITIVES = {"get", "drop", "vector", "hash-map", "concat-all"}
_HIGHER_ORDER = {"fn", "fn*", "lambda", "letfn", "map", "mapv", "reduce", "filter", "apply"}
_HIGHER_ORDER |= {"repeatedly", "partial", "comp", "recur"}
_ARGS_AFTER_LABEL = {"sample": 1, "observe": 2}
_DEFINERS = ("defn", "defdist")
_DEFDIST_HINT = "write (defdist name [parameter …] x :support [lo hi] :log-prob e :draw e)"


def parse(source: Source) -> core.Program:
    with limits.room_to_work():
        forms = read(source)
        try:
            return _Desugarer(source).program(forms)
        except FopplError as error:
            syntax_hints.add_hint(error, forms, in_bindings=True)
            raise


def fresh_names(source: Source) -> Callable[[str], str]:
    """A function that makes names such as `i__3`, none of which occurs in the source."""
    taken = set(re.findall(r"__([0-9]+)", source.text))
    serials = (n for n in itertools.count(1) if str(n) not in taken)
    return lambda stem: f"{stem}__{next(serials)}"


def check_arity(
    name: str, given: int, min_args: int, max_args: int | None, span: Span, hint: str
) -> None:
    if min_args <= given and (max_args is None or given <= max_args):
        return
    wanted = counted(min_args, "argument")
    if max_args is None:
        wanted = f"at least {wanted}"
    elif max_args != min_args:
        wanted = f"{min_args} to {max_args} arguments"
    raise FopplError(f"`{name}` takes {wanted}, but is given {given}", span, hint)


def _head(form: Form) -> str | None:
    match form:
        case Brackets("(", [Symbol(name), *_]):
            return name
    return None


def _malformed(name: str, problem: str, span: Span) -> NoReturn:
    raise FopplError(problem, span, f"write {SPECIAL_FORMS[name].usage}")


def _pairs(name: str, form: Form) -> list[tuple[Form, Form]]:
    if not (isinstance(form, Brackets) and form.opener == "["):
        _malformed(name, f"`{name}` needs its bindings in square brackets here", form.span)
    if len(form.items) % 2:
        problem = f"the bindings of `{name}` come in pairs, and this one is left over"
        _malformed(name, problem, form.items[-1].span)
    return list(zip(form.items[::2], form.items[1::2], strict=True))


def _with_bindings(bindings: Bindings, body: Expression, span: Span) -> Expression:
    return core.Let(bindings, body, span) if bindings else body


class _Desugarer:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.definitions: dict[str, Brackets] = {}
        self.functions: dict[str, core.Function] = {}
        self.families: dict[str, core.Defdist] = {}
        self.callers: dict[str, None] = {}
        self.fresh = fresh_names(source)
        self.depth = 0

    def program(self, forms: list[Form]) -> core.Program:
        for form in forms:
            if isinstance(form, Brackets) and _head(form) in _DEFINERS:
                self.declare(form)
        statements = [self.statement(form) for form in forms if _head(form) not in _DEFINERS]
        last = max((i for i, (name, _) in enumerate(statements) if name == "_"), default=None)
        if last is None:
            span = forms[-1].span if forms else Span(self.source, 0, 0)
            hint = "end it with the expression to infer, such as (sample (normal 0 1))"
            raise FopplError("the program has no expression to give its result", span, hint)
        if last < len(statements) - 1:
            span = statements[last + 1][1].span
            raise FopplError("a `def` comes after the result", span, "move it up")
        program = core.Program(
            self.functions,
            statements[:last],
            statements[last][1],
            list(self.definitions),
            self.families,
        )
        _check_nesting(program)
        return program

    def declare(self, form: Brackets) -> None:
        match form.items:
            case [_, Symbol(name, span), _, _, *_]:
                if name in self.definitions or name in SPECIAL_FORMS.keys() - {"ode"}:
                    raise FopplError(f"`{name}` is already defined", span, "choose another name")
                self.definitions[name] = form
            case [Symbol("defdist"), *_]:
                message = "`defdist` needs a name, parameters, a name for its value and a density"
                raise FopplError(message, form.span, _DEFDIST_HINT)
            case _:
                hint = "write (defn name [parameter …] body …)"
                raise FopplError("`defn` needs a name, parameters and a body", form.span, hint)

    def statement(self, form: Form) -> tuple[str, Expression]:
        match form:
            case Brackets("(", [Symbol("def"), Symbol(name), *rest]) if len(rest) == 1 or (
                len(rest) == 2 and _is_docstring(rest[0])
            ):
                return name, self.expression(rest[-1], Holder(name))
        if _head(form) == "def":
            raise FopplError("`def` needs a name and a value", form.span, "write (def name value)")
        return "_", self.expression(form, Holder())

    def refuse_recursion(self, name: str, call: Span) -> None:
        if name in self.callers:
            chain = [*itertools.dropwhile(lambda caller: caller != name, self.callers), name]
            message = f"FOPPL has no recursion, but this call closes the cycle {' → '.join(chain)}"
            raise FopplError(message, call, "repeat a fixed number of times with `loop`")

    def function(self, name: str, call: Span) -> core.Function:
        self.refuse_recursion(name, call)
        if name not in self.functions:
            definition = self.definitions[name]
            rest = definition.items[2:]
            parameters, *body = rest[1:] if _is_docstring(rest[0]) else rest
            if not (isinstance(parameters, Brackets) and parameters.opener == "[" and body):
                message = f"`{name}` needs its parameters in square brackets, then a body"
                raise FopplError(message, parameters.span, f"write (defn {name} [x y] body)")
            self.callers[name] = None
            unpacking: Bindings = []
            names = [self.pattern(parameter, unpacking) for parameter in parameters.items]
            inner = _with_bindings(unpacking, self.do(body, Holder(), call), definition.span)
            del self.callers[name]
            self.functions[name] = core.Function(name, names, inner, definition.span)
        return self.functions[name]

    def family(self, name: str, call: Span) -> core.Defdist:
        self.refuse_recursion(name, call)
        if name not in self.families:
            definition = self.definitions[name]
            names, forms = _family_parts(definition)
            self.callers[name] = None
            bodies = {key: self.expression(form, Holder()) for key, form in forms.items()}
            del self.callers[name]
            parts = {
                key: core.Function(key, names if key == ":log-prob" else names[1:], body, body.span)
                for key, body in bodies.items()
            }
            self.families[name] = core.Defdist(name, parts, definition.items[1].span)
        return self.families[name]

    def pattern(self, form: Form, unpacking: Bindings) -> str:
        """The variable for a pattern's whole value. For a vector pattern such as [a b], the
        bindings of its parts are added to `unpacking`.
        """
        syntax_hints.refuse_operator(form)
        if isinstance(form, Symbol) and form.name != "&":
            return form.name
        if not (isinstance(form, Brackets) and form.opener == "["):
            hint = "bind a name, such as x, or a vector of names, such as [a b]"
            raise FopplError("this cannot be bound to a value", form.span, hint)
        whole = self.fresh("vector")
        for position, item in enumerate(form.items):
            vector = core.Variable(whole, item.span)
            index = core.Constant(float(position), item.span)
            is_rest = isinstance(item, Symbol) and item.name == "&"
            if is_rest and position == len(form.items) - 2:
                self.bind(
                    form.items[-1], core.Primitive("drop", [index, vector], form.span), unpacking
                )
                break
            self.bind(item, core.Primitive("get", [vector, index], item.span), unpacking)
        return whole

    def bind(self, target: Form, value: Expression, bindings: Bindings) -> None:
        unpacking: Bindings = []
        bindings += [(self.pattern(target, unpacking), value), *unpacking]

    def expression(self, form: Form, holder: Holder) -> Expression:
        self.depth += 1
        limits.NESTED_FORMS.check(self.depth, form.span)
        expression = self.translate(form, holder)
        self.depth -= 1
        return expression

    def translate(self, form: Form, holder: Holder) -> Expression:
        match form:
            case Literal(value, span):
                return core.Constant(value, span)
            case Symbol(name, span):
                return core.Variable(name, span)
            case Brackets("[", items, span):
                return core.Primitive("vector", self.arguments(items, holder), span)
            case Brackets("{", items, span):
                if len(items) % 2:
                    message = "a map needs a value for each key, and this one is left over"
                    raise FopplError(message, items[-1].span, "write {:key value …}")
                return core.Primitive("hash-map", self.arguments(items, holder), span)
            case Brackets("(", [Symbol(name) as head, Literal(str(label)), *args], span) if len(
                args
            ) == _ARGS_AFTER_LABEL.get(name):
                return self.labelled(Brackets("(", [head, *args], span), label, holder)
            case Brackets("(", [Symbol(name), *args], span):
                if name not in SPECIAL_FORMS or name in self.definitions:
                    syntax_hints.refuse_indexing(name, args)
                    return self.call(name, self.arguments(args, holder), holder, span)
                usage, min_args, max_args, rule = SPECIAL_FORMS[name]
                hint = syntax_hints.bare_distribution(name, args) or f"write {usage}"
                check_arity(name, len(args), min_args, max_args, span, hint)
                return rule(self, args, holder, span)
            case Brackets("(", [Literal(Keyword()) as key, collection, *default], span):
                args = [collection, key, *default]
                return core.Primitive("get", self.arguments(args, holder), span)
            case Brackets("(", [Brackets() as head, *_]) if _head(head) in _HIGHER_ORDER:
                return self.expression(head, holder)
        hint = "a call looks like (+ 1 2), and a vector like [1 2]"
        raise FopplError("a `(` must be followed by the name of a function", form.span, hint)

    def labelled(self, form: Brackets, label: str, holder: Holder) -> Expression:
        """(sample "name" d) or (observe "name" d v). The label names the vertex, as a binding
        would.
        """
        name = as_symbol(label)
        draw = self.translate(form, holder if holder.name == name else Holder(name))
        assert isinstance(draw, core.Sample | core.Observe)
        draw.label = label
        if holder.name == name:
            return draw
        return core.Let([(name, draw)], core.Variable(name, form.span), form.span)

    def arguments(self, forms: list[Form], holder: Holder) -> list[Expression]:
        indirect = Holder(holder.name, direct=False)
        return [self.expression(form, indirect) for form in forms]

    def call(
        self, name: str, args: list[Expression], holder: Holder, span: Span, hint: str = ""
    ) -> Expression:
        if name in self.definitions:
            is_family = _head(self.definitions[name]) == "defdist"
            wanted = len((self.family if is_family else self.function)(name, span).parameters)
            hint = hint or f"it is defined on line {self.definitions[name].span.line}"
            check_arity(name, len(args), wanted, wanted, span, hint)
            return (
                core.Primitive(name, args, span)
                if is_family
                else core.Call(name, args, holder, span)
            )
        if name in _HIGHER_ORDER:
            message = f"FOPPL is first-order, so it has no `{name}`"
            raise FopplError(message, span, FIRST_ORDER_HINT)
        if name in ("def", *_DEFINERS):
            hint = "move it out, or name a value with `let`"
            raise FopplError(f"`{name}` belongs at the top level of the program", span, hint)
        return core.Primitive(name, args, span)

    def let_bindings(self, name: str, form: Form, holder: Holder) -> Bindings:
        bindings: Bindings = []
        for target, value in _pairs(name, form):
            self.bind(target, self.bound_value(target, value, holder), bindings)
        return bindings

    def bound_value(self, target: Form, value: Form, outer: Holder) -> Expression:
        """A binding's value, desugared with the names in `target` as its holder."""
        match target, value:
            case Brackets("[", targets), Brackets("[", values) if len(targets) == len(values):
                pairs = zip(targets, values, strict=True)
                return core.Primitive(
                    "vector", [self.bound_value(*p, outer) for p in pairs], value.span
                )
        symbols = target.items if isinstance(target, Brackets) else [target]
        names = [s.name for s in symbols if isinstance(s, Symbol) and s.name not in ("_", "&")]
        return self.expression(
            value, Holder("_".join(names)) if names else Holder(outer.name, False)
        )

    def let(self, args: list[Form], holder: Holder, span: Span) -> Expression:
        bindings = self.let_bindings("let", args[0], holder)
        return _with_bindings(bindings, self.do(args[1:], holder, span), span)

    def do(self, args: list[Form], holder: Holder, span: Span) -> Expression:
        if not args:
            return core.Constant(None, span)
        effects: Bindings = [("_", effect) for effect in self.arguments(args[:-1], holder)]
        return _with_bindings(effects, self.expression(args[-1], holder), span)

    def if_(self, args: list[Form], holder: Holder, span: Span) -> Expression:
        [test] = self.arguments(args[:1], holder)
        return core.If(
            test, self.do(args[1:2], holder, span), self.do(args[2:], holder, span), span
        )

    def when(self, args: list[Form], holder: Holder, span: Span) -> Expression:
        [test] = self.arguments(args[:1], holder)
        return core.If(test, self.do(args[1:], holder, span), core.Constant(None, span), span)

    def cond(self, args: list[Form], holder: Holder, span: Span) -> Expression:
        if len(args) % 2:
            _malformed("cond", "each test of `cond` needs a value after it", args[-1].span)
        tests = self.arguments(args[::2], holder)
        values = [self.expression(value, holder) for value in args[1::2]]
        result: Expression = core.Constant(None, span)
        for test, value in zip(reversed(tests), reversed(values), strict=True):
            result = core.If(test, value, result, span)
        return result

    def short_circuit(self, name: str, args: list[Expression], span: Span) -> Expression:
        result = args.pop() if args else core.Constant(True if name == "and" else None, span)
        for test in reversed(args):
            value = core.Variable(self.fresh(name), test.span)
            then, otherwise = (result, value) if name == "and" else (value, result)
            result = core.Let([(value.name, test)], core.If(value, then, otherwise, span), span)
        return result

    def and_(self, args: list[Form], holder: Holder, span: Span) -> Expression:
        return self.short_circuit("and", self.arguments(args, holder), span)

    def or_(self, args: list[Form], holder: Holder, span: Span) -> Expression:
        return self.short_circuit("or", self.arguments(args, holder), span)

    def sample(self, args: list[Form], holder: Holder, span: Span) -> Expression:
        return core.Sample(self.arguments(args, holder)[0], holder, span)

    def observe(self, args: list[Form], holder: Holder, span: Span) -> Expression:
        distribution, value = self.arguments(args, holder)
        return core.Observe(distribution, value, holder, span)

    def factor(self, args: list[Form], holder: Holder, span: Span) -> Expression:
        return core.Factor(self.arguments(args, holder)[0], holder, span)

    def foreach(self, args: list[Form], holder: Holder, span: Span) -> Expression:
        count = None
        if not (isinstance(args[0], Brackets) and args[0].opener == "["):
            [count], args = self.arguments(args[:1], holder), args[1:]
        pairs = _pairs("foreach", args[0])
        if len(args) < 2:
            _malformed("foreach", "this `foreach` has no body", span)
        if count is None and not pairs:
            _malformed("foreach", "a `foreach` over no vectors needs a count", span)
        vectors = self.arguments([vector for _, vector in pairs], holder)
        unpacking: Bindings = []
        names = [self.pattern(target, unpacking) for target, _ in pairs]
        body = _with_bindings(unpacking, self.do(args[1:], holder, span), span)
        return core.Foreach(count, list(zip(names, vectors, strict=True)), body, span)

    def for_(self, args: list[Form], holder: Holder, span: Span) -> Expression:
        """Nested `foreach`es, whose results are concatenated. With one clause it is a `foreach`."""
        result, is_one_element = self.do(args[1:], holder, span), True

        def as_vector() -> Expression:
            return core.Primitive("vector", [result], span) if is_one_element else result

        for target, source in reversed(_pairs("for", args[0])):
            match target:
                case Literal(Keyword("let")):
                    result = core.Let(self.let_bindings("for", source, holder), result, span)
                case Literal(Keyword("when")):
                    [test] = self.arguments([source], holder)
                    result = core.If(test, as_vector(), core.Primitive("vector", [], span), span)
                    is_one_element = False
                case _:
                    unpacking: Bindings = []
                    name = self.pattern(target, unpacking)
                    [vector] = self.arguments([source], holder)
                    body = _with_bindings(unpacking, result, span)
                    rows = core.Foreach(None, [(name, vector)], body, span)
                    result = rows if is_one_element else core.Primitive("concat-all", [rows], span)
                    is_one_element = False
        return as_vector()

    def loop(self, args: list[Form], holder: Holder, span: Span) -> Expression:
        function = args[2]
        if _head(function) in _HIGHER_ORDER:
            self.expression(function, holder)
        if not isinstance(function, Symbol) or function.name in SPECIAL_FORMS.keys() - {
            *self.definitions
        }:
            _malformed("loop", "`loop` needs the name of a function here", function.span)
        count, initial, *extra = self.arguments([*args[:2], *args[3:]], holder)
        index, accumulator = self.fresh("i"), self.fresh("acc")
        arguments: Bindings = [(self.fresh("arg"), value) for value in extra]
        names = [index, accumulator, *(name for name, _ in arguments)]
        passed: list[Expression] = [core.Variable(name, function.span) for name in names]
        hint = "`loop` gives it the index, the value so far, and then any further arguments"
        body = self.call(function.name, passed, holder, function.span, hint)
        return core.Loop(count, initial, arguments, index, accumulator, body, span)

    def ode(self, args: list[Form], holder: Holder, span: Span) -> Expression:
        function = args[0]
        if _head(function) in _HIGHER_ORDER:
            self.expression(function, holder)
        name = function.name if isinstance(function, Symbol) else ""
        if name not in self.definitions or _head(self.definitions[name]) != "defn":
            _malformed("ode", "`ode` needs the name of a `defn` here", function.span)
        passed = self.arguments(args[1:], holder)
        hint = "`ode` gives it the time, the state, and then any further arguments"
        self.call(name, passed, holder, function.span, hint)
        return core.Ode(name, passed, holder, span)


def _family_parts(definition: Brackets) -> tuple[list[str], dict[str, Form]]:
    """The names that a `defdist` binds, its value's first; and its forms by key."""
    span, rest = definition.span, definition.items[2:]
    match rest[1:] if _is_docstring(rest[0]) else rest:
        case [Brackets("[", parameters), Symbol() as variable, *options]:
            pass
        case _:
            message = "`defdist` needs its parameters in square brackets, then a name for its value"
            raise FopplError(message, span, _DEFDIST_HINT)
    names: list[str] = []
    for form in (variable, *parameters):
        if not isinstance(form, Symbol) or form.name in (*names, "&", "_"):
            message = "each parameter of a `defdist` is one number, with a name of its own"
            raise FopplError(message, form.span, _DEFDIST_HINT)
        names.append(form.name)
    forms: dict[str, Form] = {}
    for key, form in itertools.zip_longest(options[::2], options[1::2]):
        if key.span.text not in {":support", ":log-prob", ":draw"} - forms.keys() or not form:
            message = "`defdist` takes :support, :log-prob and :draw, once each and with a value"
            raise FopplError(message, key.span, _DEFDIST_HINT)
        forms[key.span.text] = form
    if ":log-prob" not in forms:
        raise FopplError("this `defdist` has no :log-prob", span, _DEFDIST_HINT)
    everywhere = Brackets("[", [Literal(-math.inf, span), Literal(math.inf, span)], span)
    return names, {":support": everywhere, **forms}


def _check_nesting(program: core.Program) -> None:
    """Refuse calls and clauses that nest too deeply for the later passes, which recurse."""
    depths: dict[str, int] = {}

    def depth(expression: Expression, above: int) -> int:
        deepest = above + (depths[expression.name] if isinstance(expression, core.Call) else 0)
        limits.NESTED_FORMS.check(deepest, expression.span)
        return max([deepest, *[depth(part, above + 1) for part in core.parts(expression)]])

    for name, function in program.functions.items():
        depths[name] = depth(function.body, 1)
    for _, expression in [*program.statements, ("_", program.result)]:
        depth(expression, 1)
    for family in program.families.values():
        for part in family.parts.values():
            depth(part.body, 1)


def _is_docstring(form: Form) -> bool:
    return isinstance(form, Literal) and isinstance(form.value, str)


class _SpecialForm(NamedTuple):
    usage: str
    min_args: int
    max_args: int | None
    rule: Callable[[_Desugarer, list[Form], Holder, Span], Expression]


SPECIAL_FORMS = {
    "let": _SpecialForm("(let [name value …] body …)", 2, None, _Desugarer.let),
    "if": _SpecialForm("(if test then else)", 2, 3, _Desugarer.if_),
    "do": _SpecialForm("(do form …)", 0, None, _Desugarer.do),
    "when": _SpecialForm("(when test body …)", 1, None, _Desugarer.when),
    "cond": _SpecialForm("(cond test value … :else value)", 0, None, _Desugarer.cond),
    "and": _SpecialForm("(and test …)", 0, None, _Desugarer.and_),
    "or": _SpecialForm("(or test …)", 0, None, _Desugarer.or_),
    "sample": _SpecialForm("(sample distribution)", 1, 1, _Desugarer.sample),
    "observe": _SpecialForm("(observe distribution value)", 2, 2, _Desugarer.observe),
    "factor": _SpecialForm("(factor log-weight)", 1, 1, _Desugarer.factor),
    "foreach": _SpecialForm("(foreach count [name vector …] body …)", 2, None, _Desugarer.foreach),
    "for": _SpecialForm("(for [name vector …] body)", 2, None, _Desugarer.for_),
    "loop": _SpecialForm("(loop count initial function argument …)", 3, None, _Desugarer.loop),
    "ode": _SpecialForm("(ode function start times argument …)", 3, None, _Desugarer.ode),
}
