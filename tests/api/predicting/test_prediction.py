"""Predictions for new data, in models whose right answers are plain."""

import datetime
import pickle

import numpy as np
import pandas as pd
import polars as pl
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


X = np.arange(10.0)
WIDE = "(sample (normal 0 100))"
KERNEL = "(+ (for [a x] (exp (* -0.5 (pow (- x a) 2)))) (mat-diag (repeat (count x) 1e-3)))"
MARGINAL = f"(let [m (sample (normal 0 0.01))] (observe (mvn (repeat (count x) m) {KERNEL}) y) m)"
BY_GROUP = f"""(let [b {WIDE} a (foreach [u u] (sample (normal (* b u) 0.1)))]
  (observe (normal (get a j) 0.1) y) a)"""
GROUPS = {"u": [1, 2, 3], "j": [0, 1, 2, 0], "y": [10, 20, 30, 10]}
CASES = {
    "a count of rows": (
        f"(let [b {WIDE}] (foreach n [x x y y] (observe (normal (* b x (/ 10 n)) 0.1) y)))",
        {"n": 10, "x": X, "y": 2 * X},
        {"n": 2, "x": [20, 30]},
        [40, 60],
    ),
    "a count that is written in the program": (
        f"(let [b {WIDE}] (foreach 3 [x x y y] (observe (normal (* b x (/ 3 3)) 0.01) y)))",
        {"x": [1, 2, 3], "y": [2, 4, 6]},
        {"x": [7, 8]},
        [14, 16],
    ),
    "a count and no column": (
        f"(let [b {WIDE}] (foreach n [y y] (observe (normal b 0.1) y)))",
        {"n": 3, "y": [3, 3, 3]},
        {"n": 2},
        [3, 3],
    ),
    "a number that only happens to be the count": (
        f"(let [b {WIDE}] (observe (normal (* b n) 0.01) y))",
        {"n": 2, "y": [2, 2]},
        {"n": 7},
        [7, 7],
    ),
    "a series that passes on its values": (
        f"""(defn step [t before b] (observe (normal (* b before) 0.01) (get y t)))
        (loop (count y) 1 step {WIDE})""",
        {"y": [2, 4]},
        {"y": [None] * 3},
        [8, 16, 32],
    ),
    "a long chain of states": (
        """(defn step [t before]
          (let [z (sample (discrete (get [[0.9 0.1] [0 1]] before)))]
            (observe (normal (* 10 z) 0.1) (get y t)) z))
        (let [_ (loop (count y) 0 step)] 0)""",
        {"y": [0] * 5 + [10] * 200},
        {"y": [None] * 210},
        [10] * 210,
    ),
    "a trend in the index": (
        f"(let [n (count y)] (observe (normal (* {WIDE} (/ (range n) n)) 0.1) y))",
        {"y": X},
        {"y": [None] * 2},
        [10, 11],
    ),
    "a mean for each group, worked out in each row": (
        f"""(let [b {WIDE}] (foreach [v x k g y y]
          (observe (normal (* b (- v (/ (sum (* x (== g k))) (sum (== g k))))) 0.01) y)))""",
        {"x": [1, 3, 10, 14, 12], "g": [0, 0, 1, 1, 1], "y": [-1, 1, -2, 2, 0]},
        {"x": [7, 20], "g": [0, 1]},
        [5, 8],
    ),
    "a table of groups that goes on": (
        BY_GROUP,
        GROUPS,
        {"u": [1, 2, 3, 4], "j": [3, 1]},
        [40, 20],
    ),
    "a latent Gaussian process": (
        f"(observe (normal (sample (mvn (repeat (count x) 0) {KERNEL})) 0.05) y)",
        {"x": X / 2, "y": np.sin(X / 2)},
        {"x": [1.57, 3.3]},
        np.sin([1.57, 3.3]),
    ),
    "a Gaussian process with a gap, and outcomes that are held out": (
        MARGINAL,
        {"x": X / 2, "y": np.where(X == 3, np.nan, np.sin(X / 2))},
        {"x": [1.57, 3.3], "y": [5, 5]},
        np.sin([1.57, 3.3]),
    ),
    "an empty cell of an mvn, given the other": (
        "(let [m (sample (normal 0 0.001))] (observe (mvn [m m] [[1 0.8] [0.8 1]]) y))",
        {"y": [[0, 0], [1, None]]},
        {"y": [[2, None], [None, -1]]},
        np.array([[0, 1.6], [-0.8, 0]]),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_further_rows(case):
    source, fitted, new, wanted = CASES[case]
    simulation = predict(fit(source, fitted), new)
    assert means(simulation) == pytest.approx(wanted, abs=0.15)
    assert not simulation.warnings


@pytest.mark.parametrize(
    ("source", "fitted", "new", "words"),
    [
        (BY_GROUP, GROUPS, {"u": [4, 5, 6], "j": [0, 1]}, "values that `u` had"),
        (BY_GROUP, GROUPS, {"j": [], "y": []}, "no rows"),
        (
            f"(defn row [i _ b] (observe (normal b 1) (get y i))) (loop (+ 1 1) 0 row {WIDE})",
            {"y": [1, 2]},
            {"y": [None] * 2},
            "fixes the number of rows",
        ),
        (
            """(let [a (sample (zero-sum-normal (count (levels g)) 1))]
              (observe (normal (get a (codes g)) 1) y))""",
            {"g": list("abc"), "y": [1, 2, 3]},
            {"g": ["z"]},
            "other levels",
        ),
    ],
)
def test_predictions_that_are_refused(source, fitted, new, words):
    with pytest.raises(foppl.FopplError, match=words):
        predict(fit(source, fitted), new)


def test_a_result_is_of_the_new_rows_and_of_a_new_grid():
    source = f"""(let [b {WIDE} mu (* b x)] (observe (normal mu 0.01) y)
      {{:mu mu :total (sum mu) :mean (/ (sum mu) (count x)) :curve (* b (- grid (mean x)))}})"""
    posterior = fit(source, {"x": X, "y": 2 * X, "grid": [1, 2]})
    simulation = predict(posterior, {"x": [10, 20], "grid": [5, 6, 7]})
    for name, wanted in {"mu": [20, 40], "total": 60, "mean": 30, "curve": [1, 3, 5]}.items():
        assert means(simulation, name) == pytest.approx(wanted, abs=0.05)


def test_many_new_rows_stay_an_array():
    source = f"(let [b {WIDE}] (observe (normal (* b (- x (mean x))) 0.01) y) b)"
    posterior = fit(source, {"x": X, "y": X - 4.5})
    simulation = predict(posterior, {"x": (x := np.linspace(-5, 5, 20_000))}, draws=10)
    assert len(simulation.graph.nodes) < 20
    assert means(simulation) == pytest.approx(x - 4.5, abs=0.05)


@pytest.mark.parametrize("holder", [dict, pd.DataFrame, pl.DataFrame])
def test_a_python_model_on_one_new_row_of_any_kind_of_table(holder, tmp_path):
    @foppl.model
    def model(table, sd=0.01):
        math, days = foppl.math, foppl.math.days(table["day"])
        a = foppl.sample("a", foppl.dist.normal(0, 100), len(math.levels(table["g"])))
        trend = foppl.sample("b", foppl.dist.normal(0, 100)) * (days - days.mean()) / math.sd(days)
        foppl.observe("y", foppl.dist.normal(a[math.codes(table["g"])] + trend, sd), table["y"])

    days = [datetime.date(2020, 1, day) for day in range(1, 22)]
    old = holder({"g": list("ab") * 5, "day": days[:10], "y": X + 10 * (X % 2)})
    foppl.save(foppl.infer(model(old), seed=1, draws=250), tmp_path / "fit.nc")
    new = model(holder({"g": ["b"], "day": days[20:], "y": [np.nan]}))
    assert means(foppl.simulate(new, posterior=tmp_path / "fit.nc")) == pytest.approx(
        [30], abs=0.05
    )
    with pytest.raises(foppl.FopplError, match="at least two numbers"):
        foppl.infer(new)


def test_a_python_model_that_takes_data_from_elsewhere_is_refused():
    def graph_of(x, y):
        @foppl.model
        def model():
            b = foppl.sample("b", foppl.dist.normal(0, 9))
            foppl.observe("y", foppl.dist.normal(b * (x - foppl.math.mean(x)), 1), y)

        return model()

    posterior = foppl.infer(graph_of(X, X), seed=1, draws=250)
    with pytest.raises(foppl.FopplError, match="all its data as arguments"):
        foppl.simulate(graph_of(X + X, None), posterior=posterior)


def test_a_statistic_for_each_of_many_rows():
    source, g = CASES["a mean for each group, worked out in each row"][0], np.arange(204) % 2
    x = np.arange(204.0)
    posterior = fit(source, {"x": x, "g": g, "y": x - 101 - g})
    assert means(predict(posterior, {"x": [0, 0], "g": [0, 1]})) == pytest.approx(
        [-101, -102], abs=0.05
    )


def test_a_python_model_that_branches_on_an_outcome_says_so():
    @foppl.model
    def model():
        return 3 if foppl.observe("a", foppl.dist.flip(0.5), True) else 0

    [warning] = foppl.simulate(model()).warnings
    assert "value of `a` to be constant" in warning
