"""Every family against scipy.stats, and against mpmath where doubles give out."""

import math
from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np
import pytest
from number_checks import (
    assert_drawn_from,
    assert_gradient,
    assert_values,
    both_draws,
    evaluated,
    gradient,
    native,
    spell,
)
from scipy import stats

import foppl
from foppl.compiler.distributions import FAMILIES
from foppl.compiler.ir import incomplete_beta, special
from foppl.runtime.jit.library import library

INF, NAN = math.inf, math.nan


class Scalar(NamedTuple):
    oracle: Callable
    settings: list[tuple]
    whole: tuple[int, ...] = ()  # the parameters that have no derivative


def _categorical(*weights):
    """An oracle for five weights, each of which may be a column."""

    class Categorical(stats.rv_discrete):
        def _argcheck(self, *weights):
            return sum(weights) > 0

        def _pmf(self, k, a, b, c, d, e):
            return np.choose(k.astype(int), [a, b, c, d, e]) / (a + b + c + d + e)

    return Categorical(a=0, b=4)(*weights)


def _ordered_logistic(eta, *cutpoints):
    class OrderedLogistic(stats.rv_discrete):
        def _argcheck(self, eta, a, b):
            return a <= b

        def _cdf(self, k, eta, a, b):
            return stats.logistic.cdf(np.choose(np.int64(k), [a, b, a + INF]) - eta)

        def _pmf(self, k, eta, a, b):
            ends = [a - INF, a, b, a + INF]
            lo, hi = (np.choose(np.int64(k) + side, ends) - eta for side in (0, 1))
            return stats.logistic.cdf(hi) - stats.logistic.cdf(lo)

    return OrderedLogistic(a=0, b=2)(eta, *cutpoints)


def _half_t(df, scale):
    class HalfT(stats.rv_continuous):
        def _logpdf(self, x, df):
            return stats.t.logpdf(x, df) + math.log(2)

        def _pdf(self, x, df):
            return 2 * stats.t.pdf(x, df)

        def _cdf(self, x, df):
            return np.where(x < 1, stats.f.cdf(x * x, 1, df), 1 - self._sf(x, df))

        def _sf(self, x, df):
            return 2 * stats.t.sf(x, df)

        def _ppf(self, q, df):
            return np.sqrt(stats.f.ppf(q, 1, df))

    return HalfT(a=0)(df, 0, scale)


PLACES = [(0.0, 1.0), (-3.0, 0.2), (50.0, 30.0)]
SCALES = [(1.0,), (0.03,), (40.0,)]
SHAPES = [(1.0, 1.0), (0.3, 2.0), (7.5, 0.4), (60.0, 3.0)]
CHANCES = [(0.5,), (0.02,), (0.9,)]

