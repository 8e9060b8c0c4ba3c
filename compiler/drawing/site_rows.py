"""What the rows of a site have in common at one place in their expressions."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from operator import sub
from typing import Any

from foppl.compiler.distributions import Distribution
from foppl.compiler.drawing.formulas import text_of
from foppl.compiler.drawing.names import ELLIPSIS, Names, indexed, shifted, short
from foppl.compiler.drawing.outline import Outline
from foppl.compiler.drawing.readings import ABSENT, Reading, Sources
from foppl.compiler.drawing.sampling import SKIPPED_ROWS, sample_positions
from foppl.compiler.drawing.terms import (
    INFIX,
    MAX_PARTS,
    TIGHTEST,
    Column,
    Term,
    call,
    chosen_arm,
    conditional,
    infix,
    negation,
    number,
)
from foppl.compiler.drawing.transforms import is_recoding, may_be_transformed, transform_of
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.arrays import COMPONENTS, PICK, TABLE, is_constant
from foppl.compiler.ir.nodes import ADD, NEGATE, Node, Scalar
from foppl.compiler.ir.tabulated import CELLS, TABULATED

_MAX_TERMS = 8  # of a sum that is written out
_FEW_ROWS = 8
_MAX_SEARCHED = 400  # terms, in looking for the data that a site reads


def _arguments(nodes: Sequence[Node], positions: range) -> Iterator[Column]:
    return ([node.args[position] for node in nodes] for position in positions)


class Rows:
    """Some vertices of one site, with the letters that stand for their index."""

    def __init__(
        self,
        vertices: Sequence[Vertex],
        letters: Sequence[str],
        outline: Outline,
        sources: Sources,
        names: Names,
    ) -> None:
        self._vertices, self._letters = vertices, letters
        self._outline, self._sources, self._names = outline, sources, names
        self._indexes = [vertex.index for vertex in vertices]
        self._cells = cache(lambda reading, row: sources.cell(reading, self._indexes[row]))

    def readings(self, columns: Iterable[Column]) -> Iterator[Reading]:
        """The data that the rows read, whether or not a formula has room to show them."""
        pending: deque[Iterator[Column | Term]] = deque([iter(columns)])
        seen: set[Hashable] = set()
        while pending and len(seen) < _MAX_SEARCHED:
            if (part := next(pending[0], None)) is None:
                pending.popleft()
            elif (key := part if isinstance(part, Term) else tuple(part)) not in seen:
                seen.add(key)
                term = part if isinstance(part, Term) else self.term(part)
                pending += iter(term.parts), iter(term.hidden)
                yield from term.readings

    def term(self, column: Column) -> Term:
        distinct = set(column)
        first = column[0]
        nodes = [x for x in (column if len(distinct) > 1 else [first]) if isinstance(x, Node)]
        if not nodes:
            assert not isinstance(first, Node)
            return number(first) if len(distinct) == 1 or first != first else self._varying(column)
        if not all(isinstance(x, Node) and x.op is nodes[0].op for x in distinct):
            has_gaps = all(isinstance(node, Vertex) and node.site.observes for node in nodes)
            return (has_gaps and self._exact(column)) or Term(ELLIPSIS)
        if vertices := [node for node in nodes if isinstance(node, Vertex)]:
            return self._name(vertices, vertices)
        same_length = len({len(node.args) for node in nodes}) == 1
        return self._operation(nodes) if same_length else Term(ELLIPSIS)

    def _operation(self, nodes: list[Node]) -> Term:
        op, count = nodes[0].op, len(nodes[0].args)
        if op is SKIPPED_ROWS:
            return Term(ELLIPSIS)
        if op is TABLE:
            return self._vector(nodes, range(count))
        if op is ops.DOT:
            halves = range(count // 2), range(count // 2, count)
            return call("dot", [self._vector(nodes, half) for half in halves])
        if count > MAX_PARTS and not isinstance(nodes[0], Distribution):
            vector = self._vector(nodes, range(count))
            if not (op is ADD and count <= _MAX_TERMS and vector.pattern == ELLIPSIS):
                return call("sum" if op is ADD else op.name, [vector])
        parts: list[Any] = list(_arguments(nodes, range(count)))
        if isinstance(nodes[0], Distribution):
            written: Term = nodes[0].family.written(parts, call, number)
            return written
        if op is CELLS:
            return Term(self._names.of_constant(nodes[0]))
        if op is COMPONENTS or op is TABULATED:
            return self.term(parts[0])
        if op is PICK:
            return self._element(*parts)
        if op is NEGATE:
            return Term("−{}", parts, 6, (7,))
        if op is ops.NOT:
            return negation(parts[0])
        if op is ops.IF:
            return conditional(*parts)
        if op is ops.IS_EQUAL and count == 2 and (test := chosen_arm(*parts)):
            return test
        return infix(op.name, parts) if op.name in INFIX else call(op.name, parts)

    def _element(self, vectors: Column, indexes: Column) -> Term:
        positions = tuple(int(x) for x in indexes if not isinstance(x, Node))
        is_constant = len(positions) == len(indexes) and len(set(positions)) > 1
        index = self._position(positions, len(self._letters) - 1) if is_constant else indexes
        return Term("{}[{}]", [vectors, index], needs=(TIGHTEST, 0))

    def _vector(self, nodes: list[Node], positions: range) -> Term:
        rows = [node.args[positions.start : positions.stop] for node in nodes]
        vectors = set(rows)
        items = {item for vector in vectors for item in vector}
        if all(map(is_constant, items)):
            if len(vectors) > 1:
                return self._exact(rows) or self._unnamed(rows)
            if len(positions) > MAX_PARTS or any(isinstance(item, Node) for item in items):
                return self._table(rows[0])
        elif len(positions) > 1 and (whole := self._slice(rows)):
            return whole
        if len(positions) > MAX_PARTS:
            return Term(ELLIPSIS, hidden=_arguments(nodes, positions))
        parts = list(_arguments(nodes, positions))
        return Term(f"[{', '.join(['{}'] * len(positions))}]", parts, needs=(0,) * len(parts))

    def _table(self, items: tuple[Scalar, ...]) -> Term:
        if reading := self._sources.whole(items):
            return self._read(reading)
        if len(set(items)) == 1 and not isinstance(items[0], Node):
            return Term(text_of(call("repeat", [number(len(items)), number(items[0])]))[0])
        return Term(self._names.of_constant(items))

    def _slice(self, rows: list[tuple[Scalar, ...]]) -> Term | None:
        """A vector or a matrix whose items are all vertices of one site, by that site's name."""
        vertices = {row: list(_vertices_in(row)) for row in set(rows)}
        found = {vertex for items in vertices.values() for vertex in items}
        sites = {vertex and vertex.site for vertex in found}
        site = sites.pop()
        if sites or not site or len(found) == 1:
            return None
        first: list[Any] = vertices[rows[0]]
        if len(first) == len(found) and self._outline.is_whole(site, first):
            return Term(short(site.name))
        firsts, lasts = ([vertices[row][end] for row in rows] for end in (0, -1))
        return self._name(firsts, lasts)  # type: ignore[arg-type]

    def _name(self, firsts: list[Vertex], lasts: list[Vertex]) -> Term:
        """Each row has the vertices from one of `firsts` to one of `lasts`."""
        site = firsts[0].site
        if any(vertex.site is not site for vertex in firsts):
            return Term(ELLIPSIS)
        starts, ends = (zip(*(v.index for v in side), strict=False) for side in (firsts, lasts))
        index = [
            self._position(start, axis, site) if start == end else Term("·")
            for axis, (start, end) in enumerate(zip(starts, ends, strict=True))
        ]
        name = indexed(site.name, [part.pattern for part in index])
        return Term(name, readings=[reading for part in index for reading in part.readings])

    @cached_property
    def _axes(self) -> list[tuple[int, ...]]:
        return list(zip(*self._indexes, strict=False))

    def _position(
        self, positions: tuple[int, ...], own_axis: int, site: Site | None = None
    ) -> Term:
        if self._letters and len(positions) == len(self._indexes):
            for axis in sorted(range(len(self._axes)), key=lambda axis: axis != own_axis):
                shifts = set(map(sub, positions, self._axes[axis]))
                if len(shifts) == 1 and (shifts == {0} or len(set(positions)) > 1):
                    return Term(shifted(self._letters[axis], shifts.pop()))
        if len(set(positions)) == 1:
            return Term(self._names.level(site, own_axis, positions[0]))
        for reading, cells, entries in self._beside_data(positions, lambda _: True):
            if isinstance(reading.source, str) and is_recoding(cells, entries):
                return self._read(reading)
        return self._exact(positions) or self._unnamed(positions)

    def _varying(self, column: Sequence[Any]) -> Term:
        if exact := self._exact(column):
            return exact
        for reading, cells, entries in self._beside_data(column, may_be_transformed):
            if transform := transform_of(cells, entries):
                text, binds = text_of(transform(cell := self._read(reading)))
                return Term(text, binds=binds, readings=cell.readings)
        return self._unnamed(column)

    def _beside_data(
        self, column: Sequence[Any], may_fit: Callable[[list[Any]], bool]
    ) -> Iterator[tuple[Reading, list[Any], list[Any]]]:
        """Each column of the data, with its cells and the entries of `column` in some rows.

        `may_fit` is a quick test on a few cells, in the order of their entries.
        """
        if self._letters and len(column) == len(self._indexes):
            extremes = (column.index(end(column)) for end in (min, max))
            rows = sorted(sample_positions(len(column)).union(extremes))
            few = sorted({column[row]: row for row in rows[-_FEW_ROWS:]}.items())
            for reading in self._sources.candidates(self._vertices[0].site):
                if not may_fit([self._cells(reading, row) for _, row in few]):
                    continue
                present = [row for row in rows if self._cells(reading, row) is not ABSENT]
                entries = [column[row] for row in present]
                if reading.is_shown_by(entries, len(rows)):
                    yield reading, [self._cells(reading, row) for row in present], entries

    def _exact(self, entries: Sequence[Any]) -> Term | None:
        if not self._letters or len(entries) != len(self._indexes):
            return None
        reading = self._sources.exact(self._vertices[0].site, self._indexes, entries)
        return reading and self._read(reading)

    def _read(self, reading: Reading) -> Term:
        reading = self._sources.as_lag(reading, self._vertices[0].site)
        return Term(reading.text(self._letters), readings=[reading])

    def _unnamed(self, entries: Sequence[Any]) -> Term:
        is_short = len(entries) <= MAX_PARTS and not isinstance(entries[0], tuple)
        if is_short and self._indexes == [(row,) for row in range(len(entries))]:
            name = f"[{', '.join(number(entry).pattern for entry in entries)}]"
        else:
            name = self._names.of_constant(tuple(entries))
        return Term(f"{name}[{','.join(self._letters)}]")


def _vertices_in(items: Iterable[Scalar]) -> Iterator[Vertex | None]:
    """None stands for each item that is no vertex."""
    for item in items:
        if isinstance(item, Node) and item.op in (TABLE, COMPONENTS):
            yield from _vertices_in(item.args)
        else:
            yield item if isinstance(item, Vertex) else None
