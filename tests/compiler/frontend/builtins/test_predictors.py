"""What is worked out from a column: splines, days, quantiles and shared levels."""

import numpy as np
import pytest
from scipy import stats

import foppl

X = np.random.default_rng(0).gamma(2, size=300)


def value(source, **data):
    return foppl.run(source, data).value


def cox_de_boor(knots, i, degree, x):
    if not degree:
        return (knots[i] <= x) & (x < knots[i + 1])

    def ramp(j):
        width = knots[j + degree] - knots[j]
        return (x - knots[j]) / width if width else 0

    lower = [cox_de_boor(knots, j, degree - 1, x) for j in (i, i + 1)]
    return ramp(i) * lower[0] + (1 - ramp(i + 1)) * lower[1]


@pytest.mark.parametrize("x", [X[:20], X])
@pytest.mark.parametrize("n", [4, 9])
def test_a_spline_has_its_knots_at_quantiles(x, n):
    knots = np.pad(np.quantile(x, np.linspace(0, 1, n - 2)), 3, "edge")
    expected = np.transpose([cox_de_boor(knots, i, 3, x) for i in range(n)])
    expected[x.argmax(), -1] = 1
    np.testing.assert_allclose(value(f"(b-spline x {n})", x=x), expected, atol=1e-12)


def test_a_spline_goes_on_straight_beyond_its_reference():
    rows = value("(b-spline [0 -1 -2] 4 [0 1 3])")
    np.testing.assert_allclose(rows, [[1, 0, 0, 0], [2, -1, 0, 0], [3, -2, 0, 0]], atol=1e-12)


def test_ties_leave_no_column_of_a_spline_empty():
    basis = np.array(value("(b-spline x 7)", x=np.maximum(X, 3)))
    assert np.linalg.matrix_rank(basis) == 7


@pytest.mark.parametrize("x", [X[:1], X[:20], X])
def test_quantiles_follow_numpy(x):
    found = value("(concat (quantile x [0 0.1 0.75 1]) [(median x)] (sort x))", x=x)
    np.testing.assert_allclose(found, [*np.quantile(x, [0, 0.1, 0.75, 1, 0.5]), *np.sort(x)])


@pytest.mark.parametrize(
    ("labels", "days"),
    [
        (["1970-01-02", None, "1969-12-31 12:00"], [1, None, -0.5]),
        (["31/01/1970", "01/02/1970"], [30, 31]),
        (["Feb 2, 1970", "2024-03"], [32, 19783]),
        (["1970-01-02T06:00+06:00"], [1]),
    ],
)
def test_days(labels, days):
    assert value("(days day)", day=labels) == days


def test_columns_share_their_levels():
    source = """(let [teams (levels home away) skill (sample (repeat (count teams) (normal 0 1)))
                      [h a] (codes [home away])]
                  (observe (normal (- (get skill h) (get skill a)) 1) [1 2]) 0)"""
    graph = foppl.compile(source, {"home": ["ely", "york"], "away": ["bath", "ely"]})
    assert graph.labels["skill"] == [["bath", "ely", "york"]]
    expected = stats.norm.logpdf([0, 3, 4, 3 - 1, 1 - 2]).sum()
    assert foppl.log_prob(graph, {"skill": [0, 3, 4]}) == pytest.approx(expected)


@pytest.mark.parametrize("x", [X[:3], X])
def test_a_factor_of_a_vector_is_a_factor_for_each_element(x):
    graph = foppl.compile("(let [m (sample (normal 0 1))] (factor (* m x)) m)", {"x": x})
    assert len(graph.vertices) == 1 + len(x)
    assert foppl.log_prob(graph, {"m": 2}) == pytest.approx(stats.norm.logpdf(2) + 2 * x.sum())
    assert foppl.run("(factor [x x])", {"x": x}).log_weight == pytest.approx(2 * x.sum())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('(days ["01/02/2024"])', "could be 2024-02-01 or 2024-01-02"),
        ('(days ["9 Jan"])', "dates with years"),
        ("(days [20240131])", "dates with years"),
        ('(days ["31/01/2024" "01/31/2024"])', "not all written in one way"),
        ("(b-spline [1 2] 3)", "at least 4"),
        ("(b-spline [1 1] 4)", "two different numbers"),
        ("(b-spline [1 nil] 4)", "must be a number"),
        ("(b-spline [1 (sample (normal 0 1))] 4)", "needs constants"),
        ("(quantile [1 2] 50)", "from 0 to 1"),
        ("(median [])", "empty"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(foppl.FopplError, match=message):
        foppl.compile(source)
