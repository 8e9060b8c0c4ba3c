"""Pairing distributions with their values, for `observe` and `log-prob`."""

import math
from typing import NamedTuple

from foppl.compiler.distributions import DIRAC, Distribution
from foppl.compiler.distributions.domains import between
from foppl.compiler.distributions.family import LOG_PROB, LogProb, log_prob
from foppl.compiler.frontend.axes.elementwise import over_elements
from foppl.compiler.frontend.builtins.broadcasting import (
    depth_of,
    format_shape,
    grid_of_parts,
    matched,
    shaped,
    to_grid,
)
from foppl.compiler.frontend.builtins.builtin import (
    BUILTINS,
    NONE,
    Faulty,
    builtin,
)
from foppl.compiler.frontend.builtins.distributions.constructors import (
    as_distribution,
    constant_outside,
)
from foppl.compiler.frontend.builtins.indexing import position_among
from foppl.compiler.frontend.builtins.predicates import equal
from foppl.compiler.graph.alternatives import as_array, by_index, vector_case
from foppl.compiler.graph.cells import Nil
from foppl.compiler.graph.values import (
    Choice,
    Fault,
    Keyed,
    Map,
    PointMass,
    Value,
    Vector,
    describe,
    is_number,
)
from foppl.compiler.ir.arrays import Array, is_constant, pick, table
from foppl.compiler.ir.equality import structurally_equal
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.ir.operations import INF, NAN
from foppl.compiler.ir.ranges import range_of


class ElementPairs(NamedTuple):
    """Distributions and their values, broadcast to one shape and listed row by row."""

    shape: tuple[int, ...]
    links: list[Value]
    values: list[Value]


def gives_numbers(link: Value) -> bool:
    """Whether it is a distribution of numbers, or a vector or matrix that begins with one."""
    first = link
    while type(first) is Vector and len(first):
        first = first[0]
    return type(first) is Distribution and not (first.family.support.rank or first.family is DIRAC)


def element_pairs(link: Value, value: Value, user: str) -> ElementPairs | Fault | None:
    """Pair each distribution with its value. The result is None for one distribution and one value.

    A `dirac` of a vector is paired with a whole vector.
    """
    link = vector_case(link)
    if type(link) is not Vector and type(value) is not Vector:
        return None
    try:
        links = to_grid(link, user)
        firsts = (as_distribution(element, user) for element in links.flat)
        first: Value = next((d for d in firsts if not isinstance(d, Fault)), None)
        cases = first.cases if isinstance(first, Choice) else [first]
        families = [case for case in cases if isinstance(case, Distribution)]
        ranks = {d.family.support.rank for d in families if not isinstance(d, PointMass)}
        mixed = (d.point for d in families if isinstance(d, PointMass) and type(d.point) is Choice)
        ranks.update(*({0, 1} for point in mixed if any(map(is_number, point.cases))))
        if families and not ranks:
            values = to_grid(value, user, links.ndim)
        elif len(ranks) > 1 and depth_of(value) > min(ranks):
            message = "these random alternatives would split the value in different ways"
            return Fault(message, "observe each inside its own arm of an `if`", refusal=True)
        else:
            values = grid_of_parts(value, min(ranks, default=0), user)
        shape, columns = matched(user, [links, values])
    except Faulty as faulty:
        return faulty.fault
    if user == "observe" and math.prod(shape) > max(links.size, values.size):
        message = (
            f"this would observe every value under every distribution: the distributions have the"
            f" shape {format_shape(links)}, and the values {format_shape(values)}"
        )
        return Fault(message, "give them one shape; `concat-all` flattens a column", refusal=True)
    return ElementPairs(shape, *columns) if shape else None


def is_missing(link: Value, value: Value) -> bool:
    """Whether the value is an empty cell, or a row of them for a distribution of vectors."""
    if type(value) is not Vector:
        return isinstance(value, Nil)
    fits = type(link) is Distribution and link.value_shape == (len(value),)
    return fits and all(isinstance(item, Nil) for item in value)


def point_of(dirac: Distribution) -> Value:
    return dirac.point if isinstance(dirac, PointMass) else dirac.args[0]


def presence(value: Value) -> Scalar:
    """Zero on the runs where a random choice is a distribution, and a fault on the others."""
    if not isinstance(value, Choice):
        return 0.0
    marks = table(0.0 if isinstance(case, Distribution) else NAN for case in value.cases)
    mark = by_index(marks, value.tag)
    return mark if range_of(mark).doubtful else 0.0


def are_points(distribution: Distribution | Choice) -> bool:
    cases = distribution.cases if isinstance(distribution, Choice) else [distribution]
    return all(isinstance(case, Distribution) and case.family is DIRAC for case in cases)


def matched_parts(point: Value, value: Value) -> list[tuple[Value, Value]]:
    """The pairs of parts that must be equal, as far down as the two values have one shape."""
    if isinstance(point, Vector) and isinstance(value, Vector) and len(point) == len(value):
        pairs = list(zip(point, value, strict=True))
    elif isinstance(point, Map) and isinstance(value, Map) and _have_same_keys(point, value):
        pairs = [(item, value[key]) for key, item in point.to_dict().items()]
    else:
        return [(point, value)]
    return [part for pair in pairs for part in matched_parts(*pair)]


