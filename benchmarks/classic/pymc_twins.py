"""The classic models in PyMC, for nutpie, with discrete latents summed out."""

import pymc as pm
import pytensor
import pytensor.tensor as pt

from classic.predictors import kidiq_predictors, wells_predictors
from harness.cases import Data


def schools(d: Data) -> None:
    mu = pm.Normal("mu", 0, 5)
    tau = pm.HalfCauchy("tau", 5)
    theta = pm.Deterministic("theta", mu + tau * pm.Normal("eta", shape=d["n"]))
    pm.Normal("y", theta, d["sigma"], observed=d["y"])


def kidiq(d: Data) -> None:
    alpha = pm.Normal("alpha", 0, 1000)
    beta = pm.Normal("beta", 0, 1000, shape=3)
    sigma = pm.HalfCauchy("sigma", 2.5)
    pm.Normal("y", alpha + pt.dot(kidiq_predictors(d), beta), sigma, observed=d["kid_score"])


def radon(d: Data) -> None:
    mu = pm.Normal("mu", 0, 10)
    beta = pm.Normal("beta", 0, 10)
    sigma_alpha = pm.HalfNormal("sigma_alpha", 1)
    sigma_y = pm.HalfNormal("sigma_y", 1)
    alpha = pm.Deterministic("alpha", mu + sigma_alpha * pm.Normal("eta", shape=d["n_counties"]))
    mean = alpha[d["county"]] + beta * d["floor_measure"]
    pm.Normal("y", mean, sigma_y, observed=d["log_radon"])


def wells(d: Data) -> None:
    alpha = pm.Normal("alpha", 0, 10)
    beta = pm.Normal("beta", 0, 10, shape=3)
    pm.Bernoulli("y", logit_p=alpha + pt.dot(wells_predictors(d), beta), observed=d["switched"])


def garch(d: Data) -> None:
    mu = pm.Normal("mu", 0, 100)
    alpha0 = pm.HalfNormal("alpha0", 100, initval=1.0)
    alpha1 = pm.Beta("alpha1", 1, 2)
    beta1 = pm.Deterministic("beta1", (1 - alpha1) * pm.Uniform("share", 0, 1))
    first = pt.constant(d["sigma1"] ** 2, dtype="float64")
    rest = pytensor.scan(
        lambda shock, v, b: shock + b * v,
        sequences=alpha0 + alpha1 * (d["y"][:-1] - mu) ** 2,
        outputs_info=first,
        non_sequences=beta1,
        return_updates=False,
    )
    pm.Normal("y", mu, pt.sqrt(pt.concatenate([first[None], rest])), observed=d["y"])


def mixture(d: Data) -> None:
    mu = pm.Normal("mu", [-3, 3], 1)
    sigma = pm.HalfNormal("sigma", 2, shape=2)
    w = pm.Beta("w", 5, 5)
    a = w / sigma[0] * pt.exp(-0.5 * ((d["y"] - mu[0]) / sigma[0]) ** 2)
    b = (1 - w) / sigma[1] * pt.exp(-0.5 * ((d["y"] - mu[1]) / sigma[1]) ** 2)
    pm.Potential("y", pt.log(a + b).sum())


def hmm(d: Data) -> None:
    mu = pm.Normal("mu", [3, 10], 1)
    stay = pm.Uniform("stay", 0, 1, shape=2)
    e0, e1 = (pt.exp(-0.5 * (d["y"] - mu[k]) ** 2) for k in range(2))
    first = pt.constant(0.5, dtype="float64")
    rest = pytensor.scan(
        lambda a, b, p, enter, slope: enter + slope * p * a / (p * a + (1 - p) * b),
        sequences=[e0[:-1], e1[:-1]],
        outputs_info=first,
        non_sequences=[1 - stay[1], stay[0] + stay[1] - 1],
        return_updates=False,
    )
    p = pt.concatenate([first[None], rest])
    pm.Potential("y", pt.log(p * e0 + (1 - p) * e1).sum())


def pumps(d: Data) -> None:
    alpha = pm.Exponential("alpha", 1)
    beta = pm.Gamma("beta", 0.1, 1)
    theta = pm.Gamma("theta", alpha, beta, shape=d["n"])
    pm.Poisson("x", theta * d["t"], observed=d["x"])
