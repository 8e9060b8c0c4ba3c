"""Reading users' text files, and writing files whole or not at all."""

import os
import secrets
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from foppl.grammar import limits
from foppl.grammar.errors import FopplError, OptionError, Source, Span

STANDARD_INPUT = "-"


def read_text(path: str | os.PathLike[str], most_bytes: int = -1) -> Source:
    piped = path == STANDARD_INPUT
    name = "<stdin>" if piped else os.fspath(path)
    try:
        with open(0 if piped else path, "rb", closefd=not piped) as file:
            content = file.read(most_bytes)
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
    if Path(path).suffix.lower() == ".json":  # a graph, which may be larger than any program
        return read_text(path)
    # A few bytes more than the limit, so that the reader sees when a file is past it.
    return read_text(path, limits.SOURCE.most + 4)


def check_writable(path: Path) -> None:
    """Refuse a path before the work that would fill it."""
    try:
        if path.exists() and not path.is_file():
            raise FopplError(f"cannot write {path}: it is a folder or a device", hint="name a file")
        if path.exists():
            path.open("ab").close()
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise FopplError(f"cannot write {path}: {error.strerror}") from None


def paths_in(*sources: object) -> list[str]:
    """The files among these, or in lists of them, by names that outlast a change of folder."""
    items = (x for s in sources for x in (s if isinstance(s, list | tuple) else [s]))
    paths = (x for x in items if isinstance(x, str | os.PathLike) and x != STANDARD_INPUT)
    return list(map(os.path.abspath, paths))


def check_not_input(output: str | Path | None, inputs: Iterable[object]) -> None:
    """Under any of its names. Whatever in `inputs` is no path is passed over."""
    for path in inputs:
        if output is not None and isinstance(path, str):
            with suppress(OSError):
                if os.path.samestat(
                    os.stat(output), os.stat(0 if path == STANDARD_INPUT else path)
                ):
                    message = f"{output} is an input, and writing would replace it"
                    raise OptionError(message, hint="use another name")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file to write, which takes the place of `path` only when the block ends well."""
    target = path.resolve()
    scratch = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        scratch.touch()
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise FopplError(f"cannot write {path}: {error.strerror}") from None
    finally:
        if os.path.lexists(scratch):
            scratch.unlink()
