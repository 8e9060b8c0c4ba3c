"""Data for the applied models. A simulator's `size` multiplies the number of observations."""

from pathlib import Path

import numpy as np

from harness.cases import Data, Random, Suite, markov_chain, sigmoid

APPLIED = Suite(Path(__file__).parent)
# Its many symmetric modes leave it without a reference, so it is only timed.
TIMING_ONLY = Suite(APPLIED.folder)


@APPLIED.case("alpha", "beta", "sigma")
def house_prices(random: Random, size: int) -> Data:
    n = 200 * size
    living = random.normal(1800, 450, n).round()
    total = (1.2 * living + random.normal(0, 40, n)).round()
    rooms = (living / 300 + random.normal(0, 0.4, n)).round()
    year = random.randint(1960, 2020, n)
    price = -1.5e6 + 90 * living + 30 * total + 4000 * rooms + 800 * year
    return {
        "n": n,
        "living_area": living,
        "total_area": total,
        "rooms": rooms,
        "year": year,
        "price": random.normal(price, 30_000).round(),
    }


@APPLIED.case("alpha", "beta", "sigma", "nu")
def robust(random: Random, size: int) -> Data:
    n = 150 * size
    x = random.normal([170, 40], [10, 12], (n, 2))
    return {"n": n, "x": x, "y": -60 + x @ [0.7, 0.2] + 4 * random.standard_t(2.5, n)}


@APPLIED.case("alpha", "phi", "sigma")
def autoregression(random: Random, size: int) -> Data:
    n, phi = 200 * size, np.array([0.7, 0.35, 0.1, -0.05, -0.2])
    y = [20.0] * len(phi)
    for shock in random.normal(0, 0.5, n):
        y.append(2 + phi @ y[: -len(phi) - 1 : -1] + shock)
    return {"n": n, "p": len(phi), "y": y[len(phi) :]}


@APPLIED.case("mu", "phi", "sigma")
def volatility(random: Random, size: int) -> Data:
    n, mu = 250 * size, -1.0
    h = [mu]
    for shock in random.normal(0, 0.35, n - 1):
        h.append(mu + 0.93 * (h[-1] - mu) + shock)
    return {"n": n, "y": random.normal(0, np.exp(np.array(h) / 2))}


@APPLIED.case("mu", "beta", "sigma_school", "sigma_class", "sigma_y", "school_mean")
def nested_groups(random: Random, size: int) -> Data:
    n_schools = 12 * size
    n_classes, n = 3 * n_schools, 20 * n_schools
    school = np.repeat(np.arange(n_schools), 3)
    class_mean = random.normal(random.normal(50, 5, n_schools)[school], 2)
    classroom, hours = random.randint(n_classes, size=n), random.gamma(6, 1, n)
    return {
        "n": n,
        "n_schools": n_schools,
        "n_classes": n_classes,
        "school": school,
        "classroom": classroom,
        "hours": hours,
        "score": random.normal(class_mean[classroom] + 1.5 * hours, 8),
    }


@APPLIED.case("mu", "tau", "rho", "sigma")
def varying_slopes(random: Random, size: int) -> Data:
    n_subjects, n_days = 18 * size, 10
    first, second = random.randn(2, n_subjects)
    intercept, slope = 250 + 25 * first, 10 + 6 * (0.28 * first + 0.96 * second)
    subject, day = np.divmod(np.arange(n_subjects * n_days), n_days)
    return {
        "n": len(day),
        "n_subjects": n_subjects,
        "subject": subject,
        "day": day,
        "reaction": random.normal(intercept[subject] + slope[subject] * day, 25),
    }


@APPLIED.case("lengthscale", "amplitude", "sigma")
def gaussian_process(random: Random, size: int) -> Data:
    n = 25
    x = np.sort(random.uniform(0, 10, n))
    covariance = 1.5**2 * np.exp(-0.5 * ((x[:, None] - x) / 1.2) ** 2) + 0.3**2 * np.eye(n)
    y = random.randn(size, n) @ np.linalg.cholesky(covariance).T
    return {"n": n, "n_curves": size, "x": x, "y": y}


@APPLIED.case("p_idle", "alpha", "beta")
def zero_inflated(random: Random, size: int) -> Data:
    n = 250 * size
    x = np.column_stack([random.randint(1, 5, n), random.uniform(1, 10, n)])
    catch = random.poisson(np.exp(-1 + x @ [0.35, 0.15]))
    return {"n": n, "x": x, "y": catch * (random.rand(n) > 0.35)}


@APPLIED.case("shape", "alpha", "beta")
def survival(random: Random, size: int) -> Data:
    n = 200 * size
    x = np.column_stack([random.normal(62, 9, n), random.randint(2, size=n)])
    lifetime = np.exp(8 + x @ [-0.03, 0.5]) * random.weibull(1.4, n)
    follow_up = random.uniform(300, 1100, n)
    return {"n": n, "x": x, "days": np.minimum(lifetime, follow_up), "died": lifetime < follow_up}


