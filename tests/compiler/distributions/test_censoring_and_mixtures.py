"""`censored` and `mixture`, against scipy.stats and exact posteriors."""

import math

import numpy as np
import pytest
from graph_checks import assert_flat_round_trip
from number_checks import assert_drawn_from, assert_gradient, assert_values, both_draws
from scipy import integrate, special, stats

import foppl
from foppl import dist

INF = math.inf


def censored_normal(mean, sd, lo, hi, x):
    own = stats.norm(mean, sd)
    return np.select([x == lo, x == hi], [own.logcdf(x), own.logsf(x)], own.logpdf(x))


def censored_weibull(shape, scale, hi, x):
    own = stats.weibull_min(shape, 0, scale)
    return np.where(x == hi, own.logsf(x), own.logpdf(x))


def censored_poisson(rate, x):
    own = stats.poisson(rate)
    return np.select([x == 1, x == 4], [own.logcdf(1), own.logsf(3)], own.logpmf(x))


def two_normals(a, b, mean, sd, x):
    return np.log((a * stats.norm.pdf(x) + b * stats.norm.pdf(x, mean, sd)) / (a + b))


def hurdle(p, mu, x):
    return np.where(x == 0, np.log(p), np.log1p(-p) + stats.lognorm.logpdf(x, 1, 0, np.exp(mu)))


def spike_and_slab(p, sd, x):
    return np.where(x == 0, np.log(p), np.log1p(-p) + stats.norm.logpdf(x, 0, sd))


def two_planes(p, m, x, y):
    one, other = (
        stats.norm.pdf(x, m) * stats.norm.pdf(y),
        stats.norm.pdf(x) * stats.norm.pdf(y, 0, 2),
    )
    return np.log(p * one + (1 - p) * other)


# A distribution and its value, the log density, rows for its holes, and the smooth columns.
DENSITIES = [
    (
        "(censored (normal {} {}) {} {}) {}",
        censored_normal,
        [(1, 2, 0, 3, x) for x in (0, 1.5, 3)] + [(0, 1, -40, 50, -40), (0, 1, -INF, 50, 50)],
        [0, 1],
    ),
    (
        "(censored (weibull {} {}) 0 {}) {}",
        censored_weibull,
        [(1.5, 2, 3, 3), (0.5, 2, 3, 1), (2, 1, INF, 9), (2, 1, 30, 30)],
        [0, 1],
    ),
    ("(censored (poisson {}) 1 4) {}", censored_poisson, [(2.5, k) for k in (1, 2, 3, 4)], [0]),
    (
        "(mixture [{} {}] [(normal 0 1) (normal {} {})]) {}",
        two_normals,
        [(1, 1, 3, 2, 0.5), (0.01, 7, -1, 0.1, 4)],
        [0, 1, 2, 3, 4],
    ),
    (
        "(mixture [{0} (- 1 {0})] [(dirac 0) (poisson {1})]) {2}",
        lambda p, rate, k: np.log(p * (k == 0) + (1 - p) * stats.poisson.pmf(k, rate)),
        [(0.3, 2, 0), (0.3, 2, 5)],
        [0, 1],
    ),
    (
        "(mixture [{0} (- 1 {0})] [(dirac 0) (log-normal {1} 1)]) {2}",
        hurdle,
        [(0.3, 2, 0), (0.3, 2, 5)],
        [0, 1],
    ),
    (
        "(mixture [{0} (- 1 {0})] [(dirac 0) (normal 0 {1})]) {2}",
        spike_and_slab,
        [(0.3, 0.01, 0), (0.3, 2, 5)],
        [0, 1],
    ),
    (
        "(mixture [{0} (- 1 {0})] (mvn [[{1} 0] [0 0]] [[[1 0] [0 1]] [[1 0] [0 4]]])) [{2} {3}]",
        two_planes,
        [(0.3, 2, 1, -1), (0.9, -1, 0.5, 4)],
        [0, 1, 2, 3],
    ),
    (
        "(censored (mixture [{0} (- 1 {0})] (normal [0 {1}] [1 2])) -1 3) {2}",
        lambda p, mean, x: np.logaddexp(
            np.log(p) + censored_normal(0, 1, -1, 3, x),
            np.log1p(-p) + censored_normal(mean, 2, -1, 3, x),
        ),
        [(0.3, 2, x) for x in (-1, 0.5, 3)],
        [0, 1],
    ),
    (
        "(censored (mixture [{0} (- 1 {0})] [(dirac 0) (poisson {1})]) 1 4) {2}",
        lambda p, rate, k: np.log(p * (k == 1) + (1 - p) * np.exp(censored_poisson(rate, k))),
        [(0.3, 2, k) for k in (1, 2, 4)],
        [0, 1],
    ),
]


