"""The native forms of `compiler/ir/routines.py`, and their adjoints. Kernels call these.

A name that ends in `_bar` is an adjoint.
"""

import math

from foppl.compiler.ir.routines import SYMMETRY_TOLERANCE
from foppl.runtime.jit.blas import (
    LEFT,
    NON_UNIT,
    PLAIN,
    RIGHT,
    TRANSPOSED,
    UPPER,
    add_outer_products,
    add_products,
    apply_triangular,
)
from foppl.runtime.jit.lapack import Lapack, fortran
from foppl.runtime.jit.primitives import is_given, shift
from foppl.runtime.jit.structs import Doubles, native, routine
from foppl.runtime.jit.vectors import add_scaled, copy, inner

# fmt: off


@native
def _fill(x: Doubles, value: float, size: int) -> None:
    for i in range(size):
        x[i] = value


@native
def _copy_rows(to: Doubles, to_step: int, x: Doubles, step: int, n: int, rows: int) -> None:
    for row in range(rows):
        copy(shift(to, row * to_step), shift(x, row * step), n)


@native
def _add_rows(to: Doubles, to_step: int, x: Doubles, n: int, rows: int) -> None:
    for row in range(rows):
        add_scaled(shift(to, row * to_step), 1.0, shift(x, row * n), n)


@native
def _has_zero_on_diagonal(a: Doubles, n: int) -> bool:
    found = False
    for i in range(n):
        found |= a[i * n + i] == 0
    return found


@routine
def fill_nan(x: Doubles, size: int) -> float:
    _fill(x, math.nan, size)
    return 0.0


@routine
def all_finite(x: Doubles, size: int) -> int:
    count = 0
    for i in range(size):
        count += abs(x[i]) < math.inf
    return count == size


@routine
def cholesky(lapack: Lapack, a: Doubles, lower: Doubles, n: int) -> float:
    valid = True
    for i in range(n):
        copy(shift(lower, i * n), shift(a, i * n), i + 1)
        _fill(shift(lower, i * n + i + 1), 0.0, n - i - 1)
        for j in range(i):
            if a[i * n + j] != a[j * n + i]:
                scale = math.sqrt(abs(a[i * n + i])) * math.sqrt(abs(a[j * n + j]))
                valid &= abs(a[i * n + j] - a[j * n + i]) <= SYMMETRY_TOLERANCE * scale
    log_determinant = math.nan
    if valid and fortran(lapack.dpotrf, UPPER, n, lower, n) == 0:
        log_determinant = 0.0
        for i in range(n):
            log_determinant += math.log(lower[i * n + i])
    lower[n * n] = log_determinant
    if not abs(log_determinant) < math.inf:
        lower[n * n] = math.nan
        for i in range(n):
            _fill(shift(lower, i * n), math.nan, i + 1)
    return 0.0


@routine
def cholesky_adjoint(
    lapack: Lapack, a: Doubles, lower: Doubles, a_bar: Doubles, lower_bar: Doubles, n: int
) -> float:
    """Ā = L⁻ᵀ Φ(LᵀL̄) L⁻¹, where Φ keeps the lower triangle and halves the diagonal.

    The adjoint of log det L alone is A⁻¹/2, which takes less than a third of the time.
    """
    weight, used = lower_bar[n * n], 0
    for i in range(n):
        for j in range(i + 1):
            used += lower_bar[i * n + j] != 0
    if not (used or weight):
        return 0.0
    if used:
        fortran(lapack.dtrmm, RIGHT, UPPER, TRANSPOSED, NON_UNIT, n, n, 1.0, lower, n, lower_bar, n)
        for i in range(n):
            lower_bar[i * n + i] = 0.5 * (lower_bar[i * n + i] + weight)
            _fill(shift(lower_bar, i * n + i + 1), 0.0, n - i - 1)
        fortran(lapack.dtrsm, LEFT, UPPER, PLAIN, NON_UNIT, n, n, 1.0, lower, n, lower_bar, n)
        fortran(lapack.dtrsm, RIGHT, UPPER, TRANSPOSED, NON_UNIT, n, n, 1.0, lower, n, lower_bar, n)
        add_scaled(a_bar, 1.0, lower_bar, n * n)
    elif weight:
        copy(lower_bar, lower, n * n)
        fortran(lapack.dpotri, UPPER, n, lower_bar, n)
        for i in range(n):
            lower_bar[i * n + i] *= 0.5
            add_scaled(shift(a_bar, i * n), weight, shift(lower_bar, i * n), i + 1)
    return 0.0


@routine
def lu(lapack: Lapack, a: Doubles, factors: Doubles, n: int) -> float:
    """Of Aᵀ, as Fortran sees it. The pivots follow the factors."""
    copy(factors, a, n * n)
    fortran(lapack.dgetrf, n, n, factors, n, shift(factors, n * n))
    return 0.0