@APPLIED.case("phi", "p")
def recapture(random: Random, size: int) -> Data:
    n, phi = 120 * size, [0.8, 0.7, 0.85, 0.75, 0.7]
    alive = np.cumprod(random.rand(n, len(phi)) < phi, axis=1)
    return {"n": n, "n_seasons": len(phi), "seen": alive * (random.rand(*alive.shape) < 0.6)}


@APPLIED.case("mu_difficulty", "sigma_difficulty", "difficulty", "discrimination")
def item_response(random: Random, size: int) -> Data:
    n, n_items = 100 * size, 10
    difficulty, discrimination = random.normal(0, 1, n_items), random.lognormal(0.1, 0.3, n_items)
    chance = sigmoid(discrimination * (random.randn(n, 1) - difficulty))
    return {"n": n, "n_items": n_items, "correct": random.rand(n, n_items) < chance}


@APPLIED.case("early", "late", "change")
def change_point(random: Random, size: int) -> Data:
    n = 110 * size
    return {"n": n, "y": random.poisson(np.where(np.arange(n) < 40 * size, 3.1, 1.0))}


@APPLIED.case("alpha", "beta", "n_occupied")
def occupancy(random: Random, size: int) -> Data:
    n, n_visits = 150 * size, 4
    forest, wind = random.rand(n), random.uniform(0, 5, (n, n_visits))
    occupied = random.rand(n) < sigmoid(-1 + 2.5 * forest)
    seen = occupied[:, None] & (random.rand(n, n_visits) < sigmoid(0.7 - 0.5 * wind))
    return {"n": n, "n_visits": n_visits, "forest": forest, "wind": wind, "seen": seen}


@APPLIED.case("phi", "kappa", "first_rates")
def beta_binomial(random: Random, size: int) -> Data:
    n = 70 * size
    trials = random.randint(10, 50, n)
    return {"n": n, "trials": trials, "y": random.binomial(trials, random.beta(2.4, 14, n))}


@APPLIED.case("beta", "cuts")
def ordinal(random: Random, size: int) -> Data:
    n = 300 * size
    x = np.column_stack([random.normal(45, 14, n), random.randint(2, size=n), random.randn(n)])
    liking = random.logistic(x @ [0.04, 0.8, -0.6])
    return {"n": n, "x": x, "y": np.searchsorted([0.8, 2.2, 3.6], liking)}


@APPLIED.case("alpha", "sigma", "log_tau", "beta")
def horseshoe(random: Random, size: int) -> Data:
    n, p = 80 * size, 20
    x = random.randn(n, p)
    return {"n": n, "p": p, "x": x, "y": random.normal(1 + x[:, :3] @ [2, -1.2, 0.6], 1)}


@APPLIED.case("mu_x", "sigma_x", "alpha", "beta", "sigma")
def measurement_error(random: Random, size: int) -> Data:
    n = 100 * size
    x, error = random.normal(25, 4, n), random.uniform(1, 2.5, n)
    y = random.normal(3 + 0.8 * x, 2)
    return {"n": n, "x_measured": random.normal(x, error), "x_error": error, "y": y}


@APPLIED.case("e0", "emax", "ed50", "hill", "sigma")
def dose_response(random: Random, size: int) -> Data:
    dose = np.repeat([0, 5, 10, 25, 50, 100, 200, 400], 10 * size)
    response = random.normal(10 + 60 * dose**1.5 / (40**1.5 + dose**1.5), 8)
    return {"n": len(dose), "dose": dose, "response": response}


@APPLIED.case("beta", "p", "total")
def n_mixture(random: Random, size: int) -> Data:
    n, n_visits = 60 * size, 4
    forest = random.rand(n)
    abundance = random.poisson(np.exp(0.8 + 1.2 * forest))
    counts = random.binomial(abundance[:, None], 0.55, (n, n_visits))
    return {"n": n, "n_visits": n_visits, "forest": forest, "counts": counts}


@APPLIED.case("mu", "sigma", "stay")
def regimes(random: Random, size: int) -> Data:
    n = 300 * size
    z = markov_chain(random, [[0.9, 0.07, 0.03], [0.1, 0.8, 0.1], [0.05, 0.1, 0.85]], n)
    return {"n": n, "y": random.normal(np.array([0.5, 4.5, 9])[z], np.array([1, 1.3, 1.8])[z])}


@TIMING_ONLY.case("W0", "b0", "W1", "b1", "fitted")
def network(random: Random, size: int) -> Data:
    x = np.linspace(1, 5, 5 * size)
    return {"n": len(x), "x": x, "y": x**2}
