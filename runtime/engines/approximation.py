"""What the engines share that draw from a normal fitted in unconstrained coordinates."""

from functools import partial

import numpy as np

from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.vertices import may_rule_out
from foppl.runtime.density.model_density import for_gradients
from foppl.runtime.driver import Driver
from foppl.runtime.engines.density_engine import DensityEngine
from foppl.runtime.exploration.survey import search_of
from foppl.runtime.filling import fill
from foppl.runtime.log_density import evaluate
from foppl.runtime.mcmc.gaussian import Gaussian
from foppl.runtime.posterior.approximation import assess_approximation
from foppl.runtime.posterior.posterior import Fit
from foppl.runtime.posterior.warnings import USE_AUTO
from foppl.runtime.settings import Settings

DRAWS = 4000
NOTABLE_MASS = 5.0  # nats below the greatest, for a mode that it matters to leave out


class Approximation(DensityEngine):
    tuning = ("init",)
    is_at_the_mode = False

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings, partial(for_gradients, sums_all=True))
        if vertex := self.model.first_jump:
            raise self.unsuited(vertex, "its density jumps, so gradients mislead", "gibbs")
        for vertex in self.density.target.discrete:
            raise self.unsuited(vertex, "it is discrete, and cannot be summed out", "auto")

    def approximate(self, driver: Driver, start: np.ndarray) -> tuple[Gaussian, list[str]]:
        """The normal, and any warnings about how it was found."""
        raise NotImplementedError

    def run(self, driver: Driver) -> Fit:
        density, task, size = self.density, driver.own, self.density.coordinates.size
        count = self.settings.draws or self.layout.default_draws(DRAWS)
        draws = self.layout.allocate(1, count)
        modes = search_of(density, driver).run() if size and not self.settings.init else []
        modes.sort(key=lambda mode: -mode.log_mass)
        starts = modes[0].point[None] if modes else density.starts(task, 1)
        [start] = density.recentred(task, starts, starts)
        normal, warnings = self.approximate(driver, start)

        points = np.tile(start, (count, 1))
        points[:, :size] = normal.mean + normal.coloured(task.rng.standard_normal((count, size)))
        log_ratios = evaluate(density.state(task), points).values
        log_ratios -= normal.log_density(points[:, :size])
        if not (log_ratios > -np.inf).all():
            walls = (vertex for vertex in self.model.graph.nodes if may_rule_out(vertex))
            vertex = next(walls, self.model.graph.nodes[-1])
            raise self.unsuited(vertex, "the fit runs into runs of probability zero", "auto")
        fill(draws, density.report, points, driver)
        if modes[1:] and modes[1].log_mass > modes[0].log_mass - NOTABLE_MASS:
            warnings.append(
                "the posterior has several modes, and the approximation covers only one."
                f" {USE_AUTO}"
            )
        k, poor = assess_approximation(draws, log_ratios)
        elbo = float(log_ratios.mean())
        columns, warnings = self.layout.columns, [*poor, *warnings]
        fit = Fit(draws, columns, chained=False, elbo=elbo, pareto_k=k, warnings=warnings)
        if self.is_at_the_mode:
            fit.mode, points[0, :size] = self.layout.allocate(1, 1), normal.mean
            fill(fit.mode, density.report, points[:1], driver)
        return fit
