"""A model as a function of unconstrained numbers, for the optimisers and samplers of others."""

import math
import threading
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from foppl.compiler.analysis.model import Arrays, Model
from foppl.compiler.analysis.vertices import is_continuous
from foppl.compiler.distributions import Distribution
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex import Vertex, row_names
from foppl.compiler.ir.arrays import reshaped
from foppl.compiler.passes.coordinates import natural, transform_for, unconstrained
from foppl.compiler.passes.lowering import Lowered, Placement
from foppl.compiler.passes.target import Target
from foppl.compiler.views.distributions import checked_generator
from foppl.grammar.errors import OptionError
from foppl.grammar.limits import room_to_work
from foppl.runtime.checks.normalisation import refuse_unnormalised
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.posterior.names import Names


def _without_jacobian(vertex: Vertex, distribution: Distribution, lowered: Lowered) -> Placement:
    placement = unconstrained(vertex, distribution, lowered)
    if distribution.family.discrete:
        return placement
    return placement._replace(term=distribution.log_density(placement.value))


def _is_outside(vertex: Vertex, numbers: np.ndarray) -> bool:
    """Whether a vector breaks a constraint of its family, as shares do whose sum is not 1."""
    shape = vertex.value_shape
    return bool(shape) and vertex.distribution.supports(reshaped(numbers.tolist(), shape)) is False


