"""Large plates run in chunks: for many points at once, and on idle cores, with the same bits."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from density_checks import new_task
from scipy import special, stats

import foppl
from foppl.compiler.analysis.model import Arrays, Model
from foppl.runtime import driver
from foppl.runtime.density.model_density import for_gradients
from foppl.runtime.log_density import evaluate

GROUPS = 30
# It gathers, reads shared slots, has work before and after the chunks, and has two large plates.
SOURCE = f"""
(let [a (sample (repeat {GROUPS} (normal 0 1)))
      b (sample (normal 0 1))
      c (sample (normal 0 1))]
  (observe (flip (sigmoid (+ (get a group) (* (exp b) x)))) y)
  (observe (poisson (exp (* b c w))) n)
  [b c])"""


def simulated(rows):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=rows), rng.normal(size=rows // 3)
    group, y = rng.integers(GROUPS, size=rows), rng.random(rows) < special.expit(x)
    return {"group": group, "x": x, "y": y.astype(int), "w": w, "n": rng.poisson(1, len(w))}


def density_of(data, with_value=True):
    density = for_gradients(Model(foppl.compile(SOURCE, data), arrays=Arrays.ALL), {}, with_value)
    assert len(density.kernel.plan.chunks.stages) == 2
    return density


def by_numpy(point, group, x, y, w, n):
    a, b, c = point[:GROUPS], *point[GROUPS:]
    p, rate = special.expit(a[group] + np.exp(b) * x), np.exp(b * c * w)
    value = stats.bernoulli.logpmf(y, p).sum() + stats.poisson.logpmf(n, rate).sum()
    by_b, by_c = np.exp(b) * (y - p) @ x + c * (n - rate) @ w, b * (n - rate) @ w
    gradient = np.array([*np.bincount(group, y - p), by_b, by_c])
    return value + stats.norm.logpdf(point).sum(), gradient - point


@pytest.mark.parametrize("rows", [49_152, 100_003])
def test_chunks_add_up_to_the_density_and_its_gradient(rows):
    data, points = simulated(rows), np.random.default_rng(1).normal(0, 0.5, (3, GROUPS + 2))
    state = density_of(data).state(new_task())
    values, gradients = zip(*(by_numpy(point, **data) for point in points), strict=True)
    found = evaluate(state, points, gradients=True)
    np.testing.assert_allclose(found.values, values, rtol=1e-12)
    np.testing.assert_allclose(found.gradients, gradients, rtol=1e-9)
    np.testing.assert_allclose(evaluate(state, points).values, values, rtol=1e-12)


@pytest.mark.parametrize("with_value", [True, False])
@pytest.mark.parametrize("gradients", [True, False])
def test_a_block_of_points_has_the_bits_of_single_evaluations(with_value, gradients):
    state = density_of(simulated(100_003), with_value).state(new_task())
    points = np.random.default_rng(1).normal(0, 0.5, (2 * state.joint.points + 3, GROUPS + 2))
    points[4, -2] = np.nan
    block = evaluate(state, points, gradients)
    assert state.joint.points > 1
    assert block.values[4] == -np.inf
    np.testing.assert_array_equal(state.x[: state.width], points[-1])
    singles = zip(*(evaluate(state, point[None], gradients) for point in points), strict=True)
    np.testing.assert_equal(tuple(block), tuple(map(np.concatenate, singles)))


def helper_threads():
    return [thread for thread in threading.enumerate() if thread.name == "foppl-helper"]


@pytest.fixture
def most_helpers(monkeypatch):
    """Pretends to have eight cores. Gives a list that ends with the most helpers seen at once."""
    seen = [0]
    monkeypatch.setattr(driver, "cores", lambda: 8)
    monkeypatch.setattr(driver, "_POLL_SECONDS", 0.002)
    monkeypatch.setattr(
        driver.Driver, "_show_progress", lambda _: seen.append(max(seen[-1], len(helper_threads())))
    )
    return seen


def draws(jobs, chains=2):
    graph = foppl.compile(SOURCE, simulated(100_003))
    options = {"warmup": 10, "draws": 10, "max_depth": 3, "chains": chains, "jobs": jobs}
    return foppl.infer(graph, "nuts", seed=1, **options).result


def test_the_draws_do_not_depend_on_the_helpers(most_helpers):
    alone = draws(jobs=1)
    assert most_helpers[-1] == 0
    with ThreadPoolExecutor(2) as pool:
        for helped in pool.map(draws, [2, 8]):
            np.testing.assert_array_equal(helped, alone)
    assert most_helpers[-1] > 1
    assert not helper_threads()


def test_a_small_model_starts_no_helper(most_helpers):
    foppl.infer(foppl.compile(SOURCE, simulated(300)), "nuts", jobs=8, chains=1, seed=1)
    assert len(most_helpers) > 1
    assert most_helpers[-1] == 0


def test_ctrl_c_ends_the_helpers(most_helpers, monkeypatch):
    def interrupt(watched):
        if helper_threads() and any(task.control.done for task in watched._shown[0]):
            raise KeyboardInterrupt

    monkeypatch.setattr(driver.Driver, "_show_progress", interrupt)
    with pytest.raises(KeyboardInterrupt):
        foppl.infer(foppl.compile(SOURCE, simulated(100_003)), "nuts", jobs=3, chains=1)
    assert not helper_threads()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="it cannot fork")
def test_a_process_that_forks_after_a_fit_can_fit_again(most_helpers):
    here = draws(jobs=2, chains=1)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(draws, (2, 1)).get(60), here)
