"""At each draw: the log likelihood of each observation, and the log prior of each latent.

Finite latents are summed out, so an observation gets log p(yᵢ | the other observations, the other
latents). In a mixture that is the usual sum over its components. In a hidden Markov model it uses
the observations on both sides, which is what leaving one out needs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from foppl.compiler.analysis.model import Arrays, Model
from foppl.compiler.analysis.vertices import finite_values
from foppl.compiler.distributions.family import log_prob
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.order import evaluation_order
from foppl.compiler.graph.vertex import Vertex, by_site
from foppl.compiler.graph.vertex_arrays import VertexArray, count_of_vertices
from foppl.compiler.ir.arrays import select
from foppl.compiler.ir.columns import Inputs
from foppl.compiler.ir.nodes import Scalar, total, walk
from foppl.compiler.passes.coordinates import natural
from foppl.compiler.passes.lowering import Lowered
from foppl.compiler.passes.summing.elimination import without_faults
from foppl.compiler.passes.summing.ordering import EliminationOrder, plan_order
from foppl.compiler.passes.target import BUDGET, MAX_COUNT, UNLIMITED, finite_variables
from foppl.grammar.errors import FopplError
from foppl.grammar.limits import room_to_work
from foppl.runtime.driver import Driver
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.jit.library import library
from foppl.runtime.pointwise.buckets import BucketTree
from foppl.runtime.pointwise.conditionals import Conditionals, has_conditionals
from foppl.runtime.posterior.draws import check_room
from foppl.runtime.posterior.observations import later_arms
from foppl.runtime.posterior.posterior import Fitted, Posterior
from foppl.runtime.posterior.site_arrays import SiteArray, site_arrays
from foppl.runtime.settings import Settings
from foppl.runtime.simulation.forward import Forward, Outputs
from foppl.runtime.simulation.replicates import OwnLatents

_NUMBERS_AT_ONCE = 1_000_000


class Densities(NamedTuple):
    """The log densities of one site."""

    name: str
    indexes: np.ndarray
    values: np.ndarray  # (chain, draw, index)


def log_likelihood(posterior: Fitted, source: Graph) -> list[Densities]:
    library()
    count = posterior.chains * posterior.draws
    evidence = [vertex for vertex in source.rolled.nodes if vertex.kind != "sample"]
    rows = count_of_vertices(evidence)
    contents = f"the log likelihood of {rows:,} observations at {count:,} draws"
    check_room(8 * count * rows, contents, "fit with fewer draws, or on a sample of the rows")
    with room_to_work():
        model = Model(source, solve_diracs=False, arrays=_arrays_for(source))
        graph, lowered, pinning = model.graph, Lowered(model, natural), set(model.pinning)
        observations = _observations([v for v in graph.nodes if v not in pinning])
        if not observations:
            raise FopplError("the model observes nothing, so it has no log likelihood")
        lowered.images(model.latent_arrays)
        terms = {v: lowered.term(v) for v in graph.nodes if v not in pinning}
        for first, arms in observations.items():
            terms[first] = total([terms.pop(arm) for arm in arms])
        of_rows = {array: terms.pop(array) for array in model.arrays if array in terms}
        for labels in model.summed_together:
            of_rows |= _with_labels_summed_out(model, lowered, labels, of_rows)
        by_row = {v: lowered.each_row(v, x) for v, x in of_rows.items() if v in observations}
        terms = without_faults(model, terms)
        order = _summable(model, lowered, terms)
        terms |= by_row | dict(left_out := list(BucketTree(order, terms).left_out(observations)))
        summed = {vertex.site for vertex, _ in left_out}
        outputs, normals = Outputs(), dict[Vertex, Conditionals]()
        for site, vertices in by_site(observations).items():
            if site not in summed and all(map(has_conditionals, vertices)):
                normals |= dict.fromkeys(vertices, Conditionals(vertices, lowered, outputs))
        wholes = site_arrays((v for v in observations if v not in normals), by_number=False)
        columns = [outputs.of_site(site, lambda vertex: [terms[vertex]]) for site in wholes]
        own_inputs = lowered.inputs | {array: [Inputs(array.rows)] for array in model.summed_arrays}
        inputs = [node for vertex in graph.latents for node in own_inputs[vertex]]
        kernel = Kernel(inputs, outputs=list(outputs.starts))
    sites = [*wholes, *site_arrays(normals)]
    readers: list[Callable[[np.ndarray], np.ndarray]] = [
        *(partial(np.take, indices=own, axis=1) for own in columns),
        *(normals[site.vertices[0]] for site in sites[len(wholes) :]),
    ]
    tables, driver = [np.empty((count, len(site))) for site in sites], Driver(Settings())

    def fill() -> None:
        step = _NUMBERS_AT_ONCE // outputs.width + 1
        rows = evaluation_order(graph.latents).argsort()
        for draws in np.split(np.arange(count), range(step, count, step)):
            # A latent is NaN while its guard is false, and then nothing that counts depends on it.
            points = np.nan_to_num(posterior.pooled(draws, rows), nan=0.0)
            values = kernel.evaluate(driver.own, points).outputs
            driver.check()
            for table, read in zip(tables, readers, strict=True):
                table[draws] = read(values)

    driver.supervise(fill)
    return _densities(posterior, sites, tables)


def _arrays_for(graph: Graph) -> Arrays:
    """A chain needs the rows on both sides of each, and arms are matched row by row."""
    arrays = [vertex for vertex in graph.rolled.nodes if isinstance(vertex, VertexArray)]
    return Arrays.EVIDENCE if any(x.previous or x.guard or x.mask for x in arrays) else Arrays.ALL


def _with_labels_summed_out(
    model: Model, lowered: Lowered, labels: list[VertexArray], terms: Mapping[VertexArray, Scalar]
) -> Iterator[tuple[Any, Scalar]]:
    """The terms of the arrays that use the finite latents of a row. One sum serves all the rows."""
    variables = finite_variables(labels, lowered, MAX_COUNT)
    nodes = {variable.node for variable in variables}
    users = {v: x for v, x in terms.items() if v in labels or not nodes.isdisjoint(walk([x]))}
    own = without_faults(model, dict(users.items()))
    evidence = {vertex: None for vertex in own if vertex.kind != "sample"}
    return BucketTree(plan_order(variables, own, UNLIMITED), own).left_out(evidence)


def log_prior(posterior: Posterior) -> list[Densities]:
    """The log density of each latent given its parents. Finite ones are left to the likelihood."""
    graph, count = posterior.graph.rolled, posterior.chains * posterior.draws
    latents = (v for v in graph.latents if not (v.site.observes or finite_values(v)))
    if not (sites := site_arrays(latents, by_number=False)):
        return []
    given = OwnLatents(posterior, graph, count, absent=0.0)
    forward, outputs = Forward(graph, given, count, Settings()), Outputs()

    def density(vertex: Vertex) -> list[Scalar]:
        term = log_prob(forward.image(vertex.link), forward.image(vertex))
        return forward.outputs(vertex, [select(forward.image(vertex.guard or True), term, 0.0)])

    with room_to_work():
        columns = [outputs.of_site(site, density) for site in sites]
        table, _ = forward.run(outputs, np.arange(outputs.width))
    return _densities(posterior, sites, [table[:, own] for own in columns])


def _densities(
    posterior: Fitted, sites: list[SiteArray], tables: list[np.ndarray]
) -> list[Densities]:
    return [
        Densities(site.name, site.indexes, table.reshape(posterior.chains, posterior.draws, -1))
        for site, table in zip(sites, tables, strict=True)
    ]


def _observations(vertices: list[Vertex]) -> dict[Vertex, list[Vertex]]:
    """The vertices that make up each observation, under the first of them.

    A `factor` in a loop counts, since censored rows can be written so. Sites that observe the same
    values in different arms of random `if`s count as one.
    """
    rows = [v for v in vertices if v.kind == "observe" or (v.kind == "factor" and v.index)]
    firsts, arms = later_arms(rows), defaultdict(list)
    for site in by_site(rows).values():
        for vertex in site:
            arms[firsts.get(vertex, vertex)].append(vertex)
    return arms


def _summable(model: Model, lowered: Lowered, terms: Mapping[Vertex, Scalar]) -> EliminationOrder:
    """The finite latents that can be summed out. The others keep their draws, as parameters do."""
    variables = finite_variables(model.latents, lowered, max_if_peaked=256)
    while True:
        order = plan_order(variables, terms, BUDGET)
        variables = list(order.scopes.variables)
        summed = {variable.vertex for variable in variables}
        # Under another value of its guard a latent would need a value that was never drawn.
        guards = [v.guard for v in model.latents if v.guard and v not in summed]
        kept = set(walk([*guards, *(x for v in model.pinning for x in v.expressions())]))
        # All rows share a change point, and a table for each would cost the square of their number.
        kept.update(variables[order.scopes.of[terms[v]][0]].vertex for v in order.piecewise)
        if kept.isdisjoint(summed):
            return order
        variables = [variable for variable in variables if variable.vertex not in kept]
