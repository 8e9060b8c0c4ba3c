"""Three models whose posteriors can be worked out with no sampling."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Moments = dict[str, tuple[float, float]]  # the mean and sd of each row of the result

TOSSES = [1, 1, 0, 1, 1, 1, 0, 1, 1, 0, 1, 1]
GRAMS = [49.1, 51.3, 50.4, 52.8, 48.7, 50.9, 51.6, 49.8, 53.0, 50.2]
HEAT = [14, 16, 17, 19, 20, 22, 23, 24, 26, 27, 29, 30]
SALES = [41, 58, 52, 73, 69, 92, 85, 103, 104, 121, 119, 138]


class Lesson(NamedTuple):
    question: str
    source: str
    method: str
    solve: Callable[[], Moments]


def _vector(numbers: list[int] | list[float]) -> str:
    return f"[{' '.join(map(str, numbers))}]"


def _coin() -> Moments:
    a, b = 2 + sum(TOSSES), 2 + TOSSES.count(0)
    return {"bias": (a / (a + b), math.sqrt(a * b / (a + b + 1)) / (a + b))}


def _mean_and_variance() -> Moments:
    y, prior_mean, prior_weight = np.array(GRAMS), 50, 1 / 2**2
    weight = prior_weight + len(y)
    mean = (prior_weight * prior_mean + y.sum()) / weight
    shape = 3 + len(y) / 2
    scale = 4 + (((y - mean) ** 2).sum() + prior_weight * (mean - prior_mean) ** 2) / 2
    variance = scale / (shape - 1)
    return {
        "mu": (mean, math.sqrt(variance / weight)),
        "variance": (variance, variance / math.sqrt(shape - 2)),
    }


def _regression() -> Moments:
    """Given the noise the line is normal, which leaves one integral for the midpoint rule."""
    x, y = np.column_stack([np.ones(len(HEAT)), HEAT]), np.array(SALES, float)
    noise = np.arange(0.025, 150, 0.05)
    precisions = np.diag([100.0**-2, 10.0**-2]) + x.T @ x / noise[:, None, None] ** 2
    covariances, pulls = np.linalg.inv(precisions), x.T @ y / noise[:, None] ** 2
    lines = np.einsum("nij,nj->ni", covariances, pulls)
    misfit = y @ y / noise**2 - (lines * pulls).sum(axis=1) + np.linalg.slogdet(precisions)[1]
    log_density = -(misfit + (noise / 20) ** 2) / 2 - len(y) * np.log(noise)
    weights = np.exp(log_density - log_density.max())

    def moments(means: np.ndarray, variances: np.ndarray | float) -> tuple[float, float]:
        mean = float(np.average(means, weights=weights))
        return mean, math.sqrt(np.average(variances + (means - mean) ** 2, weights=weights))

    return {
        "intercept": moments(lines[:, 0], covariances[:, 0, 0]),
        "slope": moments(lines[:, 1], covariances[:, 1, 1]),
        "noise": moments(noise, 0.0),
    }


LESSONS = {
    "coin": Lesson(
        "How biased is a coin that came up heads in nine tosses of twelve?",
        f"""\
(let [bias (sample (beta 2 2))]
  (foreach [toss {_vector(TOSSES)}]
    (observe (bernoulli bias) toss))
  bias)""",
        "The prior is conjugate, so the exact posterior is (beta 11 5).",
        _coin,
    ),
    "mean-and-variance": Lesson(
        "What are the mean and the variance behind ten weighings?",
        f"""\
(let [variance (sample (inverse-gamma 3 4))
      mu       (sample (normal 50 (* 2 (sqrt variance))))]
  (foreach [grams {_vector(GRAMS)}]
    (observe (normal mu (sqrt variance)) grams))
  [mu variance])""",
        "The exact posterior is normal-inverse-gamma, like the prior.",
        _mean_and_variance,
    ),
    "regression": Lesson(
        "How do sales of ice cream rise with the heat?",
        f"""\
(let [intercept (sample (normal 0 100))
      slope     (sample (normal 0 10))
      noise     (sample (half-normal 20))]
  (foreach [heat  {_vector(HEAT)}
            sales {_vector(SALES)}]
    (observe (normal (+ intercept (* slope heat)) noise) sales))
  [intercept slope noise])""",
        "The exact answer integrates the line in closed form, and the noise by quadrature.\n"
        "`vi` takes the intercept and the slope to be independent, so expect its sds to be small.",
        _regression,
    ),
}