def _have_same_keys(a: Map, b: Map) -> bool:
    return a.to_dict().keys() == b.to_dict().keys()


def scored(distribution: Distribution | Choice, value: Value) -> tuple[Scalar, Scalar] | Fault:
    """The nodes of a distribution and a value, whose `log_prob` is that of the value."""
    if isinstance(distribution, Choice):
        return _scored_by_family(distribution, value)
    family = distribution.family
    if type(distribution) is Keyed:
        return _scored_by_key(distribution, value)
    if family is DIRAC and (isinstance(distribution, PointMass) or not is_number(value)):
        return _scored_by_equality(distribution, value)
    if type(value) is float and not family.support.rank:
        return distribution, value
    x = as_array(value, family.support.rank, f"a value of `{family.name}`")
    if isinstance(x, Fault):
        return x
    if isinstance(x, Array) and x.shape != distribution.value_shape:
        wanted, given = ("×".join(map(str, s)) for s in (distribution.value_shape, x.shape))
        sizes = f"{wanted} elements, but this has {given}"
        return Fault(f"a value of this `{family.name}` has {sizes}")
    return distribution, x


def _scored_by_key(keyed: Keyed, value: Value) -> tuple[Scalar, Scalar] | Fault:
    try:
        return keyed.indexes, position_among(keyed.keys, value)
    except Faulty as faulty:
        return faulty.fault


def drawn_value(distribution: Value, x: Value) -> Value:
    """What a `sample` gives, when its vertex is `x`."""
    return BUILTINS["get"](distribution.keys, x) if type(distribution) is Keyed else x


def _scored_by_equality(dirac: Distribution, value: Value) -> tuple[Scalar, Scalar] | Fault:
    try:
        return Distribution(DIRAC, (equal(point_of(dirac), value),)), True
    except Faulty as faulty:
        return faulty.fault


def _scored_by_family(choice: Choice, value: Value) -> tuple[Scalar, Scalar] | Fault:
    cases = [case for case in choice.cases if isinstance(case, Distribution)]
    score = _scored_by_equality if are_points(choice) else scored
    pairs = [score(case, value) for case in cases]
    fitting = [pair for pair in pairs if not isinstance(pair, Fault)]
    if not fitting:
        return pairs[0]
    if not all(structurally_equal(x, fitting[0][1]) for _, x in fitting):
        kind = "`dirac` of what is no number"
        kind = "`categorical` of a map" if Keyed in map(type, cases) else kind
        message = f"a {kind} cannot be a random alternative to another family"
        return Fault(message, "observe each inside its own arm of an `if`", refusal=True)
    links = table(NAN if isinstance(pair, Fault) else pair[0] for pair in pairs)
    return pick(links, choice.tag), fitting[0][1]


def unsupported(distribution: Distribution, x: Scalar) -> Fault | None:
    """The fault, if constants show that the distribution can never give `x`."""
    family = distribution.family
    if type(x) is float and family.has_fixed_support and family.support.has(x):
        return None  # a short cut for nearly every row of data
    if family is DIRAC and distribution.supports(x) is False:
        message = "this `dirac` cannot give the observed value: both are constant, and they differ"
        return Fault(message, "check the data, or observe a narrow `normal`")
    wanted = family.support.wording
    bad = constant_outside(x, family.support)
    if bad is None and not isinstance(x, Node) and distribution.supports(x) is not True:
        lo, hi = family.bounds(*distribution.args)
        if not isinstance(lo, Node) and not between(x, lo, INF, whole=False):
            bad, wanted = x, f"at least {describe(lo)}"
        elif not isinstance(hi, Node) and x > hi:
            bad, wanted = x, f"at most {describe(hi)}"
    hint = "check the data, or choose a family that can give this value"
    if bad is not None:
        message = f"this `{family.name}` cannot give {describe(bad)}: a value must be {wanted}"
        return Fault(message, hint)
    if isinstance(x, Array) and distribution.supports(x) is False:
        message = (
            f"this `{family.name}` cannot give this value: it must be {family.value_requirement}"
        )
        return Fault(message, hint)
    return None


@builtin("log-prob", inspects=NONE)
def _log_prob(distribution: Value, x: Value) -> Value:
    pair = [distribution, x]
    if gives_numbers(distribution) and (rolled := over_elements(_one_log_prob, _log_prob, pair)):
        return rolled
    pairs = element_pairs(distribution, vector_case(x), "log-prob")
    if isinstance(pairs, ElementPairs):
        return shaped(map(_one_log_prob, pairs.links, pairs.values), pairs.shape)
    return pairs or _one_log_prob(distribution, x)


def _one_log_prob(distribution: Value, x: Value) -> Value:
    checked = as_distribution(distribution, "log-prob")
    if isinstance(checked, Distribution) and checked.fault:
        return checked.fault
    pair = checked if isinstance(checked, Fault) else scored(checked, x)
    if isinstance(pair, Fault):
        return pair
    link, value = pair
    if not (isinstance(link, Distribution) and link.is_constant() and is_constant(value)):
        return LogProb(LOG_PROB, pair)
    result = log_prob(*pair)
    return result if result == result else Fault("this log density is not a number")
