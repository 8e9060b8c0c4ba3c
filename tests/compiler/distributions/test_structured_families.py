"""`ordered`, `lkj-cholesky`, `mvn-cholesky` and the improper priors, against exact answers."""

import itertools
import math
import pickle

import numpy as np
import pytest
from density_checks import assert_coordinates_agree, assert_densities_agree
from monte_carlo import Moments, assert_mean, assert_moments, fit, moments_of, weighted_moments
from number_checks import assert_drawn_from, both_draws
from scipy import special, stats

import foppl
from foppl.compiler.distributions.ordered import _sorting_network
from foppl.compiler.export.flat import as_program

SAMPLERS = ["nuts", "gibbs", "metropolis"]
FROM_THE_PRIOR = [("lw", {}), ("trace-lw", {}), ("trace-mh", {}), ("gibbs", {"proposal": "prior"})]


@pytest.mark.parametrize("length", range(1, 12))
def test_the_network_sorts(length):
    """By Knuth's principle, it is enough that it sorts all zeros and ones."""
    columns = np.array(list(itertools.product([0, 1], repeat=length))).T
    for i, j in _sorting_network(length):
        columns[[i, j]] = np.sort(columns[[i, j]], axis=0)
    assert (np.diff(columns, axis=0) >= 0).all()


@pytest.mark.parametrize(
    "base",
    ["(normal m 1)", "(gamma 2 (exp m))", "(uniform m 9)", "(truncated (normal 0 1) ##-Inf m)"],
)
def test_ordered_on_each_kind_of_support(base):
    source = f"(let [m (sample (normal 0 1))] (sample (ordered {base} 3)))"
    assert assert_densities_agree(source, points=1)
    assert_coordinates_agree(source, points=1)


def test_an_ordered_mixture():
    rng = np.random.default_rng(0)
    y = rng.normal(np.where(rng.random(40) < 0.3, -1.0, 1.5))
    source = """(let [mu (sample (ordered (normal 0 3) 2))
                      z  (sample (bernoulli (repeat (count y) 0.7)))]
                  (observe (normal (get mu z) 1) y))"""
    low, high = np.meshgrid(*[np.linspace(-8, 8, 321)] * 2)
    likes = 0.3 * stats.norm.pdf(y, low[..., None]) + 0.7 * stats.norm.pdf(y, high[..., None])
    weights = likes.prod(-1) * np.exp(-(low**2 + high**2) / 18) * (low < high)
    posterior = fit(source, data={"y": y})
    answers = {"mu[0]": weighted_moments(low, weights), "mu[1]": weighted_moments(high, weights)}
    assert_moments(posterior, answers)
    assert not posterior.warnings


@pytest.mark.parametrize(("order", "eta"), [(2, 0.7), (4, 2.5)])
def test_lkj_draws_have_beta_correlations(order, eta):
    margin = stats.beta(*[eta - 1 + order / 2] * 2, -1, 2)
    for draws in both_draws([f"(lkj-cholesky {order} {eta})"]):
        factors = draws.reshape(-1, order, order)
        correlations = factors @ factors.transpose(0, 2, 1)
        for i, j in zip(*np.tril_indices(order, -1), strict=True):
            assert_drawn_from(correlations[:, i, j], margin.cdf, False)


def test_lkj_density_is_that_of_the_paper_times_the_jacobian():
    correlation, eta = np.array([[1, 0.3, -0.5], [0.3, 1, 0.2], [-0.5, 0.2, 1]]), 1.7
    factor, shapes = np.linalg.cholesky(correlation), {k: eta + (k - 1) / 2 for k in (1, 2)}
    log_mass = sum(
        k * ((2 * b - 1) * math.log(2) + special.betaln(b, b)) for k, b in shapes.items()
    )
    expected = (eta - 1) * math.log(np.linalg.det(correlation)) - log_mass + math.log(factor[1, 1])
    latent = foppl.compile(f"(let [L (sample (lkj-cholesky 3 {eta}))] L)")
    assert foppl.log_prob(latent, {"L": factor}) == pytest.approx(expected)
    assert foppl.log_prob(latent, {"L": factor.T}) == -math.inf
    observed = foppl.run(f"(observe (lkj-cholesky 3 {eta}) L)", {"L": factor})
    assert observed.log_weight == pytest.approx(expected)


