"""`ode`, against closed forms and SciPy, in Python and in native code."""

import json
import math
import pickle

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.linalg import expm

import foppl
from foppl.compiler.analysis.model import Model
from foppl.compiler.export.flat import as_program
from foppl.compiler.ir.odes import SystemOp


def by_scipy(slope, start, times):
    span = times[0], times[-1]
    return solve_ivp(slope, span, start, "LSODA", times, rtol=1e-12, atol=1e-20).y.T


def doses(k, times, starts, length):
    """A unit rate for a while from each start, and decay at the rate k."""
    since = np.maximum(np.subtract.outer(times, starts), 0)
    return (np.exp(-k * np.maximum(since - length, 0)) - np.exp(-k * since)).sum(axis=1) / k


def predation(p):
    def slope(_, y):
        return [y[0] * (p[0] - p[1] * y[1]), y[1] * (0.03 * y[0] - 0.8)]

    return by_scipy(slope, [p[2], 4], [0, 1, 1.5, 8, 20])


def robertson(p):
    def slope(_, y):
        a, b = p[0] * y[0] - p[1] * y[1] * y[2], p[2] * y[1] ** 2
        return [-a, a - b, b]

    return by_scipy(slope, [1, 0, 0], [0, 0.4, 40, 4e5])


def oscillator(p):
    return by_scipy(
        lambda _, y: [y[1], p[0] * (1 - y[0] ** 2) * y[1] - y[0]], [2, 0], [0, 50, 120, 250]
    )


RING = np.roll(np.eye(14), 1, axis=1) - np.eye(14)

# A function, a call of it, values of a, b and c, and the solution for those.
CASES = {
    "decay": (
        "[t y k] (* -1 k y)",
        "b [0 1 1 10] a",
        [0.7, 2],
        lambda p: p[1] * np.exp(-p[0] * np.array([0, 1, 1, 10])),
    ),
    "tiny units": (
        "[t y k] (* -1 k y)",
        "1e-30 [0 1e-9 5e-9] (* 1e9 a)",
        [0.7],
        lambda p: 1e-30 * np.exp(-p[0] * np.array([0, 1, 5])),
    ),
    "random times": (
        "[t y k] (* k t y)",
        "3 [a 1 b] c",
        [0.2, 1.6, 0.5],
        lambda p: 3 * np.exp(p[2] * (np.array([p[0], 1, p[1]]) ** 2 - p[0] ** 2) / 2),
    ),
    "from rest": (
        "[t y k] (* k (pow (max 0 (- t 3)) 2))",
        "0 [0 4 5] a",
        [3],
        lambda p: p[0] * np.array([0, 1, 8]) / 3,
    ),
    "predation": (
        "[t [u v] m] [(* u (- (:a m) (* (:b m) v))) (* v (- (* 0.03 u) 0.8))]",
        "[c 4] [0 1 1.5 8 20] {:a a :b b}",
        [0.55, 0.028, 30],
        predation,
    ),
    "robertson": (
        "[t [x y z] a b c] (let [u (- (* a x) (* b y z)) v (* c y y)] [(- u) (- u v) v])",
        "[1 0 0] [0 0.4 40 4e5] a b c",
        [0.04, 1e4, 3e7],
        robertson,
    ),
    "van der pol": (
        "[t [x v] mu] [v (- (* mu (- 1 (* x x)) v) x)]",
        "[2 0] [0 50 120 250] a",
        [100],
        oscillator,
    ),
    "stiff and forced": (
        "[t y k] (- (* k (cos (* k t))) (* 1e7 (- y (sin (* k t)))))",
        "0 [0 1 9] a",
        [1.3],
        lambda p: np.sin(p[0] * np.array([0, 1, 9])),
    ),
    "a short pulse": (
        "[t y k] (- (if (< 30 t 30.01) 1 0) (* k y))",
        "0 [0 50 100] a",
        [0.02],
        lambda p: doses(p[0], [0, 50, 100], [30], 0.01),
    ),
    "daily doses": (
        "[t y k] (- (if (< (mod t 24) 0.25) 1 0) (* k y))",
        "0 [0 24 100] a",
        [0.02],
        lambda p: doses(p[0], [0, 24, 100], [0, 24, 48, 72, 96], 0.25),
    ),
    "stiff doses": (
        "[t [fast y] k] [(* 1e8 (- (if (< (mod t 24) 0.25) 1 0) fast)) (- fast (* k y))]",
        "[0 0] [0 24.1 48.1] a",
        [0.02],
        lambda p: np.c_[[0, 1, 1], doses(p[0], [0, 24.1, 48.1], [0, 24, 48], 0.25)],
    ),
    "a table of inputs": (
        "[t y u k] (* k (get u (min 4 (floor t))))",
        "0 [0 2.5 5] [1 0 b 0 7] a",
        [2, 3],
        lambda p: p[0] * np.array([0, 1 + p[1] / 2, 8 + p[1]]),
    ),
    "a matrix": (
        "[t y A] (mat-mul A y)",
        f"(range 1 15) [0 2] (* a {RING.tolist()})",
        [0.6],
        lambda p: np.array([np.arange(1, 15), expm(2 * p[0] * RING) @ np.arange(1, 15)]),
    ),
    "a density": (
        "[t y d] (exp (log-prob d t))",
        "0 [0 1 2] (exponential a)",
        [0.8],
        lambda p: 1 - np.exp(-p[0] * np.array([0, 1, 2])),
    ),
}


