"""Single-site Metropolis-Hastings on traces (Wingate, Stuhlmüller and Goodman 2011).

It reads no graph, and only runs the program, so a run has just the choices that it reaches.

python examples/algorithms/trace_metropolis.py examples/sprinkler.foppl
"""

import math
import sys

import numpy as np

import foppl


def log_acceptance(old, new, kept):
    """A choice that is drawn afresh, or dropped, cancels against the proposal or its reverse."""
    reused = kept.keys() & new.choices.keys()
    priors = sum(new.log_probs[name] - old.log_probs[name] for name in reused)
    return new.log_weight - old.log_weight + priors + math.log(len(old.choices) / len(new.choices))


def trace_metropolis(graph, steps, rng):
    """The run after each step."""
    from_prior = (foppl.run(graph, seed=rng) for _ in range(10_000))
    run, runs = next(run for run in from_prior if run.log_weight > -math.inf), []
    for _ in range(steps):
        kept = dict(run.choices)
        del kept[list(kept)[rng.integers(len(kept))]]
        proposal = foppl.run(graph, seed=rng, choices=kept)
        if log_acceptance(run, proposal, kept) > -rng.exponential():  # the log of a uniform draw
            run = proposal
        runs.append(run)
    return runs


if __name__ == "__main__":
    graph = foppl.load(sys.argv[1], data=sys.argv[2:])
    runs = trace_metropolis(graph, 10_000, np.random.default_rng(1))
    results = [graph.result_at(run.choices) for run in runs[1000:]]
    for name in results[0]:
        print(name, np.mean([result[name] for result in results]))
