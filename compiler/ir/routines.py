"""The routines of linear algebra, with their scalar forms. A matrix is flat, row after row.

`runtime/jit/algebra.py` has their native forms.
"""

import contextlib
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from foppl.compiler.ir.arrays import Array, derive, table
from foppl.compiler.ir.calls import Routine, has_constants
from foppl.compiler.ir.nodes import Node, Scalar, all_of, differs, divide, same, total, where
from foppl.compiler.ir.operations import INF, NAN, absolute, dot, sqrt
from foppl.compiler.ir.stable import has_log_form, log

SYMMETRY_TOLERANCE = 1e-8  # of the geometric mean of two entries on the diagonal
# The scalar form of a larger factorisation takes longer to compile than LAPACK does to import.
MAX_INLINE_FACTOR = 8

_Numbers = Sequence[Scalar]


def _less_dot(x: Scalar, left: _Numbers, right: _Numbers) -> Scalar:
    return x - dot(left, right) if left else x


def _cholesky(a: _Numbers, n: int) -> list[Scalar]:
    if not any(isinstance(entry, Node) for entry in a):
        return _constant_cholesky(np.array(a, float).reshape(n, n))
    rows: list[list[Scalar]] = []
    checks, scales = [], list(map(sqrt, a[: n * n : n + 1]))
    for i in range(n):
        row: list[Scalar] = []
        for j, other in enumerate(rows):
            row.append(_less_dot(a[i * n + j], row, other[:j]) * divide(1.0, other[j]))
            if a[i * n + j] is not a[j * n + i]:
                gap = absolute(a[i * n + j] - a[j * n + i])
                checks.append(gap <= SYMMETRY_TOLERANCE * scales[i] * scales[j])
        rows.append([*row, sqrt(_less_dot(a[i * n + i], row, row))])
    log_determinant = total(log(row[-1]) for row in rows)
    valid = all_of(*checks, absolute(log_determinant) < INF)
    return [
        *(x for row in rows for x in (*row, *[0.0] * (n - len(row)))),
        where(valid, log_determinant, NAN),
    ]


def _constant_cholesky(a: np.ndarray) -> list[Scalar]:
    factor = np.tril(np.full_like(a, NAN))
    with np.errstate(all="ignore"):
        scales = np.sqrt(a.diagonal())
        if (abs(a - a.T) <= SYMMETRY_TOLERANCE * np.outer(scales, scales)).all():
            with contextlib.suppress(np.linalg.LinAlgError):
                factor = np.linalg.cholesky(a)
        return [*factor.ravel().tolist(), float(np.log(factor.diagonal()).sum())]


def _lu(a: _Numbers, n: int) -> list[Scalar]:
    """Gaussian elimination with pairwise pivoting. After the factors come flags for the swaps."""
    rows = [list(a[i * n : i * n + n]) for i in range(n)]
    swaps: list[Scalar] = []
    for k, upper in enumerate(rows):
        for lower in rows[k + 1 :]:
            swaps.append(absolute(upper[k]) < absolute(lower[k]))
            for j in range(k, n):
                upper[j], lower[j] = _swapped(swaps[-1], upper[j], lower[j])
            lower[k] = divide(lower[k], where(same(upper[k], 0.0), 1.0, upper[k]))
            for j in range(k + 1, n):
                lower[j] = lower[j] - lower[k] * upper[j]
    return [*(x for row in rows for x in row), *swaps]


