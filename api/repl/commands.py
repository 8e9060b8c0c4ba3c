"""The words that the prompt knows. Those that `foppl` has too take the same options here."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import foppl
from foppl.cli import compare, graphs, infer, options, simulate
from foppl.cli.options import Texts
from foppl.cli.printing import emit, warn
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
        file, path = click.argument("file"), click.argument("file", type=Path)
        commands = [
            self._on_model(infer.infer),
            _command(self.summary, options.whole),
            _command(self.plot, click.argument("names", nargs=-1), options.whole),
            _command(self.report, path, options.force),
            self._on_model(compare.compare),
            self._on_model(simulate.simulate),
            self._on_model(graphs.compile),
            self._on_model(graphs.render),
            _command(self.show),
            _command(self.load, file, options.data),
            _command(self.data, click.argument("files", nargs=-1)),
            _command(self.save, path, options.force),
            _command(self.undo),
            _command(self.reset),
            demo,
            _command(self.help, click.argument("name", required=False)),
            _command(self.quit),
        ]
        self._actions = {str(command.name): command for command in commands}
        self._actions["exit"] = self._actions["quit"]

    @property
    def names(self) -> list[str]:
        return list(self._actions)

    def _on_model(self, command: click.Command) -> click.Command:
        """The command, with the session's model in place of MODEL and --data."""

        def run(**given: Any) -> None:
            assert command.callback
            for written in ("output", "report"):
                check_not_input(given.get(written), self.session.inputs)
            model, data = self.session.model, list(self.session.program.data)
            outcome = command.callback(model=model, data=data, **given)
            if isinstance(outcome, foppl.Posterior):
                self.session.last_fit = outcome

        params = [param for param in command.params if param.name not in ("model", "data")]
        return click.Command(command.name, callback=run, params=params, help=command.help)

    def command_in(self, text: str) -> str | None:
        """Alone on a line, a name that the user has defined is no command, unless after `:`."""
        words = text.split(maxsplit=1)
        if not words or (len(words) == 1 and words[0] in self.session.names):
            return None
        name = words[0].removeprefix(":")
        return name if name in self._actions else None

    def obey(self, text: str) -> bool:
        """Run a command or take some forms. False after a usage error, which it prints."""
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
        command, names = self._actions[name], options.HELP_OPTIONS
        try:
            with command.make_context(name, arguments, help_option_names=names) as context:
                command.invoke(context)
        except click.UsageError as error:
            error.show()
            return False
        except click.exceptions.Exit:  # after --help
            pass
        return True

    def summary(self, whole: bool) -> None:
        """Print the summary of the fit again."""
        emit(self.session.posterior.text(whole))
        warn(self.session.posterior.warnings)

    def plot(self, names: Texts, whole: bool) -> None:
        """Draw histograms and autocorrelations of the fit, or of the names given."""
        emit(str(foppl.plot(self.session.posterior, *names, whole=whole)))

    def report(self, file: Path, force: bool) -> None:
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

    def load(self, file: str, data: Texts) -> None:
        """Start afresh from a .foppl file. The data stays, unless --data is given."""
        self.session.load(file, list(data))
        emit(self.session.size)
        warn(self.session.graph.warnings)

    def data(self, files: Texts) -> None:
        """Take the data from these CSV or JSON files, and list its names."""
        if files:
            self.session.use_data(list(files))
        names = printable(" ".join(self.session.program.data_names))
        emit(f"the data gives: {names}" if names else "there is no data; give it with `data FILE`")

    def save(self, file: Path, force: bool) -> None:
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

    def help(self, name: str | None) -> None:
        """List the commands; or describe a command, a family, a function or a form."""
        if name in self._actions:
            self._run(name, ["--help"])
        elif name and (text := self.session.definition(name) or reference(name)):
            emit(text)
        elif name:
            hint = did_you_mean(name, self.names) or function_suggestion(name, self.session.names)
            raise OptionError(f"there is no command or built-in `{name}`", hint=hint)
        else:
            listed = (pair for pair in self._actions.items() if pair[0] == pair[1].name)
            rows = (f"  {name:9} {(action.help or '').splitlines()[0]}" for name, action in listed)
            emit("\n".join([GUIDE, *rows]))

    def quit(self) -> None:
        """Leave, as Ctrl-D does."""
        self.has_quit = True


def _command(method: Callable[..., None], *parameters: Callable[..., Any]) -> click.Command:
    """A method as a command, with the options and arguments that these decorators add."""
    command = click.Command(method.__name__, callback=method, help=method.__doc__)
    for add in parameters:
        add(command)
    return command


def _words(line: str) -> list[str]:
    """As a shell splits them, but a backslash is part of a path and `;` starts a comment."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.escape, lexer.commenters = True, "", ";"
    try:
        return list(lexer)
    except ValueError:
        raise OptionError("a quotation in this command is never closed") from None
