"""Latents that the data tell apart badly are non-centred together, and keep their posterior."""

import numpy as np
import pytest
from known_posteriors import midpoints
from monte_carlo import assert_moments, weighted_moments
from scipy import stats
from scipy.special import softmax

import foppl
from foppl.compiler.analysis.model import Model
from foppl.runtime.adaptation import windows
from foppl.runtime.density.joint_centring import JointCentring
from foppl.runtime.density.model_density import for_gradients
from foppl.runtime.driver import Driver
from foppl.runtime.log_density import evaluate
from foppl.runtime.settings import Settings

MODELS = {
    "crossed": """(let [s (sample (half-normal 1)) t (sample (half-normal 1)) c (sample (flat))
                        a (sample (repeat 14 (normal 0 s))) b (sample (repeat 3 (normal 0 t)))]
                    (for [x a w b] (observe (flip (sigmoid (+ c x w))) true)) c)""",
    "by hand, with heavy tails": """(let [s (sample (half-normal 1)) m (sample (normal 0 1))
                        z (sample (repeat 5 (student-t 4 0 1)))]
                    (observe (logistic (+ m (* s z)) 1) [1 2 0 1 4]) s)""",
    "a scale that is itself centred": """(let [t (sample (half-normal 1))
                        s (sample (log-normal 0 t)) a (sample (repeat 4 (normal 1 s)))]
                    (observe (logistic (cumsum a) 1) [1 2 0 1]) s)""",
    "a scale that rounds to zero": """(let [s (sample (half-normal 1))
                        z (sample (repeat 4 (normal 0 1)))]
                    (foreach [x (* (exp (- (* s [1 2 3 9000]))) z)] (observe (logistic x 1) 2))
                    s)""",
    "more predictors than rows": """(let [s (sample (half-normal 1)) sd (sample (half-normal 1))
                        b (sample (repeat 9 (laplace 0 s)))]
                    (foreach [k [1 2 3], y [1 0 2]]
                      (observe (normal (dot b (sin (* k (range 9)))) sd) y)) s)""",
    "summed labels": """(let [s (sample (half-normal 1)) a (sample (repeat 3
                    (normal 0 s)))] (foreach [x a, y [1 0 2]] (observe (logistic (if (sample (flip
                    0.3)) x 0) 1) y)) s)""",
}


@pytest.mark.parametrize("source", MODELS.values(), ids=MODELS)
def test_the_density_changes_by_the_jacobian(source):
    old, task = for_gradients(Model(foppl.compile(source)), {}), Driver(Settings(seed=1)).own
    size, draws = old.coordinates.size, np.zeros((60, old.width))
    draws[:, :size] = task.rng.normal(0, 0.5, (60, size))
    draws = old.recentred(task, draws, draws)
    steps = 1e-6 * np.eye(size, old.width)
    points = np.vstack([draws[0], draws[0] + steps, draws[0] - steps])
    new, moved = JointCentring(old, task, draws).applied(points)
    _, log_determinant = np.linalg.slogdet((moved[1 : size + 1] - moved[size + 1 :]) / 2e-6)
    before, after = (
        evaluate(d.state(task), x[:1]).values for d, x in ((old, points), (new, moved))
    )
    assert before == pytest.approx(after + log_determinant, abs=1e-5)
    results = (
        d.report.evaluate(task, x[:1]).outputs[0, :size] for d, x in ((old, points), (new, moved))
    )
    assert next(results)[:4] == pytest.approx(next(results)[:4])


@pytest.fixture
def always_joint(monkeypatch):
    monkeypatch.setattr(windows, "QUICK_MIXING", np.inf)  # or some seeds do well enough without
    work = iter([1e15, 0.0])  # before the trial, and in it
    monkeypatch.setattr(windows.Windows, "work_to_mix", lambda *_: next(work))


def test_groups_within_a_few_groups_get_their_posterior(always_joint):
    """The noise is as good as normal, but no pass can integrate it out."""
    rng, school = np.random.default_rng(0), np.arange(24)
    y = rng.normal(0, 1, 4)[school // 6] + rng.normal(0, 0.5, 24)
    source = """(let [s (sample (half-cauchy 10)) t (sample (half-normal 1))
                      c (sample (normal 0 100))
                      a (sample (repeat 4 (normal 0 s))) b (sample (repeat 24 (normal 0 t)))]
                  (observe (student-t 1e7 (+ c (get a region) b) 0.01) y)
                  {:log-s (log s) :t t})"""
    posterior = foppl.infer(foppl.compile(source, {"y": y, "region": school // 6}), seed=1)
    assert any("jointly" in line for line in posterior.explanation)
    log_s, t = np.meshgrid(midpoints(-4, 6, 60)[0], midpoints(0.2, 1.3, 40)[0])
    s, same = np.exp(log_s), np.equal.outer(school // 6, school // 6)
    covariances = 1e4 + np.multiply.outer(s**2, same) + np.multiply.outer(t**2 + 1e-4, np.eye(24))
    logs = -(np.linalg.inv(covariances) @ y @ y + np.linalg.slogdet(covariances)[1]) / 2
    masses = softmax(logs + stats.halfcauchy.logpdf(s, scale=10) + log_s + stats.norm.logpdf(t))
    assert posterior.warnings == []
    assert_moments(
        posterior, {"log-s": weighted_moments(log_s, masses), "t": weighted_moments(t, masses)}
    )


def test_a_regression_on_more_predictors_than_rows_gets_its_posterior(always_joint):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 450))
    y = x @ rng.normal(0, 0.05, 450) + rng.normal(0, 1, 20)
    source = """(let [s (sample (log-normal -3 1)) sd (sample (log-normal 0 1))
                      b (sample (repeat 450 (normal 0 s)))]
                  (observe (normal (mat-mul x b) sd) y)
                  {:log-s (log s) :log-sd (log sd) :fitted (dot (first x) b)})"""
    posterior = foppl.infer(foppl.compile(source, {"x": x, "y": y}), engine="nuts", seed=1)
    assert any("jointly" in line for line in posterior.explanation)
    log_s, log_sd = np.meshgrid(midpoints(-9, 0, 90)[0], midpoints(-6, 3, 90)[0])
    squares, axes = np.linalg.eigh(x @ x.T)
    signal, noise = np.exp(2 * log_s)[..., None] * squares, np.exp(2 * log_sd)[..., None]
    logs = stats.norm.logpdf(y @ axes, scale=np.sqrt(signal + noise)).sum(axis=-1)
    masses = softmax(logs + stats.norm.logpdf(log_s, -3) + stats.norm.logpdf(log_sd))
    shares = signal / (signal + noise)
    mean, sd = weighted_moments(shares * (y @ axes) @ axes[0], masses)
    variance = (masses * (shares * noise @ axes[0] ** 2)).sum()
    assert posterior.warnings == []
    assert_moments(
        posterior,
        {
            "log-s": weighted_moments(log_s, masses),
            "log-sd": weighted_moments(log_sd, masses),
            "fitted": (mean, np.sqrt(sd**2 + variance)),
        },
    )
