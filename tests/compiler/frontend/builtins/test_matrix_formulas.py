"""A large square matrix that is kept as one formula means what its entries would."""

import json
import pickle

import numpy as np
import pytest
from density_checks import assert_coordinates_agree, assert_exact_agrees, assert_sums_agree
from scipy import stats

import foppl
from foppl.compiler.frontend.builtins import matrix_formulas
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.ir.tabulated import Tabulated

N = matrix_formulas.MIN_ORDER + 1
RNG = np.random.default_rng(0)
X, POINTS, Y, W = np.sort(RNG.uniform(0, 9, N)), RNG.normal(size=(N, 2)), *RNG.uniform(1, 2, (2, N))
GAPS, EYE = np.subtract.outer(X, X), np.eye(N)
DATA = {"x": X, "points": POINTS, "y": Y, "w": W, "gaps": GAPS, "eye": EYE, "n": N}
POINT = {"l": 0.7, "s": 0.4}


def squared_exponential(l, s):  # noqa: E741
    return np.exp(-0.5 * (GAPS / l) ** 2) + s * EYE


KERNELS = {
    """(foreach n [a x i (range n)] (foreach n [b x j (range n)]
         (+ (kernel (- a b) l) (if (= i j) s 0))))""": squared_exponential,
    "(mat-add (foreach [a x] (kernel (- x a) l)) (mat-diag (repeat n s)))": squared_exponential,
    "(+ (kernel gaps l) (* s eye))": squared_exponential,
    "(+ (kernel (foreach [a x] (- x a)) l) (where (> eye 0) s 0))": squared_exponential,
    """(foreach [i (range n)] (foreach [j (range n)]
         (if (= i j) (+ 1 s) (kernel (- (get x i) (get x j)) l))))""": squared_exponential,
    "(+ (foreach [a x] (exp (- (/ (abs (- a x)) l)))) (mat-diag (* s w)))": lambda l, s: (  # noqa: E741
        np.exp(-abs(GAPS) / l) + np.diag(s * W)
    ),
    """(+ eye (foreach [a points] (foreach [b points]
         (let [d (/ (- a b) [l s])] (exp (- (dot d d)))))))""": lambda l, s: (  # noqa: E741
        EYE + np.exp(-(((POINTS[:, None] - POINTS) / [l, s]) ** 2).sum(axis=2))
    ),
    "(+ (* s eye) (foreach [a x] (exp (/ (cos (- x a)) l))))": lambda l, s: (  # noqa: E741
        s * EYE + np.exp(np.cos(GAPS) / l)
    ),
}
USUAL = list(KERNELS)[1]


def program(kernel=USUAL, use="(observe (mvn (repeat n 0) K) y)"):
    return f"""(defn kernel [d l] (exp (* -0.5 (pow (/ d l) 2))))
      (let [l (sample (exponential 1)) s (sample (exponential 1)) K {kernel}] {use} l)"""


def is_tabulated(graph):
    return any(isinstance(node, Tabulated) for node in graph.expression_nodes())


def assert_density(graph, wanted):
    assert foppl.log_prob(graph, POINT) == pytest.approx(wanted(**POINT) - sum(POINT.values()))
    gradient = foppl.grad_log_prob(graph, POINT)
    for name, x in POINT.items():
        up, down = (wanted(**POINT | {name: x + h}) for h in (1e-6, -1e-6))
        assert gradient[name] == pytest.approx((up - down) / 2e-6 - 1, rel=1e-5, abs=1e-7)


def log_likelihood(covariance):
    return lambda **point: stats.multivariate_normal(None, covariance(**point)).logpdf(Y)


@pytest.mark.parametrize("kernel", KERNELS)
def test_each_way_to_write_a_kernel_is_one_formula(kernel):
    graph = foppl.compile(program(kernel), DATA)
    assert is_tabulated(graph)
    assert set(graph.arcs) == {("l", "y"), ("s", "y")}
    assert_density(graph, log_likelihood(KERNELS[kernel]))


