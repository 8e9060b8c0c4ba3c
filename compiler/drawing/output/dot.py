"""A figure as DOT: how each thing looks, and how users' names are kept as plain text."""

import html
import math
import re
from collections import Counter
from itertools import pairwise

import graphviz

from foppl.compiler.drawing.output.effort import MAX_CAREFUL_EFFORT, effort, layers
from foppl.compiler.drawing.output.figure import Arrow, Figure, FigureShape, Frame, Role
from foppl.compiler.drawing.output.layout import Drawing

# An SVG names its fonts and does not carry them, so these are of about one width.
_FONT = "DejaVu Serif,Georgia,serif"
_INK, _FAINT, _SHADE = "#222222", "#777777", "#d0d0d0"

_GRAPH = {"fontname": _FONT, "nodesep": "0.35", "ranksep": "0.4", "pad": "0.15"}
_HASTY = {"splines": "line", "nslimit": "2", "mclimit": "0.2"}
_NODE = {"fontname": _FONT, "color": _INK, "margin": "0.02,0.03", "fillcolor": "white"}
_EDGE = {"fontname": _FONT, "fontsize": "10", "color": _INK, "arrowsize": "0.7"}
_PLATE = {"style": "rounded", "labeljust": "r", "fontsize": "12", "margin": "10", "color": _FAINT}
_BROAD = 20  # shapes in one layer
_LINE_WIDTH = 40
_ROLES: dict[Role, dict[str, str]] = {
    "latent": {},
    "observed": {"fillcolor": _SHADE},
    "partly observed": {"fillcolor": f"{_SHADE};0.5:white"},
    "factor": {"shape": "box", "fillcolor": _SHADE, "margin": "0.1,0.06"},
    "data": {"shape": "note", "fillcolor": "#f0f0f0", "margin": "0.1,0.04"},
    "computed": {"shape": "box", "margin": "0.1,0.06"},
    "echo": {"color": "#aaaaaa", "fontcolor": _FAINT},
}


def as_digraph(figure: Figure, has_captions: bool) -> Drawing:
    drawing = Drawing("model", graph_attr=_GRAPH, node_attr=_NODE, edge_attr=_EDGE)
    _arrange(drawing, figure)
    if not figure.shapes:
        drawing.attr(label="no random variables", fontcolor=_FAINT)
    ids = _identifiers(figure.shapes)
    groups: dict[Frame | None, graphviz.Digraph] = {None: drawing}
    entered = _entered_frames(figure)
    for number, frame in enumerate(figure.frames):
        # Arrows come in at the top and leave at the bottom; the label keeps out of their way.
        look = _PLATE | {"label": frame.label, "labelloc": "b" if frame in entered else "t"}
        groups[frame] = graphviz.Digraph(f"cluster_{number}", graph_attr=look)
    for shape in figure.shapes:
        groups[shape.frame].node(ids[shape], _label(shape, has_captions), **_look(shape))

    joined = {(arrow.tail, arrow.head) for arrow in figure.arrows}
    for row in figure.rows:
        line = graphviz.Digraph(graph_attr={"rank": "same"})
        for shape in row:
            line.node(ids[shape])
        for left, right in pairwise(row):
            if (left, right) not in joined:
                line.edge(ids[left], ids[right], style="invis")
        groups[row[0].frame].subgraph(line)
    if figure.footer:
        with drawing.subgraph(graph_attr={"rank": "sink"}) as footer:
            for shape in figure.footer:
                footer.node(ids[shape])
    for frame in reversed(figure.frames):
        groups[frame.outer].subgraph(groups[frame])
    for arrow in figure.arrows:
        drawing.edge(ids[arrow.tail], ids[arrow.head], **_stroke(arrow))
    return drawing


def _arrange(drawing: Drawing, figure: Figure) -> None:
    breadth = max(Counter(layers(figure).values()).values(), default=0)
    if figure.frames:  # rows inside plates need this ranking, but it would scatter a footer's arcs
        drawing.graph_attr.update(newrank="true")
    if effort(figure) > MAX_CAREFUL_EFFORT:
        drawing.graph_attr.update(_HASTY)
    if breadth > _BROAD:
        # Arrows that fan out over a broad layer need room, or they run through its shapes.
        ranksep = min(breadth / 12, 3 if figure.rows else 12)
        drawing.graph_attr.update(ranksep=f"{ranksep:.1f}", outputorder="edgesfirst")
        drawing.edge_attr.update(color=_FAINT)
        if not figure.rows:
            drawing.graph_attr.update(rankdir="LR", nodesep="0.12", splines="line")
            drawing.edge_attr.update(tailport="e", headport="w")


def _entered_frames(figure: Figure) -> set[Frame]:
    entered = set()
    for arrow in figure.arrows:
        frame = arrow.head.frame
        while frame and frame not in entered:
            entered.add(frame)
            frame = frame.outer
    return entered


def _identifiers(shapes: list[FigureShape]) -> dict[FigureShape, str]:
    """The names, less whatever DOT could read as a port, an escape or markup."""
    owners: dict[str, FigureShape] = {}
    for number, shape in enumerate(shapes):
        plain = re.sub(r"[^\w\[\],?!'*+−-]", "_", shape.name[:100])
        owners[f"{plain} {number}" if plain in owners or not plain else plain] = shape
    return {shape: identifier for identifier, shape in owners.items()}


def _text(text: str) -> str:
    # Graphviz expands \N and the like even in markup, and drops a label that is blank.
    return html.escape(text.replace("\\", "\\\\"), quote=False) or " "


def _wrapped(line: str) -> list[str]:
    """A long line in parts of about one length, cut after a comma or before a sign if it can be."""
    cuts = [at for at, character in enumerate(line) if character == " " and at > 1]
    if len(line) <= _LINE_WIDTH or not cuts:
        return [line]
    aim = len(line) / math.ceil(len(line) / _LINE_WIDTH)
    cut = min(
        cuts,
        key=lambda at: abs(at - aim) - 4 * (line[at - 1] == "," or line[at + 1 : at + 3] == "+ "),
    )
    return [line[:cut], *_wrapped(line[cut + 1 :])]


def _label(shape: FigureShape, has_captions: bool) -> str:
    value = f" = {shape.value}" if shape.value and has_captions else ""
    title = f"<i>{_text(shape.title + value)}</i>"
    lines = [f"<b>{title}</b>" if shape.vector else title]
    for line in shape.caption if has_captions else ():
        lines += [f'<font point-size="10">{_text(part)}</font>' for part in _wrapped(line)]
    cells = "".join(f"<tr><td>{line}</td></tr>" for line in lines)
    return f'<<table border="0" cellspacing="0" cellpadding="1">{cells}</table>>'


def _look(shape: FigureShape) -> dict[str, str]:
    look = _ROLES[shape.role] | {"style": "filled,dashed" if shape.guarded else "filled"}
    return look | {"penwidth": "2.5"} if shape.highlighted else look


def _stroke(arrow: Arrow) -> dict[str, str]:
    stroke = {}
    if arrow.from_guard:
        stroke["style"] = "dashed"
    if arrow.label:
        stroke["label"] = f" {arrow.label} "
    if arrow.upright:
        stroke["weight"] = "20"
    if not arrow.descends:
        stroke["constraint"] = "false"
    return stroke
