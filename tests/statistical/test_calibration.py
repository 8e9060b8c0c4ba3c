"""A quick form of benchmarks/calibration.py, and proof that it can fail."""

import numpy as np
import pytest
from calibrated.models import MODELS
from calibrated.ranks import calibration, uniformity

import foppl
from foppl.compiler.passes import coordinates

FALSE_ALARM = 1e-5


@pytest.mark.parametrize("model", MODELS.values(), ids=list(MODELS))
def test_the_ranks_of_the_truth_are_uniform(model):
    quantity, p_value = calibration(model, model.samplers[0], fits=12, seed=1)
    assert p_value > FALSE_ALARM, quantity


@pytest.mark.parametrize(
    ("name", "remark"),
    [
        ("centring", "`theta` partially non-centred"),
        ("centring_by_family", "`a`, `b`, `c` partially non-centred"),
        ("centring_by_hand", "`z` partially non-centred"),
        ("centring_of_a_vector", "`f` partially non-centred"),
        ("mixture", "`z` summed out"),
        ("hidden_chain", "`z` summed out"),
        ("change_point", "`day` summed out"),
        ("gibbs_alternation", "`n` updated by Gibbs"),
        ("summed_counts", "`n` integrated out"),
        ("conjugate_pairs", "`p`, `rate` integrated out"),
        ("linear_gaussian", "`start`, `level.sample` integrated out"),
        ("switch", "jumps between 2 modes"),
        ("spikes_and_slabs", "`b` updated by Gibbs"),
        ("bundle_with_independence_steps", "independence"),
    ],
)
def test_a_model_gets_the_rewrite_that_it_is_there_for(name, remark):
    _, data = MODELS[name].simulate(np.random.default_rng(1))
    posterior = foppl.infer(foppl.compile(MODELS[name].source, data), draws=100, seed=1)
    assert remark in posterior.reason + posterior.facts


def test_a_dropped_jacobian_is_caught(monkeypatch):
    apply = coordinates._Above.apply
    monkeypatch.setattr(coordinates._Above, "apply", lambda *args: (apply(*args)[0], 0.0))
    assert calibration(MODELS["transforms"], "nuts", fits=100, seed=1)[1] < FALSE_ALARM


def test_a_sampler_that_ignores_the_data_is_caught():
    model = MODELS["random_bounds"]
    blind = model._replace(source=model.source.replace("(observe (normal x 0.5) y)", ""))
    quantity, p_value = calibration(blind, "lw", fits=50, seed=1)
    assert quantity == "gap"
    assert p_value < FALSE_ALARM


@pytest.mark.parametrize("shape", [(1.5, 1), (0.6, 0.6), (2, 2)], ids=["bias", "narrow", "wide"])
def test_each_kind_of_error_shows_in_the_ranks(shape):
    rng = np.random.default_rng(1)
    assert uniformity(rng.beta(*shape, 500)) < FALSE_ALARM < uniformity(rng.random(500))