def scored(function, call, point, weights):
    """A graph whose log density is a weighted sum of the solution."""
    bindings = " ".join(f"{name} (sample (flat))" for name in "abc"[: len(point)])
    weight = f"(factor (sum (* w (ode f {call}))))"
    if weights.ndim > 1:
        weight = f"(foreach [row (ode f {call}) each w] (factor (dot row each)))"
    return foppl.compile(f"(defn f {function}) (let [{bindings}] {weight} a)", {"w": weights})


@pytest.mark.parametrize("name", CASES)
def test_constants_are_solved(name):
    function, call, point, exact = CASES[name]
    bindings = " ".join(map("{} {}".format, "abc", point))
    found = foppl.run(f"(defn f {function}) (let [{bindings}] (ode f {call}))").value
    wanted = exact(point)
    assert np.all(abs(np.array(found) - wanted) <= 2e-6 * abs(wanted) + 1e-9 * abs(wanted).max(0))


@pytest.mark.parametrize("name", CASES)
def test_native_values_and_gradients_also_after_each_export(name):
    function, call, point, exact = CASES[name]
    wanted, point = exact(point), np.array(point, float)
    weights = np.random.default_rng(0).uniform(1, 2, wanted.shape) / abs(wanted).max(0)
    graph, state = scored(function, call, point, weights), dict(zip("abc", point, strict=False))
    steps = 1e-4 * np.diag(point)
    slopes = [(weights * (exact(point + h) - exact(point - h))).sum() / 2e-4 for h in steps]
    gradient = foppl.grad_log_prob(graph, state)
    assert [gradient[x] * state[x] for x in state] == pytest.approx(slopes, rel=1e-3, abs=1e-5)
    for same in graph, foppl.compile(as_program(graph)), pickle.loads(pickle.dumps(graph)):
        assert foppl.log_prob(same, state) == pytest.approx((weights * wanted).sum(), abs=1e-5)


def test_json_opens_again(tmp_path):
    function, call, point, exact = CASES["predation"]
    graph = scored(function, call, point, np.ones((5, 2)))
    (path := tmp_path / "graph.json").write_text(json.dumps(graph.to_dict()))
    found = foppl.log_prob(foppl.load(path), dict(zip("abc", point, strict=True)))
    assert found == pytest.approx(exact(point).sum())


def solved(function, call, ks):
    """Natively, with a row for each value of k."""
    graph = foppl.compile(f"(defn f {function}) (let [k (sample (normal 0 1))] {call})")
    return np.array([foppl.simulate(graph, set={"k": k}, draws=1).result[0, 0] for k in ks])


