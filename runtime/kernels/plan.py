"""Expressions re-rolled into plates: a program over a memory of slots."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foppl.compiler.symbolic.nodes import Node, Op, Scalar, walk
from foppl.runtime.kernels.legalise import BLOCK, STORE, legalise
from foppl.runtime.kernels.schedule import Batch, schedule
from foppl.runtime.kernels.statements import Rows, cut
from foppl.runtime.kernels.templates import SLOTS, Column, Templates

# A list of terms this long keeps plates of its own, so that what its rows share can be hoisted.
OWN_PLATE = 16


@dataclass(slots=True, eq=False)
class Plate:
    """One expression for many rows. Each row's value goes to its slot, or is a term of the sum."""

    body: Scalar
    numbers: np.ndarray  # of the statements that the rows are, or -1
    targets: Column | None

    @property
    def rows(self) -> int:
        return len(self.numbers)

    def reads(self) -> list[Column]:
        return [node for node in walk([self.body]) if isinstance(node, Column) and node.op is SLOTS]


@dataclass(slots=True, eq=False)
class Stage:
    """One plate whose rows are independent, or the plates of a recurrence, which take turns.

    Step `i` of the stage is row `step_rows[i]` of plate `step_plates[i]`.
    """

    plates: list[Plate]
    recurrent: bool
    step_plates: np.ndarray
    step_rows: np.ndarray

    @classmethod
    def of(cls, plates: list[Plate], recurrent: bool = False) -> "Stage":
        order = np.argsort(np.concatenate([plate.numbers for plate in plates]), kind="stable")
        which = np.repeat(np.arange(len(plates)), [plate.rows for plate in plates])
        rows = np.concatenate([np.arange(plate.rows) for plate in plates])
        return cls(plates, recurrent, which[order], rows[order])

    @property
    def steps(self) -> int:
        return len(self.step_rows)

    @property
    def is_term(self) -> bool:
        return self.plates[0].targets is None


class Plan:
    """Computes the outputs, and the sum of the terms, from the inputs in the first slots."""

    def __init__(
        self, inputs: Sequence[Node], terms: Sequence[Sequence[Scalar]], outputs: Sequence[Scalar]
    ) -> None:
        shared = _term_op()
        term_ops = [_term_op() if len(group) >= OWN_PLATE else shared for group in terms]
        pairs = zip(term_ops, terms, strict=True)
        sinks = [Node(op, (term,)) for op, group in pairs for term in group]
        roots, nodes = legalise([*sinks, *outputs])
        statements = cut(inputs, [root for root in roots if isinstance(root, Node)], nodes)

        self.inputs = len(inputs)
        self._size = len(inputs)
        self._initial: list[tuple[np.ndarray, np.ndarray]] = []
        self._slot_of = np.arange(len(statements.levels))
        self._term_ops = set(term_ops)
        self.block_links: list[tuple[np.ndarray, np.ndarray]] = []  # element slots, address slots
        for group in statements.groups:
            if group.shape.op is BLOCK:
                self._place_blocks(group)
        stages = [stage for batch in schedule(statements) for stage in self._stages(batch)]
        self.stages = sorted(stages, key=lambda stage: stage.is_term)

        self.statements = len(statements.levels)
        self.term_numbers = statements.root_numbers[: len(sinks)]
        computed = iter(self._slot_of[statements.root_numbers[len(sinks) :]].tolist())
        slots = [
            next(computed) if isinstance(x, Node) else self._hold(x) for x in roots[len(sinks) :]
        ]
        self.output_slots = np.array(slots, np.int64)
        self.memory = np.zeros(self._size + 1)
        for where, values in self._initial:
            self.memory[where] = values

    @property
    def steps(self) -> int:
        return sum(stage.steps for stage in self.stages)

    def _allocate(self, count: int) -> np.ndarray:
        self._size += count
        return np.arange(self._size - count, self._size)

    def _hold(self, constant: float) -> int:
        slot = self._allocate(1)
        self._initial.append((slot, np.array(constant)))
        return int(slot[0])

    def _place_blocks(self, blocks: Rows) -> None:
        computed = blocks.shape.read_positions()
        slots = self._allocate(len(blocks.numbers) * len(computed)).reshape(-1, len(computed))
        addresses = self._slot_of[blocks.numbers] = self._allocate(len(slots))
        self._slot_of[blocks.reads] = slots[:, computed]
        self._initial += [(addresses, slots[:, 0]), (slots[:, ~computed], blocks.constants)]
        self.block_links.append((slots[:, computed].ravel(), np.repeat(addresses, computed.sum())))

    def _stages(self, batch: Batch) -> Iterator[Stage]:
        groups = [group for group in batch.groups if group.shape.op is not BLOCK]
        for group in groups:
            if group.shape.op is not STORE and group.shape.op not in self._term_ops:
                self._slot_of[group.numbers] = self._allocate(len(group.numbers))
        written = self._slot_of[np.concatenate([group.numbers for group in batch.groups])]
        plates = [self._plate(group) for group in groups]
        for plate in plates:
            if plate.rows > 1:
                yield from self._hoist(plate, written if batch.recurrent else written[:0])
        if plates:
            yield Stage.of(plates, batch.recurrent)

    def _plate(self, rows: Rows) -> Plate:
        templates = Templates()
        constants = map(templates.data, rows.constants.T)
        reads = map(templates.slots, self._slot_of[rows.reads.T])
        body = rows.shape.build(templates.make, constants, reads)
        is_term = rows.shape.op in self._term_ops
        return Plate(
            body, rows.numbers, None if is_term else Column(SLOTS, self._slot_of[rows.numbers])
        )

    def _hoist(self, plate: Plate, changing: np.ndarray) -> Iterator[Stage]:
        """Move what is the same in every row to statements that come before the plate."""
        nodes = walk([plate.body])
        uniform: set[Node] = set()
        for node in nodes:
            if isinstance(node, Column):
                if node.stride == 0 and node.entries[0] not in changing:
                    uniform.add(node)
            elif not node.op.random and all(a in uniform for a in node.args if isinstance(a, Node)):
                uniform.add(node)
        used = [plate.body, *(arg for node in nodes if node not in uniform for arg in node.args)]
        templates, hoisted = Templates(), {}
        for node in dict.fromkeys(used):
            if node in uniform and not isinstance(node, Column):
                slot = self._allocate(1)
                hoisted[node] = templates.slots(np.repeat(slot, plate.rows))
                yield Stage.of([Plate(node, np.array([-1]), Column(SLOTS, slot))])
        [plate.body] = templates.adopt([plate.body], hoisted)


def _term_op() -> Op:
    return Op("term", expand=lambda x: x)
