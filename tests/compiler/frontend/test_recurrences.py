"""Missing cells in a recurrence, several latents in a row, and a short recurrence in each row."""

from unittest.mock import patch

import numpy as np
import pytest
from axis_checks import arrays_of, assert_rolling_agrees, rolling_from
from scipy import stats

import foppl
from foppl.runtime.pointwise.densities import log_likelihood, log_prior

ROWS, GAPS = 24, [5, 6, 15]
_RNG = np.random.default_rng(1)
YS = _RNG.normal(1, 1, ROWS)
GAPPED = np.where(np.isin(np.arange(ROWS), GAPS), np.nan, YS)
DATA = {"ys": YS, "gs": GAPPED, "ks": np.floor(abs(GAPPED)), "table": YS.reshape(-1, 2)}
DATA["seen"] = _RNG.integers(2, size=(12, 6))
SERIES, CHAIN = "(loop 24 m step m s)", "(loop 24 (sample (flip 0.5)) step m s)"
# The body of `step`, and what runs it.
MODELS = {
    "autoregression": ("(observe (normal (* 0.5 m x) s) (get ys t))", SERIES),
    "with gaps": ("(observe (normal (* 0.5 m x) s) (get gs t))", SERIES),
    "GARCH": ("(let [y (observe (normal m (exp x)) (get gs t))] (* s (tanh (* y y))))", SERIES),
    "walk": (
        "(let [z (sample (normal x s))] (observe (student-t 4 z 1) (get gs t)) z)",
        SERIES,
    ),
    "skipped gaps": (
        "(let [y (get gs t)] (when (not (nil? y)) (observe (normal x s) y)) (tanh (+ x m)))",
        SERIES,
    ),
    "HMM": (
        "(let [z (sample (flip (if x 0.8 0.3)))] (observe (normal (* z m) s) (get gs t)) z)",
        CHAIN,
    ),
    "HMM of counts": (
        """(let [z (sample (flip (if x 0.8 0.3)))]
             (observe (poisson (+ z s (exp m))) (get ks t)) z)""",
        CHAIN,
    ),
    "trend": (
        """(let [[level slope] x] (observe (student-t 4 level s) (get ys t))
             [(sample (normal (+ level slope) 1)) (sample (normal slope 1))])""",
        "(observe (normal (loop 24 [m 0] step m s) 9) [0 0])",
    ),
    "intercept and slope": (
        """(let [a (sample (normal m s)) b (sample (normal 0 s))]
             (observe (student-t 4 (+ a (* b t)) 1) x))""",
        "(foreach [t (range 24), y ys] (step t y m s))",
    ),
    "label and number": (
        "(let [z (sample (flip 0.3)) a (sample (normal (* z m) s))] (observe (normal a 1) x))",
        "(foreach [t (range 24), y ys] (step t y m s))",
    ),
    "panel": (
        "(let [[a row] x z (sample (normal a s))] (observe (cauchy z 1) (get row t)) [z row])",
        "(foreach [row table] (loop 2 [m row] step m s))",
    ),
    "capture histories": (
        """(let [[before row] x alive (sample (flip (* before (sigmoid m))))]
             (observe (flip (* alive (/ s (+ 1 s)))) (get row t)) [alive row])""",
        "(foreach [row seen] (loop 6 [1 row] step m s))",
    ),
}


@pytest.fixture(autouse=True)
def _short_rows_are_rolled():
    with rolling_from(8):
        yield


def source_of(step, loop):
    return f"""(defn step [t x m s] {step})
               (let [m (sample (normal 0 1)) s (sample (gamma 9 9))] {loop} [m s])"""


@pytest.mark.parametrize("name", MODELS)
def test_the_arrays_have_the_names_and_density_of_their_rows(name):
    source = source_of(*MODELS[name])
    assert arrays_of(foppl.compile(source, DATA))
    assert assert_rolling_agrees(source, DATA)


