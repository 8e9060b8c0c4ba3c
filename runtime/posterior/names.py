"""Finding rows by name: `z[3]` is one row, and `z` is all of `z[0]`, `z[1]`, … in their shape."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from foppl.compiler.graph.labels import Axes, format_level
from foppl.grammar.errors import FopplError, did_you_mean

_INDEXED = re.compile(r"(.*)\[((?:0|[1-9][0-9]*)(?:,(?:0|[1-9][0-9]*))*)\]", re.DOTALL)


class UnknownName(FopplError, KeyError):
    pass


def split(name: str) -> tuple[str, tuple[int, ...]]:
    """Split "z[1,2]" into "z" and (1, 2)."""
    match = _INDEXED.fullmatch(name)
    return (match[1], tuple(map(int, match[2].split(",")))) if match else (name, ())


def labelled(names: Sequence[str], labels: Mapping[str, Axes]) -> dict[str, str]:
    """Maps `effect[2]` to `effect[york]`, for each of the names that has a labelled axis."""
    found = {}
    for name in names if labels else ():
        stem, index = split(name)
        if stem in labels and len(index) == len(labels[stem]):
            found[name] = f"{stem}[{','.join(map(format_level, labels[stem], index))}]"
    return found


def result_keys(latent: Sequence[str], result: Sequence[str], columns: np.ndarray) -> list[str]:
    """The name that finds each row of the result.

    It is `NAME_result` where a key has the name of some latents, but holds other numbers.
    """
    results = _by_stem(zip(result, columns[len(latent) :].tolist(), strict=True))
    starts = {stem[:1] for stem in results}  # which rule out most names, without splitting them
    rivals = (row for row, name in enumerate(latent) if name[:1] in starts)
    latents = _by_stem((latent[row], int(columns[row])) for row in rivals)
    renamed: dict[str, str] = {}
    for stem in filter(latents.__contains__, results):
        if not (results[stem] <= latents[stem] or latents[stem] <= results[stem]):
            name = stem
            while name in latents or name in results:
                name += "_result"
            renamed[stem] = name
    pairs = ((split(name)[0], name) for name in result)
    return [renamed.get(stem, stem) + name[len(stem) :] for stem, name in pairs]


def _by_stem(columns: Iterable[tuple[str, int]]) -> dict[str, set[tuple[str, int]]]:
    rows: dict[str, set[tuple[str, int]]] = {}
    for name, column in columns:
        rows.setdefault(split(name)[0], set()).add((name, column))
    return rows


class Names:
    def __init__(self, rows: Sequence[str], labels: Mapping[str, Axes] | None = None) -> None:
        """Of two rows with one name, the first is found. A row is also found by its label."""
        self._by_label = {label: name for name, label in labelled(rows, labels or {}).items()}
        self.rows = rows
        self._found: dict[str, np.ndarray] = {}

    @cached_property
    def stems(self) -> dict[str, dict[tuple[int, ...], int]]:
        stems: dict[str, dict[tuple[int, ...], int]] = {}
        for row, name in enumerate(self.rows):
            stem, index = split(name)
            members = stems.setdefault(stem, {})
            if not members or len(index) == len(next(iter(members))):
                members.setdefault(index, row)
        return stems

    def find(self, name: str) -> np.ndarray:
        """The rows under a name, in their shape. -1 fills the holes of a ragged one."""
        if name not in self._found:
            self._found[name] = self._search(name)
        return self._found[name]

    def _search(self, name: str) -> np.ndarray:
        stem, prefix = split(self._by_label.get(name, str(name)).replace(", ", ","))
        members = self.stems.get(stem, {})
        if prefix in members:
            return np.array(members[prefix])
        under = {i[len(prefix) :]: row for i, row in members.items() if i[: len(prefix)] == prefix}
        if not under:
            hint = did_you_mean(stem, self.stems) if not members else None
            known = f"the names are {', '.join(list(self.stems)[:12])}" if self.stems else None
            raise UnknownName(f"nothing is named `{name}`", hint=hint or known)
        indexes = np.array(list(under))
        rows = np.full(indexes.max(axis=0) + 1, -1)
        rows[tuple(indexes.T)] = list(under.values())
        return rows

    def gather(self, values: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        """A number for each row, and whether `values` gave it."""
        numbers, given = np.zeros(len(self.rows) + 1), np.zeros(len(self.rows) + 1, bool)
        for name, value in values.items():
            rows = self.find(name)
            try:
                numbers[rows] = np.asarray(value, float)
            except (TypeError, ValueError):
                shape = "×".join(map(str, rows.shape))
                wanted = f"numbers in the shape {shape}" if shape else "one number"
                raise FopplError(f"the value for `{name}` must be {wanted}") from None
            given[rows] = True
        return numbers[:-1], given[:-1]
