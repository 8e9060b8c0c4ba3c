"""`mixture`. A weight or a component may be a vector, with an element for each row of data."""

import math

from foppl.compiler.distributions import DIRAC, FAMILIES, Distribution
from foppl.compiler.distributions.mixture import Component, Mixture
from foppl.compiler.frontend.builtins.broadcasting import broadcast
from foppl.compiler.frontend.builtins.builtin import (
    Faulty,
    builtin,
    lifted,
    number,
    refusal,
    vector,
)
from foppl.compiler.frontend.builtins.distributions.constructors import as_distribution
from foppl.compiler.graph.values import Choice, Fault, Keyed, PointMass, Value, Vector, describe
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node, walk
from foppl.compiler.ir.ranges import range_of
from foppl.grammar.errors import counted

_BY_HAND = "choose the component yourself, as in (get distributions (sample (discrete weights)))"


@builtin("mixture")
def _mixture(weights: Value, distributions: Value) -> Value:
    shares, components = vector(weights, "mixture"), vector(distributions, "mixture")
    if len(shares) != len(components) or not len(shares):
        given = f"{counted(len(shares), 'weight')} and {counted(len(components), 'distribution')}"
        hint = "each may be a column; `mat-transpose` makes columns of a vector of rows"
        raise Faulty(f"`mixture` needs a weight for each distribution, but is given {given}", hint)
    parts = [*shares, *components]
    return (
        broadcast("mixture", one_mixture, parts)
        if Vector in map(type, parts)
        else one_mixture(*parts)
    )


@lifted
def one_mixture(*parts: Value) -> Value:
    half = len(parts) // 2
    weights = [number(weight, "each weight of `mixture`") for weight in parts[:half]]
    components = list(map(_component, parts[half:]))
    first = components[0]
    for other in components[1:]:
        if other.value_shape != first.value_shape or (
            first.value_shape and other.family.support.range != first.family.support.range
        ):
            names = f"`{first.family.name}` and `{other.family.name}`"
            message = f"the components of `mixture` must give like values, but {names} do not"
            raise refusal(message, "give them one size")
    family = Mixture.of(tuple(Component(d.family, d.size, _is_whole(d)) for d in components))
    args = (*weights, *(arg for component in components for arg in component.args))
    fault = next((component.fault for component in components if component.fault), None)
    constants = [weight for weight in weights if not isinstance(weight, Node)]
    if not all(0 <= x < math.inf for x in constants) or constants == [0] * half:
        given = " ".join(map(describe, weights[:8]))
        message = (
            f"the weights of `mixture` must be zero or more, and not all zero, but are {given}"
        )
        fault = fault or Fault(message)
    return Distribution(family, args, first.size if first.value_shape else 0, fault)


def _component(value: Value) -> Distribution:
    found = as_distribution(value, "mixture")
    if isinstance(found, Fault):
        raise Faulty(found)
    assert not isinstance(found, Choice)  # `lifted` has taken it apart
    family = found.family
    if isinstance(found, PointMass | Keyed):
        problem = "must give numbers"
    elif not (family.proper and family.knows_its_domain):
        problem = f"must be a proper, built-in family, which `{family.name}` is not"
    elif family.support.rank > 1 or (family.support.rank and family.name not in FAMILIES):
        problem = f"cannot be a `{family.name}`"
    elif family is DIRAC and not _is_whole(found) and Vertex in map(type, walk(found.args)):
        problem = "cannot be a `dirac` of a continuous latent"
    else:
        return found
    raise refusal(f"a component of `mixture` {problem}", _BY_HAND)


def _is_whole(component: Distribution) -> bool:
    is_point = component.family is DIRAC
    return range_of(component.args[0]).whole if is_point else component.family.discrete
