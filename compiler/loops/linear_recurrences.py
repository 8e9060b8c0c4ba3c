"""Shortening the path from one step of a linear recurrence to the next.

Each step waits for the one before, so its time is the latency of that path. In an autoregression,
μ + φ(x - μ) and what leads up to x become one product and one sum, whose other operands are ready.
"""

from dataclasses import replace

from foppl.compiler.analysis.products import products_in
from foppl.compiler.ir.nodes import MULTIPLY, Node, Scalar, divide, total, walk
from foppl.compiler.loops.plates import Plate
from foppl.compiler.loops.templates import Templates


def with_one_product_and_sum(plate: Plate) -> Plate:
    """If it carries one number, linearly. That changes the rounding."""
    if len(carried := plate.carried()) != 1:
        return plate
    [(before, position)] = carried.items()
    if not (line := _as_line(plate.bodies[position], before)):
        return plate
    bodies = list(plate.bodies)
    bodies[position] = line[0] * before + line[1]
    return replace(plate, bodies=Templates().adopt(bodies))


def _as_line(value: Scalar, x: Node) -> tuple[Scalar, Scalar] | None:
    """The slope and the intercept."""
    lines: dict[Scalar, tuple[Scalar, Scalar]] = {x: (1.0, 0.0)}
    for node in walk([value]):
        if lines.keys().isdisjoint(node.args):
            continue
        if not (products := products_in(node)):
            return None
        slopes, intercepts = [], []
        for sign, factors, divisor in products:
            moving = [factor for factor in factors if factor in lines]
            if len(moving) > 1 or divisor in lines:
                return None
            rest = divide(MULTIPLY(sign, *(f for f in factors if f not in lines)), divisor)
            slope, intercept = lines[moving[0]] if moving else (0.0, 1.0)
            slopes += [rest * slope] if slope != 0.0 else []
            intercepts += [rest * intercept] if intercept != 0.0 else []
        lines[node] = total(slopes), total(intercepts)
    return lines.get(value)
