"""Replaying a run, and the log joint of foppl's own draws."""

import math

import numpy as np
import pytest
from scipy import stats

import foppl

SOURCE = """(let [c (sample (flip 0.5)) w (sample (dirichlet [1 2]))
      x (when c (sample (gamma 2 1))) z (sample (normal [0 0] 1))]
  (observe (normal (if c x 0) 1) [1 nil])
  (factor (first z))
  c)"""


def test_a_run_gives_each_log_density():
    run = foppl.run(SOURCE, choices={"c": True, "w": [0.3, 0.7], "x": 2, "z": [0.5, 1]}, seed=1)
    normal = stats.norm.logpdf
    assert run.log_probs == pytest.approx(
        {
            "c": math.log(0.5),
            "w": stats.beta.logpdf(0.3, 1, 2),
            "x": stats.gamma.logpdf(2, 2),
            "z[0]": normal(0.5),
            "z[1]": normal(1),
            "observe1[0]": normal(1, 2),
            "observe1[1]": normal(run.choices["observe1[1]"], 2),
        }
    )
    assert run.log_weight == pytest.approx(normal(1, 2) + 0.5)


@pytest.mark.parametrize("seed", range(4))
def test_a_replay_is_the_same_run_and_has_the_graphs_density(seed):
    graph, run = foppl.compile(SOURCE), foppl.run(SOURCE, seed=seed)
    assert foppl.run(graph, choices=run.choices, seed=9) == run
    joint = sum(run.log_probs.values()) + run.choices["z[0]"]
    assert foppl.log_prob(graph, run.choices) == pytest.approx(joint)
    given = foppl.run(graph.condition({"z": [1, 2]}), choices={"c": False})
    assert given.log_probs["z[1]"] == pytest.approx(stats.norm.logpdf(2))


def test_choices_that_do_not_fit():
    assert "x" not in foppl.run(SOURCE, choices={"c": False, "x": 1}).choices
    assert foppl.run(SOURCE, choices={"c": True, "x": -1}).log_probs["x"] == -math.inf
    with pytest.raises(foppl.FopplError, match="`cc`, which is no latent"):
        foppl.run(SOURCE, choices={"cc": True})


def test_log_prob_takes_a_posteriors_draws():
    graph = foppl.compile(SOURCE)
    posterior = foppl.infer(graph, "lw", draws=20, seed=1)
    assert np.isnan(posterior["x"]).any()
    for draw in range(20):
        state = {name: posterior[name][0, draw] for name in ("c", "w", "x", "z", "observe1")}
        terms = [vertex.log_prob(state) for vertex in graph.vertices.values()]
        assert -math.inf < foppl.log_prob(graph, state) == pytest.approx(sum(terms))
        assert np.isfinite(foppl.grad_log_prob(graph, state)["z"]).all()
    del state["x"]
    with pytest.raises(foppl.FopplError, match="no value for the latent `x`"):
        foppl.log_prob(graph, state | {"c": True})
