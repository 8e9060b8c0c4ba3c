"""Keeping what a model works out from a whole column at the value that it had in the fit.

The model is built on the fit's data, and then on those with the new rows after them. If a call
gives another number the second time, at the same place and loop indexes, it is a statistic, as
(mean x) is. It then gives a `Statistic`: the fit's number, with the new one for use as a size.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.frontend.builtins.levels import columns_of_levels
from foppl.compiler.frontend.forward import CallHook, Place
from foppl.compiler.graph.items import Numbers, plain_numbers
from foppl.compiler.graph.values import Fault, Statistic, Value, Vector, from_key
from foppl.compiler.ir.nodes import Node
from foppl.predicting.levels import ExtendedLevels, codes_of, finds_levels, labels_of

Apply: TypeAlias = Callable[..., Value]
Indexes: TypeAlias = tuple[int, ...]

_MAX_KEY_LENGTH = 100


class RecordedCall(NamedTuple):
    args: Sequence[Value]
    value: Value


Calls: TypeAlias = dict[Place, dict[Indexes, RecordedCall]]


class CallRecorder(CallHook):
    def __init__(self) -> None:
        self.calls: Calls = defaultdict(dict)
        # Rows that are taken at once are evaluated more than once, and `calls` has only the last.
        self.history: list[tuple[Place, RecordedCall]] = []

    def call(self, place: Place, indexes: Indexes, apply: Apply, args: Sequence[Value]) -> Value:
        value = apply(*args)
        self.calls[place][indexes] = call = RecordedCall(args, value)
        self.history.append((place, call))
        return value


class StatisticArithmetic(CallHook):
    """Makes a number that comes from statistics and constants, as (inc (max t)), a statistic."""

    def call_on_numbers(self, name: str, apply: Apply, args: Sequence[Value]) -> Value:
        statistics = [x for x in args if isinstance(x, Statistic)]
        if not statistics or not all(isinstance(x, float | bool) for x in args):
            return apply(*args)
        kept = apply(*(float(x) if isinstance(x, Statistic) else x for x in args))
        if type(kept) is not float:
            return apply(*args)
        value = apply(*map(over_all_rows, args))
        if type(value) is not float or value == kept:
            return kept
        added = apply(*map(over_new_rows, args)) if all(map(is_sum, statistics)) else None
        return Statistic(kept, value, added if type(added) is float else None)


class KeptStatistics(StatisticArithmetic):
    """Gives statistics and levels the values that they have among the `fitted` calls."""

    def __init__(self, fitted: Calls) -> None:
        self.fitted, self.levels = fitted, ExtendedLevels()
        self._columns: dict[Hashable, Vector] = {}  # of categories, in the fit
        # For each place and each value that it gives now, the values that it gave in the fit.
        self._values_in_fit: dict[tuple[Place, Any], set[Any]] = defaultdict(set)
        # The places that give statistics, with the lengths of their arguments.
        self._statistics: dict[Place, list[int | None]] = {}

    def call(self, place: Place, indexes: Indexes, apply: Apply, args: Sequence[Value]) -> Value:
        if not (calls := self.fitted.get(place)):
            return apply(*args)
        old = calls.get(indexes)
        similar = old or next(iter(calls.values()))
        if finds_levels(place, args) and not isinstance(similar.value, Fault):
            return self._levels_or_codes(place, apply, args, similar)
        if place.function == "codes" and len(args) == 2:
            return codes_of(*args)
        if place.function == "b-spline" and len(args) == 2:
            return apply(*args, similar.args[0])  # the column that its knots come from
        value = apply(*args)
        if isinstance(value, Node):
            return value
        if not old:
            return self._on_a_new_row(place, args, value)
        kept = _kept(value, old.value)
        self._values_in_fit[place, _key(value)].add(_key(old.value))
        if kept is not value:
            self._statistics[place] = lengths_of(args)
        return kept

    def _levels_or_codes(
        self, place: Place, apply: Apply, args: Sequence[Value], old: RecordedCall
    ) -> Value:
        if (key := tuple(old.args)) not in self._columns:
            self._columns[key] = columns_of_levels(old.args)
        levels = BUILTINS["levels"].apply(self._columns[key])
        if not (isinstance(levels, Vector) and levels.levels):
            return apply(*args)
        return self.levels.apply(place, args, labels_of(levels), self._columns[key])

    def _on_a_new_row(self, place: Place, args: Sequence[Value], value: Value) -> Value:
        """A loop may work out a statistic on each row, as with the mean of the row's group.

        A new row keeps the number that is kept by the fit's rows which now give the same value.
        """
        if place not in self._statistics:
            return value
        olds = self._values_in_fit.get((place, _key(value)), set())
        if len(olds) == 1:
            return _kept(value, from_key(*olds))
        if not olds and lengths_of(args) != self._statistics[place]:
            return value  # it is of other rows, such as those of a new group
        message = (
            "this works out a number for each row from a whole column, and the fit has none that a"
            " new row could keep"
        )
        return Fault(message, "work it out beforehand, and give it as a column", refusal=True)


def lengths_of(args: Sequence[Value]) -> list[int | None]:
    return [len(x) if type(x) is Vector else None for x in args]


def _key(value: Value) -> Any:
    """A key that is equal for equal numbers, and for equal short vectors of them."""
    if type(value) is Vector and len(value) <= _MAX_KEY_LENGTH and type(value.items) is list:
        return tuple(map(_key, value))
    return Fault if isinstance(value, Fault) else value


def _kept(value: Value, old: Value) -> Value:
    """`value`, with each constant that differs from the fit's replaced by a statistic."""
    if type(old) is float:
        if isinstance(value, Fault):  # such as the mean of an outcome that the new rows lack
            return old
        if type(value) in (float, Statistic) and value != old:
            return Statistic(old, over_all_rows(value))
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


def is_sum(value: Value) -> bool:
    """Whether it is a count or a sum of a column, or is made from those."""
    return isinstance(value, Statistic) and value.added is not None


def over_new_rows(value: Any) -> Any:
    return value.added if is_sum(value) else value


def over_all_rows(value: Any) -> Any:
    return value.afresh if isinstance(value, Statistic) else value
