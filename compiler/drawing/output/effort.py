"""How much work a picture is for Graphviz, which can't be interrupted once it has started."""

from dataclasses import dataclass

from foppl.compiler.drawing.output.figure import Figure, FigureShape
from foppl.grammar.errors import FopplError

MAX_SHAPES = 1000
MAX_ARROWS = 3000
MAX_EFFORT = 25_000
MAX_CAREFUL_EFFORT = 3000  # beyond this, speed comes before beauty


class CannotDraw(FopplError):
    """There is no picture, though nothing is wrong with the model."""


class TooLarge(CannotDraw):
    """A picture that would take minutes to lay out, and that nobody could read."""


@dataclass(frozen=True)
class Limits:
    shapes: str  # what the shapes stand for
    hint: str

    def check_shapes(self, count: int) -> None:
        if count > MAX_SHAPES:
            self._refuse(f"{count:,} {self.shapes}, and the limit is {MAX_SHAPES:,}")

    def check_arrows(self, count: int) -> None:
        if count > MAX_ARROWS:
            self._refuse(f"{count:,} arcs, and the limit is {MAX_ARROWS:,}")

    def check_layout(self, figure: Figure) -> None:
        if effort(figure) > MAX_EFFORT:
            self._refuse(f"{len(figure.arrows):,} arcs, too many of them long")

    def _refuse(self, excess: str) -> None:
        raise TooLarge(f"this picture is too large to lay out: it has {excess}", hint=self.hint)


def effort(figure: Figure) -> int:
    """About how many layers the arrows cross in all. Graphviz places a point at each crossing."""
    layer = layers(figure)
    return sum(max(abs(layer[arrow.head] - layer[arrow.tail]), 1) for arrow in figure.arrows)


def layers(figure: Figure) -> dict[FigureShape, int]:
    """A guess at how far down each shape is drawn."""
    leader = {shape: shape for shape in figure.shapes}
    leader |= {shape: row[0] for row in figure.rows for shape in row}
    ends = [(leader[arrow.tail], leader[arrow.head]) for arrow in figure.arrows if arrow.descends]
    depths: dict[FigureShape, int] = {}
    for tail, head in ends:
        if tail is not head:
            depths[head] = max(depths.get(head, 0), depths.get(tail, 0) + 1)
    # A shape with no parents sinks to just above its highest child.
    sunk: dict[FigureShape, int] = {}
    for tail, head in ends:
        if tail not in depths and head in depths:
            sunk[tail] = min(sunk.get(tail, depths[head]), depths[head] - 1)
    depths |= sunk
    return {shape: depths.get(leader[shape], 0) for shape in figure.shapes}
