"""The integral of a density of one number, whose place and scale are unknown."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

TOLERANCE = 1e-5  # of the whole, for the estimated error and for what lies at each end
MAX_ROUNDS = 40
MAX_INTERVALS = 50_000
MAX_PEAKS = 8

_OFFSETS = 2.0 ** np.arange(-100, 101)
_ZOOM = np.linspace(0, 1, 17)
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(5)

LogDensity = Callable[[np.ndarray], np.ndarray]


class Quadrature(NamedTuple):
    log: float
    edges: np.ndarray
    cdf: np.ndarray  # at the edges


def integrate(
    log_density: LogDensity, lo: float, hi: float, near: Sequence[float] = ()
) -> Quadrature | None:
    """Adaptive Gauss-Legendre, or None if that does not converge.

    The first intervals double in width away from zero, the ends, the points `near` and each peak.
    """

    def logs_at(x: np.ndarray) -> np.ndarray:
        logs = log_density(x.ravel()).reshape(x.shape)
        return np.where(np.isnan(logs), -np.inf, logs)

    def graded(centres: Sequence[float]) -> np.ndarray:
        finite = [centre for centre in centres if abs(centre) < _OFFSETS[-1]]
        edges = np.unique(np.add.outer(finite, [*_OFFSETS, *-_OFFSETS]))
        return edges[(lo < edges) & (edges < hi)]

    with np.errstate(all="ignore"):
        centres = [0.0, lo, hi, *near]
        if len(edges := graded(centres)) < 3:
            return None
        return _refined(logs_at, graded([*centres, *_peaks(logs_at, edges)]))


def _peaks(logs_at: LogDensity, x: np.ndarray) -> list[float]:
    logs = logs_at(x)
    tops = np.flatnonzero((logs[1:-1] > logs[:-2]) & (logs[1:-1] >= logs[2:])) + 1
    tops = tops[np.argsort(-logs[tops])[:MAX_PEAKS]]
    left, right, rows = x[tops - 1], x[tops + 1], np.arange(len(tops))
    for _ in range(12 if len(tops) else 0):
        points = left[:, None] + np.outer(right - left, _ZOOM)
        best = logs_at(points).argmax(axis=1).clip(1, len(_ZOOM) - 2)
        left, right = points[rows, best - 1], points[rows, best + 1]
    return list((left + right) / 2)


def _refined(logs_at: LogDensity, edges: np.ndarray) -> Quadrature | None:
    def log_masses(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        half = (right - left)[:, None] / 2
        terms = logs_at(left[:, None] + half * (_NODES + 1)) + np.log(half * _WEIGHTS)
        return np.asarray(np.logaddexp.reduce(terms, axis=1))

    left, right = edges[:-1], edges[1:]
    coarse = log_masses(left, right)
    starts, masses = [], []
    settled = -np.inf
    for _ in range(MAX_ROUNDS):
        middle = (left + right) / 2
        halves = log_masses(left, middle), log_masses(middle, right)
        fine = np.logaddexp(*halves)
        whole = np.logaddexp(settled, np.logaddexp.reduce(fine))
        if not np.isfinite(whole) or len(left) > MAX_INTERVALS:
            return None
        rough = abs(np.exp(fine - whole) - np.exp(coarse - whole)) > TOLERANCE / 1000
        starts.append(left[~rough])
        masses.append(fine[~rough])
        settled = np.logaddexp.reduce(masses[-1], initial=settled)
        if not rough.any():
            order = np.argsort(lefts := np.concatenate(starts))
            shares = np.exp(np.concatenate(masses)[order] - whole)
            if max(shares[:3].sum(), shares[-3:].sum()) > TOLERANCE:
                return None
            return Quadrature(float(whole), lefts[order], np.cumsum(shares) - shares)
        left = np.concatenate([left[rough], middle[rough]])
        right = np.concatenate([middle[rough], right[rough]])
        coarse = np.concatenate([half[rough] for half in halves])
    return None
