"""Finding statistics that NumPy or pandas works out for a Python model's result.

No vertex reads those, so the check of the fit's rows misses them. Each shows as a constant that
changes when rows are added, either in some arithmetic or in the result itself.
"""

import math
from collections.abc import Iterator
from typing import TypeAlias

from foppl.compiler.frontend.forward import Place
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.items import plain_numbers
from foppl.compiler.graph.values import Map, Value, Vector
from foppl.compiler.ir.nodes import Node
from foppl.predicting.statistics import RecordedCall
from foppl.predicting.totals import nodes_read_by_vertices
from foppl.runtime.simulation.checksums import are_same

ARITHMETIC = ("+", "-", "*", "/", "pow", "dot", "mat-mul")


Arithmetic: TypeAlias = dict[Place, list[RecordedCall]]


def changed_operands(fitted: Arithmetic, longer: Arithmetic, graph: Graph) -> Iterator[Place]:
    """The places whose constants have changed. Calls in a loop over the rows are not compared."""
    read: set[Node] | None = None
    for place, calls in longer.items():
        before = fitted.get(place, [])
        for old, new in zip(before, calls, strict=True) if len(calls) == len(before) else ():
            if not all(map(_begins_with, new.args, old.args)):
                read = read or nodes_read_by_vertices(graph)
                if (node := _first_node(new.value)) and node not in read:
                    yield place


def has_changed_constant(fitted: Value, longer: Value) -> bool:
    """Whether a number that is returned as it is changes when rows are added."""
    if isinstance(fitted, Map) and isinstance(longer, Map):
        old, new = fitted.to_dict(), longer.to_dict()
        return any(has_changed_constant(old[key], new[key]) for key in old.keys() & new.keys())
    if isinstance(fitted, Vector) and isinstance(longer, Vector) and len(fitted) == len(longer):
        return any(map(has_changed_constant, fitted, longer))
    return type(longer) is float and longer == longer and not _begins_with(longer, fitted)


def _begins_with(new: Value, old: Value) -> bool:
    if isinstance(new, float) and isinstance(old, float):
        return new == old or math.isclose(new, old)
    if not (isinstance(new, Vector) and isinstance(old, Vector) and len(new) and len(old)):
        return True
    a, b, count = plain_numbers(new), plain_numbers(old), min(len(new), len(old))
    if a is not None and b is not None:
        return are_same(a[:count], b[:count])
    return _begins_with(new[0], old[0]) and _begins_with(new[count - 1], old[count - 1])


def _first_node(value: Value) -> Node | None:
    while isinstance(value, Vector) and len(value):
        value = value[0]
    return value if isinstance(value, Node) else None
