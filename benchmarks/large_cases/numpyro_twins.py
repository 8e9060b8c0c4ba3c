"""The large models in NumPyro, as an expert would write them for speed.

Each has the posterior of its FOPPL model.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.nn import logsumexp
from numpyro import deterministic, factor, sample
from scipy.special import gammaln

from harness.cases import Data

_MAX_UNSEEN = 80  # animals at a site beyond its largest count


def clicks(d: Data) -> None:
    alpha = sample("alpha", dist.Normal(0, 5))
    beta = sample("beta", dist.Normal(0, 2).expand([d["p"]]))
    sample("clicked", dist.Bernoulli(logits=alpha + d["x"] @ beta), obs=d["clicked"])


def ratings(d: Data) -> None:
    """The intercept is the mean of the items' effects, so there is no ridge between them."""
    mu, sigma = sample("mu", dist.Normal(3, 2)), sample("sigma", dist.HalfNormal(1))
    sigma_user = sample("sigma_user", dist.HalfNormal(1))
    sigma_item = sample("sigma_item", dist.HalfNormal(1))
    generosity = sample("generosity", dist.Normal(0, sigma_user).expand([d["n_users"]]))
    quality = sample("quality", dist.Normal(mu, sigma_item).expand([d["n_items"]]))
    mean = generosity[d["user"]] + quality[d["item"]]
    sample("rating", dist.Normal(mean, sigma), obs=d["rating"])


def exam(d: Data) -> None:
    """Everyone answers every item, in order, so the answers are a matrix."""
    ability = sample("ability", dist.Normal().expand([d["n_people"], 1]))
    difficulty = sample("difficulty", dist.Normal(0, 2).expand([d["n_items"]]))
    discrimination = sample("discrimination", dist.LogNormal(0, 0.5).expand([d["n_items"]]))
    logits = discrimination * (ability - difficulty)
    sample("correct", dist.Bernoulli(logits=logits), obs=d["correct"].reshape(logits.shape))


def choice(d: Data) -> None:
    beta = sample("beta", dist.Normal(0, 2).expand([d["n_classes"] - 1, d["p"]]))
    logits = jnp.pad(d["x"] @ beta.T, [(0, 0), (1, 0)])
    sample("chosen", dist.Categorical(logits=logits), obs=d["chosen"])


def surface(d: Data) -> None:
    lengthscale = sample("lengthscale", dist.LogNormal(0, 1))
    amplitude, sigma = sample("amplitude", dist.HalfNormal(2)), sample("sigma", dist.HalfNormal(1))
    squared = sum((d[axis][:, None] - d[axis]) ** 2 for axis in ("east", "north"))
    kernel = amplitude**2 * jnp.exp(-0.5 * squared / lengthscale**2)
    covariance = kernel + sigma**2 * np.eye(d["n"])
    sample("y", dist.MultivariateNormal(np.zeros(d["n"]), covariance), obs=d["y"])


def trend(d: Data) -> None:
    """A Kalman filter integrates the states out. It is on scalars, which XLA fuses."""
    sigma_level = sample("sigma_level", dist.HalfNormal(1))
    sigma_slope = sample("sigma_slope", dist.HalfNormal(0.1))
    sigma = sample("sigma", dist.HalfNormal(2))

    def step(belief, y):
        level, slope, var_level, covariance, var_slope = belief
        error, variance = y - level, var_level + sigma**2
        level += var_level / variance * error
        slope += covariance / variance * error
        var_slope -= covariance**2 / variance
        var_level, covariance = (x * sigma**2 / variance for x in (var_level, covariance))
        predicted = (
            level + slope,
            slope,
            var_level + 2 * covariance + var_slope + sigma_level**2,
            covariance + var_slope,
            var_slope + sigma_slope**2,
        )
        return predicted, (error, variance)

    _, (errors, variances) = jax.lax.scan(step, (0.0, 0.0, 10.0**2, 0.0, 1.0), d["y"])
    sample("errors", dist.Normal(0, jnp.sqrt(variances)), obs=errors)


def genes(d: Data) -> None:
    """The coefficients are non-centred."""
    alpha, tau = sample("alpha", dist.Normal(0, 5)), sample("tau", dist.HalfNormal(0.1))
    sigma = sample("sigma", dist.LogNormal(0, 0.5))
    beta = deterministic("beta", tau * sample("unit", dist.Laplace().expand([d["p"]])))
    sample("y", dist.Normal(alpha + d["x"] @ beta, sigma), obs=d["y"])


def counts(d: Data) -> None:
    """Each site's number of animals is cut off and summed out, with the factorials done once."""
    seen, n_visits = d["seen"], d["seen"].shape[1]
    animals = seen.max(axis=1, keepdims=True) + np.arange(_MAX_UNSEEN)
    missed = animals[..., None] - seen[:, None]
    log_ways = (n_visits - 1) * gammaln(animals + 1) - gammaln(missed + 1).sum(axis=-1)
    alpha, beta = sample("alpha", dist.Normal(2, 1)), sample("beta", dist.Normal(0, 1))
    p = sample("p", dist.Beta(2, 2))
    log_rate, log_miss = alpha + beta * d["habitat"], jnp.log1p(-p)
    log_weights = log_ways + (log_rate + n_visits * log_miss)[:, None] * animals
    factor("seen", seen.sum() * (jnp.log(p) - log_miss))
    factor("animals", (logsumexp(log_weights, axis=1) - jnp.exp(log_rate)).sum())
