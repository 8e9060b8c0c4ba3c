"""Prior and posterior predictive draws, against closed forms."""

import json
import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import foppl
from foppl.cli import app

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


def fit(source, data=None, **options):
    return foppl.infer(foppl.compile(source, data), seed=1, **{"draws": 250} | options)


def predict(posterior, data=None, **options):
    return foppl.simulate(posterior.graph, posterior=posterior, data=data, seed=2, **options)


def warned(simulation, words):
    return any(words in warning for warning in simulation.warnings)


def test_a_seed_repeats_and_draws_thin_or_repeat_the_posterior():
    posterior = fit(MEAN, {"y": [8, 9]})
    assert np.array_equal(predict(posterior)["y"], predict(posterior)["y"])
    assert np.array_equal(predict(posterior, draws=100)["mu"][0], posterior["mu"].ravel()[::10])
    more = pickle.loads(pickle.dumps(predict(posterior, draws=2000)))
    assert np.array_equal(more["mu"][0, ::2], posterior["mu"].ravel())
    assert len(np.unique(more["y[0]"])) == 2000


def test_set_comes_before_the_posterior():
    simulation = predict(fit(MEAN, {"y": [8, 9]}), set={"mu": -3, "y[1]": 0})
    assert_follows(simulation["y[0]"], stats.norm(-3, 0.5))
    assert not simulation["y[1]"].any()


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"sigma": 1}, "nothing is named `sigma`"),
        ({"s": -1}, "can never be"),
        ({"s": float("nan")}, "can never be"),
        ({"k": 2}, "can never be"),
        ({"k": 0.5}, "can never be"),
        ({"w[0]": 0.5}, "as a whole"),
        ({"w": [1, 0, 0]}, "in the shape 2"),
    ],
)
def test_values_that_cannot_be_set(values, words):
    source = "(let [s (sample (gamma 1 1)) k (sample (flip 0.5)) w (sample (dirichlet [1 1]))] s)"
    with pytest.raises(foppl.FopplError, match=words):
        foppl.simulate(foppl.compile(source), set=values)


GROUPS = """
(let [tau (sample (half-normal 20))
      z (foreach [_ (levels g)] (sample (normal 0 1)))
      effect (* tau z)]
  (observe (normal (get effect (codes g)) 0.1) y)
  {:effect effect})"""


@pytest.fixture(scope="module")
def groups():
    return fit(GROUPS, {"g": list("bbccdd"), "y": [10, 10, 20, 20, 30, 30]})


@pytest.mark.parametrize("outcome", [{}, {"y": [None] * 2}, {"y": []}, {"y": [0, 0]}])
def test_a_subset_of_the_groups(groups, outcome):
    simulation = predict(groups, {"g": ["d", "c"]} | outcome)
    assert simulation["y"].mean(axis=(0, 1)) == pytest.approx([30, 20], abs=0.05)
    assert not simulation.warnings


def test_a_new_group_comes_from_its_prior(groups):
    simulation = predict(groups, {"g": ["a", "b"]})
    assert np.array_equal(simulation["z[b]"], groups["z[b]"])
    assert_follows(simulation["effect[a]"] / groups["tau"], stats.norm())
    assert_follows(simulation["y[0]"] - simulation["effect[a]"], stats.norm(0, 0.1))
    assert "1 new level of g: a" in simulation.facts
    assert not simulation.warnings


def test_levels_that_the_program_is_given_are_matched_by_label():
    source = GROUPS.replace("(levels g)", "names").replace("(codes g)", "(codes g names)")
    posterior = fit(source, {"names": ["b", "c"], "g": list("bbcc"), "y": [10, 10, 20, 20]})
    simulation = predict(posterior, {"names": ["c", "a", "b"], "g": list("bca")})
    assert simulation["y"].mean(axis=(0, 1))[:2] == pytest.approx([10, 20], abs=0.05)
    assert_follows(simulation["z[a]"], stats.norm())


def test_a_code_that_is_used_as_a_number_keeps_its_value():
    source = "(let [b (sample (normal 0 10))] (observe (normal (* b (codes sex)) 0.1) y) b)"
    posterior = fit(source, {"sex": ["f", "m"], "y": [0, 5]})
    assert predict(posterior, {"sex": ["m"]})["y"].mean() == pytest.approx(5, abs=0.05)


@pytest.mark.parametrize("data", [{"x": [5]}, {"x": [5, 9], "y": [None, None]}])
def test_a_standardised_predictor_keeps_the_scale_of_the_fit(data):
    source = """(defn standard [v] (/ (- v (mean v)) (sd v)))
    (let [b (sample (normal 0 10))] (observe (normal (* b (standard x)) 0.01) (log y)) b)"""
    posterior = fit(source, {"x": [1, 2, 3], "y": np.exp([-2, 0, 2])})
    simulation = predict(posterior, data)
    assert simulation["log-y[0]"].mean() == pytest.approx(6, abs=0.01)
    assert not simulation.warnings


