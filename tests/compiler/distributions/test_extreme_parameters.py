"""Every family at extreme parameters and near the ends of its support, against mpmath."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import mpmath as mp
import numpy as np
import pytest
from number_checks import assert_values, evaluated, gradient, native

from foppl.compiler.distributions import FAMILIES

DIGITS = 400  # enough for terms of 1e100 that cancel, and then for a difference
ROUNDING = 1e-15
HALF = mp.mpf(0.5)


class Extreme(NamedTuple):
    template: str  # its last holes are the value's
    log_density: Callable
    rows: list[tuple]
    fixed: tuple[int, ...] = ()  # the columns that have no derivative


SIZES = [1e-100, 1e-8, 1.5, 1e8, 1e100]
SHAPES = [1e-100, 1e-8, 0.5, 3e4, 1e9, 1e15]
CHANCES = [1e-100, 1e-12, 0.3, 1 - 1e-12]
PLACES = [(m, s, m + z * s) for m, s, z in product([0, -1e6], SIZES, [-1e20, -40, 1e-9, 700])]
SCALED = [(s, z * s) for s, z in product(SIZES, [1e-40, 0.7, 40, 1e20])]
DEGREES = [1e-100, 1e-8, 3e4, 1e15, 1e100]


def around(mean, sd):
    """Far below, in the bulk, and far above."""
    return [mean * 1e-20, mean + sd, mean + 30 * sd, (mean + sd) * 1e20]


def normal(mean, sd, x):
    return -(((x - mean) / sd) ** 2) / 2 - mp.log(sd * mp.sqrt(2 * mp.pi))


def student(df, loc, scale, x):
    kernel = -(df + 1) / 2 * mp.log1p(((x - loc) / scale) ** 2 / df)
    return kernel - log_beta(HALF, df / 2) - mp.log(scale * mp.sqrt(df))


def logistic(loc, scale, x):
    return -2 * mp.log(2 * mp.cosh((x - loc) / scale / 2)) - mp.log(scale)


def log_beta(*shapes):
    return sum(map(mp.loggamma, shapes)) - mp.loggamma(sum(shapes))


def gamma(a, rate, x):
    return a * mp.log(rate * x) - rate * x - mp.loggamma(a) - mp.log(x)


def dirichlet(shapes, shares):
    return sum((a - 1) * mp.log(p) for a, p in zip(shapes, shares, strict=True)) - log_beta(*shapes)


def multinomial(weights, counts):
    pairs = zip(weights, counts, strict=True)
    terms = (k * mp.log(w / sum(weights)) - mp.loggamma(k + 1) for w, k in pairs)
    return mp.loggamma(sum(counts) + 1) + sum(terms)


def negative_binomial(r, p, k):
    return r * mp.log(p) + k * mp.log1p(-p) - log_beta(r, k + 1) - mp.log(k + r)


def two_normals(a, b, c, x, y):
    """From the Cholesky factor [[a 0] [b c]]."""
    return normal(0, a, x) + normal(b * x / a, c, y)


def halved(whole):
    return lambda *row: whole(*row[:-2], 0, *row[-2:]) + mp.log(2)


GAMMAS = [(a, b, x) for a, b in product(SHAPES, SIZES[1:4]) for x in around(a / b, a**0.5 / b)]
BETAS = [
    (a, b, x)
    for a, b in product(SHAPES, SHAPES)
    for x in (1e-100, a / (a + b) * (1 - 1e-8), 1 - 2**-40)
]
BINOMIALS = [
    (n, p, k)
    for n, p in product([1, 5e7, 1e15], CHANCES)
    for k in (0, min(n, round(n * p + (n * p * (1 - p)) ** 0.5)), n)
]
CHOICES = [(1, 1e-200, 1), (1e-200, 3e-200, 0), (1e300, 1e300, 1), (1e100, 1e-100, 0)]

EXTREMES = {
    "normal": Extreme("(normal {} {}) {}", normal, PLACES),
    "laplace": Extreme(
        "(laplace {} {}) {}",
        lambda m, s, x: -abs(x - m) / s - mp.log(2 * s),
        [row for row in PLACES if row[0] != row[2]],
    ),
    "logistic": Extreme("(logistic {} {}) {}", logistic, PLACES),
    "cauchy": Extreme(
        "(cauchy {} {}) {}",
        lambda *row: student(1, *row),
        [*PLACES, (0, 1, 1e200), (0, 1e-100, 1e100)],
    ),
    "student-t": Extreme(
        "(student-t {} {} {}) {}",
        student,
        [(df, *row) for df in DEGREES for row in PLACES[::3]] + [(1e-8, 0, 1, 1e200)],
    ),
    "half-normal": Extreme("(half-normal {}) {}", halved(normal), SCALED),
    "half-cauchy": Extreme("(half-cauchy {}) {}", halved(lambda *row: student(1, *row)), SCALED),
    "half-student-t": Extreme(
        "(half-student-t {} {}) {}",
        halved(student),
        [(df, *row) for df in DEGREES for row in SCALED[::3]],
    ),
    "log-normal": Extreme(
        "(log-normal {} {}) {}",
        lambda mu, sigma, x: normal(mu, sigma, mp.log(x)) - mp.log(x),
        list(product([-600, 0, 1e6], [1e-8, 1.5, 1e100], [1e-200, 1.1, 1e200])),
    ),
    "exponential": Extreme(
        "(exponential {}) {}", lambda rate, x: gamma(1, rate, x), [(1 / s, x) for s, x in SCALED]
    ),
    "gamma": Extreme("(gamma {} {}) {}", gamma, GAMMAS),
    "inverse-gamma": Extreme(
        "(inverse-gamma {} {}) {}",
        lambda a, scale, x: gamma(a, scale, 1 / x) - 2 * mp.log(x),
        [(a, b, 1 / x) for a, b, x in GAMMAS],
    ),
    "chi-squared": Extreme(
        "(chi-squared {}) {}",
        lambda df, x: gamma(df / 2, HALF, x),
        [(df, x) for df in SHAPES for x in around(df, df**0.5)],
    ),
    "weibull": Extreme(
        "(weibull {} {}) {}",
        lambda k, s, x: mp.log(k / x) + k * mp.log(x / s) - (x / s) ** k,
        [(k, s, s * z) for k, s, z in product([1e-100, 1e-8, 3], SIZES, [1e-40, 0.7, 1e20])]
        + [(1e6, 1.5, 1.5 * z) for z in (1e-40, 1 - 1e-6, 1 + 1e-5)],
    ),
    "beta": Extreme("(beta {} {}) {}", lambda a, b, x: dirichlet([a, b], [x, 1 - x]), BETAS),
    "uniform-continuous": Extreme(
        "(uniform {} {}) {}",
        lambda lo, hi, x: -mp.log(hi - lo),
        [(-s, s, x) for s in (*SIZES, 1e307) for x in (-s, 0, s)] + [(1, 1 + 2**-50, 1)],
    ),
    **{
        name: Extreme(
            f"({name} {{}}) {{}}",
            lambda p, k: multinomial([p, 1 - p], [k, 1 - k]),
            list(product(CHANCES, [0, 1])),
            (1,),
        )
        for name in ("bernoulli", "flip")
    },
    "binomial": Extreme(
        "(binomial {} {}) {}",
        lambda n, p, k: multinomial([p, 1 - p], [k, n - k]),
        BINOMIALS,
        (0, 2),
    ),
    "poisson": Extreme(
        "(poisson {}) {}",
        lambda rate, k: k * mp.log(rate) - rate - mp.loggamma(k + 1),
        [(rate, k) for rate in SHAPES for k in (0, round(rate + rate**0.5), 4e15)],
        (1,),
    ),
    "geometric": Extreme(
        "(geometric {}) {}",
        lambda p, k: negative_binomial(1, p, k),
        list(product(CHANCES, [0, 3, 1e15])),
        (1,),
    ),
    "negative-binomial": Extreme(
        "(negative-binomial {} {}) {}",
        negative_binomial,
        [
            (r, p, k)
            for r, p in product(SHAPES, CHANCES)
            for k in (0, 3, min(round(r * (1 - p) / p), 4e15))
        ],
        (2,),
    ),
    "gamma-poisson": Extreme(
        "(gamma-poisson {} {}) {}",
        lambda mean, r, k: negative_binomial(r, r / (r + mean), k),
        [(mean, r, k) for mean, r in product(SIZES[:4], SHAPES) for k in (0, 3, round(mean))],
        (2,),
    ),
    "beta-binomial": Extreme(
        "(beta-binomial {} {} {}) {}",
        lambda n, a, b, k: (
            log_beta(a + k, b + n - k) - log_beta(a, b) - log_beta(k + 1, n - k + 1) - mp.log(n + 1)
        ),
        [(n, a, b, k) for n, a, b in product([1, 900], SHAPES, SHAPES) for k in (0, n // 3, n)],
        (0, 3),
    ),
    "ordered-logistic": Extreme(
        "(ordered-logistic {} [{} {}]) 1",
        lambda eta, a, b: mp.log(mp.sigmoid(b - eta) * mp.sigmoid(eta - a) * -mp.expm1(a - b)),
        [(eta, 1e-9, 1e-9 + gap) for eta, gap in product([-1e8, -700, 0.5, 40], SIZES[1:4])],
    ),
    "skew-normal": Extreme(
        "(skew-normal {} {} {}) {}",
        lambda m, s, a, x: normal(m, s, x) + mp.log(2 * mp.ncdf(a * (x - m) / s)),
        [(0, s, a, z * s) for s, a, z in product(SIZES[::2], [-1e6, 1e-9, 3], [-40, 1e-9, 700])],
    ),
    "gumbel": Extreme(
        "(gumbel {} {}) {}",
        lambda m, s, x: (m - x) / s - mp.exp((m - x) / s) - mp.log(s),
        [(0, s, z * s) for s, z in product(SIZES, [-40, 1e-9, 1e20])],
    ),
    "pareto": Extreme(
        "(pareto {} {}) {}",
        lambda least, a, x: mp.log(a / x) + a * mp.log(least / x),
        [(s, a, s * z) for s, a, z in product(SIZES[::2], SHAPES[:4], [1.001, 1e20])],
    ),
    "von-mises": Extreme(
        "(von-mises {} {}) {}",
        lambda m, k, x: k * mp.cos(x - m) - mp.log(2 * mp.pi * mp.besseli(0, k)),
        list(product([1e-9, 40], [1e-100, 19, 21, 1e9, 1e15], [-3, 1e-7, 6])),
    ),
    "multivariate-t": Extreme(
        "(multivariate-t {} [{}] [[{}]]) [{}]",
        lambda df, m, square, x: student(df, m, mp.sqrt(square), x),
        [(df, m, s * s, x) for df in DEGREES for m, s, x in PLACES[5:15:3]],
    ),
    "wishart": Extreme(
        "(wishart {} [[{}]]) [[{}]]",
        lambda df, scale, x: gamma(df / 2, HALF / scale, x),
        [(2 * a, 0.5 / b, x) for a, b, x in GAMMAS if a > 1e-9],
    ),
    "uniform-discrete": Extreme(
        "(uniform-discrete {} {}) {}",
        lambda lo, hi, k: -mp.log(hi - lo),
        [(-4e15, 4e15, -4e15), (-4e15, 4e15, 4e15 - 1), (4e15, 4e15 + 1, 4e15)],
        (0, 1, 2),
    ),
    "discrete": Extreme(
        "(discrete [{} {}]) {}", lambda a, b, k: multinomial([a, b], [1 - k, k]), CHOICES, (2,)
    ),
    "multinomial": Extreme(
        "(multinomial {0} [{1} {2}]) [{3} (- {0} {3})]",
        lambda n, a, b, k: multinomial([a, b], [k, n - k]),
        [(n, p, 1 - p, k) for n, p, k in BINOMIALS] + [(3, *row) for row in CHOICES],
        (0, 3),
    ),
    "dirichlet": Extreme(
        "(dirichlet [{0} {1}]) [{2} (- 1 {2})]",
        lambda a, b, x: dirichlet([a, b], [x, 1 - x]),
        BETAS,
    ),
    "mvn": Extreme(
        "(mvn [0 0] [[{0} {1}] [{1} {2}]]) [{3} {4}]",
        lambda a, b, c, x, y: two_normals(mp.sqrt(a), b / mp.sqrt(a), mp.sqrt(c - b * b / a), x, y),
        [
            (s * s, r * s * t, t * t, s, z * t)
            for s, t, r, z in product([1e-50, 1e50], [1e-50, 1.5], [-0.3, 1 - 1e-6], [1, 1e9])
        ],
    ),
    "mvn-cholesky": Extreme(
        "(mvn-cholesky [0 0] [[{} 0] [{} {}]]) [{} {}]",
        two_normals,
        [(s, r * t, t, s, z * t) for s, t, r, z in product(SIZES[::2], SIZES[::2], [-1, 1e6], [2])],
    ),
    "ordered": Extreme(
        "(ordered (normal {} {}) 2) [{} {}]",
        lambda m, s, x, y: normal(m, s, x) + normal(m, s, y) + mp.log(2),
        [(0, s, x * s, y * s) for s in SIZES for x, y in [(-1e20, 40), (1, 1 + 1e-15)]],
    ),
    "lkj-cholesky": Extreme(
        "(lkj-cholesky 2 {0}) [[1 0] [{1} (sqrt (* (- 1 {1}) (+ 1 {1})))]]",
        lambda eta, r: dirichlet([eta, eta], [(1 + r) / 2, (1 - r) / 2]) - mp.log(2),
        list(product(SHAPES, [-1 + 1e-12, 1e-9, 0.5])),
    ),
}


# The n for which a density is a difference of terms of size n log n, whose rounding it keeps.
CANCELLING = {
    **dict.fromkeys(["gamma", "inverse-gamma", "chi-squared"], lambda shape, *_: shape),
    **dict.fromkeys(["multinomial", "lkj-cholesky", "wishart", "beta-binomial"], lambda n, *_: n),
    "poisson": lambda rate, k: k,
    "beta": lambda a, b, x: min(a, b),
    "dirichlet": lambda a, b, x: max(a, b),
    "binomial": lambda n, p, k: min(k, n - k),
    "negative-binomial": lambda r, p, k: min(r, k),
    "gamma-poisson": lambda mean, r, k: min(r, k),
}


# Rows with one huge or tiny number, where nothing cancels.
TO_ELEVEN_DIGITS = {
    "student-t": [(1e15, 0, 1, 2), (1e300, 0, 1, 2), (3e4, 0, 1, 9), (1e-8, 0, 1, 1e200)],
    "cauchy": [(0, 1, 1e200), (0, 1e-200, 1)],
    "gamma": [(1e-300, 1, 1), (1e-3, 1e-3, 1e-300), (1e4, 1e4, 1.01)],
    "beta": [(2, 1e15, 1e-15), (1e12, 0.5, 1 - 1e-12), (1e-200, 1e-200, 0.5)],
    "binomial": [(5e7, 1e-7, 3), (5e7, 1 - 1e-7, 5e7 - 3), (1e15, 1e-15, 2), (5e7, 0.5, 2e7)],
    "negative-binomial": [(1e15, 1 - 3e-15, 4), (1e-200, 0.5, 3), (0.5, 1e-14, 1e14)],
}


def exactly(function, row, columns):
    """The value, and its change for a relative change in each of the columns."""
    with mp.workdps(DIGITS):
        row, step = [mp.mpf(float(x)) for x in row], mp.mpf("1e-200")

        def moved(i, by):
            return function(*row[:i], row[i] + by * (abs(row[i]) or 1), *row[i + 1 :])

        slopes = ((moved(i, step) - moved(i, -step)) / (2 * step) for i in columns)
        return float(function(*row)), *map(float, slopes)


def test_every_family_is_in_the_table():
    without_parameters = {"flat", "half-flat", "dirac"}
    assert {family.name for family in FAMILIES.values()} <= EXTREMES.keys() | without_parameters


@pytest.mark.parametrize("name", EXTREMES)
def test_density_and_gradient(name):
    """Nine digits of the density and six of its slopes, less what rounding the inputs costs."""
    template, log_density, rows, fixed = EXTREMES[name]
    form, columns = f"(log-prob {template})", [i for i in range(len(rows[0])) if i not in fixed]
    exact = np.array([exactly(log_density, row, columns) for row in rows])
    values, slopes = exact[:, :1], exact[:, 1:]
    n = np.array([[CANCELLING[name](*row) if name in CANCELLING else 0.0] for row in rows])
    steepest = abs(slopes).max(axis=1, keepdims=True, initial=0)
    rounding = ROUNDING * (steepest + n * np.log(n + 1))
    for compute in (evaluated, native):
        errors = abs(compute(form, rows)[:, None] - values)
        np.testing.assert_array_less(errors / (1e-9 * (1 + abs(values)) + rounding), 1)
    if columns:
        scales = abs(np.array(rows, float))[:, columns]
        errors = abs(gradient(form, rows, columns) * np.where(scales, scales, 1) - slopes)
        np.testing.assert_array_less(errors / (1e-6 * (1 + steepest) + rounding), 1)


@pytest.mark.parametrize("name", TO_ELEVEN_DIGITS)
def test_density_to_eleven_digits(name):
    (template, log_density, *_), rows = EXTREMES[name], TO_ELEVEN_DIGITS[name]
    expected = [exactly(log_density, row, [])[0] for row in rows]
    assert_values(f"(log-prob {template})", rows, expected)
