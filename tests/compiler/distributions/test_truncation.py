"""`truncated`, and the forms of `cdf` that must keep their digits."""

import math
import pickle

import mpmath as mp
import numpy as np
import pytest
from graph_checks import assert_flat_round_trip
from number_checks import assert_drawn_from, assert_gradient, assert_values, both_draws, native
from scipy import integrate, special, stats

import foppl

INF = math.inf

NORMAL = "(truncated (normal {} {}) {} {})"
NORMAL_ROWS = [
    (0, 1, -1, 2, 0.5),
    (3, 2, 0, INF, 0.4),
    (3, 2, -INF, 1, -4),
    (1, 3, -INF, INF, 2),
    (0, 1, 40, INF, 40.1),
    (0, 1, -41, -40, -40.1),
    (0, 1, 1, 1.01, 1.004),
]


def truncated_normal(mean, sd, lo, hi):
    return stats.truncnorm((lo - mean) / sd, (hi - mean) / sd, mean, sd)


@pytest.mark.parametrize(
    ("form", "method"),
    [("(log-prob D {})", "logpdf"), ("(log (cdf D {}))", "logcdf"), ("(cdf D {})", "cdf")],
)
def test_truncated_normal(form, method):
    def oracle(*row):
        return getattr(truncated_normal(*row[:-1]), method)(row[-1])

    template = form.replace("D", NORMAL)
    assert_values(template, NORMAL_ROWS, oracle(*np.transpose(NORMAL_ROWS)))
    assert_gradient(template, NORMAL_ROWS, [0, 1, 2, 3, 4], oracle)


def test_truncated_gamma_with_ends_outside_its_support():
    def oracle(shape, rate, lo, hi, x):
        gamma = stats.gamma(shape, 0, 1 / rate)
        return gamma.logpdf(x) - np.log(gamma.sf(lo) - gamma.sf(hi))

    rows = [(2, 3, -5, 1, 0.5), (0.4, 1, 0.1, INF, 2), (5, 1, 300, 310, 301), (2, 1, -INF, INF, 1)]
    template = "(log-prob (truncated (gamma {} {}) {} {}) {})"
    assert_values(template, rows, oracle(*np.transpose(rows)))
    assert_gradient(template, rows, [0, 1, 2, 3, 4], oracle)


def test_both_ends_of_a_count_are_included():
    mass = stats.poisson(3).pmf([2, 3, 4]).sum()
    inside = [stats.poisson(3).logpmf(k) - math.log(mass) for k in (2, 4)]
    rows = [(lo, hi, k) for lo, hi in [(2, 4), (1.5, 4.5)] for k in (1, 2, 4, 5)]
    assert_values("(log-prob (truncated (poisson 3) {} {}) {})", rows, [-INF, *inside, -INF] * 2)


def test_zero_truncated_poisson_at_any_rate():
    def oracle(rate, k):
        return stats.poisson.logpmf(k, rate) - np.log(-np.expm1(-rate))

    rows = [(1e-200, 2), (1e-3, 1), (2.5, 4), (900, 850)]
    template = "(log-prob (truncated (poisson {}) 1 ##Inf) {})"
    assert_values(template, rows, oracle(*np.transpose(rows)))
    assert_gradient(template, rows, [0], oracle)


def test_truncating_twice_keeps_the_overlap():
    rows = [(0, 3, 1, 5, 2), (-INF, 3, 1, INF, 2), (1, 3, -INF, INF, 2), (0, 3, 1, 5, 0.5)]
    template = "(log-prob (truncated (truncated (normal 0 1) {} {}) {} {}) {})"
    assert_values(template, rows, stats.truncnorm(1, 3).logpdf([row[-1] for row in rows]))


EMPTY = [
    ("(normal 0 1)", 1, 1),
    ("(normal 0 1)", 2, 1),
    ("(normal 0 1)", "##Inf", "##Inf"),
    ("(gamma 2 1)", -3, 0),
    ("(uniform 0 1)", 1, 2),
    ("(poisson 0)", 1, "##Inf"),
    ("(poisson 3)", 1.2, 1.8),
    ("(discrete [1 0 0 1])", 1, 2),
    ("(truncated (normal 0 1) 0 1)", 2, 3),
]


