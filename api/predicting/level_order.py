"""New levels come after the fit's, which is right only if their order means nothing."""

from collections.abc import Mapping

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Label, Vector
from foppl.compiler.graph.vertex import Vertex
from foppl.grammar.errors import FopplError
from foppl.predicting.models import Model
from foppl.predicting.statistics import Reordered
from foppl.predicting.tables import Values
from foppl.runtime.posterior.site_arrays import site_arrays
from foppl.runtime.simulation.checksums import are_same, by_depth, by_position, checksums


def check_order(
    model: Model,
    data: Values,
    fitted: Graph,
    graph: Graph,
    out_of_order: Mapping[tuple[Label, ...], str],
) -> None:
    """A table of groups beside the rows gives each level its place, so that is not checked."""
    if not out_of_order:
        return
    rows = {n for site in site_arrays(fitted.nodes) if site.site.observes for n in site.extents}
    groups = {len(x) for x in data.values() if isinstance(x, Vector)} - rows
    sizes = {v.name: v.size for v in fitted.nodes if type(v) is Vertex and v.kind == "sample"}
    grown = {v.name for v in graph.nodes if v.name in sizes and v.size != sizes[v.name]}
    for levels, column in out_of_order.items():
        if len(levels) not in groups and _depends_on_order(model, data, levels, grown):
            message = (
                f"the model depends on the order of the levels{f' of `{column}`' * bool(column)},"
                " and a new one does not come after those of the fit"
            )
            hint = "fit again with the new rows added, and their outcomes empty"
            raise FopplError(message, hint=hint)


def _depends_on_order(
    model: Model, data: Values, levels: tuple[Label, ...], grown: set[str]
) -> bool:
    """A vector that is drawn whole and has `grown` must have a prior that follows the levels, as a
    kernel of their values does. One that stays as it is goes by their positions.
    """
    try:
        graphs = [model.build(data, Reordered(own)).rolled for own in ([], [levels])]
        if not are_same(*map(_observations, graphs)):
            return True
        return any(are_same(*(_prior(graph, name) for graph in graphs)) for name in grown)
    except FopplError:  # such as a negative time between two steps
        return True


def _prior(graph: Graph, name: str) -> np.ndarray:
    sites = site_arrays(vertex for vertex in graph.nodes if vertex.name == name)
    return np.concatenate([own.sums for own in checksums(graph, by_position(graph), sites)])


def _observations(graph: Graph) -> np.ndarray:
    """Their checksums, sorted, since a loop over the levels may make them."""
    sites = site_arrays(v for v in graph.nodes if v.site.observes or v.kind == "factor")
    sums = (own.sums for own in checksums(graph, by_depth(graph), sites))
    return np.sort(np.concatenate([np.empty(0), *sums]))
