"""All that a sampler knows of a model: a log density of some coordinates, and its prior.

A point is a row of numbers: the continuous coordinates, which are unconstrained, then the discrete
ones, then some settings of the parameterisation, which only `recentred` changes.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from foppl.runtime.jit.workspace import Task
from foppl.runtime.state import Blocks, State, evaluate_points

TRIES = 16  # for a start: an evaluation costs far less than an optimisation


class Indicator(NamedTuple):
    """A finite coordinate whose value decides how wide the posterior of some others is."""

    slot: int
    governed: list[int]


class Coordinates(NamedTuple):
    """What a sampler may know of each coordinate. The arrays have an entry for each."""

    continuous: int  # how many are
    least: np.ndarray  # of a finite one's values; else -Inf
    most: np.ndarray
    peaked: np.ndarray  # whether its mass lies around one value, as that of a count does
    sites: np.ndarray  # a number that those of one `sample` form share
    ties: Sequence[Sequence[int]] = ()  # groups that a hard constraint may keep from moving alone
    indicators: Sequence[Indicator] = ()
    few_indicators: bool = True  # each combination of their values can be explored

    @property
    def held(self) -> list[int]:
        """The indicators' slots, if they are few. Each mode then has its own values of them."""
        return [indicator.slot for indicator in self.indicators if self.few_indicators]

    @property
    def size(self) -> int:
        return len(self.sites)

    def spread_over_sites(self, count: int, among: int, scores: ArrayLike = 0) -> np.ndarray:
        """Choose `count` of the first `among` slots: the first of each site, then the second, and
        so on. In a site, those with higher `scores` come first.
        """
        if among <= count:
            return np.arange(among)
        order = np.lexsort((-np.broadcast_to(scores, among), self.sites[:among]))
        ranks = np.arange(among) - np.searchsorted(self.sites[order], self.sites[order])
        return np.sort(order[np.argsort(ranks, kind="stable")[:count]])


class Weights(NamedTuple):
    """The powers to which the prior and the likelihood are raised."""

    prior: float = 1.0
    likelihood: float = 1.0


POSTERIOR = Weights()


class LogDensity(Protocol):
    """A function of a point that chains can sample, with what it costs to evaluate."""

    coordinates: Coordinates
    width: int  # of a point
    cost: int  # of one gradient and a sampler's work around it, in operations
    value_cost: int  # of the value alone
    is_smooth: bool  # in the continuous coordinates
    has_walls: bool  # it may be zero in places

    def state(
        self, task: Task, weights: Weights = POSTERIOR, blocks: Blocks | None = None
    ) -> State:
        """Memory in which one thread can evaluate it."""

    def blocks(self, groups: Sequence[Sequence[int]], tempered: bool = False) -> Blocks:
        """Prepare to evaluate only the terms that depend on each group of coordinates."""


class Explorable(LogDensity, Protocol):
    """A log density that also gives the starts and the prior, for exploration and warm-up."""

    centred: np.ndarray  # the slots of the coordinates that `recentred` changes

    def candidates(self, task: Task, count: int) -> np.ndarray:
        """Points from the prior, the data and elsewhere, which may be impossible."""

    def starts(self, task: Task, count: int, tries: int = TRIES) -> np.ndarray:
        """Possible points, each the best of some candidates."""

    def prior_draws(self, task: Task, count: int) -> np.ndarray: ...

    def recentred(self, task: Task, points: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Refit the non-centring to `draws`, and give `points` in the new coordinates."""

    def with_settings(self, task: Task, points: np.ndarray, settings: np.ndarray) -> np.ndarray:
        """The same values of the latents, in the coordinates that these settings make."""


class Evaluated(NamedTuple):
    values: np.ndarray
    gradients: np.ndarray


def evaluate(state: State, points: np.ndarray, gradients: bool = False) -> Evaluated:
    found = Evaluated(np.zeros(len(points)), np.zeros((len(points) * gradients, state.continuous)))
    evaluate_points(state, np.ascontiguousarray(points), len(points), gradients, *found)
    return found


def candidate_values(state: State, points: np.ndarray) -> np.ndarray:
    """The log density at each point, with -Inf for one that has an infinite coordinate."""
    return np.where(np.isfinite(points).all(axis=1), evaluate(state, points).values, -np.inf)


def best_rows(values: np.ndarray, count: int) -> np.ndarray:
    """The row of the highest value in each of `count` equal runs."""
    runs = values.reshape(count, -1)
    return np.asarray(runs.argmax(axis=1) + runs.shape[1] * np.arange(count))
