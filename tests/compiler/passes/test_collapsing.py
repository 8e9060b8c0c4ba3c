"""Latents that are integrated out: the density that is left, and the draws that bring them back."""

import math

import numpy as np
import pytest
from axis_checks import rolling_from
from scipy import special, stats

import foppl
from foppl.compiler.analysis.model import Arrays, Model
from foppl.compiler.passes.collapsing import (
    collapsed,
    conjugates,
    gaussian,
    is_worth_unrolling,
    residuals,
)
from foppl.compiler.passes.coordinates import natural
from foppl.compiler.passes.lowering import Lowered
from foppl.compiler.passes.target import Target
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.jit.workspace import Control, Task

RNG = np.random.default_rng(0)
DRAWS = 4000


class Collapsed:
    """A point has the values of the latents that are left."""

    def __init__(self, source, **data):
        self.graph = foppl.compile(source, data or None)
        self.model = model = collapsed(Model(self.graph, arrays=Arrays.ALL))
        self.target = Target(model, Lowered(model, natural))
        self.sites = {vertex.site.name for vertex in model.collapsed}
        self.task = Task(0, np.random.default_rng(1), Control())

    def at(self, *points):
        kernel = Kernel.of(self.target, "gradient")
        return kernel.evaluate(self.task, np.array(points, float), np.arange(self.target.size))

    def draws(self, point):
        numbers = [x for v in self.model.collapsed for x in self.target.lowered.numbers(v)]
        kernel = Kernel(self.target.inputs, outputs=numbers)
        return kernel.evaluate(self.task, np.tile(np.array(point, float), (DRAWS, 1))).outputs

    def check_density(self, exact, *points, within=1e-8):
        """Up to a constant, and with its gradient at the first point."""
        found, wanted = self.at(*points), np.array([exact(*point) for point in points])
        assert found.totals - found.totals[0] == pytest.approx(wanted - wanted[0], abs=within)
        first = np.array(points[0], float)
        slopes = [
            np.dot([1, -8, 8, -1], [exact(*first + k * h) for k in (-2, -1, 1, 2)]) / 12e-4
            for h in 1e-4 * np.diag(first)
        ]
        assert found.gradients[0] * first == pytest.approx(slopes, rel=1e-5, abs=1e3 * within)


@pytest.fixture
def at_any_cost(monkeypatch):
    monkeypatch.setattr(gaussian, "LATENT_WORK", 10**6)
    monkeypatch.setattr(conjugates, "MIN_NUMBERS", 1)


def assert_follows(draws, distribution):
    """Through ranks that are uniform for counts too."""
    below = distribution.cdf(draws - 1) if hasattr(distribution, "pmf") else distribution.cdf(draws)
    ranks = below + RNG.random(draws.shape) * (distribution.cdf(draws) - below)
    assert stats.kstest(ranks.ravel(), "uniform").pvalue > 1e-3


# Conjugate pairs


@pytest.mark.parametrize("rows", [30, 300])
def test_beta_with_binomial_and_bernoulli_children(rows, at_any_cost):
    group, size = np.arange(rows) % 10, RNG.integers(0, 9, rows)
    y, coin = RNG.binomial(size, 0.3), np.arange(10) % 2
    model = Collapsed(
        """(let [a (sample (flat)) b (sample (flat)) p (sample (repeat 10 (beta a b)))]
             (observe (binomial size (get p group)) y) (observe (flip p) coin))""",
        **{"group": group, "size": size, "y": y, "coin": coin},
    )
    hits, misses = np.bincount(group, y) + coin, np.bincount(group, size - y) + 1 - coin
    model.check_density(
        lambda a, b: (special.betaln(a + hits, b + misses) - special.betaln(a, b)).sum(),
        *([2, 3], [1e-3, 40], [2e4, 5e4]),
    )
    assert model.at([-1, 2]).totals == -math.inf
    assert_follows(model.draws([2, 3]), stats.beta(2 + hits, 3 + misses))


