"""The commands that print or draw a model without fitting it."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from foppl.cli.shared import DataFiles, Model, emit, load_model, option, warn
from foppl.grammar.errors import OptionError


class GraphFormat(StrEnum):
    TEXT = "text"
    FOPPL = "foppl"
    JSON = "json"


class CoreFormat(StrEnum):
    FOPPL = "foppl"


def compile(
    model: Model,
    data: DataFiles = None,
    format: Annotated[
        GraphFormat, typer.Option(help="text is for reading; foppl is a flat program.")
    ] = GraphFormat.TEXT,
) -> None:
    """Print the graph: its vertices V, arcs A, links P, observations Y and result E."""
    from foppl.compiler.export.flat import as_program

    graph = load_model(model, data)
    warn(graph.warnings)
    if format is GraphFormat.JSON:
        emit(json.dumps(graph.to_dict()))
    else:
        emit(as_program(graph) if format is GraphFormat.FOPPL else str(graph))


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
        program = parse(read_source(model))
        bind_data(data, program)  # the core forms need none, but a bad file is still an error
        emit(write_program(program))


def render(
    model: Model,
    names: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    data: DataFiles = None,
    output: Annotated[
        Path | None,
        option(
            "A .svg, .png, .pdf or .dot file. Without it, SVG is printed.",
            "-o",
            "--output",
            metavar="FILE",
        ),
    ] = None,
    unrolled: Annotated[bool, option("Draw every vertex, with no plates.", "--unrolled")] = False,
    only: Annotated[
        list[str] | None, option("Draw only these, with their Markov blanket.", metavar="NAME…")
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
    graph = load_model(model, data)
    warn(graph.warnings)
    picture = drawing.render(graph, format, unrolled=unrolled, only=[*(only or ()), *(names or ())])
    if output is None:
        emit(picture)
        return
    with replacing(output) as scratch:
        scratch.write_bytes(picture)
