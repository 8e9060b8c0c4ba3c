"""What a family is, and the node that stands for one of its distributions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

from foppl.compiler.distributions.domains import Domain, between
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.ir.arrays import is_constant, pick, select, table
from foppl.compiler.ir.composite import Composite
from foppl.compiler.ir.nodes import Node, Op, Scalar, all_of, is_nan, where
from foppl.compiler.ir.operations import INF, NAN, floor
from foppl.compiler.ir.probabilities import Tails
from foppl.compiler.ir.ranges import Range, interior, range_of
from foppl.grammar.errors import FopplError

if TYPE_CHECKING:
    from foppl.compiler.graph.values import Fault

FAMILIES: dict[str, Family] = {}

T = TypeVar("T")  # an expression in some notation, such as text
WriteCall = Callable[[str, Sequence[T]], T]  # from a function's name and its arguments
WriteNumber = Callable[[float], T]


class NarrowLimit(NamedTuple):
    """As a distribution narrows, it tends to that of loc + scale·z."""

    loc: Scalar
    scale: Scalar
    log_density: Callable[[Scalar], Scalar]  # of z


class Family:
    """A family of distributions. Its methods take the parameters in the order of `parameters`.

    They are written once on scalars, so they give numbers for numbers and expressions for
    expressions. They may assume valid parameters, and a value in the support.
    """

    name: str
    aliases: ClassVar[tuple[str, ...]] = ()
    parameters: dict[str, Domain]
    support: Domain
    requirement: str | None = None  # in words, what `consistent` asks
    value_requirement = "in its support"  # in words, what `supports` asks of a vector or a matrix
    proper = True  # its mass is finite
    drawable = True
    knows_its_domain = True  # `valid` finds every invalid parameter, and `defaults` are valid
    jumps = False  # its density may jump inside its support
    has_atoms = False  # it is not discrete, yet some values have a probability
    boolean = False  # its draws are true and false
    peaked = True  # its mass lies around one value
    _arguments: tuple[Hashable, ...] = ()

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FAMILIES.update(dict.fromkeys((cls.name, *vars(cls).get("aliases", ())), cls()))

    @classmethod
    def of(cls, *arguments: Hashable) -> Self:
        """A family that takes arguments, such as `Truncated.of(base)`.

        Equal arguments give one object, so that rows with the same family have the same shape.
        """
        return _shared(cls, *arguments)  # type: ignore[arg-type, return-value]

    def __reduce__(self) -> tuple[Any, ...]:
        return (self.of, self._arguments) if self._arguments else (_family_named, (self.name,))

    def written(self, args: Sequence[T], call: WriteCall[T], number: WriteNumber[T]) -> T:
        """The call that makes a distribution with these parameters, in any notation."""
        return call(self.name, args)

    def log_density(self, *args: Any, **kwargs: Any) -> Scalar:
        """Takes the value, and then the parameters."""
        raise NotImplementedError

    def draw(self, *args: Any, **kwargs: Any) -> Scalar:
        """Takes a `Noise`, and then the parameters."""
        raise NotImplementedError

    def undrawable(self, subject: str) -> FopplError:
        reason = "has no :draw, so it is taken as improper" if self.proper else "is improper"
        remedy = "its `defdist` a :draw" if self.proper else "it a proper prior"
        return FopplError(
            f"{subject} cannot be drawn from its prior: `{self.name}` {reason}",
            hint=f"give {remedy}, or fit with an engine that needs only the density, such as auto",
        )

    def log_tails(self, *args: Any, **kwargs: Any) -> Tails:
        """log P(X ≤ x) and log P(X > x). Takes an `x` inside the support, then the parameters."""
        raise NotImplementedError

    def quantile(self, *args: Any, **kwargs: Any) -> Scalar:
        """The inverse of `log_tails`. Takes the log odds of the CDF, and then the parameters."""
        raise NotImplementedError

    def narrow_limit(self, *args: Any, **kwargs: Any) -> NarrowLimit | None:
        """Only for a family whose parameters can narrow it to a point."""
        return None

    def bounds(self, *args: Any, **kwargs: Any) -> tuple[Scalar, Scalar]:
        """The least and the greatest value."""
        return self.support.range.lo, self.support.range.hi

    def consistent(self, *args: Any, **kwargs: Any) -> Scalar:
        """A mask: whether the parameters meet the family's `requirement`, such as lo < hi."""
        return True

    def surely_consistent(self, *args: Any, **kwargs: Any) -> bool:
        """Whether `consistent` follows from the parameters' ranges."""
        return self.requirement is None

    def supports(self, *args: Any, **kwargs: Any) -> Scalar:
        """A mask: whether the value, which comes first, is one that the family can give."""
        x, *parameters = args
        return between(x, *self.bounds(*parameters), self.support.range.whole)

    def is_atom(self, *args: Any, **kwargs: Any) -> Scalar:
        """A mask: whether `log_density` at this value is of a probability, and not of a density."""
        return self.discrete

    def defaults(self, size: int) -> tuple[Scalar, ...]:
        """Valid parameters, which stand in for invalid ones while a guard is false."""
        return tuple(_default(domain, size) for domain in self.parameters.values())

    @property
    def discrete(self) -> bool:
        return self.support.range.whole

    @cached_property
    def op(self) -> Op:
        return Op(self.name)

    @cached_property
    def has_fixed_support(self) -> bool:
        return type(self).bounds is Family.bounds and type(self).supports is Family.supports

    @cached_property
    def is_scalar(self) -> bool:
        return not any(domain.rank for domain in (self.support, *self.parameters.values()))

    @cached_property
    def has_cdf(self) -> bool:
        return type(self).log_tails is not Family.log_tails

    @cached_property
    def composite_density(self) -> Callable[..., Scalar]:
        return self.composite("density", self.log_density)

    def composite(self, role: str, formula: Callable[..., Scalar]) -> Callable[..., Scalar]:
        """The formula as one node, if the value and the parameters are all single numbers."""
        if not self.is_scalar:
            return formula
        return Composite(f"{self.name}-{role}", formula, 1 + len(self.parameters))

    def tails_at(self, x: Scalar, *parameters: Scalar) -> Tails:
        """As `log_tails`, for any number."""
        return Tails(*(tail(x, *parameters) for tail in self._composite_tails))

    @cached_property
    def _composite_tails(self) -> list[Callable[..., Scalar]]:
        return [
            self.composite("lower-tail", lambda *args: self._tails_anywhere(*args).lower),
            self.composite("upper-tail", lambda *args: self._tails_anywhere(*args).upper),
        ]

    def _tails_anywhere(self, x: Scalar, *parameters: Scalar) -> Tails:
        lo, hi = self.bounds(*parameters)
        x = floor(x) if self.discrete else x
        before = x < lo if self.discrete else x <= lo
        beyond = Tails(0.0, -INF).only_if(x >= hi, Tails(NAN, NAN))
        inside = all_of(x >= lo if self.discrete else x > lo, x < hi)
        outside = Tails(-INF, 0.0).only_if(before, beyond)
        return self.log_tails(x, *parameters).only_if(inside, outside)


