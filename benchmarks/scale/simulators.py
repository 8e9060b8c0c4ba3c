"""Data for the scaling runs. Here a simulator's size is the number of observations."""

from pathlib import Path

import numpy as np

from harness.cases import Data, Random, Suite, markov_chain, sigmoid

SCALED = Suite(Path(__file__).parent)


@SCALED.case("slope", "intercept", "sigma")
def regression(random: Random, n: int) -> Data:
    x = random.randn(n)
    return {"n": n, "x": x, "y": random.normal(1 + 2 * x, 0.5)}


@SCALED.case("sigma")
def random_walk(random: Random, n: int) -> Data:
    return {"n": n, "y": random.normal(np.cumsum(random.normal(0, 0.5, n)), 1)}


@SCALED.case("path")
def appended(random: Random, n: int) -> Data:
    return random_walk(random, n)


@SCALED.case("mu", "tau")
def groups(random: Random, n: int) -> Data:
    n_groups = 1000
    group = random.randint(n_groups, size=n)
    y = random.normal(random.normal(3, 2, n_groups)[group], 1)
    return {"n": n, "n_groups": n_groups, "group": group, "y": y}


@SCALED.case("alpha", "beta")
def logistic(random: Random, n: int) -> Data:
    p = 10
    x = random.randn(n, p)
    chance = sigmoid(0.3 + x @ np.linspace(-1, 1, p))
    return {"n": n, "p": p, "x": x, "y": (random.rand(n) < chance).astype(float)}


@SCALED.case("z")
def known_hmm(random: Random, n: int) -> Data:
    moves, levels = [[0.6, 0.3, 0.1], [0.2, 0.5, 0.3], [0.1, 0.2, 0.7]], np.array([-1.0, 0.0, 1.0])
    y = random.normal(levels[markov_chain(random, moves, n)], 1)
    return {"n": n, "moves": moves, "levels": levels, "y": y}
