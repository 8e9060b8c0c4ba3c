"""The data beside replicates of it that are drawn from the fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.labels import Axes
from foppl.grammar.errors import printable
from foppl.plotting.quantities import evenly, level_names
from foppl.plotting.scales import LARGEST
from foppl.reporting.statistics import INTERVAL, CheckStatistic, of_categories, of_numbers
from foppl.runtime.posterior.names import labelled
from foppl.runtime.posterior.posterior import Fitted
from foppl.runtime.simulation.replicates import replicate

MAX_REPLICATES = 500
MIN_REPLICATES = 40
MAX_NUMBERS = 5_000_000
MIN_FOR_STATISTICS = 8  # observations
MAX_SHOWN = 150


@dataclass
class Check:
    """An `observe` under a random `if` has NaN for a replicate on the runs that skip it."""

    title: str
    names: list[str] | None  # of the observations, when they come from several sites
    observed: np.ndarray
    replicates: np.ndarray  # (replicate, observation)
    step: int = 1  # it has one in so many of the site's observations
    labels: Sequence[str] = ()  # of the observations of one site, if categories index it
    levels: Sequence[str] = ()  # that its values are the codes of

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
    def statistics(self) -> list[CheckStatistic]:
        """Each replicate is set against just those observations that its run made."""
        if not self.is_pooled:
            return []
        runs = self.present.any(axis=1)
        replicates = self.replicates[runs]
        skips = not self.present.all()
        data = np.where(self.present[runs], self.observed, np.nan) if skips else self.observed[None]
        if self.levels:
            return of_categories(data, replicates, self.levels)
        return of_numbers(data, replicates)


def predictive_checks(posterior: Fitted, graph: Graph) -> list[Check]:
    """One for each site with several known values, and one for all those with a single value."""
    checks, singles = list[Check](), list[Check]()
    levels = level_names(graph)
    for site in replicate(posterior, graph, range(MIN_REPLICATES, MAX_REPLICATES + 1), MAX_NUMBERS):
        values, replicates = site.observed, np.clip(site.replicates, -LARGEST, LARGEST)
        known = np.isfinite(values) & ~np.isnan(replicates).all(axis=0)
        if known.any():
            check = Check(
                printable(site.name), None, values[known], replicates[:, known], site.step
            )
            check.labels = _labels(site.name, posterior.site_labels, known.sum())
            check.levels = levels.get(site.name, ())
            (checks if len(values) > 1 or check.levels else singles).append(check)
    if singles:
        names = [check.title for check in singles]
        observed = np.concatenate([check.observed for check in singles])
        replicates = np.hstack([check.replicates for check in singles])
        title = names[0] if len(names) == 1 else "single observations"
        checks.append(Check(title, names, observed, replicates))
    return checks


def _labels(site: str, labels: dict[str, Axes], count: int) -> list[str]:
    """Those of a site's observations, if it has one for each level of a category."""
    axes = labels.get(site, [])
    if [len(levels or ()) for levels in axes] != [count]:
        return []
    return list(map(printable, labelled([f"{site}[{i}]" for i in range(count)], labels).values()))
