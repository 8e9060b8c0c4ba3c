"""The Cholesky factor of a correlation matrix, after Lewandowski, Kurowicka and Joe (2009)."""

from collections.abc import Sequence

from foppl.compiler.distributions.continuous import LOG_PI
from foppl.compiler.distributions.domains import POSITIVE, Domain
from foppl.compiler.distributions.family import Family, T, WriteCall, WriteNumber
from foppl.compiler.distributions.multivariate import SIMPLEX_TOLERANCE, is_factor
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.arrays import Array, elements, pick, table
from foppl.compiler.ir.nodes import Scalar, all_of, divide, total
from foppl.compiler.ir.operations import absolute, dot, exp, sqrt, weighted
from foppl.compiler.ir.ranges import Range
from foppl.compiler.ir.special import log_rising
from foppl.compiler.ir.stable import log


class LkjCholesky(Family):
    """The density is that of the entries below the diagonal. The rows are independent."""

    parameters = {"eta": POSITIVE}
    support = Domain("a number from -1 to 1", Range(-1.0, 1.0), 0.0, rank=2)
    value_requirement = "lower triangular, with a positive diagonal and rows of length 1"

    def __init__(self, order: int) -> None:
        self.name, self.order = "lkj-cholesky", order

    def written(self, args: Sequence[T], call: WriteCall[T], number: WriteNumber[T]) -> T:
        return call(self.name, [number(float(self.order)), *args])

    def _shape(self, row: int, eta: Scalar) -> Scalar:
        """The square of a row's diagonal entry is beta(this, row/2)."""
        return eta + 0.5 * (self.order - 1 - row)

    def supports(self, x: Array, eta: Scalar) -> Scalar:
        rows = elements(x, self.order)
        entries = (elements(row, i + 1) for i, row in enumerate(rows))
        units = (absolute(dot(row, row) - 1.0) <= SIMPLEX_TOLERANCE for row in entries)
        return all_of(is_factor(x), *units)

    def log_density(self, x: Array, eta: Scalar) -> Scalar:
        return total(
            weighted(2.0 * (self._shape(i, eta) - 1.0), log(pick(pick(x, i), i)))
            + (log_rising(self._shape(i, eta), 0.5 * i) - 0.5 * i * LOG_PI)
            for i in range(1, self.order)
        )

    def draw(self, noise: Noise, eta: Scalar) -> Scalar:
        rows: list[list[Scalar]] = [[1.0]]
        for i in range(1, self.order):
            row = [noise.normal() for _ in range(i)]
            row.append(2**0.5 * exp(0.5 * noise.log_gamma(self._shape(i, eta))))
            length = sqrt(dot(row, row))
            rows.append([divide(entry, length) for entry in row])
        return table(table([*row, *[0.0] * (self.order - len(row))]) for row in rows)
