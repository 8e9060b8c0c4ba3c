"""A family of covariance matrices."""

from foppl.compiler.distributions.continuous import LOG_PI
from foppl.compiler.distributions.domains import POSITIVE, REAL
from foppl.compiler.distributions.family import Family
from foppl.compiler.distributions.location_scale import LOG_2
from foppl.compiler.distributions.multivariate import squared_distance
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.algebra import cholesky, log_determinant_of_factor
from foppl.compiler.ir.arrays import Array, elements, pick, table
from foppl.compiler.ir.nodes import Scalar, all_of, total
from foppl.compiler.ir.operations import INF, absolute, dot, exp, lgamma
from foppl.compiler.ir.routines import TRIANGULAR_PRODUCT


class Wishart(Family):
    name = "wishart"
    parameters = {"df": POSITIVE, "scale": REAL.of_rank(2)}
    support = REAL.of_rank(2)
    requirement = "df above n − 1, and an n×n scale that is symmetric and positive definite"
    value_requirement = "symmetric and positive definite"

    def defaults(self, size: int) -> tuple[Scalar, ...]:
        return size + 1.0, super().defaults(size)[1]

    def consistent(self, df: Scalar, scale: Array) -> Scalar:
        return all_of(df > scale.shape[0] - 1.0, _is_covariance(scale))

    def supports(self, x: Array, *_: Scalar) -> Scalar:
        return _is_covariance(x)

    def log_density(self, x: Array, df: Scalar, scale: Array) -> Scalar:
        """tr(scale⁻¹x) is the sum of the squared distances of the columns of x's factor."""
        n, factor = x.shape[0], cholesky(x)
        columns = (
            table(pick(factor, float(i * n + j)) if j <= i else 0.0 for i in range(n))
            for j in range(n)
        )
        trace = total(squared_distance(column, scale) for column in columns)
        log_gamma = total(lgamma(0.5 * (df - i)) for i in range(n)) + 0.25 * n * (n - 1) * LOG_PI
        normaliser = df * (log_determinant_of_factor(scale) + 0.5 * n * LOG_2) + log_gamma
        return (df - (n + 1.0)) * log_determinant_of_factor(x) - 0.5 * trace - normaliser

    def draw(self, noise: Noise, df: Scalar, scale: Array) -> Scalar:
        """Bartlett's decomposition."""
        n, columns = scale.shape[0], []
        for j in range(n):
            chi = exp(0.5 * (noise.log_gamma(0.5 * (df - j)) + LOG_2))
            column = table([*[0.0] * j, chi, *(noise.normal() for _ in range(j + 1, n))])
            columns.append(elements(TRIANGULAR_PRODUCT(cholesky(scale), column, n), n))
        return covariance_of([[column[i] for column in columns[: i + 1]] for i in range(n)])


def _is_covariance(matrix: Scalar) -> Scalar:
    return absolute(log_determinant_of_factor(matrix)) < INF


def covariance_of(rows: list[list[Scalar]]) -> Scalar:
    """LLᵀ, from each row of L up to its diagonal."""
    lower = [[dot(row[: len(other)], other) for other in rows[: len(row)]] for row in rows]
    indexes = range(len(rows))
    return table(table(lower[max(i, j)][min(i, j)] for j in indexes) for i in indexes)
