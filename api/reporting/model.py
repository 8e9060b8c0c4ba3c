"""The model itself: its picture and its source."""

import re
from collections import Counter

import htpy as h
from markupsafe import Markup
from pygments.lexers import get_lexer_by_name
from pygments.token import Token

from foppl.compiler.drawing import CannotDraw, TooLarge, render
from foppl.compiler.export.flat import as_program
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex_arrays import count_of_vertices
from foppl.grammar.errors import counted, printable

MAX_LINES = 1000
MAX_LINE_LENGTH = 1000
MAX_SITES = 30
_KINDS = {"sample": "latent", "observe": "observed", "factor": "factor"}
_STYLES = {
    Token.Comment: "comment",
    Token.Literal: "literal",
    Token.Keyword: "form",
    Token.Name.Builtin: "form",
    Token.Name.Function: "form",
}


def picture(graph: Graph) -> h.Node:
    try:
        document = render(graph, "svg").decode()
    except CannotDraw as error:
        return _sites(graph, error)
    svg = document[document.index("<svg") :]
    points = float(re.findall(r'width="([0-9.]+)pt"', svg)[0])
    return [
        h.p(".aside")[
            "A shaded variable is observed, and the others are latent. An arrow leads to what"
            " depends on its source, and a frame repeats what it holds."
        ],
        # It shrinks to fit the page for as long as its text stays legible.
        h.div(".graph.scrolls")[h.div(style=f"min-width:{points:.0f}px")[Markup(svg)]],
    ]


def _sites(graph: Graph, error: CannotDraw) -> h.Node:
    sites = Counter[tuple[str, str]]()
    for vertex in graph.rolled.nodes:
        sites[vertex.site.name, _KINDS[vertex.kind]] += count_of_vertices([vertex])
    rows = (
        h.tr[h.th[printable(name)], h.td[kind], h.td[f"{count:,}"]]
        for (name, kind), count in sites.most_common(MAX_SITES)
    )
    more = len(sites) - MAX_SITES
    remedy: h.Node = (
        [h.code["foppl render --only NAME"], " draws a part of it."]
        if isinstance(error, TooLarge)
        else f"To draw it, {error.hint}."
    )
    return [
        h.p[printable(f"{error.message[0].upper()}{error.message[1:]}. "), remedy],
        h.table[h.thead[h.tr[h.th["site"], h.th["kind"], h.th["vertices"]]], h.tbody[rows]],
        more > 0 and h.p(".aside")[f"… and {counted(more, 'other site')}"],
    ]


def _source(graph: Graph | str) -> tuple[str, str]:
    """Its text and language. A graph from JSON has none of its own, but can be written as FOPPL."""
    if isinstance(graph, str):  # the text in a saved fit
        return graph.strip("\n"), "python" if re.search(r"(?m)^\s*def ", graph) else "clojure"
    span = graph.result_span
    if span.source.is_foppl:
        return span.source.text, "clojure"
    return (
        (span.text.strip("\n"), "python") if span.text.strip() else (as_program(graph), "clojure")
    )


def listing(graph: Graph | str) -> h.Node:
    source, language = _source(graph)
    lines = re.split(r"\r\n?|\n", source.rstrip())
    shown = (
        printable(line[:MAX_LINE_LENGTH].expandtabs()) + " …" * (len(line) > MAX_LINE_LENGTH)
        for line in lines[:MAX_LINES]
    )
    rows: list[list[h.Node]] = [[]]
    for kind, text in get_lexer_by_name(language, stripnl=False).get_tokens("\n".join(shown)):
        style = next((style for family, style in _STYLES.items() if kind in family), None)
        for number, part in enumerate(text.split("\n")):
            rows += [[]] * bool(number)
            rows[-1].append(h.span(class_=style)[part] if style and part else part)
    more = len(lines) - MAX_LINES
    return [
        h.pre(".scrolls")[(h.span(".line")[row, "\n"] for row in rows[:-1])],
        more > 0 and h.p(".aside")[f"… and {counted(more, 'more line')}"],
    ]
