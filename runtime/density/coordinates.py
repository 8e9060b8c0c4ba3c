"""The rules that put a latent in place: as it is, as free coordinates, or as a draw."""

import math
from collections.abc import Sequence
from itertools import accumulate

from foppl.compiler.families import Distribution
from foppl.compiler.families.noise import Noise
from foppl.compiler.families.truncation import Truncated
from foppl.compiler.symbolic.arrays import table
from foppl.compiler.symbolic.nodes import INPUT, Node, Scalar, divide, total, where
from foppl.compiler.symbolic.operations import exp, log_sum_exp, sigmoid, softplus
from foppl.compiler.symbolic.ranges import ANY_NUMBER, HUGE, TINY, Range, range_of
from foppl.compiler.symbolic.stable import log, log_odds
from foppl.compiler.vertex import Vertex
from foppl.runtime.analysis.vertices import finite_values
from foppl.runtime.density.lowering import Lowered, Placement, scored


def new_inputs(count: int, known: Range = ANY_NUMBER) -> list[Node]:
    inputs = [Node(INPUT) for _ in range(count)]
    for node in inputs:
        node.range = known
    return inputs


def natural(vertex: Vertex, distribution: Distribution, _: Lowered) -> Placement:
    inputs = new_inputs(vertex.size or 1)
    value = inputs[0] if vertex.size is None else table(inputs)
    return Placement(value, scored(distribution, value), inputs)


def drawn(vertex: Vertex, distribution: Distribution, _: Lowered) -> Placement:
    return Placement(distribution.draw(Noise()), 0.0)


def free(vertex: Vertex, distribution: Distribution, _: Lowered) -> Placement:
    """Inputs that may each change alone. Continuous ones may be any number at all."""
    transform = transform_for(distribution)
    inputs = new_inputs(transform.size)
    value, log_jacobian = transform.apply(inputs)
    if not distribution.family.discrete:
        return Placement(value, distribution.log_density(value) + log_jacobian, inputs)
    if (
        not vertex.size
        and finite_values(vertex)
        and range_of(vertex).within(distribution.sure_support())
    ):
        return Placement(value, distribution.log_density(value), inputs)  # it is only enumerated
    return Placement(value, scored(distribution, value), inputs)


class Transform:
    """The identity on one number."""

    size = 1

    def apply(self, coordinates: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
        """The value, and the log of the Jacobian's determinant."""
        return coordinates[0], 0.0

    def invert(self, numbers: list[Scalar]) -> list[Scalar]:
        return numbers


def _from(end: Scalar, distance: Scalar) -> Scalar:
    """No sum is made at an end of zero, so that the distance keeps its stable log."""
    return distance if end == 0.0 else end + distance


class _Above(Transform):
    def __init__(self, lo: Scalar) -> None:
        self.lo = lo

    def apply(self, coordinates: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
        return _from(self.lo, exp(coordinates[0])), coordinates[0]

    def invert(self, numbers: list[Scalar]) -> list[Scalar]:
        return [log(_from(-self.lo, numbers[0]))]


class _Below(Transform):
    def __init__(self, hi: Scalar) -> None:
        self.hi = hi

    def apply(self, coordinates: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
        return self.hi - exp(coordinates[0]), coordinates[0]

    def invert(self, numbers: list[Scalar]) -> list[Scalar]:
        return [log(self.hi - numbers[0])]


class _Between(Transform):
    def __init__(self, lo: Scalar, hi: Scalar) -> None:
        self.lo, self.width = lo, _from(-lo, hi)

    def apply(self, coordinates: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
        [u] = coordinates
        distance = sigmoid(u) if self.width == 1.0 else self.width * sigmoid(u)
        return _from(self.lo, distance), log(self.width) - softplus(u) - softplus(-u)

    def invert(self, numbers: list[Scalar]) -> list[Scalar]:
        distance = _from(-self.lo, numbers[0])
        return [log_odds(distance if self.width == 1.0 else divide(distance, self.width))]


class _Either(Transform):
    """For an end that is infinite on some runs only."""

    def __init__(self, mask: Scalar, then: Transform, otherwise: Transform) -> None:
        self.mask, self.arms = mask, (then, otherwise)

    def apply(self, coordinates: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
        (a, log_a), (b, log_b) = (arm.apply(coordinates) for arm in self.arms)
        return where(self.mask, a, b), where(self.mask, log_a, log_b)

    def invert(self, numbers: list[Scalar]) -> list[Scalar]:
        return [where(self.mask, *(arm.invert(numbers)[0] for arm in self.arms))]


def _either(mask: Scalar, then: Transform, otherwise: Transform) -> Transform:
    return _Either(mask, then, otherwise) if isinstance(mask, Node) else then if mask else otherwise


class _Vector(Transform):
    def __init__(self, size: int) -> None:
        self.size = size

    def apply(self, coordinates: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
        return table(coordinates), 0.0


class _Simplex(Transform):
    """Stick-breaking on the log scale. Coordinates of zero give equal shares."""

    def __init__(self, length: int) -> None:
        self.size = length - 1

    def apply(self, coordinates: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
        log_shares: list[Scalar] = []
        log_rest: Scalar = 0.0
        for k, u in enumerate(coordinates):
            odds = u - math.log(self.size - k)
            log_shares.append(log_rest - softplus(-odds))
            log_rest = log_rest - softplus(odds)
        log_shares.append(log_rest)
        return table(map(exp, log_shares)), total(log_shares)

    def invert(self, numbers: list[Scalar]) -> list[Scalar]:
        logs = list(map(log, numbers))
        log_rests = list(accumulate(logs[:0:-1], log_sum_exp))[::-1]
        return [logs[k] - log_rests[k] + math.log(self.size - k) for k in range(self.size)]


class _Counts(Transform):
    """Counts with a given sum: the last takes what the others leave."""

    def __init__(self, length: int, whole: Scalar) -> None:
        self.size, self.whole = length - 1, whole

    def apply(self, coordinates: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
        return table([*coordinates, self.whole - total(coordinates)]), 0.0

    def invert(self, numbers: list[Scalar]) -> list[Scalar]:
        return numbers[:-1]


def transform_for(distribution: Distribution) -> Transform:
    family = distribution.family
    lo, hi = family.bounds(*distribution.args)
    if family.support.rank and family.discrete:
        return _Counts(distribution.size, hi)
    if family.support.rank:
        return _Simplex(distribution.size) if lo == 0.0 else _Vector(distribution.size)
    if family.discrete or (lo, hi) == (-HUGE, HUGE):
        return Transform()
    lo = 0.0 if lo == TINY else lo
    has_lo, has_hi = lo > -HUGE, hi < HUGE
    if not isinstance(family, Truncated):  # only its ends may be random and infinite
        has_lo, has_hi = has_lo is not False, has_hi is not False
    above = _either(has_hi, _Between(lo, hi), _Above(lo))
    return _either(has_lo, above, _either(has_hi, _Below(hi), Transform()))
