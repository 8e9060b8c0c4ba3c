"""Data for the large models. Here a simulator's size is a percentage of the full size."""

from pathlib import Path

import numpy as np

from harness.cases import Data, Random, Suite, sigmoid

LARGE = Suite(Path(__file__).parent)


@LARGE.case("alpha", "beta")
def clicks(random: Random, percent: int) -> Data:
    n, p = 10_000 * percent, 20
    x = random.randn(n, p) + 0.7 * random.randn(n, 1)
    clicked = random.binomial(1, sigmoid(-2 + x @ random.normal(0, 0.25, p)))
    return {"p": p, "x": x, "clicked": clicked}


@LARGE.case("mu", "sigma_user", "sigma_item", "sigma")
def ratings(random: Random, percent: int) -> Data:
    n, n_users, n_items = 5000 * percent, 100 * percent, 20 * percent
    user, item = random.randint(n_users, size=n), random.randint(n_items, size=n)
    mean = 3.5 + random.normal(0, 0.4, n_users)[user] + random.normal(0, 0.6, n_items)[item]
    rating = random.normal(mean, 0.9)
    return {"n_users": n_users, "n_items": n_items, "user": user, "item": item, "rating": rating}


@LARGE.case("difficulty", "discrimination")
def exam(random: Random, percent: int) -> Data:
    n_people, n_items = 20 * percent, 50
    lead = random.randn(n_people, 1) - random.randn(n_items)
    correct = random.binomial(1, sigmoid(random.lognormal(0, 0.3, n_items) * lead))
    person, item = np.indices(correct.shape)
    answers = {"person": person.ravel(), "item": item.ravel(), "correct": correct.ravel()}
    return {"n_people": n_people, "n_items": n_items, **answers}


@LARGE.case("beta")
def choice(random: Random, percent: int) -> Data:
    n, p, n_classes = 200 * percent, 20, 10
    x = random.randn(n, p)
    utility = x @ random.normal(0, 0.3, (p, n_classes)) + random.gumbel(size=(n, n_classes))
    return {"p": p, "n_classes": n_classes, "x": x, "chosen": utility.argmax(axis=1)}


@LARGE.case("lengthscale", "amplitude", "sigma")
def surface(random: Random, percent: int) -> Data:
    n = 5 * percent
    east, north = random.uniform(0, 10, (2, n))
    squared = (east[:, None] - east) ** 2 + (north[:, None] - north) ** 2
    covariance = 1.2**2 * np.exp(-0.5 * squared / 1.5**2) + 0.3**2 * np.eye(n)
    y = np.linalg.cholesky(covariance) @ random.randn(n)
    return {"n": n, "east": east, "north": north, "y": y}


@LARGE.case("sigma_level", "sigma_slope", "sigma")
def trend(random: Random, percent: int) -> Data:
    n = 50 * percent
    slope = np.cumsum(random.normal(0, 0.02, n))
    return {"n": n, "y": random.normal(np.cumsum(random.normal(slope, 0.4)), 1)}


@LARGE.case("alpha", "tau", "sigma", "beta")
def genes(random: Random, percent: int) -> Data:
    n, p = 200, 20 * percent
    x, active = random.randn(n, p), 10
    return {"p": p, "x": x, "y": random.normal(1 + x[:, :active] @ random.randn(active), 1)}


@LARGE.case("alpha", "beta", "p")
def counts(random: Random, percent: int) -> Data:
    n, n_visits = 3 * percent, 4
    habitat = random.uniform(-1, 1, n)
    animals = random.poisson(np.exp(2 + 0.6 * habitat))
    return {"habitat": habitat, "seen": random.binomial(animals[:, None], 0.45, (n, n_visits))}
