"""Predictions that read their own draws, total their rows, or depend on the order of levels."""

import numpy as np
import pandas as pd
import pytest
from test_simulation import fit, predict

import foppl
from foppl import dist
from foppl import math as fm

X = np.linspace(1, 10, 30)
FITTED = {"x": X, "y": 4 * X, "w": np.ones(30)}
NEW = {"x": np.array([10.0, 20, 30]), "y": np.full(3, np.nan), "w": np.array([1.0, 2, 5])}
WEIGHTED = np.average(4 * NEW["x"], weights=NEW["w"])


def means(simulation, name="y"):
    return simulation[name].mean(axis=(0, 1))


@pytest.mark.parametrize("rows", [20, 300])
@pytest.mark.parametrize(
    "loop",
    [
        "(foreach [t (range 1 (count y))] (observe (normal (+ c (get y (dec t))) 1) (get y t)))",
        "(foreach [a (butlast y) y (rest y)] (observe (normal (+ c a) 1) y))",
    ],
)
def test_an_autoregression_is_forecast_from_its_own_draws(loop, rows):
    source = f"(let [c (sample (normal 2 0.001))] {loop} (* c (sum x)))"
    posterior = fit(source, {"x": np.zeros(rows), "y": 2.0 * np.arange(rows)})
    for new in {"x": [0] * 3}, {"x": [0] * 3, "y": [None] * 3}:
        y = predict(posterior, new)["y"]
        assert y.mean(axis=(0, 1)) == pytest.approx(2 * (rows + np.arange(3)), abs=0.2)
        assert y.std(axis=(0, 1)) == pytest.approx(np.sqrt([1, 2, 3]), rel=0.1)


@pytest.mark.parametrize(
    ("states", "was_one", "now"),
    [
        ([0, 1], "(get y (dec t))", "(get y t)"),
        ([0, 1], "(= (get y (dec t)) 1)", "(get y t)"),
        ([0, 1], "(not= (get y (dec t)) 0)", "(get y t)"),
        (["dry", "wet"], "(= (get (codes y) (dec t)) 1)", "(get (codes y) t)"),
    ],
)
def test_a_markov_chain_is_forecast_from_its_own_draws(states, was_one, now):
    source = f"""(let [p (sample (beta 9000 1000))]
      (foreach [t (range 1 (count y))] (observe "y" (flip (if {was_one} p 0.2)) {now})) p)"""
    simulation = predict(fit(source, {"y": states * 5}), {"y": [None] * 3})
    assert means(simulation) == pytest.approx([0.9, 0.83, 0.781], abs=0.05)


@pytest.mark.parametrize(
    "body",
    [
        '(observe (flip (where (= (butlast y) "wet") p 0.2)) (rest (codes y)))',
        """(foreach [t (range 1 (count y))]
             (observe (flip (if (= (get y (dec t)) "wet") p 0.2)) (get (codes y) t)))""",
    ],
)
def test_a_cell_that_is_not_drawn_is_never_compared(body):
    posterior = fit(f"(let [p (sample (beta 1 1))] {body} p)", {"y": ["dry", "wet"] * 5})
    with pytest.raises(foppl.FopplError, match="cannot test it"):
        predict(posterior, {"y": [None] * 3})


def test_python_may_not_branch_on_an_outcome_that_is_lacking():
    @foppl.model
    def chain(y):
        p = foppl.sample("p", dist.beta(9000, 1000))
        for t in range(1, len(y)):
            foppl.observe(f"y[{t}]", dist.flip(p if y[t - 1] == 1 else 0.2), y[t])

    posterior = foppl.infer(chain([0, 1] * 5), seed=1, draws=250)
    assert means(predict(posterior, {"y": [None]})) == pytest.approx([0.9], abs=0.05)
    with pytest.raises(foppl.FopplError, match="reads `y` to choose"):
        predict(posterior, {"y": [None] * 3})


