"""A draw from one of several distributions, with the choice summed out."""

from collections.abc import Sequence
from functools import reduce
from itertools import islice
from typing import NamedTuple

from foppl.compiler.distributions.continuous import Dirac
from foppl.compiler.distributions.discrete import draw_category
from foppl.compiler.distributions.domains import INTEGER, NON_NEGATIVE, REAL
from foppl.compiler.distributions.family import Distribution, Family, T, WriteCall, WriteNumber
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.arrays import pick, table
from foppl.compiler.ir.nodes import ADD, Scalar, all_of, any_of, where
from foppl.compiler.ir.operations import INF, exp, log_sum_exp, maximum, minimum
from foppl.compiler.ir.probabilities import Tails
from foppl.compiler.ir.ranges import HUGE, Range, hull
from foppl.compiler.ir.stable import log


class Component(NamedTuple):
    family: Family
    size: int
    whole: bool  # its values are whole numbers, as the point of a `dirac` may be


class Mixture(Family):
    """Its parameters are the weights, which need not sum to 1, and then each component's own.

    Where a component gives the value a probability, the densities of the others count for nothing.
    """

    requirement = "a weight that is above zero, and valid components"
    peaked = False

    def __init__(self, components: tuple[Component, ...]) -> None:
        self.name, self.components = "mixture", components
        families = [component.family for component in components]
        self.parameters = {f"weight {k}": NON_NEGATIVE for k in range(len(families))}
        for k, family in enumerate(families):
            self.parameters |= {f"{name} {k}": own for name, own in family.parameters.items()}
        is_discrete = all(component.whole for component in components)
        support = hull(*(family.support.range for family in families))._replace(whole=is_discrete)
        domains = [family.support for family in families] + [INTEGER if is_discrete else REAL]
        self.support = next((own for own in domains if own.range == support), domains[-1])
        self.value_requirement = families[0].value_requirement
        self.boolean = all(family.boolean for family in families)
        self.has_atoms = not is_discrete and any(
            family.discrete or family.has_atoms for family in families
        )

    def _split(self, args: Sequence[T]) -> tuple[list[T], list[tuple[Family, tuple[T, ...]]]]:
        rest = iter(args)
        weights = list(islice(rest, len(self.components)))
        return weights, [(f, tuple(islice(rest, len(f.parameters)))) for f, *_ in self.components]

    def weights(self, *parameters: Scalar) -> list[Scalar]:
        return self._split(parameters)[0]

    def distributions(self, *parameters: Scalar) -> list[Distribution]:
        pairs = zip(self._split(parameters)[1], self.components, strict=True)
        return [Distribution(family, own, component.size) for (family, own), component in pairs]

    def atoms(self, *parameters: Scalar) -> list[Scalar]:
        """The points of its `dirac`s; or none, if other components have atoms too."""
        parts = [(f, own) for f, own in self._split(parameters)[1] if f.discrete or f.has_atoms]
        points = [own[0] for family, own in parts if isinstance(family, Dirac)]
        return points if len(points) == len(parts) else []

    def written(self, args: Sequence[T], call: WriteCall[T], number: WriteNumber[T]) -> T:
        weights, parts = self._split(args)
        components = [family.written(own, call, number) for family, own in parts]
        return call("mixture", [call("vector", weights), call("vector", components)])

    def defaults(self, size: int) -> tuple[Scalar, ...]:
        own = (x for family, length, _ in self.components for x in family.defaults(length))
        return *[1.0] * len(self.components), *own

    def bounds(self, *parameters: Scalar) -> tuple[Scalar, Scalar]:
        parts = self._split(parameters)[1]
        los, his = zip(
            *(own * 2 if isinstance(f, Dirac) else f.bounds(*own) for f, own in parts), strict=True
        )
        lo, hi = reduce(minimum, dict.fromkeys(los)), reduce(maximum, dict.fromkeys(his))
        return -HUGE if -HUGE in los else lo, HUGE if HUGE in his else hi

    def consistent(self, *parameters: Scalar) -> Scalar:
        weights, parts = self._split(parameters)
        has_weight = any_of(*(log(weight) > -INF for weight in weights))
        return all_of(has_weight, *(family.consistent(*own) for family, own in parts))

    def surely_consistent(self, *ranges: Range) -> bool:
        weights, parts = self._split(ranges)
        has_weight = any(weight.lo > 0 for weight in weights)
        return has_weight and all(family.surely_consistent(*own) for family, own in parts)

    def supports(self, x: Scalar, *parameters: Scalar) -> Scalar:
        return any_of(*(family.supports(x, *own) for family, own in self._split(parameters)[1]))

    def is_atom(self, x: Scalar, *parameters: Scalar) -> Scalar:
        parts = self._split(parameters)[1]
        return any_of(*(all_of(f.is_atom(x, *own), f.supports(x, *own)) for f, own in parts))

    def log_density(self, x: Scalar, *parameters: Scalar) -> Scalar:
        weights, parts = self._split(parameters)
        masses, densities = [], []
        for log_share, (family, own) in zip(_log_shares(weights), parts, strict=True):
            term = where(family.supports(x, *own), log_share + family.log_density(x, *own), -INF)
            is_atom = family.is_atom(x, *own)
            masses += [] if is_atom is False else [where(is_atom, term, -INF)]
            densities += [] if is_atom is True else [term]
        mass, density = (_log_total(terms) for terms in (masses, densities))
        return where(self.is_atom(x, *parameters), mass, density) if densities else mass

    def tails_at(self, x: Scalar, *parameters: Scalar) -> Tails:
        weights, parts = self._split(parameters)
        shares, tails = _log_shares(weights), [family.tails_at(x, *own) for family, own in parts]
        sides = zip(*tails, strict=True)
        return Tails(*(_log_total(list(map(ADD, shares, side))) for side in sides))

    def draw(self, noise: Noise, *parameters: Scalar) -> Scalar:
        weights, parts = self._split(parameters)
        chosen = draw_category(noise, list(map(exp, _log_shares(weights))))
        return pick(table(family.draw(noise, *own) for family, own in parts), chosen)


def _log_total(logs: list[Scalar]) -> Scalar:
    return log_sum_exp(*logs) if logs[1:] else logs[0] if logs else -INF


def _log_shares(weights: list[Scalar]) -> list[Scalar]:
    logs = list(map(log, weights))
    normaliser = _log_total(logs)
    return [own - normaliser for own in logs]
