import gc
import sys

import pytest

import foppl

DRAW = "(sample (normal 0 1))"
DOUBLING_CALLS = "".join(f"(defn f{i} [] (+ (f{i + 1}) (f{i + 1})))" for i in range(60))
DOUBLING_VECTOR = "(defn f [_ v] [v v]) (def v (loop 60 1 f))"
VERTICES, ELEMENTS, FORMS = "5,000,000 vertices", "50,000,000 elements", "100,000,000 forms"

HOPELESS = [
    (f"(foreach 1e12 [] {DRAW})", VERTICES),
    (f"(foreach 3000 [] (foreach 3000 [] {DRAW}))", VERTICES),
    (f"(foreach (* n n) [] {DRAW})", VERTICES),
    (f"(defn row [] (foreach n [] {DRAW})) (foreach n [] (row))", VERTICES),
    (f"(when (sample (flip 0.5)) (foreach 1e7 [] {DRAW}))", VERTICES),
    ("(let [xs (range n)] (foreach [a xs] (foreach [b xs] (* a b))))", FORMS),
    ("(loop 1e300 0 +)", FORMS),
    ("(foreach 0 [] (foreach 1e200 [] (foreach 1e200 [] 1))) (loop 1e9 0 +)", FORMS),
    (f"{DOUBLING_CALLS} (defn f60 [] 1) (f0)", FORMS),
    ("(foreach 6e7 [] 1)", ELEMENTS),
    ("(range ##Inf)", ELEMENTS),
    ("(repeat 1e9 0)", ELEMENTS),
    ("(mat-repmat [[1]] n n)", ELEMENTS),
    (f"{DOUBLING_VECTOR} v", ELEMENTS),
    (f"{DOUBLING_VECTOR} (= v v)", ELEMENTS),
    (f"{DOUBLING_VECTOR} (count {{v 1}})", ELEMENTS),
    (f"{DOUBLING_VECTOR} (count (if (sample (flip 0.5)) v v))", ELEMENTS),
    ("(defn f [_ v] [v]) (let [v (loop 2000 1 f)] (= v v))", "1,000 vectors and maps"),
    ("[" * 1001 + "]" * 1001, "1,000 brackets"),
    (f"(cond {'false 1 ' * 3001})", "3,000 calls and clauses"),
    ("".join(f"(defn f{i} [] (f{i + 1}))" for i in range(3001)) + "(f0)", "3,000 calls"),
    ("1" + " " * 20_000_000, "20,000,000 bytes"),
]


@pytest.mark.parametrize(("source", "limit"), HOPELESS, ids=range(len(HOPELESS)))
def test_a_hopeless_program_is_refused(source, limit):
    with pytest.raises(foppl.FopplError, match=f"limit of {limit}") as refusal:
        foppl.compile(source, {"n": 100_000})
    assert refusal.value.line == 1 and refusal.value.hint


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("(inc " * 1000 + "0" + ")" * 1000, "1000"),
        (f"(cond {'false 1 ' * 2000} :else 2)", "2"),
        (f"(if false (foreach 1e12 [] {DRAW}) 1)", "1"),
        ("(defn f [i n] (count (foreach n [] 0)) 0) (loop 9000 20000 f)", "0"),
    ],
    ids=range(4),
)
def test_a_program_within_the_limits_compiles(source, result):
    assert foppl.compile(source).result == result


def test_the_interpreters_settings_are_put_back():
    before = sys.getrecursionlimit(), gc.isenabled()
    with pytest.raises(foppl.FopplError):
        foppl.compile("(")
    assert (sys.getrecursionlimit(), gc.isenabled()) == before
