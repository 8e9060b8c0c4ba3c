"""A triangular transport map from the posterior's x to a u that is nearly standard normal (Parno
and Marzouk 2018). Each of its three layers has an inverse in closed form.

    y = bend((x - centre)/scales)    on each side of zero, so that a tail may be exponential
    w = B y - offsets                with B lower triangular
    u = (w - C h(w)) exp(V t(w))     with C and V strictly so, for a curved ridge and a funnel

With r = √(1 + w²/4), h = 4(r - 1) and t = w/r. They are w²/2 and w near zero, and tamer far out.
"""

import math
from typing import NamedTuple

import numpy as np

from foppl.runtime.jit.primitives import shift
from foppl.runtime.jit.structs import Doubles, Struct, native, routine
from foppl.runtime.jit.vectors import inner
from foppl.runtime.mcmc.gaussian import Gaussian


class NativeTransport(Struct):
    size: int
    centre: Doubles
    scales: Doubles
    bends: Doubles  # of each coordinate, below zero and above
    offsets: Doubles
    linear: Doubles  # B
    is_curved: int  # or else C and V are zero
    curves: Doubles  # C
    spreads: Doubles  # V
    log_determinant: float  # of the layers that are linear
    # At the last point that was mapped.
    y: Doubles
    w: Doubles
    h: Doubles
    t: Doubles
    factors: Doubles  # exp(V t)
    gradient: Doubles  # of the log density, by w


@native
def _bend(z: float, bend: float) -> tuple[float, float]:
    """The y with z = y + bend y|y|, and dy/dz. A negative bend gives the inverse of that."""
    if bend <= 0.0:
        return z * (1.0 - bend * abs(z)), 1.0 - 2.0 * bend * abs(z)
    root = math.sqrt(1.0 + 4.0 * bend * abs(z))
    return 2.0 * z / (1.0 + root), 1.0 / root


@native
def _row_times(matrix: Doubles, size: int, k: int, vector: Doubles) -> float:
    """The part of row k that is left of the diagonal."""
    total = 0.0
    for j in range(k):
        total += matrix[k * size + j] * vector[j]
    return total


@native
def _set_features(f: NativeTransport, k: int, w: float) -> None:
    r = math.sqrt(1.0 + 0.25 * w * w)
    f.h[k], f.t[k] = 4.0 * (r - 1.0), w / r


@native
def to_standard(f: NativeTransport, x: Doubles, u: Doubles) -> float:
    """Gives log |du/dx|."""
    size, slopes = f.size, 1.0
    for k in range(size):
        z = (x[k] - f.centre[k]) / f.scales[k]
        f.y[k], slope = _bend(z, f.bends[2 * k + (z > 0.0)])
        f.w[k] = _row_times(f.linear, size, k, f.y) + f.linear[k * size + k] * f.y[k] - f.offsets[k]
        u[k] = f.w[k]
        if f.is_curved:
            _set_features(f, k, f.w[k])
            f.factors[k] = math.exp(_row_times(f.spreads, size, k, f.t))
            u[k] = (f.w[k] - _row_times(f.curves, size, k, f.h)) * f.factors[k]
        slopes *= slope * f.factors[k]
    return f.log_determinant + math.log(slopes)


@native
def from_standard(f: NativeTransport, u: Doubles, x: Doubles) -> float:
    """Gives log |du/dx|."""
    size, slopes = f.size, 1.0
    for k in range(size):
        w = u[k]
        if f.is_curved:
            f.factors[k] = math.exp(_row_times(f.spreads, size, k, f.t))
            w = w / f.factors[k] + _row_times(f.curves, size, k, f.h)
            _set_features(f, k, w)
        f.y[k] = (w + f.offsets[k] - _row_times(f.linear, size, k, f.y)) / f.linear[k * size + k]
        z, slope = _bend(f.y[k], -f.bends[2 * k + (f.y[k] > 0.0)])
        x[k] = f.centre[k] + f.scales[k] * z
        slopes *= f.factors[k] / slope
    return f.log_determinant + math.log(slopes)


