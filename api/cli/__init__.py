"""The `foppl` command. Each command imports what it needs, so that the others start quickly."""

import os
import sys
from typing import Annotated

import typer

from foppl.cli import compare, graphs, infer, repl, saved, simulate
from foppl.cli.shared import INTERRUPTED, emit
from foppl.grammar.errors import FopplError, OptionError

app = typer.Typer(
    help="Compile a FOPPL program to a graphical model, then print, draw or fit it.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    infer.infer,
    simulate.simulate,
    saved.report,
    saved.loo,
    compare.compare,
    graphs.compile,
    graphs.render,
    graphs.desugar,
    repl.repl,
):
    app.command()(_command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        emit(f"foppl {version('foppl')}")
        raise typer.Exit


@app.callback()
def _top(
    _: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    pass


def main() -> None:
    # Chains are the threads here; a pool of BLAS threads would only take time to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115
        stream.reconfigure(errors="backslashreplace")
        if name == "stdout" and not stream.isatty():  # it may be read back, which takes UTF-8
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        setattr(sys, name, stream)
    try:
        app()
    except FopplError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, OptionError) else 1)
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            raise KeyboardInterrupt from None
        raise
    except MemoryError:
        sys.exit("error: there is not enough memory for this model")
    except OSError as error:
        sys.exit(f"error: {error.strerror or error}")
