"""The symbolic graph of a Python model, from a second call in which `observe` gives its vertex."""

from collections.abc import Callable, Hashable, Set
from functools import partial
from itertools import pairwise
from typing import Any

from foppl.compiler.frontend import symbolic
from foppl.compiler.frontend.assigning import Assignment, rewritten
from foppl.compiler.frontend.builder import Form
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Value
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.ir.tabulated import Cells
from foppl.grammar.errors import Span
from foppl.python.expressions import lifted
from foppl.python.recording import RECORDER, Recorder


class _SymbolicRecorder(symbolic.SymbolicBuilder, Recorder):
    """The `observe`s of the `numeric` sites give numbers, which Python may branch on.

    Nothing shows what it does with them, so they are parents of all that comes later.
    """

    def __init__(self, numeric: Set[str]) -> None:
        super().__init__({})
        self.numeric = numeric
        self._starts: list[int] = []  # of each statement, among the vertices

    def step_to(self, kind: type[Form], name: str) -> Form:
        self._starts.append(len(self.vertices))
        return super().step_to(kind, name)

    def _observe_one(self, form: Form, link: Value, value: Value, observed: str | None) -> Value:
        if form.holder.name in self.numeric:
            return Recorder._observe_one(self, form, link, value, observed)
        return super()._observe_one(form, link, value, observed)

    def twin(self, result: Value, span: Span) -> Graph:
        twin = super().twin(result, span)
        given: tuple[Vertex, ...] = ()
        for start, stop in pairwise([*self._starts, len(self.vertices)]):
            statement = self.vertices[start:stop]
            for vertex in statement:
                vertex.observed_tests = given
            given += tuple(
                v for v in statement if v.kind == "observe" and v.site.name in self.numeric
            )
        twin.structural = {vertex.name for vertex in given}
        return twin


class Rerun:
    """A `Graph.find_symbolic`. The function may not pickle, so what it gives is pickled instead."""

    def __init__(self, call: Callable[[], Any], graph: Graph) -> None:
        self.call, self._graph = call, graph

    def __call__(self, graph: Graph) -> Graph:
        twin = self._twin(graph, numeric=set())
        sites = {vertex.site.name for vertex in graph.nodes if vertex.kind == "observe"}
        if twin is None and self._twin(graph, sites):
            numeric = {site for site in sites if not self._twin(graph, sites - {site})}
            twin = self._twin(graph, numeric)
        return symbolic.from_twin(twin, graph) if twin else symbolic.without_arcs(graph)

    def _twin(self, graph: Graph, numeric: Set[str]) -> Graph | None:
        recorder = _SymbolicRecorder(numeric)
        token = RECORDER.set(recorder)
        try:
            twin = recorder.twin(lifted(self.call(), "the result"), graph.result_span)
            folded = rewritten(twin, Assignment({}, intervenes=False))
        except Exception:  # the function needs a Python number, as for an `if`
            return None
        finally:
            RECORDER.reset(token)
        # It may also read something that has changed since the first call.
        numbers: dict[Hashable, int] = {}
        return twin if _forms(folded, numbers) == _forms(graph, numbers) else None

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (symbolic.from_twin, self._graph.symbolic)


def _forms(graph: Graph, numbers: dict[Hashable, int]) -> list[Any]:
    """Numbers for the graph's expressions, which are equal for those that are written alike."""
    known: dict[Any, int] = {}

    def number_of(x: Scalar) -> int:
        return known[x] if isinstance(x, Node) else numbers.setdefault(repr(float(x)), len(numbers))

    for node in graph.expression_nodes():
        form: Hashable = node.op.name, node.shape, *map(number_of, node.args)
        if isinstance(node, Vertex | Cells):
            form = node.name if isinstance(node, Vertex) else node.entries.tobytes()
        known[node] = numbers.setdefault(form, len(numbers))
    parts = [[vertex, *vertex.expressions()] for vertex in graph.nodes]
    parts.append([row.value for row in graph.rows])
    return [list(map(number_of, own)) for own in parts]
