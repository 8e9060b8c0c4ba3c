"""Centring, summing out and solving a `dirac` leave the posterior as it was."""

import math

import numpy as np
import pytest
from density_checks import (
    Explored,
    assert_coordinates_agree,
    assert_exact_agrees,
    assert_sums_agree,
    close,
)
from monte_carlo import assert_mean
from scipy import integrate, stats
from shared_data import data_for

import foppl
from foppl.compiler.passes.centring import GaussianLikelihood
from foppl.compiler.passes.summing.ordering import TableBudget

Z = "(sample (normal 0 1))"
YS = {"ys": np.random.default_rng(0).normal(0.5, 1, 24).round(2)}

# Each with the number of its coordinates that are centred.
CENTRED = {
    "(observe (normal (sample (laplace 1 2)) s) m)": 1,
    "(observe (normal (+ m (* s (sample (laplace 0 2)))) 1) 2)": 1,
    "(observe (normal (sample (normal m s)) 1) 2)": 1,
    "(observe (normal (sample (student-t (+ 2 s) m s)) (sample (log-normal m s))) 2)": 2,
    "(observe (normal (sample (gamma s (exp m))) (sample (inverse-gamma (* 9 s) 2))) 2)": 2,
    "(observe (normal (sample (beta s 2)) (sample (weibull s (exp m)))) 2)": 2,
    "(observe (normal (+ (sample (gumbel m s)) (sample (skew-normal m s -3))) 1) 2)": 2,
    "(observe (normal (sample (truncated (normal m s) 0 ##Inf)) 1) 2)": 1,
    "(observe (normal (sample (truncated (normal m s) ##-Inf s)) 1) 2)": 1,
    "(observe (normal (sample (truncated (normal m s) 1 4)) 1) 2)": 1,
    "(observe (normal (sample (truncated (normal 0 s) (if (> m 0) m ##-Inf) ##Inf)) 1) 2)": 1,
    "(observe (normal (sample (truncated (normal 0 1) m ##Inf)) 1) 2)": 0,
    "(observe (mvn (sample (mvn [m 1] [[(+ s 1) 0.5] [0.5 1]])) [[1 0] [0 1]]) [1 2])": 2,
    f"(foreach 3 [] (observe (normal (+ m (* s {Z})) 1) 2))": 3,
    f"(observe (normal (+ m (* 2 s {Z}) (* s (sample (cauchy 0 3)))) 1) 2)": 2,
    f"(let [z {Z}] (observe (normal (* s z) 1) 2) (observe (normal (* s 2 z) 1) 1))": 1,
    f"(let [z {Z} t (sample (log-normal m 1))] (observe (normal (+ m (* t z)) 1) 2))": 2,
    f"(let [y {Z} z {Z}] (observe (normal (+ (+ m (* s z)) (* s y)) 1) 2))": 2,
    f"(let [z {Z}] (when (> m 0) (observe (normal (+ (sqrt m) (* s z)) 1) 2)))": 0,
}


@pytest.mark.parametrize("form", CENTRED)
def test_centring_under_any_settings(form):
    source = f"(let [m {Z} s (sample (gamma 3 3))] {form} m)"
    assert len(assert_coordinates_agree(source, centred=True, points=6).centred) == CENTRED[form]


@pytest.mark.parametrize("family", ["normal", "laplace"])
def test_a_gaussian_likelihood_gives_back_the_coordinates(family):
    graph = foppl.compile(f"(let [m {Z}] (sample ({family} m (exp m))))")
    explored = Explored(graph, centred=True)
    [centred], point = explored.centred, np.array([[0.3, -0.8, 2.5, 1.1]])
    parts = explored.reporter([centred.z, centred.loc, centred.scale])
    assert GaussianLikelihood(2.5, 1.1).coordinates(
        *parts.evaluate(explored.task, point).outputs[0], centred.kink
    ) == close(-0.8)