SCALARS = {
    "normal": Scalar(stats.norm, PLACES),
    "laplace": Scalar(stats.laplace, PLACES),
    "logistic": Scalar(stats.logistic, PLACES),
    "cauchy": Scalar(stats.cauchy, PLACES),
    "student-t": Scalar(stats.t, [(1.0, 0.0, 1.0), (0.6, -3.0, 0.2), (45.0, 50.0, 30.0)]),
    "half-normal": Scalar(lambda sd: stats.halfnorm(0, sd), SCALES),
    "half-cauchy": Scalar(lambda scale: stats.halfcauchy(0, scale), SCALES),
    "half-student-t": Scalar(_half_t, [(1.0, 1.0), (0.6, 0.2), (45.0, 30.0)]),
    "log-normal": Scalar(lambda mu, sd: stats.lognorm(sd, 0, np.exp(mu)), [*PLACES[:2], (2, 3)]),
    "exponential": Scalar(lambda rate: stats.expon(0, 1 / rate), SCALES),
    "gamma": Scalar(lambda shape, rate: stats.gamma(shape, 0, 1 / rate), SHAPES),
    "inverse-gamma": Scalar(lambda shape, scale: stats.invgamma(shape, 0, scale), SHAPES),
    "chi-squared": Scalar(stats.chi2, [(1.0,), (0.4,), (90.0,)]),
    "weibull": Scalar(lambda shape, scale: stats.weibull_min(shape, 0, scale), SHAPES),
    "gumbel": Scalar(stats.gumbel_r, PLACES),
    "pareto": Scalar(lambda least, shape: stats.lomax(shape, least, least), SHAPES),
    "beta": Scalar(stats.beta, [(1.0, 1.0), (0.3, 2.0), (7.5, 1.4), (60.0, 300.0)]),
    "uniform-continuous": Scalar(lambda lo, hi: stats.uniform(lo, hi - lo), [(0, 1), (-3, 0.2)]),
    "bernoulli": Scalar(stats.bernoulli, CHANCES),
    "flip": Scalar(stats.bernoulli, CHANCES),
    "binomial": Scalar(stats.binom, [(1, 0.5), (12, 0.1), (400, 0.8)], whole=(0,)),
    "poisson": Scalar(stats.poisson, [*SCALES, (700.0,)]),
    "geometric": Scalar(lambda p: stats.geom(p, -1), CHANCES),
    "negative-binomial": Scalar(stats.nbinom, [(1.0, 0.5), (0.3, 0.02), (45.5, 0.7)]),
    "gamma-poisson": Scalar(lambda mean, r: stats.nbinom(r, r / (r + mean)), SHAPES),
    "ordered-logistic": Scalar(_ordered_logistic, [(0.5, -1, 1), (-3, -4, 0.1)]),
    "uniform-discrete": Scalar(stats.randint, [(0, 1), (-3, 4), (10, 900)], whole=(0, 1)),
    "discrete": Scalar(_categorical, [(1, 1, 1, 1, 1), (0.2, 5, 0.01, 2, 3)]),
}

CONTINUOUS_WITHOUT_AN_END_BUT_ZERO = [
    name
    for name, (oracle, settings, _) in SCALARS.items()
    if not FAMILIES[name].discrete and oracle(*settings[0]).support() in [(0, INF), (-INF, INF)]
]


class Vector(NamedTuple):
    template: str
    oracle: Callable
    rows: list[tuple]  # the parameters' numbers, then the value's
    smooth: list[int]
    drawn: str
    margins: list[tuple]  # weights for a sum of the elements, and the distribution of that sum


def _wishart(df, a, b, c, x, y, z):
    return stats.wishart.logpdf([[x, y], [y, z]], df, [[a, b], [b, c]])


