"""A plan as LLVM functions, which run its stages forward and in reverse."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, TypeVar

from foppl.compiler.llvm.chunks import ChunkWriter
from foppl.compiler.llvm.flow import Flow
from foppl.compiler.llvm.module import Module
from foppl.compiler.llvm.stages import StageWriter
from foppl.compiler.loops.chunks import Chunks
from foppl.compiler.loops.plan import Plan
from foppl.compiler.loops.plates import Stage

# Each function gives the sum of the terms that it ran.
#   forward:  runs every stage.
#   gradient: does the same, then leaves the sum's derivatives in the first adjoints.
#   entries:  runs `count` entries, each a stage with a first step and a step to stop at.
# If the plan has chunks, the first two leave out those stages. A second part runs them for chunk
# number `count`, on the chunk's own adjoints, and a third is the gradient's reverse pass.
Function = Literal["forward", "gradient", "entries"]

_PARAMETERS = (
    "ptr noalias %memory, ptr noalias %adjoints, ptr noalias %data, ptr noalias %index,"
    " ptr %rng, ptr noalias %entries, i64 %count"
)
# Without the alignment, each vector that is spilled to the stack straddles two cache lines.
_ATTRIBUTES = "nounwind alignstack(64)"

_Writer = TypeVar("_Writer", bound=StageWriter)


class FunctionWriter:
    def __init__(self, plan: Plan, continuous: int, lanes: int, settings: int) -> None:
        """The first `continuous` inputs are differentiated by, and the last are `settings`."""
        self.plan, self.continuous, self.lanes = plan, continuous, lanes
        # A test or a rounding of a discrete input must come out as it does in the evaluator.
        self.fuses = 0 < continuous == plan.inputs - settings
        self.takes_logs_of_products = False
        self.module = Module(len(plan.memory))
        self.flow, self.put = Flow(self.module), self.module.put

    def write(self, function: Function) -> dict[str, str]:
        """Gives the names of its parts: `start` and, with chunks, `chunk` and perhaps `finish`."""
        derives = function == "gradient"
        if self.plan.chunks and function != "entries":
            return self._in_parts(function, self.plan.chunks, derives)
        with self._function(function, StageWriter) as writer:
            if function == "entries":
                self._entries(writer)
            else:
                self._forward(writer, self.plan.stages, derives)
            if derives:
                self._reverse(writer)
        return {"start": function}

    def _in_parts(self, name: str, chunks: Chunks, derives: bool) -> dict[str, str]:
        with self._function(name, StageWriter) as writer:
            others = [stage for stage in self.plan.stages if stage not in chunks.stages]
            self._forward(writer, [*others, *chunks.left_over(self.lanes)], derives)
        with self._function(f"{name}_chunk", ChunkWriter) as chunk:
            if derives:
                self._clear_adjoints(len(chunks.slots))
            for stage in chunks.stages:
                chunk.write_share(stage, derives)
        if not derives:
            return {"start": name, "chunk": f"{name}_chunk"}
        with self._function("reverse", StageWriter) as writer:
            self._reverse(writer)
        return {"start": name, "chunk": f"{name}_chunk", "finish": "reverse"}

    @contextmanager
    def _function(self, name: str, kind: type[_Writer]) -> Iterator[_Writer]:
        with self.flow.function(f"define double @{name}({_PARAMETERS}) {_ATTRIBUTES}"):
            writer = kind(self.plan, self.flow, self.continuous, self.lanes, self.fuses)
            yield writer
            self.module.lines.append(f"ret double {self.flow.load('double', writer.total)}")
        self.takes_logs_of_products |= writer.takes_logs_of_products

    def _clear_adjoints(self, count: int) -> None:
        args = ["ptr %adjoints", "i8 0", f"i64 {8 * count}", "i1 0"]
        self.module.run("@llvm.memset.p0.i64", args)

    def _forward(self, writer: StageWriter, stages: Sequence[Stage], derives: bool) -> None:
        """The terms come last, and take their derivatives at once."""
        if derives:
            self._clear_adjoints(self.module.slots)
        for stage in stages:
            writer.write(stage, 0, stage.steps, reverse=derives and stage.is_term)

    def _reverse(self, writer: StageWriter) -> None:
        for stage in reversed(self.plan.stages):
            if not stage.is_term:
                writer.write(stage, 0, stage.steps, forward=False, reverse=True)

    def _entries(self, writer: StageWriter) -> None:
        stages = self.plan.stages
        with (
            self.flow.when(self.put("icmp sgt i64 %count, 0")),
            self.flow.loop(0, "%count") as entry,
        ):
            first = self.put(f"mul nsw i64 {entry}, 3")
            fields = (self.put(f"add nsw i64 {first}, {offset}") for offset in range(3))
            pointers = (self.module.element("i64", "%entries", position) for position in fields)
            which, start, stop = (self.flow.load("i64", pointer) for pointer in pointers)
            self.flow.switch(
                which, len(stages), lambda case: writer.write(stages[case], start, stop)
            )
