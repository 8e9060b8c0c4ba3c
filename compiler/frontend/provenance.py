"""Which vectors come from the data, so that a program cannot drop their rows by accident."""

from collections.abc import Iterable

from foppl.compiler.graph.sites import FETCHES
from foppl.compiler.graph.values import Map, Value, Vector

_OF_THEIR_OWN_LENGTH = ("vector", "repeat", "range")  # their length is not that of an argument


def mark_data(values: Iterable[Value]) -> None:
    for value in values:
        if isinstance(value, Map):
            mark_data(value.value_vector())
        elif isinstance(value, Vector):
            value.origin = "data"
            if type(value.items) is list and len(value) and isinstance(value[0], Vector | Map):
                mark_data(value)


def pass_on(result: Vector, function: str, args: Iterable[Value]) -> Vector:
    """Set the origin of a built-in's result: a row of the data is data, and what is computed from
    data is derived.
    """
    if not result.origin and function not in _OF_THEIR_OWN_LENGTH:
        sources = [arg for arg in args if type(arg) is Vector]
        if function in FETCHES and len(sources) == 1:
            result.origin = sources[0].origin
        elif any(source.origin for source in sources):
            result.origin = "derived"
    return result
