"""A `loop` whose steps read the value that it passes on, as a chain of finite latents or a scan."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from foppl.compiler.analysis.vertices import may_fault
from foppl.compiler.frontend.axes.gathering import Computed, after, gathered
from foppl.compiler.frontend.axes.latents import finite_arrays_in, uses_of
from foppl.compiler.frontend.axes.splits import Irregular, NeedsUnrolling, Split
from foppl.compiler.frontend.axes.states import ChainState, ScanState
from foppl.compiler.frontend.rolling_builder import RollingBuilder
from foppl.compiler.frontend.unroll import Step
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.items import Numbers
from foppl.compiler.graph.values import Value, Vector
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import Previous
from foppl.compiler.ir.nodes import walk
from foppl.compiler.ir.scans import Scan
from foppl.grammar.errors import FopplError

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
            rest = steps.chain(ChainState(value)) if done < FIRST_STEPS else steps.scan(value)
            return steps.rows.stop, after(values, rest)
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
        builder.axis.takes_gaps = builder.takes_gaps and builder.may_read()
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

    def _rehearse(self, rows: list[int], value: Value) -> None:
        """For the checks and labels that need a constant, or an empty cell."""
        for row in rows:
            undo = self.builder.checkpoint()
            try:
                self.step(row, float(row), value)
            except FopplError:
                raise NeedsUnrolling from None
            undo()

    def chain(self, state: ChainState) -> Vector:
        builder, rows, previous = self.builder, self.rows, Previous(state.first)
        finite_arrays_in(state.first.expressions())
        with builder.attempt(rows) as axis:
            result, made = self._on_all_rows(state.of(previous))
            latent = next(iter(finite_arrays_in(x for v in made for x in uses_of(v))), None)
            if not (latent and latent in made and state.is_of(latent, result)):
                raise Irregular
            if any({*finite_arrays_in(uses_of(vertex))} - {latent} for vertex in made):
                raise Irregular
        latent.previous = previous
        self._rehearse([rows.start, *sorted(axis.gaps)], state.value)
        return self._values(lambda: state.of(latent), lambda: state.of(latent.at(len(rows) - 1)))

    def scan(self, value: Value) -> Vector:
        builder, state = self.builder, ScanState(value, len(self.rows))
        if self.keeps_all and not (
            builder.may_read() and state.rows >= vertex_arrays.MIN_ROWS_A_LOOP
        ):
            raise Irregular  # as for a `cumsum`
        while True:
            undo = builder.checkpoint()
            with builder.attempt(self.rows) as axis:
                axis.takes_both_arms = state.starts_with_data()
                result, arrays = self._on_all_rows(state.symbolic())
                if scan := state.scan(result):
                    axis.check_size(scan.parts())
                    if finite_arrays_in(scan.parts()) or any(map(_is_unfit_to_scan, arrays)):
                        raise Irregular
                    if self.keeps_all and _takes_in_cells(scan):
                        raise Irregular  # elements that are missing cells have those cells' names
                    break
            undo()
        if (rows := _before_forecast(self.rows, arrays, scan)) != self.rows:
            undo()
            self.rows = rows
            return self.scan(value)
        self._rehearse(sorted(axis.gaps), value)
        named = [x.value for x in builder.computed_bindings.values() if x.latent in arrays]
        needed = scan.needed_by([*named, *(x for array in arrays for x in array.expressions())])
        for array in arrays:
            array.scan = needed  # type: ignore[attr-defined]
        builder.has_stand_ins = True
        builder.has_read |= self.keeps_all
        return self._values(lambda: state.read(scan), lambda: state.read(scan, state.rows - 1))


def _is_unfit_to_scan(array: Vertex) -> bool:
    """Only real rows could show how often a fault is met."""
    return may_fault(array) or bool(finite_arrays_in(uses_of(array)))


def _takes_in_cells(scan: Scan) -> bool:
    return any(isinstance(node, Vertex) and node.mask for node in walk(scan.parts()))


def _before_forecast(rows: range, arrays: list[Vertex], scan: Scan) -> range:
    """Missing cells that the state takes in are inferred, so those at the end are left single."""
    if not _takes_in_cells(scan):
        return rows
    lasts = [array.places[-1] for array in arrays if array.kind != "sample"]  # type: ignore[attr-defined]
    return rows[: max(lasts, default=len(rows)) + 1]
