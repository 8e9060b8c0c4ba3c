"""The compiled routines: from the user's cache, or built and put there."""

import contextlib
import ctypes
import hashlib
import importlib
import marshal
import os
import sys
import threading
from collections.abc import Callable, Collection
from functools import cache, partial
from pathlib import Path
from typing import Any

import llvmlite
import numpy as np
import platformdirs

from foppl.runtime.jit import llvm
from foppl.runtime.jit.sources import routine_modules, source_digest
from foppl.runtime.jit.structs import ROUTINES

Signatures = dict[str, list[str]]  # the types of a routine's parameters, then of its result

_C_TYPES: dict[str, Any] = {"float": ctypes.c_double, "word": ctypes.c_int64, "void": None}
_lock = threading.Lock()


class Library:
    def __init__(self, signatures: Signatures, objects: list[bytes]) -> None:
        self._code = llvm.LoadedCode(objects, {})
        self.address = self._code.address
        self._functions = {}
        for name, kinds in signatures.items():
            *parameters, result = (_C_TYPES[kind] for kind in kinds)
            self._functions[name] = ctypes.CFUNCTYPE(result, *parameters)(self.address(name))

    def call(self, name: str, words: list[Any]) -> Any:
        return self._functions[name](*words)

    def bound(self, name: str, *words: int) -> Callable[[], Any]:
        return partial(self._functions[name], *map(ctypes.c_int64, words))


@cache
def routines() -> Collection[str]:
    """The names of all the routines, without building them."""
    cached = _read_cache()
    return (cached[0] if cached else _register()).keys()


def library() -> Library:
    with _lock:
        return _load()


@cache
def _load() -> Library:
    if cached := _read_cache():
        return Library(*cached)
    from foppl.runtime.jit import compilers

    message = "foppl: compiling its samplers for this computer. That takes a few seconds, once."
    print(message, file=sys.stderr, flush=True)
    signatures = _register()
    objects = compilers.build()
    with contextlib.suppress(OSError):  # without a cache, the next run only builds them again
        _write_cache(marshal.dumps((signatures, objects)))
    return Library(signatures, objects)


def _register() -> Signatures:
    """Importing a module registers its routines."""
    for module in routine_modules():
        importlib.import_module(module)
    kinds = {float: "float", None: "void"}
    return {
        name: [kinds.get(kind, "word") for kind in function.__annotations__.values()]
        for name, function in ROUTINES.items()
    }


def _read_cache() -> tuple[Signatures, list[bytes]] | None:
    with contextlib.suppress(OSError):
        stored = _cache_path().read_bytes()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            signatures, objects = marshal.loads(stored[32:])
            return signatures, objects
    return None


def _write_cache(content: bytes) -> None:
    path = _cache_path()
    path.parent.mkdir(parents=True, exist_ok=True)
    # On Windows, `tempfile` goes on trying names in a folder that it may not write to.
    scratch = path.with_suffix(f".{os.urandom(4).hex()}.part")
    try:
        scratch.write_bytes(hashlib.sha256(content).digest() + content)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _cache_path() -> Path:
    """Named by all that the code depends on, so that stale code is never found."""
    versions = (sys.implementation.cache_tag, llvmlite.__version__, np.__version__)
    facts = (source_digest(), versions, sys.platform, llvm.processor())
    digest = hashlib.sha256(repr(facts).encode())
    folder = os.environ.get("FOPPL_CACHE_DIR") or platformdirs.user_cache_dir("foppl")
    return Path(folder, f"routines-{digest.hexdigest()[:24]}.bin")
