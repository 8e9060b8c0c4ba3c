"""Hamiltonian Monte Carlo (Neal 2011), with a step size that is tuned during warm-up.

python examples/algorithms/hamiltonian_monte_carlo.py examples/mean_and_variance.foppl
"""

import math
import sys

import numpy as np

import foppl


def leapfrog(density, u, momentum, step_size, steps):
    log_density, gradient = density.value_and_grad(u)
    for _ in range(steps):
        momentum = momentum + step_size / 2 * gradient
        u = u + step_size * momentum
        log_density, gradient = density.value_and_grad(u)
        momentum = momentum + step_size / 2 * gradient
    return u, momentum, log_density


def hamiltonian_monte_carlo(graph, draws, rng, warmup=500, target_accept=0.8):
    """An array of draws for each site."""
    density = foppl.log_density(graph)
    u, step_size, points = rng.uniform(-1, 1, density.size), 0.1, []
    for iteration in range(warmup + draws):
        momentum = rng.standard_normal(density.size)
        start = density(u) - momentum @ momentum / 2
        with np.errstate(over="ignore", invalid="ignore"):  # a path may diverge
            # A random length keeps a path from always coming back to where it began.
            proposal, momentum, end = leapfrog(density, u, momentum, step_size, rng.integers(1, 20))
            end -= momentum @ momentum / 2
        acceptance = math.exp(min(end - start, 0)) if end > -math.inf else 0
        if rng.random() < acceptance:
            u = proposal
        if iteration < warmup:
            step_size *= math.exp((acceptance - target_accept) / math.sqrt(iteration + 1))
        points.append(u)
    return density.constrain(points[warmup:], rng)


if __name__ == "__main__":
    graph = foppl.load(sys.argv[1], data=sys.argv[2:])
    for name, draws in hamiltonian_monte_carlo(graph, 2000, np.random.default_rng(1)).items():
        print(name, draws.mean(axis=0), "±", draws.std(axis=0))
