"""The values that a user gives by name, as `--set` and `--init` do."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import Row, latent_name, where_present
from foppl.compiler.graph.vertex import Vertex, row_names
from foppl.compiler.ir.nodes import walk
from foppl.grammar.errors import FopplError
from foppl.runtime.posterior.names import Names
from foppl.runtime.posterior.warnings import format_sites


def given_numbers(
    graph: Graph,
    vertices: Sequence[Vertex],
    values: Mapping[str, Any],
    shown: Callable[[str], str] = str,
) -> tuple[np.ndarray, np.ndarray]:
    """A number for each row of the vertices, and whether `values` gave it.

    A row of a computed variable can be given only where it is a draw, as in `[a (sample d)]`.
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
