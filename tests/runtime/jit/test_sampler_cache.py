"""The samplers are built once, and a cache that is broken costs only time."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import foppl
from foppl.grammar.errors import FopplError
from foppl.runtime.jit import compilers, library, sources

FIRST_RUN = "compiling its samplers"
SOURCE = "(sample (gamma 2 1))"


def python(*args, cwd=None, **variables):
    command, environment = [sys.executable, *args], os.environ | variables
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def object_code():
    library.library()
    return library._read_cache()[1]


@pytest.fixture
def builds(object_code, monkeypatch, tmp_path):
    """Loads, and tells whether it had to build. The build itself is skipped."""
    monkeypatch.setenv("FOPPL_CACHE_DIR", str(tmp_path / "cache"))

    def load():
        calls = []
        monkeypatch.setattr(compilers, "build", lambda: calls.append(1) or object_code)
        assert library._load.__wrapped__().address("fill_uniform")
        return bool(calls)

    return load


def test_only_the_first_run_builds_the_samplers_whatever_else_python_finds(tmp_path):
    """One test, since a build takes seconds."""
    site = tmp_path / "site"
    (site / "noise-1.dist-info").mkdir(parents=True)
    noise = "import atexit; print('hello'); atexit.register(print, 'goodbye')"
    (site / "sitecustomize.py").write_text(noise)
    fit = f"print(foppl.infer(foppl.compile({SOURCE!r}), seed=1, draws=50).to_dict()['result'])"
    for name in ("coverage", "yaml", "scipy"):  # numba imports these if it can
        (tmp_path / f"{name}.py").write_text(
            "import foppl, sys\n"
            "open('runs', 'a').write('x')\n"
            "if __name__ != '__main__': sys.exit(1)\n" + fit
        )
    variables = {"PYTHONPATH": str(site), "FOPPL_CACHE_DIR": str(tmp_path / "new" / "cache")}
    first, second = (python("coverage.py", cwd=tmp_path, **variables) for _ in range(2))
    assert FIRST_RUN in first.stderr
    assert FIRST_RUN not in second.stderr
    assert first.stdout == second.stdout
    assert "hello" in first.stdout
    assert (tmp_path / "runs").read_text() == "xx"


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda stored: stored[:5000],
        lambda stored: stored[:99] + b"??" + stored[101:],
    ],
    ids=["empty", "cut short", "overwritten"],
)
def test_a_corrupt_cache_is_built_again(builds, tmp_path, damage):
    assert builds()
    [stored] = (tmp_path / "cache").iterdir()
    stored.write_bytes(damage(stored.read_bytes()))
    assert builds()
    assert not builds()


def test_a_cache_that_cannot_be_written_is_done_without(builds, tmp_path):
    (tmp_path / "cache").touch()  # a file in the folder's place stops even root
    assert builds()
    assert builds()


def test_a_read_only_cache_is_used(builds, tmp_path):
    assert builds()
    (tmp_path / "cache").chmod(0o555)
    assert not builds()


def test_code_for_another_processor_is_not_used(monkeypatch):
    here = library._cache_path()
    monkeypatch.setattr(library.llvm, "processor", lambda: ("another", ""))
    assert library._cache_path() != here


def test_a_broken_numba_is_an_error_with_its_cause(tmp_path, monkeypatch):
    (tmp_path / "numba.py").write_text("raise ImportError('Numba needs another NumPy')")
    (tmp_path / "numba-1.dist-info").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(FopplError, match=r"could not be compiled.*another NumPy"):
        compilers.build()


def test_a_cached_library_imports_no_module_of_routines(object_code):
    load = "import sys, foppl.runtime.jit.library as l; l.library(); l.routines()"
    loaded = python("-c", f"{load}; print(*sys.modules)").stdout.split()
    assert not {"numba", *sources.routine_modules()} & set(loaded)


def test_the_key_follows_what_the_routines_import_and_nothing_else(tmp_path):
    copy = tmp_path / "foppl"
    shutil.copytree(foppl.__path__[0], copy, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("grammar", "compiler", "runtime"):
        folder = Path(sources._location(f"foppl.{name}"))
        shutil.copytree(folder, copy / name, dirs_exist_ok=True)

    def key_after(name, text):
        with open(copy / name, "a", encoding="utf-8") as file:
            file.write(text)
        show = "from foppl.runtime.jit.sources import *; print(source_digest(), *routine_modules())"
        return python("-B", "-c", show, cwd=tmp_path).stdout.split()

    start = key_after("runtime/limits.py", "from foppl.compiler import (\n    base,\n)\n")
    assert start[0] == sources.source_digest()
    assert key_after("compiler/base.py", "LIMIT = 1\n") == start
    assert key_after("plotting/chart.py", "# an edit\n") == start
    new = "from foppl.runtime.limits import base\n\n@routine\ndef limit() -> int: ...\n"
    added = key_after("runtime/engines/new.py", new)
    assert set(added[1:]) - set(start) == {"foppl.runtime.engines.new"}
    constant = key_after("compiler/base.py", "LIMIT = 2\n")
    assert len({start[0], added[0], constant[0]}) == 3