@pytest.mark.parametrize(
    ("use", "wanted"),
    [
        ("(get (get K 3) 5)", lambda K: K[3, 5]),
        ("(sum (mat-diag K))", np.trace),
        ("(sum (last (put K 48 (first K))))", lambda K: K[0].sum()),
        ("(dot y (mat-solve K w))", lambda K: Y @ np.linalg.solve(K, W)),
        ("(dot y (mat-mul (mat-cholesky K) w))", lambda K: Y @ np.linalg.cholesky(K) @ W),
        ("(sum (first (* K w)))", lambda K: K[0] @ W),
        ("(sum (last (mat-cholesky K)))", lambda K: np.linalg.cholesky(K)[-1].sum()),
        (
            "(log-prob (mvn-cholesky w (mat-cholesky K)) y)",
            lambda K: stats.multivariate_normal(W, K).logpdf(Y),
        ),
        (
            "(log-prob (mvn w (if (> l s) K (* 2 K))) y)",
            lambda K: stats.multivariate_normal(W, K).logpdf(Y),
        ),
    ],
)
def test_it_is_a_vector_of_rows_to_all_else(use, wanted):
    graph = foppl.compile(program(use=f"(mvn y K) (factor {use})"), DATA)
    assert_density(graph, lambda **point: wanted(squared_exponential(**point)))


def test_formulas_inside_a_recurrence():
    step = """(defn step [i t l s]
      (exp (* 0.01 (log-prob (mvn w (+ (kernel gaps l) (* (+ s t) eye))) y))))"""
    source = program(use="(factor (loop 9 1 step l s))").replace("(let [l", f"{step} (let [l")

    def wanted(l, s):  # noqa: E741
        t = 1
        for _ in range(9):
            t = np.exp(0.01 * stats.multivariate_normal(W, squared_exponential(l, s + t)).logpdf(Y))
        return t

    assert_density(foppl.compile(source, DATA), wanted)


@pytest.mark.parametrize(
    "kernel",
    [
        "(+ eye (foreach [a x] (foreach [b x] (if (< (abs (- a b)) l) 0.01 0))))",
        """(+ eye (foreach [a x] (foreach [b x]
             (if (= a b) s (* s 0.01 (/ (sin (- a b)) (- a b)))))))""",
        "(+ eye (foreach [a x] (first (* (kernel (- x a) l) (+ 1 eye (- eye))))))",
        "(+ eye (foreach [a (* s x)] (kernel (- a (* s x)) l)))",
        "(+ eye (foreach [i (range n)] (concat (repeat i 0) [s] (repeat (- n i 1) 0))))",
    ],
)
def test_other_kernels_agree_with_their_entries(kernel, monkeypatch):
    found = foppl.log_prob(foppl.compile(program(kernel), DATA), POINT)
    monkeypatch.setattr(matrix_formulas, "_matrix", irregular)
    assert found == pytest.approx(foppl.log_prob(foppl.compile(program(kernel), DATA), POINT))
    assert np.isfinite(found)


def irregular(*_, **__):
    raise matrix_formulas.NoFormula


def test_a_fault_in_the_data_names_its_place():
    with pytest.raises(foppl.FopplError, match=r"\(sqrt -.*\) is not a number"):
        foppl.compile(program("(foreach [a x] (* s (sqrt (- a x))))"), DATA)


def test_constants_keep_the_logs_that_rounding_loses():
    graph = foppl.compile(program(use="(factor (last (first (log (exp (* 200 gaps))))))"), DATA)
    assert_density(graph, lambda **_: 200 * GAPS[0, -1])


