"""Several draws of a continuous family, sorted."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise

from foppl.compiler.distributions.family import Family, T, Wrapper, WriteCall, WriteNumber
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.arrays import Array, elements, table
from foppl.compiler.ir.nodes import Op, Scalar, all_of, total
from foppl.compiler.ir.operations import maximum, minimum


class Ordered(Wrapper):
    """The order statistics of `length` draws of `base`."""

    value_requirement = "in rising order"

    def __init__(self, base: Family, length: int) -> None:
        super().__init__(base)
        self.name, self.length = f"ordered {base.name}", length
        self.support, self.jumps = base.support.of_rank(1), base.jumps

    @cached_property
    def op(self) -> Op:
        return Op("ordered")

    def written(self, args: Sequence[T], call: WriteCall[T], number: WriteNumber[T]) -> T:
        return call("ordered", [self.base.written(args, call, number), number(float(self.length))])

    def bounds(self, *parameters: Scalar) -> tuple[Scalar, Scalar]:
        return self.base.bounds(*parameters)

    def supports(self, x: Array, *parameters: Scalar) -> Scalar:
        items = elements(x, self.length)
        ends = (self.base.supports(end, *parameters) for end in (items[0], items[-1]))
        return all_of(*ends, *(a <= b for a, b in pairwise(items)))

    def log_density(self, x: Array, *parameters: Scalar) -> Scalar:
        terms = (
            self.base.composite_density(item, *parameters) for item in elements(x, self.length)
        )
        return total(terms) + math.lgamma(self.length + 1)

    def draw(self, noise: Noise, *parameters: Scalar) -> Scalar:
        return table(
            sorted_by_network(self.base.draw(noise, *parameters) for _ in range(self.length))
        )


def sorted_by_network(numbers: Iterable[Scalar]) -> list[Scalar]:
    """Sort numbers that may be random, using only `min` and `max`."""
    items = list(numbers)
    for i, j in _sorting_network(len(items)):
        items[i], items[j] = minimum(items[i], items[j]), maximum(items[i], items[j])
    return items


def _sorting_network(length: int) -> Iterator[tuple[int, int]]:
    """The pairs to put in order, one after another: Batcher's merge exchange."""
    powers = [2**bit for bit in reversed(range((length - 1).bit_length()))]
    for p in powers:
        for distance, bit in [(p, 0), *((q - p, p) for q in powers if q > p)]:
            yield from ((i, i + distance) for i in range(length - distance) if i & p == bit)