# With the families of one number that have no CDF.
VECTORS = {
    "skew-normal": Vector(
        "(log-prob (skew-normal {} {} {}) {})",
        lambda loc, scale, skew, x: stats.skewnorm.logpdf(x, skew, loc, scale),
        [(0, 1, 0, 0.5), (1, 2, 4, 1), (1, 2, 4, -9), (-3, 0.2, -2, -3.1)],
        [0, 1, 2, 3],
        "(skew-normal 1 2 -3)",
        [((1,), stats.skewnorm(-3, 1, 2))],
    ),
    "von-mises": Vector(
        "(log-prob (von-mises {} {}) {})",
        lambda mean, concentration, x: stats.vonmises.logpdf(x, concentration, mean),
        [(0, 1e-3, 1), (3, 4, -3), (1, 19.9, 6), (9, 20.1, 2.5), (-1, 900, -1.1)],
        [0, 1, 2],
        "(von-mises (* 4 pi) 2)",
        [((1,), stats.vonmises(2))],
    ),
    "beta-binomial": Vector(
        "(log-prob (beta-binomial {} {} {}) {})",
        lambda n, a, b, k: stats.betabinom.logpmf(k, n, a, b),
        [(10, 2, 3, 4), (0, 1, 1, 0), (400, 0.3, 60, 400), (7, 50, 0.1, 0)],
        [1, 2],
        "(beta-binomial 12 0.5 2)",
        [((1,), stats.betabinom(12, 0.5, 2))],
    ),
    "multivariate-t": Vector(
        "(log-prob (multivariate-t {0} [{1} 0] [[{2} {3}] [{3} 1]]) [{4} {5}])",
        lambda df, m, a, b, *x: stats.multivariate_t.logpdf(x, [m, 0], [[a, b], [b, 1]], df),
        [(1, 0, 1, 0, 0.5, -1), (45, 3, 4, -1.9, 40, 2)],
        list(range(6)),
        "(multivariate-t 3 [1 -2] [[4 -1] [-1 1]])",
        [((1, 0), stats.t(3, 1, 2)), ((1, 1), stats.t(3, -1, math.sqrt(3)))],
    ),
    "wishart": Vector(
        "(log-prob (wishart {0} [[{1} {2}] [{2} {3}]]) [[{4} {5}] [{5} {6}]])",
        _wishart,
        [(2.5, 1, 0, 1, 2, 0.5, 1), (40, 4, -1.9, 1, 90, 2, 30)],
        list(range(7)),
        "(wishart 2.5 [[4 -1] [-1 1]])",
        [((1, 0, 0, 0), stats.chi2(2.5, 0, 4)), ((1, 1, 1, 1), stats.chi2(2.5, 0, 3))],
    ),
    "dirichlet": Vector(
        "(log-prob (dirichlet [{0} {1} {2}]) [{3} {4} (- 1 {3} {4})])",
        lambda a, b, c, x, y: stats.dirichlet.logpdf([x, y, 1 - x - y], [a, b, c]),
        [(1, 1, 1, 0.2, 0.3), (0.01, 4, 0.5, 1e-9, 0.9), (300, 200, 100, 0.5, 0.3)],
        [0, 1, 2, 3, 4],
        "(dirichlet [0.3 2 5])",
        [((1, 0, 0), stats.beta(0.3, 7)), ((1, 1, 0), stats.beta(2.3, 5))],
    ),
    "multinomial": Vector(
        "(log-prob (multinomial {} [{} {} {}]) [{} {} {}])",
        lambda n, a, b, c, *x: stats.multinomial.logpmf(x, n, np.divide([a, b, c], a + b + c)),
        [(0, 1, 1, 1, 0, 0, 0), (5, 0.2, 3, 1, 0, 4, 1), (900, 1, 2, 6, 90, 210, 600)],
        [1, 2, 3],
        "(multinomial 20 [1 3 4])",
        [((0, 1, 0), stats.binom(20, 3 / 8)), ((0, 1, 1), stats.binom(20, 7 / 8))],
    ),
    "mvn": Vector(
        "(log-prob (mvn [{0} {1}] [[{2} {3}] [{3} {4}]]) [{5} {6}])",
        lambda m, n, a, b, c, *x: stats.multivariate_normal.logpdf(x, [m, n], [[a, b], [b, c]]),
        [(0, 0, 1, 0, 1, 0.5, -1), (3, -2, 4, -1.9, 1, 40, 2), (1, 1, 1e-3, 0.01, 50, 1.1, 9)],
        list(range(7)),
        "(mvn [1 -2] [[4 -1] [-1 1]])",
        [((1, 0), stats.norm(1, 2)), ((1, 1), stats.norm(-1, math.sqrt(3)))],
    ),
    "mvn-cholesky": Vector(
        "(log-prob (mvn-cholesky [{} {}] [[{} 0] [{} {}]]) [{} {}])",
        lambda m, n, a, b, c, *x: stats.multivariate_normal.logpdf(
            x, [m, n], [[a * a, a * b], [a * b, b * b + c * c]]
        ),
        [(0, 0, 1, 0, 1, 0.5, -1), (3, -2, 4, -1.9, 1, 40, 2), (1, 1, 0.03, 0.01, 50, 1.1, 9)],
        list(range(7)),
        "(mvn-cholesky [1 -2] [[2 0] [-1 3]])",
        [((1, 0), stats.norm(1, 2)), ((1, 1), stats.norm(-1, math.sqrt(10)))],
    ),
    "ordered": Vector(
        "(log-prob (ordered (gamma {} {}) 3) [{} {} {}])",
        lambda a, rate, *x: stats.gamma.logpdf(x, a, 0, 1 / rate).sum() + math.log(6),
        [(1, 1, 0.2, 0.5, 3), (7.5, 0.4, 1, 20, 21)],
        list(range(5)),
        "(ordered (uniform 0 1) 7)",
        [(weights, stats.beta(k + 1, 7 - k)) for k, weights in enumerate(np.eye(7))],
    ),
}

