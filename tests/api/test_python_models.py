"""Models as Python functions, against their FOPPL twins and against NumPy."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from graph_checks import assert_same_graph, result_at
from monte_carlo import Moments, assert_moments, chance
from scipy import special, stats

import foppl
from foppl import dist
from foppl.runtime.engines import ENGINES


@foppl.model
def line(x, y):
    slope = foppl.sample("slope", dist.normal(0, 2))
    foppl.observe("y", dist.normal(mean=x * slope, sd=1), y)
    return slope


@foppl.model
def chain(y):
    z = foppl.sample("z[0]", dist.flip(0.5))
    for t, value in enumerate(y):
        z = foppl.sample(f"z[{t + 1}]", dist.flip(foppl.where(z, 0.9, 0.2)))
        foppl.observe(f"y[{t}]", foppl.where(z, dist.normal(1, 1), dist.laplace(0, 1)), value)
    return {"last": z}


@pytest.mark.parametrize("column", [list, np.array, pd.Series])
def test_it_builds_the_graph_of_its_foppl_twin(column):
    data = {"x": column([1, 2, 3]), "y": column([1.5, math.nan, 2.5])}
    twin = foppl.compile(
        """(let [slope (sample (normal 0 2))]
             (foreach [x x y y] (observe (normal (* x slope) 1) y)) slope)""",
        data,
    )
    graph = line(**data)
    assert_same_graph(twin, graph)
    assert (graph.links, graph.observed) == (twin.links, twin.observed)
    assert graph.to_graphviz().source == twin.to_graphviz().source
    assert str(pickle.loads(pickle.dumps(graph))) == str(graph)
    assert graph.result_span.text.startswith("@foppl.model\ndef line(")


@pytest.mark.parametrize("engine", sorted(ENGINES.keys() - {"exact"}))
def test_each_engine_fits_it(engine):
    graph = pickle.loads(pickle.dumps(line([1, 2], [1.5, 2.5])))
    posterior = foppl.infer(graph, engine, draws=1000, seed=1, jobs=1)
    assert_moments(posterior, {"slope": Moments(6.5 / 5.25, 5.25**-0.5)})


@pytest.mark.parametrize("engine", ["exact", "trace-lw"])
def test_rows_named_in_a_loop(engine):
    graph = chain([0.3])
    assert list(graph.vertices) == ["z[0]", "z[1]", "y[0]"]
    on, off = 0.55 * stats.norm.pdf(0.3, 1), 0.45 * stats.laplace.pdf(0.3)
    posterior = foppl.infer(graph, engine, draws=1500, seed=1)
    assert_moments(posterior, {"last": chance(on / (on + off))})
    assert "subgraph cluster" in chain([1, 2, 3]).to_graphviz().source


def test_submodels_shapes_factors_and_labels():
    @foppl.model
    def effects(count):
        return foppl.sample("effect", dist.normal([0, 1], 1), shape=(count, 2))

    @foppl.model
    def grouped(town):
        effect = effects(len(foppl.math.levels(town)))
        foppl.factor("pull", -effect[foppl.math.codes(town), 1].sum())

    graph = grouped(["york", "bath", "york"])
    assert graph.links["pull"] == "(- (+ effect[1,1] effect[0,1] effect[1,1]))"
    assert graph.links["effect[1,0]"] == "(normal 0 1)"
    assert graph.labels == {"effect": [["bath", "york"], None]}


M = np.array([[2.0, 0.5, 0.1], [0.5, 1.5, 0.3], [0.1, 0.3, 0.9]])
AS_IN_NUMPY = [
    lambda a: (1 + a - 2 * a / 3) ** 2 % 0.7 + 2**a + abs(-a) // 0.4 + 1 / a,
    lambda a: M @ a + a @ M[0] + np.dot(a[0], a[1]) + np.dot(2, a.T),
    lambda a: np.exp(a) + np.log(a) + np.arctan(a) + np.square(a) + np.log2(a) + np.hypot(a, 1),
    lambda a: special.expit(a) + special.gammaln(a) + special.ndtr(a) + np.logaddexp(a, a[0]),
    lambda a: np.where((a > 0.4) & ~(a >= 2) | (a == 0.1), a, -1) + ((a < 1) ^ (M != 0.5)),
    lambda a: [a[-1, 0], *a[1:, ::2].ravel(), *a[[0, 2], [1, 1]], *a[M > 1], *a[np.int64(1)]],
    lambda a: a[0][:, None] * a[..., 1],
    lambda a: [a.sum(), a.mean(), a.prod(), a.min(), np.max(a), a.std(), np.var(a, ddof=1)],
    lambda a: a[:2].sum(0) + a[:2].max(axis=1, keepdims=True) + np.cumsum(a[1:], 0) + a.var(1),
    lambda a: np.concatenate([a.cumsum(), np.diff(a[0]), np.stack([a[0], M[1]]).reshape(-1)]),
    lambda a: np.diag(a[0]) @ np.linalg.cholesky(a) + np.linalg.inv(a) + np.outer(a[0], a[1]),
    lambda a: np.linalg.solve(a, M[0]) + np.clip(a, 0.4, None) + np.subtract.outer(a[0], M[1]),
    lambda a: np.exp(np.array([a[0, 0], 2 * a[1, 1]])) + sum(a[0]) + len(a) + a.shape[1],
]


@pytest.mark.parametrize("function", AS_IN_NUMPY)
def test_arrays_follow_numpy(function):
    graph = foppl.model(lambda: function(foppl.sample("a", dist.normal(0, 1), (3, 3))))()
    np.testing.assert_allclose(result_at(graph, *M.flat), np.ravel(function(M)), rtol=1e-12)


def test_a_random_index():
    @foppl.model
    def fetches():
        z = foppl.sample("z", dist.discrete([1, 1, 1]), 2)
        a = foppl.sample("k", dist.normal(0, 1)) * M
        return [a[z[0]], a[z, 1], a[:2, z[1]], a[z[0], 1:], foppl.math.get(M[0], z)]

    expected = np.hstack([M[2], M[[2, 0], 1], M[:2, 0], M[2, 1:], M[0, [2, 0]]])
    np.testing.assert_allclose(result_at(fetches(), 2, 0, 1), expected)


def _add_in_place(x):
    total = np.zeros(2)
    total += x


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda x: 1 if x > 0 else 2, r"cannot branch(?s:.*)foppl\.where"),
        (lambda x: math.exp(x), "has no number"),
        (lambda x: M[x], r"foppl\.math\.get"),
        (lambda x: [1, 2][x], r"foppl\.math\.get"),
        (lambda x: M.copy().__setitem__(0, x), "has no number"),
        (lambda x: x[0], "has no elements"),
        (lambda x: (x * M)[3], "has no index 3"),
        (lambda x: (x * M)[[0.5]], "does not fit"),
        (lambda x: (x * M[0])[x * M[0] > 0], "mask"),
        (lambda x: x * M + [1, 2], "shapes 3×3 and 2"),
        (lambda x: np.isnan(x), "`isnan` does not work"),
        (lambda x: np.linalg.det(x * M), "`np.det` does not work"),
        (lambda x: np.sort(x * M), "cannot branch"),
        (lambda x: dist.normal(0, 1) + x, "must be a number"),
        (lambda x: dist.normal(0, scale=x), r"write foppl.dist.normal\(mean, sd\)"),
        (lambda x: foppl.sample("x", dist.flip(0.5)), "`x` is already used"),
        (lambda x: foppl.sample("x[0]", dist.flip(0.5)), "`x` is already used"),
        (lambda x: foppl.sample("a b", dist.flip(0.5)), "cannot be a name"),
        (lambda x: foppl.sample(dist.flip(0.5), "a"), "a name must come first"),
        (
            lambda x: foppl.sample("a", dist.normal(x, -1)),
            r"positive number(?s:.*)dist.normal\(mean, sd\)",
        ),
        (lambda x: foppl.sample("a", stats.norm()), "FOPPL does not have"),
        (lambda x: foppl.sample("a", dist.normal(M, 1), 2), "cannot fill the shape 2"),
        (lambda x: foppl.sample("a", dist.flip(0.5), 10**9), "5,000,000 vertices"),
        (lambda x: foppl.observe("a", dist.poisson(x), [1, -1]), "cannot give -1"),
    ],
)
def test_a_mistake_is_shown_on_its_python_line(mistake, message):
    with pytest.raises(foppl.FopplError, match=message) as caught:
        foppl.model(lambda: mistake(foppl.sample("x", dist.normal(0, 1))))()
    assert (caught.value.span.source.name, caught.value.line) == (
        __file__,
        mistake.__code__.co_firstlineno,
    )


def test_an_error_marks_the_expression():
    with pytest.raises(foppl.FopplError, match="write a = a \\+ b") as caught:
        foppl.model(lambda: _add_in_place(foppl.sample("x", dist.normal(0, 1))))()
    assert caught.value.span.text == "total += x"
    with pytest.raises(foppl.FopplError, match="row 2 of column `x` is missing"):
        line([1, None], [1, 2])


def test_values_stay_inside_their_model():
    with pytest.raises(foppl.FopplError, match="only inside a model"):
        foppl.sample("x", dist.normal(0, 1))
    kept = []
    foppl.model(lambda: kept.append(foppl.sample("x", dist.normal(0, 1))))()
    with pytest.raises(foppl.FopplError, match="already been built"):
        foppl.model(lambda: kept[0] + 1)()


def test_a_function_with_no_source_still_has_lines():
    scope = {"foppl": foppl}
    exec("def f():\n    return foppl.sample('x', foppl.dist.flat())", scope)
    with pytest.raises(foppl.FopplError, match="improper") as caught:
        foppl.infer(foppl.model(scope["f"])())
    assert caught.value.line == 2


@pytest.mark.parametrize("branches", [False, True])
def test_an_observed_value_is_still_a_parent_after_pickling(branches):
    @foppl.model
    def model():
        a = foppl.observe("a", dist.normal(foppl.sample("m", dist.normal(0, 1)), 1), 2.0)
        return foppl.sample("b", dist.normal((1 if a > 0 else 0) if branches else a, 1))

    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model()))))
    assert copy.parents("b") == ["a"]
    assert str(copy) == str(model())
