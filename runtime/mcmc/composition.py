"""One iteration of a chain: the transitions that it has, one after another."""

from foppl.runtime.jit.primitives import is_given, shift, uniform
from foppl.runtime.jit.structs import Doubles, Struct, native, routine
from foppl.runtime.jit.vectors import copy
from foppl.runtime.mcmc.gibbs import Sweep, sweep_transition
from foppl.runtime.mcmc.hmc import StaticPath, hmc_transition
from foppl.runtime.mcmc.independence import Independence, independence_transition
from foppl.runtime.mcmc.integrator import Integrator, begin, branch, extend, finish
from foppl.runtime.mcmc.mixture import Proposal, draw_index, mixture_transition, responsibilities
from foppl.runtime.mcmc.normal import NativeNormal
from foppl.runtime.mcmc.nuts import NoUTurn, nuts_transition
from foppl.runtime.mcmc.prior_proposals import PriorSweep, prior_sweep_transition
from foppl.runtime.mcmc.random_walk import RandomWalk, random_walk_transition
from foppl.runtime.mcmc.step_size import DualAveraging, adapt_step, restart_averaging
from foppl.runtime.state import State, log_density

# The columns of a chain's statistics.
LOG_DENSITY, ENERGY, ACCEPTANCE, STEPS, DIVERGED, GRADIENTS = range(6)
STATISTICS = 6

# Of this many iterations, all but one are independence steps, if the chain has those. The one keeps
# it from sticking where the proposal is too thin. A fitted mixture is thin in more places.
INDEPENDENCE_PERIOD, MIXTURE_PERIOD = 16, 4


class Composition(Struct):
    """The transitions of one chain. Those that it does not have are None."""

    state: State
    sweep: Sweep | None
    prior_sweep: PriorSweep | None
    # At most one of these three moves the continuous coordinates together.
    nuts: NoUTurn | None
    hmc: StaticPath | None
    walk: RandomWalk | None
    integrator: Integrator
    metrics: list[NativeNormal]  # with the step sizes, one for each mode
    steps: Doubles
    averaging: DualAveraging | None  # while the step size adapts
    mode_jumps: Proposal | None
    # At most one of these two proposes for the whole posterior.
    independence: Independence | None
    mixture: Proposal | None
    thinning: int  # iterations for each draw
    iterations: int
    before: Doubles


@native
def _move_continuous(chain: Composition, mode: int) -> None:
    integrator, nuts, hmc, walk = chain.integrator, chain.nuts, chain.hmc, chain.walk
    averaging, metric = chain.averaging, chain.metrics[mode]
    step = averaging.step if is_given(averaging) else chain.steps[mode]
    integrator.metric = metric
    if is_given(nuts):
        nuts_transition(nuts, integrator, step)
    elif is_given(hmc):
        hmc_transition(hmc, integrator, step)
    elif is_given(walk):
        integrator.acceptance = random_walk_transition(walk, chain.state, metric, step)
    else:
        return
    if is_given(averaging):
        adapt_step(averaging, integrator.acceptance)


@native
def _move_within_a_mode(chain: Composition, modes: Proposal) -> None:
    """The mode is drawn given the point, so a move under its tuning has to be accepted by how
    likely that mode is at the new point (Pompe, Holmes and Łatuszyński 2020).
    """
    state = chain.state
    shares = responsibilities(modes, state)
    mode = draw_index(shares, modes.count, state.rng)
    share, value = shares[mode], state.value
    copy(chain.before, state.x, state.continuous)
    _move_continuous(chain, mode)
    if not uniform(state.rng) * share < responsibilities(modes, state)[mode]:
        copy(state.x, chain.before, state.continuous)
        state.value = value


@native
def _note_no_trajectory(integrator: Integrator, acceptance: float) -> None:
    state, integrator.acceptance = integrator.state, acceptance
    integrator.steps, integrator.diverged, integrator.is_stale = 0, 0, 1
    integrator.energy = 0.5 * state.continuous - state.value  # at the mean kinetic energy


