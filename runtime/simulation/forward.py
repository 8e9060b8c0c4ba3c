"""A graph as a kernel that runs it forward, from values for some of its vertices."""

import operator
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, groupby
from typing import Any, TypeAlias

import numpy as np

from foppl.compiler.analysis.model import Model
from foppl.compiler.distributions import FAMILIES, Distribution
from foppl.compiler.distributions.family import by_option
from foppl.compiler.distributions.location_scale import LocationScale
from foppl.compiler.distributions.multivariate import MultivariateNormal
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.arrays import elements, flattened, reshaped, select, table
from foppl.compiler.ir.columns import rows_of
from foppl.compiler.ir.nodes import INPUT, Node, Scalar, is_nan, where
from foppl.compiler.ir.operations import NAN, dot
from foppl.compiler.ir.routines import TRIANGULAR_PRODUCT, TRIANGULAR_SOLVE
from foppl.compiler.passes.coordinates import drawn
from foppl.compiler.passes.lowering import Lowered, noise_for
from foppl.runtime.driver import Driver
from foppl.runtime.filling import fill
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.jit.library import library
from foppl.runtime.posterior.draws import Draws, check_room
from foppl.runtime.posterior.observations import later_arms
from foppl.runtime.posterior.site_arrays import SiteArray, known_numbers, width_of
from foppl.runtime.settings import Settings

Given: TypeAlias = Mapping[Vertex, np.ndarray]  # shaped (draw, number); what is NaN is drawn


class Outputs:
    """Gives each expression that is added a column of a kernel's output. Equal ones share it."""

    def __init__(self) -> None:
        self.starts: dict[Scalar, int] = {}
        self.width = 0

    def add(self, expressions: Iterable[Scalar]) -> Sequence[int] | np.ndarray:
        columns = []
        for x in expressions:
            if x not in self.starts:
                self.starts[x], self.width = self.width, self.width + rows_of(x)
            if rows_of(x) > 1:  # it is all that a vertex array has
                return self.starts[x] + np.arange(rows_of(x))
            columns.append(self.starts[x])
        return columns

    def of_site(self, site: SiteArray, numbers: Callable[[Vertex], list[Scalar]]) -> np.ndarray:
        return site.gathered(lambda vertex: self.add(numbers(vertex))).astype(np.int64)


