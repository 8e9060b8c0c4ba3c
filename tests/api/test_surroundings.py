"""Files, threads and data that are not as they should be."""

import gc
import math
import os
import pickle
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from commands import COMMAND, PATIENCE

import foppl
from foppl.cli import app
from foppl.compiler.ir.ranges import range_of
from foppl.files.writing import replacing

LINE = "(let [b (sample (normal 0 1))] (observe (normal (* b x) 1) y) b)"
TABLE = "x,y\n1,2\n2,3\n"


def test_saving_never_replaces_an_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("old.csv", "new.csv"):
        Path(name).write_text(TABLE)
    Path("model.txt").write_text(LINE)
    graph = pickle.loads(pickle.dumps(foppl.load("model.txt", [Path("old.csv")])))
    fit = foppl.infer(graph, draws=20)
    foppl.save(fit, "fit.nc")
    predicted = foppl.simulate(graph, posterior="fit.nc", data="new.csv")
    monkeypatch.chdir(tmp_path.parent)
    for write, draws, name in [
        (foppl.save, fit, "old.csv"),
        (foppl.report, fit, "model.txt"),
        *((foppl.save, predicted, name) for name in ("old.csv", "new.csv", "fit.nc")),
    ]:
        with pytest.raises(foppl.FopplError, match="is an input"):
            write(draws, tmp_path / name)
    assert (tmp_path / "old.csv").read_text() == TABLE
    foppl.save(fit, tmp_path / "fit.nc")


def test_a_closed_pipe_on_both_streams_loses_no_draws(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, "infer", "-", "-o", tmp_path / "fit.csv"]
    source = b"(sample (normal 0 1))"
    ran = subprocess.run(command, input=source, stdout=writer, stderr=writer, timeout=PATIENCE)
    os.close(writer)
    assert ran.returncode == 0
    assert len((tmp_path / "fit.csv").read_text().splitlines()) == 4001


def test_ctrl_c_during_the_summary_loses_no_draws(tmp_path, monkeypatch):
    def press(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(foppl.Posterior, "text", press)
    (model := tmp_path / "model.foppl").write_text("(sample (normal 0 1))")
    ran = CliRunner().invoke(app, ["infer", str(model), "-o", str(tmp_path / "fit.nc")])
    assert ran.exit_code == 130
    assert foppl.load_posterior(tmp_path / "fit.nc").draws == 1000


def test_two_writers_of_one_file_do_not_mix(tmp_path):
    with replacing(tmp_path / "a") as first:
        first.write_text("first")
        with replacing(tmp_path / "a") as second:
            second.write_text("second")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]


@pytest.mark.parametrize("engine", ["auto", "gibbs", "lw", "vi"])
def test_an_infinite_predictor_is_named(engine):
    graph = foppl.compile(LINE, {"x": [1, 2, -math.inf], "y": [1, 2, 3]})
    with pytest.raises(foppl.FopplError, match="row 3 of column `x` has an infinite number"):
        foppl.infer(graph, engine, seed=1)


def test_fits_in_threads_give_the_draws_that_they_give_alone():
    def fit(seed):
        graph = foppl.compile(LINE, {"x": [1, seed], "y": [1, 2]})
        return foppl.infer(graph, ["nuts", "gibbs", "lw"][seed % 3], draws=200, seed=seed)["b"]

    with ThreadPoolExecutor(6) as pool:
        np.testing.assert_equal(list(pool.map(fit, range(6))), list(map(fit, range(6))))


def test_fits_leave_no_objects_behind():
    def objects_after(seeds):
        for seed in seeds:
            graph = foppl.compile(LINE, {"x": [1, 2], "y": [1, seed + 0.5]})
            foppl.infer(graph, ["nuts", "gibbs", "lw"][seed % 3], draws=20, seed=seed).summary()
        gc.collect()
        return len(gc.get_objects())

    for number in range(1000):  # fills a bounded cache, which new data would otherwise add to
        range_of(number + 0.25)
    before = objects_after(range(6))
    assert objects_after(range(6, 66)) - before < 60
