"""The value that an `observe` gives makes its vertex a parent."""

import json
import math
import pickle
from pathlib import Path

import networkx
import pytest
from graph_checks import assert_same_graph
from random_programs import random_program
from scipy import stats

import foppl
from foppl.compiler.export.flat import as_program
from foppl.compiler.frontend.assigning import Assignment, rewritten

START = "(def a (sample (normal 0 1))) (def y (observe (poisson (exp a)) 2))"


def reopened(graph, folder):
    (folder / "graph.json").write_text(json.dumps(graph.to_dict()), encoding="utf-8")
    return foppl.load(folder / "graph.json")


@pytest.mark.parametrize(
    ("form", "parents"),
    [
        ("(sample (normal y 1))", ["y"]),
        ("(sample (normal (+ a (* 2 (log y))) 1))", ["a", "y"]),
        ("(sample (flip (get [0.1 0.2 0.3] y)))", ["y"]),
        ("(sample (flip (get {2 0.1, 3 0.2} y)))", ["y"]),
        ("(sample (normal (if (> y 1) 0 a) 1))", ["a", "y"]),
        ("(if (> y 1) (sample (flip 0.9)) (sample (flip 0.1)))", ["y"]),
        ("(if (> y 1) (observe (normal 0 1) 1) (observe (poisson 1) 1))", ["y"]),
        ("(sample (if (> y 1) (normal 0 1) (poisson 1)))", ["y"]),
        ("(observe (normal a 1) y)", ["a", "y"]),
        ("(factor (* a y))", ["a", "y"]),
        ("(sample (normal (first (observe (mvn [a a] [[1 0] [0 1]]) [1 2])) 1))", ["observe1"]),
        (
            "(sample (flip (if (= :u (observe (categorical {:u 1 :v 2}) :u)) 0.1 0.2)))",
            ["observe1"],
        ),
        ("(foreach y [] (sample (normal y 1)))", ["y"]),
        ("(foreach [k (range y)] (sample (normal k 1)))", []),
        ("(foreach [k (if (> y 1) [1 2] [3])] (sample (normal a 1)))", ["a"]),
        ("(if (> y 1) (sample (flat)) 0)", []),
    ],
)
def test_parents(form, parents, tmp_path):
    graph = foppl.compile(f"{START} {form} a")
    for same in (graph, reopened(graph, tmp_path), pickle.loads(pickle.dumps(graph))):
        assert same.parents(list(same.vertices)[-1]) == parents
        assert same.to_dict() == graph.to_dict()
        assert_same_graph(graph, same, points=2)
    assert len(foppl.compile(as_program(graph)).arcs) == len(graph.arcs)


def test_an_autoregression_shows_its_chain():
    graph = foppl.compile(
        """(defn step [t before rho ys] (observe (normal (* rho before) 1) (get ys t)))
        (let [rho (sample (normal 0 1))] (loop 300 0 step rho ys) rho)""",
        data={"ys": [i % 7 for i in range(300)]},
    )
    assert graph.parents("ys[250]") == ["rho", "ys[249]"]
    assert graph.links["ys[250]"] == "(normal (* rho ys[249]) 1)"
    assert graph.observed["ys[250]"] == 250 % 7


def test_a_program_that_drops_its_observed_values_is_compiled_once():
    graph = foppl.compile(
        "(let [a (sample (normal 0 1))] (foreach [y [1]] (observe (normal a 1) y)) a)"
    )
    assert graph.symbolic is graph


@pytest.mark.parametrize("seed", range(150))
def test_folding_the_observed_values_gives_the_books_graph(seed, tmp_path):
    try:
        graph = foppl.compile(random_program(seed))
    except foppl.FopplError:
        return
    folded = rewritten(graph.symbolic, Assignment({}, intervenes=False))
    folded.find_symbolic = lambda _: graph.symbolic
    assert_same_graph(graph, folded, points=3)


