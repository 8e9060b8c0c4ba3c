"""The `ode` form. Its function is evaluated once, on nodes that stand for any time and state."""

from collections.abc import Callable

from foppl.compiler.distributions import Distribution
from foppl.compiler.frontend.builtins.broadcasting import shaped
from foppl.compiler.frontend.builtins.builtin import Faulty, number, numbers
from foppl.compiler.graph.values import Fault, Value, Vector, describe
from foppl.compiler.graph.vertex_arrays import rebuilt
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.algebra import MatrixFunction
from foppl.compiler.ir.arrays import TABLE, flattened, is_constant, reshaped, table
from foppl.compiler.ir.columns import users_of
from foppl.compiler.ir.integration import MAX_STEPS
from foppl.compiler.ir.nodes import ADD, INPUT, MULTIPLY, SUBTRACT, Node, Scalar, divide, walk
from foppl.compiler.ir.odes import System, system_of
from foppl.compiler.ir.ranges import TESTS
from foppl.grammar.errors import counted

# A constant in one of these becomes a parameter, so that rows with other data have one system.
_TAKE_DATA = (ADD, SUBTRACT, MULTIPLY, divide, ops.DOT, ops.IF, ops.modulo, *TESTS)


def solution(slope: Callable[[Value, Value], Value], start: Value, times: Value) -> Value:
    """The state at each time. It is a vector or one number, as `start` is."""
    try:
        is_vector = isinstance(start, Vector)
        first = numbers(start, "ode") if is_vector else [number(start, "the start of an `ode`")]
        when = _times(times)
        if not first:
            raise Faulty("the start of an `ode` needs at least one number")
        inputs = [Node(INPUT) for _ in range(1 + len(first))]
        given = slope(inputs[0], Vector(list(inputs[1:])) if is_vector else inputs[1])
        system, parameters = _closed(inputs, _slopes(given, start))
    except Faulty as faulty:
        return faulty.fault
    args, shape = tuple(map(table, filter(None, (first, when, parameters)))), (len(when), system.n)
    path: Scalar = MatrixFunction(system.op, args, shape)
    if isinstance(path, Node) and all(map(is_constant, args)):
        path = path.with_args(args)
    fault = Fault(
        f"this `ode` has no finite solution that {MAX_STEPS:,} steps can follow",
        "check that its slopes are numbers all the way, and that the state does not blow up",
    )
    entries = (x if x == x else fault for x in flattened(path, shape))
    return shaped(entries, shape if is_vector else shape[:1])


def _times(value: Value) -> list[Scalar]:
    times = numbers(value, "ode")
    if not times:
        raise Faulty("`ode` needs at least one time, which is that of the start")
    known = [time for time in times if not isinstance(time, Node)]
    if known != sorted(known):
        hint = "the first is that of the start; sort the rows, and give each series its own `ode`"
        raise Faulty("the times of an `ode` must not decrease", hint)
    return times


def _slopes(value: Value, start: Value) -> list[Scalar]:
    if not isinstance(start, Vector):
        return [number(value, "the slope of an `ode` whose start is one number")]
    if isinstance(value, Fault) or (isinstance(value, Vector) and len(value) == len(start)):
        return numbers(value, "ode")
    wanted = counted(len(start), "slope")
    message = f"the function of this `ode` must give a vector of {wanted}, not {describe(value)}"
    raise Faulty(message, "give one for each element of the start")


def _closed(inputs: list[Node], slopes: list[Scalar]) -> tuple[System, list[Scalar]]:
    """The slopes as a `System`, and the values of its parameters.

    Each part of the slopes that depends on neither the time nor the state becomes a parameter.
    """

    def is_opened(node: Node) -> bool:
        return node.op is TABLE or isinstance(node, Distribution)

    nodes = walk(slopes, lambda node: node.serial >= inputs[0].serial or is_opened(node))
    changing = set(users_of(set(inputs).__contains__, nodes))
    inner = walk(slopes, lambda node: node in changing or is_opened(node))
    active: dict[Node, Scalar] = {}
    constants: dict[Node, Scalar] = {}
    known: dict[Scalar, Scalar] = {node: node for node in inputs}

    def parameter(x: Scalar) -> Node:
        (active if isinstance(x, Node) else constants)[node := Node(INPUT)] = x
        return node

    def inside(x: Scalar, takes_data: bool = True) -> Scalar:
        if not isinstance(x, Node):
            return parameter(x) if takes_data and 0 < abs(x) < ops.INF and abs(x) != 1 else x
        if x not in known:
            known[x] = reshaped(list(map(parameter, flattened(x, x.shape))), x.shape)
        return known[x]

    for node in inner:
        if node not in known:
            args = tuple([inside(arg, node.op in _TAKE_DATA) for arg in node.args])
            known[node] = copied(node, args)
    closed, parameters = list(map(inside, slopes)), active | constants
    return system_of([*inputs, *parameters], closed, len(active)), list(parameters.values())


def copied(node: Node, args: tuple[Scalar, ...]) -> Scalar:
    """The node on new arguments. `with_args` would lower a matrix function or a `log-prob`."""
    if isinstance(node, MatrixFunction):
        return MatrixFunction(node.op, args, node.shape)
    return rebuilt(node, args)