def test_gamma_with_poisson_children_whose_exposure_is_latent(at_any_cost):
    t, y = RNG.uniform(1, 5, 12), RNG.poisson(2, 12)
    model = Collapsed(
        """(let [a (sample (flat)) b (sample (flat)) c (sample (flat))
                 rate (sample (repeat 12 (gamma a b)))]
             (observe (poisson (* c (* t rate))) y))""",
        t=t,
        y=y,
    )
    model.check_density(
        lambda a, b, c: stats.nbinom.logpmf(y, a, b / (b + c * t)).sum(),
        *([2, 3, 1.5], [0.01, 1e-3, 1], [3e4, 2e4, 0.1]),
    )
    assert model.at([2, 300, -1]).totals == -math.inf
    assert_follows(model.draws([2, 3, 1.5]), stats.gamma(2 + y, scale=1 / (3 + 1.5 * t)))


def test_of_two_gammas_in_a_product_the_larger_site_goes():
    source = """(let [many (sample (repeat 30 (gamma 2 1))) one (sample (gamma 2 1))]
                  (observe (poisson (* many one)) y))"""
    y = np.arange(30) % 4
    model = Collapsed(source, y=y)
    assert model.sites == {"many"}
    model.check_density(
        lambda x: stats.gamma.logpdf(x, 2) + stats.nbinom.logpmf(y, 2, 1 / (1 + x)).sum(), [1], [3]
    )


def test_dirichlet_with_categorical_and_multinomial_children(at_any_cost):
    before, after = RNG.integers(3, size=(2, 250))
    model = Collapsed(
        """(let [k (sample (flat)) moves (sample (repeat 3 (dirichlet (* k [1 2 3]))))]
             (foreach [i before, j after] (observe (discrete (get moves i)) j))
             (observe (multinomial 5 (first moves)) [4 0 1]))""",
        before=before,
        after=after,
    )
    counts, base = np.bincount(3 * before + after).reshape(3, 3), np.array([1, 2, 3])
    counts[0] += [4, 0, 1]
    model.check_density(
        lambda k: stats.dirichlet_multinomial.logpmf(counts, k * base, counts.sum(axis=1)).sum(),
        *([2], [0.01], [500]),
    )
    alphas = counts + 2 * base
    rests = alphas.sum(axis=1, keepdims=True) - alphas
    assert_follows(model.draws([2])[:, ::3], stats.beta(alphas[:, 0], rests[:, 0]))


# Counts


@pytest.mark.parametrize(
    ("y", "point"),
    [
        ([0], [0.3, 0.5, 0.5]),
        ([3, 0, 7, 7], [20, 0.4, 0.2]),
        ([2, 1], [5e4, 1e-4, 1e-5]),
        ([2e6], [3e7, 0.0667, 0.5]),
        ([2e6, 900], [3e7, 0.0667, 3e-5]),
        (RNG.binomial(60, 0.5, 100), [50, 0.5, 0.49]),
    ],
)
def test_a_count_under_binomial_draws(y, point):
    y, is_first = np.array(y), np.arange(len(y)) % 2 == 0
    model = Collapsed(
        """(let [rate (sample (flat)) p (sample (flat)) q (sample (flat)) n (sample (poisson rate))]
             (foreach [y y, is-first is-first] (observe (binomial n (if is-first p q)) y)))""",
        **{"y": y, "is-first": is_first},
    )
    assert model.sites == {"n"}
    reach = 30 * math.sqrt(point[0]) + 100
    n = np.arange(max(y.max(), int(point[0] - reach)), point[0] + reach)

    def terms(rate, p, q):
        seen = stats.binom.logpmf(y[:, None], n, np.where(is_first, p, q)[:, None])
        return stats.poisson.logpmf(n, rate) + seen.sum(axis=0)

    other, within = np.array(point) * 1.0002, 1e-8 + 1e-13 * point[0]
    model.check_density(lambda *x: special.logsumexp(terms(*x)), point, other, within=within)
    assert (model.at([-1, 0.5, 0.5], [1, 1.5, 0.5], [1, -0.5, 0.5]).totals == -math.inf).all()
    draws, cdf = model.draws(point)[:, 0], np.cumsum([0, *special.softmax(terms(*point))])
    places = (draws - n[0]).astype(int)
    assert (n[places] == draws).all()
    assert stats.kstest(RNG.uniform(cdf[places], cdf[places + 1]), "uniform").pvalue > 1e-3


