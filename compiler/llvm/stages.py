"""LLVM IR for one stage of a plan: a loop over its rows, forward or in reverse."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np

from foppl.compiler.ir.calls import is_call
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import Node, Scalar, is_nan
from foppl.compiler.llvm.bodies import Body, only_fills_uniform, without_logs
from foppl.compiler.llvm.calls import CallWriter
from foppl.compiler.llvm.flow import Flow, Index
from foppl.compiler.llvm.instructions import RowWriter
from foppl.compiler.loops.adjoints import ADJOINTS
from foppl.compiler.loops.linear_recurrences import with_one_product_and_sum
from foppl.compiler.loops.plan import Plan
from foppl.compiler.loops.plates import Stage
from foppl.compiler.loops.templates import SLOTS
from foppl.compiler.loops.vector_math import FUSED

MIN_LANES = 4
MAX_ROWS_TO_OVERLAP = 400
MIN_ROWS_FOR_PRODUCTS = 48
MAX_FACTORS = 512  # each is between ½ and 2, so their product neither overflows nor underflows


@dataclass(slots=True)
class _Registers:
    """What a loop keeps out of memory. The key None stands for the sum of the terms."""

    values: dict[Node, str] = field(default_factory=dict)
    sums: dict[Node | None, str] = field(default_factory=dict)


class StageWriter:
    """Writes stages into the function that `flow` is in, and adds their terms to `total`."""

    def __init__(self, plan: Plan, flow: Flow, continuous: int, lanes: int, fuses: bool) -> None:
        self.plan, self.continuous, self.lanes, self.fuses = plan, continuous, lanes, fuses
        self.flow, self.module, self.put = flow, flow.module, flow.put
        self.total = flow.variable("double", "0.0")
        self.takes_logs_of_products = False
        self._calls = CallWriter(plan, flow)

    def _is_active(self, column: Column) -> bool:
        moving = (column.entries < self.continuous) | (column.entries >= self.plan.inputs)
        return column.op is SLOTS and bool(moving.any())

    def write(
        self, stage: Stage, start: Index, stop: Index, forward: bool = True, reverse: bool = False
    ) -> None:
        """Its steps from `start` to `stop`: their values, their adjoints, or both at once."""
        is_active = self._is_active if reverse else None
        plates = stage.plates
        if stage.recurrent and self.fuses and len(plates) == 1:
            plates = [with_one_product_and_sum(plates[0])]
        bodies = [Body.of(plate, forward, is_active, stage.recurrent) for plate in plates]
        if stage.steps == 1:
            self.flow.new_block()
            self._row(bodies[0], RowWriter(self.module, 1, "0"), _Registers())
        elif only_fills_uniform(stage):
            self._fill(stage.plates[0].targets[0], start, stop)
        elif len(bodies) > 1:
            self._irregular(stage, bodies, start, stop, backwards=not forward)
        elif stage.recurrent:
            (self._recur if forward else self._recur_backwards)(bodies[0], start, stop)
        elif is_call(stage.plates[0].bodies[0]):
            self._calls.rows(stage.plates[0], start, stop, reverse)
        else:
            lanes = self.lanes if stage.steps >= self.lanes else MIN_LANES
            if stage.steps >= lanes:
                start = self._rows(bodies[0], lanes, start, stop)
            if start != stop:
                self._rows(bodies[0], 1, start, stop)

    def _rows(self, body: Body, lanes: int, start: Index, stop: Index) -> Index:
        """Run groups of `lanes` rows; give the first row that is left.

        A short plate leaves none: its last group steps back to end at the last row, and counts
        only the rows that are new.
        """
        last_group = None
        if not (isinstance(start, int) and isinstance(stop, int)):
            left_over = self.put(f"and i64 {self.put(f'sub i64 {stop}, {start}')}, {lanes - 1}")
            stop = self.put(f"sub i64 {stop}, {left_over}")
        elif (stop - start) % lanes > 1 and stop - start < MAX_ROWS_TO_OVERLAP:
            last_group = stop - lanes
        else:
            stop -= (stop - start) % lanes
        factors: dict[float, Scalar] = {}
        if lanes > 1 and not body.plate.targets and body.plate.rows >= MIN_ROWS_FOR_PRODUCTS:
            rest, factors = without_logs(body.values[0])
            body = replace(body, values=[rest])
            self.takes_logs_of_products |= bool(factors)
        with (
            self.flow.when(self.put(f"icmp slt i64 {start}, {stop}")),
            self._in_registers([body], lanes) as registers,
        ):
            writer = RowWriter(self.module, lanes, "0")
            products = {c: self.flow.variable(writer.real, writer.number(1.0)) for c in factors}
            with self.flow.loop(start, stop, lanes) as row:
                writer = RowWriter(self.module, lanes, row)
                if last_group is not None:
                    writer.step_back_to(last_group)
                writer.is_aligned = start == 0 and last_group is None
                self._begin_rows(writer, [*body.roots(), *factors.values()])
                self._row(body, writer, registers)
                for c, product in products.items():
                    before = self.flow.load(writer.real, product)
                    factor = writer.if_new(writer.number(factors[c]), 1.0)
                    self.flow.store(
                        writer.real, product, self.put(f"fmul {writer.real} {before}, {factor}")
                    )
                if products and body.plate.rows > MAX_FACTORS:
                    position = self.put(f"and i64 {row}, {MAX_FACTORS - 1}")
                    with self.flow.when(self.put(f"icmp ult i64 {position}, {lanes}")):
                        self._take_logs(products, writer)
            self._take_logs(products, writer)
        return stop

    def _fill(self, target: Column, start: Index, stop: Index) -> None:
        first = self.module.element(
            "double", "%memory", self.put(f"add i64 {start}, {target.entries[0]}")
        )
        args = ["ptr %rng", f"i64 {self.put(f'sub i64 {stop}, {start}')}", f"ptr {first}"]
        self.module.call("double", "@fill_uniform", args, pure=False)

    def _take_logs(self, products: dict[float, str], writer: RowWriter) -> None:
        scalar = RowWriter(self.module, 1, "0")
        for c, product in products.items():
            whole = writer.fold("fmul", self.flow.load(writer.real, product))
            log = self.module.call("double", "@log", [f"double {whole}"])
            scalar.update("double", self.total, self.put(f"fmul double {log}, {scalar.number(c)}"))
            self.flow.store(writer.real, product, writer.number(1.0))

    def _recur(self, body: Body, start: Index, stop: Index) -> None:
        """What a row needs of the row before stays in a register, as memory would slow each
        step.
        """
        first = RowWriter(self.module, 1, str(start))
        carried = [
            (column, position, self.flow.variable("double", first.number(column)))
            for column, position in body.plate.carried().items()
        ]
        with self._in_registers([body], 1) as registers, self.flow.loop(start, stop) as row:
            writer = RowWriter(self.module, 1, row)
            writer.fuses = self.fuses
            writer.names |= {column: self.flow.load("double", held) for column, _, held in carried}
            self._row(body, writer, registers)
            for _, position, held in carried:
                self.flow.store("double", held, writer.number(body.values[position]))

    def _recur_backwards(self, body: Body, start: Index, stop: Index) -> None:
        plate = body.plate
        carried = [
            (c, plate.targets[at], self.flow.variable("double", "0.0"))
            for c, at in plate.carried().items()
        ]
        seeds = [column for column in body.columns() if column.op is ADJOINTS]
        with self._in_registers([body], 1) as registers, self.flow.loop(start, stop) as step:
            writer = RowWriter(self.module, 1, self.put(f"sub i64 {plate.rows - 1}, {step}"))
            writer.fuses = self.fuses
            for column, target, held in carried:
                passed_back = self.flow.load("double", held)
                self.flow.store("double", held, "-0.0")
                registers.sums[column] = held
                for seed in seeds:
                    if seed.entries[0] == target.entries[0]:
                        writer.names[seed] = self.put(
                            f"fadd double {writer.number(seed)}, {passed_back}"
                        )
            self._row(body, writer, registers)
            for column, _, _ in carried:
                del registers.sums[column]
        for column, _, held in carried:
            RowWriter(self.module, 1, "0").write(
                "%adjoints", column, self.flow.load("double", held), add=True
            )

    def _irregular(
        self, stage: Stage, bodies: list[Body], start: Index, stop: Index, backwards: bool
    ) -> None:
        with self._in_registers(bodies, 1) as registers, self.flow.loop(start, stop) as step:
            if backwards:
                step = self.put(f"sub i64 {stage.steps - 1}, {step}")
            row, which = (self.module.lookup(x, step) for x in (stage.step_rows, stage.step_plates))

            def write_row(case: int) -> None:
                self._row(bodies[case], RowWriter(self.module, 1, row), registers)

            self.flow.switch(which, len(bodies), write_row)

    @contextmanager
    def _in_registers(self, bodies: Sequence[Body], lanes: int) -> Iterator[_Registers]:
        """Around a loop: load the slots that all rows share, and sum what they add to one place."""
        writer, registers = RowWriter(self.module, lanes, "0"), _Registers()
        written = np.concatenate([[], *(t.entries for body in bodies for t in body.plate.targets)])
        has_calls = any(is_call(body.plate.bodies[0]) for body in bodies)  # which write anywhere
        for body in () if has_calls else bodies:
            for column in body.columns() if body.plate.rows > 1 else ():
                if column.op is SLOTS and column.stride == 0 and column.entries[0] not in written:
                    registers.values[column] = writer.number(column)
        places: list[Node | None] = [
            p for b in bodies for p, _ in b.adjoints if p in registers.values
        ]
        for place in places if bodies[0].plate.targets else [*places, None]:
            registers.sums[place] = self.flow.variable(writer.real, writer.number(-0.0))
        yield registers
        for place, variable in registers.sums.items():
            whole = writer.fold("fadd", self.flow.load(writer.real, variable))
            pointer = self.total
            if isinstance(place, Column):
                position = place.entries[0] + self._adjoint_offset(place)
                pointer = self.module.element("double", "%adjoints", position)
            writer.update("double", pointer, whole)

    def _shares(self, body: Body, writer: RowWriter) -> list[str]:
        """In a recurrence, testing that each share is finite would cost more than computing it. So
        they are tested together, and computed again with their own tests only if that fails.
        """
        if not body.unchecked:
            return [writer.if_new(writer.number(share), 0.0) for _, share in body.adjoints]
        held = [self.flow.variable("double", writer.number(share)) for share in body.unchecked]
        zero: Scalar = 0.0
        for share in body.unchecked:
            zero = FUSED(share, 0.0, zero)
        with self.flow.when(writer.mask(is_nan(zero))):
            checked = writer.aside()
            for variable, (_, share) in zip(held, body.adjoints, strict=True):
                self.flow.store("double", variable, checked.number(share))
        return [self.flow.load("double", variable) for variable in held]

    def _row(self, body: Body, writer: RowWriter, registers: _Registers) -> None:
        writer.names |= registers.values
        shares = self._shares(body, writer)
        values = list(map(writer.number, body.values))
        for target, value in zip(body.plate.targets, values, strict=False):
            writer.write("%memory", target, value, add=False)
        if not body.plate.targets:
            term = writer.if_new(values[0], 0.0)
            writer.update(writer.real, registers.sums.get(None, self.total), term)
        for (place, _), share in zip(body.adjoints, shares, strict=True):
            if place in registers.sums:
                writer.update(writer.real, registers.sums[place], share)
            else:
                writer.write("%adjoints", place, share, True, self._adjoint_offset(place))
        if is_call(body.plate.bodies[0]):
            self._calls.row(body.plate, writer, reverse=not body.values)

    def _begin_rows(self, writer: RowWriter, roots: Sequence[Scalar]) -> None:
        """Before the expressions of a group of rows are written. It is for chunks to override."""

    def _adjoint_offset(self, place: Node) -> int:
        """From a slot to its adjoint."""
        return 0