def line(result, mean="(* b x)"):
    return f"""(let [b (sample (normal 0 1000)) mu {mean}]
      (observe (normal mu 0.01) y) {{:r {result}}})"""


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("(/ (dot w mu) (sum w))", WEIGHTED),
        ("(dot (/ w (sum w)) mu)", WEIGHTED),
        ("(sum (foreach [a w m mu] (* m (/ a (sum w)))))", WEIGHTED),
        ("(sum (/ mu (count x)))", 80),
        ("[(mean mu) (* b (/ (sum x) (count x)))]", [80, 22]),
        ("(foreach [k [1 2]] (sum (* mu (= w k))))", [40, 80]),
    ],
)
def test_a_total_in_the_result_is_over_the_new_rows(result, expected):
    simulation = predict(fit(line(result), FITTED), NEW)
    assert means(simulation, "r") == pytest.approx(expected, abs=0.1)


def test_a_sum_that_scales_a_predictor_is_kept_in_a_total():
    posterior = fit(line("(sum mu)", "(* b (/ x (sum x)))"), FITTED)
    assert means(predict(posterior, NEW), "r") == pytest.approx(240, abs=0.2)


@pytest.mark.parametrize("result", ["(/ (sum mu) (count x))", "(sum (/ mu (count x)))"])
def test_a_mean_over_rows_that_begin_with_those_of_the_fit(result):
    x = np.r_[X, 10, 20]
    simulation = predict(fit(line(result), FITTED), {"x": x})
    assert means(simulation, "r") == pytest.approx(4 * x.mean(), abs=0.1)


def predicted_in_python(result):
    @foppl.model
    def model(x, y, w):
        b = foppl.sample("b", dist.normal(0, 100))
        foppl.observe("y", dist.normal(b * x, 0.01), y)
        return {"r": result(b * x, x, w)}

    return means(predict(foppl.infer(model(**FITTED), seed=1, draws=250), NEW), "r")


@pytest.mark.parametrize(
    "result",
    [
        lambda mu, x, w: mu.sum() / len(x),
        lambda mu, x, w: (mu / len(x)).sum(),
        lambda mu, x, w: sum(mu) / len(x),
        lambda mu, x, w: mu @ (w / w.sum()),
        lambda mu, x, w: mu * x.std(),
        lambda mu, x, w: x.mean(),
        lambda mu, x, w: len(x),
        lambda mu, x, w: [x.mean(), x.max()],
    ],
)
def test_a_statistic_by_numpy_in_the_result_is_refused(result):
    with pytest.raises(foppl.FopplError, match=r"(?s)rows and the new ones together.*foppl.math"):
        predicted_in_python(result)


@pytest.mark.parametrize(
    "result",
    [
        lambda mu, x, w: mu @ (w / fm.sum(w)),
        lambda mu, x, w: (mu * w).sum() / fm.sum(w),
        lambda mu, x, w: np.average(mu, weights=w),
    ],
)
def test_a_weighted_mean_in_python(result):
    assert predicted_in_python(result) == pytest.approx(WEIGHTED, abs=0.1)


def by_level(effects):
    source = f"""(defn step [_ a] (append a (sample (normal (last a) 1))))
      (let [n (count (levels t)) z (sample (repeat n (normal 0 1)))]
        (observe (normal (get {effects} (codes t)) 0.01) y) 1)"""
    return fit(source, {"t": [0, 2, 4, 6, 8], "y": [0, 1, 2, 3, 4]})


@pytest.mark.parametrize(
    "effects",
    [
        "(cumsum z)",
        "(loop (dec n) [(first z)] step)",
        "(* (first z) (range n))",
        "(sample (mvn (repeat n 0) (foreach [a (range n)] (pow 0.95 (abs (- a (range n)))))))",
    ],
)
def test_a_new_level_between_others_is_refused_where_their_order_matters(effects):
    posterior = by_level(effects)
    assert 3.8 < means(predict(posterior, {"t": [10]}))[0] < 5.1
    with pytest.raises(foppl.FopplError, match="order of the levels of `t`"):
        predict(posterior, {"t": [3]})


KERNEL = """(defn kernel [x]
  (mat-add (foreach [a x] (exp (* -0.02 (pow (- a x) 2)))) (mat-diag (repeat (count x) 1e-4))))"""