@pytest.mark.parametrize(
    ("prior", "exact"),
    [
        ("(negative-binomial a b)", stats.nbinom),
        ("(gamma-poisson a b)", lambda a, b: stats.nbinom(b, b / (a + b))),
        ("(geometric (/ b a))", lambda a, b: stats.geom(b / a, loc=-1)),
    ],
)
@pytest.mark.parametrize("y", [[0, 0], [5], [3, 0, 7, 7], [150, 170, 140]])
def test_an_overdispersed_count(prior, exact, y):
    model = Collapsed(
        f"""(let [a (sample (flat)) b (sample (flat)) p (sample (flat))]
              (observe (binomial (sample {prior}) p) y))""",
        y=y,
    )
    n, point = np.arange(max(y), 30_000), [4, 0.2, 0.4]

    def terms(a, b, p):
        return exact(a, b).logpmf(n) + stats.binom.logpmf(np.c_[y], n, p).sum(axis=0)

    model.check_density(lambda *x: special.logsumexp(terms(*x)), point, [0.3, 0.01, 0.02])
    assert (model.at([-1, 0.5, 0.5], [1, -1, 0.5], [1, 0.5, 1.5]).totals == -math.inf).all()
    assert_follows(
        model.draws(point),
        stats.rv_discrete(values=(n[:999], special.softmax(terms(*point)[:999]))),
    )


@pytest.mark.parametrize("y", [[0, 0], [5], [3, 0, 7, 7]])
def test_a_count_from_a_mixture(y):
    model = Collapsed(
        """(let [w (sample (flat)) a (sample (flat)) p (sample (flat))
                 n (sample (mixture [w 1 2] [(dirac 0) (poisson a) (negative-binomial a 0.3)]))]
             (observe (binomial n p) y))""",
        y=y,
    )
    assert model.sites == {"n"}
    n, point = np.arange(max(y), 999), [0.5, 4, 0.4]

    def terms(w, a, p):
        prior = w * (n == 0) + stats.poisson.pmf(n, a) + 2 * stats.nbinom.pmf(n, a, 0.3)
        return np.log(prior / (w + 3)) + stats.binom.logpmf(np.c_[y], n, p).sum(axis=0)

    model.check_density(lambda *x: special.logsumexp(terms(*x)), point, [9, 0.3, 0.02])
    assert (model.at([-1, 1, 0.5], [1, -1, 0.5], [1, 1, 1.5]).totals == -math.inf).all()
    exact = stats.rv_discrete(values=(n, special.softmax(terms(*point))))
    assert_follows(model.draws(point), exact)


def test_a_count_that_is_surely_seen():
    model = Collapsed("(observe (binomial (sample (poisson (sample (flat)))) 1) [4 4])")
    model.check_density(lambda rate: stats.poisson.logpmf(4, rate), [2], [9])
    assert (model.draws([2]) == 4).all()


# Linear-Gaussian latents

