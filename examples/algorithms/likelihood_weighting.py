"""Likelihood weighting: draw each latent from its prior, and weigh the run by the evidence.

python examples/algorithms/likelihood_weighting.py examples/sprinkler.foppl
"""

import sys

import numpy as np
from scipy.special import logsumexp, softmax

import foppl


def likelihood_weighting(graph, particles, rng):
    """States, and the log of each one's weight."""
    states, log_weights = [], []
    for _ in range(particles):
        state, log_weight = {}, 0.0
        for name, vertex in graph.vertices.items():  # parents come first
            if vertex.kind == "sample":
                state[name] = vertex.distribution(state).sample(rng)
            # A draw is impossible only if its parameters are invalid, which rules the run out.
            term = vertex.log_prob(state)
            if vertex.kind != "sample" or term == -np.inf:
                log_weight += term
        states.append(state)
        log_weights.append(log_weight)
    return states, np.array(log_weights)


if __name__ == "__main__":
    graph = foppl.load(sys.argv[1], data=sys.argv[2:])
    states, log_weights = likelihood_weighting(graph, 10_000, np.random.default_rng(1))
    results = [graph.result_at(state) for state in states]
    for name in results[0]:
        print(name, np.average([result[name] for result in results], weights=softmax(log_weights)))
    print("log evidence", logsumexp(log_weights) - np.log(len(states)))
