"""What pictures say of data, at lengths that are unrolled and at lengths that are not."""

import json

import numpy as np
import pandas as pd
import pytest
from axis_checks import arrays_of, rolling_from
from pictures import Picture
from random_models import random_axes, random_chain, random_row_latents

import foppl
from foppl.compiler.drawing import TooLarge, render
from foppl.compiler.graph.view import UnrolledView

both_lengths = pytest.mark.parametrize("n", [40, 30_000])

GARCH = """
(defn step [t variance mu alpha]
  (let [shock (- (observe (normal mu (sqrt variance)) (get y t)) mu)]
    (+ 0.1 (* alpha shock shock) (* 0.5 variance))))
(let [mu (sample (normal 0 1)) alpha (sample (beta 1 2))] (loop (count y) 1 step mu alpha) mu)"""

HMM = """
(defn step [t moves mu]
  (let [z (sample moves)]
    (observe (normal (get mu z) 1) (get y t))
    (get [(discrete [9 1]) (discrete [2 8])] z)))
(let [mu (foreach 2 [] (sample (normal 0 3)))] (loop (count y) (discrete [1 1]) step mu) mu)"""

NETWORK = """
(defn weights [n m] (foreach n [] (foreach m [] (sample (normal 0 1)))))
(let [W (weights 5 3) v (foreach 5 [] (sample (normal 0 1))) unused (exp (first v))]
  (foreach [row X, y y]
    (let [hidden (tanh (mat-mul W row)) mean (dot v hidden)] (observe (normal mean 1) y))))"""


def table(n):
    rng = np.random.default_rng(n)
    return {
        "x": rng.uniform(1, 9, n),
        "w": rng.uniform(1, 9, n),
        "y": rng.normal(size=n),
        "X": rng.normal(size=(n, 3)),
        "item": np.arange(n) * 7 % 5 + 1,
        "town": [["Ely", "Ayr", "Rye"][i] for i in rng.permutation(n) % 3],
        "rare": np.arange(n) == n // 5,
    }


def regression(mean, bindings=""):
    return f"""
        (let [a (foreach 5 [] (sample (normal 0 1))) b (sample (normal 0 1)) {bindings}]
          (observe (normal {mean} 1) y))"""


@both_lengths
@pytest.mark.parametrize(
    ("mean", "formula"),
    [
        ("(+ (* b x) (* b w))", "b·x[i] + b·w[i]"),
        ("(+ (get a (codes town)) (get a (dec item)))", "a[town[i]] + a[item[i] − 1]"),
        ("(* b (- x 5))", "b·(x[i] − 5)"),
        ("(* b (/ (+ x 2.5) 3))", "b·(x[i] + 2.5)/3"),
        ("(* b (log w))", "b·log(w[i])"),
        ("(* b (pow x 2))", "b·x[i]^2"),
        ('(* b (= town "Ely"))', "b·(town[i] = Ely)"),
        ("(* b rare)", "b·rare[i]"),
        ("(* b (range (count y)))", "b·i"),
        ("(mat-mul X (take 3 a))", "dot(X[i], a[·])"),
        ("(* b (get (mat-transpose X) 2))", "b·X[i,2]"),
        ("(* b (/ (- x (mean x)) (sd x)))", "b·(x[i] − mean(x))/sd(x)"),
        ("(* b (cumsum (sin x)))", "b·cumsum(sin(x))[i]"),
        ("(for [u x] (dot (take 2 a) [u (* u u)]))", "dot(a[·], [x[i], x[i]·x[i]])"),
    ],
)
def test_data_are_named_by_their_columns(mean, formula, n):
    assert Picture(regression(mean), table(n)).text("y") == f"y[i] ~ normal({formula}, 1)"


@both_lengths
@pytest.mark.parametrize(
    ("mean", "formula", "pages"),
    [
        ("(* b w)", "b·w[i]", "w"),
        ("(+ (* b w) (* (first a) x))", "b·w[i] + a[0]·x[i]", "wx"),
        ("(+ (* b x) (* (first a) w))", "b·x[i] + a[0]·w[i]", "wx"),
        ("(+ (* b x) (* b w))", "b·c[i] + b·c[i]", ""),
    ],
)
def test_equal_columns_are_not_taken_for_each_other(mean, formula, pages, n):
    data = table(n)
    picture = Picture(regression(mean), data | {"w": data["x"].copy()}, style="data")
    assert picture.text("y") == f"y[i] ~ normal({formula}, 1)"
    assert set(picture.shapes) == {"a", "b", "y", *(f"{name}[i]" for name in pages)}


