"""Refusing a new level that sorts before a fitted one, in a model that depends on their order.

New levels get the codes after the fit's. For a walk over the levels that would be wrong.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from foppl.compiler.frontend.builtins import BUILTINS
from foppl.compiler.frontend.forward import CallHook, Place
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Label, Value, Vector
from foppl.compiler.graph.vertex import Vertex
from foppl.grammar.errors import FopplError
from foppl.predicting.baseline import Baseline
from foppl.predicting.levels import finds_levels, labels_of
from foppl.predicting.statistics import Apply, Indexes
from foppl.runtime.posterior.site_arrays import site_arrays
from foppl.runtime.simulation.checksums import (
    arbitrary_values,
    are_same,
    joined_checksums,
    values_by_depth,
)


def check_level_order(
    baseline: Baseline, graph: Graph, out_of_order: Mapping[tuple[Label, ...], str]
) -> None:
    """Levels that have a table of groups beside the rows take their order from that table."""
    if not out_of_order:
        return
    fitted = baseline.graph.nodes
    rows = {n for site in site_arrays(fitted) if site.site.observes for n in site.extents}
    groups = {len(x) for x in baseline.data.values() if isinstance(x, Vector)} - rows
    sizes = {v.name: v.size for v in fitted if type(v) is Vertex and v.kind == "sample"}
    grown = {v.name for v in graph.nodes if v.name in sizes and v.size != sizes[v.name]}
    for levels, column in out_of_order.items():
        if len(levels) not in groups and _depends_on_order(baseline, levels, grown):
            of_column = f" of `{column}`" if column else ""
            message = (
                f"the model depends on the order of the levels{of_column}, and a new one does not"
                " come after those of the fit"
            )
            hint = "fit again with the new rows added, and their outcomes empty"
            raise FopplError(message, hint=hint)


def _depends_on_order(baseline: Baseline, levels: tuple[Label, ...], grown: set[str]) -> bool:
    """Whether reversing the levels changes the distributions of the fit's observations.

    The vectors that have `grown` are drawn whole, as from an `mvn`. The prior of such a vector must
    change with the levels, as a kernel of their values does. If it does not, it goes by position.
    """
    try:
        graphs = [baseline.model.build(baseline.data, _Reversing(x)) for x in (None, levels)]
        if not are_same(*map(_of_observations, graphs)):
            return True
        return any(are_same(*(_of_prior(graph, name) for graph in graphs)) for name in grown)
    except FopplError:  # such as a negative time between two steps
        return True


class _Reversing(CallHook):
    """Reverses one set of levels, except the first, which may be a reference level."""

    def __init__(self, levels: tuple[Label, ...] | None) -> None:
        self._levels = levels

    def call(self, place: Place, indexes: Indexes, apply: Apply, args: Sequence[Value]) -> Value:
        if place.function == "mat-cholesky":  # any order of the rows gives the same normal
            return BUILTINS["mat-diag"].apply(BUILTINS["mat-diag"].apply(*args))
        levels = BUILTINS["levels"].apply(*args) if finds_levels(place, args) else None
        if not (isinstance(levels, Vector) and tuple(labels_of(levels)) == self._levels):
            return apply(*args)
        stay = int(len(levels) > 2)
        others = Vector([*levels.window(0, stay), *levels.to_list()[stay:][::-1]])
        return others if place.function == "levels" else BUILTINS["codes"].apply(args[0], others)


def _of_prior(graph: Graph, name: str) -> np.ndarray:
    vertices = (vertex for vertex in graph.nodes if vertex.name == name)
    return joined_checksums(graph, arbitrary_values(graph), vertices)


def _of_observations(graph: Graph) -> np.ndarray:
    """Their checksums are sorted, since a loop over the levels may make them."""
    vertices = (v for v in graph.nodes if v.site.observes or v.kind == "factor")
    return np.sort(joined_checksums(graph, values_by_depth(graph), vertices))
