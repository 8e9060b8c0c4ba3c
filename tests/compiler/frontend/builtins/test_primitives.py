import math
import random
import re

import numpy as np
import pytest
from graph_checks import result_at
from scipy import special

import foppl
from foppl.compiler.distributions import FAMILIES
from foppl.compiler.frontend.builtins import BUILTINS

OF_ONE_NUMBER = {
    **{name: getattr(np, name) for name in ["abs", "floor", "ceil", "sqrt", "cbrt", "exp"]},
    **{name: getattr(np, name) for name in ["expm1", "log", "log1p", "sin", "cos", "tan"]},
    **{name: getattr(np, name) for name in ["asin", "acos", "atan", "sinh", "cosh", "tanh"]},
    "-": np.negative,
    "/": np.reciprocal,
    "log10": np.log10,
    "inc": lambda x: x + 1,
    "dec": lambda x: x - 1,
    "int": np.trunc,
    "double": float,
    "round": np.round,
    "signum": np.sign,
    "erf": special.erf,
    "lgamma": special.gammaln,
    "sigmoid": special.expit,
    "logit": special.logit,
    "softplus": lambda x: np.logaddexp(0, x),
    "zero?": lambda x: x == 0,
    "pos?": lambda x: x > 0,
    "neg?": lambda x: x < 0,
    "even?": lambda x: x % 2 == 0,
    "odd?": lambda x: x % 2 == 1,
    "not": np.logical_not,
}
OF_TWO_NUMBERS = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "min": np.minimum,
    "max": np.maximum,
    "mod": np.mod,
    "rem": np.fmod,
    "quot": lambda a, b: np.trunc(a / b),
    "pow": np.power,
    "=": np.equal,
    "==": np.equal,
    "not=": np.not_equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
