"""Which vertex of the graph each `sample` and `observe` of the evaluator is."""

from collections.abc import Hashable
from dataclasses import replace

from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.zero_weight import ZeroWeight
from foppl.compiler.frontend.unroll import unroll
from foppl.compiler.graph.atoms import has_zero_weight, options_of
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex import Vertex
from foppl.grammar import core
from foppl.runtime.reference.evaluator import Address


class Addresses:
    """The vertex that each of the evaluator's `sample`s and `observe`s is."""

    def __init__(self, graph: Graph, program: core.Program) -> None:
        """The evaluator runs `program`: the graph's own, or else its flat one."""
        twins = graph.nodes if graph.result_span.source.is_foppl else _vertices_of(program)
        self._latents: dict[Hashable, Vertex] = {}
        self._evidence: dict[Hashable, Vertex] = {}
        self._excluded: set[Hashable] = set()
        for vertex, twin in zip(graph.nodes, twins, strict=True):
            if vertex.kind == "sample":
                self._latents[_vertex_key(twin, twin.distribution)] = vertex
            else:
                self._evidence.setdefault(_vertex_place(twin), vertex)
            if has_zero_weight(vertex):
                options = (x for x in options_of(vertex.link) if isinstance(x.family, ZeroWeight))
                self._excluded.update(_vertex_key(twin, option) for option in options)

    def vertex(self, address: Address, distribution: Distribution) -> Vertex:
        return self._latents[_address_key(address, distribution)]

    def evidence(self, address: Address) -> Vertex | None:
        return self._evidence.get(_address_place(address))

    def has_zero_weight(self, address: Address, distribution: Distribution) -> bool:
        """Whether it is a density at a value that a discrete alternative can give."""
        return bool(self._excluded) and _address_key(address, distribution) in self._excluded


def _vertices_of(flat: core.Program) -> list[Vertex]:
    """Its result is dropped, since `condition` or `do` may have made that a constant fault."""
    statements = [*flat.statements, ("_", flat.result)]
    nil = core.Constant(None, flat.result.span)
    return unroll(replace(flat, statements=statements, result=nil), {}).nodes


def _vertex_place(vertex: Vertex) -> Hashable:
    spans = (*(context.span for context in vertex.site.context.nesting()), vertex.site.span)
    return spans, vertex.index


def _address_place(address: Address) -> Hashable:
    spans = tuple(step.span for step in address if not isinstance(step, int))
    return spans, tuple(step for step in address if isinstance(step, int))


def _vertex_key(vertex: Vertex, distribution: Distribution) -> Hashable:
    return _vertex_place(vertex), distribution.family.name, distribution.size


def _address_key(address: Address, distribution: Distribution) -> Hashable:
    return _address_place(address), distribution.family.name, distribution.size
