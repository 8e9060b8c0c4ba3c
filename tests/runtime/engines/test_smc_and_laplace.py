"""`smc` and `laplace`, against closed forms."""

import known_posteriors as known
import numpy as np
import pytest
from monte_carlo import STANDARD_ERRORS, Moments, assert_moments, fit
from scipy import stats

import foppl

MODELS = [
    known.normal_mean,
    known.line,
    known.shares,
    known.random_bound,
    known.hierarchy,
    known.outlier,
    known.unseen_count,
    known.step,
    known.hidden_chain,
    known.two_branches,
    known.pinned_sum,
]


@pytest.mark.parametrize("model", MODELS)
def test_smc_finds_the_posterior_and_the_evidence(model):
    source, answers, log_evidence = model()
    posterior = fit(source, "smc")
    assert_moments(posterior, answers)
    assert posterior.log_evidence_se < 0.05
    error = STANDARD_ERRORS * posterior.log_evidence_se + 1e-9
    assert posterior.log_evidence == pytest.approx(log_evidence, abs=error)


def test_the_standard_error_of_the_evidence_is_its_spread_over_seeds():
    source = "(let [m (sample (normal [0 0] 10))] (observe (normal m 0.1) [1 -2]) m)"
    fits = [fit(source, "smc", draws=400, seed=seed) for seed in range(20)]
    truth = stats.norm.logpdf([1, -2], 0, np.hypot(10, 0.1)).sum()
    scores = [(each.log_evidence - truth) / each.log_evidence_se for each in fits]
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.7


def test_smc_says_when_it_missed_a_mode_far_from_the_prior():
    y = 300 + 2 * stats.norm.ppf(np.linspace(0.01, 0.99, 100))
    source = "(observe (normal (sample (normal 0 10)) (sample (half-cauchy 5))) y)"
    assert any("missed a mode" in warning for warning in fit(source, "smc", {"y": y}).warnings)


def test_smc_under_a_constraint_that_few_draws_meet():
    posterior = fit("(observe (dirac (> (min (sample (normal [0 0 0] 1))) 1.2)) true)", "smc")
    error = STANDARD_ERRORS * posterior.log_evidence_se
    assert posterior.log_evidence == pytest.approx(3 * stats.norm.logsf(1.2), abs=error)


def test_smc_refuses_a_prior_that_cannot_be_drawn_from():
    with pytest.raises(foppl.FopplError, match="`m` cannot be drawn"):
        fit("(let [m (sample (flat))] (observe (normal m 1) 0) m)", "smc")


def test_laplace_is_exact_for_correlated_normals():
    source, answers, log_evidence = known.line()
    posterior = fit(source, "laplace")
    assert_moments(posterior, answers)
    assert posterior.elbo == pytest.approx(log_evidence, abs=1e-6)
    assert posterior.warnings == []


def test_laplace_takes_the_mode_and_the_curvature_on_the_log_scale():
    """log r has the density exp(9u - 4eᵘ), whose mode is log(9/4) and curvature 9."""
    source = "(let [r (sample (gamma 2 1))] (observe (poisson r) [1 2 4]) {:log (log r)})"
    posterior = fit(source, "laplace")
    assert_moments(posterior, {"log": Moments(np.log(9 / 4), 1 / 3)})
    assert posterior.mode["r"] == posterior.to_dict()["mode"]["r"] == pytest.approx(9 / 4, 1e-4)


def test_laplace_says_that_it_covers_one_of_two_modes():
    source = "(let [x (sample (normal 0.1 2))] (observe (normal (* x x) 0.3) 9) x)"
    assert any("covers only one" in warning for warning in fit(source, "laplace").warnings)
