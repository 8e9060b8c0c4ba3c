"""A family whose values beyond two ends are moved to those ends."""

from foppl.compiler.distributions.family import Family
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.distributions.truncation import WithEnds
from foppl.compiler.ir.nodes import Scalar, all_of, any_of, same, where
from foppl.compiler.ir.operations import maximum, minimum
from foppl.compiler.ir.ranges import Range


class Censored(WithEnds):
    verb = "censored"

    def __init__(self, base: Family) -> None:
        super().__init__(base)
        self.has_atoms = not base.discrete
        self.requirement = " and ".join(filter(None, [base.requirement, "lo at most hi"]))

    def consistent(self, *parameters: Scalar) -> Scalar:
        *own, lo, hi = parameters
        return all_of(self.base.consistent(*own), lo <= hi)

    def surely_consistent(self, *ranges: Range) -> bool:
        *own, lo, hi = ranges
        return lo.hi <= hi.lo and self.base.surely_consistent(*own)

    def supports(self, x: Scalar, *parameters: Scalar) -> Scalar:
        *own, lo, hi = parameters
        inside = all_of(lo <= x, x <= hi, self.base.supports(x, *own))
        return any_of(inside, *self._at_ends(x, *parameters))

    def is_atom(self, x: Scalar, *parameters: Scalar) -> Scalar:
        return any_of(self.discrete, *self._at_ends(x, *parameters))

    def log_density(self, x: Scalar, *parameters: Scalar) -> Scalar:
        *own, lo, hi = parameters
        at_lo, at_hi = self._at_ends(x, *parameters)
        below = self.base.tails_at(x, *own).lower
        above = self.base.tails_at(x - 1.0 if self.discrete else x, *own).upper
        elsewhere = where(at_hi, above, self.base.log_density(x, *own))
        return where(same(lo, hi), 0.0, where(at_lo, below, elsewhere))

    def draw(self, noise: Noise, *parameters: Scalar) -> Scalar:
        return self.recorded(self.base.draw(noise, *parameters[:-2]), *parameters)

    def recorded(self, x: Scalar, *parameters: Scalar) -> Scalar:
        """What a value of `base` becomes."""
        return minimum(maximum(x, parameters[-2]), parameters[-1])

    def _at_ends(self, x: Scalar, *parameters: Scalar) -> tuple[Scalar, Scalar]:
        """An end that has nothing beyond it censors nothing."""
        *own, lo, hi = parameters
        least, most = self.base.bounds(*own)
        return all_of(same(x, lo), lo > least), all_of(same(x, hi), hi < most)
