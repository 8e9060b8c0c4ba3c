"""The evaluator, a plain walk of the graph and the native density all mean the same."""

import math

import numpy as np
import pytest
from density_checks import (
    assert_coordinates_agree,
    assert_densities_agree,
    assert_exact_agrees,
    assert_sums_agree,
    close,
    replay,
)
from random_models import random_model
from scipy import stats

import foppl
from foppl.compiler.analysis.model import Model

COIN = "(sample (flip 0.5))"


def compiling(sources):
    for source in sources:
        try:
            foppl.compile(source)
        except foppl.FopplError:
            continue
        yield source


def test_generated_models_have_one_density():
    sources = list(compiling(random_model(seed, depth=2) for seed in range(60)))
    assert sum(map(assert_densities_agree, sources)) > 100


@pytest.mark.parametrize("centred", [False, True])
def test_generated_models_keep_their_density_in_any_coordinates(centred):
    sources = list(compiling(random_model(100 * centred + seed, depth=2) for seed in range(60, 85)))
    for source in sources:
        assert_coordinates_agree(source, centred=centred)
    assert len(sources) > 20


def test_generated_models_are_summed_out_and_drawn_back():
    sources = compiling(random_model(seed, lengths=[3], depth=2) for seed in range(25))
    assert sum(bool(assert_sums_agree(source)) for source in sources) > 20


def test_exact_is_the_sum_over_the_runs_of_generated_models():
    sources = compiling(random_model(seed, True, lengths=[3], depth=2) for seed in range(50))
    assert sum(map(assert_exact_agrees, sources)) > 40


HALF, STANDARD = math.log(0.5), stats.norm.logpdf(0)

# The log weight when `c` is true, and when it is false.
WEIGHTS = {
    "(when c (when (first []) (factor 1)))": (-math.inf, 0),
    "(when (> (if c 1 nil) 0) (when c (factor 1)))": (1, 0),
    "(when (> (if c 1 nil) 0) (when (not c) (factor 1)))": (0, -math.inf),
    "(when c (when (> (if c 1 nil) 0) (factor 1)))": (1, 0),
    "(factor (nil? (get [1] (- 1 c))))": (0, -math.inf),
    "(factor (nil? (get [[1 2]] (- 1 c))))": (0, -math.inf),
    "(factor (nil? (get {true 1} c)))": (0, -math.inf),
    "(sample (dirac (sqrt (if c 1 -1))))": (0, 0),
    "(sample (dirac (if (> (if c 1 nil) 0) 1 nil)))": (0, 0),
    "(sample (if c (dirac 1) (dirac (first []))))": (0, 0),
    "(sample (dirac (if c 1 ##Inf)))": (0, 0),
    "(sample (if c (dirac 1) nil))": (0, -math.inf),
    "(sample (if c (dirac [1 2]) (first [])))": (0, -math.inf),
    "(sample (get [(dirac :a) (dirac 1)] (if c 1 2)))": (0, -math.inf),
    "(factor (sum (* [] (sqrt (if c 1 -1)))))": (0, 0),
    "(sample (normal (+ [] (if c 1 (first []))) 1))": (0, 0),
    "(factor (count (where (sqrt (if c 1 -1)) [1 2] 0)))": (2, 2),
    "(factor (first (cons 1 (cdf (normal 0 1) (+ [1 2] (log (if c 1 -1)))))))": (1, 1),
    "(observe (if c (dirac 0) (poisson 1)) [0 0])": (0, -2),
    "(observe (if c (poisson 1) (dirac 0)) [0 0])": (-2, 0),
    "(observe (mvn [0] [[(if c 1 -1)]]) [0])": (STANDARD, -math.inf),
    "(observe (dirac [(if c 0.5 1.5) :a nil]) [0.5 :a nil])": (0, -math.inf),
    "(observe (exponential (exp -800)) (if c 1 -1))": (-800, -math.inf),
    "(when c (observe (exponential (exp (if c -800 0))) 1))": (-800, 0),
    "(when c (observe (gamma 2 (exp -800)) 1))": (-1600, 0),
    "(when c (observe (geometric (sigmoid (if c -800 0))) 3))": (-800, 0),
    "(when c (observe (log-normal -800 1) (exp -800)))": (800 + STANDARD, 0),
    "(observe (exponential (exp (if c -800 ##-Inf))) 1)": (-800, -math.inf),
}


@pytest.mark.parametrize("form", WEIGHTS)
def test_weight(form):
    graph = foppl.compile(f"(let [c {COIN}] {form} c)")
    for c, weight in zip((1.0, 0.0), WEIGHTS[form], strict=True):
        assert replay(graph, {"c": c})[0] == close(HALF + weight)
        assert foppl.log_prob(graph, {"c": c}) == close(HALF + weight)
    evidence = foppl.infer(graph, "exact", draws=10).log_evidence
    assert evidence == close(HALF + np.logaddexp(*WEIGHTS[form]))


def test_families_of_numbers_and_of_vectors_cannot_share_an_observed_vector():
    with pytest.raises(foppl.FopplError, match="split the value in different ways"):
        foppl.compile(f"(observe (if {COIN} (normal 0 1) (dirichlet [1 1])) [0.3 0.7])")


