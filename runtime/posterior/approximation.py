"""Whether draws from an approximation can stand for the posterior."""

import math

import numpy as np

from foppl.runtime.posterior.draws import Draws
from foppl.runtime.posterior.pareto import pareto_smoothed
from foppl.runtime.posterior.warnings import USE_AUTO

PARETO_K_LIMIT = 0.7  # beyond which reweighted draws are unreliable (Vehtari and others)
MAX_MEAN_SHIFT = 0.2  # in sds
MAX_SD_CHANGE = 0.15
MIN_EVEN_SHARE = 0.5  # of the effective size of the weights, for them to count as nearly equal


def _changes(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How reweighting moves each row's mean and variance, and the Monte Carlo errors of those.

    The array is shaped (change or error, mean or variance, row), in units of the unweighted sd.
    """
    present = np.isfinite(values)
    even = present / present.sum(axis=1, keepdims=True)
    own = present * weights / (present @ weights)[:, None]
    z = np.where(present, values - values[np.arange(len(values)), present.argmax(axis=1), None], 0)
    z -= (even * z).sum(axis=1, keepdims=True)
    z /= np.sqrt((even * z**2).sum(axis=1, keepdims=True))
    terms = (own - even) * np.array([z, z**2 - 1])
    changes, errors = terms.sum(axis=2), np.sqrt((terms**2).sum(axis=2))
    changes[1] -= changes[0] ** 2
    return np.array(np.nan_to_num([changes, errors]))  # a constant does not move


def assess_approximation(draws: Draws, log_ratios: np.ndarray) -> tuple[float | None, list[str]]:
    """Pareto k̂ and the warnings, from log p − log q at each draw.

    k̂ sees only the shape of the ratios' tail, and is often large when they are nearly equal. So the
    draws are also reweighted, to see how far their means and sds move.
    """
    weights, k = pareto_smoothed(np.where(log_ratios < math.inf, log_ratios, -math.inf))
    with np.errstate(all="ignore"):
        parts = [_changes(block[:, 0].astype(float), weights) for _, block in draws.by_column(())]
    changes, errors = np.concatenate([np.zeros((2, 2, 1)), *parts], axis=2)
    is_reliable = k is None or k <= PARETO_K_LIMIT
    # Of many quantities, one moves by this many errors by chance. Unreliable errors excuse nothing.
    by_chance = (1 + math.sqrt(2 * math.log(changes.size))) * errors * is_reliable
    sure = np.sign(changes) * np.maximum(abs(changes) - by_chance, 0)
    sd_ratios, sure_ratios = np.sqrt(np.maximum(1 + np.array([changes[1], sure[1]]), 0))
    effects = []
    if abs(sure[0]).max() > MAX_MEAN_SHIFT:
        effects.append(f"moves a mean by {abs(changes[0, abs(sure[0]).argmax()]):.2f} sds")
    if abs(sure_ratios - 1).max() > MAX_SD_CHANGE:
        effects.append(f"multiplies an sd by {sd_ratios[abs(sure_ratios - 1).argmax()]:.2f}")
    if not is_reliable and (effects or len(weights) * (weights @ weights) > 1 / MIN_EVEN_SHARE):
        reason = f"Pareto k̂ is {k:.2f}, above {PARETO_K_LIMIT}, so the sds are probably too small"
    elif effects:
        reason = f"reweighting its draws towards the posterior {' and '.join(effects)}"
    else:
        return k, []
    return k, [f"the approximation is poor: {reason}. {USE_AUTO}"]
