"""Likelihood weighting: draw the latents from the prior, and weigh each run by its observations."""

import math

import numpy as np

from foppl.runtime.advice import weight_warnings
from foppl.runtime.analysis.model import Model
from foppl.runtime.density.coordinates import drawn
from foppl.runtime.density.lowering import Lowered, by_site
from foppl.runtime.draws import Draws, Layout
from foppl.runtime.driver import Driver
from foppl.runtime.engines.engine import Engine
from foppl.runtime.kernels.kernel import Kernel
from foppl.runtime.native.batches import record_rows
from foppl.runtime.native.machine import Task
from foppl.runtime.posterior import Fit
from foppl.runtime.prior import impossible
from foppl.runtime.settings import Settings

PARTICLES = 100_000
BLOCKS = 16


class LikelihoodWeighting(Engine):
    name = "lw"

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        lowered = Lowered(model, drawn)
        self.layout = Layout(model.graph, lowered)
        terms = by_site((vertex, term) for vertex, term in lowered.terms.items() if term != 0.0)
        self.kernel = Kernel(terms=terms, outputs=self.layout.outputs)

    def run(self, driver: Driver) -> Fit:
        count = self.settings.draws or self.layout.default_draws(PARTICLES)
        particles = self.layout.allocate(1, count)
        log_weights = fill(particles, self.kernel, np.empty((count, 0)), driver)
        return weighted_fit(self.model, particles, self.layout.columns, log_weights, driver)


def fill(draws: Draws, kernel: Kernel, points: np.ndarray, driver: Driver) -> np.ndarray:
    """Run the kernel at each point, in blocks side by side. Gives the sum of its terms at each."""
    totals, size = np.empty(len(points)), math.ceil(len(points) / BLOCKS)
    reals, small = (
        table.reshape(len(points), table.shape[2]) for table in (draws.reals, draws.small)
    )

    def block(task: Task) -> None:
        rows = slice(task.number * size, (task.number + 1) * size)
        recorder = kernel.recorder(task.rng, reals[rows], small[rows])
        record_rows(recorder, points[rows], len(totals[rows]), totals[rows], task.control)

    driver.map(block, driver.tasks(math.ceil(len(points) / size), size))
    return totals


def weighted_fit(
    model: Model, particles: Draws, columns: np.ndarray, log_weights: np.ndarray, driver: Driver
) -> Fit:
    count, greatest = len(log_weights), log_weights.max()
    if greatest == -math.inf:
        raise impossible(model, driver.own)
    weights = np.exp(log_weights - greatest)
    total = float(weights.sum())
    weight_ess = total**2 / float(weights @ weights)
    return Fit(
        particles,
        columns,
        chained=False,
        weights=weights,
        log_weights=log_weights,
        log_evidence=float(greatest) + math.log(total / count),
        weight_ess=weight_ess,
        warnings=list(weight_warnings(weight_ess, count)),
    )
