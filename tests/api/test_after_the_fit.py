"""Tables, reports and cross-validation from fits. These pass under ArviZ 0.23 and ArviZ 1."""

import json
import re
from pathlib import Path

import arviz
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import foppl
from foppl.cli import app
from foppl.grammar import limits

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")

RNG = np.random.default_rng(0)
DATA = {"g": list("ab") * 15, "y": RNG.normal([0, 2] * 15)}
GROUPS = """(let [a (foreach [_ (levels g)] (sample (normal 0 3)))]
  (observe (normal (get a (codes g)) 1) y) {:a a})"""
POOLED = "(let [m (sample (normal 0 3))] (observe (normal m 1) y) m)"
# The same as GROUPS, with a site for each group.
APART = """(let [a (sample (normal [0 0] 3))]
  (foreach [g g y y]
    (if (= g "a") (observe (normal (get a 0) 1) y) (observe (normal (get a 1) 1) y))))"""


def fit(source, data=DATA, **options):
    return foppl.infer(foppl.compile(source, data), seed=1, **{"draws": 500} | options)


def left_out(covariance, y):
    """The exact log density of each of some jointly normal numbers, given the others."""
    others = [np.arange(len(y)) != i for i in range(len(y))]
    rest = [stats.multivariate_normal(cov=covariance[o][:, o]).logpdf(y[o]) for o in others]
    return stats.multivariate_normal(cov=covariance).logpdf(y) - np.array(rest)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fits")
    foppl.save(fit(GROUPS), folder / "groups.nc", log_likelihood=True)
    foppl.save(fit(POOLED), folder / "pooled.nc")
    return folder


def test_a_summary_makes_a_frame():
    summary = fit(GROUPS).summary()
    frame = pd.DataFrame(summary).set_index("name")
    assert list(frame.index) == ["a[a]", "a[b]"]
    assert list(summary) == ["a[0]", "a[1]"]
    assert frame.loc["a[b]", "mean"] == summary["a[b]"]["mean"]
    assert set(frame.dtypes) == {np.dtype(float)}


def test_arviz_reads_every_group(folder):
    stored, direct = arviz.from_netcdf(folder / "groups.nc"), fit(GROUPS).to_arviz()
    for data in stored, direct:
        draws = data["posterior"]["a"].values
        assert data["log_prior"]["a"].values == pytest.approx(stats.norm(0, 3).logpdf(draws))
        assert np.array_equal(data["constant_data"]["y"].values, DATA["y"])
        assert list(arviz.summary(data).index) == ["a[a]", "a[b]"]


def test_arviz_finds_a_prior_that_matters():
    def sensitivity(sd):
        data = fit(POOLED.replace("0 3", f"0 {sd}")).to_arviz(log_likelihood=True)
        if arviz.__version__.startswith("0."):
            return float(arviz.psens(data, component="prior")["m"])
        return float(arviz.psense(data, group="prior")["m"])

    assert sensitivity(3) < 0.05 < sensitivity(0.1)


def test_loo_agrees_with_the_closed_form_and_with_arviz(folder):
    same = np.equal.outer(DATA["g"], DATA["g"])
    groups, pooled = (left_out(9 * x + np.eye(30), DATA["y"]) for x in (same, 1))
    rows = foppl.loo({name: folder / f"{name}.nc" for name in ("pooled", "groups")}).rows
    assert list(rows) == ["groups", "pooled"]
    assert rows["groups"]["elpd_loo"] == pytest.approx(groups.sum(), abs=0.2)
    assert rows["pooled"]["elpd_diff"] == pytest.approx((groups - pooled).sum(), abs=0.3)
    assert rows["pooled"]["dse"] == pytest.approx((groups - pooled).std(ddof=1) * 30**0.5, abs=0.1)
    theirs = arviz.loo(arviz.from_netcdf(folder / "groups.nc"))
    if arviz.__version__.startswith("0."):  # whose variance divides by n, and not by n - 1
        wanted = [theirs.elpd_loo, theirs.se * (30 / 29) ** 0.5, theirs.p_loo]
    else:
        wanted = [theirs.elpd, theirs.se, theirs.p]
    assert list(rows["groups"].values())[:3] == pytest.approx(wanted, abs=0.02)


def test_loo_pairs_observations_across_sites(folder):
    [_, worse] = foppl.loo(folder / "groups.nc", fit(APART)).rows.values()
    assert worse["elpd_diff"] < 0.3 and worse["dse"] < 0.2


