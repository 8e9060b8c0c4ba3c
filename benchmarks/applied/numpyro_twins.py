"""The applied models in NumPyro, as an expert would write them for speed.

Predictors are centred, groups are non-centred where the data are weak, and discrete latents are
summed out. Each has the posterior of its FOPPL model.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.nn import log_sigmoid, logsumexp, sigmoid, softplus
from numpyro import deterministic, factor, sample
from scipy.special import gammaln

from harness.cases import Data


def _flat(name: str, *shape: int) -> jax.Array:
    return sample(name, dist.ImproperUniform(dist.constraints.real, (), shape))


def _standard(name: str, *shape: int) -> jax.Array:
    return sample(name, dist.Normal().expand(shape))


def _derived(name: str, prior: dist.Distribution, value: jax.Array) -> jax.Array:
    """A parameter computed from flat ones. The caller adds any Jacobian that is not constant."""
    factor(f"{name}_prior", prior.log_prob(value).sum())
    return deterministic(name, value)


def _linear_predictor(
    x: np.ndarray, alpha_sd: float, beta_sd: float, guess: float = 0.0
) -> jax.Array:
    """`alpha + x @ beta`, sampled as the coefficients of standardised predictors."""
    centre, spread = x.mean(axis=0), x.std(axis=0)
    level, slopes = guess + _flat("level"), _flat("slopes", x.shape[1])
    beta = _derived("beta", dist.Normal(0, beta_sd), slopes / spread)
    _derived("alpha", dist.Normal(0, alpha_sd), level - centre @ beta)
    return level + ((x - centre) / spread) @ slopes


def _key(parameter: jax.Array) -> jax.Array:
    """A key for drawing a latent that was summed out.

    NumPyro gives none when it computes deterministic sites, so the low bits of a parameter's draw
    are the seed. The density does not use such draws, and XLA drops them from the gradient.
    """
    bits = jax.lax.bitcast_convert_type(jax.lax.stop_gradient(parameter), jnp.uint32)
    return jax.random.key(bits[0])


def house_prices(d: Data) -> None:
    x = np.column_stack([np.ones(d["n"]), d["living_area"], d["total_area"], d["rooms"], d["year"]])
    q, r = np.linalg.qr(x)
    least_squares = q.T @ d["price"]
    spread = np.std(d["price"] - q @ least_squares)
    rotated = least_squares + spread * _flat("z", 5)
    coefficients = np.linalg.inv(r) @ rotated
    _derived("alpha", dist.Normal(0, 1e7), coefficients[0])
    _derived("beta", dist.Normal(0, 1e5), coefficients[1:])
    sigma = deterministic("sigma", spread * sample("relative", dist.HalfNormal(1e5 / spread)))
    sample("y", dist.Normal(q @ rotated, sigma), obs=d["price"])


def robust(d: Data) -> None:
    mean = _linear_predictor(d["x"], 100, 10, d["y"].mean())
    sigma, nu = sample("sigma", dist.HalfCauchy(5)), sample("nu", dist.Gamma(2, 0.1))
    # StudentT would broadcast nu, and take its log-gammas once for each observation.
    at_mode = dist.StudentT(nu, 0, sigma).log_prob(0.0)
    factor(
        "y", d["n"] * at_mode - (nu + 1) / 2 * jnp.log1p(((d["y"] - mean) / sigma) ** 2 / nu).sum()
    )


def autoregression(d: Data) -> None:
    y, p, centre = d["y"], d["p"], d["y"].mean()
    lags = np.column_stack([y[p - k : -k] for k in range(1, p + 1)]) - centre
    level, phi = centre + _flat("level"), _standard("phi", p)
    _derived("alpha", dist.Normal(0, 10), level - centre * phi.sum())
    sample("y", dist.Normal(level + lags @ phi, sample("sigma", dist.HalfCauchy(2.5))), obs=y[p:])


def volatility(d: Data) -> None:
    mu, phi = sample("mu", dist.Normal(0, 5)), sample("phi", dist.Beta(20, 1.5))
    sigma = sample("sigma", dist.HalfNormal(1))
    first = sample("first", dist.Normal(mu, sigma / jnp.sqrt(1 - phi**2)))
    shocks = jnp.append(first - mu, sigma * _standard("shocks", d["n"] - 1))
    _, swing = jax.lax.scan(lambda before, shock: (phi * before + shock,) * 2, 0.0, shocks)
    factor("y", -0.5 * (mu + swing + d["y"] ** 2 * jnp.exp(-mu - swing)).sum())


def nested_groups(d: Data) -> None:
    beta = sample("beta", dist.Normal(0, 5))
    level = d["score"].mean() + _flat("level")
    mu = _derived("mu", dist.Normal(50, 25), level - beta * d["hours"].mean())
    schools = sample("sigma_school", dist.HalfNormal(10)) * _standard("z_school", d["n_schools"])
    classes = sample("sigma_class", dist.HalfNormal(10)) * _standard("z_class", d["n_classes"])
    class_mean = deterministic("school_mean", mu + schools)[d["school"]] + classes
    mean = class_mean[d["classroom"]] + beta * d["hours"]
    sample("y", dist.Normal(mean, sample("sigma_y", dist.HalfNormal(20))), obs=d["score"])


def varying_slopes(d: Data) -> None:
    centre = np.array([250.0, 0.0])
    mu = _derived("mu", dist.Normal(centre, np.array([100, 50])), centre + 10 * _flat("offset", 2))
    tau = sample("tau", dist.HalfNormal(np.array([50.0, 20.0])))
    rho, z = sample("rho", dist.Uniform(-1, 1)), _standard("z", 2, d["n_subjects"])
    intercept = mu[0] + tau[0] * z[0]
    slope = mu[1] + tau[1] * (rho * z[0] + jnp.sqrt(1 - rho**2) * z[1])
    mean = intercept[d["subject"]] + slope[d["subject"]] * d["day"]
    sample("y", dist.Normal(mean, sample("sigma", dist.HalfNormal(50))), obs=d["reaction"])


def gaussian_process(d: Data) -> None:
    lengthscale = sample("lengthscale", dist.InverseGamma(5, 5))
    amplitude, sigma = sample("amplitude", dist.HalfNormal(2)), sample("sigma", dist.HalfNormal(1))
    correlation = jnp.exp(-0.5 * (d["x"][:, None] - d["x"]) ** 2 / lengthscale**2)
    covariance = amplitude**2 * correlation + sigma**2 * np.eye(d["n"])
    sample("y", dist.MultivariateNormal(np.zeros(d["n"]), covariance), obs=d["y"])


def zero_inflated(d: Data) -> None:
    p_idle, log_rate = sample("p_idle", dist.Beta(1, 1)), _linear_predictor(d["x"], 5, 2)
    fished = jnp.log1p(-p_idle) + d["y"] * log_rate - jnp.exp(log_rate)
    factor("y", jnp.where(d["y"] == 0, jnp.logaddexp(jnp.log(p_idle), fished), fished).sum())


def survival(d: Data) -> None:
    shape, log_days = sample("shape", dist.Gamma(2, 1)), np.log(d["days"])
    log_cumulative_hazard = shape * (log_days - _linear_predictor(d["x"], 10, 1, log_days.mean()))
    deaths = d["died"] * (jnp.log(shape) + log_cumulative_hazard)
    factor("y", (deaths - jnp.exp(log_cumulative_hazard)).sum())


def recapture(d: Data) -> None:
    seasons, sightings = np.arange(1, d["n_seasons"] + 1), d["seen"].sum()
    last_seen = (d["seen"] * seasons).max(axis=1)
    known_alive = (last_seen[:, None] >= seasons).sum(axis=0)
    phi, p = sample("phi", dist.Uniform().expand([len(seasons)])), sample("p", dist.Uniform())
    never_again = [1.0]
    for survives in phi[::-1]:
        never_again.insert(0, 1 - survives + survives * (1 - p) * never_again[0])
    factor("alive", known_alive @ jnp.log(phi))
    factor("seen", sightings * jnp.log(p) + (known_alive.sum() - sightings) * jnp.log1p(-p))
    factor(
        "lost", np.bincount(last_seen, minlength=len(never_again)) @ jnp.log(jnp.array(never_again))
    )


def item_response(d: Data) -> None:
    mu = sample("mu_difficulty", dist.Normal(0, 2))
    sigma = sample("sigma_difficulty", dist.HalfNormal(2))
    difficulty = sample("difficulty", dist.Normal(mu, sigma).expand([d["n_items"]]))
    discrimination = sample("discrimination", dist.LogNormal(0, 0.4).expand([d["n_items"]]))
    logits = discrimination * (_standard("ability", d["n"], 1) - difficulty)
    sample("y", dist.Bernoulli(logits=logits), obs=d["correct"])


def change_point(d: Data) -> None:
    early, late = sample("early", dist.Exponential(0.5)), sample("late", dist.Exponential(0.5))
    years_before, count_before = np.arange(d["n"]), np.cumsum(d["y"]) - d["y"]
    log_weights = count_before * jnp.log(early / late) - years_before * (early - late)
    factor("y", logsumexp(log_weights) + d["y"].sum() * jnp.log(late) - d["n"] * late)
    deterministic("change", jax.random.categorical(_key(early), log_weights))


def occupancy(d: Data) -> None:
    alpha, beta = (sample(name, dist.Normal(0, 2.5).expand([2])) for name in ("alpha", "beta"))
    suitability, detection = beta[0] + beta[1] * d["forest"], alpha[0] + alpha[1] * d["wind"]
    log_odds = suitability + (d["seen"] * detection - softplus(detection)).sum(axis=1)
    ever_seen = d["seen"].any(axis=1)
    either = jnp.where(ever_seen, log_odds, softplus(log_odds))
    factor("y", (log_sigmoid(-suitability) + either).sum())
    deterministic(
        "n_occupied", (ever_seen | jax.random.bernoulli(_key(beta[0]), sigmoid(log_odds))).sum()
    )


def beta_binomial(d: Data) -> None:
    phi, kappa = sample("phi", dist.Beta(1, 1)), sample("kappa", dist.Gamma(2, 0.05))
    a, b = phi * kappa, (1 - phi) * kappa
    sample("y", dist.BetaBinomial(a, b, d["trials"]), obs=d["y"])
    y, trials = d["y"][:5], d["trials"][:5]
    deterministic("first_rates", jax.random.beta(_key(phi), a + y, b + trials - y))


def ordinal(d: Data) -> None:
    centre, spread = d["x"].mean(axis=0), d["x"].std(axis=0)
    beta = _derived("beta", dist.Normal(0, 2), _flat("slopes", 3) / spread)
    first = _derived("first", dist.Normal(0, 5), _flat("level") + centre @ beta)
    gaps = sample("gaps", dist.HalfNormal(3).expand([2]))
    cuts = deterministic("cuts", jnp.cumsum(jnp.append(first, gaps)))
    bounds, eta = jnp.hstack([-np.inf, cuts, np.inf]), d["x"] @ beta
    factor("y", jnp.log(sigmoid(bounds[d["y"] + 1] - eta) - sigmoid(bounds[d["y"]] - eta)).sum())


def horseshoe(d: Data) -> None:
    alpha, sigma = sample("alpha", dist.Normal(0, 5)), sample("sigma", dist.HalfNormal(2))
    tau = sample("tau", dist.HalfCauchy(0.1))
    local = sample("local", dist.HalfCauchy(1).expand([d["p"]]))
    # Each coefficient is standardised by its posterior as if the predictors were orthogonal,
    # which removes the funnel at both small and large scales.
    least_squares = np.linalg.lstsq(d["x"], d["y"] - d["y"].mean())[0]
    precision = (d["x"] ** 2).sum(axis=0) / sigma**2
    variance = 1 / (precision + (tau * local) ** -2)
    value = variance * precision * least_squares + jnp.sqrt(variance) * _flat("z", d["p"])
    factor("jacobian", 0.5 * jnp.log(variance).sum())
    beta = _derived("beta", dist.Normal(0, tau * local), value)
    deterministic("log_tau", jnp.log(tau))
    sample("y", dist.Normal(alpha + d["x"] @ beta, sigma), obs=d["y"])


def measurement_error(d: Data) -> None:
    readings, centre = d["x_measured"], d["x_measured"].mean()
    mu_x = _derived("mu_x", dist.Normal(0, 50), centre + _flat("offset"))
    beta = sample("beta", dist.Normal(0, 5))
    alpha = _derived("alpha", dist.Normal(0, 50), d["y"].mean() + _flat("level") - beta * centre)
    sigma_x, sigma = sample("sigma_x", dist.HalfNormal(10)), sample("sigma", dist.HalfNormal(5))
    reading_variance = sigma_x**2 + d["x_error"] ** 2
    reliability = sigma_x**2 / reading_variance
    sample("readings", dist.Normal(mu_x, jnp.sqrt(reading_variance)), obs=readings)
    mean = alpha + beta * (mu_x + reliability * (readings - mu_x))
    variance = sigma**2 + beta**2 * reliability * d["x_error"] ** 2
    sample("y", dist.Normal(mean, jnp.sqrt(variance)), obs=d["y"])


def dose_response(d: Data) -> None:
    e0 = _derived("e0", dist.Normal(0, 50), 10 * _flat("baseline"))
    emax = _derived("emax", dist.Normal(0, 100), np.ptp(d["response"]) + 10 * _flat("effect"))
    ed50, hill = (
        sample("ed50", dist.LogNormal(np.log(50), 1)),
        sample("hill", dist.LogNormal(0, 0.5)),
    )
    treated = d["dose"] > 0
    share = treated * sigmoid(hill * (np.log(np.where(treated, d["dose"], 1)) - jnp.log(ed50)))
    sigma = sample("sigma", dist.HalfNormal(20))
    sample("y", dist.Normal(e0 + emax * share, sigma), obs=d["response"])


def n_mixture(d: Data) -> None:
    abundance = d["counts"].max(axis=1, keepdims=True) + np.arange(30)
    missed = abundance[..., None] - d["counts"][:, None]
    log_ways = (d["n_visits"] - 1) * gammaln(abundance + 1) - gammaln(missed + 1).sum(axis=-1)
    beta, p = sample("beta", dist.Normal(0, 2).expand([2])), sample("p", dist.Beta(2, 2))
    log_rate, log_miss = beta[0] + beta[1] * d["forest"], jnp.log1p(-p)
    log_weights = log_ways + (log_rate + d["n_visits"] * log_miss)[:, None] * abundance
    factor("counted", d["counts"].sum() * (jnp.log(p) - log_miss))
    factor("abundance", (logsumexp(log_weights, axis=1) - jnp.exp(log_rate)).sum())
    deterministic("total", (abundance[:, 0] + jax.random.categorical(_key(p), log_weights)).sum())


def regimes(d: Data) -> None:
    # Starting near the priors' means keeps the chains out of the negligible relabelled modes.
    guess = np.array([0.0, 5.0, 10.0])
    mu = _derived("mu", dist.Normal(guess, 1), guess + 0.2 * _flat("offset", 3))
    log_sigma = _derived("log_sigma", dist.Normal(0, 0.5), 0.2 * _flat("stretch", 3))
    sigma = deterministic("sigma", jnp.exp(log_sigma))
    moves = sample("moves", dist.Dirichlet(np.ones(3)).expand([3]))
    deterministic("stay", jnp.diag(moves))

    def forward(belief: jax.Array, density: jax.Array) -> tuple[jax.Array, jax.Array]:
        joint = belief * density
        return (joint[:, None] * moves).sum(axis=0) / joint.sum(), joint.sum()

    densities = jnp.exp(-0.5 * ((d["y"][:, None] - mu) / sigma) ** 2) / sigma
    _, evidence = jax.lax.scan(forward, jnp.full(3, 1 / 3), densities)
    factor("y", jnp.log(evidence).sum())


def network(d: Data) -> None:
    hidden = jnp.tanh(_standard("W0", 10, 1) * d["x"] + _standard("b0", 10, 1))
    hidden = jnp.tanh(_standard("W1", 10, 10) @ hidden + _standard("b1", 10, 1))
    fitted = deterministic("fitted", _standard("W2", 10) @ hidden + _standard("b2"))
    sample("y", dist.Normal(fitted, 1), obs=d["y"])
