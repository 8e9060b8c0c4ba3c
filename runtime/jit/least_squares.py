"""The native forms of `compiler/ir/least_squares.py`.

The rows are rotated into RᵀDR, with R unit upper triangular, by Givens rotations without square
roots (Gentleman 1973). Unlike a Cholesky factor of the precision, that stays accurate when one sd
is 10⁻¹² of another. The offset is column n, and D is held in place of R's diagonal.
"""

import math
from typing import Any, NamedTuple

from foppl.runtime.jit.primitives import is_given, shift
from foppl.runtime.jit.structs import Doubles, Integers32, Struct, native, routine


class Pattern(Struct):
    """Rows are in the order of their first columns, and each has its entries in order."""

    rows: int
    places: Integers32  # the column of each variable
    factor_starts: Integers32
    factor_columns: Integers32
    starts: Integers32
    columns: Integers32
    sources: Integers32
    constants: Doubles
    weight_sources: Integers32
    weights: Doubles


class PatternFields(NamedTuple):
    fields: dict[str, Any]

    def record(self) -> Pattern:
        return Pattern(**self.fields)


@routine
def least_squares(p: Pattern, sources: Doubles, result: Doubles, n: int) -> float:
    starts, columns = p.factor_starts, p.factor_columns
    factor, row = shift(result, 1), shift(result, 1 + starts[n])
    for i in range(starts[n] + n + 1):
        factor[i] = 0.0
    squares = 0.0
    for i in range(p.rows):
        weight, j = p.weights[i] * sources[p.weight_sources[i]], n
        for at in range(p.starts[i + 1] - 1, p.starts[i] - 1, -1):
            j = p.columns[at]
            row[j] += p.constants[at] * sources[p.sources[at]]
        while j < n:
            first, stop, x = starts[j], starts[j + 1], row[j]
            before = factor[first]
            after = factor[first] = before + weight * x * x
            inverse = 1.0 / after if after else 0.0
            cosine, sine = before * inverse if after else 1.0, weight * x * inverse
            row[j], weight, j = 0.0, weight * cosine, n
            for at in range(stop - 1, first, -1):
                k = columns[at]
                entry, rest = row[k], row[k] - x * factor[at] if weight else 0.0
                row[k], factor[at] = rest, cosine * factor[at] + sine * entry
                j = k if rest else j
        squares += weight * row[n] * row[n]
        row[n] = 0.0
    logs, product = 0.0, 1.0
    for j in range(n):
        if not 1e-100 < product < 1e100:
            logs, product = logs + math.log(product), 1.0
        product *= factor[starts[j]]
    value = -0.5 * (squares + logs + math.log(product))
    result[0] = value if value < math.inf else math.nan
    return 0.0


@native
def _substitute(p: Pattern, factor: Doubles, x: Doubles, n: int) -> None:
    """From x to R⁻¹(x - offset)."""
    starts, columns = p.factor_starts, p.factor_columns
    x[n] = 1.0
    for j in range(n - 1, -1, -1):
        value = x[j]
        for at in range(starts[j + 1] - 1, starts[j], -1):
            value -= factor[at] * x[columns[at]]
        x[j] = value


@native
def _invert(p: Pattern, factor: Doubles, covariance: Doubles, n: int) -> None:
    """On the pattern of the factor, by Takahashi's equations. It starts at zero."""
    starts, columns = p.factor_starts, p.factor_columns
    for j in range(n - 1, -1, -1):
        first, stop = starts[j], starts[j + 1] - 1
        variance = 1.0 / factor[first]
        for a in range(first + 1, stop):
            at = starts[columns[a]]
            own = covariance[a] - factor[a] * covariance[at]
            for b in range(a + 1, stop):
                while columns[at] < columns[b]:
                    at += 1
                own -= factor[b] * covariance[at]
                covariance[b] -= factor[a] * covariance[at]
            covariance[a] = own
            variance -= factor[a] * own
        covariance[first] = variance


@routine
def least_squares_adjoint(
    p: Pattern, sources: Doubles, result: Doubles, sources_bar: Doubles, result_bar: Doubles, n: int
) -> float:
    """The derivative of the integral is the mean of that of its exponent."""
    if not is_given(sources_bar):
        return 0.0
    factor, seed = shift(result, 1), result_bar[0]
    covariance, mean = shift(result_bar, 1), shift(result_bar, 1 + p.factor_starts[n])
    _substitute(p, factor, mean, n)
    _invert(p, factor, covariance, n)
    for i in range(p.rows):
        first, stop = p.starts[i], p.starts[i + 1]
        weight, residual, variance = p.weights[i] * sources[p.weight_sources[i]], 0.0, 0.0
        for a in range(first, stop):
            residual += p.constants[a] * sources[p.sources[a]] * mean[p.columns[a]]
        for a in range(first, stop):
            j, entry = p.columns[a], p.constants[a] * sources[p.sources[a]]
            moment, at = residual * mean[j], p.factor_starts[j]
            for b in range(a, stop):
                if p.columns[b] == n:
                    break
                while p.factor_columns[at] < p.columns[b]:
                    at += 1
                part = p.constants[b] * sources[p.sources[b]] * covariance[at]
                moment += part
                variance += entry * part if a == b else 2.0 * entry * part
                if a != b and p.sources[b]:
                    share = weight * p.constants[b] * entry * covariance[at]
                    sources_bar[p.sources[b]] -= seed * share
            if p.sources[a]:
                sources_bar[p.sources[a]] -= seed * weight * p.constants[a] * moment
        squares = residual * residual + variance
        sources_bar[p.weight_sources[i]] -= 0.5 * seed * p.weights[i] * squares
    return 0.0


@routine
def draw_solution(p: Pattern, factored: Doubles, noise: Doubles, result: Doubles, n: int) -> float:
    factor, x = shift(factored, 1), shift(result, n)
    for j in range(n):
        x[j] = noise[j] / math.sqrt(factor[p.factor_starts[j]])
    _substitute(p, factor, x, n)
    for variable in range(n):
        result[variable] = x[p.places[variable]]
    return 0.0