def test_a_gaussian_process_has_loo():
    x = np.linspace(0, 6, 20)
    kernel, y = np.exp(-0.5 * np.subtract.outer(x, x) ** 2), np.sin(x) + RNG.normal(0, 0.3, 20)
    source = """(let [m (sample (normal 0 1))]
      (observe (mvn (repeat 20 m) (+ K (mat-diag (repeat 20 0.09)))) y) m)"""
    posterior = fit(source, {"K": kernel, "y": y})
    found = posterior.to_arviz(log_likelihood=True)["log_likelihood"]["y"].values[0, 0]
    covariance = kernel + 0.09 * np.eye(20)
    assert found == pytest.approx(left_out(covariance, y - posterior["m"][0, 0]))
    [row] = foppl.loo(posterior).rows.values()
    assert row["elpd_loo"] == pytest.approx(left_out(covariance + 1, y).sum(), abs=0.1)


def test_loo_warns_where_one_observation_sways_the_fit():
    source = "(foreach [y y] (observe (normal (sample (normal 0 9)) 0.1) y))"
    assert "Pareto" in foppl.loo(fit(source)).warnings[0]


@pytest.mark.parametrize(
    ("y", "words"), [(DATA["y"][1:], "has 30 observations"), (-DATA["y"], "different values")]
)
def test_loo_refuses_fits_of_other_data(folder, y, words):
    with pytest.raises(foppl.FopplError, match=words):
        foppl.loo(folder / "groups.nc", fit(POOLED, {"y": y}))


def test_the_commands(folder, monkeypatch):
    monkeypatch.chdir(folder)

    def command(*arguments):
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    assert command("loo", "pooled.nc", "groups.nc").splitlines()[1].startswith("groups.nc")
    assert json.loads(command("loo", "pooled.nc", "--json"))["observations"] == 30
    command("report", "groups.nc", "-o", "groups.html")
    assert "replicates of the data" in Path("groups.html").read_text("utf-8")
    with pytest.raises(foppl.FopplError, match="is an input"):
        command("report", "groups.nc", "-o", "groups.nc", "--force")


MIXTURE = """(let [mu (foreach 2 [] (sample (normal 0 9)))]
  (foreach [y y] (observe (normal (get mu (sample (discrete [1 1]))) 0.3) y)) {:mu mu})"""


@pytest.mark.parametrize(
    ("source", "engine"), [(GROUPS, "auto"), (MIXTURE, "auto"), (POOLED, "lw"), (POOLED, "vi")]
)
def test_a_saved_fit_gives_the_report_of_the_fresh_one(source, engine, tmp_path):
    posterior = fit(source, engine=engine)
    foppl.save(posterior, tmp_path / "fit.nc")
    fresh, saved = (foppl.report(x).html for x in (posterior, tmp_path / "fit.nc"))
    assert ('id="aligned"' in saved) == (source is MIXTURE)
    assert re.sub("<[^>]*>", "", saved) == re.sub("<[^>]*>", "", fresh)


def test_a_saved_python_model_needs_its_graph(tmp_path):
    @foppl.model
    def model(y):
        foppl.observe("y", foppl.dist.normal(foppl.sample("m", foppl.dist.normal(0, 3)), 1), y)

    foppl.save(foppl.infer(model(DATA["y"]), seed=1), path := tmp_path / "fit.nc")
    assert "graph=graph" in foppl.report(path).html
    assert "replicates of the data" in foppl.report(path, graph=model(DATA["y"])).html
    with pytest.raises(foppl.FopplError, match="not the one that was fitted"):
        foppl.report(path, graph=model(-DATA["y"]))
    with pytest.raises(foppl.FopplError, match="no log likelihoods"):
        foppl.loo(path)


def test_nothing_after_a_fit_lists_the_vertices(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(limits, "LISTED", limits.LISTED._replace(maximum=100))
    Path("m.foppl").write_text(POOLED)
    pd.DataFrame({"y": np.linspace(-1, 1, 300)}).to_csv("y.csv", index=False)
    for line in (
        "infer m.foppl --data y.csv -o fit.nc --log-likelihood --report fit.html",
        "simulate m.foppl --data y.csv --posterior fit.nc -o new.nc",
        "report fit.nc -o again.html",
    ):
        assert CliRunner().invoke(app, line.split(), catch_exceptions=False).exit_code == 0
    assert "300 observations" in Path("again.html").read_text("utf-8")
