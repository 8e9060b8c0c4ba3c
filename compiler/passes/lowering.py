"""The vertices of a graph as terms of a log density, with each latent put in place by a rule."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.vertices import ancestry
from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.family import log_prob
from foppl.compiler.distributions.multivariate import by_covariance
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import (
    PREVIOUS,
    READ_ROWS,
    Previous,
    Read,
    Series,
    VertexArray,
)
from foppl.compiler.ir import stable
from foppl.compiler.ir.arrays import flattened, select
from foppl.compiler.ir.columns import EACH_ROW, Column, data_column, is_loop
from foppl.compiler.ir.nodes import Node, Scalar, is_nan, walk, where
from foppl.compiler.ir.operations import INF, NAN, NOT, absolute
from foppl.compiler.ir.ranges import range_of
from foppl.compiler.ir.scans import READ, STATE, Scan


class Placement(NamedTuple):
    """A latent as a function of some inputs, and the log density of those inputs."""

    value: Scalar
    term: Scalar
    inputs: Sequence[Node] = ()


# The distribution that a rule is given has valid parameters on every run. A rule may ask for the
# images of expressions that do not depend on its latent.
Rule = Callable[[Vertex, Distribution, "Lowered"], Placement]


_OF_AXES = (READ_ROWS, PREVIOUS)


def _is_state(x: Scalar) -> bool:
    """A scan's state is its own image, but an expression of it must still be rebuilt."""
    return isinstance(x, Node) and x.op is STATE


def noise_for(vertex: Vertex) -> Noise:
    return Noise(by_row=isinstance(vertex, VertexArray))


def scored(distribution: Distribution, value: Scalar) -> Scalar:
    return where(distribution.supports(value), distribution.log_density(value), -INF)


