"""The distribution of a vertex or of a site, with its parameters at one state."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from foppl.compiler.distributions import Distribution, Family
from foppl.compiler.distributions.family import log_prob
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.graph.graph import ReadOnly
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import DATA, Node, Scalar
from foppl.compiler.ir.operations import NAN
from foppl.compiler.ir.ranges import HUGE, TINY
from foppl.compiler.views.evaluation import folded_calls
from foppl.compiler.views.expressions import Immutable
from foppl.compiler.views.on_arrays import RowEvaluator
from foppl.compiler.views.parts import SiteLayout
from foppl.compiler.views.states import as_constant, as_python
from foppl.grammar.errors import OptionError

_AS_IN_THE_MANUAL = {"lower end": "lo", "upper end": "hi"}


def parameter_names(family: Family) -> list[str]:
    names = [_AS_IN_THE_MANUAL.get(name, name) for name in family.parameters]
    return names if len(set(names)) == len(names) else list(family.parameters)


def score(link: Scalar, x: Scalar) -> float:
    """The log density of constants. A fault has probability zero."""
    value: Any = link.quick_log_density(x) if type(link) is Distribution else None
    if value is None:
        value = folded_calls(log_prob(link, x))
    return value if value == value else -math.inf


@dataclass(frozen=True)
class Support:
    """Where a distribution's values lie. If it `is_finite`, it has a length and can be iterated."""

    lower: Any
    """The least value, or -Inf; of a vector, that of each number. A site has an array."""
    upper: Any
    """The greatest value, or Inf."""
    is_discrete: bool
    """Whether the values are whole numbers, or false and true."""
    shape: tuple[int, ...]
    """Of one value: `()` for a number."""
    _is_boolean: bool = False

    @property
    def is_finite(self) -> bool:
        """Whether the values can be listed. For a site the list covers all its rows."""
        ends = (np.nanmin(self.lower), np.nanmax(self.upper))
        return self.is_discrete and not self.shape and all(map(math.isfinite, ends))

    def _values(self) -> range:
        if not self.is_finite:
            raise TypeError("only the values of a support that `is_finite` can be listed")
        return range(int(np.nanmin(self.lower)), int(np.nanmax(self.upper)) + 1)

    def __iter__(self) -> Iterator[int]:
        return map(bool if self._is_boolean else int, self._values())

    def __len__(self) -> int:
        return len(self._values())

    def __bool__(self) -> bool:
        return True

    def __contains__(self, x: Any) -> bool:
        is_between = np.all((self.lower <= np.asarray(x)) & (np.asarray(x) <= self.upper))
        return bool(is_between and (not self.is_discrete or np.all(np.floor(x + 0.0) == x)))

    def __repr__(self) -> str:
        return f"Support({self.lower}, {self.upper}, is_discrete={self.is_discrete})"


def _support(link: Distribution, lower: Any, upper: Any) -> Support:
    """The compiler writes an open end as the double next to it."""
    lower = np.where(lower <= -HUGE, -math.inf, np.where(lower == TINY, 0.0, lower))
    ends = (lower, np.where(upper >= HUGE, math.inf, upper))
    lower, upper = (end if end.ndim else float(end) for end in ends)
    return Support(lower, upper, link.family.discrete, link.value_shape, link.family.boolean)


def checked_generator(rng: Any) -> np.random.Generator:
    if not isinstance(rng, np.random.Generator):
        message = f"`rng` must be a NumPy generator, but is of type {type(rng).__name__}"
        raise OptionError(message, hint="make one with numpy.random.default_rng(seed)")
    return rng


class DistributionView(Immutable):
    """What `distribution(state)` gives. That of a site takes and gives arrays, row by row."""

    def __init__(self, link: Distribution) -> None:
        vars(self)["_link"] = link

    _link: Distribution

    @property
    def family(self) -> str:
        """Its name in FOPPL."""
        return self._link.family.name

    @property
    def parameters(self) -> Mapping[str, Any]:
        """Their values, by their names in the manual."""
        values = map(as_python, self._link.args)
        return ReadOnly(zip(parameter_names(self._link.family), values, strict=True))

    @property
    def support(self) -> Support:
        """Where its values lie."""
        return _support(self._link, *self._link.family.bounds(*self._link.args))

    def log_prob(self, x: Any) -> Any:
        """The log density or mass of a value, or of each of an array of values.

        It is -Inf outside the support, and for invalid parameters.
        """
        shape = self._link.value_shape
        if not isinstance(x, float | int) and np.ndim(x) > len(shape):
            return np.array(list(map(self.log_prob, x)))
        return score(self._link, as_constant(x, shape, "x"))

    def sample(self, rng: np.random.Generator) -> Any:
        """A draw: a bool, an int, a float or an array. It is NaN for invalid parameters."""
        link = self._link
        if not (link.has_plain_parameters() or folded_calls(link.valid())):
            return np.full(link.value_shape, NAN) if link.value_shape else NAN
        x = folded_calls(link.draw(Noise(checked_generator(rng))))
        if isinstance(x, Node) or not (link.family.discrete and math.isfinite(x)):
            return as_python(x)
        return bool(x) if link.family.boolean else int(x)

    def __repr__(self) -> str:
        return f"<{self.family} {dict(self.parameters)}>"


class OfSite(DistributionView):
    """The distributions of all rows of a site. Those of an array have columns for parameters."""

    def __init__(self, links: Mapping[Vertex, Distribution], layout: SiteLayout) -> None:
        super().__init__(next(iter(links.values())))
        self._links, self._layout = links, layout

    def _evaluated(self, pieces: Mapping[Vertex, Scalar]) -> dict[Vertex, Any]:
        return {part: self._layout.evaluator(part, x)({}) for part, x in pieces.items()}

    def _values(self, pieces: Mapping[Vertex, Scalar]) -> Any:
        return self._layout.assembled(self._evaluated(pieces))

    @property
    def parameters(self) -> Mapping[str, Any]:
        found: dict[str, dict[Vertex, Scalar]] = {}
        for part, link in self._links.items():
            for name, x in zip(parameter_names(link.family), link.args, strict=True):
                found.setdefault(name, {})[part] = x
        return ReadOnly({name: self._values(pieces) for name, pieces in found.items()})

    @property
    def support(self) -> Support:
        bounds = {part: link.family.bounds(*link.args) for part, link in self._links.items()}
        ends = (self._values({part: x[end] for part, x in bounds.items()}) for end in (0, 1))
        return _support(self._link, *ends)

    def log_prob(self, x: Any) -> Any:
        shape = (*self._layout.shape, *self._link.value_shape)
        try:
            whole = np.broadcast_to(np.asarray(x, float), shape)
        except (TypeError, ValueError):
            raise OptionError(f"`x` must be numbers in the shape {shape}") from None
        terms: dict[Vertex, Scalar] = {}
        for part, link in self._links.items():
            own = self._layout.rows_of(part, whole)
            if isinstance(part, VertexArray):
                terms[part] = log_prob(link, Column(DATA, own))
            else:
                terms[part] = DistributionView(link).log_prob(own)
        return self._layout.summed(self._evaluated(terms))

    def sample(self, rng: np.random.Generator) -> Any:
        draws = {
            part: RowEvaluator(link.draw_or_fault(Noise()), part, {})({}, checked_generator(rng))
            if isinstance(part, VertexArray)
            else DistributionView(link).sample(rng)
            for part, link in self._links.items()
        }
        whole, family = self._layout.assembled(draws), self._link.family
        if not (family.discrete and (abs(whole) < 2**63).all()):
            return whole
        return whole.astype(bool if family.boolean else int)
