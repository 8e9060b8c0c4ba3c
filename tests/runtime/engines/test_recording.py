"""Latents that are drawn back only when they are first read."""

import pickle

import numpy as np
import pytest
from scipy import special, stats

import foppl
from foppl.runtime.engines import recording

Y = np.random.default_rng(0).normal(np.arange(120) % 2 * 2.0)
MIXTURE = """(let [mu (sample (normal 2 1))
                   z (foreach [y y] (let [z (sample (bernoulli 0.5))]
                                      (observe (normal (* z mu) 1) y) z))]
               {result})"""


def fit(result="{:double (* 2 mu)}", **options):
    return foppl.infer(foppl.compile(MIXTURE.format(result=result), {"y": Y}), seed=1, **options)


def test_the_result_and_the_sampled_latents_are_read_without_drawing_the_others(monkeypatch):
    monkeypatch.delattr(recording, "fill")
    posterior = fit(draws=50)
    assert (posterior["double"] == 2 * posterior["mu"]).all()
    assert (posterior.result[..., 0] == posterior["double"]).all()
    with pytest.raises(NameError):
        posterior["z"]


def test_each_is_drawn_given_its_own_point():
    posterior = fit()
    mu = posterior["mu"][..., None]
    chance = special.expit(stats.norm.logpdf(Y, mu) - stats.norm.logpdf(Y))
    errors = posterior["z"] - chance
    for weights in (np.ones_like(mu), mu - mu.mean()):
        sds = np.sqrt((weights**2 * chance * (1 - chance)).sum(axis=(0, 1)))
        assert abs((weights * errors).sum(axis=(0, 1)) / sds).max() < 4.5
    # Across all the rows, the errors would show a draw that was paired with another point.
    slopes = (mu - mu.mean()) * (Y - mu.mean())
    assert abs((slopes * errors).sum()) < 4 * np.sqrt((slopes**2 * chance * (1 - chance)).sum())


def test_the_draws_depend_on_the_seed_alone():
    one, other = fit(draws=50, jobs=1), fit(draws=50, jobs=2)
    before, copy = one["mu"], pickle.loads(pickle.dumps(other))
    assert (one["z"] == copy["z"]).all()
    assert one.summary().latent[0]["mean"] == pytest.approx(before.mean())
    assert (copy["mu"] == before).all()


def test_a_result_that_needs_them_has_the_same_draws_as_they_do():
    posterior = fit("{:total (sum z)}", draws=50)
    assert (posterior["total"] == posterior["z"].sum(axis=2)).all()
