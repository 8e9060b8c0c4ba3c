"""The values that a user gives by name, as `--set` and `--init` do."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import Row, latent_name, where_present
from foppl.compiler.graph.vertex import Vertex, row_names
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.nodes import walk
from foppl.compiler.ir.ranges import TINY, range_of
from foppl.grammar.errors import FopplError
from foppl.runtime.posterior.names import Names
from foppl.runtime.posterior.site_arrays import width_of
from foppl.runtime.posterior.warnings import format_sites


def given_numbers(
    graph: Graph,
    vertices: Sequence[Vertex],
    values: Mapping[str, Any],
    shown: Callable[[str], str] = str,
) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row of the vertices, and whether `values` gave it.

    A computed variable can be given a value only where it is a draw, as in `[a (sample d)]`.
    `shown` gives the name that the user knows a row by.
    """
    names = row_names(vertices)
    known = Names(
        list(map(shown, [*names, *(row.name for row in graph.variables)])), graph.site_labels
    )
    numbers, given = known.gather(values)
    chosen = np.flatnonzero(given[len(names) :]).tolist()
    position_of = {name: position for position, name in enumerate(names)} if chosen else {}
    for position in chosen:
        row, number = graph.variables[position], numbers[len(names) + position]
        if row.value == number:
            continue
        draw = position_of.get(latent_name(where_present(row.value)) or "")
        if draw is None:
            raise _computed(row)
        if given[draw] and numbers[draw] != number:
            raise FopplError(f"`{row.name}` is `{names[draw]}`, and they are given two values")
        numbers[draw], given[draw] = number, True
    return numbers[: len(names)], given[: len(names)]


def _computed(row: Row) -> FopplError:
    draws = format_sites(node for node in walk([row.value]) if isinstance(node, Vertex))
    message = f"`{row.name}` is computed, so it cannot be given a value"
    return FopplError(message, hint=draws and f"give values to the draws that it uses: {draws}")


def set_values(
    graph: Graph, vertices: list[Vertex], values: Mapping[str, Any], shown: Callable[[str], str]
) -> dict[Vertex, np.ndarray]:
    """The numbers of each vertex that `--set` names, with NaN for those that it leaves out."""
    if not values:
        return {}
    numbers, given = given_numbers(graph, vertices, values, shown)
    found, stop = {}, 0
    for vertex in vertices:
        start, stop = stop, stop + width_of(vertex)
        own, is_given = numbers[start:stop], given[start:stop]
        if not is_given.any():
            continue
        if not (is_given.all() or isinstance(vertex, VertexArray)):
            message = f"`{vertex.name}` is drawn as a whole, so it must be set as a whole"
            raise vertex.error(message, "give all of its numbers")
        found[vertex] = np.where(is_given, own, np.nan)
        for bad in (*own[~np.isfinite(own)], *outside_support(vertex, found[vertex])):
            message = f"`{shown(vertex.name)}` is set to {bad:g}, which it can never be"
            raise vertex.error(message, "set a value that its distribution can give")
    return found


def outside_support(vertex: Vertex, numbers: np.ndarray) -> np.ndarray:
    """The numbers that the vertex's family cannot give. A scale may be 0, as draws round to it."""
    if vertex.kind != "sample":
        return numbers[:0]
    family = vertex.distribution.family
    lo, hi, whole, _ = range_of(vertex) if family.discrete else family.support.range
    finite = numbers[np.isfinite(numbers)]
    return finite[(finite < lo - TINY) | (finite > hi) | ((finite % 1 > 0) & whole)]  # type: ignore[no-any-return]
