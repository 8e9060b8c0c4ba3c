"""The graph as JSON, and as text for a reader of the book's chapter 3."""

from collections.abc import Iterable, Iterator
from typing import Any

from foppl.compiler.export.flat import family_definitions
from foppl.compiler.graph.atoms import has_zero_weight
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import Returned
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.ir.operations import GUARD
from foppl.compiler.ir.ranges import range_of
from foppl.grammar.errors import counted, display_width, printable
from foppl.grammar.limits import room_to_work

JSON_VERSION = 2  # in version 1, no expression mentions an observed vertex

_MAX_ALIGNED_WIDTH = 48  # one long cell must not push a whole column to the right
_SIGNS = {"sample": "~", "observe": "~", "factor": ":"}


def as_dict(graph: Graph) -> dict[str, Any]:
    with room_to_work():
        labels = {"sites": graph.site_labels, "result": graph.result_labels}
        graph = graph.symbolic
        parents, plain = _parents(graph), graph.notation.plain
        return {
            "version": JSON_VERSION,
            "vertices": [
                {
                    "name": vertex.name,
                    "kind": vertex.kind,
                    "parents": parents.get(vertex.name, []),
                    "link": graph.notation.text(vertex.link),
                    "guard": graph.notation.text(vertex.guard) if vertex.guard else None,
                    "line": vertex.site.span.line,
                }
                for vertex in graph.nodes
            ],
            "arcs": [[parent, child] for child, names in parents.items() for parent in names],
            "observed": {v.name: plain(v.value) for v in graph.nodes if v.value is not None},
            "definitions": dict(graph.definitions),
            "result": graph.result,
            **{key: extra for key, extra in _extras(graph, labels).items() if extra},
        }


def _extras(graph: Graph, labels: dict[str, Any]) -> dict[str, Any]:
    """What only some graphs need, to be read back as they were."""
    # Nested `if`s and one `and` read alike, but differ where the first test is a fault.
    guards = dict.fromkeys(v.guard for v in graph.nodes if v.guard and v.guard.op is GUARD)
    text = graph.notation.text
    return {
        "families": family_definitions(graph),
        "labels": labels if any(labels.values()) else None,
        "variables": {row.name: text(row.value) for row in graph.variables},
        "returned": graph.returned if any(_names_in(graph.returned)) else None,
        "missing": [vertex.name for vertex in graph.latents if vertex.site.observes],
        "structural": sorted(graph.structural),
        "excluded": [vertex.name for vertex in graph.nodes if has_zero_weight(vertex)],
        "tests": {text(g): list(map(text, tests)) for g in guards if (tests := _doubtful_tests(g))},
    }


def _names_in(returned: Returned) -> list[str | None]:
    if isinstance(returned, list):
        return [name for part in returned for name in _names_in(part)]
    return [returned]


def _doubtful_tests(guard: Scalar) -> list[Scalar]:
    """The tests of a guard, outermost first, if any but the last may be a fault."""
    tests: list[Scalar] = []
    while isinstance(guard, Node) and guard.op is GUARD and range_of(guard.args[0]).doubtful:
        guard, test = guard.args
        tests.append(test)
    return [guard, *reversed(tests)] if tests else []


def as_text(graph: Graph) -> str:
    with room_to_work():
        return "\n\n".join(_sections(graph.symbolic))


def _parents(graph: Graph) -> dict[str, list[str]]:
    """The names of the parents of each vertex that has any."""
    names = {vertex: vertex.name for vertex in graph.nodes}
    listed = graph.dependencies.listed()
    return {names[child]: [names[parent] for parent in parents] for child, parents in listed}


def _sections(graph: Graph) -> Iterator[str]:
    parents, text = _parents(graph), graph.notation.text
    vertices = {vertex.name: vertex for vertex in graph.nodes}
    size = "1 vertex" if len(vertices) == 1 else f"{len(vertices):,} vertices"
    yield _section(
        f"V: {size}, in evaluation order",
        ((name, f" {v.kind}", f" line {v.site.span.line}") for name, v in vertices.items()),
    )
    yield _section(
        f"A: {counted(sum(map(len, parents.values())), 'arc')}, as child ← parents",
        ((child, "←", ", ".join(names)) for child, names in parents.items()),
    )
    yield _section(
        "P: link functions", ((name, *_link(graph, vertex)) for name, vertex in vertices.items())
    )
    yield _section(
        "Y: observed values",
        ((name, "=", text(v.value)) for name, v in vertices.items() if v.value is not None),
    )
    yield _section("E: result", [(graph.result,)])
    definitions = dict(graph.definitions)
    for row in graph.variables:
        definitions.setdefault(row.name, text(row.value))
    if definitions:
        yield _section("where", ((name, "=", body) for name, body in definitions.items()))


def _link(graph: Graph, vertex: Vertex) -> tuple[str, str, str]:
    text = graph.notation.text
    link = f"log weight {text(vertex.link)}" if vertex.kind == "factor" else text(vertex.link)
    return _SIGNS[vertex.kind], link, f" when φ = {text(vertex.guard)}" if vertex.guard else ""


def _section(title: str, rows: Iterable[tuple[str, ...]]) -> str:
    cells = [list(map(printable, row)) for row in rows] or [["none"]]
    widths = [
        max(
            (width for width in map(display_width, column) if width <= _MAX_ALIGNED_WIDTH),
            default=0,
        )
        for column in zip(*cells, strict=True)
    ]
    return "\n".join(
        [title, *(f"  {' '.join(map(_padded, row, widths))}".rstrip() for row in cells)]
    )


def _padded(cell: str, width: int) -> str:
    return cell + " " * (width - display_width(cell))
