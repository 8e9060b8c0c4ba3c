"""A site as a few parts: arrays of rows that are alike, and single vertices."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from foppl.compiler.distributions import Distribution
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import MAX_PARTS, VertexArray, rebuilt
from foppl.compiler.ir.arrays import PICK, TABLE, pick, table
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import DATA, Node, Scalar
from foppl.compiler.ir.operations import NAN
from foppl.compiler.ir.tabulated import Cells
from foppl.compiler.views.evaluation import Evaluator
from foppl.compiler.views.on_arrays import Chains, RowEvaluator, row_indexes
from foppl.compiler.views.states import State, as_python, indexes_of
from foppl.grammar.errors import OptionError

_MAX_DEPTH = 12  # deeper than this, as in a running sum, each row has a formula of its own


class _Ragged(Exception):
    pass


class _Stacker:
    """One expression for an item of each row. Where they have no one form, it fetches each."""

    def __init__(self) -> None:
        self.known: dict[tuple[Any, ...], Scalar] = {}

    def stack(self, items: tuple[Any, ...], depth: int = 0) -> Scalar:
        if items not in self.known:
            self.known[items] = self._new(items, depth)
        return self.known[items]

    def _new(self, items: tuple[Any, ...], depth: int) -> Scalar:
        first: Any = items[0]
        if items.count(first) == len(items):
            return first  # type: ignore[no-any-return]
        nodes = [item for item in items if isinstance(item, Node)]
        if not nodes:
            return Column(DATA, np.array(items, float))
        forms = {(type(x), x.op, len(x.args), x.shape, getattr(x, "family", None)) for x in nodes}
        is_alike = len(forms) == 1 and len(nodes) == len(items)
        has_room = depth < _MAX_DEPTH and len(self.known) < MAX_PARTS
        is_formula = is_alike and first.args and (not first.shape or first.op in (TABLE, PICK))
        if is_formula and (has_room or isinstance(first, Distribution)):
            columns = zip(*(item.args for item in items), strict=True)
            return rebuilt(first, tuple(self.stack(column, depth + 1) for column in columns))
        if len({x.shape for x in nodes}) > 1 or any(
            isinstance(x, Distribution | Cells) for x in nodes
        ):
            raise _Ragged
        numbers = {item: number for number, item in enumerate(dict.fromkeys(items))}
        return pick(table(numbers), Column(DATA, np.array(list(map(numbers.get, items)), float)))


def _form(vertex: Vertex) -> Hashable:
    """Equal for the vertices that may be rows of one array."""
    link = vertex.link
    if isinstance(link, Distribution) and not link.value_shape and type(vertex) is Vertex:
        return vertex.kind, vertex.guard is None, link.family, link.size
    return (vertex.guard is None) if vertex.kind == "factor" and type(vertex) is Vertex else vertex


def _stacked(rows: list[Vertex]) -> VertexArray:
    stacker, first = _Stacker(), rows[0]
    fields: Any = zip(*((row.link, row.value, row.guard) for row in rows), strict=True)
    link, value, guard = map(stacker.stack, fields)
    test = guard if isinstance(guard, Node) else None
    whole = Vertex(first.kind, link, value, test, first.site, first.index)
    return VertexArray(whole, np.array([row.index for row in rows], np.int32))


def as_parts(vertices: Sequence[Vertex], runs: Callable[[VertexArray], bool]) -> Iterator[Vertex]:
    groups: dict[Hashable, list[Vertex]] = {}
    for vertex in vertices:
        groups.setdefault(_form(vertex), []).append(vertex)
    for rows in groups.values():
        try:
            yield from [array] if rows[1:] and runs(array := _stacked(rows)) else rows
        except _Ragged:
            yield from rows


class Layout:
    """Where the rows of each part of a site go in an array for the whole."""

    def __init__(self, parts: Sequence[Vertex], chains: Chains) -> None:
        self.parts, self.chains = parts, chains

    @cached_property
    def indexes(self) -> dict[Vertex, np.ndarray]:
        return {
            part: row_indexes(part) if isinstance(part, VertexArray) else indexes_of([part])
            for part in self.parts
        }

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """A missing cell of a vector has one more index than its row."""
        rank = min(len(part.index) for part in self.parts)
        ends = [rows[:, :rank].max(axis=0) for rows in self.indexes.values()]
        return tuple((np.max(ends, axis=0) + 1).tolist())

    def evaluator(self, part: Vertex, x: Scalar) -> Callable[[State], Any]:
        """For an array, the rows come first in what it gives."""
        if isinstance(part, VertexArray):
            on_rows = RowEvaluator(x, part, self.chains)
            return lambda state: np.moveaxis(on_rows(state), -1, 0)
        evaluate = Evaluator(x)
        return lambda state: as_python(evaluate(state)[0])

    def rows_of(self, part: Vertex, whole: np.ndarray) -> Any:
        return whole[tuple(self.indexes[part].T) if isinstance(part, VertexArray) else part.index]

    def check_one_rank(self, parts: Iterable[Vertex]) -> None:
        if any(len(part.index) > len(self.shape) for part in parts):
            message = f"`{self.parts[0].site.name}` has both whole vectors and cells of others"
            raise OptionError(message, hint="go through its `names` in `graph.vertices`")

    def summed(self, terms: dict[Vertex, Any]) -> Any:
        """The log densities of each place, to which a fault gives -Inf."""
        whole = np.zeros(self.shape)
        for part, x in terms.items():
            places = tuple(self.indexes[part].T[: len(self.shape)])
            if places:
                np.add.at(whole, places, x)
            else:
                whole += np.sum(x)
        return np.where(np.isnan(whole), -np.inf, whole)[()]

    def assembled(self, values: dict[Vertex, Any]) -> Any:
        """A number for a site that has no index."""
        self.check_one_rank(values)
        if not self.shape:  # an array is then the terms of one `factor` of a `sum`
            [(part, x)] = values.items()
            return float(x.sum()) if isinstance(part, VertexArray) else x
        inner = max(np.shape(x)[isinstance(part, VertexArray) :] for part, x in values.items())
        whole = np.full((*self.shape, *inner), NAN)
        for part, x in values.items():
            is_array = isinstance(part, VertexArray)
            own = tuple(map(slice, np.shape(x)[is_array:]))
            whole[(*(self.indexes[part].T if is_array else part.index), *own)] = x
        return whole
