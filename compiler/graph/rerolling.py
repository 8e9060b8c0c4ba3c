"""Re-rolling: one vertex array from several vertices of a site, or from several of its arrays.

The members' expressions are walked side by side. Where they hold different constants the array gets
a column, and where they hold different latents it gets a gather.
"""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import numpy as np

from foppl.compiler.distributions import Distribution
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import (
    MAX_PARTS,
    ROWS_A_SOURCE,
    Read,
    VertexArray,
    is_gather,
    is_row_leaf,
    rebuilt,
)
from foppl.compiler.ir.arrays import PICK, TABLE, Selection, elements, pick, table
from foppl.compiler.ir.columns import Column, are_all_same, data_column
from foppl.compiler.ir.nodes import DATA, Node, Scalar
from foppl.compiler.ir.tabulated import Cells
from foppl.grammar import limits

MAX_DEPTH = 50  # in single vertices. Deeper, as in a running sum, each has a formula of its own

_op, _args = attrgetter("op"), attrgetter("args")


class Unlike(Exception):
    """The members have no one expression."""


def array_of(vertices: Sequence[Vertex], for_numpy: bool = False) -> VertexArray:
    """From single vertices in the order of their indexes, which all have guards or all have none.

    An array that is only `for_numpy` to evaluate may hold infinities and vectors, and it gathers
    any numbers that have no one formula, however many they are.
    """
    return (_LenientReroller if for_numpy else _Reroller)().array(vertices)


def merged(vertices: list[Vertex], interleaves: bool) -> list[Vertex]:
    """With one array in place of each group of arrays that are alike, where the last of them was.

    If it `interleaves`, they share their rows, and come from the steps of a loop inside each row.
    Otherwise each comes from a loop inside one step of another.
    """
    groups: dict[Hashable, list[list[VertexArray]]] = {}
    for array in [x for x in vertices if type(x) is VertexArray and _may_merge(x)]:
        alike = groups.setdefault((array.site, _form_of(array)), [])
        before = (g for g in alike if interleaves or g[-1].index_at(-1) < array.index)
        if not (group := next(before, [])):
            alike.append(group)
        group.append(array)
    images: dict[Vertex, Vertex | None] = {}
    for group in (group for alike in groups.values() for group in alike if group[1:]):
        limits.ELEMENTS.check(sum(array.rows for array in group), group[0].site.span)
        by_row = (node for array in group for node in array.nodes)
        reroller = _Reroller([array.rows for array in group], by_row, interleaves)
        with suppress(Unlike):
            images |= dict.fromkeys(group) | {group[-1]: reroller.array(group)}
    return list(filter(None, map(images.get, vertices, vertices))) if images else vertices


def interleaved(items: Sequence[Scalar], rows: int, by_row: Iterable[Node]) -> Scalar:
    """One expression over an axis that has, for each of these rows, a row for each item."""
    return _Reroller([rows] * len(items), by_row, interleaves=True).rolled(tuple(items))


def _may_merge(array: VertexArray) -> bool:
    """Whether it is evidence from nested loops, whose rows need no state and no finite latent."""
    if array.kind == "sample" or array.guard or array.mask or len(array.index) < 2:
        return False
    return is_self_contained(array.nodes)


def is_self_contained(nodes: Iterable[Node]) -> bool:
    """Whether any row of some nodes over an axis can be evaluated away from that axis."""
    leaves = (x for x in nodes if is_row_leaf(x) and not isinstance(x, Column | Read))
    return all(isinstance(x, VertexArray) and not x.distribution.family.discrete for x in leaves)


def _form_of(array: VertexArray) -> Hashable:
    """Equal for arrays that differ only in their data, and in which latents they gather."""
    places: dict[Scalar | None, int] = {}
    form: list[Hashable] = []

    def part(x: Scalar | None) -> Hashable:
        if isinstance(x, Column) or not isinstance(x, Node):
            return float
        return places.get(x, x.shape)

    for node in dict.fromkeys([*array.nodes, array.link]):
        if not isinstance(node, Node) or isinstance(node, Column) or is_gather(node):
            continue
        places[node] = len(form)
        if isinstance(node, Read | VertexArray):
            form.append(node.source if isinstance(node, Read) else node)
        else:
            form.append((node.op, getattr(node, "family", None), *map(part, node.args)))
    return *form, part(array.link), part(array.value)


