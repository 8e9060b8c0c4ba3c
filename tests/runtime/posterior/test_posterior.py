"""What a `Posterior` offers."""

import json
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import known_posteriors as known
import numpy as np
import pytest
from monte_carlo import arviz, assert_mean, fit
from scipy import stats
from scipy.special import softmax

import foppl

SOURCE = """(let [mu (sample (normal 0 1))
                  W (foreach [i [0 10]] (foreach [j [0 1 2]] (sample (normal (+ i j) 0.01))))
                  heads (sample (flip 0.5))]
              (observe (normal mu 1) 1)
              {:twice [(* 2 mu) 5] :mu mu :tails (not heads)})"""
FIGURES = {"acceptance", "divergences", "log_evidence", "weight_ess", "elbo", "pareto_k"}
FIGURES |= {"log_evidence_se"}


@pytest.fixture(scope="module")
def posterior():
    return fit(SOURCE, draws=101, chains=3)


def test_a_site_stacks_its_rows(posterior):
    assert posterior["W"].shape == (3, 101, 2, 3)
    assert np.allclose(posterior["W"], [[0, 1, 2], [10, 11, 12]], atol=0.1)
    assert np.array_equal(posterior["W[1]"], posterior["W"][:, :, 1])
    assert np.array_equal(posterior["W[1,2]"], posterior["W"][:, :, 1, 2])


def test_the_result_has_a_row_for_each_number_in_source_order(posterior):
    mu = posterior["mu"]
    assert posterior.result_names == ["twice[0]", "twice[1]", "mu", "tails"]
    expected = np.stack([2 * mu, np.full_like(mu, 5), mu, 1 - posterior["heads"]], axis=-1)
    assert np.array_equal(posterior.result, expected)


def test_names_are_listed_and_a_wrong_one_gets_the_nearest(posterior):
    assert list(posterior) == ["mu", "W", "heads", "twice", "tails"]
    assert "W[0]" in posterior
    assert "W[2]" not in posterior
    with pytest.raises(KeyError, match="did you mean `heads`"):
        posterior["head"]


def test_changing_an_array_leaves_the_posterior_alone(posterior):
    posterior["mu"][:] = 99
    posterior.result[:] = 99
    assert posterior["mu"].max() < 99


def test_a_ragged_site_has_nan_in_its_holes():
    x = fit("(foreach [n [1 2]] (foreach n [] (let [x (sample (normal 0 1))] x)))", draws=5)["x"]
    assert (np.isnan(x) == [[False, True], [False, False]]).all()


def test_the_summary_is_of_the_draws(posterior):
    row, mu = posterior.summary()["mu"], posterior["mu"]
    assert (row["mean"], row["q50"]) == pytest.approx((mu.mean(), np.median(mu)))
    assert (row["ess_bulk"], row["r_hat"]) == pytest.approx((arviz.ess(mu), arviz.rhat(mu)))


def test_the_text_has_the_summary_the_engine_and_the_seed(posterior):
    assert str(posterior).startswith(str(posterior.summary()))
    assert re.search(r"nuts, 3 chains of 101 draws, .*seed 1,", str(posterior))


@pytest.mark.parametrize(
    ("engine", "figures"),
    [
        ("nuts", {"acceptance", "divergences"}),
        ("hmc", {"acceptance", "divergences"}),
        ("metropolis", {"acceptance"}),
        ("gibbs", set()),
        ("lw", {"log_evidence", "log_evidence_se", "weight_ess"}),
        ("vi", {"elbo", "pareto_k"}),
        ("exact", {"log_evidence"}),
        ("trace-lw", {"log_evidence", "log_evidence_se", "weight_ess"}),
        ("trace-mh", {"acceptance"}),
    ],
)
def test_each_engine_gives_strict_json_and_pickles(engine, figures):
    model = known.alarm if engine == "exact" else known.outlier
    posterior = fit(model().source, engine, draws=100, warmup=100)
    copy = pickle.loads(pickle.dumps(posterior))
    stored = json.loads(json.dumps(posterior.to_dict(), allow_nan=False))
    others = {
        "version",
        "engine",
        "seed",
        "result",
        "latent",
        "aligned",
        "mode",
        "warnings",
        "seconds",
    }
    assert stored.keys() == FIGURES | others
    assert (stored["version"], stored["engine"], stored["seed"]) == (1, engine, 1)
    assert {name for name in FIGURES if stored[name] is not None} == figures
    assert list(stored["seconds"]) == ["compile", "prepare", "sample"]
    fields = "name mean sd q2.5 q50 q97.5 mcse ess_bulk ess_tail r_hat"
    assert " ".join(stored["latent"][0]) == fields
    assert copy.to_dict() == stored
    assert all(np.array_equal(copy[name], posterior[name]) for name in posterior)
    assert pickle.loads(pickle.dumps(posterior)).to_dict() == stored


def test_infinite_results_are_null_in_json():
    stored = fit("(let [x (sample (normal 1000 1))] (exp x))", draws=20).to_dict()
    assert json.loads(json.dumps(stored, allow_nan=False))["result"][0]["mean"] is None


def test_weighting_keeps_its_particles_and_resamples_them():
    posterior = fit(SOURCE, "lw", draws=5000)
    particles, log_weights = posterior.weighted
    mu, weights = particles["mu"][0], softmax(log_weights)
    assert log_weights == pytest.approx(stats.norm.logpdf(1, mu))
    assert_mean(particles["mu"], 0)
    assert posterior.summary()["mu"]["mean"] == pytest.approx(weights @ mu)
    assert posterior.weight_ess == pytest.approx(1 / (weights @ weights))
    copies = (posterior["mu"] == mu[:, None]).sum(axis=1)
    assert (abs(copies - 5000 * weights) < 1).all()


def test_chains_have_no_particles_but_have_statistics(posterior):
    assert posterior.weighted is None
    for name in ("lp", "acceptance_rate", "energy", "diverging"):
        assert posterior.sample_stats[name].shape == (3, 101)


@pytest.mark.parametrize("engine", ["nuts", "trace-lw"])
def test_an_unpickled_graph_gives_the_same_draws(engine):
    graph = foppl.compile("(let [x (sample (normal 0 1))] (observe (normal x 1) y) x)", {"y": 2})
    graphs = (graph, pickle.loads(pickle.dumps(graph)))
    first, second = (foppl.infer(each, engine, draws=30, seed=1).result for each in graphs)
    assert np.array_equal(first, second)


def test_one_graph_may_be_fitted_from_several_threads_at_once():
    graph = foppl.compile(known.hierarchy().source)

    def draws(seed):
        return foppl.infer(graph, draws=50, seed=seed)["tau"]

    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(draws, range(3)))
    assert np.array_equal(together, list(map(draws, range(3))))