def test_a_graph_of_format_1_still_opens():
    graph = foppl.load(Path(__file__).with_name("graph_format_1.json"))
    assert graph.parents("seen") == ["shift"]
    assert graph.labels["raw"] == [["bath", "york"]]
    state = {"raw": [0, 1], "shift": 0.5, "c": 1, "extra": 2, "w": [0.3, 0.7], "later": 99}
    normals = stats.norm.logpdf(
        [0, 1, 0.5, 101, 99, 2, 3, 4], [0, 0, 0, 100.5, 101, 1, 0, 1], [1, 1, 1, 1, 2, 1, 1, 1]
    )
    others = (
        stats.bernoulli.logpmf(1, 0.3)
        + stats.expon.logpdf(2, 0, 0.5)
        + stats.beta.logpdf(0.3, 1, 2)
    )
    assert foppl.log_prob(graph, state | {"y[1]": 3}) == pytest.approx(normals.sum() + others + 0.6)


@pytest.mark.parametrize("format", ["graphml", "gexf", "gml"])
def test_networkx_writes_the_graph_and_reads_it_back(format, tmp_path):
    graph = foppl.compile(
        f"""{START} (def s (* a a)) (observe (flip 0.5) true) (observe (normal s 1) (+ s 0.5))
        (when (> a 0) (observe (dirichlet [1 1]) [0.5 0.5]))
        (observe (normal y 1) 0.5) {{"<&>" a}}"""
    )
    getattr(networkx, f"write_{format}")(graph.to_networkx(), tmp_path / "graph")
    again = getattr(networkx, f"read_{format}")(tmp_path / "graph")
    assert set(again.edges) == set(graph.arcs)
    assert {name: node["link"] for name, node in again.nodes.items()} == graph.links
    assert again.nodes["y"]["observed"] == 2


@foppl.model
def chain(ys, shift):
    rho, before = foppl.sample("rho", foppl.dist.normal(0, 1)), 0.0
    for t, y in enumerate(ys):
        before = foppl.observe(f"y[{t}]", foppl.dist.normal(rho * before + shift(before), 1), y)
    return rho


def test_a_python_model():
    graph = chain([1.0, 2.0, 4.0], lambda before: 2 * before)
    assert graph.parents("y[2]") == ["rho", "y[1]"]
    wanted = stats.norm.logpdf([1, 1, 4], [0, 0, 21]).sum()
    assert foppl.log_prob(graph.do({"y[1]": 7}), {"rho": 1}) == pytest.approx(wanted)
    assert graph.do({"rho": 2}).with_data({"ys": [5.0]}).observed == {"rho": 2, "y[0]": 5}


@pytest.mark.parametrize("use", [lambda k: 3 if k else 0, lambda k: sum(range(int(k))), math.exp])
def test_what_follows_a_value_that_python_takes_as_a_number_is_its_child(use, tmp_path):
    @foppl.model
    def model():
        first = foppl.observe("first", foppl.dist.normal(0, 1), 0.5)
        counts = foppl.observe("k", foppl.dist.poisson(3), [2, 1])
        x = foppl.sample("x", foppl.dist.normal(use(counts[0]), 1))
        return foppl.sample("z", foppl.dist.normal(x + first, 1))

    graph = model()
    (tmp_path / "g.json").write_text(json.dumps(graph.to_dict()))
    for same in (graph, foppl.load(tmp_path / "g.json"), graph.condition({"first": 2})):
        assert same.parents("k[1]") == []
        assert same.parents("x") == ["k[0]", "k[1]"]
        assert "first" in same.parents("z")
        assert not same.d_separated("k", "x")
        assert same.d_separated("first", "x")
        with pytest.raises(foppl.FopplError, match="may be built into the graph"):
            same.do({"k[0]": 0})
    assert graph.to_graphviz(only=["k"]).source.count("->") == 4  # k to x and z; x and first to z


def test_a_value_whose_uses_are_unknown_cannot_be_changed():
    calls = iter(range(99))
    for graph, name in [
        (chain([1.0, 2.0], lambda _: next(calls)), "y[0]"),
        (foppl.load(Path(__file__).with_name("graph_format_1.json")), "seen"),
    ]:
        assert graph.children(name) == []
        with pytest.raises(foppl.FopplError, match="may be built into the graph"):
            graph.do({name: 5})