SCALES = "a (sample (half-flat)) b (sample (half-flat)) c (sample (half-flat))"
WALK = "(defn walk [t xs sd] (append xs (sample (normal (last xs) sd))))"
GAUSSIAN = {
    "trend": f"""(defn step [t [level slope] a b c]
                   (observe (normal level c) (get y t))
                   [(sample (normal (+ level slope) a)) (sample (normal slope b))])
                 (let [{SCALES}] (loop 30 [(sample (normal 1 10)) 0.5] step a b c))""",
    "cumsum": f"""(let [{SCALES} level (cumsum (* a (sample (repeat 30 (normal 0.1 2)))))]
                    (observe (normal (- level b) c) y))""",
    "cumsum of a walk": f"""{WALK} (let [{SCALES} slope (loop 29 [0] walk b)]
        (observe (normal (cumsum (- slope (* -3 (sample (repeat 30 (normal b a)))))) c) y))""",
    "smooth trend": f"""(let [{SCALES} slope (cumsum (* a (sample (repeat 30 (normal b 1)))))]
        (observe (normal (+ (sample (flat)) (cumsum (+ (sample (flat)) (* x slope)))) c) y))""",
    "total of a total": f"""{WALK} (let [{SCALES} level (cumsum (cumsum (loop 29 [a] walk b)))]
        (observe (normal (* 0.1 a level) c) y))""",
    "autoregression": f"""(defn step [t xs mu phi sd]
                            (append xs (sample (normal (+ mu (* phi (- (last xs) mu))) sd))))
        (let [{SCALES} phi (sample (normal 0 1)) mu (sample (normal 0 3))]
          (observe (normal (/ (loop 29 [mu] step mu phi a) b) (* c (inc x))) y))""",
    "seasons": f"""{WALK}
        (defn season [t xs sd] (append xs (sample (normal (- (sum (drop t xs))) sd))))
        (let [{SCALES} beta (sample (normal [0 1] 5))
              seasons (loop 27 (sample (normal [0 0 0] 1)) season b)]
          (foreach [level (loop 29 [0] walk a), s seasons, x x, y y]
            (observe (normal (+ level s (dot beta [1 (exp (* a x))])) c) y)))""",
    "crossed effects": f"""(let [{SCALES} mu (sample (normal 0 5))
                                 u (+ mu (* a (sample (repeat 20 (normal 0 1)))))
                                 v (sample (repeat 7 (normal 0 b)))]
        (observe (normal (+ (get u (mod (range 210) 20)) (get v (mod (range 210) 7))) c)
                 (get y (mod (range 210) 29))))""",
    "flat priors": f"""{WALK} (let [{SCALES} slope (sample (flat))]
        (observe (normal (+ (loop 29 [(sample (flat))] walk a) (* b slope x)) c) y))""",
    "varying slopes": f"""(let [{SCALES} mu (sample (normal [0 1] 5))
          effects (sample (repeat 15 (mvn mu [[(+ a c) c] [c (+ b c)]])))]
        (foreach [g (mod (range 30) 15), x x, y y]
          (observe (normal (dot (get effects g) [1 x]) b) y)))""",
    "vector autoregression": f"""(defn step [t state a L c]
          (observe (mvn [(first state) (+ a (sum state))] [[c 0.1] [0.1 1]]) [(get y t) (get x t)])
          (sample (mvn-cholesky (mat-mul [[0.5 a] [-0.2 0.7]] state) L)))
        (let [{SCALES}] (loop 15 (sample (mvn [0 1] [[2 1] [1 3]])) step a [[a 0] [c b]] c))""",
    "nested processes": f"""(let [{SCALES} t (range 14) mu (sample (flat))
          K (foreach [s t] (* b (exp (/ (abs (- t s)) (* -3 a)))))
          shared (sample (mvn (repeat 14 0) K))
          own (sample (repeat 2 (mvn (* a shared) K)))
          copy (sample (mvn (first own) K))
          level (sample (repeat 3 (normal 0 a)))]
        (foreach [i (range 30), y y]
          (observe (normal (+ mu (* 2 (get shared (mod i 5))) (get level (mod i 3))
                              (get (get (append own copy) (mod i 3)) (mod i 10))) c) y)))""",
    "two models": f"""{WALK} (let [{SCALES} u (sample (normal 0 1))]
        (observe (normal (loop 29 [u] walk a) c) y)
        (observe (poisson (exp (loop 2 [u] walk b))) [1 0 2]))""",
}
SERIES = {"x": RNG.random(30), "y": np.cumsum(RNG.normal(size=30))}


def conditional(model, point):
    """From the joint density as it is written, which is quadratic in what was integrated out."""
    latents = list(model.model.collapsed)
    ends = np.cumsum([vertex.size or 1 for vertex in latents])
    rest = {vertex.name: x for vertex, x in zip(model.target.latents, point, strict=True)}

    def values(x):
        parts = zip(latents, np.split(x, ends[:-1]), strict=True)
        return rest | {vertex.name: part if vertex.size else part[0] for vertex, part in parts}

    def gradient(x):
        found = foppl.grad_log_prob(model.graph, values(x))
        return np.hstack([found[vertex.name] for vertex in latents])

    at_zero = gradient(np.zeros(ends[-1]))
    precision = np.array([at_zero - gradient(unit) for unit in np.eye(ends[-1])])
    mean = np.linalg.solve(precision, at_zero)
    top = foppl.log_prob(model.graph, values(mean))
    return top - np.linalg.slogdet(precision)[1] / 2, mean, precision


@pytest.mark.parametrize("name", GAUSSIAN)
def test_linear_gaussian_latents(name, at_any_cost):
    model = Collapsed(GAUSSIAN[name], **SERIES)
    assert sum(vertex.size or 1 for vertex in model.model.collapsed) >= 28
    points = np.random.default_rng(2).uniform(0.2, 1.5, (3, model.target.size))
    model.check_density(lambda *point: conditional(model, point)[0], *points, within=1e-7)
    _, mean, precision = conditional(model, points[0])
    white = (model.draws(points[0]) - mean) @ np.linalg.cholesky(precision)
    assert_follows(white, stats.norm())
    assert abs(white.T @ white / DRAWS - np.eye(len(mean))).max() < 6 / math.sqrt(DRAWS)


