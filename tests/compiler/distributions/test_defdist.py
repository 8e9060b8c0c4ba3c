"""Families that a program defines, against scipy's and against the built-in ones."""

import math
import pickle

import numpy as np
import pytest
from density_checks import assert_coordinates_agree, assert_densities_agree
from graph_checks import assert_desugared_round_trip, assert_flat_round_trip
from monte_carlo import assert_moments, chance, fit, moments_of, weighted_moments
from scipy import stats

import foppl
from foppl.compiler.export.flat import as_program

FAMILIES = """
(defn square [x] (* x x))
(def two 2)
(defdist rayleigh "The length of a normal vector." [s] x
  :support  [0 ##Inf]
  :log-prob (- (log x) (* two (log s)) (/ (square x) (* 2 s s)))
  :draw     (sqrt (sum (square (sample (normal [0 0] (abs s)))))))
(defdist pareto [least a] x
  :support  [least ##Inf]
  :log-prob (- (log a) (log least) (* (inc a) (log (/ x least))))
  :draw     (* least (exp (sample (exponential a)))))
(defdist either [p] x
  :log-prob (log-sum-exp (+ (log [p (- 1 p)]) (log-prob (normal [0 3] 1) x)))
  :draw     (if (sample (flip p)) (sample (normal 0 1)) (sample (normal 3 1))))
(defdist doubled [s] x
  :support  [0 ##Inf]
  :log-prob (- (log-prob (rayleigh s) (/ x 2)) (log 2))
  :draw     (* 2 (sample (rayleigh s))))
(defdist stairs [] x
  :support  [0 2]
  :log-prob (log (get [0.25 0.75] (floor x)))
  :draw     (+ (sample (bernoulli 0.75)) (sample (uniform 0 1))))
(defdist gumbel [m] x :log-prob (- m x (exp (- m x))))
"""

