"""Writing and reading the netCDF files that ArviZ opens."""

import io
import itertools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from foppl.grammar.errors import FopplError
from foppl.runtime.storage.archive import FORMAT, Archive
from foppl.runtime.storage.saved import GROUPS, Arrays, SavedPosterior

_SAVE_A_FIT = "save one with `foppl infer MODEL -o fit.nc`"
_UNREADABLE = (OSError, LookupError, ValueError, TypeError, RuntimeError)


def is_netcdf_of(kind: str, path: Path) -> bool:
    import h5netcdf

    try:
        with path.open("rb") as stream, h5netcdf.File(stream, "r") as file:
            return bool(file.attrs["foppl_kind"] == kind)
    except _UNREADABLE:
        return False


def write_netcdf(archive: Archive, path: Path) -> None:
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
    """The attributes of a fit's file, and the named groups. A group that it lacks is empty."""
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


def _arrays(file: Any, group: str) -> dict[str, np.ndarray]:
    variables = file[group].variables if group in file.groups else {}
    return {name: variable[...] for name, variable in variables.items()}
