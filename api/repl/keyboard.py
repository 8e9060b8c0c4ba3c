"""Typing at a terminal: editing over several lines, history and completion."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import platformdirs
from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout.processors import HighlightMatchingBracketProcessor

from foppl.compiler.frontend.builtins import BUILTINS
from foppl.grammar.desugar import SPECIAL_FORMS
from foppl.repl.commands import Commands
from foppl.repl.lines import still_open

PROMPT, CONTINUATION = "foppl> ", "  ...> "
_NAME = re.compile(r'[^\s,;()\[\]{}"]*$')


class _Completer(Completer):
    def __init__(self, commands: Commands) -> None:
        self.commands = commands

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        before, session = document.text_before_cursor, self.commands.session
        word = _NAME.findall(before)[0]
        if word == before.lstrip():
            names = [*self.commands.names, *session.names]
        elif self.commands.command_in(before) == "plot":
            graph = session.graph.rolled
            rows = (row.name.partition("[")[0] for row in graph.rows)
            names = [*rows, *(vertex.site.name for vertex in graph.latents)]
        elif self.commands.command_in(before):
            return PathCompleter().get_completions(Document(word), event)
        else:
            names = [*session.names, *SPECIAL_FORMS, "def", "defn", *BUILTINS]
        return [
            Completion(name, -len(word)) for name in sorted(set(names)) if name.startswith(word)
        ]


def _history() -> History:
    """It lasts only for this session if its file cannot be written."""
    folder = platformdirs.user_state_path("foppl", appauthor=False)
    path = Path(os.environ.get("FOPPL_HISTORY") or folder / "history")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.open("ab").close()
    except OSError:
        return InMemoryHistory()
    return FileHistory(path)


def typed(commands: Commands) -> Iterator[str]:
    """What is typed or pasted, until Ctrl-D. Ctrl-C drops the input that is being typed."""
    keys = KeyBindings()

    @keys.add("enter", filter=~is_searching)
    def _(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if commands.command_in(buffer.text) or not still_open(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.insert_text("\n" + "  " * _depth(buffer.document.text_before_cursor))

    prompt: PromptSession[str] = PromptSession(
        PROMPT,
        multiline=True,
        prompt_continuation=CONTINUATION,
        history=_history(),
        key_bindings=keys,
        completer=_Completer(commands),
        complete_while_typing=False,
        input_processors=[HighlightMatchingBracketProcessor()],
    )
    with suppress(EOFError):
        while True:
            with suppress(KeyboardInterrupt):
                yield prompt.prompt()


def _depth(text: str) -> int:
    unclosed = still_open(text)
    return 0 if '"' in unclosed else len(unclosed)
