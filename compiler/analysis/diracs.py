"""Conditioning on a continuous expression, by solving c·x + r = 0 for one latent x."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product

from foppl.compiler.analysis.products import products_in
from foppl.compiler.analysis.vertices import ancestry, finite_values, is_continuous
from foppl.compiler.distributions import Distribution
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import (
    MULTIPLY,
    Node,
    Scalar,
    divide,
    substitute,
    total,
    walk,
)
from foppl.compiler.ir.operations import IF, maximum, minimum
from foppl.compiler.ir.ranges import HUGE, range_of
from foppl.grammar.errors import FopplError

_Line = tuple[Scalar, Scalar]  # c and r
MAX_CASES = 256  # of the finite latents in a slope, to go through
_FLAT = (IF, maximum, minimum)  # can be constant over a stretch


@dataclass
class Solutions:
    values: dict[Vertex, Scalar] = field(default_factory=dict)  # of the latents solved for
    slopes: dict[Vertex, Scalar] = field(default_factory=dict)  # c, for each `observe`
    # Latents that a solution needs although their parameters need the solution. They are placed
    # under their family's defaults, and the weight makes up for that.
    detached: set[Vertex] = field(default_factory=set)
    latest: int = -1  # no solution mentions a latent with a higher serial

    def needs(self, latent: Vertex) -> list[Scalar]:
        """What must be known before the latent can be placed."""
        if latent in self.values:
            return [self.values[latent]]
        return [] if latent in self.detached else latent.expressions()


def refusal(vertex: Vertex, reason: str) -> FopplError:
    message = f"inference cannot condition on this `dirac` of a continuous expression: {reason}"
    return vertex.error(
        message, "observe a narrow normal instead, such as (normal expression 0.01)"
    )


def solve(observations: Iterable[Vertex]) -> Solutions:
    solutions = Solutions()
    for vertex in observations:
        if vertex.guard or not isinstance(vertex.link, Distribution):
            raise refusal(vertex, "it is under a random `if`")
        assert vertex.value is not None
        residual = _with_solutions(vertex.link.args[0] - vertex.value, solutions)
        nodes = walk([residual])
        latents = [node for node in nodes if isinstance(node, Vertex)]
        options = []
        for x in reversed(latents):
            line = _line(nodes, x) if is_continuous(x) and not (x.guard or x.size) else None
            if line is None or _may_vanish(line[0]):
                continue
            blockers = _descendants_under(line, x, solutions)
            if all(other.distribution.family.has_fixed_support for other in blockers):
                options.append((x, line, blockers))
            if not (blockers or boundedness(x)):
                break  # nothing beats one with no bounds to run into
        if not options:
            reason = "it is not c·x + r for any one continuous latent x, with c never zero"
            raise refusal(vertex, reason)
        x, (slope, rest), blockers = min(options, key=lambda o: (len(o[2]), boundedness(o[0])))
        solutions.values[x], solutions.slopes[vertex] = divide(-rest, slope), slope
        solutions.detached.update(blockers)
        solutions.latest = max(solutions.latest, latents[-1].serial)
    return solutions


def boundedness(x: Vertex) -> float:
    """How many ends its support has. Solving for a bounded latent puts bounds on the others."""
    lo, hi, *_ = x.distribution.sure_support()
    return (lo > -HUGE) + (hi < HUGE)


def _may_vanish(slope: Scalar) -> bool:
    """Whether the slope can be zero with positive probability, which would leave x undetermined.

    A smooth function of continuous latents cannot, unless it is always zero.
    """
    lo, hi, *_ = range_of(slope)
    nodes = walk([slope])
    scalars = (node for node in nodes if isinstance(node, Vertex) and not node.size)
    finite = {vertex: values for vertex in scalars if (values := finite_values(vertex))}
    if lo <= 0 <= hi and finite and math.prod(v.size for v in finite.values()) <= MAX_CASES:
        choices = product(*(values.listed() for values in finite.values()))
        cases = (zip(finite, choice, strict=True) for choice in choices)
        return any(_may_vanish(*substitute([slope], dict(case))) for case in cases)
    smooth = nodes and all(
        is_continuous(node) if isinstance(node, Vertex) else not (node.op.jumps or node.op in _FLAT)
        for node in nodes
    )
    return lo == hi == 0 or (lo <= 0 <= hi and not smooth)


def _with_solutions(x: Scalar, solutions: Solutions) -> Scalar:
    while solved := [node for node in walk([x]) if node in solutions.values]:
        [x] = substitute([x], {node: solutions.values[node] for node in solved})
    return x


def _line(nodes: list[Node], x: Vertex) -> _Line | None:
    """The last of the nodes as c·x + r."""
    lines: dict[Scalar, _Line] = {x: (1.0, 0.0)}
    for node in nodes:
        if not any(arg in lines for arg in node.args):
            continue
        if (products := products_in(node)) is None:
            return None
        slopes, rests = [], []
        for sign, factors, divisor in products:
            moving = [lines[factor] for factor in factors if factor in lines]
            fixed = [divide(sign, divisor), *(factor for factor in factors if factor not in lines)]
            if len(moving) > 1 or divisor in lines:
                return None
            slopes += [MULTIPLY(slope, *fixed) for slope, _ in moving]
            rests.append(MULTIPLY(*fixed, moving[0][1] if moving else 1.0))
        lines[node] = total(slopes), total(rests)
    return lines.get(nodes[-1])


def _descendants_under(line: _Line, x: Vertex, solutions: Solutions) -> list[Vertex]:
    """The latents in c and r whose placement would wait for x."""
    oldest = x.serial if solutions.latest < x.serial else 0
    users: dict[Scalar, list[Node]] = {}
    for node in ancestry(line, solutions.needs, lambda node: node.serial >= oldest):
        for part in solutions.needs(node) if isinstance(node, Vertex) else node.args:
            users.setdefault(part, []).append(node)
    waiting: set[Node] = set()
    pending: list[Node] = [x]
    while pending:
        waiting.add(node := pending.pop())
        pending += users.pop(node, ())
    return [node for node in walk(line) if isinstance(node, Vertex) and node in waiting]
