"""The words that the prompt knows. Those that `foppl` has too take the same options here."""

import inspect
import shlex
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

import foppl
from foppl.cli import compare, graphs, infer, simulate
from foppl.cli.shared import INTERRUPTED, DataFiles, Force, emit, option, warn
from foppl.compiler.export.flat import foppl_source
from foppl.compiler.frontend.name_hints import function_hint, value_hint
from foppl.compiler.frontend.scope import function_suggestion
from foppl.files.writing import beginning, check_not_input, check_output, replacing
from foppl.grammar.errors import FopplError, OptionError, did_you_mean, printable
from foppl.grammar.syntax_hints import word_hint
from foppl.repl.demo import demo
from foppl.repl.reference import reference
from foppl.repl.session import Session

GUIDE = """\
Type FOPPL to build a model, a form at a time:

  (def bias (sample (beta 2 2)))    a definition, which a later one replaces
  (observe (binomial 12 bias) 9)    an observation, which joins the model
  {:bias bias :fair (< bias 0.6)}   a random expression, which becomes its result

Then work on it with these commands. `help infer` lists the options of one,
and `help normal` describes a family, a function or a form.
"""


class Commands:
    def __init__(self, session: Session) -> None:
        self.session, self.has_quit = session, False
        self._saved: set[bytes] = set()  # the programs that `save` has written
        actions: list[Callable[..., Any]] = [
            self._on_model(infer.infer),
            self.summary,
            self.plot,
            self.report,
            self._on_model(compare.compare),
            self._on_model(simulate.simulate),
            self._on_model(graphs.compile),
            self._on_model(graphs.render),
            self.show,
            self.load,
            self.data,
            self.save,
            self.undo,
            self.reset,
            demo,
            self.help,
            self.quit,
        ]
        self._actions = {action.__name__: action for action in actions} | {"exit": self.quit}

    @property
    def names(self) -> list[str]:
        return list(self._actions)

    def _on_model(self, command: Callable[..., Any]) -> Callable[..., None]:
        """The command, with the session's model in place of MODEL and --data."""

        @wraps(command)
        def run(**options: Any) -> None:
            for written in ("output", "report"):
                check_not_input(options.get(written), self.session.inputs)
            outcome = command(
                self.session.model, data=list(self.session.program.data) or None, **options
            )
            if isinstance(outcome, foppl.Posterior):
                self.session.last_fit = outcome

        signature = inspect.signature(command)
        rest = [p for p in signature.parameters.values() if p.name not in ("model", "data")]
        run.__signature__ = signature.replace(parameters=rest)  # type: ignore[attr-defined]
        return run

    def command_in(self, text: str) -> str | None:
        """Alone on a line, a name that the user has defined is no command, unless after `:`."""
        words = text.split(maxsplit=1)
        if not words or (len(words) == 1 and words[0] in self.session.names):
            return None
        name = words[0].removeprefix(":")
        return name if name in self._actions else None

    def obey(self, text: str) -> bool:
        """Whether it went well, where it has not raised an error."""
        if name := self.command_in(text):
            return self._run(name, _words(text)[1:])
        known = set(self.session.graph.warnings)
        try:
            for answer in self.session.enter(text):
                emit(answer)
        except FopplError as error:
            word = text.split()[0]
            if error.message != f"unknown name `{word}`":
                raise
            hint = (
                word_hint(word, self.session.names.__contains__)
                or value_hint(word)
                or did_you_mean(word, [*self.names, *self.session.names])
                or function_hint(word)
            )
            message = f"`{word}` is neither a command nor a name that is defined"
            raise FopplError(message, hint=hint or "type `help` for the commands") from None
        warn(warning for warning in self.session.graph.warnings if warning not in known)
        return True

    def _run(self, name: str, arguments: list[str]) -> bool:
        app = typer.Typer(
            add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
        )
        app.command(context_settings={"help_option_names": ["-h", "--help"]})(self._actions[name])
        try:
            typer.main.get_command(app).main(arguments, prog_name=name)
        except SystemExit as ending:
            if ending.code == INTERRUPTED:
                raise KeyboardInterrupt from None
            return not ending.code
        return True

    def summary(self, whole: Annotated[bool, option("Print every row.", "--all")] = False) -> None:
        """Print the summary of the fit again."""
        emit(self.session.posterior.text(whole))
        warn(self.session.posterior.warnings)

    def plot(
        self,
        names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]…")] = None,
        whole: Annotated[bool, option("Plot every element of a long vector.", "--all")] = False,
    ) -> None:
        """Draw histograms and autocorrelations of the fit, or of the names given."""
        emit(str(foppl.plot(self.session.posterior, *names or (), whole=whole)))

    def report(self, file: Path, force: Force = False) -> None:
        """Write an HTML page about the fit to a file."""
        check_not_input(file, self.session.inputs)
        foppl.report(self.session.posterior, file, force=force)
        emit(printable(f"wrote {file}"))

    def show(self) -> None:
        """Print the program so far, with the line numbers that errors give."""
        lines = foppl_source(self.session.graph).text.splitlines()
        emit(
            "\n".join(f"{n:3} | {printable(line.expandtabs())}" for n, line in enumerate(lines, 1))
        )

    def load(self, file: str, data: DataFiles = None) -> None:
        """Start afresh from a .foppl file. The data stays, unless --data is given."""
        self.session.load(file, data or [])
        emit(self.session.size)
        warn(self.session.graph.warnings)

    def data(
        self, files: Annotated[list[str] | None, typer.Argument(metavar="[FILE]…")] = None
    ) -> None:
        """Take the data from these CSV or JSON files, and list its names."""
        if files:
            self.session.use_data(files)
        names = printable(" ".join(self.session.program.data_names))
        emit(f"the data gives: {names}" if names else "there is no data; give it with `data FILE`")

    def save(self, file: Path, force: Force = False) -> None:
        """Write the program so far to a .foppl file."""
        text = f"{foppl_source(self.session.graph).text.rstrip()}\n".encode()
        ours = {text, *self._saved}

        def is_ours(path: Path) -> bool:
            return beginning(path, max(map(len, ours)) + 1) in ours

        check_output(file, "a program that this session saved", is_ours, self.session.inputs, force)
        with replacing(file) as scratch:
            scratch.write_bytes(text)
        self._saved.add(text)
        emit(printable(f"wrote {file}"))

    def undo(self) -> None:
        """Take back the last change to the model or its data."""
        self.session.undo()
        emit(self.session.size)

    def reset(self) -> None:
        """Forget the model and the data."""
        self.session.reset()
        emit(self.session.size)

    def help(self, name: Annotated[str | None, typer.Argument()] = None) -> None:
        """List the commands; or describe a command, a family, a function or a form."""
        if name in self._actions:
            self._run(name, ["--help"])
        elif name and (text := self.session.definition(name) or reference(name)):
            emit(text)
        elif name:
            hint = did_you_mean(name, self.names) or function_suggestion(name, self.session.names)
            raise OptionError(f"there is no command or built-in `{name}`", hint=hint)
        else:
            listed = (pair for pair in self._actions.items() if pair[0] == pair[1].__name__)
            rows = (
                f"  {name:9} {(action.__doc__ or '').splitlines()[0]}" for name, action in listed
            )
            emit("\n".join([GUIDE, *rows]))

    def quit(self) -> None:
        """Leave, as Ctrl-D does."""
        self.has_quit = True


def _words(line: str) -> list[str]:
    """As a shell splits them, but a backslash is part of a path and `;` starts a comment."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ";"
    try:
        return list(lexer)
    except ValueError:
        raise OptionError("a quotation in this command is never closed") from None
