"""The sets that parameters and values must lie in."""

from dataclasses import dataclass, replace
from typing import Any

from foppl.compiler.ir.arrays import derive
from foppl.compiler.ir.nodes import Scalar, all_of, same
from foppl.compiler.ir.operations import INF, floor
from foppl.compiler.ir.ranges import HUGE, TINY, Range
from foppl.compiler.ir.stable import has_log_form, log


@dataclass(frozen=True, eq=False)
class Domain:
    """A set of numbers. `wording` describes it in messages, and `default` is a member."""

    wording: str
    range: Range
    default: float
    rank: int = 0  # 1 for a vector of such numbers, 2 for a square matrix

    def of_rank(self, rank: int) -> "Domain":
        return replace(self, rank=rank)

    def holds(self, x: Scalar) -> Scalar:
        """A mask: whether the number, or each number of the vector, is in the domain."""
        if self.rank == 0:
            return between(x, *self.range[:3])
        return same(derive(x, self._all_hold), 1.0) if self.rank == 1 else True

    def has(self, x: Any) -> bool:
        """A quick `holds` for a constant. It is false for a positive number that has rounded to
        zero.
        """
        lo, hi, whole, _ = self.range
        return bool(lo <= x <= hi and not (whole and x % 1))

    def is_open_at(self, x: Scalar) -> bool:
        """Whether `x` is an infinite constant that the domain holds."""
        return x in (-INF, INF) and x in self.range[:2]

    def _all_hold(self, items: list[Scalar]) -> Scalar:
        return all_of(*(between(item, *self.range[:3]) for item in items))


def between(x: Scalar, lo: Scalar, hi: Scalar, whole: bool) -> Scalar:
    """A mask: whether lo ≤ x ≤ hi. A number that has rounded to zero is positive if its log is
    finite.
    """
    above = log(x) > -INF if lo == TINY and has_log_form(x) else lo <= x
    return all_of(above, x <= hi, same(x, floor(x)) if whole else True)


REAL = Domain("a finite number", Range(), 0.0)
POSITIVE = Domain("a positive number", Range(TINY), 1.0)
NON_NEGATIVE = Domain("a number that is zero or more", Range(0.0), 1.0)
PROBABILITY = Domain("a number from 0 to 1", Range(0.0, 1.0), 0.5)
CHANCE = Domain("a number above 0 and at most 1", Range(TINY, 1.0), 0.5)
LOWER_END = Domain("a number or ##-Inf", Range(-INF, HUGE), 0.0)
UPPER_END = Domain("a number or ##Inf", Range(-HUGE, INF), 1.0)
INTEGER = Domain("a whole number", Range(whole=True), 0.0)
COUNT = Domain("a whole number that is zero or more", Range(0.0, HUGE, whole=True), 1.0)
BIT = Domain("0 or 1, or false or true", Range(0.0, 1.0, whole=True), 0.0)