class Lowered:
    """A model under one rule. The *image* of an expression of the graph is the same expression with
    each latent replaced by its placement. It is made when it is first needed.
    """

    def __init__(self, model: Model, rule: Rule, lazily: bool = False) -> None:
        self.rule, self.solutions, self.barren = rule, model.solutions, model.barren
        self._determined = model.solutions.values | model.collapsed
        self.inputs: dict[Vertex, Sequence[Node]] = {}
        self.distributions: dict[Vertex, Distribution] = {}
        self.placed_terms: dict[Vertex, Scalar] = {}
        self._images: dict[Scalar, Scalar] = {}
        self.terms: dict[Vertex, Scalar] = {}
        self.loops: dict[tuple[VertexArray | Series, Scalar], Node] = {}  # from `each_row`
        # By the image of its state, each scan that an expression may read without having it.
        self.other_scans: dict[Scalar, Scan] = {}
        self._chains = {array.previous: array for array in model.summed_arrays}
        if not lazily:
            self._lower(model.nodes)
            self.terms = {vertex: self.term(vertex) for vertex in model.vertices}

    def _lower(self, nodes: Iterable[Node]) -> None:
        images, image = self._images, self._images.get
        for node in nodes:
            if node in images:
                continue
            if node.op in _OF_AXES or (isinstance(node, Vertex) and node.row_of):
                images[node] = self._along_axis(node)
            elif not isinstance(node, Vertex):
                args = tuple(map(image, node.args, node.args))
                # A guard whose test is a constant fault is a `not` that was left unfolded.
                stays = args == node.args and node.op is not NOT and not any(map(_is_state, args))
                images[node] = node if stays else stable.rebuild(node, args)
            elif node.kind == "sample":
                self._place(node)

    def _along_axis(self, node: Node) -> Node:
        if isinstance(node, Read):
            index = node.index
            is_one = isinstance(index, int)
            image = self._read(
                node.source, float(index) if is_one else data_column(np.asarray(index, float))
            )
        elif isinstance(node, Vertex) and node.row_of:
            image = self._read(node.row_of[0].series, float(node.row_of[1]))
        else:
            assert isinstance(node, Previous)
            image = node.state
            self.other_scans[image] = Scan([node], [node.first], [self._chains[node]])
        image.range = node.range
        return image

    def _read(self, series: Series, index: Scalar) -> Node:
        array = series.value if isinstance(series.value, VertexArray) else series
        return Node(READ, (self.each_row(array, self.image(series.value)), index))

    def _still_to_lower(self, roots: Sequence[Scalar]) -> list[Node]:
        return ancestry(roots, self.solutions.needs, lambda node: node not in self._images)

    def image(self, x: Scalar) -> Scalar:
        if isinstance(x, Node) and x not in self._images:
            self._lower(self._still_to_lower([x]))
        return self._images.get(x, x)

    def images(self, roots: Sequence[Scalar]) -> list[Scalar]:
        self._lower(self._still_to_lower(roots))
        return list(map(self._images.get, roots, roots))

    def numbers(self, vertex: Vertex) -> list[Scalar]:
        """The value of a latent, one number at a time."""
        return flattened(self.image(vertex), vertex.value_shape)

    def outputs(self, vertex: Vertex, numbers: list[Scalar]) -> list[Scalar]:
        """The numbers as outputs of a kernel. For an array, each has a value for every row."""
        return (
            [self.each_row(vertex, x) for x in numbers] if type(vertex) is VertexArray else numbers
        )

    def reported(self, vertex: Vertex) -> list[Scalar]:
        """As `numbers`, but NaN while the guard is false."""
        if vertex.guard is None:
            return self.outputs(vertex, self.numbers(vertex))
        return [select(self.image(vertex.guard), x, NAN) for x in self.numbers(vertex)]

    def _place(self, vertex: Vertex) -> None:
        if vertex in self._determined:
            self._images[vertex], self.inputs[vertex] = self.image(self._determined[vertex]), ()
            return
        admitted: Scalar
        if vertex in self.solutions.detached:
            distribution, admitted = vertex.distribution.default(), 0.0
        else:
            distribution, admitted = self._valid_distribution(vertex)
        if vertex in self.barren:
            placement = Placement(distribution.draw(noise_for(vertex)), 0.0)
        else:
            placement = self.rule(vertex, distribution, self)
        value, term, self.inputs[vertex] = placement
        self._images[vertex], self.distributions[vertex] = value, distribution
        self.placed_terms[vertex] = term if admitted == 0.0 else term + admitted

    def link(self, vertex: Vertex) -> Distribution:
        distribution = self.image(vertex.link)
        assert isinstance(distribution, Distribution)
        return distribution

    def _valid_distribution(self, vertex: Vertex) -> tuple[Distribution, Scalar]:
        """Its distribution with defaults for invalid parameters, and a term to rule those out."""
        distribution = self.image(by_covariance(vertex.distribution))
        assert isinstance(distribution, Distribution)
        admitted: Scalar = 0.0
        if not (vertex.is_plainly_valid() if vertex.guard else vertex.distribution.surely_valid()):
            valid = distribution.valid()
            pairs = zip(distribution.args, distribution.default().args, strict=True)
            distribution = distribution.with_args(tuple(select(valid, *pair) for pair in pairs))
            admitted = where(valid, 0.0, -INF)
        if vertex.guard and (admitted != 0.0 or range_of(vertex.guard).doubtful):
            admitted = select(self.image(vertex.guard), admitted, 0.0)
        return distribution, admitted

    def term(self, vertex: Vertex) -> Scalar:
        if vertex.kind != "sample":
            return self.masked(vertex, self._guarded(vertex, self._score(vertex)))
        term = self.placed_terms.get(vertex, 0.0)
        if vertex in self.solutions.values or vertex in self.solutions.detached:
            value = self._images[vertex]
            if vertex in self.solutions.detached:
                term = term - self.distributions[vertex].log_density(value)
            distribution, admitted = self._valid_distribution(vertex)
            term = term + scored(distribution, value) + admitted
        return self.masked(vertex, term)

    def masked(self, vertex: Vertex, term: Scalar) -> Scalar:
        """Zero in the rows of an array's axis that have no vertex."""
        return where(vertex.mask, term, 0.0) if vertex.mask else term

    def each_row(self, axis: VertexArray | Series, x: Scalar) -> Node:
        """An expression over the axis, for all its rows."""
        if (axis, x) not in self.loops:
            nodes = walk([x], lambda node: not is_loop(node)) if self.other_scans else ()
            body = x
            others = [self.other_scans[node] for node in nodes if node in self.other_scans]
            for scan in [*others, axis.scan]:
                body = Scan.of(self.images(scan.parts())).around(body)
            if mask := axis.mask:
                whole = Node(EACH_ROW, (body, float(len(mask.entries))))
                body = Node(READ, (whole, data_column(np.flatnonzero(mask.entries).astype(float))))
            self.loops[axis, x] = Node(EACH_ROW, (body, float(axis.rows)))
        return self.loops[axis, x]

    def _guarded(self, vertex: Vertex, term: Scalar) -> Scalar:
        return select(self.image(vertex.guard), term, 0.0) if vertex.guard else term

    def _score(self, vertex: Vertex) -> Scalar:
        if vertex in self.solutions.slopes:
            slope = self.solutions.slopes[vertex]
            return -stable.log(self.image(slope if range_of(slope).lo > 0 else absolute(slope)))
        link = vertex.link
        link = self.image(by_covariance(link) if isinstance(link, Distribution) else link)
        if vertex.value is None:
            return link
        value = self.image(vertex.value)
        if _needs_no_checks(vertex):
            assert isinstance(link, Distribution)
            return link.log_density(value)
        return log_prob(link, value)

    def fault(self, vertex: Vertex) -> Scalar:
        """1 on the runs where a fault reaches the vertex, and else 0."""
        is_latent = vertex.kind == "sample"
        harmless = where(self.link(vertex).valid(), 0.0, NAN) if is_latent else self._score(vertex)
        return where(is_nan(self._guarded(vertex, harmless)), 1.0, 0.0)


def _needs_no_checks(vertex: Vertex) -> bool:
    """The compiler has already held an unguarded constant against the support, if that is fixed."""
    link, value = vertex.link, vertex.value
    if (
        vertex.guard
        or not isinstance(value, (float, bool, Column))
        or not isinstance(link, Distribution)
    ):
        return False
    return link.surely_valid() and (link.family.has_fixed_support or link.supports(value) is True)


def terms_by_site(terms: Iterable[tuple[Vertex, Scalar]]) -> list[list[Scalar]]:
    groups: dict[Site, list[Scalar]] = {}
    for vertex, term in terms:
        groups.setdefault(vertex.site, []).append(term)
    return list(groups.values())