CONSTANT_RESULTS = {
    "(where [1 0 true] [1 2 3] 9)": "[1 9 3]",
    "[(levels [3 nil 1 3]) (codes [3 nil 1 3])]": "[[1 3] [1 nil 0 1]]",
    "[(+) (*) (+ 2) (+ 1 2 3) (- 9 2 3) (/ 8 2 2) (/ 1 2) (min 3 1 2)]": "[0 1 2 6 4 2 0.5 1]",
    "[(+ true true) (* false 3) (- true) (= true 1) (= false 0)]": "[2 0 -1 true true]",
    "[(round 2.5) (round -2.5) (exp 1000) (* 1e200 -1e200)]": "[3 -2 (exp 1000) ##-Inf]",
    "[(log (exp -800)) (log (sigmoid -800))]": "[-800 -800]",
    "[(< 1 2 3) (< 1 3 2) (= 1 1 2) (not nil) (not [])]": "[true false false true false]",
    "[(= [1 2] 1) (not= 1 [[1 2]])]": "[[true false] [[false true]]]",
    '[(== [1 2] [1 3]) (= [1] nil) (= ["a" "b"] "a")]': "[[true false] false [true false]]",
    "[(not [true false]) (not [2 3]) (not [])]": "[[false true] false false]",
    "[(get-in [[1 2] [3 4]] [1 0]) (get-in [[1 2] [3 4]] [[0 1] [1 1]])]": "[3 [2 4]]",
    "[(get-in {:a [5]} [:a 0]) (get-in {:a [5]} [:b 0] 7) (get-in [[5]] [0 1] 7)]": "[5 7 7]",
    '[(= [1 [2]] [1.0 [2]]) (= [1] [1 2]) (= :a "a") (= nil 0)]': "[true false false false]",
    "[(= {:a 1 :b 2} {:b 2 :a 1}) (= {:a 1} {:a 2})]": "[true false]",
    "[(nil? nil) (nil? 0) (vector? []) (vector? {})]": "[true false true false]",
    "[(empty? []) (empty? {}) (empty? nil) (empty? [0])]": "[true true true false]",
    "[(contains? [7] 0) (contains? [7] 7) (contains? {:a nil} :a)]": "[true false true]",
    "[(vector 1 2) (hash-map :a 1) (vec [1]) (vec {:a 1})]": "[[1 2] {:a 1} [1] [[:a 1]]]",
    "[(get [5 6] 1.0) (nth [5 6] 0) (get [5] 1 :no) (get {6.0 1} 6)]": "[6 5 :no 1]",
    "[(get {[1 2] 3} [1 2]) (get {} :a 4) (get [5] -1 0) (get [5] 0.5 0)]": "[3 4 0 0]",
    "(let [v [1 2 3]] [(first v) (second v) (last v) (rest v) (tail [])])": "[1 2 3 [2 3] []]",
    "[(append [1] 2) (conj [1] 2 3) (cons 0 [1])]": "[[1 2] [1 2 3] [0 1]]",
    "[(conj {:a 1} [:b 2]) (assoc {} :a 1 :b 2)]": "[{:a 1, :b 2} {:a 1, :b 2}]",
    "[(concat) (concat [1] nil [2 3]) (concat-all [[1] [2]])]": "[[] [1 2 3] [1 2]]",
    "[(put [1 2] 0 9) (put [1] 1 9) (put {:a 1} :a 2)]": "[[9 2] [1 9] {:a 2}]",
    "[(remove [1 2 3] 1) (remove {:a 1} :b) (dissoc {:a 1 :b 2} :a)]": "[[1 3] {:a 1} {:b 2}]",
    "(let [m {:b 1 :a 2}] [(keys m) (vals m) (count m) (count [1])])": "[[:b :a] [1 2] 2 1]",
    "[(range 2) (range 1 3) (range 1 0 -0.5) (range -1)]": "[[0 1] [1 2] [1 0.5] []]",
    "[(repeat 2 :a) (reverse [1 2]) (subvec [1 2 3] 1 2)]": "[[:a :a] [2 1] [2]]",
    "[(take 1 [1 2]) (take 5 [1 2]) (drop 1 [1 2]) (drop 5 [1])]": "[[1] [1 2] [2] []]",
    "[(sum []) (sum [1 2 true]) (mean [1 2]) (dot [1 2] [3 4])]": "[0 4 1.5 11]",
    "[(softmax [0 ##-Inf]) (log-sum-exp [5]) (log-sum-exp [])]": "[[1 0] 5 ##-Inf]",
    "[(log-prob (uniform 0 1) 0.5) (log-prob (poisson 1) -1)]": "[-0 ##-Inf]",
    "[(cdf (normal 3 2) 3) (cdf (truncated (poisson 2) 1 4) 4)]": "[0.5 1]",
    "[(prod []) (cumsum []) (min 2) (max [2]) (min [1 5] 3)]": "[1 [] 2 2 [1 3]]",
    "[(ordered (flat) 2) (lkj-cholesky 2 1)]": "[(ordered (flat) 2) (lkj-cholesky 2 1)]",
    "[(zero-sum-normal 2 1) (icar 2 [1] [0])]": "[(zero-sum-normal 2 1) (icar 2 [0] [1])]",
    "(log-prob (mixture [1] [(censored (uniform 0 1) 2 3)]) 2)": "0",
    '[(butlast [1 2]) (butlast []) (sort ["b" "a" "b"])]': '[[1] [] ["a" "b" "b"]]',
    '[(days "1970-01-03") (b-spline [0] 4 [0 1])]': "[2 [[1 0 0 0]]]",
    "[(levels [3 1] [2 1]) (codes [[3 1] [2]])]": "[[1 2 3] [[2 0] [1]]]",
    "[(sample (dirac 2)) (sample (dirac [:a])) (sample (dirac ##Inf))]": "[2 [:a] ##Inf]",
    "(let [a [1] b (append a 2) c (append a 3)] [(put b 0 9) b c])": "[[9 2] [1 2] [1 3]]",
}
A = np.array([[1.0, -2, 3], [0.5, 4, -1]])
B = np.array([[2.0, 1], [0, -1], [3, 0.25]])
V = np.array([0.5, -1, 2])
ON_ARRAYS = {
    "(mat-mul A B)": A @ B,
    "(mat-mul A V)": A @ V,
    "(mat-mul V B)": V @ B,
    "(mat-mul V V)": V @ V,
    "(mat-add A V)": A + V,
    "(mat-add A [[1] [2]])": A + np.array([[1], [2]]),
    "(mat-transpose A)": A.T,
    "(mat-tanh A)": np.tanh(A),
    "(mat-relu A)": np.maximum(A, 0),
    "(mat-repmat A 2 3)": np.tile(A, (2, 3)),
    "(softmax V)": special.softmax(V),
    "(log-sum-exp V)": special.logsumexp(V),
    "(softmax A)": special.softmax(A, axis=1),
    "(sort V)": np.sort(V),
    "[(sum A) (median V) (quantile V 0.3)]": [A.sum(), np.median(V), np.quantile(V, 0.3)],
    "(mean V)": V.mean(),
    "[(sd V) (prod V) (min V) (max V)]": [V.std(ddof=1), V.prod(), V.min(), V.max()],
    "(cumsum V)": V.cumsum(),
    "(mat-diag V)": np.diag(V),
    "(mat-diag A)": np.diag(A),
    "(mat-cholesky (mat-mul A (mat-transpose A)))": np.linalg.cholesky(A @ A.T),
    "(mat-solve (mat-mul A B) A)": np.linalg.solve(A @ B, A),
    "(mat-solve [[2 1] [0 -1]] A)": np.linalg.solve(B[:2], A),
    "(mat-solve (cons [0 1 1] A) V)": np.linalg.solve([[0, 1, 1], *A], V),
    "(mat-solve [[2 0] (rest V)] [1 2])": np.linalg.solve([[2, 0], V[1:]], [1, 2]),
    "(mat-solve [(rest V) [0 2]] [1 2])": np.linalg.solve([V[1:], [0, 2]], [1, 2]),
    "(dot V (first A))": V @ A[0],
}
NAN = math.nan
# The rows of the result when `i` is 0, 1 and 2.
BY_INDEX = {
    "(get [5 6 7] i)": [[5], [6], [7]],
    "(get [5 6] i)": [[5], [6], [NAN]],
    "(get [5 5] i)": [[5], [5], [NAN]],
    "(get [5 6] i -1)": [[5], [6], [-1]],
    "(get [5 6] (/ i 2))": [[5], [NAN], [6]],
    "(get [5 6] (if i 1 7))": [[NAN], [6], [6]],
    "(get [[1 2] [3 4] [5 6]] i)": [[1, 2], [3, 4], [5, 6]],
    "(get (get [[1 2] [3 4] [5 6]] i) (mod i 2))": [[1], [4], [5]],
    "(get {2 7 0 8} i)": [[8], [NAN], [7]],
    "(get {[0 0] 7 [1 1] 8} [i i] 9)": [[7], [8], [9]],
    "(get {:a 1 :b 2} (get [:b :a :c] i))": [[2], [1], [NAN]],
    "(:x (get [{:x 1} {:x 2} nil] i))": [[1], [2], [NAN]],
    "(nil? (get [1 nil 2] i))": [[0], [1], [0]],
    "(count (if i [1 2] nil))": [[0], [2], [2]],
    "[(contains? [7 7] i) (contains? {1 7} i)]": [[1, 0], [1, 1], [0, 0]],
    "(put [5 6] i 9)": [[9, 6], [5, 9], [NAN, NAN]],
    "(put {1 5 0 6} i 9)": [[5, 9], [9, 6], [NAN, NAN]],
    "(remove [5 6 7] i)": [[6, 7], [5, 7], [5, 6]],
    "(get-in [[1 2] [3 4]] [i 1] 9)": [[2], [4], [9]],
    "(= [0 2] i)": [[1, 0], [0, 0], [0, 1]],
    "(= [i 1] [1 i])": [[0], [1], [0]],
    "(if (= i 1) (first []) i)": [[0], [NAN], [2]],
    "(log-prob (get [(flip 1) (uniform 0 1) nil] i) 1)": [[0], [0], [NAN]],
    "(log-prob (if i (flip 1) (uniform 0 2)) 1)": [[-math.log(2)], [0], [0]],
    "(log-prob (if i (dirac :a) (dirac 1)) 1)": [[0], [-math.inf], [-math.inf]],
    "(sample (if i (dirac [1 2]) (dirac [3 4])))": [[3, 4], [1, 2], [1, 2]],
    "(get [:a :b :a] i)": [[1, 0], [0, 1], [1, 0]],
}
ODD_VALUES = [
    *["0", "1", "-1", "2.5", "1e300", "##Inf", "true", "nil", ":a", '"a"', "(first [])", "x", "i"],
    *["[]", "[[]]", "[1 2]", "[x nil]", "[[1 0] [0 1]]", "[[1] 2]", "{}", "{0 x}", "(normal x 1)"],
    *["(dirac [1])", "(if i 1 nil)", "(if i [1 2] nil)", "(if i :a :b)", "(get [[1 2] [3 4]] i)"],
    *["(if i (flip 0.5) (dirac :a))", "(if i [1] [1 2])", "(sample (dirichlet [1 1]))"],
]


