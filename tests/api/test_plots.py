"""Bins, autocorrelations, the choice of what to plot, and plots in a terminal or a notebook."""

import json
import re
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import arviz
import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import foppl
from foppl.cli import app
from foppl.plotting.quantities import all_groups, chosen, named_groups
from foppl.plotting.scales import Bins, Scale

CONJUGATE = "(let [mu (sample (normal 0 1))] (observe (normal mu 1) 3) mu)"  # normal(1.5, √½)


def fit(source, data=None, engine="auto", **options):
    return foppl.infer(foppl.compile(source, data), engine, seed=1, **options)


def quantity(posterior, name):
    [group] = named_groups(posterior, [name])
    return group.members[0]


@pytest.mark.parametrize("engine", ["nuts", "lw"])
def test_a_histogram_is_that_of_the_posterior_also_when_draws_are_weighted(engine):
    mu = quantity(fit(CONJUGATE, engine=engine), "mu")
    edges = np.linspace(mu.bins.scale.low, mu.bins.scale.high, mu.bins.count + 1)
    expected = stats.norm(1.5, 0.5**0.5).cdf(edges[1:])
    assert np.cumsum(mu.shares) == pytest.approx(expected, abs=0.04)


def test_whole_numbers_get_bins_that_hold_equally_many_of_them():
    values = np.arange(3.0, 93.0)
    assert set(Bins.of(values, 40).tally(values)) == {3}
    assert Bins.of(np.array([-1.0, 2.0, 2.0]), 40).single_numbers == range(-1, 3)


def test_a_heavy_tail_does_not_squeeze_the_bulk_into_one_bin():
    rng = np.random.default_rng(1)
    for values in (rng.standard_cauchy(4000), rng.lognormal(0, 4, 4000)):
        tally = Bins.of(values, 40).tally(values)
        assert tally.max() < 0.35 * len(values) and tally.sum() > 0.95 * len(values)


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-3e-12, 4e-12), (1e9, 1e9 + 0.01), (-7, 1e250)])
def test_each_tick_is_where_its_label_says(low, high):
    ticks = Scale(low, high).ticks(6)
    assert 2 <= len({label for _, label in ticks}) == len(ticks) <= 7
    for share, label in ticks:
        assert (float(label) - low) / (high - low) == pytest.approx(share, abs=1e-3)


def test_autocorrelations_are_those_of_arviz():
    posterior = fit(CONJUGATE, engine="gibbs", proposal="prior", chains=1, draws=4000)
    found = quantity(posterior, "mu").autocorrelations()
    assert found[1] > 0.5
    assert found == pytest.approx(arviz.autocorr(posterior["mu"][0])[: len(found)], abs=0.005)


def test_an_exact_fit_shows_its_exact_probabilities():
    posterior = fit(
        "(let [b (sample (flip 0.3))] (observe (flip (if b 0.9 0.2)) true) b)", draws=50
    )
    text = str(foppl.plot(posterior))
    assert re.findall(r"(\d) +([\d.]+)%", text) == [("0", "34.1"), ("1", "65.9")]
    assert "autocorrelation" not in text


def test_a_guarded_latent_is_plotted_over_the_runs_that_reach_it():
    posterior = fit(
        "(when (sample (flip 0.25)) (let [x (sample (normal 9 1))] (observe (flip 1) 1)))"
    )
    x = quantity(posterior, "x")
    assert x.shares.sum() == pytest.approx(1, abs=0.01) and x.bins.scale.low > 3
    assert float(re.search(r"no value in (\d+)%", x.caveats[0])[1]) == pytest.approx(75, abs=4)


def test_a_result_is_not_confused_with_the_latent_of_its_name():
    posterior = fit("(let [mu (sample (normal 0 1))] {:mu (+ 100 mu)})")
    [result], [latent] = all_groups(posterior)
    assert result.members[0].draws == pytest.approx(latent.members[0].draws + 100)
    assert quantity(posterior, "mu").draws.min() > 90


