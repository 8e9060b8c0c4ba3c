"""The elements of long vectors of constants, kept as NumPy arrays until they are asked for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from foppl.compiler.graph.values import Code, Levels, Value, Vector
from foppl.compiler.graph.vertex_arrays import MIN_ROWS, VertexArray

Kind: TypeAlias = Callable[[Any], float]


@dataclass(frozen=True)
class _Codes:
    levels: Levels

    def __call__(self, entry: float) -> Code:
        return Code(int(entry), self.levels)


def kind_of(value: Value) -> Kind | None:
    """What makes a value like this one from its entry in an array, if that holds all of it."""
    if type(value) is Code:
        return _Codes(value.levels)
    return type(value) if type(value) in (float, bool) else None  # type: ignore[return-value]


class Numbers(Sequence[Value]):
    """A column of numbers. Where an entry is NaN, `others` has the element, such as a gap."""

    def __init__(
        self, entries: np.ndarray, kind: Kind = float, others: Mapping[int, Value] | None = None
    ) -> None:
        self.entries, self.kind, self.others = entries, kind, others or {}

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: Any) -> Any:
        if type(index) is not slice:
            entry = self.entries.item(index)
            return self.kind(entry) if entry == entry else self.others[index]
        part = self.entries[index]
        gaps = np.flatnonzero(np.isnan(part)).tolist() if self.others else []
        items = (np.where(np.isnan(part), 0.0, part) if gaps else part).tolist()
        items = items if self.kind is float else list(map(self.kind, items))
        for gap in gaps:
            items[gap] = self.others[index.start + gap]
        return items

    def __iter__(self) -> Iterator[Value]:
        yield from self[0 : len(self)]


class Matrix(Sequence[Value]):
    """The rows of a table of data that has no gaps."""

    def __init__(self, entries: np.ndarray) -> None:
        self.entries = entries
        self._rows: dict[int, Vector] = {}

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            return list(map(self.__getitem__, range(index.start, index.stop)))
        if index not in self._rows:
            row = self._rows[index] = Vector(self.entries[index].tolist())
            row.origin = "data"
        return self._rows[index]


class OverAxis(Sequence[Value]):
    """Elements that have one expression, which may hold latent arrays."""

    def latent_arrays(self) -> list[VertexArray]:
        """The latent arrays that run in step with it: element i is made from their row i."""
        raise NotImplementedError


def vector_of_numbers(entries: np.ndarray, others: Mapping[int, Value] | None = None) -> Vector:
    """A short one is a list, whose elements are quicker to reach."""
    items = Numbers(entries, float, others)
    return Vector(items if len(items) >= MIN_ROWS else list(items))


def plain_numbers(value: Value) -> np.ndarray | None:
    """The array of a vector that is kept as one, and has only numbers."""
    if isinstance(value, Vector) and isinstance(items := value.items, Numbers):
        return None if items.others or value.edits else items.entries[value.start : value.stop]
    return None
