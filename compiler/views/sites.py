"""All the vertices of one form as a user sees them: on arrays."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.family import log_prob
from foppl.compiler.graph.graph import Graph, ReadOnly
from foppl.compiler.graph.sites import indexed
from foppl.compiler.graph.vertex import Kind, Vertex, by_site
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.arrays import select, table
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import DATA, Scalar, is_nan, where
from foppl.compiler.views.distributions import (
    DistributionView,
    OfSite,
    parameter_names,
)
from foppl.compiler.views.expressions import ExpressionView, Immutable, of_site
from foppl.compiler.views.on_arrays import runs_on_arrays, stable_by_row
from foppl.compiler.views.parts import SiteLayout, as_parts
from foppl.compiler.views.states import State
from foppl.compiler.views.vertices import VertexView, no_distribution
from foppl.grammar.limits import room_to_work


def _usable_link(array: Vertex) -> Distribution:
    """Its link, with valid parameters in place of invalid ones where a latent's guard is false."""
    link: Any = stable_by_row(array.link)
    if not (array.guard and array.kind == "sample"):
        return link  # type: ignore[no-any-return]
    is_kept = where(link.valid(), 1.0, array.guard)
    pairs = zip(link.args, link.default().args, strict=True)
    return link.with_args(tuple(select(is_kept, *pair) for pair in pairs))  # type: ignore[no-any-return]


def _term(array: Vertex) -> Scalar:
    """As `VertexView.log_prob`."""
    guard = array.guard or True
    if array.kind == "factor":
        return select(guard, array.link, 0.0)
    if array.value is not None:
        x = where(is_nan(array), array.value, array)
        return select(guard, log_prob(_usable_link(array), x), 0.0)
    term = log_prob(_usable_link(array), array)
    return select(guard, term, where(is_nan(array), 0.0, term))


def _runs(array: VertexArray) -> bool:
    return runs_on_arrays([_term(array), *array.scan.updates])


def _as_columns(values: np.ndarray) -> Scalar:
    """A column, or a table of columns, from an array whose first axis is the rows."""
    if values.ndim == 1:
        return Column(DATA, values)
    return table(map(_as_columns, np.moveaxis(values, 1, 0)))


class SiteView(Immutable):
    """All the vertices of one form, such as `z[0]`, `z[1]`, …: what `graph.sites[name]` gives.

    It has the attributes of a vertex, and works on arrays in its `shape`. An expression that all
    rows share evaluates to one value.
    """

    def __init__(self, name: str, graph: Graph, vertices: list[Vertex]) -> None:
        self._name, self._graph, self._vertices = name, graph, vertices

    @cached_property
    def _layout(self) -> SiteLayout:
        graph, vertices = self._graph, self._vertices
        with room_to_work():
            if not all(_runs(v) for v in vertices if isinstance(v, VertexArray)):
                vertices = [v for v in graph.symbolic.nodes if v.site.name == self._name]
            arrays = (v for v in graph.rolled.latents if isinstance(v, VertexArray))
            chains = {array.previous: array for array in arrays if array.previous}
            return SiteLayout(list(as_parts(vertices, _runs)), chains)  # type: ignore[arg-type]

    @property
    def name(self) -> str:
        """Such as `"z"`."""
        return self._name

    @property
    def kind(self) -> Kind:
        """`"sample"`, `"observe"` or `"factor"`. An `"observe"` may have missing cells."""
        kinds = {vertex.kind for vertex in self._vertices}
        return "observe" if "observe" in kinds else "sample" if "sample" in kinds else "factor"

    @property
    def shape(self) -> tuple[int, ...]:
        """An axis for each loop around the form. Where it has no vertex, values are NaN."""
        return self._layout.shape

    @property
    def names(self) -> list[str]:
        """Those of its vertices."""
        indexes = {tuple(i) for rows in self._layout.indexes.values() for i in rows.tolist()}
        return [indexed(self._name, index) for index in sorted(indexes)]

    @property
    def family(self) -> str | None:
        """That of all its vertices, or None if they have no one family."""
        families = {VertexView(part).family for part in self._layout.parts}
        return families.pop() if len(families) == 1 else None

    def _expression(self, piece_of: Callable[[Any], Scalar | None]) -> ExpressionView:
        pieces = {p: x for p in self._layout.parts if (x := piece_of(p)) is not None}
        return of_site(pieces, self._layout)

    @cached_property
    def parameters(self) -> Mapping[str, ExpressionView]:
        """An expression for each parameter of the `family`."""
        names = parameter_names(self._layout.parts[0].distribution.family) if self.family else []

        def parameter(position: int) -> ExpressionView:
            return self._expression(lambda part: part.link.args[position])

        return ReadOnly({name: parameter(position) for position, name in enumerate(names)})

    @cached_property
    def link(self) -> ExpressionView:
        """Its whole distribution, or a factor's log weight."""
        return self._expression(lambda part: part.link)

    @cached_property
    def guard(self) -> ExpressionView | None:
        """The test under which a run reaches each row, or None if every run reaches all."""
        is_guarded = any(part.guard for part in self._layout.parts)
        return self._expression(lambda part: part.guard or True) if is_guarded else None

    @cached_property
    def value(self) -> ExpressionView | None:
        """What an `observe` observes, with NaN for the missing cells; and else None."""
        return self._expression(lambda part: part.value) if self.kind == "observe" else None

    def log_prob(self, state: State) -> Any:
        """The term of each vertex, and 0 where there is none."""
        terms = {part: term(state) for part, term in self._terms.items()}
        return self._layout.summed(terms)

    @cached_property
    def _terms(self) -> dict[Vertex, Callable[[State], Any]]:
        return {
            part: self._layout.evaluator(part, _term(part))
            if isinstance(part, VertexArray)
            else VertexView(part).log_prob
            for part in self._layout.parts
        }

    def distribution(self, state: State) -> DistributionView:
        """The distribution of each vertex given its parents' values in the state.

        So if a row is a parent of the next, `sample` draws the next from the state's value.
        """
        if any(part.kind == "factor" for part in self._layout.parts):
            raise no_distribution(self._name, "factor")
        self._layout.check_one_rank(self._layout.parts)
        links = {part: link(state) for part, link in self._links.items()}
        return OfSite(links, self._layout) if self.shape else DistributionView(*links.values())

    @cached_property
    def _links(self) -> dict[Vertex, Callable[[State], Distribution]]:
        return {part: self._link_of(part) for part in self._layout.parts}

    def _link_of(self, part: Vertex) -> Callable[[State], Distribution]:
        if not isinstance(part, VertexArray):
            view = VertexView(part)
            return lambda state: view.distribution(state)._link
        link = _usable_link(part)
        parameters = [self._layout.evaluator(part, arg) for arg in link.args]
        return lambda state: link.with_args(tuple(_as_columns(f(state)) for f in parameters))

    def __repr__(self) -> str:
        return f"<{self.kind} site {self._name}, of shape {self.shape}>"


def sites_of(graph: Graph) -> Iterator[tuple[str, SiteView]]:
    for site, vertices in by_site(graph.compact.nodes).items():
        yield site.name, SiteView(site.name, graph, vertices)
