import pickle
from textwrap import dedent

import pytest
from book_programs import NAMES, SIZES
from graph_checks import assert_flat_round_trip
from random_programs import compiling_program

import foppl
from foppl.compiler.export.flat import as_program

DRAW = "(sample (normal 0 1))"
FORMS = [
    f"(when c (let [x {DRAW}] (sample (normal (sample (normal x 1)) 1))))",
    f"(when c (let [x {DRAW}] (when (> m 0) (sample (normal x 1))) (sample (normal (+ x 1) 1))))",
    f"(let [x (if c {DRAW} 0)] [x (when c (sample (normal x 1))) x])",
    f"(when c (let [x {DRAW} y (if c x 0)] (sample (normal y 1)) (sample (normal x 1))))",
    f"(let [z (if c (sample (bernoulli 0.5)) 0)] (get [{DRAW} {DRAW}] z))",
    "(sample (if c (gamma 2 1) (normal m 1)))",
    f"(sample (if c (normal {DRAW} 1) (gamma 2 1)))",
    "(sample (get [(flip 0.5) (dirac 3) nil] (sample (poisson 1))))",
    "(observe (if c (dirac 0) (poisson (exp m))) 0)",
    "(when c (sample (discrete (sample (dirichlet [1 2])))))",
    "(observe (mvn [m 0] [[1 0] [0 1]]) (sample (dirichlet [1 2])))",
    "(foreach [y [1 nil]] (when c (observe (normal m 1) y)))",
    "(when c (sample (normal 0 -1)) (observe (poisson 1) -1) (observe nil 1) (first []))",
    f"(when c (when (first []) (observe (normal {DRAW} 1) 1)))",
    f"(when (log m) (when c {DRAW}))",
    "(observe (dirac [c :a]) [true :a]) (observe (dirac (* 2 m)) 1) (dirac [m])",
    "(observe (poisson (exp -800)) 1) (observe (flip (sigmoid 50)) false)",
    f"(let [z (foreach 2 [] {DRAW}) z_0 {DRAW} t1 {DRAW} if (+ z_0 t1)] [z if if])",
    '{:word (if c :a "b") [1 2] (when c [m])}',
]


@pytest.mark.parametrize("source", SIZES, ids=NAMES)
def test_book_program(source):
    assert_flat_round_trip(source, points=2)


@pytest.mark.parametrize("form", FORMS)
def test_round_trip(form):
    assert_flat_round_trip(f"(let [c (sample (flip 0.5)) m {DRAW}] {form})")


@pytest.mark.parametrize("seed", range(60))
def test_random_program(seed):
    assert_flat_round_trip(compiling_program(seed, depth=3), points=2)


def test_layout_survives_pickling():
    source = f"""(let [c (sample (flip 0.5)) y (if c (sample (normal {DRAW} 1)) 0)]
                   (foreach [seen data] (when c (observe (normal y 1) seen)))
                   y)"""
    graph = pickle.loads(pickle.dumps(foppl.compile(source, {"data": [3]})))
    assert as_program(graph) == dedent("""\
        (let [c (sample (flip 0.5))
              y.sample_2 (if c
                (let [y.sample (sample (normal 0 1))
                      y.sample_2 (sample (normal y.sample 1))]
                  y.sample_2)
                ##NaN)
              t1 (if c y.sample_2 0)
              seen_0 (if c (observe (normal t1 1) 3))]
          t1)""")


@pytest.mark.parametrize(
    ("step", "count", "most_characters"),
    [("(+ x 1)", 10_000, 100_000), ("(+ x x)", 60, 2_000), ("[x]", 2_000, 10_000)],
)
def test_deep_chain(step, count, most_characters):
    source = f"(defn f [_ x] {step}) (loop {count} {DRAW} f)"
    assert len(assert_flat_round_trip(source, points=1)) < most_characters


def test_guards_deeper_than_brackets_may_nest():
    functions = (
        f"(defn f{i} [x] (if (> x 0) (f{i + 1} (sample (normal x 1))) x))" for i in range(400)
    )
    source = f"{' '.join(functions)} (defn f400 [x] x) (f0 {DRAW})"
    assert len(assert_flat_round_trip(source, points=1)) < 400 * 1_000


def test_an_or_that_ends_in_a_constant_keeps_the_arcs_after_it():
    coins = "c (sample (flip 0.5)) k (sample (flip 0.5))"
    assert_flat_round_trip(f"(let [{coins}] (observe (dirac (or (if c c 1) k)) true))")


@pytest.mark.parametrize("result", ["(get [x x] i)", "(sample (get [(dirac x) (dirac x)] i))"])
def test_equal_options_for_an_index_in_an_arm(result):
    index = "(if (sample (flip 0.5)) (sample (discrete [1 2])) 2)"
    assert_flat_round_trip(f"(let [x (sample (normal 0 1)) i {index}] (factor {result}))")
