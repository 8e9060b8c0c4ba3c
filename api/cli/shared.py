"""The arguments that several commands take, and how they all print."""

import gc
import json
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from foppl.grammar.errors import FopplError, OptionError, printable
from foppl.grammar.limits import room_to_work

if TYPE_CHECKING:
    from foppl.compiler.graph.graph import Graph
    from foppl.runtime.posterior.posterior import Posterior
    from foppl.runtime.simulation.simulation import Simulation
    from foppl.saving import Kind


INTERRUPTED = 130  # the exit status after Ctrl-C


def option(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


Model = Annotated[
    str,
    typer.Argument(metavar="MODEL", help="A .foppl file, a graph's JSON, or - for standard input."),
]
DataFiles = Annotated[
    list[str] | None, option("A CSV table or a JSON object. Repeatable.", "--data", metavar="FILE")
]
DrawsFile = Annotated[
    str | None, option("Save the draws as .nc or .csv.", "-o", "--output", metavar="FILE")
]
Given = Annotated[
    list[str] | None, option("Condition on a value. Repeatable.", "--given", metavar="NAME=VALUE")
]
Do = Annotated[
    list[str] | None,
    option("Set a value, whatever its causes. Repeatable.", "--do", metavar="NAME=VALUE"),
]
Force = Annotated[bool, option("Replace a file that is not this kind of output.", "--force")]


def emit(result: str | bytes) -> None:
    """A reader that leaves early, as `head` does, is no fault."""
    try:
        if isinstance(result, bytes):
            sys.stdout.buffer.write(result)
        else:
            print(result.rstrip("\n"))
        sys.stdout.flush()
    except OSError as error:
        _abandon(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise FopplError(f"cannot write the output: {error.strerror}") from None


def remark(text: str) -> None:
    """On standard error. That nobody can read it is no reason to lose the work."""
    try:
        print(text, file=sys.stderr, flush=True)
    except OSError:
        _abandon(sys.stderr)


def _abandon(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python retries at exit


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        remark(f"warning: {printable(warning)}")


def show_and_save(
    draws: "Posterior | Simulation",
    save: Callable[[Any], object],
    remarks: Iterable[str] = (),
    *,
    as_json: bool,
    whole: bool,
    plot: bool,
) -> None:
    try:
        for text in remarks:
            remark(printable(text))
        emit(json.dumps(draws.to_dict()) if as_json else draws.text(whole))
        if plot:
            from foppl import plotting

            (remark if as_json else emit)(f"\n{plotting.plot(draws, whole=whole)}")
        warn(draws.warnings)
    finally:  # the draws outlast a failure to print, and Ctrl-C
        save(draws)


def load_model(
    model: "str | Graph",
    data: list[str] | None,
    given: list[str] | None = None,
    do: list[str] | None = None,
) -> "Graph":
    """The REPL runs these commands on a graph that it already has."""
    from foppl.compiling import load

    observed, fixed = assignments(given, "--given") or {}, assignments(do, "--do") or {}
    for name in observed.keys() & fixed.keys():
        raise OptionError(f"--given and --do both give `{name}`", hint="keep one of them")
    if isinstance(model, str):
        with room_to_work():
            model = load(model, data)
            gc.freeze()  # it lives as long as the command, so the collector need never scan it
    graph = model.do(fixed) if fixed else model
    return graph.condition(observed) if observed else graph


def destination(
    output: str | None,
    kind: "Kind",
    inputs: Iterable[object],
    force: bool,
    log_likelihood: bool = False,
) -> Callable[[Any], Path | None]:
    """A function that saves draws, and says where. A path that will not do is refused now."""
    if output is None:
        if log_likelihood:
            raise OptionError("--log-likelihood needs a file to go in", hint="add -o fit.nc")
        return lambda _: None
    from foppl.saving import check_destination, write_draws

    check_destination(Path(output), kind, inputs, log_likelihood, force)
    return partial(write_draws, path=Path(output), log_likelihood=log_likelihood, force=force)


def assignments(texts: list[str] | None, flag: str = "--init") -> dict[str, Any] | None:
    """NAME=VALUE, where the value is a FOPPL constant such as 2.5, true or [1 2]."""
    values = {}
    for text in texts or ():
        name, _, value = map(str.strip, text.rpartition("="))
        if name in values:
            raise OptionError(f"{flag} gives `{name}` twice", hint="keep one of them")
        try:
            values[name] = _constant(value)
        except FopplError as error:
            problem = f": {error.message}"
        else:
            problem = ""
        if problem or not name:
            hint = f'write one {flag} for each of mu=2.5, rain=true, sky=:wet and "z=[0 1 1]"'
            raise OptionError(f"`{text}` is not of the form NAME=VALUE{problem}", hint=hint)
    return values or None


def _constant(text: str) -> Any:
    from foppl.compiling import as_source, compile
    from foppl.grammar.reader import read
    from foppl.running import run

    if (count := len(read(as_source(text)))) != 1:
        raise FopplError(f"it gives {count} values")
    if compile(text).nodes:
        raise FopplError("the value must be a constant, with no `sample`, `observe` or `factor`")
    return run(text).value
