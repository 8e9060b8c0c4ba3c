"""Draws as values of the language, and those as Python objects."""

import math
from collections.abc import Hashable
from typing import Any

from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.graph.cells import Missing
from foppl.compiler.graph.values import Fault, Map, Value, Vector
from foppl.compiler.ir.arrays import Array
from foppl.compiler.ir.nodes import Scalar
from foppl.grammar.forms import Keyword


def draw_value(distribution: Distribution, noise: Noise) -> Value:
    return as_value(distribution.draw(noise), distribution)


def as_value(x: Scalar, distribution: Distribution) -> Value:
    if isinstance(x, Array):
        return _vector(x)
    return bool(x) if distribution.family.boolean and x in (0, 1) else x


def _vector(array: Array) -> Vector:
    return Vector([_vector(item) if isinstance(item, Array) else item for item in array.args])


def to_python(value: Value | Hashable) -> Any:
    """Lists, dicts and numbers. A keyword is its name, and a fault is NaN."""
    match value:
        case Vector():
            return [to_python(item) for item in value]
        case Map():
            return {to_python(key): to_python(item) for key, item in value.to_dict().items()}
        case tuple():
            return tuple(map(to_python, value))
        case Keyword(name):
            return name
        case Missing():
            return None
        case str():
            return str(value)
        case Fault():
            return math.nan
        case float():
            return int(value) if value.is_integer() and abs(value) < 2**53 else float(value)
        case Distribution():
            return f"<{value.family.name} distribution>"
    return value
