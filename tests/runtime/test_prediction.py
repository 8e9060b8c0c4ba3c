"""Predictions for new data, in models whose right answers are plain."""

import pickle

import numpy as np
import pytest
from test_simulation import fit, predict

import foppl
from foppl.reporting.predictive import predictive_checks
from foppl.runtime.storage.archiving import archive_of_simulation


def means(simulation, name="y"):
    return simulation[name].mean(axis=(0, 1))


def test_a_python_model_keeps_its_codes_and_means():
    @foppl.model
    def model(g, x, y):
        m, b, c = foppl.sample("b", foppl.dist.normal(0, 100), 3)
        mean = m + b * np.array(foppl.math.codes(g)) + c * (x - foppl.math.mean(x))
        foppl.observe("y", foppl.dist.normal(mean, 0.01), y)

    graph = model(["ctl", "ctl", "trt", "trt"], np.array([1, 3, 1, 3]), [1, 3, 11, 13])
    posterior, new = foppl.infer(graph, seed=1, draws=250), model(["trt"], np.array([10]), [None])
    assert means(foppl.simulate(new, posterior=posterior)) == pytest.approx([20], abs=0.05)
    with pytest.raises(foppl.FopplError, match="lost its function"):
        foppl.simulate(pickle.loads(pickle.dumps(new)), posterior=posterior)


def test_a_mean_by_numpy_is_refused():
    @foppl.model
    def model(x, y):
        b = foppl.sample("b", foppl.dist.normal(0, 9))
        foppl.observe("y", foppl.dist.normal(b * (x - x.mean()), 1), y)

    posterior = foppl.infer(model(np.arange(3), [0, 1, 2]), seed=1, draws=250)
    with pytest.raises(foppl.FopplError, match=r"(?s)that `y\[0\]` had in the fit.*foppl.math"):
        foppl.simulate(model(np.array([9]), None), posterior=posterior)


@pytest.mark.parametrize(
    "centred",
    [
        "(- x (/ (sum x) (count x)))",
        "(- x (first x))",
        "(/ (- x (min x)) (- (max x) (min x)))",
        "(let [m (/ (sum x) (count x))] (foreach (count x) [v x] (- v m)))",
        "(let [d (- x (get x 0))] (/ d (sqrt (/ (sum (* d d)) (dec (count x))))))",
    ],
)
def test_centring_by_hand(centred):
    source = f"""(let [a (sample (normal 0 100)) b (sample (normal 0 100))]
      (observe (normal (+ a (* b {centred})) 0.01) y) b)"""
    simulation = predict(fit(source, {"x": [1, 2, 3], "y": [1, 2, 3]}), {"x": [10]})
    assert means(simulation) == pytest.approx([10], abs=0.05)
    assert not simulation.warnings


def test_a_sum_of_each_row_is_not_kept():
    source = """(let [b (sample (normal 0 100))]
      (foreach [r X y y] (observe (normal (* b (first (/ r (sum r)))) 0.01) y)) b)"""
    posterior = fit(source, {"X": [[1, 3], [2, 2]], "y": [1, 2]})
    assert means(predict(posterior, {"X": [[6, 2]]})) == pytest.approx([3], abs=0.05)


@pytest.mark.parametrize("fitted", [[*range(11), 0], list(range(11))])
@pytest.mark.parametrize("new", [[10], [0], list(range(11))[::-1]])
def test_groups_that_are_as_many_as_the_rows(fitted, new):
    source = (
        "(let [a (foreach 11 [] (sample (normal 0 100)))] (observe (normal (get a i) 0.1) y) a)"
    )
    posterior = fit(source, {"i": fitted, "y": 10 * np.array(fitted)})
    assert means(predict(posterior, {"i": new})) == pytest.approx(10 * np.array(new), abs=0.05)


@pytest.mark.parametrize("rows", [1, 3])
def test_coefficients_that_are_as_many_as_the_rows(rows):
    source = (
        "(let [b (foreach 3 [] (sample (normal 0 100)))] (observe (normal (mat-mul X b) 0.01) y) b)"
    )
    posterior = fit(source, {"X": np.eye(3), "y": [10, 20, 30]})
    assert means(predict(posterior, {"X": np.ones((rows, 3))})) == pytest.approx(60, abs=0.05)