def check_on_numbers(name, oracle, *numbers):
    with np.errstate(all="ignore"):
        expected = pytest.approx([float(oracle(*map(np.float64, numbers)))], nan_ok=True)
    assert (
        result_at(foppl.compile(f"({name}{' (sample (normal 0 1))' * len(numbers)})"), *numbers)
        == expected
    )
    constant = f"({name} {' '.join(map(str, numbers))})"
    if math.isnan(expected.expected[0]):
        with pytest.raises(foppl.FopplError, match="is not a number"):
            foppl.compile(constant)
    else:
        assert result_at(foppl.compile(constant)) == expected


@pytest.mark.parametrize("name", OF_ONE_NUMBER)
def test_function_of_one_number(name):
    for x in (-2.7, -1, 0, 0.3, 1, 4):
        check_on_numbers(name, OF_ONE_NUMBER[name], x)


@pytest.mark.parametrize("name", OF_TWO_NUMBERS)
def test_function_of_two_numbers(name):
    for pair in [(7, 2), (-7, 2), (7, -2), (2, 2), (-8, 0.5), (1, 0), (0, 0)]:
        check_on_numbers(name, OF_TWO_NUMBERS[name], *pair)


@pytest.mark.parametrize("source", CONSTANT_RESULTS)
def test_constant_result(source):
    assert foppl.compile(source).result == CONSTANT_RESULTS[source]


