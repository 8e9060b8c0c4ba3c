"""The `foppl` command. Each command imports what it needs, so that the others start quickly."""

import json
import os
import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from foppl.grammar.errors import FopplError, OptionError, printable

if TYPE_CHECKING:
    from foppl.compiler.graph import Graph

app = typer.Typer(
    help="Compile a FOPPL program to a graphical model, then print, draw or fit it.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _option(help: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A .foppl file, or - for standard input.")
]
DataFiles = Annotated[
    list[str] | None, _option("A JSON object of named data. Repeatable.", "--data", metavar="FILE")
]


class GraphFormat(StrEnum):
    TEXT = "text"
    FOPPL = "foppl"
    JSON = "json"


class CoreFormat(StrEnum):
    FOPPL = "foppl"


def _emit(result: str | bytes) -> None:
    """A reader that leaves early, as `head` does, is no fault."""
    try:
        if isinstance(result, bytes):
            sys.stdout.buffer.write(result)
        else:
            print(result.rstrip("\n"))
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python retries at exit
        if not isinstance(error, BrokenPipeError):
            raise FopplError(f"cannot write the output: {error.strerror}") from None


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)


def _load(model: str, data: list[str] | None) -> "Graph":
    from foppl.compiling import load

    return load(model, data)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        _emit(f"foppl {version('foppl')}")
        raise typer.Exit


