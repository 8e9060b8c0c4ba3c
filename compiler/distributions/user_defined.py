"""A family that a program defines for itself, with `defdist`."""

from collections.abc import Sequence

from foppl.compiler.distributions.domains import REAL
from foppl.compiler.distributions.family import Family
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.nodes import Node, Scalar, all_of, same, where
from foppl.compiler.ir.operations import NAN
from foppl.compiler.ir.ranges import HUGE


class UserDefined(Family):
    """Nothing says which parameters are invalid, except that the density is a fault for them."""

    support = REAL
    requirement = "parameters for which its :support is an interval and its :log-prob is a number"
    knows_its_domain = False

    def __init__(self, name: str, parameters: Sequence[str], drawable: bool) -> None:
        self.name, self.drawable = name, drawable
        self.parameters = dict.fromkeys(parameters, REAL)

    def ends(self, *parameters: Scalar) -> Sequence[Scalar]:
        """The value of :support."""
        raise NotImplementedError

    def unchecked_draw(self, noise: Noise, *parameters: Scalar) -> Scalar:
        """The value of :draw."""
        raise NotImplementedError

    def bounds(self, *parameters: Scalar) -> tuple[Scalar, Scalar]:
        lo, hi = self.ends(*parameters)
        return _finite(lo), _finite(hi)

    def consistent(self, *parameters: Scalar) -> Scalar:
        lo, hi = self.bounds(*parameters)
        return lo < hi

    def draw(self, noise: Noise, *parameters: Scalar) -> Scalar:
        """A fault where the density says that there can be no such draw."""
        x = self.unchecked_draw(noise, *parameters)
        log_density = self.composite_density(x, *parameters)
        return where(all_of(self.supports(x, *parameters), same(log_density, log_density)), x, NAN)


def _finite(end: Scalar) -> Scalar:
    return end if isinstance(end, Node) else min(max(end, -HUGE), HUGE)
