"""A normal distribution whose covariance is diagonal plus low rank. It also serves as a metric.

A standard normal u gives x = mean + L u, where L = diag(scales) (I + Uᵀ diag(factors - 1) U), and
the rows of U are orthonormal.
"""

from foppl.runtime.jit.primitives import shift
from foppl.runtime.jit.structs import Doubles, Struct, native, native_sum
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


@native_sum
def _apply_four(directions: Doubles, amounts: Doubles, vector: Doubles, size: int) -> None:
    """Memory bounds this, so one pass over the vector serves four directions."""
    a, b = directions, shift(directions, size)
    c, d = shift(b, size), shift(b, 2 * size)
    p = q = r = s = 0.0
    for i in range(size):
        p += a[i] * vector[i]
        q += b[i] * vector[i]
        r += c[i] * vector[i]
        s += d[i] * vector[i]
    p, q, r, s = p * amounts[0], q * amounts[1], r * amounts[2], s * amounts[3]
    for i in range(size):
        vector[i] += p * a[i] + q * b[i] + r * c[i] + s * d[i]


@native
def apply_low_rank(normal: NativeNormal, amounts: Doubles, vector: Doubles) -> None:
    """Since the directions are orthogonal, each can be applied in place."""
    size, in_fours = normal.size, normal.rank - normal.rank % 4
    for k in range(0, in_fours, 4):
        _apply_four(shift(normal.directions, k * size), shift(amounts, k), vector, size)
    for k in range(in_fours, normal.rank):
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
