"""How a graph's density depends on its continuous latents."""

from functools import cached_property

from foppl.compiler.families import Distribution
from foppl.compiler.graph import Graph
from foppl.compiler.symbolic import operations as ops
from foppl.compiler.symbolic.arrays import PICK
from foppl.compiler.symbolic.nodes import Node, Scalar, walk
from foppl.compiler.symbolic.ranges import range_of
from foppl.compiler.vertex import Vertex


def is_continuous(vertex: Vertex) -> bool:
    return vertex.kind == "sample" and not vertex.distribution.family.discrete


def _deciding(node: Node) -> tuple[Scalar, ...]:
    """The arguments that the node is a step function of."""
    if node.op is ops.IF:
        return node.args[:1]
    return node.args[1:] if node.op is PICK else node.args if node.op.jumps else ()


def _passing(node: Node) -> tuple[Scalar, ...]:
    """The arguments whose small changes reach the node's value."""
    if node.op is ops.IF:
        return node.args[1:]
    if node.op is PICK:
        return node.args[:1]
    return () if node.op.jumps and node.op not in (ops.modulo, ops.remainder) else node.args


def distributions_of(vertex: Vertex) -> list[Distribution]:
    """The vertex's distribution, or the several that a random family is chosen from."""
    if isinstance(vertex.link, Distribution):
        return [vertex.link]
    if vertex.kind == "factor":
        return []
    shell = walk([vertex.link], lambda node: node.op is PICK or bool(node.shape))
    return [arg for node in shell for arg in node.args if isinstance(arg, Distribution)]


class Smoothness:
    def __init__(self, graph: Graph) -> None:
        self.vertices = graph.nodes

    @cached_property
    def _marks(self) -> tuple[set[Scalar], set[Scalar]]:
        """The nodes that vary continuously, and those that jump as a continuous latent moves."""
        varying: set[Scalar] = set()
        jumping: set[Scalar] = set()
        parts = [x for vertex in self.vertices for x in vertex.expressions()]
        for node in walk([*self.vertices, *parts]):
            if isinstance(node, Vertex):
                if is_continuous(node):
                    varying.add(node)
                continue
            if not varying.isdisjoint(_passing(node)):
                varying.add(node)
            if not (varying.isdisjoint(_deciding(node)) and jumping.isdisjoint(node.args)):
                jumping.add(node)
        return varying, jumping

    def varies(self, x: Scalar | None) -> bool:
        return x in self._marks[0]

    def first_jump(self) -> Vertex | None:
        """A vertex whose density jumps as the continuous latents move."""
        return next(filter(self._jumps, self.vertices), None)

    def _jumps(self, vertex: Vertex) -> bool:
        varying, jumping = self._marks
        if not jumping.isdisjoint(vertex.dependencies()) or vertex.guard in varying:
            return True
        if vertex.value is None:
            return False
        for distribution in distributions_of(vertex):
            family = distribution.family
            if not family.has_fixed_support and not varying.isdisjoint(
                family.bounds(*distribution.args)
            ):
                return True
            if vertex.value in varying and not range_of(vertex.value).within(
                distribution.sure_support()
            ):
                return True
        return False

    def pins(self, vertex: Vertex) -> bool:
        """Whether the vertex observes a `dirac` of a continuous expression."""
        points = [d.args[0] for d in distributions_of(vertex) if d.family.name == "dirac"]
        return bool(points) and any(map(self.varies, (*points, vertex.value)))
