"""The rewrites that only large plates get keep the density and its gradient, by NumPy's account."""

import numpy as np
import pytest
from density_checks import new_task
from scipy import special, stats

import foppl
from foppl.compiler.analysis.model import Arrays, Model
from foppl.compiler.loops.runs import step_in_runs
from foppl.runtime.density.model_density import for_gradients
from foppl.runtime.jit import llvm
from foppl.runtime.log_density import evaluate


@pytest.fixture(autouse=True, params=[4, 8])
def lanes(request, monkeypatch):
    monkeypatch.setattr(llvm, "lanes", lambda: request.param)
    return request.param


def assert_agrees(source, data, likelihood):
    """The latents are standard normal. `likelihood` gives its log and the gradient of that."""
    density = for_gradients(Model(foppl.compile(source, data), arrays=Arrays.ALL), {}, True)
    point = np.random.default_rng(1).normal(0, 0.3, density.width)
    value, gradient = likelihood(point)
    state, value = density.state(new_task()), value + stats.norm.logpdf(point).sum()
    found = evaluate(state, point[None], gradients=True)
    assert found.values[0] == pytest.approx(value, rel=1e-12)
    assert evaluate(state, point[None]).values[0] == pytest.approx(value, rel=1e-12)
    np.testing.assert_allclose(found.gradients[0], gradient - point, rtol=1e-9, atol=1e-9)
    return density.kernel.plan


def has_runs(plan, lanes):
    """Whether some gather of the largest plate is a broadcast or a plain load."""
    [plate] = max(plan.stages, key=lambda stage: stage.steps).plates
    gathers = (column for column in plate.reads() if column.stride is None)
    return any(step_in_runs(column.entries, lanes) is not None for column in gathers)


@pytest.mark.parametrize("people", [131, 2003])
@pytest.mark.parametrize("design", ["complete", "by item", "shuffled", "with gaps"])
def test_crossed_groups_in_any_order(people, design, lanes):
    rng, items = np.random.default_rng(0), 43
    rows = np.arange(people * items)
    order = {
        "complete": rows,
        "by item": rows.reshape(people, items).T.ravel(),
        "shuffled": rng.permutation(rows),
        "with gaps": rows[rng.random(len(rows)) < 0.9],
    }[design]
    person, item = np.divmod(order, items)
    y = rng.integers(2, size=len(order))

    def likelihood(point):
        a, b = point[:people][person], point[people:][item]
        p = special.expit(a * b - b)
        by_a, by_b = np.bincount(person, (y - p) * b), np.bincount(item, (y - p) * (a - 1))
        return stats.bernoulli.logpmf(y, p).sum(), np.concatenate([by_a, by_b])

    source = f"""
    (let [a (sample (repeat {people} (normal 0 1))) b (sample (repeat {items} (normal 0 1)))]
      (observe (flip (sigmoid (- (* (get a person) (get b item)) (get b item)))) y)
      0)"""
    plan = assert_agrees(source, {"person": person, "item": item, "y": y}, likelihood)
    assert has_runs(plan, lanes)


@pytest.mark.parametrize(("rows", "columns"), [(20_005, 19), (61, 1003)])
def test_tall_and_wide_matrices(rows, columns):
    rng = np.random.default_rng(0)
    x, y = rng.normal(0, columns**-0.5, (rows, columns)), rng.poisson(1, rows)

    def likelihood(point):
        rate = np.exp(x @ point)
        return stats.poisson.logpmf(y, rate).sum(), (y - rate) @ x

    source = f"""
    (let [b (sample (repeat {columns} (normal 0 1)))]
      (observe (poisson (exp (mat-mul x b))) y)
      0)"""
    assert_agrees(source, {"x": x, "y": y}, likelihood)


@pytest.mark.parametrize("scale", [1, 2000])
def test_a_softmax_that_a_discrete_normalises_again(scale):
    rng = np.random.default_rng(0)
    x, y = rng.normal(0, scale, (9001, 9)), rng.integers(4, size=9001)

    def likelihood(point):
        logs = special.log_softmax(np.insert(x @ point.reshape(9, 3), 0, 0, axis=1), axis=1)
        residuals = np.eye(4)[y] - np.exp(logs)
        return logs[np.arange(len(y)), y].sum(), (x.T @ residuals[:, 1:]).ravel()

    source = """
    (let [w (foreach 9 [] (sample (repeat 3 (normal 0 1))))]
      (foreach [scores (mat-mul x w), chosen y]
        (observe (discrete (softmax (concat [0] scores))) chosen))
      0)"""
    assert_agrees(source, {"x": x, "y": y}, likelihood)
