"""Which vertices an expression mentions, summed up so that no arc is ever listed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node, Scalar, walk

Mark = Callable[[Vertex], int]  # a bit, or 0


class Parents(NamedTuple):
    """Two sets of marks, as bit masks."""

    every: int
    beyond_guard: int


def nodes_under(vertices: Iterable[Vertex]) -> list[Node]:
    return walk(part for v in vertices for part in (*v.expressions(), *v.observed_tests))


def masks_under(nodes: Sequence[Node], mark: Mark) -> dict[Scalar | None, int]:
    """The union of the marks of the vertices that each node mentions, if it has any."""
    masks: dict[Scalar | None, int] = {}
    for node in nodes:
        mask = mark(node) if isinstance(node, Vertex) else 0
        for arg in node.args:
            mask |= masks.get(arg, 0)
        if mask:
            masks[node] = mask
    return masks


def marked_parents(
    children: Sequence[Vertex], nodes: Sequence[Node], mark: Mark
) -> Iterator[tuple[Vertex, Parents]]:
    """Each child with the union of its parents' marks. `nodes` are those under the children."""
    masks = masks_under(nodes, mark)
    for child in children:
        beyond_guard = masks.get(child.link, 0) | masks.get(child.value, 0)
        every = reduce(or_, (masks.get(part, 0) for part in child.dependencies()))
        yield child, Parents(every, beyond_guard)


def set_bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
