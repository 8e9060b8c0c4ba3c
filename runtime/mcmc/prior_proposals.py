"""Metropolis within Gibbs as the book has it: each latent is proposed from its own distribution."""

from foppl.runtime.jit.primitives import exponential, shift
from foppl.runtime.jit.reach import Blankets
from foppl.runtime.jit.structs import Doubles, Integers, Struct, native
from foppl.runtime.jit.vectors import copy
from foppl.runtime.jit.workspace import Workspace
from foppl.runtime.state import State, log_density, run_blanket


class PriorSweep(Struct):
    latents: int
    first_slots: Integers
    sizes: Integers
    children: Blankets  # the prior cancels, so a latent's own term is left out
    proposer: Workspace  # draws every latent given the point
    proposal_steps: Blankets
    proposal_slots: Integers
    before: Doubles


@native
def prior_sweep_transition(sweep: PriorSweep, state: State) -> float:
    """Update each latent once, and give the share of the proposals that were accepted."""
    accepted, proposer = 0, sweep.proposer
    copy(proposer.memory, state.x, state.width)
    for latent in range(sweep.latents):
        first, size = sweep.first_slots[latent], sweep.sizes[latent]
        values = shift(state.x, first)
        copy(sweep.before, values, size)
        level = run_blanket(state.joint, sweep.children, latent) - exponential(state.rng)
        run_blanket(proposer, sweep.proposal_steps, latent)
        for i in range(size):
            values[i] = proposer.memory[sweep.proposal_slots[first + i]]
        if run_blanket(state.joint, sweep.children, latent) > level:
            copy(shift(proposer.memory, first), values, size)
            accepted += 1
        else:
            copy(values, sweep.before, size)
            run_blanket(state.joint, sweep.children, latent)
    state.value = log_density(state)
    return accepted / max(sweep.latents, 1)
