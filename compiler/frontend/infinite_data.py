"""A hint for a vertex that no run can satisfy, when an infinite number in the data is to blame."""

import math
from collections.abc import Mapping

from foppl.compiler.graph.cells import DataColumn
from foppl.compiler.graph.structures import structures
from foppl.compiler.graph.values import Value, Vector
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import walk


def infinity_hint(vertex: Vertex, data: Mapping[str, Value]) -> str | None:
    """None unless the vertex uses an infinity. That alone is no error, since it may be a bound."""
    parts = vertex.expressions()
    if not any(map(_is_infinite, [*parts, *(arg for node in walk(parts) for arg in node.args)])):
        return None
    cells = [
        (name, row if isinstance(value, Vector) else None)
        for name, value in data.items()
        for row, item in enumerate(value if isinstance(value, Vector) else [value])
        if _holds_infinity(item)
    ]
    if not cells:
        return "it is computed from an infinite number; look for one in the data, or for a log of 0"
    name, row = next((cell for cell in cells if cell[1] in vertex.index), cells[0])
    return f"{DataColumn(name).place(row)} has an infinite number; correct it, or leave it out"


def _is_infinite(value: object) -> bool:
    return isinstance(value, float) and math.isinf(value)


def _holds_infinity(value: Value) -> bool:
    return any(any(map(_is_infinite, items)) for items in ([value], *structures(value).values()))
