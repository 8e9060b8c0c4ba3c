"""The symbolic graph of a Python model, from a second call in which `observe` gives its vertex."""

from collections.abc import Callable
from typing import Any

from foppl.compiler.frontend import symbolic
from foppl.compiler.frontend.assigning import Assignment, rewritten
from foppl.compiler.graph.graph import Graph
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
        recorder = _SymbolicRecorder({}, graph.summaries)
        token = RECORDER.set(recorder)
        try:
            twin = recorder.twin(lifted(self.call(), "the result"), graph.result_span)
            folded = rewritten(twin, Assignment({}, intervenes=False))
        except Exception:  # the function needs a Python number, as for an `if`
            return None
        finally:
            RECORDER.reset(token)
        # It may also read something that has changed since the first call.
        return twin if _as_text(folded) == _as_text(graph) else None

    def __reduce__(self) -> tuple[Any, ...]:
        return Rerun, ()


def _as_text(graph: Graph) -> list[Any]:
    from foppl.compiler.export.notation import Notation

    notation = Notation(graph)
    vertices = [(v.name, *map(notation.text, v.expressions())) for v in graph.nodes]
    return [vertices, notation.definitions, notation.result]
