"""Posteriors on narrow curved ridges, which proposals from a fitted mixture follow."""

import numpy as np
import pytest
from monte_carlo import assert_mean, fit
from scipy import stats

# In each, x keeps its prior.
RIDGES = {
    "two bends": """(let [x (sample (normal 0 1)) y (sample (flat)) z (sample (flat))]
        (observe (normal (- y (* x x)) 0.1) 0) (observe (normal (- z (* y y)) 0.1) 0) x)""",
    "waves": """(let [x (sample (normal 0 1)) y (sample (flat))]
        (observe (normal (- y (sin (* 4 x))) 0.01) 0) x)""",
}


@pytest.mark.parametrize("seed", [1, 2, 3, 7, 11, 12])
@pytest.mark.parametrize("name", RIDGES)
def test_a_ridge_is_followed_into_its_tails(name, seed):
    posterior = fit(RIDGES[name], seed=seed)
    assert "fitted mixture" in posterior.facts
    assert not posterior.warnings
    assert_mean(posterior["x"] ** 2, 1)
    assert_mean(abs(posterior["x"]) > 2.5, 2 * stats.norm.sf(2.5))


@pytest.mark.parametrize("seed", [1, 2])
def test_each_arm_of_a_cross_gets_its_mass(seed):
    source = """(let [a (sample (normal 1 1)) b (sample (normal 0.5 2))]
        (observe (normal (* a b) 0.01) 0) a)"""
    a = np.linspace(-6, 8, 1_400_001)
    weights = stats.norm.pdf(a, 1) * stats.norm.pdf(0, 0.5 * a, np.hypot(2 * a, 0.01))
    posterior = fit(source, seed=seed, draws=4000)
    for edge in (0.02, 0.5, 2):
        assert_mean(abs(posterior["a"]) > edge, weights[abs(a) > edge].sum() / weights.sum())


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_saturation_curve_gets_both_its_thin_branches(seed):
    x, y = np.array([1, 2, 3, 4, 5, 7]), np.array([8.3, 10.3, 19, 16, 15.6, 19.8])
    source = """(let [a (sample (log-normal 3 2)) b (sample (log-normal 0 3))]
        (observe (normal (* a (- 1 (exp (* (- b) x)))) 3.2) y) {:a a :b b})"""
    a, b = np.exp(np.meshgrid(np.linspace(0, 12, 1200), np.linspace(-12, 14, 1300)))
    logs = stats.norm.logpdf(np.log(a), 3, 2) + stats.norm.logpdf(np.log(b), 0, 3)
    for time, value in zip(x, y, strict=True):
        logs += stats.norm.logpdf(value, -a * np.expm1(-b * time), 3.2)
    weights = np.exp(logs - logs.max())
    posterior = fit(source, data={"x": x, "y": y}, seed=seed)
    assert not posterior.warnings
    assert_mean(posterior["b"] > 5, np.average(b > 5, weights=weights))
    assert_mean(posterior["a"] > 40, np.average(a > 40, weights=weights))


def test_there_is_no_mixture_when_nuts_is_asked_for():
    assert "fitted mixture" not in fit(RIDGES["two bends"], "nuts").facts