@pytest.mark.parametrize(("family", "lo", "hi"), EMPTY)
def test_an_interval_without_mass_is_an_invalid_parameter(family, lo, hi):
    with pytest.raises(foppl.FopplError, match="has no probability between"):
        foppl.compile(f"(sample (truncated {family} {lo} {hi}))")
    ends = [float(str(end).strip("#")) for end in (lo, hi)]
    assert np.isnan(native(f"(log-prob (truncated {family} {{}} {{}}) 1)", [ends])).all()


def test_constant_ends_are_checked_beside_random_parameters():
    start = "(let [m (sample (normal 0 1))] (observe (truncated (normal m 1) "
    with pytest.raises(foppl.FopplError, match="no probability between 3 and 2"):
        foppl.compile(start + "3 2) 2.5))")
    with pytest.raises(foppl.FopplError, match="a value must be at least 0"):
        foppl.compile(start + "0 ##Inf) -1))")


def _upper_tail_from(lo, oracle):
    return lambda x: -np.expm1(oracle.logsf(x) - oracle.logsf(lo))


def test_draws_from_far_tails_and_narrow_intervals():
    cases = {
        "(truncated (normal 0 1) 40 ##Inf)": stats.truncnorm(40, INF).cdf,
        "(truncated (normal 0 1) ##-Inf -1000)": stats.truncnorm(-INF, -1000).cdf,
        "(truncated (normal 0 1) 40 40.000001)": stats.uniform(40, 1e-6).cdf,
        "(truncated (normal 0 1) -1e-9 1e-9)": stats.uniform(-1e-9, 2e-9).cdf,
        "(truncated (half-normal 1) 0 1e-30)": stats.uniform(0, 1e-30).cdf,
        "(truncated (exponential 2) 1e4 ##Inf)": stats.expon(1e4, 0.5).cdf,
        "(truncated (gamma 3 1) 500 ##Inf)": _upper_tail_from(500, stats.gamma(3)),
        "(truncated (student-t 3) 1e30 ##Inf)": stats.pareto(3, 0, 1e30).cdf,
        "(truncated (beta 2 3) 0 1e-100)": stats.powerlaw(2, 0, 1e-100).cdf,
    }
    counts = {
        "(truncated (poisson 0.3) 1 ##Inf)": _upper_tail_from(0, stats.poisson(0.3)),
        "(truncated (poisson 20) 100 ##Inf)": _upper_tail_from(99, stats.poisson(20)),
    }
    for draws in both_draws(cases | counts):
        for column, (source, cdf) in zip(draws.T, (cases | counts).items(), strict=True):
            assert_drawn_from(column, cdf, whole=source in counts)


def test_a_truncated_flip_is_still_true_or_false():
    assert foppl.run("(sample (truncated (flip 0.3) 1 1))").value is True


def _log_normal_mass(lo, hi):
    lo, hi = (-hi, -lo) if lo > 0 else (lo, hi)
    with mp.workdps(30):
        return float(mp.log(mp.ncdf(hi) - mp.ncdf(lo)))


_PHI = "(cdf (normal 0 1) {})"


def test_probit_regression_at_forty_sd():
    def oracle(eta, y):
        return special.log_ndtr(np.where(y, eta, -eta))

    rows = [(eta, y) for eta in (-40, -9, 0, 0.3, 9, 40) for y in (0, 1)]
    template = f"(log-prob (flip {_PHI}) {{}})"
    assert_values(template, rows, oracle(*np.transpose(rows)), atol=1e-300)
    assert_gradient(template, rows, [0], oracle)


@pytest.mark.parametrize(
    "template",
    [
        "(log (- F1 F0))",
        "(log-prob (discrete [F0 (- F1 F0) (- 1 F1)]) 1)",
        "(log (- (- 1 F0) (- 1 F1)))",
    ],
)
def test_a_difference_of_cdfs(template):
    rows = [(-41, -40), (40, 41), (8, 9), (-1, 0.5), (-40, 40), (40, INF), (-INF, -40), (3, 40)]
    template = template.replace("F0", _PHI.format("{0}")).replace("F1", _PHI.format("{1}"))
    oracle = np.vectorize(_log_normal_mass)
    assert_values(template, rows, oracle(*np.transpose(rows)), atol=1e-15)
    assert_gradient(template, rows, [0, 1], oracle)