PROGRAMS = [
    "(let [s (sample (gamma 3 1))] (observe (rayleigh (* s [1 2 3])) [1 nil 3]))",
    "(let [a (sample (gamma 3 1))] (sample (pareto a (inc a))))",
    "(let [p (sample (beta 2 2))] (observe (either p) [1 2]) (sample (either p)))",
    "(let [s (sample (gamma 3 1))] (sample (ordered (doubled s) 2)))",
    "(let [s (sample (gamma 3 1))] (when (sample (flip 0.5)) (sample (rayleigh s))))",
    "(log-prob (rayleigh 2) (sample (stairs)))",
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_graph_the_evaluator_and_the_exports_agree(program):
    source = FAMILIES + program
    assert assert_densities_agree(source, points=2)
    assert_coordinates_agree(source, points=1)
    assert_flat_round_trip(source, points=2)
    assert_desugared_round_trip(source, points=2)
    graph = foppl.compile(source)
    assert as_program(pickle.loads(pickle.dumps(graph))) == as_program(graph)


def test_densities_are_scipys():
    graph = foppl.compile(
        FAMILIES + "(let [x (sample (doubled 2)) y (sample (pareto x 3))] (observe (gumbel y) 1))"
    )
    expected = stats.rayleigh.logpdf(1.5, 0, 4) + stats.pareto.logpdf(2, 3, 0, 1.5)
    expected += stats.gumbel_r.logpdf(1, 2)
    assert foppl.log_prob(graph, {"x": 1.5, "y": 2}) == pytest.approx(expected)
    assert foppl.log_prob(graph, {"x": 1.5, "y": 1}) == -math.inf
    assert graph.links["y"] == "(pareto x 3)"
    assert "pareto(x, 3)" in graph.to_graphviz().source


@pytest.mark.parametrize("engine", ["nuts", "gibbs", "metropolis", "lw", "trace-lw"])
def test_invalid_parameters_rule_a_run_out_under_each_engine(engine):
    source = FAMILIES + "(let [s (sample (normal 0.5 1)) x (sample (rayleigh s))] x)"
    s = np.linspace(0, 7, 1401)
    s = weighted_moments(s, stats.norm.pdf(s, 0.5))
    mean = s.mean * math.sqrt(math.pi / 2)
    x = mean, math.sqrt(2 * (s.mean**2 + s.sd**2) - mean**2)
    posterior = fit(source, engine, draws=1000 if engine == "trace-lw" else 4000)
    assert_moments(posterior, {"s": s, "x": x})


@pytest.mark.parametrize("engine", ["auto", "lw"])
def test_a_guarded_latent_and_a_density_that_jumps(engine):
    program = """(let [z (sample (flip 0.3)) s (sample (gamma 3 1))]
                   (when z (sample (rayleigh s))) {:high (> (sample (stairs)) 1)})"""
    posterior = fit(FAMILIES + program, engine)
    assert_moments(posterior, {"z": chance(0.3), "high": chance(0.75)})
    assert engine != "auto" or "jumps" in posterior.reason


def test_a_trace_reuses_its_choices():
    source = FAMILIES + "(sample (pareto (sample (uniform 1 2)) 6))"
    answer = 1.5 * 6 / 5, math.sqrt(7 / 3 * 6 / 4 - (1.5 * 6 / 5) ** 2)
    assert_moments(fit(source, "trace-mh", draws=600, warmup=20), {"sample2": answer})


def test_without_a_draw_it_is_fitted_by_its_density_alone():
    source = FAMILIES + "(let [x (sample (gumbel 2))] x)"
    assert_moments(fit(source), {"x": moments_of(stats.gumbel_r(2))})
    for attempt in (lambda: fit(source, "lw"), lambda: foppl.run(source)):
        with pytest.raises(foppl.FopplError, match=r"has no :draw.*improper"):
            attempt()


def test_it_may_hide_a_built_in_family():
    source = "(defdist laplace [] x :support [0 4] :log-prob (log 0.25)) (observe (laplace) 1)"
    assert foppl.run(source).log_weight == foppl.log_prob(foppl.compile(source), {}) == -math.log(4)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("(defdist d [s]) 1", "needs a name, parameters"),
        ("(defdist d [s] :log-prob 0) (d 1)", "then a name for its value"),
        ("(defdist d [x] x :log-prob 0) (d 1)", "a name of its own"),
        ("(defdist d [s] x :logprob 0) (d 1)", "takes :support, :log-prob and :draw"),
        ("(defdist d [s] x :draw 0) (d 1)", "has no :log-prob"),
        ("(defdist d [s] x :log-prob 0) (d)", "takes 1 argument"),
        ("(defdist d [s] x :log-prob y) (d 1)", "unknown name `y`"),
        ("(defdist d [s] x :log-prob [x]) (d 1)", "must be a number"),
        ("(defdist d [s] x :support [0] :log-prob 0) (d 1)", "two ends"),
        ("(defdist d [s] x :log-prob (log-prob (d s) x)) (d 1)", "cycle d → d"),
        ("(defdist d [s] x :log-prob (sample (flip 1))) (d 1)", "cannot use `sample`"),
        ("(defdist d [s] x :log-prob 0 :draw (observe (flip 1) 1)) (d 1)", "cannot use `observe`"),
        ("(def m (sample (flip 1))) (defdist d [] x :log-prob m) (d)", "uses the latent `m`"),
        ("(defdist exp [s] x :log-prob 0) (exp 1)", "is a built-in function"),
        ("(let [] (defdist d [] x :log-prob 0))", "belongs at the top level"),
        (FAMILIES + "(sample (rayleigh -1))", "`rayleigh` needs parameters for which"),
        (FAMILIES + "(observe (pareto 2 1) 1)", "cannot give 1: a value must be at least 2"),
        (FAMILIES + "(sample (doubled 1)) (def two 3) 1", "`two` cannot be defined again"),
        (FAMILIES + "(cdf (rayleigh 1) 1)", "has none"),
        (
            FAMILIES + "(let [s (sample (normal 0 1))] (when (> s 0) (sample (rayleigh s))))",
            "cannot be under a random `if`",
        ),
    ],
)
def test_refusals(source, message):
    with pytest.raises(foppl.FopplError, match=message) as caught:
        foppl.compile(source)
    assert caught.value.line


@pytest.mark.parametrize("name", ["dirac", "discrete"])
def test_it_does_not_pass_for_the_family_whose_name_it_takes(name):
    source = f"""(defdist {name} [m s] x :log-prob (log-prob (normal m s) x))
                 (let [a (sample (normal 0 1))] (observe ({name} a 1) (last (codes [3 4]))) a)"""
    assert_moments(fit(source), {"a": (0.5, math.sqrt(0.5))})
