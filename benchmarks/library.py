"""What each call on a graph costs, in processor time."""

import argparse
import time
import timeit

import numpy as np

import foppl

SOURCE = """(let [a (foreach groups [] (sample (normal 0 1)))
      b (sample (normal 0 1))
      s (sample (half-normal 1))]
  (foreach [g g, x x, y y] (observe (normal (+ (get a g) (* b x)) s) y))
  b)"""
MAX_UNROLLED = 10_000


def seconds(call):
    """Of the first call, and of the quickest of some later ones."""
    timer = timeit.Timer(call, timer=time.process_time)
    first = timer.timeit(1)
    number = max(1, int(0.02 / max(timer.timeit(1), 1e-6)))
    return first, min(timer.repeat(3, number)) / number


def calls(rows):
    rng, groups = np.random.default_rng(1), min(rows // 5, 1000)
    data = {"groups": groups, "g": rng.integers(groups, size=rows)}
    graph = foppl.compile(SOURCE, data | {name: rng.normal(size=rows) for name in "xy"})
    state, density = {"a": rng.normal(size=groups), "b": 0.5, "s": 1.5}, foppl.log_density(graph)
    u = density.unconstrain(state)
    yield "density(u)", lambda: density(u)
    yield "density.value_and_grad(u)", lambda: density.value_and_grad(u)
    yield "density.constrain(u)", lambda: density.constrain(u)
    yield "site.log_prob", lambda: graph.sites["y"].log_prob(state)
    yield "site.distribution.sample", lambda: graph.sites["y"].distribution(state).sample(rng)
    yield "graph.condition", lambda: graph.condition({"s": 1})
    yield "graph.with_data", lambda: graph.with_data({"y": np.arange(rows)})
    if rows <= MAX_UNROLLED:
        flat = state | {f"a[{i}]": x for i, x in enumerate(state["a"].tolist())}
        yield "graph.vertices", lambda: graph.vertices
        vertex = graph.vertices["y[0]"]
        yield "vertex.log_prob", lambda: vertex.log_prob(flat)
        yield "vertex.distribution.sample", lambda: vertex.distribution(flat).sample(rng)
        yield "expression.evaluate", lambda: vertex.parameters["mean"].evaluate(flat)
        yield "graph.d_separated", lambda: graph.d_separated("b", "s", given="y")
        yield "graph.to_factor_graph", graph.to_factor_graph
        yield "foppl.run", lambda: foppl.run(graph, seed=rng, choices=state)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=[10, 10_000, 1_000_000])
    for rows in parser.parse_args().rows:
        print(f"{f'{rows:,} rows':30}{'first, µs':>14}{'later, µs':>14}")
        for name, call in calls(rows):
            print(f"{name:30}", *(f"{1e6 * x:13,.1f}" for x in seconds(call)))
