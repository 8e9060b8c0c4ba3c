"""Saving draws as netCDF or CSV, and opening a saved fit again."""

import csv
import io
import itertools
import os
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from foppl.files.writing import beginning, check_output, has_content, replacing
from foppl.grammar.errors import FopplError, OptionError
from foppl.runtime.posterior.names import labelled
from foppl.runtime.posterior.posterior import Fitted, Posterior
from foppl.runtime.simulation.simulation import Simulation
from foppl.runtime.storage.archive import FORMAT, Archive, storable
from foppl.runtime.storage.archiving import archive_of_fit, archive_of_simulation
from foppl.runtime.storage.saved import GROUPS, Arrays, SavedPosterior

_NUMBERS_AT_ONCE = 250_000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_SAVE_A_FIT = "save one with `foppl infer MODEL -o fit.nc`"
_UNREADABLE = (OSError, LookupError, ValueError, TypeError, RuntimeError)

FitOrPath = Fitted | str | os.PathLike[str]
Kind = Literal["posterior", "simulation"]
_TITLES = {"posterior": "a fit", "simulation": "a simulation"}
# Every reader of CSV sees the same two headings. Their quotes tell foppl which kind a file is.
_CSV_STARTS = {"posterior": '".chain",".draw"', "simulation": '".chain",.draw'}


def check_destination(
    path: Path, kind: Kind, inputs: Iterable[object], log_likelihood: bool, force: bool
) -> None:
    if path.suffix.lower() not in (".nc", ".csv"):
        message = f"cannot tell a format from the name {path}"
        raise OptionError(message, hint="end it in .nc for ArviZ and `foppl simulate`, or in .csv")
    if log_likelihood and path.suffix.lower() != ".nc":
        raise OptionError("a CSV file has no room for log likelihoods", hint="save a .nc file")
    check_output(path, f"{_TITLES[kind]} saved by foppl", partial(_holds, kind), inputs, force)


def _holds(kind: Kind, path: Path) -> bool:
    if path.suffix.lower() == ".csv":
        return beginning(path).startswith(_CSV_STARTS[kind].encode())
    import h5netcdf

    try:
        with path.open("rb") as stream, h5netcdf.File(stream, "r") as file:
            return bool(file.attrs["foppl_kind"] == kind)
    except _UNREADABLE:
        return False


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
    """The file that they went to."""
    if isinstance(draws, Simulation):
        check_destination(path, "simulation", draws.inputs, log_likelihood, force)
    else:
        path = _unused_name(path) if _was_interrupted(draws) and has_content(path) else path
        check_destination(path, "posterior", draws.graph.inputs, log_likelihood, force)
    with replacing(path) as scratch:
        if path.suffix.lower() == ".csv":
            _write_csv(draws, scratch)
        elif isinstance(draws, Posterior):
            _write_netcdf(archive_of_fit(draws, log_likelihood), scratch)
        else:
            _write_netcdf(archive_of_simulation(draws), scratch)
    return path


def _was_interrupted(posterior: Posterior) -> bool:
    return any(warning.startswith("the fit was interrupted") for warning in posterior.warnings)


def _unused_name(path: Path) -> Path:
    serials = (f"-{n}" if n > 1 else "" for n in itertools.count(1))
    names = (path.with_stem(f"{path.stem}-interrupted{serial}") for serial in serials)
    return next(name for name in names if not os.path.lexists(name))


def _write_csv(draws: Posterior | Simulation, path: Path) -> None:
    names: list[str] = []
    repeats = draws.repeats()
    for own, labels in (
        (draws.latent_names, draws.site_labels),
        (draws.result_names, draws.result_labels),
    ):
        names += map(labelled(own, labels).get, own, own)
    rows = [row for row in range(len(names)) if row not in repeats]
    header: dict[str, None] = {".chain": None, ".draw": None}
    for name in map(names.__getitem__, rows):
        name = storable(f"'{name}" if name.lstrip(" ").startswith(_FORMULA_STARTS) else name)
        while name in header:
            name += "_result"
        header[name] = None
    step = _NUMBERS_AT_ONCE // len(header) + 1
    with open(path, "w", encoding="utf-8", newline="") as file:
        # Quoted, so that a spreadsheet that splits at semicolons finds no formula inside a name.
        file.write(_CSV_STARTS["posterior" if isinstance(draws, Posterior) else "simulation"])
        file.write("," if rows else "")
        csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(list(header)[2:])
        chosen, count = np.array(rows, int), draws.chains * draws.draws
        for start in range(0, count, step):
            table = draws.pooled(np.arange(start, min(start + step, count)), chosen)
            for number, line in enumerate(_lines(table), start):
                chain, draw = divmod(number, draws.draws)
                file.write(f"{chain},{draw}{',' if line else ''}{line}\n")


