"""At each draw: the log likelihood of each observation, and the log prior of each latent.

Finite latents are summed out, so an observation gets log p(yᵢ | the other observations, the other
latents). In a mixture that is the usual sum over its components. In a hidden Markov model it uses
the observations on both sides, which is what leaving one out needs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from foppl.compiler.analysis.model import Arrays, Model
from foppl.compiler.analysis.vertices import finite_values
from foppl.compiler.distributions.family import log_prob
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.vertex import Vertex, by_site
from foppl.compiler.graph.vertex_arrays import count_of_vertices
from foppl.compiler.ir.arrays import select
from foppl.compiler.ir.nodes import Scalar, total, walk
from foppl.compiler.ir.operations import log_sum_exp
from foppl.compiler.passes.coordinates import natural
from foppl.compiler.passes.elimination import without_faults
from foppl.compiler.passes.factors import Factor, Scope, Scopes
from foppl.compiler.passes.lowering import Lowered
from foppl.compiler.passes.ordering import Order, plan_order
from foppl.compiler.passes.target import BUDGET, finite_variables
from foppl.grammar.errors import FopplError
from foppl.grammar.limits import room_to_work
from foppl.runtime.driver import Driver
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.jit.library import library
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
    """Those of one site."""

    name: str
    indexes: np.ndarray
    values: np.ndarray  # (chain, draw, index)


def log_likelihood(posterior: Fitted, source: Graph) -> list[Densities]:
    library()
    count = posterior.chains * posterior.draws
    evidence = [vertex for vertex in source.rolled.nodes if vertex.kind != "sample"]
    check_room(8 * count * count_of_vertices(evidence))
    with room_to_work():
        model = Model(source, solve_diracs=False, arrays=Arrays.EVIDENCE)
        graph, lowered, pinning = model.graph, Lowered(model, natural), set(model.pinning)
        observations = _observations([v for v in graph.nodes if v not in pinning])
        if not observations:
            raise FopplError("the model observes nothing, so it has no log likelihood")
        terms = {v: lowered.term(v) for v in graph.nodes if v not in pinning}
        for first, arms in observations.items():
            terms[first] = total([terms.pop(arm) for arm in arms])
        by_row = {v: lowered.each_row(v, terms.pop(v)) for v in model.arrays if v in terms}
        terms = without_faults(model, terms)
        order = _summable(model, lowered, terms)
        terms |= by_row | dict(left_out := list(_Buckets(order, terms).left_out(observations)))
        summed = {vertex.site for vertex, _ in left_out}
        outputs, normals = Outputs(), dict[Vertex, Conditionals]()
        for site, vertices in by_site(observations).items():
            if site not in summed and all(map(has_conditionals, vertices)):
                normals |= dict.fromkeys(vertices, Conditionals(vertices, lowered, outputs))
        wholes = site_arrays((v for v in observations if v not in normals), by_number=False)
        columns = [outputs.of_site(site, lambda vertex: [terms[vertex]]) for site in wholes]
        inputs = [node for vertex in graph.latents for node in lowered.inputs[vertex]]
        kernel = Kernel(inputs, outputs=list(outputs.starts))
    sites = [*wholes, *site_arrays(normals)]
    readers: list[Callable[[np.ndarray], np.ndarray]] = [
        *(partial(np.take, indices=own, axis=1) for own in columns),
        *(normals[site.vertices[0]] for site in sites[len(wholes) :]),
    ]
    tables, driver = [np.empty((count, len(site))) for site in sites], Driver(Settings())

    def fill() -> None:
        step = _NUMBERS_AT_ONCE // outputs.width + 1
        for draws in np.split(np.arange(count), range(step, count, step)):
            # A latent is NaN while its guard is false, and then nothing that counts depends on it.
            points = np.nan_to_num(posterior.pooled(draws, np.arange(kernel.plan.inputs)), nan=0.0)
            values = kernel.evaluate(driver.own, points).outputs
            driver.check()
            for table, read in zip(tables, readers, strict=True):
                table[draws] = read(values)

    driver.supervise(fill)
    return _densities(posterior, sites, tables)


def log_prior(posterior: Posterior) -> list[Densities]:
    """Of each latent given its parents. The finite ones are summed out in the likelihood."""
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
    """Each `observe`, and each `factor` in a loop, which is how censored rows are written.

    Sites that observe the same values in different arms of random `if`s count as one.
    """
    rows = [v for v in vertices if v.kind == "observe" or (v.kind == "factor" and v.index)]
    firsts, arms = later_arms(rows), defaultdict(list)
    for site in by_site(rows).values():
        for vertex in site:
            arms[firsts.get(vertex, vertex)].append(vertex)
    return arms


def _summable(model: Model, lowered: Lowered, terms: Mapping[Vertex, Scalar]) -> Order:
    """The finite latents that can be summed out. The others keep their draws, as parameters do."""
    variables = finite_variables(model.latents, lowered, most_if_peaked=256)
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


class _Member(NamedTuple):
    factor: Factor
    source: Vertex | int  # a vertex's term, or the message from a variable's bucket


class _Buckets:
    """Bucket-tree elimination in logs: messages go up, and then what is outside comes down."""

    def __init__(self, order: Order, terms: Mapping[Vertex, Scalar]) -> None:
        self.scopes = scopes = order.scopes
        tables = scopes.tabulate(order.tabulated)
        turn = {number: turn for turn, number in enumerate(order.numbers)}
        self.members: dict[int, list[_Member]] = {number: [] for number in order.numbers}
        self.clusters: dict[int, Scope] = {}

        def add(factor: Factor, source: Vertex | int) -> None:
            self.members[min(factor.scope, key=turn.__getitem__)].append(_Member(factor, source))

        for vertex, term in terms.items():
            if term in scopes.of:
                add(Factor(scopes.of[term], tables[term]), vertex)
        for number, members in self.members.items():
            around = {other for member in members for other in member.factor.scope}
            self.clusters[number] = cluster = tuple(sorted(around))
            if rest := tuple(other for other in cluster if other != number):
                joint = list(map(total, zip(*self._spread(number), strict=True)))
                add(_summed_onto(scopes, Factor(cluster, joint), rest), number)

    def _spread(self, number: int) -> list[Sequence[Scalar]]:
        factors = (member.factor for member in self.members[number])
        return [self.scopes.spread(f.entries, f.scope, self.clusters[number]) for f in factors]

    def left_out(self, wanted: Mapping[Vertex, object]) -> Iterator[tuple[Vertex, Scalar]]:
        """The log of the sum over the variables with a vertex's term, less that without it."""
        outside: dict[int, Factor] = {}
        for number in reversed(self.members):
            cluster, own = self.clusters[number], self._spread(number)
            nothing: Sequence[Scalar] = [0.0] * self.scopes.entries(cluster)
            down = outside.pop(number, None)
            start = self.scopes.spread(down.entries, down.scope, cluster) if down else nothing
            # Sums from both ends, since a term may be -Inf and so cannot be subtracted.
            before = list(accumulate(own, _added, initial=start))
            after = list(accumulate(own[:0:-1], _added, initial=nothing))[::-1]
            whole = log_sum_exp(*before[-1])
            for (factor, source), left, right in zip(
                self.members[number], before, after, strict=False
            ):
                if isinstance(source, int):
                    others = Factor(cluster, _added(left, right))
                    outside[source] = _summed_onto(self.scopes, others, factor.scope)
                elif source in wanted:
                    yield source, whole - log_sum_exp(*_added(left, right))


def _added(a: Sequence[Scalar], b: Sequence[Scalar]) -> Sequence[Scalar]:
    return [y if x == 0.0 else x if y == 0.0 else x + y for x, y in zip(a, b, strict=True)]


def _summed_onto(scopes: Scopes, factor: Factor, scope: Scope) -> Factor:
    groups: list[list[Scalar]] = [[] for _ in range(scopes.entries(scope))]
    places = scopes.spread(range(len(groups)), scope, factor.scope)
    for place, entry in zip(places, factor.entries, strict=True):
        groups[int(place)].append(entry)  # type: ignore[arg-type]
    return Factor(scope, [log_sum_exp(*group) if group[1:] else group[0] for group in groups])
