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
