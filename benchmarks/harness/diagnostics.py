"""ArviZ's diagnostics, so that every sampler is judged by the same code."""

import warnings

import numpy as np

from harness.jobs import Fit

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)  # it announces its next release on import
    import arviz


def least_ess(fit: Fit) -> float:
    return float(np.min([arviz.ess(x, method="bulk") for x in fit.scalars().values()]))


def largest_r_hat(fit: Fit) -> float:
    return float(np.max([arviz.rhat(x) for x in fit.scalars().values()]))


def error_of_mean(draws: np.ndarray) -> float:
    return np.asarray(arviz.mcse(draws, method="mean")).item()


def z_scores(first: Fit, second: Fit) -> np.ndarray:
    """How far two fits differ in each mean and each variance, in Monte Carlo errors."""

    def z_score(x: np.ndarray, y: np.ndarray) -> float:
        return (x.mean() - y.mean()) / np.hypot(error_of_mean(x), error_of_mean(y))

    scores, others = [], second.scalars()
    for name, x in first.scalars().items():
        y = others[name]
        scores += [z_score(x, y), z_score((x - x.mean()) ** 2, (y - y.mean()) ** 2)]
    return np.array(scores)
