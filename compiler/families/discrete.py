"""Families of one whole number."""

from itertools import accumulate

from foppl.compiler.families.continuous import Interval
from foppl.compiler.families.domains import (
    BIT,
    CHANCE,
    COUNT,
    INTEGER,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
)
from foppl.compiler.families.family import Family
from foppl.compiler.families.noise import Noise
from foppl.compiler.symbolic.arrays import Array, derive, pick, table
from foppl.compiler.symbolic.nodes import Node, Scalar, differs, divide, total, where
from foppl.compiler.symbolic.operations import (
    INF,
    Rounded,
    absolute,
    exp,
    floor,
    lgamma,
    log_sum_exp,
    weighted,
)
from foppl.compiler.symbolic.ranges import Range
from foppl.compiler.symbolic.stable import log, log1m


class Bernoulli(Family):
    name = "bernoulli"
    parameters = {"p": PROBABILITY}
    support = BIT

    def log_density(self, x: Scalar, p: Scalar) -> Scalar:
        return where(differs(x, 0.0), log(p), log1m(p))

    def draw(self, noise: Noise, p: Scalar) -> Scalar:
        return where(noise.uniform() < p, 1.0, 0.0)


class Flip(Bernoulli):
    name = "flip"
    boolean = True


class Binomial(Family):
    name = "binomial"
    parameters = {"n": COUNT, "p": PROBABILITY}
    support = COUNT

    def bounds(self, n: Scalar, p: Scalar) -> tuple[Scalar, Scalar]:
        return 0.0, n

    def log_density(self, x: Scalar, n: Scalar, p: Scalar) -> Scalar:
        ways = lgamma(n + 1.0) - lgamma(x + 1.0) - lgamma(n - x + 1.0)
        return ways + weighted(x, log(p)) + weighted(n - x, log1m(p))

    def draw(self, noise: Noise, n: Scalar, p: Scalar) -> Scalar:
        return noise.binomial(n, p)


class Poisson(Family):
    name = "poisson"
    parameters = {"rate": NON_NEGATIVE}
    support = COUNT

    def log_density(self, x: Scalar, rate: Scalar) -> Scalar:
        return weighted(x, log(rate)) - rate - lgamma(x + 1.0)

    def draw(self, noise: Noise, rate: Scalar) -> Scalar:
        return noise.poisson(rate)


class Geometric(Family):
    name = "geometric"
    parameters = {"p": CHANCE}
    support = COUNT

    def log_density(self, x: Scalar, p: Scalar) -> Scalar:
        return log(p) + weighted(x, log1m(p))

    def draw(self, noise: Noise, p: Scalar) -> Scalar:
        return floor(divide(noise.exponential(), -log1m(p)))


class NegativeBinomial(Family):
    name = "negative-binomial"
    parameters = {"r": POSITIVE, "p": CHANCE}
    support = COUNT

    def log_density(self, x: Scalar, r: Scalar, p: Scalar) -> Scalar:
        ways = lgamma(x + r) - lgamma(r) - lgamma(x + 1.0)
        return ways + r * log(p) + weighted(x, log1m(p))

    def draw(self, noise: Noise, r: Scalar, p: Scalar) -> Scalar:
        return noise.poisson(exp(noise.log_gamma(r) + log1m(p) - log(p)))


class UniformDiscrete(Interval):
    name = "uniform-discrete"
    parameters = {"lo": INTEGER, "hi": INTEGER}
    support = INTEGER

    def bounds(self, lo: Scalar, hi: Scalar) -> tuple[Scalar, Scalar]:
        return lo, hi - 1.0

    def draw(self, noise: Noise, lo: Scalar, hi: Scalar) -> Scalar:
        return lo + floor((hi - lo) * noise.uniform())


def log_total(weights: list[Scalar]) -> Scalar:
    if any(isinstance(w, Rounded) or (isinstance(w, Node) and w.op is exp) for w in weights):
        return log_sum_exp(*map(log, weights))
    return log(total(weights))


def log_shares(weights: list[Scalar]) -> Scalar:
    normaliser = log_total(weights)
    return table(log(weight) - normaliser for weight in weights)


def _thresholds(weights: list[Scalar]) -> Scalar:
    """The share of each category and those before it. Inf pads it to a power of two."""
    shares = log_shares(weights)
    assert isinstance(shares, Array)
    *running, whole = accumulate(map(exp, shares.args))
    padding = (1 << len(running).bit_length()) - len(running)
    return table([*(divide(part, whole) for part in running), *[INF] * padding])


class Weighted(Family):
    """A family whose last parameter is a vector of weights, which need not sum to 1."""

    requirement = "a weight that is above zero"

    def consistent(self, *parameters: Scalar) -> Scalar:
        return absolute(derive(parameters[-1], log_total)) < INF

    def surely_consistent(self, *ranges: Range) -> bool:
        return ranges[-1].lo > 0


class Categorical(Weighted):
    name = "discrete"
    aliases = ("categorical",)
    parameters = {"weights": NON_NEGATIVE.of_rank(1)}
    support = COUNT
    peaked = False

    def bounds(self, weights: Scalar) -> tuple[Scalar, Scalar]:
        return 0.0, weights.shape[0] - 1.0 if isinstance(weights, Array) else 0.0

    def log_density(self, x: Scalar, weights: Scalar) -> Scalar:
        return pick(derive(weights, log_shares), x)

    def draw(self, noise: Noise, weights: Scalar) -> Scalar:
        """A binary search, written out."""
        thresholds, u = derive(weights, _thresholds), noise.uniform()
        category: Scalar = 0.0
        step = thresholds.shape[0] // 2 if isinstance(thresholds, Array) else 0
        while step:
            passed = pick(thresholds, category + (step - 1.0)) <= u
            category = category + where(passed, float(step), 0.0)
            step //= 2
        return category