@pytest.mark.parametrize("family", ["mvn", "mvn-cholesky"])
def test_an_invalid_matrix_still_rules_a_run_out(family, at_any_cost):
    source = f"""(let [a (sample (flat)) b (sample (flat))]
        (foreach [y y] (observe (normal (sum (sample ({family} [0 0] [[a b] [0 1]]))) 1) y)))"""
    model = Collapsed(source, y=SERIES["y"])
    assert model.target.size == 2
    assert np.isfinite(model.at([1, 0], [-1, 0], [1, 0.5]).totals).tolist() == [True, False, False]


def test_a_coefficient_may_be_exactly_zero(at_any_cost):
    y = SERIES["y"]
    model = Collapsed(
        """(defn step [t x phi] (let [x (sample (normal (* phi x) 1))]
                                  (observe (normal x 1) (get y t)) x))
           (loop 30 0 step (sample (flat)))""",
        y=y,
    )

    def exact(phi):
        spread = np.linalg.inv(np.eye(30) - phi * np.eye(30, k=-1))
        return stats.multivariate_normal.logpdf(y, cov=spread @ spread.T + np.eye(30))

    model.check_density(exact, [0.5], [0], [1e-170], [1e-40])


def generated(rng):
    """Normal latents, sums of them with random coefficients, and observations of those."""
    names, lines = [], ["x0 (sample (normal 0 1))"]

    def term():
        name = names[-1 - min(rng.geometric(0.5) - 1, len(names) - 1)]
        forms = ["{0}", "(- {0})", "(* a {0})", "(/ {0} b)", "(* -0.5 {0} (- b 3))", "(- c {0})"]
        forms += ["(dot [{0} 2] [a {0}])", "(* 0 {0})", "(- {0} {0})"]
        return rng.choice(forms).format(name)

    for i in range(1, 25):
        names.append(f"x{i - 1}")
        sd, own = rng.choice(["1", "0.6", "c", "(* a b)"]), rng.choice(["1", "-2", "a", "(- a 2)"])
        draw = f"(sample (normal {term()} {sd}))"
        lines.append(f"x{i} " + rng.choice([draw, f"(+ (* 0.3 {term()}) (* {own} {draw}))"]))
        if rng.random() < 0.5:
            lines.append(f"_ (observe (normal (+ x{i} {term()}) {sd}) {rng.normal():.2f})")
    return f"(let [{SCALES} {' '.join(lines)}] x24)"


def test_a_long_smooth_trend_stays_sparse():
    y = np.cumsum(np.cumsum(np.random.default_rng(3).normal(0, 0.05, 400)))
    model = Collapsed(
        """(let [a (sample (flat)) c (sample (flat)) bend (sample (repeat 400 (normal 0 a)))]
             (observe (normal (cumsum (cumsum bend)) c) y))""",
        y=y,
    )
    assert model.sites == {"bend"}
    second = np.linalg.matrix_power(np.eye(400) - np.eye(400, k=-1), 2)

    def exact(a, c):
        covariance = a * a * np.eye(400) + c * c * second @ second.T
        return stats.multivariate_normal.logpdf(second @ y, cov=covariance)

    model.check_density(exact, [0.05, 0.3], [0.5, 1], within=1e-7)


@pytest.mark.parametrize("terms", [1, residuals.MAX_TERMS])
@pytest.mark.parametrize("seed", range(8))
def test_generated_linear_gaussian_programs(seed, terms, at_any_cost, monkeypatch):
    monkeypatch.setattr(residuals, "MAX_TERMS", terms)
    model = Collapsed(generated(rng := np.random.default_rng(seed)))
    assert model.target.size == 3
    points = rng.uniform(0.7, 1.2, (2, 3))
    model.check_density(lambda *point: conditional(model, point)[0], *points, within=1e-7)
    _, mean, precision = conditional(model, points[0])
    white = (model.draws(points[0]) - mean) @ np.linalg.cholesky(precision)
    assert abs(white.T @ white / DRAWS - np.eye(len(mean))).max() < 7 / math.sqrt(DRAWS)


