"""Independence steps leave the posterior as it is, however badly their proposal fits it."""

import numpy as np
import pytest
from scipy import stats

import foppl
from foppl.runtime.adaptation import independence

POSTERIORS = {
    "(gamma 30 2)": stats.gamma(30, scale=0.5),
    "(gamma 2 2)": stats.gamma(2, scale=0.5),
    "(beta 2 20)": stats.beta(2, 20),
    "(student-t 8 0 1)": stats.t(8),
    "(logistic 1 2)": stats.logistic(1, 2),
}
SHARES = np.array([0.005, 0.05, 0.3, 0.5, 0.7, 0.95, 0.995])


def kept_in_the_density(form):
    return foppl.compile(f"(let [x {form}] (factor (* 0 (sum [x]))) x)")


def is_by_independence(posterior):
    return (posterior.sample_stats["n_steps"] == 0).mean() > 0.8


@pytest.mark.parametrize("family", POSTERIORS)
def test_every_quantile_is_right(family, monkeypatch):
    monkeypatch.setattr(independence, "MIN_ACCEPTANCE", 0.0)
    monkeypatch.setattr(independence, "MAX_TAIL_WEIGHT", np.inf)
    graph = kept_in_the_density(f"(sample {family})")
    fits = (foppl.infer(graph, draws=50_000, seed=seed) for seed in range(9))
    posterior = next(fit for fit in fits if "independence" in fit.facts)
    below = posterior.result.reshape(100, -1, 1) < POSTERIORS[family].ppf(SHARES)
    batches = below.mean(axis=1)
    assert (abs(batches.mean(axis=0) - SHARES) < 4.5 * batches.std(axis=0) / 10).all()


def test_a_correlated_normal_gets_them_and_the_last_line_says_so():
    covariance = [[1, 9.9, 0], [9.9, 100, 0.01], [0, 0.01, 0.01]]
    source = "(let [x (foreach 3 [] (sample (flat)))] (observe (mvn x c) [1 2 3]) x)"
    posterior = foppl.infer(foppl.compile(source, {"c": covariance}), seed=1)
    assert is_by_independence(posterior)
    assert "15 in 16 by independence Metropolis" in posterior.facts
    assert np.cov(posterior["x"].reshape(-1, 3).T)[0, 1] == pytest.approx(9.9, rel=0.1)


def test_a_skewed_and_curved_posterior_gets_them_and_keeps_its_quantiles():
    source = """(let [x (sample (gamma 3 1)) y (sample (flat))]
                  (observe (normal (- y (* 0.3 x)) 1) 0) [x y])"""
    posterior = foppl.infer(foppl.compile(source), draws=50_000, seed=1)
    assert is_by_independence(posterior)
    x, y = (posterior[name].reshape(100, -1, 1) for name in "xy")
    for shares in (stats.gamma.cdf(x, 3), stats.norm.cdf(y - 0.3 * x)):
        batches = (shares < SHARES).mean(axis=1)
        assert (abs(batches.mean(axis=0) - SHARES) < 4.5 * batches.std(axis=0) / 10).all()


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("(sample (normal 0 1))", {"engine": "nuts"}),
        ("(sample (normal 0 1))", {"target_accept": 0.9}),
        ("(sum (foreach 6 [] (sample (student-t 3))))", {}),
        ("(let [x (sample (normal 0 9))] (factor (log (+ 2e-4 (exp (- (* x x)))))) x)", {}),
    ],
)
def test_there_are_none_when_nuts_is_asked_for_or_the_proposal_fits_badly(form, options):
    posterior = foppl.infer(kept_in_the_density(form), seed=1, **options)
    assert "independence" not in posterior.facts
