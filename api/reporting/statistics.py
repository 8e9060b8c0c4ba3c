"""Test statistics of the data, against those of their replicates.

Both have a row for each replicate, with NaN for an observation that its run skipped. If no run
skips any, the data have just one row.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

INTERVAL = (0.05, 0.95)
SURPRISE = 0.005  # a replicate's chance to be as far out as the data, on one side
MIN_FOR_SHAPE = 20  # observations
MIN_SHAPE_DISTANCE = 0.1  # sds; with enough data, mere rounding would be a surprise
_QUANTILES = np.linspace(0.02, 0.98, 200)  # further out, noise would drown a second peak
_EXPLAINED = 0.1  # of the variance, from which the predictors can hide the shape of the noise
_SHRUNK = 0.8  # of the replicates' variance, below which residuals were fitted, and show no shape

_MOMENTS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "mean": np.nanmean,
    "sd": np.nanstd,
    "minimum": np.nanmin,
    "maximum": np.nanmax,
}


@dataclass
class CheckStatistic:
    name: str
    observed: float
    low: float
    high: float
    as_far: int  # replicates that are at least as far out as the data, on its side
    replicates: int
    finding: str  # what a surprise would say of the data
    is_surprising: bool


def of_categories(
    data: np.ndarray, replicates: np.ndarray, levels: Sequence[str]
) -> list[CheckStatistic]:
    return [_share(level, code, data, replicates) for code, level in enumerate(levels)]


def of_numbers(data: np.ndarray, replicates: np.ndarray) -> list[CheckStatistic]:
    found = [_statistic(name, f(data, 1), f(replicates, 1)) for name, f in _MOMENTS.items()]
    if np.isin(data[~np.isnan(data)], (0, 1)).all() and np.nanmax(replicates) <= 1:
        return found[:1]  # the mean settles the others
    if (data == 0).any(axis=0).sum() > 1 and np.nanmin(data) == 0:
        found.append(_share("zeros", 0, data, replicates))
    if data.shape[1] >= MIN_FOR_SHAPE:
        found += _shape("", data, replicates)
        found += _shape_of_residuals(data, replicates)
    return found


def _share(name: str, value: float, data: np.ndarray, replicates: np.ndarray) -> CheckStatistic:
    sizes = (~np.isnan(replicates)).sum(axis=1)
    shares = ((rows == value).sum(axis=1) / sizes for rows in (data, replicates))
    return _statistic(f"share of {name}", *shares)


def _shape_of_residuals(data: np.ndarray, replicates: np.ndarray) -> list[CheckStatistic]:
    """Some replicates give each observation's mean, so that the others are treated as the data."""
    if np.isnan(replicates).any():
        return []
    means, others = replicates[::4].mean(axis=0), np.delete(replicates, np.s_[::4], axis=0)
    residuals, replicated = data - means, others - means
    noise = np.median(replicated.var(axis=1))
    explained = 1 - noise / np.median(others.var(axis=1))
    if not (explained > _EXPLAINED and residuals.var() > _SHRUNK * noise):
        return []
    return _shape("residual ", residuals, replicated)


def _shape(kind: str, data: np.ndarray, replicates: np.ndarray) -> list[CheckStatistic]:
    """The skewness and the shape distance, neither of which depends on location or scale.

    The distance is that of a Q-Q plot from its line: the root mean square difference between the
    quantiles of the standardised values and the mean of those quantiles over the replicates.
    """
    observed, replicated = map(_standardised, (data, replicates))
    skewness = [np.nanmean(rows * rows * rows, axis=1) for rows in (observed, replicated)]
    curves = list(map(_quantiles, (observed, replicated)))
    distances = [np.sqrt(((x - curves[1].mean(axis=0)) ** 2).mean(axis=1)) for x in curves]
    found = [
        _statistic(f"{kind}skewness", *skewness),
        _statistic(f"{kind}shape distance", *distances),
    ]
    for statistic in found:  # with enough replicates, to be past them is rare in itself
        statistic.is_surprising |= statistic.as_far + 1 < SURPRISE * statistic.replicates
    distance = found[1]
    distance.is_surprising &= distance.observed > max(distance.high, MIN_SHAPE_DISTANCE)
    distance.finding = f"its {kind}histogram has another shape"
    return found


def _standardised(rows: np.ndarray) -> np.ndarray:
    centred = rows - np.nanmean(rows, axis=1, keepdims=True)
    sd = np.sqrt(np.nanmean(centred * centred, axis=1, keepdims=True))
    return np.asarray(centred / np.where(sd > 0, sd, 1))


def _quantiles(rows: np.ndarray) -> np.ndarray:
    sizes = (~np.isnan(rows)).sum(axis=1, keepdims=True)
    return np.take_along_axis(np.sort(rows, axis=1), (_QUANTILES * sizes).astype(int), axis=1)


def _statistic(name: str, observed: np.ndarray, replicated: np.ndarray) -> CheckStatistic:
    excess = np.where(np.isclose(replicated, observed, rtol=1e-9, atol=0), 0, replicated - observed)
    higher, lower = int((excess >= 0).sum()), int((excess <= 0).sum())
    least, middle, most = np.quantile(excess, [INTERVAL[0], 0.5, INTERVAL[1]], method="nearest")
    # Being past all of a few dozen replicates is no rarity, so it must also be well past them.
    far = not 2 * least - middle <= 0 <= 2 * most - middle
    low, high = np.quantile(replicated, INTERVAL, method="nearest")
    as_far = min(higher, lower)
    surprising = far and as_far < SURPRISE * len(excess)
    finding = f"its {name} is {'higher' if higher < lower else 'lower'}"
    return CheckStatistic(
        name, observed.mean(), low, high, as_far, len(excess), finding, surprising
    )
