"""Mass that is far from the prior, or in several places, beside every kind of other latent."""

from itertools import product

import numpy as np
import pytest
from known_posteriors import hierarchy, midpoints
from monte_carlo import assert_mean, assert_moments, chance, fit, weighted_moments
from quadrature_models import TEMPLATES, faults, quadrature_model
from scipy import stats
from scipy.special import comb, softmax

import foppl

COMPANY = {
    "alone": "",
    "a prediction": "(sample (poisson 3))",
    "a missing count": "(observe (poisson (sample (gamma 2 1))) [2 nil 1])",
    "a count for Gibbs": "(observe (normal (sample (poisson 300)) 10) 290)",
    "a discontinuity": "(observe (uniform 0 (sample (uniform 0 50))) [3 5])",
    "summed labels": "(foreach [y [-1 2 0]] (observe (normal (sample (flip 0.5)) 1) y))",
    "a hierarchy": """(let [s (sample (half-normal 1))]
                        (observe (normal (sample (normal (repeat 40 0) s)) 1) 1))""",
}
in_any_company = pytest.mark.parametrize("company", COMPANY.values(), ids=COMPANY)


@in_any_company
def test_data_far_from_the_prior(company):
    y = 180 + 1.5 * stats.norm.ppf(np.linspace(0.01, 0.99, 60))
    source = f"""(let [mu (sample (normal 0 10)) sd (sample (half-cauchy 5))]
                   (observe (normal mu sd) y) {company} mu)"""
    mu, sd = np.meshgrid(midpoints(178, 182, 300)[0], midpoints(0.8, 3, 300)[0])
    logs = stats.norm.logpdf(mu, 0, 10) + stats.halfcauchy.logpdf(sd, scale=5)
    logs += stats.norm.logpdf(y[:, None, None], mu, sd).sum(axis=0)
    assert_moments(fit(source, data={"y": y}), {"mu": weighted_moments(mu, softmax(logs))})


@in_any_company
def test_two_modes_that_no_one_coordinate_joins(company):
    source = f"""(let [x (sample (normal 1 2)) w (sample (flat))]
                   (observe (normal (- x w) 0.05) 0) (observe (normal (* x x) 1) 16)
                   {company} {{:up (> x 0)}})"""
    x, _ = midpoints(-6, 6, 10_000)
    masses = stats.norm.pdf(x, 1, 2) * stats.norm.pdf(16, x * x, 1)
    assert_moments(fit(source), {"up": weighted_moments(x > 0, masses)})


@in_any_company
def test_an_effect_with_a_vague_prior(company):
    source = f"""(let [z (sample (flip 0.5)) mu (if z (sample (normal 0 1000)) 0)]
                   (observe (normal mu 0.1) 0.45) {company} z)"""
    without, with_it = stats.norm.pdf(0.45, 0, [0.1, np.hypot(1000, 0.1)])
    assert_moments(fit(source), {"z": chance(with_it / (without + with_it))})


@in_any_company
def test_a_spike_in_a_density_written_by_hand(company):
    source = f"""(let [b (sample (flat))]
                   (factor (log-sum-exp (log-prob (normal 0 [0.0003 50]) b)))
                   (observe (normal b 1) 3) {company} {{:off (< (abs b) 0.002)}})"""
    spike, slab = stats.norm.pdf(3, 0, np.hypot([0.0003, 50], 1))
    assert_moments(fit(source), {"off": chance(spike / (spike + slab))})


@pytest.mark.parametrize("seed", range(3))
def test_the_frequency_of_a_sine_with_its_amplitude_and_phase(seed):
    t = np.sort(np.random.default_rng(0).uniform(0, 100, 50))
    source = """(let [w (sample (uniform 0 20)) a (sample (half-normal 2))
                      p (sample (uniform 0 6.3))]
                  (observe (normal (* a (sin (+ p (* w t)))) 0.5) y) w)"""
    posterior = fit(source, data={"t": t, "y": np.sin(2 + 11.7 * t)}, seed=seed)
    assert abs(posterior["w"] - 11.7).max() < 0.03


def test_spins_that_flip_only_together():
    source = """(let [s (- (* 2 (sample (repeat 24 (bernoulli 0.5)))) 1)]
                  (for [i (range 24) j (range i)] (factor (* 0.12 (get s i) (get s j))))
                  (factor (* 0.03 (sum s)))
                  {:up (> (sum s) 0)})"""
    total = 2 * np.arange(25) - 24
    masses = comb(24, np.arange(25)) * np.exp(0.06 * total**2 + 0.03 * total)
    assert_moments(fit(source), {"up": weighted_moments(total > 0, masses)})


@pytest.mark.parametrize("predictors", [3, 9])
def test_choosing_among_predictors(predictors):
    rng = np.random.default_rng(predictors)
    x = rng.normal(size=(50, predictors))
    y = x[:, 0] + 0.45 * x[:, 1] + rng.normal(size=50)
    source = """(let [z (sample (repeat k (bernoulli 0.5))) b (sample (repeat k (normal 0 30)))]
                  (observe (normal (mat-mul x (* z b)) 1) y) z)"""
    subsets = np.array(list(product([0, 1], repeat=predictors)))
    logs = [
        stats.multivariate_normal.logpdf(y, cov=np.eye(50) + 900 * z * x @ x.T) for z in subsets
    ]
    found = fit(source, data={"x": x, "y": y, "k": predictors})["z"].mean(axis=(0, 1))
    assert found == pytest.approx(softmax(logs) @ subsets, abs=0.04)


