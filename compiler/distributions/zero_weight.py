"""A continuous distribution that is observed where a discrete alternative has an atom.

A probability outweighs any density, so this one gets weight zero.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

from foppl.compiler.distributions.family import Family, T, Wrapper, WriteCall, WriteNumber
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.nodes import Scalar
from foppl.compiler.ir.operations import INF


class ZeroWeight(Wrapper):
    """It is written and drawn as `base` is, but an observed value has probability zero."""

    def __init__(self, base: Family) -> None:
        super().__init__(base)
        self.name, self.support, self.op = base.name, base.support, base.op

    def written(self, args: Sequence[T], call: WriteCall[T], number: WriteNumber[T]) -> T:
        return self.base.written(args, call, number)

    def supports(self, *args: Scalar) -> Scalar:
        return False

    def log_density(self, *args: Scalar) -> Scalar:
        return -INF

    @cached_property
    def composite_density(self) -> Callable[..., Scalar]:
        return self.log_density

    def draw(self, noise: Noise, *parameters: Scalar) -> Scalar:
        return self.base.draw(noise, *parameters)
