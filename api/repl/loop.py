"""Read, evaluate, print; and carry on after any error."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version

from foppl.cli.printing import emit
from foppl.grammar.errors import FopplError, printable
from foppl.repl.commands import Commands
from foppl.repl.lines import inputs
from foppl.repl.session import Session


def converse(model: str | None, data: list[str]) -> int:
    """The exit status, which is 1 if a piped input failed."""
    session = Session()
    commands = Commands(session)
    if model:
        commands.load(model, data)
    elif data:
        commands.data(data)
    at_terminal = bool(sys.stdin and sys.stdin.isatty())
    all_well = True
    for text in _typed(commands) if at_terminal else _piped(commands):
        try:
            all_well &= _attempt(partial(commands.obey, text))
        except KeyboardInterrupt:
            if not at_terminal:
                raise
            print("interrupted", file=sys.stderr)
        if commands.has_quit:
            break
    return 0 if all_well or at_terminal else 1


def _typed(commands: Commands) -> Iterator[str]:
    from foppl.repl.keyboard import typed

    emit(f"FOPPL {version('foppl')}. Type `demo` for a tour, `help` for help, and Ctrl-D to leave.")
    for text in typed(commands):
        yield from inputs(text.splitlines(keepends=True), commands.command_in)


def _piped(commands: Commands) -> Iterator[str]:
    lines = (line.decode("utf-8-sig", "replace") for line in sys.stdin.buffer) if sys.stdin else ()
    return inputs(lines, commands.command_in)


def _attempt(action: Callable[[], bool]) -> bool:
    try:
        return action()
    except FopplError as error:
        print(error, file=sys.stderr)
    except Exception as error:  # not even a fault of ours may cost the user the session
        print(printable(f"error: {type(error).__name__}: {error}"), file=sys.stderr)
    return False
