"""Broadcasts over long vectors and large matrices, many elements at once."""

from collections.abc import Callable, Sequence
from typing import Any

from foppl.compiler.frontend.axes.gathering import Computed, Part
from foppl.compiler.frontend.axes.roller import ROLLER
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.alternatives import remembered
from foppl.compiler.graph.items import Matrix, Numbers, kind_of
from foppl.compiler.graph.rerolling import Unlike, interleaved, is_self_contained
from foppl.compiler.graph.values import Choice, Value, Vector, is_number
from foppl.compiler.graph.vertex_arrays import is_row_leaf
from foppl.compiler.ir.columns import Column, users_of
from foppl.compiler.ir.nodes import Node, walk
from foppl.grammar import limits

Shape = tuple[int, ...]


def is_flat(vector: Vector) -> bool:
    """Whether no element is a vector."""
    items = vector.items
    if vector.edits or not isinstance(items, Numbers | Matrix | Computed):
        return bool(remembered(vector, "flat", lambda v: Vector not in map(type, v)))
    if isinstance(items, Computed):
        return Vector not in map(type, items.values())
    return isinstance(items, Numbers) and Vector not in map(type, items.others.values())


def concatenated(rows: Vector) -> Vector | None:
    """The elements of the rows of a matrix that was computed over an axis, as a `for` makes."""
    if not (isinstance(items := rows.items, Computed) and (shape := shape_of(rows)) and shape[1:]):
        return None
    if shape[1] == 1:
        return over_items(lambda row: row[0], [rows])
    if len(items.parts) != 1 or items.singles or len(items) > len(rows):
        return None
    [part], size = items.parts, shape[0] * shape[1]
    if not isinstance(part.value, Vector):
        return None
    limits.ELEMENTS.check(size)
    cells: list[Any] = part.value.to_list()
    kinds = {x.kind if isinstance(x, Column) else kind_of(x) for x in cells}
    if len(kinds) > 1 or not (all(map(is_number, cells)) and is_self_contained(part.nodes)):
        return None
    try:
        flat = interleaved(cells, len(rows), part.nodes)
    except Unlike:
        return None
    if isinstance(flat, Column):
        return Vector(Numbers(flat.entries, kinds.pop() or float))
    nodes = users_of(is_row_leaf, walk([flat]))
    return Vector(Computed(size, [Part(range(size), flat, nodes, [])], {}))


def _matrix_shape(vector: Vector) -> Shape | None:
    """None unless its rows are flat and have one length. Rows of single nodes are not worth it."""
    items = None if vector.edits else vector.items
    if isinstance(items, Matrix):
        return len(vector), items.entries.shape[1]
    rows = items.values() if isinstance(items, Computed) else vector.to_list()
    if not isinstance(first := rows[0], Vector) or not len(first):
        return None
    is_listed = not isinstance(items, Computed) and isinstance(first.items, list)
    if is_listed and len(first) > 1 and isinstance(first[0], Node):
        return None
    fits = all(type(row) is Vector and len(row) == len(first) and is_flat(row) for row in rows)
    return (len(vector), len(first)) if fits else None


def shape_of(value: Value) -> Shape | None:
    """Of a number, a flat vector or a matrix."""
    if type(value) is not Vector:
        return None if type(value) is Choice else ()
    return (len(value),) if is_flat(value) else remembered(value, "shape", _matrix_shape)


def _length(value: Value) -> int:
    """The longer of its first two axes."""
    if type(value) is not Vector or not len(value):
        return 0
    is_short = len(value) < vertex_arrays.MIN_ROWS
    return max(len(value), len(row)) if is_short and type(row := value[0]) is Vector else len(value)


def rolled_shape(args: Sequence[Value]) -> Shape:
    """The shape that they broadcast to, if that may be rolled, and otherwise ()."""
    length = max(map(_length, args))
    if length < vertex_arrays.MIN_ROWS or not (
        (roller := ROLLER.get()) and roller.may_roll(length)
    ):
        return ()
    shapes = [shape for shape in map(shape_of, args) if shape != ()]
    if not all(shapes):
        return ()
    heights = {shape[0] for shape in shapes if shape and shape[1:]}
    widths = {shape[-1] for shape in shapes if shape}
    if heights and len(widths) > 1:
        widths.discard(1)  # a column goes with any width
    return (*heights, *widths) if len(heights) <= len(widths) == 1 else ()


def by_matrix_rows(args: Sequence[Value]) -> tuple[list[Value], Callable[..., list[Value]]]:
    """The matrices among them, and a function that gives them all with a row for each matrix."""
    places = [place for place, x in enumerate(args) if type(x) is Vector and not is_flat(x)]

    def with_rows(*rows: Value) -> list[Value]:
        own = dict(zip(places, rows, strict=True))
        return [own.get(place, x) for place, x in enumerate(args)]

    return [args[place] for place in places], with_rows


def over_elements(
    function: Callable[..., Value], of_rows: Callable[..., Value], args: Sequence[Value]
) -> Vector | None:
    """A function of each element, or None if the elements must go one by one.

    `of_rows` is the same function on vectors, for the rows of a matrix.
    """
    shape = rolled_shape(args)
    if len(shape) < 2:
        return over_items(function, args) if shape else None
    matrices, with_rows = by_matrix_rows(args)
    made = over_items(lambda *rows: of_rows(*with_rows(*rows)), matrices)
    if made or shape[1] < vertex_arrays.MIN_ROWS:
        return made
    limits.ELEMENTS.check(shape[0] * shape[1])
    return Vector([of_rows(*with_rows(*rows)) for rows in zip(*matrices, strict=True)])


def over_items(function: Callable[..., Value], args: Sequence[Value]) -> Vector | None:
    """A function of each item of some vectors of one length, whose items may be vectors."""
    roller, rows = ROLLER.get(), next(len(x) for x in args if type(x) is Vector)
    if not (roller and roller.may_roll(rows)):
        return None
    return roller.over_rows(rows, args, lambda _, cells: function(*cells))
