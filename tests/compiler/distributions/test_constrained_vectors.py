"""`wishart`, `zero-sum-normal` and `icar`, and rows of an `mvn` that are partly missing."""

import json

import numpy as np
import pytest
from graph_checks import assert_flat_round_trip
from number_checks import assert_drawn_from, both_draws, spell
from scipy import integrate, linalg, stats

import foppl
from foppl import dist

S = np.array([[2, 1, 0.3], [1, 1.5, -0.4], [0.3, -0.4, 1]])
# A square with a diagonal, a pair and a node alone. One edge is listed from both its ends.
EDGES = np.array([(0, 1), (1, 5), (5, 3), (3, 0), (0, 5), (2, 6), (1, 0)])
ICAR = f"(icar 7 {spell(EDGES[:, 0])} {spell(EDGES[:, 1])})"


def icar_covariance():
    steps = np.eye(7)[EDGES[:-1, 0]] - np.eye(7)[EDGES[:-1, 1]]
    return linalg.pinv(steps.T @ steps)


SINGULAR = {ICAR: icar_covariance(), "(zero-sum-normal 7 2)": 4 * (np.eye(7) - 1 / 7)}


@pytest.mark.parametrize("source", SINGULAR)
def test_density_and_draws_are_those_of_a_singular_normal(source):
    exact = stats.multivariate_normal(cov=SINGULAR[source], allow_singular=True)
    x = SINGULAR[source] @ np.arange(7.0) ** 0.5
    assert foppl.run(f"(log-prob {source} {spell(x)})").value == pytest.approx(exact.logpdf(x))
    assert foppl.run(f"(log-prob {source} {spell(x + 1)})").value == -np.inf
    for draws in both_draws([source]):
        np.testing.assert_allclose(draws.sum(axis=1), 0, atol=1e-12)
        for weights in np.random.default_rng(0).normal(size=(4, 7)):
            sd = np.sqrt(weights @ SINGULAR[source] @ weights)
            assert_drawn_from(draws @ weights, stats.norm(0, sd).cdf)


@pytest.mark.parametrize("source", SINGULAR)
def test_posterior_of_a_singular_normal(source):
    y, prior = np.array([3, -1, 2, 0, 1, 5, -2.0]), SINGULAR[source]
    graph = foppl.compile(f"(let [u (sample {source})] (observe (normal u 1) y) u)", {"y": y})
    draws, gain = (
        foppl.infer(graph, seed=1)["u"].reshape(-1, 7),
        prior @ linalg.inv(prior + np.eye(7)),
    )
    np.testing.assert_allclose(draws.mean(axis=0), gain @ y, atol=0.06)
    np.testing.assert_allclose(np.cov(draws.T), gain, atol=0.07)


def test_the_scale_of_a_zero_sum_normal_has_no_funnel():
    @foppl.model
    def groups(y):
        effects = foppl.sample("u", dist.zero_sum_normal(8, foppl.sample("s", dist.half_normal(1))))
        foppl.observe("y", dist.normal(effects, 2), y)

    y = np.array([1, -1, 2, -2, 0.5, -0.5, 0, 0])

    def weight(s):
        return stats.norm.pdf(s) * (4 + s * s) ** -3.5 * np.exp(-0.5 * (y @ y) / (4 + s * s))

    exact = integrate.quad(lambda s: s * weight(s), 0, 9)[0] / integrate.quad(weight, 0, 9)[0]
    fit = foppl.infer(groups(y), seed=1)
    assert not fit.warnings and fit["s"].mean() == pytest.approx(exact, abs=0.03)


def test_a_wishart_precision_has_the_conjugate_posterior():
    rows = stats.multivariate_normal(cov=S).rvs(6, random_state=0)
    source = """(let [P (sample (wishart 4 S))]
                  (observe (mvn [0 0 0] (mat-solve P (mat-diag [1 1 1]))) Y) P)"""
    draws = foppl.infer(foppl.compile(source, {"S": S, "Y": rows}), seed=1)["P"]
    exact = stats.wishart(10, linalg.inv(linalg.inv(S) + rows.T @ rows))
    np.testing.assert_array_less(
        abs(draws.mean(axis=(0, 1)) - exact.mean()), 0.1 * exact.var() ** 0.5
    )
    np.testing.assert_allclose(draws.var(axis=(0, 1)), exact.var(), rtol=0.2)


@pytest.mark.parametrize(
    ("link", "exact"),
    [
        ("(mvn [m 0 1] S)", stats.multivariate_normal([0.5, 0, 1], S)),
        ("(mvn-cholesky [m 0 1] (mat-cholesky S))", stats.multivariate_normal([0.5, 0, 1], S)),
        ("(multivariate-t 3 [m 0 1] S)", stats.multivariate_t([0.5, 0, 1], S, 3)),
    ],
)
def test_missing_cells_have_the_density_of_their_rows(link, exact, tmp_path):
    source = f"(let [m (sample (normal 0 1))] (observe {link} Y))"
    data = {"S": S, "Y": [[None, 1, None], [1, 2, 3], [0.5, None, -1]]}
    graph = foppl.compile(source, data)
    assert graph.latent == ["m", "Y[0,0]", "Y[0,2]", "Y[2,1]"]
    point = dict(zip(graph.latent, [0.5, -1, 2, 0.3], strict=True))
    expected = stats.norm.logpdf(0.5) + exact.logpdf([[-1, 1, 2], [1, 2, 3], [0.5, 0.3, -1]]).sum()
    (path := tmp_path / "graph.json").write_text(json.dumps(graph.to_dict()))
    for each in (graph, foppl.load(path)):
        assert foppl.log_prob(each, point) == pytest.approx(expected)
    assert "Y.observed" in graph.to_graphviz().source
    run = foppl.run(source, data, seed=1)
    assert list(run.choices) == graph.latent and run.value[2] == [0.5, run.choices["Y[2,1]"], -1]


def test_a_missing_cell_that_is_used_is_fitted():
    source = "(observe (normal (second (observe (mvn [0 0] [[1 0.8] [0.8 1]]) y)) 0.6) 2)"
    draws = foppl.infer(foppl.compile(source, {"y": [1, None]}), seed=1)["y[1]"]
    assert [draws.mean(), draws.std()] == pytest.approx([1.4, 0.6 / 2**0.5], abs=0.03)


def test_exports_read_back():
    assert_flat_round_trip(f"""
        (let [s (sample (gamma 2 1))]
          (observe (zero-sum-normal 2 s) [1 -1])
          (observe {ICAR} [1 -1 2 0 0 0 -2])
          (observe (wishart 3 [[s 0] [0 1]]) [[1 0.5] [0.5 2]])
          (observe (mvn [s 0] [[1 0.5] [0.5 2]]) [nil 1]))""")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("(sample (icar 3 [1 2] [2 3]))", "has no node 3"),
        ("(sample (icar 3 [1 2] [2]))", "as many nodes"),
        ("(sample (icar 3 [1] [1]))", "two different nodes"),
        ("(observe (zero-sum-normal 2 1) [1 1])", "whose sum is zero"),
        ("(sample (wishart 1 [[1 0] [0 1]]))", "df above"),
        ("(observe (wishart 3 [[1 0] [0 1]]) [[1 2] [2 1]])", "positive definite"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(foppl.FopplError, match=message):
        foppl.compile(source)
