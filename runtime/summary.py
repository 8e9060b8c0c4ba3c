"""The numbers that describe each quantity of a posterior."""

import math

import numpy as np

from foppl.runtime.diagnostics import FEWEST_DRAWS, chain_diagnostics

QUANTILES = {"q2.5": 0.025, "q50": 0.5, "q97.5": 0.975}
FIELDS = ("mean", "sd", *QUANTILES, "mcse", "ess_bulk", "ess_tail", "r_hat")


def _stack(fields: dict[str, np.ndarray], rows: int) -> np.ndarray:
    return np.stack([fields.get(field, np.full(rows, math.nan)) for field in FIELDS], axis=1)


def _moments(flat: np.ndarray) -> dict[str, np.ndarray]:
    steady = flat.min(axis=1) == flat.max(axis=1)  # and so exact, where a sum would round
    quantiles = np.quantile(flat, list(QUANTILES.values()), axis=1)
    return {
        "mean": np.where(steady, flat[:, 0], flat.mean(axis=1)),
        "sd": np.where(steady, 0.0, flat.std(axis=1, ddof=min(flat.shape[1] - 1, 1))),
        **{
            name: np.where(steady, flat[:, 0], q)
            for name, q in zip(QUANTILES, quantiles, strict=True)
        },
    }


def summarise_chains(draws: np.ndarray) -> np.ndarray:
    """A row of `FIELDS` for each quantity of (quantity, chain, draw). NaN draws are left out."""
    with np.errstate(all="ignore"):
        fields = _moments(draws.reshape(len(draws), -1))
        if draws.shape[2] >= FEWEST_DRAWS:
            fields |= chain_diagnostics(draws)
        rows = _stack(fields, len(draws))
        for quantity in np.flatnonzero(np.isnan(draws).any(axis=(1, 2))):
            rows[quantity] = _summarise_present(draws[quantity])
    return rows


def _summarise_present(chains: np.ndarray) -> np.ndarray:
    present = [chain[~np.isnan(chain)] for chain in chains]
    pooled, shortest = np.concatenate(present), min(map(len, present))
    fields = _moments(pooled[None]) if len(pooled) else {}
    if shortest >= FEWEST_DRAWS:
        fields |= chain_diagnostics(np.array([[chain[:shortest] for chain in present]]))
    return np.asarray(_stack(fields, 1)[0])


def summarise_weighted(draws: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """As `summarise_chains`, for independent draws shaped (quantity, draw)."""
    with np.errstate(all="ignore"):
        return np.array([_weighted_row(row, weights) for row in draws]).reshape(-1, len(FIELDS))


def _weighted_row(values: np.ndarray, weights: np.ndarray) -> list[float]:
    counted = (weights > 0) & ~np.isnan(values)
    values, weights = values[counted], weights[counted] / weights[counted].sum()
    if not len(values):
        return [math.nan] * len(FIELDS)
    order = np.argsort(values)
    ranks = np.searchsorted(np.cumsum(weights[order]), list(QUANTILES.values()))
    quantiles = values[order[np.minimum(ranks, len(values) - 1)]]
    mean = values[0] if values[order[0]] == values[order[-1]] else weights @ values
    squares = (values - mean) ** 2
    sd, mcse = np.sqrt(weights @ squares), np.sqrt(weights**2 @ squares)
    return [mean, sd, *quantiles, mcse, math.nan, math.nan, math.nan]


def summarise_exactly(values: np.ndarray, probabilities: np.ndarray) -> tuple[list[float], float]:
    """The row of FIELDS for a finite distribution, and the probability of NaN."""
    with np.errstate(all="ignore"):
        row = _weighted_row(values, probabilities)
    row[FIELDS.index("mcse")] = 0.0
    return row, float(probabilities[np.isnan(values)].sum())
