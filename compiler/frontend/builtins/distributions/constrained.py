"""The distributions of constrained vectors and matrices, which take their size as an argument."""

from collections.abc import Callable
from functools import cache

from foppl.compiler.distributions import Distribution, Family
from foppl.compiler.distributions.lkj import LkjCholesky
from foppl.compiler.distributions.ordered import Ordered
from foppl.compiler.distributions.zero_sum import Icar, ZeroSumNormal
from foppl.compiler.frontend.builtins.builtin import (
    FIRST,
    Faulty,
    builtin,
    refusal,
    size,
    vector,
)
from foppl.compiler.frontend.builtins.distributions.constructors import as_distribution, constructor
from foppl.compiler.graph.values import Value, Vector, describe
from foppl.grammar import limits


def _length(n: Value, name: str, limit: limits.Limit) -> int:
    length = size(n, f"the n of `{name}`")
    if not length:
        raise Faulty(f"the n of `{name}` must be at least 1")
    limit.check(length)
    return length


@builtin("ordered")
def _ordered(distribution: Value, n: Value) -> Value:
    if isinstance(distribution, Vector):
        message = (
            f"`ordered` sorts draws of one distribution, but is given {describe(distribution)}"
        )
        raise Faulty(message, "give it numbers as parameters, as in (ordered (normal 0 1) 3)")
    base = as_distribution(distribution, "ordered")
    if not isinstance(base, Distribution):
        return base
    if base.family.discrete or base.family.has_atoms or not base.family.is_scalar:
        message = f"`ordered` needs a continuous family of one number, not `{base.family.name}`"
        raise refusal(message, "use a family such as `normal` or `gamma`")
    length = _length(n, "ordered", limits.ORDERED)
    return Distribution(Ordered.of(base.family, length), base.args, length, base.fault)


@cache
def _constructor(family: Family, length: int) -> Callable[..., Value]:
    return constructor(family, length)


@builtin("lkj-cholesky", inspects=FIRST)
def _lkj_cholesky(n: Value, eta: Value) -> Value:
    order = _length(n, "lkj-cholesky", limits.CORRELATED)
    return _constructor(LkjCholesky.of(order), order)(eta)


@builtin("zero-sum-normal", inspects=FIRST)
def _zero_sum_normal(n: Value, sd: Value) -> Value:
    length = _length(n, "zero-sum-normal", limits.ZERO_SUM)
    return _constructor(ZeroSumNormal.of(length), length)(sd)


@builtin("icar")
def _icar(n: Value, from_: Value, to: Value) -> Value:
    """An edge that is listed twice, as it may be from each of its ends, counts once."""
    length = _length(n, "icar", limits.ZERO_SUM)
    starts, ends = (
        [size(x, "each node of `icar`") for x in vector(v, "icar")] for v in (from_, to)
    )
    if len(starts) != len(ends):
        given = f"{len(starts)} and {len(ends)}"
        raise Faulty(f"`icar` needs as many nodes in from as in to, but is given {given}")
    if (last := max(starts + ends, default=0)) >= length:
        message = f"`icar` of {length} nodes has no node {last}"
        raise Faulty(message, "nodes are numbered from 0; for a list from 1, write (dec from)")
    edges = {(min(edge), max(edge)) for edge in zip(starts, ends, strict=True) if len({*edge}) > 1}
    if not edges:
        raise Faulty("`icar` needs an edge between two different nodes")
    return Distribution(Icar.of(length, tuple(sorted(edges))), (), length)
