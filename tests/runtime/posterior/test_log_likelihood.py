"""Pointwise log likelihoods, against scipy and against sums over every path."""

import itertools

import numpy as np
import pytest
from scipy import special, stats

import foppl

Y = np.array([-1.0, 0.3, 2.5, 4.0, 1.0])
COUNTS = np.array([0, 3, 0, 1])


def fit(source, data):
    posterior = foppl.infer(foppl.compile(source, data), seed=1, chains=2, draws=20, warmup=50)
    return posterior, posterior.to_arviz(log_likelihood=True).log_likelihood


def test_missing_rows_are_left_out():
    source = "(let [mu (sample (normal 0 5))] (observe (normal mu 2) y) mu)"
    posterior, found = fit(source, {"y": [1, None, 3]})
    assert list(found["y_dim_0"]) == [0, 2]
    assert found["y"].values == pytest.approx(
        stats.norm(posterior["mu"][..., None], 2).logpdf([1, 3])
    )


def test_the_components_of_a_mixture_are_summed_out():
    source = """(let [mu (sample (normal 3 1)) p (sample (beta 2 2))]
      (foreach [y y] (observe (normal (if (sample (flip p)) mu 0) 1) y)) mu)"""
    posterior, found = fit(source, {"y": Y})
    mu, p = posterior["mu"][..., None], posterior["p"][..., None]
    expected = np.log(p * stats.norm(mu).pdf(Y) + (1 - p) * stats.norm().pdf(Y))
    assert found["y"].values == pytest.approx(expected)


@pytest.mark.parametrize(
    "row",
    [
        "(observe (if z (dirac 0) (poisson rate)) y)",
        "(if z (observe (dirac 0) y) (observe (poisson rate) y))",
    ],
)
def test_zero_inflation(row):
    source = f"""(let [rate (sample (gamma 2 1))]
      (foreach [y y] (let [z (sample (flip 0.3))] {row})) rate)"""
    posterior, found = fit(source, {"y": COUNTS})
    expected = 0.3 * (COUNTS == 0) + 0.7 * stats.poisson(posterior["rate"][..., None]).pmf(COUNTS)
    assert list(found) == ["y"]
    assert found["y"].values == pytest.approx(np.log(expected))


@pytest.mark.parametrize("moves", [[[0.8, 0.2], [0.3, 0.7]], [[0.8, 0.2], [0, 1]]])
def test_a_hidden_markov_model_conditions_on_both_sides(moves):
    source = """(defn step [t before mu]
      (let [z (sample (discrete (get moves before)))] (observe (normal (* z mu) 1) (get y t)) z))
    (let [mu (sample (normal 3 1))] (loop (count y) 0 step mu) mu)"""
    posterior, found = fit(source, {"y": Y, "moves": moves})
    paths = np.array(list(itertools.product([0, 1], repeat=len(Y))))
    prior = np.array(moves)[np.c_[np.zeros(len(paths), int), paths[:, :-1]], paths].prod(axis=1)
    terms = stats.norm(posterior["mu"][..., None, None] * paths).logpdf(Y)
    joint = terms.sum(axis=-1, keepdims=True)
    expected = special.logsumexp(joint, -2, prior[:, None])
    expected = expected - special.logsumexp(joint - terms, -2, prior[:, None])
    assert found["y"].values == pytest.approx(expected)


def test_a_change_point_keeps_its_draws():
    source = """(let [k (sample (uniform-discrete 0 12)) mu (sample (normal 3 1))]
      (foreach [t (range 12) y y] (observe (normal (if (< t k) 0 mu) 1) y)) k)"""
    y = np.linspace(0, 3, 12)
    posterior, found = fit(source, {"y": y})
    means = np.where(np.arange(12) < posterior["k"][..., None], 0, posterior["mu"][..., None])
    assert found["y"].values == pytest.approx(stats.norm(means).logpdf(y))


def test_a_guard_of_a_continuous_latent_keeps_its_draws():
    source = """(let [z (sample (flip 0.5)) mu (if z (sample (gamma 2 1)) 1)]
      (observe (normal mu 3) y) z)"""
    posterior, found = fit(source, {"y": Y})
    assert np.isnan(posterior["mu.sample"]).any()
    mu = posterior["mu"][..., None]
    assert found["y"].values == pytest.approx(stats.norm(mu, 3).logpdf(Y))


def test_factors_count_only_in_a_loop_and_a_continuous_dirac_never():
    source = """(let [a (sample (normal 0 1)) b (sample (normal 0 1))]
      (observe (dirac (+ a b)) 1) (factor (- (abs a)))
      (foreach [y y] (let [censored (factor (log (cdf (normal a 1) y)))] y)) a)"""
    posterior, found = fit(source, {"y": Y})
    assert list(found) == ["censored"]
    assert found["censored"].values == pytest.approx(
        stats.norm(posterior["a"][..., None]).logcdf(Y)
    )


def test_a_model_that_observes_nothing_is_refused():
    with pytest.raises(foppl.FopplError, match="observes nothing"):
        fit("(sample (normal 0 1))", None)


def test_equal_values_under_one_guard_are_separate_observations():
    source = """(let [m (sample (normal 0 1))]
      (when (> m -9) (observe (normal m 1) 1) (observe (normal m 2) 1)) m)"""
    posterior, found = fit(source, None)
    for name, sd in [("observe1", 1), ("observe2", 2)]:
        assert found[name].values == pytest.approx(stats.norm(posterior["m"], sd).logpdf(1))
