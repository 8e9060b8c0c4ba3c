"""Daphne's JSON, read by a reader that knows nothing of foppl."""

import json

import numpy as np
import pytest
from book_programs import NAMES, SIZES
from click.testing import CliRunner
from daphne_reader import Reader
from graph_checks import some_values
from scipy import stats

import foppl
from foppl.cli import app

DRAW = "(sample (normal 0 1))"
GIVEN = f"(def c (sample (flip 0.4))) (def m {DRAW}) (def k (sample (categorical [1 2 3])))"
FORMS = [
    "(if c (observe (normal m 1) 2) (when (> m 0) (observe (gamma 2 1) 3)))",
    "(observe (if c (poisson (exp m)) (flip 0.3)) 1)",
    "(observe (normal (if (and c (or (< m 0) (= k 1))) (- 0 m) 2) 1) 0.5)",
    "(observe (normal (or (* k 2) 5) 1) (* 2 m))",
    "(observe (normal (sum [m m 1 k m]) 1) 0) (sample (uniform -2 3))",
    "(observe (categorical (softmax [m 0 k])) 1)",
    "(observe (flip (if (odd? k) 0.2 0.7)) true)",
    "(observe (mvn (first (mat-relu [[m 1]])) [[1 0] [0 2]]) [0.5 1])",
    "(observe (categorical (sample (dirichlet [1 2 3]))) k)",
    '(observe (get {"a" (normal 0 1) :b (normal m 2)} (if c "a" :b)) 1)',
    "(observe (normal (if (< m ##Inf) 1 2) 1) 0)",
    "(observe (cond c (normal 0 1) (= c false) (normal m 1)) 1)",
    "(defn f [x] (+ x m)) (defn g [m] (f m)) (observe (normal (g 3) 1) 0)",
    "(def n 2) (defn step [i x by] (+ x (* i by))) (observe (normal (loop n m step m) 1) 0)",
    "(for [x [1 2]] (observe (normal m 1) x)) (foreach [[a b] [[1 2]]] (observe (normal a b) m))",
    "(for [x [1 2] y [0 3 4] :when (> y x)] (observe (normal (* x m) 1) y))",
    "(let [[a & more] [m 2 3]] (observe (normal a (first more)) (* pi a)))",
    "(defn f [n] (foreach n [] (observe (normal m n) 1))) (f 1) (f 2) (f 0)",
    "(defn f [n] (when (> n 0) (foreach (- n 1) [] (observe (normal m 1) n)))) (f 0) (f 3)",
    "(let [m2 m] (observe (normal (get {:m2 m2 :k k} :m2) (+ 1 (:k {:k k}))) 0))",
    "(defn get [] m) (defn rest [a] 2) (let [[x & y] [1 3]] (observe (normal (get) (rest y)) x))",
    "(and c (observe (normal m 1) 2) (observe (normal m 2) 3))",
    "(observe (normal (- m) (+ 1 2 3)) [1 2])",
    "(observe (normal (+ m (* k [[1] [2]]) [1 2 3]) [1 2 3]) [[1 2 3] [4 nil 6]])",
    "(observe (normal (get (sample (normal [0 1] 1)) [1 0 1]) 1) [1 2 3])",
    "(observe (mvn [m 0] [[1 0] [0 2]]) [[0.5 1] [1 2] [3 4]])",
    "(observe (normal (where (= [0 1 2] k) m 0) 1) [1 2 3])",
    "(defn f [x] (* 2 x)) (observe (normal (f [m 1]) 1) (f 3))",
    "(observe (normal (first (mat-mul [[m 1]] [[1 2] [3 4]])) 1) [1 2])",
    "(observe (if c (normal m 1) (gamma 2 1)) [1 2]) (observe (normal m 1) nil)",
]
GUARDED = [
    "(when (> m 0) (sample (normal 1 m)))",
    "(when (> m 0) (sample (normal (sqrt m) 1)))",
    "(when (> m 0) (sample (uniform -1 (- (* 9 m) 1))))",
    "(sample (if c (normal m 1) (normal 0 2)))",
]