@pytest.mark.parametrize("shape", [(3, 7), (300, 7), (7, 300)])
def test_nested_loops_over_a_matrix(shape):
    source = """
        (let [a (foreach (count Y) [] (sample (normal 0 1)))
              d (foreach (count (first Y)) [] (sample (normal 0 1)))]
          (foreach [x a, row Y, weights W]
            (foreach [e d, y row, w weights] (observe (normal (- x e) w) y))))"""
    rng = np.random.default_rng(1)
    picture = Picture(source, {"Y": rng.normal(size=shape), "W": rng.uniform(1, 2, shape)})
    assert picture.text("y") == "y[i,j] ~ normal(a[i] − d[j], W[i,j])"
    assert picture.plates_around("y") == {f"i < {shape[0]}", f"j < {shape[1]}"}
    assert picture.plates_around("a") == {f"i < {shape[0]}"}


def test_a_conditioned_graph_keeps_the_names_of_its_data_and_one_from_json_has_none(tmp_path):
    graph = foppl.compile(regression("(* b (first a) (log x))"), table(9))
    assert "log(x[i])" in Picture(graph.condition({"b": 2})).text("y")
    (path := tmp_path / "graph.json").write_text(json.dumps(graph.to_dict()))
    assert Picture(foppl.load(path)).text("y") == "y[i] ~ normal(b·a[0]·c[i], 1)"


def test_a_named_value_of_a_latent_vector():
    source = "(let [p (sample (dirichlet [1 1 1])) q (* 2 p)] (sample (normal q 1)))"
    assert Picture(source, style="data").text("q") == "q[i] = 2·p[i]"


@both_lengths
def test_a_vector_that_the_program_names(n):
    picture = Picture(regression("(* b wave)", "wave (sin x)"), table(n))
    assert picture.text("y") == "y[i] ~ normal(b·wave[i], 1)"


@both_lengths
def test_the_columns_of_a_python_model(n):
    @foppl.model
    def line(frame):
        a = foppl.sample("a", foppl.dist.normal(0, 1), shape=3)
        b = foppl.sample("b", foppl.dist.normal(0, 1))
        mean = a[pd.Categorical(frame.town).codes] + b * frame.x + b * (frame.w.to_numpy() - 5)
        foppl.observe("y", foppl.dist.normal(mean, 1), frame.y)

    frame = pd.DataFrame({name: x for name, x in table(n).items() if name != "X"})
    assert Picture(line(frame)).text("y") == "y[i] ~ normal(a[town[i]] + b·x[i] + b·c[i], 1)"


@both_lengths
@pytest.mark.parametrize(
    "loop",
    [
        "(foreach [t (range 1 (count y))] (observe (normal (* b (get y (dec t))) 1) (get y t)))",
        "(observe (normal (* b (take (dec (count y)) y)) 1) (get {:y (rest y)} :y))",
        "(loop (count y) 0 step b)",
    ],
)
def test_an_autoregression_shows_its_chain(loop, n):
    source = f"""
        (defn step [t previous b] (observe (normal (* b previous) 1) (get y t)))
        (let [b (sample (normal 0 1))] {loop} b)"""
    picture = Picture(source, table(n))
    assert picture.text("y") == "y[t] ~ normal(b·y[t−1], 1)"
    assert set(picture.arrows) == {"b->y", "y[t−1]->y", "y->y[t+1]"}


@both_lengths
def test_a_predictor_with_gaps_is_its_own_site(n):
    data = table(n)
    data["x"][[3, 17]] = np.nan
    picture = Picture(regression("(* b x)", "x (observe (normal 5 3) x)"), data)
    assert picture.text("x") == f"x[i] ~ normal(5, 3) 2 of {n:,} missing"
    assert picture.text("y") == "y[i] ~ normal(b·x[i], 1)"
    assert picture.plates_around("x") == picture.plates_around("y") == {f"i < {n}"}


def test_a_short_autoregression_that_leaves_out_its_first_row():
    source = """
        (let [b (foreach 2 [] (sample (normal 0 1))) r (sample (normal 0 1))]
          (foreach [t (range 1 5)]
            (observe (normal (+ (get b (get g t)) (* r (get y (dec t)))) 1) (get y t))))"""
    picture = Picture(source, {"g": [0, 1, 1, 0, 1], "y": [0.3, 1.2, -0.4, 0.9, 2.5]})
    assert picture.text("y") == "y[t] ~ normal(b[g[t+1]] + r·y[t−1], 1)"
    assert "y[t−1]->y" in picture.arrows


def test_a_short_column_that_is_a_lag_by_chance_makes_no_chain():
    source = """(let [b (sample (normal 0 1))]
        (foreach [x [0 1 0 0 1 0] y [1 0 0 1 0 1]] (observe (flip (sigmoid (* b x))) y)))"""
    assert set(Picture(source).arrows) == {"b->y"}


