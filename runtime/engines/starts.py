"""Points for a chain to start from."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foppl.compiler.families import Distribution
from foppl.compiler.symbolic.arrays import table
from foppl.compiler.symbolic.nodes import Scalar
from foppl.compiler.vertex import Vertex
from foppl.grammar.errors import FopplError, OptionError
from foppl.runtime.density.coordinates import drawn, natural, transform_for
from foppl.runtime.density.lowering import Lowered, Placement
from foppl.runtime.density.target import Target
from foppl.runtime.driver import Task
from foppl.runtime.kernels.kernel import Kernel
from foppl.runtime.names import Names
from foppl.runtime.prior import impossible

MODERATE = 2.0  # a free coordinate within this of zero is a moderate value
TRIES_A_START = 8
STEPS_TO_SPEND = 20_000_000


def _given_values(target: Target, init: Mapping[str, Any]) -> dict[Vertex, Scalar]:
    rows = [name for vertex in target.graph.latents for name in vertex.row_names()]
    try:
        numbers, given = Names(rows).gather(init)
    except FopplError as error:
        raise OptionError(f"in `init`, {error.message}", hint=error.hint) from None
    values: dict[Vertex, Scalar] = {}
    stop = 0
    for vertex in target.graph.latents:
        start, stop = stop, stop + (vertex.size or 1)
        if given[start:stop].all():
            part = numbers[start:stop].tolist()
            values[vertex] = part[0] if vertex.size is None else table(part)
        elif given[start:stop].any():
            raise OptionError(f"`init` gives only part of the vector `{vertex.name}`")
    return values


class Starts:
    """Tries draws from the prior, and moderate values: no one rule suits every model."""

    def __init__(self, target: Target, density: Kernel, init: Mapping[str, Any] | None) -> None:
        self.target, self.density = target, density
        self.given = _given_values(target, init) if init else {}
        prior = Lowered(target.graph.latents, self._place)
        coordinates: list[Scalar] = []
        for vertex in target.latents:
            numbers = prior.numbers(vertex)
            transform = transform_for(prior.distributions[vertex])
            coordinates += numbers if target.rule is natural else transform.invert(numbers)
        self.prior = Kernel(outputs=coordinates)
        self.movable = (
            np.arange(len(coordinates)) < (target.rule is not natural) * target.continuous
        )
        for vertex in self.given:
            self.movable[target.slots[vertex]] = False

    def _place(self, vertex: Vertex, distribution: Distribution) -> Placement:
        return (
            Placement(self.given[vertex], 0.0)
            if vertex in self.given
            else drawn(vertex, distribution)
        )

    def candidates(self, task: Task, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Points with their log densities. Every other one has moderate continuous values."""
        points = self.prior.evaluate(task.rng, None, np.empty((count, 0)))[1]
        shape = points[1::2, self.movable].shape
        points[1::2, self.movable] = task.rng.uniform(-MODERATE, MODERATE, shape)
        densities = self.density.evaluate(task.rng, None, points)[0]
        return points, np.where(np.isfinite(points).all(axis=1), densities, -np.inf)

    def find(self, task: Task, count: int) -> np.ndarray:
        """Up to `count` possible points, each the best of several tries."""
        tries, spent = count * TRIES_A_START, 0
        cost = self.density.plan.steps + self.prior.plan.steps + len(self.movable) + 50
        while spent < STEPS_TO_SPEND or tries <= count * TRIES_A_START:
            points, densities = self.candidates(task, tries)
            groups = densities.reshape(count, -1)
            best = groups.argmax(axis=1) + np.arange(count) * groups.shape[1]
            if (densities[best] > -np.inf).any() or task.control.stop:
                return points[best[(densities[best] > -np.inf) | bool(task.control.stop)]]
            spent, tries = spent + tries * cost, 2 * tries
        if self.given:
            hint = "give values inside each latent's support, which the observations allow"
            raise OptionError("no possible run has the values in `init`", hint=hint)
        raise impossible(self.target.graph, task)
