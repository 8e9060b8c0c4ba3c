"""A continuous latent in each row, and what reads the rows of an axis from outside it."""

from unittest.mock import patch

import numpy as np
import pytest
from axis_checks import arrays_of, assert_rolling_agrees, rolling_from
from scipy import stats

import foppl
from foppl.runtime.pointwise.densities import log_likelihood

ROWS = 24
_RNG = np.random.default_rng(1)
DATA = {"ys": _RNG.normal(1, 2, ROWS), "gs": _RNG.integers(ROWS, size=ROWS)}
YS, LOWER = DATA["ys"], np.tril(np.ones((ROWS, ROWS)))
PICKED = np.eye(ROWS)[DATA["gs"]]
# Each has the latents m and z, and ys ~ normal(m + A·e, 1) for a standard normal e. With each: A,
# and z as a·m + B·e.
GAUSSIAN = {
    "(foreach [y ys] (let [z (sample (normal m 2))] (observe (normal z 1) y)))": (
        2 * np.eye(ROWS),
        1,
        2 * np.eye(ROWS),
    ),
    "(let [z (foreach [_ ys] (sample (normal m 2)))] (observe (normal (get z gs) 1) ys))": (
        2 * PICKED,
        1,
        2 * np.eye(ROWS),
    ),
    "(loop (count ys) m walk)": (LOWER, 1, LOWER),
    "(let [z (foreach [_ ys] (sample (normal 0 1)))] (observe (normal (+ m (cumsum z)) 1) ys))": (
        LOWER,
        0,
        np.eye(ROWS),
    ),
}


@pytest.fixture(autouse=True)
def _short_rows_are_rolled():
    with rolling_from(8):
        yield


def source_of(statement, result="m"):
    return f"""(defn walk [t before] (let [z (sample (normal before 1))]
                                       (observe (normal z 1) (get ys t)) z))
               (defn unseen [t before] (let [z (sample (gamma 4 (/ 4 before)))] z))
               (let [m (sample (normal 0 1)) made {statement}] {result})"""


def compiled(statement, result="m"):
    return foppl.compile(source_of(statement, result).replace("made (", "_ (", result == "m"), DATA)


@pytest.mark.parametrize("engine", ["auto", "laplace"])
@pytest.mark.parametrize("statement", GAUSSIAN)
def test_the_posterior_is_the_closed_form(statement, engine):
    a, share, b = GAUSSIAN[statement]
    with patch("foppl.compiler.frontend.roll.unroll", side_effect=AssertionError):
        graph = compiled(statement)
        assert "sample" in [array.kind for array in arrays_of(graph)]
        z = foppl.infer(graph, engine, seed=1)["z"].reshape(-1, ROWS)
    a, b = np.c_[np.ones(ROWS), a], np.c_[np.full(ROWS, share), b]
    covariance = np.linalg.inv(np.eye(ROWS + 1) + a.T @ a)
    sds = np.sqrt(np.diag(b @ covariance @ b.T))
    assert abs((z.mean(axis=0) - b @ covariance @ a.T @ YS) / sds).max() < 0.12
    assert z.std(axis=0) == pytest.approx(sds, rel=0.1)


@pytest.mark.parametrize("statement", GAUSSIAN)
def test_what_follows_a_fit_takes_the_rows(statement, tmp_path):
    graph = compiled(statement)
    with rolling_from(1000):
        plain = compiled(statement)
    state = {"m": 0.3, "z": np.linspace(-1, 1, ROWS)}
    assert foppl.log_prob(graph, state) == pytest.approx(foppl.log_prob(plain, state))
    density = foppl.log_density(graph)
    assert density(density.unconstrain(state)) == pytest.approx(foppl.log_prob(plain, state))
    for site in "z", next(reversed(plain.sites)):
        expected = plain.sites[site].log_prob(state)
        assert graph.sites[site].log_prob(state) == pytest.approx(expected)
    posterior = foppl.infer(graph, seed=1, draws=200, init={"z[5]": 1.0})
    foppl.save(posterior, tmp_path / "fit.nc")
    assert np.array_equal(foppl.load_posterior(tmp_path / "fit.nc")["z"], posterior["z"])
    a, _, b = GAUSSIAN[statement]
    z, again = posterior["z"], foppl.simulate(graph, posterior=posterior, seed=1)
    means = z @ (a @ np.linalg.inv(b)).T + (
        0 if GAUSSIAN[statement][1] else posterior["m"][..., None]
    )
    noise = again[next(reversed(plain.sites))].mean(axis=(0, 1)) - means.mean(axis=(0, 1))
    assert abs(noise).max() < 0.3


def test_rows_that_nothing_observes_are_drawn_once_each():
    source = source_of("(loop 24 (exp m) unseen)", "(do (observe (normal m 9) ys) {:end made})")
    graph = foppl.compile(source, DATA)
    assert arrays_of(graph)
    posterior = foppl.infer(graph, seed=1)
    z = posterior["z"].reshape(-1, ROWS)
    assert "`z` drawn after" in posterior.reason
    assert np.array_equal(posterior["end"].ravel(), z[:, -1])
    assert (
        stats.kstest((z[:, 1:] / z[:, :-1]).ravel(), stats.gamma(4, scale=1 / 4).cdf).pvalue > 1e-3
    )


