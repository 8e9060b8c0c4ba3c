"""Moves between separated modes. Each point belongs to the region whose normal fits it best."""

import math

from foppl.runtime.native.dynamics import Point, Region, System, drift, evaluate, move_to, stretch
from foppl.runtime.native.machine import exponential, uniform
from foppl.runtime.native.structs import Doubles, native
from foppl.runtime.native.vectors import copy, inner


@native
def _whiten(region: Region, position: Doubles, white: Doubles, size: int) -> None:
    for i in range(size):
        white[i] = (position[i] - region.centre[i]) / region.scales[i]
    stretch(region, region.shrinks, white, size)


@native
def region_of(system: System, regions: list[Region], count: int, position: Doubles) -> int:
    nearest, least = 0, math.inf
    for number in range(count if count > 1 else 0):
        _whiten(regions[number], position, system.scratch, system.size)
        distance = 0.5 * inner(system.scratch, system.scratch, system.size)
        if distance + regions[number].log_determinant < least:
            nearest, least = number, distance + regions[number].log_determinant
    return nearest


@native
def jump(
    system: System, regions: list[Region], count: int, here: int, point: Point, proposal: Point
) -> int:
    """Propose the point that lies in a random region as this one does in its own; give the
    region.
    """
    there = int(uniform(system.machine.rng) * count)
    if there == here:
        return here
    _whiten(regions[here], point.position, proposal.momentum, system.size)
    system.region = regions[there]
    copy(proposal.position, regions[there].centre, system.size)
    drift(system, proposal, 1.0)
    if region_of(system, regions, count, proposal.position) == there:
        evaluate(system, proposal)
        stretched = regions[there].log_determinant - regions[here].log_determinant
        if proposal.log_density + stretched > point.log_density - exponential(system.machine.rng):
            move_to(system, point, proposal)
            return there
    system.region = regions[here]
    return here
