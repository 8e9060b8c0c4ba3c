"""`compile`, `load`, `log_prob`, `grad_log_prob` and `run`."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from monte_carlo import assert_mean
from scipy import stats

import foppl

SOURCE = """(let [s (sample (gamma 3 2))
                  z (foreach 2 [] (sample (normal 1 s)))
                  k (sample (discrete [1 3]))]
              (observe (student-t 4 (get z k) s) 0.5)
              (factor (- s))
              {:chosen (get z k) :flags [true nil]})"""
GRAPH = foppl.compile(SOURCE)
POINT = {"s": 1.3, "z": [0.2, -0.7], "k": 1}


def log_weight(s, z, k):
    return stats.t.logpdf(0.5, 4, z[k], s) - s


def log_joint(s, z, k):
    prior = stats.gamma.logpdf(s, 3, scale=1 / 2) + stats.norm.logpdf(z, 1, s).sum()
    return prior + np.log([0.25, 0.75][k]) + log_weight(s, z, k)


@pytest.mark.parametrize(
    "values",
    [POINT, {**POINT, "z": np.array(POINT["z"])}, {"s": 1.3, "z[0]": 0.2, "z[1]": -0.7, "k": True}],
)
def test_log_prob_is_the_joint_on_the_natural_scale(values):
    assert foppl.log_prob(GRAPH, values) == pytest.approx(log_joint(**POINT), rel=1e-12)


def test_the_gradient_is_by_the_continuous_latents_under_the_names_given():
    def slope(direction):
        ends = np.array([1.3, 0.2, -0.7]) + np.outer([1e-6, -1e-6], direction)
        above, below = (log_joint(s, z, 1) for s, *z in ends)
        return (above - below) / 2e-6

    gradient = foppl.grad_log_prob(GRAPH, POINT)
    assert gradient.keys() == {"s", "z"}
    assert [gradient["s"], *gradient["z"]] == pytest.approx(list(map(slope, np.eye(3))), rel=1e-6)


@pytest.mark.parametrize("change", [{"s": -1}, {"s": np.nan}, {"k": 2}, {"k": 0.5}])
def test_a_point_outside_the_support_has_probability_zero(change):
    assert foppl.log_prob(GRAPH, POINT | change) == -np.inf
    assert np.isnan(foppl.grad_log_prob(GRAPH, POINT | change)["s"])


@pytest.mark.parametrize("function", [foppl.log_prob, foppl.grad_log_prob])
@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"s": 1, "z[0]": 0, "k": 0}, r"no value for the latent `z\[1\]`"),
        ({**POINT, "zz": 1}, "did you mean `z`"),
        ({**POINT, "z": [1, 2, 3]}, "in the shape 2"),
        ({**POINT, "s": "wide"}, "one number"),
    ],
)
def test_a_wrong_point_is_refused(function, values, message):
    with pytest.raises(foppl.FopplError, match=message):
        function(GRAPH, values)


def test_a_run_gives_its_value_choices_and_weight():
    run = foppl.run(SOURCE, seed=1)
    assert list(run.choices) == GRAPH.latent
    s, *z, k = run.choices.values()
    assert run.value == {"chosen": z[k], "flags": [True, None]}
    assert run.log_weight == pytest.approx(log_weight(s, z, k))
    assert foppl.log_prob(GRAPH, run.choices) == pytest.approx(log_joint(s, z, k))


def test_runs_follow_their_seed():
    assert foppl.run(SOURCE, seed=1) == foppl.run(SOURCE, seed=1) != foppl.run(SOURCE, seed=2)
    assert foppl.run(SOURCE) != foppl.run(SOURCE)


def test_runs_draw_from_the_prior_and_list_only_the_samples_that_ran():
    source = "(let [go (sample (flip p))] (when go (let [x (sample (normal 0 1))] x)))"
    runs = [foppl.run(source, {"p": 0.3}, seed=seed) for seed in range(400)]
    assert all(("x" in run.choices) == run.choices["go"] for run in runs)
    assert_mean([[run.choices["go"] for run in runs]], 0.3)


def test_load_takes_paths_and_names_them_in_errors(tmp_path):
    model, data = tmp_path / "model.foppl", tmp_path / "data.json"
    model.write_text("; σ is known\n(observe (normal 0 1) y)", encoding="utf-8")
    data.write_text('{"y": 2}')
    assert (
        foppl.load(model, data).observed == foppl.load(str(model), str(data)).observed == {"y": 2}
    )
    with pytest.raises(foppl.FopplError) as raised:
        foppl.load(model)
    assert (raised.value.line, raised.value.column) == (2, 23)
    assert str(raised.value).startswith(f"{model}:2:23: error:")
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: foppl.compile(Path("model.foppl")), "foppl.load"),
        (lambda: foppl.run(3), "must be a string"),
        (lambda: foppl.run(GRAPH, {"y": 1}), "has its own data"),
        (lambda: foppl.run("1", seed=-1), "`seed` must be"),
        (lambda: foppl.infer(SOURCE), "needs a graph"),
    ],
)
def test_a_wrong_argument_says_what_is_needed(call, message):
    with pytest.raises(foppl.FopplError, match=message):
        call()


def test_every_public_name_loads_and_no_other():
    assert [getattr(foppl, name).__name__ for name in dir(foppl)] == sorted(foppl.__all__)
    assert not hasattr(foppl, "fit")