@pytest.mark.parametrize("use", ["x", "(if x 1 0)", "(if (nil? x) 1 0)"])
def test_only_an_outcome_may_be_absent(use):
    source = f"(foreach [x xs w ws y ys] (observe (normal {use} w) y))"
    graph = foppl.compile(source, {"xs": [1], "ws": [1], "ys": [1]})
    with pytest.raises(foppl.FopplError, match="unknown name `xs`"):
        foppl.simulate(graph, data={"ws": [1, 2]})


MIXTURE = """
(let [p (sample (beta 50 50))
      z (foreach (count x) [] (sample (flip p)))]
  (foreach [z z x x y y] (observe (normal (if z 10 x) 1) y))
  p)"""


def test_latents_of_rows_go_only_to_the_same_rows():
    posterior = fit(MIXTURE, {"x": [0, 0, 0], "y": [10, 0, 10]})
    other = predict(posterior, {"x": [1, 0, 0]})
    assert other["z"].mean(axis=(0, 1)) == pytest.approx([0.5] * 3, abs=0.06)
    assert not other.warnings
    assert predict(posterior, {"x": [1, 0]}, set={"z[1]": True})["y[1]"].min() > 5
    longer = predict(posterior, {"x": [0] * 4, "y": [10, 0, 10, None]})
    assert longer["z"].mean(axis=(0, 1)) == pytest.approx([1, 0, 1, 0.5], abs=0.06)


def test_groups_that_are_numbered_go_by_position():
    source = "(let [a (foreach n [] (sample (normal 0 9)))] (observe (normal (get a j) 0.1) y) a)"
    posterior = fit(source, {"n": 2, "j": [0, 0, 1, 1], "y": [1, 1, 2, 2]})
    simulation = predict(posterior, {"n": 3, "j": [1, 2]})
    assert np.array_equal(simulation["a"][..., :2], posterior["a"])
    assert_follows(simulation["a[2]"], stats.norm(0, 9))


def test_a_vector_of_another_length_is_refused():
    source = "(let [w (sample (dirichlet alphas))] (observe (discrete w) 0) w)"
    with pytest.raises(foppl.FopplError, match="another shape"):
        predict(fit(source, {"alphas": [1, 1, 1]}), {"alphas": [1, 1]})


def test_a_posterior_of_another_model():
    posterior = fit(MEAN, {"y": [-8, -9]})
    with pytest.raises(foppl.FopplError, match="another model"):
        foppl.simulate(foppl.compile("(let [a (sample (normal 0 1))] a)"), posterior=posterior)
    with pytest.raises(foppl.FopplError, match="can never be"):
        foppl.simulate(foppl.compile("(let [mu (sample (gamma 1 1))] mu)"), posterior=posterior)
    wider = foppl.compile("(let [mu (sample (normal 0 1)) a (sample (normal mu 1))] a)")
    simulation = foppl.simulate(wider, posterior=posterior, seed=1)
    assert_follows(simulation["a"] - posterior["mu"], stats.norm())
    assert warned(simulation, "another text")
    assert warned(simulation, "lacks `a`")


def test_sites_of_one_name_are_told_apart_by_their_place():
    source = (
        """[(when both (let [a (sample (normal -9 1))] a)) (let [a (sample (normal 9 1))] a)]"""
    )
    posterior = fit(source, {"both": False})
    simulation = predict(posterior, {"both": True})
    assert np.array_equal(simulation["a_2"], posterior["a"])
    assert_follows(simulation["a"], stats.norm(-9))


def test_later_forms_use_the_fresh_draw():
    source = """(defn step [t before] (observe (normal before 1) (get y t)))
    {:end (loop 4 0 step) :total (sum (observe (normal 0 1) y))}"""
    simulation = foppl.simulate(foppl.compile(source, {"y": [50] * 4}), seed=1)
    assert_follows(simulation["end"], stats.norm(0, 2))
    assert_follows(simulation["total"], stats.norm(0, 2))


def test_an_observed_count_of_a_loop_stays_as_it_is():
    source = "(let [n (observe (poisson 9) 2)] {:x (foreach n [] (sample (normal 0 1)))})"
    simulation = foppl.simulate(foppl.compile(source), seed=1)
    assert simulation["x"].shape == (1, 1000, 2)
    assert warned(simulation, "not the fresh draw")


@pytest.mark.parametrize("value", [0, None])
def test_an_observation_of_a_random_family_is_one_name(value):
    source = "(let [z (sample (flip 0.3))] (observe (if z (dirac 0) (poisson 50)) y) z)"
    simulation = foppl.simulate(foppl.compile(source, {"y": value}), seed=1)
    assert np.array_equal(simulation["y"] == 0, simulation["z"] == 1)


def test_a_latent_that_the_fit_did_not_reach_comes_from_its_prior():
    source = """(let [z (sample (flip 0.5))]
      (when z (let [x (sample (normal 0 1))] (observe (normal x 0.1) 1))) z)"""
    posterior = fit(source, draws=1000)
    reached = posterior["z"] == 1
    assert np.array_equal(predict(posterior)["x"], posterior["x"], equal_nan=True)
    forced = predict(posterior, set={"z": True})["x"]
    assert np.array_equal(forced[reached], posterior["x"][reached])
    assert_follows(forced[~reached], stats.norm())


