"""A system of ordinary differential equations, as a routine that carries its right-hand side."""

import hashlib
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any
from weakref import WeakValueDictionary

from foppl.compiler.ir import integration, stable
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.arrays import Array, elements, is_constant, pick, reshaped, table
from foppl.compiler.ir.calls import Routine
from foppl.compiler.ir.columns import users_of
from foppl.compiler.ir.nodes import INPUT, Node, Op, Scalar, divide, substitute, total, walk, where

_TYPICAL_EVALUATIONS = 1000  # of the right-hand side, in one solve
_ORDERINGS = (ops.IS_LESS, ops.IS_AT_MOST, ops.IS_GREATER, ops.IS_AT_LEAST)


class System:
    """dy/dt = `slopes`, of the `inputs`: the time, the state, and then the parameters. Of those,
    the first `active` have derivatives, and the rest are given constants.
    """

    def __init__(
        self, name: str, inputs: Sequence[Node], slopes: Sequence[Scalar], active: int
    ) -> None:
        self.name, self.inputs, self.slopes, self.active = name, inputs, slopes, active
        self.n, self.nodes = len(slopes), walk([*inputs, *slopes])
        moving = set(inputs[1 : 1 + self.n + active])
        jumps = any(node.op.jumps for node in users_of(moving.__contains__, self.nodes))
        # Of one evaluation with its sensitivities, in operations of a vectorised loop.
        each = 100 + self.n * (5 * len(self.nodes) + 10 * (self.n + active))
        self.op = SystemOp("ode", self._solution, jumps=jumps, system=self)
        self.routine = SystemRoutine(
            "ode",
            operands=2,
            length=lambda count, _: count * self.n,
            work=lambda count, _: (6 * count + _TYPICAL_EVALUATIONS) * each,
            inline=self._solve,
            max_inline=0,
            context=name,
            system=self,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.nodes, self.inputs, self.slopes, self.active)

    def lowered(self, inputs: Sequence[Scalar]) -> list[Scalar]:
        """The slopes, and then the regime that `integration` asks for, at other inputs."""
        known = dict(zip(self.inputs, inputs, strict=True))
        return substitute([*self.slopes, self._regime], known, stable.rebuild)

    @cached_property
    def _regime(self) -> Scalar:
        """The weights are incommensurable, so that two changes never cancel."""
        return total(x * (1 / (i + math.pi)) for i, x in enumerate(self._switches()))

    def _switches(self) -> Iterator[Scalar]:
        """Both ends of a pulse have one, so a step that passes over it is seen."""
        of_state = set(users_of(set(self.inputs[1 : 1 + self.n]).__contains__, self.nodes))
        for node in self.nodes:
            if node.op in _ORDERINGS:
                yield from (ops.finite_part(node.op(*pair)) for pair in pairwise(node.args))
            elif node.op in (ops.modulo, ops.remainder):
                yield ops.finite_part(ops.floor(divide(*node.args)))
            elif node.op is ops.absolute and node not in of_state:
                yield where(node.args[0] < 0, 1.0, 0.0)
            elif node.op.jumps and not node.shape:
                yield ops.finite_part(node)

    def _solution(self, start: Scalar, times: Scalar, parameters: Scalar = 0.0) -> Scalar:
        if not (isinstance(start, Array) and isinstance(times, Array) and parameters == parameters):
            return ops.NAN
        given = len(self.inputs) - 1 - self.n
        values = table([*elements(start, self.n), *elements(parameters, given)])
        start_moves = not (is_constant(start) and is_constant(pick(times, 0.0)))
        count = times.shape[0]
        flat = self.routine(times, values, count, start_moves)
        return reshaped(elements(flat, count * self.n), (count, self.n))

    def _solve(self, times: Sequence[float], values: Sequence[float], *_: int) -> list[Scalar]:
        n, parameters = self.n, values[self.n :]
        outputs = [*self.slopes, self._regime]
        nodes = [node for node in walk(outputs) if node.op is not INPUT]

        def slope(_: None, t: float, state: list[float], size: int, out: list[Any]) -> Any:
            known: dict[Scalar, Scalar] = dict(
                zip(self.inputs, (t, *state, *parameters), strict=True)
            )
            for node in nodes:
                known[node] = node.with_args(tuple(map(known.get, node.args, node.args)))
            *out[:], regime = map(known.get, outputs, outputs)
            return regime

        lengths = (n, n, n, n, integration.STAGES * n, n, n, n * n, n * n, integration.PROGRESS)
        state = list(map(float, values[:n]))
        solver = integration.Solver(
            n, n, integration.TOLERANCE, state, *([0.0] * length for length in lengths)
        )
        path: list[Scalar] = []
        if integration.start(solver, slope, None, times, len(times)):
            for time in times:
                if not integration.advance(solver, slope, None, time):
                    break
                path += state
        return path if len(path) == n * len(times) else [ops.NAN] * (n * len(times))


@dataclass(eq=False, slots=True, repr=False, kw_only=True)
class SystemOp(Op):
    """In a graph. It takes the vectors of a start, of times and of any parameters."""

    system: System

    def __post_init__(self) -> None:
        """It is found through its system."""

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.system, "op")


@dataclass(eq=False, slots=True, repr=False, kw_only=True)
class SystemRoutine(Routine):
    """(times, the start and then the parameters, count, whether the start or its time is random)
    to the state at each time, or to faults.
    """

    system: System

    def __post_init__(self) -> None:
        """It is found through its system."""

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.system, "routine")


_SYSTEMS: WeakValueDictionary[Hashable, System] = WeakValueDictionary()


def system_of(inputs: Sequence[Node], slopes: Sequence[Scalar], active: int) -> System:
    """Equal systems are one object, so that the subjects of a study share their native code."""
    places: dict[Scalar, Any] = {node: place for place, node in enumerate(inputs)}

    def numbered(args: Sequence[Scalar]) -> tuple[Any, ...]:
        return tuple(places[x] if isinstance(x, Node) else repr(float(x)) for x in args)

    steps = []
    for node in walk(slopes, lambda node: node.op is not INPUT):
        steps.append((node.op, numbered(node.args)))
        places[node] = len(places)
    key = (len(inputs), active, tuple(steps), numbered(slopes))
    name = f"slope_{hashlib.sha256(repr(key).encode()).hexdigest()[:8]}"
    return _SYSTEMS.get(key) or _SYSTEMS.setdefault(key, System(name, inputs, slopes, active))


def _unpickle(_: list[Node], *parts: Any) -> System:
    return system_of(*parts)
