"""A graph with a vertex for each row of its arrays, where there is no program to unroll again.

That is for a Python function, which may give another model if it is run twice. Its only scans are
running totals.
"""

from itertools import accumulate, groupby
from operator import attrgetter

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.substitution import Substitution
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import (
    Read,
    Series,
    VertexArray,
    is_row_leaf,
    replaced,
    row_of,
    with_rows,
)
from foppl.compiler.ir.columns import users_of
from foppl.compiler.ir.nodes import Node, Scalar, total, walk
from foppl.compiler.ir.scans import SUM


def expanded(graph: Graph) -> Graph:
    return _Expansion().of(graph)


class _Expansion(Substitution):
    def __init__(self) -> None:
        super().__init__()
        self._values: dict[Series, list[Scalar]] = {}

    def of(self, graph: Graph) -> Graph:
        nodes: list[Vertex] = []
        for _, run in groupby(graph.nodes, attrgetter("site")):
            rows = list(run)
            if VertexArray in map(type, rows):  # which may be parts, among single rows
                rows = sorted(with_rows(rows), key=attrgetter("index"))
            nodes += map(self._vertex, rows)
        return self.graph(graph, nodes, graph.value, graph.variables)

    def _vertex(self, old: Vertex) -> Vertex:
        link, value = self.scalar(old.link), old.value and self.scalar(old.value)
        guard = old.guard and self.scalar(old.guard)
        assert guard is None or isinstance(guard, Node)
        new = self.known[old] = Vertex(old.kind, link, value, guard, old.site, old.index, old.arm)
        return new

    def scalar(self, x: Scalar) -> Scalar:
        for node in walk([x], lambda node: node not in self.known):
            if type(node) is Read:
                values = self._values_of(node.source)
                self.known[node] = total(values) if node.index == SUM else values[int(node.index)]
        return super().scalar(x)

    def _values_of(self, series: Series) -> list[Scalar]:
        if series not in self._values:
            x = series.value if series.term is None else series.term
            nodes = users_of(is_row_leaf, walk([x]))
            values = [self.scalar(_in_row(x, nodes, row)) for row in range(series.rows)]
            self._values[series] = values if series.term is None else list(accumulate(values))
        return self._values[series]


def _in_row(x: Scalar, nodes: list[Node], row: int) -> Scalar:
    return replaced(nodes, lambda leaf: row_of(leaf, row)).get(x, x)  # type: ignore[no-any-return]
