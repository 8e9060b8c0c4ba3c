"""The standard draws that every family's draw is made from."""

from typing import Any

from foppl.compiler.ir.nodes import Node, Op, Scalar, all_of, divide, where
from foppl.compiler.ir.operations import LOG, nearest, sqrt


def _standard(name: str, symbol: str) -> Op:
    return Op(name, lambda rng, *args: float(getattr(rng, name)(*args)), symbol, random=True)


UNIFORM = _standard("random", "@random_standard_uniform")
NORMAL = _standard("standard_normal", "@random_standard_normal")
EXPONENTIAL = _standard("standard_exponential", "@random_standard_exponential")
CAUCHY = _standard("standard_cauchy", "@random_standard_cauchy")
GAMMA = _standard("standard_gamma", "@random_standard_gamma")
POISSON = _standard("poisson", "@draw_poisson")
BINOMIAL = Op(
    "binomial", lambda rng, n, p: float(rng.binomial(int(n), p)), "@draw_binomial", random=True
)
VON_MISES = _standard("vonmises", "@random_vonmises")

# NumPy counts in 64-bit integers. Past this size a count is normal to the precision of a double.
_MAX_COUNT = 1e18


class RowDraw(Node):
    """A draw that is made afresh for each row of an axis. A plain node is one draw for all rows."""

    __slots__ = ()

    def with_args(self, args: tuple[Scalar, ...]) -> Scalar:
        return RowDraw(self.op, args)


class Noise:
    """Draws numbers from a NumPy generator or, without one, gives the nodes that will draw them."""

    def __init__(self, rng: Any = None, by_row: bool = False) -> None:
        self.rng, self._node = rng, RowDraw if by_row else Node

    def _draw(self, op: Op, *args: Scalar) -> Scalar:
        assert op.fold
        return self._node(op, args) if self.rng is None else op.fold(self.rng, *args)

    def uniform(self) -> Scalar:
        return self._draw(UNIFORM)

    def normal(self) -> Scalar:
        return self._draw(NORMAL)

    def exponential(self) -> Scalar:
        return self._draw(EXPONENTIAL)

    def cauchy(self) -> Scalar:
        return self._draw(CAUCHY)

    def logistic(self) -> Scalar:
        """The log odds of a uniform draw, with all its digits in both tails."""
        return LOG(divide(self.exponential(), self.exponential()))

    def log_gamma(self, shape: Scalar) -> Scalar:
        """The log of a gamma draw, which for a small shape would itself round to zero."""
        small = shape < 1
        boosted = LOG(self._draw(GAMMA, where(small, shape + 1.0, shape)))
        return where(small, boosted - divide(self.exponential(), shape), boosted)

    def von_mises(self, concentration: Scalar) -> Scalar:
        return self._draw(VON_MISES, 0.0, where(concentration > 0, concentration, 0.0))

    def poisson(self, rate: Scalar) -> Scalar:
        countable = all_of(rate >= 0, rate < _MAX_COUNT)
        count = self._draw(POISSON, where(countable, rate, 0.0))
        return where(countable, count, self._normal_count(rate, rate))

    def binomial(self, n: Scalar, p: Scalar) -> Scalar:
        countable = all_of(n >= 0, n < _MAX_COUNT, p >= 0, p <= 1)
        count = self._draw(BINOMIAL, where(countable, n, 0.0), where(countable, p, 0.0))
        return where(countable, count, self._normal_count(n * p, n * p * (1.0 - p)))

    def _normal_count(self, mean: Scalar, variance: Scalar) -> Scalar:
        return nearest(mean + sqrt(variance) * self.normal())
