"""The command that opens a prompt."""

from typing import Annotated

import typer

from foppl.cli.shared import DataFiles


def repl(
    model: Annotated[
        str | None, typer.Argument(metavar="[MODEL]", help="A .foppl file to start from.")
    ] = None,
    data: DataFiles = None,
) -> None:
    """Define, inspect, fit and plot at a prompt. Its `demo` gives a tour."""
    from foppl.repl.loop import converse

    raise typer.Exit(converse(model, data or []))