def test_a_gaussian_process_over_levels_takes_a_new_one_between_them():
    source = f"""{KERNEL} (let [u (levels t) z (sample (repeat (count u) (normal 0 1)))]
      (observe (normal (get (mat-mul (mat-cholesky (kernel u)) z) (codes t)) 0.01) y) 1)"""
    t = np.arange(0, 10, 2)
    simulation = predict(fit(source, {"t": t, "y": np.sin(t / 5)}), {"t": [3]})
    assert means(simulation) == pytest.approx([np.sin(0.6)], abs=0.03)


def test_so_does_one_that_is_drawn_as_an_mvn():
    source = f"""{KERNEL} (let [u (levels t) f (sample (mvn (repeat (count u) 0) (kernel u)))]
      (observe (normal (get f (codes t)) 0.01) y) 1)"""
    t = np.arange(0, 10, 2)
    simulation = predict(fit(source, {"t": t, "y": np.sin(t / 5)}), {"t": [3]})
    assert means(simulation) == pytest.approx([np.sin(0.6)], abs=0.03)


@pytest.mark.parametrize("curves", [{}, {"Y": [[None] * 3] * 2}])
def test_several_curves_on_a_longer_grid(curves):
    source = f"""{KERNEL} (let [m (sample (normal 0 0.01))]
      (observe (mvn (repeat (count x) m) (kernel x)) Y) m)"""
    x, new = np.arange(10.0), np.array([1.5, 4.5, 7.5])
    posterior = fit(source, {"x": x, "Y": [np.sin(x / 5), np.cos(x / 5)]})
    found = means(predict(posterior, {"x": new} | curves), "Y")
    assert found == pytest.approx(np.array([np.sin(new / 5), np.cos(new / 5)]), abs=0.02)


def test_new_rows_and_a_shorter_grid():
    posterior = fit(line("(* b grid)"), FITTED | {"grid": [1, 2, 3, 4]})
    assert means(predict(posterior, NEW | {"grid": [5]}), "r") == pytest.approx([20], abs=0.1)


def test_an_error_names_the_new_level_that_has_no_room():
    source = "(observe (normal (get (sample (zero-sum-normal 2 1)) (codes g)) 1) y)"
    with pytest.raises(foppl.FopplError, match="1 new level of g: c"):
        predict(fit(source, {"g": ["a", "b"], "y": [1, -1]}), {"g": ["c"]})


@pytest.mark.parametrize("holder", [pd.DataFrame, dict])
def test_a_saved_fit_holds_only_the_columns_that_the_model_reads(holder, tmp_path):
    predictor = "x"

    @foppl.model
    def model(table):
        b = foppl.sample("b", dist.normal(0, 100))
        foppl.observe("y", dist.normal(b * table[predictor], 0.01), table["y"])

    graph, path = model(holder(FITTED | {"name": ["Confidential"] * 30})), tmp_path / "fit.nc"
    foppl.save(foppl.infer(graph, seed=1, draws=250), path)
    assert b"Confidential" not in path.read_bytes()
    assert set(foppl.load_posterior(path).data) == {"table.x", "table.y"}
    new = model(holder(NEW | {"name": ["other"] * 3}))
    assert means(foppl.simulate(new, posterior=path)) == pytest.approx([40, 80, 120], abs=0.1)
    assert means(foppl.simulate(graph, posterior=path)) == pytest.approx(4 * X, abs=0.1)
    assert "Predictive check" in foppl.report(path, graph=graph).html


def test_a_column_that_drops_rows_is_saved(tmp_path):
    @foppl.model
    def model(table):
        foppl.observe("y", dist.normal(foppl.sample("m", dist.normal(0, 1)), 1), table.dropna().y)

    frame = pd.DataFrame({"y": [1.0, 2, 3], "age": [1, None, 2], "id": [7, 8, 9]})
    foppl.save(foppl.infer(model(frame), seed=1, draws=100), tmp_path / "fit.nc")
    assert set(foppl.load_posterior(tmp_path / "fit.nc").data) == {"table.y", "table.age"}


@pytest.mark.parametrize(
    "dummy", ['(= g "a")', '(not= g "b")', '(foreach [v g] (get {"a" 1} v 0))']
)
def test_a_category_that_is_left_out_is_not_taken_for_another(dummy):
    posterior = fit(line("b", f"(+ x (* b {dummy}))"), {"g": ["a", "b"], "x": [0, 0], "y": [4, 0]})
    with pytest.raises(foppl.FopplError, match="unknown name `g`"):
        predict(posterior, {"x": [1, 1]})