# The family, its parameters and a value, and the log density there.
EDGES = {
    "flat": [(-1e300, 0), (INF, -INF)],
    "half-flat": [(0, 0), (1e300, 0), (-1, -INF)],
    "dirac": [(2, 2, 0), (2, 3, -INF), (INF, 1, NAN)],
    "normal": [(0, 1, INF, -INF), (0, 1, -1e200, -INF), (0, 0, 0, NAN), (INF, 1, 0, NAN)],
    "student-t": [(3, 0, 1, -INF, -INF), (0, 0, 1, 0, NAN)],
    "half-normal": [(1, 0, 0.5 * math.log(2 / math.pi)), (1, -1e-300, -INF)],
    "log-normal": [(0, 1, 0, -INF), (0, 1, INF, -INF), (0, -1, 1, NAN)],
    "exponential": [(2, 0, math.log(2)), (2, -1, -INF), (0, 1, NAN)],
    "gamma": [(1, 2, 0, math.log(2)), (2, 2, 0, -INF), (0.5, 2, 0, INF), (2, 2, INF, -INF)],
    "inverse-gamma": [(2, 2, 0, -INF), (2, 2, 5e-324, -INF)],
    "chi-squared": [(2, 0, -math.log(2)), (3, 0, -INF)],
    "weibull": [(1, 2, 0, -math.log(2)), (2, 2, 0, -INF), (0.5, 2, 0, INF)],
    "beta": [(1, 3, 0, math.log(3)), (3, 1, 1, math.log(3)), (2, 2, 1, -INF), (2, 2, 1.5, -INF)],
    "uniform-continuous": [(0, 1, 0, 0), (0, 1, 1, 0), (0, 1, 1.1, -INF), (1, 1, 1, NAN)],
    "pareto": [(2, 3, 2, math.log(1.5)), (2, 3, 1.9, -INF)],
    "gamma-poisson": [(0, 2, 0, 0), (0, 2, 1, -INF), (1, 0, 1, NAN)],
    "ordered-logistic": [(0, 1, 1, 1, -INF), (0, -1, 1, 3, -INF), (0, 1, -1, 0, NAN)],
    "flip": [(0, 0, 0), (0, 1, -INF), (1, 1, 0), (1, 0, -INF), (0.5, 0.5, -INF), (1.1, 1, NAN)],
    "binomial": [(3, 1, 3, 0), (3, 0, 0, 0), (0, 0.5, 0, 0), (3, 1, 2, -INF), (3, 0.5, 4, -INF)],
    "poisson": [(0, 0, 0), (0, 1, -INF), (1, 0.5, -INF), (1, -1, -INF), (-1, 0, NAN)],
    "geometric": [(1, 0, 0), (1, 1, -INF), (0, 1, NAN)],
    "negative-binomial": [(2.5, 1, 0, 0), (2.5, 1, 1, -INF), (0, 0.5, 0, NAN)],
    "uniform-discrete": [(2, 3, 2, 0), (2, 3, 3, -INF), (2, 2, 2, NAN), (0.5, 3, 1, NAN)],
    "discrete": [(0, 2, 0, 0, 0, 1, 0), (0, 2, 0, 0, 0, 0, -INF), (0, 0, 0, 0, 0, 0, NAN)],
}

# Parameters and a value, and the CDF there.
CDF_EDGES = {
    "bernoulli": [(0, 0, 1), (1, 0, 0), (1, 1, 1), (2, 0, NAN)],
    "binomial": [(3, 1, 2, 0), (3, 0, 0, 1), (0, 0.5, 0, 1), (3, 1, 3, 1)],
    "poisson": [(0, 0, 1), (0, -1, 0), (1, 0.9, math.exp(-1))],
    "geometric": [(1, 0, 1)],
    "negative-binomial": [(2.5, 1, 0, 1)],
    "discrete": [(0, 2, 0, 0, 0, x, p) for x, p in [(0, 0), (1, 1), (3, 1)]],
    "normal": [(0, 0, 1, NAN), (0, 1, 1e200, 1), (0, 1, -1e200, 0)],
    "gamma": [(2, 1, 0, 0), (2, 1, 1e300, 1), (-1, 1, 1, NAN)],
    "beta": [(0.5, 0.5, 0, 0), (0.5, 0.5, 1, 1)],
}


