"""Stand-ins for the classic data sets, with their keys, their sizes and roughly their scales."""

from pathlib import Path

import numpy as np

from classic.predictors import kidiq_predictors, wells_predictors
from harness.cases import Data, Random, Suite, markov_chain, sigmoid

CLASSIC = Suite(Path(__file__).parent)


@CLASSIC.case("mu", "tau", "theta")
def schools(random: Random, size: int) -> Data:
    n = 8 * size
    sigma = random.randint(9, 19, n)
    return {"n": n, "y": random.normal(random.normal(8, 3, n), sigma).round(), "sigma": sigma}


@CLASSIC.case("alpha", "beta", "sigma")
def kidiq(random: Random, size: int) -> Data:
    n = 434 * size
    finished_school = (random.rand(n) < 0.79).astype(int)
    mothers = {"mom_hs": finished_school, "mom_iq": random.normal(92 + 10 * finished_school, 14)}
    score = random.normal(-11 + kidiq_predictors(mothers) @ [51, 1, -0.5], 18)
    return {"n": n, "kid_score": score.round(), **mothers}


@CLASSIC.case("mu", "beta", "sigma_alpha", "sigma_y", "alpha")
def radon(random: Random, size: int) -> Data:
    n, n_counties = 919 * size, 85 * size
    population = random.lognormal(0, 1.2, n_counties)
    further_homes = random.multinomial(n - n_counties, population / population.sum())
    county = np.repeat(np.arange(n_counties), 1 + further_homes)
    floor = (random.rand(n) < 0.17).astype(int)
    level = random.normal(1.5, 0.33, n_counties)[county] - 0.7 * floor
    return {
        "n": n,
        "n_counties": n_counties,
        "county": county,
        "floor_measure": floor,
        "log_radon": random.normal(level, 0.75),
    }


@CLASSIC.case("alpha", "beta")
def wells(random: Random, size: int) -> Data:
    n = 3020 * size
    homes = {
        "dist": random.gamma(1.6, 30, n),
        "arsenic": 0.5 + random.exponential(1.15, n),
        "educ": random.poisson(random.gamma(2, 2.4, n)),
    }
    chance = sigmoid(-0.2 + wells_predictors(homes) @ [-0.9, 0.47, 0.17])
    return {"n": n, "switched": random.rand(n) < chance, **homes}


@CLASSIC.case("mu", "alpha0", "alpha1", "beta1")
def garch(random: Random, size: int) -> Data:
    n, sigma1 = 200 * size, 0.5
    variance, y = sigma1**2, []
    for noise in random.randn(n):
        shock = np.sqrt(variance) * noise
        y.append(5 + shock)
        variance = 1.5 + 0.55 * shock**2 + 0.3 * variance
    return {"n": n, "y": y, "sigma1": sigma1}


@CLASSIC.case("mu", "sigma", "w", starts={"mu": np.array([-3.0, 3.0])})
def mixture(random: Random, size: int) -> Data:
    n = 1000 * size
    return {"n": n, "y": random.normal(np.where(random.rand(n) < 0.6, -2.75, 2.75), 1)}


@CLASSIC.case("mu", "stay", starts={"mu": np.array([3.0, 10.0])})
def hmm(random: Random, size: int) -> Data:
    n = 100 * size
    return {"n": n, "y": random.normal(3 + 6 * markov_chain(random, [[0.7, 0.3], [0.1, 0.9]], n))}


@CLASSIC.case("alpha", "beta", "theta")
def pumps(random: Random, size: int) -> Data:
    n = 10 * size
    hours = np.exp(random.uniform(0, 4.8, n))
    return {"n": n, "t": hours, "x": random.poisson(hours * random.gamma(0.7, 1.1, n))}
