"""Running a kernel many times, and keeping its outputs."""

from foppl.runtime.native.machine import Control, Machine, run_whole, shift
from foppl.runtime.native.structs import Bytes, Doubles, Integers, Struct, native, routine
from foppl.runtime.native.vectors import copy


class Recorder(Struct):
    """Runs a kernel, and appends its outputs to two tables. Small whole numbers take a byte
    each.
    """

    machine: Machine
    real_slots: Integers
    real_width: int
    reals: Doubles
    byte_slots: Integers
    byte_width: int
    bytes: Bytes
    gradient_width: int
    gradients: Doubles
    row: int


@native
def record(recorder: Recorder, inputs: Doubles) -> float:
    memory = recorder.machine.memory
    copy(memory, inputs, recorder.machine.inputs)
    total = run_whole(recorder.machine)
    reals, slots = shift(recorder.reals, recorder.row * recorder.real_width), recorder.real_slots
    for i in range(recorder.real_width):
        reals[i] = memory[slots[i]]
    small, slots = shift(recorder.bytes, recorder.row * recorder.byte_width), recorder.byte_slots
    for i in range(recorder.byte_width):
        value = memory[slots[i]]
        small[i] = int(value) if abs(value) < 128 else 0
    width = recorder.gradient_width
    copy(shift(recorder.gradients, recorder.row * width), recorder.machine.adjoints, width)
    recorder.row += 1
    return total


@routine
def record_rows(
    recorder: Recorder, inputs: Doubles, rows: int, totals: Doubles, control: Control
) -> None:
    for row in range(rows):
        if control.stop:
            return
        totals[row] = record(recorder, shift(inputs, row * recorder.machine.inputs))
        control.done += 1
