"""The worked examples against exact answers."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import foppl

FOLDER = Path(__file__).parents[2] / "examples" / "algorithms"
# The arms have different numbers of latents. Given `far`, y is normal with variance 3 or 2.
BRANCHING = """(let [far (sample (flip 0.3))
      x (if far (+ (sample (normal 2 1)) (sample (normal 0 1))) (sample (normal 0 1)))]
  (observe (normal x 1) 1.5)
  far)"""
WEIGHTS = 0.3 * stats.norm.pdf(1.5, 2, 3**0.5), 0.7 * stats.norm.pdf(1.5, 0, 2**0.5)
FAR = pytest.approx(WEIGHTS[0] / sum(WEIGHTS), abs=0.04)
RATE = "(let [rate (sample (gamma 2 1))] (observe (poisson rate) [3 5 4]) rate)"  # gamma(14, 4)


def fit(name, model, count):
    return runpy.run_path(FOLDER / f"{name}.py")[name](model, count, np.random.default_rng(1))


def test_each_is_short():
    lengths = [len(path.read_text(encoding="utf-8").splitlines()) for path in FOLDER.glob("*.py")]
    assert len(lengths) == 5
    assert max(lengths) < 60


def test_likelihood_weighting():
    states, log_weights = fit("likelihood_weighting", foppl.compile(BRANCHING), 5000)
    assert np.average([state["far"] for state in states], weights=np.exp(log_weights)) == FAR
    assert np.exp(log_weights).mean() == pytest.approx(sum(WEIGHTS), rel=0.05)


def test_metropolis_within_gibbs():
    states = fit("metropolis_within_gibbs", foppl.compile(BRANCHING), 5000)
    assert np.mean([state["far"] for state in states]) == FAR


def test_trace_metropolis():
    runs = fit("trace_metropolis", foppl.compile(BRANCHING), 12_000)
    assert np.mean([run.value for run in runs]) == FAR


def test_hamiltonian_monte_carlo():
    rates = fit("hamiltonian_monte_carlo", foppl.compile(RATE), 3000)["rate"]
    assert (rates.mean(), rates.std()) == pytest.approx((3.5, 14**0.5 / 4), rel=0.06)
    assert fit("hamiltonian_monte_carlo", foppl.compile(BRANCHING), 3000)["far"].mean() == FAR


def test_black_box_vi():
    """The closest normal to the log of a gamma(a, b) has variance 1/a, and exp of it mean a/b."""
    [mean], [sd], elbo = fit("black_box_vi", foppl.log_density(foppl.compile(RATE)), 1000)
    assert (mean, sd) == pytest.approx((math.log(3.5) - 1 / 28, 14**-0.5), abs=0.02)
    evidence = special.gammaln(14) - 14 * math.log(4) - special.gammaln([4, 6, 5]).sum()
    assert elbo == pytest.approx(evidence, abs=0.1)