@pytest.mark.parametrize(
    "name", ["with gaps", "walk", "HMM of counts", "label and number", "panel"]
)
def test_what_follows_a_fit_finds_each_latent(name):
    graph = foppl.compile(source := source_of(*MODELS[name]), DATA)
    fit = foppl.infer(graph, seed=1, chains=1, warmup=50, draws=5)
    priors, likelihoods = log_prior(fit), log_likelihood(fit, graph)
    with rolling_from(1000):
        plain = foppl.compile(source, DATA)
    assert fit.latent_names == graph.latent == plain.latent
    state = {latent: fit[latent][0, 0] for latent in plain.latent}
    assert foppl.log_prob(graph, state) == pytest.approx(foppl.log_prob(plain, state))
    for site, _, values in priors:
        assert values[0, 0].sum() == pytest.approx(np.sum(plain.sites[site].log_prob(state)))
    for found, expected in zip(likelihoods, log_likelihood(fit, plain), strict=True):
        assert found.values == pytest.approx(expected.values)


@pytest.mark.parametrize("name", ["with gaps", "trend"])
def test_a_condition_reaches_a_scan_whose_latents_come_after_its_observe(name):
    graph = foppl.compile(source := source_of(*MODELS[name]), DATA).condition({"s": 0.7})
    with rolling_from(1000):
        plain = foppl.compile(source, DATA).condition({"s": 0.7})
    state = dict(zip(plain.latent, np.linspace(-1, 1, len(plain.latent)), strict=True))
    assert arrays_of(graph)
    assert foppl.log_prob(graph, state) == pytest.approx(foppl.log_prob(plain, state))


def test_the_missing_cells_of_an_autoregression_have_their_normal_posterior():
    ys = np.append(GAPPED, [np.nan, np.nan])
    source = "(defn step [t y] (observe (normal (* 0.8 y) 1) (get ys t))) (loop 26 0 step) 0"
    with patch("foppl.compiler.frontend.roll.unroll", side_effect=AssertionError):
        fit = foppl.infer(graph := foppl.compile(source, {"ys": ys}), "nuts", seed=1)
    assert [array.rows for array in arrays_of(graph)] == [19, 3]  # the forecast is drawn afterwards
    steps, gaps = np.eye(26) - 0.8 * np.eye(26, k=-1), np.isnan(ys)
    covariance = np.linalg.inv(steps[:, gaps].T @ steps[:, gaps])
    means = -covariance @ steps[:, gaps].T @ steps[:, ~gaps] @ ys[~gaps]
    draws = np.array([fit[f"ys[{row}]"].ravel() for row in np.flatnonzero(gaps)])
    assert draws.mean(axis=1) == pytest.approx(means, abs=0.07)
    assert np.cov(draws) == pytest.approx(covariance, abs=0.12)


def test_a_missing_cell_of_an_hmm_is_drawn_given_its_label():
    source = """(defn step [t before] (let [z (sample (flip (if before 0.6 0.4)))]
                                        (observe (normal (* 2 z) 1) (get gs t)) z))
                (let [m (sample (normal 0 1))] (loop 24 (sample (flip (sigmoid m))) step) m)"""
    fit = foppl.infer(graph := foppl.compile(source, DATA), seed=1)
    assert len(arrays_of(graph)) == 3
    for row in GAPS:
        noise = fit[f"gs[{row}]"] - 2 * fit[f"z[{row}]"]
        assert stats.kstest(noise.ravel(), stats.norm.cdf).pvalue > 1e-3


def test_a_series_with_gaps_is_still_integrated_out():
    step = "(let [z (sample (normal x s))] (observe (normal z 1) (get gs t)) z)"
    source = source_of(step, "(loop 240 m step m s)")
    graph = foppl.compile(source, {"gs": np.tile(GAPPED, 10)})
    assert arrays_of(graph)
    assert "`z` integrated out" in foppl.infer(graph, seed=1, chains=1, draws=5).reason


@pytest.mark.parametrize("use", ["(factor (* m (get gs t)))", "(observe (normal (get gs t) s) 0)"])
def test_computing_with_an_empty_cell_is_refused_at_its_row(use):
    source = source_of(f"(observe (normal x s) (get ys t)) {use} (tanh (+ x m))", SERIES)
    with pytest.raises(foppl.FopplError, match="at index 5"):
        foppl.compile(source, DATA)
