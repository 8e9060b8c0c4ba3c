"""Groups that may be all alike, under priors that are not normal. The answers are by quadrature."""

import numpy as np
import pytest
from monte_carlo import assert_mean, fit
from scipy import stats
from scipy.special import logsumexp, softmax

import foppl
from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.family import FAMILIES
from foppl.compiler.passes.spreads import NARROW, spread_of

# Each is around 0.5, with a width of about s.
PRIORS = {
    "(gamma (/ 0.25 (* s s)) (/ 0.5 (* s s)))": lambda s: stats.gamma(0.25 / s**2, 0, 2 * s**2),
    "(inverse-gamma (/ (* s s)) (/ 0.5 (* s s)))": lambda s: stats.invgamma(s**-2, 0, 0.5 / s**2),
    "(beta (/ (* s s)) (/ (* s s)))": lambda s: stats.beta(s**-2, s**-2),
    "(weibull (/ s) 0.5)": lambda s: stats.weibull_min(1 / s, 0, 0.5),
    "(gumbel 0.5 s)": lambda s: stats.gumbel_r(0.5, s),
    "(skew-normal 0.5 s 3)": lambda s: stats.skewnorm(3, 0.5, s),
    "(truncated (normal 0.5 s) 0.4 ##Inf)": lambda s: stats.truncnorm(-0.1 / s, np.inf, 0.5, s),
    "(truncated (normal 0.5 s) 0 0.6)": lambda s: stats.truncnorm(-0.5 / s, 0.1 / s, 0.5, s),
}
Y = 0.5 + 0.1 * stats.norm.ppf(np.linspace(0.03, 0.97, 30))
SHARES = np.linspace(0, 1, 401)[1::2]


def source_of(prior, log_width):
    return f"""(let [t (sample {log_width}) s (exp t) x (sample (repeat (count y) {prior}))]
                 (observe (logistic x 0.05) y) t)"""


def log_likelihood(prior, t):
    """Below a width of e⁻¹⁰, the data cannot tell it from none."""
    x = PRIORS[prior](np.exp(np.clip(t, -10, 1))[:, None]).ppf(SHARES)
    return np.log(stats.logistic.pdf(Y[:, None, None], x, 0.05).mean(axis=2)).sum(axis=0)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize(
    ("lowest", "highest"), [(-7, 0), (-60, -6)], ids=["narrow", "past rounding"]
)
def test_the_width_of_a_prior_may_go_to_zero(prior, lowest, highest):
    t = np.linspace(lowest, highest, 1201)[1::2]
    masses = softmax(log_likelihood(prior, t))
    posterior = fit(source_of(prior, f"(uniform {lowest} {highest})"), data={"y": Y})
    assert not posterior.warnings
    assert_mean(posterior["t"], masses @ t)
    assert_mean(posterior["t"] < 0.8 * lowest, masses[t < 0.8 * lowest].sum())


@pytest.mark.parametrize("prior", list(PRIORS)[::3])
def test_tempering_starts_from_the_prior(prior):
    t = np.linspace(-5, 0, 401)[1::2]
    posterior = fit(source_of(prior, "(uniform -5 0)"), "smc", {"y": Y}, draws=250)
    expected = logsumexp(log_likelihood(prior, t)) - np.log(len(t))
    assert posterior.log_evidence == pytest.approx(expected, abs=0.25)


def test_rows_that_are_kept_as_an_array_are_non_centred_too():
    prior, y = next(iter(PRIORS)), np.resize(Y, 6000)
    graph = foppl.compile(source_of(prior, "(uniform -9 -7)"), {"y": y})
    posterior = foppl.infer(graph, seed=1, draws=200)
    assert_mean(posterior["t"], -8)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("gamma", lambda s: (s**-2, 3.0)),
        ("inverse-gamma", lambda s: (s**-2, 3.0)),
        ("beta", lambda s: (2 * s**-2, 2 * s**-2)),
        ("weibull", lambda s: (1 / s, 3.0)),
        ("gumbel", lambda s: (3.0, s)),
    ],
)
def test_the_density_has_no_step_where_its_limit_takes_over(name, parameters):
    wide, narrow = (
        spread_of(Distribution(FAMILIES[name], parameters(NARROW * times))) for times in (2, 0.1)
    )
    for z in (-2.0, 0.0, 1.5):
        assert wide.log_density(z) == pytest.approx(narrow.log_density(z), abs=2e-4)


@pytest.mark.parametrize("ends", ["0 ##Inf", "0.4 0.5", "##-Inf -90"])
def test_a_truncated_normal_whose_mean_is_far_outside_leaves_its_width_free(ends):
    source = f"""(let [t (sample (normal -12 6))
                       x (sample (repeat 5 (truncated (normal -50 (exp t)) {ends})))]
                   (observe (normal x 1e6) [0 0 0 0 0]) t)"""
    posterior = fit(source)
    assert_mean(posterior["t"], -12)
    assert_mean(posterior["t"] < -18, stats.norm.cdf(-1))
