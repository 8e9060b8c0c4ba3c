"""A normal distribution whose covariance is diagonal plus low rank. It also serves as a metric.

A standard normal u gives x = mean + L u, where L = diag(scales) (I + Uᵀ diag(factors - 1) U), and
the rows of U are orthonormal.
"""

from foppl.runtime.jit.primitives import shift
from foppl.runtime.jit.structs import Doubles, Struct, native
from foppl.runtime.jit.vectors import add_scaled, inner


class NativeNormal(Struct):
    size: int
    mean: Doubles
    scales: Doubles
    rank: int
    directions: Doubles  # U
    forward: Doubles  # factors - 1
    inverse: Doubles  # 1/factors - 1
    log_determinant: float  # of L


@native
def apply_low_rank(normal: NativeNormal, amounts: Doubles, vector: Doubles) -> None:
    """Since the directions are orthogonal, each can be applied in place."""
    size = normal.size
    for k in range(normal.rank):
        direction = shift(normal.directions, k * size)
        add_scaled(vector, amounts[k] * inner(direction, vector, size), direction, size)


@native
def whiten(normal: NativeNormal, x: Doubles, u: Doubles) -> None:
    for i in range(normal.size):
        u[i] = (x[i] - normal.mean[i]) / normal.scales[i]
    apply_low_rank(normal, normal.inverse, u)


@native
def colour(normal: NativeNormal, u: Doubles) -> None:
    """The inverse of `whiten`, in place."""
    apply_low_rank(normal, normal.forward, u)
    for i in range(normal.size):
        u[i] = normal.mean[i] + normal.scales[i] * u[i]
