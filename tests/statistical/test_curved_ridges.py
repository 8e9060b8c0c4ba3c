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


@pytest.mark.parametrize("seed", [1, 2, 3])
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


def test_there_is_no_mixture_when_nuts_is_asked_for():
    assert "fitted mixture" not in fit(RIDGES["two bends"], "nuts").facts
