"""Running a graph forward many times, with each `observe` drawn redrawn."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.values import Value
from foppl.compiler.graph.vertex import Vertex, by_site
from foppl.compiler.ir.arrays import is_constant
from foppl.compiler.ir.columns import Column
from foppl.compiler.ir.nodes import walk
from foppl.grammar.errors import counted, printable
from foppl.runtime.posterior.draws import BYTES_BY_DEFAULT, Draws, check_room
from foppl.runtime.posterior.given import set_values
from foppl.runtime.posterior.observations import later_arms, valued
from foppl.runtime.posterior.posterior import Fit, Fitted, Reported
from foppl.runtime.posterior.site_arrays import SiteArray, indexed_names, site_arrays, width_of
from foppl.runtime.posterior.summary import FIELDS
from foppl.runtime.posterior.table import Summary
from foppl.runtime.posterior.warnings import format_sites, missing_result_warning, percent
from foppl.runtime.settings import Settings
from foppl.runtime.simulation.fitted_draws import FittedDraws
from foppl.runtime.simulation.forward import Forward, Outputs, is_multivariate_normal
from foppl.runtime.simulation.shown_rows import ShownRows

DRAWS = 1000
MAX_BYTES_BY_DEFAULT = 2**30
BYTES_A_NAME = 200  # with its row of the summary


class Scenario(NamedTuple):
    """A graph to simulate, with what a prediction knows about it."""

    graph: Graph
    fitted: Graph | None = None  # the same model on the fit's rows alone
    shown: ShownRows | None = None  # unless all rows are
    notes: Sequence[str] = ()  # for the line under the summary
    warnings: Sequence[str] = ()
    with_outcomes: Graph | None = None  # the same model with its observed values, if it lacks them


class ShownSite(NamedTuple):
    """The numbers of a site that a simulation shows."""

    site: Site
    indexes: np.ndarray
    observed: np.ndarray  # NaN where the data have none
    is_guarded: bool


class Simulation(Reported):
    """Draws of the latents, of each `observe` and of the result, indexed like a posterior."""

    def __init__(
        self, fit: Fit, graph: Graph, sites: list[ShownSite], others: list[str], result: list[str]
    ) -> None:
        """`others` name the rows of the computed variables, which come after those of the sites."""
        names = [name for own in sites for name in indexed_names(own.site.name, own.indexes)]
        super().__init__(fit, names + others, result)
        self.graph, self.sites = graph, sites
        self.seed, self.from_posterior = 0, False
        self.inputs: list[str] = []  # as those of a graph
        self.site_labels, self.result_labels = graph.site_labels, graph.result_labels

    def rows_by_site(self) -> Iterator[tuple[ShownSite, range]]:
        stop = 0
        for own in self.sites:
            yield own, range(stop, stop := stop + len(own.indexes))

    @cached_property
    def _is_observed(self) -> np.ndarray:
        flags = np.zeros(len(self.latent_names), bool)
        for own, rows in self.rows_by_site():
            flags[rows.start : rows.stop] = own.site.observes
        return flags

    @property
    def observed_names(self) -> list[str]:
        return list(compress(self.latent_names, self._is_observed))

    @cached_property
    def warnings(self) -> list[str]:
        missing, count = self._statistics[1], len(self.latent_names)
        faulty = [
            (own.site, rows.start + int(position))
            for own, rows in self.rows_by_site()
            for position in np.flatnonzero(missing[rows.start : rows.stop])[:1]
            if not own.is_guarded
        ]
        warnings = [
            *self._fit.warnings,
            *(
                f"{site.span}: a fault, such as an invalid parameter or an overflow, reaches"
                f" `{self.latent_names[row]}` in {percent(missing[row])} of the draws. It is NaN in"
                " those, as is what depends on it, and the summary is over the rest"
                for site, row in faulty[:1]
            ),
            *missing_result_warning(self.result_names, missing[count:]),
        ]
        return self._with_labels(warnings)

    def summary(self) -> Summary:
        """A table with the rows of the result, then of each `observe`, then of the latents."""
        rows, count = self._statistics[0].copy(), len(self.latent_names)
        if self.from_posterior:  # its draws are not independent
            rows[:, FIELDS.index("mcse")] = math.nan
        observed, keys = self._is_observed, self._result_keys
        summary = Summary(
            self.result_names, rows[count:], self.latent_names, rows[:count], observed, keys
        )
        return summary.with_labels(self.site_labels, self.result_labels)

    def to_dict(self) -> dict[str, Any]:
        """What `foppl simulate --json` prints."""
        summary = self.summary()
        return {
            "version": 1,
            "seed": self.seed,
            "draws": self.chains * self.draws,
            "result": summary.result,
            "observed": summary.observed,
            "latent": summary.latent,
            "warnings": self.warnings,
        }

    def to_arviz(self) -> Any:
        """An `InferenceData`, or under ArviZ 1 a `DataTree`."""
        from foppl.runtime.storage.archiving import archive_of_simulation

        return archive_of_simulation(self).to_arviz()

    @property
    def facts(self) -> str:
        kind = "posterior" if self.from_posterior else "prior"
        size = counted(self.chains * self.draws, f"{kind} predictive draw")
        return "; ".join([f"{size}, seed {self.seed}", *map(printable, self._fit.method)])

    def __repr__(self) -> str:
        return f"<foppl.Simulation: {self.facts}>"


def simulate(
    scenario: Scenario, posterior: Fitted | None, values: Mapping[str, Any], settings: Settings
) -> Simulation:
    graph, warnings = scenario.graph, [*scenario.graph.warnings, *scenario.warnings]
    new, arms = scenario.shown or ShownRows(graph.value, {}), later_arms(graph.nodes)
    vertices = [vertex for vertex in valued(graph.nodes) if vertex not in arms]
    sites = [(site, *new.of_site(site)) for site in site_arrays(vertices)]
    variables = [(name, row.value) for row in graph.variables if (name := new.name_of(row.name))]
    shown = _with_result(graph, new.result) if scenario.shown else graph
    numbers = sum(len(indexes) for *_, indexes in sites) + len(variables) + len(shown.rows)
    latents = (vertex for vertex in graph.latents if not vertex.site.observes)
    chains, draws = _size(posterior, settings.draws, numbers + sum(map(width_of, latents)))
    count = chains * draws
    check_room((8 * count + BYTES_A_NAME) * numbers)

    fixed = set_values(graph, vertices, values, new.name_of)
    fixed |= {arm: fixed[first] for arm, first in arms.items() if first in fixed}
    from_fit = {}
    if posterior:
        fitted_draws = FittedDraws(graph, posterior, scenario.fitted)
        from_fit = fitted_draws.values(count)
        warnings += fitted_draws.warnings
        warnings += _fixed_parent_warnings(fixed, from_fit.keys() - fixed.keys())
    given = from_fit | {
        vertex: np.where(np.isnan(own), from_fit.get(vertex, np.full((count, 1), np.nan)), own)
        for vertex, own in fixed.items()
    }

    forward, outputs = Forward(graph, given, count, settings), Outputs()
    if scenario.fitted:
        normals = (v for v in vertices if v.kind == "observe" and is_multivariate_normal(v))
        forward.incomplete = set(normals).difference(fixed)
    redrawn = {vertex for vertex in from_fit if vertex.site.observes and vertex not in fixed}
    columns = [_columns(forward, outputs, site, positions, redrawn) for site, positions, _ in sites]
    others = forward.images([*(x for _, x in variables), *(row.value for row in shown.rows)])
    wanted = np.concatenate([*columns, outputs.add(others)]).astype(int)
    table, places = forward.run(outputs, wanted)

    tables = Draws(table.reshape(chains, draws, -1), np.empty((chains, draws, 0), np.int8))
    warnings += _weight_warnings(graph, given)
    fit = Fit(tables, places, chained=False, method=list(scenario.notes), warnings=warnings)
    observed = _observed_values(scenario)
    drawn = [
        ShownSite(
            site.site, indexes, observed(site)[positions], any(v.guard for v in site.vertices)
        )
        for site, positions, indexes in sites
    ]
    names = [name for name, _ in variables], [row.name for row in shown.rows]
    simulation = Simulation(fit, shown, drawn, *names)
    simulation.seed, simulation.from_posterior = settings.seed, posterior is not None
    return simulation


def _columns(
    forward: Forward,
    outputs: Outputs,
    site: SiteArray,
    positions: np.ndarray | slice,
    redrawn: Collection[Vertex],
) -> np.ndarray:
    """The output columns of the numbers that are shown. A vertex with none is not drawn."""
    own = {v: outputs.add(forward.shown(v, redrawn)) for v in site.vertices_at(positions)}
    return site.gathered(lambda v: own[v] if v in own else np.zeros(width_of(v), int))[positions]


def _observed_values(scenario: Scenario) -> Callable[[SiteArray], np.ndarray]:
    vertices = valued(scenario.with_outcomes.nodes) if scenario.with_outcomes else ()
    others = {(site.name, site.indexes.shape[1]): site for site in site_arrays(vertices)}

    def observed(site: SiteArray) -> np.ndarray:
        if (other := others.get((site.name, site.indexes.shape[1]))) is None:
            return site.observed
        return np.append(other.observed, np.nan)[other.positions_of(site.indexes)]  # type: ignore[no-any-return]

    return observed


def _with_result(graph: Graph, result: Value) -> Graph:
    shown = Graph(graph.nodes, result, graph.result_span, graph.warnings)
    shown.data, shown.returned = graph.data, graph.returned
    shown.variables, shown.variable_labels = graph.variables, graph.variable_labels
    return shown


def _size(posterior: Fitted | None, wanted: int | None, numbers: int) -> tuple[int, int]:
    """The chains and draws: by default those of the posterior, unless they take too much room."""
    if wanted:
        return 1, wanted
    most = max(BYTES_BY_DEFAULT // (8 * numbers + 1), 4 * DRAWS)
    most = max(min(most, MAX_BYTES_BY_DEFAULT // (8 * numbers + 1)), 1)
    if not posterior or most < posterior.chains:
        return 1, min(DRAWS, most)
    return posterior.chains, min(posterior.draws, most // posterior.chains)


def _fixed_parent_warnings(
    fixed: Collection[Vertex], from_fit: Collection[Vertex]
) -> Iterator[str]:
    parents = walk(vertex.link for vertex in from_fit) if fixed else []
    if causes := [node for node in parents if isinstance(node, Vertex) and node in fixed]:
        yield (
            f"the latents whose priors depend on {format_sites(causes)} keep their draws from the"
            " posterior, so the value that is set does not change them"
        )


def _weight_warnings(graph: Graph, given: Collection[Vertex]) -> Iterator[str]:
    """Warn where a `factor`, or an `observe` of a random value, would have weighed the runs."""
    weights = (
        vertex
        for vertex in graph.nodes
        if vertex.kind == "factor"
        or not (isinstance(vertex.value, Column | None) or is_constant(vertex.value))
    )
    for site, vertices in by_site(weights).items():
        parents = walk(part for vertex in vertices for part in vertex.expressions())
        if free := [v for v in parents if isinstance(v, Vertex) and v not in given]:
            yield (
                f"{site.span}: a simulation does not weigh its runs, so `{site.name}` has no effect"
                f" on the draws of {format_sites(free)}"
            )
