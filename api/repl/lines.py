"""Where one input ends: a command with its line, and a form with its last bracket."""

import re
from collections.abc import Callable, Iterable, Iterator

_TOKENS = re.compile(r'"(?:[^"\\]|\\.)*"|;[^\n]*|[][(){}"]', re.DOTALL)
_OPENERS = {")": "(", "]": "[", "}": "{"}


def still_open(text: str) -> str:
    """The brackets that are not yet closed, and then any unfinished string.

    It is empty after a bracket that does not match, since nothing more could mend that.
    """
    opened: list[str] = []
    for token in _TOKENS.finditer(text):
        if token[0] == '"':
            return "".join(opened) + text[token.start() :]
        if token[0] in _OPENERS.values():
            opened.append(token[0])
        elif token[0] in _OPENERS and (not opened or opened.pop() != _OPENERS[token[0]]):
            return ""
    return "".join(opened)


def inputs(lines: Iterable[str], command_in: Callable[[str], str | None]) -> Iterator[str]:
    """Whole inputs, from lines that keep their endings."""
    pending: list[str] = []
    unclosed = ""
    for line in lines:
        unclosed = "" if not pending and command_in(line) else still_open(unclosed + line)
        pending.append(line)
        if not unclosed:
            yield "".join(pending)
            pending = []
    if pending:
        yield "".join(pending)