def test_a_category_that_is_left_out_in_python():
    @foppl.model
    def model(g, x, y):
        b = foppl.sample("b", dist.normal(0, 10))
        foppl.observe("y", dist.normal(x + b * (g == "a"), 1), y)

    graph = model(np.array(["a", "b", "a", "b"]), np.zeros(4), [4, 0, 4, 0])
    with pytest.raises(foppl.FopplError, match="reads `g`, and the new data lack it"):
        predict(foppl.infer(graph, seed=1, draws=100), {"x": [1]})


def test_a_saved_fit_in_the_place_of_a_model(tmp_path):
    foppl.save(fit(line("b"), FITTED), tmp_path / "fit.nc")
    with pytest.raises(foppl.FopplError, match="goes after --posterior"):
        foppl.load(tmp_path / "fit.nc")


def test_a_total_of_some_rows_is_over_the_new_ones_among_them():
    some = "(for [i (range (count x)) :when (> (get x i) k)] (get mu i))"
    result = f"(foreach [k [2 5]] (let [v {some}] [(mean v) (/ (sum v) (count v))]))"
    simulation = predict(fit(line(result), FITTED), {"x": [3, 10, 20]})
    assert means(simulation, "r") == pytest.approx(np.array([[44, 44], [60, 60]]), abs=0.1)
    assert predicted_in_python(lambda mu, x, w: mu[x > 5].mean()) == pytest.approx(80, abs=0.1)


def test_a_total_that_mixes_old_and_new_rows_is_refused():
    with pytest.raises(foppl.FopplError, match="mixes the fit's rows"):
        predict(fit(line("(sum (concat mu (* 2 mu)))"), FITTED), NEW)


@pytest.mark.parametrize("ddof", [0, 1])
def test_a_spread_in_the_result_is_that_of_the_new_rows(ddof):
    found = predicted_in_python(lambda mu, x, w: mu.std(ddof=ddof))
    assert found == pytest.approx(np.std(4 * NEW["x"], ddof=ddof), abs=0.1)


ADD = "(defn add [i total v] (+ total (get v i)))"


@pytest.mark.parametrize("rows", [30, 300])
@pytest.mark.parametrize(
    ("result", "reads_fitted_rows"),
    [
        ("(first mu)", True),
        ("(get mu 1)", True),
        ("(loop (count x) 0 add mu)", True),
        ("(cumsum mu)", True),
        ("(last mu)", False),
        ("[(sum mu) (sd mu) (* b (first x))]", False),
        ("(- mu (* b (mean x)))", False),
    ],
)
def test_a_result_that_counts_from_the_first_fitted_row_says_so(result, reads_fitted_rows, rows):
    x = np.linspace(1, 10, rows)
    warnings = predict(fit(ADD + line(result), {"x": x, "y": 4 * x}), {"x": [20, 30]}).warnings
    assert ["depends on the fit's rows" in text for text in warnings] == [True] * reads_fitted_rows


def test_so_does_the_built_in_sum_of_python():
    @foppl.model
    def model(x, y):
        mu = foppl.sample("b", dist.normal(0, 100)) * x
        foppl.observe("y", dist.normal(mu, 0.01), y)
        return {"new": mu.sum(), "all": sum(mu)}

    simulation = predict(foppl.infer(model(X, 4 * X), seed=1, draws=250), {"x": NEW["x"]})
    assert means(simulation, "new") == pytest.approx(240, abs=0.1)
    [warning] = simulation.warnings
    assert warning.startswith("`all` depends on the fit's rows")


def test_a_total_is_over_the_new_rows_after_a_fit_of_one():
    simulation = predict(fit(line("(sum mu)"), {"x": [10], "y": [40]}), {"x": [20, 30]})
    assert means(simulation, "r") == pytest.approx(200, abs=0.1)


