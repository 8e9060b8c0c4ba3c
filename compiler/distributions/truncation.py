"""A family cut down to an interval."""

from collections.abc import Callable, Sequence
from functools import cached_property

from foppl.compiler.distributions.continuous import Normal
from foppl.compiler.distributions.domains import LOWER_END, UPPER_END
from foppl.compiler.distributions.family import Family, NarrowLimit, T, WriteCall, WriteNumber
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.arrays import Selection
from foppl.compiler.ir.nodes import Op, Scalar, all_of, where
from foppl.compiler.ir.operations import INF, log_sum_exp, maximum, minimum
from foppl.compiler.ir.probabilities import Tails, log_difference
from foppl.compiler.ir.ranges import HUGE, Range


class WithEnds(Family):
    """The base class of truncated and censored families.

    Its parameters are those of `base`, and then the two ends, which are whole if it is discrete.
    """

    verb: str

    def __init__(self, base: Family) -> None:
        self.base = base
        self.name = f"{self.verb} {base.name}"
        noun = "limit" if isinstance(base, WithEnds) else "end"
        self.parameters = {
            **base.parameters,
            f"lower {noun}": LOWER_END,
            f"upper {noun}": UPPER_END,
        }
        self.support, self.boolean, self.peaked = base.support, base.boolean, base.peaked

    @cached_property
    def op(self) -> Op:
        return Op(self.verb)

    def written(self, args: Sequence[T], call: WriteCall[T], number: WriteNumber[T]) -> T:
        return call(self.verb, [self.base.written(args[:-2], call, number), *args[-2:]])

    def defaults(self, size: int) -> tuple[Scalar, ...]:
        return *self.base.defaults(size), LOWER_END.default, UPPER_END.default

    def bounds(self, *parameters: Scalar) -> tuple[Scalar, Scalar]:
        *own, lo, hi = parameters
        return intersection(self.base.bounds(*own), (_settled(lo), _settled(hi)))


class Truncated(WithEnds):
    verb = "truncated"
    requirement = "some probability between its ends"

    def consistent(self, *parameters: Scalar) -> Scalar:
        return all_of(self.base.consistent(*parameters[:-2]), self._log_mass(*parameters) > -INF)

    def surely_consistent(self, *ranges: Range) -> bool:
        """A discrete family can have gaps in its support, as `(poisson 0)` has."""
        *own, lo, hi = ranges
        if self.discrete or not self.base.has_fixed_support:
            return False
        overlaps = max(lo.hi, self.support.range.lo) < min(hi.lo, self.support.range.hi)
        return overlaps and self.base.surely_consistent(*own)

    def log_density(self, x: Scalar, *parameters: Scalar) -> Scalar:
        """A mass that has rounded to zero must not make the density infinite."""
        log_mass = self._log_mass(*parameters)
        inside = self.base.log_density(x, *parameters[:-2]) - log_mass
        return where(log_mass > -INF, inside, -INF)

    def narrow_limit(self, *parameters: Scalar) -> NarrowLimit | None:
        """It holds if the loc is many scales inside the ends. Where it is outside, the other
        families' tails would each need a limit of their own.
        """
        return self.base.narrow_limit(*parameters[:-2]) if type(self.base) is Normal else None

    def log_tails(self, x: Scalar, *parameters: Scalar) -> Tails:
        start, end = self._ends(*parameters)
        middle = self.base.tails_at(x, *parameters[:-2])
        parts = log_difference(middle, start), log_difference(end, middle)
        below, above = (where(part > -INF, part, -INF) for part in parts)
        return Tails.of_log_odds(below - above)

    def quantile(self, t: Scalar, *parameters: Scalar) -> Scalar:
        start, end = self._ends(*parameters)
        share, log_mass = Tails.of_log_odds(t), log_difference(end, start)
        lower = log_sum_exp(start.lower, share.lower + log_mass)
        upper = log_sum_exp(end.upper, share.upper + log_mass)
        lo, hi = self.bounds(*parameters)
        return minimum(maximum(self.base.quantile(lower - upper, *parameters[:-2]), lo), hi)

    def draw(self, noise: Noise, *parameters: Scalar) -> Scalar:
        return self._composite_quantile(noise.logistic(), *parameters)

    @cached_property
    def _composite_quantile(self) -> Callable[..., Scalar]:
        return self.composite("quantile", self.quantile)

    def _ends(self, *parameters: Scalar) -> tuple[Tails, Tails]:
        *own, lo, hi = parameters
        before = lo - 1.0 if self.discrete else lo
        return self.base.tails_at(before, *own), self.base.tails_at(hi, *own)

    def _log_mass(self, *parameters: Scalar) -> Scalar:
        start, end = self._ends(*parameters)
        return log_difference(end, start)


def intersection(a: tuple[Scalar, Scalar], b: tuple[Scalar, Scalar]) -> tuple[Scalar, Scalar]:
    return _tighter(maximum, a[0], b[0], -1.0), _tighter(minimum, a[1], b[1], 1.0)


def _tighter(choose: Op, a: Scalar, b: Scalar, side: float) -> Scalar:
    unbounded = (side * HUGE, side * INF)
    return a if b in unbounded else b if a in unbounded else choose(a, b)


def _settled(end: Scalar) -> Scalar:
    """The end as a constant, if it is an `if` between two equal constants."""
    return end.args[1] if isinstance(end, Selection) and end.args[1] == end.args[2] else end
