import json
from textwrap import dedent

import pytest

import foppl

MODEL = """(let [wet? (sample (flip 0.5))
      σ (exp (sample (normal 0 1)))]
  (when wet? (when (> σ 1)
    (observe (normal 0 σ) 2.5)))
  (factor (- σ))
  {:sd σ})"""


def test_json():
    stored = foppl.compile(MODEL).to_dict()
    observation = stored["vertices"][2]
    assert observation == {
        "name": "observe1",
        "kind": "observe",
        "parents": ["wet?", "σ.sample"],
        "link": "(normal 0 σ)",
        "guard": "(and wet? (> σ 1))",
        "line": 4,
    }
    assert stored | {"vertices": len(stored["vertices"])} == {
        "version": 2,
        "vertices": 4,
        "arcs": [["wet?", "observe1"], ["σ.sample", "observe1"], ["σ.sample", "factor1"]],
        "observed": {"observe1": 2.5},
        "definitions": {"σ": "(exp σ.sample)"},
        "result": "{:sd σ}",
        "variables": {"σ": "σ"},
    }


def test_observed_values_are_strict_json():
    source = """(let [c (sample (flip 0.5)) n 8 yes true v [0.5 1] far ##Inf sum (+ c 1) d (flip 1)]
                  (when c (observe d n) (observe d yes) (observe d far) (observe d sum))
                  (observe (mvn [0 0] [[1 0] [0 1]]) v))"""
    observed = json.dumps(foppl.compile(source).to_dict()["observed"], allow_nan=False)
    assert observed == '{"n": 8, "yes": true, "far": "##Inf", "sum": "(+ c 1)", "v": [0.5, 1]}'


def test_text():
    assert str(foppl.compile(MODEL)) == dedent("""\
        V: 4 vertices, in evaluation order
          wet?      sample   line 1
          σ.sample  sample   line 2
          observe1  observe  line 4
          factor1   factor   line 5

        A: 3 arcs, as child ← parents
          observe1 ← wet?, σ.sample
          factor1  ← σ.sample

        P: link functions
          wet?     ~ (flip 0.5)
          σ.sample ~ (normal 0 1)
          observe1 ~ (normal 0 σ)      when φ = (and wet? (> σ 1))
          factor1  : log weight (- σ)

        Y: observed values
          observe1 = 2.5

        E: result
          {:sd σ}

        where
          σ = (exp σ.sample)""")


def test_text_of_an_empty_graph_obeys_no_control_characters():
    text = str(foppl.compile('"\x1b[2J\u202e"'))
    assert text.count("none") == 4
    assert all(line.isprintable() for line in text.split("\n"))


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("(and a b (> a b))", "(and a b (> a b))"),
        ("(or (and a b) (not a))", "(or (and a b) (not a))"),
        ("(let [pi a] (* pi e))", "(* a 2.718281828459045)"),
        ("(get [1 2] (if a 0 1))", "(if a 1 2)"),
        ("(let [t1 (sample (flip 0.5)) s (+ a t1)] [s s])", "[t2 t2]"),
        ("(repeat 3 [a b])", "[t1 t1 t1]"),
        ("[(dirac [:k]) {[1 2] (normal a 1)}]", "[(dirac [:k]) {[1 2] (normal a 1)}]"),
    ],
)
def test_notation(expression, text):
    source = f"(let [a (sample (flip 0.5)) b (sample (flip 0.5))] {expression})"
    assert foppl.compile(source).result == text


def test_what_is_shared_is_written_once():
    graph = foppl.compile("(defn f [_ x] (+ x x)) (loop 60 (sample (normal 0 1)) f)")
    assert len(graph.definitions) == 59