def test_two_rivals_among_many_models():
    x = np.linspace(0, 1, 30)
    y = np.sin(9 * x) + np.sin(30 * x)
    source = """(let [k (sample (uniform-discrete 0 24)) a (sample (repeat 24 (normal 0 10)))]
                  (observe (normal (* (get a k) (sin (* 3 k x))) 0.8) y) {:third (= k 3)})"""
    waves = np.sin(3 * np.arange(24)[:, None] * x)
    covariances = 100 * waves[:, None] * waves[..., None] + 0.64 * np.eye(30)
    masses = softmax([stats.multivariate_normal.logpdf(y, cov=c) for c in covariances])
    assert 0.1 < masses[3] < 0.9
    assert_moments(fit(source, data={"x": x, "y": y}), {"third": chance(masses[3])})


def test_a_constraint_on_one_side_is_no_symmetry():
    source = """(let [a (sample (normal 0 3)) b (sample (normal 0 3))]
                  (observe (normal (* a b) 0.5) 4) (observe (dirac (< a 3)) true)
                  {:low (< a -3)})"""
    a, _ = midpoints(-15, 3, 9000)
    masses = stats.norm.pdf(a, 0, 3) * stats.norm.pdf(4, 0, np.hypot(3 * a, 0.5))
    assert_moments(fit(source), {"low": weighted_moments(a < -3, masses)})


def test_a_mode_with_a_flat_top_beside_an_ordinary_one():
    source = """(let [x (sample (normal 0 50)) w (sample (flat))]
                  (observe (normal [(- x w) (* x x (- x 2))] 0.05) [0 0]) {:flat (< x 1)})"""
    x, _ = midpoints(-1, 3, 20_000)
    masses = stats.norm.pdf(x, 0, 50) * stats.norm.pdf(x * x * (x - 2), 0, 0.05)
    assert_moments(fit(source), {"flat": weighted_moments(x < 1, masses)})


def test_a_density_with_no_maximum():
    """The joint density is unbounded as `a` falls, where every `luck` is 1."""
    y = np.array([2, 0, 0, 7, 1, 9, 4, 0, 0, 11, 1, 0, 3, 0, 6, 0, 0, 2, 1, 0])
    source = """(let [a (sample (uniform 0 8)) luck (sample (repeat 20 (gamma (/ a) (/ a))))]
                  (observe (poisson (* 2.4 luck)) y) a)"""
    a, _ = midpoints(0, 8, 2000)
    masses = stats.nbinom.pmf(y[:, None], 1 / a, 1 / (1 + 2.4 * a)).prod(axis=0)
    assert_moments(fit(source, data={"y": y}), {"a": weighted_moments(a, masses)})


@pytest.mark.parametrize("seed", range(4))
def test_gibbs_does_not_start_in_the_neck_of_a_hierarchy(seed):
    source, answers, _ = hierarchy()
    assert_moments(fit(source, "gibbs", seed=seed, draws=2000), answers)


def test_the_neck_of_a_funnel_written_by_hand_is_entered():
    source = """(let [v (sample (normal 0 3)) x (sample (repeat 4 (flat)))]
                  (factor (sum (log-prob (normal 0 (exp (/ v 2))) x))) v)"""
    assert_mean(fit(source)["v"] < -5, stats.norm.cdf(-5 / 3))


@pytest.mark.parametrize("seed", range(len(TEMPLATES)))
def test_a_generated_model_of_each_template(seed):
    model = quadrature_model(seed)
    assert faults(model.answers(), foppl.infer(model.compile(), seed=seed, jobs=1)) == []


NARROW_MODES = {
    "a second frequency, beside a count": 103778,
    "a far cluster in clutter": 104964,
    "a second root, beside latents 100,000 times as wide": 200317,
    "a cluster that is higher than the one that most starts reach": 304074,
    "a plateau beside a cluster, among thirty other latents": 304104,
    "a light slab around a spike, with no dip between": 302126,
    "a heavy tail towards an outlier": 303826,
}


@pytest.mark.parametrize("number", NARROW_MODES.values(), ids=NARROW_MODES)
def test_a_narrow_mode_that_few_starts_lead_to(number):
    model = quadrature_model(number)
    graph, answers = model.compile(), model.answers()
    for seed in (2, 4, number):
        assert faults(answers, foppl.infer(graph, seed=seed, jobs=1)) == []


@pytest.mark.parametrize("seed", range(6))
def test_gibbs_on_a_thousand_labels_starts_no_chain_in_a_negligible_mode(seed):
    rng = np.random.default_rng(0)
    left, right = rng.normal(-2.75, 1, 620), rng.normal(2.85, 1, 380)
    source = """(let [mu (sample (normal [-3 3] 1)) sd (sample (repeat 2 (half-normal 2)))
                      w (sample (beta 5 5))]
                  (foreach [y y] (let [z (sample (discrete [w (- 1 w)]))]
                                   (observe (normal (get mu z) (get sd z)) y)))
                  {:left (first mu)})"""
    graph = foppl.compile(source, data={"y": np.append(left, right)})
    posterior = foppl.infer(graph, engine="gibbs", seed=seed, jobs=1)
    assert posterior.warnings == []
    assert posterior.result.mean() == pytest.approx(left.mean(), abs=0.02)
