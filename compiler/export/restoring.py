"""A graph from its JSON. Of its arcs, only those that no expression shows are read."""

import re
from collections.abc import Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

from foppl.compiler.export.expression_reader import ExpressionReader
from foppl.compiler.export.formats import JSON_VERSION
from foppl.compiler.frontend import symbolic
from foppl.compiler.frontend.assigning import Assignment, rewritten
from foppl.compiler.frontend.builder import Builder, Form
from foppl.compiler.graph.atoms import exclude_densities_at_atoms, with_zero_weight
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import Returned, Row, result_nodes
from foppl.compiler.graph.sites import Context, Site
from foppl.compiler.graph.structures import check_size
from foppl.compiler.graph.values import Fault, Levels, Map, Value, Vector, is_number
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node
from foppl.compiler.ir.operations import GUARD, IF, NAN
from foppl.compiler.ir.ranges import range_of
from foppl.grammar import core, limits
from foppl.grammar.errors import FopplError, Source, Span
from foppl.grammar.reader import as_symbol

AGAIN = "write it again with `foppl compile MODEL --format json`"

_NAME = re.compile(r"([^\[]+)(?:\[([0-9]{1,8}(?:,[0-9]{1,8})*)\])?")
_FIELDS = {"vertices": list, "observed": dict, "definitions": dict, "result": str}
_OPTIONAL_FIELDS = {
    "families": list,
    "missing": list,
    "structural": list,
    "excluded": list,
    "tests": dict,
    "labels": dict,
    "variables": dict,
}
_FIELDS_OF_TEXTS = {"definitions", "families", "missing", "structural", "excluded", "variables"}


class _StoredVertex(NamedTuple):
    name: str
    kind: str
    link: str
    guard: str | None
    line: int
    parents: list[str]


def from_dict(stored: Mapping[str, Any], file: str) -> Graph:
    """Every number in `stored` is a float."""
    version = stored.get("version")
    if isinstance(version, float) and version > JSON_VERSION:
        message = f"{file} is a graph of version {version:g}, too new for this foppl"
        raise FopplError(message, hint=f"upgrade foppl, or {AGAIN}")
    if version not in range(1, JSON_VERSION + 1) or "vertices" not in stored:
        message = f"{file} is not a graph: it needs `version` and `vertices`"
        raise FopplError(
            message, hint=f"a file of data goes after --data; if it is a graph, {AGAIN}"
        )
    restorer = _Restorer({key: kind() for key, kind in _OPTIONAL_FIELDS.items()} | dict(stored))
    try:
        return restorer.graph(file)
    except FopplError as error:
        message = f"the graph in {file} is broken at {restorer.place}: {error.message}"
        raise FopplError(message, hint=AGAIN) from None


def _require(condition: object, wanted: str) -> None:
    if not condition:
        raise FopplError(f"it must be {wanted}")


def _texts(items: Any) -> list[str]:
    _require(isinstance(items, list) and all(isinstance(x, str) for x in items), "made of strings")
    return list(items)


def _entry(vertex: Any) -> _StoredVertex:
    match vertex:
        case {
            "name": str(name),
            "kind": "sample" | "observe" | "factor" as kind,
            "link": str(link),
            "guard": str() | None as guard,
            "line": float(line),
        } if 1 <= line <= limits.SOURCE.maximum:
            return _StoredVertex(
                name, kind, link, guard, int(line), _texts(vertex.get("parents", []))
            )
    raise FopplError("it needs a name, a kind, a link, a guard and a line")


def _outline(entries: list[_StoredVertex], file: str) -> Source:
    """Stands in for the program, with the first vertex of each line on that line."""
    lines = [""] * max((entry.line for entry in entries), default=1)
    for entry in reversed(entries):
        lines[entry.line - 1] = f"({entry.kind} {entry.link})  ; {entry.name}"
    text = "\n".join(" ".join(line.splitlines()) for line in lines)
    return Source(f"<the program of {file}>", text, is_foppl=False)