def test_a_series_goes_on_from_its_end():
    source = """(let [e (foreach (count x) [] (sample (normal 0 1)))]
      (observe (normal (+ x (cumsum e)) 0.1) y) e)"""
    posterior = fit(source, {"x": [0, 0, 0], "y": [3, 6, 9]})
    for x, wanted in ([1], [10]), ([0] * 3, [3, 6, 9]), ([0] * 4, [3, 6, 9, 9]):
        assert means(predict(posterior, {"x": x})) == pytest.approx(wanted, abs=0.3)


@pytest.mark.parametrize(("old", "new"), [(["1", "2", "A"], [2, 1]), ([1, 2, 3], ["2", "1", "A"])])
def test_levels_that_change_type(old, new):
    source = """(let [a (foreach [_ (levels g)] (sample (normal 0 100)))]
      (observe (normal (get a (codes g)) 0.1) y) a)"""
    posterior = fit(source, {"g": old, "y": [10, 20, 30]})
    assert means(predict(posterior, {"g": new}))[:2] == pytest.approx([20, 10], abs=0.05)


@pytest.mark.parametrize(
    ("rows", "value", "new"),
    [
        ("u u v v", "[u v]", {}),
        ("u u v v", "[u v]", {"u": [None], "v": [None]}),
        ("Y Y", "Y", {"Y": [[None, None]]}),
        ("Y Y", "Y", {"Y": [[1, None]]}),
        ("Y Y", "Y", {}),
    ],
)
def test_new_rows_of_an_mvn(rows, value, new):
    source = f"""(let [b (sample (normal 0 100))]
      (foreach [x x {rows}] (observe (mvn [(* b x) x] [[1e-4 0] [0 1e-4]]) {value})) b)"""
    posterior = fit(source, {"x": [1], "u": [2], "v": [1], "Y": [[2, 1]]})
    simulation = predict(posterior, {"x": [5]} | new)
    found = [means(simulation, name) for name in simulation.observed_names]
    assert found == pytest.approx([10, 5], abs=0.05)


@pytest.mark.parametrize("new", [{}, {"y": [None, None]}])
def test_a_categorical_outcome(new):
    source = """(let [w (sample (dirichlet (repeat (count (levels y)) 1)))]
      (observe (discrete w) (codes y)) w)"""
    simulation = predict(fit(source, {"y": list("abbccccccc")}), new, draws=4000)
    shares = [(simulation["y"] == code).mean() for code in range(3)]
    assert shares == pytest.approx(np.array([2, 3, 8]) / 13, abs=0.04)


def test_zero_inflation_is_one_outcome():
    source = """(let [q (sample (beta 300 700))]
      (foreach [l l y y] (if (sample (flip q)) (observe (dirac 0) y) (observe (poisson l) y))) q)"""
    posterior = fit(source, {"l": [50] * 3, "y": [0, 50, 48]})
    simulation = predict(posterior, {"l": [50]}, draws=4000)
    assert simulation.observed_names == ["y[0]"]
    assert means(simulation) == pytest.approx([35], abs=1.5)
    [check] = predictive_checks(posterior, posterior.graph)
    assert check.present.all()
    assert list(archive_of_simulation(predict(posterior)).groups["observed_data"].variables) == [
        "y"
    ]


def test_a_saved_simulation_has_the_cells_of_the_observed_data():
    source = "(let [m (sample (normal 0 9))] (observe (normal m 1) y) m)"
    simulation = predict(fit(source, {"y": [1, None, 2]}))
    groups = archive_of_simulation(simulation).groups
    for name, rows in {
        "observed_data": [0, 2],
        "posterior_predictive": [0, 2],
        "predictions": [1],
    }.items():
        assert groups[name].coords["y_dim_0"].tolist() == rows
    assert np.array_equal(groups["predictions"].variables["y"][1][..., 0], simulation["y[1]"])


def test_an_outcome_whose_levels_are_given_may_be_left_out():
    source = """(let [b (sample (normal 0 9))]
      (observe (ordered-logistic (* b x) [-1 1]) (codes y ["low" "high" "top"])) b)"""
    posterior = fit(source, {"x": [-9, 9], "y": ["low", "top"]})
    assert means(predict(posterior, {"x": [90, -90]})) == pytest.approx([2, 0], abs=0.05)
