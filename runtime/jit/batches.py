"""Running a kernel many times, and keeping its outputs."""

from foppl.runtime.jit.primitives import shift
from foppl.runtime.jit.structs import Bytes, Doubles, Integers, Struct, native, routine
from foppl.runtime.jit.vectors import copy
from foppl.runtime.jit.workspace import Control, Workspace, run_whole


class OutputRecorder(Struct):
    """Runs a kernel, and appends its outputs to two tables. Small whole numbers take a byte
    each.
    """

    workspace: Workspace
    real_slots: Integers
    real_width: int
    reals: Doubles
    byte_slots: Integers
    byte_width: int
    bytes: Bytes
    gradient_slots: Integers
    gradient_width: int
    gradients: Doubles
    row: int


@native
def record(recorder: OutputRecorder, inputs: Doubles) -> float:
    memory = recorder.workspace.memory
    copy(memory, inputs, recorder.workspace.inputs)
    total = run_whole(recorder.workspace)
    reals, slots = shift(recorder.reals, recorder.row * recorder.real_width), recorder.real_slots
    for i in range(recorder.real_width):
        reals[i] = memory[slots[i]]
    small, slots = shift(recorder.bytes, recorder.row * recorder.byte_width), recorder.byte_slots
    for i in range(recorder.byte_width):
        value = memory[slots[i]]
        small[i] = int(value) if abs(value) < 128 else 0
    for i in range(recorder.gradient_width):
        adjoint = recorder.workspace.adjoints[recorder.gradient_slots[i]]
        recorder.gradients[recorder.row * recorder.gradient_width + i] = adjoint
    recorder.row += 1
    return total


@routine
def record_rows(
    recorder: OutputRecorder, inputs: Doubles, rows: int, totals: Doubles, control: Control
) -> None:
    for row in range(rows):
        if control.stop:
            return
        totals[row] = record(recorder, shift(inputs, row * recorder.workspace.inputs))
        control.done += 1
