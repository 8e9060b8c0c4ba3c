"""What a model works out from whole columns, which in a prediction keeps its value from the fit.

The model runs on the fit's data, and then on those with the new rows after them. A call that gives
another number the second time, at the same place and loop indexes, is a statistic of a column.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.frontend.builtins.builtin import Faulty
from foppl.compiler.frontend.builtins.levels import columns_of_levels
from foppl.compiler.frontend.forward import CallHook, Place, without_absent
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.items import Numbers, plain_numbers
from foppl.compiler.graph.sites import FETCHES
from foppl.compiler.graph.values import Absent, Fault, Label, Statistic, Value, Vector, is_number
from foppl.compiler.ir.nodes import Node, walk
from foppl.predicting.levels import levels_after

Function: TypeAlias = Callable[..., Value]
Indexes: TypeAlias = tuple[int, ...]
Sum: TypeAlias = tuple[float, float]  # over the fit's rows, and over all

# With this many arguments, each takes from its first what it could be given as one more.
_WITH_A_REFERENCE = {"b-spline": 2}
_TOTALS = ("count", "sum", "dot")


CallKey: TypeAlias = tuple[Place, Indexes]


class _Call(NamedTuple):
    args: Sequence[Value]
    value: Value


class Statistics(CallHook):
    """Takes part in a run of a model. This kind changes nothing."""

    is_as_written = False  # whether the run is of the real data and model, and no trial

    def call(self, place: Place, indexes: Indexes, apply: Function, args: Sequence[Value]) -> Value:
        return apply(*args)

    def call_on_numbers(self, name: str, apply: Function, args: Sequence[Value]) -> Value:
        """A call on no vector. A number that is made from statistics and constants is one too."""
        if not any(isinstance(x, Statistic) for x in args) or not all(map(_is_constant, args)):
            return apply(*args)
        kept = apply(*(float(x) if isinstance(x, Statistic) else x for x in args))
        if type(kept) is not float:
            return apply(*args)
        value = apply(*map(afresh, args))
        if type(value) is not float or value == kept:
            return kept
        is_total = all(x.added is not None for x in args if isinstance(x, Statistic))
        added = apply(*map(_added, args)) if is_total else None
        return Statistic(kept, value, added if type(added) is float else None)

    def run(self, build: Callable[[], Graph]) -> Graph:
        return build()


class Reordered(Statistics):
    """Has some sets of levels in another order, to show whether a model depends on it."""

    def __init__(self, levels: Collection[tuple[Label, ...]]) -> None:
        self._levels = levels

    def call(self, place: Place, indexes: Indexes, apply: Function, args: Sequence[Value]) -> Value:
        if place.function == "mat-cholesky":  # any order of the rows gives the same normal
            return BUILTINS["mat-diag"].apply(BUILTINS["mat-diag"].apply(*args))
        levels = BUILTINS["levels"].apply(*args) if is_category(place, args) else None
        if not (isinstance(levels, Vector) and _labels(levels) in self._levels):
            return apply(*args)
        stay = int(len(levels) > 2)  # the first may be a reference level
        others = Vector([*levels.window(0, stay), *levels.to_list()[stay:][::-1]])
        return others if place.function == "levels" else BUILTINS["codes"].apply(args[0], others)


def _labels(levels: Value) -> tuple[Label, ...]:
    return tuple(levels.levels.labels) if isinstance(levels, Vector) and levels.levels else ()


class Noted(Statistics):
    """Notes the calls of the run on the fit's data."""

    def __init__(self) -> None:
        self.calls: dict[Place, dict[Indexes, _Call]] = defaultdict(dict)

    def call(self, place: Place, indexes: Indexes, apply: Function, args: Sequence[Value]) -> Value:
        value = apply(*args)
        self.calls[place][indexes] = _Call(args, value)
        return value


class Levelled(Statistics):
    """Gives each level of the fit its code, and new ones the codes after those."""

    def __init__(self) -> None:
        self.new_levels: dict[str, list[Label]] = {}  # by the name of their column
        # The fit's levels of each column in which a new one would not be sorted after them.
        self.out_of_order: dict[tuple[Label, ...], str] = {}
        self._levels: dict[tuple[Value, ...], Vector] = {}

    def category(
        self, place: Place, args: Sequence[Value], labels: list[Label], fitted: Vector | None = None
    ) -> Value:
        """The value of `levels` or `codes`. `fitted` is the column that has those `labels`."""
        [column, *_] = args
        if isinstance(column, Absent) and place.function == "codes":
            return column
        columns = [Vector([]) if isinstance(x, Absent) else without_absent(x) for x in args]
        try:
            if (levels := self._levels.get(tuple(args))) is None:
                levels = levels_after(labels, columns_of_levels(columns), fitted)
                self._levels[tuple(args)] = levels
                if len(levels) > len(labels) and not _begins_in_order(levels, len(labels)):
                    self.out_of_order[tuple(labels)] = getattr(column, "name", None) or ""
        except Faulty as faulty:
            return faulty.fault
        if levels.levels and (new := levels.levels.labels[len(labels) :]):
            self.new_levels.setdefault(getattr(column, "name", None) or "", new)
        return levels if place.function == "levels" else _codes(column, levels)


