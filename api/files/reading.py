"""Reading users' text files."""

import os
import unicodedata
from pathlib import Path

from foppl.grammar import limits
from foppl.grammar.errors import FopplError, Source, Span

STANDARD_INPUT = "-"


def read_text(path: str | os.PathLike[str], max_bytes: int = -1) -> Source:
    piped = path == STANDARD_INPUT
    name = "<stdin>" if piped else os.fspath(path)
    try:
        with open(0 if piped else path, "rb", closefd=not piped) as file:
            content = file.read(max_bytes)
    except OSError as error:
        raise FopplError(f"cannot read {name}: {error.strerror}") from None
    try:
        return Source(name, unicodedata.normalize("NFC", content.decode("utf-8-sig")))
    except UnicodeDecodeError as error:
        shown = Source(name, error.object.decode(errors="replace"))
        at = len(error.object[: error.start].decode())
        hint = 'save it as plain text in the UTF-8 encoding; a spreadsheet calls that "CSV UTF-8"'
        raise FopplError("this file is not UTF-8 text", Span(shown, at, at + 1), hint) from None


def read_source(path: str | os.PathLike[str]) -> Source:
    ending = Path(path).suffix.lower()
    if ending == ".nc":
        hint = "a saved fit goes after --posterior, or to `foppl report` or `foppl loo`"
        raise FopplError(f"{path} is a netCDF file, not a model", hint=hint)
    if ending == ".json":  # a graph, which may be larger than any program
        return read_text(path)
    # A few bytes more than the limit, so that the reader sees when a file is past it.
    return read_text(path, limits.SOURCE.maximum + 4)


def paths_in(*sources: object) -> list[str]:
    """The absolute path of each file among these, or in lists of them."""
    items = (x for s in sources for x in (s if isinstance(s, list | tuple) else [s]))
    paths = (x for x in items if isinstance(x, str | os.PathLike) and x != STANDARD_INPUT)
    return list(map(os.path.abspath, paths))