PROCESS = """(let [a (sample (flat)) b (sample (flat)) c (sample (flat))
                   K (foreach [s x] (exp (- (/ (abs (- x s)) a))))
                   f (sample (mvn (* b x) K))]
               (observe (normal (+ (* b b) (get f at)) (* c sd)) y))"""


@pytest.mark.parametrize(("n", "rows"), [(20, 30), (50, 210)])
@pytest.mark.parametrize("prior", ["(mvn (* b x) K)", "(mvn-cholesky (* b x) (mat-cholesky K))"])
def test_a_latent_process_with_repeated_and_unseen_elements(n, rows, prior):
    source = PROCESS.replace("(mvn (* b x) K)", prior)
    x, at, sd = RNG.random(n), RNG.integers(n - 3, size=rows), RNG.uniform(0.5, 1, rows)
    model = Collapsed(source, x=x, at=at, sd=sd, y=(y := RNG.normal(size=rows)))
    assert model.sites == {"f"}

    def moments(a, b, c):
        prior = np.exp(-abs(np.subtract.outer(x, x)) / a)
        return b * b + b * x[at], prior[at][:, at] + np.diag((c * sd) ** 2), prior

    def exact(*point):
        return stats.multivariate_normal.logpdf(y, *moments(*point)[:2])

    model.check_density(exact, [0.3, 0.7, 1.2], [2, -1, 0.4])
    assert (model.at([-1, 0, 1], [1, 0, -1], [1, 0, 0]).totals == -math.inf).all()
    expected, seen, prior = moments(0.3, 0.7, 1.2)
    gain = np.linalg.solve(seen, prior[at]).T
    gaps = model.draws([0.3, 0.7, 1.2]) - 0.7 * x - gain @ (y - expected)
    white = np.linalg.solve(np.linalg.cholesky(prior - gain @ prior[at]), gaps.T)
    assert_follows(white, stats.norm())
    assert abs(white @ white.T / DRAWS - np.eye(n)).max() < 6 / math.sqrt(DRAWS)


def test_a_latent_process_that_needs_jitter_is_still_refused():
    source = """(let [a (sample (uniform 1 2)) K (foreach [s x] (exp (- (pow (/ (- x s) a) 2))))]
                  (observe (normal (sample (mvn (* 0 x) K)) 1) y) a)"""
    with pytest.raises(foppl.FopplError, match="singular to within rounding"):
        foppl.infer(foppl.compile(source, SERIES), seed=1)


@pytest.mark.parametrize("level", [0, 1e6])
def test_an_sd_may_be_tiny_beside_another(level):
    y, t = SERIES["y"], np.arange(30)
    model = Collapsed(
        f"""{WALK} (let [a (sample (flat)) c (sample (flat))]
              (observe (normal (loop 29 [(sample (normal {level} 10))] walk a) c) y))""",
        y=y + level,
    )

    def exact(a, c):
        covariance = 100 + a * a * np.minimum.outer(t, t) + c * c * np.eye(30)
        return stats.multivariate_normal.logpdf(y, cov=covariance)

    points = [1, 1], [1e-6, 1], [1e-12, 1], [1e-30, 1], [1, 1e-12], [1e3, 1e-9]
    model.check_density(exact, *points, within=1e-7)
    assert (model.at([0, 1], [-1, 1], [1, 0], [1, -1]).totals == -math.inf).all()


@pytest.mark.parametrize(
    "use",
    [
        "(observe (normal (exp (last xs)) 1) 0)",
        "(observe (normal (* (last xs) (last xs)) 1) 0)",
        "(observe (normal (/ 1 (last xs)) 1) 0)",
        "(observe (normal 0 (last xs)) 0)",
        "(observe (normal 0 1) (last xs))",
        "(observe (laplace (last xs) 1) 0)",
        "(observe (normal (sample (laplace (last xs) 1)) 1) 0)",
        "(when (sample (flip 0.5)) (observe (normal (last xs) 1) 0))",
        "(observe (normal (+ (last xs) (sample (flip 0.5))) 1) 0)",
        "(observe (mvn [0 0] [[1 0] [0 (last xs)]]) [0 0])",
        "(observe (mvn [0 0] [[1 0] [0 1]]) [0 (last xs)])",
        "(observe (normal (get [0 (last xs)] (sample (bernoulli 0.5))) 1) 0)",
        "(observe (discrete [1 (last xs)]) 0)",
        "(factor (last xs))",
        "(factor (log-prob (normal (last xs) 1) 0))",
    ],
)
def test_any_other_use_keeps_a_latent_and_its_parents(use):
    source = f"{WALK} (let [xs (loop 29 [0] walk 1)] (observe (normal xs 1) y) {use})"
    assert not Collapsed(source, y=SERIES["y"]).sites


