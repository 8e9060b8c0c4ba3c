"""The commands that print or draw a model without fitting it."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from foppl.cli import options
from foppl.cli.options import Texts, load_model
from foppl.cli.printing import emit, warn
from foppl.grammar.errors import OptionError
from foppl.grammar.limits import SOURCE, room_to_work

if TYPE_CHECKING:
    from foppl.compiler.graph.graph import Graph
    from foppl.compiler.graph.values import Value

_FLAT_SIZE = SOURCE._replace(unit="bytes of source, once it is flat", hint="use --format json")
_SHORTEST_BINDING = len("      (factor 1)\n")  # without its name
_MAX_PICTURE_BYTES = 2**27


@click.command(epilog=options.ABOUT_MODEL, short_help="Print the graph.")
@options.model
@options.data
@click.option(
    "--format",
    type=click.Choice(["text", "foppl", "json", "daphne"]),
    default="text",
    help="text is for reading; foppl is a flat program; json can be opened again.",
)
@options.given
@options.do
def compile(model: str, data: Texts, format: str, given: Texts, do: Texts) -> None:
    """Print the graph: its vertices V, arcs A, links P, observations Y and result E."""
    if format == "daphne":
        subject = load_model(model, data, given, do) if given or do else model
        emit(_daphne_json(subject, data, is_graph=True))
        return
    graph = load_model(model, data, given, do)
    warn(graph.warnings)
    if format == "json":
        emit(json.dumps(graph.to_dict()))
    else:
        emit(_flat_program(graph) if format == "foppl" else str(graph))


@click.command(epilog=options.ABOUT_MODEL, short_help="Print the program in core forms.")
@options.model
@options.data
@click.option(
    "--format",
    type=click.Choice(["foppl", "daphne"]),
    default="foppl",
    help="daphne is the JSON that course code reads.",
)
def desugar(model: str, data: Texts, format: str) -> None:
    """Print the program in core forms, with loops of literal counts unrolled."""
    from foppl.compiler.export.desugared import write_program
    from foppl.compiling import load_program

    if format == "daphne":
        emit(_daphne_json(model, data, is_graph=False))
    else:
        emit(write_program(load_program(model, data)[0]))


def _flat_program(graph: "Graph") -> str:
    """Refused if it is too long to be compiled again."""
    from foppl.compiler.export.flat import as_program

    _FLAT_SIZE.check(sum(len(vertex.name) + _SHORTEST_BINDING for vertex in graph.nodes))
    text = as_program(graph)
    _FLAT_SIZE.check(len(f"{text}\n".encode(errors="replace")))
    return text


def _daphne_json(model: "str | Graph", data: Texts, is_graph: bool) -> str:
    from foppl.compiler.export.daphne.expansion import expanded
    from foppl.compiler.export.daphne.graph import as_daphne_graph
    from foppl.compiler.export.daphne.program import as_daphne_program
    from foppl.compiler.export.flat import foppl_source
    from foppl.compiler.frontend.roll import roll
    from foppl.compiler.frontend.scope import check_names, foreign_warnings
    from foppl.compiling import load_program
    from foppl.grammar.desugar import parse

    with room_to_work():
        values: Mapping[str, Value]
        if isinstance(model, str):
            program, values = load_program(model, data, is_for_a_reader=True)
        else:
            program, values = parse(foppl_source(model)), model.data
        check_names(program, values)
        warn(foreign_warnings(program))
        if is_graph and not program.foreign:
            warn(roll(program, values).warnings)  # and its errors, which a reader would not give
        write = as_daphne_graph if is_graph else as_daphne_program
        return json.dumps(write(expanded(program, values)))


@click.command(epilog=options.ABOUT_MODEL)
@options.model
@click.argument("names", nargs=-1, metavar="")  # the names after the first, in --only a b c
@options.data
@click.option(
    "-o",
    "--output",
    type=Path,
    metavar="FILE",
    help="A .svg, .png, .pdf or .dot file. Without it, SVG goes to a pipe.",
)
@options.force
@options.given
@options.do
@click.option("--unrolled", is_flag=True, help="Draw every vertex, with no plates.")
@click.option(
    "--only", metavar="NAME…", multiple=True, help="Draw only these, with their Markov blanket."
)
@click.option(
    "--style",
    type=click.Choice(["formulas", "names", "data"]),
    default="formulas",
    help="names has no formulas; data adds the data and the named values.",
)
def render(
    model: str,
    names: Texts,
    data: Texts,
    output: Path | None,
    force: bool,
    given: Texts,
    do: Texts,
    unrolled: bool,
    only: Texts,
    style: str,
) -> None:
    """Draw the graph."""
    from foppl.compiler import drawing
    from foppl.compiler.drawing.output.stamps import is_stamped, stamped
    from foppl.files.writing import beginning, check_output, replacing

    if names and not only:
        raise OptionError(f"unexpected argument `{names[0]}`", hint="name the output with -o FILE")
    format = output.suffix.lower().removeprefix(".") if output else "svg"
    if format not in drawing.FORMATS:
        endings = ", ".join(f".{known}" for known in drawing.FORMATS)
        raise OptionError(
            f"cannot tell what to write to {output}", hint=f"end its name with {endings}"
        )

    def is_ours(path: Path) -> bool:
        return is_stamped(beginning(path, _MAX_PICTURE_BYTES), format)

    if output:
        check_output(output, "a picture as foppl drew it", is_ours, [model, *data], force)
    elif sys.stdout.isatty():
        hint = "name a file for it: -o graph.svg, or .png or .pdf; `compile` prints it as text"
        raise OptionError("a terminal cannot show the picture", hint=hint)
    graph = load_model(model, data, given, do)
    warn(graph.warnings)
    only = [*only, *names]
    picture = drawing.render(graph, format, unrolled=unrolled, only=only, style=style)
    picture = stamped(picture, format)
    if output is None:
        emit(picture)
        return
    with replacing(output) as scratch:
        scratch.write_bytes(picture)
