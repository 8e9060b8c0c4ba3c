"""Finding the columns of a Python model's frames that it does not use, so as not to save them."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.grammar.limits import room_to_work
from foppl.predicting.python.arguments import holder_like
from foppl.python.calls import PythonCall, parts_of
from foppl.python.recording import Recorder
from foppl.runtime.simulation.checksums import arbitrary_values, joined_checksums, values_of


def unread_columns(call: PythonCall, graph: Graph) -> list[str]:
    """The paths of the columns that the function does not name, and gives the same graph without.

    Names alone would not do: `frame.dropna()` reads every column.
    """
    tables = {
        name: parts
        for name, x in call.arguments.items()
        if (isinstance(x, Mapping) or hasattr(x, "columns")) and (parts := parts_of(x))
    }
    words = set(re.findall(r"\w+", graph.result_span.source.text))
    unnamed = [f"{name}.{key}" for name, own in tables.items() for key in own if key not in words]
    if not (unnamed and (run := call.run)):
        return []
    with room_to_work():
        whole = _fingerprint(graph.rolled)

    def is_same_without(paths: set[str]) -> bool:
        arguments: dict[str, Any] = dict(call.arguments)
        try:
            for name, parts in tables.items():
                kept = {key: x for key, x in parts.items() if f"{name}.{key}" not in paths}
                arguments[name] = holder_like(arguments[name], kept)
            with room_to_work():
                other = _fingerprint(run(call.bound(arguments), Recorder(arguments)).rolled)
        except Exception:  # whatever the function raises for a column that it lacks
            return False
        return np.array_equal(other, whole, equal_nan=True)

    unread: list[str] = []
    pending = [unnamed]
    while pending:
        if is_same_without({*unread, *(some := pending.pop())}):
            unread += some
        elif half := len(some) // 2:
            pending += [some[:half], some[half:]]
    return sorted(unread)


def _fingerprint(graph: Graph) -> np.ndarray:
    """The checksums of all its vertices, and its result, at an arbitrary point."""
    given = arbitrary_values(graph)
    result = values_of(graph, given, (row.value for row in graph.rows))
    return np.concatenate([joined_checksums(graph, given, graph.nodes), result])
