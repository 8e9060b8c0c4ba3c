import pytest
from book_programs import NAMES, SIZES
from shared_data import data_for

import foppl

DRAW = "(sample (normal 0 1))"
COIN = "(sample (flip 0.5))"
D = "(normal 0 1)"


@pytest.mark.parametrize("source", SIZES, ids=NAMES)
def test_known_size(source):
    graph = foppl.compile(source)
    assert (len(graph.vertices), len(graph.arcs)) == SIZES[source]


@pytest.mark.parametrize(
    ("source", "names"),
    [
        (f"(def mu {DRAW}) (let [σ (exp {DRAW})] 1)", "mu σ.sample"),
        (f"(let [outer (let [inner {DRAW} _ {DRAW}] 1)] 1)", "inner outer.sample"),
        (f"(let [W (foreach 2 [] (foreach 2 [] {DRAW}))] 1)", "W[0,0] W[0,1] W[1,0] W[1,1]"),
        (f"(defn f [i _] (let [z {DRAW}] z)) (loop 2 0 f)", "z[0] z[1]"),
        (f"(defn f [] {DRAW}) (let [a (f) b (f)] 1)", "a b"),
        (f"(let [[a b] [{DRAW} {DRAW}]] 1)", "a b"),
        (f"(let [x (sample (normal {DRAW} 1))] x)", "x.sample x"),
        (f"(let [x {DRAW} x {DRAW} x_2 {DRAW}] x)", "x x_3 x_2"),
        (f"(defn f [] (foreach 2 [] (let [z {DRAW}] z))) [(f) (f)]", "z[0] z[1] z_2[0] z_2[1]"),
        (f"{DRAW} (observe {D} 1) (factor 0) {DRAW}", "sample1 observe1 factor1 sample2"),
        (f"{DRAW} (let [sample1 {DRAW}] 1)", "sample1_2 sample1"),
        (f"(let [height 2] (observe {D} height))", "height"),
        (f"(foreach [y [1 nil]] (observe {D} y))", "y[0] y[1]"),
        (f"(defn f [i _ v] (observe {D} (get v i))) (loop 2 0 f [1 2])", "v[0] v[1]"),
        (f"(defn f [i _ v] (observe {D} (get v i))) (loop 2 0 f column)", "column[0] column[1]"),
        (f"(foreach [row [{{:y 1}}]] (observe {D} (:y row)))", "y[0]"),
        (f'(observe {D} (first (get {{"floor area" [1]}} "floor area")))', "floor_area"),
        (f"(let [x {DRAW}] (observe {D} x))", "x x_2"),
        (
            f"(let [c {COIN} k (sample (if c (discrete [1]) (discrete [1 1])))] k)",
            "c k.sample k.sample_2",
        ),
    ],
)
def test_names(source, names):
    graph = foppl.compile(source, data_for(source, {"column": [1, 2]}))
    assert list(graph.vertices) == names.split()


@pytest.mark.parametrize(
    ("form", "parents"),
    [
        ("(sample (normal (get [a b] 1) 1))", "b"),
        ("(sample (normal (get [a b] c) 1))", "a b c"),
        ("(sample (normal (count [a b]) 1))", ""),
        ("(sample (normal (if true a b) 1))", "a"),
        ("(sample (normal (if c a a) 1))", "a"),
        ("(sample (normal (if c (+ a 1) (+ a 1)) 1))", "a"),
        ("(sample (normal (get [1 1 2] (if c 0 1)) 1))", ""),
        ("(sample (normal (first (if c [a 1] [a b])) 1))", "a"),
        ("(sample (if c (discrete [1 2]) (discrete [1 2])))", ""),
        ("(sample (discrete (get [[1 2] [1 2]] c)))", ""),
        ("(observe (normal a 1) (+ b 1))", "a b"),
        ("(when c (observe (normal 0 1) 1))", "c"),
        ("(when c (when (> a 0) (factor b)))", "a b c"),
        ("(when c (sample (normal 0 1)))", ""),
        ("(when c (sample (normal a s)))", "a s"),
        ("(when c (sample (normal 0 a)))", "a c"),
        ("(when c (sample (normal (+ a 1) 1)))", "a c"),
        ("(when c (sample (normal 0 -1)))", "c"),
        ("(sample (if c (gamma 1 1) (normal a s)))", "a s"),
        ("(observe (if c (gamma 1 1) (normal a 1)) 1)", "a c"),
    ],
)
def test_parents(form, parents):
    graph = foppl.compile(f"(let [a {DRAW} b {DRAW} c {COIN} s (sample (gamma 1 1))] {form})")
    last = list(graph.vertices)[-1]
    assert graph.parents(last) == parents.split()
    assert list(graph.arcs) == [(parent, last) for parent in parents.split()]


def test_a_random_family_is_one_guarded_vertex_for_each():
    graph = foppl.compile(f"(let [c {COIN} x (sample (if c (gamma 2 1) {D}))] x)")
    vertices = graph.to_dict()["vertices"][1:]
    assert [(v["link"], v["guard"]) for v in vertices] == [("(gamma 2 1)", "c"), (D, "(not c)")]
    assert graph.definitions[graph.result] == "(if c x.sample x.sample_2)"


def test_missing_data_is_latent():
    graph = foppl.compile(f"(foreach [y ys] (observe {D} y))", {"ys": [1.5, None]})
    assert (graph.latent, graph.observed, graph.result) == (["y[1]"], {"y[0]": 1.5}, "[y[0] y[1]]")


@pytest.mark.parametrize(
    "source",
    [
        "(let [unused (first [])] 1)",
        "(first [1 (log -1)])",
        "(if false (sample (normal 0 -1)) 1)",
        f"(when {COIN} (sample (normal 0 -1)) (observe (poisson 1) -1) (sample nil) 1)",
        f"(if {COIN} (get [1] 2) 1)",
        f"(count [(if {COIN} [1] [1 2])])",
    ],
)
def test_a_fault_that_a_run_may_avoid_compiles(source):
    foppl.compile(source)


@pytest.mark.parametrize(
    ("result", "rows"),
    [
        ("[a (+ a 1) [true]]", "a result[1] result[2]"),
        ('{:theta [a 1] "m" {:k [[2]]}}', "theta[0] theta[1] m.k[0,0]"),
        ("w", "w[0] w[1]"),
        ("[nil :word (normal 0 1)]", ""),
    ],
)
def test_result_rows(result, rows):
    graph = foppl.compile(f"(let [a {DRAW} w (sample (dirichlet [1 1]))] {result})")
    assert [row.name for row in graph.rows] == rows.split()


def test_a_vector_longer_than_the_count_warns_once():
    graph = foppl.compile("(foreach 3 []\n  (foreach 2 [x [1 2 3]] x))")
    assert graph.warnings == [
        "<string>:2:17: this vector has 3 elements, and `foreach` uses only the first 2"
    ]
    assert not foppl.compile("(foreach 2 [x [1 2]] x)").warnings
