"""R-hat, effective sample sizes and Monte Carlo errors.

They follow Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), arXiv:1903.08008. Each function
takes draws shaped (quantity, chain, draw), and gives NaN for a quantity that never changes.
"""

import math
from functools import lru_cache
from statistics import NormalDist

import numpy as np

FEWEST_DRAWS = 4


def _split(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[2] // 2
    return np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)


@lru_cache(maxsize=4)
def _normal_scores(size: int) -> np.ndarray:
    """For the ranks 1, 1½, 2, … `size`."""
    shares = (np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4)
    return np.fromiter(map(NormalDist().inv_cdf, shares.tolist()), float)


def _rank_normalised(draws: np.ndarray) -> np.ndarray:
    flat = draws.reshape(len(draws), -1)
    size = flat.shape[1]
    order = np.argsort(flat, axis=1)
    ordered, positions = np.take_along_axis(flat, order, axis=1), np.arange(size)
    edge = np.ones((len(flat), size + 1), bool)
    edge[:, 1:-1] = ordered[:, 1:] != ordered[:, :-1]
    first_tie = np.maximum.accumulate(np.where(edge[:, :-1], positions, 0), axis=1)
    last_tie = np.minimum.accumulate(np.where(edge[:, 1:], positions, size)[:, ::-1], axis=1)[
        :, ::-1
    ]
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, order, _normal_scores(size)[first_tie + last_tie], axis=1)
    return scores.reshape(draws.shape)


def _potential_scale_reduction(chains: np.ndarray) -> np.ndarray:
    length = chains.shape[2]
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    between = chains.mean(axis=2).var(axis=1, ddof=1)
    return np.asarray(np.sqrt((length - 1) / length + between / within))


def _effective_size(chains: np.ndarray) -> np.ndarray:
    """Geyer's initial monotone sequence."""
    _, count, length = chains.shape
    means = chains.mean(axis=2, keepdims=True)
    padded = 1 << (2 * length - 1).bit_length()
    spectrum = np.fft.rfft(chains - means, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    autocovariance = np.fft.irfft(power, padded)[:, :length] / length
    within = autocovariance[:, :1] * length / (length - 1)
    rho = 1 - (within - autocovariance) / (autocovariance[:, :1] + means.var(axis=1, ddof=1))
    rho[:, 0] = 1
    last = max((length - 3) // 2, 0)
    pairs = rho[:, 0 : 2 * last + 1 : 2] + rho[:, 1 : 2 * last + 2 : 2]
    ends = ~(pairs > 0)
    ends[:, last] = True
    end, rows = ends.argmax(axis=1), np.arange(len(chains))
    summed = np.where(np.arange(last + 1) < end[:, None], np.minimum.accumulate(pairs, axis=1), 0)
    even = rho[rows, 2 * end]
    tau = 2 * summed.sum(axis=1) - 1 + np.where((even > 0) | (pairs[rows, end] >= 0), even, 0)
    sizes = count * length / np.maximum(tau, 1 / math.log10(count * length))
    return np.where(np.ptp(chains, axis=(1, 2)) > 0, sizes, math.nan)


def chain_diagnostics(draws: np.ndarray) -> dict[str, np.ndarray]:
    flat, halves = draws.reshape(len(draws), -1), _split(draws)
    with np.errstate(all="ignore"):
        low, high = np.quantile(flat, [0.05, 0.95], axis=1)[..., None, None]
        scores = _rank_normalised(halves)
        folded = _rank_normalised(abs(halves - np.median(halves, axis=(1, 2), keepdims=True)))
        tails = [_effective_size((halves <= cut).astype(float)) for cut in (low, high)]
        bulk = _effective_size(scores)
        r_hat = np.fmax(_potential_scale_reduction(scores), _potential_scale_reduction(folded))
        return {
            "mcse": flat.std(axis=1, ddof=1) / np.sqrt(_effective_size(halves)),
            "ess_bulk": bulk,
            "ess_tail": np.fmin(*tails),
            "r_hat": np.where(np.isnan(bulk), math.nan, r_hat),
        }


def pareto_k(log_ratios: np.ndarray) -> float | None:
    """The shape of the importance ratios' upper tail (Vehtari and others, arXiv:1507.02646).

    The fit is Zhang and Stephens's (2009). There is none when the ratios are too few, or all equal.
    """
    length = math.ceil(min(len(log_ratios) / 5, 3 * math.sqrt(len(log_ratios))))
    ordered = np.exp(np.sort(log_ratios)[-length - 1 :] - log_ratios.max())
    tail = ordered[1:] - ordered[0]
    if length < 5 or tail[-1] < 1e-9:
        return None
    quartile = max(tail[int(length / 4 + 0.5) - 1], 1e-300)
    points = 30 + int(math.sqrt(length))
    rates = (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile) + 1 / tail[-1]
    shapes = np.log1p(-rates[:, None] * tail).mean(axis=1)
    log_likelihoods = length * (np.log(-rates / shapes) - shapes - 1)
    rate = np.average(rates, weights=np.exp(log_likelihoods - log_likelihoods.max()))
    return float((np.log1p(-rate * tail).sum() + 5) / (length + 10))
