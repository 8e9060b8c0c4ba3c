"""Running a function on every row of some vectors, on as many rows at once as agree."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

import numpy as np

from foppl.compiler.frontend.axes.axis import Axis
from foppl.compiler.frontend.axes.gathering import Computed, Part, Positions, as_array, gathered
from foppl.compiler.frontend.axes.splits import ONE_BY_ONE, Irregular, Split
from foppl.compiler.graph import vertex_arrays
from foppl.compiler.graph.items import Numbers, kind_of
from foppl.compiler.graph.values import Value, Vector
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import Node
from foppl.compiler.ir.ranges import Range, range_of
from foppl.grammar import limits
from foppl.grammar.errors import FopplError

MAX_ATTEMPTS = 100

Body: TypeAlias = Callable[[int, list[Value]], Value]  # of a row's index and its elements

_BIT = Range(0.0, 1.0, whole=True)


class Roller:
    """The part of an evaluator that takes rows at once."""

    axis: Axis | None = None
    has_computed = False  # whether it has made a vector whose nodes are made late
    has_read = False  # whether it has made continuous latents or totals, for a `Read` to read
    scalars: set[Node]
    indexes: tuple[int, ...]  # of the loops around the place that evaluation has reached

    def may_read(self) -> bool:
        raise NotImplementedError

    def may_roll(self, rows: int) -> bool:
        raise NotImplementedError

    def finish(self, axis: Axis) -> None:
        """The checks that need all that an attempt has made."""
        raise NotImplementedError

    def checkpoint(self) -> Callable[[], None]:
        """Gives a function that takes back all that is added to the graph from now on."""
        raise NotImplementedError

    @contextmanager
    def rolling(self) -> Iterator[None]:
        """Lets the built-ins find it, so that their broadcasts are rolled."""
        token = ROLLER.set(self)
        try:
            yield
        finally:
            ROLLER.reset(token)

    @contextmanager
    def attempt(self, rows: Positions) -> Iterator[Axis]:
        """Evaluates these rows at once, and takes that back if it fails.

        An error becomes `Irregular`, so that the first row which has it raises it, with its index.
        """
        undo, self.axis = self.checkpoint(), Axis(rows, len(self.indexes), self.scalars)
        try:
            yield self.axis
            self.finish(self.axis)
        except (FopplError, Irregular, Split) as failure:
            undo()
            raise Irregular if isinstance(failure, FopplError) else failure from None
        finally:
            self.axis = None

    def over_rows(
        self,
        count: int,
        args: Sequence[Value],
        body: Body,
        pay: Callable[[int], None] = limits.spend,
    ) -> Vector | None:
        """The body's value for each row, or None if no rows can be taken at once.

        Parts and single rows run in the order of their first rows, so that sites, latents and
        errors come in the order in which unrolling meets them. `pay` is for the single rows.
        """
        pending: list[tuple[int, Positions]] = [(0, range(count))]
        waiting, attempts = np.empty(0, int), 0
        parts: list[Part] = []
        singles: dict[int, Value] = {}
        while pending or (len(waiting) and (parts or singles)):
            first, rows = heapq.heappop(pending) if pending else (count, range(0))
            due, waiting = np.split(waiting, [np.searchsorted(waiting, first)])
            pay(len(due))
            singles |= {row: body(row, _elements(args, row)) for row in due.tolist()}
            try:
                if (attempts := attempts + 1) > MAX_ATTEMPTS or not len(rows):
                    raise Irregular
                parts.append(self._part(rows, args, body))
            except Irregular:
                if len(rows) == count:
                    return None
                waiting = np.sort(np.concatenate([waiting, as_array(rows)]), kind="stable")
            except Split as split:
                large, rest = _divided(as_array(rows), split.parts)
                waiting = np.sort(np.concatenate([waiting, rest]), kind="stable")
                for part in large:
                    heapq.heappush(pending, (int(part[0]), part))
        if not (parts or singles):
            return None
        numbers = _as_numbers(count, parts, singles)
        self.has_computed |= not numbers
        return Vector(numbers or Computed(count, parts, singles))

    def _part(self, rows: Positions, args: Sequence[Value], body: Body) -> Part:
        """The first row is also rehearsed alone, for the checks and labels that need a constant."""
        first = int(rows[0])
        with self.attempt(rows) as axis:
            cells = [axis.settled(gathered(x, rows)) if type(x) is Vector else x for x in args]
            part = axis.part(body(first, cells))
        undo = self.checkpoint()
        kind = kind_of(body(first, _elements(args, first)))
        undo()
        value = part.value
        if isinstance(value, Column) and kind != value.kind:
            is_test = kind is bool and range_of(value).within(_BIT)
            column = Column(value.op, value.entries, bool if is_test else float)
            return Part(rows, column, [column], [])
        return part


ROLLER: ContextVar[Roller | None] = ContextVar("roller", default=None)


def _elements(args: Sequence[Value], row: int) -> list[Value]:
    return [x[row] if type(x) is Vector else x for x in args]


def _divided(rows: np.ndarray, parts: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The parts that are worth another attempt, and the other rows."""
    sizes = np.bincount(parts[parts != ONE_BY_ONE], minlength=1)
    is_large = sizes >= vertex_arrays.MIN_ROWS_A_LOOP
    is_large[sizes.argmax()] |= sizes.max() >= max(vertex_arrays.MIN_ROWS, 0.8 * len(rows))
    kept = np.flatnonzero(is_large)
    if len(kept) > MAX_ATTEMPTS or sizes.max() == len(rows):
        return [], rows
    return [rows[parts == number] for number in kept], rows[~np.isin(parts, kept)]


def _as_numbers(count: int, parts: list[Part], singles: dict[int, Value]) -> Numbers | None:
    """The rows' values as one array, if those of the parts are all data of one kind."""
    values = [part.value for part in parts]
    kinds = {x.kind if isinstance(x, Column) else kind_of(x) for x in values}
    if len(kinds) != 1 or not (kind := kinds.pop()):
        return None
    if isinstance(values[0], Column) and len(values[0].entries) == count:
        return Numbers(values[0].entries, kind)
    entries = np.full(count, np.nan)
    for rows, value, *_ in parts:
        entries[as_array(rows)] = value.entries if isinstance(value, Column) else value
    plain = {row: x for row, x in singles.items() if kind_of(x) == kind and x == x}
    entries[list(plain)] = list(plain.values())
    return Numbers(entries, kind, {row: x for row, x in singles.items() if row not in plain})
