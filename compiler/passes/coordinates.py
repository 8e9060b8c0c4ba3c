"""The rules that put a latent in place: as it is, as unconstrained coordinates, or as a draw."""

import math
from collections.abc import Sequence
from itertools import accumulate, islice, pairwise

from foppl.compiler.analysis.vertices import finite_values, is_continuous
from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.censoring import Censored
from foppl.compiler.distributions.lkj import LkjCholesky
from foppl.compiler.distributions.mixture import Mixture
from foppl.compiler.distributions.ordered import Ordered
from foppl.compiler.distributions.truncation import WithEnds
from foppl.compiler.distributions.wishart import Wishart, covariance_of
from foppl.compiler.distributions.zero_sum import ZeroSum
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.algebra import cholesky
from foppl.compiler.ir.arrays import elements, flattened, reshaped, table
from foppl.compiler.ir.nodes import (
    INPUT,
    Node,
    Scalar,
    all_of,
    any_of,
    divide,
    is_nan,
    same,
    total,
    where,
)
from foppl.compiler.ir.operations import INF, exp, log_sum_exp, sigmoid, softplus, sqrt, tanh
from foppl.compiler.ir.ranges import ANY_NUMBER, HUGE, TINY, Range, range_of
from foppl.compiler.ir.stable import log, log_odds
from foppl.compiler.passes.lowering import Lowered, Placement, noise_for, scored

MODERATE = 2.0  # an unconstrained coordinate within this of zero is a moderate value


def new_inputs(count: int, known: Range = ANY_NUMBER) -> list[Node]:
    inputs = [Node(INPUT) for _ in range(count)]
    for node in inputs:
        node.range = known
    return inputs


def inputs_for(vertex: Vertex, count: int, known: Range = ANY_NUMBER) -> list[Node]:
    """New inputs for a vertex. A continuous array gets `count` for each row."""
    if not (isinstance(vertex, VertexArray) and is_continuous(vertex)):
        return new_inputs(count, known)
    inputs: list[Node] = [vertex.new_inputs() for _ in range(count)]
    for node in inputs:
        node.range = known
    return inputs


def natural(vertex: Vertex, distribution: Distribution, _: Lowered) -> Placement:
    """Place a latent on its own scale."""
    inputs = inputs_for(vertex, math.prod(distribution.value_shape))
    value = reshaped(inputs, distribution.value_shape)
    return Placement(value, scored(distribution, value), inputs)


def drawn(vertex: Vertex, distribution: Distribution, _: Lowered) -> Placement:
    """Place a latent as a draw from its distribution."""
    vertex.check_drawable()
    value = distribution.draw(noise_for(vertex))
    if distribution.family.knows_its_domain:
        return Placement(value, 0.0)
    faults = map(is_nan, flattened(value, distribution.value_shape))
    return Placement(value, where(any_of(*faults), -INF, 0.0))


def tried(vertex: Vertex, distribution: Distribution, lowered: Lowered) -> Placement:
    """A draw or, where there can be none, a moderate value: for when any possible run will do."""
    if distribution.family.drawable:
        return drawn(vertex, distribution, lowered)
    transform = transform_for(distribution)
    noise = noise_for(vertex)
    coordinates = [MODERATE * (2.0 * noise.uniform() - 1.0) for _ in range(transform.size)]
    return Placement(transform.apply(coordinates)[0], 0.0)


