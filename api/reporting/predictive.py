"""The data beside replicates of it that are drawn from the fitted model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foppl.grammar.errors import printable
from foppl.plotting.quantities import evenly
from foppl.plotting.scales import LARGEST
from foppl.runtime.posterior.posterior import Posterior
from foppl.runtime.prediction.replicates import replicate

MAX_REPLICATES = 500
MIN_REPLICATES = 40
MAX_NUMBERS = 5_000_000
MIN_FOR_STATISTICS = 8  # observations
MAX_SHOWN = 150
INTERVAL = (0.05, 0.95)
SURPRISE = 0.005  # a replicate's chance to be as far out as the data, on one side

_STATISTICS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "mean": np.nanmean,
    "sd": np.nanstd,
    "minimum": np.nanmin,
    "maximum": np.nanmax,
}


@dataclass
class Statistic:
    name: str
    observed: float
    low: float
    high: float
    as_far: int  # replicates that are at least as far out as the data, on its side
    replicates: int
    above: bool  # the data is on the high side
    is_surprising: bool


@dataclass
class Check:
    """An `observe` under a random `if` has NaN for a replicate on the runs that skip it."""

    title: str
    names: list[str] | None  # of the observations, when they come from several sites
    observed: np.ndarray
    replicates: np.ndarray  # (replicate, observation)
    step: int = 1  # it has one in so many of the site's observations

    @cached_property
    def present(self) -> np.ndarray:
        return np.asarray(~np.isnan(self.replicates))

    @property
    def is_pooled(self) -> bool:
        """Whether its observations are many and alike, so that their spread means something."""
        return self.names is None and len(self.observed) >= MIN_FOR_STATISTICS

    def intervals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The indexes of some observations, and where the middle 90% of their replicates lie."""
        shown = evenly(len(self.observed), MAX_SHOWN)
        low, high = np.nanquantile(self.replicates[:, shown], INTERVAL, 0, method="nearest")
        return shown, low, high

    @cached_property
    def coverage(self) -> float:
        """The share of the observations that lie within the middle 90% of their replicates."""
        runs = self.present.sum(axis=0)
        below = (self.replicates <= self.observed).sum(axis=0) / runs
        above = (self.replicates >= self.observed).sum(axis=0) / runs
        return float(np.average(np.minimum(below, above) >= INTERVAL[0], weights=runs))

    @cached_property
    def statistics(self) -> list[Statistic]:
        """Each replicate is set against just those observations that its run made."""
        if not self.is_pooled:
            return []
        runs = self.present.any(axis=1)
        replicates = self.replicates[runs]
        skips = not self.present.all()
        data = np.where(self.present[runs], self.observed, np.nan) if skips else self.observed[None]
        found = {name: (f(data, 1), f(replicates, 1)) for name, f in _STATISTICS.items()}
        if (self.observed == 0).sum() > 1 and self.observed.min() == 0:
            sizes = self.present[runs].sum(axis=1)
            found["share of zeros"] = (data == 0).sum(1) / sizes, (replicates == 0).sum(1) / sizes
        if set(np.unique(self.observed).tolist()) <= {0, 1} and np.nanmax(replicates) <= 1:
            found = {"mean": found["mean"]}  # it settles the others
        return [_statistic(name, *pair) for name, pair in found.items()]


def _statistic(name: str, observed: np.ndarray, replicated: np.ndarray) -> Statistic:
    excess = np.where(np.isclose(replicated, observed, rtol=1e-9, atol=0), 0, replicated - observed)
    higher, lower = int((excess >= 0).sum()), int((excess <= 0).sum())
    least, middle, most = np.quantile(excess, [INTERVAL[0], 0.5, INTERVAL[1]], method="nearest")
    # Being past all of a few dozen replicates is no rarity, so it must also be well past them.
    far = not 2 * least - middle <= 0 <= 2 * most - middle
    low, high = np.quantile(replicated, INTERVAL, method="nearest")
    as_far = min(higher, lower)
    surprising = far and as_far < SURPRISE * len(excess)
    return Statistic(
        name, observed.mean(), low, high, as_far, len(excess), higher < lower, surprising
    )


def predictive_checks(posterior: Posterior) -> list[Check]:
    """One for each site with several known values, and one for all those with a single value."""
    checks, singles = list[Check](), list[Check]()
    for site in replicate(posterior, range(MIN_REPLICATES, MAX_REPLICATES + 1), MAX_NUMBERS):
        values, replicates = site.observed, np.clip(site.replicates, -LARGEST, LARGEST)
        known = np.isfinite(values) & ~np.isnan(replicates).all(axis=0)
        if known.any():
            check = Check(
                printable(site.name), None, values[known], replicates[:, known], site.step
            )
            (checks if len(values) > 1 else singles).append(check)
    if singles:
        names = [check.title for check in singles]
        observed = np.concatenate([check.observed for check in singles])
        replicates = np.hstack([check.replicates for check in singles])
        title = names[0] if len(names) == 1 else "single observations"
        checks.append(Check(title, names, observed, replicates))
    return checks
