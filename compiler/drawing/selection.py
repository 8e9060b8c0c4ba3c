"""The part of a graph that is drawn: some names with their Markov blanket."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.labels import Axes, format_level
from foppl.compiler.graph.vertex import Vertex, by_site
from foppl.compiler.graph.vertex_arrays import Read, VertexArray
from foppl.compiler.ir.columns import users_of
from foppl.compiler.ir.nodes import walk
from foppl.grammar.errors import FopplError, did_you_mean


class Chosen(NamedTuple):
    """The vertices of a site whose indexes begin with `start`."""

    site: str
    start: tuple[int, ...] = ()

    def has(self, vertex: Vertex) -> bool:
        return vertex.site.name == self.site and vertex.index[: len(self.start)] == self.start


def chosen_by(graph: Graph, name: str) -> list[Chosen]:
    """A name is any that a summary has: of a site, a variable or a result, or of a part of one."""
    sites = {site.name: rows for site, rows in by_site(graph.nodes).items()}
    stem = name.partition("[")[0]
    if name in sites:
        return [Chosen(name)]
    if stem in sites:
        return [_part_of_site(name, sites[stem], graph.site_labels.get(stem, []))]
    rows = [*graph.variables, *graph.rows]
    labels = (graph.site_labels | graph.result_labels).get(stem, [])
    wanted = {name, *(_spelt(stem, index) for index in _indexes(name, labels))}
    starts = tuple(x[:-1] + "," if x.endswith("]") else x + "[" for x in wanted)
    values = [row.value for row in rows if row.name in wanted or row.name.startswith(starts)]
    nodes = walk(values)
    if found := [node for node in nodes if isinstance(node, Vertex)]:
        is_whole = name == stem or Read in map(type, nodes)  # which has only examples of its rows
        return list({Chosen(v.site.name, () if is_whole else v.index) for v in found})
    known = [*sites, *dict.fromkeys(row.name.partition("[")[0] for row in rows)]
    raise _unknown(name, did_you_mean(stem, known) if stem not in known else None)


def _part_of_site(name: str, rows: list[Vertex], labels: Axes) -> Chosen:
    site, depth = rows[0].site, len(rows[0].index)
    first = min(vertex.index for vertex in rows)
    last = max(v.index_at(v.rows - 1) if isinstance(v, VertexArray) else v.index for v in rows)
    for index in _indexes(name, labels):
        start, within = index[:depth], index[depth:]
        if any(_has_row(vertex, start, within) for vertex in rows):
            return Chosen(site.name, start)
    ends = [_spelt(site.name, index, labels) for index in (first, last)]
    if first == last:
        raise _unknown(name, f"did you mean `{ends[0]}`?")
    raise _unknown(name, f"`{site.name}` runs from `{ends[0]}` to `{ends[1]}`")


def _has_row(vertex: Vertex, start: tuple[int, ...], within: tuple[int, ...]) -> bool:
    """`within` is the place of a number in the vertex's value."""
    shape = vertex.value_shape
    last = vertex.index_at(vertex.rows - 1) if isinstance(vertex, VertexArray) else vertex.index
    is_inside = len(within) <= len(shape) and all(map(int.__lt__, within, shape))
    return is_inside and vertex.index[: len(start)] <= start <= last[: len(start)]


def _indexes(name: str, labels: Axes) -> Iterator[tuple[int, ...]]:
    """Those that the text in its brackets can stand for. A level may itself hold a comma."""
    _, _, text = name.partition("[")
    return _read_from(text[:-1], labels) if text.endswith("]") else iter(())


def _read_from(text: str, labels: Axes) -> Iterator[tuple[int, ...]]:
    levels, digits = labels[0] if labels else None, text.partition(",")[0]
    spellings = [(format_level(levels, at), at) for at in range(len(levels or ()))]
    spellings += [(digits, int(digits))] if digits.isdecimal() and len(digits) < 20 else []
    for spelt, position in spellings:
        if text == spelt:
            yield (position,)
        elif text.startswith(f"{spelt},"):
            rest = text[len(spelt) + 1 :].removeprefix(" ")
            yield from ((position, *inner) for inner in _read_from(rest, labels[1:]))


def _spelt(stem: str, index: tuple[int, ...], labels: Axes | None = None) -> str:
    levels = map(format_level, [*(labels or ()), *[None] * len(index)], index)
    return f"{stem}[{','.join(levels)}]" if index else stem


def _unknown(name: str, hint: str | None) -> FopplError:
    return FopplError(f"the graph has no site or vertex `{name}`", hint=hint)


def with_blanket(
    vertices: Sequence[Vertex], named: Iterable[Vertex], unit: Callable[[Vertex], Hashable]
) -> list[Vertex]:
    """`unit` gives what is drawn whole or not at all: the vertex itself, or its site."""
    units = set(map(unit, named))
    nodes = walk(part for vertex in vertices for part in vertex.dependencies())
    users = set(users_of(lambda node: isinstance(node, Vertex) and unit(node) in units, nodes))
    family = [v for v in vertices if unit(v) in units or not users.isdisjoint(v.dependencies())]
    nodes = walk([*family, *(part for member in family for part in member.dependencies())])
    members = {unit(node) for node in nodes if isinstance(node, Vertex)}
    return [vertex for vertex in vertices if unit(vertex) in members]
