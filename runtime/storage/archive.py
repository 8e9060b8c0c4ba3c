"""ArviZ's schema: groups of arrays with named axes, under names that netCDF allows."""

import dataclasses
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from foppl.compiler.graph.labels import Axes
from foppl.grammar.errors import FopplError
from foppl.runtime.posterior.names import split

FORMAT = 2
SAMPLE_DIMS = ("chain", "draw")
MIN_FOR_BYTES = 10**8  # small whole numbers, which then stay as the sampler kept them

# What netCDF forbids in a name, and the sign that spells those.
_FORBIDDEN = re.compile(r"^[^\w]|[/%\x00-\x1f\x7f\ud800-\udfff]| $")


class Stem(NamedTuple):
    """Some rows that make one variable, in the order of their indexes."""

    name: str
    indexes: np.ndarray  # (row, axis)
    rows: np.ndarray  # their numbers


@dataclasses.dataclass
class Group:
    coords: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    variables: dict[str, tuple[tuple[str, ...], np.ndarray]] = dataclasses.field(
        default_factory=dict
    )

    def add(
        self,
        stem: str,
        indexes: np.ndarray,
        values: np.ndarray,
        labels: Mapping[str, Axes],
        suffix: str = "_",
    ) -> str:
        """Add a variable and give its name. The last axis of `values` goes with `indexes`."""
        leading = SAMPLE_DIMS[: values.ndim - 1]
        self.coords |= {
            dim: np.arange(size) for dim, size in zip(leading, values.shape, strict=False)
        }
        axes = _axes(indexes, labels.get(stem, []))
        name = self._unused(stem, len(axes), suffix)
        self.coords |= zip(_dims(name, len(axes)), axes, strict=True)
        shaped = _narrowed(values).reshape((*values.shape[:-1], *map(len, axes)))
        self.variables[name] = (*leading, *_dims(name, len(axes))), shaped
        return name

    def add_constant(self, stem: str, values: np.ndarray) -> str:
        """Add a variable with no coordinates, which would take as much room as its values."""
        name = self._unused(stem, values.ndim, "_")
        self.variables[name] = tuple(_dims(name, values.ndim)), values
        return name

    def _unused(self, stem: str, rank: int, suffix: str) -> str:
        name = _FORBIDDEN.sub(_escaped, stem) or "_"
        while any(map(self._has, [name, *_dims(name, rank)])):
            name += suffix
        return name

    def _has(self, name: str) -> bool:
        is_dim = (
            any(name in dims for dims, _ in self.variables.values()) if "_dim_" in name else False
        )
        return name in SAMPLE_DIMS or name in self.variables or is_dim


def _escaped(match: re.Match[str]) -> str:
    spelt = "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogatepass"))
    return spelt if match.start() else f"_{spelt}"


def _dims(name: str, rank: int) -> list[str]:
    return [f"{name}_dim_{axis}" for axis in range(rank)]


def stems_of(names: Iterable[str], rows: Iterable[int]) -> Iterator[Stem]:
    """Group rows into arrays by name. Another rank, or a repeated name, starts another array."""
    stems: dict[tuple[str, int, int], dict[tuple[int, ...], int]] = {}
    for name, row in zip(names, rows, strict=True):
        (stem, index), repeat = split(name), 0
        while index in (members := stems.setdefault((stem, len(index), repeat), {})):
            repeat += 1
        members[index] = row
    for (stem, rank, _), members in stems.items():
        indexes = np.array(list(members), np.int64).reshape(len(members), rank)
        order = np.lexsort(indexes.T[::-1]) if rank else slice(None)
        yield Stem(stem, indexes[order], np.array(list(members.values()))[order])


def _axes(indexes: np.ndarray, labels: Axes) -> list[np.ndarray]:
    """The coordinates of each axis. An array with holes is laid flat: ArviZ cannot skip NaNs."""
    shape = (indexes.max(axis=0) + 1).tolist()
    ticks = [
        _coordinate(levels[:size]) if levels and len(levels) >= size else np.arange(size)
        for size, levels in zip(shape, [*labels, *[None] * len(shape)], strict=False)
    ]
    if math.prod(shape) == len(indexes):
        return ticks
    cells = [axis[own] for axis, own in zip(ticks, indexes.T, strict=True)]
    joined = (",".join(map(str, cell)) for cell in zip(*cells, strict=True))
    return [_coordinate(list(joined)) if cells[1:] else cells[0]]


def _coordinate(ticks: Sequence[Any]) -> np.ndarray:
    array = np.array(ticks)
    if array.dtype.kind in "if":
        return array
    return np.array([storable(str(tick)) for tick in ticks], object)


def _narrowed(values: np.ndarray) -> np.ndarray:
    """The values as integers if they are whole, since ArviZ chooses its plots by their type."""
    if values.dtype == np.int8:
        return values.astype(np.int32) if values.size < MIN_FOR_BYTES else values
    first = values.flat[0]
    whole = abs(first) < 2**31 and first % 1 == 0 and (abs(values) < 2**31).all()
    return values.astype(np.int32) if whole and not (values % 1).any() else values


def storable(text: str) -> str:
    """The text with escapes for what HDF5 cannot hold: NUL and lone surrogates."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


class Archive(NamedTuple):
    attrs: dict[str, str | int]
    groups: dict[str, Group]

    def to_arviz(self) -> Any:
        try:
            import arviz
            import xarray
        except ImportError:
            hint = "install it with `pip install arviz`; saving to a file does not need it"
            raise FopplError("`to_arviz` needs ArviZ", hint=hint) from None
        datasets = {
            name: xarray.Dataset(group.variables, group.coords, self.group_attrs)
            for name, group in self.groups.items()
        }
        if arviz.__version__.startswith("0."):
            return arviz.InferenceData(attrs=self.attrs, **datasets)
        return xarray.DataTree.from_dict({"/": xarray.Dataset(attrs=self.attrs), **datasets})

    @property
    def group_attrs(self) -> dict[str, Any]:
        shared = ("created_at", "inference_library", "inference_library_version")
        return {name: self.attrs[name] for name in shared}
