"""The rules for `sample` and `observe` on many rows at once, which make one vertex of them."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from functools import partial
from itertools import islice

import numpy as np

from foppl.compiler.analysis.vertices import finite_values, is_continuous, may_fault
from foppl.compiler.distributions import Distribution
from foppl.compiler.frontend.array_names import ArrayNames
from foppl.compiler.frontend.axes.axis import MAX_OPTIONS, Axis, check_family
from foppl.compiler.frontend.axes.elementwise import Shape, by_matrix_rows, rolled_shape, shape_of
from foppl.compiler.frontend.axes.gaps import present_cells
from foppl.compiler.frontend.axes.gathering import as_array
from foppl.compiler.frontend.axes.latents import (
    check_labels,
    check_reads,
    finite_arrays_in,
    start_of,
)
from foppl.compiler.frontend.axes.nests import merged_across_steps, merged_within_rows
from foppl.compiler.frontend.axes.roller import Body, Roller
from foppl.compiler.frontend.axes.splits import Irregular
from foppl.compiler.frontend.budget import Cost
from foppl.compiler.frontend.builder import Builder, Form
from foppl.compiler.frontend.builtins.broadcasting import broadcast_size
from foppl.compiler.frontend.builtins.distributions.scoring import gives_numbers
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.alternatives import merge_arms
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.sites import Context
from foppl.compiler.graph.values import Choice, Fault, Value, Vector
from foppl.compiler.graph.vertex import Vertex, by_site
from foppl.compiler.graph.vertex_arrays import Previous, VertexArray
from foppl.compiler.ir.columns import Column, data_column, is_data
from foppl.compiler.ir.nodes import Node, Scalar, next_serial, walk
from foppl.grammar import limits
from foppl.grammar.errors import Span

MAX_FAILURES = 20  # more than successes, before the attempts at one place inside a loop stop
# A latent array forgoes the passes that need single latents. This many observations in each row
# make that worthwhile for as many times fewer rows.
WIDE_ROW = 20

_FIELDS = tuple(vars(Builder()))


class Latents(IntEnum):
    """Which latents may be arrays. Only `ALL` also lets one axis `Read` the rows of another."""

    NONE = 0
    FINITE = 1
    ALL = 2


def _needs_constants(array: Vertex) -> bool:
    """Whether data that pass for random could decide its arm, or show a fault in it."""
    return bool(array.guard) or may_fault(array) or not is_data(array.value or 0.0)


class RollingBuilder(ArrayNames, Roller):
    draws_outcomes = False  # whether an `observe` may be a latent array, as in a simulation
    takes_gaps = True  # whether a recurrence may have missing cells

    def __init__(self) -> None:
        super().__init__()
        self.scalars = set()
        self.first_site = 0  # of those that the attempt has made
        self.latents = Latents.ALL
        self.has_stand_ins = False  # latent arrays, or the last state of a scan
        self.observing: set[Context] = set()  # the loops that observe, and the calls inside them
        self._loop_starts: dict[int, int] = {}  # a serial for the unrolled loop at each depth
        self._failures: Counter[Context] = Counter()

    def may_read(self) -> bool:
        return self.latents is Latents.ALL

    def may_roll(self, rows: int) -> bool:
        """Inside a loop, only if that observes: other values are usually taken apart again."""
        if self.axis or not vertex_arrays.MIN_ROWS <= rows <= limits.ELEMENTS.maximum:
            return False
        is_promising = self._failures[self.context] < MAX_FAILURES
        return not self.indexes or (self.context in self.observing and is_promising)

    def begin_steps(self, count: int) -> None:
        """Before the steps of a loop are evaluated one by one."""
        depth = len(self.indexes)
        is_long = count >= vertex_arrays.ROWS_A_SOURCE
        self._loop_starts[depth + 1] = next_serial() if is_long else self._loop_starts.get(depth, 0)

    def over_rows(
        self,
        count: int,
        args: Sequence[Value],
        body: Body,
        pay: Callable[[int], None] = limits.spend,
    ) -> Vector | None:
        made = super().over_rows(count, args, body, pay)
        self._failures[self.context] += -1 if made else 1
        return made

    def pay(self, cost: Cost, span: Span) -> None:
        """For rows that are made one by one."""
        self.reserve(int(cost.vertices), span)

    def checkpoint(self) -> Callable[[], None]:
        fields = {name: getattr(self, name) for name in _FIELDS}
        fields["nameless"] = self.nameless.copy()
        vertices, sites, unclaimed = len(self.vertices), len(self.sites), len(self.unclaimed)
        self.first_vertex, self.first_site = vertices, sites

        def undo() -> None:
            vars(self).update(fields)
            del self.vertices[vertices:], self.unclaimed[unclaimed:]
            while len(self.sites) > sites:
                self.sites.popitem()

        return undo

    def narrow(self, test: Scalar) -> Node | None:
        if self.axis and isinstance(test, Column):
            self.axis.branch_on(test)
        return super().narrow(test)

    def over_axis(self, first: Vertex) -> Vertex:
        axis = self.axis
        assert axis
        if len(first.index) > 1:  # the arrays of a nest are copied into one
            limits.spend(len(axis.rows))
        indexes = np.tile(np.array(first.index, np.int32), (len(axis.rows), 1))
        if first.index:
            indexes[:, axis.depth] = as_array(axis.rows)
        if mask := self._mask(axis):
            first.guard, indexes = None, indexes[mask.entries != 0]
        self.vertices[-1] = array = VertexArray(first, indexes, mask)
        self._check(array, axis)
        return array

    def _mask(self, axis: Axis) -> Column | None:
        """The guard, if it is data."""
        if not (self.guard and axis.takes_gaps and axis.is_of_data(self.guard)):
            return None
        if not isinstance(mask := axis.settled(self.guard), Column):
            raise Irregular
        return mask

    def _refuse_unless_guarded(self, form: Form, fault: Fault) -> None:
        if self.axis and self.axis.takes_both_arms:
            raise Irregular  # the guard may be data
        super()._refuse_unless_guarded(form, fault)

    def _observe_with_gaps(
        self, form: Form, link: Value, value: Value, observed: str | None
    ) -> Value:
        """A column with gaps is observed in some rows, and drawn in the others."""
        axis = self.axis
        if not (axis and axis.takes_gaps and (column := present_cells(value, axis))):
            return super().observe(form, link, value, observed)
        is_present, cells = column
        reached = mask.entries != 0 if (mask := self._mask(axis)) else True
        outer, arms, axis.takes_both_arms = self.guard, [], True
        if outer and not mask:
            raise Irregular
        for rows, x in (is_present & reached, cells), (~is_present & reached, None):
            self.guard = data_column(rows.astype(float), bool)  # type: ignore[assignment]
            arms.append(self._observe_one(form, link, x, observed) if rows.any() else cells)
        self.guard = outer
        return axis.settled(merge_arms(data_column(is_present.astype(float), bool), *arms))  # type: ignore[arg-type]

    def _check(self, array: VertexArray, axis: Axis) -> None:
        """Raises `Irregular` or `Split` unless the later passes can take these rows as an array."""
        if any(axis.settled(x) is not x for x in array.expressions()):
            raise Irregular
        axis.check_size(array.expressions())
        latents = finite_arrays_in(array.expressions())
        if latents and axis.depth:
            raise Irregular
        if array.kind == "factor":
            return
        check_family(array.link, 0.0 if array.value is None else array.value)
        link = array.distribution
        is_chosen = array.guard or latents or Previous in map(type, walk([link]))
        if is_chosen and not link.family.knows_its_domain:
            raise Irregular  # its integral is checked against those of its rivals, row by row
        if array.mask and not (link.family.has_fixed_support and link.family.knows_its_domain):
            raise Irregular
        if array.value is not None:
            return axis.check_observed(link, array.value)
        # Names are plain when a latent has every row of the outermost loop, or its missing cells.
        is_missing = array.site.observes and not self.draws_outcomes
        is_whole = isinstance(axis.rows, range) and array.index and not axis.depth
        if (
            array.guard
            or is_missing != bool(array.mask)
            or not (is_whole and self._may_be_array(array))
        ):
            raise Irregular

    def finish(self, axis: Axis) -> None:
        made = self.vertices[self.first_vertex :]
        axis.width = max([axis.width, *map(len, by_site(made).values())])
        axis.check_sharing(self._loop_starts.get(axis.depth, 0))
        check_labels(made)  # type: ignore[arg-type]
        latents = [vertex for vertex in made if vertex.kind == "sample"]
        if axis.takes_both_arms and any(map(_needs_constants, made)):
            raise Irregular
        new = set(islice(self.sites.values(), self.first_site, None))
        sites = (own for site, own in by_site(made).items() if site in new)
        firsts = [min(v.index_at(0)[axis.depth :] for v in own)[:1] for own in sites]  # type: ignore[attr-defined]
        if firsts != sorted(firsts):
            raise Irregular  # sites are named in the order in which the rows reach them
        is_read = any(map(is_continuous, latents)) or any(vertex.mask for vertex in made)
        weight = len(axis.rows) * max(axis.width / WIDE_ROW, 1)
        if is_read and weight < vertex_arrays.MIN_ROWS_A_LOOP:
            raise Irregular
        self.vertices[self.first_vertex :] = merged_within_rows(made, axis)
        self.has_stand_ins |= bool(latents)
        self.has_read |= is_read

    def _may_be_array(self, latent: VertexArray) -> bool:
        """A finite one can be summed out row by row, since it meets no other row's."""
        if is_continuous(latent) or latent.mask:
            family = latent.distribution.family
            is_usual = family.proper and family.drawable and family.knows_its_domain
            is_usual = is_usual and not family.has_atoms
            return is_usual and latent.rows <= limits.VERTICES.maximum and self.may_read()
        values = finite_values(latent)
        return bool(self.latents and values and 1 < values.size <= MAX_OPTIONS)

    def observe(self, form: Form, link: Value, value: Value, observed: str | None) -> Value:
        if type(link) is Distribution and type(value) is not Vector:
            rule = self._observe_with_gaps if type(value) is Choice else self._observe_one
            return rule(form, link, value, observed)
        is_broadcast = (type(link) is Vector or type(value) is Vector) and gives_numbers(link)
        shape = rolled_shape([link, value]) if is_broadcast else ()
        if self.axis:
            limits.ELEMENTS.check(len(self.axis.rows) * broadcast_size([link, value], [0, 0]))
        if not shape or shape not in map(shape_of, (link, value)):
            return super().observe(form, link, value, observed)
        is_given = True

        def row(own_link: Value, cell: Value) -> Value:
            nonlocal is_given
            observe = self.observe if shape[1:] else self._observe_one
            is_given &= (result := observe(form, own_link, cell, observed)) is cell
            return result

        made = self._broadcast(form, shape, row, [link, value])
        if made is None:
            return super().observe(form, link, value, observed)
        return value if is_given else made

    def factor(self, form: Form, value: Value) -> None:
        shape = rolled_shape([value]) if type(value) is Vector else ()
        if not (shape and self._broadcast(form, shape, partial(self.factor, form), [value])):
            super().factor(form, value)

    def _broadcast(
        self, form: Form, shape: Shape, row: Callable[..., Value], args: list[Value]
    ) -> Vector | None:
        """Along the first axis or, for a matrix with few rows, along each row."""
        vectors, with_cells = by_matrix_rows(args) if shape[1:] else (args, lambda *cells: cells)
        (rows, *width), indexes, may_roll = shape, self.indexes, self.may_roll(shape[0])
        outer, self.context = self.context, self.axis_context(form)
        self.observing.add(self.context)

        def body(index: int, cells: Sequence[Value]) -> Value:
            self.indexes = (*indexes, index)
            value = row(*with_cells(*cells))
            self.indexes = indexes
            return value

        made = self.draw_rows(rows, vectors, body, Cost(1, 1), form.span) if may_roll else None
        if made is None and width and width[0] >= vertex_arrays.MIN_ROWS:
            limits.ELEMENTS.check(math.prod(shape), form.span)
            self.begin_steps(rows)
            results = []
            for index, cells in enumerate(zip(*vectors, strict=True)):
                results.append(body(index, cells))
                if not index and VertexArray not in map(type, self.vertices[-width[0] :]):
                    limits.VERTICES.check(math.prod(shape), form.span)
            made = Vector(results)
        self.context = outer
        if made is None:
            limits.VERTICES.check(math.prod(shape), form.span)
        return made

    def draw_rows(
        self, rows: int, args: Sequence[Value], body: Body, each: Cost, span: Span
    ) -> Vector | None:
        return self.over_rows(rows, args, body, lambda n: self.pay(each.times(n), span))

    def is_rolled(self) -> bool:
        return self.has_computed or self.has_stand_ins or bool(self.arrays())

    def finished(
        self,
        result: Value,
        span: Span,
        warnings: list[str],
        data: Mapping[str, Value] | None = None,
    ) -> Graph:
        if self.is_rolled():
            self.vertices = merged_across_steps(self.vertices)
        return super().finished(result, span, warnings, data)

    def check(self, graph: Graph) -> None:
        """Raises `NeedsUnrolling` if the finished graph uses its arrays as only vertices can be."""
        if self.has_stand_ins or self.has_read:
            check_reads(graph, self.may_read())
        self.check_result_names(graph)
        for array in self.arrays():
            array.start = start_of(array.previous.first, graph) if array.previous else []