@pytest.mark.parametrize(("engine", "options"), [(e, {}) for e in SAMPLERS] + FROM_THE_PRIOR)
def test_a_correlation_under_each_engine(engine, options):
    source = """(let [L (sample (lkj-cholesky 2 2))] (observe (mvn-cholesky [0 0] L) [1 1.5]) L)"""
    rho = np.linspace(-1, 1, 2001)[1:-1]
    weights = np.sqrt(1 - rho**2) * np.exp(-(3.25 - 3 * rho) / (2 * (1 - rho**2)))
    posterior = fit(source, engine, draws=600 if "trace" in engine else 2000, **options)
    assert_moments(posterior, {"L[1,0]": weighted_moments(rho, weights)})
    assert posterior["L"].shape[2:] == (2, 2)
    assert not any("`L[0" in warning for warning in posterior.warnings)


SLOPES = """
(let [mu     (sample (normal [0 0] 5))
      tau    (sample (half-normal [1 1]))
      L      (sample (lkj-cholesky 2 2))
      effect (sample (repeat 8 (mvn-cholesky mu (mat-mul (mat-diag tau) L))))
      [a b]  (mat-transpose effect)]
  (observe (normal (+ (get a group) (* (get b group) x)) 0.7) y))"""


def test_correlated_intercepts_and_slopes():
    """The answer integrates the normal latents out exactly, and the other three on a grid."""
    rng, x = np.random.default_rng(1), np.array([-1.0, 0, 1, 2])
    design = np.column_stack([np.ones(4), x])
    y = rng.normal(rng.multivariate_normal([1, -1], [[1, 0.4], [0.4, 0.3]], 8) @ design.T, 0.7)
    middles = (np.arange(40) + 0.5) / 40
    s, t, rho = (a.ravel() for a in np.meshgrid(4 * middles, 3 * middles, 2 * middles - 1))
    spread = np.array([[s * s, rho * s * t], [rho * s * t, t * t]]).transpose(2, 0, 1)
    spread += 0.49 * np.linalg.inv(design.T @ design)
    estimates = np.linalg.lstsq(design, y.T, rcond=None)[0].T
    centre, of_centre = estimates.mean(axis=0), spread / 8 + 25 * np.eye(2)
    scatter = (estimates - centre).T @ (estimates - centre)
    deviance = 7 * np.linalg.slogdet(spread)[1] + (np.linalg.inv(spread) * scatter).sum((1, 2))
    deviance += np.linalg.slogdet(of_centre)[1] + np.linalg.inv(of_centre) @ centre @ centre
    weights = np.exp(-(deviance + s * s + t * t) / 2) * (1 - rho**2)

    data = {"y": y.ravel(), "x": np.tile(x, 8), "group": np.repeat(range(8), 4)}
    posterior = fit(SLOPES, data=data)
    values = {"tau[0]": s, "tau[1]": t, "L[1,0]": rho}
    assert_moments(posterior, {name: weighted_moments(v, weights) for name, v in values.items()})
    assert_mean(
        posterior["mu[1]"], np.average(25 * np.linalg.inv(of_centre)[:, 1] @ centre, 0, weights)
    )
    assert "`effect` partially non-centred" in posterior.reason
    assert posterior.divergences <= 2  # about one seed in five has one
    assert len(posterior.warnings) == bool(posterior.divergences)


def test_the_new_forms_survive_text_pickle_and_drawing():
    source = """(let [m (sample (half-flat))
                      c (sample (ordered (truncated (normal m 1) 0 9) 2))
                      L (sample (lkj-cholesky 2 m))
                      K (mat-cholesky (mat-add (mat-diag c) 0.5))]
                  (observe (mvn-cholesky (mat-solve K c) L) [1 2]))"""
    graph = foppl.compile(source)
    point = {"m": 0.7, "c": [1, 2], "L": [[1, 0], [0.6, 0.8]]}
    expected = foppl.log_prob(graph, point)
    assert math.isfinite(expected)
    for other in (foppl.compile(as_program(graph)), pickle.loads(pickle.dumps(graph))):
        assert foppl.log_prob(other, point) == pytest.approx(expected)
    picture = graph.to_graphviz().source
    for text in ["flat()", "ordered(truncated(normal(", "matrix of 2×2"]:
        assert text in picture


def test_a_gradient_through_cholesky_and_solve():
    source = """(let [v (sample (gamma [3 4] 1)) K (mat-add (mat-diag v) 0.5)]
                  (observe (normal (mat-solve K (mat-solve (mat-cholesky K) v)) 1) [1 2]))"""
    assert assert_densities_agree(source, points=1)


