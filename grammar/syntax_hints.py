"""Hints for syntax brought from other languages: `f(x, y)`, `a + b`, `x[i]` and `x = 1`."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from foppl.grammar.errors import FIRST_ORDER_HINT, FopplError, Span
from foppl.grammar.forms import Brackets, Form, Symbol

BINDING_HINT = "name a value with (def x value), or with (let [x value] …), which has no `=`"
_ASSIGNMENTS = ("=", "<-")
_BY_PRECEDENCE = (
    ("||",),
    ("&&",),
    ("<", "<=", ">", ">=", "=", "==", "!="),
    ("+", "-"),
    ("*", "/", "%"),
    ("^", "**"),
)
OPERATORS = frozenset(operator for level in _BY_PRECEDENCE for operator in level)
_FUNCTIONS = {"^": "pow", "**": "pow", "%": "mod", "&&": "and", "||": "or"}
_DECLARING = ("let", "for", "foreach", "defn", "defdist")
_MAX_REWRITE = 200  # characters


class SyntaxHint(NamedTuple):
    span: Span
    hint: str


def add_hint(error: FopplError, forms: Sequence[Form], in_bindings: bool = False) -> None:
    """If foreign syntax lies at the error's place or just inside it, replace the error's hint."""
    if not error.span or error.hint == FIRST_ORDER_HINT:
        return
    start, end = error.span.start, error.span.end
    parent: Brackets | None = None
    found: list[SyntaxHint] = []
    while True:
        # One word too many among bindings puts all the later ones out of step.
        anywhere = parent and (parent.span == error.span or (in_bindings and parent.opener == "["))
        near = [h for h in find_hints(forms, parent) if h.span.start < end and start < h.span.end]
        found = near or (list(find_hints(forms, parent)) if anywhere else []) or found
        around = (f for f in forms if f.span.start <= start and end <= f.span.end)
        if not isinstance(inner := next(around, None), Brackets):
            break
        parent, forms = inner, inner.items
    if found:
        error.hint = found[0].hint


def find_hints(items: Sequence[Form], parent: Brackets | None = None) -> Iterator[SyntaxHint]:
    """A hint for each piece of foreign syntax among the items of a form, or of a program.

    Some of it can also be valid FOPPL, so a hint alone is no reason to refuse a program.
    """
    opener = parent.opener if parent else ""
    if opener == "(" and items and items[0].span.text == "loop":  # it takes a function's name
        return
    groups = _grouped(items, opener == "(")
    position = 0
    while position < len(groups):
        last = position
        while last + 2 < len(groups) and groups[last + 1][0].span.text in {*OPERATORS, "<-"}:
            last += 2
        run, position = groups[position : last + 1], last + 1
        span = Span(run[0][0].span.source, run[0][0].span.start, run[-1][-1].span.end)
        if len(run) > 1 and run[1][0].span.text in (_ASSIGNMENTS if opener != "(" else ["<-"]):
            yield SyntaxHint(span, BINDING_HINT)
        elif len(run) > 1:
            call = _rewritten(run, span) or "(+ a b)"
            yield SyntaxHint(span, f"the operator comes first: write {call}")
        elif len(run[0]) > 1 and run[0][1].span.text[0] == "[":
            yield SyntaxHint(span, _index_hint(run[0]))
        elif len(run[0]) > 1:
            call = _rewritten(run, span) or "(f x y)"
            yield SyntaxHint(span, f"a function's name goes inside the brackets: write {call}")


def bare_distribution(name: str, args: Sequence[Form]) -> str | None:
    """The hint for `(sample normal 0 1)`."""
    wanted = {"sample": "(sample (normal 0 1))", "observe": "(observe (normal mu 1) y)"}.get(name)
    if wanted and len(args) > 1 and isinstance(args[0], Symbol):
        return f"it takes one distribution, in brackets of its own, as in {wanted}"
    return None


def refuse_operator(form: Form) -> None:
    """Refuse an operator as a name: `(let [mu a + b] …)` would bind `mu` to `a`, and `+` to `b`.

    `%` is allowed, since a column may have that name.
    """
    if isinstance(form, Symbol) and form.name in OPERATORS and form.name != "%":
        raise FopplError(f"`{form.name}` is an operator, not a name", form.span, "use a name")


def refuse_indexing(name: str, args: Sequence[Form]) -> None:
    """Refuse `x[i]` as an argument: `(* b x[i])` would multiply three things."""
    for form, index in pairwise(args):
        if not (isinstance(index, Brackets) and index.opener == "[" and _applies(form, index)):
            continue
        if len(index.items) == 1 or (index.items and name in OPERATORS):
            span = Span(form.span.source, form.span.start, index.span.end)
            hint = f"{_index_hint([form, index])}; or put a space before a vector"
            raise FopplError("square brackets make a vector, and do not index", span, hint)


def word_hint(word: str, is_known: Callable[[str], bool] | None = None) -> str | None:
    """The hint for a word such as `mu-1` or `2*x`, which is arithmetic on numbers and names."""

    def is_operand(text: str) -> bool:
        return bool(re.fullmatch(r"[0-9]*\.?[0-9]+", text)) or (is_known or str.isidentifier)(text)

    if len(word) > _MAX_REWRITE:
        return None
    if word.startswith("-") and is_operand(word[1:]):
        return f"to negate, write (- {word[1:]})"
    if re.fullmatch(r"\w+=[^=]*", word):
        return f"arguments go by position, with no names; or else {BINDING_HINT}"
    words: list[str] = []
    for piece in re.split(r"(\*\*|[<>=!]=|[+*/<>=%])", word):
        words += [piece] if is_operand(piece) else re.split("(-)", piece)
    if len(words) < 3 or not all(map(is_operand, words[::2])):
        return None
    return f"an operator comes first, with spaces around it: write {_prefix(words)}"


def _index_hint(group: Sequence[Form]) -> str:
    span = Span(group[0].span.source, group[0].span.start, group[-1].span.end)
    return f"to fetch an element, counting from 0, write {_rewritten([group], span) or '(get v i)'}"


def _applies(form: Form, brackets: Form) -> bool:
    """Whether brackets follow a name at once, and hold what looks like arguments or indexes."""
    if not (isinstance(form, Symbol) and isinstance(brackets, Brackets)):
        return False
    if form.span.end != brackets.span.start or form.name in OPERATORS or brackets.opener == "{":
        return False
    match brackets.items:
        case [first, second, *_] if brackets.opener == "[" or isinstance(first, Symbol):
            return (
                "," in _between(first, second)
                or second.span.text in OPERATORS
                or _applies(first, second)
            )
    return True


def _between(left: Form, right: Form) -> str:
    return left.span.source.text[left.span.end : right.span.start]


def _grouped(items: Sequence[Form], is_call: bool = False) -> list[list[Form]]:
    """The items in groups. `f(x)` and `v[i]` are each one group, and any other item is its own."""
    groups: list[list[Form]] = []
    for number, item in enumerate(items):
        # As in (let[x 1] …) and (defn f[x] …).
        declares = is_call and item.span.text[0] == "[" and items[0].span.text in _DECLARING
        if number and not declares and _applies(items[number - 1], item):
            groups[-1].append(item)
        else:
            groups.append([item])
    return groups


def _rewritten(run: Sequence[Sequence[Form]], span: Span) -> str | None:
    return _translated(run) if len(span.text) <= _MAX_REWRITE else None


def _translated(run: Sequence[Sequence[Form]]) -> str:
    return _prefix([_operand(group) for group in run])


def _operand(group: Sequence[Form]) -> str:
    """The FOPPL for one group, such as (f x y) for `f(x, y)`."""
    match group:
        case [Symbol(name), Brackets(opener, items)]:
            arguments: list[list[list[Form]]] = []
            for inner in _grouped(items):
                if not arguments or "," in _between(arguments[-1][-1][-1], inner[0]):
                    arguments.append([])
                arguments[-1].append(inner)
            if opener == "(":
                return f"({' '.join([name, *map(_translated, arguments)])})"
            for index in arguments:
                name = f"(get {name} {_translated(index)})"
            return name
        case [Brackets("(", [_, Symbol(operator), _, *_] as items)] if operator in OPERATORS:
            return _translated(_grouped(items))
    return " ".join(group[0].span.text.split())


def _prefix(words: list[str]) -> str:
    """The FOPPL for operands with operators between them, such as (+ a (* b c)) for a + b * c."""
    for level in _BY_PRECEDENCE:
        if places := [at for at in range(1, len(words) - 1, 2) if words[at] in level]:
            at = places[0 if "^" in level else -1]
            function = _FUNCTIONS.get(words[at], words[at])
            return f"({function} {_prefix(words[:at])} {_prefix(words[at + 1 :])})"
    return " ".join(words)