class Wrapper(Family):
    """A family that is made from `base`, and has its parameters."""

    def __init__(self, base: Family) -> None:
        self.base, self.parameters, self.requirement = base, base.parameters, base.requirement
        self.proper, self.drawable = base.proper, base.drawable
        self.knows_its_domain = base.knows_its_domain

    def defaults(self, size: int) -> tuple[Scalar, ...]:
        return self.base.defaults(size)

    def consistent(self, *parameters: Scalar) -> Scalar:
        return self.base.consistent(*parameters)

    def surely_consistent(self, *ranges: Range) -> bool:
        return self.base.surely_consistent(*ranges)


@lru_cache(maxsize=256)
def _shared(kind: Callable[..., Family], *arguments: Hashable) -> Family:
    family = kind(*arguments)
    family._arguments = arguments
    return family


def _family_named(name: str) -> Family:
    return FAMILIES[name]


def _default(domain: Domain, size: int) -> Scalar:
    if domain.rank == 2:
        return table(table(float(i == j) for j in range(size)) for i in range(size))
    return table([domain.default] * size) if domain.rank else domain.default


class Distribution(Node):
    """A family with its parameters. `size` is the length of its vectors, or 0."""

    __slots__ = ("_surely_valid", "family", "fault", "size")

    def __init__(
        self, family: Family, args: tuple[Scalar, ...], size: int = 0, fault: Fault | None = None
    ) -> None:
        Node.__init__(self, family.op, args)
        self.family = family
        self.size = size
        self.fault = fault  # why it is invalid, when that is known at compile time
        self._surely_valid: bool | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Distribution, (self.family, self.args, self.size, self.fault)

    def with_args(self, args: tuple[Scalar, ...]) -> Distribution:
        return Distribution(self.family, args, self.size, self.fault)

    @property
    def value_shape(self) -> tuple[int, ...]:
        return (self.size,) * self.family.support.rank

    def default(self) -> Distribution:
        """The distribution with default parameters. An infinite end stays infinite, since a
        sampler's coordinates depend on that.
        """
        domains, defaults = self.family.parameters.values(), self.family.defaults(self.size)
        triples = zip(domains, self.args, defaults, strict=True)
        args = tuple(arg if domain.is_open_at(arg) else other for domain, arg, other in triples)
        return Distribution(self.family, args, self.size)

    def valid(self) -> Scalar:
        """A mask: whether the parameters are valid."""
        domains = self.family.parameters.values()
        in_domain = map(Domain.holds, domains, self.args)
        return all_of(*in_domain, self.family.consistent(*self.args))

    def has_plain_parameters(self) -> bool:
        """For constant parameters: whether a few comparisons show them to be valid."""
        if self.family.requirement or not (self.family.is_scalar and self.family.knows_its_domain):
            return False
        return all(map(Domain.has, self.family.parameters.values(), self.args))

    def quick_log_density(self, x: Any) -> Scalar | None:
        """For constants: `log_prob`, or None if it needs more checks than a few comparisons."""
        family = self.family
        if family.has_fixed_support and self.has_plain_parameters() and family.support.has(x):
            return family.log_density(x, *self.args)
        return None

    def surely_valid(self) -> bool:
        """Whether the parameters' ranges show them to be valid, overflow aside."""
        if self._surely_valid is None:
            self._surely_valid = not self.fault and self._valid_by_ranges()
        return self._surely_valid

    def _valid_by_ranges(self) -> bool:
        ranges = list(map(range_of, self.args))
        domains = self.family.parameters.values()
        for domain, arg, known in zip(domains, self.args, ranges, strict=True):
            if not (known.within(domain.range) or domain.is_open_at(arg)):
                return False
        if self.family.surely_consistent(*ranges):
            return True
        return self.is_constant() and self.valid() is True

    def why_unguardable(self) -> str | None:
        """Why it cannot be sampled under a random `if`, if it cannot.

        On the runs that skip it, a latent must still have a density whose mass is 1.
        """
        if not self.family.proper:
            return "it is improper, so its arm would have no probability to compare"
        if not (self.family.knows_its_domain or self.surely_valid()):
            return "its density may be a fault for the parameters of the runs that skip it"
        return None

    def is_constant(self) -> bool:
        return all(map(is_constant, self.args))

    def value_range(self) -> Range:
        """Where its draws lie. The ends of a continuous support are drawn only as atoms."""
        lo, hi = self.family.bounds(*self.args)
        least, most, *_ = self.family.support.range
        if lo is not least:
            least = max(least, range_of(lo).lo)
        if hi is not most:
            most = min(most, range_of(hi).hi)
        if self.family.discrete or self.family.has_atoms:
            return Range(least, most, self.family.discrete)
        return interior(least, most)

    def sure_support(self) -> Range:
        """The values that are in the support on every run."""
        lo, hi = self.family.bounds(*self.args)
        return Range(range_of(lo).hi, range_of(hi).lo, self.family.discrete)

    def supports(self, x: Scalar) -> Scalar:
        return self.family.supports(x, *self.args)

    def log_density(self, x: Scalar) -> Scalar:
        """For valid parameters and a value in the support."""
        return self.family.composite_density(x, *self.args)

    def draw(self, noise: Noise) -> Scalar:
        if not self.family.drawable:
            raise self.family.undrawable("a value")
        return self.family.draw(noise, *self.args)

    def draw_or_fault(self, noise: Noise) -> Scalar:
        """A draw, or a fault if the parameters are invalid."""
        valid = where(self.valid(), 1.0, 0.0)
        pairs = zip(self.args, self.default().args, strict=True)
        harmless = self.with_args(tuple(select(valid, *pair) for pair in pairs))
        return select(valid, harmless.draw(noise), NAN)


def by_option(link: Scalar, function: Callable[[Scalar], Scalar]) -> Scalar:
    """Apply `function` to each distribution that a random index may fetch, and fetch its result."""
    if not isinstance(link, Node):
        return NAN
    options, index = link.args
    assert isinstance(options, Node)
    return pick(table(map(function, options.args)), index)


def log_prob(link: Scalar, x: Scalar) -> Scalar:
    """The log density anywhere: -Inf outside the support, and a fault for invalid parameters."""
    if not isinstance(link, Distribution):
        return by_option(link, partial(log_prob, x=x))
    valid = link.valid()
    if valid is False or (not isinstance(x, Node) and x != x):
        return NAN
    supported = link.supports(x)
    outside = where(is_nan(x), NAN, -INF) if not (isinstance(x, Node) and x.shape) else -INF
    inside = link.log_density(x) if supported is not False else -INF
    return where(valid, where(supported, inside, outside), NAN)


class LogProb(Node):
    """`(log-prob d x)` in a graph. It is written out when the graph becomes a density."""

    __slots__ = ()

    def with_args(self, args: tuple[Scalar, ...]) -> Scalar:
        return log_prob(*args)


LOG_PROB = Op("log-prob")