@pytest.mark.parametrize(
    ("prior", "use"),
    [
        ("(beta 1 1)", "(observe (bernoulli (* 0.5 x)) 1)"),
        ("(beta 1 1)", "(observe (bernoulli x) 1) (observe (normal x 1) 0)"),
        ("(beta 1 1)", "(observe (bernoulli x) (sample (flip 0.5)))"),
        ("(beta 1 1)", "(when (sample (flip 0.5)) (observe (bernoulli x) 1))"),
        ("(gamma 1 1)", "(observe (poisson (* x x)) 1)"),
        ("(gamma 1 1)", "(observe (bernoulli x) 1)"),
        ("(poisson 3)", "(observe (binomial x (/ 1 (inc x))) 1)"),
        ("(poisson 3)", "(observe (binomial x 0.5) 1) (observe (binomial (- x 1) 0.5) 1)"),
    ],
)
def test_any_other_use_keeps_a_leaf(prior, use):
    assert not Collapsed(f"(foreach 20 [] (let [x (sample {prior})] {use}))").sites


def test_flat_latents_that_are_not_identified_stay():
    source = f"""{WALK} (let [u (sample (flat)) v (sample (flat))]
        (observe (normal (+ (loop 29 [u] walk 1) (* 0.3 v)) 1) y))"""
    assert [v.name for v in Collapsed(source, y=SERIES["y"]).target.latents] == ["u", "v"]


def test_a_dense_problem_is_left_to_the_sampler():
    source = """(let [beta (sample (repeat 60 (normal 0 (sample (half-normal 1)))))]
        (observe (normal (mat-mul X beta) 1) y))"""
    assert not Collapsed(source, X=RNG.normal(size=(400, 60)), y=RNG.normal(size=400)).sites


def test_the_rows_of_a_regression_on_groups_are_not_made(monkeypatch):
    monkeypatch.delattr(Model, "with_rows_of")
    source = """(let [b (sample (normal 0 1)) s (sample (half-normal 1))
                      a (sample (repeat 30 (normal 0 s)))]
        (foreach [g g, x x, y y] (observe (normal (+ (get a g) (* b x)) 1) y)))"""
    x, y = RNG.normal(size=(2, 900))
    assert not Collapsed(source, g=np.arange(900) % 30, x=x, y=y).sites


# Whole fits


def test_a_fit_has_the_posterior_of_every_latent_and_of_a_forecast():
    y, t = SERIES["y"], np.arange(33)
    graph = foppl.compile(
        f"""{WALK} (let [sd (sample (half-normal 1)) xs (loop 32 [(sample (normal 0 1))] walk sd)]
              (observe (normal (take 30 xs) 0.5) y) {{:sd sd :mid (get xs 9) :next (last xs)}})""",
        {"y": y},
    )
    posterior = foppl.infer(graph, seed=1)
    assert "integrated out" in posterior.reason
    sds, logs, moments = np.linspace(0.2, 2.5, 200), [], []
    for sd in sds:
        prior = 1 + sd * sd * np.minimum.outer(t, t)
        seen = prior[:30, :30] + 0.25 * np.eye(30)
        logs.append(stats.multivariate_normal.logpdf(y, cov=seen) - sd * sd / 2)
        gain = np.linalg.solve(seen, prior[:30]).T
        mean, variance = gain @ y, np.diag(prior - gain @ prior[:30])
        moments.append([[sd, *mean[[9, 32]]], [sd * sd, *(variance + mean * mean)[[9, 32]]]])
    means, squares = np.tensordot(special.softmax(logs), moments, 1)
    for name, mean, sd in zip(
        ("sd", "mid", "next"), means, np.sqrt(squares - means**2), strict=True
    ):
        assert posterior[name].mean() == pytest.approx(mean, abs=0.08 * sd)
        assert posterior[name].std() == pytest.approx(sd, rel=0.06)


