"""Prior and posterior predictive draws, against closed forms."""

import numpy as np
import pytest
from scipy import stats

import foppl

MEAN = "(let [mu (sample (normal 1 2))] (foreach [y y] (observe (normal mu 0.5) y)) mu)"


def assert_follows(draws, distribution):
    assert stats.kstest(np.ravel(draws), distribution.cdf).pvalue > 1e-3


def test_prior_predictive():
    simulation = foppl.simulate(foppl.compile(MEAN, {"y": [8, None, 9]}), draws=4000, seed=1)
    assert simulation["y"].shape == (1, 4000, 3)
    assert_follows(simulation["mu"], stats.norm(1, 2))
    for row in range(3):
        assert_follows(simulation[f"y[{row}]"] - simulation["mu"], stats.norm(0, 0.5))
    assert simulation.summary()["y[2]"]["sd"] == pytest.approx(np.hypot(2, 0.5), rel=0.05)


def test_posterior_predictive_goes_draw_by_draw():
    graph = foppl.compile(MEAN, {"y": [8, None, 9]})
    posterior = foppl.infer(graph, seed=1)
    simulation = foppl.simulate(graph, posterior=posterior, seed=1)
    assert np.array_equal(simulation["mu"], posterior["mu"])
    assert_follows(simulation["y"] - posterior["mu"][..., None], stats.norm(0, 0.5))
    assert not np.array_equal(simulation["y[1]"], posterior["y[1]"])
