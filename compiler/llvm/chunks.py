"""LLVM IR for a chunk of the large plates of terms, in the form that is quickest on tall data."""

import math
from collections.abc import Sequence
from dataclasses import replace

from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import ADD, DATA, Node, Scalar, total, walk
from foppl.compiler.llvm.bodies import Body
from foppl.compiler.llvm.instructions import RowWriter
from foppl.compiler.llvm.stages import StageWriter
from foppl.compiler.loops.plates import Stage
from foppl.compiler.loops.templates import Templates

PARTIAL_SUMS = 4  # a processor starts about so many additions in the time that one takes


class ChunkWriter(StageWriter):
    """The chunk's number is `%count`, and `%adjoints` are its own."""

    def write_share(self, stage: Stage, derives: bool) -> None:
        assert self.plan.chunks
        [plate], whole = stage.plates, stage.steps - stage.steps % self.lanes
        rows = self.lanes * math.ceil(stage.steps / (self.lanes * self.plan.chunks.count))
        first = self.put(f"mul nsw i64 %count, {rows}")
        start, stop = (
            self.module.call("i64", "@llvm.smin.i64", [f"i64 {row}", f"i64 {whole}"])
            for row in (first, self.put(f"add nsw i64 {first}, {rows}"))
        )
        if self.fuses:
            plate = replace(plate, bodies=[_with_partial_sums(plate.bodies[0])])
        body = Body.of(plate, True, self._is_active if derives else None, recurrent=False)
        self._rows(body, self.lanes, start, stop)

    def _begin_rows(self, writer: RowWriter, roots: Sequence[Scalar]) -> None:
        writer.is_aligned, writer.fuses = True, self.fuses
        if data := [x for x in walk(roots) if isinstance(x, Column) and x.op is DATA]:
            writer.read_interleaved(data)

    def _adjoint_offset(self, place: Node) -> int:
        assert self.plan.chunks and isinstance(place, Column)
        return self.plan.chunks.offset(place)


def _with_partial_sums(body: Scalar) -> Scalar:
    """In a + b + c + …, each addition waits for the one before. In partial sums, fewer do."""
    nodes, templates = walk([body]), Templates()
    continued = {node.args[0] for node in nodes if node.op is ADD}
    made: dict[Scalar, Scalar] = {}
    for node in (node for node in nodes if node.op is ADD and node not in continued):
        terms: list[Scalar] = [node]
        while isinstance(terms[-1], Node) and terms[-1].op is ADD:
            terms += terms.pop().args[::-1]  # type: ignore[union-attr]
        if len(terms) >= 2 * PARTIAL_SUMS:
            terms = templates.adopt(terms[::-1], made)
            made[node] = total(total(terms[i::PARTIAL_SUMS]) for i in range(PARTIAL_SUMS))
            [made[node]] = templates.adopt([made[node]])
    return templates.adopt([body], made)[0]