class UnconstrainedDensity:
    """What `log_density` gives. Call it with a vector `u` of `size` numbers, which may be any.

    It is -Inf where the model has a fault. Threads may share it, and it pickles.
    """

    def __init__(self, graph: Graph, jacobian: bool = True) -> None:
        self._graph, self._jacobian = graph, jacobian
        with room_to_work():
            model = Model(graph, arrays=Arrays.ALL)
            refuse_unnormalised(model.graph)
            lowered = Lowered(model, unconstrained if jacobian else _without_jacobian)
            target = Target(model, lowered, [v for v in model.latents if not is_continuous(v)])
            for vertex in target.discrete:
                message = f"`{vertex.name}` is discrete, and has too many values to be summed out"
                raise vertex.error(message, "give it a value with `condition`, or truncate it")
            kernel = Kernel.of(target, "gradient", "forward")
        self._target, self._shape, self._lock = target, (target.size,), threading.Lock()
        self._workspace = workspace = kernel.workspace()
        self._point = workspace.memory[: target.size]
        self._gradient = workspace.adjoints[: target.size]
        self._value = workspace.bound(workspace.forward)
        self._value_and_gradient = workspace.bound(workspace.whole)

    @property
    def size(self) -> int:
        """How many coordinates there are."""
        return self._target.size

    @property
    def names(self) -> list[str]:
        """The name of each coordinate: its latent's, or `w.unconstrained[0]` for a simplex."""
        names: list[str] = []
        for vertex, slots in self._target.slots.items():
            own = vertex.row_names()
            numbered = (f"{vertex.name}.unconstrained[{i}]" for i in range(len(slots)))
            names += own if len(own) == len(slots) else numbered
        return names

    def __call__(self, u: ArrayLike) -> float:
        """The log density at `u`."""
        if type(u) is not np.ndarray or u.shape != self._shape:
            u = self._checked(u)
        with self._lock:
            self._point[:] = u
            total = self._value()
        return total if total < math.inf else -math.inf

    def value_and_grad(self, u: ArrayLike) -> tuple[float, np.ndarray]:
        """The log density and its gradient, which is zero where the density is."""
        if type(u) is not np.ndarray or u.shape != self._shape:
            u = self._checked(u)
        with self._lock:
            self._point[:] = u
            total = self._value_and_gradient()
            if -math.inf < total < math.inf:
                return total, self._gradient.copy()
        return -math.inf, np.zeros(self._shape)

    def _checked(self, u: ArrayLike, may_be_many: bool = False) -> np.ndarray:
        try:
            points = np.atleast_1d(np.asarray(u, float))
        except (TypeError, ValueError):
            hint = "make one from values by name with `unconstrain`"
            raise OptionError(
                f"a point must be numbers, but is a {type(u).__name__}", hint=hint
            ) from None
        if points.shape[-1 if may_be_many else 0 :] != self._shape:
            raise OptionError(f"a point must have the shape {self._shape}, but has {points.shape}")
        return points

    def constrain(self, u: ArrayLike, rng: np.random.Generator | None = None) -> dict[str, Any]:
        """The continuous latents by their sites' names, at one point or at an array of points.

        With `rng` it also draws the finite latents given the others, and so gives a whole state.
        """
        points = self._checked(u, may_be_many=True)
        rng = None if rng is None else checked_generator(rng)
        kernel, names = self._to_all if rng else self._to_continuous
        flat = points.reshape(math.prod(points.shape[:-1]), self.size)
        numbers = self._outputs(kernel, flat, rng)
        numbers = np.column_stack([numbers, np.full(len(flat), math.nan)])  # for a ragged site
        numbers = numbers.reshape(*points.shape[:-1], -1)
        return {site: numbers[..., names.find(site)][()] for site in names.stems}

    def unconstrain(self, values: Mapping[str, Any]) -> np.ndarray:
        """The point at which the continuous latents have these values. It ignores the others."""
        kernel, rows = self._to_coordinates
        numbers, given = self._names.gather(values)
        if not given[rows].all():
            missing = self._names.rows[rows[np.argmin(given[rows])]]
            raise OptionError(f"there is no value for the latent `{missing}`")
        is_skipped = np.isnan(numbers[rows])
        [point] = self._outputs(kernel, numbers[None, rows], None)
        stop = 0
        for vertex, slots in self._target.slots.items():
            start, stop = stop, stop + (vertex.size or 1)
            own = point[slots.start : slots.stop]
            if vertex.guard and is_skipped[start:stop].all():
                own[:] = 0.0
            elif not np.isfinite(own).all() or _is_outside(vertex, numbers[rows[start:stop]]):
                raise OptionError(f"the value of `{vertex.name}` is not inside its support")
        return point  # type: ignore[no-any-return]

    def _outputs(self, kernel: Kernel, points: np.ndarray, rng: Any) -> np.ndarray:
        workspace = kernel.workspace(rng)
        run, memory = workspace.bound(workspace.whole), workspace.memory
        slots = kernel.plan.output_slots
        outputs = np.empty((len(points), len(slots)))
        for point, row in zip(points, outputs, strict=True):
            memory[: len(point)] = point
            run()
            row[:] = memory[slots]
        return outputs

    def _to_latents(self, latents: list[Vertex]) -> tuple[Kernel, Names]:
        target = self._target
        with room_to_work():
            lowered = target.lowered
            numbers = [
                x for v in latents for x in (lowered.numbers if v.guard else lowered.reported)(v)
            ]
            is_drawn = not target.summed.isdisjoint(latents)
            kernel = Kernel(
                target.inputs, outputs=target.drawn_back(numbers) if is_drawn else numbers
            )
        return kernel, Names(row_names(latents))

    @cached_property
    def _to_continuous(self) -> tuple[Kernel, Names]:
        return self._to_latents(list(filter(is_continuous, self._target.model.graph.latents)))

    @cached_property
    def _to_all(self) -> tuple[Kernel, Names]:
        return self._to_latents(self._target.model.graph.latents)

    @cached_property
    def _names(self) -> Names:
        return Names(row_names(self._target.model.graph.latents), self._graph.rolled.site_labels)

    @cached_property
    def _to_coordinates(self) -> tuple[Kernel, np.ndarray]:
        """A kernel from latents to coordinates, and the rows of `_names` that are its inputs."""
        latents = self._target.latents
        with room_to_work():
            placed = Lowered(self._target.model, natural, lazily=True)
            placed.images(latents)
            inputs = [node for vertex in latents for node in placed.inputs[vertex]]
            outputs = [
                u
                for vertex in latents
                for u in placed.outputs(
                    vertex,
                    transform_for(placed.distributions[vertex]).invert(placed.numbers(vertex)),
                )
            ]
            row_of = {name: row for row, name in enumerate(self._names.rows)}
            rows = np.array([row_of[name] for name in row_names(latents)], int)
            return Kernel(inputs, outputs=outputs), rows

    def __reduce__(self) -> tuple[Any, ...]:
        return UnconstrainedDensity, (self._graph, self._jacobian)

    def __repr__(self) -> str:
        return f"<foppl.UnconstrainedDensity of size {self.size:,}>"