def test_a_simulation_is_plotted_with_its_observations():
    source = "(let [y (observe (normal 50 1) 0) x (sample (normal -50 1))] {:sum (+ x y)})"
    result, drawn = all_groups(foppl.simulate(foppl.compile(source), seed=1))
    means = {group.title: group.members[0].draws.mean() for group in result + drawn}
    assert means == pytest.approx({"sum": 0, "y": 50, "x": -50}, abs=0.2)


def test_the_worst_of_many_quantities_is_among_those_shown():
    easy = " ".join(f"x{i} (sample (normal 0 1))" for i in range(20))
    source = f"(let [{easy} hard (sample (normal 0 1))] (observe (normal hard 0.01) 2) x0)"
    result, latent = all_groups(fit(source, engine="gibbs", proposal="prior"))
    titles = [group.title for group in chosen(result + latent, 8)]
    assert len(titles) == 8 and titles[0] == "x0" and "hard" in titles


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"draws": 1, "chains": 1}, {"draws": 3, "chains": 11}])
def test_awkward_draws_give_well_formed_pictures(options):
    source = """(let [x (sample (normal 0 1))]
      {:same 3 :inf (/ 1 (* 0 x)) :never (log (- -1 (abs x))) :vast (* x 1e299) :tiny (* x 1e-300)
       :ulps (+ 1 (* x 1e-16)) :some (sqrt x) :long (foreach [i (range 9)] (/ i (floor x)))})"""
    plots = foppl.plot(fit(source, **options))
    assert "same: every draw is 3" in str(plots) and "never: no draw has a finite" in str(plots)
    paths = ElementTree.fromstring(plots._repr_html_()).iter("path")
    assert all(re.fullmatch(r"[MLHVlhvz\d. -]*", path.get("d")) for path in paths)


def test_labels_name_the_plots_and_stay_text():
    source = "(let [effect (foreach [_ (levels town)] (sample (normal 0 1)))] effect)"
    posterior = fit(source, {"town": ["<i>", "\x1b[2J", "Ely"]})
    plots = foppl.plot(posterior)
    assert "effect[Ely]:" in str(plots) and "\x1b" not in str(plots)
    assert "effect[&lt;i&gt;]" in plots._repr_html_()
    assert str(foppl.plot(posterior, "effect[Ely]")).count("mean") == 1
    with pytest.raises(foppl.FopplError, match="did you mean `effect`"):
        foppl.plot(posterior, "efect")


def test_a_latent_category_is_plotted_by_its_names():
    source = """(let [p (sample (dirichlet [1 1])) next (sample (discrete p))]
      (observe (discrete p) (codes town)) {:next next})"""
    plots = foppl.plot(fit(source, {"town": ["Ely"] * 7 + ["Rye", None]}), "next", "town[8]")
    bars = re.findall(r"(Ely|Rye) +([\d.]+)%", str(plots))
    assert [name for name, _ in bars] == ["Ely", "Rye"] * 2
    assert [float(share) for _, share in bars] == pytest.approx([80, 20] * 2, abs=3)
    assert plots._repr_html_().count("<span>Rye</span>") == 2


def test_the_command_plots_within_80_columns_and_keeps_json_clean():
    line = [
        "infer",
        str(Path(__file__).parents[2] / "examples/coin.foppl"),
        "--plot",
        "--seed",
        "1",
    ]
    plain, as_json = (CliRunner().invoke(app, [*line, *more]) for more in ([], ["--json"]))
    plots = plain.stdout[plain.stdout.index("bias: mean") :]
    assert "█" in plots and max(map(len, plots.splitlines())) <= 80
    assert json.loads(as_json.stdout)["seed"] == 1 and plots in as_json.stderr


def test_a_notebook_shows_tables_with_their_warnings():
    posterior = fit('(let [mu (sample (normal 0 1))] {"<b>" mu})', draws=20)
    page = ElementTree.fromstring(posterior._repr_html_())
    name, mean, *_ = page.find("table/tbody/tr")
    assert name.text == "<b>" and float(mean.text) == pytest.approx(
        posterior["mu"].mean(), abs=0.01
    )
    assert posterior.warnings[0] in "".join(page.itertext())
    for shown in (posterior.summary(), foppl.simulate(posterior.graph, seed=1)):
        assert ElementTree.fromstring(shown._repr_html_()).find("table/tbody/tr/th").text == "<b>"
