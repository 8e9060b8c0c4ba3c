"""The values of the language. Vectors and maps exist only here; a graph holds scalars."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypeGuard

from foppl.compiler.distributions import DIRAC, Distribution
from foppl.compiler.graph.cells import Missing, Nil
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import Element, Selection
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.grammar import limits
from foppl.grammar.errors import FopplError, Span, counted
from foppl.grammar.forms import Keyword
from foppl.grammar.reader import write_atom


@dataclass(slots=True, eq=False)
class Fault:
    """A value that could not be computed. It does harm only where it is used."""

    message: str
    hint: str | None = None
    refusal: bool = False  # using it refuses the program, even under a guard
    span: Span | None = None
    chain: Iterable[str] = ()

    def error(self) -> FopplError:
        return FopplError(self.message, self.span, self.hint, list(self.chain))


class Absent(Fault):
    """Stands for what the data of a simulation lack. It may be observed, and nothing else."""


@dataclass(slots=True, eq=False)
class Choice:
    """Random alternatives of different kinds, such as a number or nil: `cases[tag]`.

    The numbers inside a case are faults on the runs that take another case. The parameters of
    distributions need not be, if there is more than one family.
    """

    tag: Node
    cases: Vector


class PointMass(Distribution):
    """A `dirac` of something that is no number, such as a vector or a keyword."""

    __slots__ = ("point",)

    def __init__(self, point: Value) -> None:
        super().__init__(DIRAC, (math.nan,))
        self.point = point

    def __reduce__(self) -> tuple[Any, ...]:
        return PointMass, (self.point,)


class Keyed(Distribution):
    """A `categorical` of a map. A graph holds the `discrete` of an index among its keys."""

    __slots__ = ("indexes", "keys")

    def __init__(self, indexes: Distribution, keys: Vector) -> None:
        super().__init__(indexes.family, indexes.args, indexes.size, indexes.fault)
        self.indexes, self.keys = indexes, keys

    def __reduce__(self) -> tuple[Any, ...]:
        return Keyed, (self.indexes, self.keys)


Label: TypeAlias = str | float


@dataclass(slots=True, eq=False)
class Levels:
    """The levels of a category, as they label rows."""

    labels: list[Label]
    met: set[Node] = field(default_factory=set)  # in the vectors that have been given these labels

    def __reduce__(self) -> tuple[Any, ...]:
        return Levels, (self.labels,)


class Code(float):
    """The index of a level. It passes the labels on to a vector that it indexes."""

    __slots__ = ("levels",)
    levels: Levels

    def __new__(cls, index: int, levels: Levels) -> Code:
        code = super().__new__(cls, index)
        code.levels = levels
        return code

    def __reduce__(self) -> tuple[Any, ...]:
        return Code, (int(self), self.levels)


class Statistic(float):
    """In a prediction: a number that has its value from the fit, and is `afresh` as a size.

    A count or a sum also has its value over the `added` rows.
    """

    __slots__ = ("added", "afresh")
    afresh: float
    added: float | None

    def __new__(cls, kept: float, afresh: float, added: float | None = None) -> Statistic:
        statistic = super().__new__(cls, kept)
        statistic.afresh, statistic.added = afresh, added
        return statistic

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)


_SHORT = 30  # elements, which take less time to copy than to count


def _worth_keeping(edits: dict[Any, Any], size: int) -> bool:
    """Edits lie over a shared base until there are √size of them, so a `put` costs √size."""
    return len(edits) ** 2 <= size


class Vector:
    """A persistent vector: a window on shared items, under a few edits."""

    __slots__ = ("edits", "items", "levels", "memo", "name", "origin", "start", "stop")

    def __init__(
        self,
        items: Sequence[Value],
        start: int = 0,
        stop: int | None = None,
        edits: dict[int, Value] | None = None,
    ) -> None:
        self.items = items
        self.start = start
        self.stop = len(items) if stop is None else stop
        self.edits = edits
        self.memo: dict[Hashable, Any] | None = None  # what has been worked out from it
        self.name: str | None = None  # of a column of data
        self.origin: Literal["data", "derived"] | None = None  # from the data, that is
        self.levels: Levels | None = None  # that its elements stand for

    def __reduce__(self) -> tuple[Any, ...]:
        return Vector, (self.to_list(),), (None, {"levels": self.levels, "name": self.name})

    def __len__(self) -> int:
        return self.stop - self.start

    def __getitem__(self, index: int) -> Value:
        position = self.start + index
        if self.edits and position in self.edits:
            return self.edits[position]
        return self.items[position]

    def __iter__(self) -> Iterator[Value]:
        return iter(self.to_list())

    def to_list(self) -> list[Value]:
        if self.stop - self.start > _SHORT:
            limits.spend_on_copying(self.stop - self.start)
        items: list[Value] = self.items[self.start : self.stop]  # type: ignore[assignment]
        if self.edits:
            for position, value in self.edits.items():
                if self.start <= position < self.stop:
                    items[position - self.start] = value
        return items

    def window(self, start: int, stop: int) -> Vector:
        return Vector(self.items, self.start + start, self.start + stop, self.edits)

    def extended(self, values: Sequence[Value]) -> Vector:
        limits.ELEMENTS.check(self.stop - self.start + len(values))
        if isinstance(self.items, list) and self.stop == len(self.items):
            self.items.extend(values)  # every other window on the items ends before these
            return Vector(self.items, self.start, None, self.edits)
        return Vector([*self, *values])

    def with_item(self, index: int, value: Value) -> Vector:
        edits = {**(self.edits or {}), self.start + index: value}
        edited = Vector(self.items, self.start, self.stop, edits)
        return edited if _worth_keeping(edits, len(self)) else Vector(edited.to_list())


@dataclass(slots=True, eq=False)
class Map:
    """A persistent map, in the order of insertion. Its keys come from `as_key`."""

    base: dict[Hashable, Value]
    edits: dict[Hashable, Value] = field(default_factory=dict)
    _values: Vector | None = None

    def __contains__(self, key: Hashable) -> bool:
        return key in self.edits or key in self.base

    def __getitem__(self, key: Hashable) -> Value:
        return self.edits[key] if key in self.edits else self.base[key]

    def to_dict(self) -> dict[Hashable, Value]:
        return self.base | self.edits

    def with_item(self, key: Hashable, value: Value) -> Map:
        edited = Map(self.base, {**self.edits, key: value})
        return edited if _worth_keeping(edited.edits, len(self.base)) else Map(edited.to_dict())

    def key_vector(self) -> Vector:
        return Vector(list(map(from_key, self.to_dict())))

    def value_vector(self) -> Vector:
        if self._values is None:
            self._values = Vector(list(self.to_dict().values()))
        return self._values


Value: TypeAlias = float | str | Keyword | Node | Vector | Map | Choice | Fault | Missing | None


Structure: TypeAlias = Vector | Map | Choice | PointMass  # a value that holds other values


class NotAKey(Exception):
    """The value is random, or of a kind that cannot be a key."""


def as_key(value: Value) -> Hashable:
    if isinstance(value, Vector):
        return tuple(map(as_key, value))
    if isinstance(value, Node | Map | Choice | Fault):
        raise NotAKey
    return None if isinstance(value, Missing) else value


def from_key(key: Any) -> Value:
    return Vector(list(map(from_key, key))) if isinstance(key, tuple) else key


_NUMBERS = (float, Node, bool)
# Testing a value's exact type is the quickest way to know most numbers, in the hottest loops.
COMMON_NUMBERS = frozenset([float, bool, Code, Node, Vertex, Element, Selection])


def is_number(value: object) -> TypeGuard[Scalar]:
    return isinstance(value, _NUMBERS) and not isinstance(value, Distribution)


def leading_elements(vector: Vector, most: int = 100) -> list[Value]:
    """The first of those that are there, at any depth. They show what kind of vector it is."""
    found: list[Value] = []
    for item in map(vector.__getitem__, range(len(vector))):
        if isinstance(item, Vector):
            return leading_elements(item, most)
        if not isinstance(item, Nil | Fault):
            found.append(item)
            if len(found) == most:
                break
    return found


def describe(value: Value) -> str:
    """A few words on a value, for a message."""
    match value:
        case Vector():
            return f"a vector of {counted(len(value), 'element')}"
        case Map():
            return f"a map of {counted(len(value.to_dict()), 'key')}"
        case Distribution():
            return f"a `{value.family.name}` distribution"
        case Node():
            return "a random number"
        case Choice():
            return "a random value"
        case Fault():
            return "a fault"
        case Missing():
            return f"the empty cell at {value.place}"
    text = write_atom(value)
    return text if len(text) <= 40 else f"{text[:39]}…"
