"""A site as a few parts: arrays of rows that are alike, and single vertices."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from foppl.compiler.distributions import Distribution
from foppl.compiler.graph.rerolling import Unlike, array_of
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.nodes import Scalar
from foppl.compiler.ir.operations import NAN
from foppl.compiler.views.evaluation import ScalarEvaluator
from foppl.compiler.views.on_arrays import Chains, RowEvaluator, row_indexes
from foppl.compiler.views.states import State, as_python, indexes_of
from foppl.grammar.errors import OptionError


def _form(vertex: Vertex) -> Hashable:
    """Equal for the vertices that may be rows of one array."""
    link = vertex.link
    if isinstance(link, Distribution) and not link.value_shape and type(vertex) is Vertex:
        return vertex.kind, vertex.guard is None, link.family, link.size
    return (vertex.guard is None) if vertex.kind == "factor" and type(vertex) is Vertex else vertex


def as_parts(vertices: Sequence[Vertex], runs: Callable[[VertexArray], bool]) -> Iterator[Vertex]:
    """With an array in place of each group of like vertices, if NumPy `runs` that array."""
    groups: dict[Hashable, list[Vertex]] = {}
    for vertex in vertices:
        groups.setdefault(_form(vertex), []).append(vertex)
    for rows in groups.values():
        with suppress(Unlike):
            if len(rows) > 1 and runs(array := array_of(rows, for_numpy=True)):
                rows = [array]
        yield from rows


class SiteLayout:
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
        """That of the site. The further index of a vector's missing cell is left out."""
        rank = min(len(part.index) for part in self.parts)
        ends = [rows[:, :rank].max(axis=0) for rows in self.indexes.values()]
        return tuple((np.max(ends, axis=0) + 1).tolist())

    def evaluator(self, part: Vertex, x: Scalar) -> Callable[[State], Any]:
        """A function from a state to the value of `x`, whose first axis is the rows of an array."""
        if isinstance(part, VertexArray):
            on_rows = RowEvaluator(x, part, self.chains)
            return lambda state: np.moveaxis(on_rows(state), -1, 0)
        evaluate = ScalarEvaluator(x)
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
        """One array from the values of the parts, or a number if the site has no index."""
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