def _begins_in_order(levels: Vector, count: int) -> bool:
    in_order = BUILTINS["levels"].apply(Vector(levels.to_list()))
    return isinstance(in_order, Vector) and in_order.to_list()[:count] == levels.to_list()[:count]


def _codes(column: Value, levels: Value) -> Value:
    """A cell that is absent stays so."""
    codes = BUILTINS["codes"].apply(cleared := without_absent(column), levels)
    if cleared is column or not (isinstance(codes, Vector) and isinstance(column, Vector)):
        return codes
    pairs = zip(column, codes, strict=True)
    marked = Vector([cell if isinstance(cell, Absent) else code for cell, code in pairs])
    marked.name = column.name
    return marked


def is_category(place: Place, args: Sequence[Value]) -> bool:
    """Whether the call finds the levels of a column."""
    return place.function == "levels" or (place.function == "codes" and len(args) == 1)


class Kept(Levelled):
    """For the run with further rows. `appended` has the lengths of the tables that they follow,
    before and after. The `renewed` sums of columns are over the rows that are shown, and the
    `filtered` totals have an element for each of some rows.
    """

    def __init__(
        self,
        fitted: Noted,
        appended: Collection[tuple[int, int]],
        filtered: Collection[CallKey] = (),
        renewed: Collection[Sum] = (),
    ) -> None:
        super().__init__()
        self._fitted, self._appended, self._renewed = fitted.calls, appended, renewed
        self._filtered = filtered
        self.first_parts: list[tuple[Place, Any, Any]] = []  # of those, with the fit's totals
        self.sums: set[Sum] = set()  # of columns
        self.result_totals: list[Node] = []  # of random numbers, which no vertex reads
        self._columns: dict[Hashable, Vector] = {}  # of categories, in the fit
        # By place: the values in the fit of the calls that now give some value.
        self._seen: dict[Place, dict[Value, set[Value]]] = defaultdict(lambda: defaultdict(set))
        self._changed: dict[Place, list[int | None]] = {}  # with the lengths of the arguments
        self._totals: dict[Place, list[Node]] = defaultdict(list)
        # Totals and what is made from them, each with what gives a count of the same rows.
        self._counted: dict[Value, Callable[[Value], Value]] = {}
        self._is_read: dict[Place, bool] = {}  # of those: whether a vertex depends on it

    def run(self, build: Callable[[], Graph]) -> Graph:
        """A total of random numbers is over the fit's if a vertex reads it, as the mean of some
        effects is. In the result alone it is over the new rows. A first run tells which.
        """
        graph = build()
        if not self._totals:
            return graph
        self.first_parts.clear()
        read = set(walk(x for vertex in graph.rolled.nodes for x in vertex.expressions()))
        self._is_read = {place: not read.isdisjoint(own) for place, own in self._totals.items()}
        return build()

    def call(self, place: Place, indexes: Indexes, apply: Function, args: Sequence[Value]) -> Value:
        value = self._call(place, indexes, apply, args)
        if not (isinstance(value, Statistic) and place.function in _TOTALS):
            return value
        self.sums.add(key := (float(value), value.afresh))
        value.added = value.afresh - value
        if key in self._renewed:
            return value.added if self._appended else value.afresh
        return value

    def _call(
        self, place: Place, indexes: Indexes, apply: Function, args: Sequence[Value]
    ) -> Value:
        if not (calls := self._fitted.get(place)):
            return apply(*args)
        old = calls.get(indexes)
        like = old or next(iter(calls.values()))
        if is_category(place, args) and not isinstance(like.value, Fault):
            return self._category(place, apply, args, like)
        if place.function == "codes" and len(args) == 2:
            return _codes(*args)
        if _WITH_A_REFERENCE.get(place.function) == len(args):
            return apply(*args, like.args[0])
        value = apply(*args)
        if isinstance(value, Node):
            if old and (place, indexes) in self._filtered:
                return self._filtered_total(place, apply, args, old)
            if not is_total(place, value) or lengths_of(args) == lengths_of(like.args):
                return value
            # In a loop, only a total of whole columns that is in the result is taken for one.
            pairs = zip(lengths_of(like.args), lengths_of(args), strict=True)
            is_of_columns = not self._is_read.get(place) and any(p in self._appended for p in pairs)
            is_one = (old and len(calls) == 1) or is_of_columns
            return self._total(place, apply, args, like.args, value) if is_one else value
        if not old:
            return self._on_a_new_row(place, args, value)
        kept = _kept(value, old.value)
        self._seen[place][_key(value)].add(_key(old.value))
        if kept is not value:
            self._changed[place] = lengths_of(args)
        return kept

    def _category(self, place: Place, apply: Function, args: Sequence[Value], old: _Call) -> Value:
        if (key := tuple(old.args)) not in self._columns:
            self._columns[key] = columns_of_levels(old.args)
        levels = BUILTINS["levels"].apply(self._columns[key])
        if not (isinstance(levels, Vector) and levels.levels):
            return apply(*args)
        return self.category(place, args, levels.levels.labels, self._columns[key])

    def _on_a_new_row(self, place: Place, args: Sequence[Value], value: Value) -> Value:
        """A loop may work out one statistic again and again."""
        if place not in self._changed:
            return value
        olds = self._seen[place].get(_key(value), set())
        if len(olds) == 1:
            [old] = olds
            return _kept(value, _from_key(old))
        if not olds and lengths_of(args) != self._changed[place]:
            return value  # of other rows, such as those of a new group
        message = (
            "this works out a number for each row from a whole column, and the fit has none that a"
            " new row could keep"
        )
        return Fault(message, "work it out beforehand, and give it as a column", refusal=True)

    def _total(
        self, place: Place, apply: Function, args: Sequence[Any], old: Sequence[Any], whole: Node
    ) -> Value:
        self._totals[place].append(whole)
        if place not in self._is_read:
            return whole
        parts = list(args)
        for position, (x, fitted) in enumerate(zip(args, lengths_of(old), strict=True)):
            if fitted is not None and self._is_read[place]:
                parts[position] = x.window(0, min(fitted, len(x)))
            elif fitted is not None and (fitted, len(x)) in self._appended and not x.levels:
                parts[position] = x.window(fitted, len(x))
        total = apply(*parts)
        if isinstance(total, Node) and not self._is_read[place]:
            self._counted[total] = afresh if lengths_of(parts) == lengths_of(args) else _added
            self.result_totals.append(total)
        return total

    def _filtered_total(
        self, place: Place, apply: Function, args: Sequence[Any], old: _Call
    ) -> Value:
        pairs = list(zip(args, lengths_of(old.args), strict=True))
        first = apply(*(x if n is None else x.window(0, min(n, len(x))) for x, n in pairs))
        total = apply(*(x if n is None else x.window(min(n, len(x)), len(x)) for x, n in pairs))
        self.first_parts.append((place, first, old.value))
        if isinstance(total, Node):
            self._counted[total] = _added
        return total

    def call_on_numbers(self, name: str, apply: Function, args: Sequence[Value]) -> Value:
        """A total is scaled by the count of its own rows, as in (/ (sum mu) (count x))."""
        totals = (x for x in args if isinstance(x, Node) and x in self._counted)
        if (count := self._counted.get(next(totals, None))) is None:
            return super().call_on_numbers(name, apply, args)
        value = apply(*(count(x) if name in ("*", "/") and _is_sum(x) else x for x in args))
        if isinstance(value, Node):
            self._counted[value] = count
        return value


