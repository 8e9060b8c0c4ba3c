"""A name in any output or option means what it means in the program."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import foppl
from foppl import dist

DRAW = "(sample (normal 0 1))"
COIN = "(sample (flip 0.5))"
SHIFTED = f"(let [x (+ 100 {DRAW})] (observe (normal x 1) 102) 0)"
WALK = f"""(defn step [t levels] (conj levels (sample (normal (last levels) 20))))
           (let [start (* 50 {DRAW}) level (loop 2 [start] step)]
             (observe (normal level 0.1) [10 20 30])
             {{:level level}})"""
FORMAT_1 = Path(__file__).parents[2] / "runtime" / "format_1_inner_draws.nc"

CASES = [
    (SHIFTED, "x.sample observe1", "x"),
    (f"(def x (exp {DRAW})) 1", "x.sample", "x"),
    (f"(let [x (if {COIN} {DRAW} {DRAW})] 1)", "x.sample x.sample_2 x.sample_3", "x"),
    (f"(let [c {COIN} x (when c {DRAW})] 1)", "c x", ""),
    (f"(let [c {COIN}] (when c (let [x (inc {DRAW})] x)))", "c x.sample", "x"),
    (f"(let [x [{DRAW} 2]] 1)", "x.sample", "x[0] x[1]"),
    (f"(let [x (reverse (foreach 2 [] {DRAW}))] 1)", "x.sample[0] x.sample[1]", "x[0] x[1]"),
    (f"(let [x (for [i [0 1] :when i] {DRAW})] 1)", "x.sample[1]", "x[0]"),
    (f"(let [x (for [i [0 1]] {DRAW})] 1)", "x[0] x[1]", ""),
    (f"(defn f [i _] {DRAW}) (let [x (loop 2 0 f)] 1)", "x.sample[0] x.sample[1]", "x"),
    (f"(foreach 2 [] (let [x (inc {DRAW})] nil))", "x.sample[0] x.sample[1]", "x[0] x[1]"),
    (f"(defn f [] [{DRAW} (exp {DRAW})]) (let [[a b] (f)] 1)", "a a_b.sample", "b"),
    ("(let [[_ b] (sample (dirichlet [1 1]))] 1)", "b.sample", "b"),
    (f'(let [m {{:a {DRAW} "b c" 1}}] 1)', "m.sample", "m.a m.b c"),
    (f"(let [d (normal {DRAW} 1)] 1)", "d.sample", ""),
    (f"(let [x {DRAW} x (+ x {DRAW})] x)", "x x_2.sample", "x_2"),
    (f"(let [x (inc {DRAW})] (observe (normal 0 1) x))", "x.sample x_2", "x"),
    (f"(let [c {COIN} y (if c (observe (flip 0.1) 1) 5)] 1)", "c y.observe", "y"),
    (f"(let [w (factor {DRAW})] 1)", "w.sample w", ""),
]


@pytest.mark.parametrize(("source", "vertices", "variables"), CASES)
def test_a_name_is_a_site_or_a_variable(source, vertices, variables, tmp_path):
    graph = foppl.compile(source)
    (tmp_path / "g.json").write_text(json.dumps(graph.to_dict()))
    restored = foppl.load(tmp_path / "g.json")
    for twin in (graph, pickle.loads(pickle.dumps(graph)), restored):
        assert " ".join(twin.vertices) == vertices
        assert " ".join(row.name for row in twin.variables) == variables
        assert [row.name for row in twin.rows] == [row.name for row in graph.rows]
    assert restored.to_dict().get("variables") == graph.to_dict().get("variables")


@pytest.mark.parametrize(
    ("result", "rows"),
    [
        ("total", "total"),
        ("[total a (inc a) both]", "total a result[2] both[0] both[1]"),
        ("(model)", "inner"),
        ("(same total)", "result[0]"),
        ("(last walk)", "walk[1]"),
        ("(let [m {:k a}] m)", "k"),
    ],
)
def test_a_result_row_is_named_after_its_variable(result, rows):
    graph = foppl.compile(f"""
        (defn model [] (let [inner (inc a)] inner)) (defn same [v] v)
        (def a {DRAW})
        (let [total (+ a 1) both [total a] walk [0 {DRAW}]] {result})""")
    assert [row.name for row in graph.rows] == rows.split()


@pytest.mark.parametrize("engine", ["auto", "lw", "gibbs", "trace-lw"])
def test_a_computed_variable_has_its_own_posterior(engine):
    posterior = foppl.infer(foppl.compile(SHIFTED), engine, seed=1)
    assert posterior.summary()["x"]["mean"] == pytest.approx(101, abs=0.06)
    assert np.allclose(posterior["x"], 100 + posterior["x.sample"])


def test_a_variable_with_a_draw_in_each_arm():
    source = f"(let [c {COIN} rain (if c (sample (flip 0.8)) (sample (flip 0.1)))] c)"
    assert foppl.infer(foppl.compile(source)).summary()["rain"]["mean"] == pytest.approx(0.45)


def test_a_variable_is_nan_where_its_arm_is_skipped():
    graph = foppl.compile(f"(let [c {COIN}] (when c (let [x (inc {DRAW})] x)) c)")
    draws = foppl.simulate(graph, seed=1)
    assert (np.isnan(draws["x"]) == (draws["c"] == 0)).all()


def test_a_saved_fit_keeps_variables(tmp_path):
    posterior = foppl.infer(foppl.compile(WALK), seed=1)
    assert posterior["level"].mean((0, 1)) == pytest.approx([10, 20, 30], abs=0.02)
    foppl.save(posterior, tmp_path / "fit.nc", log_likelihood=True)
    opened = foppl.load_posterior(tmp_path / "fit.nc")
    for name in ("level", "start", "level.sample"):
        assert np.array_equal(opened[name], posterior[name])
    predicted = foppl.simulate(posterior.graph, posterior=opened, seed=1)
    assert np.allclose(predicted["level"], posterior["level"])


def test_a_variable_has_the_labels_of_its_rows():
    graph = foppl.compile(
        f"(let [effect (* 2 (for [_ (levels g)] {DRAW}))] (get effect (codes g)) 0)",
        {"g": ["b", "a"]},
    )
    draws = foppl.simulate(graph, seed=1)
    assert np.array_equal(draws["effect[b]"], 2 * draws["effect.sample"][..., 1])


def test_a_predictor_for_many_rows_of_data_is_not_kept():
    source = f"(let [mu (* {DRAW} x)] (observe (normal mu 1) x) 0)"
    assert len(foppl.compile(source, {"x": np.arange(1000)}).variables) == 1000
    graph = foppl.compile(source, {"x": np.arange(1001)})
    assert (graph.variables, graph.latent) == ([], ["mu.sample"])


def test_a_key_of_the_result_is_never_spliced_with_a_site(tmp_path):
    graph = foppl.compile(f"(let [z (foreach 2 [] {DRAW})] {{:z (cons 7 z)}})")
    posterior = foppl.infer(graph, seed=1)
    foppl.save(posterior, tmp_path / "fit.nc")
    for draws in (posterior, foppl.load_posterior(tmp_path / "fit.nc")):
        assert np.array_equal(draws["z_result"][..., 1:], draws["z"])
        summary = draws.summary()
        assert list(summary) == ["z_result[0]", "z_result[1]", "z_result[2]", "z[0]", "z[1]"]
        for name, row in summary.items():
            assert row["mean"] == pytest.approx(draws[name].mean())


def test_a_column_with_its_missing_cells_is_one_array(tmp_path):
    graph = foppl.compile("{:y (observe (normal 0 1) y)}", {"y": [4, None]})
    foppl.save(foppl.infer(graph, seed=1), tmp_path / "fit.nc")
    assert (foppl.load_posterior(tmp_path / "fit.nc")["y"][..., 0] == 4).all()


def test_set_acts_on_a_variable_or_refuses():
    graph = foppl.compile(f"(let [x (+ 100 {DRAW}) v [0 {DRAW}]] (* 2 (last v)))")
    assert (foppl.simulate(graph, set={"v": [0, 3]}).result == 6).all()
    assert (foppl.simulate(graph, set={"x.sample": 1})["x"] == 101).all()
    for values in ({"x": 101}, {"v": [1, 3]}):
        with pytest.raises(foppl.FopplError, match="is computed"):
            foppl.simulate(graph, set=values)
    with pytest.raises(foppl.FopplError, match="`x`"):
        foppl.infer(graph, "nuts", init={"x": 101})


def test_a_random_family_in_python():
    @foppl.model
    def either():
        c = foppl.sample("c", dist.flip(0.5))
        foppl.sample("x", foppl.where(c, dist.normal(10, 0.1), dist.exponential(1)))

    assert foppl.simulate(either(), seed=1, draws=4000)["x"].mean() == pytest.approx(5.5, abs=0.3)


@pytest.mark.parametrize("edit", ["{}", "; a comment\n{}", "(def unused 1) {}"])
def test_a_fit_of_format_1_lends_its_draws_by_place(edit):
    fit = foppl.load_posterior(FORMAT_1)
    assert fit["x"].mean() == pytest.approx(1.6, abs=0.2)
    predicted = foppl.simulate(foppl.compile(edit.format(fit.origin.source)), posterior=fit)
    assert np.allclose(predicted["x"], 100 + fit["x"])
    assert np.allclose(predicted["shift"], np.fmax(fit["shift"], fit["shift_2"]))


def test_a_fit_of_format_1_lends_no_inner_draw_to_the_variable():
    fit = foppl.load_posterior(FORMAT_1)
    source = fit.origin.source.replace(f"(+ 100 {DRAW})", "(sample (normal 100 1))")
    predicted = foppl.simulate(foppl.compile(source), posterior=fit, seed=1)
    assert predicted["x"].mean() == pytest.approx(100, abs=0.3)
    assert any("lacks `x`" in warning for warning in predicted.warnings)


@pytest.mark.parametrize(
    ("bindings", "result", "latents"),
    [
        ("[a b] (sample (normal [0 5] 1))", "a", ["b"]),
        ("[a b _] (sample (dirichlet [1 2 3]))", "0", ["a", "b", "a_b.sample[2]"]),
        ("w (sample (categorical {:dry 3 :wet 1}))", "{:w w}", ["w.sample"]),
    ],
)
def test_a_summary_prints_each_quantity_once(bindings, result, latents):
    posterior = foppl.infer(foppl.compile(f"(let [{bindings}] {result})"), "lw", draws=200, seed=1)
    assert [row["name"] for row in posterior.summary().other_latents] == latents
