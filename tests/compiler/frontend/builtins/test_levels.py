"""`levels` and `codes`, and the labels that they give to rows."""

import pickle

import numpy as np
import pytest
from shared_data import data_for

import foppl

DATA = {"site": ["york", "bath", "york", "ely"], "sex": ["m", "f", "f", "m"], "y": [2, -1, 4, 0]}
SITES = ["bath", "ely", "york"]
DRAW = "(sample (normal 0 1))"
EFFECT = f"(def effect (foreach [_ (levels site)] {DRAW}))"
UNLABELLED = f"(def effect (foreach 3 [] {DRAW}))"


def observing(vector):
    return f"(foreach [k (codes site) y y] (observe (normal (get {vector} k) 1) y))"


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("(levels site)", SITES),
        ("(codes site)", [2, 0, 2, 1]),
        ("(levels [10 2 nil 2.0])", [2, 10]),
        ("(codes [:b nil :a])", [1, None, 0]),
        ('(levels ["a" 3])', [3, "a"]),
        ('(codes ["low" "high"] ["low" "mid" "high"])', [0, 2]),
        ("(levels [])", []),
        ('(levels ["york" "ély" "bath"])', ["bath", "ély", "york"]),
    ],
)
def test_values(source, value):
    assert foppl.run(source, data_for(source, DATA)).value == value


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (f"(levels [{DRAW}])", "needs constant strings or numbers"),
        ("(codes [1 [1]])", "needs constant strings or numbers"),
        ('(codes site ["york" "bath"])', '"ely".* is not among the levels'),
        ("(codes [1] [1 1])", "must be distinct"),
        ('(levels "a")', "needs a vector"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(foppl.FopplError, match=message):
        foppl.compile(source, data_for(source, DATA))


@pytest.mark.parametrize(
    ("source", "labels"),
    [
        (f"{EFFECT} effect", {"effect": [SITES]}),
        (f"{UNLABELLED} {observing('effect')} 1", {"effect": [SITES]}),
        (f"{UNLABELLED} (observe (normal (get effect (codes site)) 1) y) 1", {"effect": [SITES]}),
        (
            f"{UNLABELLED} (def a (* {DRAW} effect)) {observing('a')} {{:alpha a :twice (* 2 a)}}",
            {"effect": [SITES], "a": [SITES], "alpha": [SITES], "twice": [SITES]},
        ),
        (
            "(def p (sample (dirichlet [1 1 1]))) (observe (discrete p) (codes site))",
            {"p": [SITES]},
        ),
        (f"{EFFECT} (exp effect)", {"effect": [SITES], "result": [SITES]}),
        (f"(def p (sample (dirichlet [1 1 1]))) {observing('p')} p", {"p": [SITES]}),
        (
            f"(def b (foreach 2 [] {DRAW})) (def a (cons 0 b)) {observing('a')} {{:a a}}",
            {"a": [SITES]},
        ),
        (
            f"""(def w (foreach 3 [] (foreach 2 [] {DRAW})))
                (foreach [j (codes site) k (codes sex)] (get (get w j) k)) {{:v w}}""",
            {"w": [SITES, ["f", "m"]], "v": [SITES, ["f", "m"]]},
        ),
        (f"(def w (foreach 2 [] (foreach [_ (levels site)] {DRAW}))) 1", {"w": [None, SITES]}),
        (f"(def u (for [_ (levels site) :let [z {DRAW}]] z)) 1", {"z": [SITES]}),
        (
            f"(def u (for [_ (levels site)] {DRAW})) {{:v (for [x u] (exp x))}}",
            {"u": [SITES], "v": [SITES]},
        ),
        (f"(foreach [_ (levels site)] (let [u {DRAW}] nil))", {"u": [SITES]}),
        (f"{UNLABELLED} {observing('(reverse effect)')} effect", {}),
        (f"(def effect (foreach 4 [] {DRAW})) {observing('effect')} effect", {}),
        (f'(def u (foreach [g [["a"] ["b"]]] (foreach [_ (levels g)] {DRAW}))) 1', {}),
    ],
)
def test_labels(source, labels):
    graph = foppl.compile(source, data_for(source, DATA))
    assert pickle.loads(pickle.dumps(graph)).labels == graph.labels == labels


def test_the_summary_shows_labels_and_keeps_indexes():
    graph = foppl.compile(f"{EFFECT} {observing('effect')} effect", DATA)
    posterior = foppl.infer(graph, seed=1)
    rows = posterior.to_dict()["result"]
    assert [row["name"] for row in rows] == ["effect[0]", "effect[1]", "effect[2]"]
    assert [row["label"] for row in rows] == ["effect[bath]", "effect[ely]", "effect[york]"]
    assert [row["mean"] for row in rows] == pytest.approx([-0.5, 0, 2], abs=0.06)
    assert "effect[york]" in str(posterior) and "effect[2]" not in str(posterior)
    assert posterior.summary()["effect[york]"] == posterior.summary()["effect[2]"]
    np.testing.assert_array_equal(posterior["effect[york]"], posterior["effect"][..., 2])


def test_a_label_is_not_taken_for_an_index_or_for_another_row():
    source = f"(def u (foreach [_ (levels [1 2 0.5 7])] {DRAW})) {{:u (reverse u)}}"
    summary = foppl.simulate(foppl.compile(source), draws=10, seed=1).summary()
    assert [row["label"] for row in summary.latent] == ["u[0.5]", "u[1]", "u[2]", "u[=7]"]
    assert not any("label" in row for row in summary.result)
