"""Linear algebra in kernels, inline and through LAPACK, held to NumPy, SciPy and the evaluator."""

import json
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from density_checks import (
    Explored,
    assert_coordinates_agree,
    assert_densities_agree,
    assert_exact_agrees,
    assert_sums_agree,
)
from scipy import linalg, stats

import foppl
from foppl.compiler.ir.calls import MAX_INLINE, is_call
from foppl.compiler.ir.routines import CHOLESKY

LARGE = MAX_INLINE + 2
PARTS = """a (sample (normal 0 1)) b (sample (normal 0 1))
    A (+ A0 (* a A1)) K (+ K0 (* b b K1)) v (+ v0 (* a b)) B (* B0 (+ b 2))
    L (mat-cholesky K) U (mat-transpose L) D (mat-diag (exp (* a v0)))"""


def constants(n):
    rng = np.random.default_rng(n)
    A0, A1, root, other = rng.normal(size=(4, n, n))
    matrices = {
        "A0": A0 + n * np.eye(n)[::-1],
        "A1": A1,
        "K0": root @ root.T + np.eye(n),
        "K1": other @ other.T,
    }
    return {**matrices, "v0": rng.normal(size=n), "B0": rng.normal(size=(n, 5))}


def parts(a, b, A0, A1, K0, K1, v0, B0):
    K = K0 + b * b * K1
    L = np.linalg.cholesky(K)
    matrices = {"A": A0 + a * A1, "K": K, "L": L, "U": L.T, "D": np.diag(np.exp(a * v0))}
    return {**matrices, "v": v0 + a * b, "B": B0 * (b + 2), "v0": v0, "B0": B0, "K0": K0}


def mvn(x, mean, covariance):
    return stats.multivariate_normal(mean, covariance).logpdf(x)


FORMULAS = {
    "L": "L",
    "(mat-solve A v)": "solve(A, v)",
    "(mat-solve A B)": "solve(A, B)",
    "(mat-solve K B0)": "solve(K, B0)",
    "(mat-solve L B)": "solve(L, B)",
    "(mat-solve U v)": "solve(U, v)",
    "(mat-mul L v)": "L @ v",
    "(mat-mul v L)": "v @ L",
    "(mat-mul L B)": "L @ B",
    "(mat-mul (mat-transpose B0) L)": "B0.T @ L",
    "(mat-mul (mat-transpose (mat-mul L B)) v)": "(L @ B).T @ v",
    "(mat-mul L U)": "K",
    "(mat-mul D (mat-mul A D))": "D @ A @ D",
    "(loop 20 v step K)": "power(inv(K / K[0, 0] + np.eye(len(K))), 20) @ v",
    "(log-prob (mvn v K) v0)": "mvn(v0, v, K)",
    "(log-prob (mvn v0 K) (mat-transpose B))": "mvn(B.T, v0, K)",
    "(log-prob (mvn v K0) (mat-transpose B))": "mvn(B.T, v, K0)",
    "(log-prob (mvn-cholesky v L) (mat-transpose B0))": "mvn(B0.T, v, K)",
    "(log-prob (mvn-cholesky v (mat-mul D L)) v0)": "mvn(v0, v, D @ K @ D)",
    "(+ (log-prob (mvn v K) v0) L)": "mvn(v0, v, K) + L",
}
STEP = """(defn step [i x K]
  (mat-solve (mat-add (/ K (first (first K))) (mat-diag (repeat (count K) 1))) x))"""


@pytest.mark.parametrize("n", [3, MAX_INLINE, LARGE])
@pytest.mark.parametrize("formula", FORMULAS)
def test_values_and_gradients(formula, n):
    data = constants(n)

    def value(a, b):
        names = {"np": np, "mvn": mvn, "power": np.linalg.matrix_power, **vars(linalg)}
        return eval(FORMULAS[formula], names | parts(a, b, **data))

    def wanted(a, b):
        return np.sin(1 + value(a, b)).sum() + stats.norm.logpdf([a, b]).sum()

    numbers = ["x", "(first x)", "(concat-all (first x))"][np.ndim(value(1, 1))]
    source = f"{STEP} (let [{PARTS} x (sin (+ 1 [{formula}]))] (factor (sum {numbers})))"
    graph, point, h = foppl.compile(source, data), {"a": 0.3, "b": -0.7}, 1e-6
    assert foppl.log_prob(graph, point) == pytest.approx(wanted(**point), rel=1e-8)
    gradient = foppl.grad_log_prob(graph, point)
    for name, x in point.items():
        up, down = (wanted(**point | {name: x + step}) for step in (h, -h))
        assert gradient[name] == pytest.approx((up - down) / (2 * h), rel=1e-4, abs=1e-5)


