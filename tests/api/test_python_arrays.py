"""A Python model's broadcasts are arrays, and mean what they mean one row at a time."""

import numpy as np
import pytest
from axis_checks import arrays_of, assert_graphs_agree, rolling_from
from scipy import stats

import foppl
from foppl import dist

ROWS = 205
_RNG = np.random.default_rng(1)
XS, YS, GS = _RNG.normal(size=ROWS), _RNG.normal(size=ROWS), _RNG.integers(-3, 3, size=ROWS)
TABLE, GAPS = _RNG.normal(size=(ROWS, 3)), np.where(np.arange(ROWS) % 70, YS, np.nan)


def effects(m, s):
    return foppl.sample("u", dist.normal(m, s), shape=ROWS)


def labels():
    return foppl.sample("z", dist.flip(0.3), shape=ROWS)


MEANS = {
    "line": lambda m, s, a: m + s * XS,
    "groups": lambda m, s, a: a[GS] + np.exp(m * XS),
    "product": lambda m, s, a: TABLE @ a,
    "table": lambda m, s, a: np.stack([a, 2 * a]).T[GS, 1],
    "where": lambda m, s, a: foppl.where(XS > -1.2, m, s * XS),
    "effects": lambda m, s, a: effects(m, s),
    "gathered": lambda m, s, a: np.tanh(effects(m, s))[np.arange(ROWS) * 7 % ROWS],
    "reversed": lambda m, s, a: effects(m, s)[::-1],
    "walk": lambda m, s, a: np.cumsum(s * effects(0, 1)),
    "centred": lambda m, s, a: (u := effects(m, s)) - u.mean() + u[3],
    "sum": lambda m, s, a: foppl.sample("v", dist.mvn(a + np.sum(m * XS), np.eye(3)))[0],
    "labels": lambda m, s, a: m * labels(),
}


def model_of(mean, ys):
    @foppl.model
    def model():
        m, s = foppl.sample("m", dist.normal(0, 1)), foppl.sample("s", dist.gamma(9, 9))
        means = mean(m, s, foppl.sample("a", dist.normal(m, 1), shape=3))
        foppl.observe("y", dist.normal(means, s), ys)
        return means if ys is YS else m

    with rolling_from(1000):
        plain = model()
    with rolling_from(8):
        return model(), plain


@pytest.mark.parametrize("name", MEANS)
def test_a_broadcast_has_the_density_and_the_vertices_of_its_rows(name):
    graph, plain = model_of(MEANS[name], YS)
    assert arrays_of(graph) and not arrays_of(plain)
    assert assert_graphs_agree(graph, plain)
    assert list(graph.vertices) == list(plain.vertices) and graph.arcs == plain.arcs
    assert assert_graphs_agree(graph, graph)  # with its own expansion


def test_missing_cells_keep_their_places():
    graph, plain = model_of(MEANS["line"], GAPS)
    assert assert_graphs_agree(graph, plain)
    assert graph.to_dict() == plain.to_dict()


def test_labels_that_are_used_singly_get_their_own_vertices():
    graph, plain = model_of(lambda m, s, a: m * labels().sum(), GAPS)
    assert not arrays_of(graph)
    assert graph.to_dict() == plain.to_dict()


def test_the_function_runs_once():
    runs = []
    graph, _ = model_of(lambda m, s, a: runs.append(1) or effects(m, s), YS)
    assert len(graph.vertices) == 5 + 2 * ROWS and len(runs) == 2  # one for each graph


def test_an_observed_array_is_a_parent():
    @foppl.model
    def model():
        means = foppl.sample("b", dist.normal(0, 1)) * XS
        ys = foppl.observe("y", dist.normal(means, 1), YS)
        foppl.observe("w", dist.normal(means + ys, 1), XS)

    assert arrays_of(graph := model())
    assert graph.parents("w[7]") == ["b", "y[7]"]


@pytest.mark.parametrize("rows", [3, ROWS])
def test_a_function_that_changes_its_argument_is_called_again_on_the_original(rows):
    @foppl.model
    def doubling(x, y):
        x *= 2
        foppl.observe("y", dist.normal(foppl.sample("b", dist.normal(0, 1)) * x, 1), y)

    graph = doubling(XS[:rows].copy(), YS[:rows])
    wanted = stats.norm.logpdf(1) + stats.norm.logpdf(YS[:rows], 2 * XS[:rows]).sum()
    for same in (graph.with_data({"y": YS[:rows]}), graph.with_data({"y": YS[:rows]}), graph):
        assert foppl.log_prob(same, {"b": 1}) == pytest.approx(wanted)


def test_a_call_keeps_no_second_copy_of_its_data():
    @foppl.model
    def level(y):
        foppl.observe("y", dist.normal(foppl.sample("m", dist.normal(0, 1)), 1), y)

    graph = level(YS)
    kept = graph.data["y"].items.entries
    assert np.shares_memory(graph.call._arguments["y"], kept)
    assert not any(np.shares_memory(x, kept) for x in (YS, graph.call.arguments["y"]))
