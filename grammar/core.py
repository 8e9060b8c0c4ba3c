"""Core syntax: what is left of a program when its sugar is gone.

`foreach` and `loop` stay, because their counts may come from data.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from foppl.grammar.errors import Span
from foppl.grammar.forms import Atom


class Holder(NamedTuple):
    """The innermost binding whose value contains a form. It names the vertices that the form makes.

    In (let [x (+ 1 (sample d))] …), the holder of the `sample` is `x`, and is not direct.
    """

    name: str | None = None
    direct: bool = True  # the form's value is the binding's whole value


@dataclass(slots=True, eq=False)
class Constant:
    value: Atom
    span: Span


@dataclass(slots=True, eq=False)
class Variable:
    name: str
    span: Span


@dataclass(slots=True, eq=False)
class Let:
    """Bindings in sequence. The name `_` binds nothing."""

    bindings: list[tuple[str, "Expression"]]
    body: "Expression"
    span: Span


@dataclass(slots=True, eq=False)
class If:
    test: "Expression"
    then: "Expression"
    otherwise: "Expression"
    span: Span


@dataclass(slots=True, eq=False)
class Call:
    """A call of one of the program's own functions."""

    name: str
    args: list["Expression"]
    holder: Holder
    span: Span


class Ode(Call):
    """An `ode`. The arguments are the start, the times, and any further ones of its function."""

    __slots__ = ()


@dataclass(slots=True, eq=False)
class Primitive:
    """A call of a built-in, or of one of the program's own families."""

    name: str
    args: list["Expression"]
    span: Span


@dataclass(slots=True, eq=False)
class Sample:
    distribution: "Expression"
    holder: Holder
    span: Span
    label: str | None = None  # as in (sample "label" d)


@dataclass(slots=True, eq=False)
class Observe:
    distribution: "Expression"
    value: "Expression"
    holder: Holder
    span: Span
    label: str | None = None


@dataclass(slots=True, eq=False)
class Factor:
    log_weight: "Expression"
    holder: Holder
    span: Span


@dataclass(slots=True, eq=False)
class Foreach:
    count: "Expression | None"
    bindings: list[tuple[str, "Expression"]]
    body: "Expression"
    span: Span


@dataclass(slots=True, eq=False)
class Loop:
    """Sets `accumulator` to `body` for each `index` from 0. The body calls the loop's function."""

    count: "Expression"
    initial: "Expression"
    arguments: list[tuple[str, "Expression"]]
    index: str
    accumulator: str
    body: "Expression"
    span: Span


Expression: TypeAlias = (
    Constant | Variable | Let | If | Call | Primitive | Sample | Observe | Factor | Foreach | Loop
)


@dataclass(slots=True, eq=False)
class Function:
    name: str
    parameters: list[str]
    body: Expression
    span: Span


@dataclass(slots=True, eq=False)
class Defdist:
    """A `defdist`. Its parts are functions of the parameters; :log-prob takes the value first."""

    name: str
    parts: dict[str, Function]  # by key: :support, :log-prob and perhaps :draw
    span: Span

    @property
    def parameters(self) -> list[str]:
        return self.parts[":support"].parameters


@dataclass(slots=True, eq=False)
class Program:
    functions: dict[str, Function]  # those that are called, each after its callees
    statements: list[tuple[str, Expression]]  # `def`s, and expressions under the name `_`
    result: Expression
    function_names: list[str]  # called or not
    families: dict[str, Defdist]  # those that are used
    foreign: frozenset[str] = frozenset()  # called in an export, and left for its reader to define


def loop_names(loop: Foreach | Loop) -> list[str]:
    """The names that a loop binds for its body."""
    if isinstance(loop, Foreach):
        return [name for name, _ in loop.bindings]
    return [loop.index, loop.accumulator, *(name for name, _ in loop.arguments)]


def parts(expression: Expression) -> list[Expression]:
    """The expressions directly inside `expression`, in the order of evaluation."""
    match expression:
        case Let(bindings, body):
            return [*(value for _, value in bindings), body]
        case If(test, then, otherwise):
            return [test, then, otherwise]
        case Call(_, args) | Primitive(_, args):
            return args
        case Sample(part) | Factor(part):
            return [part]
        case Observe(distribution, value):
            return [distribution, value]
        case Foreach(count, bindings, body):
            return [*([count] if count else []), *(vector for _, vector in bindings), body]
        case Loop(count, initial, arguments, _, _, body):
            return [count, initial, *(value for _, value in arguments), body]
    return []


def forms_in(*roots: Expression) -> Iterator[Expression]:
    """The roots, and every expression inside them."""
    pending = list(roots)
    while pending:
        yield (form := pending.pop())
        pending += parts(form)


def forms_of(program: Program) -> Iterator[Expression]:
    """Every expression in the program's functions, statements and result."""
    bodies = (function.body for function in program.functions.values())
    return forms_in(*bodies, *(value for _, value in program.statements), program.result)
