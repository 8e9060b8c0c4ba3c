"""What a binding's name stands for: a site, if it is that site's draws, and else rows of its own.

In `x (+ 100 (sample d))` the name `x` is the sum, and the vertex is `x.sample`.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import attrgetter
from typing import NamedTuple

from foppl.compiler.graph.cells import Nil
from foppl.compiler.graph.labels import Axes, variable_labels
from foppl.compiler.graph.results import Row, latent_place, named_rows, where_present
from foppl.compiler.graph.sites import Context, Site, make_names_distinct
from foppl.compiler.graph.values import Choice, Map, Value, Vector, is_number
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray, with_rows
from foppl.compiler.ir.arrays import flattened, select
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.ir.operations import NAN
from foppl.grammar import core
from foppl.grammar.reader import as_symbol

# A predictor such as (+ (sample a) (* (sample b) x)) has a number for each row of data, and its
# draws would dwarf those of the latents.
MAX_ROWS = 1000
MAX_ROWS_A_DRAW = 2

Index = tuple[int, ...]


class Named(NamedTuple):
    """One evaluation of a `def` or of a binding of a `let`."""

    name: str
    form: core.Expression
    context: Context
    indexes: Index
    value: Value
    images: Mapping[Node, Scalar] | None = None  # of its nodes, in a copy of its graph


@dataclass(slots=True, eq=False)
class BoundVariable:
    """A name that a binding gives, with its loop indexes, guard and value each time."""

    name: str
    values: list[tuple[Index, Node | None, Value]] = field(default_factory=list)
    claim: int = 0


@dataclass(slots=True, eq=False)
class Binding:
    """A name or a pattern, reached through one chain of calls, and the sites named after it."""

    variables: list[BoundVariable]
    sites: list[Site] = field(default_factory=list)


def settle_names(
    bindings: Sequence[Binding], sites: Sequence[Site], vertices: Sequence[Vertex]
) -> tuple[list[Row], dict[str, Axes]]:
    """Give each site its name. Gives the rows of the computed variables, and their labels."""
    members: dict[Site, list[Vertex]] = {site: [] for b in bindings for site in b.sites}
    for vertex in vertices if members else ():
        if vertex.site in members:
            members[vertex.site].append(vertex)
    computed: dict[Binding, list[BoundVariable]] = {}
    inner: dict[Site, BoundVariable | Site | None] = {}
    for binding in bindings:
        owners = {v.name: _site_of(v, binding, members) or v for v in binding.variables}
        for site in binding.sites:
            if site not in owners.values():
                inner[site] = owners.get(site.name)
        for name, owner in owners.items():
            owner.name = as_symbol(name)
            if isinstance(owner, BoundVariable):
                computed.setdefault(binding, []).append(owner)
            elif not owner.observes:
                owner.claim = 0
    after = {binding.sites[0]: variables for binding, variables in computed.items()}
    named = [x for site in sites for x in (site, *after.get(site, ())) if x not in inner]
    make_names_distinct(named)
    for site, named_after in inner.items():
        form = "observe" if site.observes else members[site][0].kind
        site.name, site.claim = f"{(named_after or site).name}.{form}", 4
    make_names_distinct([*named, *inner])
    rows: list[Row] = []
    labels: dict[str, Axes] = {}
    for binding, variables in computed.items():
        own = [vertex for site in binding.sites for vertex in members[site]]
        for variable in variables:
            rows += (found := _rows(variable, own))
            labels |= variable_labels(found, binding.sites[0], len(variable.values[0][0]))
    return rows, labels


def _site_of(
    variable: BoundVariable, binding: Binding, members: dict[Site, list[Vertex]]
) -> Site | None:
    """The site whose values are the variable's, each at the same index."""
    return next((site for site in binding.sites if _is_site(variable, members[site])), None)


def _is_site(variable: BoundVariable, vertices: list[Vertex]) -> bool:
    if vertices[0].kind == "factor":
        return vertices[0].site.name == variable.name and not any(_numbers(variable))
    if _holds_just(variable, vertices):
        return True
    site, numbers = vertices[0].site, _numbers(variable)
    if vertices[1:] and any(type(v) is VertexArray and v.kind == "sample" for v in vertices):
        vertices = sorted(with_rows(vertices), key=attrgetter("index"))
    for vertex in vertices:
        observed = [] if vertex.value is None else flattened(vertex.value, vertex.value_shape)
        for position, index in enumerate(vertex.row_indexes()):
            at, x = next(numbers, (None, NAN))
            is_observed = observed and observed[position] == x
            if at != index or not (x is vertex or is_observed or latent_place(x) == (site, index)):
                return False
    return not any(numbers)


def _holds_just(variable: BoundVariable, vertices: list[Vertex]) -> bool:
    """A short cut for nearly every site: its vertices are the values, or their elements."""
    held: list[Value] = []
    for index, _, value in variable.values:
        if type(value) is Vector and len(value):
            held += value.to_list()
            index = (*index, len(value) - 1)
        else:
            held.append(value)
        if type(last := held[-1]) is not Vertex or last.index != index:
            return False
    return held == vertices


def _numbers(variable: BoundVariable) -> Iterator[tuple[Index | None, Scalar]]:
    """Its numbers with their indexes. Anything else but nil is given with None for an index."""
    pending: list[Iterator[tuple[Index, Value]]] = [((at, x) for at, _, x in variable.values)]
    while pending:
        for index, value in pending[-1]:
            if type(value) is not Vertex:
                value = where_present(value)
            if isinstance(value, Vector):
                pending.append(_elements(value, index))
                break
            if not isinstance(value, Nil):
                yield (index, value) if is_number(value) else (None, NAN)
        else:
            pending.pop()


def _elements(vector: Vector, index: Index) -> Iterator[tuple[Index, Value]]:
    return (((*index, position), vector[position]) for position in range(len(vector)))


def _leaves(value: Value) -> Iterator[Value]:
    pending: list[Iterator[Value]] = [iter([value])]
    while pending:
        for item in pending[-1]:
            if isinstance(item, Map | Choice):
                item = item.value_vector() if isinstance(item, Map) else item.cases
            if isinstance(item, Vector) and len(item):
                pending.append(map(item.__getitem__, range(len(item))))
                break
            yield item
        else:
            pending.pop()


def _rows(variable: BoundVariable, draws: list[Vertex]) -> list[Row]:
    """The rows that are reported for a computed variable: none if it is constant or too large."""
    most = max(MAX_ROWS, MAX_ROWS_A_DRAW * sum(len(vertex.row_indexes()) for vertex in draws))
    leaves = chain.from_iterable(_leaves(value) for _, _, value in variable.values)
    if any(True for _ in islice(leaves, most, None)):
        return []
    found = [
        (guard, row)
        for index, guard, value in variable.values
        for row in named_rows(value, variable.name, index)
    ]
    if not any(isinstance(row.value, Node) for _, row in found):
        return []
    return [
        row._replace(value=select(guard, row.value, NAN)) if guard else row for guard, row in found
    ]
