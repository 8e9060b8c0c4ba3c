"""Trying joint non-centring in the middle of a warm-up that is going slowly."""

from dataclasses import dataclass, replace

import numpy as np

from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.runtime.adaptation.windows import SHORT_TRAJECTORY, WINDOW, Windows
from foppl.runtime.density.joint_centring import JointCentring
from foppl.runtime.density.model_density import ModelDensity
from foppl.runtime.exploration.laplace import curvature_at
from foppl.runtime.exploration.modes import Mode
from foppl.runtime.exploration.survey import Survey
from foppl.runtime.log_density import evaluate
from foppl.runtime.mcmc.chain import ChainDraws, Moves, Tuning
from foppl.runtime.mcmc.composition import STEPS
from foppl.runtime.settings import CHAIN_DRAWS

# Compiling takes as long as so many operations, and so many more for each node of the graph.
COMPILING, COMPILING_A_NODE = 2e9, 1e5
LIKELY_EFFICIENCY = 0.5  # in the new coordinates, as a short run would measure it


@dataclass
class BetterCoordinates(Exception):
    """Ends the warm-up, which starts again on this density."""

    density: ModelDensity
    survey: Survey


class JointTrial:
    """Tries joint non-centring at most once, and only if it could halve the time of the run."""

    def __init__(self, density: ModelDensity, survey: Survey) -> None:
        self.density, self.survey, self.is_made = density, survey, False

    def __call__(self, windows: Windows, window: ChainDraws) -> None:
        if VertexArray in map(type, self.density.target.latents):
            return  # its coordinates are no single inputs
        work, task = windows.work_to_mix(window), windows.driver.own
        compiling = COMPILING + COMPILING_A_NODE * len(self.density.target.model.nodes)
        if self.is_made or work < 2 * compiling:
            return
        joint = JointCentring(self.density, task, window.points.reshape(-1, self.density.width))
        least = compiling + len(windows.chains) * CHAIN_DRAWS * SHORT_TRAJECTORY * joint.cost
        if work < 2 * least / LIKELY_EFFICIENCY or not joint.groups:
            return
        self.is_made = True
        with np.errstate(all="ignore"):
            density, points = joint.applied(np.vstack([window.points[:, -1], windows.modes]))
        if not np.isfinite(evaluate(density.state(task), points).values).all():
            return
        # In worse coordinates, longer trajectories would make the trial cost more than the run.
        depth = int(window.statistics[..., STEPS].mean()).bit_length() + 1
        method = windows.moves.method
        moves = Moves(density, replace(method, max_depth=min(depth, method.max_depth)))
        chains = [moves.chain(chain.task) for chain in windows.chains]
        for chain, point in zip(chains, points, strict=False):
            chain.point = point
        trial = Windows(density, moves, chains, windows.driver)
        metric = curvature_at(trial.state, task.rng, points[0], moves.together)
        trial.adapt(Tuning(metric, 1.0), 2 * WINDOW, may_end=True, recentre=False)
        length = window.points.shape[1]  # a shorter run would seem to mix better
        if 2 * trial.work_to_mix(trial.run(length, length)) < work:
            density.counters += self.density.counters
            modes = [
                Mode(point, mode.value, mode.hits, mode.log_mass)
                for mode, point in zip(self.survey.modes, points[len(chains) :], strict=False)
            ]
            raise BetterCoordinates(density, Survey(modes or [Mode(chains[0].point, 0.0)], []))
