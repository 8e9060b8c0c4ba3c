"""Draws to an archive, and a fit back from one. docs/saved-draws.md describes the format."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import count, repeat
from typing import Any, TypeAlias

import numpy as np

from foppl.grammar.errors import counted
from foppl.runtime.posterior.draws import Draws
from foppl.runtime.posterior.names import split
from foppl.runtime.posterior.observations import later_arms
from foppl.runtime.posterior.posterior import Fit, Fitted, Named, Posterior
from foppl.runtime.posterior.site_arrays import site_arrays
from foppl.runtime.posterior.summary import FIELDS
from foppl.runtime.prediction.origin import Origin
from foppl.runtime.prediction.simulation import Simulation
from foppl.runtime.storage import constant_data
from foppl.runtime.storage.archive import FORMAT, SAMPLE_DIMS, Archive, Group, stems_of, storable
from foppl.runtime.storage.pointwise import log_likelihood, log_prior

Places: TypeAlias = dict[int, tuple[str, int]]  # of rows: a variable, and a place in its flat axes


def archive_of_fit(posterior: Posterior, with_log_likelihood: bool) -> Archive:
    kinds = ("posterior", "sample_stats", "log_likelihood", "log_prior", "observed_data")
    groups, graph = {name: Group() for name in kinds}, posterior.graph.rolled
    latents, labels = len(posterior.latent_names), posterior.site_labels
    places = _add_rows(groups["posterior"], posterior, range(latents))
    _add_result(groups["posterior"], posterior, places)
    for name, values in posterior.sample_stats.items():
        groups["sample_stats"].coords = {
            dim: groups["posterior"].coords[dim] for dim in SAMPLE_DIMS
        }
        groups["sample_stats"].variables[name] = SAMPLE_DIMS, values
    for densities in log_likelihood(posterior) if with_log_likelihood else ():
        groups["log_likelihood"].add(*densities, labels)
    for densities in log_prior(posterior):
        groups["log_prior"].add(*densities, labels)
    observed = [vertex for vertex in graph.nodes if vertex.kind == "observe"]
    arms = later_arms(observed)
    for site in site_arrays(vertex for vertex in observed if vertex not in arms):
        if (is_known := ~np.isnan(site.observed)).any():
            known = slice(None) if is_known.all() else is_known
            groups["observed_data"].add(
                site.name, site.indexes[known], site.observed[known], labels
            )
    groups["constant_data"], data, data_hash = constant_data.stored(posterior.data)
    names = [*posterior.latent_names, *posterior.result_names]
    rows = [[name, *places[row]] for row, name in enumerate(names)]
    record = {
        "engine": posterior.engine,
        "chained": posterior.chained,
        "summary": posterior.summary_by_weights,
        "latent": rows[:latents],
        "result": rows[latents:],
        "site_labels": posterior.site_labels,
        "result_labels": posterior.result_labels,
        "origin": dataclasses.asdict(posterior.origin),
        "data": data,
    }
    return _archive("posterior", posterior, record, groups, data_hash)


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


def _add_rows(group: Group, draws: Named, rows: Sequence[int], is_result: bool = False) -> Places:
    first = len(draws.latent_names) * is_result
    names = draws.result_names if is_result else draws.latent_names
    labels, suffix = (draws.result_labels, "_result") if is_result else (draws.site_labels, "_")
    group.coords |= zip(SAMPLE_DIMS, map(np.arange, (draws.chains, draws.draws)), strict=True)
    places: Places = {}
    for stem, indexes, own in stems_of((names[row - first] for row in rows), rows):
        variable = group.add(stem, indexes, draws.as_kept(own), labels, suffix)
        places.update(zip(own.tolist(), zip(repeat(variable), count()), strict=False))
    return places


def _add_result(group: Group, draws: Named, places: Places) -> None:
    """A row that only repeats an earlier one gets the place of that."""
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


def _share_columns(names: list[str], columns: np.ndarray, draws: Draws) -> None:
    """An array that is partly made of latents is stored whole, with copies of those."""
    first: dict[str, int] = {}
    for row, (name, column) in enumerate(zip(names, columns.tolist(), strict=True)):
        if (other := first.setdefault(name, column)) != column:
            both = draws.columns(np.array([other, column]))
            if np.array_equal(both[..., 0], both[..., 1], True):
                columns[row] = other


class SavedPosterior(Fitted):
    """A fit from a file. It is indexed and summarised like a posterior, and serves `simulate`."""

    def __init__(
        self, attrs: Mapping[str, Any], groups: Mapping[str, Mapping[str, np.ndarray]]
    ) -> None:
        record, arrays = json.loads(attrs["foppl_record"]), groups["posterior"]
        rows = [*record["latent"], *record["result"]]
        shape = [len(arrays[dim]) for dim in SAMPLE_DIMS]
        variables = dict.fromkeys(variable for _, variable, _ in rows)
        by_type = sorted(variables, key=lambda name: arrays[name].dtype == np.int8)
        tables = {name: arrays[name].reshape(*shape, -1) for name in by_type}
        starts = np.cumsum([0, *(table.shape[2] for table in tables.values())]).tolist()
        start_of = dict(zip(tables, starts, strict=False))
        columns = np.array([start_of[name] + position for _, name, position in rows], np.int64)
        if any(position >= tables[name].shape[2] for _, name, position in rows):
            raise ValueError("an array has lost rows")
        reals, small = [np.empty((*shape, 0))], [np.empty((*shape, 0), np.int8)]
        for table in tables.values():
            (small if table.dtype == np.int8 else reals).append(table)
        draws = Draws(np.concatenate(reals, axis=2), np.concatenate(small, axis=2))
        _share_columns([name for name, _, _ in rows], columns, draws)
        fit = Fit(draws, columns, record["chained"], warnings=record["warnings"])
        if summary := record.get("summary"):
            known = np.array(summary, float).reshape(len(rows), len(FIELDS) + 1).tolist()
            fit.exact = {c: (r[:-1], r[-1]) for c, r in zip(columns.tolist(), known, strict=True)}
        super().__init__(fit, *([row[0] for row in record[key]] for key in ("latent", "result")))
        self.site_labels, self.result_labels = record["site_labels"], record["result_labels"]
        self.origin = Origin.from_record(record["origin"])
        self.data, self.data_hash = None, str(attrs["data_hash"])
        if not self.origin.is_format_1:
            self.data = constant_data.restored(record["data"], groups["constant_data"])
        self.engine, self.seed = record["engine"], int(attrs["seed"])

    @property
    def facts(self) -> str:
        size = f"{counted(self.chains, 'chain')} of {counted(self.draws, 'draw')}"
        return f"{self.engine}, {size}, seed {self.seed}"

    def __repr__(self) -> str:
        return f"<foppl.SavedPosterior: {self.facts}>"