def _beta_tails(a, b, x):
    return [mp.betainc(*shapes, 0, end, True) for *shapes, end in [(a, b, x), (b, a, 1 - x)]]


def _gamma_tails(a, z):
    return [mp.gammainc(a, 0, z, regularized=True), mp.gammainc(a, z, regularized=True)]


def _t_tails(df, loc, scale, x):
    outer = mp.betainc(df / 2, 0.5, 0, df / (df + ((x - loc) / scale) ** 2), True) / 2
    return [outer, 1 - outer] if x < loc else [1 - outer, outer]


def _hazard_tails(hazard):
    return [-mp.expm1(-hazard), mp.exp(-hazard)]


FAR_TAILS = {
    "normal": (
        lambda mean, sd, x: [mp.ncdf(x, mean, sd), mp.ncdf(-x, -mean, sd)],
        [(0, 1, x) for x in (-1e8, -40, -20, -8, 0, 1e-9, 8, 20, 40, 1e8)],
    ),
    "half-normal": (
        lambda sd, x: [mp.erf(x / sd / mp.sqrt(2)), mp.erfc(x / sd / mp.sqrt(2))],
        [(2, x) for x in (1e-200, 1e-9, 1.9e-3, 2.1e-3, 80)],
    ),
    "cauchy": (lambda *row: _t_tails(1, *row), [(0, 1, -1e200), (0, 1, 1e20)]),
    "student-t": (
        _t_tails,
        [(3, 0, 1, -1e100), (1e12, 0, 1, 3), (1e4, 0, 1, -40), (1e-3, 0, 1, 9)],
    ),
    "exponential": (lambda rate, x: _hazard_tails(rate * x), [(2, 1e-200), (2, 1e5)]),
    "weibull": (lambda k, s, x: _hazard_tails((x / s) ** k), [(9, 1, 1e-200), (3, 1, 50)]),
    "gamma": (
        lambda a, rate, x: _gamma_tails(a, rate * x),
        [(5, 1, 1e-200), (5, 2, 1e6), (1e-3, 1e-3, 1e-200), (1e-3, 1, 0.5), (2e4, 1, 1e4)],
    ),
    "beta": (_beta_tails, [(500, 3, 1e-5), (3, 500, 0.99), (1e-3, 1e-3, 0.3), (2, 1e12, 3e-12)]),
    "poisson": (lambda rate, k: _gamma_tails(k + 1, rate)[::-1], [(1e-200, 0), (3, 500), (1e5, 9)]),
    "binomial": (
        lambda n, p, k: _beta_tails(k + 1, n - k, p)[::-1],
        [(5e7, 1e-7, 40), (900, 0.99, 1)],
    ),
}