def test_a_difference_in_the_wrong_order_has_no_log():
    assert np.isnan(native(f"(log (- {_PHI} {_PHI}))", [(40, 41), (-41, -40), (0, 1)])).all()


def test_cdfs_fetched_by_a_random_category():
    source = """(let [eta (sample (normal 0 1)) k (sample (discrete [1 1 1]))
                      fs [0 (cdf (normal eta 1) -1) (cdf (normal eta 1) 1) 1]]
                  (factor (log (- (get fs (inc k)) (get fs k)))))"""
    graph, prior = foppl.compile(source), stats.norm.logpdf(-40) - math.log(3)
    for k, ends in enumerate([(-INF, 39), (39, 41), (41, INF)]):
        found = foppl.log_prob(graph, {"eta": -40, "k": k})
        assert found == pytest.approx(prior + _log_normal_mass(*ends), rel=1e-13)


PROGRAMS = [
    "(let [a (sample (uniform 0 1))] (sample (truncated (student-t 3 a 2) (- a 2) ##Inf)))",
    "(let [a (sample (normal 0 1))] (cdf (truncated (truncated (normal 0 1) a 3) -2 4) 1.5))",
    "(let [a (sample (beta 2 2))] (observe (truncated (discrete [a 1 2]) a 2) 2) (cdf (flip a) a))",
    """(let [b (sample (flip 0.5)) d (if b (normal 0 1) (gamma 2 1))]
         (observe (truncated d 1 ##Inf) 2) (cdf d [0 1]))""",
    "(let [x (sample (normal 0 1))] (observe (flip (cdf (normal 0 1) 40)) (> x 0)))",
]


@pytest.mark.parametrize("source", PROGRAMS)
def test_printing_and_pickling(source):
    assert_flat_round_trip(source)
    graph = foppl.compile(source)
    copy = pickle.loads(pickle.dumps(graph))
    point = dict.fromkeys(graph.latent, 1 if "b" in graph.latent else 0.5)
    assert str(copy) == str(graph)
    assert foppl.log_prob(copy, point) == foppl.log_prob(graph, point) > -INF


def test_links_and_labels():
    graph = foppl.compile("""(let [m (sample (truncated (student-t 3 0 2) 0 ##Inf))]
                               (observe (flip (cdf (normal 0 1) m)) true))""")
    links = ["(truncated (student-t 3 0 2) 0 ##Inf)", "(flip (cdf (normal 0 1) m))"]
    assert list(graph.links.values()) == links
    assert "truncated(student-t(3, 0, 2), 0, ∞)" in graph.to_graphviz().source
    assert "flip(cdf(normal(0, 1), m))" in graph.to_graphviz().source


def test_a_guard_is_no_parent_of_a_plainly_valid_truncation():
    source = """(let [m (sample (normal 0 1)) b (sample (flip 0.5))]
                  (if b (let [x (sample (truncated (normal m 1) 0 ##Inf))] x) 0))"""
    assert foppl.compile(source).parents("x") == ["m"]


@pytest.mark.parametrize("engine", ["nuts", "gibbs", "lw"])
def test_a_posterior_with_a_random_end_and_a_censored_value(engine):
    source = """(let [a (sample (uniform 0 1)) x (sample (truncated (exponential 1) (log a) ##Inf))
                      y (sample (truncated (normal 0 1) ##-Inf (log a)))]
                  (factor (log (- 1 (cdf (gamma 2 x) 1))))
                  [x y])"""
    weight = integrate.quad(lambda x: math.exp(-2 * x) * (1 + x), 0, INF)[0]
    x = integrate.quad(lambda x: x * math.exp(-2 * x) * (1 + x), 0, INF)[0] / weight
    y = integrate.quad(lambda a: stats.truncnorm(-INF, math.log(a)).mean(), 0, 1)[0]
    fit = foppl.infer(foppl.compile(source), engine, draws=8000, seed=1, progress=False)
    np.testing.assert_allclose(np.reshape(fit.result, (-1, 2)).mean(axis=0), [x, y], atol=0.04)
