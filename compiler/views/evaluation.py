"""Evaluating expressions at a state, by the folding that the compiler does on constants."""

from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import Any

from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir import stable
from foppl.compiler.ir.arrays import (
    COMPONENTS,
    Element,
    Selection,
    elements,
    is_constant,
    pick,
    select,
    table,
)
from foppl.compiler.ir.calls import Routine, RoutineCall
from foppl.compiler.ir.columns import users_of
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.compiler.ir.operations import NAN, NOT
from foppl.compiler.ir.tabulated import CELLS
from foppl.compiler.views.states import State, as_constant, lacking, look_up

Function = Callable[..., Any]


class StraightLineCode:
    """Straight-line code for some nodes. Its `inputs` are the other nodes that those use."""

    def __init__(
        self,
        roots: Sequence[Scalar],
        nodes: Sequence[Node],
        function_of: Callable[[Node], Function],
    ) -> None:
        used = [*roots, *(arg for node in nodes for arg in node.args)]
        # By identity, since 1.0 equals true, and a constant in a far tail holds its log.
        others = {id(x): x for x in used}
        for node in nodes:
            others.pop(id(node), None)
        self.inputs = [x for x in others.values() if isinstance(x, Node)]
        self._constants = [x for x in others.values() if not isinstance(x, Node)]
        slots = {id(x): slot for slot, x in enumerate([*self._constants, *self.inputs, *nodes])}

        def getter(args: Sequence[Scalar]) -> Function:
            places = [slots[id(arg)] for arg in args]
            if len(places) > 1:
                return itemgetter(*places)
            return itemgetter(slice(places[0], places[0] + 1) if places else slice(0))

        self._steps = [(function_of(node), getter(node.args)) for node in nodes]
        self._results = getter(roots)

    def __call__(self, inputs: list[Any]) -> Any:
        values = self._constants + inputs
        for function, args in self._steps:
            values.append(function(*args(values)))
        return self._results(values)


def on_numbers(node: Node) -> Function:
    """The function that gives a node's value from its arguments' values. Vectors are tables."""
    op = node.op
    if isinstance(op, Routine):
        return lambda *args: _called(op, args)
    if isinstance(node, Selection | Element):
        return select if isinstance(node, Selection) else pick
    return op.fold if type(node) is Node and op.fold else _rebuilding(node)


def _rebuilding(node: Node) -> Function:
    return lambda *args: node.with_args(args)


def _called(routine: Routine, args: Sequence[Any]) -> Scalar:
    arrays, sizes = args[: routine.operands], map(int, args[routine.operands :])
    if not all(isinstance(array, Node) for array in arrays):
        return NAN
    assert routine.inline  # those without belong to densities, and never to a graph
    return table(routine.inline(*(elements(x, x.shape[0]) for x in arrays), *sizes))


class ScalarEvaluator:
    """The values of some expressions that have no axis."""

    def __init__(self, *roots: Scalar) -> None:
        nodes = walk(roots)
        # The compiler leaves a call, and the `not` of a faulty test, unfolded even on constants.
        varying = users_of(
            lambda node: isinstance(node, Vertex | RoutineCall) or node.op is NOT, nodes
        )
        of_cells = set(users_of(lambda node: node.op is CELLS, nodes))
        self._steps = StraightLineCode(
            roots,
            [node for node in varying if not isinstance(node, Vertex)],
            lambda node: (
                _rebuilding(node) if node in of_cells and not node.shape else on_numbers(node)
            ),
        )
        self._readers = list(map(reader, self._steps.inputs))

    def __call__(self, state: State) -> Any:
        return self._steps([read(state) for read in self._readers])


def in_stable_form(x: Scalar, nodes: Iterable[Node]) -> Scalar:
    """With these of its nodes rebuilt as a density's are, which writes out `log-prob` and `cdf`."""
    known: dict[Scalar, Scalar] = {}
    for node in nodes:
        if node.op is not COMPONENTS:
            known[node] = stable.rebuild(node, tuple(map(known.get, node.args, node.args)))
    return known.get(x, x)


def folded_calls(x: Scalar) -> Any:
    """The value of a constant expression, in which calls of linear algebra may be left to make."""
    if not isinstance(x, Node) or is_constant(x):
        return x
    return StraightLineCode([x], walk([x]), on_numbers)([])[0]


def reader(node: Node) -> Callable[[State], Any]:
    """A function that reads a vertex from a state.

    If the state lacks it, an observed vertex has its observed value, and a guarded latent is NaN.
    """
    if not isinstance(node, Vertex):
        return lambda _: node
    name, site, index, shape = node.name, node.site.name, node.index, node.value_shape
    observed = None if node.value is None else ScalarEvaluator(node.value)

    def read(state: State) -> Any:
        x = state.get(name)
        if type(x) is not float or shape:
            x = look_up(state, name, site, index)
            if x is None and shape and node.row_names()[0] in state:
                x = list(map(state.get, node.row_names()))
            if x is None and not (observed or node.guard):
                raise lacking(name)
            x = NAN if x is None else as_constant(x, shape, name)
        return observed(state)[0] if observed and x != x else x

    return read
