"""Likelihood weighting: draw the latents from the prior, and weigh each run by its observations."""

import math
from itertools import repeat

import numpy as np

from foppl.compiler.symbolic.nodes import total
from foppl.runtime.analysis.model import Model
from foppl.runtime.density.coordinates import drawn
from foppl.runtime.density.lowering import Lowered, terms_by_site
from foppl.runtime.driver import Driver
from foppl.runtime.engines.engine import Engine
from foppl.runtime.filling import fill
from foppl.runtime.kernels.kernel import Kernel
from foppl.runtime.prior import impossible
from foppl.runtime.results.advice import weight_warnings
from foppl.runtime.results.draws import Draws, Layout
from foppl.runtime.results.posterior import Fit
from foppl.runtime.settings import Settings

PARTICLES = 100_000
COPIES = 32
LARGEST_TO_COPY = 250  # nodes


class LikelihoodWeighting(Engine):
    name = "lw"

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        # A small model has too few rows for a vector loop, so its kernel runs several particles.
        self.copies = COPIES if len(model.nodes) <= LARGEST_TO_COPY else 1
        lowered = [Lowered(model, drawn) for _ in range(self.copies)]
        terms = [[(v, term) for v, term in one.terms.items() if term != 0.0] for one in lowered]
        if self.copies == 1:
            self.layout = Layout(model.graph, lowered[0])
            self.kernel = Kernel(terms=terms_by_site(terms[0]), outputs=self.layout.outputs)
            return
        sums = ([total(term for _, term in own)] for own in terms)
        layouts = list(map(Layout, repeat(model.graph), lowered, sums))
        self.layout, width = layouts[0], layouts[0].real_width
        reals = [x for layout in layouts for x in layout.outputs[:width]]
        self.kernel = Kernel(
            outputs=reals + [x for layout in layouts for x in layout.outputs[width:]]
        )

    def run(self, driver: Driver) -> Fit:
        count = self.settings.draws or self.layout.default_draws(PARTICLES)
        particles = self.layout.allocate(1, math.ceil(count / self.copies) * self.copies)
        runs = particles.reals.shape[1] // self.copies
        log_weights = fill(particles, self.kernel, np.empty((runs, 0)), driver)
        particles = Draws(particles.reals[:, :count], particles.small[:, :count])
        if self.copies > 1:
            log_weights = particles.reals[0, :, 0]
            log_weights = np.where(log_weights < math.inf, log_weights, -math.inf)
        return weighted_fit(self.model, particles, self.layout.columns, log_weights, driver)


def weighted_fit(
    model: Model, particles: Draws, columns: np.ndarray, log_weights: np.ndarray, driver: Driver
) -> Fit:
    count, greatest = len(log_weights), log_weights.max()
    if greatest == -math.inf:
        raise impossible(model, driver.own)
    weights = log_weights - greatest
    np.exp(weights, out=weights)
    whole = float(weights.sum())
    weight_ess = whole**2 / float(weights @ weights)
    return Fit(
        particles,
        columns,
        chained=False,
        weights=weights,
        log_weights=log_weights,
        log_evidence=float(greatest) + math.log(whole / count),
        weight_ess=weight_ess,
        warnings=list(weight_warnings(weight_ess, count)),
    )