EXTREME_PLACES = [(0, 1e-200), (1e200, 1e190)]
EXTREME_SCALES = [(1e-200,), (1e200,)]
EXTREME_DRAWS = {
    **dict.fromkeys(["normal", "laplace", "logistic", "cauchy", "gumbel"], EXTREME_PLACES),
    **dict.fromkeys(["half-normal", "half-cauchy", "exponential"], EXTREME_SCALES),
    **dict.fromkeys(["bernoulli", "flip"], ((1e-200,), (1 - 1e-15,))),
    "student-t": [(1e12, 0, 1), (0.1, 0, 1e-100)],
    "half-student-t": [(1e12, 1), (0.1, 1e-100)],
    "log-normal": [(-600, 1e-6), (0, 100)],
    "gamma": [(0.02, 1), (1e12, 1), (2, 1e200)],
    "inverse-gamma": [(0.02, 1), (1e12, 1), (2, 1e200)],
    "chi-squared": [(0.04,), (1e12,)],
    "weibull": [(0.03, 1), (1e9, 1e-200)],
    "beta": [(0.02, 5), (1e9, 3e9), (2, 1e15)],
    "uniform-continuous": [(-1e300, 1e300), (1, 1 + 1e-9)],
    "binomial": [(5e7, 0.3), (5e7, 1e-7), (5e7, 1 - 1e-7)],
    "pareto": [(1e-200, 0.1), (1e200, 1e6)],
    "gamma-poisson": [(3, 1e9), (1e4, 0.01)],
    "ordered-logistic": [(1e9, 1e9 - 1, 1e9), (0, -700, 700)],
    "poisson": [(1e12,), (1e-200,)],
    "geometric": [(1e-9,), (1 - 1e-15,)],
    "negative-binomial": [(1e12, 1 - 3e-12), (0.01, 1e-6)],
    "uniform-discrete": [(-(10**12), 10**12), (10**15, 10**15 + 3)],
    "discrete": [(1e-200, 3e-200, 0, 1e-300, 2e-200), (1e300, 1, 1e300, 0, 1e299)],
}

# A vector's distribution, a number that is made from its draw, and that number's distribution.
EXTREME_VECTOR_DRAWS = [
    ("(dirichlet [0.02 1e-100 5])", lambda x: x[0], stats.beta(0.02, 5)),
    ("(dirichlet [1e9 2e9 1e9])", lambda x: x[1], stats.beta(2e9, 2e9)),
    ("(multinomial 5e7 [1e-200 1e-207 1e-300])", lambda x: x[1], stats.binom(5e7, 1 / (1e7 + 1))),
    ("(mvn [0 0] [[1e-200 0.5] [0.5 1e200]])", lambda x: x[1], stats.norm(0, 1e100)),
    ("(mvn-cholesky [0 0] [[1 0] [1 1e-9]])", lambda x: x[1] - x[0], stats.norm(0, 1e-9)),
    ("(ordered (uniform 0 1e-200) 40)", lambda x: 1e200 * x[0], stats.beta(1, 40)),
    ("(lkj-cholesky 2 1e9)", lambda x: (1 + x[2]) / 2, stats.beta(1e9, 1e9)),
    ("(lkj-cholesky 2 0.02)", lambda x: x[3] ** 2, stats.beta(0.02, 0.5)),
]


def template_of(name):
    holes = " ".join(["{}"] * len(SCALARS[name].settings[0])) if name in SCALARS else ""
    holes = {"dirac": "{}", "ordered-logistic": "{} [{} {}]"}.get(name, holes)
    return f"({name} [{holes}])" if name == "discrete" else f"({name} {holes})"


def spelt(name, *setting):
    return template_of(name).format(*map(spell, setting))


def rows_of(name, levels):
    oracle, settings, _ = SCALARS[name]
    return [(*setting, x) for setting in settings for x in oracle(*setting).ppf(levels)]


def oracle_of(name, method):
    if method == "logpdf" and FAMILIES[name].discrete:
        method = "logpmf"
    return lambda *columns: getattr(SCALARS[name].oracle(*columns[:-1]), method)(columns[-1])


def smooth_columns(name):
    _, settings, whole = SCALARS[name]
    count = len(settings[0]) + (not FAMILIES[name].discrete)
    return [column for column in range(count) if column not in whole]


def exactly(function, rows):
    with mp.workdps(400):
        return [function(*map(mp.mpf, row)) for row in rows]


def logs_of(numbers):
    with mp.workdps(400):
        return [float(mp.log(number)) for number in numbers]


FORMS = {
    "logpdf": "(log-prob D {})",
    "logcdf": "(log (cdf D {}))",
    "logsf": "(log (- 1 (cdf D {})))",
}


def form_of(name, method):
    return FORMS[method].replace("D", template_of(name))


def test_every_family_is_in_a_table():
    assert {family.name for family in FAMILIES.values()} <= {*SCALARS, *VECTORS, *EDGES}
    assert {family.name for family in FAMILIES.values() if family.has_cdf} == set(SCALARS)


