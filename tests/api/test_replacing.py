"""An output replaces its own kind, and anything else only by force."""

import csv
import itertools
import os
import shutil
import stat
from pathlib import Path

import pytest
from click.testing import CliRunner

import foppl
from foppl.cli import app

MODEL = "(let [m (sample (normal 0 1))] (observe (normal m 1) 2) m)"
FIT, SIMULATE = "infer m.foppl --draws 30", "simulate m.foppl --draws 30"
OUTPUTS = [
    *(f"{command} -o out.{suffix}" for command in (FIT, SIMULATE) for suffix in ("nc", "csv")),
    f"{FIT} --report out.html",
    *(f"render m.foppl -o out.{suffix}" for suffix in ("svg", "png", "pdf", "dot")),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.foppl").write_text(MODEL)


def refusal(command):
    return str(CliRunner().invoke(app, command.split()).exception or "")


@pytest.mark.parametrize("command", OUTPUTS)
def test_a_users_file_needs_force_and_a_rerun_does_not(command):
    path = Path(command.split()[-1])
    path.write_text("x,y\n1,2\n")
    path.chmod(0o640)
    mode = path.stat().st_mode
    assert "--force" in refusal(command)
    assert path.read_text() == "x,y\n1,2\n"
    assert not refusal(f"{command} --force")
    first = path.read_bytes()
    Path("m.foppl").write_text(MODEL.replace("0 1", "5 1"))
    assert not refusal(command)
    assert path.read_bytes() != first
    assert path.stat().st_mode == mode
    assert sorted(os.listdir()) == ["m.foppl", path.name]


@pytest.mark.parametrize("name", ["out.nc", "out.csv"])
@pytest.mark.parametrize(("first", "second"), list(itertools.permutations([FIT, SIMULATE])))
def test_fits_and_simulations_do_not_replace_each_other(first, second, name):
    Path(name).touch()
    assert not refusal(f"{first} -o {name}")
    before = Path(name).read_bytes()
    assert "--force" in refusal(f"{second} -o {name}")
    assert Path(name).read_bytes() == before
    if name.endswith(".csv"):
        assert next(csv.reader(before.decode().splitlines()))[:3] == [".chain", ".draw", "m"]


def test_a_fit_in_the_first_format_is_a_fit():
    shutil.copy(Path(__file__).parents[1] / "runtime" / "format_1.nc", "old.nc")
    assert "--force" in refusal(f"{SIMULATE} -o old.nc")
    assert not refusal(f"{FIT} -o old.nc")


@pytest.mark.parametrize("name", ["g.dot", "g.svg"])
def test_a_picture_that_was_edited_is_the_users(name):
    assert not refusal(f"render m.foppl -o {name}")
    Path(name).write_bytes(Path(name).read_bytes().replace(b"white", b"pink"))
    assert "--force" in refusal(f"render m.foppl -o {name}")


def test_the_refusal_comes_before_the_work():
    Path("out.csv").write_text("mine")
    Path("m.foppl").write_text("(")
    assert "--force" in refusal(f"{FIT} -o out.csv")


def test_force_does_not_reach_an_input():
    Path("m.csv").write_text(MODEL)
    assert "is an input" in refusal("infer m.csv -o m.csv --force")


@pytest.mark.parametrize(("write", "name"), [(foppl.save, "a.csv"), (foppl.report, "a.html")])
def test_python_has_the_same_rule(write, name):
    fit = foppl.infer(foppl.compile(MODEL), draws=30)
    Path("target").write_text("mine")
    Path("target").chmod(0o600)
    Path(name).symlink_to("target")
    with pytest.raises(foppl.FopplError, match="force=True"):
        write(fit, name)
    write(fit, name, force=True)
    write(fit, name)
    assert Path(name).is_symlink() and Path("target").stat().st_size > 100
    assert stat.S_IMODE(Path("target").stat().st_mode) == 0o600


def test_the_prompt_has_the_same_rule():
    for name in ("a.foppl", "a.html", "a.csv"):
        Path(name).write_text("mine")
    writes = ["save a.foppl", "infer --draws 30 -o a.csv", "report a.html"]
    lines = [MODEL, "infer --draws 30", *writes]
    assert CliRunner().invoke(app, "repl", input="\n".join(lines)).stderr.count("--force") == 3
    assert {path.read_text() for path in Path().glob("a.*")} == {"mine"}
    lines = [MODEL, *(f"{line} --force" for line in writes), "(def k 2)", *writes]
    assert CliRunner().invoke(app, "repl", input="\n".join(lines)).exit_code == 0
    assert "(def k 2)" in Path("a.foppl").read_text()