@pytest.fixture
def exported(tmp_path):
    def export(command, source, *arguments):
        (path := tmp_path / "model.foppl").write_text(source, encoding="utf-8")
        call = [command, str(path), "--format", "daphne", *arguments]
        printed = CliRunner().invoke(app, call, catch_exceptions=False).stdout
        return json.loads(printed, parse_constant=pytest.fail)

    return export


def assert_same_density(source, stored, read, points, data=None):
    graph, random = foppl.compile(source, data), np.random.default_rng(0)
    for _ in range(points):
        values = [np.asarray(value).tolist() for value in some_values(graph, random)]
        wanted = foppl.log_prob(graph, dict(zip(graph.latent, values, strict=True)))
        reader = Reader(source, values)
        read(reader, stored)
        assert np.nan_to_num(reader.log_joint, nan=-np.inf, neginf=-np.inf) == pytest.approx(wanted)


@pytest.mark.parametrize("source", SIZES, ids=NAMES)
def test_book_program(exported, source):
    stored = exported("compile", source)
    assert (len(stored[1]["V"]), sum(map(len, stored[1]["A"].values()))) == SIZES[source]
    assert_same_density(source, stored, Reader.graph, 1)
    assert_same_density(source, exported("desugar", source), Reader.program, 1)


@pytest.mark.parametrize("form", [*FORMS, *GUARDED])
def test_density(exported, form):
    source = f"{GIVEN} {form} m"
    assert_same_density(source, exported("compile", source), Reader.graph, 8)
    if form in FORMS:
        assert_same_density(source, exported("desugar", source), Reader.program, 8)


def test_data_is_written_in(exported, tmp_path):
    (path := tmp_path / "t.csv").write_text("y\n1.5\n2\n")
    source = f"(defn fit [m] (foreach [v y] (observe (normal m (count y)) v))) (fit {DRAW})"
    for command, read in (("compile", Reader.graph), ("desugar", Reader.program)):
        assert_same_density(source, exported(command, source, "--data", str(path)), read, 1, path)


def test_the_layout(exported):
    source = """(defn half [x] (/ x 2))
                (let [c (sample (flip 0.5)) v [0.5 1]]
                  (when c (observe (mvn [(half c) 0] [[1 0] [0 1]]) v))
                  {"a" nil :b [true 2.5]})"""
    identity = ["vector", ["vector", 1, 0], ["vector", 0, 1]]
    link = ["mvn", ["vector", ["/", "sample0", 2], 0], identity]
    assert exported("compile", source) == [
        {"half": ["fn", ["x"], ["/", "x", 2]]},
        {
            "V": ["sample0", "observe1"],
            "A": {"sample0": ["observe1"]},
            "P": {
                "sample0": ["sample*", ["flip", 0.5]],
                "observe1": ["if", "sample0", ["observe*", link, ["vector", 0.5, 1]], 1],
            },
            "Y": {"observe1": [0.5, 1]},
        },
        ["hash-map", '"a"', None, "b", ["vector", True, 2.5]],
    ]
    assert exported("desugar", "(cond false 1 :else 2)") == [["if", False, 1, 2]]
    assert exported("desugar", "(defn f [x] x) (let [a 1 b (f a)] b)") == [
        ["defn", "f", ["x"], "x"],
        ["let", ["a", 1], ["let", ["b", ["f", "a"]], "b"]],
    ]


def test_calls_on_what_is_random_stay_as_written(exported):
    source = """(let [z (sample (get [(discrete [1 2]) (discrete [3 4])] (sample (flip 0.5))))]
                  (mat-tanh [[(+ z 1 2) (and (> z 0) (< z 2))]]))"""
    _, graph, result = exported("compile", source)
    options = ["vector", ["discrete", ["vector", 1, 2]], ["discrete", ["vector", 3, 4]]]
    assert graph["P"]["sample1"] == ["sample*", ["get", options, "sample0"]]
    row = ["vector", ["+", "sample1", 1, 2], ["and", [">", "sample1", 0], ["<", "sample1", 2]]]
    assert result == ["mat-tanh", ["vector", row]]


