"""Label switching and sign symmetries: true draws, and aligned ones to diagnose and to read."""

import itertools
import json

import numpy as np
import pytest
from known_posteriors import midpoints
from monte_carlo import Moments, assert_mean, assert_moments, chance, fit, weighted_moments
from scipy import special, stats

import foppl
from foppl.runtime.symmetry import symmetry

MIXTURE = """(let [mu (foreach K [] (sample (normal 0 20)))
                   w  (sample (dirichlet (repeat K 2)))]
               (foreach [y ys]
                 (let [z (sample (discrete w))] (observe (normal (get mu z) 0.5) y)))
               {:lowest (min mu)})"""
SQUARE = "(let [x (sample (normal 0 2))] (observe (normal (* x x) 0.3) 9) {:up (> x 0)})"
TWO_SCALARS = """(let [mu1 (sample (normal 0 20)) mu2 (sample (normal centre 20))
                       w (sample (beta 2 b))]
                   (foreach [y ys] (observe (normal (if (sample (flip w)) mu1 mu2) 0.5) y))
                   {:ordered (< mu1 mu2)})"""


def clusters(count):
    """So far apart that each value's label is certain."""
    rng = np.random.default_rng(count)
    return [rng.normal(8 * k - 4 * count, 0.5, 5 + k) for k in range(count)]


def mean_of(ys):
    precision = 1 / 400 + len(ys) / 0.25
    return Moments(ys.sum() / 0.25 / precision, precision**-0.5)


def assert_aligned(posterior, answers):
    for name, (mean, sd) in answers.items():
        assert_mean(posterior.aligned[name], mean)
        assert_mean((posterior.aligned[name] - mean) ** 2, sd**2)


def mixture(count, engine="auto", **options):
    data = {"K": count, "ys": np.concatenate(clusters(count))}
    return foppl.infer(foppl.compile(MIXTURE, data), engine, seed=1, **options)


@pytest.mark.parametrize(
    ("count", "engine"), [(2, "auto"), (3, "auto"), (8, "auto"), (2, "gibbs"), (4, "gibbs")]
)
def test_a_mixture_has_every_labelling_and_aligned_components(count, engine):
    groups, posterior = clusters(count), mixture(count, engine)
    aligned, total = posterior.aligned, sum(len(ys) + 2 for ys in groups)
    assert posterior.warnings == []
    assert_moments(posterior, {"lowest": mean_of(groups[0])})
    assert_aligned(posterior, {f"mu[{k}]": mean_of(ys) for k, ys in enumerate(groups)})
    for k, ys in enumerate(groups):
        assert_mean(aligned[f"w[{k}]"], (len(ys) + 2) / total)
        assert_mean(posterior["mu"].argmin(axis=2) == k, 1 / count)
    assert (aligned["z[0]"] == 0).all()
    assert (posterior["z[0]"] == posterior["mu"].argmin(axis=2)).all()


@pytest.mark.parametrize("engine", ["auto", "gibbs"])
def test_components_may_be_separate_latents(engine):
    low, high = clusters(2)
    posterior = fit(TWO_SCALARS, engine, data={"ys": [*low, *high], "centre": 0, "b": 2})
    assert_moments(posterior, {"ordered": chance(0.5)})
    assert_aligned(posterior, {"mu1": mean_of(low), "mu2": mean_of(high)})
    assert_mean(posterior.aligned["w"], 7 / 15)


@pytest.mark.parametrize(("centre", "b"), [(15, 2), (0.01, 2), (0, 6)])
def test_priors_that_differ_are_no_symmetry(centre, b):
    low, high = clusters(2)
    posterior = fit(TWO_SCALARS, data={"ys": [*low, *high], "centre": centre, "b": b})
    ordered, swapped = (
        special.beta(2 + len(one), b + len(other))
        * stats.norm.pdf(one.mean(), 0, 20)
        * stats.norm.pdf(other.mean(), centre, 20)
        for one, other in ((low, high), (high, low))
    )
    assert posterior.aligned is None
    assert_moments(posterior, {"ordered": chance(ordered / (ordered + swapped))})


def test_a_label_with_a_prior_of_its_own_is_not_switched():
    source = MIXTURE.replace("[] (sample (normal 0 20))", "[[m s] priors] (sample (normal m s))")
    groups = clusters(3)
    data = {"K": 3, "ys": np.concatenate(groups), "priors": [[-12, 1], [0, 20], [0, 20]]}
    posterior = fit(source, data=data)
    assert (posterior["mu"].argmin(axis=2) == 0).all()
    assert_mean(posterior["mu"].argmax(axis=2) == 1, 0.5)
    assert_aligned(posterior, {"mu[1]": mean_of(groups[1]), "mu[2]": mean_of(groups[2])})


def test_the_states_of_a_hidden_markov_model():
    source = """(defn step [t state ys mu moves]
                  (let [z (sample state)]
                    (observe (normal (get mu z) 0.5) (get ys t))
                    (discrete (get moves z))))
                (let [mu    (foreach 3 [] (sample (normal 0 20)))
                      moves (foreach 3 [] (sample (dirichlet [1 1 1])))]
                  (loop 40 (discrete [1 1 1]) step ys mu moves)
                  mu)"""
    rng = np.random.default_rng(0)
    states = np.cumsum(rng.random(40) < 0.4) % 3
    posterior = fit(source, data={"ys": rng.normal(8 * states, 0.5)})
    counts = np.ones((3, 3))
    np.add.at(counts, (states[:-1], states[1:]), 1)
    shares = counts / counts.sum(axis=1, keepdims=True)
    for i, j in itertools.product(range(3), repeat=2):
        assert_mean(posterior.aligned[f"moves[{i},{j}]"], shares[i, j])
    assert_mean(posterior["moves[0,0]"], shares.trace() / 3)


