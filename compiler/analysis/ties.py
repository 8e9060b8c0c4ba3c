"""The latents that a hard constraint ties together, so that they may be unable to move alone."""

from collections.abc import Iterable

from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.vertices import is_continuous, may_rule_out
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node, Scalar, walk


class _DisjointSets:
    """Union-find, with path splitting."""

    def __init__(self) -> None:
        self.above: dict[Vertex, Vertex] = {}

    def leader(self, vertex: Vertex) -> Vertex:
        while (parent := self.above.setdefault(vertex, vertex)) is not vertex:
            self.above[vertex] = self.above[parent]
            vertex = parent
        return vertex

    def join(self, members: Iterable[Vertex | None]) -> Vertex | None:
        leaders = [self.leader(member) for member in members if member]
        for other in leaders:
            self.above[other] = leaders[0]
        return leaders[0] if leaders else None


def tied_groups(model: Model) -> list[list[Vertex]]:
    solved = model.solutions.values
    # Where the density is smooth, it falls to zero gradually, and a continuous latent gets by.
    movers = {v for v in model.latents if model.first_jump or not is_continuous(v)}
    groups = _DisjointSets()
    member_under: dict[Scalar, Vertex | None] = {}
    for vertex in model.analysed if movers else ():
        if vertex in solved or may_rule_out(vertex):
            roots = [*vertex.expressions(), solved.get(vertex, vertex)]
            for node in walk(roots, lambda node: node not in member_under):
                member_under[node] = groups.join(_members(node, movers, member_under))
            groups.join(map(member_under.get, roots))
    found: dict[Vertex, list[Vertex]] = {}
    for vertex in model.latents:
        if vertex in groups.above or (vertex.size and not is_continuous(vertex)):
            found.setdefault(groups.leader(vertex), []).append(vertex)
    return [group for group in found.values() if len(group) > 1 or group[0].size]


def _members(
    node: Node, movers: set[Vertex], member_under: dict[Scalar, Vertex | None]
) -> Iterable[Vertex | None]:
    return (
        [node] if isinstance(node, Vertex) and node in movers else map(member_under.get, node.args)
    )