class _Reroller:
    """`sizes` has the rows of each member, unless they are single. `by_row` has the nodes that
    differ from row to row of a member.
    """

    def __init__(
        self, sizes: Sequence[int] = (), by_row: Iterable[Node] = (), interleaves: bool = False
    ) -> None:
        self._sizes, self._by_row, self._interleaves = sizes, set(by_row), interleaves
        self._known: dict[tuple[Any, ...], Scalar] = {}
        self._parts = 0

    def array(self, members: Sequence[Vertex]) -> VertexArray:
        first = members[0]
        link = self.rolled(tuple(map(attrgetter("link"), members)))
        values = tuple(map(attrgetter("value"), members))
        value = None if first.value is None else self.rolled(values)
        indexes = list(map(attrgetter("indexes" if self._sizes else "index"), members))
        guard: Any = first.guard and self.rolled(tuple(map(attrgetter("guard"), members)))
        whole = Vertex(first.kind, link, value, guard, first.site, first.index)
        return VertexArray(whole, self._joined(indexes, np.int32))

    def _joined(self, parts: Sequence[Any], kind: type = float) -> np.ndarray:
        """The entries of all the rows, from a number or an array for each member."""
        if not self._sizes:
            return np.array(parts, kind)
        pairs = zip(parts, self._sizes, strict=True)
        blocks = [np.broadcast_to(x, (rows, *np.shape(x)[1:])) for x, rows in pairs]
        if self._interleaves:
            return np.stack(blocks, axis=1, dtype=kind).reshape(-1, *blocks[0].shape[1:])
        return np.concatenate(blocks, dtype=kind)

    def rolled(self, items: tuple[Any, ...], depth: int = 0) -> Scalar:
        """One expression for an item of each member."""
        if (known := self._known.get(items)) is None:
            known = self._known[items] = self._new(items, depth)
        return known

    def _new(self, items: tuple[Any, ...], depth: int) -> Scalar:
        first: Scalar = items[0]
        kinds = set(map(type, items))
        if Column in kinds or not isinstance(first, Node):
            if all(kind is Column or not issubclass(kind, Node) for kind in kinds):
                return self._column(items)
        elif first not in self._by_row and items.count(first) == len(items):
            return first
        elif first in self._by_row and isinstance(first, VertexArray) and len(set(items)) == 1:
            return Read(first.series, self._joined([np.arange(x.rows) for x in items], int))
        elif kinds == {Read} and self._are_of_one_series(items):
            return Read(items[0].source, self._joined([x.index for x in items], int))
        if gather := self._gather(items):
            return gather
        if self._sizes and first not in self._by_row and len(shape := items[0].shape) == 1:
            entries = zip(*(elements(item, *shape) for item in items), strict=True)
            return table(self.rolled(own, depth) for own in entries)
        return self._by_arguments(items, kinds, depth)

    def _are_of_one_series(self, reads: Sequence[Read]) -> bool:
        return self._by_row.issuperset(reads) and len({read.source for read in reads}) == 1

    def _column(self, items: Sequence[Any]) -> Scalar:
        entries = self._joined([getattr(x, "entries", x) for x in items] if self._sizes else items)
        if are_all_same(entries):
            return items[0]  # type: ignore[no-any-return]
        if not np.isfinite(entries).all():
            raise Unlike
        return data_column(entries)

    def _gather(self, items: Sequence[Any]) -> Scalar | None:
        """If the rows take their items from far fewer nodes, which are the same in every row."""
        distinct = dict.fromkeys(items)
        tables: dict[Any, Any] = {
            x: x.args[0] for x in self._by_row.intersection(distinct) if is_gather(x)
        }
        nodes = [x for x in distinct if isinstance(x, Node) and x not in tables]
        if any(x in self._by_row or x.shape or isinstance(x, Distribution) for x in nodes):
            return None
        sources = dict.fromkeys(
            y for x in distinct for y in (tables[x].args if x in tables else [x])
        )
        if len(sources) * ROWS_A_SOURCE > len(items) and not self._sizes:
            return None
        number_of: dict[Any, Any] = {source: number for number, source in enumerate(sources)}
        for gather, options in tables.items():
            numbers = np.array([number_of[option] for option in options.args])
            number_of[gather] = numbers[gather.args[1].entries.astype(np.intp)]
        return pick(table(sources), data_column(self._joined([number_of[x] for x in items])))

    def _is_formula(self, x: Any) -> bool:
        is_inner = x in self._by_row and not is_row_leaf(x)
        return is_inner or type(x) in (Node, Selection, Distribution)

    def _by_arguments(self, nodes: Sequence[Any], kinds: set[type], depth: int) -> Scalar:
        first = nodes[0]
        if (
            len(kinds) > 1
            or not (self._is_formula(first) and first.args)
            or len(set(map(_op, nodes))) > 1
        ):
            raise Unlike
        if kinds == {Distribution} and len(set(map(attrgetter("family"), nodes))) > 1:
            raise Unlike
        rows = list(map(_args, nodes))
        self._parts += len(rows[0])
        is_large = self._parts > MAX_PARTS or (depth > MAX_DEPTH and not self._sizes)
        if is_large or len(set(map(len, rows))) > 1:
            raise Unlike
        args = (self.rolled(items, depth + 1) for items in zip(*rows, strict=True))
        return rebuilt(first, tuple(args))


class _LenientReroller(_Reroller):
    def _column(self, items: Sequence[Any]) -> Scalar:
        entries = np.array(items, float)
        return items[0] if are_all_same(entries) else Column(DATA, entries)

    def _is_formula(self, x: Any) -> bool:
        return not x.shape or x.op in (TABLE, PICK)

    def _by_arguments(self, nodes: Sequence[Any], kinds: set[type], depth: int) -> Scalar:
        with suppress(Unlike):
            return super()._by_arguments(nodes, kinds, depth)
        shapes = {x.shape for x in nodes if isinstance(x, Node)}
        if len(shapes) > 1 or any(issubclass(kind, Distribution | Cells) for kind in kinds):
            raise Unlike
        return pick(table(nodes), Column(DATA, np.arange(len(nodes), dtype=float)))
