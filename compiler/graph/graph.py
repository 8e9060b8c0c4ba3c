"""The graphical model G = (V, A, P, Y) and its result E."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Set
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, NoReturn, Protocol, TypeVar

from foppl.compiler.graph.arcs import Dependencies
from foppl.compiler.graph.bindings import Named
from foppl.compiler.graph.labels import Axes, result_labels, site_labels
from foppl.compiler.graph.order import evaluation_order
from foppl.compiler.graph.results import Returned, Row, result_nodes, result_rows
from foppl.compiler.graph.separation import are_separated
from foppl.compiler.graph.sites import indexed, split_name
from foppl.compiler.graph.values import Value
from foppl.compiler.graph.vertex import Vertex, by_site
from foppl.compiler.graph.vertex_arrays import Read, VertexArray, count_of_vertices
from foppl.compiler.ir.arrays import is_constant
from foppl.compiler.ir.nodes import Node, walk
from foppl.grammar.errors import FopplError, OptionError, Span, counted, did_you_mean
from foppl.grammar.limits import room_to_work

if TYPE_CHECKING:
    from foppl.compiler.export.notation import Notation
    from foppl.compiler.views.sites import SiteView
    from foppl.compiler.views.vertices import VertexView

_Item = TypeVar("_Item")
_IMMUTABLE = "a graph cannot be changed; `condition`, `do` and `with_data` each give a new one"
_READ_ONLY = frozenset(["vertices", "sites", "arcs", "links", "observed", "definitions"])


class ModelCall(Protocol):
    @property
    def data(self) -> Mapping[str, Value]:
        """Its arguments."""

    def unread(self, graph: Graph) -> list[str]:
        """The paths of the columns in them that its graph does not need."""


class Arcs(Set[tuple[str, str]]):
    """The (parent, child) pairs of names, children in evaluation order."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return ((parent.name, child.name) for parent, child in self._graph.symbolic.dependencies)

    @cached_property
    def _count(self) -> int:
        return sum(len(parents) for _, parents in self._graph.symbolic.dependencies.all_parents())

    def __len__(self) -> int:
        return self._count

    def __contains__(self, arc: object) -> bool:
        match arc:
            case (str(parent), str(child)) if child in self._graph._by_name:
                return parent in self._graph.parents(child)
        return False

    def __repr__(self) -> str:
        return repr(list(self)) if len(self) <= 100 else f"<{len(self):,} arcs>"

    @classmethod
    def _from_iterable(cls, arcs: Any) -> set[Any]:
        return set(arcs)


class ReadOnly(dict[str, _Item]):
    """Unlike a `MappingProxyType`, it can be written as JSON and pickled."""

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise TypeError(_IMMUTABLE)

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __missing__(self, name: object) -> NoReturn:
        raise KeyError(f"there is no `{name}`; {_names_hint(str(name), self)}")

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _names_hint(name: str, known: Collection[str]) -> str:
    """For a name that is not known: its rows, or else the nearest name, or else the first few."""
    parts = [other for other in known if other.startswith((f"{name}[", f"{name}."))]
    shown = parts or known
    listed = ", ".join(islice(shown, 5)) + ", …" * (len(shown) > 5)
    if parts:
        return f"it is made of {listed}"
    return did_you_mean(name, known) or f"the names are {listed or 'none'}"


