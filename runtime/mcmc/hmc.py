"""Hamiltonian Monte Carlo (Neal 2011), with a random path length so that no orbit repeats."""

import math

from foppl.runtime.jit.primitives import uniform
from foppl.runtime.jit.structs import Struct, native
from foppl.runtime.mcmc.integrator import (
    Integrator,
    Phase,
    begin,
    branch,
    copy_point,
    extend,
    finish,
)

MAX_STEPS = 1024


class StaticPath(Struct):
    steps: int  # on average; 0 for a quarter of a standard normal's orbit
    end: Phase


@native
def hmc_transition(path: StaticPath, integrator: Integrator, step: float) -> None:
    begin(integrator)
    branch(integrator, path.end)
    state, weight = integrator.state, 1.0
    usual = path.steps or min(0.5 * math.pi / step, MAX_STEPS)
    steps = max(int(usual * (0.5 + uniform(state.rng)) + uniform(state.rng)), 1)
    while integrator.steps < steps and weight and not state.control.stop:
        weight = extend(integrator, path.end, step)
    integrator.acceptance /= max(integrator.steps, 1)
    if uniform(state.rng) < weight:
        copy_point(integrator.start, path.end, integrator.size)
    finish(integrator)