@native
def _differentiate(f: NativeTransport, x: Doubles, u: Doubles, out: Doubles) -> None:
    """The log density at the last point, by each parameter of `Transport.moved`."""
    size, gradient, place = f.size, f.gradient, 3 * f.size
    for k in range(size):
        gradient[k] = -u[k] * f.factors[k]
    curved = shift(out, place + size * (size + 1) // 2)
    for k in range(size if f.is_curved else 0):
        by_curve, by_spread = u[k] * f.factors[k], 1.0 - u[k] * u[k]
        for j in range(k):
            curved[0], curved[1] = by_curve * f.h[j], by_spread * f.t[j]
            gradient[j] += by_curve * f.curves[k * size + j] * f.t[j]
            gradient[j] += by_spread * f.spreads[k * size + j] / (1.0 + 0.25 * f.h[j]) ** 3
            curved = shift(curved, 2)
    for k in range(size):
        by_y, z = 0.0, (x[k] - f.centre[k]) / f.scales[k]
        for i in range(k, size):
            by_y += gradient[i] * f.linear[i * size + k]
        side = 2 * k + (z > 0.0)
        y, slope = _bend(z, f.bends[side])
        out[2 * k], out[2 * k + 1], out[2 * size + k] = 0.0, 0.0, -gradient[k]
        if f.bends[side] > 0.0:
            out[side] = -slope * (by_y * y * abs(y) + 2.0 * abs(z) * slope)
        else:
            out[side] = -by_y * z * abs(z) - 2.0 * abs(z) / slope
        for j in range(k + 1):
            out[place + j] = gradient[k] * f.w[j] + (j == k)
        place += k + 1


@routine
def score_rows(
    f: NativeTransport, x: Doubles, count: int, u: Doubles, logs: Doubles, width: int, out: Doubles
) -> None:
    """With a `width`, each row of `out` gets the derivatives by the parameters."""
    for row in range(count):
        point = shift(x, row * f.size)
        logs[row] = to_standard(f, point, u)
        logs[row] -= 0.5 * (inner(u, u, f.size) + f.size * math.log(2 * math.pi))
        if width:
            _differentiate(f, point, u, shift(out, row * width))


@routine
def rows_from_standard(
    f: NativeTransport, u: Doubles, count: int, x: Doubles, logs: Doubles
) -> None:
    for row in range(count):
        logs[row] = from_standard(f, shift(u, row * f.size), shift(x, row * f.size))


class Transport(NamedTuple):
    centre: np.ndarray
    scales: np.ndarray
    bends: np.ndarray
    offsets: np.ndarray
    linear: np.ndarray
    curvature: np.ndarray | None  # C and V

    @classmethod
    def whitening(cls, normal: Gaussian) -> "Transport":
        size = len(normal.mean)
        root = normal.coloured(np.eye(size))
        scales = np.linalg.norm(root, axis=0)
        _, upper = np.linalg.qr(root / scales)  # unlike Cholesky, it follows the narrowest ridge
        linear = np.tril(np.linalg.inv(upper.T * np.sign(upper.diagonal())))
        return cls(normal.mean, scales, np.zeros(2 * size), np.zeros(size), linear, None)

    def curved(self) -> "Transport":
        """The same map, with C and V among its parameters."""
        return self._replace(curvature=np.zeros((2, *self.linear.shape)))

    @property
    def parameters(self) -> int:
        size = len(self.centre)
        return size * (size + 7) // 2 + size * (size - 1) * (self.curvature is not None)

    def moved(self, step: np.ndarray) -> "Transport":
        """B changes by a matrix that multiplies w, so that no correlation makes a step too long."""
        size, curvature = len(self.centre), self.curvature
        change, end = np.zeros((size, size)), size * (size + 7) // 2
        change[np.tri(size, dtype=bool)] = step[3 * size : end]
        np.fill_diagonal(change, np.exp(change.diagonal()))
        if curvature is not None:
            curvature = curvature.copy()
            curvature[:, np.tri(size, k=-1, dtype=bool)] += step[end:].reshape(-1, 2).T
        return self._replace(
            bends=self.bends + step[: 2 * size],
            offsets=change @ self.offsets + step[2 * size : 3 * size],
            linear=change @ self.linear,
            curvature=curvature,
        )

    def log_density(self, x: np.ndarray, derive: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """At each row, if u is standard normal; and its derivatives by the parameters."""
        logs, slopes = np.empty(len(x)), np.empty((len(x), self.parameters * derive))
        score_rows(self.native(), x, len(x), np.empty(x.shape[1]), logs, slopes.shape[1], slopes)
        return logs, slopes

    def points(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's x and log |du/dx|."""
        x, logs = np.empty(u.shape), np.empty(len(u))
        rows_from_standard(self.native(), u, len(u), x, logs)
        return x, logs

    def native(self) -> NativeTransport:
        y, w, h, t, factors, gradient = np.ones((6, len(self.centre)))
        curves, spreads = (None, None) if self.curvature is None else self.curvature
        return NativeTransport(
            size=len(self.centre),
            centre=self.centre,
            scales=self.scales,
            bends=self.bends,
            offsets=self.offsets,
            linear=self.linear,
            is_curved=curves is not None,
            curves=curves,
            spreads=spreads,
            log_determinant=np.log(self.linear.diagonal() / self.scales).sum(),
            y=y,
            w=w,
            h=h,
            t=t,
            factors=factors,
            gradient=gradient,
        )