@pytest.mark.parametrize(("template", "oracle", "rows", "smooth"), DENSITIES)
def test_density_and_gradient(template, oracle, rows, smooth):
    form = f"(log-prob {template})"
    assert_values(form, rows, oracle(*np.array(rows, float).T), atol=1e-12)
    assert_gradient(form, rows, smooth, oracle)


@pytest.mark.parametrize(
    ("form", "tail"), [("(cdf D {})", "logcdf"), ("(- 1 (cdf D {}))", "logsf")]
)
def test_the_cdf_of_a_mixture_far_into_both_tails(form, tail):
    def oracle(weight, mean, x):
        first, second = (getattr(d, tail)(x) for d in (stats.norm(), stats.norm(mean, 2)))
        return np.logaddexp(np.log(weight) + first, second) - np.log1p(weight)

    template = f"(log {form})".replace("D", "(mixture [{} 1] (normal [0 {}] [1 2]))")
    rows = [(3, 4, x) for x in (-200, -1, 2, 200)]
    assert_values(template, rows, oracle(*np.array(rows, float).T), atol=1e-15)
    assert_gradient(template, rows[1:3], [0, 1, 2], oracle)


def test_the_cdf_of_a_mixture_includes_its_points():
    xs = np.array([-1, 0, 0.5, 2, INF])
    expected = 0.25 * (xs >= 0) + 0.75 * stats.poisson.cdf(xs, 2)
    assert_values("(cdf (mixture [1 3] [(dirac 0) (poisson 2)]) {})", xs[:, None], expected)


@pytest.mark.parametrize("rows", [30, 12_000])
def test_censored_zero_inflated_counts_with_a_limit_for_each_row(rows):
    limit = np.arange(rows) % 4 + 1.0
    y = np.minimum(np.arange(rows) % 7, limit)
    source = """(let [p (sample (uniform 0 1))]
                  (observe (censored (mixture [p (- 1 p)] [(dirac 0) (poisson 2)]) 0 limit) y))"""
    graph = foppl.compile(source, {"y": y, "limit": limit})
    counted = np.where(y == limit, stats.poisson.sf(y - 1, 2), stats.poisson.pmf(y, 2))
    expected = np.log(0.3 * (y == 0) + 0.7 * counted).sum()
    assert foppl.log_prob(graph, {"p": 0.3}) == pytest.approx(expected)


def test_an_end_with_nothing_beyond_it_censors_nothing():
    assert foppl.run("(log-prob (censored (exponential 2) 0 9) 0)").value == math.log(2)


def test_draws():
    sources = ["(censored (normal 0 1) -0.5 1)", "(mixture [1 3] [(dirac 0) (gamma 2 1)])"]
    for draws in both_draws([*sources, "(mixture [1 3] (normal [0 4] [1 2]))"]):
        clipped, inflated, mixed = draws.T
        masses = [(clipped == -0.5, stats.norm.cdf(-0.5)), (clipped == 1, stats.norm.sf(1))]
        for is_there, p in [*masses, (inflated == 0, 0.25)]:
            assert stats.binomtest(is_there.sum(), len(draws), p).pvalue > 1e-4
        assert_drawn_from(clipped[(clipped > -0.5) & (clipped < 1)], stats.truncnorm(-0.5, 1).cdf)
        assert_drawn_from(inflated[inflated != 0], stats.gamma(2).cdf)
        assert_drawn_from(mixed, lambda x: stats.norm.cdf(x) / 4 + stats.norm.cdf(x, 4, 2) * 3 / 4)


@pytest.mark.parametrize("rows", [30, 12_000])
@pytest.mark.parametrize("end", ["limit", "(where (< time limit) ##Inf time)"])
def test_censored_times_have_the_conjugate_posterior(rows, end):
    random = np.random.default_rng(0)
    limit = random.uniform(1, 3, rows)
    time = np.minimum(random.exponential(2, rows), limit)
    source = f"""(let [rate (sample (gamma 1 1))]
                   (observe (censored (exponential rate) 0 {end}) time) rate)"""
    fit = foppl.infer(foppl.compile(source, {"time": time, "limit": limit}), seed=1)
    exact = stats.gamma(1 + (time < limit).sum(), 0, 1 / (1 + time.sum()))
    assert fit["rate"].mean() == pytest.approx(exact.mean(), abs=0.15 * exact.std())
    assert fit["rate"].std() == pytest.approx(exact.std(), rel=0.1)