@pytest.mark.parametrize(
    ("form", "weight"),
    [
        ("(observe (bernoulli (sigmoid x)) 0)", lambda x: -x),
        ("(observe (bernoulli (/ 1 (+ 1 (exp x)))) 1)", lambda x: -x),
        ("(observe (bernoulli (/ (exp x) (+ (exp x) 1))) 0)", lambda x: -x),
        ("(observe (bernoulli (- 1 (sigmoid x))) 1)", lambda x: -x),
        ("(observe (binomial 3 (sigmoid (- x))) 3)", lambda x: -3 * x),
        ("(observe (poisson (* (exp (- x)) (sigmoid x))) 1)", lambda x: -x),
        ("(observe (discrete (softmax [0 x])) 0)", lambda x: -x),
        ("(observe (flip (get [0.5 (sigmoid x)] (if (> x 0) 1 0))) false)", lambda x: -x),
        ("(factor (log (+ (exp x) (exp (* 2 x)))))", lambda x: 2 * x),
        ("(factor (log1p (exp x)))", lambda x: x),
        ("(factor (logit (sigmoid x)))", lambda x: x),
        ("(factor (log (sqrt (pow (exp x) 3))))", lambda x: 1.5 * x),
        ("(factor (log (- (sigmoid (* 2 x)) (sigmoid x))))", lambda x: -x),
    ],
)
def test_far_tails_keep_their_logs(form, weight):
    graph = foppl.compile(f"(let [x (sample (normal 900 1))] {form} x)")
    assert foppl.log_prob(graph, {"x": 900}) == close(STANDARD + weight(900))
    assert foppl.grad_log_prob(graph, {"x": 900})["x"] == close(weight(1))


@pytest.mark.parametrize("rows", [3, 50])
@pytest.mark.parametrize(
    "response",
    [
        "(pow dose a)",
        "(sqrt (* b dose))",
        "(pow (* b dose) a)",
        "(+ b (cbrt (* a dose)))",
        "(/ (pow dose a) (+ (pow b a) (pow dose a)))",
        "(let [h (pow (/ dose b) a)] (* a (/ h (+ 1 h))))",
    ],
)
def test_a_zero_dose_has_a_finite_gradient(response, rows):
    source = f"""(let [a (sample (beta 3 3)) b (sample (gamma 4 4))]
                   (foreach [dose doses] (observe (normal {response} 1) 0.3)) a)"""
    assert assert_densities_agree(source, {"doses": np.arange(rows) % 3 * np.arange(rows)}) == 3


@pytest.mark.parametrize("rows", [3, 50])
@pytest.mark.parametrize("scaled", ["dose", "(/ dose b)"])
def test_the_log_of_a_zero_dose_has_a_finite_gradient(scaled, rows):
    source = f"""(let [a (sample (beta 3 3)) b (sample (gamma 4 4))]
                   (foreach [dose doses]
                     (let [x (log {scaled})]
                       (observe (flip (sigmoid (* a x))) (> dose 1))
                       (observe (flip (sigmoid (+ a (* b x)))) (> dose 2)))) a)"""
    assert assert_densities_agree(source, {"doses": np.arange(rows) % 3 * np.arange(rows)}) == 3


def test_an_end_that_is_infinite_on_some_runs():
    source = f"(let [b {COIN}] (sample (truncated (normal 0 1) 0 (if b 1 ##Inf))))"
    assert_coordinates_agree(source, points=8)
    assert assert_sums_agree(source) == {"b"}


@pytest.mark.parametrize(
    ("form", "jumps"),
    [
        ("(observe (truncated (exponential 1) a ##Inf) 2)", True),
        ("(observe (if c (normal 0 1) (uniform 0 1)) a)", True),
        ("(observe (if c (uniform 0 1) (normal 0 1)) a)", True),
        ("(observe (truncated (exponential a) 1 ##Inf) 2)", False),
    ],
)
def test_a_moving_end_is_a_jump(form, jumps):
    graph = foppl.compile(f"(let [a (sample (gamma 2 1)) c {COIN}] {form})")
    assert bool(Model(graph).first_jump) == jumps


@pytest.mark.parametrize(
    ("step", "form"),
    [
        (f"(if {COIN} v (discrete [1 2]))", "(sample (loop n (discrete [1 3]) f))"),
        (f"(get [v [1 2]] {COIN})", "(sample (discrete (loop n [1 3] f)))"),
        (f"(get [v 2] {COIN})", "(observe (exponential (loop n 1 f)) 1)"),
        (
            "(sample (laplace v 1))",
            """(let [x (sample (normal 0 1)) w (sample (gamma 2 (exp (tanh (loop n 0 f)))))]
                 (observe (dirac (+ x w)) 1))""",
        ),
    ],
)
def test_long_chains_do_not_recurse(step, form, monkeypatch):
    monkeypatch.setattr("foppl.grammar.limits._RECURSION_LIMIT", 1000)
    graph = foppl.compile(f"(defn f [_ v] {step}) {form}", {"n": 1500})
    assert math.isfinite(foppl.infer(graph, "lw", draws=10, seed=0).log_evidence)


def test_a_fault_in_a_matrix_spoils_only_its_row_of_a_product():
    source = "(let [x (sample (normal -5 1))] (mat-mul [[1 (sqrt x)] [x 2]] [1 1]))"
    assert assert_densities_agree(source)


@pytest.mark.parametrize(
    "form",
    [
        "(= (if c 1 (first [])) nil)",
        "(not= :a (get [1] (if c 0 1)))",
        "(log-prob (if c (dirac 1) nil) nil)",
        "(log-prob (dirac (if c 1 (first []))) nil)",
    ],
)
def test_a_fault_that_is_compared_with_what_is_no_number(form):
    graph = foppl.compile(f"(let [c {COIN}] {form})")
    for c in (0, 1):
        [found], [wanted] = graph.result_at({"c": c}).values(), replay(graph, {"c": c})[1]
        assert found == close(wanted) and math.isnan(found) == (c == 0)
