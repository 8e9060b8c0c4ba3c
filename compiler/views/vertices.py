"""A vertex as a user sees it."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.family import log_prob
from foppl.compiler.graph.graph import ReadOnly
from foppl.compiler.graph.vertex import Kind, Vertex
from foppl.compiler.ir.arrays import COMPONENTS, Array
from foppl.compiler.ir.nodes import walk
from foppl.compiler.ir.ranges import range_of
from foppl.compiler.views.distributions import DistributionView, parameter_names, score
from foppl.compiler.views.evaluation import ScalarEvaluator, folded_calls, in_stable_form, reader
from foppl.compiler.views.expressions import ExpressionView, Immutable
from foppl.compiler.views.states import State
from foppl.grammar.errors import OptionError


def no_distribution(name: str, kind: str) -> OptionError:
    problem = "is a `factor`" if kind == "factor" else "has a fault in place of its family"
    return OptionError(f"`{name}` {problem}, so it has no distribution", hint="use its `log_prob`")


class VertexView(Immutable):
    """One `sample`, `observe` or `factor`: what `graph.vertices[name]` gives.

    A state maps the names of vertices to values, or those of sites to arrays. It needs only the
    vertices that are read. An observed vertex that it lacks has its observed value.
    """

    def __init__(self, vertex: Vertex) -> None:
        vars(self)["_vertex"] = vertex

    _vertex: Vertex

    @property
    def name(self) -> str:
        """Such as `"mu"` or `"z[3]"`."""
        return self._vertex.name

    @property
    def kind(self) -> Kind:
        """`"sample"`, `"observe"` or `"factor"`. A missing cell of the data is a `"sample"`."""
        return self._vertex.kind

    @property
    def site(self) -> str:
        """The name of its site: `"z"` for `z[3]`."""
        return self._vertex.site.name

    @property
    def index(self) -> tuple[int, ...]:
        """Its place in its site: `(3,)` for `z[3]`."""
        return self._vertex.index

    @property
    def family(self) -> str | None:
        """Such as `"normal"` or `"truncated normal"`. None for a factor or a random family."""
        link = self._vertex.link
        return link.family.name if isinstance(link, Distribution) else None

    @cached_property
    def parameters(self) -> Mapping[str, ExpressionView]:
        """An expression for each parameter of the `family`, by its name in the manual."""
        link = self._vertex.link
        if not isinstance(link, Distribution):
            return ReadOnly()
        views = map(ExpressionView, link.args)
        return ReadOnly(zip(parameter_names(link.family), views, strict=True))

    @cached_property
    def link(self) -> ExpressionView:
        """Its whole distribution, or a factor's log weight."""
        return ExpressionView(self._vertex.link)

    @cached_property
    def guard(self) -> ExpressionView | None:
        """The test under which a run reaches it, or None if every run does."""
        return ExpressionView(self._vertex.guard) if self._vertex.guard else None

    @cached_property
    def value(self) -> ExpressionView | None:
        """What an `observe` observes, and else None."""
        return None if self._vertex.value is None else ExpressionView(self._vertex.value)

    def log_prob(self, state: State) -> float:
        """Its term of the log joint. The terms of all vertices add up to `foppl.log_prob`.

        While its guard is false, an `observe` or a `factor` gives 0. A latent then gives 0 if the
        state has no value for it, or NaN; and else the log density of that value, as in the book.
        """
        return self._log_prob(state)

    def distribution(self, state: State) -> DistributionView:
        """Its distribution given its parents' values.

        While its guard is false, a latent with invalid parameters has valid ones in their place.
        """
        [link] = self._link(state)
        if not isinstance(link, Distribution) or self.kind == "factor":
            raise no_distribution(self.name, self.kind)
        if self._vertex.guard and self.kind == "sample":
            link = self._stand_in(link, state)
        return DistributionView(link)

    @cached_property
    def _link(self) -> ScalarEvaluator:
        return ScalarEvaluator(self._vertex.link)

    @cached_property
    def _guard(self) -> ScalarEvaluator:
        return ScalarEvaluator(self._vertex.guard or True)

    def _stand_in(self, link: Distribution, state: State) -> Distribution:
        is_kept = link.has_plain_parameters() or folded_calls(link.valid()) or self._guard(state)[0]
        return link if is_kept else link.default()

    def _in_stable_form(self, state: State) -> float:
        """Plain arithmetic rounds a probability such as a difference of two sigmoids to zero."""
        [term] = self._stable_term(state)
        return float(term) if term == term else -math.inf

    @cached_property
    def _stable_term(self) -> ScalarEvaluator:
        vertex, shape = self._vertex, self._vertex.value_shape
        link = in_stable_form(vertex.link, walk([vertex.link], lambda node: bool(node.args)))
        return ScalarEvaluator(
            log_prob(link, Array(COMPONENTS, (vertex,), shape) if shape else vertex)
        )

    @cached_property
    def _log_prob(self) -> Callable[[State], float]:
        vertex, link, own = self._vertex, self._link, reader(self._vertex)

        def term(state: State) -> float:
            if vertex.kind != "factor":
                found = score(link(state)[0], own(state))
                return found if found > -math.inf else self._in_stable_form(state)
            [log_weight] = link(state)
            return float(log_weight) if log_weight == log_weight else -math.inf

        if not vertex.guard:
            return term
        guard, may_fault = self._guard, range_of(vertex.guard).doubtful

        def of_evidence(state: State) -> float:
            [holds] = guard(state)
            return -math.inf if holds != holds else term(state) if holds else 0.0

        def of_latent(state: State) -> float:
            x: Any = own(state)
            if x == x and not (may_fault and math.isnan(guard(state)[0])):
                return score(self._stand_in(link(state)[0], state), x)
            if guard(state)[0] == 1:
                hint = "draw a value for each latent, also for those that a run skips"
                raise OptionError(f"this state reaches `{self.name}`, but has no value", hint=hint)
            return -math.inf if guard(state)[0] else 0.0

        return of_latent if vertex.kind == "sample" else of_evidence

    def __reduce__(self) -> tuple[Any, ...]:
        return VertexView, (self._vertex,)

    def __repr__(self) -> str:
        return repr(self._vertex)
