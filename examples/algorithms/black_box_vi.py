"""Black-box variational inference (Ranganath, Gerrish and Blei 2014), by the score function.

It fits a normal to each unconstrained coordinate, and needs no gradient of the model.

python examples/algorithms/black_box_vi.py examples/coin.foppl
"""

import sys

import numpy as np
from scipy.stats import norm

import foppl


def black_box_vi(density, steps, rng, batch=50, rate=0.3):
    """The mean and the sd of each coordinate, and the evidence lower bound."""
    parameters = np.zeros((2, density.size))  # the means, and the logs of the sds
    squares = np.full_like(parameters, 1e-12)
    for _ in range(steps):
        mean, sd = parameters[0], np.exp(parameters[1])
        z = rng.standard_normal((batch, density.size))
        points = mean + sd * z
        log_q = norm.logpdf(points, mean, sd).sum(axis=1)
        log_ratios = np.array([density(u) for u in points]) - log_q
        scores = np.stack([z / sd, z**2 - 1])  # the gradient of log q by the parameters
        # A score has mean zero, so taking off a baseline changes only the variance.
        gradient = (log_ratios - log_ratios.mean()) @ scores / (batch - 1)
        squares = 0.9 * squares + 0.1 * gradient**2
        rate *= 0.01 ** (1 / steps)
        parameters += rate * gradient / np.sqrt(squares)  # RMSProp
    return parameters[0], np.exp(parameters[1]), log_ratios.mean()


if __name__ == "__main__":
    density = foppl.log_density(foppl.load(sys.argv[1], data=sys.argv[2:]))
    rng = np.random.default_rng(1)
    mean, sd, elbo = black_box_vi(density, 1000, rng)
    for name, draws in density.constrain(rng.normal(mean, sd, (4000, density.size)), rng).items():
        print(name, draws.mean(axis=0), "±", draws.std(axis=0))
    print("ELBO", elbo)