def test_a_float_stays_a_float_and_an_integer_an_integer(exported):
    source = "(let [[e] [[1.0 2]]] [1.0 1 1. 1e2 (+ 1 2) (* 2 1.5) (sqrt 4) (count e) (first e)])"
    assert (
        json.dumps(exported("compile", source)[2][1:])
        == "[1.0, 1, 1.0, 100.0, 3, 3.0, 2.0, 2, 1.0]"
    )
    assert json.dumps(exported("desugar", "[1.0 1]")) == '[["vector", 1.0, 1]]'


def test_an_observed_value_that_is_used_is_no_parent(exported):
    _, graph, _ = exported("compile", f"(sample (normal (observe (normal {DRAW} 1) 2) 1))")
    assert graph["A"] == {"sample0": ["observe1"]}
    assert graph["P"]["sample2"] == ["sample*", ["normal", 2, 1]]


def test_a_label_names_the_vertex_and_is_passed_on(exported):
    source = """(let [m (sample "m" (normal 0 1))]
                  (observe "seen" (normal m 1) 2)
                  (sample "a b" (flip 1)))"""
    assert list(foppl.compile(source).vertices) == ["m", "seen", "a_b"]
    assert exported("compile", source)[1]["P"]["sample0"] == ["sample*", ["normal", 0, 1]]
    assert exported("desugar", source)[0][1] == ["m", ["sample", '"m"', ["normal", 0, 1]]]


@pytest.mark.parametrize(
    ("command", "read"), [("compile", Reader.graph), ("desugar", Reader.program)]
)
def test_a_function_of_the_reader_is_passed_through(exported, command, read, tmp_path):
    source = f"(let [m {DRAW}] (foreach 2 [x (halves m)] (observe (normal (halve x) 1) 2)) m)"
    reader = Reader(source, [3.0])
    assert read(reader, exported(command, source)) == 3
    assert reader.log_joint == pytest.approx(stats.norm.logpdf([3, 1.25, 1.25]).sum())
    (path := tmp_path / "slip.foppl").write_text("(norml 0 1)")
    ran = CliRunner().invoke(app, [command, str(path), "--format", "daphne"])
    assert "`norml` is no built-in" in ran.stderr and "`normal`" in ran.stderr


def test_a_long_series_has_a_graph(exported):
    source = f"(defn f [_ x] (sample (normal x 1))) (loop 2000 {DRAW} f)"
    assert len(exported("compile", source)[1]["V"]) == 2001


def test_codes_keep_the_order_of_their_column(exported, tmp_path):
    (path := tmp_path / "t.csv").write_text("g,y\nb,1\na,2.5\n")
    source = "(observe (normal (get (sample (normal [0 0] 1)) (codes g)) 1) y)"
    for command, read in (("compile", Reader.graph), ("desugar", Reader.program)):
        assert_same_density(source, exported(command, source, "--data", str(path)), read, 1, path)


@pytest.mark.parametrize(
    ("command", "source", "message"),
    [
        ("compile", f"(defn f [_ x] (+ x x)) (loop 60 {DRAW} f)", "shares nothing"),
        ("compile", f"(defn f [_ x] (+ x 1)) (loop 5000 {DRAW} f)", "inside one another"),
        ("compile", f"(factor {DRAW})", "`factor`"),
        ("compile", "(sample (normal 0 -1))", "must be a positive number"),
        ("compile", "(defdist d [] x :support [0 1] :log-prob 0) (sample (d))", "`defdist`"),
        ("desugar", "(foreach 9999 [] (foreach 9999 [] 1))", "shares nothing"),
        ("desugar", f"(for [x [1] :when {DRAW}] x)", "length is not known"),
        ("desugar", "(+ x 1)", "unknown name"),
    ],
)
def test_refusals(exported, command, source, message):
    with pytest.raises(foppl.FopplError, match=message) as raised:
        exported(command, source)
    assert raised.value.line == 1
