"""The metric and the leapfrog integrator, which HMC and NUTS share.

Momenta and forces live in the whitened space, where the kinetic energy is ½|r|². The matrix
L = diag(scales) (I + Uᵀ diag(stretches) U) maps that space to positions; U's rows are orthonormal.
"""

from foppl.runtime.native.machine import Machine, run_whole, shift
from foppl.runtime.native.structs import Doubles, Struct, native, native_sum
from foppl.runtime.native.vectors import add_scaled, copy, inner, multiply


class Point(Struct):
    position: Doubles
    momentum: Doubles
    force: Doubles  # Lᵀ times the gradient
    log_density: float


class System(Struct):
    machine: Machine
    size: int
    scales: Doubles
    rank: int
    directions: Doubles  # U
    stretches: Doubles
    scratch: Doubles
    gradients: int  # how many have been taken


@native
def _stretch(system: System, vector: Doubles) -> None:
    """Since the directions are orthogonal, each can be applied in place."""
    for k in range(system.rank):
        direction = shift(system.directions, k * system.size)
        amount = system.stretches[k] * inner(direction, vector, system.size)
        add_scaled(vector, amount, direction, system.size)


@native
def evaluate(system: System, point: Point) -> None:
    copy(system.machine.memory, point.position, system.size)
    point.log_density = run_whole(system.machine)
    multiply(point.force, system.scales, system.machine.adjoints, system.size)
    _stretch(system, point.force)
    system.gradients += 1


@native_sum
def _drift(position: Doubles, step: float, scales: Doubles, velocity: Doubles, size: int) -> None:
    for i in range(size):
        position[i] += step * scales[i] * velocity[i]


@native
def energy(system: System, point: Point) -> float:
    return 0.5 * inner(point.momentum, point.momentum, system.size) - point.log_density


@native
def leapfrog(system: System, point: Point, step: float) -> float:
    """One step; gives the energy at its end."""
    add_scaled(point.momentum, 0.5 * step, point.force, system.size)
    velocity = point.momentum
    if system.rank:
        velocity = system.scratch
        copy(velocity, point.momentum, system.size)
        _stretch(system, velocity)
    _drift(point.position, step, system.scales, velocity, system.size)
    evaluate(system, point)
    add_scaled(point.momentum, 0.5 * step, point.force, system.size)
    return energy(system, point)


@native
def move_to(system: System, target: Point, source: Point) -> None:
    """Copy all but the momentum."""
    copy(target.position, source.position, system.size)
    copy(target.force, source.force, system.size)
    target.log_density = source.log_density
