"""Annealing towards a possible run, for when no draw and no moderate value is one."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from foppl.compiler.analysis.vertices import is_continuous
from foppl.compiler.distributions import Distribution
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.columns import by_row
from foppl.compiler.ir.nodes import (
    AT_MOST,
    BELOW,
    BOTH,
    MULTIPLY,
    Node,
    Scalar,
    all_of,
    same,
    total,
    where,
)
from foppl.compiler.ir.ranges import HUGE
from foppl.compiler.passes.coordinates import new_inputs
from foppl.compiler.passes.lowering import Lowered, terms_by_site
from foppl.compiler.passes.target import Target
from foppl.runtime.density.kernel_density import KernelDensity, coordinates_of
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.jit.workspace import Task
from foppl.runtime.mcmc.chain import Method, Moves
from foppl.runtime.mcmc.gibbs import sweep_points

STIFFNESSES = 3.0 ** np.arange(20)
SWEEPS = 4  # at each stiffness
MAX_WORK = 1.5e9  # operations
TAIL_POWER = 3.0  # of the density that stands in for the prior of an impossible latent

_ORDERS = {
    **dict.fromkeys((BELOW, AT_MOST, ops.IS_LESS, ops.IS_AT_MOST), 1.0),
    **dict.fromkeys((ops.IS_GREATER, ops.IS_AT_LEAST), -1.0),
}


def _shortfall(test: Scalar, holds: bool = True, depth: int = 6) -> Scalar:
    """How far a test is from coming out as wanted; zero where its form does not tell."""
    if not isinstance(test, Node) or not depth:
        return 0.0
    op, args = test.op, test.args
    if op in _ORDERS and len(args) == 2:
        if any(not isinstance(arg, Node) and abs(arg) >= HUGE for arg in args):
            return 0.0
        return ops.maximum((args[0] - args[1]) * (_ORDERS[op] if holds else -_ORDERS[op]), 0.0)
    if op is ops.NOT:
        return _shortfall(args[0], not holds, depth - 1)
    if op in (same, ops.IS_EQUAL) and len(args) == 2 and holds:
        constant, other = sorted(args, key=lambda arg: isinstance(arg, Node))
        inner = 0.0 if isinstance(constant, Node) else _shortfall(other, bool(constant), depth - 1)
        return ops.absolute(constant - other) + inner
    if op is ops.IF and args[0] in args[1:]:  # `and` and `or`
        return total(_shortfall(arg, holds, depth - 1) for arg in args[1:])
    parts = args if op in (BOTH, MULTIPLY) and holds else ()
    return total(_shortfall(part, True, depth - 1) for part in parts)


def _requirement(vertex: Vertex, lowered: Lowered) -> Scalar:
    if not isinstance(vertex.link, Distribution):
        return True
    distribution = lowered.link(vertex)
    value = lowered.image(vertex if vertex.value is None else vertex.value)
    return all_of(distribution.valid(), distribution.supports(value))


def _is_possible(term: Scalar) -> Scalar:
    return ops.absolute(term) < ops.INF


class Annealing:
    """Gibbs sweeps on the prior, with a penalty for each vertex that has probability zero."""

    def __init__(self, target: Target, fixed: Collection[Vertex]) -> None:
        model, lowered = target.model, target.lowered
        [stiffness] = new_inputs(1)
        self.target, self.whole = (
            target,
            Target(model, lowered, settings=[*target.settings, stiffness]),
        )

        def penalised(vertex: Vertex, term: Scalar) -> Scalar:
            is_summed = isinstance(vertex, VertexArray) and not is_continuous(vertex)
            is_summed = is_summed and bool(model.summed_arrays)
            requirement = True if is_summed else _requirement(vertex, lowered)
            penalty = -stiffness * (1.0 + ops.log1p(ops.finite_part(_shortfall(requirement))))
            is_prior = vertex.kind == "sample" and not is_summed
            if is_prior:  # with no prior to hold it, an impossible value would drift without end
                sizes = (ops.finite_part(ops.absolute(x)) for x in lowered.numbers(vertex))
                penalty -= TAIL_POWER * total(map(ops.log1p, sizes))
            return where(_is_possible(term), term if is_prior else 0.0, penalty)

        def failure(_: Vertex, term: Scalar) -> Scalar:
            return where(_is_possible(term), 0.0, 1.0)

        def terms(rule: Callable[[Vertex, Scalar], Scalar]) -> list[list[Scalar]]:
            pairs = [*self.whole.terms, *self.whole.array_terms]
            return terms_by_site((v, by_row(partial(rule, v), term)) for v, term in pairs)

        kernel = Kernel(self.whole.inputs, terms(penalised), functions=["entries"])
        self.failures = Kernel(self.whole.inputs, terms(failure))
        self.density = KernelDensity(self.whole, kernel, coordinates_of(self.whole, {}))
        self.moves = Moves(self.density, Method("gibbs"))
        self.fixed = [slot for vertex in fixed for slot in self.whole.slots.get(vertex, ())]

    def repair(self, task: Task, points: np.ndarray) -> np.ndarray:
        """The possible points that annealing reaches from these."""
        moves, coordinates = self.moves, self.density.coordinates
        if not moves.blocks:
            return points[:0]
        state = self.density.state(task, blocks=moves.blocks)
        own, shared = (
            [slot for vertex in self.target.latents for slot in target.slots[vertex]]
            for target in (self.target, self.whole)
        )
        cost = len(STIFFNESSES) * SWEEPS * moves.work
        found = []
        for point in points[: max(int(MAX_WORK // cost), 1)].copy():
            sweep = moves.sweep(held=self.fixed)
            sweep.is_adapting = True
            sweep.groups = 0 if self.fixed else sweep.groups
            inputs = np.zeros(self.density.width)
            inputs[: coordinates.size] = np.nan_to_num(coordinates.least, neginf=0.0)
            inputs[shared] = np.nan_to_num(point[own], posinf=0.0, neginf=0.0)
            for inputs[-1] in STIFFNESSES:
                sweep_points(sweep, state, SWEEPS, inputs, 1, np.empty(1))
                if not self.failures.evaluate(task, inputs[None]).totals[0]:
                    point[own] = inputs[shared]
                    found.append(point)
                    break
        return np.reshape(found, (len(found), points.shape[1]))