def test_returned_labels_are_those_of_the_fit():
    rows = "(foreach [y ys] (let [z (sample (flip 0.3))] (observe (normal (* z m) 1) y) z))"
    source = f"(let [m (sample (normal 2 0.001))] (let [all {rows}] {{:z all :on (sum all)}}))"
    graph = foppl.compile(source, DATA)
    assert len(arrays_of(graph)) == 2
    posterior = foppl.infer(graph, seed=1)
    on, off = 0.3 * stats.norm.pdf(YS, 2), 0.7 * stats.norm.pdf(YS)
    assert posterior["z"].mean(axis=(0, 1)) == pytest.approx(on / (on + off), abs=0.04)
    assert np.array_equal(posterior["on"], posterior["z"].sum(axis=-1))


@pytest.mark.parametrize(
    "made", ["(+ m (* s z))", "(* s (get z gs))", "(get (+ m (* s z)) gs)", "(cumsum (* s z))"]
)
def test_an_array_that_is_non_centred_by_hand_is_seen(made):
    source = f"""(let [m (sample (normal 0 1)) s (sample (half-normal 1))
                       z (foreach [_ ys] (sample (normal 0 1)))]
                   (observe (student-t 4 {made} 1) ys) m)"""
    posterior = foppl.infer(foppl.compile(source, DATA), seed=1, draws=10)
    assert "`z` partially non-centred" in posterior.reason
    assert assert_rolling_agrees(source, DATA | {"gs": np.arange(ROWS) * 5 % ROWS}) == 2


@pytest.mark.parametrize(
    "loop", ["(loop (count ys) m step)", "(foreach [t (range (count ys))] (step t m))"]
)
def test_a_variable_that_each_row_computes_has_its_rows(loop):
    source = f"""(defn step [t before]
                   (let [h (+ (* 0.9 before) (* 0.3 (sample (normal 0 1))))]
                     (observe (normal (cdf (normal 0 1) before) (exp h)) (get ys t)) h))
                 (let [m (sample (normal 0 1))] {loop} m)"""
    assert assert_rolling_agrees(source, DATA) == 2
    assert len(foppl.compile(source, DATA).rolled.variables) == ROWS


def test_the_levels_of_a_category_label_an_array():
    source = """(let [u (foreach [_ (levels town)] (sample (normal 0 1)))]
                  (observe (normal (get (* 2 u) (codes town)) 1) ys) u)"""
    data = {"ys": YS, "town": np.array(list("abcdefghijkl") * 2)}
    assert assert_rolling_agrees(source, data) == 2
    assert foppl.compile(source, data).rolled.site_labels["u"] == [list("abcdefghijkl")]


@pytest.mark.parametrize("use", ["(observe (dirac (sum z)) 0)", "(observe (normal (sd z) 1) 0)"])
def test_latents_that_are_needed_singly_leave_the_evidence_rolled(use):
    graph = compiled(
        f"(let [z (foreach [_ ys] (sample (normal m 1)))] {use} (observe (normal m 1) ys))"
    )
    assert [array.kind for array in arrays_of(graph)] == ["observe"]


@pytest.mark.parametrize(
    ("step", "start", "moves"),
    [
        ("(flip 0.3)", "nil", [[0.7, 0.3], [0.7, 0.3]]),
        ("(flip (if before 0.8 0.3))", "(sample (flip 0))", [[0.7, 0.3], [0.2, 0.8]]),
    ],
)
def test_likelihood_weighting_draws_the_labels_of_an_array(step, start, moves):
    source = f"""(defn step [t before]
                   (let [z (sample {step})] (observe (normal z 4) (get ys t)) z))
                 (loop (count ys) {start} step) 0"""
    graph = foppl.compile(source, DATA)
    with patch("foppl.compiler.frontend.roll.RollingEvaluator", side_effect=AssertionError):
        fit = foppl.infer(graph, "lw", seed=1)
    assert len(arrays_of(graph)) == 2
    forward = np.array([1.0, 0.0])
    for y in YS:
        forward = forward @ moves * stats.norm.pdf(y, [0, 1], 4)
    assert fit.log_evidence == pytest.approx(np.log(forward.sum()), abs=0.01)
    assert fit["z[23]"].mean() == pytest.approx(forward[1] / forward.sum(), abs=0.01)


MIXTURE = """(let [m (sample (normal 1 0.3))]
               (foreach [y ys] (let [z (sample (flip 0.3))] (observe (normal (* z m) 2) y)))
               m)"""


def test_the_log_likelihood_of_a_mixture_needs_no_single_rows():
    with patch("foppl.compiler.frontend.roll.unroll", side_effect=AssertionError):
        graph = foppl.compile(MIXTURE, DATA)
        with patch("foppl.compiler.frontend.roll.RollingEvaluator", side_effect=AssertionError):
            fit = foppl.infer(graph, seed=1, draws=20)
            [(_, _, found)] = log_likelihood(fit, graph)
    on = stats.norm.pdf(YS, fit["m"][..., None], 2)
    assert found == pytest.approx(np.log(0.3 * on + 0.7 * stats.norm.pdf(YS, 0, 2)))
