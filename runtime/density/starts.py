"""Points for a chain to start from."""

from collections.abc import Mapping, Set
from functools import cached_property
from typing import Any

import numpy as np

from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.vertices import is_continuous
from foppl.compiler.distributions import Distribution
from foppl.compiler.graph.vertex import Vertex, by_site
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir import nodes
from foppl.compiler.ir.arrays import reshaped
from foppl.compiler.ir.columns import Column, folded
from foppl.compiler.ir.nodes import Node, Scalar, is_nan, where
from foppl.compiler.passes.centring import standardised
from foppl.compiler.passes.coordinates import MODERATE, natural, new_inputs, transform_for, tried
from foppl.compiler.passes.lowering import Lowered, Placement
from foppl.compiler.passes.target import Target
from foppl.grammar.errors import FopplError, OptionError
from foppl.runtime.checks.faults import impossible
from foppl.runtime.density.feasibility import Annealing
from foppl.runtime.density.kernel_density import KernelDensity
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.jit.workspace import Task
from foppl.runtime.log_density import best_rows, candidate_values
from foppl.runtime.posterior.given import given_numbers

ROUNDS = (1, 32)  # of tries, before annealing takes over
MAX_NUMBERS = 5_000_000
MAX_DATA_VALUES = 256
MIN_FOUND, MAX_REPAIRED = 4, 16  # with fewer possible tries, so many others are annealed
WIDENING = 4.0
KINDS = MODERATE_VALUES, PRIOR, DATA, WIDE_PRIOR = range(4)


def given_values(model: Model, init: Mapping[str, Any] | None) -> dict[Vertex, Scalar]:
    """The latents that the user starts somewhere."""
    if not init:
        return {}
    try:
        numbers, given = given_numbers(model.graph, model.graph.latents, init)
    except FopplError as error:
        raise OptionError(f"in `init`, {error.message}", hint=error.hint) from None
    values: dict[Vertex, Scalar] = {}
    stop = 0
    for vertex in model.graph.latents:
        start, stop = stop, stop + (vertex.size or 1)
        if isinstance(vertex, VertexArray):
            if is_continuous(vertex) and given[start:stop].any():  # a finite one is summed out
                values[vertex] = _given_rows(vertex, numbers[start:stop], given[start:stop])
        elif given[start:stop].all():
            part = numbers[start:stop].tolist()
            values[vertex] = reshaped(part, vertex.value_shape)
            if vertex.distribution.supports(values[vertex]) is False:
                raise OptionError(f"in `init`, the value of `{vertex.name}` is outside its support")
        elif given[start:stop].any():
            raise OptionError(f"`init` gives only part of the vector `{vertex.name}`")
    return values


def _given_rows(array: VertexArray, numbers: np.ndarray, given: np.ndarray) -> Column:
    """The starting values of an array as a column, with NaN for the rows that are not given."""
    numbers, given = numbers[array.positions], given[array.positions]
    rows = Column(nodes.DATA, np.where(given, numbers, np.nan))
    holds = folded(array.distribution.supports(rows))
    outside = given & (holds.entries == 0 if isinstance(holds, Column) else ~np.isfinite(numbers))
    if outside.any():
        name = array.at(array.position_at(int(outside.argmax()))).name
        raise OptionError(f"in `init`, the value of `{name}` is outside its support")
    return rows


