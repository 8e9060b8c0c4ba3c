"""Telling a matrix that is singular only by rounding from one that is not positive definite."""

import sys

from foppl.compiler.graph.values import Fault
from foppl.compiler.ir.algebra import dense, diagonal, log_determinant_of_factor
from foppl.compiler.ir.arrays import TABLE, Array, Whole, derive, is_constant, pick, table
from foppl.compiler.ir.nodes import Scalar, all_of, is_nan, same, walk, where
from foppl.compiler.ir.routines import ADD_DIAGONAL, CHOLESKY

# Rounding in a Cholesky factorisation of order n moves the eigenvalues of the matrix, scaled to a
# unit diagonal, by about n ε. The margin is this many times that.
ROUNDING_MARGIN = 4
JITTER_HINT = (
    "add jitter, a small number on its diagonal, as in (mat-add K (mat-diag (repeat n 1e-6)));"
    " it should be over about 1e-10 times the variances"
)


def _log_determinant(matrix: Array, shift: int) -> Scalar:
    """The log determinant of the Cholesky factor, after adding `shift` margins to the diagonal. It
    is NaN if there is no factor.
    """
    n, flat = matrix.shape[0], dense(matrix)
    share = shift * ROUNDING_MARGIN * n * sys.float_info.epsilon
    moved = ADD_DIAGONAL(flat, table(x * share for x in diagonal(flat, n)), n)
    return pick(CHOLESKY(moved, n), float(n * n))


def _singular_by_rounding(matrix: Array) -> Scalar:
    raised = _log_determinant(matrix, 1)
    return where(all_of(same(raised, raised), is_nan(_log_determinant(matrix, -1))), 1.0, 0.0)


def is_singular_by_rounding(matrix: Scalar) -> Scalar:
    """A mask: whether rounding decides if a square matrix has a Cholesky factor."""
    return same(derive(matrix, Whole(_singular_by_rounding)), 1.0)


def _fails_by_rounding(matrix: Array) -> Scalar:
    has_no_factor = is_constant(matrix) and is_nan(log_determinant_of_factor(matrix))
    return bool(has_no_factor and is_singular_by_rounding(matrix))


def rounding_fault(matrix: Scalar) -> Fault | None:
    """The fault for a constant matrix that only rounding keeps from having a Cholesky factor.

    It is a refusal, also where the matrix is one of some random alternatives, since that
    alternative would otherwise be ruled out silently.
    """
    arrays = walk([matrix], lambda node: len(node.shape) >= 2)
    options = (node for node in arrays if node.op is TABLE and len(node.shape) == 2)
    if not any(derive(option, Whole(_fails_by_rounding)) for option in options):
        return None
    message = "this matrix is singular to within rounding, so it has no Cholesky factor"
    return Fault(message, JITTER_HINT, refusal=True)
