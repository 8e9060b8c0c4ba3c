"""Opening the JSON of a graph again."""

import copy
import json
import pickle
import random

import pytest
from book_programs import NAMES, SIZES
from click.testing import CliRunner
from graph_checks import assert_same_graph
from random_programs import random_program
from test_export_flat import DRAW, FORMS

import foppl
from foppl.cli import app

GROUPS = f"""(let [site ["york" "bath" "york"]
      raw (foreach [_ (levels site)] {DRAW})
      effect (* 2 raw)
      c (sample (flip 0.5))]
  (foreach [k (codes site) y [2 nil 4]] (observe (normal (get effect k) (if c 1 2)) y))
  {{:effect effect}})"""
APPLIED = [
    "(sample (ordered (normal m 1) 3))",
    "(observe (mvn-cholesky [0 m] (sample (lkj-cholesky 2 1))) [1 2])",
    "(observe (mvn [0 0] [[2 m] [m 2]]) [1 2]) (mat-cholesky [[2 m] [m 2]])",
    "(observe (normal (sample (flat)) (sample (half-flat))) [[1 2] [3 4]])",
    "(sample (truncated (normal m 1) -2 ##Inf))",
    """(defdist wide [s] x :support [0 ##Inf] :log-prob (- (log s) (* s x))
         :draw (/ (sample (exponential 1)) s))
       (sample (ordered (wide 2) 2)) (observe (wide (exp m)) 1)""",
    "(when (log m) (when (> m 0) (observe (normal 0 1) 1)))",
    "(when (and (log m) (> m 0)) (observe (normal 0 1) 1))",
    '(let [e (sample (normal 0 1)) inf (sample (normal e 1))] {"a ] \\" (" [e inf 1e-300 -0.5]})',
]


@pytest.fixture
def saved(tmp_path):
    def save(stored, name="graph.json"):
        (tmp_path / name).write_text(json.dumps(stored), encoding="utf-8")
        return tmp_path / name

    return save


def assert_round_trip(saved, graph):
    again = foppl.load(saved(graph.to_dict()))
    assert list(again.vertices) == list(graph.vertices)
    assert [row.name for row in again.rows] == [row.name for row in graph.rows]
    assert_same_graph(graph, again, points=3)
    return again


@pytest.mark.parametrize("source", [*SIZES, GROUPS], ids=[*NAMES, "groups"])
def test_the_json_is_the_same_again(saved, source):
    graph = foppl.compile(source)
    again = pickle.loads(pickle.dumps(assert_round_trip(saved, graph)))
    assert again.to_dict() == graph.to_dict()


@pytest.mark.parametrize("form", [*FORMS, *APPLIED])
def test_form(saved, form):
    assert_round_trip(saved, foppl.compile(f"(def c (sample (flip 0.5))) (def m {DRAW}) {form}"))


@pytest.mark.parametrize("seed", range(60))
def test_random_program(saved, seed):
    try:
        graph = foppl.compile(random_program(seed, depth=3))
    except foppl.FopplError:
        return  # a constant fault reaches a vertex or the result
    assert_round_trip(saved, graph)


def test_a_long_chain(saved):
    assert_round_trip(saved, foppl.compile(f"(defn f [_ x] (+ x x 1)) (loop 900 {DRAW} f)"))


@pytest.mark.parametrize("engine", ["auto", "trace-lw"])
def test_the_posterior_is_the_same(saved, engine):
    graph = foppl.compile(GROUPS)
    first, second = (
        foppl.infer(g, engine, draws=200, seed=1)
        for g in (graph, foppl.load(saved(graph.to_dict())))
    )
    assert second.summary().text() == first.summary().text()
    assert "effect[york]" in second.summary().text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["compile"], "raw[1]"),
        (["compile", "--format", "daphne"], "observe3"),
        (["simulate"], "effect[bath]"),
        (["desugar"], "raw_1"),
        (["render"], "i &lt; 3"),
        (["infer", "--draws", "50"], "effect[bath]"),
    ],
)
def test_commands_open_it(saved, arguments, words):
    path = saved(foppl.compile(GROUPS).to_dict(), "no-ending")
    assert words in CliRunner().invoke(app, [*arguments, str(path)], catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "version 3, too new"),
        ({"version": None}, "is not a graph"),
        ({"vertices": [{"name": "x"}]}, "broken at vertex 1"),
        ({"observed": {}}, r"broken at `y\[0\]`: it must be given a value"),
        ({"result": "(+ 1"}, "broken at `result`: .* not one whole expression"),
        ({"result": "(+ raw[7] 1)"}, "unknown name `raw"),
        ({"result": "(exp)"}, "wrong number of arguments"),
    ],
)
def test_a_broken_file_is_refused(saved, change, message):
    with pytest.raises(foppl.FopplError, match=message):
        foppl.load(saved(foppl.compile(GROUPS).to_dict() | change))


def test_its_data_cannot_be_changed(saved):
    with pytest.raises(foppl.FopplError, match="data cannot be changed"):
        foppl.load(saved(foppl.compile(GROUPS).to_dict()), {"y": [1]})


def test_any_damage_gives_a_graph_or_a_refusal(saved):
    whole, choose, refused = foppl.compile(GROUPS).to_dict(), random.Random(0), 0
    for _ in range(300):
        stored = inner = copy.deepcopy(whole)
        while (
            isinstance(inner, dict | list) and inner and (inner is stored or choose.random() < 0.8)
        ):
            outer = inner
            key = choose.choice(list(outer) if isinstance(outer, dict) else range(len(outer)))
            inner = outer[key]
        outer[key] = choose.choice(
            [None, 3, "", "c", "raw", "[1 2]", "{1}", "(flip 2)", [], [[]], {}]
        )
        try:
            str(foppl.load(saved(stored)))
        except foppl.FopplError:
            refused += 1
    assert refused > 100
