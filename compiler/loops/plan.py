"""The plan of a kernel: its expressions as a sequence of loops over an array of numbered slots."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, groupby, repeat
from typing import Any

import numpy as np

from foppl.compiler.ir.calls import Routine
from foppl.compiler.ir.columns import Column, Inputs, is_loop, width_of
from foppl.compiler.ir.nodes import Node, Op, Scalar
from foppl.compiler.ir.scans import SUM
from foppl.compiler.loops.axes import AxisLoops
from foppl.compiler.loops.chunks import Chunks
from foppl.compiler.loops.fills import Fill
from foppl.compiler.loops.legalise import BLOCK, RESULT, ValueOf
from foppl.compiler.loops.plates import Plate
from foppl.compiler.loops.schedule import MIN_ROWS, Batch, Order, schedule
from foppl.compiler.loops.staging import Staging
from foppl.compiler.loops.statements import Partitioner, StatementGroup, Statements
from foppl.compiler.loops.templates import SLOTS, Templates


class Plan:
    """Computes the outputs, and the sum of the terms, from the inputs in the first slots.

    A long list of terms keeps plates of its own, so that what its rows share can be hoisted.
    Unless `merge` is false, several terms may become one row. A term or an output that is an
    `EACH_ROW` stands for many, and so does an input that is an `Inputs`.
    """

    def __init__(
        self,
        partition: Partitioner,
        inputs: Sequence[Node],
        terms: Sequence[Sequence[Scalar]],
        outputs: Sequence[Scalar],
        merge: bool = True,
    ) -> None:
        self._staging = staging = Staging(merge)
        self._allocate, self.merges = staging.allocate, staging.merges
        self.inputs = width_of(inputs)
        widths = np.array([x.rows if type(x) is Inputs else 1 for x in inputs], np.int64)
        slots, starts = staging.allocate(self.inputs), np.cumsum(widths) - widths
        runs = zip(inputs, starts.tolist(), strict=True)
        by_row = {x: slots[start : start + x.rows] for x, start in runs if type(x) is Inputs}
        self._loops = loops = AxisLoops(staging, by_row, self._slots)
        summed = [x for group in terms for x in group if is_loop(x)]
        for loop in summed:
            loops.add(loop, is_kept=False)
        for loop in filter(is_loop, outputs):
            loops.add(loop, is_kept=True)
        terms = [[x for x in group if not is_loop(x)] for group in terms]
        shared = _term_op()
        term_ops = [_term_op() if len(group) >= MIN_ROWS else shared for group in terms]
        pairs = zip(term_ops, terms, strict=True)
        sinks = [Node(op, (term,)) for op, group in pairs for term in group]
        statements = self._partitioned(partition, inputs, sinks, outputs)

        self.common_subexpressions = (
            len(statements.levels) - len(inputs) - sum(len(g.numbers) for g in statements.groups)
        )
        self.statements = len(statements.levels)
        self.term_numbers = statements.root_numbers[: len(sinks)]
        self.block_links: list[tuple[np.ndarray, np.ndarray]] = []  # slots, and those they affect
        self.constant_blocks: set[int] = set()  # their address slots
        self.work_in_calls = 0
        self._term_ops = set(term_ops)
        self._initial: list[tuple[np.ndarray, np.ndarray]] = []
        self._slot_of = np.arange(self.statements)
        self._slot_of[: len(inputs)] = starts
        for group in statements.groups:
            if group.shape.op is BLOCK:
                self._place_blocks(group)
        self._place_results(statements.groups)
        self._run(statements)
        for loop in summed:
            loops.sum(loop)
        places = [np.empty(0, np.int64)]
        for are_loops, run in groupby(outputs, is_loop):
            own: list[Any] = list(run)
            places += map(loops.slots, own) if are_loops else [self._slots(own)]
        self.output_slots = np.concatenate(places)

        self.stages = sorted(staging.stages, key=lambda stage: stage.is_term)
        plates = [plate for stage in self.stages for plate in stage.plates]
        self.work = sum(plate.work for plate in plates) + self.work_in_calls
        self.steps = sum(stage.steps for stage in self.stages)
        self.memory = np.zeros(staging.size + 1)
        self.chunks = Chunks.of(self.stages, len(self.memory))
        for where, values in self._initial:
            self.memory[where] = values
        del self._loops, self._number_of  # which hold every expression

    def _partitioned(
        self,
        partition: Partitioner,
        inputs: Sequence[Node],
        sinks: list[Node],
        outputs: Sequence[Scalar],
    ) -> Statements:
        """Partitioning may find a statement that reads a loop which was not yet known. What that
        loop needs is then added, and it is done again.
        """
        single = [x for x in outputs if isinstance(x, Node) and not is_loop(x)]
        while True:
            wanted = [*self._loops.needs, *single]
            statements = partition(inputs, sinks, wanted)
            for op in (group.shape.op for group in statements.groups):
                if isinstance(op, ValueOf):
                    self._loops.add(op.loop, is_kept=True)
            if len(self._loops.needs) + len(single) == len(wanted):
                numbers = statements.root_numbers[len(sinks) :]
                self._number_of: dict[Scalar, int] = dict(zip(wanted, numbers, strict=True))
                return statements

    def _slots(self, values: Sequence[Scalar]) -> np.ndarray:
        """The slot of each value, which is a constant or a root that was given to `partition`."""
        numbers = np.fromiter(map(self._number_of.get, values, repeat(-1)), np.int64, len(values))
        is_constant, slots = numbers < 0, np.empty_like(numbers)
        slots[~is_constant] = self._slot_of[numbers[~is_constant]]
        slots[is_constant] = held = self._allocate(int(is_constant.sum()))
        self._initial.append((held, np.fromiter(compress(values, is_constant), float)))
        return slots

    def _run(self, statements: Statements) -> None:
        """Stage the statements, and between them the loops over axes that they read. Each statement
        comes right after the last loop that it depends on.
        """
        reads = {g: op.loop for g in statements.groups if isinstance(op := g.shape.op, ValueOf)}
        others = [group for group in statements.groups if group not in reads]
        groups = sorted(reads, key=lambda group: reads[group].serial)
        last = statements.last_read_of(groups)
        for position in range(-1, len(groups)):
            if position >= 0:
                group = groups[position]
                rows = group.constants[:, 0].astype(int)
                self._slot_of[group.numbers] = self._loops.slots(reads[group])[rows]
                if (rows == SUM).any():
                    self._slot_of[group.numbers[rows == SUM]] = self._loops.total(reads[group])
            due = [g.subset(last[g.numbers] == position) for g in others] if groups else others
            for batch in schedule(replace(statements, groups=[g for g in due if len(g.numbers)])):
                self._stage(batch)

    def _place_blocks(self, blocks: StatementGroup) -> None:
        computed = blocks.shape.read_positions()
        slots = self._allocate(len(blocks.numbers) * len(computed)).reshape(-1, len(computed))
        addresses = self._slot_of[blocks.numbers] = self._allocate(len(slots))
        self._slot_of[blocks.reads] = slots[:, computed]
        self._initial += [(addresses, slots[:, 0]), (slots[:, ~computed], blocks.constants)]
        self.block_links.append((slots[:, computed].ravel(), np.repeat(addresses, computed.sum())))
        if not computed.any():
            self.constant_blocks.update(addresses.tolist())

    def _place_results(self, groups: list[StatementGroup]) -> None:
        """The value of a call is the address of its result, as that of a block is its own."""
        first_slot = np.zeros(self.statements, np.int64)
        for calls in groups:
            if isinstance(routine := calls.shape.op, Routine):
                sizes = calls.constants[:, routine.operands - calls.shape.arity :].astype(int).T
                lengths = np.broadcast_to(routine.length(*sizes), len(calls.numbers))
                first_slot[calls.numbers] = self._staging.size + np.cumsum(lengths) - lengths
                self._staging.size += int(lengths.sum())
                addresses = self._slot_of[calls.numbers] = self._allocate(len(lengths))
                self._initial.append((addresses, first_slot[calls.numbers]))
                self.work_in_calls += int(routine.work(*sizes).sum())
        for results in groups:
            if results.shape.op is RESULT:
                [numbers], [positions] = results.reads.T, results.constants.T.astype(int)
                slots = self._slot_of[results.numbers] = first_slot[numbers] + positions
                self.block_links.append((self._slot_of[numbers], slots))

    def _stage(self, batch: Batch) -> None:
        groups = [group for group in batch.groups if group.shape.op not in (BLOCK, RESULT)]
        for group in groups:
            if not (group.shape.fills_block or group.shape.op in self._term_ops):
                self._slot_of[group.numbers] = self._allocate(len(group.numbers))
        if batch.order is Order.ANY_ORDER:
            for group in groups:
                fill = group.shape.op
                plate = (
                    self._filling(group, fill) if isinstance(fill, Fill) else self._plate([group])
                )
                self._staging.in_any_order(plate)
            return
        lockstep = batch.order is Order.LOCKSTEP
        plates = [self._plate(groups)] if lockstep else [self._plate([group]) for group in groups]
        written = self._slot_of[np.concatenate([group.numbers for group in batch.groups])]
        self._staging.recurrence(plates, written)

    def _filling(self, statement: StatementGroup, fill: Fill) -> Plate:
        slots = self._allocate(fill.length)
        address = self._slot_of[statement.numbers] = self._allocate(1)
        self._initial.append((address, slots[:1]))
        self.block_links.append((slots, np.broadcast_to(address, fill.length)))
        body = fill.body(self._slot_of[statement.reads[0]].tolist())
        return Plate.unnumbered(body, fill.length, Column(SLOTS, slots))

    def _plate(self, groups: list[StatementGroup]) -> Plate:
        """Each row has one statement of each group. Where a statement reads an earlier one of its
        row, it is given that one's expression, and so does not go through memory.
        """
        templates, plate = Templates(), Plate([], [], groups[0].numbers)
        in_row: dict[Scalar, Scalar] = {}
        for rows in groups:
            constants = map(templates.data, rows.constants.T)
            reads = [templates.slots(column) for column in self._slot_of[rows.reads.T]]
            plate.bodies.append(
                rows.shape.build(templates.make, constants, map(in_row.get, reads, reads))
            )
            if rows.shape.op not in self._term_ops:
                plate.targets.append(templates.slots(self._slot_of[rows.numbers]))
                in_row[plate.targets[-1]] = plate.bodies[-1]
        return plate


def _term_op() -> Op:
    return Op("term", expand=lambda x: x)
