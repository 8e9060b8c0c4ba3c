"""One run of the reference evaluator, in Python's values and under the graph's names."""

import math
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.excluded import Excluded
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.graph.atoms import options_of
from foppl.compiler.graph.cells import Missing
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Fault, Map, Value, Vector
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import Array
from foppl.compiler.ir.nodes import Scalar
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

    def __init__(self, graph: Graph, twin: Graph | None = None) -> None:
        """`twin` is the same graph, compiled from the program that the evaluator runs."""
        pairs = zip(graph.latents, (twin or graph).latents, strict=True)
        self._vertices = {_vertex_key(vertex, vertex.distribution): own for own, vertex in pairs}
        self._excluded = {
            _vertex_key(vertex, option)
            for vertex in (twin or graph).nodes
            if vertex.kind == "observe"
            for option in options_of(vertex.link)
            if isinstance(option.family, Excluded)
        }

    def vertex(self, address: "Address", distribution: Distribution) -> Vertex:
        return self._vertices[_address_key(address, distribution)]

    def is_excluded(self, address: "Address", distribution: Distribution) -> bool:
        """Whether it is a density at a value that a discrete alternative can give."""
        return bool(self._excluded) and _address_key(address, distribution) in self._excluded


def vertex_place(vertex: Vertex) -> Hashable:
    spans = (*(context.span for context in vertex.site.context.nesting()), vertex.site.span)
    return spans, vertex.index


def address_place(address: "Address") -> Hashable:
    spans = tuple(step.span for step in address if not isinstance(step, int))
    return spans, tuple(step for step in address if isinstance(step, int))


def _vertex_key(vertex: Vertex, distribution: Distribution) -> Hashable:
    return vertex_place(vertex), distribution.family.name, distribution.size


def _address_key(address: "Address", distribution: Distribution) -> Hashable:
    return address_place(address), distribution.family.name, distribution.size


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
