"""Pictures of a graph: with plates, as a textbook draws it, or vertex by vertex."""

from collections.abc import Iterable
from contextlib import suppress

from foppl.compiler.drawing.outline import Outline
from foppl.compiler.drawing.output.dot import as_digraph
from foppl.compiler.drawing.output.effort import CannotDraw, TooLarge
from foppl.compiler.drawing.output.figure import Figure
from foppl.compiler.drawing.output.layout import Drawing
from foppl.compiler.drawing.plate_view import plate_view
from foppl.compiler.drawing.selection import chosen_by
from foppl.compiler.drawing.unrolled_view import check_unrollable, unrolled_view
from foppl.compiler.graph.graph import Graph
from foppl.grammar.errors import OptionError
from foppl.grammar.limits import room_to_work

__all__ = ["FORMATS", "STYLES", "CannotDraw", "TooLarge", "render", "to_graphviz"]

FORMATS = ("svg", "png", "pdf", "dot")
STYLES = ("formulas", "names", "data")


def to_graphviz(
    graph: Graph, *, unrolled: bool = False, only: Iterable[str] = (), style: str = "formulas"
) -> Drawing:
    """The picture as a `graphviz.Digraph`, which shows and saves itself without a `dot` program.

    `only` has names as a summary prints them, to be drawn with their Markov blanket and nothing
    else. The style `names` has no formulas. `data` adds shapes for the data, and for the
    deterministic values that the program names.
    """
    if style not in STYLES:
        hint = f"the styles are {', '.join(STYLES)}"
        raise OptionError(f"a graph can't be drawn in the style `{style}`", hint=hint)
    names = [only] if isinstance(only, str) else list(map(str, only))
    with room_to_work():
        figure = _figure(graph, unrolled, names, shows_data=style == "data")
    return as_digraph(figure, has_captions=style != "names")


def render(
    graph: Graph,
    format: str,
    *,
    unrolled: bool = False,
    only: Iterable[str] = (),
    style: str = "formulas",
) -> bytes:
    """The picture as a file's contents. `dot` is the source, with no positions, for editing."""
    if format not in FORMATS:
        hint = f"the formats are {', '.join(FORMATS)}"
        raise OptionError(f"a graph can't be drawn as `{format}`", hint=hint)
    drawing = to_graphviz(graph, unrolled=unrolled, only=only, style=style)
    return str(drawing.source).encode() if format == "dot" else drawing.laid_out(format)


def _figure(graph: Graph, unrolled: bool, names: list[str], shows_data: bool) -> Figure:
    chosen = [part for name in names for part in chosen_by(graph.rolled, name)]
    if unrolled or any(part.start for part in chosen):
        with suppress(*() if unrolled else [TooLarge]):
            check_unrollable(graph, chosen)
            return unrolled_view(Outline(graph, True, shows_data), chosen)
    return plate_view(Outline(graph, False, shows_data), chosen, shows_data)
