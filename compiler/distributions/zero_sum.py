"""Normal vectors whose elements sum to zero. A density is by volume within that subspace."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from foppl.compiler.distributions.continuous import LOG_ROOT_2_PI
from foppl.compiler.distributions.domains import POSITIVE, REAL
from foppl.compiler.distributions.family import Family, T, WriteCall, WriteNumber
from foppl.compiler.distributions.multivariate import SIMPLEX_TOLERANCE
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.arrays import Array, elements, table
from foppl.compiler.ir.nodes import Scalar, all_of, divide, total
from foppl.compiler.ir.operations import absolute, dot
from foppl.compiler.ir.stable import log


class ZeroSum(Family):
    """`parts` lists the indexes of each set of elements that sums to zero."""

    support = REAL.of_rank(1)
    value_requirement = "numbers whose sum is zero"

    def __init__(self, parts: list[list[int]]) -> None:
        self.parts = parts
        self.length = sum(map(len, parts))
        self.dimension = self.length - len(parts)

    def supports(self, x: Array, *_: Scalar) -> Scalar:
        items = elements(x, self.length)
        slack = SIMPLEX_TOLERANCE * total(map(absolute, items))
        sums = (absolute(total(items[i] for i in part)) <= slack for part in self.parts)
        return all_of(self.support.holds(x), *sums)

    def centred(self, items: Sequence[Scalar]) -> Scalar:
        centred = list(items)
        for part in self.parts:
            mean = total(items[i] for i in part) * (1 / len(part))
            for i in part:
                centred[i] = items[i] - mean
        return table(centred)


class ZeroSumNormal(ZeroSum):
    """Independent normals less their mean."""

    parameters = {"sd": POSITIVE}

    def __init__(self, length: int) -> None:
        super().__init__([list(range(length))])
        self.name = "zero-sum-normal"

    def written(self, args: Sequence[T], call: WriteCall[T], number: WriteNumber[T]) -> T:
        return call(self.name, [number(float(self.length)), *args])

    def log_density(self, x: Array, sd: Scalar) -> Scalar:
        z = [item * divide(1.0, sd) for item in elements(x, self.length)]
        return -0.5 * total(own * own for own in z) - self.dimension * (log(sd) + LOG_ROOT_2_PI)

    def draw(self, noise: Noise, sd: Scalar) -> Scalar:
        return self.centred([sd * noise.normal() for _ in range(self.length)])


class Icar(ZeroSum):
    """The intrinsic conditional autoregression of Besag (1974): its precision is the Laplacian Q
    of a graph. With one node of each connected part held at zero, the rest of Q is regular.
    """

    parameters = {}
    value_requirement = "numbers whose sum is zero over each connected part"

    def __init__(self, length: int, edges: tuple[tuple[int, int], ...]) -> None:
        from scipy.sparse import coo_array, csgraph

        self.name, self.edges = "icar", edges
        ends = np.array(edges, np.int32).reshape(-1, 2).T
        neighbours = coo_array((np.ones(len(edges)), tuple(ends)), (length, length))
        self._precision = csgraph.laplacian(neighbours + neighbours.T).tocsc()
        count, labels = csgraph.connected_components(neighbours, directed=False)
        parts: list[list[int]] = [[] for _ in range(count)]
        for node, label in enumerate(labels):
            parts[label].append(node)
        super().__init__(parts)

    def written(self, args: Sequence[T], call: WriteCall[T], number: WriteNumber[T]) -> T:
        ends = [call("vector", [number(float(e[side])) for e in self.edges]) for side in (0, 1)]
        return call(self.name, [number(float(self.length)), *ends])

    @cached_property
    def _factor(self) -> tuple[list[int], Any]:
        """The free nodes in an order that keeps it sparse, and U = DLᵀ, where their Q = LDLᵀ."""
        from scipy.sparse.linalg import splu

        free = np.array([node for part in self.parts for node in part[1:]])
        regular = self._precision[free][:, free].tocsc()
        lu = splu(regular, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return free[np.argsort(lu.perm_c)].tolist(), lu.U.tocsr().sorted_indices()

    def log_density(self, x: Array) -> Scalar:
        """By the matrix-tree theorem, a part's eigenvalues multiply to its size times det D."""
        factors = [*self._factor[1].diagonal(), *map(len, self.parts)]
        constant = 0.5 * float(np.log(factors).sum()) - self.dimension * LOG_ROOT_2_PI
        items = elements(x, self.length)
        steps = (items[i] - items[j] for i, j in self.edges)
        return total(-0.5 * (step * step) for step in steps) + constant

    def draw(self, noise: Noise) -> Scalar:
        order, upper = self._factor
        items: list[Scalar] = [0.0] * self.length
        for row in reversed(range(len(order))):
            entries = slice(*upper.indptr[row : row + 2])
            pivot, *others = upper.data[entries].tolist()
            later = [items[order[column]] for column in upper.indices[entries][1:]]
            mean = dot([-entry / pivot for entry in others], later)
            items[order[row]] = mean + pivot**-0.5 * noise.normal()
        return self.centred(items)
