"""The numbers that describe each quantity of a posterior."""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from foppl.runtime.posterior.diagnostics import FIELDS, MCSE, Diagnosis, describe

__all__ = ["FIELDS", "summarise_chains", "summarise_exactly", "summarise_weighted"]

QUANTILES = (0.025, 0.5, 0.975)


@lru_cache(maxsize=4)
def _normal_scores(size: int) -> np.ndarray:
    shares = (np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4)
    return np.fromiter(map(NormalDist().inv_cdf, shares.tolist()), float)


def _described(draws: np.ndarray, diagnosed: bool = True) -> np.ndarray:
    count, chains, length = draws.shape
    if not diagnosed:
        chains, length = chains * length, 1
    half, size = length // 2, chains * length
    places = np.full((chains, length), -1)
    in_halves = np.arange(2 * chains * half).reshape(chains, 2, half)
    places[:, :half], places[:, length - half :] = in_halves[:, 0], in_halves[:, 1]
    state = Diagnosis(
        chains=chains,
        length=length,
        places=places,
        normal_scores=_normal_scores(in_halves.size),
        **dict(zip(("ordered", "folded", "series"), np.empty((3, size)), strict=True)),
        **dict(zip(("sources", "folded_sources"), np.empty((2, size), np.int64), strict=True)),
    )
    flat, rows = draws.reshape(count, size), np.full((count, len(FIELDS)), math.nan)
    orders = np.argsort(flat, axis=1, kind="stable" if flat.dtype == np.int8 else "quicksort")
    describe(state, np.ascontiguousarray(flat, float), np.ascontiguousarray(orders), count, rows)
    return rows


def summarise_chains(draws: np.ndarray) -> np.ndarray:
    """A row of `FIELDS` for each quantity of (quantity, chain, draw). NaN draws are left out."""
    gappy = np.isnan(draws).any(axis=(1, 2))
    if not gappy.any():
        return _described(draws)
    rows = np.empty((len(draws), len(FIELDS)))
    rows[~gappy] = _described(draws[~gappy])
    rows[gappy] = list(map(_summarise_present, draws[gappy]))
    return rows


def _summarise_present(chains: np.ndarray) -> np.ndarray:
    """Summarise the draws that are not NaN. For the diagnostics, chains are cut to one length."""
    present = [chain[~np.isnan(chain)] for chain in chains]
    pooled, shortest = np.concatenate(present), min(map(len, present))
    row = np.full(len(FIELDS), math.nan)
    if shortest:
        [row] = _described(np.array([[chain[:shortest] for chain in present]]))
    if len(pooled):
        row[:MCSE] = _described(pooled[None, None], diagnosed=False)[0, :MCSE]
    return row


def summarise_weighted(draws: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """As `summarise_chains`, for independent draws shaped (quantity, draw)."""
    rows, size = np.full((len(draws), len(FIELDS)), math.nan), len(weights)
    plain = np.isfinite(draws).all(axis=1) & (weights == weights[0]).all()  # these go all at once
    ordered = np.sort(draws[plain], axis=1)
    with np.errstate(all="ignore"):
        median = ordered[:, size // 2]
        shifted = ordered - median[:, None]  # so that a constant has an sd of exactly zero
        sd, quantiles = (
            shifted.std(axis=1),
            ordered[:, [math.ceil(q * size) - 1 for q in QUANTILES]],
        )
        mean = shifted.mean(axis=1) + median
        rows[plain, : MCSE + 1] = np.column_stack([mean, sd, quantiles, sd / math.sqrt(size)])
        for row in np.flatnonzero(~plain):
            rows[row] = _weighted_row(draws[row], weights)
    return rows


def _weighted_row(values: np.ndarray, weights: np.ndarray) -> list[float]:
    counted = (weights > 0) & ~np.isnan(values)
    values, weights = values[counted], weights[counted] / weights[counted].sum()
    if not len(values):
        return [math.nan] * len(FIELDS)
    order = np.argsort(values)
    ranks = np.searchsorted(np.cumsum(weights[order]), QUANTILES)
    quantiles = values[order[np.minimum(ranks, len(values) - 1)]]
    mean = values[0] if values[order[0]] == values[order[-1]] else weights @ values
    squares = (values - mean) ** 2
    sd, mcse = np.sqrt(weights @ squares), np.sqrt(weights**2 @ squares)
    return [mean, sd, *quantiles, mcse, math.nan, math.nan, math.nan]


def summarise_exactly(values: np.ndarray, probabilities: np.ndarray) -> tuple[list[float], float]:
    """The row of FIELDS for a finite distribution, and the probability of NaN."""
    with np.errstate(all="ignore"):
        row = _weighted_row(values, probabilities)
    row[MCSE] = 0.0
    return row, float(probabilities[np.isnan(values)].sum())
