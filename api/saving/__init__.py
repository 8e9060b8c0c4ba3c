"""Saving draws as netCDF or CSV, and opening a saved fit again."""

import itertools
import os
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Literal

from foppl.files.writing import check_output, has_content, replacing
from foppl.grammar.errors import OptionError
from foppl.runtime.posterior.posterior import Fitted, Posterior
from foppl.runtime.simulation.simulation import Simulation
from foppl.runtime.storage.archiving import archive_of_fit, archive_of_simulation
from foppl.saving.csv_file import is_csv_of, write_csv
from foppl.saving.netcdf_file import is_netcdf_of, load_posterior, write_netcdf

FitOrPath = Fitted | str | os.PathLike[str]
Kind = Literal["posterior", "simulation"]
_TITLES = {"posterior": "a fit", "simulation": "a simulation"}


def check_destination(
    path: Path, kind: Kind, inputs: Iterable[object], log_likelihood: bool, force: bool
) -> None:
    if path.suffix.lower() not in (".nc", ".csv"):
        message = f"cannot tell a format from the name {path}"
        raise OptionError(message, hint="end it in .nc for ArviZ and `foppl simulate`, or in .csv")
    if log_likelihood and path.suffix.lower() != ".nc":
        raise OptionError("a CSV file has no room for log likelihoods", hint="save a .nc file")
    holds = is_csv_of if path.suffix.lower() == ".csv" else is_netcdf_of
    check_output(path, f"{_TITLES[kind]} saved by foppl", partial(holds, kind), inputs, force)


def save(
    draws: Posterior | Simulation,
    path: str | os.PathLike[str],
    *,
    log_likelihood: bool = False,
    force: bool = False,
) -> None:
    """Write a posterior or a simulation to a `.nc` or `.csv` file, whole or not at all.

    Without `force`, a fit replaces only a fit, and a simulation only a simulation. An interrupted
    fit replaces nothing: it is saved beside a file that is there, with a warning.
    """
    if not isinstance(draws, Posterior | Simulation):
        message = f"`save` needs a posterior or a simulation, but is given a {type(draws).__name__}"
        raise OptionError(message, hint="write foppl.save(foppl.infer(graph), path)")
    if log_likelihood and isinstance(draws, Simulation):
        raise OptionError("a simulation has no log likelihoods", hint="ask the posterior for them")
    written = write_draws(draws, Path(path), log_likelihood, force)
    if written != Path(path):
        warnings.warn(f"{path} is kept, and the interrupted fit is in {written}", stacklevel=2)


def write_draws(
    draws: Posterior | Simulation, path: Path, log_likelihood: bool, force: bool
) -> Path:
    """Save the draws, and give the path that they went to."""
    if isinstance(draws, Simulation):
        check_destination(path, "simulation", draws.inputs, log_likelihood, force)
    else:
        path = _unused_name(path) if draws.was_interrupted and has_content(path) else path
        check_destination(path, "posterior", draws.graph.inputs, log_likelihood, force)
    with replacing(path) as scratch:
        if path.suffix.lower() == ".csv":
            write_csv(draws, scratch)
        elif isinstance(draws, Posterior):
            write_netcdf(archive_of_fit(draws, log_likelihood), scratch)
        else:
            write_netcdf(archive_of_simulation(draws), scratch)
    return path


def _unused_name(path: Path) -> Path:
    serials = (f"-{n}" if n > 1 else "" for n in itertools.count(1))
    names = (path.with_stem(f"{path.stem}-interrupted{serial}") for serial in serials)
    return next(name for name in names if not os.path.lexists(name))


def opened(fit: FitOrPath, user: str) -> Fitted:
    """The fit, from its file if it is a path. `user` is the function to name in an error."""
    if isinstance(fit, str | os.PathLike):
        return load_posterior(fit)
    if not isinstance(fit, Fitted):
        message = f"`{user}` needs a fit or a path, but is given a {type(fit).__name__}"
        raise OptionError(message, hint="give what foppl.infer gave, or its .nc file")
    return fit
