"""Writing files whole or not at all, and over nothing that the user would miss."""

import os
import secrets
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from foppl.files.reading import STANDARD_INPUT
from foppl.grammar.errors import FopplError, OptionError


def check_output(
    path: Path, kind: str, is_kind: Callable[[Path], bool], inputs: Iterable[object], force: bool
) -> None:
    """Refuse a path that cannot be written, or holds another kind of file, before any work."""
    check_not_input(path, inputs)
    with _writing(path):
        if path.exists() and not path.is_file():
            raise FopplError(f"cannot write {path}: it is a folder or a device", hint="name a file")
        if path.exists():
            path.open("ab").close()
        with _scratch(path.resolve()):
            pass
        if has_content(path) and not (force or is_kind(path)):
            hint = "use another name, or replace it with --force (force=True in Python)"
            raise OptionError(f"{path} exists, and is not {kind}", hint=hint)


def check_not_input(output: str | Path | None, inputs: Iterable[object]) -> None:
    """Refuse to write over an input, under any of its names. Only strings count as inputs."""
    for path in inputs:
        if output is not None and isinstance(path, str):
            with suppress(OSError):
                if os.path.samestat(
                    os.stat(output), os.stat(0 if path == STANDARD_INPUT else path)
                ):
                    message = f"{output} is an input, and writing would replace it"
                    raise OptionError(message, hint="use another name")


def has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def beginning(path: Path, size: int = 4096) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file to write, which takes the place of `path` only when the block ends well."""
    target = path.resolve()
    with _writing(path), _scratch(target) as scratch:
        if target.exists():  # before the writing, so that a private file is never open to others
            _copy_permissions(target.stat(), scratch)
        yield scratch
        scratch.replace(target)


def _copy_permissions(old: os.stat_result, new: Path) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # only root can give a file away
            os.chown(new, -1, old.st_gid)
            os.chown(new, old.st_uid, -1)
    with suppress(PermissionError):  # some file systems have no modes
        new.chmod(stat.S_IMODE(old.st_mode))


@contextmanager
def _scratch(target: Path) -> Iterator[Path]:
    """An empty file beside the target. `tempfile` can hang on Windows in a read-only folder."""
    scratch = target.with_name(f".foppl-{secrets.token_hex(8)}.part")
    try:
        scratch.touch(exist_ok=False)
        yield scratch
    finally:
        if os.path.lexists(scratch):
            scratch.unlink()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FopplError(f"cannot write {path}: {error.strerror}") from None
