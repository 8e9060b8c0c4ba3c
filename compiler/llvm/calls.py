"""LLVM IR for a plate of calls of a routine, forward and in reverse."""

from functools import reduce

import numpy as np

from foppl.compiler.ir.calls import Routine
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.llvm.flow import Flow, Index
from foppl.compiler.llvm.instructions import RowWriter
from foppl.compiler.loops.plan import Plan
from foppl.compiler.loops.plates import Plate


def _parts(plate: Plate) -> tuple[Routine, tuple[Scalar, ...], tuple[Scalar, ...]]:
    """The routine, the addresses of its operands, and its sizes."""
    [call] = plate.bodies
    assert isinstance(call, Node) and isinstance(call.op, Routine)
    return call.op, call.args[: call.op.operands], call.args[call.op.operands :]


class CallWriter:
    def __init__(self, plan: Plan, flow: Flow) -> None:
        self.plan, self.flow, self.module, self.put = plan, flow, flow.module, flow.put

    def rows(self, plate: Plate, start: Index, stop: Index, reverse: bool) -> None:
        """The calls of some rows that do not read one another, in one batch if they can be."""
        if reverse and not _parts(plate)[0].has_adjoint:
            return
        step = self._batch_step(plate)
        count = self.put(f"sub i64 {stop}, {start}") if step else "1"
        if step and reverse:  # one row's fault must not reach the others' adjoints
            finite = self._is_finite(plate, RowWriter(self.module, 1, str(start)), count)
            count = self.put(f"select i1 {finite}, i64 {count}, i64 1")
        with self.flow.loop(start, stop, count) as row:
            self.row(plate, RowWriter(self.module, 1, row), reverse, count, step)

    def row(
        self, plate: Plate, writer: RowWriter, reverse: bool, count: str = "1", step: int = 0
    ) -> None:
        """One call, for `count` rows from the writer's."""
        routine, operands, sizes = _parts(plate)
        if reverse and not routine.has_adjoint:
            return
        addresses = [writer.number(x) for x in (*operands, *plate.targets)]
        args = [
            f"ptr @{routine.context}" if routine.context else "ptr null",
            *(self._pointer("%memory", address) for address in addresses),
        ]
        if reverse:
            adjoints = [self._pointer("%adjoints", address) for address in addresses]
            args += ["ptr null", *adjoints[1:]] if self._is_constant(operands[0]) else adjoints
        args += [f"i64 {self._integer(writer.number(size))}" for size in sizes]
        args += [f"i64 {count}", f"i64 {step}"] if routine.batches else []
        if routine.context:
            self.module.declare("void", f"@{routine.context}", "", pure=False)
        if reverse:
            with self.flow.when(self._is_finite(plate, writer, count)):
                self.module.call("double", f"@{routine.name}_adjoint", args, pure=False)
            return
        # A random choice among arrays may be a fault, which is no address.
        known = (self.put(f"fcmp oge double {address}, 0.0") for address in addresses)
        present = reduce(lambda a, b: self.put(f"and i1 {a}, {b}"), known)
        with self.flow.when(present):
            self.module.call("double", f"@{routine.name}", args, pure=False)
        with self.flow.when(self.put(f"xor i1 {present}, true")):
            self.module.call("double", "@fill_nan", self._result(plate, writer, count), pure=False)

    def _batch_step(self, plate: Plate) -> int:
        """The distance between the rows' last operands if one call can do all the rows, or 0."""
        routine, (*shared, last), sizes = _parts(plate)
        if not routine.batches or any(isinstance(size, Node) for size in sizes):
            return 0
        if not (all(isinstance(x, Column) and x.stride == 0 for x in shared)):
            return 0
        if not isinstance(last, Column):
            return 0
        # An address that is chosen in a run is zero until then.
        operands, results = (self.plan.memory[x.entries] for x in (last, *plate.targets))
        steps = np.diff(operands)
        is_even = (steps == steps[0]).all() and steps[0] > 0 and operands.all()
        is_packed = (np.diff(results) == routine.length(*sizes)).all()
        return int(steps[0]) if is_even and is_packed else 0

    def _is_constant(self, address: Scalar) -> bool:
        constants = self.plan.constant_blocks
        return isinstance(address, Column) and constants.issuperset(address.entries.tolist())

    def _is_finite(self, plate: Plate, writer: RowWriter, count: str) -> str:
        flag = self.module.call("i64", "@all_finite", self._result(plate, writer, count), False)
        return self.put(f"icmp ne i64 {flag}, 0")

    def _result(self, plate: Plate, writer: RowWriter, count: str) -> list[str]:
        """The arguments for the result of these rows: a pointer to it, and its length."""
        routine, _, sizes = _parts(plate)
        given = [size.entries if isinstance(size, Column) else size for size in sizes]
        lengths = np.asarray(routine.length(*given), np.int64)
        length = self.module.lookup(lengths, writer.row) if lengths.ndim else lengths
        first = self._pointer("%memory", writer.number(plate.targets[0]))
        return [first, f"i64 {self.put(f'mul i64 {count}, {length}')}"]

    def _integer(self, number: str) -> str:
        return self.put(f"fptosi double {number} to i64")

    def _pointer(self, array: str, address: str) -> str:
        return f"ptr {self.module.element('double', array, self._integer(address))}"