@pytest.mark.filterwarnings("ignore:::arviz")
def test_a_censored_row_is_one_observation():
    @foppl.model
    def survival(time):
        rate = foppl.sample("rate", dist.gamma(1, 1))
        foppl.observe("time", dist.censored(dist.exponential(rate), 0, 2), time)

    time = np.minimum(np.random.default_rng(0).exponential(2, 60), 2)
    fit = foppl.infer(graph := survival(time), seed=1)
    rate, replicated = fit["rate"][..., None], foppl.simulate(graph, posterior=fit, seed=1)["time"]
    assert replicated.shape[-1] == 60 and replicated.max() == 2
    assert (replicated == 2).mean() == pytest.approx(np.exp(-2 * rate).mean(), abs=0.01)
    pointwise = fit.to_arviz(log_likelihood=True).log_likelihood["time"]
    np.testing.assert_allclose(pointwise, (time < 2) * np.log(rate) - rate * time)


def test_a_hurdle_over_columns_from_python():
    @foppl.model
    def amounts(x, y):
        p = foppl.math.sigmoid(foppl.sample("a", dist.normal(0, 1)) * x)
        size = dist.log_normal(foppl.sample("b", dist.normal(0, 1)) * x, 1)
        foppl.observe("y", dist.mixture([p, 1 - p], [dist.dirac(0), size]), y)

    x = np.linspace(-2, 2, 300)
    y = np.arange(300) % 3 * 0.7
    expected = (
        hurdle(special.expit(0.4 * x), -0.3 * x, y).sum() + stats.norm.logpdf([0.4, 0.3]).sum()
    )
    assert foppl.log_prob(amounts(x, y), {"a": 0.4, "b": -0.3}) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("prior", "mass", "density"),
    [
        ("(censored (normal 0 1) 0 ##Inf)", 0.5, lambda b: (b > 0) * stats.norm.pdf(b)),
        ("(mixture [1 1] [(dirac 0) (normal 0 2)])", 0.5, lambda b: stats.norm.pdf(b, 0, 2) / 2),
        (
            "(mixture [1 1 2] [(dirac 0) (dirac 0) (gamma 2 1)])",
            0.5,
            lambda b: stats.gamma.pdf(b, 2) / 2,
        ),
    ],
)
def test_a_latent_that_is_sometimes_a_point(prior, mass, density):
    graph = foppl.compile(f"(let [b (sample {prior})] (observe (normal b 0.5) 0.8) (= b 0))")
    at_zero = mass * stats.norm.pdf(0.8, 0, 0.5)
    rest, _ = integrate.quad(lambda b: density(b) * stats.norm.pdf(0.8, b, 0.5), -9, 9, points=[0])
    found = foppl.infer(graph, draws=4000, seed=1).result.mean()
    assert found == pytest.approx(at_zero / (at_zero + rest), abs=0.025)


@pytest.mark.parametrize(
    ("other", "y", "expected"),
    [
        ("(dirac 0)", 0, 1 / 3),
        ("(normal 0 0.01)", 0, 1),
        ("(dirac 1)", 1, 0),
        ("(uniform 0 2)", 1, stats.norm.pdf(1) / (stats.norm.pdf(1) + 0.5)),
    ],
)
def test_its_atoms_are_weighed_against_an_alternative_as_probabilities(other, y, expected):
    source = (
        f"(let [c (sample (flip 0.5))] (observe (if c (censored (normal 0 1) 0 9) {other}) {y}) c)"
    )
    fit = foppl.infer(foppl.compile(source), seed=1)
    assert fit.summary()["c"]["mean"] == pytest.approx(expected, abs=0.02)


def test_exports_read_back():
    assert_flat_round_trip("""
        (let [p (sample (beta 1 1))]
          (observe (mixture [p 1] [(dirac 0) (censored (truncated (normal p 1) 0 9) 1 2)]) [0 1.5])
          (factor (cdf (mixture [p 1] [(dirac 0) (normal 0 1)]) p))
          (when (sample (flip p)) (sample (mixture [p 2] (normal [0 p] 1)))))""")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("(observe (censored (normal 0 1) 0 2) 3)", "cannot give 3: a value must be at most 2"),
        ("(sample (censored (normal 0 1) 2 0))", "no values between 2 and 0"),
        ("(sample (truncated (mixture [1 1] (normal [0 1] 1)) 0 1))", "as a whole"),
        ("(cdf (mixture [1] [(von-mises 0 1)]) 0)", "`von-mises` has none"),
        ("(sample (mixture [1 1] [(normal 0 1)]))", "2 weights and 1 distribution"),
        ("(sample (mixture [1 -1] (normal [0 1] 1)))", "zero or more"),
        ("(sample (mixture [1 1] [(flat) (normal 0 1)]))", "proper"),
        ("(sample (mixture [1 1] [(dirichlet [1]) (normal 0 1)]))", "like values"),
        ("(sample (mixture [1] [(dirac (sample (normal 0 1)))]))", "continuous latent"),
        ("(observe (normal (sample (mixture [1 1] [(poisson 1) (gamma 1 1)])) 1) 0)", "be fitted"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(foppl.FopplError, match=message):
        foppl.infer(foppl.compile(source), seed=1)