def is_total(place: Place, value: Value) -> bool:
    """Whether a call on vectors makes one random number of their elements."""
    return isinstance(value, Node) and is_number(value) and place.function not in FETCHES


def lengths_of(args: Sequence[Value]) -> list[int | None]:
    return [len(x) if type(x) is Vector else None for x in args]


_LONGEST_KEY = 100


def _key(value: Value) -> Any:
    """Equal for equal numbers, and for equal short vectors of them."""
    if type(value) is Vector and len(value) <= _LONGEST_KEY and type(value.items) is list:
        return tuple(map(_key, value))
    return Fault if isinstance(value, Fault) else value


def _from_key(key: Any) -> Value:
    return Vector(list(map(_from_key, key))) if isinstance(key, tuple) else key


def _kept(value: Value, old: Value) -> Value:
    """`value`, with each constant that differs from the fit's as a statistic."""
    if type(old) is float:
        if isinstance(value, Fault):  # such as the mean of an outcome that the new rows lack
            return old
        if type(value) in (float, Statistic) and value != old:
            return Statistic(old, afresh(value))
    elif type(old) is bool and type(value) is bool:
        return old
    elif type(old) is Vector and type(value) is Vector and _may_differ(value, old):
        items = list(map(_kept, value, old))
        if any(new is not item for new, item in zip(items, value, strict=True)):
            return Vector(items)
    return value


def _may_differ(value: Vector, old: Vector) -> bool:
    if value is old or len(value) != len(old) or not isinstance(value.items, list | Numbers):
        return False
    numbers, fitted = plain_numbers(value), plain_numbers(old)
    return numbers is None or fitted is None or not np.array_equal(numbers, fitted)


def _is_constant(value: Value) -> bool:
    return isinstance(value, float | bool)


def _is_sum(value: Value) -> bool:
    return isinstance(value, Statistic) and value.added is not None


def _added(value: Any) -> Any:
    return value.added if _is_sum(value) else value


def afresh(value: Any) -> Any:
    return value.afresh if isinstance(value, Statistic) else value
