"""Between points and the latents' own values, on which a symmetry acts.

Stick-breaking and partial non-centring treat the labels unequally, so it cannot act on points.
"""

import numpy as np

from foppl.compiler.ir.nodes import INPUT, Node, walk
from foppl.compiler.passes.coordinates import natural
from foppl.compiler.passes.lowering import Lowered
from foppl.runtime.density.model_density import ModelDensity
from foppl.runtime.density.starts import coordinates_at
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.jit.workspace import Control, Task
from foppl.runtime.log_density import evaluate


class LatentValues:
    """A row of values has each number of each latent that is not summed out."""

    def __init__(self, density: ModelDensity, rng: np.random.Generator) -> None:
        self.density, self._rng, target = density, rng, density.target
        own = Lowered(target.model, natural, lazily=True)
        coordinates = coordinates_at(target, own, density.centred_inputs)
        inputs = [node for vertex in target.latents for node in own.inputs[vertex]]
        lowered = target.lowered
        numbers = [x for v in target.latents for x in lowered.outputs(v, lowered.numbers(v))]
        nodes = walk([x for x in (*numbers, *coordinates) if isinstance(x, Node)])
        # A latent's bounds may depend on one that is summed out.
        self.exist = {node for node in nodes if node.op is INPUT} <= {*inputs, *target.inputs}
        if self.exist:
            self._forward = Kernel(target.inputs, outputs=numbers)
            self._inverse = Kernel(inputs, outputs=coordinates)

    def task(self) -> Task:
        """A task for one thread. It draws nothing, shows no progress, and cannot be stopped."""
        return Task(0, self._rng, Control())

    def at(self, task: Task, points: np.ndarray) -> np.ndarray:
        return self._forward.evaluate(task, points).outputs

    def points(self, task: Task, values: np.ndarray) -> np.ndarray:
        """The points of some values, with settings of zero, which keep the Jacobians symmetric."""
        points = np.zeros((len(values), self.density.width))
        points[:, : self.density.coordinates.size] = self._inverse.evaluate(task, values).outputs
        return points

    def log_densities(self, task: Task, values: np.ndarray) -> np.ndarray:
        """The log density of each row of values, or NaN if it has no point."""
        points, logs = self.points(task, values), np.full(len(values), np.nan)
        known = np.isfinite(points).all(axis=1)
        logs[known] = evaluate(self.density.state(task), points[known]).values
        return logs
