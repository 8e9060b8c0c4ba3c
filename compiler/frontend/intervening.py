"""What `do` replaces to set a computed variable, such as `x (if (sample d) 0 1)`.

The variable's node is not enough: `(get [a b] x)` compiles to `(if x.sample a b)`, which lacks it.
"""

from collections import Counter
from collections.abc import Iterable, Set

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import result_nodes
from foppl.compiler.graph.sites import is_inside, split_name
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import Selection
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.grammar.errors import OptionError


def replacements(graph: Graph, rows: Iterable[tuple[Scalar, str, float]]) -> dict[Node, Scalar]:
    """`rows` has the node, the name and the new value of each row that is set."""
    by_variable: dict[str, dict[Node, Scalar]] = {}
    for node, name, x in rows:
        assert isinstance(node, Node)
        by_variable.setdefault(split_name(name)[0], {})[node] = x
    found: dict[Node, Scalar] = {}
    for name, values in by_variable.items():
        found |= _of_variable(graph, name, values)
    return found


def _of_variable(graph: Graph, name: str, values: dict[Node, Scalar]) -> dict[Node, Scalar]:
    vertices = (node for node in walk(values) if isinstance(node, Vertex))
    sites = {v: v.site.name for v in vertices if v.kind == "sample" and is_inside(v.name, name)}
    draws, site_names = set[Node](sites), set(sites.values())
    # The rows of this variable, and of those that one pattern binds with it.
    siblings = {
        row.value for row in graph.variables if any(is_inside(s, row.name) for s in site_names)
    }
    parts = (row.args for row in siblings if isinstance(row, Node))
    readers = Counter(x for args in parts for x in walk(args, lambda x: x not in siblings))
    unshared = {draw for draw in draws if readers[draw] == 1}
    found = dict(values)
    for node, x in values.items():
        found |= _parts_that_give(x, node, unshared) or {}

    others = (v for v in graph.nodes if v not in draws and not _observes_inside(v, name))
    uses = [part for vertex in others for part in vertex.expressions()]
    uses += [*result_nodes(graph.value), *(row.value for row in graph.variables)]
    if not draws.isdisjoint(walk(uses, lambda node: node not in found and node not in siblings)):
        message = f"`{name}` cannot be set, since the graph reads the draws inside it directly"
        hint = f"set `{min(site_names)}` instead, or write the value in the program"
        raise OptionError(message, hint=hint)
    return found


def _observes_inside(vertex: Vertex, variable: str) -> bool:
    return vertex.kind != "sample" and is_inside(vertex.name, variable)


def _parts_that_give(x: Scalar, expression: Scalar, draws: Set[Node]) -> dict[Node, Scalar] | None:
    """Values of `draws`, and of tests on them, under which an `if` gives `x` on every run."""
    if not isinstance(expression, Node):
        return {} if expression == x else None
    if not isinstance(expression, Selection):
        return {expression: x} if expression in draws else None
    test, *arms = expression.args
    then, otherwise = (_parts_that_give(x, arm, draws) for arm in arms)
    if then is not None and otherwise is not None:
        return then | otherwise
    taken = otherwise if then is None else then
    if taken is None or not isinstance(test, Node) or draws.isdisjoint(walk([test])):
        return None
    return taken | {test: then is not None}
