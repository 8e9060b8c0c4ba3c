"""The vertices of a graph as terms of a log density, with each latent put in place by a rule."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from foppl.compiler.families import Distribution
from foppl.compiler.families.family import log_prob
from foppl.compiler.symbolic import stable
from foppl.compiler.symbolic.arrays import elements, select
from foppl.compiler.symbolic.nodes import Node, Scalar, is_nan, substitute, walk, where
from foppl.compiler.symbolic.operations import INF, NAN
from foppl.compiler.symbolic.ranges import range_of
from foppl.compiler.vertex import Vertex


class Placement(NamedTuple):
    """A latent as a function of some inputs, and the log density of those inputs."""

    value: Scalar
    term: Scalar
    inputs: Sequence[Node] = ()


# The distribution that a rule is given has valid parameters on every run.
Rule = Callable[[Vertex, Distribution], Placement]


class Lowered:
    def __init__(self, vertices: Sequence[Vertex], rule: Rule) -> None:
        self.inputs: dict[Vertex, Sequence[Node]] = {}
        self.distributions: dict[Vertex, Distribution] = {}
        self.terms: dict[Vertex, Scalar] = {}
        self._images: dict[Scalar, Scalar] = {}
        images, image = self._images, self._images.get
        for node in walk([*vertices, *(x for vertex in vertices for x in vertex.expressions())]):
            if not isinstance(node, Vertex):
                args = tuple(map(image, node.args, node.args))
                images[node] = node if args == node.args else stable.rebuild(node, args)
            elif node.kind == "sample":
                self._place(node, rule)
            else:
                term = self._score(node)
                self.terms[node] = select(images[node.guard], term, 0.0) if node.guard else term

    def image(self, x: Scalar) -> Scalar:
        """What an expression of the graph has become."""
        if not isinstance(x, Node) or x in self._images:
            return self._images.get(x, x)
        return self.images([x])[0]

    def images(self, roots: Sequence[Scalar]) -> list[Scalar]:
        return substitute(roots, self._images, stable.rebuild)

    def numbers(self, vertex: Vertex) -> list[Scalar]:
        """The value of a latent, one number at a time."""
        value = self._images[vertex]
        return [value] if vertex.size is None else elements(value, vertex.size)

    def reported(self, vertex: Vertex) -> list[Scalar]:
        """As `numbers`, but NaN while the guard is false."""
        if vertex.guard is None:
            return self.numbers(vertex)
        return [select(self.image(vertex.guard), x, NAN) for x in self.numbers(vertex)]

    def _place(self, vertex: Vertex, rule: Rule) -> None:
        distribution = self._images[vertex.link]
        assert isinstance(distribution, Distribution)
        admitted: Scalar = 0.0
        if not (vertex.is_plainly_valid() if vertex.guard else vertex.distribution.surely_valid()):
            valid = distribution.valid()
            pairs = zip(distribution.args, distribution.default().args, strict=True)
            distribution = distribution.with_args(tuple(select(valid, *pair) for pair in pairs))
            admitted = where(valid, 0.0, -INF)
        if vertex.guard and (admitted != 0.0 or range_of(vertex.guard).doubtful):
            admitted = select(self._images[vertex.guard], admitted, 0.0)
        value, term, inputs = rule(vertex, distribution)
        self._images[vertex], self.inputs[vertex] = value, inputs
        self.distributions[vertex] = distribution
        self.terms[vertex] = term if admitted == 0.0 else term + admitted

    def _score(self, vertex: Vertex) -> Scalar:
        link = self.image(vertex.link)
        if vertex.value is None:
            return link
        value = self.image(vertex.value)
        if _needs_no_checks(vertex):
            assert isinstance(link, Distribution)
            return link.log_density(value)
        return log_prob(link, value)

    def fault(self, vertex: Vertex) -> Scalar:
        """1 on the runs where a fault reaches the vertex, and else 0."""
        if vertex.kind == "sample":
            distribution = self.image(vertex.link)
            assert isinstance(distribution, Distribution)
            harmless = where(distribution.valid(), 0.0, NAN)
        else:
            harmless = self._score(vertex)
        if vertex.guard:
            harmless = select(self.image(vertex.guard), harmless, 0.0)
        return where(is_nan(harmless), 1.0, 0.0)


def _needs_no_checks(vertex: Vertex) -> bool:
    """The compiler has already held an unguarded constant against a fixed support."""
    link = vertex.link
    if vertex.guard or isinstance(vertex.value, Node) or not isinstance(link, Distribution):
        return False
    return link.family.has_fixed_support and link.surely_valid()


def may_fault(vertex: Vertex) -> bool:
    link = vertex.link
    if any(isinstance(x, Node) and range_of(x).doubtful for x in (vertex.guard, vertex.value)):
        return True
    if isinstance(link, Distribution):
        return not link.surely_valid()
    return vertex.kind != "factor" or range_of(link).doubtful


def by_site(terms: Iterable[tuple[Vertex, Scalar]]) -> list[list[Scalar]]:
    groups: dict[object, list[Scalar]] = {}
    for vertex, term in terms:
        groups.setdefault(vertex.site, []).append(term)
    return list(groups.values())
