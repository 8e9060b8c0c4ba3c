"""A graph's expressions as FOPPL text, in which what is shared is written once, under a name."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from foppl.compiler.families import Distribution
from foppl.compiler.results import result_nodes
from foppl.compiler.symbolic import operations as ops
from foppl.compiler.symbolic.arrays import COMPONENTS, PICK, TABLE, is_constant
from foppl.compiler.symbolic.nodes import Node, Scalar
from foppl.compiler.values import Choice, Fault, Map, Value, Vector, from_key
from foppl.compiler.vertex import Vertex
from foppl.grammar.reader import write_atom

if TYPE_CHECKING:
    from foppl.compiler.graph import Graph

_DEEPEST = 24  # a deeper expression is cut by a definition, so that the text can be read back
_SHORT_TABLE = 4


def spell(node: Node, args: Sequence[str]) -> str:
    """One node, given the text of its arguments."""
    op = node.op
    if op is COMPONENTS:
        return args[0]
    if op is TABLE:
        return f"[{' '.join(args)}]"
    if op is ops.DOT:
        half = len(args) // 2
        return f"(dot [{' '.join(args[:half])}] [{' '.join(args[half:])}])"
    if op is ops.log_sum_exp:
        return f"(log-sum-exp [{' '.join(args)}])"
    if op is ops.IF and node.args[0] is node.args[2]:
        return f"(and {args[0]} {args[1]})"
    if op is ops.IF and node.args[0] is node.args[1]:
        return f"(or {args[0]} {args[2]})"
    return f"({op.name} {' '.join(args)})"


def spell_value(value: Value, text: Callable[[Scalar], str]) -> str:
    match value:
        case Vector():
            return f"[{' '.join([spell_value(item, text) for item in value])}]"
        case Map():
            parts = [part for k, v in value.to_dict().items() for part in (from_key(k), v)]
            return f"{{{' '.join([spell_value(part, text) for part in parts])}}}"
        case Choice(tag, cases):
            return f"(get {spell_value(cases, text)} {text(tag)})"
        case Node():
            return text(value)
        case Fault():
            return "##NaN"
    return write_atom(value)


def _mentioned(node: Node) -> Sequence[Scalar]:
    """The arguments as often as the text has them."""
    if isinstance(node, Vertex):
        return node.expressions()
    if node.op is ops.IF and node.args[0] in (node.args[1], node.args[2]):
        return node.args[1:]
    return node.args


def _is_repeated_in_place(node: Node) -> bool:
    """Whether it reads better written out at each use."""
    if node.op is TABLE:
        return node.shape[0] <= _SHORT_TABLE and not any(isinstance(a, Node) for a in node.args)
    if node.op is PICK:
        return is_constant(node.args[1])
    if node.op is ops.NOT:
        return isinstance(node.args[0], Vertex)
    return isinstance(node, Distribution) or node.op is COMPONENTS


class Notation:
    def __init__(self, graph: Graph) -> None:
        nodes = graph.expression_nodes()
        uses: Counter[Scalar] = Counter(result_nodes(graph.value))
        for node in reversed(nodes):
            times = uses[node] if _is_repeated_in_place(node) else 1
            for arg in _mentioned(node):
                if isinstance(arg, Node):
                    uses[arg] += times
        taken = {vertex.site.name for vertex in graph.nodes}
        names = (name for n in itertools.count(1) if (name := f"t{n}") not in taken)

        self.definitions: dict[str, str] = {}
        self._texts: dict[Node, str] = {}
        depths: dict[Scalar, int] = {}
        for node in nodes:
            if isinstance(node, Vertex):
                self._texts[node] = node.name
                continue
            text = spell(node, [self.text(arg) for arg in node.args])
            depth = 1 + max(depths.get(arg, 0) for arg in node.args)
            if (uses[node] > 1 or depth > _DEEPEST) and not _is_repeated_in_place(node):
                name = next(names)
                self.definitions[name], text, depth = text, name, 0
            self._texts[node], depths[node] = text, depth
        self.result = spell_value(graph.value, self.text)

    def text(self, x: Scalar) -> str:
        return self._texts[x] if isinstance(x, Node) else write_atom(x)

    def plain(self, x: Scalar) -> Any:
        """A constant as JSON holds it, and anything else as text."""
        if isinstance(x, Node):
            return list(map(self.plain, x.args)) if is_constant(x) else self.text(x)
        if isinstance(x, bool):
            return x
        if abs(x) < 2**53 and x == int(x):
            return int(x)
        return float(x) if abs(x) < ops.INF else self.text(x)
