"""A graph's vertices and named terms, sorted back into the arms that its guards came from.

Inside its arm a guarded vertex is used as it is. Outside, it is seen through the arm's `if`, which
adds no arc: whatever uses it there has already chosen it by that test.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from foppl.compiler.export.notation import Notation, Term
from foppl.compiler.graph.values import Structure, Value
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.ir.operations import GUARD, IF, NOT

_ARMS_IN_A_FUNCTION = 250  # each takes three of the brackets that a program may nest


class Move(NamedTuple):
    """The way from one vertex to the next: stay in `kept` arms, then enter one for each test."""

    kept: int
    tests: list[Scalar]


def moves_of(vertices: Sequence[Vertex]) -> Iterator[Move]:
    depths: dict[Scalar, int] = {}
    arm = None
    for vertex in vertices:
        if vertex.arm != arm:
            arm, depths = vertex.arm, {}
        entered: list[tuple[Node, Scalar]] = []
        guard: Scalar | None = vertex.guard
        while isinstance(guard, Node) and guard not in depths:
            outer, test = guard.args if guard.op is GUARD else (None, guard)
            entered.append((guard, test))
            guard = outer
        kept = 0 if guard is None else depths[guard]
        while len(depths) > kept:
            depths.popitem()
        for guard, _ in reversed(entered):
            depths[guard] = len(depths) + 1
        yield Move(kept, [test for _, test in reversed(entered)])


@dataclass(slots=True, eq=False)
class Block:
    """The whole program, or one arm. An arm that is nested very deep is made a function."""

    test: Scalar = True
    outer: Block | None = None
    depth: int = 0
    is_open: bool = True
    entries: list[Term | Block] = field(default_factory=list)
    exports: list[Term] = field(default_factory=list)  # what is used after it
    parameters: dict[Term, None] = field(default_factory=dict)

    @property
    def is_function(self) -> bool:
        return self.depth > 0 and self.depth % _ARMS_IN_A_FUNCTION == 0

    @property
    def deciders(self) -> Sequence[Scalar]:
        """The tests of the `if`s that it may be an arm of."""
        test = self.test
        return (test, *test.args) if isinstance(test, Node) and test.op is NOT else (test,)


def arrange(notation: Notation, route: Sequence[Move], result: Value) -> Block:
    """`route` has a move for each vertex, and `notation` shows its tests."""
    arranger = _Arranger(notation)
    moves = zip(route, [*route[1:], Move(0, [])], strict=False)
    for term in notation.operands:
        if isinstance(term, Vertex):
            arranger.add_vertex(term, *next(moves))
            continue
        if isinstance(term, Structure):
            arranger.close_to(0)
        elif term.op is IF:
            arranger.close_arms_of(term.args[0])
        if term in notation.names:
            arranger.add_definition(term)
    arranger.close_to(0)
    arranger.use(arranger.named_in([result]), arranger.open[0])
    return arranger.open[0]


class _Arranger:
    """Goes through the terms in the order in which unrolling made them."""

    def __init__(self, notation: Notation) -> None:
        self.notation = notation
        self.open = [Block()]
        self.homes: dict[Term, Block] = {}
        # The deciders of the arms that are past their last vertex. Such an arm stays open until
        # its value is merged, or a `cond` would export each clause through all those before it.
        self.ending: Counter[Scalar] = Counter()

    def add_vertex(self, vertex: Vertex, move: Move, following: Move) -> None:
        self.close_to(move.kept)
        for test in move.tests:
            self.use(self.named_in([test]), self.open[-1])
            self.open.append(Block(test, self.open[-1], len(self.open)))
        self.place(vertex, self.named_in([vertex.link, vertex.value]), self.open[-1])
        ending = self.open[following.kept + 1 :]
        for block in ending:
            self.ending.update(block.deciders)
        if ending and move.tests:  # it may be one family of a `sample`, which no `if` merges
            self.close_to(len(self.open) - 2)

    def add_definition(self, term: Term) -> None:
        used = self.named_in(self.notation.operands[term])
        block = max(map(self.home, used), key=lambda home: home.depth, default=self.open[0])
        self.place(term, used, block)

    def place(self, term: Term, used: list[Term], block: Block) -> None:
        self.use(used, block)
        block.entries.append(term)
        self.homes[term] = block

    def named_in(self, values: Sequence[Value]) -> list[Term]:
        """The named terms that the text of `values` mentions."""
        found, pending = [], list(values)
        while pending:
            value = pending.pop()
            if isinstance(value, Term):
                if value in self.notation.names:
                    found.append(value)
                else:
                    pending += self.notation.operands[value]
        return found[::-1]

    def home(self, term: Term) -> Block:
        """The open block in which the term's name is bound, once closed ones have exported it."""
        block = self.homes[term]
        while not block.is_open and block.outer:
            block.exports.append(term)
            block = self.homes[term] = block.outer
        return block

    def use(self, terms: list[Term], block: Block) -> None:
        function = self.open[block.depth - block.depth % _ARMS_IN_A_FUNCTION]
        for term in terms:
            if self.home(term).depth < function.depth:
                function.parameters[term] = None

    def close_arms_of(self, test: Scalar) -> None:
        while self.ending[test]:
            self.close_to(len(self.open) - 2)

    def close_to(self, depth: int) -> None:
        while len(self.open) > depth + 1:
            block = self.open.pop()
            block.is_open = False
            self.ending.subtract(block.deciders)
            self.open[-1].entries.append(block)
            self.use(list(block.parameters), self.open[-1])
