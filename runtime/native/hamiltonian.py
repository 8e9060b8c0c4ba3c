"""A Hamiltonian chain: transitions, the step size's adaptation, and sweeps of discrete latents."""

import math

from foppl.runtime.native.batches import Recorder, record
from foppl.runtime.native.dynamics import evaluate
from foppl.runtime.native.gibbs import Sweep, sweep_once
from foppl.runtime.native.machine import shift, uniform
from foppl.runtime.native.structs import Doubles, Struct, native, routine
from foppl.runtime.native.trajectories import (
    Trajectory,
    begin,
    extend,
    hmc_transition,
    nuts_transition,
)
from foppl.runtime.native.vectors import copy

# The columns of a chain's statistics.
LOG_DENSITY, ENERGY, ACCEPTANCE, STEPS, DIVERGED = range(5)
STATISTICS = 5

MOST_HMC_STEPS = 1024


class StepSize(Struct):
    """Dual averaging (Hoffman and Gelman 2014, section 3.2), under the paper's symbols."""

    target: float
    value: float
    adapting: int
    t: int
    mu: float
    h_bar: float
    log_average: float


class Chain(Struct):
    trajectory: Trajectory
    step: StepSize
    sweep: Sweep
    no_u_turn: int
    leapfrog_steps: int  # for HMC, on average; 0 for about a quarter of an orbit
    recorder: Recorder
    statistics: Doubles


@native
def _adapt(step: StepSize, acceptance: float) -> None:
    gamma, t_0, kappa = 0.05, 10.0, 0.75
    step.t += 1
    step.h_bar += (step.target - acceptance - step.h_bar) / (step.t + t_0)
    log_step = min(max(step.mu - math.sqrt(step.t) / gamma * step.h_bar, -200.0), 20.0)
    step.log_average += (log_step - step.log_average) * float(step.t) ** -kappa
    step.value = math.exp(log_step)


@routine
def restart(chain: Chain) -> None:
    """After a new metric or point: halve or double the step until about half are accepted."""
    trajectory, step = chain.trajectory, chain.step
    evaluate(trajectory.system, trajectory.point)
    if not step.adapting:
        return
    growing = False
    for attempt in range(100):
        begin(trajectory)
        good = extend(trajectory, trajectory.ends[1], step.value) > 0.5
        if (attempt and good != growing) or trajectory.control.stop:
            break
        growing = good
        step.value *= 2.0 if growing else 0.5
    step.value *= 0.5 if growing else 1.0
    step.t, step.h_bar = 0, 0.0
    step.mu = step.log_average = math.log(step.value)


@native
def _transition(chain: Chain) -> None:
    trajectory, step = chain.trajectory, chain.step.value
    if chain.sweep.sites:
        evaluate(trajectory.system, trajectory.point)
        sweep_once(chain.sweep)
        evaluate(trajectory.system, trajectory.point)
    if chain.no_u_turn:
        nuts_transition(trajectory, step)
    else:
        usual = chain.leapfrog_steps or min(0.5 * math.pi / step, MOST_HMC_STEPS)
        jitter = 0.5 + uniform(trajectory.system.machine.rng)
        hmc_transition(
            trajectory, step, int(usual * jitter + uniform(trajectory.system.machine.rng)) or 1
        )
    if chain.step.adapting:
        _adapt(chain.step, trajectory.acceptance)
    copy(trajectory.system.machine.memory, trajectory.point.position, trajectory.system.size)


@routine
def warm_up(chain: Chain, count: int, positions: Doubles, forces: Doubles, kept: int) -> None:
    """Run `count` transitions, and keep the last `kept` of their positions and forces."""
    point, size = chain.trajectory.point, chain.trajectory.system.size
    for row in range(kept - count, kept):
        _transition(chain)
        if chain.trajectory.control.stop:
            return
        if row >= 0:
            copy(shift(positions, row * size), point.position, size)
            copy(shift(forces, row * size), point.force, size)
        chain.trajectory.control.done += 1


@routine
def draw(chain: Chain, count: int) -> None:
    trajectory = chain.trajectory
    for _ in range(count):
        _transition(chain)
        if trajectory.control.stop:
            return
        row = shift(chain.statistics, chain.recorder.row * STATISTICS)
        row[LOG_DENSITY], row[ENERGY] = trajectory.point.log_density, trajectory.energy
        row[ACCEPTANCE], row[STEPS] = trajectory.acceptance, trajectory.steps
        row[DIVERGED] = trajectory.diverged
        record(chain.recorder, trajectory.system.machine.memory)
        trajectory.control.done += 1
