"""A plan as LLVM functions: one loop for each stage, forward and in reverse."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import numpy as np

from foppl.compiler.symbolic.nodes import Node, Scalar, walk
from foppl.runtime.kernels.adjoints import adjoints
from foppl.runtime.kernels.instructions import Module, RowWriter
from foppl.runtime.kernels.legalise import FACTORISE
from foppl.runtime.kernels.plan import Plan, Plate, Stage
from foppl.runtime.kernels.templates import SLOTS, Column, Templates

# Each function gives the sum of the terms that it ran.
#   forward:  runs every stage.
#   gradient: does the same, then leaves the sum's derivatives in the first adjoints.
#   entries:  runs `count` entries, each a stage with a first step and a step to stop at.
Function = Literal["forward", "gradient", "entries"]

_PARAMETERS = (
    "ptr noalias %memory, ptr noalias %adjoints, ptr noalias %data, ptr noalias %index,"
    " ptr %rng, ptr noalias %entries, i64 %count"
)


@dataclass(slots=True)
class _Body:
    """What one row of a plate does."""

    plate: Plate
    value: Scalar | None
    adjoints: list[tuple[Node, Scalar]]
    is_reverse: bool

    def nodes(self) -> list[Node]:
        pairs = [part for pair in self.adjoints for part in pair]
        return walk(pairs if self.value is None else [self.value, *pairs])


class FunctionWriter:
    def __init__(self, plan: Plan, continuous: int, lanes: int) -> None:
        """The first `continuous` inputs are those to differentiate by."""
        self.plan, self.continuous, self.lanes = plan, continuous, lanes
        self.module = Module(len(plan.memory))
        self.put, self.lines = self.module.put, self.module.lines
        self.variables: list[str] = []

    def write(self, function: Function) -> None:
        self.lines += [f"define double @{function}({_PARAMETERS}) nounwind {{"]
        start, self.variables = len(self.lines), []
        self.total = self._variable("double", "0.0")
        {"forward": self._forward, "gradient": self._gradient, "entries": self._entries}[function]()
        self.lines += [f"ret double {self.put(f'load double, ptr {self.total}')}", "}"]
        self.lines[start:start] = self.variables

    def _forward(self) -> None:
        for stage in self.plan.stages:
            self._stage(stage, 0, stage.steps)

    def _gradient(self) -> None:
        memset = "@llvm.memset.p0.i64"
        self.module.declarations[memset] = f"declare void {memset}(ptr, i8, i64, i1)"
        self.lines.append(
            f"call void {memset}(ptr %adjoints, i8 0, i64 {8 * self.module.slots}, i1 0)"
        )
        for stage in self.plan.stages:  # the terms come last, and take their derivatives at once
            self._stage(stage, 0, stage.steps, reverse=stage.is_term)
        for stage in reversed(self.plan.stages):
            if not stage.is_term:
                self._stage(stage, 0, stage.steps, forward=False, reverse=True)

    def _entries(self) -> None:
        with self._loop(0, "%count", 1) as entry:
            first = self.put(f"mul nsw i64 {entry}, 3")
            fields = (self.put(f"add nsw i64 {first}, {field}") for field in range(3))
            pointers = (self.module.element("i64", "%entries", field) for field in fields)
            which, start, stop = (self.put(f"load i64, ptr {pointer}") for pointer in pointers)
            stages = self.plan.stages
            self._switch(which, len(stages), lambda case: self._stage(stages[case], start, stop))

    def _body(self, plate: Plate, forward: bool, reverse: bool) -> _Body:
        pairs = adjoints(plate, self._is_active) if reverse else []
        templates = Templates()
        templates.keep_derivatives = False
        value, *parts = templates.adopt([plate.body, *(part for pair in pairs for part in pair)])
        pairs = list(zip(parts[::2], parts[1::2], strict=True))  # type: ignore[arg-type]
        return _Body(plate, value if forward else None, pairs, reverse)

    def _is_active(self, column: Column) -> bool:
        slots = column.entries
        return column.op is SLOTS and bool(
            ((slots < self.continuous) | (slots >= self.plan.inputs)).any()
        )

    def _stage(
        self,
        stage: Stage,
        start: int | str,
        stop: int | str,
        forward: bool = True,
        reverse: bool = False,
    ) -> None:
        bodies = [self._body(plate, forward, reverse) for plate in stage.plates]
        if stage.steps == 1:
            self._row(bodies[0], RowWriter(self.module, 1, "0"), {})
        elif stage.recurrent:
            self._recurrence(stage, bodies, start, stop, backwards=not forward)
        else:
            if stage.steps >= self.lanes and not _factorises(stage.plates[0]):
                start = self._rows(bodies[0], self.lanes, start, stop)
            if start != stop:
                self._rows(bodies[0], 1, start, stop)

    def _rows(self, body: _Body, lanes: int, start: int | str, stop: int | str) -> int | str:
        """Run as many whole groups of `lanes` rows as there are; give the first row that is left."""
        if isinstance(start, int) and isinstance(stop, int):
            stop -= (stop - start) % lanes
        else:
            left_over = self.put(f"and i64 {self.put(f'sub i64 {stop}, {start}')}, {lanes - 1}")
            stop = self.put(f"sub i64 {stop}, {left_over}")
        with (
            self._unless_empty(start, stop),
            self._in_registers([body], lanes, np.array([])) as (invariants, sums),
            self._loop(start, stop, lanes) as row,
        ):
            writer = RowWriter(self.module, lanes, row)
            writer.names |= invariants
            self._row(body, writer, sums)
        return stop

    def _recurrence(
        self, stage: Stage, bodies: list[_Body], start: int | str, stop: int | str, backwards: bool
    ) -> None:
        written = np.concatenate([plate.targets.entries for plate in stage.plates if plate.targets])
        with (
            self._in_registers(bodies, 1, written) as (invariants, sums),
            self._loop(start, stop, 1) as step,
        ):
            if backwards:
                step = self.put(f"sub i64 {stage.steps - 1}, {step}")
            row = step if len(bodies) == 1 else self.module.lookup(stage.step_rows, step)

            def write_row(case: int) -> None:
                writer = RowWriter(self.module, 1, row)
                writer.names |= invariants
                self._row(bodies[case], writer, sums)

            if len(bodies) == 1:
                write_row(0)
            else:
                self._switch(self.module.lookup(stage.step_plates, step), len(bodies), write_row)

    @contextmanager
    def _in_registers(
        self, bodies: Sequence[_Body], lanes: int, written: np.ndarray
    ) -> Iterator[tuple[dict[Node, str], dict[Node | None, str]]]:
        """Around a loop: load the slots that all rows share, and sum what they add to one place."""
        writer = RowWriter(self.module, lanes, "0")
        shared = [
            node
            for body in bodies
            for node in body.nodes()
            if isinstance(node, Column) and node.op is SLOTS and node.stride == 0
            if body.plate.rows > 1 and node.entries[0] not in written
        ]
        invariants: dict[Node, str] = {column: writer.number(column) for column in shared}
        places: list[Node | None] = [p for b in bodies for p, _ in b.adjoints if p in invariants]
        places += [None] if bodies[0].plate.targets is None else []
        sums = {place: self._variable(writer.real, "zeroinitializer") for place in places}
        yield invariants, sums
        for place, variable in sums.items():
            first, *rest = writer.split(self.put(f"load {writer.real}, ptr {variable}, align 8"))
            for lane in rest:
                first = self.put(f"fadd reassoc double {first}, {lane}")
            pointer = self.total
            if isinstance(place, Column):
                pointer = self.module.element("double", "%adjoints", place.entries[0])
            writer.update("double", pointer, first)

    def _row(self, body: _Body, writer: RowWriter, sums: dict[Node | None, str]) -> None:
        shares = [(place, writer.number(share)) for place, share in body.adjoints]
        if body.value is not None:
            value = writer.number(body.value)
            if body.plate.targets is None:
                writer.update(writer.real, sums.get(None, self.total), value)
            else:
                writer.write("%memory", body.plate.targets, value, add=False)
        for place, share in shares:
            if place in sums:
                writer.update(writer.real, sums[place], share)
            else:
                writer.write("%adjoints", place, share, add=True)
        if body.is_reverse and (node := _factorises(body.plate)):
            writer.factorise("@cholesky_adjoint", node, ["%memory", "%adjoints"])

    def _variable(self, kind: str, initial: object) -> str:
        variable = self.module.name()
        self.variables.append(f"{variable} = alloca {kind}")
        self.lines.append(f"store {kind} {initial}, ptr {variable}")
        return variable

    @contextmanager
    def _unless_empty(self, start: int | str, stop: int | str) -> Iterator[None]:
        inside, after = self.module.name("L"), self.module.name("L")
        some = self.put(f"icmp slt i64 {start}, {stop}")
        self.lines += [f"br i1 {some}, label %{inside}, label %{after}", f"{inside}:"]
        yield
        self.lines += [f"br label %{after}", f"{after}:"]

    @contextmanager
    def _loop(self, start: int | str, stop: int | str, stride: int) -> Iterator[str]:
        counter, top, after = (
            self._variable("i64", start),
            self.module.name("L"),
            self.module.name("L"),
        )
        with self._unless_empty(start, stop):
            self.lines += [f"br label %{top}", f"{top}:"]
            position = self.put(f"load i64, ptr {counter}")
            yield position
            following = self.put(f"add nsw i64 {position}, {stride}")
            self.lines.append(f"store i64 {following}, ptr {counter}")
            more = self.put(f"icmp slt i64 {following}, {stop}")
            self.lines += [f"br i1 {more}, label %{top}, label %{after}", f"{after}:"]

    def _switch(self, which: str, cases: int, write_case: Callable[[int], None]) -> None:
        labels, after = [self.module.name("L") for _ in range(cases)], self.module.name("L")
        targets = " ".join(f"i64 {case}, label %{label}" for case, label in enumerate(labels))
        self.lines.append(f"switch i64 {which}, label %{after} [{targets}]")
        for case, label in enumerate(labels):
            self.lines.append(f"{label}:")
            write_case(case)
            self.lines.append(f"br label %{after}")
        self.lines.append(f"{after}:")


def _factorises(plate: Plate) -> Node | None:
    return plate.body if isinstance(plate.body, Node) and plate.body.op is FACTORISE else None