@native
def _iterate(chain: Composition) -> None:
    state, integrator = chain.state, chain.integrator
    sweep, prior_sweep = chain.sweep, chain.prior_sweep
    modes, independence, mixture = chain.mode_jumps, chain.independence, chain.mixture
    chain.iterations += 1
    if is_given(independence) and chain.iterations % INDEPENDENCE_PERIOD:
        in_a_row = INDEPENDENCE_PERIOD - chain.iterations % INDEPENDENCE_PERIOD
        _note_no_trajectory(integrator, independence_transition(independence, state, in_a_row))
        return
    if is_given(mixture) and chain.iterations % MIXTURE_PERIOD:
        _note_no_trajectory(integrator, mixture_transition(mixture, state))
        return
    if is_given(prior_sweep):
        integrator.acceptance = prior_sweep_transition(prior_sweep, state)
    if is_given(sweep):
        sweep_transition(sweep, state)
        integrator.is_stale = 1
    if is_given(modes):
        _move_within_a_mode(chain, modes)
        mixture_transition(modes, state)
        integrator.is_stale = 1
    else:
        _move_continuous(chain, 0)


@routine
def advance(chain: Composition, count: int, points: Doubles, kept: int, rows: Doubles) -> int:
    """Make `count` draws, with a row of statistics for each, and keep the last `kept` points.

    Gives the number made, which is less if it was stopped.
    """
    state, integrator = chain.state, chain.integrator
    for draw in range(count):
        row, before = shift(rows, draw * STATISTICS), state.gradients
        for _ in range(chain.thinning):
            _iterate(chain)
            if state.control.stop:
                return draw
            row[ACCEPTANCE] += integrator.acceptance / chain.thinning
            row[STEPS] += integrator.steps
            row[DIVERGED] += integrator.diverged
        row[LOG_DENSITY], row[ENERGY] = state.value, integrator.energy
        row[GRADIENTS] = state.gradients - before  # more than the steps, if some were divided
        if draw >= count - kept:
            copy(shift(points, (draw - count + kept) * state.width), state.x, state.width)
        state.control.done += 1
    return count


@routine
def advance_each(chain: Composition, iterations: int, points: Doubles, count: int) -> None:
    """Give each of many points some iterations, in place."""
    state = chain.state
    for row in range(count):
        copy(state.x, shift(points, row * state.width), state.width)
        state.value, chain.integrator.is_stale = log_density(state), 1
        for _ in range(0 if state.control.stop else iterations):
            _iterate(chain)
        copy(shift(points, row * state.width), state.x, state.width)


@native
def _one_step_acceptance(chain: Composition, step: float) -> float:
    integrator, walk = chain.integrator, chain.walk
    if is_given(walk):
        return random_walk_transition(walk, chain.state, integrator.metric, step)
    halvings, integrator.max_halvings = integrator.max_halvings, 0
    begin(integrator)
    branch(integrator, integrator.back)
    extend(integrator, integrator.back, step)
    finish(integrator)
    integrator.max_halvings = halvings
    return integrator.acceptance


@routine
def restart(chain: Composition, search: int) -> None:
    """Make a chain ready after its point or its tuning has been set.

    To `search` is to halve or double the step size until one step is accepted about half the time,
    as Hoffman and Gelman's algorithm 4 does.
    """
    state, averaging, step = chain.state, chain.averaging, chain.steps[0]
    state.value = log_density(state)
    chain.integrator.metric, chain.integrator.is_stale = chain.metrics[0], 1
    if not is_given(averaging):
        return
    growing = False
    for attempt in range(100 if search else 0):
        good = _one_step_acceptance(chain, step) > 0.5
        if (attempt and good != growing) or state.control.stop:
            break
        growing = good
        step *= 2.0 if growing else 0.5
    restart_averaging(averaging, 0.5 * step if growing else step)
