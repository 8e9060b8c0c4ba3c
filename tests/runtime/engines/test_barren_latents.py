"""Latents that nothing observed depends on are drawn after the fit."""

import numpy as np
import pytest
from monte_carlo import Moments, assert_moments, fit, moments_of
from scipy import stats

ENGINES = ["auto", "nuts", "hmc", "metropolis", "gibbs", "smc"]
COIN = "(let [p (sample (beta 1 1))] (observe (binomial 40 p) 26) %s)"


@pytest.mark.parametrize("engine", ENGINES)
def test_a_prediction_has_the_predictive_distribution(engine):
    posterior = fit(COIN % "(let [votes (sample (binomial 1000000 p))] votes)", engine)
    assert_moments(posterior, {"votes": moments_of(stats.betabinom(1_000_000, 27, 15))})
    assert "`votes` drawn after the fit" in posterior.explanation


def test_a_missing_outcome_does_not_change_how_the_rest_is_fitted():
    source = "(let [s (sample (half-normal 1))] (observe (normal 0 s) y) s)"
    whole, gappy = (fit(source, data={"y": y}) for y in ([0.01, -0.02], [0.01, None, -0.02]))
    assert gappy.gradients == whole.gradients
    assert np.array_equal(gappy["s"], whole["s"])
    assert_moments(gappy, {"y[1]": Moments(0, np.sqrt((whole["s"] ** 2).mean()))})


@pytest.mark.parametrize("engine", ENGINES)
def test_an_invalid_parameter_still_rules_its_run_out(engine):
    source = """(let [m (sample (normal 0 1)) s (sample (normal m 1))]
                  (observe (normal 0 1) 0) (sample (normal 0 s)) s)"""
    assert_moments(fit(source, engine), {"s": moments_of(stats.halfnorm(scale=2**0.5))})


def test_a_prediction_reads_a_label_that_was_summed_out():
    source = """(let [m (sample (normal 0 0.001)) z (foreach [y [3 0]] (let [k (sample (flip 0.5))]
                                                       (observe (normal (+ m (* 3 k)) 0.3) y) k))]
                  {:next (sample (normal (* 10 (first z)) 1))})"""
    assert_moments(fit(source), {"next": Moments(10, 1)})


def test_with_nothing_observed_auto_draws_from_the_prior_and_a_named_engine_samples_it():
    source = "(sample (gamma 3 1))"
    assert "no chain needed" in fit(source).facts
    assert fit(source, "nuts").sample_stats["n_steps"].min() > 0