class Graph:
    """A compiled model: the book's G = (V, A, P, Y), and its result E. It cannot be changed."""

    def __init__(
        self, nodes: list[Vertex], value: Value, result_span: Span, warnings: list[str]
    ) -> None:
        self.nodes = nodes
        self.value = value
        self.result_span = result_span
        self.warnings = warnings
        self.variables: list[Row] = []  # of the bindings that are computed from draws in them
        self.variable_labels: dict[str, Axes] = {}
        self.returned: Returned = None
        self.named: list[Named] = []  # outside loops, for the names in a drawing
        self.is_as_written = False  # whether its source and its data give just this graph
        self.data: Mapping[str, Value] = {}  # for running the source again
        self.inputs: list[str] = []  # the files that it came from, which no output may replace
        self.compile_seconds = 0.0
        self.call: ModelCall | None = None  # of the Python model that made it
        self.recompile: Callable[[Any], Graph] | None = None  # with other data
        self.find_symbolic: Callable[[Graph], Graph] | None = None  # unless it is that already
        # Of a symbolic graph: the observed vertices whose values are built in, as a size is.
        self.structural: Set[str] = frozenset()

    def __setattr__(self, name: str, value: object) -> None:
        if name in _READ_ONLY:
            raise AttributeError(_IMMUTABLE)
        super().__setattr__(name, value)

    @cached_property
    def vertices(self) -> Mapping[str, VertexView]:
        """V: each vertex by its name, in evaluation order, so that parents come first."""
        from foppl.compiler.views.vertices import VertexView

        return ReadOnly({vertex.name: VertexView(vertex) for vertex in self.symbolic.nodes})

    @cached_property
    def sites(self) -> Mapping[str, SiteView]:
        """Each `sample`, `observe` and `factor` form by its name, with all its rows as arrays.

        Unlike `vertices`, it does not unroll a large graph.
        """
        from foppl.compiler.views.sites import sites_of

        return ReadOnly(sites_of(self))

    @cached_property
    def arcs(self) -> Set[tuple[str, str]]:
        """A: the `(parent, child)` pairs of names."""
        return Arcs(self)

    @cached_property
    def links(self) -> Mapping[str, str]:
        """P: each vertex's distribution, or a factor's log weight, as FOPPL text."""
        return ReadOnly({v.name: self.notation.text(v.link) for v in self.symbolic.nodes})

    @cached_property
    def observed(self) -> Mapping[str, Any]:
        """Y: numbers, lists of numbers, and FOPPL text where the value is random."""
        observed = {}
        for vertex in (vertex for vertex in self.nodes if vertex.value is not None):
            x: Any = vertex.value
            x = x if is_constant(x) else self.symbolic.vertex(vertex.name).value
            observed[vertex.name] = self.notation.plain(x)
        return ReadOnly(observed)

    @property
    def result(self) -> str:
        """E, as FOPPL text."""
        return self.notation.result

    @cached_property
    def definitions(self) -> Mapping[str, str]:
        """The shared subexpressions that `links`, `observed` and `result` mention."""
        return ReadOnly(self.notation.definitions)

    @property
    def latent(self) -> list[str]:
        """The names of the `sample` vertices, in evaluation order."""
        latents = self.rolled.latents
        names = (
            v.row_names() if type(v) is VertexArray else [v.name] * (v.size or 1) for v in latents
        )
        by_number = list(chain.from_iterable(names))
        return list(dict.fromkeys(map(by_number.__getitem__, evaluation_order(latents).tolist())))

    @cached_property
    def labels(self) -> dict[str, Axes]:
        """Of each site or result that a category indexes: for each axis, its levels or None."""
        sites = {vertex.site.name for vertex in self.nodes}
        of_result = {name: axes for name, axes in self.result_labels.items() if name not in sites}
        return self.site_labels | of_result

    def result_at(self, state: Mapping[str, Any]) -> dict[str, float]:
        """The numbers of the result at a state, under the names that a summary gives them."""
        names, evaluate = self._result_evaluator
        return dict(zip(names, map(float, evaluate(state)), strict=True))

    @cached_property
    def _result_evaluator(self) -> tuple[list[str], Callable[[Any], Any]]:
        from foppl.compiler.views.evaluation import ScalarEvaluator

        rows = self.compact.rows
        return [row.name for row in rows], ScalarEvaluator(*(row.value for row in rows))

    def parents(self, name: str) -> list[str]:
        """The vertices that a vertex's expressions mention, observed ones included."""
        graph = self.symbolic
        return [vertex.name for vertex in graph.dependencies.parents(graph.vertex(name))]

    def children(self, name: str) -> list[str]:
        """The vertices that have this one as a parent."""
        graph = self.symbolic
        return [vertex.name for vertex in graph.dependencies.children(graph.vertex(name))]

    def markov_blanket(self, name: str) -> list[str]:
        """The vertex's parents, its children and their other parents."""
        vertex = self.symbolic.vertex(name)
        children = self.symbolic.dependencies.children(vertex)
        links = [part for member in (vertex, *children) for part in member.dependencies()]
        members = walk([*children, *links])
        return [node.name for node in members if isinstance(node, Vertex) and node is not vertex]

    def d_separated(
        self, a: str | Iterable[str], b: str | Iterable[str], given: str | Iterable[str] = ()
    ) -> bool:
        """Whether the arcs show `a` and `b` to be independent once `given` is known.

        Each is a vertex, a site, a computed variable, or several. An observed vertex counts as
        known only if it is in `given`, so `given=graph.observed` asks about the posterior. A
        `factor` always counts.
        """
        graph = self.symbolic
        return are_separated(graph.nodes, *map(graph._named, (a, b, given)))

    def condition(self, values: Mapping[str, Any]) -> Graph:
        """A new graph in which these variables are observed, as if each `sample` were an `observe`.

        A name is that of a vertex, a computed variable, or a site with an array, in which NaN
        leaves a row as it is. The arms that the values rule out lose their vertices.
        """
        from foppl.compiler.frontend.assigning import assigned

        with room_to_work():
            return assigned(self, values, intervenes=False)

    def do(self, values: Mapping[str, Any]) -> Graph:
        """A new graph in which these variables are set, whatever their parents are: Pearl's do.

        Names are as for `condition`. A vertex of one number stays, as an observed `dirac`.
        """
        from foppl.compiler.frontend.assigning import assigned

        with room_to_work():
            return assigned(self, values, intervenes=True)

    def with_data(self, data: Any) -> Graph:
        """The program compiled again, with any `condition` and `do` applied again.

        A mapping replaces the names that it has, and keeps the others. A file or a frame replaces
        all the data. For a Python model, the names are those of its arguments.
        """
        if self.recompile is None:
            message = "a graph from JSON has its data built in"
            raise OptionError(message, hint="give the data with the .foppl file instead")
        with room_to_work():
            return self.recompile(data)

    def to_dict(self) -> dict[str, Any]:
        """What `foppl compile --format json` prints, which `foppl.load` opens again."""
        from foppl.compiler.export.formats import as_dict

        return as_dict(self)

    def to_networkx(self) -> Any:
        """A `networkx.DiGraph` of V and A, which networkx can write as GraphML, GEXF or GML.

        A node has `kind`, `link` and `line`, and where they apply `guard`, and `observed` for a
        number or `observed_text` for another value. The graph has `result`, and `definitions`
        as JSON text.
        """
        from foppl.compiler.export.networks import as_digraph

        return as_digraph(self)

    def to_factor_graph(self) -> Any:
        """A bipartite `networkx.Graph` of the latents, and a factor `p(NAME)` for each vertex.

        A node's `kind` is `"variable"` or `"factor"`. A factor is joined to the latents that its
        `vertex`'s `log_prob` depends on.
        """
        from foppl.compiler.export.networks import as_factor_graph

        return as_factor_graph(self)

    def to_graphviz(
        self, *, unrolled: bool = False, only: Iterable[str] = (), style: str = "formulas"
    ) -> Any:
        """A `graphviz.Digraph`, which shows and saves itself without a system Graphviz."""
        from foppl.compiler.drawing import to_graphviz

        return to_graphviz(self, unrolled=unrolled, only=only, style=style)

    def _repr_svg_(self) -> str | None:
        from foppl.compiler.drawing import CannotDraw, render

        try:
            return render(self, "svg").decode()
        except CannotDraw:
            return None

    def __str__(self) -> str:
        from foppl.compiler.export.formats import as_text

        return as_text(self)

    def __repr__(self) -> str:
        count, latents = map(count_of_vertices, (self.rolled.nodes, self.rolled.latents))
        size = f"{count:,} {'vertex' if count == 1 else 'vertices'}"
        return f"<foppl.Graph: {size}, {counted(latents, 'latent')}>"

    # The rest is for the compiler and the engines.

    @property
    def rolled(self) -> Graph:
        """The same model, in which the many rows of a site may be one `VertexArray`."""
        return self

    @property
    def compact(self) -> Graph:
        """The symbolic graph, unless that would unroll some arrays."""
        return self.symbolic if self.without_reads is self else self.without_reads

    @property
    def without_reads(self) -> Graph:
        """As `rolled`, for what takes a node's arguments for its whole meaning."""
        return (
            self.rolled_evidence
            if self.rolled is not self and self.rolled.has_reads
            else self.rolled
        )

    @cached_property
    def has_reads(self) -> bool:
        """A mask counts, since it too takes some rows of another axis."""
        return any(v.mask for v in self.nodes) or Read in map(type, self.expression_nodes())

    @property
    def rolled_evidence(self) -> Graph:
        """As `rolled`, but with a vertex for each latent, and with no `Read`."""
        return self

    def check_size(self) -> None:
        """Refuse a graph that has too many vertices to list."""

    def vertex(self, name: str) -> Vertex:
        if found := self._by_name.get(name) or self._by_name.get(self._numbered(name)):
            return found
        message = f"the graph has no vertex `{name}`"
        raise FopplError(message, hint=_names_hint(str(name), self._by_name))

    def _numbered(self, name: str) -> str:
        """With an index in place of each level, as in `a[2]` for `a[york]`."""
        return indexed(*split_name(str(name), self.site_labels))

    @cached_property
    def _by_name(self) -> dict[str, Vertex]:
        return {vertex.name: vertex for vertex in self.nodes}

    @cached_property
    def _groups(self) -> dict[str, list[Node]]:
        """The nodes of each site, of each computed variable, and of each row of one."""
        groups: dict[str, list[Node]] = {s.name: [*own] for s, own in by_site(self.nodes).items()}
        for name, value, _ in self.variables:
            if isinstance(value, Node):
                for key in {name, split_name(name)[0]}:
                    groups.setdefault(key, []).append(value)
        return groups

    def _named(self, names: str | Iterable[str]) -> set[Node]:
        given = [names] if isinstance(names, str) else names
        numbered = map(self._numbered, given)
        return {node for name in numbered for node in self._groups.get(name) or [self.vertex(name)]}

    @property
    def symbolic(self) -> Graph:
        """The same vertices, of which the observed ones stand for their values in expressions.

        Users see that form. In `nodes` the values are folded in as constants, as in the book.
        """
        return self._symbolic if self.find_symbolic else self

    @cached_property
    def _symbolic(self) -> Graph:
        assert self.find_symbolic
        self.check_size()
        with room_to_work():
            return self.find_symbolic(self)

    @cached_property
    def latents(self) -> list[Vertex]:
        return [vertex for vertex in self.nodes if vertex.kind == "sample"]

    @cached_property
    def rows(self) -> list[Row]:
        with room_to_work():
            return result_rows(self.value, self.returned, self.variables)

    @cached_property
    def site_labels(self) -> dict[str, Axes]:
        return site_labels(self.nodes) | self.variable_labels

    @cached_property
    def result_labels(self) -> dict[str, Axes]:
        """A key of the result may have a site's name, and yet other axes."""
        return result_labels(self.rows, self.site_labels)

    @cached_property
    def dependencies(self) -> Dependencies:
        return Dependencies(self.nodes)

    @cached_property
    def notation(self) -> Notation:
        from foppl.compiler.export.notation import Notation

        with room_to_work():
            return Notation(self) if self.symbolic is self else self.symbolic.notation

    def expression_nodes(self) -> list[Node]:
        """Every node of the graph, vertices included, each after those that it uses."""
        parts = [part for vertex in self.nodes for part in vertex.expressions()]
        parts += [row.value for row in self.variables]
        return walk([*self.nodes, *parts, *result_nodes(self.value)])

    def __reduce__(self) -> tuple[Any, ...]:
        # With the nodes first and in order, pickle never has to recurse down a long chain.
        fields = (self.nodes, self.value, self.result_span, self.warnings)
        forms = ("recompile", "find_symbolic", "structural")
        kept = (*forms, "data", "inputs", "compile_seconds", "call")
        names = ("variables", "variable_labels", "returned")
        state = {name: getattr(self, name) for name in (*kept, *names)}
        return _unpickle, (self.expression_nodes(), fields), state


def _unpickle(_: list[Node], fields: tuple[Any, ...]) -> Graph:
    return Graph(*fields)