def test_the_roots_of_a_square():
    x, _ = midpoints(0, 5, 20_000)
    root = weighted_moments(x, stats.norm.pdf(x, 0, 2) * stats.norm.pdf(9, x * x, 0.3))
    posterior = fit(SQUARE)
    assert_moments(posterior, {"up": chance(0.5), "x": Moments(0, np.hypot(root.mean, root.sd))})
    assert_aligned(posterior, {"x": root})


def test_each_factor_changes_sign_alone():
    source = """(let [L (foreach [s [2 3]] (foreach 2 [] (sample (normal 0 s))))]
                  (foreach [k [0 1], y [4 -6]]
                    (observe (normal (* (get-in L [0 k]) (get-in L [1 k])) 0.5) y))
                  L)"""
    posterior, (x, _) = fit(source), midpoints(-15, 15, 1000)
    a, b = np.meshgrid(x, x)
    for k, y in enumerate([4, -6]):
        masses = stats.norm.pdf(np.hypot(a / 2, b / 3)) * stats.norm.pdf(y, a * b, 0.5)
        size = weighted_moments(abs(a).ravel(), masses.ravel()).mean
        assert_mean(posterior.aligned[f"L[0,{k}]"], size)
        assert_mean(posterior.aligned[f"L[1,{k}]"], np.sign(y) * 1.5 * size)
    assert_mean((posterior["L[0,0]"] > 0) & (posterior["L[0,1]"] > 0), 0.25)


def test_a_factor_model_whose_optimisations_fail():
    source = """(let [L (foreach 4 [] (sample (normal 0 1)))
                      s (foreach 4 [] (sample (log-normal -0.5 0.5)))]
                  (foreach [row Y]
                    (let [f (sample (normal 0 1))]
                      (foreach [y row, l L, sd s] (observe (normal (* l f) sd) y))))
                  L)"""
    rng, loadings = np.random.default_rng(0), np.array([0.8, -0.8, 0.9, 0.7])
    rows = rng.normal(size=(80, 1)) * loadings + rng.normal(0, 0.5, (80, 4))
    posterior = fit(source, data={"Y": rows})
    assert posterior.warnings == []
    assert_mean(posterior["L[0]"] > 0, 0.5)
    draws = posterior.aligned["L"]
    assert (np.sign(draws) == np.sign(loadings)).all()
    assert (abs(draws.mean(axis=(0, 1)) - loadings) < 3 * draws.std(axis=(0, 1))).all()


def test_a_mode_that_is_its_own_copy_keeps_its_mass():
    source = """(let [x (sample (normal 0 4)) y (sample (normal 0 4))
                      k (sample (flip 0.5))]
                  (observe (normal (* x x) 0.3) (if k 9 0))
                  (observe (normal y 0.3) (if k 3 -3))
                  {:k k})"""
    x, _ = midpoints(-5, 5, 20_000)
    apart, central = (stats.norm.pdf(x, 0, 4) @ stats.norm.pdf(y, x * x, 0.3) for y in (9, 0))
    assert_moments(fit(source), {"k": chance(apart / (apart + central))})


def test_an_asymmetry_away_from_the_modes_is_seen(monkeypatch):
    monkeypatch.setattr(symmetry, "PROBE_DISTANCES", np.array([1e-6]))
    source = SQUARE.replace("{:up", "(factor (* -1e4 (pow (max 0 (- x 3.01)) 2))) {:up")
    x, _ = midpoints(-5, 5, 20_000)
    masses = stats.norm.pdf(x, 0, 2) * stats.norm.pdf(9, x * x, 0.3)
    masses *= np.exp(-1e4 * np.maximum(0, x - 3.01) ** 2)
    posterior = fit(source)
    assert posterior.aligned is None
    assert_moments(posterior, {"up": weighted_moments(x > 0, masses)})


@pytest.mark.parametrize("engine", ["auto", "gibbs"])
def test_one_mode_needs_no_search_for_symmetries(engine, monkeypatch):
    monkeypatch.delattr(symmetry, "LatentValues")
    source = "(foreach 3 [] (let [x (sample (normal 0 1))] (observe (normal x 1) 0) x))"
    assert fit(source, engine).aligned is None


def test_chains_that_mix_badly_are_still_warned_of():
    ys = np.random.default_rng(0).normal(np.repeat([-0.4, 0.4], 300), 0.5)
    posterior = fit(MIXTURE, "gibbs", data={"K": 2, "ys": ys}, draws=400)
    sizes = [draws.summary()["w[0]"]["ess_bulk"] for draws in (posterior.aligned, posterior)]
    assert sizes[0] < 200 < sizes[1]
    assert any(f"is only {sizes[0]:.0f}," in warning for warning in posterior.warnings)


def test_the_draws_do_not_depend_on_the_jobs():
    one, several = mixture(3, jobs=1), mixture(3, jobs=3)
    assert np.array_equal(one["mu"], several["mu"])
    assert np.array_equal(one.aligned["z"], several.aligned["z"])


def test_every_output_has_the_note_and_the_aligned_table():
    posterior = mixture(2)
    row = posterior.aligned.summary()["mu[0]"]
    for text in (str(posterior), posterior._repr_html_(), foppl.report(posterior).html):
        assert text.count("The posterior is symmetric") == 1
        assert f"{row['mean']:.3f}" in text
        assert "with labels switched at random" in text
    printed = json.loads(json.dumps(posterior.to_dict()))["aligned"]
    assert printed["symmetry"] == "swapping the labels of `mu`, `w`"
    assert row in printed["latent"]