@pytest.mark.parametrize(
    ("rate", "end", "area"),
    [
        ("(if (> (sin t) 0.99) 1 0)", 20 * math.pi, 20 * math.acos(0.99)),
        ("(if (> (sin (* 2 pi t)) 0.5) 1 0)", 900, 300),
        ("(if (< (pow (- t 50) 2) 0.25) 1 0)", 239, 1),
        ("(floor (* 1.01 (abs (sin t))))", 20 * math.pi, 40 * math.acos(1 / 1.01)),
        ("(max 0 (sin t))", 60 * math.pi, 60),
        ("(max 0 (- 1 (abs (- t 50))))", 239, 1),
        ("(if (> y 0.999) 1 0)", 20 * math.pi, 20 * math.acos(0.999)),
        ("(if (> (* t t) 0) 1 0)", 7, 7),
        ("(/ 1 (sqrt (+ 1e-30 (abs (- t 1)))))", 2, 4),
    ],
)
def test_no_step_passes_over_a_switch_that_flips_back(rate, end, area):
    slopes = "v (- y)" if " y " in rate else "0 0"
    function, ks = f"[t [y v x] k] [{slopes} (* k {rate})]", np.array([0.3, 1, 1.7])
    areas = solved(function, f"(last (last (ode f [0 1 0] [0 {end!r}] k)))", ks)
    assert areas.ravel() == pytest.approx(ks * area, rel=1e-4)


def test_what_fades_keeps_its_sign_and_its_first_digits():
    ks, times = np.geomspace(0.1, 100, 30), np.array([0, 1, 7, 14, 28, 56])
    call = f"(first (mat-transpose (ode f [100 0] {times.tolist()} k)))"
    paths = solved("[t [y gone] k] [(* -1 k y) (* k y)]", call, ks)
    assert (paths >= 0).all()
    assert paths == pytest.approx(100 * np.exp(-np.outer(ks, times)), rel=0.1, abs=1e-270)


def test_what_has_faded_comes_back():
    """It falls to exp(-100k) on the way."""
    ends = solved("[t y k] (* k y (- t 10) 2)", "(last (ode f 1 [0 20] k))", [0.5, 1, 2])
    assert ends == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize("slope", ["(* k y y)", "(/ 1 (pow (- t k) 2))", "(/ 1 (- t k))"])
def test_no_solve_passes_through_a_pole(slope):
    source = f"(defn f [t y k] {slope}) (last (ode f 1 [0 5] (sample (uniform 1 2))))"
    assert np.isnan(foppl.simulate(foppl.compile(source), draws=1000, seed=1).result).all()


def test_what_fades_into_rounding_errors_is_solved():
    function, ks = "[t [a b] k] [(* k (- 1 a)) (- 1 a (* 3 k b))]", np.geomspace(0.1, 30, 40)
    ends = solved(function, "(last (ode f [0 0] [0 1 1000] k))", ks)
    assert ends == pytest.approx(np.tile([1, 0], (40, 1)), abs=1e-9)


def test_a_tank_may_run_dry():
    ks = np.linspace(0.7, 3, 40)
    levels = solved("[t y k] (* -1 k (sqrt (max y 0)))", "(ode f 1 [0 0.5 3] k)", ks)
    assert levels == pytest.approx(np.maximum(1 - np.outer(ks, [0, 0.5, 3]) / 2, 0) ** 2, abs=1e-7)


def test_a_state_may_stop_at_a_threshold():
    source = "(defn f [t y k] (if (> y 1) (- k) 0)) (ode f 3 [0 1 5] 0.7)"
    assert foppl.run(source).value == pytest.approx([3, 2.3, 1], abs=1e-7)


@pytest.mark.parametrize(
    ("slope", "jumps"),
    [("(if (< t 2) k 0)", False), ("(if (< t k) 1 0)", True), ("(floor y)", True)],
)
def test_gradients_are_not_trusted_where_a_latent_moves_a_jump(slope, jumps):
    source = f"""(defn f [t y k] {slope})
        (let [k (sample (normal 1 1))] (observe (normal (last (ode f k [0 3] k)) 1) 2))"""
    assert bool(Model(foppl.compile(source)).first_jump) == jumps


