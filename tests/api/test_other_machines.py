"""Other encodings, missing libraries, terminals and notebooks, as far as they can be simulated."""

import os
import pty
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest
from commands import COMMAND, PATIENCE, run_command
from packaging.requirements import Requirement

import foppl

MODEL = "(let [σ (sample (half-normal 1)) größe (sample (normal 0 σ))] größe)"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.foppl").write_text(MODEL, encoding="utf-8")


def shadow(module, code):
    """The environment in which importing the module runs this code."""
    Path("site").mkdir()
    Path("site", f"{module}.py").write_text(code)
    return {"PYTHONPATH": "site"}


def test_redirected_output_can_be_read_back_under_a_windows_code_page():
    flat = run_command("compile", "m.foppl", "--format", "foppl", PYTHONIOENCODING="cp1252").stdout
    assert list(foppl.compile(flat).vertices) == ["σ", "größe"]


def test_without_graphviz_only_the_picture_is_lost():
    cause = "libX11.so.6: cannot open shared object file"
    broken = shadow("pygraphviz", f"raise ImportError({cause!r})")
    drawn = run_command("render", "m.foppl", "-o", "g.svg", **broken)
    assert drawn.returncode == 1
    assert cause in drawn.stderr and "apt install" in drawn.stderr
    assert run_command("render", "m.foppl", "-o", "g.dot", **broken).returncode == 0
    assert run_command("infer", "m.foppl", "--report", "r.html", **broken).returncode == 0
    page = Path("r.html").read_text(encoding="utf-8")
    assert cause in page and "r_hat" in page and "half-normal" in page


def test_no_output_is_tried_through_tempfile(monkeypatch):
    """On Windows it goes through two billion names in a folder that it may not write to."""
    fit = foppl.infer(foppl.compile(MODEL), draws=20)
    tried, real_open = [], os.open

    def denied(path, *args, **options):
        if Path(path).is_relative_to(Path.cwd()):
            tried.append(path)
            raise PermissionError(13, "Permission denied")
        return real_open(path, *args, **options)

    monkeypatch.setattr(os, "open", denied)
    monkeypatch.setattr(tempfile, "_get_candidate_names", lambda: pytest.fail("tempfile was used"))
    with pytest.raises(foppl.FopplError, match=r"cannot write fit\.csv: Permission denied"):
        foppl.save(fit, "fit.csv")
    assert len(tried) == 1


@pytest.mark.parametrize(
    "code",
    [
        "import signal; signal.raise_signal(signal.SIGINT)",
        "try: raise KeyboardInterrupt\nexcept BaseException: raise ImportError('half loaded')",
    ],
)
def test_ctrl_c_during_the_first_imports_is_quiet(code):
    stopped = run_command("compile", "m.foppl", **shadow("click", code))
    assert (stopped.returncode, stopped.stderr) == (130, "")


def test_nothing_is_imported_before_ctrl_c_can_be_caught():
    code = "import sys; old = {*sys.modules}; import foppl.__main__; print(*{*sys.modules} - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert sorted(loaded) == ["foppl", "foppl.__main__"]


@pytest.mark.parametrize(
    ("machine", "version", "allowed"),
    [
        ("x86_64", "0.62.1", True),
        ("x86_64", "0.63", False),
        ("arm64", "0.63", True),
        ("arm64", "1.0", False),
    ],
)
def test_the_numba_that_a_mac_gets(machine, version, allowed):
    settings = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    mac = {"sys_platform": "darwin", "platform_machine": machine}
    requirements = map(Requirement, settings["project"]["dependencies"])
    bounds = [
        r for r in requirements if r.name == "numba" and (not r.marker or r.marker.evaluate(mac))
    ]
    assert all(version in bound.specifier for bound in bounds) == allowed


@pytest.mark.parametrize("arguments", [["render", "m.foppl"], ["repl", "m.foppl"]])
def test_no_svg_is_poured_into_a_terminal(arguments):
    screen, terminal = pty.openpty()
    streams = {"input": b"render\n", "stdout": terminal, "stderr": terminal}
    assert subprocess.run([*COMMAND, *arguments], **streams, timeout=PATIENCE).returncode
    shown = os.read(screen, 100_000).decode()
    os.close(screen)
    os.close(terminal)
    assert "-o graph.svg" in shown and "<svg" not in shown


def test_a_notebook_shows_the_message_and_none_of_our_frames():
    call = "foppl.compile('(sample (normal 0 -1))')"
    with pytest.raises(foppl.FopplError) as raised:
        foppl.compile("(sample (normal 0 -1))")
    command = [sys.executable, "-m", "IPython", "--ipython-dir=.", "-c", f"import foppl; {call}"]
    shown = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert shown.stdout.strip() == str(raised.value)