def test_a_forecast_whose_covariance_may_be_invalid_is_integrated_out_with_the_series():
    y = np.column_stack([SERIES["y"], SERIES["x"]])
    source = """(defn step [t x Q] (observe (normal x 0.5) (get y t)) (sample (mvn x Q)))
                (let [c (sample (uniform -2 2))] {:c c :next (loop 30 [0 0] step [[1 c] [c 1]])})"""
    posterior = foppl.infer(foppl.compile(source, {"y": y}), seed=1)
    cs, steps = np.linspace(-1, 1, 201)[1:-1], np.minimum.outer(np.arange(30), np.arange(30))
    covariances = [np.kron(steps, [[1, c], [c, 1]]) + 0.25 * np.eye(60) for c in cs]
    weights = special.softmax(
        [stats.multivariate_normal.logpdf(y.ravel(), cov=x) for x in covariances]
    )
    assert posterior["c"].mean() == pytest.approx(weights @ cs, abs=0.1 * posterior["c"].std())
    ahead = [
        np.kron(np.arange(30), [1, c]) @ np.linalg.solve(x, y.ravel())
        for c, x in zip(cs, covariances, strict=True)
    ]
    assert posterior["next"][..., 0].mean() == pytest.approx(weights @ ahead, abs=0.08)
    assert "`sample1` integrated out" in posterior.reason


@pytest.mark.parametrize(
    ("prior", "observation", "applies"),
    [
        ("(normal 0 s)", "(normal (cumsum x) 1)", True),
        ("(normal 0 s)", "(normal 0 (exp (cumsum x)))", False),
        ("(normal 0 s)", "(normal x 1)", False),
        ("(gamma s 1)", "(poisson x)", True),
        ("(poisson s)", "(binomial x 0.5)", True),
    ],
)
def test_a_latent_array_is_unrolled_only_for_a_rule(prior, observation, applies):
    source = f"""(let [s (sample (half-normal 1)) x (sample (repeat 30 {prior}))]
                   (observe {observation} y) s)"""
    with rolling_from(8):
        graph = foppl.compile(source, {"y": np.arange(30) % 3})
        model = Model(graph, arrays=Arrays.ALL)
        assert is_worth_unrolling(model) == (applies and bool(model.latent_arrays))
        assert ("`x` integrated out" in foppl.infer(graph, seed=1, draws=50).reason) == applies


@pytest.mark.parametrize("sites", [3, 24])
def test_a_count_whose_rate_a_discrete_latent_switches_off(sites):
    y = np.resize([[0, 0, 0], [2, 1, 4], [0, 1, 0], [3, 3, 2]], (sites, 3))
    source = """(let [rate (sample (gamma 6 1))]
        (foreach [y y] (let [z (sample (bernoulli 0.7)) n (sample (poisson (* rate z)))]
          (observe (binomial n 0.4) y))))"""
    posterior = foppl.infer(foppl.compile(source, {"y": y}), seed=1, draws=4000)
    n, rates = np.arange(80), np.linspace(0.01, 20, 500)
    seen = stats.binom.pmf(y[:, :, None], n, 0.4).prod(axis=1)
    occupied = 0.7 * stats.poisson.pmf(n, rates[:, None, None]) * seen
    either = occupied.sum(axis=2) + 0.3 * seen[:, 0]
    weights = special.softmax(np.log(either).sum(axis=1) + stats.gamma.logpdf(rates, 6))
    exact = {"rate": rates, "z": occupied.sum(axis=2) / either, "n": occupied @ n / either}
    for name, means in exact.items():
        draws = posterior[name]
        error = abs(draws.mean(axis=(0, 1)) - weights @ means)
        assert (error <= 0.05 * draws.std(axis=(0, 1)) + 1e-9).all()
    assert not posterior["n"][posterior["z"] == 0].any()


def test_a_model_with_no_latent_left_gives_independent_draws():
    source = "(let [n (sample (poisson 9))] (observe (binomial n 0.25) 3) n)"
    assert_follows(foppl.infer(foppl.compile(source), seed=1)["n"], stats.poisson(6.75, loc=3))


def test_a_latent_that_is_given_a_start_stays():
    source = "(let [n (sample (poisson 9))] (observe (binomial n 0.25) 3) n)"
    assert foppl.infer(foppl.compile(source), seed=1, init={"n": 5}).engine == "gibbs"
