"""The classic models in NumPyro, with discrete latents summed out."""

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro import deterministic, factor, sample

from classic.predictors import kidiq_predictors, wells_predictors
from harness.cases import Data


def schools(d: Data) -> None:
    mu = sample("mu", dist.Normal(0, 5))
    tau = sample("tau", dist.HalfCauchy(5))
    eta = sample("eta", dist.Normal().expand([d["n"]]))
    sample("y", dist.Normal(deterministic("theta", mu + tau * eta), d["sigma"]), obs=d["y"])


def kidiq(d: Data) -> None:
    alpha = sample("alpha", dist.Normal(0, 1000))
    beta = sample("beta", dist.Normal(0, 1000).expand([3]))
    sigma = sample("sigma", dist.HalfCauchy(2.5))
    sample("y", dist.Normal(alpha + kidiq_predictors(d) @ beta, sigma), obs=d["kid_score"])


def radon(d: Data) -> None:
    mu = sample("mu", dist.Normal(0, 10))
    beta = sample("beta", dist.Normal(0, 10))
    sigma_alpha = sample("sigma_alpha", dist.HalfNormal(1))
    sigma_y = sample("sigma_y", dist.HalfNormal(1))
    eta = sample("eta", dist.Normal().expand([d["n_counties"]]))
    alpha = deterministic("alpha", mu + sigma_alpha * eta)
    mean = alpha[d["county"]] + beta * d["floor_measure"]
    sample("y", dist.Normal(mean, sigma_y), obs=d["log_radon"])


def wells(d: Data) -> None:
    alpha = sample("alpha", dist.Normal(0, 10))
    beta = sample("beta", dist.Normal(0, 10).expand([3]))
    sample("y", dist.Bernoulli(logits=alpha + wells_predictors(d) @ beta), obs=d["switched"])


def garch(d: Data) -> None:
    mu = sample("mu", dist.Normal(0, 100))
    alpha0 = sample("alpha0", dist.HalfNormal(100))
    alpha1 = sample("alpha1", dist.Beta(1, 2))
    beta1 = deterministic("beta1", (1 - alpha1) * sample("share", dist.Uniform(0, 1)))
    shocks = alpha0 + alpha1 * (d["y"] - mu) ** 2
    _, v = jax.lax.scan(lambda v, shock: (shock + beta1 * v, v), d["sigma1"] ** 2, shocks)
    sample("y", dist.Normal(mu, jnp.sqrt(v)), obs=d["y"])


def mixture(d: Data) -> None:
    mu = sample("mu", dist.Normal(jnp.array([-3.0, 3.0]), 1))
    sigma = sample("sigma", dist.HalfNormal(2).expand([2]))
    w = sample("w", dist.Beta(5, 5))
    a = w / sigma[0] * jnp.exp(-0.5 * ((d["y"] - mu[0]) / sigma[0]) ** 2)
    b = (1 - w) / sigma[1] * jnp.exp(-0.5 * ((d["y"] - mu[1]) / sigma[1]) ** 2)
    factor("y", jnp.log(a + b).sum())


def hmm(d: Data) -> None:
    mu = sample("mu", dist.Normal(jnp.array([3.0, 10.0]), 1))
    stay = sample("stay", dist.Uniform(0, 1).expand([2]))
    enter = 1 - stay[1]
    slope = stay[0] - enter

    def forward(p: jax.Array, e: jax.Array) -> tuple[jax.Array, jax.Array]:
        evidence = p * e[0] + (1 - p) * e[1]
        return enter + slope * p * e[0] / evidence, evidence

    _, evidence = jax.lax.scan(forward, 0.5, jnp.exp(-0.5 * (d["y"][:, None] - mu) ** 2))
    factor("y", jnp.log(evidence).sum())


def pumps(d: Data) -> None:
    alpha = sample("alpha", dist.Exponential(1))
    beta = sample("beta", dist.Gamma(0.1, 1))
    theta = sample("theta", dist.Gamma(alpha, beta).expand([d["n"]]))
    sample("x", dist.Poisson(theta * d["t"]), obs=d["x"])