def _data_values(model: Model) -> np.ndarray:
    """Values that the data suggest: as many of each site's numbers, with their scales and rates."""
    values = [np.array([np.nan])]
    for vertices in by_site(model.graph.nodes).values():
        parts = [v.value.entries if isinstance(v.value, Column) else v.value for v in vertices]
        if parts := [part for part in parts if isinstance(part, float | np.ndarray)]:
            seen = parts[0] if isinstance(parts[0], np.ndarray) else np.hstack(parts)
            seen = np.resize(seen[:: len(seen) // MAX_DATA_VALUES + 1], MAX_DATA_VALUES)
            with np.errstate(all="ignore"):
                scales = np.array([abs(seen).mean(), seen.std(), seen.var()])
                values += [seen, np.resize([*scales, *(1 / scales)], len(seen) // 2)]
    return np.concatenate(values)


def coordinates_at(target: Target, placed: Lowered, centred: Set[Node]) -> list[Scalar]:
    """The coordinates that give the latents their values in `placed`, with the settings at zero."""
    placed.images(sorted(target.latents, key=lambda vertex: vertex.serial))
    coordinates: list[Scalar] = []
    for vertex in target.latents:
        numbers, distribution = placed.numbers(vertex), placed.distributions[vertex]
        if not centred.isdisjoint(target.lowered.inputs[vertex]):
            numbers = standardised(distribution, numbers)
        elif target.lowered.rule is not natural:
            numbers = transform_for(distribution).invert(numbers)
        coordinates += placed.outputs(vertex, numbers)
    return coordinates


class Starts:
    """Makes starts of four kinds in turn, since no one kind suits all models.

    They are moderate values, as in Stan; draws from the prior; values that the data suggest; and
    draws from a widened prior. A point has its settings at zero.
    """

    def __init__(
        self, density: KernelDensity, given: Mapping[Vertex, Scalar], centred: Set[Node]
    ) -> None:
        self.density, self.given, self.target = density, given, density.target
        target, is_natural = density.target, density.target.lowered.rule is natural
        self._suggested: dict[Vertex, Node] = {}
        prior = Lowered(target.model, self._place, lazily=True)
        coordinates = coordinates_at(target, prior, centred)
        inputs, is_long = list(self._suggested.values()), bool(target.model.latent_arrays)
        self._kernel = Kernel(inputs, outputs=coordinates, optimise=is_long)
        movable = np.arange(target.size) < (0 if is_natural else target.continuous)
        for vertex in given.keys() & target.slots.keys():
            movable[target.slots[vertex]] = False
        self._movable = np.flatnonzero(movable)

    def _place(self, vertex: Vertex, distribution: Distribution, lowered: Lowered) -> Placement:
        """A continuous number whose prior is constant takes a suggested value, if it can."""
        placement = tried(vertex, distribution, lowered)
        if vertex in self.given:
            x = self.given[vertex]
            return Placement(where(is_nan(x), placement.value, x) if type(x) is Column else x, 0.0)
        if vertex.size or not (is_continuous(vertex) and distribution.is_constant()):
            return placement
        [value] = [self._suggested[vertex]] = new_inputs(1)
        return Placement(where(distribution.supports(value), value, placement.value), 0.0)

    @cached_property
    def _data(self) -> np.ndarray:
        return _data_values(self.target.model)

    def _drawn(self, task: Task, suggested: np.ndarray) -> np.ndarray:
        points = np.zeros((len(suggested), self.density.width))
        points[:, : self.target.size] = self._kernel.evaluate(task, suggested).outputs
        return points

    def from_prior(self, task: Task, count: int) -> np.ndarray:
        return self._drawn(task, np.full((count, len(self._suggested)), np.nan))

    def candidates(self, task: Task, count: int) -> np.ndarray:
        kinds = np.arange(count) % len(KINDS)
        rng, suggested = task.rng, np.full((count, len(self._suggested)), np.nan)
        takes = (kinds == DATA)[:, None] & (rng.random(suggested.shape) < 2 / 3)
        suggested[takes] = self._data[rng.integers(len(self._data), size=takes.sum())]
        points = self._drawn(task, suggested)
        x = points[:, self._movable]
        replaced = ~np.isfinite(x) | (kinds == MODERATE_VALUES)[:, None]
        x[replaced] = rng.uniform(-MODERATE, MODERATE, replaced.sum())
        wide, others = x[kinds == WIDE_PRIOR], x[kinds == PRIOR]
        if len(others):  # the difference of two draws has the prior's scale
            wide += WIDENING / 2 * (wide - np.resize(others, wide.shape))
        x[kinds == WIDE_PRIOR] = wide
        points[:, self._movable] = x
        return points

    def find(self, task: Task, count: int, tries: int) -> np.ndarray:
        """`count` possible points, each the best of some tries. If few are found, they repeat."""
        size = self.density.width + self.density.kernel.plan.steps // 8 + 1
        state, found = self.density.state(task), np.empty((0, self.density.width))
        for more in ROUNDS:
            each = max(min(tries * more, MAX_NUMBERS // (count * size)), 1)
            points = self.candidates(task, count * each)
            values = candidate_values(state, points)
            best = best_rows(values, count)
            found = np.vstack([found, points[best[values[best] > -np.inf]]])
            if len(found) >= count or task.control.stop:
                return np.resize(found, (count, points.shape[1]))
        if len(found) < min(count, MIN_FOUND):
            repaired = self._annealing.repair(task, points[-min(count, MAX_REPAIRED) :])
            found = np.vstack([found, repaired[candidate_values(state, repaired) > -np.inf]])
        if len(found) or task.control.stop:
            return np.resize(found, (count, points.shape[1]))
        if self.given:
            hint = "give values inside each latent's support, which the observations allow"
            raise OptionError("no possible run has the values in `init`", hint=hint)
        raise impossible(self.target.model, task)

    @cached_property
    def _annealing(self) -> Annealing:
        return Annealing(self.target, self.given.keys())
