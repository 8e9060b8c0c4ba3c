"""The large regression in NumPyro."""

import numpyro.distributions as dist
from numpyro import sample

from harness.cases import Data


def logistic(d: Data) -> None:
    alpha = sample("alpha", dist.Normal(0, 10))
    beta = sample("beta", dist.Normal(0, 10).expand([d["p"]]))
    sample("y", dist.Bernoulli(logits=alpha + d["x"] @ beta), obs=d["y"])
