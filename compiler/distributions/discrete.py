"""Families of one whole number."""

from collections.abc import Callable
from itertools import accumulate, pairwise

from foppl.compiler.distributions.continuous import Beta, Interval
from foppl.compiler.distributions.domains import (
    BIT,
    CHANCE,
    COUNT,
    INTEGER,
    NON_NEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
)
from foppl.compiler.distributions.family import Family
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.arrays import Array, derive, elements, pick, table
from foppl.compiler.ir.incomplete_beta import HUGE_SHAPE
from foppl.compiler.ir.nodes import (
    SUBTRACT,
    Node,
    Op,
    Scalar,
    all_of,
    differs,
    divide,
    total,
    where,
)
from foppl.compiler.ir.operations import (
    INF,
    Rounded,
    absolute,
    exp,
    floor,
    lgamma,
    log_sum_exp,
    maximum,
    minimum,
    sigmoid,
    softplus,
    weighted,
)
from foppl.compiler.ir.probabilities import Tails, log1m_exp
from foppl.compiler.ir.ranges import Range
from foppl.compiler.ir.special import (
    STIRLING_FROM,
    beta_tails,
    count_quantile,
    gamma_tails,
    log_rising,
)
from foppl.compiler.ir.stable import log, log1m, log_odds


class Bernoulli(Family):
    name = "bernoulli"
    parameters = {"p": PROBABILITY}
    support = BIT

    def log_density(self, x: Scalar, p: Scalar) -> Scalar:
        return where(differs(x, 0.0), log(p), log1m(p))

    def draw(self, noise: Noise, p: Scalar) -> Scalar:
        return where(noise.uniform() < p, 1.0, 0.0)

    def log_tails(self, x: Scalar, p: Scalar) -> Tails:
        return Tails(log1m(p), log(p))

    def quantile(self, t: Scalar, p: Scalar) -> Scalar:
        return where(t > -log_odds(p), 1.0, 0.0)


class Flip(Bernoulli):
    name = "flip"
    boolean = True


def _log_choose(n: Scalar, k: Scalar) -> Scalar:
    fewer = minimum(k, n - k)
    return log_rising(n - fewer + 1.0, fewer) - lgamma(fewer + 1.0)


class Binomial(Family):
    name = "binomial"
    parameters = {"n": COUNT, "p": PROBABILITY}
    support = COUNT

    def bounds(self, n: Scalar, p: Scalar) -> tuple[Scalar, Scalar]:
        return 0.0, n

    def log_density(self, x: Scalar, n: Scalar, p: Scalar) -> Scalar:
        return _log_choose(n, x) + weighted(x, log(p)) + weighted(n - x, log1m(p))

    def draw(self, noise: Noise, n: Scalar, p: Scalar) -> Scalar:
        return noise.binomial(n, p)

    def log_tails(self, x: Scalar, n: Scalar, p: Scalar) -> Tails:
        return beta_tails(log_odds(p), x + 1.0, n - x).complement()

    def quantile(self, t: Scalar, n: Scalar, p: Scalar) -> Scalar:
        return count_quantile(n, 1.0, log_odds(p), t)


class Poisson(Family):
    name = "poisson"
    parameters = {"rate": NON_NEGATIVE}
    support = COUNT

    def log_density(self, x: Scalar, rate: Scalar) -> Scalar:
        return weighted(x, log(rate)) - rate - lgamma(x + 1.0)

    def draw(self, noise: Noise, rate: Scalar) -> Scalar:
        return noise.poisson(rate)

    def log_tails(self, x: Scalar, rate: Scalar) -> Tails:
        """The closed form at zero spares a zero-truncated count the loop."""
        general = gamma_tails(log(rate), x + 1.0)
        return general.only_if(x > 0, Tails.of_log_hazard(log(rate))).complement()

    def quantile(self, t: Scalar, rate: Scalar) -> Scalar:
        return count_quantile(HUGE_SHAPE, 0.0, log(rate) - log(HUGE_SHAPE), t)


class Geometric(Family):
    name = "geometric"
    parameters = {"p": CHANCE}
    support = COUNT

    def log_density(self, x: Scalar, p: Scalar) -> Scalar:
        return log(p) + weighted(x, log1m(p))

    def draw(self, noise: Noise, p: Scalar) -> Scalar:
        return floor(divide(noise.exponential(), -log1m(p)))

    def log_tails(self, x: Scalar, p: Scalar) -> Tails:
        return Tails.of_upper((x + 1.0) * log1m(p))

    def quantile(self, t: Scalar, p: Scalar) -> Scalar:
        return floor(divide(softplus(t), -log1m(p)))


