"""A graph with the analyses that a fit needs, each made once."""

from collections.abc import Sequence, Set
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

from foppl.compiler.analysis.diracs import Solutions, boundedness, solve
from foppl.compiler.analysis.rerolling import rerolled
from foppl.compiler.analysis.smoothness import Smoothness
from foppl.compiler.analysis.vertices import is_continuous, may_fault
from foppl.compiler.distributions import DIRAC
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray, with_examples
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.compiler.ir.ranges import ANY_NUMBER


class Arrays(Enum):
    """Which vertices may be arrays. Only a density that is summed over its rows can have any."""

    NONE = auto()
    EVIDENCE = auto()
    ALL = auto()  # so the finite ones must be summed out


class Integral(NamedTuple):
    """Some latents, integrated out together with the observations that depend on them."""

    observations: list[Vertex]
    terms: dict[Vertex, Scalar]  # of the log density, each under one of the latents
    draws: dict[Vertex, Scalar]  # of each latent, given those that are left


class Model:
    """`graph` is the form of the `source` that it works on. `vertices` leaves out the `arrays`."""

    def __init__(self, graph: Graph, solve_diracs: bool = True, arrays: Arrays = Arrays.NONE):
        self.source, self._solves = graph, solve_diracs
        self.graph = graph.rolled if arrays is Arrays.ALL else graph
        if arrays is Arrays.EVIDENCE:
            self.graph = graph.rolled_evidence
        vertices = self.graph.nodes if arrays is Arrays.NONE else rerolled(self.graph.nodes)
        self.arrays = [vertex for vertex in vertices if isinstance(vertex, VertexArray)]
        self.vertices = [vertex for vertex in vertices if type(vertex) is Vertex]
        # Nothing uses the missing cells of a discrete array, which could not be summed out.
        self.barren: Set[Vertex] = {
            v for v in self.arrays if v.mask and v.kind == "sample" and not is_continuous(v)
        }
        self.collapsed: dict[Vertex, Scalar] = {}  # latents that are integrated out, with draws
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
        is_whole = self.graph is self.source and not (self.arrays or self.barren or self.collapsed)
        return self if is_whole else Model(self.source, self._solves)

    def without_latent_arrays(self) -> "Model":
        has_arrays = VertexArray in map(type, self.graph.latents)
        return Model(self.source, self._solves, Arrays.EVIDENCE) if has_arrays else self

    def without(self, barren: Set[Vertex]) -> "Model":
        """The model without these latents. A check of their parameters stays in the density."""
        if not barren:
            return self
        return self._with(barren=barren | self.barren)

    def with_rows_of(self, arrays: Sequence[VertexArray]) -> "Model":
        """With the vertices of some observed arrays, which have no scan, one by one."""
        rows = (array.at(row) for array in arrays for row in range(array.rows))
        others = [array for array in self.arrays if array not in arrays]
        return self._with(
            vertices=[*self.vertices, *rows], arrays=others, first_jump=self.first_jump
        )

    def with_integral(self, integral: Integral) -> "Model":
        """Its terms become factors, which jump only where the vertices that they replace did."""
        gone = {*integral.observations, *integral.draws}
        vertices = [vertex for vertex in self.vertices if vertex not in gone]
        is_sure = not any(map(may_fault, gone))
        for latent, term in integral.terms.items():
            if is_sure and isinstance(term, Node):
                term.range = ANY_NUMBER
            vertices.append(Vertex("factor", term, None, None, latent.site, latent.index))
        collapsed = self.collapsed | integral.draws
        return self._with(vertices=vertices, collapsed=collapsed, first_jump=self.first_jump)

    def _with(self, **changes: Any) -> "Model":
        """A copy with these changes, and without the cached analyses."""
        model = Model.__new__(Model)
        kept = {name: value for name, value in vars(self).items() if not hasattr(Model, name)}
        vars(model).update(kept | changes)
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
        solved = self.solutions.values | self.collapsed
        left = (v for v in self.graph.latents if v not in solved and v not in self.barren)
        summed = {vertex for array in self.summed_arrays for vertex in (array, *array.start[:1])}
        return [vertex for vertex in left if vertex not in summed]

    @property
    def summed_together(self) -> list[list[VertexArray]]:
        """The finite arrays: each chain alone, and the others with all that may share a row."""
        groups: dict[object, list[VertexArray]] = {}
        for array in self.summed_arrays:
            groups.setdefault(array.previous or array.rows, []).append(array)
        return list(groups.values())

    def jumps(self, vertex: Vertex) -> bool:
        if vertex in self.solutions.values:
            return bool(boundedness(vertex) and any(map(is_continuous, self.latents)))
        return vertex not in self.solutions.slopes and self.smoothness.jumps(vertex)

    @cached_property
    def first_jump(self) -> Vertex | None:
        """A vertex whose density jumps as the continuous latents move."""
        return next(filter(self.jumps, self.analysed), None)
