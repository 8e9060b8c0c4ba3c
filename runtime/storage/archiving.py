"""Draws to an archive. docs/saved-draws.md describes the format."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import count, repeat
from typing import Any, TypeAlias

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.labels import Axes
from foppl.runtime.pointwise.densities import Densities, log_likelihood, log_prior
from foppl.runtime.posterior.names import split
from foppl.runtime.posterior.observations import later_arms
from foppl.runtime.posterior.posterior import NamedDraws, Posterior
from foppl.runtime.posterior.site_arrays import site_arrays
from foppl.runtime.simulation.simulation import Simulation
from foppl.runtime.storage import constant_data
from foppl.runtime.storage.archive import FORMAT, SAMPLE_DIMS, Archive, Group, stems_of, storable
from foppl.runtime.storage.data_paths import without

MAX_FOR_LOG_PRIOR = 10**7  # draws of latents; it would double a large file that nobody asked it for

Places: TypeAlias = dict[int, tuple[str, int]]  # of rows: a variable, and a place in its flat axes


def archive_of_fit(posterior: Posterior, with_log_likelihood: bool) -> Archive:
    groups = {name: Group() for name in ("posterior", "aligned_posterior", "sample_stats")}
    graph, latents, labels = posterior.graph, len(posterior.latent_names), posterior.site_labels
    for name, draws in ("aligned_posterior", posterior.aligned), ("posterior", posterior):
        if draws:
            places = _add_rows(groups[name], draws, range(latents))
            _add_result(groups[name], draws, places)
    for name, values in posterior.sample_stats.items():
        groups["sample_stats"].coords = {
            dim: groups["posterior"].coords[dim] for dim in SAMPLE_DIMS
        }
        groups["sample_stats"].variables[name] = SAMPLE_DIMS, values
    if with_log_likelihood:
        groups["log_likelihood"] = group_of_densities(log_likelihood(posterior, graph), labels)
    if with_log_likelihood or posterior.chains * posterior.draws * latents <= MAX_FOR_LOG_PRIOR:
        groups["log_prior"] = group_of_densities(log_prior(posterior), labels)
    groups["observed_data"] = observed_data(graph.rolled)
    unread = graph.call.unread(graph) if graph.call else []
    read = without(unread, posterior.data)
    groups["constant_data"], data, data_hash = constant_data.stored(read)
    names = [*posterior.latent_names, *posterior.result_names]
    rows = [[name, *places[row]] for row, name in enumerate(names)]
    record = {
        "engine": posterior.engine,
        "reason": posterior.reason,
        "facts": posterior.facts,
        "elbo": posterior.elbo,
        "symmetry": posterior.aligned and posterior.aligned.symmetry,
        "chained": posterior.chained,
        "summary": posterior.summary_by_weights,
        "latent": rows[:latents],
        "result": rows[latents:],
        "site_labels": posterior.site_labels,
        "result_labels": posterior.result_labels,
        "origin": dataclasses.asdict(posterior.origin) | {"unread": unread},
        "data": data,
    }
    return _archive("posterior", posterior, record, groups, data_hash)


def group_of_densities(sites: Iterable[Densities], labels: Mapping[str, Axes]) -> Group:
    group = Group()
    for site in sites:
        group.add(*site, labels)
    return group


def observed_data(graph: Graph) -> Group:
    observed = [vertex for vertex in graph.nodes if vertex.kind == "observe"]
    group, arms = Group(), later_arms(observed)
    for site in site_arrays(vertex for vertex in observed if vertex not in arms):
        if (is_known := ~np.isnan(site.observed)).any():
            known = slice(None) if is_known.all() else is_known
            group.add(site.name, site.indexes[known], site.observed[known], graph.site_labels)
    return group


def archive_of_simulation(simulation: Simulation) -> Archive:
    kind, labels = "posterior" if simulation.from_posterior else "prior", simulation.site_labels
    groups = {
        name: Group() for name in (kind, f"{kind}_predictive", "predictions", "observed_data")
    }
    stop = 0
    for own, rows in simulation.rows_by_site():
        # ArviZ sets the predictive group against the observed data, cell by cell.
        is_known, stop = ~np.isnan(own.observed), rows.stop
        homes = {f"{kind}_predictive" if own.site.observes else kind: np.ones(len(rows), bool)}
        if is_known.any():
            homes = {f"{kind}_predictive": is_known, "predictions": ~is_known}
            groups["observed_data"].add(
                own.site.name, own.indexes[is_known], own.observed[is_known], labels
            )
        for home, chosen in homes.items():
            if chosen.any():
                values = simulation.numbered(rows.start + np.flatnonzero(chosen))
                groups[home].add(own.site.name, own.indexes[chosen], values, labels)
    _add_rows(groups[kind], simulation, range(stop, len(simulation.latent_names)))
    _add_result(groups[kind], simulation, defaultdict(lambda: ("", 0)))
    data_hash = constant_data.stored(simulation.graph.data)[2]
    return _archive("simulation", simulation, {}, groups, data_hash)


def _add_rows(
    group: Group, draws: NamedDraws, rows: Sequence[int], is_result: bool = False
) -> Places:
    first = len(draws.latent_names) * is_result
    names = draws.result_names if is_result else draws.latent_names
    labels, suffix = (draws.result_labels, "_result") if is_result else (draws.site_labels, "_")
    group.coords |= zip(SAMPLE_DIMS, map(np.arange, (draws.chains, draws.draws)), strict=True)
    places: Places = {}
    for stem, indexes, own in stems_of((names[row - first] for row in rows), rows):
        variable = group.add(stem, indexes, draws.as_kept(own), labels, suffix)
        places.update(zip(own.tolist(), zip(repeat(variable), count()), strict=False))
    return places


def _add_result(group: Group, draws: NamedDraws, places: Places) -> None:
    """Add the result's rows. One that only repeats an earlier row gets the place of that."""
    repeats = draws.repeats()
    names = dict(enumerate(draws.result_names, len(draws.latent_names)))
    fresh = {split(name)[0] for row, name in names.items() if row not in repeats}
    # An array that is only partly made of latents is still stored whole.
    rows = [
        row
        for row, name in names.items()
        if split(name)[0] in fresh and repeats.get(row) not in names
    ]
    places |= _add_rows(group, draws, rows, is_result=True)
    places |= {row: places[repeats[row]] for row in names if row not in places}


def _archive(
    kind: str,
    draws: Posterior | Simulation,
    record: dict[str, Any],
    groups: dict[str, Group],
    data_hash: str,
) -> Archive:
    attrs: dict[str, str | int] = {
        "foppl_format": FORMAT,
        "foppl_kind": kind,
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "inference_library": "foppl",
        "inference_library_version": version("foppl"),
        "source": storable(draws.graph.result_span.source.text),
        "data_hash": data_hash,
        "seed": str(draws.seed),  # it may not fit in 64 bits
        "foppl_record": json.dumps({**record, "warnings": draws.warnings}, separators=(",", ":")),
    }
    return Archive(
        attrs, {name: group for name, group in groups.items() if group.coords or group.variables}
    )
