"""Making distributions, and the functions that take one."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from foppl.compiler.distributions import DIRAC, FAMILIES, Distribution, Family
from foppl.compiler.distributions.domains import Domain, between
from foppl.compiler.distributions.family import LOG_PROB, LogProb, log_prob
from foppl.compiler.frontend.axes.roller import over_elements
from foppl.compiler.frontend.builtins.builtin import (
    BUILTINS,
    NONE,
    Builtin,
    Faulty,
    builtin,
    spreading,
)
from foppl.compiler.frontend.builtins.collections import position_among
from foppl.compiler.frontend.builtins.grids import (
    broadcast,
    depth_of,
    grid_of_parts,
    matched,
    shaped,
    spell_shape,
    to_grid,
)
from foppl.compiler.frontend.builtins.predicates import equal
from foppl.compiler.frontend.jitter import rounding_fault
from foppl.compiler.graph.alternatives import as_array, by_index, for_each_case, vector_case
from foppl.compiler.graph.cells import Nil
from foppl.compiler.graph.values import (
    COMMON_NUMBERS,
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
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import COMPONENTS, PICK, TABLE, Array, is_constant, pick, table
from foppl.compiler.ir.likeness import alike
from foppl.compiler.ir.nodes import MULTIPLY, Node, Scalar
from foppl.compiler.ir.operations import INF, NAN
from foppl.compiler.ir.ranges import range_of


def spell_call(name: str, args: Sequence[str]) -> str:
    return f"[{' '.join(args)}]" if name == "vector" else f"({' '.join((name, *args))})"


def _outside(x: Scalar, domain: Domain) -> float | None:
    """A constant in `x` that the domain does not hold."""
    if isinstance(x, Node):
        if x.op is not TABLE:
            return None
        return next((bad for item in x.args if (bad := _outside(item, domain)) is not None), None)
    return None if domain.has(x) or between(x, *domain.range[:3]) else x


def constructor(family: Family, size: int = 0) -> Callable[..., Value]:
    """`size` is that of the values, where the parameters do not show it."""
    roles = [
        (f"the {name} of `{family.name}`", domain) for name, domain in family.parameters.items()
    ]
    usage = f"write {family.written(list(family.parameters), spell_call, describe)}"

    ranks = [domain.rank for domain in family.parameters.values()]
    factors_its_matrix = "factor" not in family.parameters

    def construct(*values: Value) -> Value:
        values = tuple(map(vector_case, values))
        if all(depth_of(value) <= rank for value, rank in zip(values, ranks, strict=True)):
            return construct_one(*values)
        if not any(ranks):
            return broadcast(
                family.name, construct_valid if has_short_cut else construct_any, values
            )
        pairs = list(zip(values, ranks, strict=True))
        if all(depth_of(value) <= rank for value, rank in pairs if rank):
            numbers = [value for value, rank in pairs if not rank]
            return broadcast(family.name, partial(construct_row, values), numbers)
        shape, columns = matched(family.name, [grid_of_parts(*p, family.name) for p in pairs])
        return shaped(map(construct_any, *columns), shape)

    def construct_row(shared: Sequence[Value], *numbers: Value) -> Value:
        """From one row's numbers, and the vectors and matrices that all rows share."""
        own, pairs = iter(numbers), zip(shared, ranks, strict=True)
        return construct_any(*(value if rank else next(own) for value, rank in pairs))

    def construct_one(*values: Value) -> Distribution:
        args: list[Scalar] = []
        fault = None
        for value, (role, domain) in zip(values, roles, strict=True):
            arg = (
                value
                if not domain.rank and is_number(value)
                else as_array(value, domain.rank, role)
            )
            if isinstance(arg, Fault):
                if arg.refusal or domain.rank:
                    raise Faulty(arg)
                fault, arg = fault or arg, NAN
            elif (bad := _outside(arg, domain)) is not None:
                subject = f"each of {role}" if domain.rank else role
                message = f"{subject} must be {domain.wording}, but is {describe(bad)}"
                fault = fault or Fault(message, usage)
            args.append(arg)
        distribution = Distribution(
            family, tuple(args), _size(family, args) if any(ranks) else size
        )
        for arg, rank in zip(args, ranks, strict=True):
            if rank == 2 and factors_its_matrix and (singular := rounding_fault(arg)):
                raise Faulty(singular)
        if not fault and family.requirement and _surely_inconsistent(distribution):
            given = ", ".join(map(describe, values))
            fault = Fault(
                f"`{family.name}` needs {family.requirement}, but is given {given}", usage
            )
        distribution.fault = fault
        return distribution

    construct_any = spreading(construct, NONE)
    has_short_cut = family.is_scalar and not family.requirement
    domains = list(family.parameters.values())

    def construct_valid(*values: Any) -> Value:
        """A short cut for what nearly every row of data needs."""
        for position, value in enumerate(values):
            if type(value) not in COMMON_NUMBERS or not (
                isinstance(value, Node) or domains[position].has(value)
            ):
                return construct_any(*values)
        return Distribution(family, values)

    return construct_valid if has_short_cut else construct_any


