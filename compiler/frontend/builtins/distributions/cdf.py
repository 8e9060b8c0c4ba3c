"""`cdf`, `truncated` and `censored`. On vectors they work element by element."""

from collections.abc import Callable

from foppl.compiler.distributions import DIRAC, Distribution, Family
from foppl.compiler.distributions.cdf import CDF, Cdf, cdf
from foppl.compiler.distributions.censoring import Censored
from foppl.compiler.distributions.mixture import Mixture
from foppl.compiler.distributions.truncation import Truncated, intersection
from foppl.compiler.frontend.builtins.broadcasting import broadcast
from foppl.compiler.frontend.builtins.builtin import (
    BUILTINS,
    builtin,
    number,
    refusal,
)
from foppl.compiler.frontend.builtins.distributions.constructors import as_distribution
from foppl.compiler.frontend.builtins.distributions.mixture import one_mixture
from foppl.compiler.graph.values import Fault, Keyed, Value, Vector, describe
from foppl.compiler.ir.nodes import Node, Op, Scalar
from foppl.compiler.ir.operations import INF, ceil, floor, maximum, minimum
from foppl.compiler.ir.ranges import range_of


def _apply(name: str, function: Callable[..., Value], given: Value, **numbers: Value) -> Value:
    args = (given, *numbers.values())
    if any(isinstance(arg, Vector) for arg in args):
        return broadcast(name, BUILTINS[name], args)
    distribution = as_distribution(given, name)
    if not isinstance(distribution, Distribution):
        return distribution
    if isinstance(distribution, Keyed):
        message = f"`{name}` needs a family with a CDF, but a `categorical` of a map has none"
        raise refusal(message, "use `discrete`, whose values are indexes")
    _check_has_cdf(name, distribution.family)
    scalars = [number(value, f"the {role} of `{name}`") for role, value in numbers.items()]
    return function(distribution, *scalars)


def _check_has_cdf(name: str, family: Family) -> None:
    """A mixture has a CDF if its components do. It has no quantile, which truncation needs."""
    if isinstance(family, Mixture):
        if name == "truncated":
            hint = "truncate each component; the weights are then their shares between the ends"
            raise refusal("a `mixture` cannot be truncated as a whole", hint)
        for component in family.components:
            if component.family is not DIRAC:
                _check_has_cdf(name, component.family)
    elif not family.has_cdf:
        message = f"`{name}` needs a family with a CDF, but `{family.name}` has none"
        hint = "use a family of one number, such as `normal`, `gamma` or `poisson`"
        raise refusal(message, hint)


def _whole(rounding: Op, x: Scalar) -> Scalar:
    """`x` rounded by a node of the graph, so that analysis sees that the result jumps with `x`."""
    return x if range_of(x).whole else rounding(x)


def _cumulative(distribution: Distribution, x: Scalar) -> Value:
    if distribution.fault:
        return distribution.fault
    if isinstance(x, Node) or not distribution.is_constant():
        return Cdf(CDF, (distribution, _whole(floor, x) if distribution.family.discrete else x))
    result = cdf(distribution, x, valid=True)
    return result if result == result else Fault("this CDF is not a number")


def _ends(distribution: Distribution, lo: Scalar, hi: Scalar) -> tuple[Scalar, Scalar]:
    return (_whole(ceil, lo), _whole(floor, hi)) if distribution.family.discrete else (lo, hi)


def _cut(distribution: Distribution, lo: Scalar, hi: Scalar) -> Distribution:
    family, own, ends = distribution.family, distribution.args, _ends(distribution, lo, hi)
    if isinstance(family, Truncated):
        family, own, ends = family.base, own[:-2], intersection((own[-2], own[-1]), ends)
    cut = Distribution(Truncated.of(family), (*own, *ends), distribution.size, distribution.fault)
    if not cut.fault and _is_surely_empty(cut):
        span = f"between {describe(lo)} and {describe(hi)}"
        message = f"this `{distribution.family.name}` has no probability {span}"
        cut.fault = Fault(message, "put lo below hi, around values that the distribution can give")
    return cut


def _is_surely_empty(cut: Distribution) -> bool:
    if cut.is_constant():
        return not cut.valid()
    lo, hi = cut.family.bounds(*cut.args)
    return (lo <= hi if cut.family.discrete else lo < hi) is False


def _censor(distribution: Distribution, lo: Scalar, hi: Scalar) -> Value:
    first, last = _ends(distribution, lo, hi)
    family, args, fault = distribution.family, distribution.args, distribution.fault
    if not fault and ((first <= last) is False or first == INF or last == -INF):
        message = f"`censored` has no values between {describe(lo)} and {describe(hi)}"
        fault = Fault(message, "put lo below hi; ##-Inf or ##Inf leaves a side open")
    if isinstance(family, Mixture):
        components = (_censor(own, first, last) for own in family.distributions(*args))
        return fault or one_mixture(*family.weights(*args), *components)
    if family is DIRAC:
        return Distribution(DIRAC, (minimum(maximum(args[0], first), last),))
    return Distribution(Censored.of(family), (*args, first, last), distribution.size, fault)


@builtin("cdf", broadcasts=True)
def _cdf(distribution: Value, x: Value) -> Value:
    return _apply("cdf", _cumulative, distribution, x=x)


@builtin("truncated", broadcasts=True)
def _truncated(distribution: Value, lo: Value, hi: Value) -> Value:
    return _apply("truncated", _cut, distribution, lo=lo, hi=hi)


@builtin("censored", broadcasts=True)
def _censored(distribution: Value, lo: Value, hi: Value) -> Value:
    return _apply("censored", _censor, distribution, lo=lo, hi=hi)
