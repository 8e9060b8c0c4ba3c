import gc
import sys

import pytest
from shared_data import data_for

import foppl
from foppl.cli.graphs import _flat_program
from foppl.grammar import limits

DRAW = "(sample (normal 0 1))"
DOUBLING_CALLS = "".join(f"(defn f{i} [] (+ (f{i + 1}) (f{i + 1})))" for i in range(60))
DOUBLING_VECTOR = "(defn f [_ v] [v v]) (def v (loop 60 1 f))"
VERTICES, ELEMENTS, FORMS = "5,000,000 vertices", "50,000,000 elements", "100,000,000 forms"
OPERATIONS, RESULT = "200,000,000 operations", "5,000,000 numbers in the result"


def guarded_calls(depth, last, argument="x"):
    call = "(defn f{0} [x] (if (> x -1) (+ (f{1} {2}) (f{1} {2})) 0))"
    calls = "".join(call.format(i, i + 1, argument) for i in range(depth))
    return f"{calls} (defn f{depth} [x] {last})"


HOPELESS = [
    (f"{guarded_calls(60, 'x')} (f0 0)", FORMS),
    (f"{guarded_calls(60, 'x', '(* 2 x)')} (f0 {DRAW})", FORMS),
    (f"{guarded_calls(60, f'(foreach 9 [] {DRAW}) 1')} (f0 0)", VERTICES),
    (f"{DOUBLING_VECTOR} (count (+ 1 v))", ELEMENTS),
    ("(defn f [_ v] [v v]) (sample (normal (loop 24 1 f) 1))", VERTICES),
    ("(sample (normal (repeat 300 [0]) (repeat n 1)))", VERTICES),
    ("(observe (normal (repeat 600 [0]) (repeat n 1)) 0)", ELEMENTS),
    ("(defn f [_ v] (reverse v)) (count (loop n (range n) f))", OPERATIONS),
    ("(let [m (repeat 600 (range 600))] (count (mat-mul m m)))", OPERATIONS),
    (f"(foreach 1e12 [] {DRAW})", VERTICES),
    (f"(foreach 3000 [] (foreach 3000 [] {DRAW}))", VERTICES),
    (f"(foreach (* n n) [] {DRAW})", VERTICES),
    (f"(defn row [] (foreach n [] {DRAW})) (foreach n [] (row))", VERTICES),
    (f"(when (sample (flip 0.5)) (foreach 1e7 [] {DRAW}))", VERTICES),
    ("(let [xs (range n)] (foreach [a xs] (foreach [b xs] (* a b))))", FORMS),
    (f"(let [k {DRAW} x (range n)] (foreach [u x] (observe (normal (* k u) 1) x)) k)", OPERATIONS),
    (f"(let [k {DRAW} x (range n)] (count (foreach [u x] (* k (- x u)))))", OPERATIONS),
    ("(loop 1e300 0 +)", FORMS),
    ("(foreach 0 [] (foreach 1e200 [] (foreach 1e200 [] 1))) (loop 1e9 0 +)", FORMS),
    (f"{DOUBLING_CALLS} (defn f60 [] 1) (f0)", FORMS),
    ("(foreach 6e7 [] 1)", ELEMENTS),
    ("(range ##Inf)", ELEMENTS),
    ("(repeat 1e9 0)", ELEMENTS),
    ("(mat-repmat [[1]] n n)", ELEMENTS),
    (f"{DOUBLING_VECTOR} v", RESULT),
    (f"(* {DRAW} (range 1e7))", RESULT),
    (f"{{:rows (observe (normal {DRAW} 1) (range 1e7))}}", RESULT),
    ("(repeat 100 (range n))", RESULT),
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
        foppl.compile(source, data_for(source, {"n": 100_000}))
    assert refusal.value.line == 1 and refusal.value.hint


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ("(inc " * 1000 + "0" + ")" * 1000, "1000"),
        (f"(cond {'false 1 ' * 2000} :else 2)", "2"),
        (f"(if false (foreach 1e12 [] {DRAW}) 1)", "1"),
        (f"{guarded_calls(60, 'x', '(dec x)')} (f0 3)", "0"),
        ("(defn f [i v] (if (< i 600) (reverse v) v)) (count (loop 3e4 (range 1e5) f))", "100000"),
        ("(defn f [i v] (reverse (drop 200 v))) (count (loop 1e5 (range 2e5) f))", "0"),
        ("(defn f [i n] (count (foreach n [] 0)) 0) (loop 9000 20000 f)", "0"),
    ],
    ids=range(7),
)
def test_a_program_within_the_limits_compiles(source, result):
    assert foppl.compile(source).result == result


@pytest.mark.parametrize(
    "step", ["(+ v 1)", "(mat-mul v v)", "(mat-transpose v)", "[[(sum (range i))]]"]
)
@pytest.mark.parametrize("loop", ["(loop 199 m f)", "(foreach [i (range 199)] (f i (+ i m)))"])
def test_work_on_elements_adds_up(monkeypatch, step, loop):
    monkeypatch.setattr(limits, "OPERATIONS", limits.OPERATIONS._replace(maximum=1000))
    with pytest.raises(foppl.FopplError, match="1,000 operations"):
        foppl.compile(f"(def m (mat-diag [1 1 1])) (defn f [i v] {step}) {loop}")


def test_a_rehearsal_leaves_no_trace():
    graph = foppl.compile(f"{guarded_calls(60, '0', f'(do {DRAW} (dec x))')} (f0 2)")
    assert len(graph.vertices) == 2 + 4 + 8


@pytest.mark.parametrize("show", [str, foppl.Graph.to_dict])
def test_too_many_arcs_are_not_listed(monkeypatch, show):
    graph = foppl.compile(f"(defn f [_ v] (factor v) (+ v {DRAW})) (loop 10 0 f)")
    monkeypatch.setattr(limits, "ARCS", limits.ARCS._replace(maximum=45))
    assert show(graph)
    monkeypatch.setattr(limits, "ARCS", limits.ARCS._replace(maximum=44))
    with pytest.raises(foppl.FopplError, match="44 arcs"):
        show(graph)


def test_a_flat_program_too_long_to_read_back_is_not_written():
    graph = foppl.compile(f"(let [{'x' * 100_000} (foreach 300 [] {DRAW})] 1)")
    with pytest.raises(foppl.FopplError, match="20,000,000 bytes of source, once it is flat"):
        _flat_program(graph)


def test_the_interpreters_settings_are_put_back():
    before = sys.getrecursionlimit(), gc.isenabled()
    with pytest.raises(foppl.FopplError):
        foppl.compile("(")
    assert (sys.getrecursionlimit(), gc.isenabled()) == before


def test_calls_that_double_on_ever_new_arguments_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "CHAINS", limits.CHAINS._replace(maximum=50_000))
    call = "(defn f{0} [x] (if (> x -1) (f{1} (f{1} x)) 0))"
    calls = "".join(call.format(i, i + 1) for i in range(60))
    with pytest.raises(foppl.FopplError, match="50,000 different chains of calls"):
        foppl.compile(f"{calls} (defn f60 [x] (inc x)) (f0 0)")
