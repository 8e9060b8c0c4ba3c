"""The numbers of a site in the order of their indexes, however its vertices divide them."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain, groupby

import numpy as np

from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.arrays import flattened
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import Node, Scalar


def width_of(vertex: Vertex) -> int:
    """How many numbers a vertex has."""
    return vertex.rows if isinstance(vertex, VertexArray) else math.prod(vertex.value_shape)


def known_numbers(vertex: Vertex) -> np.ndarray:
    """The numbers of a vertex's observed value. One that is missing or random is NaN."""
    if isinstance(vertex.value, Column):
        return vertex.value.entries[vertex.mask.entries != 0 if vertex.mask else slice(None)]
    if isinstance(vertex, VertexArray) or vertex.value is None:
        return np.full(width_of(vertex), _constant(vertex.value))
    return np.array(list(map(_constant, flattened(vertex.value, vertex.value_shape))))


def _constant(x: Scalar | None) -> float:
    return math.nan if x is None or isinstance(x, Node) else float(x)


def indexed_names(stem: str, indexes: np.ndarray) -> list[str]:
    if indexes.shape[1] == 1:
        return [f"{stem}[{index}]" for index in indexes[:, 0].tolist()]
    return [f"{stem}[{','.join(map(str, at))}]" if at else stem for at in indexes.tolist()]


class SiteArray:
    """The numbers of one site. `indexes` has a row for each, in rising order."""

    def __init__(self, site: Site, rank: int, vertices: list[Vertex], by_number: bool) -> None:
        self.site, self.name, self.vertices = site, site.name, vertices
        parts: list[np.ndarray] = []
        for is_array, run in groupby(vertices, lambda vertex: isinstance(vertex, VertexArray)):
            if is_array:
                parts += [array.indexes for array in run]  # type: ignore[attr-defined]
            else:
                listed = list(
                    chain.from_iterable(v.row_indexes() if by_number else [v.index] for v in run)
                )
                parts.append(np.array(listed, np.int32).reshape(len(listed), rank))
        indexes = np.concatenate(parts)
        self._order = np.lexsort(indexes.T[::-1]) if rank and vertices[1:] else slice(None)
        self.indexes: np.ndarray = indexes[self._order]

    def __len__(self) -> int:
        return len(self.indexes)

    def gathered(self, of_vertex: Callable[[Vertex], Sequence[float] | np.ndarray]) -> np.ndarray:
        """Join what `of_vertex` gives for the numbers of each vertex, in the order of `indexes`."""
        return np.concatenate(list(map(of_vertex, self.vertices)))[self._order]

    def vertices_at(self, positions: np.ndarray | slice) -> list[Vertex]:
        """The vertices that hold any of the numbers at these positions."""
        owners = np.repeat(np.arange(len(self.vertices)), list(map(width_of, self.vertices)))
        used = np.flatnonzero(np.bincount(owners[self._order][positions]))
        return [self.vertices[number] for number in used.tolist()]

    def positions_of(self, indexes: np.ndarray) -> np.ndarray:
        """The position of the number with each of these indexes, or -1 if there is none."""
        if not indexes.shape[1]:
            return np.zeros(len(indexes), int)
        shape = np.maximum(self.extents, indexes.max(axis=0) + 1)
        own, wanted = (np.ravel_multi_index(tuple(x.T), shape) for x in (self.indexes, indexes))
        found = np.minimum(np.searchsorted(own, wanted), len(own) - 1)
        return np.where(own[found] == wanted, found, -1)

    @property
    def is_latent(self) -> bool:
        """Whether it is of a `sample`, and not of the missing cells of an `observe`."""
        return self.vertices[0].kind == "sample" and not self.site.observes

    @cached_property
    def observed(self) -> np.ndarray:
        return self.gathered(known_numbers)

    @property
    def extents(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple((self.indexes.max(axis=0, initial=-1) + 1).tolist())


def site_arrays(vertices: Iterable[Vertex], by_number: bool = True) -> list[SiteArray]:
    """Group vertices by site. A site that has both numbers and vectors gives an array of each.

    Without `by_number`, a vector counts as one number.
    """
    groups: dict[tuple[Site, int], list[Vertex]] = {}
    for vertex in vertices:
        rank = len(vertex.index) + len(vertex.value_shape) * by_number
        groups.setdefault((vertex.site, rank), []).append(vertex)
    return [SiteArray(*key, own, by_number) for key, own in groups.items()]
