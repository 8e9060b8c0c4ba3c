"""The graphical model G = (V, A, P, Y) and its result E."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from functools import cached_property
from typing import TYPE_CHECKING, Any

from foppl.compiler.graph.arcs import Dependencies
from foppl.compiler.graph.bindings import Named
from foppl.compiler.graph.labels import Axes, result_labels, site_labels
from foppl.compiler.graph.results import Returned, Row, result_nodes, result_rows
from foppl.compiler.graph.values import Value
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import count_of_vertices
from foppl.compiler.ir.nodes import Node, walk
from foppl.grammar.errors import FopplError, Span, counted, did_you_mean
from foppl.grammar.limits import room_to_work

if TYPE_CHECKING:
    from foppl.compiler.export.notation import Notation
    from foppl.compiler.frontend.summaries import Summaries


class Arcs(Set[tuple[str, str]]):
    """The (parent, child) pairs of names, children in evaluation order."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return ((parent.name, child.name) for parent, child in self._graph.dependencies)

    @cached_property
    def _count(self) -> int:
        return sum(len(parents) for _, parents in self._graph.dependencies.all_parents())

    def __len__(self) -> int:
        return self._count

    def __contains__(self, arc: object) -> bool:
        match arc:
            case (str(parent), str(child)) if child in self._graph.vertices:
                return parent in self._graph.parents(child)
        return False

    def __repr__(self) -> str:
        return repr(list(self)) if len(self) <= 100 else f"<{len(self):,} arcs>"

    @classmethod
    def _from_iterable(cls, arcs: Any) -> set[Any]:
        return set(arcs)


class Graph:
    """A compiled model. Expressions are shown as FOPPL text, with shared parts in `definitions`."""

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
        self.data: Mapping[str, Value] = {}  # for running the source again
        self.inputs: list[str] = []  # the files that it came from, which no output may replace
        self.compile_seconds = 0.0
        # Of a Python model: its summaries of columns, and a way to build it with those of a fit.
        self.summaries: Summaries = {}
        self.rebuild: Callable[[Summaries], Graph] | None = None

    @cached_property
    def vertices(self) -> dict[str, Vertex]:
        """V, in evaluation order."""
        return {vertex.name: vertex for vertex in self.nodes}

    @cached_property
    def arcs(self) -> Arcs:
        """A."""
        return Arcs(self)

    @cached_property
    def links(self) -> dict[str, str]:
        """P: each vertex's distribution, or a factor's log weight."""
        return {vertex.name: self.notation.text(vertex.link) for vertex in self.nodes}

    @cached_property
    def observed(self) -> dict[str, Any]:
        """Y: numbers, lists of numbers, and text where the value is random."""
        observations = ((v.name, v.value) for v in self.nodes if v.value is not None)
        return {name: self.notation.plain(value) for name, value in observations}

    @property
    def result(self) -> str:
        """E."""
        return self.notation.result

    @property
    def definitions(self) -> dict[str, str]:
        return self.notation.definitions

    @property
    def latent(self) -> list[str]:
        return [vertex.name for vertex in self.latents]

    @cached_property
    def labels(self) -> dict[str, Axes]:
        """Of each site or result that a category indexes: for each axis, its levels or None."""
        sites = {vertex.site.name for vertex in self.nodes}
        of_result = {name: axes for name, axes in self.result_labels.items() if name not in sites}
        return self.site_labels | of_result

    def parents(self, name: str) -> list[str]:
        return [vertex.name for vertex in self.dependencies.parents(self.vertex(name))]

    def children(self, name: str) -> list[str]:
        return [vertex.name for vertex in self.dependencies.children(self.vertex(name))]

    def markov_blanket(self, name: str) -> list[str]:
        """The vertex's parents, its children and their other parents."""
        vertex = self.vertex(name)
        children = self.dependencies.children(vertex)
        links = [part for member in (vertex, *children) for part in member.dependencies()]
        members = walk([*children, *links])
        return [node.name for node in members if isinstance(node, Vertex) and node is not vertex]

    def to_dict(self) -> dict[str, Any]:
        from foppl.compiler.export.formats import as_dict

        return as_dict(self)

    def to_networkx(self) -> Any:
        """A `networkx.DiGraph` whose nodes carry the fields of `to_dict`, and `observed`."""
        import networkx

        stored = self.to_dict()
        digraph = networkx.DiGraph(definitions=self.definitions, result=self.result)
        for vertex in stored["vertices"]:
            fields = {key: vertex[key] for key in ("kind", "link", "guard", "line")}
            digraph.add_node(vertex["name"], **fields, observed=self.observed.get(vertex["name"]))
        digraph.add_edges_from(stored["arcs"])
        return digraph

    def to_graphviz(self, *, unrolled: bool = False, only: Iterable[str] = ()) -> Any:
        """A `graphviz.Digraph`, which shows and saves itself without a system Graphviz."""
        from foppl.compiler.drawing import to_graphviz

        return to_graphviz(self, unrolled=unrolled, only=only)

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

    def check_size(self) -> None:
        """Refuse a graph that has too many vertices to list."""

    def vertex(self, name: str) -> Vertex:
        if name not in self.vertices:
            message = f"the graph has no vertex `{name}`"
            raise FopplError(message, hint=did_you_mean(str(name), self.vertices))
        return self.vertices[name]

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
            return Notation(self)

    def expression_nodes(self) -> list[Node]:
        """Every node of the graph, vertices included, each after those that it uses."""
        parts = [part for vertex in self.nodes for part in vertex.expressions()]
        parts += [row.value for row in self.variables]
        return walk([*self.nodes, *parts, *result_nodes(self.value)])

    def __reduce__(self) -> tuple[Any, ...]:
        # With the nodes first and in order, pickle never has to recurse down a long chain.
        fields = (self.nodes, self.value, self.result_span, self.warnings)
        kept = ("data", "inputs", "compile_seconds", "summaries")
        names = ("variables", "variable_labels", "returned")
        state = {name: getattr(self, name) for name in (*kept, *names)}
        return _unpickle, (self.expression_nodes(), fields), state


def _unpickle(_: list[Node], fields: tuple[Any, ...]) -> Graph:
    return Graph(*fields)