@both_lengths
def test_the_style_of_data_shows_a_networks_layers(n):
    picture = Picture(NETWORK, table(n), style="data")
    assert set(picture.arrows) == {
        "X[i]->hidden",
        "W->hidden",
        "hidden->mean",
        "v->mean",
        "mean->y",
    }
    assert picture.text("hidden") == "hidden[i,j] = tanh(dot(W[j,·], X[i]))"
    assert picture.text("mean") == "mean[i] = dot(v, hidden[i,·])"
    assert picture.text("y") == "y[i] ~ normal(mean[i], 1)"


@both_lengths
def test_a_named_vector_shares_the_plate_of_its_rows(n):
    source = regression("mu", "mu (+ (get a (codes town)) (* b x))")
    picture = Picture(source, table(n), style="data")
    assert set(picture.arrows) == {"town[i]->mu", "x[i]->mu", "a->mu", "b->mu", "mu->y"}
    assert set(picture.plates) == {"j < 5", f"i < {n}"}


def test_named_values_among_single_vertices():
    picture = Picture(NETWORK, table(2), style="data", unrolled=True)
    parents = {arrow.split("->")[0] for arrow in picture.arrows if arrow.endswith("->mean[1]")}
    assert parents == {f"{name}{j}]" for name in ("hidden[1,", "v[") for j in range(5)}


@pytest.mark.parametrize("style", ["formulas", "data"])
@pytest.mark.parametrize(
    ("source", "arrows"),
    [
        (regression("(+ (get a (dec item)) (* b x))"), {"a->y", "b->y"}),
        (GARCH, {"mu->y", "alpha->y"}),
        (HMM, {"z[t−1]->z", "z->y", "mu->y"}),
    ],
)
def test_a_million_rows_are_drawn_without_unrolling(source, arrows, style, monkeypatch):
    monkeypatch.delattr(UnrolledView, "_unrolled")
    rng, n = np.random.default_rng(1), 10**6
    data = {"x": rng.normal(size=n), "y": rng.normal(size=n), "item": rng.integers(1, 6, n)}
    picture = Picture(source, data, style=style, only=["y[7]"])
    assert arrows <= set(picture.arrows)
    assert picture.plates_around("y") in ({f"i < {n}"}, {f"t < {n}"})
    with pytest.raises(TooLarge, match="vertices, and the limit"):
        render(picture.graph, "dot", unrolled=True)


def test_long_vectors_of_latents_are_gathered_and_summed_without_unrolling(monkeypatch):
    monkeypatch.delattr(UnrolledView, "_unrolled")
    monkeypatch.delattr(UnrolledView, "rolled_evidence")
    source = """
        (let [s (sample (half-normal 1)) z (foreach 100000 [] (sample (normal 0 1))) a (* s z)]
          (observe (normal (get a g) 1) y)
          (observe (normal (sum z) 1) zero)
          s)"""
    rng, n = np.random.default_rng(1), 10**6
    data = {"y": rng.normal(size=n), "g": rng.integers(10**5, size=n), "zero": 0}
    picture, detailed = (Picture(source, data, style=style) for style in ("formulas", "data"))
    assert picture.text("y") == "y[i] ~ normal(s·z[g[i]], 1)"
    assert picture.text("zero") == "zero = 0 ~ normal(sum(z), 1)"
    assert set(detailed.arrows) == {"s->a", "z->a", "a->y", "g[i]->y", "z->zero"}
    assert set(detailed.plates) == {"j < 100000", f"i < {n}"}


@both_lengths
def test_a_recurrence_on_observed_values_depends_on_them_all(n):
    assert set(Picture(GARCH, table(n)).arrows) == {"mu->y", "alpha->y", "y[_t]->y"}


def test_a_site_that_one_row_in_thousands_reads_is_a_parent():
    source = """(let [a (sample (normal 0 1)) b (sample (normal 0 1)) c (sample (normal 0 1))]
                  (observe (normal (get [a b c] k) 1) y))"""
    k = np.arange(3000) % 2 * 2
    k[500] = 1
    assert set(Picture(source, {"k": k, "y": table(3000)["y"]}).arrows) == {"a->y", "b->y", "c->y"}


@pytest.mark.parametrize("make", [random_axes, random_chain, random_row_latents])
def test_rolling_changes_no_shape_arrow_or_plate(make, monkeypatch):
    monkeypatch.setattr("foppl.compiler.drawing.outline._QUICK_TO_UNROLL", 0)
    compared = 0
    for seed in range(25):
        try:
            plain = foppl.compile(make(seed))
        except foppl.FopplError:
            continue
        with rolling_from(8):
            rolled = foppl.compile(make(seed))
        lines = (sorted(render(x, "dot", style="names").splitlines()) for x in (plain, rolled))
        assert next(lines) == next(lines)
        compared += bool(arrays_of(rolled))
    assert compared >= 10
