"""Setting up single-site updates: a move for each site, and the steps that it has to run."""

import itertools
from collections.abc import Sequence

import numpy as np

from foppl.compiler.families.noise import Noise
from foppl.compiler.symbolic.arrays import elements
from foppl.compiler.symbolic.nodes import Scalar
from foppl.compiler.symbolic.ranges import range_of
from foppl.compiler.vertex import Vertex
from foppl.runtime.density.lowering import by_site
from foppl.runtime.density.smoothness import is_continuous
from foppl.runtime.density.target import Target
from foppl.runtime.driver import Task
from foppl.runtime.kernels.blankets import steps_after, steps_before
from foppl.runtime.kernels.kernel import Kernel
from foppl.runtime.native.gibbs import ENUMERATE, PROPOSE, SLICE_REAL, SLICE_WHOLE, Sweep
from foppl.runtime.native.machine import Machine

# A count whose mass lies around one value is sliced well, so it is enumerated only when small.
MOST_ENUMERATED_IF_PEAKED = 32
MOST_ENUMERATED = 5000


def _move(vertex: Vertex) -> tuple[int, int, float]:
    """The kind of move, and for an enumeration the number of values and the first."""
    if is_continuous(vertex):
        return SLICE_REAL, 1, 0.0
    lo, hi, *_ = range_of(vertex)
    most = MOST_ENUMERATED_IF_PEAKED if vertex.distribution.family.peaked else MOST_ENUMERATED
    return (ENUMERATE, int(hi - lo) + 1, lo) if hi - lo < most else (SLICE_WHOLE, 1, 0.0)


class Sweeps:
    """Exact conditionals for finite latents, and slice moves for the others.

    The discrete latents go first: a mixture's means would otherwise be fitted to random labels.
    """

    def __init__(
        self, target: Target, kernel: Kernel, latents: Sequence[Vertex], width: float
    ) -> None:
        ordered = sorted(latents, key=is_continuous)
        sites = [(slot, *_move(vertex)) for vertex in ordered for slot in target.slots[vertex]]
        slots, moves, sizes, least = np.array(sites, float).reshape(-1, 4).T
        self.slots, self.moves, self.sizes = (x.astype(np.int64) for x in (slots, moves, sizes))
        self.least, self.width = least.copy(), width
        self.blankets = steps_after(kernel.plan, self.slots[:, None])

    def sweep(self, machine: Machine, task: Task) -> Sweep:
        return Sweep(
            machine=machine,
            control=task.control,
            sites=len(self.slots),
            moves=self.moves,
            slots=self.slots,
            sizes=self.sizes,
            least=self.least,
            widths=np.full(len(self.slots), self.width),
            blankets=self.blankets,
            scratch=np.empty(self.sizes.max(initial=1)),
        )


class PriorSweeps(Sweeps):
    """The book's Metropolis within Gibbs: each latent is proposed from its own distribution."""

    def __init__(self, target: Target, kernel: Kernel) -> None:
        latents = sorted(target.graph.latents, key=is_continuous)
        slots = [target.slots[vertex] for vertex in latents]
        self.slots = np.array([inputs.start for inputs in slots], np.int64)
        self.sizes = np.array(list(map(len, slots)), np.int64)
        self.moves, self.least, self.width = np.full(len(slots), PROPOSE), np.empty(0), 0.0
        grouped = by_site((vertex, vertex) for vertex in target.terms)
        numbers = dict(zip(itertools.chain(*grouped), kernel.plan.term_numbers, strict=True))
        own_terms = [numbers[vertex] for vertex in latents]
        self.blankets = steps_after(kernel.plan, slots, leaving_out=own_terms)
        draws: list[Scalar] = []
        for vertex in target.latents:
            value = target.lowered.distributions[vertex].draw(Noise())
            draws += [value] if vertex.size is None else elements(value, vertex.size)
        self.proposer = Kernel(target.inputs, outputs=draws, functions=["entries"])
        outputs = self.proposer.plan.output_slots
        self.proposal_steps = steps_before(self.proposer.plan, [outputs[s] for s in slots])

    def sweep(self, machine: Machine, task: Task) -> Sweep:
        sweep = super().sweep(machine, task)
        sweep.proposer = self.proposer.machine(task.rng)
        sweep.proposal_steps = self.proposal_steps
        sweep.proposal_slots = self.proposer.plan.output_slots
        return sweep