@app.callback()
def _top(
    _: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass


@app.command()
def compile(
    model: Model,
    data: DataFiles = None,
    format: Annotated[
        GraphFormat, typer.Option(help="text is for reading; foppl is a flat program.")
    ] = GraphFormat.TEXT,
) -> None:
    """Print the graph: its vertices V, arcs A, links P, observations Y and result E."""
    from foppl.compiler.export.flat import as_program

    graph = _load(model, data)
    _warn(graph.warnings)
    if format is GraphFormat.JSON:
        _emit(json.dumps(graph.to_dict()))
    else:
        _emit(as_program(graph) if format is GraphFormat.FOPPL else str(graph))


@app.command()
def desugar(
    model: Model,
    data: DataFiles = None,
    format: Annotated[CoreFormat, typer.Option(help="The notation.")] = CoreFormat.FOPPL,
) -> None:
    """Print the program in core forms, with loops of literal counts unrolled."""
    from foppl.compiler.export.desugared import write_program
    from foppl.data import bind_data
    from foppl.files import read_source
    from foppl.grammar.desugar import parse
    from foppl.grammar.limits import room_to_work

    with room_to_work():
        bind_data(data)  # the core forms need none, but a bad file is still an error
        _emit(write_program(parse(read_source(model))))


@app.command()
def render(
    model: Model,
    names: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    data: DataFiles = None,
    output: Annotated[
        Path | None,
        _option(
            "A .svg, .png, .pdf or .dot file. Without it, SVG is printed.",
            "-o",
            "--output",
            metavar="FILE",
        ),
    ] = None,
    unrolled: Annotated[bool, _option("Draw every vertex, with no plates.", "--unrolled")] = False,
    only: Annotated[
        list[str] | None, _option("Draw only these, with their Markov blanket.", metavar="NAME…")
    ] = None,
) -> None:
    """Draw the graph."""
    from foppl.compiler import drawing
    from foppl.files import replacing

    if names and not only:
        raise OptionError(f"unexpected argument `{names[0]}`", hint="name the output with -o FILE")
    format = output.suffix.lower().removeprefix(".") if output else "svg"
    if format not in drawing.FORMATS:
        endings = ", ".join(f".{known}" for known in drawing.FORMATS)
        raise OptionError(
            f"cannot tell what to write to {output}", hint=f"end its name with {endings}"
        )
    graph = _load(model, data)
    _warn(graph.warnings)
    picture = drawing.render(graph, format, unrolled=unrolled, only=[*(only or ()), *(names or ())])
    if output is None:
        _emit(picture)
        return
    with replacing(output) as scratch:
        scratch.write_bytes(picture)


def _assignments(texts: list[str] | None) -> dict[str, Any] | None:
    """NAME=VALUE, where the value is a FOPPL constant such as 2.5, true or [1 2]."""
    from foppl.fitting import run

    values = {}
    for text in texts or ():
        name, _, value = text.rpartition("=")
        try:
            values[name.strip()] = run(value).value
        except FopplError:
            name = ""
        if not name:
            hint = 'write --init mu=2.5, or --init "z=[0 1 1]"'
            raise OptionError(f"`{text}` is not of the form NAME=VALUE", hint=hint)
    return values or None


@app.command()
def infer(
    model: Model,
    data: DataFiles = None,
    engine: Annotated[
        str,
        _option(
            "auto (default), nuts, hmc, gibbs, metropolis, lw, vi, exact, trace-lw or trace-mh.",
            metavar="E",
        ),
    ] = "auto",
    draws: Annotated[
        int | None,
        _option("Draws a chain (1000), or in all under an engine without chains.", metavar="N"),
    ] = None,
    warmup: Annotated[
        int | None, _option("Warm-up draws a chain (at most 1000).", metavar="N")
    ] = None,
    chains: Annotated[int | None, _option("Chains (4).", metavar="N")] = None,
    jobs: Annotated[int | None, _option("Threads (one a core).", metavar="N")] = None,
    seed: Annotated[int | None, _option("One seed gives the same draws.", metavar="N")] = None,
    as_json: Annotated[bool, _option("Print the summary as JSON.", "--json")] = False,
    explain: Annotated[bool, _option("List the rewrites that were applied.", "--explain")] = False,
    whole: Annotated[bool, _option("Print every row of a long summary.", "--all")] = False,
    init: Annotated[
        list[str] | None, _option("Where a latent starts. Repeatable.", metavar="NAME=VALUE")
    ] = None,
    target_accept: Annotated[
        float | None, _option("The acceptance rate to tune for (nuts, hmc: 0.8).", metavar="P")
    ] = None,
    max_depth: Annotated[
        int | None, _option("Doublings of a trajectory (nuts: 10).", metavar="N")
    ] = None,
    step_size: Annotated[
        float | None, _option("A fixed step, with no adaptation (nuts, hmc).", metavar="X")
    ] = None,
    leapfrog_steps: Annotated[
        int | None, _option("Steps of an average path (hmc).", metavar="N")
    ] = None,
    proposal: Annotated[
        str | None, _option("tuned, or prior for Metropolis within Gibbs (gibbs).", metavar="KIND")
    ] = None,
    proposal_scale: Annotated[
        float | None, _option("A fixed size of move (gibbs, metropolis).", metavar="X")
    ] = None,
) -> None:
    """Fit the model, and print a summary of its posterior."""
    from foppl import fitting

    starts = _assignments(init)
    posterior = fitting.infer(
        _load(model, data),
        engine,
        draws=draws,
        warmup=warmup,
        chains=chains,
        jobs=jobs,
        seed=seed,
        init=starts,
        target_accept=target_accept,
        max_depth=max_depth,
        step_size=step_size,
        leapfrog_steps=leapfrog_steps,
        proposal=proposal,
        proposal_scale=proposal_scale,
    )
    if posterior.reason:
        print(printable(f"auto chose {posterior.engine}: {posterior.reason}"), file=sys.stderr)
    for step in posterior.explanation if explain else ():
        print(f"- {printable(step)}", file=sys.stderr)
    _emit(json.dumps(posterior.to_dict()) if as_json else posterior.text(whole))
    _warn(posterior.warnings)


def main() -> None:
    # Chains are the threads here; a pool of BLAS threads would only take time to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115
        stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)
    try:
        app()
    except FopplError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, OptionError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
    except MemoryError:
        sys.exit("error: there is not enough memory for this model")
    except OSError as error:
        sys.exit(f"error: {error.strerror or error}")
