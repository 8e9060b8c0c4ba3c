"""Reading the values of vertices from a user's state, and giving values back in Python's types."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from foppl.compiler.graph.sites import Site, indexed
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import reshaped
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.ir.operations import NAN
from foppl.grammar.errors import OptionError, counted

State: TypeAlias = Mapping[str, Any]


def as_constant(value: Any, shape: tuple[int, ...], name: str) -> Scalar:
    """A user's number or array as a constant. A vector with a NaN in it is one NaN."""
    try:
        if not shape:
            return float(value)
        array = np.asarray(value, float)
        if np.isnan(array).any():
            return NAN
        return reshaped(array.reshape(shape).ravel().tolist(), shape)
    except (TypeError, ValueError):
        wanted = f"numbers in the shape {'×'.join(map(str, shape))}" if shape else "one number"
        raise OptionError(f"the value for `{name}` must be {wanted}") from None


def as_python(x: Scalar) -> Any:
    return np.array(list(map(as_python, x.args)), float) if isinstance(x, Node) else x


def look_up(state: State, name: str, site: str, index: tuple[int, ...]) -> Any:
    """A vertex's own entry, or else its place in that of its site, or None."""
    value: Any = state.get(name)
    if value is None and index and state.get(site) is not None:
        value = state[site]
        try:
            for position in index:
                value = value[position]
        except LookupError:
            return None
        except TypeError:
            raise OptionError(f"the value for `{site}` must be an array") from None
    return value


def lacking(name: str) -> OptionError:
    hint = "give a value for each name in `graph.latent`, or an array for its site"
    return OptionError(f"there is no value for the latent `{name}`", hint=hint)


class RowReader:
    """Many vertices of one number each, of one site. `indexes` has a row for each."""

    def __init__(self, site: Site, indexes: np.ndarray) -> None:
        self.site, self.indexes = site.name, indexes

    @cached_property
    def names(self) -> list[str]:
        return [indexed(self.site, index) for index in self.indexes.tolist()]

    def __call__(self, state: State) -> np.ndarray:
        """NaN where the state has no value."""
        numbers, prefix = np.full(len(self.indexes), NAN), f"{self.site}["
        try:
            if (given := state.get(self.site)) is not None:
                whole = np.asarray(given, float)
                if whole.ndim != self.indexes.shape[1]:
                    raise ValueError
                inside = (self.indexes < whole.shape).all(axis=1)
                numbers[inside] = whole[tuple(self.indexes[inside].T)]
            if any(name.startswith(prefix) for name in state):
                own = np.array(list(map(state.get, self.names)), float)
                numbers = np.where(np.isnan(own), numbers, own)
        except (TypeError, ValueError):
            axes = counted(self.indexes.shape[1], "dimension")
            raise OptionError(f"the value for `{self.site}` must be numbers in {axes}") from None
        return numbers

    def required(self, state: State) -> np.ndarray:
        numbers = self(state)
        if (gaps := np.isnan(numbers)).any():
            raise lacking(indexed(self.site, self.indexes[gaps.argmax()].tolist()))
        return numbers


def indexes_of(vertices: Sequence[Vertex]) -> np.ndarray:
    return np.array([vertex.index for vertex in vertices], int).reshape(len(vertices), -1)
