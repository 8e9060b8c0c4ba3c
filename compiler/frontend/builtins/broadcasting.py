"""Broadcasting by NumPy's rules. A *grid* is a nested vector as a NumPy array of values."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from foppl.compiler.frontend.axes.elementwise import over_elements
from foppl.compiler.frontend.builtins.builtin import Faulty
from foppl.compiler.frontend.builtins.matrix_formulas import broadcast_at_once
from foppl.compiler.graph.cells import Nil
from foppl.compiler.graph.structures import check_size
from foppl.compiler.graph.values import Fault, Value, Vector
from foppl.grammar import limits

_MAX_DIMENSIONS = 32  # NumPy's own limit on broadcasting


def _leading_shape(value: Value) -> list[int]:
    """The shape if no row is ragged, from the first row at each depth."""
    shape = []
    while type(value) is Vector:
        shape.append(len(value))
        value = value[0] if shape[-1] else None
    return shape


def broadcast_size(values: Iterable[Value], ranks: Iterable[int]) -> int:
    """How many results broadcasting the values would give, without making any.

    The last `rank` dimensions of each value are one element.
    """
    pairs = zip(values, ranks, strict=False)
    shapes = [_leading_shape(value)[::-1][rank:] for value, rank in pairs]
    return math.prod(max(axis) if all(axis) else 0 for axis in zip_longest(*shapes, fillvalue=1))


def to_grid(value: Value, name: str, depth: int | None = None) -> np.ndarray:
    """The value as an array of at most `depth` dimensions. Deeper vectors are its elements."""
    if math.prod(_leading_shape(value)[:depth]) > limits.ELEMENTS.maximum:
        check_size(value)  # which is quick where rows are shared
    shape: list[int] = []
    level: list[Any] = [value]
    while len(shape) != depth and Vector in map(type, level):
        lengths = {len(item) if isinstance(item, Vector) else -1 for item in level}
        if len(lengths) > 1:
            raise Faulty(f"`{name}` needs rows of one length, but is given a ragged vector")
        if len(shape) == _MAX_DIMENSIONS:
            raise Faulty(f"`{name}` is past its limit of {_MAX_DIMENSIONS} dimensions")
        shape += lengths
        limits.ELEMENTS.check(math.prod(shape))
        level = list(chain.from_iterable(level))
    return np.fromiter(level, object, len(level)).reshape(shape)


def from_grid(grid: Any) -> Value:
    if not isinstance(grid, np.ndarray):
        return grid  # type: ignore[no-any-return]
    return Vector(grid.tolist() if grid.ndim == 1 else list(map(from_grid, grid)))


def format_shape(grid: np.ndarray) -> str:
    return "×".join(map(str, grid.shape)) or "a number"


def depth_of(value: Value) -> int:
    """How many dimensions a nested vector has, judged by its first element that is not missing."""
    depth = 0
    while isinstance(value, Vector):
        items = map(value.__getitem__, range(len(value)))
        value = next((item for item in items if not isinstance(item, Fault | Nil)), None)
        depth += 1
    return depth


def grid_of_parts(value: Value, rank: int, name: str) -> np.ndarray:
    """A grid of numbers, or of the vectors (rank 1) or matrices (rank 2) in the value."""
    return to_grid(value, name, max(depth_of(value) - rank, 0) if rank else None)


def matched(name: str, grids: Sequence[np.ndarray]) -> tuple[tuple[int, ...], list[list[Value]]]:
    """The shape that the grids broadcast to, and the elements of each in that shape."""
    try:
        shape = np.broadcast_shapes(*(grid.shape for grid in grids))
    except ValueError:
        shapes = " and ".join(map(format_shape, grids))
        hint = "give the vectors one length; a number goes with any length"
        raise Faulty(f"`{name}` cannot match up the shapes {shapes}", hint) from None
    limits.ELEMENTS.check(math.prod(shape))
    limits.spend(math.prod(shape))
    return shape, [np.broadcast_to(grid, shape).ravel().tolist() for grid in grids]


def shaped(items: Iterable[Value], shape: tuple[int, ...]) -> Value:
    """A nested vector of this shape, from its elements row by row."""
    if len(shape) == 1:
        return Vector(list(items))
    return from_grid(np.fromiter(items, object, math.prod(shape)).reshape(shape)[()])


def broadcast(name: str, function: Callable[..., Value], args: Sequence[Value]) -> Value:
    def of_rows(*rows: Value) -> Value:
        return broadcast(name, function, rows)

    if whole := broadcast_at_once(function, args) or over_elements(function, of_rows, args):
        return whole
    shape, columns = matched(name, [to_grid(arg, name) for arg in args])
    return shaped(map(function, *columns), shape)