MODELS = [
    "(observe (mvn v K) (mat-transpose B0))",
    "(observe (mvn-cholesky v (mat-cholesky K)) (mat-transpose B0))",
    "(observe (normal (sample (mvn v K)) 1) v0)",
    "(observe (normal (sample (mvn v K0)) 1) v0)",
    "(observe (normal (sample (mvn-cholesky v (mat-cholesky K))) 1) v0)",
    "(observe (normal (sample (repeat 3 (mvn-cholesky v L))) 1) v0)",
    "(when (> a 0) (observe (normal (sample (mvn v K)) 1) v0))",
    "(observe (mvn v (if (> a 0) K K0)) v0)",
    "(observe (mvn (if (> a 0) v v0) K) (mat-transpose B0))",
]


@pytest.mark.parametrize("n", [2, 5, LARGE])
@pytest.mark.parametrize("model", MODELS)
def test_normal_vectors_agree_with_the_evaluator_in_any_coordinates(model, n):
    source = f"(let [{PARTS}] {model} a)"
    assert assert_densities_agree(source, constants(n))
    assert_coordinates_agree(source, constants(n), centred=True, points=1)


@pytest.mark.parametrize("n", [2, LARGE])
def test_a_mixture_of_normal_vectors_is_summed_out(n):
    source = f"""(let [{PARTS}] (foreach [y (mat-transpose B0)]
        (let [z (sample (discrete [1 2]))]
          (observe (mvn (get [v v0] z) (get [K (+ K K0)] z)) y))) a)"""
    assert assert_sums_agree(source, constants(n))
    assert_coordinates_agree(source, constants(n), points=1)


@pytest.mark.parametrize("n", [3, LARGE])
def test_draws_have_the_covariance(n):
    data = constants(n)
    source = "(sample (mvn v0 (* (sample (uniform 0.999 1.001)) K0)))"
    draws = foppl.infer(
        foppl.compile(source, {name: data[name] for name in ("v0", "K0")}), "lw", draws=4000, seed=1
    )
    z = linalg.solve_triangular(
        np.linalg.cholesky(data["K0"]), (draws.result.reshape(-1, n) - data["v0"]).T, lower=True
    )
    assert z @ z.T / z.shape[1] == pytest.approx(np.eye(n), abs=5 * (2 / z.shape[1]) ** 0.5)


def corner(n, row, column):
    return np.eye(n)[:, [row]] * np.eye(n)[column]


@pytest.mark.parametrize("n", [3, LARGE])
@pytest.mark.parametrize(
    ("use", "place", "bad"),
    [
        ("(log-prob (mvn zeros M) zeros)", (0, 1), 1e-3),  # not symmetric
        ("(log-prob (mvn zeros M) zeros)", (2, 2), -1.5),  # not positive definite
        ("(log-prob (mvn zeros M) zeros)", (2, 2), -1.0),
        ("(first (first (mat-cholesky M)))", (2, 2), -1.5),
        ("(log-prob (mvn-cholesky zeros M) zeros)", (0, 1), 1e-3),
        ("(log-prob (mvn-cholesky zeros M) zeros)", (1, 1), -1.5),
        ("(first (mat-solve M (inc zeros)))", (2, 2), -1.0),  # singular
        ("(log-prob (mvn zeros (get [M M] (/ a 7))) zeros)", (0, 0), 1.0),  # no such matrix
        ("(log-prob (mvn (get [zeros zeros] (/ a 7)) M) zeros)", (0, 0), 1.0),
    ],
)
def test_a_fault_rules_a_run_out_only_where_it_is_used(use, place, bad, n):
    data = {"I": np.eye(n), "E": corner(n, *place), "zeros": np.zeros(n)}
    source = f"""(let [a (sample (normal 0 1)) b (sample (normal 0 1)) M (+ I (* a E)) x {use}]
        (factor (if (> b 0) x 0)))"""
    graph = foppl.compile(source, data)
    assert np.isfinite(foppl.log_prob(graph, {"a": 0, "b": 1}))
    assert foppl.log_prob(graph, {"a": bad, "b": 1}) == -np.inf
    unused = {"a": bad, "b": -1}
    assert foppl.log_prob(graph, unused) == pytest.approx(stats.norm.logpdf([bad, -1]).sum())
    assert foppl.grad_log_prob(graph, unused) == pytest.approx({"a": -bad, "b": 1})


