from textwrap import dedent

import pytest
from book_programs import NAMES, SIZES
from graph_checks import assert_desugared_round_trip, desugar
from random_programs import compiling_program
from shared_data import data_for

import foppl

DRAW = "(sample (normal 0 1))"


def test_layout():
    source = """(defn step [i total k] (+ total (* i k)))
                (def scale (and true 2))
                (foreach 2 [x xs] (loop 2 x step scale))"""
    assert desugar(source) == dedent("""\
        (defn step [i total k]
          (+ total (* i k)))

        (def scale
          (let [and__1 true]
            (if and__1 2 and__1)))

        (vector (let [x (get xs 0)]
                (let [acc__3 x]
                (let [arg__4 scale]
                (let [acc__3 (step 0 acc__3 arg__4)]
                (let [acc__3 (step 1 acc__3 arg__4)]
                  acc__3)))))
                (let [x (get xs 1)]
                (let [acc__3 x]
                (let [arg__4 scale]
                (let [acc__3 (step 0 acc__3 arg__4)]
                (let [acc__3 (step 1 acc__3 arg__4)]
                  acc__3))))))""")


@pytest.mark.parametrize("source", SIZES, ids=NAMES)
def test_book_program(source):
    text = assert_desugared_round_trip(source, points=2)
    assert "(loop" not in text


@pytest.mark.parametrize(
    "source",
    [
        "(defn get [a b] 7) (defn vector [a] 8) (foreach 2 [[x] [[1] [2]]] [(get x 0) (vector x)])",
        "(defn drop [i a] i) (defn hash-map [] 1) (let [[& a] [1]] {(hash-map) (loop n a drop)})",
        "(let [x [1 2] y [3 4] column__1 5] (foreach 2 [x y y x] (- x y column__1)))",
        f"(foreach 2 [x [{DRAW} {DRAW}]] (sample (normal x 1)))",
        f"(foreach 0 [x [{DRAW}]] x)",
        f"(loop 2 {DRAW} + (sample (gamma 1 1)))",
        f"(let [x {DRAW}] (sample (normal (get (foreach 2 [] (+ x 1)) (sample (flip 0.5))) 1)))",
        "(for [y ys :when (pos? y)] (observe (normal 0 1) y))",
        '(def word "a\\n\\"b") (count word) (count word)',
        "(loop 3000 0 +)",
        f"{'(let [a 1 b 2 c 3 d 4] ' * 300}a{')' * 300}",
    ],
    ids=lambda source: source[:40],
)
def test_round_trip(source):
    assert_desugared_round_trip(source, data_for(source, {"n": 2, "ys": [1, -1]}))


@pytest.mark.parametrize("seed", range(100, 130))
def test_random_program(seed):
    assert_desugared_round_trip(compiling_program(seed, depth=3), points=1)


def test_other_loops_stay_and_need_no_data():
    assert desugar("(loop n 0 + k)") == "(loop n 0 + k)"
    assert desugar("(foreach [y ys] y)") == "(foreach [y ys]\n  y)"


def test_long_lines_are_broken():
    text = desugar(f"(+ {'(* 1000 2000) ' * 30} [{'1000 ' * 100}])")
    assert max(map(len, text.split("\n"))) <= 102


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        (f"(foreach 1e12 [] {DRAW})", "20,000,000 bytes"),
        ("(loop 1e300 0 +)", "20,000,000 bytes"),
        ("(foreach 1000 [] (foreach 1000 [] (foreach 1000 [] 1)))", "20,000,000 bytes"),
        (f"(cond {'x 1 ' * 1100})", "1,000 brackets"),
    ],
    ids=range(4),
)
def test_what_could_not_be_read_back_is_refused(source, limit):
    with pytest.raises(foppl.FopplError, match=f"1:1: .* limit of {limit}"):
        desugar(source)
