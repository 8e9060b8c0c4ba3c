"""The vertices that a picture is drawn from. A long site is drawn from a sample of its rows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from foppl.compiler.drawing.computed import Places, places_of, with_computed_vertices
from foppl.compiler.drawing.lags import MAX_LAGS
from foppl.compiler.drawing.mentions import masks_under
from foppl.compiler.frontend import symbolic
from foppl.compiler.frontend.roll import roll
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Kind, Vertex, by_site
from foppl.compiler.graph.vertex_arrays import VertexArray, count_of_vertices, replaced, row_of
from foppl.compiler.ir.arrays import PICK
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import Node, Scalar, total, walk
from foppl.grammar.desugar import parse

_QUICK_TO_UNROLL = 60_000  # nodes, which take about half a second
_RUNS, _RUN_LENGTH = 4, 64  # rows come in runs, so that a lag finds its row


@dataclass
class Outline:
    vertices: list[Vertex]  # parents first
    counts: dict[Site, Counter[Kind]]  # of all the vertices, sampled or not
    sampled: set[Site]

    @cached_property
    def sites(self) -> dict[Site, list[Vertex]]:
        return by_site(self.vertices)

    def count(self, site: Site) -> int:
        return self.counts[site].total() or len(self.sites[site])


def _form_to_draw(graph: Graph, unrolled: bool, names_rows: bool) -> Graph:
    """Only an unrolled graph can have observed vertices in its expressions. A program keeps the
    names inside its loops only if it is asked to."""
    arrays = (vertex for vertex in graph.rolled.nodes if isinstance(vertex, VertexArray))
    is_quick = sum(array.rows * len(array.nodes) for array in arrays) <= _QUICK_TO_UNROLL
    unrolled = unrolled or (is_quick and bool(graph.find_symbolic))
    if not (names_rows and graph.is_as_written):
        return graph.symbolic if unrolled else graph.without_reads
    if unrolled:
        return symbolic.from_source(graph, names_rows)
    return roll(parse(graph.result_span.source), graph.data, names_rows).without_reads


def outline_of(graph: Graph, unrolled: bool, shows_computed: bool) -> Outline:
    graph = _form_to_draw(graph, unrolled, shows_computed)
    places = places_of(graph.named) if shows_computed else {}
    chains = {v.previous: v for v in graph.nodes if isinstance(v, VertexArray) and v.previous}
    vertices: list[Vertex] = []
    counts: dict[Site, Counter[Kind]] = defaultdict(Counter)
    for vertex in graph.nodes:
        counts[vertex.site][vertex.kind] += count_of_vertices([vertex])
        if not isinstance(vertex, VertexArray):
            vertices.append(vertex if unrolled or not vertex.site.observes else _as_row(vertex))
        elif vertex.index:
            vertices += _sample(vertex, chains, places)
        else:
            terms = total(row.link for row in _sample(vertex, chains, places))
            vertices.append(Vertex(vertex.kind, terms, None, vertex.guard, vertex.site, ()))
    sampled = {vertex.site for vertex in graph.nodes if isinstance(vertex, VertexArray)}
    if places:
        vertices = with_computed_vertices(vertices, places)
        sampled |= {vertex.site for vertex in vertices if sampled and not counts[vertex.site]}
    return Outline(vertices, counts, sampled)


def _as_row(vertex: Vertex) -> Vertex:
    """A missing cell of an observed vector has an index beyond those of its plates."""
    index = vertex.index[: len(vertex.site.loops)] if vertex.kind == "sample" else vertex.index
    fields = vertex.kind, vertex.link, vertex.value, vertex.guard, vertex.site
    return vertex if index == vertex.index else Vertex(*fields, index)


def sample_positions(rows: int) -> set[int]:
    """The first and the last are among them."""
    starts = np.linspace(0, max(rows - _RUN_LENGTH, 0), _RUNS).astype(int).tolist()
    return {row for start in starts for row in range(start, min(start + _RUN_LENGTH, rows))}


def _telling_positions(array: VertexArray) -> Iterator[int]:
    """Those with a column's extremes, and one for each set of sites that rows fetch from."""
    for node in array.nodes:
        if isinstance(node, Column):
            yield from (int(node.entries.argmin()), int(node.entries.argmax()))
        elif node.op is PICK and isinstance(index := node.args[1], Column):
            kinds = _kinds_of(node.args[0].args)  # type: ignore[union-attr]
            if kinds.any():
                yield from np.unique(kinds[index.entries.astype(int)], return_index=True)[
                    1
                ].tolist()


def _kinds_of(options: Iterable[Scalar]) -> np.ndarray:
    """A number for each, which is the same for those that mention the same sites."""
    nodes = walk(options)
    sites = {node.site for node in nodes if isinstance(node, Vertex)}
    marks = {site: 1 << bit for bit, site in enumerate(sites)}
    masks, numbers = masks_under(nodes, lambda vertex: marks[vertex.site]), dict[int, int]()
    return np.array([numbers.setdefault(masks.get(x, 0), len(numbers)) for x in options])


def _sample(array: VertexArray, chains: dict[Any, VertexArray], places: Places) -> Iterator[Vertex]:
    """A scan skips most rows, so a state is true only as far back as a picture looks."""
    scan, state = array.scan, array.scan.initial
    memory = MAX_LAGS + 1 + len(state) if state else 0
    positions = sample_positions(array.rows).union(_telling_positions(array))
    steps = {step for at in positions for step in range(max(at - memory, 0), at + 1)}
    named = [node for node in array.nodes if node in places]
    parts: list[Any] = [array.link, array.value, array.guard]
    for step in sorted(steps):
        leaves = dict(zip(scan.state, state, strict=True))
        leaves |= {x: chains[x].at(step - 1) for x in array.nodes if x in chains and step}
        known = _row(array, step, leaves)
        state, index = [known.get(x, x) for x in scan.updates], array.index_at(step)
        for node in named:
            places.setdefault(known[node], places[node].in_row(index or (step,), step in positions))
        if step in positions:
            link, value, guard = (known.get(x, x) for x in parts)
            guard = guard if isinstance(guard, Node) else None
            yield Vertex(array.kind, link, value, guard, array.site, index, array.arm)


def _row(array: VertexArray, position: int, leaves: dict[Scalar, Scalar]) -> dict[Any, Any]:
    return replaced(array.nodes, lambda x: leaves[x] if x in leaves else row_of(x, position))
