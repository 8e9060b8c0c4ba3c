"""What one row of a plate does in one pass, in the operations that LLVM has."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from foppl.compiler.distributions.noise import UNIFORM
from foppl.compiler.ir.calls import is_call
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import ADD, MULTIPLY, NEGATE, SUBTRACT, Node, Scalar, walk
from foppl.compiler.ir.operations import LOG, log1p
from foppl.compiler.loops.adjoints import ADJOINTS, adjoints
from foppl.compiler.loops.plates import Plate, Stage
from foppl.compiler.loops.templates import Templates
from foppl.compiler.loops.vector_math import log_as_factor

MAX_WEIGHT = 1000.0  # of a log in a product: it magnifies the rounding of a factor close to 1


@dataclass(slots=True)
class Body:
    """The values that a row computes, and the share that it adds to each adjoint."""

    plate: Plate
    values: list[Scalar]  # none in a reverse pass
    adjoints: list[tuple[Node, Scalar]]
    unchecked: list[Scalar]  # in a recurrence: the shares with no test that each is finite

    @classmethod
    def of(
        cls,
        plate: Plate,
        forward: bool,
        is_active: Callable[[Column], bool] | None,
        recurrent: bool,
    ) -> "Body":
        if is_call(plate.bodies[0]):  # whose value is an address, which its target holds already
            return cls(plate, [*plate.targets] if forward else [], [], [])
        seeds: list[Scalar] = [Column(ADJOINTS, target.entries) for target in plate.targets]
        pairs = adjoints(plate, is_active, seeds or [1.0]) if is_active else []
        untested = (
            adjoints(plate, is_active, seeds, unchecked=True) if is_active and recurrent else []
        )
        templates = Templates()
        templates.keep_derivatives = False
        values = templates.adopt(plate.bodies) if forward else []
        places, shares = (templates.adopt([pair[i] for pair in pairs]) for i in range(2))
        final: list[Any] = list(zip(places, shares, strict=True))
        unchecked = templates.adopt([share for _, share in untested])
        return cls(plate, values, final, unchecked)

    def roots(self) -> list[Scalar]:
        return [*self.values, *(part for pair in self.adjoints for part in pair)]

    def columns(self) -> list[Column]:
        return [node for node in walk(self.roots()) if isinstance(node, Column)]


def only_fills_uniform(stage: Stage) -> bool:
    """Whether all that the stage does is to fill a run of slots with uniform draws."""
    [plate, *others] = stage.plates
    body = plate.bodies[0]
    plain = not (others or stage.recurrent) and plate.targets and plate.targets[0].stride == 1
    return bool(plain) and isinstance(body, Node) and body.op is UNIFORM


def without_logs(term: Scalar) -> tuple[Scalar, dict[float, Scalar]]:
    """A term as rest + Σ c·log(factor). A loop multiplies the factors, and takes a log at its
    end.
    """
    rest: list[Scalar] = []
    factors: dict[float, Scalar] = {}
    pending: list[tuple[float, Scalar]] = [(1.0, term)]
    while pending:
        c, x = pending.pop()
        op, args = (x.op, x.args) if isinstance(x, Node) else (None, ())
        light = abs(c) <= MAX_WEIGHT
        if op in (ADD, SUBTRACT, NEGATE) and len(rest) + len(pending) < 32:
            pending += [(c, arg) for arg in args[:-1]] + [(c if op is ADD else -c, args[-1])]
        elif op is MULTIPLY and not isinstance(args[0], Node):
            pending.append((c * args[0], args[1]))
        elif op is MULTIPLY and not isinstance(args[1], Node):
            pending.append((c * args[1], args[0]))
        elif isinstance(x, Node) and op in (LOG, log1p) and c not in factors and light:
            whole, factors[c] = log_as_factor(x)
            rest += [c * whole] if whole != 0.0 else []
        else:
            rest.append(x if c == 1.0 else -x if c == -1.0 else c * x)
    if not factors:
        return term, {}
    summed = rest[0] if rest else 0.0
    for part in rest[1:]:
        summed = summed + part
    return summed, factors