def _swapped(mask: Scalar, a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
    return where(mask, b, a), where(mask, a, b)


def _lu_solve(_: _Numbers, lu: _Numbers, b: _Numbers, n: int) -> list[Scalar]:
    x, swaps = list(b), iter(lu[n * n :])
    for k in range(n):
        for i in range(k + 1, n):
            x[k], x[i] = _swapped(next(swaps), x[k], x[i])
            x[i] = x[i] - lu[i * n + k] * x[k]
    return _triangular_solve(lu[: n * n][::-1], x[::-1], n)[::-1]


def _substituted(lower: _Numbers, b: _Numbers, n: int) -> list[Scalar]:
    """The division is set apart, so that rows with one matrix share it."""
    x: list[Scalar] = []
    for i in range(n):
        x.append(_less_dot(b[i], lower[i * n : i * n + i], x) * divide(1.0, lower[i * n + i]))
    return x


def _triangular_solve(lower: _Numbers, b: _Numbers, n: int) -> list[Scalar]:
    regular = all_of(*(differs(lower[i * n + i], 0.0) for i in range(n)))
    return [where(regular, x, NAN) for x in _substituted(lower, b, n)]


def _product(a: _Numbers, x: _Numbers, m: int, n: int) -> list[Scalar]:
    return [dot(a[i * n : i * n + n], x) for i in range(m)]


def _triangular_product(lower: _Numbers, x: _Numbers, n: int) -> list[Scalar]:
    return [dot(lower[i * n : i * n + i + 1], x[: i + 1]) for i in range(n)]


def _mahalanobis(_: _Numbers, lower: _Numbers, r: _Numbers, n: int, __: int) -> list[Scalar]:
    z = _substituted(lower, r, n)
    return [dot(z, z)]


def _feedback(lower: _Numbers, gains: _Numbers, b: _Numbers, n: int) -> list[Scalar]:
    z: list[Scalar] = [b[0]]
    sums: list[Scalar] = [0.0]
    for i in range(1, n):
        sums.append(dot(lower[i * n : i * n + i], z))
        z.append(b[i] - gains[i] * sums[i])
    return [*z, *sums]


def _add_diagonal(a: _Numbers, diagonal: _Numbers, n: int) -> list[Scalar]:
    entries = list(a[: n * n])
    entries[:: n + 1] = [x + more for x, more in zip(entries[:: n + 1], diagonal, strict=True)]
    return entries


def _permute(a: _Numbers, order: Sequence[float], n: int) -> list[Scalar]:
    return [a[int(i * n + j)] for i in order for j in order]


def _is_factor(a: _Numbers, n: int) -> list[Scalar]:
    """A positive number that has rounded to zero is still positive, if its log is at hand."""
    diagonal = a[: n * n : n + 1]
    mask = all_of(
        *(log(x) > -INF if has_log_form(x) else x > 0 for x in diagonal),
        *(absolute(x) < INF for i in range(n) for x in a[i * n : i * n + i + 1]),
        *(same(x, 0.0) for i in range(n) for x in a[i * n + i + 1 : i * n + n]),
    )
    return [mask]


class _LuSolve(Routine):
    def __call__(self, *args: Any) -> Scalar:
        """The LU of a large matrix has LAPACK's layout, so that of constants is not folded."""
        a, _, b, n = args
        if n > self.max_inline and isinstance(a, Array) and has_constants(a):
            return PRODUCT(derive(a, _inverse), b, n, n)
        return Routine.__call__(self, *args)


def _inverse(entries: list[Scalar]) -> Scalar:
    with contextlib.suppress(np.linalg.LinAlgError):
        matrix = np.array(entries, float).reshape(math.isqrt(len(entries)), -1)
        return table(np.linalg.inv(matrix).ravel().tolist())
    return NAN


def _square(n: Any, *_: Any) -> Any:
    return n * n


def _cubic(n: Any) -> Any:
    return n * n * (1 + n // 8)


def _vector(n: Any, *_: Any) -> Any:
    return n


# (A, n) to the lower factor L of A = LLᵀ, and then log det L. That is a fault, and L has no
# meaning, unless A is symmetric and positive definite.
CHOLESKY = Routine(
    "cholesky",
    operands=1,
    length=lambda n: n * n + 1,
    work=_cubic,
    inline=_cholesky,
    max_inline=MAX_INLINE_FACTOR,
)
# (A, n) to what `LU_SOLVE` needs.
LU = Routine(
    "lu",
    operands=1,
    length=lambda n: n * n + n,
    work=_cubic,
    inline=_lu,
    max_inline=MAX_INLINE_FACTOR,
    folds=False,
    has_adjoint=False,
)
# (A, its LU, b, n) to A⁻¹b, or to faults if A is singular.
LU_SOLVE = _LuSolve(
    "lu_solve",
    operands=3,
    length=_vector,
    work=_square,
    inline=_lu_solve,
    max_inline=MAX_INLINE_FACTOR,
    batches=True,
)
# (L, b, n) to L⁻¹b, likewise. Here and below, L is lower triangular.
TRIANGULAR_SOLVE = Routine(
    "triangular_solve",
    operands=2,
    length=_vector,
    work=_square,
    inline=_triangular_solve,
    batches=True,
)
# (L, x, n) to Lx.
TRIANGULAR_PRODUCT = Routine(
    "triangular_product",
    operands=2,
    length=_vector,
    work=_square,
    inline=_triangular_product,
    batches=True,
)
# (A, x, m, n) to Ax, where A has m rows.
PRODUCT = Routine(
    "product", operands=2, length=_vector, work=operator.mul, inline=_product, batches=True
)
# (x, y, n) to x - y.
DIFFERENCE = Routine(
    "difference",
    operands=2,
    length=_vector,
    work=_vector,
    inline=lambda x, y, _: list(map(operator.sub, x, y)),
)
# (A, L, r, n, 1) or (L, L, r, n, 0) to rᵀA⁻¹r, and then room to work in. Given A itself, the
# adjoint goes straight to A, in a third of the time that the way back through L takes.
MAHALANOBIS = Routine(
    "mahalanobis",
    operands=3,
    length=lambda n, _: n + 1,
    work=_square,
    inline=_mahalanobis,
    batches=True,
)
# (L, g, b, n) to z and then s, where sᵢ = Σ Lᵢⱼzⱼ over j < i, and zᵢ = bᵢ - gᵢsᵢ.
FEEDBACK = Routine("feedback", operands=3, length=lambda n: 2 * n, work=_square, inline=_feedback)
# (A, d, n) to A + diag(d).
ADD_DIAGONAL = Routine(
    "add_diagonal",
    operands=2,
    length=_square,
    work=_square,
    inline=_add_diagonal,
)
# (A, order, n) to A with its rows and columns in that order.
PERMUTE = Routine("permute", operands=2, length=_square, work=_square, inline=_permute)
# (A, n) to 1 if A is lower triangular, with finite entries and a positive diagonal, and else to 0.
IS_FACTOR = Routine(
    "is_factor", operands=1, length=lambda _: 1, work=_square, inline=_is_factor, has_adjoint=False
)
