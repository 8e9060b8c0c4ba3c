"""The symbolic graph of a Python model, from a second call in which `observe` gives its vertex."""

from collections.abc import Callable, Hashable
from typing import Any

from foppl.compiler.frontend import symbolic
from foppl.compiler.frontend.assigning import Assignment, rewritten
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.ir.tabulated import Cells
from foppl.python.expressions import lifted
from foppl.python.recording import RECORDER, Recorder


class _SymbolicRecorder(symbolic.SymbolicBuilder, Recorder):
    pass


class Rerun:
    """A `Graph.find_symbolic`. A pickled one has lost its function."""

    def __init__(self, call: Callable[[], Any] | None = None) -> None:
        self.call = call

    def __call__(self, graph: Graph) -> Graph:
        twin = self._twin(graph)
        if twin is None:
            return symbolic.without_arcs(graph)
        return symbolic.from_twin(twin, graph)

    def _twin(self, graph: Graph) -> Graph | None:
        if self.call is None:
            return None
        recorder = _SymbolicRecorder({})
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
        return Rerun, ()


def _forms(graph: Graph, numbers: dict[Hashable, int]) -> list[Any]:
    """Expressions that are spelt alike get one number, however their parts are shared."""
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