@pytest.mark.parametrize(
    ("slope", "times"),
    [
        ("(* k y y)", "[0 2]"),  # blows up at 1
        ("(log (- k t))", "[0 2]"),
        ("(if (> y 0) (- k) k)", "[0 2]"),  # chatters
        ("(cos (* 1e9 k t))", "[0 2]"),
        ("k", "[0 2 k]"),
    ],
)
def test_a_failed_solve_has_probability_zero(slope, times):
    source = f"""(defn f [t y k] {slope})
        (let [k (sample (normal 1 1))] (observe (normal (last (ode f 1 {times} k)) 1) 2))"""
    assert foppl.log_prob(foppl.compile(source), {"k": 1.0}) == -math.inf


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("(defn f [t y] (* y y)) (ode f 1 [0 2])", "no finite solution"),
        ("(defn f [t y] y) (ode f 1 [0 2 1])", "must not decrease"),
        ("(defn f [t y] y) (ode f 1 [])", "at least one time"),
        ("(defn f [t y] y) (ode f [] [0])", "at least one number"),
        ("(defn f [t y] y) (ode f 1 3)", "needs a vector"),
        ("(defn f [t y] 1) (ode f [1 2] [0 1])", "a vector of 2 slopes"),
        ("(defn f [t y] [y]) (ode f 1 [0 1])", "must be a number"),
        ("(defn f [y] y) (ode f 1 [0 1])", "takes 1 argument"),
        ("(ode exp 1 [0 1])", "name of a `defn`"),
        ("(defn f [t y] (sample (normal y 1))) (ode f 1 [0 1])", "cannot sample"),
    ],
)
def test_errors(source, message):
    with pytest.raises(foppl.FopplError, match=message):
        foppl.compile(source)


def test_a_program_may_define_its_own_ode():
    assert foppl.run("(defn ode [i x] (inc x)) (ode 0 (loop 2 0 ode))").value == 3


def test_many_subjects_share_one_system_and_are_fitted():
    rates = np.linspace(2.1, 9, 210)
    source = """(defn f [t y k rate] (* k rate))
        (let [k (sample (normal 0 1))]
          (foreach [rate rates y y] (observe (normal (last (ode f 0 [0 1] k rate)) 30) y)) k)"""
    graph = foppl.compile(source, {"rates": rates, "y": 2 * rates})
    assert len({x.op for x in graph.expression_nodes() if type(x.op) is SystemOp}) == 1
    information = (rates**2).sum() / 900
    draws = foppl.infer(graph, seed=1, draws=500)["k"]
    assert draws.mean() == pytest.approx(2 * information / (1 + information), abs=0.04)
    assert draws.std() == pytest.approx((1 + information) ** -0.5, rel=0.1)


def test_a_python_model_is_fitted_and_predicts():
    @foppl.model
    def decay(t, y):
        k = foppl.sample("k", foppl.dist.half_normal(2))
        path = foppl.ode(lambda _, state: [-k * state[0], k * state[0]], [1, 0], t)
        foppl.observe("y", foppl.dist.normal(path[:, 0], 0.001), y)

    t, later = np.arange(5.0), np.arange(7.0)
    posterior = foppl.infer(decay(t, np.exp(-0.7 * t)), seed=1)
    assert posterior["k"].mean() == pytest.approx(0.7, abs=0.001)
    predicted = foppl.simulate(decay(later, later * np.nan), posterior=posterior, seed=1)["y"]
    assert predicted.mean(axis=(0, 1)) == pytest.approx(np.exp(-0.7 * later), abs=0.001)
    assert foppl.ode(lambda _, y, k: k * y, 1, [0, 1], 2)[1] == pytest.approx(math.exp(2))


@pytest.mark.parametrize(
    ("slope", "times", "message"),
    [(lambda t, y: None, [0, 1], "returns nothing"), (lambda t, y: -y, [0, np.nan], "`times`")],
)
def test_a_python_mistake_is_named(slope, times, message):
    @foppl.model
    def decay():
        return foppl.ode(slope, 1.0, times)

    with pytest.raises(foppl.FopplError, match=message):
        decay()