class _Restorer:
    def __init__(self, stored: dict[str, Any]) -> None:
        self.stored = stored
        self.place = ""  # for a message
        self.builder = Builder()
        self.sites: dict[str, Site] = {}
        self.forms: dict[tuple[str, str], Form] = {}
        self.structural_vertices: dict[str, Vertex] = {}
        self.guards: dict[str | tuple[Node, Node], Node] = {}

    def graph(self, file: str) -> Graph:
        stored, entries = self.stored, []
        for key, kind in (_FIELDS | _OPTIONAL_FIELDS).items():
            self.place = f"`{key}`"
            _require(isinstance(stored.get(key), kind), f"like {kind()!r}")
            if key in _FIELDS_OF_TEXTS:
                _texts(list(stored[key].values()) if kind is dict else stored[key])
        for position, vertex in enumerate(stored["vertices"]):
            self.place = f"vertex {position + 1}"
            entries.append(_entry(vertex))
        self.place, self.source = "`families`", _outline(entries, file)
        self.reader = ExpressionReader(stored["definitions"], stored["families"])
        self.missing, self.excluded = set(stored["missing"]), set(stored["excluded"])
        self.structural = set(stored["structural"])
        self.ranks: dict[str, int] = {}  # the fewest indexes that a vertex of each site has
        for stem, _, index in (entry.name.partition("[") for entry in entries):
            rank = index.count(",") + bool(index)
            self.ranks[stem] = min(rank, self.ranks.get(stem, rank))
        for entry in entries:
            self.place = f"`{entry.name}`"
            self.add(entry)
        self.place, span = "`result`", Span(self.source, 0, len(self.source.text))
        result = self.reader.value(stored["result"])
        check_size(result, span)
        graph = Graph(self.builder.vertices, _with_nan_for_faults(result), span, [])
        self.place = "`variables`"
        graph.variables = [self.variable(*entry) for entry in stored["variables"].items()]
        self.place = "`returned`"
        graph.returned = _returned(stored.get("returned"))
        self.place = "`labels`"
        self.label(graph)
        self.place, graph.structural = "`observed`", self.structural
        if stored["version"] == 1:  # it says neither where a value is used nor what is excluded
            graph.structural = {vertex.name for vertex in graph.nodes if vertex.kind == "observe"}
            exclude_densities_at_atoms(graph.nodes)
        return _with_observed_values_folded(graph)

    def variable(self, name: str, text: str) -> Row:
        value: Any = self.reader.value(text)
        _require(is_number(value) or isinstance(value, Fault), "made of numbers")
        _require(name.partition("[")[0] not in self.sites, "made of names that no vertex has")
        return Row(name, value if is_number(value) else NAN)

    def add(self, entry: _StoredVertex) -> None:
        builder, name = self.builder, _NAME.fullmatch(entry.name)
        _require(name and entry.name not in self.reader.names, "a new name, such as z[3]")
        assert name
        builder.indexes = tuple(map(int, name[2].split(","))) if name[2] else ()
        site, form = self.site_and_form(name[1], entry)
        builder.context, guard = site.context, self.guard(entry.guard)
        builder.guard, builder.arm = guard, builder.arm + (guard is not builder.guard)
        link, before = self.reader.value(entry.link), len(builder.vertices)
        value: Value = Fault(f"`{entry.name}` is not a latent")
        if entry.kind == "sample":
            value = builder.sample(form, link)
        elif entry.kind == "observe":
            builder.observe(
                form, link, self.observed(self.stored["observed"].get(entry.name)), None
            )
        else:
            builder.factor(form, link)
        _require([vertex.site for vertex in builder.vertices[before:]] == [site], "one vertex")
        vertex, built_in = builder.vertices[-1], self.structural_vertices
        vertex.observed_tests = tuple(built_in[name] for name in entry.parents if name in built_in)
        if vertex.kind == "observe":
            vertex.link = with_zero_weight(vertex.link, vertex.value, entry.name in self.excluded)
            value = symbolic.as_value(vertex)
            if entry.name in self.structural:
                built_in[entry.name] = vertex
        self.reader.names[entry.name] = value

    def site_and_form(self, name: str, entry: _StoredVertex) -> tuple[Site, Form]:
        """The builder finds a vertex's site by its form."""
        rank = len(self.builder.indexes)
        if entry.name in self.missing and rank == self.ranks[name] + 1:
            rank -= 1  # a cell of a row that is partly missing
        if name not in self.sites:
            _require(as_symbol(name) == name, "a name that a program can have")
            start = self.source.line_starts[entry.line - 1]
            span, context = Span(self.source, start, start + 1), Context()
            for _ in range(rank):
                context = Context(context, span)
            self.sites[name] = Site(name, 0, span, context)
        site = self.sites[name]
        _require(len(site.loops) == rank, f"indexed like the others of `{name}`")
        if (name, entry.kind) not in self.forms:
            nil, holder = core.Constant(None, site.span), core.Holder()
            forms: dict[str, Form] = {
                "sample": core.Sample(nil, holder, site.span),
                "observe": core.Observe(nil, nil, holder, site.span),
                "factor": core.Factor(nil, holder, site.span),
            }
            self.forms[name, entry.kind] = forms[entry.kind]
            self.builder.sites[site.context, forms[entry.kind], None] = site
        site.observes |= entry.kind == "observe" or entry.name in self.missing
        return site, self.forms[name, entry.kind]

    def guard(self, text: str | None) -> Node | None:
        if text is not None and text not in self.guards:
            texts = _texts(self.stored["tests"].get(text) or [text])
            tests: list[Any] = list(map(self.reader.value, texts))
            are_random = all(isinstance(test, Node) and is_number(test) for test in tests)
            _require(are_random, "under a random guard, or none")
            self.guards[text] = reduce(self.narrowed, tests[1:], self.nested(tests[0]))
        return None if text is None else self.guards[text]

    def nested(self, test: Node) -> Node:
        """An `and` as the guard of nested `if`s, wherever the two mean the same."""
        if test.op is IF and test.args[0] is test.args[2] and not range_of(test.args[0]).doubtful:
            outer, inner, _ = test.args
            assert isinstance(outer, Node)
            return self.narrowed(self.nested(outer), inner) if isinstance(inner, Node) else test
        return test

    def narrowed(self, outer: Node, test: Node) -> Node:
        return self.guards.setdefault((outer, test), Node(GUARD, (outer, test)))

    def observed(self, value: Any) -> Value:
        if isinstance(value, list):
            return Vector(list(map(self.observed, value)))
        _require(isinstance(value, str | float | bool), "given a value in `observed`")
        found: Value = self.reader.value(value) if isinstance(value, str) else value
        return found

    def label(self, graph: Graph) -> None:
        of_sites, of_result = (_labels(self.stored["labels"], key) for key in ("sites", "result"))
        for name in of_sites.keys() & self.sites.keys():
            self.sites[name].labels = dict(enumerate(of_sites[name]))
        stems = {row.name.rpartition("[")[0] for row in graph.variables}
        graph.variable_labels = {name: of_sites[name] for name in of_sites if name in stems}
        for row in graph.rows if of_result else ():
            axes = of_result.get(row.name.rpartition("[")[0], ())
            for vector, labels in zip(row.within, axes, strict=False):
                if labels and not vector.levels:
                    vector.levels = Levels(labels)


