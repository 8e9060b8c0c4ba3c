"""A recurrence along an axis, whose state is a few numbers, and reading an axis from outside."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from foppl.compiler.ir.nodes import Node, Op, Scalar, walk

STATE = Op("state")  # a number of the state that a row is given
# (SCAN x …) is x, which reads the state of the scan whose parts follow.
SCAN, SCAN_BACKWARDS = Op("scan"), Op("scan-backwards")
# (READ each-row index): the value of one row or, with a column for the index, of one for each row.
READ = Op("read")
SUM = -1  # as that index: the sum of all the rows


class Scan(NamedTuple):
    """Each part has an item for each number of the state. An update is for the next row."""

    state: Sequence[Scalar] = ()
    initial: Sequence[Scalar] = ()
    updates: Sequence[Scalar] = ()

    @classmethod
    def of(cls, parts: Sequence[Scalar]) -> "Scan":
        """The inverse of `parts`."""
        size = len(parts) // 3
        return cls(parts[:size], parts[size : 2 * size], parts[2 * size :])

    def needed_by(self, roots: Sequence[Scalar]) -> "Scan":
        """Without the numbers that they never read, even in a later row."""
        used, numbers = set(walk(roots)), list(zip(*self, strict=True))
        for _ in numbers:
            used.update(walk(update for node, _, update in numbers if node in used))
        return Scan(*zip(*(number for number in numbers if number[0] in used), strict=True))

    def around(self, x: Scalar, backwards: bool = False) -> Scalar:
        """Its initial state may read the last of a scan inside `x`, and its updates each row's."""
        return Node(SCAN_BACKWARDS if backwards else SCAN, (x, *self.parts())) if self.state else x

    def parts(self) -> list[Scalar]:
        return [*self.state, *self.initial, *self.updates]


def before_reading(function: Callable[[Scalar], Scalar], read: Node) -> Node:
    """A function of a `READ`, taken in the rows that it reads."""
    loop, index = read.args
    assert isinstance(loop, Node)
    x, rows = loop.args
    x, *parts = x.args if isinstance(x, Node) and x.op is SCAN else [x]
    return Node(READ, (Node(loop.op, (Scan.of(parts).around(function(x)), rows)), index))