@pytest.mark.parametrize("name", SCALARS)
def test_density(name):
    rows = rows_of(name, [1e-9, 0.01, 0.3, 0.6, 0.99, 1 - 1e-9])
    expected = oracle_of(name, "logpdf")(*np.transpose(rows))
    assert_values(form_of(name, "logpdf"), rows, expected, atol=1e-12)


@pytest.mark.filterwarnings("ignore:overflow:RuntimeWarning:scipy")
@pytest.mark.parametrize("name", SCALARS)
def test_cdf(name):
    rows = rows_of(name, [1e-9, 0.01, 0.3, 0.5, 0.6, 0.99, 1 - 1e-9])
    rows += [(*rows[0][:-1], x) for x in (-INF, -1e3, 2.5, INF)]
    expected = oracle_of(name, "cdf")(*np.transpose(rows))
    assert_values(f"(cdf {template_of(name)} {{}})", rows, expected)


@pytest.mark.parametrize("method", FORMS)
@pytest.mark.parametrize("name", SCALARS)
def test_gradient(name, method):
    oracle = oracle_of(name, method)
    rows = [row for row in rows_of(name, [0.01, 0.3, 0.6, 0.98]) if np.isfinite(oracle(*row))]
    if columns := smooth_columns(name):
        assert_gradient(form_of(name, method), rows, columns, oracle)


@pytest.mark.parametrize("name", ["normal", "laplace", "logistic", "cauchy", "student-t"])
def test_gradient_of_the_cdf_at_the_centre(name):
    rows = [(*setting, setting[-2]) for setting in SCALARS[name].settings]
    found = gradient(form_of(name, "logcdf"), rows, [len(rows[0]) - 1])[:, 0]
    np.testing.assert_allclose(found, 2 * oracle_of(name, "pdf")(*np.transpose(rows)), rtol=1e-11)


def check_draws(cases):
    for draws in both_draws([spelt(*case) for case in cases]):
        for column, (name, *setting) in zip(draws.T, cases, strict=True):
            assert_drawn_from(column, SCALARS[name].oracle(*setting).cdf, FAMILIES[name].discrete)


@pytest.mark.parametrize("name", SCALARS)
def test_draws(name):
    check_draws([(name, *setting) for setting in SCALARS[name].settings])


@pytest.mark.parametrize("name", SCALARS)
def test_draws_with_extreme_parameters(name):
    check_draws([(name, *setting) for setting in EXTREME_DRAWS[name]])


@pytest.mark.parametrize(("drawn", "part", "margin"), EXTREME_VECTOR_DRAWS)
def test_vector_draws_with_extreme_parameters(drawn, part, margin):
    for draws in both_draws([drawn]):
        assert_drawn_from(part(draws.T), margin.cdf, "multinomial" in drawn)


def test_draws_at_legal_edges():
    certain = {"(flip 0)": 0, "(bernoulli 1)": 1, "(binomial 3 1)": 3, "(binomial 0 0.5)": 0}
    certain |= {"(poisson 0)": 0, "(geometric 1)": 0, "(negative-binomial 2 1)": 0}
    certain |= {"(discrete [0 0 3 0])": 2, "(discrete [1])": 0, "(dirac 4)": 4}
    for draws in both_draws(certain):
        assert (draws == list(certain.values())).all()


@pytest.mark.parametrize("name", SCALARS)
def test_quantile_inverts_the_cdf(name):
    """Through `truncated`, whose draws are made by inversion."""
    oracle, settings, _ = SCALARS[name]
    ends = [oracle(*setting).ppf([0.2, 0.95]) for setting in settings]
    cut = [
        f"(truncated {spelt(name, *s)} {lo} {hi})"
        for s, (lo, hi) in zip(settings, ends, strict=True)
    ]
    whole = FAMILIES[name].discrete
    for draws in both_draws(cut):
        for column, setting, (lo, hi) in zip(draws.T, settings, ends, strict=True):
            cdf = oracle(*setting).cdf
            start, end = cdf(lo - whole), cdf(hi)
            assert lo <= column.min() and column.max() <= hi
            assert_drawn_from(column, lambda x, f=cdf, a=start, b=end: (f(x) - a) / (b - a), whole)