class NegativeBinomial(Family):
    name = "negative-binomial"
    parameters = {"r": POSITIVE, "p": CHANCE}
    support = COUNT

    def log_density(self, x: Scalar, r: Scalar, p: Scalar) -> Scalar:
        by_count = log_rising(x + 1.0, r - 1.0) - lgamma(r)
        many = all_of(x > STIRLING_FROM, x > r)  # small data rule this out before a kernel is made
        ways = where(many, by_count, log_rising(r, x) - lgamma(x + 1.0))
        return ways + r * log(p) + weighted(x, log1m(p))

    def draw(self, noise: Noise, r: Scalar, p: Scalar) -> Scalar:
        return noise.poisson(exp(noise.log_gamma(r) + log1m(p) - log(p)))

    def log_tails(self, x: Scalar, r: Scalar, p: Scalar) -> Tails:
        return beta_tails(log_odds(p), r, x + 1.0)

    def quantile(self, t: Scalar, r: Scalar, p: Scalar) -> Scalar:
        return count_quantile(r, 0.0, -log_odds(p), t)


class GammaPoisson(Family):
    """The negative binomial by its mean. Its variance is mean + mean²/shape."""

    name = "gamma-poisson"
    parameters = {"mean": NON_NEGATIVE, "shape": POSITIVE}
    support = COUNT

    def log_density(self, x: Scalar, mean: Scalar, shape: Scalar) -> Scalar:
        return NegativeBinomial().log_density(x, shape, _success(mean, shape))

    def draw(self, noise: Noise, mean: Scalar, shape: Scalar) -> Scalar:
        return NegativeBinomial().draw(noise, shape, _success(mean, shape))

    def log_tails(self, x: Scalar, mean: Scalar, shape: Scalar) -> Tails:
        return NegativeBinomial().log_tails(x, shape, _success(mean, shape))

    def quantile(self, t: Scalar, mean: Scalar, shape: Scalar) -> Scalar:
        return NegativeBinomial().quantile(t, shape, _success(mean, shape))


def _success(mean: Scalar, shape: Scalar) -> Scalar:
    return sigmoid(log(shape) - log(mean))


