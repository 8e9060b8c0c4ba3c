"""Sequential Monte Carlo from the prior, with the evidence."""

from collections.abc import Iterator

import numpy as np

from foppl.compiler.analysis.model import Model
from foppl.grammar.errors import counted
from foppl.runtime.checks.faults import impossible
from foppl.runtime.density.model_density import for_gradients
from foppl.runtime.driver import Driver
from foppl.runtime.engines.density_engine import DensityEngine
from foppl.runtime.exploration.laplace import curvature_at
from foppl.runtime.exploration.survey import search_of
from foppl.runtime.exploration.tempering import Population, Tempering
from foppl.runtime.filling import fill
from foppl.runtime.log_density import evaluate
from foppl.runtime.mcmc.chain import Method, Moves
from foppl.runtime.posterior.draws import check_room
from foppl.runtime.posterior.posterior import Fit
from foppl.runtime.settings import Settings

ISLANDS_A_CHAIN = 4
MIN_PARTICLES = 100  # on an island
MAX_DEPTH = 6
MAX_STANDARD_ERROR = 0.3  # of the log evidence
ELBO_DRAWS = 200


class Smc(DensityEngine):
    """The particles of a few islands make a chain, so that R-hat sees the islands disagree."""

    name = "smc"

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings, for_gradients)
        for vertex in self.model.latents:
            vertex.check_drawable()

    def run(self, driver: Driver) -> Fit:
        chains, count, density = self.settings.chains, self.settings.chain_draws, self.density
        each = -(-count // ISLANDS_A_CHAIN)
        size = max(each, MIN_PARTICLES)
        draws = self.layout.allocate(chains, count)
        check_room(3 * 8 * chains * ISLANDS_A_CHAIN * size * density.width)
        method = Method("nuts" if density.is_smooth else "gibbs", MAX_DEPTH)
        moves = Moves(density, method, tempered=True)
        population = Tempering(density, moves, driver, chains * ISLANDS_A_CHAIN, size).run()
        if population is None:
            raise impossible(self.model, driver.own)
        # In random order within an island, since resampling leaves relatives side by side.
        points = population.points[:, driver.own.rng.permutation(size)[:each]]
        points = points.reshape(chains, ISLANDS_A_CHAIN * each, density.width)[:, :count]
        fill(draws, density.report, points.reshape(chains * count, density.width), driver)
        return Fit(
            draws,
            self.layout.columns,
            method=[counted(population.stages, "temperature")],
            log_evidence=population.log_evidence,
            log_evidence_se=population.standard_error,
            warnings=list(self._warnings(population, driver)),
        )

    def _warnings(self, population: Population, driver: Driver) -> Iterator[str]:
        if population.beta < 1:
            yield "the temperatures ran out before the posterior was reached. Try --engine auto"
        elif population.standard_error > MAX_STANDARD_ERROR:
            yield (
                "the islands of particles disagree about the evidence, so it and the summary may be"
                " far off. Try more --draws, or --engine auto"
            )
        elif self._missed_a_mode(population, driver):
            yield (
                "the particles missed a mode that is far from the prior, so the evidence is too low"
                " and the summary wrong. Try --engine auto"
            )

    def _missed_a_mode(self, population: Population, driver: Driver) -> bool:
        """Whether some mode has more mass than the particles' estimate of the evidence.

        Tempering does not reach a narrow peak far out, which optimisation does.
        """
        density, size = self.density, self.density.coordinates.continuous
        if not (size and density.is_smooth):
            return False
        search = search_of(density, driver)
        for mode in search.run():
            normal = curvature_at(search.state, driver.own.rng, mode.point, np.arange(size))
            # The ELBO of any normal is a lower bound on the log evidence.
            points = np.tile(mode.point, (ELBO_DRAWS, 1))
            noise = driver.own.rng.standard_normal((ELBO_DRAWS, size))
            points[:, :size] = x = normal.mean + normal.coloured(noise)
            ratios = evaluate(search.state, points).values - normal.log_density(x)
            if ratios.min() > -np.inf:
                error = ratios.std() / ELBO_DRAWS**0.5 + population.standard_error
                if ratios.mean() > population.log_evidence + 5 * error + 0.01:
                    return True
        return False
