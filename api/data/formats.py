"""Telling a data file's format, and naming the formats that are not read."""

import re
from os import PathLike, fspath
from pathlib import PurePath

from foppl.grammar.errors import FopplError, Source

_IN_PYTHON = "save it as CSV, or in Python give data=pandas.{}(path)"
_IN_R = "in R, save a frame with write.csv, or a list with cmdstanr::write_stan_json"
_UNPACK = "unpack it, and give the CSV or JSON file that it holds"
_OTHER_FORMATS = {
    ".xlsx .xlsm .xls": ("an Excel workbook", _IN_PYTHON.format("read_excel")),
    ".ods": ("an OpenDocument spreadsheet", _IN_PYTHON.format("read_excel")),
    ".numbers": ("a Numbers spreadsheet", "export it as CSV"),
    ".parquet .pq": ("a Parquet file", _IN_PYTHON.format("read_parquet")),
    ".feather .arrow": ("an Arrow file", _IN_PYTHON.format("read_feather")),
    ".dta": ("a Stata file", _IN_PYTHON.format("read_stata")),
    ".sav": ("an SPSS file", _IN_PYTHON.format("read_spss")),
    ".sas7bdat .xpt": ("a SAS file", _IN_PYTHON.format("read_sas")),
    ".rds .rda .rdata": ("an R data file", _IN_R),
    ".npy .npz": ("a NumPy file", "in Python, give what numpy.load gives, under its names"),
    ".nc": ("a netCDF file", "to predict from a saved fit, give it to simulate --posterior"),
    ".gz .tgz": ("compressed with gzip", _UNPACK),
    ".bz2 .xz .zst .7z": ("a compressed file", _UNPACK),
    ".zip": ("a zip archive", _UNPACK),
}
_R_DUMP = re.compile(r"""\s*(#.*\n\s*)*+(["'`]?[\w.]+["'`]?\s*<-|list\s*\(\s*"?[\w.]+"?\s*=)""")


def is_json(source: Source) -> bool:
    """Whether a file is JSON, by its ending or else by its first character."""
    ending = PurePath(source.name).suffix.lower()
    if ending in (".json", ".csv", ".tsv"):
        return ending == ".json"
    return bool(re.match(r"\s*[\[{]", source.text))


def check_not_r_dump(source: Source) -> None:
    if _R_DUMP.match(source.text):
        raise _not_read(source.name, "an R dump", _IN_R)


def other_format(path: str | PathLike[str]) -> FopplError | None:
    """The error for a file that could not be read, if its ending says why."""
    for endings, (kind, hint) in _OTHER_FORMATS.items():
        if PurePath(path).suffix.lower() in endings.split():
            return _not_read(fspath(path), kind, hint)
    return None


def _not_read(name: str, kind: str, hint: str) -> FopplError:
    return FopplError(f"{name} is {kind}, but a data file must be a text table or JSON", hint=hint)
