"""What the rows of a site have in common at one place in their expressions, as a term."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from foppl.compiler.distributions import Distribution
from foppl.compiler.drawing.data.readings import Known, LoopIndex, Reading, as_cell
from foppl.compiler.drawing.data.sources import Sources
from foppl.compiler.drawing.formulas.fitting import text_of
from foppl.compiler.drawing.formulas.names import ELLIPSIS, Symbols, indexed, shifted, short
from foppl.compiler.drawing.formulas.terms import MAX_PARTS, TIGHTEST, Term, call, number, operation
from foppl.compiler.drawing.sites.parents import leaves
from foppl.compiler.drawing.sites.rows import RowExpressions, is_data, is_sum
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.values import describe
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.arrays import COMPONENTS, PICK, TABLE, table
from foppl.compiler.ir.columns import key_of
from foppl.compiler.ir.nodes import ADD, Node, Scalar
from foppl.compiler.ir.tabulated import CELLS, TABULATED
from foppl.grammar.forms import Keyword

_MAX_TERMS = 8  # of a sum that is written out


@dataclass
class RowTerms:
    """For one site, with the letters that stand for its index. A single vertex has no letters."""

    site: Site
    letters: Sequence[str]
    sites: Mapping[Site, RowExpressions]
    sources: Sources
    names: Symbols

    def term(self, rows: RowExpressions) -> Term:
        rows = rows.resolved()
        if all(is_data(x) or _is_missing_cell(x) for x in rows.items):
            data = rows.mapped(lambda x: x if is_data(x) else None)
            missing = rows.mapped(lambda x: None if is_data(x) else x)
            rows = data if data and (data.varies() or not missing) else missing
        first = rows.items[0]
        if len(rows.by_form()) > 1:
            return Term(ELLIPSIS)
        if isinstance(first, Vertex):
            return self._name(rows, rows)
        if isinstance(first, Node) and first.op is TABLE:
            return self._vector(rows)
        if is_data(first):
            return self._numbers(rows, rows.numbers()) if rows.varies() else number(first)
        return self._operation(rows)

    def readings(self, vertices: RowExpressions) -> Iterator[Reading]:
        """The data that some vertices read, whether or not a formula has room to show them."""
        for rows in vertices.mapped(lambda v: v.link), vertices.mapped(lambda v: v.guard):
            for leaf in leaves(rows):
                if isinstance(leaf.items[0], Vertex) or all(map(is_data, leaf.items)):
                    term = self.term(leaf)
                    for own in term, *(self.term(x) for x in term.parts if not isinstance(x, Term)):
                        yield from own.readings

    def _operation(self, rows: RowExpressions) -> Term:
        node = rows.items[0]
        op, count = node.op, len(node.args)
        if is_sum(node):
            terms = node.source.value
            return call(
                "sum", [Term(short(terms.site.name) if type(terms) is VertexArray else ELLIPSIS)]
            )
        if op is CELLS:
            return Term(self.names.of_constant(node))
        if node in rows.map.links.scans:
            return Term(ELLIPSIS)
        if count > MAX_PARTS and op is not ops.DOT and not isinstance(node, Distribution):
            vector = self._vector(rows.mapped(lambda node: table(node.args)))
            if not (op is ADD and count <= _MAX_TERMS and vector.pattern == ELLIPSIS):
                return call("sum" if op is ADD else op.name, [vector])
        parts: list[Any] = list(rows.arguments())
        if isinstance(node, Distribution):
            written: Term = node.family.written(parts, call, number)
            return written
        if op is COMPONENTS or op is TABULATED:
            return self.term(parts[0])
        if op is PICK:
            return self._element(*parts)
        if op is ops.IF:
            return _conditional(*parts)
        if op is ops.IS_EQUAL and count == 2 and (test := _chosen_arm(*parts)):
            return test
        return operation(op.name, parts)

    def _element(self, vectors: RowExpressions, indexes: RowExpressions) -> Term:
        index: RowExpressions | Term = indexes
        if indexes.varies() and all(map(is_data, indexes.items)):
            index = self._position(indexes, indexes.numbers().astype(int), len(self.letters) - 1)
        return Term("{}[{}]", [vectors, index], needs=(TIGHTEST, 0))

    def _vector(self, rows: RowExpressions) -> Term:
        items = rows.items[0].args
        is_short = len(items) <= MAX_PARTS
        if all(map(is_data, rows.items)):
            is_flat = not any(isinstance(item, Node) and item.shape for item in items)
            if rows.varies() or not (is_short and is_flat):
                if reading := self.sources.of_vectors(self.site, rows):
                    return self._read(reading)
                if not (is_short and is_flat):
                    return self._unnamed_vector(rows)
        elif len(items) > 1 and (whole := self._slice(rows)):
            return whole
        return operation("vector", list(rows.arguments())) if is_short else Term(ELLIPSIS)

    def _unnamed_vector(self, rows: RowExpressions) -> Term:
        items = rows.items[0].args
        if rows.varies():
            return Term(indexed(self.names.of_constant(rows.items), self.letters))
        if len(set(items)) == 1 and not isinstance(items[0], Node):
            return Term(text_of(call("repeat", [number(len(items)), number(items[0])]))[0])
        return Term(self.names.of_constant(items))

    def _slice(self, rows: RowExpressions) -> Term | None:
        """A vector or a matrix whose items are all vertices of one site, by that site's name."""
        elements, sites = [], set[Site | None]()
        for own in _elements(rows):
            elements.append(own)
            sites |= {x.site if isinstance(x, Vertex) else None for x in own.items}
            if None in sites or len(sites) > 1:
                return None
        first, last = elements[0], elements[-1]
        if first.items == last.items and not first.varies():
            return None
        whole = self.sites[first.items[0].site]
        ends = [first.items[0].index, last.items[0].index]
        is_whole = len(elements) == len(whole) and ends == sorted(ends)
        if is_whole and not (first.varies() or last.varies()):
            return Term(short(first.items[0].site.name))
        return self._name(first, last)

    def _name(self, firsts: RowExpressions, lasts: RowExpressions) -> Term:
        """Each row has the vertices from its own of `firsts` to its own of `lasts`."""
        site = firsts.items[0].site
        if firsts is lasts and not firsts.varies():
            return Term(self.names.of_vertex(firsts.items[0]))
        starts = firsts.vertex_indexes().T
        pairs = zip(starts, starts if lasts is firsts else lasts.vertex_indexes().T, strict=True)
        index = [
            self._position(firsts, start, axis, site) if np.array_equal(start, end) else Term("·")
            for axis, (start, end) in enumerate(pairs)
        ]
        name = indexed(site.name, [part.pattern for part in index])
        return Term(name, readings=[reading for part in index for reading in part.readings])

    def _position(
        self, rows: RowExpressions, positions: np.ndarray, own_axis: int, site: Site | None = None
    ) -> Term:
        """The index that each row takes along one axis of a site or of a vector."""
        is_constant = positions.min() == positions.max()
        for axis in sorted(range(len(self.letters)), key=lambda axis: axis != own_axis):
            shifts = positions - rows.map.indexes[:, axis]
            if shifts.min() == shifts.max() and not (shifts[0] and is_constant):
                return Term(shifted(self.letters[axis], int(shifts[0])))
        if is_constant:
            return Term(self.names.level(site, own_axis, int(positions[0])))
        return self._numbers(rows, positions)

    def _numbers(self, rows: RowExpressions, numbers: np.ndarray) -> Term:
        indexes = rows.map.indexes
        if reading := self.sources.of_numbers(self.site, rows, numbers):
            return self._read(reading)
        if len(rows) <= MAX_PARTS and indexes.tolist() == [[row] for row in range(len(rows))]:
            name = f"[{', '.join(number(entry).pattern for entry in numbers.tolist())}]"
        else:
            name = self.names.of_constant(key_of(numbers))
        return Term(f"{name}[{','.join(self.letters) or '·'}]")

    def _read(self, reading: Reading) -> Term:
        text, binds = text_of(_reading_term(reading, self.letters))
        return Term(text, binds=binds, readings=[reading])


