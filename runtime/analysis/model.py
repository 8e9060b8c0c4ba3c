"""A graph with the analyses that a fit needs, each made once."""

from functools import cached_property

from foppl.compiler.graph import Graph
from foppl.compiler.symbolic.nodes import walk
from foppl.compiler.vertex import Vertex
from foppl.runtime.analysis.diracs import Solutions, boundedness, solve
from foppl.runtime.analysis.smoothness import Smoothness
from foppl.runtime.analysis.vertices import is_continuous


class Model:
    def __init__(self, graph: Graph, solve_diracs: bool = True) -> None:
        self.graph = graph
        self.nodes = walk([*graph.nodes, *(x for v in graph.nodes for x in v.expressions())])
        self._solves = solve_diracs

    @cached_property
    def smoothness(self) -> Smoothness:
        return Smoothness(self.nodes)

    @cached_property
    def pinning(self) -> list[Vertex]:
        """The observations of a `dirac` of a continuous expression."""
        if not any(node.op.name == "dirac" for node in self.nodes):
            return []
        return list(filter(self.smoothness.pins, self.graph.nodes))

    @cached_property
    def solutions(self) -> Solutions:
        return solve(self.pinning if self._solves else ())

    @cached_property
    def latents(self) -> list[Vertex]:
        """Those that are left to infer."""
        return [vertex for vertex in self.graph.latents if vertex not in self.solutions.values]

    def jumps(self, vertex: Vertex) -> bool:
        if vertex in self.solutions.values:
            return bool(boundedness(vertex) and any(map(is_continuous, self.latents)))
        return vertex not in self.solutions.slopes and self.smoothness.jumps(vertex)

    @cached_property
    def first_jump(self) -> Vertex | None:
        """A vertex whose density jumps as the continuous latents move."""
        return next(filter(self.jumps, self.graph.nodes), None)
