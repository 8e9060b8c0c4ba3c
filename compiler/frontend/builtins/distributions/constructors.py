"""The built-ins that make a distribution from its parameters, such as `normal`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from foppl.compiler.distributions import FAMILIES, Distribution, Family
from foppl.compiler.distributions.domains import Domain, between
from foppl.compiler.frontend.builtins.broadcasting import (
    broadcast,
    depth_of,
    grid_of_parts,
    matched,
    shaped,
)
from foppl.compiler.frontend.builtins.builtin import (
    BUILTINS,
    NONE,
    Builtin,
    Faulty,
    builtin,
    lifted,
)
from foppl.compiler.frontend.jitter import rounding_fault
from foppl.compiler.graph.alternatives import as_array, for_each_case, vector_case
from foppl.compiler.graph.values import (
    COMMON_NUMBERS,
    Choice,
    Fault,
    PointMass,
    Value,
    Vector,
    describe,
    is_number,
)
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import COMPONENTS, PICK, TABLE, Array
from foppl.compiler.ir.equality import structurally_equal
from foppl.compiler.ir.nodes import MULTIPLY, Node, Scalar
from foppl.compiler.ir.operations import NAN


def format_call(name: str, args: Sequence[str]) -> str:
    return f"[{' '.join(args)}]" if name == "vector" else f"({' '.join((name, *args))})"


def constant_outside(x: Scalar, domain: Domain) -> float | None:
    """A constant in `x` that the domain does not hold."""
    if isinstance(x, Node):
        if x.op is not TABLE:
            return None
        return next(
            (bad for item in x.args if (bad := constant_outside(item, domain)) is not None), None
        )
    return None if domain.has(x) or between(x, *domain.range[:3]) else x


def constructor(family: Family, size: int = 0) -> Callable[..., Value]:
    """`size` is that of the values, where the parameters do not show it."""
    roles = [
        (f"the {name} of `{family.name}`", domain) for name, domain in family.parameters.items()
    ]
    usage = f"write {family.written(list(family.parameters), format_call, describe)}"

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
            elif (bad := constant_outside(arg, domain)) is not None:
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

    construct_any = lifted(construct, NONE)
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
    return not structurally_equal(scales[0][0], scales[1][0])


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
