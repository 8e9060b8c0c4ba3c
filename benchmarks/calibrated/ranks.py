"""Ranks of the truth among posterior draws, which are uniform when the sampler is right.

See Talts, Betancourt, Simpson, Vehtari and Gelman, arXiv:1804.06788.
"""

import zlib
from collections import defaultdict
from typing import Any

import numpy as np
from scipy import stats

import foppl
from calibrated.models import Model

RANKED_DRAWS = 49
# Enough draws that those which are ranked lie far apart, and so are next to independent.
SAMPLERS: dict[str, dict[str, Any]] = {
    "auto": {"draws": 500},
    "nuts": {"engine": "nuts", "draws": 300},
    "hmc": {"engine": "hmc", "draws": 500},
    "metropolis": {"engine": "metropolis", "draws": 2000},
    "gibbs": {"engine": "gibbs", "draws": 2000},
    "gibbs-prior": {"engine": "gibbs", "proposal": "prior", "draws": 20_000},
    "lw": {"engine": "lw", "draws": 50_000},
    "exact": {"engine": "exact", "draws": RANKED_DRAWS},
    "trace-lw": {"engine": "trace-lw", "draws": 1500},
    "trace-mh": {"engine": "trace-mh", "draws": 1500, "warmup": 200},
}


def _rank(truth: float, draws: np.ndarray, rng: np.random.Generator) -> float:
    """Ties are broken at random, and the rank is spread over its share of the unit interval."""
    kept = draws.ravel()[np.linspace(0, draws.size - 1, RANKED_DRAWS).astype(int)]
    if np.isnan(kept).any():
        raise ValueError("a draw is NaN, and has no rank")
    below, equal = (kept < truth).sum(), (kept == truth).sum()
    return float(below + rng.uniform(0, equal + 1)) / (RANKED_DRAWS + 1)


def simulate_ranks(model: Model, sampler: str, fits: int, seed: int) -> dict[str, list[float]]:
    rng = np.random.default_rng([seed, zlib.crc32(f"{model.name} {sampler}".encode())])
    ranks = defaultdict(list)
    for _ in range(fits):
        truth, data = model.simulate(rng)
        graph = foppl.compile(model.source, data)
        options = {"chains": 2, "jobs": 1, "seed": rng.integers(2**31), **SAMPLERS[sampler]}
        posterior = foppl.infer(graph, progress=False, **options)
        for name, value in truth.items():
            ranks[name].append(_rank(value, posterior[name], rng))
    return ranks


def uniformity(ranks: list[float]) -> float:
    """A p-value from tests of bias, width and shape, with Bonferroni's correction."""
    scores, count = stats.norm.ppf(ranks), len(ranks)
    bias = 2 * stats.norm.sf(abs(scores.sum()) / np.sqrt(count))
    narrowness = stats.chi2.sf(scores @ scores, count)
    width = 2 * min(narrowness, 1 - narrowness)
    return float(min(3 * min(bias, width, stats.kstest(ranks, "uniform").pvalue), 1))


def calibration(model: Model, sampler: str, fits: int, seed: int) -> tuple[str, float]:
    """The least uniform quantity, and its p-value, corrected for the number of quantities."""
    ranks = simulate_ranks(model, sampler, fits, seed)
    p_value, name = min((uniformity(values), name) for name, values in ranks.items())
    return name, min(p_value * len(ranks), 1.0)
