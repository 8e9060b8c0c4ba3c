"""A `loop` whose steps read the value that it passes on, as a chain of finite latents or a scan."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from foppl.compiler.analysis.vertices import may_fault
from foppl.compiler.frontend.axes.gathering import Computed, after, gathered
from foppl.compiler.frontend.axes.latents import finite_arrays_in
from foppl.compiler.frontend.axes.splits import Irregular, NeedsUnrolling, Split
from foppl.compiler.frontend.axes.states import ChainState, ScanState
from foppl.compiler.frontend.rolling_builder import RollingBuilder
from foppl.compiler.frontend.unroll import Step
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.items import Numbers
from foppl.compiler.graph.values import Value, Vector
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import Previous, Read, VertexArray

FIRST_STEPS = 2  # are unrolled, since a state often starts as a constant


def step_numbers(rows: int) -> Vector:
    return Vector(Numbers(np.arange(rows, dtype=float)))


def recurrence(
    builder: RollingBuilder, rows: int, value: Value, step: Step, keeps_all: bool
) -> tuple[int, Vector]:
    """How many steps it has taken, and the values that they gave, or else only the last."""
    values: list[Value] = []
    for done in range(FIRST_STEPS + 1):
        steps = _Steps(builder, range(done, rows), step, keeps_all)
        with suppress(Irregular, Split):
            rest = (
                steps.chain(ChainState(value))
                if done < FIRST_STEPS
                else steps.scan(ScanState(value))
            )
            return rows, after(values, rest)
        if done < FIRST_STEPS:
            values.append(value := step(done, float(done), value))
    return FIRST_STEPS, Vector(values)


class _Steps:
    def __init__(self, builder: RollingBuilder, rows: range, step: Step, keeps_all: bool) -> None:
        self.builder, self.rows, self.step, self.keeps_all = builder, rows, step, keeps_all

    def _on_all_rows(self, value: Value) -> tuple[Value, list[Vertex]]:
        """The value that a step gives, and its vertices."""
        builder, rows = self.builder, self.rows
        assert builder.axis
        builder.axis.is_recurrent = True
        index = gathered(step_numbers(rows.stop), rows)
        result = builder.axis.settled(self.step(rows.start, index, builder.axis.settled(value)))
        return result, builder.vertices[builder.first_vertex :]

    def _values(self, of_all: Callable[[], Value], last: Callable[[], Value]) -> Vector:
        if not self.keeps_all:
            return Vector([last()])
        count = len(self.rows)
        try:
            with self.builder.attempt(range(count)) as axis:
                return Vector(Computed(count, [axis.part(of_all())], {}))
        except (Irregular, Split):
            raise NeedsUnrolling from None  # since the steps' arrays have been added

    def chain(self, state: ChainState) -> Vector:
        builder, rows, previous = self.builder, self.rows, Previous(state.first)
        finite_arrays_in(state.first.expressions())
        with builder.attempt(rows):
            result, made = self._on_all_rows(state.of(previous))
            latent = next((vertex for vertex in made if vertex.kind == "sample"), None)
            if not (isinstance(latent, VertexArray) and state.is_of(latent, result)):
                raise Irregular
            if any({*finite_arrays_in(vertex.expressions())} - {latent} for vertex in made):
                raise Irregular
        latent.previous, undo = previous, builder.checkpoint()
        self.step(rows.start, float(rows.start), state.value)  # a rehearsal, as for any other part
        undo()
        return self._values(lambda: state.of(latent), lambda: state.of(latent.at(len(rows) - 1)))

    def scan(self, state: ScanState) -> Vector:
        """The state's ranges are guessed, and widened until a step stays inside them."""
        builder, count = self.builder, len(self.rows)
        if self.keeps_all and not (builder.may_read() and count >= vertex_arrays.MIN_ROWS_A_LOOP):
            raise Irregular  # as for a `cumsum`
        while True:
            undo = builder.checkpoint()
            with builder.attempt(self.rows) as axis:
                result, arrays = self._on_all_rows(state.symbolic())
                if scan := state.scan(result):
                    axis.check_size(scan.parts())
                    if finite_arrays_in(scan.parts()) or any(map(_is_unfit_to_scan, arrays)):
                        raise Irregular
                    break
            undo()
        named = [x.value for x in builder.computed_bindings.values() if x.latent in arrays]
        needed = scan.needed_by([*named, *(x for array in arrays for x in array.expressions())])
        for array in arrays:
            array.scan = needed  # type: ignore[attr-defined]
        builder.has_stand_ins = True
        builder.has_read |= self.keeps_all
        return self._values(
            lambda: state.read(scan, count, lambda series: Read(series, np.arange(count))),
            lambda: state.read(scan, count, lambda series: series.at(count - 1)),
        )


def _is_unfit_to_scan(array: Vertex) -> bool:
    """Only real rows could show how often a fault is met."""
    uses = [array] if array.kind == "sample" else array.expressions()
    return may_fault(array) or bool(finite_arrays_in(uses))