@routine
def lu_solve(
    lapack: Lapack, a: Doubles, factors: Doubles, b: Doubles, x: Doubles,
    n: int, rows: int, step: int,
) -> float:
    if _has_zero_on_diagonal(factors, n) or math.isnan(factors[0]):
        _fill(x, math.nan, n * rows)
    else:
        _copy_rows(x, n, b, step, n, rows)
        fortran(lapack.dgetrs, TRANSPOSED, n, rows, factors, n, shift(factors, n * n), x, n)
    return 0.0


@routine
def lu_solve_adjoint(
    lapack: Lapack, a: Doubles, factors: Doubles, b: Doubles, x: Doubles,
    a_bar: Doubles, factors_bar: Doubles, b_bar: Doubles, x_bar: Doubles,
    n: int, rows: int, step: int,
) -> float:
    fortran(lapack.dgetrs, PLAIN, n, rows, factors, n, shift(factors, n * n), x_bar, n)
    _add_rows(b_bar, step, x_bar, n, rows)
    if is_given(a_bar):
        add_outer_products(lapack, a_bar, -1.0, n, n, x_bar, n, x, n, rows)
    return 0.0


@routine
def triangular_solve(
    lapack: Lapack, lower: Doubles, b: Doubles, x: Doubles, n: int, rows: int, step: int
) -> float:
    if _has_zero_on_diagonal(lower, n):
        _fill(x, math.nan, n * rows)
    else:
        _copy_rows(x, n, b, step, n, rows)
        apply_triangular(lapack.dtrsv, lapack.dtrsm, lower, False, n, x, n, rows)
    return 0.0


@routine
def triangular_solve_adjoint(
    lapack: Lapack, lower: Doubles, b: Doubles, x: Doubles,
    lower_bar: Doubles, b_bar: Doubles, x_bar: Doubles, n: int, rows: int, step: int,
) -> float:
    apply_triangular(lapack.dtrsv, lapack.dtrsm, lower, True, n, x_bar, n, rows)
    _add_rows(b_bar, step, x_bar, n, rows)
    if is_given(lower_bar):
        add_outer_products(lapack, lower_bar, -1.0, n, n, x_bar, n, x, n, rows)
    return 0.0


@routine
def triangular_product(
    lapack: Lapack, lower: Doubles, x: Doubles, y: Doubles, n: int, rows: int, step: int
) -> float:
    _copy_rows(y, n, x, step, n, rows)
    apply_triangular(lapack.dtrmv, lapack.dtrmm, lower, False, n, y, n, rows)
    return 0.0


@routine
def triangular_product_adjoint(
    lapack: Lapack, lower: Doubles, x: Doubles, y: Doubles,
    lower_bar: Doubles, x_bar: Doubles, y_bar: Doubles, n: int, rows: int, step: int,
) -> float:
    if is_given(lower_bar):
        add_outer_products(lapack, lower_bar, 1.0, n, n, y_bar, n, x, step, rows)
    apply_triangular(lapack.dtrmv, lapack.dtrmm, lower, True, n, y_bar, n, rows)
    _add_rows(x_bar, step, y_bar, n, rows)
    return 0.0


@routine
def product(
    lapack: Lapack, a: Doubles, x: Doubles, y: Doubles, m: int, n: int, rows: int, step: int
) -> float:
    _fill(y, 0.0, m * rows)
    add_products(lapack, a, False, m, n, x, step, y, m, rows)
    return 0.0


@routine
def product_adjoint(
    lapack: Lapack, a: Doubles, x: Doubles, y: Doubles,
    a_bar: Doubles, x_bar: Doubles, y_bar: Doubles, m: int, n: int, rows: int, step: int,
) -> float:
    add_products(lapack, a, True, m, n, y_bar, m, x_bar, step, rows)
    if is_given(a_bar):
        add_outer_products(lapack, a_bar, 1.0, m, n, y_bar, m, x, step, rows)
    return 0.0


@routine
def difference(lapack: Lapack, x: Doubles, y: Doubles, r: Doubles, n: int) -> float:
    for i in range(n):
        r[i] = x[i] - y[i]
    return 0.0


@routine
def difference_adjoint(
    lapack: Lapack, x: Doubles, y: Doubles, r: Doubles,
    x_bar: Doubles, y_bar: Doubles, r_bar: Doubles, n: int,
) -> float:
    if is_given(x_bar):
        add_scaled(x_bar, 1.0, r_bar, n)
    add_scaled(y_bar, -1.0, r_bar, n)
    return 0.0


