"""Plates, merged rows and recurrences give the density of the unrolled graph."""

import numpy as np
import pytest
from density_checks import (
    Explored,
    assert_coordinates_agree,
    assert_densities_agree,
    assert_gradient,
    close,
    walk_at,
)
from native_targets import TARGETS, compiling_for
from random_models import random_twins
from scipy import special, stats

import foppl

Z = "(sample (normal 0 1))"
PRIORS = f"a {Z} b {Z} s (sample (gamma 4 4)) us (foreach 5 [] {Z})"


def columns(rows, seed=0):
    rng = np.random.default_rng(seed)
    return {
        "n": rows,
        "xs": rng.normal(size=rows),
        "ys": rng.normal(1, 2, rows),
        "sds": rng.uniform(0.5, 2, rows),
        "groups": rng.integers(0, 5, rows),
        "bits": rng.integers(0, 2, rows),
        "counts": rng.poisson(2, rows),
    }


def over_rows(form):
    row = "x xs y ys sd sds g groups bit bits k counts"
    return f"(let [{PRIORS}] (foreach n [{row}] {form}) a)"


MERGED = [
    "(observe (normal (+ a (* b x)) s) y)",
    "(observe (normal (+ a (* b x)) sd) y)",
    "(observe (normal (+ (get us g) (* b x)) (* s sd)) y)",
    "(observe (normal (+ (get us g) (* x (get us bit))) (exp (get us g))) y)",
    "(observe (normal (+ a (* b 0) (* s x) (* b (* 2 x)) (* 3 a)) s) y)",
    "(observe (normal (- (* a b x) a) (* sd s)) y)",
    "(observe (log-normal (- a (/ x s)) s) sd)",
    "(observe (gamma 3 (exp a)) sd)",
    "(observe (exponential (* sd (exp (get us g)))) sd)",
    "(observe (bernoulli (sigmoid (+ (get us g) a))) bit)",
    "(observe (poisson (exp (* a bit))) k)",
    "(factor (- (pow (- y (* a x)) 2)))",
]


@pytest.mark.parametrize("form", MERGED)
def test_merged_rows(form):
    source, data = over_rows(form), columns(150)
    assert assert_densities_agree(source, data, points=1)
    assert assert_coordinates_agree(source, data, points=1).kernel.plan.merges


@pytest.mark.parametrize("form", MERGED[:4])
@pytest.mark.parametrize("x", [0.0, 2.5])
def test_merged_rows_with_a_constant_column(form, x):
    data = columns(150)
    data["xs"][data["groups"] > 0] = x
    assert assert_densities_agree(over_rows(form), data, points=1)
    data["xs"][:] = x
    assert assert_densities_agree(over_rows(form), data, points=1)


@pytest.mark.parametrize("mean", ["(+ a (* b x))", "(+ (get us g) a (* b x))"])
def test_merged_rows_keep_their_digits_at_a_huge_offset(mean):
    data = columns(400)
    data["xs"] += 1e9
    data["ys"] += 2 * data["xs"]
    graph = foppl.compile(over_rows(f"(observe (normal {mean} s) y)"), data)
    values = {"a": 1.0, "b": 2.0, "s": 2.0} | {f"us[{g}]": 0.1 * g for g in range(5)}
    # Each residual of the plain walk is itself only good to 2e9 × 2⁻⁵³.
    assert foppl.log_prob(graph, values) == pytest.approx(walk_at(graph, values).density, abs=1e-4)


def recurrence(step, start="[a b]"):
    return f"""(defn step [i v a b s us]
                 (let [p (last v) q (get v i) x (get xs i) bit (get bits i) g (get groups i)]
                   {step}))
               (let [{PRIORS} v (loop n {start} step a b s us)]
                 (foreach n [m (drop 2 v) y ys] (observe (normal m s) y)) (last v))"""


RECURRENCES = [
    "(append v (+ (* 0.5 p) (* b x)))",
    "(append v (+ (* 0.5 p) (* 0.3 (tanh a) q) (sin (* x (exp (* 0.1 b))))))",
    "(append v (sin (+ q (get us g))))",
    "(append v (sample (normal (* 0.5 p) s)))",
    "(append v (if (= bit 1) (sin p) (* 0.5 (+ q a))))",
    "(append v (if (even? i) (sin p) (* 0.5 (+ q a))))",
    "(append v (if (< 2 i (- n 3)) (sin (+ p a)) (* 0.5 q p)))",
    "(let [w (sin (+ p a))] (observe (normal w 1) x) (append v (* w (cos q))))",
    "(append v (sin (+ a (get v (quot i 2)) (* 0.5 p))))",
    "(append v (sin (get [p q a b x] (if (> p 0) g 1))))",
    "(append v (sin (log-prob (mvn [p a] [[(+ 2 (sin p)) 0.5] [0.5 1]]) [x 0])))",
    # Some rows read a statement of their own row, and the others that of the row before.
    """(let [w (sin (+ p 0.3)) m (+ 1 (if (= bit 1) w q))]
         (observe (normal m (exp w)) x) (append (put v (+ i 1) w) m))""",
]


@pytest.mark.parametrize("step", RECURRENCES, ids=range(len(RECURRENCES)))
def test_recurrences(step):
    source, data = recurrence(step), columns(45)
    assert assert_densities_agree(source, data, points=1)
    assert_coordinates_agree(source, data, centred=True, points=1)


