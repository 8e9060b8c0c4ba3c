"""A model as something that can be built again on other data."""

from collections.abc import Mapping
from typing import Protocol

from foppl.compiler.frontend.forward import ROWS_AS_WRITTEN, CallHook, build_forward
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Value
from foppl.grammar import core
from foppl.predicting.columns import Values
from foppl.runtime.storage.data_paths import at_path, by_path


class Buildable(Protocol):
    """A FOPPL program or a Python model."""

    data: Values  # the new data
    hint: str  # what to write instead, when the new rows would change those of the fit

    def build(self, data: Values, hook: CallHook) -> Graph: ...


class ProgramModel:
    hint = (
        "let a row depend on a whole column only through numbers such as its `mean`, and index by"
        " `codes` without arithmetic; or fit again, with the new rows added and their"
        " outcomes empty"
    )

    def __init__(self, program: core.Program, data: Mapping[str, Value]) -> None:
        self._program, self._given, self.data = program, data, by_path(data)

    def build(self, data: Values, hook: CallHook) -> Graph:
        values = {name: at_path(name, data, x) for name, x in self._given.items()}
        rows = {name: x for name, x in data.items() if name == ROWS_AS_WRITTEN}
        graph = build_forward(self._program, values | rows, hook)
        graph.data = values
        return graph