def test_a_dirac_is_drawn_and_a_factor_is_reported():
    source = """(let [a (sample (normal 0 1)) b (sample (normal 0 1))]
      (observe (dirac (+ a b)) y) (factor (* 3 a)) a)"""
    posterior = fit(source, {"y": 7})
    prior = foppl.simulate(posterior.graph, seed=1)
    assert_follows(prior["y"], stats.norm(0, 2**0.5))
    assert warned(prior, "no effect on the draws of `a`")
    assert predict(posterior)["y"] == pytest.approx(7)
    assert not predict(posterior).warnings


def test_invalid_parameters_give_nan_and_a_warning():
    source = "(let [s (sample (normal 0 1))] (observe (gamma s 1) y) s)"
    simulation = foppl.simulate(foppl.compile(source, {"y": 1}), seed=1)
    assert np.array_equal(np.isnan(simulation["y"]), simulation["s"] <= 0)
    assert warned(simulation, "reaches `y` in")


def test_an_improper_prior_needs_a_value():
    posterior = fit("(let [m (sample (flat))] (observe (normal m 1) y) m)", {"y": 3})
    with pytest.raises(foppl.FopplError, match="improper"):
        foppl.simulate(posterior.graph)
    assert_follows(predict(posterior)["y"] - posterior["m"], stats.norm())


def test_vectors_and_matrices():
    source = """(let [L (sample (lkj-cholesky 2 1))]
      {:first (first (observe (mvn-cholesky [0 5] L) y))})"""
    posterior = fit(source, {"y": [1, 6]})
    simulation = predict(posterior)
    assert np.array_equal(simulation["L"], posterior["L"])
    assert_follows(simulation["y[1]"], stats.norm(5))
    assert np.array_equal(simulation["first"], simulation["y[0]"])


def test_a_python_model_on_new_rows():
    @foppl.model
    def line(x, y):
        slope = foppl.sample("slope", foppl.dist.normal(0, 10))
        foppl.observe("y", foppl.dist.normal(slope * x, 1), y)

    posterior = foppl.infer(line(np.arange(3), [0, 2, 4]), seed=1, draws=250)
    simulation = foppl.simulate(line(np.array([9]), None), posterior=posterior, seed=1)
    assert_follows(simulation["y[0]"] - 9 * posterior["slope"], stats.norm())


def test_the_json_of_a_graph(tmp_path):
    graph = foppl.compile(MEAN, {"y": [8, None]})
    (tmp_path / "graph.json").write_text(json.dumps(graph.to_dict()))
    printed = CliRunner().invoke(
        app, ["simulate", str(tmp_path / "graph.json"), "--json", "--seed=1"]
    )
    assert json.loads(printed.stdout) == foppl.simulate(graph, seed=1).to_dict()


def test_what_a_prediction_cannot_move_gets_a_warning(groups):
    source = """(let [m (sample (normal 0 1)) b (sample (normal m 1))]
      (observe (normal (* b (max x)) 1) y) b)"""
    simulation = predict(fit(source, {"x": [1, 4], "y": [1, 2]}), {"x": [2]}, set={"m": 3})
    assert warned(simulation, "depend on `m` keep their draws")
    assert not predict(groups, set={"tau": 3}).warnings


@pytest.mark.parametrize("family", ["normal", "laplace", "logistic", "cauchy", "student-t 3"])
def test_a_location_that_is_not_finite_gives_nan(family):
    source = f"(let [z (sample (flip 0.5))] (observe ({family} (/ 1 z) 1) y) z)"
    simulation = foppl.simulate(foppl.compile(source, {"y": 1}), seed=1)
    assert np.array_equal(np.isnan(simulation["y"]), simulation["z"] == 0)


def test_a_long_series_runs_freely_as_an_array():
    source = """(defn step [t before] (* 0.5 (observe (normal before 1) (get y t))))
    (let [_ (loop (count y) 0 step)] 0)"""
    y = np.linspace(50, 60, 6000)
    simulation = foppl.simulate(foppl.compile(source, {"y": y}), draws=2, seed=1)
    assert len(simulation.graph.nodes) < 5
    drawn = simulation["y"][0]
    assert_follows(drawn[:, 1:] - 0.5 * drawn[:, :-1], stats.norm())
    assert np.array_equal(simulation.to_arviz().observed_data["y"], y)


@pytest.mark.parametrize("rows", [3, 6000])
def test_rows_share_the_draw_of_their_own_latent(rows):
    source = """(let [m (sample (normal 0 1))]
      (foreach [y y] (observe (normal (+ m (* 100 (sample (flip 0.5)))) 0.1) y)) m)"""
    simulation = foppl.simulate(foppl.compile(source, {"y": np.zeros(rows)}), draws=20, seed=1)
    means = simulation["m"][..., None] + 100 * simulation["sample1"]
    assert_follows(simulation["y"] - means, stats.norm(0, 0.1))
