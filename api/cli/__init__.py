"""The `foppl` command. Each command imports what it needs, so that the others start quickly."""

import os
import sys
from typing import Any

import click

from foppl.cli import compare, graphs, infer, repl, saved, simulate
from foppl.cli.options import HELP_OPTIONS
from foppl.grammar.errors import FopplError, OptionError

INTERRUPTED = 130  # the exit status after Ctrl-C


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in their order below, and not sorted

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # click would exit with 1
            ctx.exit(INTERRUPTED)


@click.group(
    "foppl",
    cls=_Commands,
    commands=[
        infer.infer,
        simulate.simulate,
        saved.report,
        saved.loo,
        compare.compare,
        graphs.compile,
        graphs.render,
        graphs.desugar,
        repl.repl,
    ],
    context_settings={"help_option_names": HELP_OPTIONS},
)
@click.version_option(package_name="foppl", message="foppl %(version)s", help="Print the version.")
def app() -> None:
    """Compile a FOPPL program to a graphical model, then print, draw or fit it."""


def main() -> None:
    # Chains are the threads here; a pool of BLAS threads would only take time to start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115
        is_read_back = name == "stdout" and not stream.isatty()
        stream.reconfigure(encoding="utf-8" if is_read_back else None, errors="backslashreplace")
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