@pytest.mark.parametrize("source", ON_ARRAYS)
def test_arrays_follow_numpy(source):
    data, expected = {"A": A, "B": B, "V": V}, pytest.approx(np.ravel(ON_ARRAYS[source]))
    assert result_at(foppl.compile(source, data)) == expected
    scaled = f"(let [k (sample (normal 0 1)) A (* k A) V (* k V)] {source})"
    assert result_at(foppl.compile(scaled, data), 1) == expected


@pytest.mark.parametrize("source", BY_INDEX)
def test_random_index(source):
    graph = foppl.compile(f"(let [i (sample (discrete [1 1 1]))] {source})")
    np.testing.assert_allclose([result_at(graph, i) for i in range(3)], BY_INDEX[source])


def test_far_tails_that_round_alike_stay_distinct():
    graph = foppl.compile("(if (sample (flip 0.5)) (exp -800) (exp -900))")
    assert graph.result == "(if sample1 (exp -800) (exp -900))"


def test_many_edits_leave_earlier_versions_alone():
    source = """(defn f [i v] (put v (mod (* 7 i) 50) i))
                (let [zeros (repeat 50 0)] [(loop 120 zeros f) zeros])"""
    expected = [0] * 100
    for i in range(120):
        expected[7 * i % 50] = i
    assert result_at(foppl.compile(source)) == expected


def test_every_primitive_has_a_known_value_here():
    called = re.findall(r"\(([^\s()]+)", " ".join([*CONSTANT_RESULTS, *ON_ARRAYS]))
    assert not BUILTINS.keys() - {*OF_ONE_NUMBER, *OF_TWO_NUMBERS, *called, *FAMILIES}


@pytest.mark.parametrize("name", BUILTINS)
def test_odd_arguments_give_a_value_or_a_refusal_with_a_place(name):
    choose, builtin = random.Random(name), BUILTINS[name]
    for _ in range(20):
        count = choose.randint(builtin.min_args, builtin.max_args or builtin.min_args + 2)
        call = f"({name} {' '.join(choose.choices(ODD_VALUES, k=count))})"
        if name in FAMILIES:
            call = choose.choice(
                [f"(sample {call})", f"(observe {call} {choose.choice(ODD_VALUES)})"]
            )
        try:
            graph = foppl.compile(f"(let [x (sample (normal 0 1)) i (sample (poisson 1))] {call})")
        except foppl.FopplError as error:
            assert error.line == 1, call
        else:
            assert str(graph) and graph.rows is not None, call
