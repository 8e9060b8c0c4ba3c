"""Predictions from files that the first release wrote, which must never be written again."""

from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import foppl
from foppl.cli import app

SAVED = Path(__file__).parents[2] / "runtime"
DATA = {"x": [1, 2, 3, 6], "y": [2, 4, 6, 12]}
LINE = "(let [[a b] (sample (normal [0 0] 100))] (observe (normal (+ a (* b %s)) 0.001) y) b)"
SOURCES = {
    "standardised": LINE % "(/ (- x (mean x)) (sd x))",
    "normalised": LINE % "(/ x (sqrt (dot x x)))",
    "walk": "(observe (normal (cumsum (sample (repeat (count x) (normal 0 0.01)))) 1e-5) y)",
}


def predict(name, **options):
    """The graph has other data than the fit."""
    graph = foppl.compile(SOURCES[name], {"x": [10, 20], "y": [None, None]})
    simulation = foppl.simulate(graph, posterior=SAVED / f"format_1_{name}.nc", seed=1, **options)
    assert not simulation.warnings
    return simulation["y"].mean(axis=(0, 1))


def test_a_mean_and_an_sd_are_in_the_file():
    assert predict("standardised") == pytest.approx([20, 40], abs=0.05)


@pytest.mark.parametrize(("name", "wanted"), [("normalised", [20, 40]), ("walk", [12, 12])])
def test_other_predictions_ask_for_the_data_and_check_them(name, wanted):
    with pytest.raises(foppl.FopplError, match="--fit-data"):
        predict(name)
    with pytest.raises(foppl.FopplError, match="not the data of the fit"):
        predict(name, fit_data=DATA | {"y": np.zeros(4)})
    for fit_data in DATA, foppl.compile(SOURCES[name], DATA):
        assert predict(name, fit_data=fit_data) == pytest.approx(wanted, abs=0.05)


def test_the_graph_that_was_fitted_has_the_data():
    graph, path = foppl.compile(SOURCES["normalised"], DATA), SAVED / "format_1_normalised.nc"
    simulation = foppl.simulate(graph, posterior=path, data={"x": [10]}, seed=1)
    assert simulation["y"] == pytest.approx(20, abs=0.05)
    assert "replicates of the data" in foppl.report(path, graph=graph).html


def test_the_command_takes_the_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.foppl").write_text(SOURCES["normalised"])
    Path("old.csv").write_text("x,y\n1,2\n2,4\n3,6\n6,12\n")
    Path("new.csv").write_text("x\n10\n")
    fit = ["--posterior", str(SAVED / "format_1_normalised.nc"), "--fit-data", "old.csv"]
    printed = CliRunner().invoke(app, ["simulate", "m.foppl", "--data", "new.csv", *fit]).stdout
    [row] = (line.split() for line in printed.splitlines() if line.startswith("y[0]"))
    assert float(row[1]) == pytest.approx(20, abs=0.05)
