"""A posterior's summary as rows that can be looked up and printed."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, starmap
from typing import Any, NamedTuple, Self

import numpy as np

from foppl.compiler.graph.labels import Axes
from foppl.compiler.graph.sites import is_inner_draw, is_inside
from foppl.grammar.errors import display_width, printable
from foppl.runtime.posterior.names import labelled, split
from foppl.runtime.posterior.summary import FIELDS

MAX_LATENTS_SHOWN = 20
MAX_RESULTS_SHOWN = 200

Row = dict[str, Any]


class Section(NamedTuple):
    title: str
    rows: Sequence[Row]
    most: int  # to show


class _RowCache:
    """Makes each row when it is first asked for, since there may be millions."""

    def __init__(self, names: list[str], numbers: np.ndarray) -> None:
        self.names, self.numbers = names, numbers
        self.labels: Mapping[str, Axes] = {}
        self._rows: dict[int, Row] = {}

    def rows(self, positions: np.ndarray) -> list[Row]:
        new = [position for position in positions.tolist() if position not in self._rows]
        numbers, names = self.numbers[new], list(map(self.names.__getitem__, new))
        cells = np.where(np.isfinite(numbers), numbers, None).tolist()  # type: ignore[call-overload]
        labels = labelled(names, self.labels)
        for position, name, own in zip(new, names, cells, strict=True):
            row = self._rows[position] = dict(zip(("name", *FIELDS), (name, *own), strict=True))
            if name in labels:
                row["label"] = labels[name]
        return list(map(self._rows.__getitem__, positions.tolist()))


class _LazyRows(Sequence[Row]):
    def __init__(self, table: _RowCache, positions: np.ndarray) -> None:
        self._table, self._positions = table, positions

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, index: Any) -> Any:
        rows = self._table.rows(np.atleast_1d(self._positions[index]))
        return rows if isinstance(index, slice) else rows[0]


def shown_name(row: Row) -> str:
    return str(row.get("label", row["name"]))


def format_cell(row: Row, field: str) -> str:
    """The sd gets three digits, and the other numbers of its row as many decimals."""
    value = row[field]
    if value is None:
        return "-"
    if field == "r_hat":
        return f"{value:.3f}"
    if field.startswith("ess"):
        return f"{value:.0f}"
    if not row["sd"]:
        return f"{value:.6g}"
    decimals = max(2 - math.floor(math.log10(row["sd"])), 0) + (field == "mcse")
    if decimals > 9 or abs(value) >= 1e9:
        digits = math.floor(math.log10(max(abs(value) / row["sd"], 1)))
        return f"{value:.{min(digits + 2, 15)}e}"
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


@dataclass(init=False, repr=False, eq=False)
class _Key(str):
    """A row's name that also has its fields, which makes `pandas.DataFrame(summary)` the table.

    pandas lists the keys of a mapping, and makes a row of each that is a dataclass.
    """

    __annotations__ = {"name": str, **dict.fromkeys(FIELDS, float)}

    def __new__(cls, key: str, row: Row) -> Self:
        self = super().__new__(cls, key)
        numbers = {field: math.nan if row[field] is None else row[field] for field in FIELDS}
        vars(self).update(numbers, name=shown_name(row))
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


class Summary(Mapping[str, Row]):
    """Maps the name of each row to its mean, sd, quantiles and diagnostics."""

    def __init__(
        self,
        result_names: list[str],
        result: np.ndarray,
        latent_names: list[str],
        latent: np.ndarray,
        is_observed: np.ndarray | None = None,
        result_keys: Sequence[str] = (),
    ) -> None:
        """`is_observed` marks those among the latents that a simulation drew for an `observe`.

        `result_keys` find the result's rows, where their names are also those of other latents.
        """
        self._result, self._drawn = _RowCache(result_names, result), _RowCache(latent_names, latent)
        self._is_observed = np.zeros(len(latent), bool) if is_observed is None else is_observed
        self._result_keys = result_keys or result_names

    def with_labels(self, of_sites: Mapping[str, Axes], of_result: Mapping[str, Axes]) -> Self:
        """Give a `label`, such as `effect[york]`, to each row that a category indexes."""
        self._drawn.labels, self._result.labels = of_sites, of_result
        return self

    @cached_property
    def result(self) -> list[Row]:
        return self._result.rows(np.arange(len(self._result.names)))

    @cached_property
    def observed(self) -> list[Row]:
        return self._drawn.rows(np.flatnonzero(self._is_observed))

    @cached_property
    def latent(self) -> list[Row]:
        return self._drawn.rows(np.flatnonzero(~self._is_observed))

    @cached_property
    def _by_label(self) -> dict[str, Row]:
        rows: dict[str, Row] = {}
        for key, row in self._by_name.items():
            if "label" in row:
                indexes = row["label"].removeprefix(split(row["name"])[0])
                rows.setdefault(split(key)[0] + indexes, row)
        return rows

    @cached_property
    def _by_name(self) -> dict[str, Row]:
        rows: dict[str, Row] = {}
        for key, row in zip(self._result_keys, self.result, strict=True):
            rows.setdefault(key, row)
        for row in (*self.observed, *self.latent):
            rows.setdefault(row["name"], row)
        return rows

    def __getitem__(self, name: str) -> Row:
        return self._by_label.get(name) or self._by_name[name]

    def __iter__(self) -> Iterator[str]:
        return starmap(_Key, self._by_name.items())

    def __len__(self) -> int:
        return len(self._by_name)

    @cached_property
    def _others(self) -> _LazyRows:
        keys = dict(zip(self._result_keys[::-1], self.result[::-1], strict=True))
        positions, names = np.flatnonzero(~self._is_observed), self._drawn.names
        named = np.array([at for at in positions.tolist() if names[at] in keys], int)
        is_repeated = [keys[row["name"]] == row for row in self._drawn.rows(named)]
        positions = np.setdiff1d(positions, named[is_repeated], assume_unique=True)
        is_inner = np.array([is_inner_draw(names[at]) for at in positions.tolist()], bool)
        outer, inner = positions[~is_inner], positions[is_inner]
        return _LazyRows(self._drawn, np.concatenate([outer, self._unless_variables(inner)]))

    def _unless_variables(self, inner: np.ndarray) -> np.ndarray:
        """Leave out inner draws that equal their variables, as those of `[a b] (sample ds)` do."""
        names, numbers = self._drawn.names, self._drawn.numbers
        alike: dict[bytes, set[str]] = {numbers[at].tobytes(): set() for at in inner}
        for name, row in zip(names, numbers, strict=True) if alike else ():
            alike.get(row.tobytes(), set()).add(split(name)[0])
        is_variable = [
            any(is_inside(names[at], stem) for stem in alike[numbers[at].tobytes()]) for at in inner
        ]
        return np.compress(np.logical_not(is_variable), inner)

    @property
    def other_latents(self) -> list[Row]:
        """The latents that the result does not repeat, with variables before their inner draws."""
        return self._others[:]  # type: ignore[no-any-return]

    @cached_property
    def fields(self) -> list[str]:
        """The columns that apply to some row."""
        result, drawn = (np.isfinite(t.numbers).any(axis=0) for t in (self._result, self._drawn))
        return list(compress(FIELDS, result | drawn))

    @property
    def _sections(self) -> list[Section]:
        observed = _LazyRows(self._drawn, np.flatnonzero(self._is_observed))
        return [
            Section("result", self.result, MAX_RESULTS_SHOWN),
            Section("observed", observed, MAX_LATENTS_SHOWN),
            Section("latent", self._others, MAX_LATENTS_SHOWN),
        ]

    def html(self, notes: Sequence[str] = (), warnings: Sequence[str] = ()) -> str:
        from foppl.runtime.posterior.markup import summary_table, with_notes

        return with_notes(summary_table(self._sections, self.fields), notes, warnings)

    def _repr_html_(self) -> str:
        return self.html()

    def text(self, whole: bool = False) -> str:
        """Unless `whole`, a long section is cut short."""
        fields = self.fields
        lines: list[list[str]] = []
        for title, rows, most in self._sections:
            shown = rows[: None if whole else most]
            if rows:
                lines += [[]] * bool(lines) + [[title, *fields]]
            lines += [
                [printable(shown_name(row)), *(format_cell(row, f) for f in fields)]
                for row in shown
            ]
            if len(shown) < len(rows):
                lines.append([f"… and {len(rows) - len(shown):,} more"])
        return "\n".join(aligned(lines)) or "The program gives no numbers."

    def __repr__(self) -> str:
        return self.text()


def aligned(lines: list[list[str]]) -> list[str]:
    """Lay out names to the left and numbers to the right. A line of one cell is a note."""
    table = [line for line in lines if len(line) > 1]
    widths = [max(map(display_width, column)) for column in zip(*table, strict=True)]
    return [_aligned(line, widths) for line in lines]


def _aligned(cells: list[str], widths: list[int]) -> str:
    if len(cells) < 2:
        return "".join(cells)
    name = cells[0] + " " * (widths[0] - display_width(cells[0]))
    return "  ".join([name, *map(str.rjust, cells[1:], widths[1:])])