@routine
def mahalanobis(
    lapack: Lapack, a: Doubles, lower: Doubles, r: Doubles, result: Doubles,
    n: int, is_covariance: int, rows: int, step: int,
) -> float:
    """Each row of the result has zᵀz, and then z = L⁻¹r."""
    _copy_rows(shift(result, 1), n + 1, r, step, n, rows)
    apply_triangular(lapack.dtrsv, lapack.dtrsm, lower, False, n, shift(result, 1), n + 1, rows)
    for row in range(rows):
        z = shift(result, row * (n + 1) + 1)
        result[row * (n + 1)] = inner(z, z, n)
    return 0.0


@routine
def mahalanobis_adjoint(
    lapack: Lapack, a: Doubles, lower: Doubles, r: Doubles, result: Doubles,
    a_bar: Doubles, lower_bar: Doubles, r_bar: Doubles, result_bar: Doubles,
    n: int, is_covariance: int, rows: int, step: int,
) -> float:
    """With α = L⁻ᵀz, the derivatives are 2α by r, and either -ααᵀ by A or -2αzᵀ by L."""
    z, alpha = shift(result, 1), shift(result_bar, 1)
    _copy_rows(alpha, n + 1, z, n + 1, n, rows)
    apply_triangular(lapack.dtrsv, lapack.dtrsm, lower, True, n, alpha, n + 1, rows)
    if is_covariance:
        _copy_rows(z, n + 1, alpha, n + 1, n, rows)
    for row in range(rows):
        own, weight = shift(alpha, row * (n + 1)), 2 * result_bar[row * (n + 1)]
        for i in range(n):
            own[i] *= weight
        add_scaled(shift(r_bar, row * step), 1.0, own, n)
    if is_given(a_bar):
        scale = -0.5 if is_covariance else -1.0
        add_outer_products(lapack, a_bar, scale, n, n, alpha, n + 1, z, n + 1, rows)
    return 0.0


@routine
def feedback(
    lapack: Lapack, lower: Doubles, gains: Doubles, b: Doubles, z: Doubles, n: int
) -> float:
    sums = shift(z, n)
    for i in range(n):
        sums[i] = inner(shift(lower, i * n), z, i)
        z[i] = b[i] - gains[i] * sums[i]
    return 0.0


@routine
def feedback_adjoint(
    lapack: Lapack, lower: Doubles, gains: Doubles, b: Doubles, z: Doubles,
    lower_bar: Doubles, gains_bar: Doubles, b_bar: Doubles, z_bar: Doubles, n: int,
) -> float:
    for i in range(n - 1, -1, -1):
        b_bar[i] += z_bar[i]
        gains_bar[i] -= z_bar[i] * z[n + i]
        sum_bar = z_bar[n + i] - gains[i] * z_bar[i]
        add_scaled(z_bar, sum_bar, shift(lower, i * n), i)
        if is_given(lower_bar):
            add_scaled(shift(lower_bar, i * n), sum_bar, z, i)
    return 0.0


@routine
def add_diagonal(lapack: Lapack, a: Doubles, diagonal: Doubles, result: Doubles, n: int) -> float:
    copy(result, a, n * n)
    for i in range(n):
        result[i * n + i] += diagonal[i]
    return 0.0


@routine
def add_diagonal_adjoint(
    lapack: Lapack, a: Doubles, diagonal: Doubles, result: Doubles,
    a_bar: Doubles, diagonal_bar: Doubles, result_bar: Doubles, n: int,
) -> float:
    if is_given(a_bar):
        add_scaled(a_bar, 1.0, result_bar, n * n)
    for i in range(n):
        diagonal_bar[i] += result_bar[i * n + i]
    return 0.0


@routine
def permute(lapack: Lapack, a: Doubles, order: Doubles, result: Doubles, n: int) -> float:
    for i in range(n):
        row = shift(a, int(order[i]) * n)
        for j in range(n):
            result[i * n + j] = row[int(order[j])]
    return 0.0


@routine
def permute_adjoint(
    lapack: Lapack, a: Doubles, order: Doubles, result: Doubles,
    a_bar: Doubles, order_bar: Doubles, result_bar: Doubles, n: int,
) -> float:
    for i in range(n if is_given(a_bar) else 0):
        row = shift(a_bar, int(order[i]) * n)
        for j in range(n):
            row[int(order[j])] += result_bar[i * n + j]
    return 0.0


@routine
def is_factor(lapack: Lapack, a: Doubles, result: Doubles, n: int) -> float:
    valid = True
    for i in range(n):
        valid &= a[i * n + i] > 0
        for j in range(n):
            valid &= abs(a[i * n + j]) < math.inf if j <= i else a[i * n + j] == 0
    result[0] = valid
    return 0.0
