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
    refusal,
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
from foppl.compiler.ir.arrays import COMPONENTS, PICK, TABLE, Array, is_constant
from foppl.compiler.ir.equality import structurally_equal
from foppl.compiler.ir.nodes import MULTIPLY, Node, Scalar
from foppl.compiler.ir.operations import NAN


def format_call(name: str, args: Sequence[str]) -> str:
    return f"[{' '.join(args)}]" if name == "vector" else f"({' '.join((name, *args))})"


def constant_outside(x: Scalar, domain: Domain) -> float | None:
    """The first constant in a number, a vector or a matrix that is not in the domain."""
    if not isinstance(x, Node):
        return None if domain.has(x) or between(x, *domain.range[:3]) else x
    found = (constant_outside(item, domain) for item in (x.args if x.op is TABLE else ()))
    return next((bad for bad in found if bad is not None), None)


def constructor(family: Family, size: int = 0) -> Callable[..., Value]:
    """The function from a family's parameters to a distribution, or to a vector of them.

    `size` is the length of the family's values, where the parameters do not show it.
    """
    return _Constructor(family, size).construct


class _Constructor:
    def __init__(self, family: Family, size: int) -> None:
        self.family, self.size = family, size
        self.domains = list(family.parameters.values())
        self.ranks = [domain.rank for domain in self.domains]
        self.roles = [f"the {name} of `{family.name}`" for name in family.parameters]
        self.usage = f"write {family.written(list(family.parameters), format_call, describe)}"

    def construct(self, *values: Any) -> Value:
        if self._are_plainly_valid(values):
            return Distribution(self.family, values)
        try:
            return self._broadcast(tuple(map(vector_case, values)))
        except Faulty as faulty:
            return faulty.fault

    def _are_plainly_valid(self, values: Sequence[Any]) -> bool:
        """A quick test that nearly every row of data passes, so that it needs no other."""
        if self.family.requirement or not self.family.is_scalar:
            return False
        for value, domain in zip(values, self.domains, strict=True):
            kind = type(value)
            if kind not in COMMON_NUMBERS or not (issubclass(kind, Node) or domain.has(value)):
                return False
        return True

    def _broadcast(self, values: Sequence[Value]) -> Value:
        """A parameter with more dimensions than its own has an element for each distribution."""
        name, pairs = self.family.name, list(zip(values, self.ranks, strict=True))
        batched_ranks = [rank for value, rank in pairs if depth_of(value) > rank]
        if not batched_ranks:
            return self._checked(values)
        if not any(self.ranks):
            return broadcast(name, self.construct, values)
        if not any(batched_ranks):
            numbers = [value for value, rank in pairs if not rank]
            return broadcast(name, partial(self._with_shared_arrays, values), numbers)
        shape, columns = matched(name, [grid_of_parts(*pair, name) for pair in pairs])
        return shaped(map(self.construct, *columns), shape)

    def _with_shared_arrays(self, shared: Sequence[Value], *numbers: Value) -> Value:
        """One row's distribution, from its numbers and the vectors and matrices of all rows."""
        own, pairs = iter(numbers), zip(shared, self.ranks, strict=True)
        return self.construct(*(value if rank else next(own) for value, rank in pairs))

    def _checked(self, values: Sequence[Value]) -> Distribution:
        """One distribution. It carries a fault if constants show that a parameter is invalid."""
        family, fault = self.family, None
        args: list[Scalar] = []
        for value, role, domain in zip(values, self.roles, self.domains, strict=True):
            arg = as_array(value, domain.rank, role)
            if isinstance(arg, Fault):
                if arg.refusal or domain.rank:
                    raise Faulty(arg)
                fault, arg = fault or arg, NAN
            elif (bad := constant_outside(arg, domain)) is not None:
                subject = f"each of {role}" if domain.rank else role
                message = f"{subject} must be {domain.wording}, but is {describe(bad)}"
                fault = fault or Fault(message, self.usage)
            args.append(arg)
        size = _size(family, args) if any(self.ranks) else self.size
        for arg, rank in zip(args, self.ranks, strict=True):
            is_covariance = rank == 2 and "factor" not in family.parameters
            if is_covariance and (singular := rounding_fault(arg)):
                raise Faulty(singular)
        needs_check = family.requirement and not fault and all(map(is_constant, args))
        if needs_check and not family.consistent(*args):
            given = ", ".join(map(describe, values))
            message = f"`{family.name}` needs {family.requirement}, but is given {given}"
            fault = Fault(message, self.usage)
        return Distribution(family, tuple(args), size, fault)


def _size(family: Family, args: list[Scalar]) -> int:
    shapes = [arg.shape for arg in args if isinstance(arg, Array)]
    if len({length for shape in shapes for length in shape}) > 1:
        shown = " and ".join("×".join(map(str, shape)) for shape in shapes)
        raise Faulty(f"the parameters of `{family.name}` differ in size: {shown}")
    return shapes[0][0]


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
    """It takes any value, even a fault, since `(sample (dirac x))` is `x` whatever that is."""
    return _scalar_dirac(x) if is_number(x) else PointMass(x)  # type: ignore[return-value]


_mvn_cholesky = BUILTINS["mvn-cholesky"].apply


@builtin("mvn-cholesky", inspects=NONE)
def _mvn_of_factor(mean: Value, factor: Value) -> Value:
    if isinstance(factor, Vector) and _scales_columns(factor):
        message = "this factor has its columns scaled, but the sds must scale its rows"
        raise refusal(message, "write (mat-mul (mat-diag sds) L)")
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
