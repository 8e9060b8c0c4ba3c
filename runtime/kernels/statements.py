"""Cutting the DAG into statements, and collecting the statements of one shape."""

from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from foppl.compiler.symbolic.nodes import Node, Op, Scalar
from foppl.runtime.kernels.legalise import APART, BLOCK, FACTORISE, STORE

LARGEST_STATEMENT = 200  # arguments in all; a long chain is cut each time that it reaches this

# A shape's key lists its nodes in order: an operation, then for each argument one of these two
# marks or the position of an earlier node.
_CONSTANT, _READ = -1, -2


@dataclass(slots=True, eq=False)
class Shape:
    key: tuple[Any, ...]
    op: Op  # the outermost
    numbers: "array[int]" = field(default_factory=lambda: array("q"))
    constants: "array[float]" = field(default_factory=lambda: array("d"))
    reads: "array[int]" = field(default_factory=lambda: array("q"))

    def rows(self) -> "Rows":
        count = len(self.numbers)
        constants = np.array(self.constants).reshape(count, -1)
        return Rows(
            self, np.array(self.numbers), constants, np.array(self.reads).reshape(count, -1)
        )

    def build(
        self,
        make: Callable[[Op, tuple[Scalar, ...]], Scalar],
        constants: Iterable[Scalar],
        reads: Iterable[Scalar],
    ) -> Scalar:
        """The shape as an expression, with its holes filled in order."""
        holes = {_CONSTANT: iter(constants), _READ: iter(reads)}
        starts = [i for i, item in enumerate(self.key) if isinstance(item, Op)]
        built: dict[int, Scalar] = {}
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            marks = self.key[start + 1 : stop]
            args = tuple(next(holes[mark]) if mark < 0 else built[mark] for mark in marks)
            built[start] = make(self.key[start], args)
        return built[starts[-1]]

    def read_positions(self) -> np.ndarray:
        """For a block: which of its elements are computed."""
        return np.array([mark == _READ for mark in self.key[1:]])


@dataclass(slots=True, eq=False)
class Rows:
    """Statements of one shape: their numbers, their constants, and the statements that they
    read.
    """

    shape: Shape
    numbers: np.ndarray
    constants: np.ndarray
    reads: np.ndarray

    def subset(self, chosen: np.ndarray) -> "Rows":
        return Rows(self.shape, self.numbers[chosen], self.constants[chosen], self.reads[chosen])


@dataclass(slots=True)
class Statements:
    """The inputs are numbered first, and each statement after those that it reads."""

    groups: list[Rows]
    levels: np.ndarray  # the longest path from an input
    root_numbers: list[int]


def cut(inputs: Sequence[Node], roots: Sequence[Node], nodes: list[Node]) -> Statements:
    owners = _owners(inputs, roots, nodes)
    numbers = {node: number for number, node in enumerate(inputs)}
    levels = [0] * len(inputs)
    shapes: dict[tuple[Any, ...], Shape] = {}
    unfinished: dict[Node, tuple[list[Any], list[float], list[int]]] = {}
    positions: dict[Node, int] = {}
    for node in nodes:
        if node in numbers:
            continue
        owner = owners[node]
        key, constants, reads = unfinished.get(owner) or unfinished.setdefault(owner, ([], [], []))
        position = len(key)
        key.append(node.op)
        for arg in node.args:
            if not isinstance(arg, Node):
                key.append(_CONSTANT)
                constants.append(arg)
            elif arg in numbers:
                key.append(_READ)
                reads.append(numbers[arg])
            else:
                key.append(positions[arg])
        if node is not owner:
            positions[node] = position
            continue
        del unfinished[node]
        frozen_key = tuple(key)
        shape = shapes.get(frozen_key) or shapes.setdefault(frozen_key, Shape(frozen_key, node.op))
        numbers[node] = len(levels)
        shape.numbers.append(len(levels))
        shape.constants.extend(constants)
        shape.reads.extend(reads)
        levels.append(1 + max(map(levels.__getitem__, reads), default=0))
    groups = [shape.rows() for shape in shapes.values()]
    return Statements(groups, np.array(levels), [numbers[root] for root in roots])


def _owners(inputs: Sequence[Node], roots: Sequence[Node], nodes: list[Node]) -> dict[Node, Node]:
    """The root of the statement that each node is part of. A node that two statements use is
    one.
    """
    owners = {node: node for node in (*inputs, *roots)}
    sizes: dict[Node, int] = {}
    for node in reversed(nodes):
        owner, op = owners[node], node.op
        if (
            owner is node
            or sizes[owner] > LARGEST_STATEMENT
            or op is STORE
            or op is BLOCK
            or op is APART
            or op is FACTORISE
        ):
            owner = owners[node] = node
            sizes[node] = len(node.args)
        else:
            sizes[owner] += len(node.args)
        for arg in node.args:
            if isinstance(arg, Node) and owners.setdefault(arg, owner) is not owner:
                owners[arg] = arg
    return owners
