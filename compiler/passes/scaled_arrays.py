"""The latent arrays that a program has non-centred by hand, as in (+ loc (* scale z))."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.smoothness import Smoothness
from foppl.compiler.analysis.vertices import ancestry
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import Read, VertexArray, is_row_leaf, series_read_by
from foppl.compiler.ir.nodes import ADD, MULTIPLY, Node, Scalar, total, walk
from foppl.compiler.ir.ranges import range_of
from foppl.compiler.ir.scans import STATE, Scan


class ArrayUse(NamedTuple):
    loc: Scalar
    scale: Scalar
    scans: list[Scan]  # whose state those read, as the loc of a `cumsum`'s term does


class RowNodes:
    """The expressions over a model's axes, where the analyses otherwise see only examples."""

    def __init__(self, model: Model) -> None:
        parts = [x for vertex in (*model.vertices, *model.arrays) for x in vertex.expressions()]
        series = series_read_by(walk(parts))
        self.nodes = walk([*model.nodes, *parts, *(x for s in series for x in s.expressions())])
        scans = [*(array.scan for array in model.arrays), *(each.scan for each in series)]
        self._scan_of = {state: scan for scan in scans for state in scan.state}
        self.smoothness = Smoothness(self.nodes)
        self._users: dict[Scalar, list[Node]] = defaultdict(list)
        self._gathers: dict[Scalar, list[Node]] = defaultdict(list)
        for node in self.nodes:
            if type(node) is Read:
                self._gathers[node.source.value].append(node)
            for arg in node.args:
                self._users[arg].append(node)

    def uses(self, standard: Collection[Vertex]) -> Iterator[tuple[Vertex, ArrayUse]]:
        """Of the arrays among the latents that may be so. No use depends on any of those."""
        for array in standard:
            if type(array) is VertexArray and (scale := self._scale(array)):
                for loc in (self._loc(array), 0.0):
                    nodes = walk([loc, scale])
                    scans = [self._scan_of[node] for node in nodes if node.op is STATE]
                    nodes += walk(x for scan in scans for x in scan.parts())
                    sources = (x for x in nodes if isinstance(x, Vertex) and x is not array)
                    above = ancestry(sources, lambda v: v.expressions(), lambda _: True)
                    if set(standard).isdisjoint(above) and not range_of(loc).doubtful:
                        yield array, ArrayUse(loc, scale, scans)
                        break

    def _scale(self, array: VertexArray) -> Scalar | None:
        scales: set[tuple[Node, ...]] = set()
        for z in (array, *self._gathers[array]):
            for user in self._users[z]:
                factors = tuple(x for x in user.args if isinstance(x, Node) and x is not z)
                is_elsewhere = z is not array and any(map(is_row_leaf, walk(factors)))
                if user.op is not MULTIPLY or is_elsewhere or array in walk(factors):
                    return None
                scales.add(factors)
        if len(scales) != 1 or not (factors := scales.pop()):
            return None
        scale = MULTIPLY(*factors) if factors[1:] else factors[0]
        varying, switching = self.smoothness.varying, self.smoothness.switching
        is_smooth = not varying.isdisjoint(factors) and switching.isdisjoint(factors)
        return (
            scale if is_smooth and range_of(scale).lo > 0 and not range_of(scale).doubtful else None
        )

    def _loc(self, array: VertexArray) -> Scalar:
        match [(product, self._users[product]) for product in self._users[array]]:
            case [(product, [whole])] if whole.op is ADD and not self._gathers[array]:
                others = (x for x in whole.args if x is not product)
                return total(x for x in others if x not in self.smoothness.switching)
        return 0.0
