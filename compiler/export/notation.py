"""A graph's expressions as FOPPL text, in which what is shared is written once, under a name."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from foppl.compiler.distributions import Distribution
from foppl.compiler.frontend.builtins.distributions.constructors import format_call
from foppl.compiler.graph.cells import Missing
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import result_nodes
from foppl.compiler.graph.structures import structures
from foppl.compiler.graph.values import (
    Choice,
    Fault,
    Map,
    PointMass,
    Structure,
    Value,
    Vector,
    from_key,
)
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.arrays import COMPONENTS, PICK, TABLE, is_constant, table
from foppl.compiler.ir.nodes import Node, Op, Scalar, walk
from foppl.compiler.ir.odes import SystemOp
from foppl.compiler.ir.tabulated import TABULATED, Cells
from foppl.grammar.errors import Source, Span
from foppl.grammar.reader import as_symbol, write_atom

Term: TypeAlias = Node | Structure

_MAX_DEPTH = 24  # a deeper expression is cut by a definition, so that the text can be read back
_SHORT_VECTOR = 4


def format_constant(value: Value) -> str:
    if isinstance(value, Vector):
        return f"[{' '.join([format_constant(item) for item in value])}]"
    # The digits of a far tail have lost what its logs still hold.
    if isinstance(value, ops.Rounded) and abs(value.log) < ops.INF:
        if abs(value.log) > 700:
            return f"(exp {write_atom(value.log)})"
        return f"(sigmoid {write_atom(float(f'{value.log - value.log1m:.15g}'))})"
    if isinstance(value, Missing):
        return "nil"
    assert not isinstance(value, Node | Map | Choice)
    return write_atom(ops.NAN if isinstance(value, Fault) else value)


def _connective(node: Node) -> str | None:
    """`and` or `or`, for a guard's conjunction and for an `if` that may give its own test."""
    if node.op is ops.GUARD or (node.op is ops.IF and node.args[0] is node.args[2]):
        return "and"
    return "or" if node.op is ops.IF and node.args[0] is node.args[1] else None


def _operands(node: Node) -> Sequence[Scalar]:
    """The arguments that the text has."""
    match _connective(node):
        case "and":
            return node.args[:2]
        case "or":
            return node.args[::2]
    return node.args


