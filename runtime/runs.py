"""One run of the reference evaluator, in Python's values and under the graph's names."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.excluded import Excluded
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.frontend.unroll import unroll
from foppl.compiler.graph.atoms import is_excluded, options_of
from foppl.compiler.graph.cells import Missing
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Fault, Map, Value, Vector
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import Array
from foppl.compiler.ir.nodes import Scalar
from foppl.grammar import core
from foppl.grammar.forms import Keyword

if TYPE_CHECKING:
    from foppl.runtime.evaluator import Address


def draw_value(distribution: Distribution, noise: Noise) -> Value:
    return as_value(distribution.draw(noise), distribution)


def as_value(x: Scalar, distribution: Distribution) -> Value:
    if isinstance(x, Array):
        return _vector(x)
    return bool(x) if distribution.family.boolean and x in (0, 1) else x


def _vector(array: Array) -> Vector:
    return Vector([_vector(item) if isinstance(item, Array) else item for item in array.args])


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
            if is_excluded(vertex):
                options = (x for x in options_of(vertex.link) if isinstance(x.family, Excluded))
                self._excluded.update(_vertex_key(twin, option) for option in options)

    def vertex(self, address: "Address", distribution: Distribution) -> Vertex:
        return self._latents[_address_key(address, distribution)]

    def evidence(self, address: "Address") -> Vertex | None:
        return self._evidence.get(_address_place(address))

    def is_excluded(self, address: "Address", distribution: Distribution) -> bool:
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


def _address_place(address: "Address") -> Hashable:
    spans = tuple(step.span for step in address if not isinstance(step, int))
    return spans, tuple(step for step in address if isinstance(step, int))


def _vertex_key(vertex: Vertex, distribution: Distribution) -> Hashable:
    return _vertex_place(vertex), distribution.family.name, distribution.size


def _address_key(address: "Address", distribution: Distribution) -> Hashable:
    return _address_place(address), distribution.family.name, distribution.size


def to_python(value: Value | Hashable) -> Any:
    """Lists, dicts and numbers. A keyword is its name, and a fault is NaN."""
    match value:
        case Vector():
            return [to_python(item) for item in value]
        case Map():
            return {to_python(key): to_python(item) for key, item in value.to_dict().items()}
        case tuple():
            return tuple(map(to_python, value))
        case Keyword(name):
            return name
        case Missing():
            return None
        case str():
            return str(value)
        case Fault():
            return math.nan
        case float():
            return int(value) if value.is_integer() and abs(value) < 2**53 else float(value)
        case Distribution():
            return f"<{value.family.name} distribution>"
    return value
