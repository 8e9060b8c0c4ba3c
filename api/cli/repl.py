"""The command that opens a prompt."""

import sys

import click

from foppl.cli import options
from foppl.cli.options import Texts


@click.command(epilog="MODEL is a .foppl file to start from.")
@click.argument("model", required=False)
@options.data
def repl(model: str | None, data: Texts) -> None:
    """Define, inspect, fit and plot at a prompt. Its `demo` gives a tour."""
    from foppl.repl.loop import converse

    sys.exit(converse(model, list(data)))