def call_of(node: Node) -> tuple[str, Sequence[Scalar]]:
    """The function and the arguments that its text has."""
    if isinstance(node, Distribution):
        node = node.family.written(node.args, _as_node, float)  # type: ignore[assignment]
    args = _operands(node)
    if node.op is ops.DOT:
        args = table(args[: len(args) // 2]), table(args[len(args) // 2 :])
    return _connective(node) or node.op.name, [table(args)] if node.op is ops.log_sum_exp else args


def _as_node(name: str, args: Sequence[Scalar]) -> Scalar:
    return Node(Op(name), tuple(args))


def text_of(x: Scalar, names: Mapping[Any, str]) -> str:
    """One expression, with a `let` for its shared parts. `names` has those of its leaves."""
    notation = Notation(Graph([], x, Span(Source("", ""), 0, 0), []), [], names)
    bindings = " ".join(f"{name} {text}" for name, text in notation.definitions.items())
    return f"(let [{bindings}] {notation.result})" if bindings else notation.result


def _splices(part: Scalar, is_last: bool) -> bool:
    """Whether an `and` or an `or` inside its like can lose its brackets. A constant at its end
    would hide what follows, and so drop arcs when the text is read back.
    """
    while not is_last and isinstance(part, Node) and _connective(part):
        part = _operands(part)[-1]
    return isinstance(part, Node)


def _format_node(node: Node, args: Sequence[str]) -> str:
    op = node.op
    if op is COMPONENTS or op is TABULATED:
        return args[0]
    if isinstance(node, Cells):
        order = max(node.entries.shape)
        rows = np.broadcast_to(node.entries, (order, order)).tolist()
        return format_constant(Vector(list(map(Vector, rows))))
    if op is ops.IF and isinstance(node.args[0], Cells):
        return f"(where {' '.join(args)})"
    if op is TABLE:
        return f"[{' '.join(args)}]"
    if isinstance(op, SystemOp):
        return f"(ode {op.system.name} {' '.join(args)})"
    if op is ops.DOT:
        half = len(args) // 2
        return f"(dot [{' '.join(args[:half])}] [{' '.join(args[half:])}])"
    if op is ops.log_sum_exp:
        return f"(log-sum-exp [{' '.join(args)}])"
    if name := _connective(node):
        opening = f"({name} "
        spliced = (
            text[len(opening) : -1] if text.startswith(opening) and _splices(part, last) else text
            for text, part, last in zip(args, _operands(node), (False, True), strict=True)
        )
        return f"{opening}{' '.join(spliced)})"
    return f"({op.name} {' '.join(args)})"


def _format(term: Term, args: Sequence[str]) -> str:
    match term:
        case PointMass():
            return f"(dirac {args[0]})"
        case Distribution():
            return term.family.written(args, format_call, write_atom)
        case Node():
            return _format_node(term, args)
        case Map():
            keys = (format_constant(from_key(key)) for key in term.to_dict())
            return f"{{{', '.join(map('{} {}'.format, keys, args))}}}"
        case Choice():
            return f"(get [{' '.join(args[:-1])}] {args[-1]})"
    return f"[{' '.join(args)}]"


def _is_repeated_in_place(term: Term, operands: Sequence[Value]) -> bool:
    """Whether it reads better written out at each use."""
    if isinstance(term, Structure) or term.op is TABLE:
        return len(operands) <= _SHORT_VECTOR and not any(isinstance(x, Term) for x in operands)
    if term.op is PICK:
        return is_constant(term.args[1])
    if term.op is ops.NOT:
        return isinstance(term.args[0], Vertex)
    return isinstance(term, Distribution) or term.op is COMPONENTS


def _reads_as_a_name(row: str) -> bool:
    """The keys of a map, which may be any text, are part of the names of its rows."""
    stem = re.sub(r"\[[0-9,]+\]$", "", row)
    return as_symbol(stem) == stem


class Notation:
    """The text of the graph's result and of `shown`, which is each vertex's parts by default.

    A constant is always written in digits, so a name such as `pi` or `e` is that of a vertex.
    """

    def __init__(
        self,
        graph: Graph,
        shown: Iterable[Scalar] | None = None,
        vertex_names: Mapping[Vertex, str] | None = None,
    ) -> None:
        variables = graph.variables if shown is None else []
        if shown is None:
            shown = [part for vertex in graph.nodes for part in vertex.expressions()]
            shown += [row.value for row in variables]
        roots = [part for part in shown if isinstance(part, Node)]
        names = vertex_names or {vertex: vertex.name for vertex in graph.nodes}
        nodes = walk([*graph.nodes, *roots, *result_nodes(graph.value)])

        # Every term, each after its operands, and the nodes in the order of their making.
        self.operands: dict[Term, Sequence[Value]] = {node: _operands(node) for node in nodes}
        self.operands.update(structures(graph.value).items())
        self.names: dict[Term, str] = dict(names.items())
        self.definitions: dict[str, str] = {}
        self._texts = dict(self.names)
        taken = {*names.values(), *(vertex.site.name for vertex in graph.nodes)}
        taken.update(row.name for row in variables)
        self._variables: dict[Value, str] = {
            row.value: row.name for row in variables[::-1] if _reads_as_a_name(row.name)
        }
        self._write(self._uses([*roots, graph.value]), taken)
        self.result = self.text(graph.value)

    def _uses(self, roots: list[Value]) -> Counter[Value]:
        uses: Counter[Value] = Counter(root for root in roots if isinstance(root, Term))
        for term, operands in reversed(self.operands.items()):
            times = uses[term] if _is_repeated_in_place(term, operands) else 1
            for operand in operands:
                if isinstance(operand, Term):
                    uses[operand] += times
        return uses

    def _write(self, uses: Counter[Value], taken: set[str]) -> None:
        fresh = (name for n in itertools.count(1) if (name := f"t{n}") not in taken)
        depths: dict[Value, int] = {}
        for term, operands in self.operands.items():
            if term in self.names:
                continue
            text = _format(term, [self.text(operand) for operand in operands])
            depth = 1 + max([depths.get(operand, 0) for operand in operands], default=0)
            is_named = uses[term] > 1 or depth > _MAX_DEPTH or term in self._variables
            if is_named and not _is_repeated_in_place(term, operands):
                name = self.names[term] = self._variables.get(term) or next(fresh)
                self.definitions[name], text, depth = text, name, 0
            self._texts[term], depths[term] = text, depth

    def text(self, value: Value) -> str:
        return self._texts[value] if isinstance(value, Term) else format_constant(value)

    def plain(self, x: Scalar) -> Any:
        """A constant as JSON holds it, and anything else as text."""
        if isinstance(x, Node):
            return list(map(self.plain, x.args)) if is_constant(x) else self.text(x)
        if isinstance(x, bool):
            return x
        if abs(x) < 2**53 and x == int(x):
            return int(x)
        return float(x) if abs(x) < ops.INF else self.text(x)
