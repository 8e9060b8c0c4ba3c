"""The parts of a partitioned DAG, collected by their shape."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foppl.compiler.ir.calls import Routine
from foppl.compiler.ir.nodes import Node, Op, Scalar
from foppl.compiler.loops.fills import Fill
from foppl.compiler.loops.legalise import BLOCK, RESULT, STORE

# A statement's key lists its nodes in order: an operation's code, which is below these two marks,
# then for each argument one of the marks, or the position in the key of an earlier node.
CONSTANT, READ = -1, -2


@dataclass(slots=True, eq=False)
class Shape:
    """A statement with holes for its constants and for what it reads, such as `□ * □ + □`."""

    key: list[Any]  # with each code as its operation
    op: Op  # the outermost

    def build(
        self,
        make: Callable[[Op, tuple[Scalar, ...]], Scalar],
        constants: Iterable[Scalar],
        reads: Iterable[Scalar],
    ) -> Scalar:
        """The shape as an expression, with its holes filled in order."""
        holes = {CONSTANT: iter(constants), READ: iter(reads)}
        starts = [i for i, item in enumerate(self.key) if isinstance(item, Op)]
        built: dict[int, Scalar] = {}
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            marks = self.key[start + 1 : stop]
            args = tuple(next(holes[mark]) if mark < 0 else built[mark] for mark in marks)
            built[start] = make(self.key[start], args)
        return built[starts[-1]]

    @property
    def arity(self) -> int:
        """That of the outermost operation, which comes last in the key."""
        return self.key[::-1].index(self.op)

    @property
    def draws(self) -> bool:
        return any(item.random for item in self.key if isinstance(item, Op))

    @property
    def fills_block(self) -> bool:
        return self.op in (BLOCK, STORE, RESULT) or isinstance(self.op, Routine | Fill)

    def read_positions(self) -> np.ndarray:
        """For a block: which of its elements are computed."""
        return np.array([mark == READ for mark in self.key[1:]])


@dataclass(slots=True, eq=False)
class StatementGroup:
    """Statements of one shape: their numbers, their constants, and the statements that they
    read.
    """

    shape: Shape
    numbers: np.ndarray
    constants: np.ndarray
    reads: np.ndarray

    def subset(self, chosen: np.ndarray) -> "StatementGroup":
        return StatementGroup(
            self.shape, self.numbers[chosen], self.constants[chosen], self.reads[chosen]
        )


@dataclass(slots=True)
class Statements:
    """The inputs are numbered first, and each statement after those that it reads."""

    groups: list[StatementGroup]
    levels: np.ndarray  # the longest path from an input
    root_numbers: list[int]

    def last_read_of(self, groups: Sequence[StatementGroup]) -> np.ndarray:
        """For each statement: the position of the last of the groups that it depends on, or -1."""
        last = np.full(len(self.levels), -1)
        if not groups:
            return last
        for position, group in enumerate(groups):
            last[group.numbers] = position
        readers = np.concatenate([np.repeat(g.numbers, g.reads.shape[1]) for g in self.groups])
        order, found = np.argsort(readers), last.tolist()
        sources = np.concatenate([group.reads.ravel() for group in self.groups])
        for reader, source in zip(readers[order].tolist(), sources[order].tolist(), strict=True):
            found[reader] = max(found[reader], found[source])
        return np.array(found)


Partitioner = Callable[[Sequence[Node], Sequence[Node], Sequence[Node]], Statements]
