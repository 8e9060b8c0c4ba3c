"""A covariance that only rounding makes singular is an error where the posterior has mass."""

import numpy as np
import pytest
from monte_carlo import fit
from scipy import stats

from foppl import FopplError

X = np.linspace(0, 1, 15)
SMOOTH, ROUGH = np.sin(3 * X), np.random.default_rng(1).normal(size=len(X))
DIRECT = "(observe (mvn zeros K) y)"
FACTORED = "(observe (mvn-cholesky zeros (mat-cholesky K)) y)"
LATENT = "(observe (normal (sample (mvn zeros K)) 0.1) y)"
NON_CENTRED = "(observe (normal (mat-mul (mat-cholesky K) (sample (normal zeros 1))) 0.1) y)"


def gaussian_process(length, use=DIRECT, y=SMOOTH, jitter=0, x=X, **options):
    source = f"""(let [l {length} zeros (repeat (count x) 0)
        K (mat-add (foreach [a x] (exp (* -0.5 (pow (/ (- x a) l) 2))))
                   (mat-diag (repeat (count x) {jitter})))]
      {use} {{:length l}})"""
    return fit(source, data={"x": x, "y": y}, **{"draws": 500} | options)


def assert_asks_for_jitter(*arguments, **options):
    with pytest.raises(FopplError, match="singular to within rounding") as refusal:
        gaussian_process(*arguments, **options)
    assert "jitter" in refusal.value.hint
    assert refusal.value.line == 4


@pytest.mark.parametrize("use", [DIRECT, FACTORED, NON_CENTRED, f"(when (> l 0.1) {DIRECT})"])
def test_a_posterior_that_reaches_where_factoring_fails(use):
    assert_asks_for_jitter("(sample (log-normal -1 1))", use, chains=1, warmup=200)


@pytest.mark.parametrize("engine", ["gibbs", "metropolis", "lw", "trace-lw"])
def test_under_each_engine(engine):
    assert_asks_for_jitter("(sample (log-normal -1 1))", engine=engine, warmup=200, chains=1)


@pytest.mark.parametrize("engine", ["auto", "lw"])
def test_no_start_is_found(engine):
    x = np.linspace(0, 1, 40)
    assert_asks_for_jitter("(sample (uniform 2 3))", x=x, y=np.sin(x), engine=engine)


@pytest.mark.parametrize(
    "use",
    [
        DIRECT,
        FACTORED,
        "(observe (mvn (+ zeros (sample (normal 0 1))) K) y)",
        f"(when (sample (flip 0.5)) {DIRECT})",
        f"(when (sample (flip 0.5)) {FACTORED})",
        "(observe (if (sample (flip 0.5)) (mvn zeros K) (mvn zeros (mat-diag (inc zeros)))) y)",
        "(observe (mvn zeros (if (sample (flip 0.5)) K (mat-diag (inc zeros)))) y)",
        "(observe (mvn zeros (get [K (mat-diag (inc zeros))] (sample (discrete [1 1])))) y)",
        "(observe (mvn zeros (* (sample (exponential 1)) K)) y)",
    ],
)
def test_a_constant_matrix(use):
    assert_asks_for_jitter("3", use)


def test_an_approximation_that_runs_into_the_edge():
    assert_asks_for_jitter("(sample (log-normal -1 1))", engine="vi")


def test_a_discrete_latent_that_steps_over_the_edge():
    assert_asks_for_jitter("(get [0.05 5] (sample (discrete [1 1])))")


@pytest.mark.parametrize(("y", "jitter"), [(ROUGH, 0), (SMOOTH, 1e-6)])
def test_a_posterior_that_stays_clear_is_fitted(y, jitter):
    lengths = np.exp(np.linspace(-6, 1.5 if jitter else -2, 600))
    squares, zeros = np.subtract.outer(X, X) ** 2, np.zeros(len(X))
    covariances = [np.exp(-0.5 * squares / l**2) + jitter * np.eye(len(X)) for l in lengths]  # noqa: E741
    logs = [stats.multivariate_normal(zeros, K).logpdf(y) for K in covariances]
    weights = np.exp(logs - np.max(logs)) * stats.norm(-1, 1).pdf(np.log(lengths))
    row = gaussian_process("(sample (log-normal -1 1))", y=y, jitter=jitter).summary()["length"]
    assert row["mean"] == pytest.approx(np.average(lengths, weights=weights), abs=0.2 * row["sd"])


def test_a_matrix_that_is_truly_indefinite_only_rules_runs_out():
    source = "(let [r (sample (uniform -2 2))] (sample (mvn [0 0] [[1 r] [r 1]])) r)"
    assert fit(source, "lw")["r"].std() == pytest.approx(3**-0.5, abs=0.01)
