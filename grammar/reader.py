"""The reader, which turns text into forms, and the functions that write atoms back as text."""

import json
import math
import re
from collections.abc import Iterator
from functools import cache
from itertools import takewhile

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from foppl.grammar import limits
from foppl.grammar.errors import FIRST_ORDER_HINT, FopplError, Source, Span, printable
from foppl.grammar.forms import Atom, Brackets, Form, Keyword, Literal, Symbol
from foppl.grammar.syntax_hints import word_hint

CLOSERS = {"(": ")", "[": "]", "{": "}"}
_NAMED_ATOMS: dict[str, Atom] = {"true": True, "false": False, "nil": None}
_NAMED_NUMBERS = {"##Inf": math.inf, "##-Inf": -math.inf, "##NaN": math.nan}
_DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_RATIO = re.compile(r"([+-]?[0-9]+)/(0*[1-9][0-9]*)")
_NOT_IN_NAMES = re.compile(r'[\s,;()\[\]{}"\\`~@^]')
_NOT_A_NAME_START = re.compile(r"[+-]?\.?[0-9]|[#':]")
_STRAY_CHARACTERS = {
    '"': ("this string is never closed", 'end it with a `"`'),
    "'": ("FOPPL has no quoting", 'write a vector as [1 2 3], and a string as "text"'),
    "#": ("`#` starts nothing that FOPPL knows here", "a comment starts with `;`"),
    "^": ("`^` is not part of FOPPL", "write a power as (pow x 2)"),
    "~": (
        "`~` is not part of FOPPL",
        "write (def x (sample (normal 0 1))) for a latent, or (observe (normal x 1) y) for data",
    ),
    "@": ("`@` is not part of FOPPL", "write a matrix product as (mat-mul a b)"),
    ":": ("a keyword needs a name after its colon", "write a map as {:key value}"),
}


@cache
def _parser() -> Lark:
    return Lark.open("foppl.lark", rel_to=__file__, parser="lalr", lexer="basic")


def read(source: Source) -> list[Form]:
    limits.SOURCE.check(len(source.text.encode(errors="replace")), Span(source, 0, 1))
    parser = _parser().parse_interactive()
    try:
        for token in _balanced(_parser().lex(source.text), source):
            parser.feed_token(token)
        return _forms(parser.feed_eof().children, source)  # type: ignore[no-untyped-call]
    except UnexpectedCharacters as error:
        fallback = (f"`{error.char}` is not part of FOPPL", "remove it")
        message, hint = _STRAY_CHARACTERS.get(error.char, fallback)
        at = error.pos_in_stream or 0
        if source.text.startswith("#(", at):
            message, hint = "FOPPL is first-order, so it has no `#(…)`", FIRST_ORDER_HINT
        raise FopplError(message, Span(source, at, at + 1), hint) from None
    except UnexpectedToken as error:
        # With the brackets balanced, the only possible cause is a `#_` with no form after it.
        before = len(source.text) if error.token.type == "$END" else error.token.start_pos or 0
        tokens = takewhile(
            lambda token: (token.start_pos or 0) < before, _parser().lex(source.text)
        )
        span = _span([token for token in tokens if token.type == "DISCARD"][-1], source)
        raise FopplError("`#_` has no form after it to skip", span, "remove it") from None


def _span(token: Token, source: Source) -> Span:
    start = token.start_pos or 0
    return Span(source, start, start + len(token))


def _balanced(tokens: Iterator[Token], source: Source) -> Iterator[Token]:
    """Pass the tokens on, and explain a bracket that does not match better than a parser can."""
    opened: list[Token] = []
    for token in tokens:
        if token.type.startswith("OPEN"):
            opened.append(token)
            limits.BRACKETS.check(len(opened), _span(token, source))
        elif token.type.startswith("CLOSE"):
            span = _span(token, source)
            if not opened:
                raise FopplError(f"this `{token}` closes nothing", span, "remove it")
            opener = opened.pop()
            if CLOSERS[opener] != token:
                start = _span(opener, source)
                message = (
                    f"this `{token}` cannot close the `{opener}` at {start.line}:{start.column}"
                )
                raise FopplError(message, span, f"a `{CLOSERS[opener]}` must come first")
        yield token
    if opened:
        span = _span(opened[-1], source)
        hint = f"add a `{CLOSERS[opened[-1]]}` where the form ends"
        raise FopplError(f"this `{opened[-1]}` is never closed", span, hint)


def _forms(children: list[Tree[Token] | Token], source: Source) -> list[Form]:
    forms: list[Form] = []
    for child in children:
        if isinstance(child, Token):
            forms.append(_atom(child, _span(child, source)))
        elif child.data != "discarded":
            opener, *items, closer = child.children
            assert isinstance(opener, Token) and isinstance(closer, Token)
            span = Span(source, _span(opener, source).start, _span(closer, source).end)
            forms.append(Brackets(str(opener), _forms(items, source), span))
    return forms


def _atom(token: Token, span: Span) -> Form:
    text = str(token)
    if token.type == "NUMBER":
        return Literal(_number(text, span), span)
    if token.type != "STRING" and not text.isprintable():
        at = span.start + next(i for i, char in enumerate(text) if not char.isprintable())
        message = f"the invisible character `{span.source.text[at]}` is not part of FOPPL"
        raise FopplError(message, Span(span.source, at, at + 1), "remove it")
    if token.type == "KEYWORD":
        return Literal(Keyword(text[1:]), span)
    if token.type == "STRING":
        try:
            return Literal(json.loads(text, strict=False), span)
        except ValueError:
            hint = "write a backslash as \\\\"
            raise FopplError("this string has an unknown escape", span, hint) from None
    return Literal(_NAMED_ATOMS[text], span) if text in _NAMED_ATOMS else Symbol(text, span)


def _number(text: str, span: Span) -> float:
    if _DECIMAL.fullmatch(text):
        return float(text)
    if ratio := _RATIO.fullmatch(text):
        return float(ratio[1]) / float(ratio[2])
    if text in _NAMED_NUMBERS:
        return _NAMED_NUMBERS[text]
    hint = "numbers look like 2, -2.5, 1e-3, 1/3 or ##Inf; a name cannot start with a digit"
    raise FopplError(f"`{text}` is not a number", span, word_hint(text) or hint)


def as_symbol(text: str) -> str:
    """A name that is like `text`, and can be bound and read back."""
    name = _NOT_IN_NAMES.sub("_", printable(text))
    is_other_token = _NOT_A_NAME_START.match(name) or name in ("", "_", "&", *_NAMED_ATOMS)
    return f"x{name}" if is_other_token else name


def write_atom(value: Atom) -> str:
    """The text that reads back as `value`."""
    if value is None:
        return "nil"
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str):
        quoted = json.dumps(value, ensure_ascii=False)
        return quoted if quoted.isprintable() else json.dumps(value)
    if isinstance(value, Keyword):
        return printable(repr(value))
    if math.isnan(value):
        return "##NaN"
    if math.isinf(value):
        return "##Inf" if value > 0 else "##-Inf"
    return repr(float(value)).removesuffix(".0")
