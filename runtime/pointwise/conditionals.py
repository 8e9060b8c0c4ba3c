"""The log density of each number of an `mvn` given the others.

With P the inverse of the covariance and g = P(y − μ), yᵢ given the rest is normal with the variance
1/Pᵢᵢ, and is gᵢ/Pᵢᵢ from its mean (Bürkner, Gabry and Vehtari, arXiv:1810.10559).
"""

import math
from collections.abc import Sequence

import numpy as np

from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import elements, pick
from foppl.compiler.ir.nodes import Scalar
from foppl.compiler.passes.lowering import Lowered
from foppl.runtime.posterior.site_arrays import site_arrays
from foppl.runtime.simulation.forward import Outputs, is_multivariate_normal


def has_conditionals(vertex: Vertex) -> bool:
    return is_multivariate_normal(vertex) and not vertex.guard


class Conditionals:
    """The conditional densities of one site. It adds what they need to a kernel's outputs, and is
    then called with a table of those.
    """

    def __init__(self, vertices: Sequence[Vertex], lowered: Lowered, outputs: Outputs) -> None:
        by_factor: dict[Scalar, list[Vertex]] = {}
        for vertex in vertices:
            by_factor.setdefault(lowered.link(vertex).args[1], []).append(vertex)
        # For each matrix: the columns of its factor's lower triangle, and of each row's y − μ.
        self._parts: list[tuple[np.ndarray, np.ndarray]] = []
        for matrix, rows in by_factor.items():
            link = lowered.link(rows[0])
            n, factor = link.size, link.family.factor(matrix)  # type: ignore[attr-defined]
            triangle = outputs.add(
                pick(factor, float(i * n + j)) for i in range(n) for j in range(i + 1)
            )
            residuals = [outputs.add(_residuals(lowered, vertex, n)) for vertex in rows]
            self._parts.append((np.array(triangle), np.array(residuals)))
        ordered = [vertex for rows in by_factor.values() for vertex in rows]
        ends = np.cumsum([vertex.value_shape[0] for vertex in ordered])
        positions = dict(zip(ordered, np.split(np.arange(ends[-1]), ends), strict=False))
        [site] = site_arrays(vertices)
        self._order = site.gathered(positions.__getitem__)

    def __call__(self, table: np.ndarray) -> np.ndarray:
        found = []
        for triangle, residuals in self._parts:
            n = residuals.shape[1]
            factors = np.zeros((len(table), n, n))
            factors[(slice(None), *np.tril_indices(n))] = table[:, triangle]
            inverses = np.linalg.inv(factors)
            precisions = np.square(inverses).sum(axis=1)[:, None]
            g = table[:, residuals] @ inverses.swapaxes(1, 2) @ inverses
            logs = 0.5 * (np.log(precisions / math.tau) - np.square(g) / precisions)
            found.append(logs.reshape(len(table), -1))
        return np.hstack(found)[:, self._order]


def _residuals(lowered: Lowered, vertex: Vertex, n: int) -> list[Scalar]:
    assert vertex.value is not None
    values, means = (
        elements(x, n) for x in (lowered.image(vertex.value), lowered.link(vertex).args[0])
    )
    return [y - mean for y, mean in zip(values, means, strict=True)]
