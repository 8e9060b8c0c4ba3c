"""The book's graph, with a vertex for every row, as a view of one whose sites have axes."""

from collections.abc import Callable
from functools import cached_property

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.labels import Axes
from foppl.compiler.graph.results import Row
from foppl.compiler.graph.values import Value
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray, count_of_vertices
from foppl.grammar import limits

_LAZY = ("nodes", "value", "variables", "variable_labels")


class UnrolledView(Graph):
    """The program is unrolled when its vertices are first asked for. The two graphs share no
    node, but their latents and results have the same names, in the same order.
    """

    def __init__(
        self,
        rolled: Graph,
        unroll: Callable[[], Graph],
        roll_evidence: Callable[[], Graph | None] = lambda: None,
    ) -> None:
        """`roll_evidence` gives None where that would be the unrolled graph."""
        lazy = {*_LAZY, *vars(Graph)}
        vars(self).update({name: x for name, x in vars(rolled).items() if name not in lazy})
        self._rolled, self._unroll, self._roll_evidence = rolled, unroll, roll_evidence

    @property
    def rolled(self) -> Graph:
        return self._rolled

    @cached_property
    def rolled_evidence(self) -> Graph:
        if not (VertexArray in map(type, self._rolled.latents) or self._rolled.has_reads):
            return self._rolled
        with limits.room_to_work():
            return self._roll_evidence() or self

    @cached_property
    def _unrolled(self) -> Graph:
        self.check_size()
        with limits.room_to_work():
            return self._unroll()

    def check_size(self) -> None:
        nodes = self._rolled.nodes
        if count_of_vertices(nodes) > limits.LISTED.maximum:
            longest = max(nodes, key=lambda vertex: count_of_vertices([vertex]))
            limits.LISTED.check(count_of_vertices(nodes), longest.site.span)

    @cached_property
    def nodes(self) -> list[Vertex]:  # type: ignore[override]
        return self._unrolled.nodes

    @cached_property
    def value(self) -> Value:  # type: ignore[override]
        return self._unrolled.value

    @cached_property
    def variables(self) -> list[Row]:  # type: ignore[override]
        return self._unrolled.variables

    @cached_property
    def variable_labels(self) -> dict[str, Axes]:  # type: ignore[override]
        return self._unrolled.variable_labels
