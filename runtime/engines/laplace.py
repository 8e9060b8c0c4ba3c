"""Laplace's approximation: a normal at the posterior mode, in unconstrained coordinates."""

import numpy as np

from foppl.compiler.analysis.model import Model
from foppl.runtime.driver import Driver
from foppl.runtime.engines.approximation import Approximation
from foppl.runtime.exploration.laplace import curvature_at
from foppl.runtime.exploration.lbfgs import maximise
from foppl.runtime.log_density import evaluate
from foppl.runtime.mcmc.gaussian import Gaussian
from foppl.runtime.settings import Settings
from foppl.runtime.state import State

MAX_DIMENSIONS = 5000  # the Hessian is dense
MAX_ITERATIONS = 10_000
DIFFERENCE = 1e-2  # in sds, for the Hessian by central differences of the gradient


class LaplaceApproximation(Approximation):
    name = "laplace"
    is_at_the_mode = True

    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        if self.density.coordinates.size > MAX_DIMENSIONS:
            reason = f"there are more than {MAX_DIMENSIONS:,} latent numbers"
            raise self.unsuited(self.density.target.latents[-1], reason, "vi or auto")

    def approximate(self, driver: Driver, start: np.ndarray) -> tuple[Gaussian, list[str]]:
        state, size = self.density.state(driver.own), self.density.coordinates.size
        if not size:
            return Gaussian.standard(0), []
        mode = start.copy()
        if np.isnan(maximise(state, mode[None], MAX_ITERATIONS)):
            [vertex] = self.density.vertices_at([int(abs(mode - start)[:size].argmax())])
            raise self.unsuited(vertex, "the optimiser found no mode", "auto")
        scales = curvature_at(state, driver.own.rng, mode, np.arange(size)).scales
        precisions, directions = np.linalg.eigh(_scaled_precision(state, mode, scales))
        if not precisions[0] > 0:
            [vertex] = self.density.vertices_at([int(abs(directions[:, 0]).argmax())])
            raise self.unsuited(vertex, "the density is not curved at its mode", "auto")
        return Gaussian(mode[:size], scales, directions.T, precisions**-0.5), []


def _scaled_precision(state: State, mode: np.ndarray, scales: np.ndarray) -> np.ndarray:
    steps = DIFFERENCE * scales[:, None] * np.eye(len(scales), len(mode))
    up, down = (evaluate(state, mode + s * steps, gradients=True).gradients for s in (1, -1))
    precision = np.nan_to_num((down - up) * scales / (2 * DIFFERENCE))
    return np.asarray((precision + precision.T) / 2)