MIXED = """(observe (student-t 4 (+ (get us g) (tanh (* b x))) (softplus (+ a x))) y)
           (observe (bernoulli (sigmoid (* a x))) bit)
           (when (> (* a x) 0) (observe (poisson (expm1 (* a x))) k))
           (observe (normal (get us (if (> x b) g 0)) (exp (* 0.1 s x))) y)"""


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("rows", [7, 61])
def test_other_processors(target, rows):
    with compiling_for(target):
        assert assert_densities_agree(over_rows(MIXED), columns(rows), points=1)
        assert_coordinates_agree(over_rows(MIXED), columns(rows), points=1)


@pytest.mark.parametrize("width", [9, 33, 150, 700])
def test_wide_operations(width):
    source = f"""(let [v (foreach n [] {Z}) w (* v xs)]
                   (observe (normal (+ (sum v) (dot v xs) (dot v w)) (+ n (log-sum-exp w))) 1)
                   (observe (discrete (softmax v)) 3)
                   (observe (normal (get w (sample (discrete sds))) 1) 1))"""
    assert assert_densities_agree(source, columns(width), points=1)


@pytest.mark.parametrize("target", TARGETS[:2])
@pytest.mark.parametrize("b", [0.0, 1e-3, 40.0])
def test_products_of_logs_over_many_rows(target, b):
    """At b = 0 every factor is as large as it can be."""
    data = columns(9001)
    source = f"""(let [b {Z}] (foreach n [x xs bit bits]
                   (observe (bernoulli (sigmoid (* b x))) bit) (observe (cauchy b 1) x)) b)"""
    with compiling_for(target):
        found = foppl.log_prob(foppl.compile(source, data), {"b": b})
    signed = b * data["xs"] * (2 * data["bits"] - 1)
    terms = special.log_expit(signed) + stats.cauchy.logpdf(data["xs"], b)
    assert found == close(stats.norm.logpdf(b) + terms.sum(), 1e-12)


def test_a_heavily_weighted_log_keeps_its_digits():
    source = f"(let [b {Z}] (foreach n [x xs] (observe (student-t 1e15 b 1) x)) b)"
    data = columns(100)
    wanted = stats.norm.logpdf([0, *data["xs"]], 0.3).sum()
    assert foppl.log_prob(foppl.compile(source, data), {"b": 0.3}) == close(wanted)


GROWING = {
    "regression": over_rows("(observe (student-t 4 (+ a (* b x)) s) y)"),
    "groups": """(let [s (sample (gamma 2 2)) us (foreach (/ n 5) [] (sample (normal 0 s)))]
                    (foreach n [i (range n) x xs bit bits]
                      (observe (flip (sigmoid (* x (get us (mod (* i 7) (/ n 5)))))) bit)) s)""",
    "random walk": recurrence("(append v (sample (normal p s)))"),
    "hidden Markov": f"""(defn step [i z rows m]
                           (let [z (sample (discrete (get rows z)))]
                             (observe (normal (* m z) 1) (get ys i)) z))
                         (loop n 0 step (foreach 2 [] (sample (dirichlet [1 1]))) {Z})""",
    "mixture": over_rows("(observe (normal (if (sample (flip (sigmoid a))) b 0) s) y)"),
}


def code_lines(source, rows):
    graph = foppl.compile(source, columns(rows))
    return Explored(graph, centred=True, summed=True).kernel.source.count("\n")


@pytest.mark.parametrize("name", GROWING)
def test_code_does_not_grow_with_the_data(name):
    """Both loops are long enough to take the logs of their products from time to time."""
    assert code_lines(GROWING[name], 2560) == code_lines(GROWING[name], 640)


def test_the_code_of_a_change_point_grows_by_levels_of_its_sum():
    source = f"""(let [a {Z} b {Z} k (sample (uniform-discrete 0 n))]
                   (foreach n [i (range n) y ys] (observe (normal (if (< i k) a b) 1) y)) k)"""
    assert code_lines(source, 2560) < 2 * code_lines(source, 320)


def test_many_shapes():
    rng = np.random.default_rng(0)

    def chain():
        names = rng.choice(["sin", "cos", "tanh", "atan", "erf"], 5)
        return "".join(f"({name} " for name in names) + "a" + ")" * 5

    forms = " ".join(f"(observe (normal {chain()} 1) 0.5)" for _ in range(300))
    graph = foppl.compile(f"(let [a {Z}] {forms} a)")
    assert foppl.log_prob(graph, {"a": 0.4}) == close(walk_at(graph, {"a": 0.4}).density)
    assert_gradient(graph, {"a": 0.4}, rng)


@pytest.mark.parametrize(
    "pair",
    ["(- (exp m) 2) (- 3 (exp m))", "(pow (exp m) 2) (pow 2 (exp m))", "(/ m (exp m)) (/ m 2)"],
)
def test_statements_that_differ_only_in_where_a_constant_is_are_told_apart(pair):
    assert assert_densities_agree(f"(let [m {Z}] (foreach [x [{pair}]] (factor x)) m)")


@pytest.mark.parametrize("seed", range(40))
def test_statements_that_are_nearly_alike_are_told_apart(seed):
    assert_densities_agree(random_twins(seed), points=1)


@pytest.mark.parametrize("rows", [14, 300])
def test_zeros_of_both_signs_stay_apart(rows):
    source = f"(let [m {Z}] (foreach [x xs] (observe (normal (tanh (/ m (* 0 x))) 1) x)) m)"
    assert assert_densities_agree(source, {"xs": columns(rows)["xs"]})
