"""The replicates of a predictive check, from graphs whose sites have axes."""

import numpy as np
import pytest
from scipy import stats

import foppl
from foppl.runtime.simulation.replicates import replicate

ROWS = 600
Y = np.random.default_rng(0).normal(np.tile([-5.0, 5.0], ROWS // 2))
CHAIN = """(defn step [t before mu]
  (let [z (sample (discrete (get [[0.1 0.9] [0.9 0.1]] before)))]
    (observe (normal (* mu (- (* 2 z) 1)) 1) (get y t)) z))
(let [mu (sample (normal 5 0.001))] (loop (count y) 0 step mu) mu)"""
MIXTURE = """(let [mu (sample (normal 5 0.001))]
  (foreach [y y] (observe (normal (if (sample (flip 0.5)) mu (- mu)) 1) y)) mu)"""


def fit(source, y):
    return foppl.infer(foppl.compile(source, {"y": y}), seed=1, chains=1, draws=50, warmup=50)


@pytest.mark.parametrize("source", [MIXTURE, CHAIN])
def test_each_row_has_its_own_latent_and_its_own_noise(source):
    posterior = fit(source, Y)
    [site] = replicate(posterior, posterior.graph, range(20, 21), 10**6)
    assert len(posterior.graph.rolled.nodes) < 10
    assert np.array_equal(site.observed, Y)
    assert stats.kstest(site.replicates[0] - 5 * np.sign(Y), "norm").pvalue > 1e-3


def test_a_long_site_is_thinned_and_its_gaps_are_left_out():
    y = np.where(np.arange(ROWS) == 1, np.nan, Y)
    posterior = fit("(let [s (sample (gamma 2 1))] (observe (normal 0 s) y) s)", y)
    [site] = replicate(posterior, posterior.graph, range(20, 51), 20 * ROWS // 3)
    assert (site.step, site.replicates.shape) == (3, (20, ROWS // 3))
    assert np.array_equal(site.observed, np.delete(Y, 1)[::3])