class BetaBinomial(Family):
    name = "beta-binomial"
    parameters = {"n": COUNT, "a": POSITIVE, "b": POSITIVE}
    support = COUNT
    peaked = False

    def bounds(self, n: Scalar, a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
        return 0.0, n

    def log_density(self, x: Scalar, n: Scalar, a: Scalar, b: Scalar) -> Scalar:
        return _log_choose(n, x) + log_rising(a, x) + log_rising(b, n - x) - log_rising(a + b, n)

    def draw(self, noise: Noise, n: Scalar, a: Scalar, b: Scalar) -> Scalar:
        return noise.binomial(n, Beta().draw(noise, a, b))


class OrderedLogistic(Family):
    """How many of the cutpoints lie below eta plus a logistic error."""

    name = "ordered-logistic"
    parameters = {"eta": REAL, "cutpoints": REAL.of_rank(1)}
    support = COUNT
    requirement = "cutpoints in rising order"
    peaked = False

    def bounds(self, eta: Scalar, cutpoints: Scalar) -> tuple[Scalar, Scalar]:
        return 0.0, float(cutpoints.shape[0]) if isinstance(cutpoints, Array) else 0.0

    def consistent(self, eta: Scalar, cutpoints: Scalar) -> Scalar:
        return derive(cutpoints, _is_rising) > 0

    def log_density(self, x: Scalar, eta: Scalar, cutpoints: Array) -> Scalar:
        """σ(b) - σ(a) = σ(b)·σ(-a)·(1 - exp(a - b)), in which nothing cancels."""
        last = cutpoints.shape[0] - 1.0
        below, above = pick(cutpoints, maximum(x - 1.0, 0.0)), pick(cutpoints, minimum(x, last))
        passed = where(x > 0, softplus(below - eta), 0.0)
        stopped = where(x > last, 0.0, softplus(eta - above))
        return pick(derive(cutpoints, _log_widths), x) - passed - stopped

    def draw(self, noise: Noise, eta: Scalar, cutpoints: Array) -> Scalar:
        return self.quantile(noise.logistic(), eta, cutpoints)

    def log_tails(self, x: Scalar, eta: Scalar, cutpoints: Array) -> Tails:
        return Tails.of_log_odds(pick(cutpoints, x) - eta)

    def quantile(self, t: Scalar, eta: Scalar, cutpoints: Array) -> Scalar:
        return total(where(c - eta < t, 1.0, 0.0) for c in elements(cutpoints, cutpoints.shape[0]))


def _is_rising(items: list[Scalar]) -> Scalar:
    return where(all_of(*(a <= b for a, b in pairwise(items))), 1.0, 0.0)


def _log_widths(cutpoints: list[Scalar]) -> Scalar:
    return table([0.0, *(log1m_exp(a - b) for a, b in pairwise(cutpoints)), 0.0])


class UniformDiscrete(Interval):
    name = "uniform-discrete"
    parameters = {"lo": INTEGER, "hi": INTEGER}
    support = INTEGER

    def bounds(self, lo: Scalar, hi: Scalar) -> tuple[Scalar, Scalar]:
        return lo, hi - 1.0

    def draw(self, noise: Noise, lo: Scalar, hi: Scalar) -> Scalar:
        return lo + floor((hi - lo) * noise.uniform())

    def log_tails(self, x: Scalar, lo: Scalar, hi: Scalar) -> Tails:
        return Tails.of_log_odds(log(x + 1.0 - lo) - log(hi - 1.0 - x))

    def quantile(self, t: Scalar, lo: Scalar, hi: Scalar) -> Scalar:
        return lo + floor((hi - lo) * sigmoid(t))


def log_total(weights: list[Scalar]) -> Scalar:
    if any(isinstance(w, Rounded) or (isinstance(w, Node) and w.op is exp) for w in weights):
        return log_sum_exp(*map(log, weights))
    return log(total(weights))


def log_shares(weights: list[Scalar]) -> Scalar:
    normaliser = log_total(weights)
    return table(log(weight) - normaliser for weight in weights)


def _shares(weights: list[Scalar]) -> Scalar:
    normaliser = log_total(weights)
    return table(exp(log(weight) - normaliser) for weight in weights)


def _category(u: Scalar, *weights: Scalar) -> Scalar:
    *running, whole = accumulate(weights)
    return total(where(part <= u * whole, 1.0, 0.0) for part in running)


CATEGORY = Op("category", _category, expand=_category)
MAX_CATEGORIES_IN_TURN = 16  # more are searched by halves


def _count_passed(passes: Callable[[Scalar], Scalar], count: int) -> Scalar:
    """How many of some rising thresholds are passed, by a binary search that is written out.

    A fetch past their end is a fault, which passes no test.
    """
    found: Scalar = 0.0
    for bit in reversed(range(count.bit_length())):
        found = found + where(passes(found + (2.0**bit - 1.0)), 2.0**bit, 0.0)
    return found


def _cumulative_log_odds(weights: list[Scalar]) -> Scalar:
    """The log odds of the CDF at each category."""
    logs = list(map(log, weights))
    before, after = accumulate(logs[:-1], log_sum_exp), list(accumulate(logs[:0:-1], log_sum_exp))
    return table([*map(SUBTRACT, before, reversed(after)), INF])


class WithWeights(Family):
    """A family whose last parameter is a vector of weights, which need not sum to 1."""

    requirement = "a weight that is above zero"

    def consistent(self, *parameters: Scalar) -> Scalar:
        return absolute(derive(parameters[-1], log_total)) < INF

    def surely_consistent(self, *ranges: Range) -> bool:
        return ranges[-1].lo > 0


class Categorical(WithWeights):
    name = "discrete"
    aliases = ("categorical",)
    parameters = {"weights": NON_NEGATIVE.of_rank(1)}
    support = COUNT
    peaked = False

    def bounds(self, weights: Scalar) -> tuple[Scalar, Scalar]:
        return 0.0, weights.shape[0] - 1.0 if isinstance(weights, Array) else 0.0

    def log_density(self, x: Scalar, weights: Scalar) -> Scalar:
        return pick(derive(weights, log_shares), x)

    def log_tails(self, x: Scalar, weights: Scalar) -> Tails:
        return Tails.of_log_odds(pick(derive(weights, _cumulative_log_odds), x))

    def quantile(self, t: Scalar, weights: Array) -> Scalar:
        thresholds = derive(weights, _cumulative_log_odds)
        return _count_passed(lambda k: pick(thresholds, k) < t, weights.shape[0] - 1)

    def draw(self, noise: Noise, weights: Array) -> Scalar:
        if weights.shape[0] <= MAX_CATEGORIES_IN_TURN:
            return draw_category(noise, elements(derive(weights, _shares), weights.shape[0]))
        return self.quantile(log_odds(noise.uniform()), weights)


def draw_category(noise: Noise, weights: list[Scalar]) -> Scalar:
    """For weights whose sum neither overflows nor underflows."""
    if len(weights) <= MAX_CATEGORIES_IN_TURN:
        return CATEGORY(noise.uniform(), *weights)
    *running, whole = accumulate(weights)
    thresholds, reached = table(running), noise.uniform() * whole
    return _count_passed(lambda k: pick(thresholds, k) <= reached, len(running))