class Forward(Lowered):
    """Lowers each vertex to the value that the forms after it get: its given one, or a draw."""

    def __init__(self, graph: Graph, given: Given, count: int, settings: Settings) -> None:
        model = Model(graph, solve_diracs=False)
        super().__init__(model, drawn, lazily=True)
        self.given, self.count, self.settings = given, count, settings
        self.incomplete: Collection[Vertex] = ()  # the `mvn`s whose known cells inform the others
        self.arms = later_arms(graph.nodes)
        self._others: dict[Vertex, list[Vertex]] = {}
        for arm, first in self.arms.items():
            self._others.setdefault(first, []).append(arm)
        self._inputs: dict[Vertex, list[Node]] = {}
        self._faultless = True  # so far; ranges prove nothing once a vertex may be a fault
        self._parents = {arg for node in model.nodes for arg in node.args if type(arg) is Vertex}
        self._valid_shapes: dict[Hashable, bool] = {}

    def run(self, outputs: Outputs, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A table with a row for each draw, and the place in it of each of the columns."""
        is_kept = np.zeros(outputs.width, bool)
        is_kept[columns] = True
        width = int(is_kept.sum())
        check_room(8 * self.count * (width + 2 * sum(map(width_of, self._inputs)) + 8))
        library()
        kernel = Kernel(
            list(chain.from_iterable(self._inputs.values())), outputs=list(outputs.starts)
        )
        kernel.plan.output_slots = kernel.plan.output_slots[is_kept]
        points = np.hstack([np.empty((self.count, 0)), *map(self.given.__getitem__, self._inputs)])
        draws = Draws(np.empty((1, self.count, width)), np.empty((1, self.count, 0), np.int8))
        driver = Driver(self.settings)
        driver.supervise(lambda: fill(draws, kernel, points, driver))
        return draws.reals[0], (np.cumsum(is_kept) - 1)[columns]

    def _lower(self, nodes: Iterable[Node]) -> None:
        for is_leaf, run in groupby(nodes, _has_own_value):
            if not is_leaf:
                super()._lower(run)
            for node in run if is_leaf else ():
                if node not in self._images:
                    self._images[node] = self._value(node)

    def _inputs_of(self, vertex: Vertex) -> list[Node]:
        if vertex not in self._inputs:
            self._inputs[vertex] = (
                [vertex.new_inputs()]
                if isinstance(vertex, VertexArray)
                else [Node(INPUT) for _ in range(width_of(vertex))]
            )
        return self._inputs[vertex]

    def _value(self, vertex: Node) -> Scalar:
        assert isinstance(vertex, Vertex)
        value = self._given(vertex) if vertex in self.given else self._fresh(vertex)
        return self._completed(vertex, value) if vertex in self.incomplete else value

    def _completed(self, vertex: Vertex, value: Scalar) -> Scalar:
        """The value of an `mvn`, with its empty cells drawn given all the others."""
        cells, numbers = known_numbers(vertex).tolist(), flattened(value, vertex.value_shape)
        is_new: Any = np.isnan(self.given[vertex]).all(axis=0) if vertex in self.given else None
        empty = [i for i, x in enumerate(cells) if x != x and (is_new is None or is_new[i])]
        known = sorted({*range(len(cells))}.difference(empty))
        if not empty or (is_new is not None and not is_new[known].any()):
            return value
        given = [cells[i] if cells[i] == cells[i] else numbers[i] for i in known]
        drawn = _continued(_permuted(self.link(vertex), known + empty), given)
        for position, x in zip(empty, elements(drawn, len(cells))[len(known) :], strict=True):
            numbers[position] = x
        return table(numbers)

    def _given(self, vertex: Vertex) -> Scalar:
        """The given value. Its NaN numbers are drawn, given the first ones if it is an `mvn`."""
        gaps, numbers = np.isnan(self.given[vertex]), self._inputs_of(vertex)
        value = reshaped(numbers, vertex.value_shape)
        if not gaps.any():
            return value
        if isinstance(vertex, VertexArray):
            return _or_else(value, self._fresh(vertex), value)
        known = int((~gaps.all(axis=0)).sum())
        if 0 < known < len(numbers):
            value = _continued(self.link(vertex), numbers[:known])
        if not gaps[:, 0].any():
            return value
        # Its guard was false in the fit, but may be true here.
        return _or_else(numbers[0], self._fresh(vertex), value)

    def _fresh(self, vertex: Vertex) -> Scalar:
        link = vertex.link
        is_parent = vertex in self._parents
        valid = self._faultless and isinstance(link, Distribution) and link.family.knows_its_domain
        if valid and isinstance(link, Distribution):
            shifts = not is_parent and isinstance(link.family, LocationScale)
            if shifts and self._has_valid_shape(link):
                image = self.link(vertex)
                # This is NaN for a location that is not finite, and costs less than its range.
                return image.draw(noise_for(vertex)) + (image.args[-2] - image.args[-2])
            valid = link.surely_valid()
        self._faultless &= valid or not is_parent
        return _draw(vertex, self.image(link), valid)

    def _has_valid_shape(self, link: Distribution) -> bool:
        """Whether the parameters but the location are surely valid. Rows mostly share them."""
        args = (*link.args[:-2], 0.0, link.args[-1])
        if (key := (link.family.name, args)) not in self._valid_shapes:
            self._valid_shapes[key] = not link.fault and link.with_args(args).surely_valid()
        return self._valid_shapes[key]

    def shown(self, vertex: Vertex, afresh: Collection[Vertex] = ()) -> list[Scalar]:
        """The numbers to show for a vertex: those of the arm that the run took, or NaN if none.

        The vertices in `afresh` are drawn again, though the forms after them get the given value.
        """
        numbers: list[Scalar] = [NAN] * len(flattened(NAN, vertex.value_shape))
        for arm in (vertex, *self._others.get(vertex, ())):
            own = self._again(arm) if arm in afresh else self.numbers(arm)
            if arm.guard:
                own = list(map(partial(select, self.image(arm.guard)), own, numbers))
            numbers = own
        return self.outputs(vertex, numbers)

    def _again(self, vertex: Vertex) -> list[Scalar]:
        numbers, fresh = self.numbers(vertex), flattened(self._fresh(vertex), vertex.value_shape)
        if isinstance(vertex, VertexArray):
            return fresh
        is_drawn = (np.isnan(column).all() for column in self.given[vertex].T)
        return [x if own else y for x, y, own in zip(numbers, fresh, is_drawn, strict=True)]


def _has_own_value(node: Node) -> bool:
    """Whether it is a vertex, other than one that is read from a row of an array."""
    return isinstance(node, Vertex) and not node.row_of


def _or_else(number: Scalar, if_nan: Scalar, otherwise: Scalar) -> Scalar:
    return select(where(is_nan(number), 1.0, 0.0), if_nan, otherwise)


def is_multivariate_normal(vertex: Vertex) -> bool:
    return isinstance(vertex.link, Distribution) and isinstance(
        vertex.link.family, MultivariateNormal
    )


def _permuted(link: Distribution, order: list[int]) -> Distribution:
    """The distribution of an `mvn`'s numbers in another order."""
    n = link.size
    means, rows = elements(link.args[0], n), [elements(row, n) for row in elements(link.args[1], n)]
    if not link.family.takes_covariance:  # type: ignore[attr-defined]
        rows = [[dot(a, b) for b in rows] for a in rows]
    covariance = table(table(rows[i][j] for j in order) for i in order)
    return Distribution(FAMILIES["mvn"], (table(means[i] for i in order), covariance), n)


def _continued(link: Distribution, known: Sequence[Scalar]) -> Scalar:
    """Draw an `mvn` given its first numbers.

    It is μ + Lz with L lower triangular, so those fix the first numbers of z.
    """
    assert isinstance(link.family, MultivariateNormal)
    n, first = link.size, len(known)
    means, factor = elements(link.args[0], n), link.family.factor(link.args[1])
    offsets = table([*map(operator.sub, known, means), *[0.0] * (n - first)])
    z = elements(TRIANGULAR_SOLVE(factor, offsets, n), first)
    z += [Noise().normal() for _ in range(first, n)]
    values = list(map(operator.add, means, elements(TRIANGULAR_PRODUCT(factor, table(z), n), n)))
    return table([*known, *values[first:]])


def _draw(vertex: Vertex, link: Scalar, surely_valid: bool = False) -> Scalar:
    """A draw from a distribution or a random choice of them. Invalid parameters give a fault."""
    if not isinstance(link, Distribution):
        return by_option(link, partial(_draw, vertex))
    if not link.family.drawable:
        reason = "has no :draw" if link.family.proper else "is improper"
        message = f"`{vertex.name}` cannot be drawn: `{link.family.name}` {reason}"
        remedy = "give its `defdist` a :draw" if link.family.proper else "give it a proper prior"
        others = "" if vertex.site.observes else ", or a value with --set or --posterior"
        raise vertex.error(message, remedy + others)
    return (link.draw if surely_valid else link.draw_or_fault)(noise_for(vertex))
