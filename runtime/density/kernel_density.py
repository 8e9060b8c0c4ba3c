"""A log density that kernels evaluate."""

import itertools
from collections.abc import Sequence

import numpy as np

from foppl.compiler.analysis.indicators import are_few
from foppl.compiler.analysis.ties import tied_groups
from foppl.compiler.analysis.vertices import MAX_VALUES, finite_values, may_rule_out
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.passes.lowering import terms_by_site
from foppl.compiler.passes.target import Target
from foppl.runtime.jit.blankets import steps_after
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.jit.workspace import Task
from foppl.runtime.log_density import POSTERIOR, Coordinates, Indicator, Weights
from foppl.runtime.state import Blocks, State

# In operations of a vectorised loop: what a sampler spends around one gradient, and on each
# coordinate in it, and what one step of a blanket takes with its share of the call.
CALL_COST, COORDINATE_COST, BLANKET_STEP_COST = 2000, 100, 50


def coordinates_of(target: Target, indicators: dict[Vertex, list[Vertex]]) -> Coordinates:
    least, most = np.full(target.size, -np.inf), np.full(target.size, np.inf)
    peaked, sites = np.zeros(target.size, bool), np.zeros(target.size, np.int64)
    numbers: dict[object, int] = {}
    for vertex, slots in target.slots.items():
        sites[slots.start : slots.stop] = numbers.setdefault(vertex.site, len(numbers))
    for vertex in target.discrete:
        where = slice(target.slots[vertex].start, target.slots[vertex].stop)
        peaked[where] = vertex.distribution.family.peaked
        if values := finite_values(vertex, MAX_VALUES):
            least[where], most[where] = values.least, values.least + values.size - 1

    def slots_of(vertices: Sequence[Vertex]) -> list[int]:
        return sorted(slot for vertex in vertices for slot in target.slots.get(vertex, ()))

    may_be_tied = target.discrete or target.model.first_jump
    ties = list(map(slots_of, tied_groups(target.model))) if may_be_tied else []
    left = [vertex for vertex in indicators if vertex in target.slots]
    unsummed = [Indicator(target.slots[v][0], slots_of(indicators[v])) for v in left]
    return Coordinates(target.continuous, least, most, peaked, sites, ties, unsummed, are_few(left))


class KernelDensity:
    def __init__(self, target: Target, kernel: Kernel, coordinates: Coordinates) -> None:
        self.target, self.kernel, self.coordinates = target, kernel, coordinates
        self.width = target.width
        self.cost = kernel.plan.work + CALL_COST + COORDINATE_COST * target.size
        self.value_cost = kernel.plan.work // 2 + COORDINATE_COST
        self.is_smooth = not target.model.first_jump
        self.has_walls = any(map(may_rule_out, target.model.analysed)) or not self.is_smooth
        self._prior: Kernel | None = None
        self.counters: list[np.ndarray] = []

    def compile_prior(self) -> Kernel:
        """The kernel of the log prior, which any weights but the posterior's need."""
        if self._prior is None:
            target, terms = self.target, terms_by_site(self.target.prior_terms())
            self._prior = Kernel(target.inputs, terms, (), ["gradient"], target.continuous)
        return self._prior

    @property
    def gradients(self) -> int:
        """How many gradients all its states have taken."""
        position = list(State.fields).index("gradients")
        return sum(int(words[position]) for words in self.counters)

    def state(
        self, task: Task, weights: Weights = POSTERIOR, blocks: Blocks | None = None
    ) -> State:
        joint = self.kernel.workspace(task.rng, helpers=task.control.helpers)
        state = State(
            x=joint.memory,
            gradient=joint.adjoints,
            continuous=self.coordinates.continuous,
            width=self.width,
            least=self.coordinates.least,
            most=self.coordinates.most,
            has_walls=self.has_walls,
            joint=joint,
            prior=None if weights == POSTERIOR else self.compile_prior().workspace(task.rng),
            joint_weight=weights.likelihood,
            prior_weight=weights.prior - weights.likelihood,
            blocks=blocks,
            rng=joint.rng,
            control=task.control,
        )
        self.counters.append(state.words)
        return state

    def blocks(self, groups: Sequence[Sequence[int]], tempered: bool = False) -> Blocks:
        blocks = Blocks(
            starts=np.cumsum([0, *map(len, groups)]),
            slots=np.fromiter(itertools.chain(*groups), np.int64),
        )
        self.kernel.require("entries")
        blocks.joint = steps_after(self.kernel.plan, groups)
        steps = int(np.diff(blocks.joint.entries.reshape(-1, 3)[:, 1:]).sum())
        blocks.work = BLANKET_STEP_COST * (steps + 4 * len(groups))
        if tempered:
            self.compile_prior().require("entries")
            blocks.prior = steps_after(self.compile_prior().plan, groups)
        return blocks
