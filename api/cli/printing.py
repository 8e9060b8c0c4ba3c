"""How the commands print: results on standard output, and all else on standard error."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TextIO

from foppl.grammar.errors import FopplError, printable

if TYPE_CHECKING:
    from foppl.runtime.posterior.posterior import Posterior
    from foppl.runtime.simulation.simulation import Simulation


def emit(result: str | bytes) -> None:
    """Print a result. It is no error if the reader leaves early, as `head` does."""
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
    """Print on standard error. If nobody can read that, the work still goes on."""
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