def _reading_term(reading: Reading, letters: Sequence[str]) -> Term:
    whole, keys = as_cell(reading)
    if keys:
        parts = [_reading_term(part, letters) for part in (whole, *keys)]
        return Term(
            f"{{}}[{','.join(['{}'] * len(keys))}]", parts, needs=(TIGHTEST, *[0] * len(keys))
        )
    if isinstance(whole, LoopIndex):
        text = shifted(letters[whole.loop], whole.shift)
        return Term(text, binds=4 if whole.shift else TIGHTEST)
    if not isinstance(whole, Known):
        return operation(whole.name, [_reading_term(arg, letters) for arg in whole.args])
    match whole:
        case Known(Keyword(name) | str(name), "") | Known(_, name) if name:
            return Term(short(name))
        case Known(float(x) | bool(x)):
            return number(x)
    return Term(short(describe(whole.value)))


def _is_missing_cell(x: Scalar) -> bool:
    return isinstance(x, Vertex) and x.kind == "sample" and x.site.observes


def _elements(rows: RowExpressions) -> Iterator[RowExpressions]:
    """Those of a table at any depth. A vertex that is a vector counts as one."""
    rows = rows.resolved()
    first = rows.items[0]
    if isinstance(first, Node) and first.op in (TABLE, COMPONENTS) and len(rows.by_form()) == 1:
        for argument in rows.arguments():
            yield from _elements(argument)
    else:
        yield rows


def _conditional(test: RowExpressions, then: RowExpressions, otherwise: RowExpressions) -> Term:
    if test.items == otherwise.items:
        return operation("and", [test, then])
    if test.items == then.items:
        return operation("or", [test, otherwise])
    # An arm that can only fault is one that no possible run takes.
    for arm, other in ((then, otherwise), (otherwise, then)):
        if all(x != x for x in other.items):
            return Term("{}", [arm], None)
    return operation("if", [test, then, otherwise])


def _chosen_arm(tags: RowExpressions, wanted: RowExpressions) -> Term | None:
    """`(= (if test 1 0) 1)` as `test`. A `sample` whose family is random has such guards."""
    arms = {x.args[1:] if isinstance(x, Node) and x.op is ops.IF else None for x in tags.items}
    if arms not in ({(0, 1)}, {(1, 0)}) or wanted.items not in ((0,), (1,)):
        return None
    tests = next(tags.arguments())
    is_then = tags.items[0].args[1] == wanted.items[0]
    return Term("{}", [tests], None) if is_then else operation("not", [tests])
