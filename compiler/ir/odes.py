"""A system of ordinary differential equations, as a routine that carries its right-hand side."""

import hashlib
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from foppl.compiler.ir import integration, stable
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.arrays import Array, elements, is_constant, pick, reshaped, table
from foppl.compiler.ir.calls import Routine
from foppl.compiler.ir.columns import users_of
from foppl.compiler.ir.nodes import INPUT, Node, Op, Scalar, divide, substitute, total, walk

_TYPICAL_EVALUATIONS = 1000  # of the right-hand side, in one solve
_ORDERINGS = (ops.IS_LESS, ops.IS_AT_MOST, ops.IS_GREATER, ops.IS_AT_LEAST)
_ROUNDINGS = (ops.floor, ops.ceil, ops.truncate, ops.nearest)
_DIVISIONS = (ops.modulo, ops.remainder, ops.quotient)


class _Switch(NamedTuple):
    """A place in the slopes where they may jump or have a kink."""

    side: Scalar  # changes there
    value: Scalar  # decides it
    distance: Scalar  # of that value from the nearest change, and no less than its error

    @classmethod
    def comparing(cls, side: Scalar, a: Scalar, b: Scalar) -> "_Switch":
        error = integration.TOLERANCE / integration.MAX_BEND * (ops.absolute(a) + ops.absolute(b))
        return cls(side, a - b, ops.absolute(a - b) + error)

    @classmethod
    def rounding(cls, side: Scalar, x: Scalar) -> "_Switch":
        return cls.comparing(side, x, 0.5 * ops.nearest(2.0 * x))._replace(value=x)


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
        """The `outputs` at other inputs."""
        known = dict(zip(self.inputs, inputs, strict=True))
        return substitute(self.outputs, known, stable.rebuild)

    @cached_property
    def outputs(self) -> list[Scalar]:
        """The slopes, and then the regime and the switches that `integration` asks for."""
        switches = list(self._switches())
        # The weights are incommensurable, so that two changes never cancel.
        sides = (ops.finite_part(x.side) * (1 / (i + math.pi)) for i, x in enumerate(switches))
        return [*self.slopes, total(sides), *(y for x in switches for y in (x.value, x.distance))]

    def _switches(self) -> Iterator[_Switch]:
        """A kink in the state is left to the control of errors, since the state may rest there."""
        of_state = set(users_of(set(self.inputs[1 : 1 + self.n]).__contains__, self.nodes))
        for node in self.nodes:
            op, args = node.op, node.args
            if op in _ORDERINGS:
                yield from (_Switch.comparing(op(a, b), a, b) for a, b in pairwise(args))
            elif op in _ROUNDINGS:
                yield _Switch.rounding(node, args[0])
            elif op in _DIVISIONS:
                yield _Switch.rounding(ops.floor(divide(*args)), divide(*args))
            elif op is ops.signum or (op is ops.absolute and node not in of_state):
                yield _Switch.comparing(ops.signum(args[0]), args[0], 0.0)
            elif op in (ops.minimum, ops.maximum):
                for a, b in combinations((x for x in args if x not in of_state), 2):
                    yield _Switch.comparing(ops.IS_LESS(a, b), a, b)
            elif op.jumps and not node.shape:
                yield _Switch(node, 0.0, 0.0)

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
        n, parameters, outputs = self.n, values[self.n :], self.outputs
        nodes = [node for node in walk(outputs) if node.op is not INPUT]
        m = len(outputs) - n - 1
        lengths = (n, n, n, n, integration.STAGES * n, n, n, n, n * n, n * n, integration.PROGRESS)
        state = list(map(float, values[:n]))
        arrays = ([0.0] * length for length in (*lengths, m, 2 * m))
        solver = integration.Solver(n, n, m, integration.TOLERANCE, state, *arrays)

        def slope(_: None, t: float, state: list[float], size: int, out: list[Any]) -> Any:
            known: dict[Scalar, Scalar] = dict(
                zip(self.inputs, (t, *state, *parameters), strict=True)
            )
            for node in nodes:
                known[node] = node.with_args(tuple(map(known.get, node.args, node.args)))
            found = list(map(known.get, outputs, outputs))
            out[:n], solver.switches[:] = found[:n], found[n + 1 :]
            return found[n]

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
