"""Likelihood weighting: draw the latents from the prior, and weigh each run by its observations."""

import math
from itertools import repeat

import numpy as np

from foppl.compiler.analysis.model import Arrays, Model
from foppl.compiler.ir.nodes import total
from foppl.compiler.passes.coordinates import drawn
from foppl.compiler.passes.lowering import Lowered, terms_by_site
from foppl.runtime.checks.faults import impossible
from foppl.runtime.driver import Driver
from foppl.runtime.engines.engine import Engine
from foppl.runtime.filling import fill
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.posterior.draws import Draws, Layout
from foppl.runtime.posterior.posterior import Fit
from foppl.runtime.posterior.warnings import weight_warnings
from foppl.runtime.settings import Settings

PARTICLES = 100_000
COPIES = 32
MAX_NODES_TO_COPY = 250


class LikelihoodWeighting(Engine):
    name = "lw"
    arrays = Arrays.ALL

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        # A small model has too few rows for a vector loop, so its kernel runs several particles.
        self.copies = COPIES if len(model.nodes) <= MAX_NODES_TO_COPY and not model.arrays else 1
        lowered = [Lowered(model, drawn) for _ in range(self.copies)]
        terms = [[(v, term) for v, term in one.terms.items() if term != 0.0] for one in lowered]
        if self.copies == 1:
            [one], [own] = lowered, terms
            one.images(model.latent_arrays)
            by_row = ((array, one.term(array)) for array in model.arrays)
            own += [(array, one.each_row(array, term)) for array, term in by_row if term != 0.0]
            self.layout = Layout(model.graph, one)
            self.kernel = Kernel(terms=terms_by_site(own), outputs=self.layout.outputs)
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
        runs = math.ceil(count / self.copies)
        particles, sums = self.layout.allocate(1, runs * self.copies), np.full(runs, math.nan)

        def fit_of(rows: np.ndarray | slice) -> Fit | None:
            kept = particles.resampled(rows)
            logs = kept.reals[0, :, 0] if self.copies > 1 else sums[rows]
            return weighted_fit(
                kept, self.layout.columns, np.where(logs < math.inf, logs, -math.inf)
            )

        self.so_far = lambda: fit_of(np.repeat(sums == sums, self.copies))
        fill(particles, self.kernel, np.empty((runs, 0)), driver, sums)
        if fit := fit_of(slice(count)):
            return fit
        raise impossible(self.model, driver.own)


def weighted_fit(particles: Draws, columns: np.ndarray, log_weights: np.ndarray) -> Fit | None:
    """A fit from weighted particles, or None if no particle is possible."""
    count, greatest = len(log_weights), log_weights.max(initial=-math.inf)
    if greatest == -math.inf:
        return None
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
        log_evidence_se=math.sqrt(max(1 / weight_ess - 1 / count, 0)),  # by the delta method
        weight_ess=weight_ess,
        warnings=list(weight_warnings(weight_ess, count)),
    )