def test_many_laplace_priors_need_no_tiny_steps():
    y = np.linspace(-6, 6, 300)
    source = "(let [b (sample (repeat 300 (laplace 0 1)))] (observe (normal b 2) y) (last b))"
    posterior = foppl.infer(foppl.compile(source, {"y": y}), seed=1)
    b = np.linspace(-15, 20, 7001)
    masses = stats.laplace.pdf(b) * stats.norm.pdf(6, b, 2)
    assert_mean(posterior.result[..., 0], masses @ b / masses.sum())
    assert posterior.sample_stats["n_steps"].mean() < 20


def test_a_walk_written_backwards_is_centred_without_recursion():
    source = f"""(defn step [i x zs s] (+ x (* s (get zs (- 599 i)))))
                 (let [s (sample (gamma 2 2)) zs (foreach 600 [] {Z})]
                   (observe (normal (loop 600 0 step zs s) 1) 1))"""
    explored = Explored(foppl.compile(source), centred=True)
    assert len(explored.centred) == explored.target.continuous - 1 == 600


def hmm(rows, emission="(normal (* m z) 1)", steps=7):
    return f"""(defn step [i before rows m]
                 (let [z (sample (discrete (get rows before)))] (observe {emission} (get ys i)) z))
               (let [m {Z} p (sample (beta 2 2))] (loop {steps} 0 step {rows} m))"""


def change_point(test):
    return f"""(let [m {Z} k (sample (uniform-discrete 2 22))]
                 (foreach 24 [i (range 24) y ys] (observe (normal (if {test} m 1) 1) y)) k)"""


SUMMED = [
    hmm("[[p (- 1 p)] [1 3]]"),
    hmm("[[p 1 2] [1 3 p] (softmax [m 0 1])]"),
    hmm("[[p 1 0] [0 3 p] [1 0 1]]"),
    hmm("[[p 1] [1 3]]", "(normal (* 40 m z) 0.1)"),
    hmm("[[p 1] [1 3]]", "(normal m (if (= i 3) z 1))"),
    hmm("(foreach 18 [j (range 18)] (+ p (mod (* j (range 18)) 5)))", steps=2),
    *map(change_point, ["(< i k)", "(<= k i)", "(= k i)", "(> (- k 3) i)", "(>= (+ 1 k) (/ i 2))"]),
    *map(change_point, ["(and (< i k) (< k (+ i 4)))", "(< (- 20 k) i)", "(< (* 2 k) i)"]),
    f"""(let [m {Z} w (sample (dirichlet [2 2 2]))]
          (foreach [y (take 6 ys)] (observe (normal (get [m 0 1] (sample (discrete w))) 1) y)))""",
    f"(let [m {Z} k (sample (discrete [1 1 1]))] (observe (normal (get [m 1] k) 1) 1))",
    f"(let [m {Z} b (sample (flip 0.4))] (when b (observe (normal m (sample (binomial 3 b))) 1)))",
    f"""(let [m {Z} c (sample (multinomial 2 [1 1 (exp m)]))] (observe (poisson (last c)) 1))""",
    """(let [k (sample (bernoulli 0.5)) x (sample (uniform 2 (+ 2 k)))]
         (observe (normal 0 (- x 2)) 1))""",
]


@pytest.mark.parametrize("source", SUMMED, ids=range(len(SUMMED)))
def test_summing_out_and_drawing_back(source):
    assert assert_sums_agree(source, data_for(source, YS))


def test_what_is_over_budget_is_left(monkeypatch):
    monkeypatch.setattr("foppl.compiler.passes.target.BUDGET", TableBudget(16, 1000, 0))
    source = f"""(let [m {Z} wide (foreach 6 [] (sample (flip 0.5))) k (sample (discrete [1 2 3]))]
                   (observe (normal (sum wide) 1) 2)
                   (observe (normal (* m k) (+ 1 (first wide))) 1))"""
    assert assert_sums_agree(source) == {"k"}


