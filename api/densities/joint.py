"""The log joint density and its gradient at one point, on the latents' natural scale."""

import math
import threading
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from foppl.compiler.analysis.model import Arrays, Model
from foppl.compiler.analysis.vertices import is_continuous
from foppl.compiler.distributions import Distribution
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex import Vertex, row_names
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.arrays import reshaped
from foppl.compiler.ir.nodes import all_of, is_nan, same, where
from foppl.compiler.passes.coordinates import natural
from foppl.compiler.passes.lowering import Lowered, Placement, scored
from foppl.compiler.passes.target import Target
from foppl.compiler.views.evaluation import ScalarEvaluator
from foppl.compiler.views.states import lacking
from foppl.compiling import check_graph
from foppl.grammar.errors import FopplError
from foppl.grammar.limits import room_to_work
from foppl.runtime.checks.infinite_weights import refuse_infinite_weight_at
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.posterior.names import Names


def _unless_skipped(vertex: Vertex, distribution: Distribution, lowered: Lowered) -> Placement:
    """A placement in which a latent adds no term if it is NaN and its guard is false."""
    placement = natural(vertex, distribution, lowered)
    if vertex.guard is None:
        return placement
    is_skipped = all_of(is_nan(placement.inputs[0]), same(lowered.image(vertex.guard), 0.0))
    value = reshaped([where(is_skipped, 1.0, x) for x in placement.inputs], vertex.value_shape)
    return Placement(value, where(is_skipped, 0.0, scored(distribution, value)), placement.inputs)


class _Joint:
    def __init__(self, graph: Graph) -> None:
        with room_to_work():
            latents = (v for v in graph.rolled.latents if isinstance(v, VertexArray))
            arrays = Arrays.ALL if all(map(is_continuous, latents)) else Arrays.EVIDENCE
            model = Model(graph, solve_diracs=False, arrays=arrays)
            target = Target(model, Lowered(model, _unless_skipped))
            self.workspace = Kernel.of(target, "gradient").workspace()
        self.slots = target.slots
        self.names = Names(row_names(target.latents))
        self.latent_names = {*self.names.rows, *self.names.stems, *(v.name for v in self.slots)}
        self.guarded = [row for vertex, rows in self.slots.items() if vertex.guard for row in rows]
        self.continuous = target.continuous
        self.rows = target.size
        self.lock = threading.Lock()

    def evaluate(self, values: Mapping[str, Any]) -> tuple[float, np.ndarray, list[int]]:
        """The log density, its gradient, and the rows of the guarded latents that have no value."""
        point, given = self.names.gather(values)
        absent = [row for row in self.guarded if not given[row]]
        point[absent], given[absent] = math.nan, True
        if not given.all():
            raise lacking(self.names.rows[int(np.argmin(given))])
        with self.lock:
            self.workspace.memory[: self.rows] = point
            total = self.workspace.run()
            gradient = self.workspace.adjoints[: self.rows].copy()
        return -math.inf if math.isnan(total) else total, gradient, absent


_joints: WeakKeyDictionary[Graph, _Joint] = WeakKeyDictionary()


def _joint(graph: Graph) -> _Joint:
    if graph not in _joints:
        _joints[graph] = _Joint(graph)
    return _joints[graph]


def _of_latents(graph: Graph, values: Mapping[str, Any]) -> Mapping[str, Any]:
    """The values without those of observed vertices, which must be the observed ones."""
    known = _joint(graph).latent_names
    others = [name for name in values if name not in known and name in graph.observed]
    for name in others:
        if not np.array_equal(values[name], graph.observed[name]):
            hint = "for another value, use graph.condition or graph.with_data"
            raise FopplError(f"`{name}` is observed, and has another value", hint=hint)
    return {name: values[name] for name in values.keys() - others} if others else values


def _evaluate(graph: Graph, values: Mapping[str, Any]) -> tuple[float, np.ndarray]:
    joint = _joint(graph)
    total, gradient, absent = joint.evaluate(values)
    for vertex, rows in joint.slots.items() if absent and total == -math.inf else ():
        if rows.start in absent and ScalarEvaluator(vertex.guard or True)(values)[0]:
            raise lacking(vertex.name)
    if total == math.inf:
        point = joint.names.gather(values)[0]
        numbers = {v: point[joint.names.find(v.name)].ravel().tolist() for v in graph.latents}
        refuse_infinite_weight_at(Model(graph, solve_diracs=False), numbers)
    return total, gradient


def log_prob(graph: Graph, values: Mapping[str, Any]) -> float:
    """The log joint density, on the latents' own scale. The first call on a graph compiles it.

    A name is a vertex, as `"z[3]"`, or a whole site, as `"z"` with an array. A latent that the run
    does not reach adds nothing if it is left out, or is NaN as in a posterior's draws.
    """
    check_graph(graph, "log_prob")
    return _evaluate(graph, _of_latents(graph, values))[0]


def grad_log_prob(graph: Graph, values: Mapping[str, Any]) -> dict[str, Any]:
    """The derivatives of `log_prob` by the continuous latents, under the names that `values` uses.

    They are NaN at a point of probability zero.
    """
    check_graph(graph, "grad_log_prob")
    joint = _joint(graph)
    total, gradient = _evaluate(graph, values := _of_latents(graph, values))
    if total == -math.inf:
        gradient[:] = math.nan
    derivatives = {}
    for name in values:
        rows = joint.names.find(name)
        if (rows < joint.continuous).all():
            shaped = np.where(rows >= 0, gradient[rows], math.nan)
            derivatives[name] = shaped if shaped.ndim else float(shaped)
    return derivatives