def unconstrained(vertex: Vertex, distribution: Distribution, lowered: Lowered) -> Placement:
    """Place a latent as inputs that may each change alone. Continuous ones may be any number."""
    family, args = distribution.family, distribution.args
    if isinstance(family, Censored) and family.has_atoms:
        hidden = unconstrained(vertex, Distribution(family.base, args[:-2]), lowered)
        return hidden._replace(value=family.recorded(hidden.value, *args))
    if isinstance(family, Mixture) and family.has_atoms and not family.atoms(*args):
        message = f"`{vertex.name}` cannot be fitted: its `mixture` has counts or censored values"
        hint = "sample the component, as in (sample (get ds (sample (discrete weights))))"
        raise vertex.error(f"{message} beside continuous ones", hint)
    transform = transform_for(distribution)
    inputs = inputs_for(vertex, transform.size)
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
    """The identity on one number. The transform of a continuous number is increasing."""

    size = 1

    def apply(self, coordinates: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
        """The value, and the log of the Jacobian's determinant."""
        return coordinates[0], 0.0

    def invert(self, numbers: list[Scalar]) -> list[Scalar]:
        return numbers


def _from(end: Scalar, distance: Scalar) -> Scalar:
    """The end plus a distance. Zero is not added, so that the distance keeps its stable log."""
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
        return self.hi - exp(-coordinates[0]), -coordinates[0]

    def invert(self, numbers: list[Scalar]) -> list[Scalar]:
        return [-log(self.hi - numbers[0])]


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
    """One of two transforms, for an end that is infinite on some runs only."""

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


class _Rising(Transform):
    """The first number in the coordinate of `each`, then the logs of the gaps in that."""

    def __init__(self, each: Transform, size: int) -> None:
        self.each, self.size = each, size

    def apply(self, coordinates: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
        first, *log_gaps = coordinates
        parts = [self.each.apply([y]) for y in accumulate([first, *map(exp, log_gaps)])]
        return table(x for x, _ in parts), total(
            [*log_gaps, *(log_slope for _, log_slope in parts)]
        )

    def invert(self, numbers: list[Scalar]) -> list[Scalar]:
        ys = [self.each.invert([x])[0] for x in numbers]
        return [ys[0], *(log(b - a) for a, b in pairwise(ys))]


class _Gaps(Transform):
    """Numbers that rise from a lower end, by the logs of their gaps. In the gaps of their logs, a
    first number that can go to the end would bend the posterior of the others.
    """

    def __init__(self, lo: Scalar, size: int) -> None:
        self.lo, self.size = lo, size

    def apply(self, coordinates: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
        distances = accumulate(map(exp, coordinates))
        return table(_from(self.lo, x) for x in distances), total(coordinates)

    def invert(self, numbers: list[Scalar]) -> list[Scalar]:
        return [log(b - a) for a, b in pairwise([self.lo, *numbers])]


class _Correlation(Transform):
    """A Cholesky factor, from the inverse tanh of each partial correlation."""

    def __init__(self, order: int) -> None:
        self.order, self.size = order, order * (order - 1) // 2

    def apply(self, coordinates: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
        entries: list[Scalar] = []
        terms = []
        remaining = iter(coordinates)
        for i in range(self.order):
            log_rest: Scalar = 0.0  # of the length that the row has left
            for u in islice(remaining, i):
                log_sech = math.log(2) - log_sum_exp(u, -u)
                entries.append(tanh(u) * exp(log_rest))
                terms.append(2.0 * log_sech + log_rest)
                log_rest = log_rest + log_sech
            entries += [exp(log_rest), *[0.0] * (self.order - i - 1)]
        return reshaped(entries, (self.order, self.order)), total(terms)

    def invert(self, numbers: list[Scalar]) -> list[Scalar]:
        coordinates = []
        for i in range(self.order):
            row = numbers[i * self.order : i * self.order + i + 1]
            squares = list(accumulate(x * x for x in reversed(row)))[::-1]
            for x, rest in zip(row[:-1], map(sqrt, squares), strict=False):
                coordinates.append(0.5 * log(divide(rest + x, rest - x)))
        return coordinates


class _Covariance(Transform):
    """A matrix, from its Cholesky factor with the logs of the diagonal."""

    def __init__(self, order: int) -> None:
        self.order, self.size = order, order * (order + 1) // 2

    def apply(self, coordinates: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
        remaining, n = iter(coordinates), self.order
        rows = [list(islice(remaining, i + 1)) for i in range(n)]
        log_jacobian = total((n + 1.0 - i) * row[-1] for i, row in enumerate(rows))
        matrix = covariance_of([[*row[:-1], exp(row[-1])] for row in rows])
        return matrix, log_jacobian + n * math.log(2)

    def invert(self, numbers: list[Scalar]) -> list[Scalar]:
        n = self.order
        factor = elements(cholesky(reshaped(numbers, (n, n))), n * n)
        return [x for i in range(n) for x in (*factor[i * n : i * n + i], log(factor[i * n + i]))]


class _SumToZero(Transform):
    """A reflection takes each part's coordinates to its plane, and so keeps lengths and volumes."""

    def __init__(self, family: ZeroSum) -> None:
        self.family, self.size = family, family.dimension

    def apply(self, coordinates: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
        remaining, items = iter(coordinates), dict[int, Scalar]()
        for *others, last in self.family.parts:
            own, root = list(islice(remaining, len(others))), math.sqrt(len(others) + 1)
            items[last] = total(own) * (-1 / root)
            shift = items[last] * (1 / (root + 1))
            items.update(zip(others, (u + shift for u in own), strict=True))
        return table(items[i] for i in range(self.family.length)), 0.0

    def invert(self, numbers: list[Scalar]) -> list[Scalar]:
        coordinates: list[Scalar] = []
        for *others, last in self.family.parts:
            shift = numbers[last] * (1 / (math.sqrt(len(others) + 1) + 1))
            coordinates += (numbers[i] - shift for i in others)
        return coordinates


class _WithAtoms(Transform):
    """Each atom has a stretch of length 1 around zero, and `rest` has the line on either side."""

    def __init__(self, rest: Transform, atoms: list[Scalar]) -> None:
        self.rest, self.atoms, self.reach = rest, atoms, len(atoms) / 2

    def apply(self, coordinates: Sequence[Scalar]) -> tuple[Scalar, Scalar]:
        [u] = coordinates
        value, log_jacobian = self.rest.apply([u + where(u < 0, self.reach, -self.reach)])
        for k, atom in enumerate(self.atoms):
            is_here = all_of(k - self.reach <= u, u <= k + 1 - self.reach)
            copies = total(where(same(atom, other), 1.0, 0.0) for other in self.atoms)
            value, log_jacobian = (
                where(is_here, atom, value),
                where(is_here, -log(copies), log_jacobian),
            )
        return value, log_jacobian

    def invert(self, numbers: list[Scalar]) -> list[Scalar]:
        [u] = self.rest.invert(numbers)
        u = u + where(u < 0, -self.reach, self.reach)
        for k, atom in enumerate(self.atoms):
            u = where(same(numbers[0], atom), k + 0.5 - self.reach, u)
        return [u]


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
    if isinstance(family, Ordered):
        each, n = transform_for(Distribution(family.base, distribution.args)), family.length
        return _Gaps(each.lo, n) if isinstance(each, _Above) else _Rising(each, n)
    if isinstance(family, LkjCholesky):
        return _Correlation(family.order)
    if isinstance(family, Wishart):
        return _Covariance(distribution.size)
    if isinstance(family, ZeroSum):
        return _SumToZero(family)
    if isinstance(family, Censored) and family.has_atoms:
        return transform_for(Distribution(family.base, distribution.args[:-2]))
    if isinstance(family, Mixture) and family.has_atoms:
        return _WithAtoms(_within_bounds(distribution), family.atoms(*distribution.args))
    return _within_bounds(distribution)


def _within_bounds(distribution: Distribution) -> Transform:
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
    if not isinstance(family, WithEnds | Mixture):  # only their ends may be random and infinite
        has_lo, has_hi = has_lo is not False, has_hi is not False
    above = _either(has_hi, _Between(lo, hi), _Above(lo))
    return _either(has_lo, above, _either(has_hi, _Below(hi), Transform()))