def _size(family: Family, args: list[Scalar]) -> int:
    shapes = [arg.shape for arg in args if isinstance(arg, Array)]
    if len({length for shape in shapes for length in shape}) > 1:
        spelt = " and ".join("×".join(map(str, shape)) for shape in shapes)
        raise Faulty(f"the parameters of `{family.name}` differ in size: {spelt}")
    return shapes[0][0]


def _surely_inconsistent(distribution: Distribution) -> bool:
    return distribution.is_constant() and not distribution.family.consistent(*distribution.args)


for _name, _family in FAMILIES.items():
    _arity = len(_family.parameters)
    _parameters = tuple(_family.parameters)
    BUILTINS[_name] = Builtin(_name, constructor(_family), _parameters, _arity, _arity)

_student_t = BUILTINS["student-t"].apply
_scalar_dirac = BUILTINS["dirac"].apply


@builtin("student-t", inspects=NONE, in_pairs=True)
def _standard_or_shifted_t(df: Value, loc: Value = 0.0, scale: Value = 1.0) -> Value:
    return _student_t(df, loc, scale)


@builtin("dirac", inspects=NONE)
def dirac_at(x: Value) -> Distribution:
    """It carries a fault, since `(sample (dirac x))` is `x` whatever that is."""
    return _scalar_dirac(x) if is_number(x) else PointMass(x)  # type: ignore[return-value]


_mvn_cholesky = BUILTINS["mvn-cholesky"].apply


@builtin("mvn-cholesky", inspects=NONE)
def _mvn_of_factor(mean: Value, factor: Value) -> Value:
    if isinstance(factor, Vector) and _scales_columns(factor):
        message = "this factor has its columns scaled, but the sds must scale its rows"
        raise Faulty(Fault(message, "write (mat-mul (mat-diag sds) L)", refusal=True))
    return _mvn_cholesky(mean, factor)


def _scales_columns(factor: Vector) -> bool:
    """Whether it is (* sds L), for a factor L of a correlation matrix."""
    row = factor[1] if len(factor) > 1 else None
    if not (isinstance(row, Vector) and len(row) > 1):
        return False
    scales = []
    for entry in row.window(0, 2):
        args = entry.args if isinstance(entry, Node) and entry.op is MULTIPLY else ()
        scales.append([arg for arg in args if not _is_correlation_entry(arg)])
        if len(args) != 2 or len(scales[-1]) != 1:
            return False
    return not alike(scales[0][0], scales[1][0])


def _is_correlation_entry(x: Scalar) -> bool:
    while isinstance(x, Node) and x.op in (PICK, COMPONENTS):
        x = x.args[0]
    return isinstance(x, Vertex) and len(x.value_shape) == 2


def as_distribution(value: Value, user: str) -> Distribution | Choice | Fault:
    """The value as one distribution, or as a choice between families."""
    if isinstance(value, (Distribution, Fault)):
        return value
    if isinstance(value, Choice):
        cases = [case for case in value.cases if isinstance(case, Distribution)]
        if len(cases) == 1:
            return cases[0]
        if len(cases) == len(value.cases):
            return value
        if cases:
            families: Any = for_each_case(value, lambda case: as_distribution(case, user))
            return families  # type: ignore[no-any-return]
    hint = "a distribution looks like (normal 0 1)"
    if user == "observe" and is_number(value):
        hint += "; to require a test or an exact value, write (observe (dirac test) true)"
    return Fault(f"`{user}` needs a distribution, but is given {describe(value)}", hint)


class Batch(NamedTuple):
    """Distributions and their values, element by element."""

    shape: tuple[int, ...]
    links: list[Value]
    values: list[Value]


def gives_numbers(link: Value) -> bool:
    """Whether it is a distribution of numbers, or a vector that begins with one."""
    first = link[0] if type(link) is Vector and len(link) else link
    return type(first) is Distribution and not (first.family.support.rank or first.family is DIRAC)


def batch_of(link: Value, value: Value, user: str) -> Batch | Fault | None:
    """None for one distribution with one value. A `dirac` of what is no number takes it whole."""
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
            f" shape {spell_shape(links)}, and the values {spell_shape(values)}"
        )
        return Fault(message, "give them one shape; `concat-all` flattens a column", refusal=True)
    return Batch(shape, *columns) if shape else None


def is_missing(link: Value, value: Value) -> bool:
    """Whether it is an empty cell, or one for each number of a distribution of vectors."""
    if type(value) is not Vector:
        return isinstance(value, Nil)
    fits = type(link) is Distribution and link.value_shape == (len(value),)
    return fits and all(isinstance(item, Nil) for item in value)


def point_of(dirac: Distribution) -> Value:
    return dirac.point if isinstance(dirac, PointMass) else dirac.args[0]


def presence(value: Value) -> Scalar:
    """Zero, or a fault on the runs where a random choice of `dirac`s is no distribution."""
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
    """The nodes for a distribution and a value of it."""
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
    if not all(alike(x, fitting[0][1]) for _, x in fitting):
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
    bad = _outside(x, family.support)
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
    if gives_numbers(distribution) and (rolled := over_elements(_one_log_prob, [distribution, x])):
        return rolled
    batch = batch_of(distribution, vector_case(x), "log-prob")
    if isinstance(batch, Batch):
        return shaped(map(_one_log_prob, batch.links, batch.values), batch.shape)
    return batch or _one_log_prob(distribution, x)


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
