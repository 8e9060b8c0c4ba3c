"""Metropolis within Gibbs: update one latent at a time, with its prior as the proposal.

python examples/algorithms/metropolis_within_gibbs.py examples/coin.foppl
"""

import math
import sys

import numpy as np

import foppl


def possible_state(graph, rng):
    for _ in range(10_000):
        state = {}
        for name in graph.latent:
            state[name] = graph.vertices[name].distribution(state).sample(rng)
        if all(vertex.log_prob(state) > -math.inf for vertex in graph.vertices.values()):
            return state
    raise RuntimeError("the evidence rules out every draw from the prior")


def metropolis_within_gibbs(graph, sweeps, rng):
    """The state after each sweep."""
    children = {name: [graph.vertices[c] for c in graph.children(name)] for name in graph.latent}
    state, states = possible_state(graph, rng), []
    for _ in range(sweeps):
        for name in graph.latent:
            # The latent's own term cancels against the proposal, so only its children's are left.
            old, before = state[name], sum(child.log_prob(state) for child in children[name])
            state[name] = graph.vertices[name].distribution(state).sample(rng)
            after = sum(child.log_prob(state) for child in children[name])
            if not after - before > -rng.exponential():  # the log of a uniform draw
                state[name] = old
        states.append(dict(state))
    return states


if __name__ == "__main__":
    graph = foppl.load(sys.argv[1], data=sys.argv[2:])
    states = metropolis_within_gibbs(graph, 3000, np.random.default_rng(1))
    results = [graph.result_at(state) for state in states[500:]]
    for name in results[0]:
        print(name, np.mean([result[name] for result in results]))
