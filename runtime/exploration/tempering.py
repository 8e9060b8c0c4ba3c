"""Adaptive tempered sequential Monte Carlo (Del Moral, Doucet and Jasra 2006).

Particles go from the prior to the posterior through the densities prior × likelihoodᵝ. Each rise of
β is as large as leaves the weights half their effective size. The particles are then resampled, and
moved by the same transitions as a chain's.

They form islands that are resampled apart, so the spread of the islands' estimates of the evidence
gives its standard error.
"""

import math
from typing import NamedTuple

import numpy as np

from foppl.runtime.driver import Driver
from foppl.runtime.log_density import Explorable, Weights, evaluate
from foppl.runtime.mcmc.chain import Chain, Moves, Tuning
from foppl.runtime.mcmc.composition import advance_each
from foppl.runtime.mcmc.gaussian import Gaussian
from foppl.runtime.mcmc.metric import estimate
from foppl.runtime.state import State

EFFECTIVE_SHARE = 0.5
ITERATIONS = 4  # of each particle at each temperature
TUNING_DRAWS = 30
MAX_BATCHES = 250  # of draws from the prior, where few are possible
MAX_STAGES = 1000
MAX_PARTICLES_FOR_METRIC = 1000


class Population(NamedTuple):
    points: np.ndarray  # by island
    log_evidence: float
    standard_error: float
    stages: int
    beta: float  # which is 1 unless the stages ran out


def _next_rise(log_likelihoods: np.ndarray, most: float) -> float:
    """The largest rise of β that leaves enough effective particles, by bisection on its log."""
    logs = log_likelihoods - log_likelihoods.max()

    def is_small_enough(rise: float) -> bool:
        weights = np.exp(rise * logs)
        return bool(weights.sum() ** 2 >= EFFECTIVE_SHARE * len(logs) * (weights @ weights))

    if is_small_enough(most):
        return most
    low, high = -700.0, math.log(most)
    while high - low > 0.01:
        middle = (low + high) / 2
        low, high = (middle, high) if is_small_enough(math.exp(middle)) else (low, middle)
    return math.exp(low)


def _resampled(weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The indexes that systematic resampling draws."""
    sums = np.cumsum(weights)
    marks = (np.arange(len(sums)) + rng.random()) * (sums[-1] / len(sums))
    return np.asarray(np.searchsorted(sums, np.minimum(marks, sums[-1])))


class Tempering:
    def __init__(
        self, density: Explorable, moves: Moves, driver: Driver, islands: int, size: int
    ) -> None:
        self.moves, self.density, self.driver, self.task = moves, density, driver, driver.own
        self.shape = (islands, size, self.density.width)
        self.tasks = driver.tasks(islands, 100)
        # Any weights but the posterior's give a state a prior.
        self.chains = [moves.chain(task, Weights(likelihood=0.0)) for task in self.tasks]
        self.tuning = Tuning(Gaussian.standard(len(moves.together)), 1.0)

    def run(self) -> Population | None:
        """Take the particles to the posterior. Gives None if no draw from the prior is possible."""
        islands, size, _ = self.shape
        likelihood = self.density.state(self.task, Weights(prior=0.0))
        points, found, tried = self._possible_draws(likelihood, islands * size)
        if not found:
            return None
        beta, log_evidences, stages = 0.0, np.full(islands, math.log(found / tried)), 0
        while beta < 1 and stages < MAX_STAGES:
            logs = evaluate(likelihood, points).values.reshape(islands, size)
            rise = _next_rise(logs.ravel(), 1 - beta)
            beta, stages = 1.0 if rise == 1 - beta else beta + rise, stages + 1
            greatest = logs.max(axis=1, keepdims=True)
            weights = np.exp(rise * (logs - greatest))
            log_evidences += rise * greatest[:, 0] + np.log(weights.mean(axis=1))
            chosen = [i * size + _resampled(w, self.task.rng) for i, w in enumerate(weights)]
            points = self._moved(points[np.concatenate(chosen)], beta)
            for task in self.tasks:
                task.control.done = int(100 * beta)
        evidences = np.exp(log_evidences - log_evidences.max())
        error = evidences.std(ddof=1) / math.sqrt(islands) / evidences.mean()
        error = math.sqrt(error**2 + 1 / found - 1 / tried)
        log_evidence = log_evidences.max() + math.log(evidences.mean())
        return Population(
            points.reshape(self.shape), float(log_evidence), float(error), stages, beta
        )

    def _possible_draws(self, likelihood: State, count: int) -> tuple[np.ndarray, int, int]:
        """`count` possible draws from the prior, how many were found, and how many were tried.

        They repeat if they are rare.
        """
        batches: list[np.ndarray] = []
        while sum(map(len, batches)) < count and len(batches) < MAX_BATCHES:
            points = self.density.prior_draws(self.task, count)
            is_possible = evaluate(likelihood, points).values > -np.inf
            batches.append(points[is_possible & np.isfinite(points).all(axis=1)])
            self.driver.check()
        points = np.vstack(batches)
        return np.resize(points, (count, self.density.width)), len(points), count * len(batches)

    def _moved(self, points: np.ndarray, beta: float) -> np.ndarray:
        for chain in self.chains:
            chain.state.joint_weight, chain.state.prior_weight = beta, 1 - beta
        some = self.task.rng.permutation(len(points))[:MAX_PARTICLES_FOR_METRIC]
        self._tune(points[some])
        islands = points.reshape(self.shape)

        def move(chain: Chain) -> None:
            island = islands[chain.task.number]
            chain.tune([self.tuning])
            advance_each(chain.native, ITERATIONS, island, len(island))

        self.driver.map(move, self.chains)
        return points

    def _tune(self, points: np.ndarray) -> None:
        """Fit the metric and the slices' widths to the particles, and the step size by short
        chains.
        """
        together, first = self.moves.together, self.chains[0]
        for chain in self.chains:
            chain.remember(points)
            if sweep := chain.native.sweep:
                sweep.widths[:] = np.fmax(2 * points[:, sweep.slots].std(axis=0), sweep.widths / 10)
        if not len(together):
            return
        gradients = evaluate(first.state, points, gradients=True).gradients[None, :, together]
        metric = estimate(points[None, :, together], gradients, self.tuning.metric.scales)
        steps = []
        for chain, point in zip(self.chains[:4], points, strict=False):
            chain.point = point
            target = self.moves.method.acceptance_target(len(together))
            chain.tune([Tuning(metric, self.tuning.step)], target, search=True)
            chain.advance(TUNING_DRAWS, 0)
            steps.append(chain.adapted_step)
        self.tuning = Tuning(metric, float(np.median(steps)))