def test_a_python_model_with_gaps_in_a_predictor_predicts_from_its_file(tmp_path):
    @foppl.model
    def model(x, y):
        filled = foppl.observe("x", dist.normal(5, 3), x)
        foppl.observe("y", dist.normal(foppl.sample("b", dist.normal(0, 9)) * filled, 0.1), y)

    graph = model(np.where(np.arange(30) == 3, np.nan, X), 4 * X)
    foppl.save(foppl.infer(graph, seed=1, draws=250), tmp_path / "fit.nc")
    simulation = foppl.simulate(graph, posterior=tmp_path / "fit.nc", data={"x": np.array([10.0])})
    assert means(simulation) == pytest.approx([40], abs=0.2)


@pytest.mark.parametrize("rows", [30, 300])
def test_a_mean_of_effects_inside_the_loop_stays_that_of_the_fitted_levels(rows):
    source = """(let [a (foreach [_ (levels g)] (sample (normal 0 1)))]
      (foreach [k (codes g) x x y y]
        (observe (normal (- (get a k) (mean (* 2 x a))) 0.01) y)) 1)"""
    g, x = np.arange(rows) % 2, np.arange(rows) % 3
    posterior = fit(source, {"g": g, "x": x, "y": g - 1.0 * x})
    assert means(predict(posterior, {"g": [1, 7], "x": [5, 5]})) == pytest.approx([-4, -5], abs=0.1)


WALK = "(let [level (cumsum (sample (repeat (count keep) (normal 0 1))))] {} {{:level level}})"


@pytest.mark.parametrize(
    "loop",
    [
        "(foreach [l level, k keep, y y] (when k (observe (normal l 0.01) y)))",
        """(foreach [i (range (count keep))]
             (when (get keep i) (observe (normal (get level i) 0.01) (get y i))))""",
    ],
)
@pytest.mark.parametrize("skipped", [1, 4])
def test_a_walk_goes_on_from_rows_that_a_guard_skipped(loop, skipped):
    keep = np.arange(7) < 7 - skipped
    posterior = fit(WALK.format(loop), {"keep": keep, "y": np.arange(1.0, 8)})
    forecast = predict(posterior, {"keep": [True, True]})
    for name in "y", "level":
        assert means(forecast, name) == pytest.approx([7 - skipped] * 2, abs=0.3)
        sds = np.sqrt(skipped + np.array([1, 2]))
        assert forecast[name].std(axis=(0, 1)) == pytest.approx(sds, rel=0.1)


def test_new_rows_that_a_guard_skips_still_have_a_result():
    source = """(let [b (sample (normal 0 5))]
                  (foreach [x x, y y] (when (not (nil? y)) (observe (normal (* b x) 0.01) y)))
                  {:mu (* b x)})"""
    posterior = fit(source, {"x": [1, 2, 3], "y": [2, 4, None]})
    forecast = predict(posterior, {"x": [4, 5]})
    assert means(forecast, "mu") == pytest.approx([8, 10], abs=0.05)
    assert ["skips every new row" in warning for warning in forecast.warnings] == [True]


def test_a_filtered_result_has_only_new_rows_if_the_last_fitted_one_fails_the_filter():
    source = """(let [b (sample (normal 0 5))] (observe (normal (* b x) 0.01) y)
                  {:v (for [xi x :when (> xi 0)] (* b xi))})"""
    posterior = fit(source, {"x": [-1, 1, 2, -1], "y": [-1, 1, 2, -1]})
    assert means(predict(posterior, {"x": [-1, 5, 6]}), "v") == pytest.approx([5, 6], abs=0.05)


@pytest.mark.parametrize(
    ("z", "g", "effects"),
    [([0, 10, 20, 30], [3, 1, 0, 0], [1, 11, 21, 30]), ([0, 10, 20], [2, 1, 0], [1, 11, 21])],
)
def test_a_table_of_groups_may_be_as_long_as_the_rows(z, g, effects):
    source = "(let [a (sample (normal z 1))] (observe (normal (* w (get a g)) 0.01) y) {:a a})"
    posterior = fit(source, {"z": [0, 10, 20], "w": [1] * 3, "g": [0, 1, 2], "y": [1, 11, 21]})
    forecast = predict(posterior, {"z": z, "w": [1] * len(g), "g": g})
    assert means(forecast, "a") == pytest.approx(effects, abs=0.2)
    assert means(forecast) == pytest.approx(np.take(effects, g), abs=0.2)