def _lines(table: np.ndarray) -> list[str]:
    """orjson spells doubles exactly, and ten times as fast as `repr`; but NaN and Inf as null."""
    import orjson

    text = orjson.dumps(np.ascontiguousarray(table), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    text = text.replace("null", "%r") % tuple(table[~np.isfinite(table)].tolist())
    return text[2:-2].split("],[")


def _write_netcdf(archive: Archive, path: Path) -> None:
    import h5netcdf

    stream = io.BytesIO()  # HDF5 crashes at exit if one of its writes has met a full disk
    with h5netcdf.File(stream, "w") as file:
        file.attrs.update(archive.attrs)
        for name, group in archive.groups.items():
            stored = file.create_group(name)
            stored.attrs.update(archive.group_attrs)
            arrays = {dim: ((dim,), ticks) for dim, ticks in group.coords.items()} | group.variables
            sizes = (zip(dims, values.shape, strict=True) for dims, values in arrays.values())
            stored.dimensions = dict(itertools.chain.from_iterable(sizes))
            for key, (dims, values) in arrays.items():
                _write_variable(stored, key, dims, values)
    path.write_bytes(stream.getbuffer())


def _write_variable(group: Any, name: str, dims: tuple[str, ...], values: np.ndarray) -> None:
    if values.dtype == bool:  # netCDF has none; this is how xarray marks them
        group.create_variable(name, dims, data=values.astype(np.int8)).attrs["dtype"] = "bool"
    else:
        kind = np.dtype(object, metadata={"vlen": str}) if values.dtype == object else values.dtype
        group.create_variable(name, dims, kind, data=values)


def _arrays(file: Any, group: str) -> dict[str, np.ndarray]:
    variables = file[group].variables if group in file.groups else {}
    return {name: variable[...] for name, variable in variables.items()}


def opened(fit: FitOrPath, user: str) -> Fitted:
    if isinstance(fit, str | os.PathLike):
        return load_posterior(fit)
    if not isinstance(fit, Fitted):
        message = f"`{user}` needs a fit or a path, but is given a {type(fit).__name__}"
        raise OptionError(message, hint="give what foppl.infer gave, or its .nc file")
    return fit


def load_posterior(path: str | os.PathLike[str]) -> SavedPosterior:
    """Open the `.nc` file of a fit."""
    attrs, groups = read_groups(path, GROUPS)
    try:
        return SavedPosterior(attrs, groups, os.path.abspath(path))
    except _UNREADABLE:
        raise _damaged(path) from None


def _damaged(path: str | os.PathLike[str]) -> FopplError:
    message = f"{os.fspath(path)} is not the .nc file of a fit by foppl, or is damaged"
    return FopplError(message, hint=_SAVE_A_FIT)


def read_groups(
    path: str | os.PathLike[str], names: Iterable[str]
) -> tuple[dict[str, Any], dict[str, Arrays]]:
    """The attributes of a fit's file, and some groups. One that it lacks is empty."""
    import h5netcdf

    name = os.fspath(path)
    try:
        stream = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise FopplError(f"cannot read {name}: {error.strerror}") from None
    try:
        with stream, h5netcdf.File(stream, "r") as file:
            if file.attrs["foppl_format"] > FORMAT:
                message = f"{name} is in format {file.attrs['foppl_format']}, from a later release"
                raise FopplError(message, hint="upgrade foppl")
            if file.attrs["foppl_kind"] != "posterior":
                raise FopplError(f"{name} holds a simulation, not a fit", hint=_SAVE_A_FIT)
            return dict(file.attrs), {group: _arrays(file, group) for group in names}
    except _UNREADABLE:
        raise _damaged(path) from None
