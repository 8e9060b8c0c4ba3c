"""What is kept of each draw: the latents and the result, in tables that kernels fill."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.order import evaluation_order, names_in_order
from foppl.compiler.graph.values import Value
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.columns import rows_of
from foppl.compiler.ir.nodes import Scalar
from foppl.compiler.ir.ranges import Range, range_of
from foppl.compiler.passes.lowering import Lowered
from foppl.grammar.errors import FopplError

MAX_BYTES = 16 * 2**30

BYTES_BY_DEFAULT = 2**28

_NUMBERS_AT_ONCE = 250_000
_BYTE = Range(-127, 127, whole=True)


def _room() -> float:
    """The bytes that draws may take, which leave a quarter of the memory for all else."""
    if "SC_PHYS_PAGES" not in getattr(os, "sysconf_names", ()):
        return MAX_BYTES
    return min(MAX_BYTES, 0.75 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))


def check_room(
    size: int,
    contents: str = "the draws",
    hint: str = "ask for fewer draws or chains, or end the program with fewer numbers",
) -> None:
    if size > _room():
        sizes = f"{size / 2**30:,.0f} GB, past the limit of {_room() / 2**30:.0f} GB"
        raise FopplError(f"{contents} would take {sizes}", hint=hint)


@dataclass
class Draws:
    """Tables shaped (chain, draw, column). The columns of `small` are numbered after the others."""

    reals: np.ndarray
    small: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of chains, and of draws in each."""
        return self.reals.shape[:2]

    def are_constant(self) -> np.ndarray:
        """Whether all the draws of a chain are equal, shaped (chain, column)."""
        return np.hstack(
            [table.min(axis=1) == table.max(axis=1) for table in (self.reals, self.small)]
        )

    def columns(self, columns: np.ndarray) -> np.ndarray:
        """Doubles shaped (chain, draw, column)."""
        width = self.reals.shape[2]
        if (columns < width).all():
            return self.reals[..., columns]
        gathered = self.small[..., np.maximum(columns - width, 0)].astype(float)
        gathered[..., columns < width] = self.reals[..., columns[columns < width]]
        return gathered

    def as_kept(self, columns: np.ndarray) -> np.ndarray:
        """As `columns`, but as bytes if they all are."""
        width = self.reals.shape[2]
        is_small = len(columns) and (columns >= width).all()
        return self.small[..., columns - width] if is_small else self.columns(columns)

    def by_column(self, skipping: Collection[int]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """A few columns at a time: their numbers, and their draws shaped (column, chain, draw)."""
        first = 0
        for table in (self.reals, self.small):
            chains, draws, width = table.shape
            step = max(_NUMBERS_AT_ONCE // (chains * draws), 4)
            for start in range(0, width, step):
                wanted = [
                    c for c in range(start, min(start + step, width)) if first + c not in skipping
                ]
                if wanted:
                    block = table[..., start : start + step].transpose(2, 0, 1)
                    yield np.add(wanted, first), block[np.subtract(wanted, start)]
            first += width

    def pooled(self, draws: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Doubles shaped (draw, column), for draws that are numbered through all the chains."""
        _, length, width = self.reals.shape
        place, is_real = np.divmod(draws[:, None], length), columns < width
        if is_real.all():
            return np.asarray(self.reals[(*place, columns)])
        gathered = np.asarray(self.small[(*place, np.maximum(columns - width, 0))], float)
        gathered[:, is_real] = self.reals[(*place, columns[is_real])]
        return gathered

    def resampled(self, chosen: np.ndarray | slice) -> "Draws":
        return Draws(self.reals[:, chosen], self.small[:, chosen])


def largest_block(table: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The largest block of chains × draws that is complete, given how many each chain made."""
    longest = np.argsort(-lengths, kind="stable")
    count = int((lengths[longest] * np.arange(1, len(lengths) + 1)).argmax()) + 1
    return np.asarray(table[np.sort(longest[:count]), : lengths[longest[count - 1]]])


def latent_names(graph: Graph) -> list[str]:
    """The names of the latents' numbers, and then of the computed variables."""
    return [*names_in_order(graph.latents), *(row.name for row in graph.variables)]


def data_of(graph: Graph) -> Mapping[str, Value]:
    """The data of a program, or the arguments of a Python model."""
    return graph.call.data if graph.call else graph.data


class Layout:
    """The column of each latent number, then of each row of a computed variable, then of each row
    of the result. Equal ones share it.
    """

    def __init__(self, graph: Graph, lowered: Lowered, first: Sequence[Scalar] = ()) -> None:
        """The columns of `first` come before all those."""
        reported: list[Scalar] = []
        small: set[Scalar] = set()
        lowered.images(graph.latents)  # in one walk, which is quicker than one for each
        for vertex in graph.latents:
            numbers = lowered.reported(vertex)
            reported += numbers
            if vertex.guard is None and range_of(vertex).within(_BYTE):
                small.update(numbers)
        values = [row.value for row in (*graph.variables, *graph.rows)]
        rows = {
            i: x.row_of
            for i, x in enumerate(values, len(reported))
            if type(x) is Vertex and x.row_of
        }
        reported += lowered.images([0.0 if type(x) is Vertex and x.row_of else x for x in values])
        arrays = {array: lowered.reported(array)[0] for array in dict(rows.values())}
        for i, (array, _) in rows.items():
            reported[i] = arrays[array]
        self.outputs = sorted(dict.fromkeys([*first, *reported]), key=small.__contains__)
        widths = np.array([rows_of(x) for x in self.outputs], np.int64)
        self.real_width = int(widths[: len(self.outputs) - len(small)].sum())
        self.width = int(widths.sum())
        position_of = {output: position for position, output in enumerate(self.outputs)}
        positions = np.array([position_of[x] for x in reported], np.int64)
        counts, ends = widths[positions], np.cumsum(widths)[positions]
        at, offsets = np.array(list(rows), int), np.array([row for _, row in rows.values()], int)
        ends[at] += offsets + 1 - counts[at]
        counts[at] = 1
        self.columns = np.repeat(ends - np.cumsum(counts), counts) + np.arange(counts.sum())
        order = evaluation_order(graph.latents)
        self.columns[: len(order)] = self.columns[order]

    @property
    def bytes_a_draw(self) -> int:
        return 7 * self.real_width + self.width

    def default_draws(self, usual: int) -> int:
        return min(usual, max(BYTES_BY_DEFAULT // (self.bytes_a_draw + 1), 1000))

    def check_room(self, count: int, bytes_beside_each: int = 0) -> None:
        check_room(count * (self.bytes_a_draw + bytes_beside_each + 64))

    def allocate(self, chains: int, draws: int) -> Draws:
        self.check_room(chains * draws)
        small_width = self.width - self.real_width
        reals = np.empty((chains, draws, self.real_width))
        return Draws(reals, np.empty((chains, draws, small_width), np.int8))
