"""Likelihood weighting: draw the latents from the prior, and weigh each run by its observations."""

import math

import numpy as np

from foppl.compiler.graph import Graph
from foppl.runtime.advice import weight_warnings
from foppl.runtime.density.coordinates import drawn
from foppl.runtime.density.lowering import Lowered, by_site
from foppl.runtime.draws import Draws, Layout
from foppl.runtime.driver import Driver, Task
from foppl.runtime.engines.engine import Engine
from foppl.runtime.kernels.kernel import Kernel
from foppl.runtime.native.batches import record_rows
from foppl.runtime.posterior import Fit
from foppl.runtime.prior import impossible
from foppl.runtime.settings import Settings

PARTICLES = 100_000
BYTES_BY_DEFAULT = 2**28
BLOCKS = 16


class LikelihoodWeighting(Engine):
    def __init__(self, graph: Graph, settings: Settings) -> None:
        super().__init__(graph, settings)
        lowered = Lowered(graph.nodes, drawn)
        self.layout = Layout(graph, lowered)
        terms = by_site((vertex, term) for vertex, term in lowered.terms.items() if term != 0.0)
        self.kernel = Kernel(terms=terms, outputs=self.layout.outputs)

    def run(self, driver: Driver) -> Fit:
        fitting = max(BYTES_BY_DEFAULT // (self.layout.bytes_a_draw + 1), 1000)
        count = self.settings.draws or min(PARTICLES, fitting)
        particles, log_weights = self.layout.allocate(1, count), np.empty(count)
        size = math.ceil(count / BLOCKS)

        def block(task: Task) -> None:
            rows = slice(task.number * size, (task.number + 1) * size)
            recorder = self.kernel.recorder(
                task.rng, particles.reals[0, rows], particles.small[0, rows]
            )
            weights = log_weights[rows]
            record_rows(recorder, np.empty(0), len(weights), weights, task.control)

        driver.run(block, math.ceil(count / size), size)
        return weighted_fit(self.graph, particles, self.layout.columns, log_weights, driver)


def weighted_fit(
    graph: Graph, particles: Draws, columns: np.ndarray, log_weights: np.ndarray, driver: Driver
) -> Fit:
    """Resample the particles systematically, in random order."""
    count, greatest = len(log_weights), log_weights.max()
    if greatest == -math.inf:
        raise driver.run_one(lambda task: impossible(graph, task))
    weights, rng = np.exp(log_weights - greatest), driver.generator()
    cumulative = np.cumsum(weights)
    total = float(cumulative[-1])
    copies = np.diff(np.floor(cumulative / total * count + rng.random()), prepend=0.0)
    chosen = rng.permutation(np.repeat(np.arange(count), copies.astype(np.int64))[:count])
    weight_ess = total**2 / float(weights @ weights)
    return Fit(
        particles.resampled(chosen),
        columns,
        chained=False,
        particles=particles,
        log_weights=log_weights,
        log_evidence=float(greatest) + math.log(total / count),
        weight_ess=weight_ess,
        warnings=list(weight_warnings(weight_ess, count)),
    )
