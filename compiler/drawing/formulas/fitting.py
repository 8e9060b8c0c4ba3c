"""A short formula for an expression: as much of it as fits, from the outside in."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import pairwise

from foppl.compiler.drawing.formulas.names import ELLIPSIS
from foppl.compiler.drawing.formulas.terms import TIGHTEST, Term
from foppl.compiler.drawing.sites.rows import RowExpressions

_WHOLE_WIDTH = 100
_ABBREVIATED_WIDTH = 56
_MAX_OPENED = 20

_Opened = Mapping[Term, Sequence[Term]]  # the terms whose parts are shown


def formula(rows: RowExpressions, term_of: Callable[[RowExpressions], Term]) -> str:
    root = term_of(rows)
    parts = cache(lambda term: [p if isinstance(p, Term) else term_of(p) for p in term.parts])
    text = _fitted(root, parts, _WHOLE_WIDTH)
    return _fitted(root, parts, _ABBREVIATED_WIDTH) if ELLIPSIS in text else text


def _fitted(root: Term, parts: Callable[[Term], list[Term]], width: int) -> str:
    opened: dict[Term, list[Term]] = {}
    pending = deque([root])
    while pending and len(opened) < _MAX_OPENED:
        term = pending.popleft()
        opened[term] = parts(term)
        if term is root or len(text_of(root, opened)[0]) <= width:
            pending += [part for part in opened[term] if part.parts]
        else:
            del opened[term]
    return text_of(root, opened)[0]


def text_of(term: Term, opened: _Opened | None = None) -> tuple[str, int]:
    """The text, and how tightly it binds. By default all is shown, and each part is a term."""
    shown = term.parts if opened is None else opened.get(term, ())
    parts = [text_of(part, opened) for part in shown if isinstance(part, Term)]
    if term.binds is None:
        return parts[0] if parts else (ELLIPSIS, TIGHTEST)
    if not term.parts:
        return term.pattern, term.binds
    shows_nothing = all(text == ELLIPSIS for text, _ in parts)
    if not parts or (shows_nothing and not term.pattern.endswith(")")):
        return ELLIPSIS, TIGHTEST
    texts = [
        text if binds >= needs else f"({text})"
        for (text, binds), needs in zip(parts, term.needs, strict=False)
    ]
    before, *afters = term.pattern.split("{}")
    if afters[0] in (" + ", "·"):  # one ellipsis does for a run of them
        texts = [text for last, text in pairwise(["", *texts]) if not last == text == ELLIPSIS]
        return afters[0].join(texts), term.binds
    return before + "".join(map(str.__add__, texts, afters)), term.binds
