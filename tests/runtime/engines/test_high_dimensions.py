"""Trajectories stay short in many dimensions, and along a ridge, and the draws stay right."""

import numpy as np
import pytest
from scipy import stats

import foppl
from foppl.runtime.adaptation import warmup
from foppl.runtime.mcmc.metric import estimate


def test_a_normal_of_two_thousand_dimensions_takes_few_steps():
    sds = np.geomspace(0.01, 100, 2000)
    graph = foppl.compile("(sample (normal 0 sds))", {"sds": sds})
    posterior = foppl.infer(graph, engine="nuts", draws=250, seed=1)
    assert posterior.sample_stats["n_steps"].mean() < 8  # plain leapfrog takes 15 or 31
    z = np.asarray(posterior.result).reshape(-1, 2000) / sds
    assert (z**2).mean() == pytest.approx(1, abs=0.01)
    assert (abs(z) > 3).mean() == pytest.approx(2 * stats.norm.sf(3), rel=0.1)


@pytest.mark.parametrize(("efficiency", "steps"), [(0, 7), (np.inf, 15)])
def test_rotations_and_a_least_depth_leave_a_skewed_posterior_as_it_is(
    efficiency, steps, monkeypatch
):
    monkeypatch.setattr(warmup, "SHORT_EFFICIENCY", efficiency)
    graph = foppl.compile("(sample (repeat 40 (gamma 2 1)))")
    posterior = foppl.infer(graph, engine="nuts", draws=2000, seed=1)
    assert np.median(posterior.sample_stats["n_steps"]) == steps
    draws = np.asarray(posterior.result).ravel()
    shares = np.array([0.005, 0.1, 0.5, 0.9, 0.995])
    below = (draws[:, None] < stats.gamma(2).ppf(shares)).mean(axis=0)
    assert (abs(below - shares) < 8 * np.sqrt(shares * (1 - shares) / len(draws))).all()


def test_the_metric_finds_a_ridge_from_far_fewer_draws_than_dimensions():
    rng, size = np.random.default_rng(0), 3000
    ridge = rng.choice([-1, 1], size) / np.sqrt(size)

    def scaled(rows, factor):
        return rows + (factor - 1) * np.outer(rows @ ridge, ridge)

    x = scaled(rng.standard_normal((120, size)), 20)
    metric = estimate(
        x[None], -scaled(x, 20**-2)[None], np.ones(size), curvature=lambda v: scaled(v, 20**-2)
    )
    # Along the ridge, the whitened posterior should have an sd near 1, and not near 20.
    assert np.linalg.norm(metric.whitened(metric.mean + 20 * ridge[None])) < 1.5


@pytest.mark.parametrize(("gradient_cost", "are_kept"), [(1e3, False), (1e9, True)])
def test_the_metric_keeps_mild_directions_only_if_gradients_are_costly(gradient_cost, are_kept):
    rng, size = np.random.default_rng(0), 250
    sds = np.r_[0.05, np.full(30, 2.0), np.ones(size - 31)]
    rotation = stats.ortho_group.rvs(size, random_state=rng)
    z = rng.standard_normal((1, 20 * size, size))
    x, gradients = z * sds @ rotation, -z / sds @ rotation
    metric = estimate(x, gradients, np.ones(size), gradient_cost=gradient_cost)
    assert metric.factors[0] < 0.2
    assert (len(metric.factors) > 30) == are_kept


@pytest.mark.parametrize("rank", [0, 3, 4, 9])
def test_a_metric_of_any_rank_whitens_its_normal(rank):
    rng, size = np.random.default_rng(rank), 24
    directions = stats.ortho_group.rvs(size, random_state=rng)[:rank]
    covariance = np.eye(size) + 400 * directions.T @ directions
    graph = foppl.compile("(sample (mvn (repeat 24 0) S))", {"S": covariance})
    posterior = foppl.infer(graph, engine="nuts", seed=1)
    assert posterior.sample_stats["n_steps"].mean() < 8
    z = np.linalg.solve(np.linalg.cholesky(covariance), posterior.result.reshape(-1, size).T)
    assert np.cov(z) == pytest.approx(np.eye(size), abs=0.15)


def test_independence_steps_on_tall_data_give_the_posterior():
    """There the proposals are made ahead, and evaluated together."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0.5, 2, 200_000)
    y = rng.poisson(3 * x)
    source = """(let [rate (sample (gamma 1 1))]
                  (observe (poisson (* x (exp (* one (log rate))))) y) rate)"""
    data = {"x": x, "y": y, "one": 1 + 1e-12 * rng.random(len(x))}  # so that no rows merge
    posterior = foppl.infer(foppl.compile(source, data), draws=1500, chains=2, seed=1)
    assert "independence" in posterior.facts
    exact = stats.gamma(1 + y.sum(), scale=1 / (1 + x.sum()))
    assert stats.kstest(np.ravel(posterior.result), exact.cdf).statistic < 0.04
