"""The names that bindings give to the sites of vertex arrays.

`graph/bindings.py` decides whether a name is a site's by comparing each value of the variable with
each vertex. An array has neither, so the usual cases are recognised here, and the rest unrolled.
"""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from foppl.compiler.analysis.vertices import is_continuous
from foppl.compiler.frontend.axes.gathering import Computed
from foppl.compiler.frontend.axes.latents import finite_arrays_in
from foppl.compiler.frontend.axes.splits import Irregular, NeedsUnrolling
from foppl.compiler.frontend.builder import Builder
from foppl.compiler.graph.bindings import Binding, Index
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import result_nodes
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.values import Value, Vector, is_number
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import MAX_PARTS, Series, VertexArray
from foppl.compiler.ir.nodes import Scalar, walk
from foppl.grammar import core
from foppl.grammar.reader import as_symbol


class _ComputedVariable(NamedTuple):
    """A variable that each row computes from its latent, as in (+ loc (* scale (sample d)))."""

    latent: VertexArray
    value: Scalar
    sites: list[Site]

    def add_to(self, binding: Binding) -> None:
        """Adds a value for each row of the array, in place of that from its rehearsal."""
        latent, [variable] = self.latent, binding.variables
        [series] = Series.each_of([self.value], latent.rows, latent.scan)
        variable.values = [given for given in variable.values if given[0] < latent.index]
        variable.values += [(latent.index_at(i), None, series.at(i)) for i in range(latent.rows)]
        binding.sites += self.sites


class ArrayNames(Builder):
    def __init__(self) -> None:
        super().__init__()
        self.first_vertex = 0  # of the rows that are being evaluated at once
        self._row_bindings: set[Hashable] = set()  # those that lack the values of some rows
        self._named: dict[Hashable, Site] = {}  # by the binding that gave each its name
        self._latent_bindings: dict[Hashable, VertexArray] = {}
        self.computed_bindings: dict[Hashable, _ComputedVariable] = {}

    def arrays(self) -> list[VertexArray]:
        return [vertex for vertex in self.vertices if type(vertex) is VertexArray]

    def note_binding(
        self, form: core.Expression, names: list[str], values: Iterable[Value], first: int
    ) -> None:
        if self.indexes and not self.axis:
            return super().note_binding(form, names, values, first)
        values, sites = list(values), self.unclaimed[first:]
        latent = self._whole_latent(values[0]) if len(values) == 1 else None
        key = (self.context, form)
        if (named := self._named.get(key)) and named in self.sites.values():
            if not (latent and latent.site is named):  # in a later step of an inner loop
                raise Irregular
        elif latent and self._has_sites(key):
            self._latent_bindings[key] = latent  # in a `loop`, whose first rows were unrolled
        elif latent and sites == [latent.site] and key not in self._row_bindings:
            _name_after(latent.site, names[0])
            self._named[key] = latent.site
            del self.unclaimed[first:]
        elif not self.axis:
            super().note_binding(form, names, values, first)
        elif (sites or self._has_sites(key)) and (drawn := self._drawn_for(values)):
            self.computed_bindings[key] = _ComputedVariable(drawn, values[0], sites)  # type: ignore[arg-type]
            del self.unclaimed[first:]
        elif sites:
            raise Irregular
        else:
            self._row_bindings.add(key)

    def _whole_latent(self, value: Value) -> VertexArray | None:
        """An array of the site whose latents are just those of the value, at their own indexes.

        The value is that of one row or, outside an attempt, the vector of all.
        """
        at = self.indexes
        if not self.axis:
            if not (isinstance(value, Vector) and isinstance(items := value.items, Computed)):
                return None
            is_whole = len(value) == len(items) and len(items.values()) == 1 and not value.edits
            value, at = items.parts[0].value if is_whole else None, (0,)
        if not all(type(x) is VertexArray and x.index == index for index, x in _leaves(value, at)):
            return None
        arrays: list[Any] = [x for _, x in _leaves(value, at)]
        made = self.vertices[self.first_vertex if self.axis else 0 :]
        depth = len(self.indexes)
        own = [x for x in made if x.site is arrays[0].site and x.index[:depth] == self.indexes]
        return arrays[0] if own == arrays else None

    def _has_sites(self, key: Hashable) -> bool:
        return key in self.bindings and bool(self.bindings[key].sites)

    def _drawn_for(self, values: list[Value]) -> VertexArray | None:
        """The attempt's continuous latent, if the values are one number that uses it."""
        nodes = walk(values) if len(values) == 1 and is_number(values[0]) else []  # type: ignore[arg-type]
        drawn: list[Any] = [x for x in self.vertices[self.first_vertex :] if x in nodes]
        is_plain = all(is_continuous(x) and not (x.mask or x.index[1:]) for x in drawn)
        is_plain &= not (self.indexes[1:] or self.guard or finite_arrays_in(nodes))
        return drawn[0] if drawn and is_plain else None

    def settle_bindings(self) -> None:
        """Adds the arrays' rows to the bindings, before those give the sites their names."""
        arrays = self.arrays()
        for key, latent in self._latent_bindings.items():
            if latent in arrays:
                binding = self.bindings.pop(key)
                if not _holds_first_rows(binding, latent):
                    raise NeedsUnrolling
                _name_after(latent.site, binding.variables[0].name)
        for key, computed in self.computed_bindings.items():
            if computed.latent in arrays:
                computed.add_to(self.bindings[key])
        sites = {array.site for array in arrays if array.mask or not is_continuous(array)}
        for key, binding in self.bindings.items():
            if binding.sites and (key in self._row_bindings or sites.intersection(binding.sites)):
                raise NeedsUnrolling  # to tell whether the binding's name is that of its site

    def check_result_names(self, graph: Graph) -> None:
        if drawn := {computed.latent for computed in self.computed_bindings.values()}:
            returned = (x for x in walk(result_nodes(graph.value)) if isinstance(x, Vertex))
            if any(x.row_of and x.row_of[0] in drawn for x in returned):
                raise NeedsUnrolling  # to tell whether a row of the result has the variable's name


def _holds_first_rows(binding: Binding, latent: VertexArray) -> bool:
    """Whether it is the latent itself in the rows of a `loop` that were unrolled."""
    [variable] = binding.variables
    leaves = (leaf for index, _, value in variable.values for leaf in _leaves(value, index))
    is_own = all(type(x) is Vertex and (x.site, x.index) == (latent.site, at) for at, x in leaves)
    return is_own and binding.sites == [latent.site]


def _name_after(site: Site, variable: str) -> None:
    site.name, site.claim = as_symbol(variable), 0


def _leaves(value: Value, at: Index) -> Iterator[tuple[Index, Value]]:
    if isinstance(value, Vector) and 0 < len(value) <= MAX_PARTS:
        for position, item in enumerate(value):
            yield from _leaves(item, (*at, position))
    else:
        yield at, value
