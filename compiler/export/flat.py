"""The graph as one flat `let`, which compiles to the same graph up to the names of its vertices."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from foppl.compiler.distributions import Distribution, Family
from foppl.compiler.distributions.ordered import Ordered
from foppl.compiler.distributions.zero_weight import ZeroWeight
from foppl.compiler.export.blocks import Block, arrange, moves_of
from foppl.compiler.export.layout import MAX_INDENT
from foppl.compiler.export.notation import Notation, Term
from foppl.compiler.export.slopes import as_function
from foppl.compiler.frontend.defdist import CompiledFamily
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node
from foppl.compiler.ir.odes import System, SystemOp
from foppl.grammar.errors import Source
from foppl.grammar.limits import room_to_work
from foppl.grammar.reader import as_symbol

# What an arm that is not taken exports. Unlike nil, it changes nothing where it is not chosen.
_UNTAKEN = "##NaN"


def as_program(graph: Graph) -> str:
    return _program(graph.symbolic)


def _program(graph: Graph) -> str:
    with room_to_work():
        writer = _Writer(graph, [])
        main = writer.expression(0)
        families = _definitions(graph, writer.notation, writer.functions, set())
        return "\n\n".join([*families, *writer.functions, main])


def foppl_source(graph: Graph) -> Source:
    """The graph's own program, or its flat one if it came from Python or from JSON."""
    source = graph.result_span.source
    return source if source.is_foppl else Source(f"{source.name}, as FOPPL", _program(graph))


def family_definitions(graph: Graph) -> list[str]:
    """The `defdist` of each family of the program's own, and any `defn` that they or ODEs need."""
    functions: list[str] = []
    with room_to_work():
        return [*_definitions(graph, graph.notation, functions, set()), *functions]


def _definitions(
    graph: Graph, notation: Notation, functions: list[str], written: set[Family | System]
) -> Iterator[str]:
    for term in notation.operands:
        if isinstance(term, Node) and type(op := term.op) is SystemOp and op.system not in written:
            written.add(op.system)
            parameters, slopes = as_function(op.system, graph.result_span)
            writer = _Writer(slopes, functions)
            yield from _definitions(slopes, writer.notation, functions, written)
            yield f"(defn {op.system.name} {parameters}\n  {writer.expression(2, slopes.nodes)})"
    used = (term.family for term in notation.operands if isinstance(term, Distribution))
    for family in dict.fromkeys(used):
        while isinstance(family, Ordered | ZeroWeight):
            family = family.base
        if isinstance(family, CompiledFamily) and family not in written:
            written.add(family)
            lines = [f"(defdist {family.name} [{' '.join(family.parameters)}] {family.variable}"]
            for key, formula in family.formulas.items():
                writer = _Writer(formula.graph, functions)
                lines.append(f"  {key} {writer.expression(len(key) + 3, formula.inputs)}")
                yield from _definitions(formula.graph, writer.notation, functions, written)
            yield "\n".join(lines) + ")"


def _symbols(vertices: Sequence[Vertex]) -> dict[Vertex, str]:
    """`z[3]` is no name in a program, so it becomes `z_3`."""
    owners: dict[str, Vertex] = {}
    suffixes: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(2))
    for vertex in vertices:
        name = wanted = as_symbol("_".join(map(str, (vertex.site.name, *vertex.index))))
        while name in owners:
            name = f"{wanted}_{next(suffixes[wanted])}"
        owners[name] = vertex
    return {vertex: name for name, vertex in owners.items()}


def _new_line(indent: int) -> str:
    return "\n" + " " * min(indent, MAX_INDENT)


class _Writer:
    def __init__(self, graph: Graph, functions: list[str]) -> None:
        route = list(moves_of(graph.nodes))
        shown = [test for move in route for test in move.tests]
        shown += [part for v in graph.nodes for part in (v.link, v.value) if part is not None]
        self.notation = Notation(graph, shown, _symbols(graph.nodes))
        self.whole = arrange(self.notation, route, graph.value)
        self.functions = functions

    def expression(self, indent: int, bound: Sequence[Vertex] = ()) -> str:
        """The vertices in `bound` have their values already."""
        entries = [entry for entry in self.whole.entries if entry not in bound]
        return self.let(Block(entries=entries), self.notation.result, indent)

    def names(self, terms: Iterable[Term]) -> list[str]:
        return [self.notation.names[term] for term in terms]

    def let(self, block: Block, body: str, indent: int) -> str:
        if not block.entries:
            return body
        bindings = [" ".join(self.binding(entry, indent + 6)) for entry in block.entries]
        return f"(let [{_new_line(indent + 6).join(bindings)}]{_new_line(indent + 2)}{body})"

    def binding(self, entry: Term | Block, indent: int) -> tuple[str, str]:
        if isinstance(entry, Block):
            return self.arm(entry, indent)
        name = self.notation.names[entry]
        if not isinstance(entry, Vertex):
            return name, self.notation.definitions[name]
        parts = [self.notation.text(x) for x in (entry.link, entry.value) if x is not None]
        return name, f"({entry.kind} {' '.join(parts)})"

    def arm(self, block: Block, indent: int) -> tuple[str, str]:
        exports = self.names(block.exports)
        target = f"[{' '.join(exports)}]" if len(exports) > 1 else exports[0] if exports else "_"
        value = target if exports else "nil"
        gap = " "
        if block.is_function:
            then = self.function(block, value)
        elif len(block.entries) == 1 and isinstance(block.entries[0], Vertex):
            target, then = self.binding(block.entries[0], indent)
        else:
            gap, then = _new_line(indent + 2), self.let(block, value, indent + 2)
        otherwise = gap + _UNTAKEN if exports else ""
        return target, f"(if {self.notation.text(block.test)}{gap}{then}{otherwise})"

    def function(self, block: Block, value: str) -> str:
        """Define the arm as a function, and give its call."""
        body = self.let(block, value, 2)
        name, parameters = f"arm{len(self.functions) + 1}", self.names(block.parameters)
        self.functions.append(f"(defn {name} [{' '.join(parameters)}]\n  {body})")
        return f"({' '.join([name, *parameters])})"
