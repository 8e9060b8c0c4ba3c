"""Nested vectors as NumPy arrays of values, so that shapes follow NumPy's rules."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from foppl.compiler.builtins.builtin import Faulty
from foppl.compiler.values import Value, Vector
from foppl.grammar import limits

_MOST_DIMENSIONS = 32  # NumPy's own limit on broadcasting


def to_grid(value: Value, name: str) -> np.ndarray:
    shape: list[int] = []
    level: list[Any] = [value]
    while any(isinstance(item, Vector) for item in level):
        lengths = {len(item) if isinstance(item, Vector) else -1 for item in level}
        if len(lengths) > 1:
            raise Faulty(f"`{name}` needs rows of one length, but is given a ragged vector")
        if len(shape) == _MOST_DIMENSIONS:
            raise Faulty(f"`{name}` is past its limit of {_MOST_DIMENSIONS} dimensions")
        shape += lengths
        limits.ELEMENTS.check(math.prod(shape))
        level = [element for item in level for element in item]
    return np.fromiter(level, object, len(level)).reshape(shape)


def from_grid(grid: Any) -> Value:
    if not isinstance(grid, np.ndarray):
        return grid  # type: ignore[no-any-return]
    return Vector(grid.tolist() if grid.ndim == 1 else list(map(from_grid, grid)))


def spell_shape(grid: np.ndarray) -> str:
    return "×".join(map(str, grid.shape)) or "a number"


def broadcast(name: str, function: Callable[..., Value], args: Sequence[Value]) -> Value:
    grids = [to_grid(arg, name) for arg in args]
    try:
        shape = np.broadcast_shapes(*(grid.shape for grid in grids))
    except ValueError:
        shapes = " and ".join(map(spell_shape, grids))
        raise Faulty(f"`{name}` cannot match up the shapes {shapes}") from None
    limits.ELEMENTS.check(math.prod(shape))
    columns = [np.broadcast_to(grid, shape).ravel().tolist() for grid in grids]
    results = np.fromiter(map(function, *columns), object, math.prod(shape))
    return from_grid(results.reshape(shape)[()])