@pytest.mark.parametrize("kernel", list(KERNELS)[:6])
def test_a_long_kernel_makes_only_the_row_that_shows_its_shape(kernel, monkeypatch):
    made, row = set(), Tabulated.row
    monkeypatch.setattr(Tabulated, "row", lambda self, i: made.add(i) or row(self, i))
    n = vertex_arrays.MIN_ROWS + 1
    x, y = np.linspace(0, 9, n), np.ones(n)
    gaps, eye = np.subtract.outer(x, x), np.eye(n)
    graph = foppl.compile(
        program(kernel), {"x": x, "y": y, "w": y, "gaps": gaps, "eye": eye, "n": n}
    )
    shape = np.exp(-abs(gaps) / 0.7 if "abs" in kernel else -0.5 * (gaps / 0.7) ** 2)
    wanted = stats.multivariate_normal(None, shape + 0.4 * eye).logpdf(y) - 1.1
    assert foppl.log_prob(graph, POINT) == pytest.approx(wanted)
    assert made == {0}


def test_a_factor_that_is_only_used_whole_has_no_entries():
    use = "(observe (mvn-cholesky (mat-mul L (mat-solve L w)) L) y)"
    graph = foppl.compile(program(use=f"(let [L (mat-cholesky K)] {use})"), DATA)
    assert len(graph.expression_nodes()) < 5 * N
    normal = stats.multivariate_normal
    assert_density(graph, lambda **point: normal(W, squared_exponential(**point)).logpdf(Y))


@pytest.mark.parametrize("use", ["(log-prob (mvn w K) y)", "(first (mat-solve K y))"])
def test_a_formula_of_finite_latents_is_enumerated(use):
    scale = "(get [0.5 0.51] (sample (discrete [1 1])))"
    source = program(use=f"(factor {use})").replace("(sample (exponential 1))", scale)
    assert assert_exact_agrees(source, DATA)


@pytest.mark.parametrize("shifted", ["(+ (abs gaps) (* s z))", "(* z (exp (* s (- (abs gaps)))))"])
def test_a_standard_normal_in_a_formula_is_not_taken_for_non_centring(shifted):
    kernel = f"(let [z (sample (normal 0 1))] (+ eye (* 0.001 (exp (- {shifted})))))"
    assert_coordinates_agree(program(kernel), DATA, centred=True, points=1)


def test_an_arm_that_no_entry_takes_makes_no_arc():
    kernel = "(+ eye (foreach [a x] (foreach [b x] (if (< a -1) s (kernel (- a b) l)))))"
    assert set(foppl.compile(program(kernel), DATA).arcs) == {("l", "y")}


def test_a_latent_process_and_a_latent_that_is_summed_out():
    assert_coordinates_agree(
        program(use="(observe (normal (sample (mvn w K)) 1) y)"), DATA, True, 1
    )
    use = "(observe (mvn w (* (inc (sample (discrete [1 1]))) K)) y)"
    assert assert_sums_agree(program(use=use), DATA, draws=200)
    assert_coordinates_agree(program(use=use), DATA, points=1)


def test_it_is_written_drawn_and_read_back(tmp_path):
    graph = foppl.compile(program(), DATA)
    (tmp_path / "graph.json").write_text(json.dumps(graph.to_dict()), encoding="utf-8")
    for again in (foppl.load(tmp_path / "graph.json"), pickle.loads(pickle.dumps(graph))):
        assert_density(again, log_likelihood(squared_exponential))
    assert "mvn" in graph.to_graphviz().source


def test_a_model_in_python():
    @foppl.model
    def process(gaps, y):
        l, s = (foppl.sample(name, foppl.dist.exponential(1)) for name in "ls")  # noqa: E741
        covariance = np.exp(-0.5 * (gaps / l) ** 2) + s * np.eye(N)
        foppl.observe("y", foppl.dist.mvn(np.zeros(N), covariance), y)

    graph = process(GAPS, Y)
    assert is_tabulated(graph)
    assert_density(graph, log_likelihood(squared_exponential))


def test_rounding_is_still_told_from_a_matrix_that_is_not_positive_definite():
    graph = foppl.compile(program("(kernel gaps (+ l 3))"), DATA)
    with pytest.raises(foppl.FopplError, match="singular to within rounding"):
        foppl.infer(graph, seed=1, progress=False)
