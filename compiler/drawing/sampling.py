"""A few hundred rows of each vertex array, as single vertices."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from foppl.compiler.drawing.computed import Places, copy_of
from foppl.compiler.drawing.lags import MAX_LAGS
from foppl.compiler.drawing.mentions import masks_under
from foppl.compiler.graph.vertex import Vertex, is_plain
from foppl.compiler.graph.vertex_arrays import (
    Read,
    Series,
    VertexArray,
    is_row_leaf,
    rebuilt,
    replaced,
    row_of,
)
from foppl.compiler.ir.arrays import PICK
from foppl.compiler.ir.columns import Column, users_of
from foppl.compiler.ir.nodes import Node, Op, Scalar, substitute, total, walk
from foppl.compiler.ir.ranges import range_of
from foppl.compiler.ir.scans import SUM, Scan

_RUNS, _RUN_LENGTH = 4, 64  # rows come in runs, so that a lag finds its row
SKIPPED_ROWS = Op("skipped-rows")

_Row = dict[Any, Any]  # what each node over an axis is in one row


def sample_positions(rows: int) -> set[int]:
    """The first and the last are among them."""
    starts = np.linspace(0, max(rows - _RUN_LENGTH, 0), _RUNS).astype(int).tolist()
    return {row for start in starts for row in range(start, min(start + _RUN_LENGTH, rows))}


class Sampler:
    def __init__(self, vertices: Sequence[Vertex], places: Places) -> None:
        """`places` gains the nodes that are made for rows."""
        arrays = (vertex for vertex in vertices if isinstance(vertex, VertexArray))
        self._chains: dict[Any, VertexArray] = {x.previous: x for x in arrays if x.previous}
        self._places = places

    def rows_of(self, array: VertexArray) -> list[Vertex]:
        """An array with no index is the terms of one `factor`."""
        positions = sample_positions(array.rows).union(_telling_positions(array.nodes))
        rows = self._rows(array.nodes, array.scan, positions, array.index_at)
        vertices = [copy_of(array, row, array.index_at(at)) for at, row in rows.items()]
        if array.index:
            return vertices
        return [copy_of(array, {array.link: total(vertex.link for vertex in vertices)})]

    def without_reads(self, vertices: list[Vertex]) -> list[Vertex]:
        """With what they read from other axes written out."""
        known = self._written_out([x for vertex in vertices for x in vertex.expressions()])
        return [copy_of(vertex, known) for vertex in vertices]

    def _written_out(self, roots: list[Scalar]) -> _Row:
        reads: dict[Series, list[Any]] = defaultdict(list)
        for node in walk(roots, lambda node: not is_row_leaf(node)):
            if type(node) is Read:
                reads[node.source].append(node)
        known: _Row = {}
        for series, own in reads.items():
            values = self._values(series, [read.index for read in own])
            inner = self._written_out(values)
            known |= {read: inner.get(x, x) for read, x in zip(own, values, strict=True)}
        substitute(roots, known, rebuilt)
        for node in self._places.keys() & known.keys():
            self._places.setdefault(known[node], self._places[node])
        return known

    def _values(self, series: Series, positions: list[int]) -> list[Scalar]:
        nodes = users_of(is_row_leaf, walk(series.expressions()))
        terms = sample_positions(series.rows) if SUM in positions else set()
        rows = self._rows(nodes, series.scan, terms.union(positions) - {SUM}, lambda at: (at,))
        values = {at: row.get(series.value, series.value) for at, row in rows.items()}
        values[SUM] = total(values[at] for at in sorted(terms))
        return [values[position] for position in positions]

    def _rows(
        self,
        nodes: list[Node],
        scan: Scan,
        positions: set[int],
        index_at: Callable[[int], tuple[int, ...]],
    ) -> dict[int, _Row]:
        """A scan runs for a few rows before each, which is as far back as a picture looks."""
        state, places, rows = scan.initial, self._places, {}
        memory = MAX_LAGS + 1 + len(state) if state else 0
        named = [node for node in nodes if node in places]
        steps = {step for at in positions for step in range(max(at - memory, 0), at + 1)}
        for step in sorted(steps):
            if step and step - 1 not in steps:
                state = list(map(_after_a_gap, state))
            leaves = dict(zip(scan.state, state, strict=True))
            leaves |= {x: self._chains[x].at(step - 1) for x in nodes if x in self._chains and step}
            row = _row(nodes, step, leaves)
            state, index = [row.get(x, x) for x in scan.updates], index_at(step) or (step,)
            for node in (node for node in named if not is_plain(row[node])):
                places.setdefault(row[node], places[node].in_row(index, step in positions))
            if step in positions:
                rows[step] = row
        return rows


def _after_a_gap(number: Scalar) -> Node:
    """A number of a scan's state, which depends on all that it did before some skipped rows."""
    node = Node(SKIPPED_ROWS, (number,))
    node.range = range_of(number)
    return node


def _row(nodes: list[Node], position: int, leaves: dict[Scalar, Scalar]) -> _Row:
    return replaced(nodes, lambda x: leaves[x] if x in leaves else row_of(x, position))


def _telling_positions(nodes: list[Node]) -> Iterator[int]:
    """Those with a column's extremes, and one for each set of sites that rows fetch from."""
    for node in nodes:
        if isinstance(node, Column | Read):
            entries = node.entries if isinstance(node, Column) else node.index
            yield from (int(np.argmin(entries)), int(np.argmax(entries)))
        elif node.op is PICK and isinstance(index := node.args[1], Column):
            kinds = _kinds_of(node.args[0].args)  # type: ignore[union-attr]
            if kinds.any():
                _, firsts = np.unique(kinds[index.entries.astype(int)], return_index=True)
                yield from firsts.tolist()


def _kinds_of(options: Iterable[Scalar]) -> np.ndarray:
    """A number for each, which is the same for those that mention the same sites."""
    nodes = walk(options)
    sites = {node.site for node in nodes if isinstance(node, Vertex)}
    marks = {site: 1 << bit for bit, site in enumerate(sites)}
    masks, numbers = masks_under(nodes, lambda vertex: marks[vertex.site]), dict[int, int]()
    return np.array([numbers.setdefault(masks.get(x, 0), len(numbers)) for x in options])