@pytest.mark.parametrize(
    "source",
    [
        "(let [c (sample (multinomial 2 [1 1 1]))] (observe (poisson (last c)) 1) c)",
        "(let [k (sample (discrete [1 2]))] (observe (mvn [0 k] [[(+ k 1) 0.5] [0.5 1]]) [1 1]) k)",
        "(let [n (sample (uniform-discrete 1 5)) k (sample (binomial n 0.3))] [(/ n k) (* n k)])",
        change_point("(< i k)").replace(Z, "(sample (bernoulli 0.3))"),
        hmm("[[p 1] [1 3]]", steps=5).replace(Z, "0.7").replace("(beta 2 2)", "(flip 0.5)"),
    ],
    ids=range(5),
)
def test_exact(source):
    assert assert_exact_agrees(source, data_for(source, YS))


def product_evidence(x):
    return stats.gamma.pdf(x, 3) * stats.norm.pdf(2 / x) / x


def moments(density):
    whole, first = (integrate.quad(lambda x, k=k: x**k * density(x), 0, 60)[0] for k in (0, 1))
    return math.log(whole), first / whole


def jointly(covariance, seen):
    return stats.multivariate_normal.logpdf(seen, cov=covariance)


XYW = f"x {Z} y {Z} w {Z}"

# Each with its log evidence, and the mean of its result.
SOLVED = {
    f"(let [{XYW}] (observe (dirac (+ (* 2 x) y)) 1) x)": (jointly(5, 1), 0.4),
    f"(let [{XYW}] (observe (dirac (- x)) (/ (- y 3) 2)) x)": (jointly(1.25, 1.5), 1.2),
    f"(let [{XYW}] (observe (dirac (+ x y)) 1) (observe (dirac (dot [2 -1] [y w])) 2) y)": (
        jointly([[2, 2], [2, 5]], [1, 2]),
        5 / 6,
    ),
    f"(let [{XYW}] (observe (dirac [(+ x y) (- (* 2 y) w)]) [1 2]) y)": (
        jointly([[2, 2], [2, 5]], [1, 2]),
        5 / 6,
    ),
    f"(let [{XYW}] (observe (dirac {{:a [(+ x y)] :b (> w 0)}}) {{:b true :a [1]}}) y)": (
        jointly(2, 1) + math.log(0.5),
        0.5,
    ),
    f"(let [{XYW}] (observe (dirac (+ y (* 0 x w))) 1) y)": (jointly(1, 1), 1),
    f"(let [x (sample (gamma 3 1))] (observe (dirac (* x {Z})) 2) x)": moments(product_evidence),
    f"""(let [x {Z} y (sample (log-normal x 1))] (observe (dirac (+ x (log y))) 1) x)""": (
        jointly(5, 1),
        0.4,
    ),
    f"""(let [k (sample (bernoulli 0.5)) x (sample (gamma 2 1))]
          (observe (dirac (+ x (* 2 k))) 1) (observe (normal 0 x) 1) (+ k {Z}))""": (
        math.log(0.5) - 1 + jointly(1, 1),
        0,
    ),
}


@pytest.mark.parametrize("source", SOLVED, ids=range(len(SOLVED)))
def test_solved_diracs(source):
    graph, (log_evidence, mean) = foppl.compile(source), SOLVED[source]
    weighted = foppl.infer(graph, "lw", draws=40_000, seed=1)
    assert weighted.log_evidence == pytest.approx(log_evidence, abs=4 / weighted.weight_ess**0.5)
    for posterior in (weighted, foppl.infer(graph, "nuts", chains=2, draws=1000, seed=1)):
        [row] = posterior.summary().result
        assert row["mean"] == pytest.approx(mean, abs=4 * (row["mcse"] or 0) + 1e-12)


@pytest.mark.parametrize(
    ("point", "value"),
    [("(* x x)", "1"), ("(* 0 x)", "0"), ("[(exp x)]", "[1]"), ("[x x]", "[1 1]")],
)
def test_what_cannot_be_solved_is_refused(point, value):
    with pytest.raises(foppl.FopplError, match="narrow normal"):
        foppl.infer(foppl.compile(f"(let [x {Z}] (observe (dirac {point}) {value}) x)"), "lw")