@pytest.mark.parametrize("engine", SAMPLERS)
def test_flat_priors_give_the_classical_answer(engine):
    y = 1e4 + 50 * np.random.default_rng(0).normal(size=12)
    source = (
        "(let [m (sample (flat)) s (sample (half-flat))] (observe (normal m s) y) {:v (* s s)})"
    )
    posterior, squares = fit(source, engine, {"y": y}, draws=3000), 12 * y.var()
    assert_moments(posterior, {"m": moments_of(stats.t(10, y.mean(), np.sqrt(squares / 120)))})
    assert_mean(posterior["v"], stats.invgamma(5, 0, squares / 2).mean())
    assert not any("improper" in warning for warning in posterior.warnings)


def test_flat_cutpoints():
    source = "(let [c (sample (ordered (flat) 2))] (observe (normal c 1) [0 0]))"
    answer = Moments(math.pi**-0.5, (1 - 1 / math.pi) ** 0.5)
    assert_moments(fit(source), {"c[1]": answer})


@pytest.mark.parametrize(("engine", "options"), FROM_THE_PRIOR)
def test_an_improper_prior_cannot_be_drawn(engine, options):
    with pytest.raises(foppl.FopplError, match=r"`m` cannot be drawn.*improper") as caught:
        fit("(let [m\n (sample (flat))] (observe (normal m 1) 3))", engine, **options)
    assert caught.value.line == 2


@pytest.mark.parametrize("engine", ["nuts", "gibbs"])
@pytest.mark.parametrize(
    "source",
    [
        "(let [a (sample (flat)) b (sample (flat))] (observe (normal (+ a b) 1) [1 2]))",
        "(let [b (sample (flat))] (observe (bernoulli (sigmoid (* b [-1 1]))) [0 1]))",
        "(let [s (sample (half-flat))] (observe (normal 0 s) 1))",
    ],
)
def test_an_improper_posterior_does_not_pass_silently(source, engine):
    posterior = fit(source, engine, draws=200, warmup=150)
    assert any("may be improper" in warning for warning in posterior.warnings)


def test_an_approximation_says_that_it_cannot_tell():
    posterior = fit("(observe (normal (+ (sample (flat)) (sample (flat))) 1) 2)", "vi")
    assert any("improper" in warning for warning in posterior.warnings)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("(let [m (sample (flat))] (sample (normal m 1)))", "the posterior is improper: `m`"),
        ("(when (sample (flip 0.5)) (sample (flat)))", "under a random `if`: it is improper"),
        ("(sample (when (sample (flip 0.5)) (flat)))", "improper"),
        ("(sample (ordered (poisson 1) 2))", "needs a continuous family"),
        ("(sample (ordered (normal [0 1] 1) 2))", "sorts draws of one distribution"),
        ("(sample (ordered (normal 0 1) 0))", "at least 1"),
        ("(observe (ordered (normal 0 1) 2) [2 1])", "in rising order"),
        ("(sample (lkj-cholesky (sample (poisson 3)) 1))", "must be constant"),
        ("(sample (lkj-cholesky 1e4 1))", "limit of 100 rows"),
        ("(sample (lkj-cholesky 2 0))", "eta of `lkj-cholesky` must be a positive"),
        ("(observe (lkj-cholesky 2 1) [[1 0.5] [0.5 1]])", "lower triangular"),
        ("(sample (mvn-cholesky [0 0] [[1 0.5] [0.5 1]]))", "lower triangular"),
        ("(mat-cholesky [[1 2] [2 1]])", "positive definite"),
        ("(mat-solve [[1 2 3] [4 5 6] [7 8 9]] [1 2 3])", "singular"),
        ("(mat-solve [[1 2]] [1])", "square"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(foppl.FopplError, match=message) as caught:
        fit(source)
    assert caught.value.line == 1


@pytest.mark.parametrize(
    "source",
    [
        "(censored (truncated (normal 0 1) 0 9) 1 2)",
        "(mixture [1 1] [(dirac 0) (poisson 2)])",
        "(ordered (gamma 2 1) 3)",
        "(lkj-cholesky 2 1)",
        "(zero-sum-normal 3 1)",
        "(icar 3 [0 1] [1 2])",
    ],
)
def test_a_family_with_arguments_survives_pickling(source):
    graph = foppl.compile(f"(sample {source})")
    copy = pickle.loads(pickle.dumps(graph))
    assert str(copy) == str(graph)
    assert np.array_equal(*(foppl.run(g, seed=1).value for g in (graph, copy)))
