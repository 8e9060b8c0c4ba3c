"""Saved draws: what ArviZ makes of them, and opening them again."""

import csv
import json
import sys
from pathlib import Path

import arviz
import h5netcdf
import matplotlib.pyplot as plt
import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import foppl
from foppl import fitting
from foppl.cli import app
from foppl.saving import netcdf_file

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

SOURCE = """(let [mu (sample (normal 0 10))
      effect (foreach [_ (levels town)] (sample (normal mu 5)))]
  (observe (normal (get effect (codes town)) 1) y)
  {:mu mu :effect effect :high (> mu 5)})"""
DATA = {"town": ["york", "bath"] * 10, "y": np.tile([8.0, 2.0], 10) + np.linspace(-1, 1, 20)}


@pytest.fixture(scope="module")
def posterior():
    return foppl.infer(foppl.compile(SOURCE, DATA), "nuts", seed=1, draws=500)


@pytest.fixture(scope="module")
def saved(posterior, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    foppl.save(posterior, path, log_likelihood=True)
    return path


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_file_holds_what_to_arviz_gives(posterior, saved):
    direct, stored = posterior.to_arviz(log_likelihood=True), arviz.from_netcdf(saved)
    assert set(stored.groups()) == {
        "posterior",
        "sample_stats",
        "log_likelihood",
        "log_prior",
        "observed_data",
        "constant_data",
    }
    for group in stored.groups():
        assert stored[group].equals(direct[group])
    assert {"lp", "energy", "acceptance_rate"} <= set(stored.sample_stats)
    assert stored.sample_stats["diverging"].dtype == bool
    assert np.array_equal(stored.observed_data["y"], DATA["y"])
    assert (stored.attrs["source"], stored.attrs["seed"]) == (SOURCE, "1")
    assert stored.attrs["foppl_format"] == 2


def test_the_hash_follows_the_data():
    def hash_of(y):
        graph = foppl.compile("(observe (normal 0 1) y)", {"y": y})
        return foppl.simulate(graph, draws=1).to_arviz().attrs["data_hash"]

    assert hash_of([1, 2]) == hash_of(np.array([1.0, 2.0])) != hash_of([1, 2.0000001])


def test_arviz_summarises_it_as_foppl_does(posterior, saved):
    theirs, ours = arviz.summary(arviz.from_netcdf(saved), round_to="none"), posterior.summary()
    assert list(theirs.index) == ["mu", "effect[bath]", "effect[york]", "high"]
    for name in theirs.index[:3]:
        for field in ("mean", "ess_bulk", "r_hat"):
            assert theirs.loc[name, field] == pytest.approx(ours[name][field], rel=0.01)


def test_loo_matches_the_closed_form(saved):
    same = np.equal.outer(DATA["town"], DATA["town"])
    precision = np.linalg.inv(100 + 25 * same + np.eye(20))
    variance = 1 / precision.diagonal()
    exact = stats.norm(0, variance**0.5).logpdf(variance * (precision @ DATA["y"]))
    assert arviz.loo(arviz.from_netcdf(saved)).loo_i.values == pytest.approx(exact, abs=0.03)


def test_arviz_plots_it(posterior, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(arviz.Numba, "numba_flag", False)  # compiling takes ten seconds
    plt.switch_backend("agg")
    foppl.save(foppl.simulate(posterior.graph, posterior=saved, seed=1), tmp_path / "new.nc")
    data = arviz.from_netcdf(saved)
    data.extend(arviz.from_netcdf(tmp_path / "new.nc"))
    data.extend(foppl.simulate(posterior.graph, seed=1).to_arviz())
    assert arviz.plot_trace(data, "mu").shape == (1, 2)
    [forest] = arviz.plot_forest(data, var_names="effect", combined=True)
    assert any("york" in label.get_text() for label in forest.get_yticklabels())
    assert arviz.plot_energy(data).has_data()
    for group in ("prior", "posterior"):
        assert arviz.plot_ppc(data, group=group, num_pp_samples=3).has_data()
    plt.close("all")


def test_a_saved_fit_opens_and_predicts_as_the_fresh_one(posterior, saved):
    opened = foppl.load_posterior(saved)
    assert opened.summary() == posterior.summary()
    assert np.array_equal(opened["effect[york]"], posterior["effect[1]"])
    fresh, later = (
        foppl.simulate(posterior.graph, posterior=fit, data={"town": ["york", "ayr"]}, seed=1)
        for fit in (posterior, saved)
    )
    assert np.array_equal(fresh["y"], later["y"])


def test_format_1_still_opens():
    """The file was written by the first release, and must never be written again."""
    path = Path(__file__).parent / "format_1.nc"
    opened = foppl.load_posterior(path)
    assert opened.keys() == ["mu", "effect", "high"]
    assert opened["effect"].shape == (2, 3, 2)
    graph = foppl.compile(SOURCE, {"town": ["york"], "y": [None]})
    simulation = foppl.simulate(graph, posterior=path, seed=1)
    assert np.array_equal(simulation["effect[york]"], opened["effect[1]"])
    assert not simulation.warnings


def test_format_2_still_opens():
    """The file was written when the format was new, and must never be written again."""
    path = Path(__file__).parent / "format_2.nc"
    opened = foppl.load_posterior(path)
    assert np.allclose(opened["mu"], 100 + opened["mu.sample"])
    assert np.array_equal(opened["effect_result"][..., 0], opened["effect[york]"])
    graph = foppl.compile(COMPUTED, {"town": ["york"], "y": [None]})
    simulation = foppl.simulate(graph, posterior=path, seed=1)
    assert np.array_equal(simulation["effect[york]"], opened["effect[1]"])
    assert np.allclose(simulation["mu"], opened["mu"])
    assert not simulation.warnings


COMPUTED = """(let [mu (+ 100 (sample (normal 0 10)))
      effect (foreach [_ (levels town)] (sample (normal (- mu 100) 5)))]
  (observe (normal (get effect (codes town)) 1) y)
  {:effect (reverse effect)})"""
ODD = """(let [a/b (sample (normal 0 1)) draw (sample (flip 0.5)) -x? (sample (normal 0 1))
      w (foreach [n [1 2]] (foreach n [] (sample (normal 0 1))))
      sometimes (when draw (sample (normal 0 1)))]
  (observe (normal a/b 1) [1 nil])
  {"=1+1" 2.5 "@x" a/b "" 1 "a\\nb" 3 :a/b (exp a/b) :w [1 [2 3]] :w_dim_0 4 :chain draw
   :kind (if draw :σ :b) ".draw" 5})"""


@pytest.mark.parametrize("engine", ["auto", "lw"])
def test_odd_names_and_shapes_survive(engine, tmp_path):
    posterior = foppl.infer(foppl.compile(ODD), engine, draws=20, seed=1)
    foppl.save(posterior, tmp_path / "odd.nc", log_likelihood=True)
    opened, stored = (f(tmp_path / "odd.nc") for f in (foppl.load_posterior, arviz.from_netcdf))
    assert np.array_equal(opened.result, posterior.result)
    assert opened.result_names == posterior.result_names
    for name in posterior.latent_names:
        assert np.array_equal(opened[name], posterior[name], equal_nan=True)
    assert stored.posterior["a%2Fb_result"].values == pytest.approx(np.exp(posterior["a/b"]))
    assert np.array_equal(stored.posterior["draw_"], posterior["draw"])
    assert list(stored.posterior["w_dim_0"]) == ["0,0", "1,0", "1,1"]

    foppl.save(posterior, tmp_path / "odd.csv")
    with open(tmp_path / "odd.csv", encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert len(set(header)) == len(header)
    assert not any(name.startswith(tuple("=+-@")) for name in header)
    columns = dict(zip(header, np.array(rows, float).T, strict=True))
    assert np.array_equal(columns["'-x?"], posterior["-x?"].ravel())
    assert np.array_equal(columns["sometimes"], posterior["sometimes"].ravel(), equal_nan=True)


@pytest.mark.parametrize("source", ["nil", "3", "(observe (normal 0 1) 2)"])
def test_programs_with_no_latents(source, tmp_path):
    graph = foppl.compile(source)
    posterior = foppl.infer(graph, draws=5)
    for draws, name in ((foppl.simulate(graph, draws=5), "new"), (posterior, "fit")):
        for suffix in ("csv", "nc"):
            foppl.save(draws, tmp_path / f"{name}.{suffix}")
    assert np.array_equal(foppl.load_posterior(tmp_path / "fit.nc").result, posterior.result)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_write_leaves_the_earlier_file(posterior, tmp_path, monkeypatch, failure):
    def fail(*_):
        raise failure

    (tmp_path / "fit.nc").write_text("earlier")
    monkeypatch.setattr(netcdf_file, "_write_variable", fail)
    with pytest.raises((KeyboardInterrupt, foppl.FopplError)):
        foppl.save(posterior, tmp_path / "fit.nc")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_files_that_are_no_fit_are_refused(posterior, saved, tmp_path):
    foppl.save(posterior, tmp_path / "fit.csv")
    foppl.save(foppl.simulate(posterior.graph, draws=2), tmp_path / "new.nc")
    (tmp_path / "cut.nc").write_bytes(saved.read_bytes()[:50_000])
    (tmp_path / "later.nc").write_bytes(saved.read_bytes())
    with h5netcdf.File(tmp_path / "later.nc", "a") as file:
        file.attrs["foppl_format"] = 3
    for name, words in {
        "fit.csv": "not the .nc file",
        "cut.nc": "damaged",
        "new.nc": "holds a simulation",
        "later.nc": "later release",
        "none.nc": "No such file",
    }.items():
        with pytest.raises(foppl.FopplError, match=words):
            foppl.load_posterior(tmp_path / name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("m.foppl").write_text(SOURCE)
    Path("old.csv").write_text("town,y\nyork,8\nbath,2\nyork,8\nbath,2\n")
    Path("new.csv").write_text("Town\nyork\n")
    Path("folder.nc").mkdir()


def test_the_commands_need_no_arviz(folder, monkeypatch):
    for name in ("arviz", "xarray"):
        monkeypatch.setitem(sys.modules, name, None)
    fit = ["infer", "m.foppl", "--data", "old.csv", "--seed", 1]
    assert command(*fit, "-o", "fit.nc", "--log-likelihood").exit_code == 0
    predict = ["simulate", "m.foppl", "--data", "new.csv", "--posterior", "fit.nc", "--seed", 1]
    [row] = json.loads(command(*predict, "--json", "-o", "y.csv").stdout)["observed"]
    assert row["mean"] == pytest.approx(8, abs=0.2)
    with open("y.csv", newline="") as file:
        assert np.mean([float(r["y[0]"]) for r in csv.DictReader(file)]) == pytest.approx(
            row["mean"]
        )
    [row] = json.loads(command(*predict, "--json", "--set", "effect[york]=-5").stdout)["observed"]
    assert row["mean"] == pytest.approx(-5, abs=0.1)
    with pytest.raises(foppl.FopplError, match="needs ArviZ"):
        foppl.simulate(foppl.compile("1")).to_arviz()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["-o", "nowhere/fit.nc"], "No such file"),
        (["-o", "folder.nc"], "folder"),
        (["-o", "fit.txt"], "cannot tell a format"),
        (["-o", "old.csv"], "is an input"),
        (["-o", "fit.csv", "--log-likelihood"], "no room"),
        (["--log-likelihood"], "needs a file"),
    ],
)
def test_a_bad_destination_is_refused_before_sampling(folder, monkeypatch, options, words):
    monkeypatch.delattr(fitting, "infer")
    with pytest.raises(foppl.FopplError, match=words):
        command("infer", "m.foppl", "--data", "old.csv", *options)