def test_a_solve_by_finite_latents_is_enumerated():
    source = "(let [k (sample (discrete [1 1]))] (factor (first (mat-solve (+ A0 (* k A1)) v0))) k)"
    assert assert_exact_agrees(source, constants(LARGE))


def test_a_faulty_row_leaves_the_gradient_of_its_batch_alone():
    source = f"""(let [{PARTS} signs [1 -1 1 1 1]]
        (foreach [y (mat-transpose B0) s signs]
          (when (> (* s b b) 0) (observe (mvn (+ v (log (* s b b))) K) y))) a)"""
    assert assert_densities_agree(source, constants(LARGE))


@pytest.mark.parametrize("n", [2, 3, LARGE])
def test_a_solve_pivots(n):
    swap = np.eye(n)[::-1]
    source = "(let [a (sample (normal 0 1))] (factor (first (mat-solve (+ swap (* a I)) y))))"
    graph = foppl.compile(source, {"swap": swap, "I": np.eye(n), "y": np.arange(1.0, n + 1)})
    for a in (0, 1e-20):
        assert foppl.log_prob(graph, {"a": a}) == pytest.approx(stats.norm.logpdf(0) + n)


@pytest.mark.parametrize("covariance", ["K", "(+ K0 (* b b K1))"])
def test_rows_that_share_a_covariance_share_its_factor(covariance):
    source = f"(let [{PARTS}] (foreach [y (mat-transpose B0)] (observe (mvn v {covariance}) y)) a)"
    plan = Explored(foppl.compile(source, constants(LARGE))).kernel.plan
    calls = [plate for stage in plan.stages for plate in stage.plates if is_call(plate.bodies[0])]
    assert [plate.rows for plate in calls if plate.bodies[0].op is CHOLESKY] == [1]


def test_a_graph_of_calls_is_written_and_read_back(tmp_path):
    source = f"(let [{PARTS}] (observe (mvn (mat-solve A (mat-mul L v)) K) v0) a)"
    graph, point = foppl.compile(source, constants(LARGE)), {"a": 0.3, "b": 0.5}
    (tmp_path / "graph.json").write_text(json.dumps(graph.to_dict()), encoding="utf-8")
    for again in (foppl.load(tmp_path / "graph.json"), pickle.loads(pickle.dumps(graph))):
        assert foppl.log_prob(again, point) == pytest.approx(foppl.log_prob(graph, point))


def test_another_process_makes_the_same_draws():
    graph = foppl.compile(f"(let [{PARTS}] (observe (mvn v K) v0) a)", constants(LARGE))
    settings = {"seed": 1, "chains": 2, "warmup": 50, "draws": 50, "progress": False}
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        remote = foppl.infer(graph, "nuts", executor=pool, **settings)
    assert (remote["a"] == foppl.infer(graph, "nuts", **settings)["a"]).all()


def test_small_matrices_do_not_import_scipy():
    script = """import sys, foppl
source = '''(let [r (sample (uniform -1 1)) K [[1 r] [r 1]]]
  (observe (mvn (mat-solve K [1 2]) K) [0 1]))'''
foppl.log_prob(foppl.compile(source), {"r": 0.5})
print("scipy.linalg" in sys.modules)"""
    found = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert found.stdout == "False\n"