def _with_nan_for_faults(result: Value) -> Value:
    """A compiled result has no constant fault, but `condition` and `do` can leave one."""
    if isinstance(result, Vector):
        return Vector(list(map(_with_nan_for_faults, result)))
    if isinstance(result, Map):
        return Map({key: _with_nan_for_faults(x) for key, x in result.to_dict().items()})
    return NAN if isinstance(result, Fault) else result


def _with_observed_values_folded(stored: Graph) -> Graph:
    shown = [x for v in stored.nodes for x in (*v.expressions(), *v.observed_tests)]
    shown += [*result_nodes(stored.value), *(row.value for row in stored.variables)]
    if not symbolic.observed_under(shown):
        return stored
    graph = rewritten(stored, Assignment({}, intervenes=False))
    graph.find_symbolic = partial(symbolic.from_twin, stored)
    return graph


def _returned(stored: Any) -> Returned:
    if isinstance(stored, list):
        return list(map(_returned, stored))
    _require(isinstance(stored, str | None), "a name, or a list of names")
    return stored  # type: ignore[no-any-return]


def _labels(stored: dict[str, Any], key: str) -> dict[str, list[Any]]:
    def level(x: Any) -> str | float:
        _require(isinstance(x, str | float | bool), "made of strings and numbers")
        found: str | float = int(x) if isinstance(x, float) and x.is_integer() else x
        return found

    def axes(found: Any) -> list[Any]:
        _require(
            isinstance(found, list) and all(isinstance(x, list | None) for x in found), "lists"
        )
        return [labels and list(map(level, labels)) for labels in found]

    _require(isinstance(stored.get(key, {}), dict), "like {}")
    return {name: axes(found) for name, found in stored.get(key, {}).items()}