@pytest.mark.parametrize("name", CONTINUOUS_WITHOUT_AN_END_BUT_ZERO)
def test_quantile_far_into_both_tails(name):
    family = FAMILIES[name]
    for setting in SCALARS[name].settings:
        for t in (-90.0, -30.0, -12.1, -11.9, -1.0, 0.0, 2.0, 30.0, 90.0):
            x = family.quantile(t, *setting)
            assert family.tails_at(x, *setting).log_odds == pytest.approx(t, abs=1e-9)


@pytest.mark.parametrize("name", VECTORS)
def test_vector_family(name):
    template, oracle, rows, smooth, drawn, margins = VECTORS[name]
    assert_values(template, rows, [oracle(*row) for row in rows], atol=1e-12)
    assert_gradient(template, rows, smooth, np.vectorize(oracle))
    for draws in both_draws([drawn]):
        for weights, margin in margins:
            assert_drawn_from(draws @ weights, margin.cdf, name in ("multinomial", "beta-binomial"))


@pytest.mark.parametrize("name", EDGES)
def test_density_at_edges(name):
    valid = [row for row in EDGES[name] if not math.isnan(row[-1])]
    form = form_of(name, "logpdf")
    found = evaluated(form, [row[:-1] for row in valid])
    np.testing.assert_allclose(found, [row[-1] for row in valid], rtol=1e-14)
    found = native(form, [row[:-1] for row in EDGES[name]])
    np.testing.assert_allclose(found, [row[-1] for row in EDGES[name]], rtol=1e-14)


@pytest.mark.parametrize("name", CDF_EDGES)
def test_cdf_at_edges(name):
    rows = CDF_EDGES[name]
    found = native(f"(cdf {template_of(name)} {{}})", [row[:-1] for row in rows])
    np.testing.assert_allclose(found, [row[-1] for row in rows], rtol=1e-14)


@pytest.mark.parametrize("name", FAR_TAILS)
def test_far_tails(name):
    tails, rows = FAR_TAILS[name]
    for method, side in zip(
        ("logcdf", "logsf"), zip(*exactly(tails, rows), strict=True), strict=True
    ):
        assert_values(form_of(name, method), rows, logs_of(side), atol=1e-15)


@pytest.mark.parametrize("trials", [5e7, 1e13])
def test_cdf_at_the_centre_of_many_trials(trials):
    """One unit in the last place of p moves the CDF by about 1e-16 √trials."""
    rows = [(trials, 0.3, round(0.3 * trials + z * math.sqrt(trials))) for z in (-2, -0.1, 0, 1)]
    expected = oracle_of("binomial", "cdf")(*np.transpose(rows))
    assert_values("(cdf (binomial {} {}) {})", rows, expected, rtol=1e-14 * math.sqrt(trials))


@pytest.mark.parametrize("function", incomplete_beta.ENTRIES)
def test_loops_end_and_agree_with_native_code_on_any_numbers(function):
    odd = [NAN, -INF, -1.0, 0.0, 5e-324, 1e-200, 0.7, 30.0, 1e18, 1e300, INF]
    fold = getattr(special, function.__name__, special._ratio_slope).fold
    for args in np.random.default_rng(0).choice(odd, (150, function.__code__.co_argcount)):
        folded, compiled = fold(*args), library().call(function.__name__, tuple(args))
        assert math.isnan(folded) or compiled == pytest.approx(folded, rel=1e-9), args


@pytest.mark.parametrize("source", ["(dirac 1)", "(dirichlet [1 1])", "(mvn [0] [[1]])"])
@pytest.mark.parametrize(
    "use", ["(cdf {} 1)", "(if (sample (flip 0.5)) (sample (truncated {} 0 1)))"]
)
def test_a_family_without_a_cdf_is_refused(source, use):
    with pytest.raises(foppl.FopplError, match=r"needs a family with a CDF, but `.*` has none"):
        foppl.compile(use.format(source))
