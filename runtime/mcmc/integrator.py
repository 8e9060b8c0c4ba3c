"""Hamiltonian dynamics by leapfrog steps, which HMC and NUTS share.

Momenta and gradients are whitened by the metric's L, so the kinetic energy is ½|r|². A coordinate
whose scale is zero stays where it is.

On a standard normal in d dimensions, leapfrog's error allows steps of only about d^(-1/4). With the
drift shortened from ε to ε/(1 + ε²/4), a step is an exact rotation there, and only the posterior's
departure from the metric's normal limits it. That has the gain of preconditioned split HMC (Casas,
Sanz-Serna and Shaw 2022). It is as reversible and volume-preserving as any other three shears.

Where the curvature is too high for the step size, as in the neck of a funnel, a step is made as 2,
4, … smaller ones. That is the deterministic variant of WALNUTS (Bou-Rabee, Carpenter, Kleppe and
Liu, arXiv:2506.18746). The tolerance here is loose, so that nearly all steps are plain ones.
"""

import math

from foppl.runtime.jit.primitives import normal
from foppl.runtime.jit.structs import Doubles, Struct, native, native_sum
from foppl.runtime.jit.vectors import copy, inner, multiply
from foppl.runtime.mcmc.normal import NativeNormal, apply_low_rank
from foppl.runtime.state import State, log_density_and_gradient

DIVERGENCE = 1000.0  # the error in the energy at which a trajectory has diverged, as in Stan
TOLERANCE = 4.0  # of the error in the energy that one step makes
MAX_HALVINGS = 8
# In fewer dimensions plain leapfrog's error is small, and it mixed the tails some 15% better.
MIN_ROTATED = 20
MAX_LOG_WEIGHT = 600.0  # keeps a sum of weights finite, far from the typical set


class Phase(Struct):
    """A point in phase space."""

    position: Doubles
    momentum: Doubles
    gradient: Doubles
    log_density: float
    energy: float


class Integrator(Struct):
    state: State
    size: int
    metric: NativeNormal
    rotates: int  # the drift is shortened
    max_halvings: int
    start: Phase  # where the chain is
    is_stale: int  # another transition has moved the state since `start` was evaluated
    trial: Phase
    back: Phase
    velocity: Doubles
    hit_a_wall: int  # in the last leapfrog step
    # What the last transition did.
    energy: float
    acceptance: float  # summed over its steps
    steps: int
    diverged: int


@native
def _evaluate(integrator: Integrator, phase: Phase) -> None:
    state, metric = integrator.state, integrator.metric
    copy(state.x, phase.position, integrator.size)
    phase.log_density = log_density_and_gradient(state)
    multiply(phase.gradient, metric.scales, state.gradient, integrator.size)
    apply_low_rank(metric, metric.forward, phase.gradient)


@native_sum
def _kick(after: Doubles, before: Doubles, time: float, gradient: Doubles, size: int) -> float:
    """Gives the new kinetic energy."""
    squares = 0.0
    for i in range(size):
        after[i] = before[i] + time * gradient[i]
        squares += after[i] * after[i]
    return 0.5 * squares


@native_sum
def _drift(after: Doubles, before: Doubles, time: float, a: Doubles, b: Doubles, size: int) -> None:
    for i in range(size):
        after[i] = before[i] + time * a[i] * b[i]


@native
def _leapfrog(integrator: Integrator, source: Phase, target: Phase, step: float) -> None:
    size, metric, velocity = integrator.size, integrator.metric, target.momentum
    kinetic = _kick(target.momentum, source.momentum, 0.5 * step, source.gradient, size)
    if metric.rank:
        velocity = integrator.velocity
        copy(velocity, target.momentum, size)
        apply_low_rank(metric, metric.forward, velocity)
    time = step / (1.0 + min(0.25 * step * step, 1.0)) if integrator.rotates else step
    _drift(target.position, source.position, time, metric.scales, velocity, size)
    _evaluate(integrator, target)
    # A density of zero after a wild kick is an overflow.
    is_wall = integrator.state.has_walls and kinetic < size + DIVERGENCE
    integrator.hit_a_wall = is_wall and target.log_density == -math.inf
    kinetic = _kick(target.momentum, target.momentum, 0.5 * step, target.gradient, size)
    target.energy = kinetic - target.log_density


@native
def _is_accurate(
    integrator: Integrator, source: Phase, target: Phase, step: float, halvings: int
) -> bool:
    """Cover `step` in 2^halvings parts. Gives whether the energy stayed within the tolerance."""
    parts, here = 1 << halvings, source
    for _ in range(parts):
        _leapfrog(integrator, here, target, step / parts)
        if not target.energy < math.inf:
            break
        here = target
    return abs(target.energy - source.energy) <= TOLERANCE


@native
def _exchange(a: Phase, b: Phase) -> None:
    a.position, b.position = b.position, a.position
    a.momentum, b.momentum = b.momentum, a.momentum
    a.gradient, b.gradient = b.gradient, a.gradient
    a.log_density, a.energy = b.log_density, b.energy


@native
def extend(integrator: Integrator, end: Phase, step: float) -> float:
    """Move an end of a trajectory one step. Gives its weight, where the start's is 1, or else 0 if
    the trajectory cannot go on.
    """
    trial, halvings = integrator.trial, 0
    integrator.steps += 1
    while not _is_accurate(integrator, end, trial, step, halvings):
        if integrator.hit_a_wall:  # smaller steps would hit it too, and to stop there is no error
            return 0.0
        if halvings == integrator.max_halvings:
            break
        halvings += 1
    error = trial.energy - integrator.energy
    if not error < DIVERGENCE:
        integrator.diverged = 1
        return 0.0
    for fewer in range(halvings):  # the step back must be halved as often, to be reversible
        if _is_accurate(integrator, trial, integrator.back, -step, fewer) or integrator.hit_a_wall:
            return 0.0
    _exchange(end, trial)
    weight = math.exp(min(-error, MAX_LOG_WEIGHT))
    integrator.acceptance += 0.0 if halvings else min(weight, 1.0)
    return weight


@native
def copy_point(target: Phase, source: Phase, size: int) -> None:
    """All but the momentum."""
    copy(target.position, source.position, size)
    copy(target.gradient, source.gradient, size)
    target.log_density, target.energy = source.log_density, source.energy


@native
def begin(integrator: Integrator) -> None:
    """Draw a momentum for the chain's point."""
    state, start, size = integrator.state, integrator.start, integrator.size
    if integrator.is_stale:
        copy(start.position, state.x, size)
        _evaluate(integrator, start)
        integrator.is_stale = 0
    for i in range(size):
        start.momentum[i] = normal(state.rng) if integrator.metric.scales[i] else 0.0
    start.energy = 0.5 * inner(start.momentum, start.momentum, size) - start.log_density
    integrator.energy = start.energy
    integrator.acceptance, integrator.steps, integrator.diverged = 0.0, 0, 0


@native
def branch(integrator: Integrator, end: Phase) -> None:
    """Put an end of a trajectory at its start."""
    copy_point(end, integrator.start, integrator.size)
    copy(end.momentum, integrator.start.momentum, integrator.size)


@native
def finish(integrator: Integrator) -> None:
    """Leave the state at the point that was chosen."""
    copy(integrator.state.x, integrator.start.position, integrator.size)
    integrator.state.value = integrator.start.log_density
