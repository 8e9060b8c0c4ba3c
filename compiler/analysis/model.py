"""A graph with the analyses that a fit needs, each made once."""

from collections.abc import Set
from enum import Enum, auto
from functools import cached_property

from foppl.compiler.analysis.diracs import Solutions, boundedness, solve
from foppl.compiler.analysis.smoothness import Smoothness
from foppl.compiler.analysis.stacking import stacked
from foppl.compiler.analysis.vertices import is_continuous, may_fault
from foppl.compiler.distributions import DIRAC
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray, with_examples
from foppl.compiler.ir.nodes import walk


class Arrays(Enum):
    """Which vertices may be arrays. Only a density that is summed over its rows can have any."""

    NONE = auto()
    EVIDENCE = auto()
    ALL = auto()  # so the finite ones must be summed out


class Model:
    """`graph` is the form of the `source` that it works on. `vertices` leaves out the `arrays`."""

    def __init__(self, graph: Graph, solve_diracs: bool = True, arrays: Arrays = Arrays.NONE):
        self.source, self._solves = graph, solve_diracs
        self.graph = graph.rolled if arrays is Arrays.ALL else graph
        if arrays is Arrays.EVIDENCE:
            self.graph = graph.rolled_evidence
        vertices = self.graph.nodes if arrays is Arrays.NONE else stacked(self.graph.nodes)
        self.arrays = [vertex for vertex in vertices if isinstance(vertex, VertexArray)]
        self.vertices = [vertex for vertex in vertices if type(vertex) is Vertex]
        self.barren: Set[Vertex] = frozenset()
        self._collect_nodes()

    def _collect_nodes(self) -> None:
        self.vertices = [v for v in self.vertices if v not in self.barren or may_fault(v)]
        self.arrays = [v for v in self.arrays if v not in self.barren or may_fault(v)]
        self.latent_arrays = [array for array in self.arrays if array.kind == "sample"]
        self.summed_arrays = [array for array in self.latent_arrays if not is_continuous(array)]
        # For an analysis, an array's examples stand for all its rows.
        self.analysed = [*self.vertices, *with_examples(self.arrays)]
        self.nodes = walk([*self.analysed, *(x for v in self.analysed for x in v.expressions())])

    def unrolled(self) -> "Model":
        is_whole = self.graph is self.source and not (self.arrays or self.barren)
        return self if is_whole else Model(self.source, self._solves)

    def without_latent_arrays(self) -> "Model":
        has_arrays = VertexArray in map(type, self.graph.latents)
        return Model(self.source, self._solves, Arrays.EVIDENCE) if has_arrays else self

    def without(self, barren: Set[Vertex]) -> "Model":
        """Of these latents, only the validity of their parameters is left in the density."""
        if not barren:
            return self
        model = Model.__new__(Model)
        model.source, model.graph, model._solves = self.source, self.graph, self._solves
        model.vertices, model.arrays, model.barren = self.vertices, self.arrays, barren
        model._collect_nodes()
        return model

    @cached_property
    def smoothness(self) -> Smoothness:
        return Smoothness(self.nodes)

    @cached_property
    def pinning(self) -> list[Vertex]:
        """The observations of a `dirac` of a continuous expression."""
        if not any(node.op is DIRAC.op for node in self.nodes):
            return []
        return list(filter(self.smoothness.pins, self.vertices))

    @cached_property
    def solutions(self) -> Solutions:
        return solve(self.pinning if self._solves else ())

    @cached_property
    def latents(self) -> list[Vertex]:
        """Those that are left to infer, with the continuous arrays."""
        solved = self.solutions.values
        left = (v for v in self.graph.latents if v not in solved and v not in self.barren)
        summed = {vertex for array in self.summed_arrays for vertex in (array, *array.start)}
        return [vertex for vertex in left if vertex not in summed]

    def jumps(self, vertex: Vertex) -> bool:
        if vertex in self.solutions.values:
            return bool(boundedness(vertex) and any(map(is_continuous, self.latents)))
        return vertex not in self.solutions.slopes and self.smoothness.jumps(vertex)

    @cached_property
    def first_jump(self) -> Vertex | None:
        """A vertex whose density jumps as the continuous latents move."""
        return next(filter(self.jumps, self.analysed), None)
