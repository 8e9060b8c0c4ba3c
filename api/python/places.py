"""Places in the user's Python code."""

import dis
import inspect
import itertools
import linecache
import sys
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from foppl.grammar.errors import Source, Span

_LIBRARIES = {"foppl", "numpy", "pandas", "scipy"}


def _is_users(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES


def _users_frame() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and not _is_users(frame):
        frame = frame.f_back
    return frame


def caller() -> Span:
    """The expression that the user's code is now evaluating."""
    frame = _users_frame()
    return _span_at(frame.f_code, frame.f_code.co_filename, frame.f_lasti)


def is_result_dropped() -> bool:
    """Whether the user's code, which is calling foppl, makes no use of what it will get back."""
    frame = _users_frame()
    return _is_popped(frame.f_code, frame.f_lasti)


@lru_cache(maxsize=1024)
def _is_popped(code: CodeType, offset: int) -> bool:
    later = (step.opname for step in dis.get_instructions(code) if step.offset > offset)
    return next(later, None) == "POP_TOP"


def calls() -> list[Span]:
    """The expressions that the user's code is evaluating inside a model, innermost first."""
    frame, spans = sys._getframe(1), []
    while frame.f_back and frame.f_globals.get("__name__") != "foppl.python.statements":
        if _is_users(frame):
            spans.append(_span_at(frame.f_code, frame.f_code.co_filename, frame.f_lasti))
        frame = frame.f_back
    return spans


def origin(error: BaseException) -> Span | None:
    """The expression that the user's code was evaluating when the error was raised."""
    span, step = None, error.__traceback__
    while step:
        if _is_users(frame := step.tb_frame):
            span = _span_at(frame.f_code, frame.f_code.co_filename, step.tb_lasti)
        step = step.tb_next
    return span


@lru_cache(maxsize=1024)
def _span_at(code: CodeType, filename: str, offset: int) -> Span:
    """The text of an instruction. `filename` keeps equal code in two files apart in the cache."""
    line, last, start, end = next(itertools.islice(code.co_positions(), offset // 2, None))
    line = line or code.co_firstlineno
    linecache.checkcache(filename)
    lines = linecache.getlines(filename)
    if len(lines) < line:  # typed at a prompt that keeps no text
        return Span(_source(filename, "\n" * line), line - 1, line - 1)
    before, text = sum(map(len, lines[: line - 1])), lines[line - 1].encode()
    first, stop = (
        before + len(text[:column].decode(errors="ignore"))
        for column in (start or 0, end if last == line else None)
    )
    return Span(_source(filename, "".join(lines)), first, stop)


@lru_cache(maxsize=16)
def _source(filename: str, text: str) -> Source:
    return Source(filename, text, is_foppl=False)


def definition(function: Callable[..., Any]) -> Span:
    """The function's text alone, at its own line numbers. Saved fits and reports hold it."""
    try:
        lines, first = inspect.getsourcelines(function)
        filename = inspect.getfile(inspect.unwrap(function))
    except (OSError, TypeError):
        lines, first, filename = [], 1, caller().source.name
    text = "\n" * (first - 1) + "".join(lines)
    return Span(_source(filename, text), first - 1, len(text))
