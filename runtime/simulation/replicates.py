"""Replicates of a fit's own observations, each given the data before it, for a predictive check."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.order import places_of
from foppl.compiler.graph.vertex import Vertex
from foppl.runtime.posterior.posterior import Fitted
from foppl.runtime.posterior.site_arrays import site_arrays, width_of
from foppl.runtime.settings import Settings
from foppl.runtime.simulation.forward import Forward, Outputs


class Replicated(NamedTuple):
    name: str
    observed: np.ndarray
    replicates: np.ndarray  # (replicate, observation)
    step: int  # these are one in so many of the site's observations


class OwnLatents(Mapping[Vertex, np.ndarray]):
    """`count` draws of each latent of the fit's own graph, gathered when first asked for."""

    def __init__(
        self, posterior: Fitted, graph: Graph, count: int, absent: float = math.nan
    ) -> None:
        """`absent` is the value of a latent while its guard is false."""
        self._places = places_of(graph.rolled.latents)
        self._posterior, self._draws, self._absent = posterior, posterior.spread(count), absent
        self._gathered: dict[Vertex, np.ndarray] = {}

    def __getitem__(self, vertex: Vertex) -> np.ndarray:
        if vertex not in self._gathered:
            rows = self._places[vertex]
            numbers = self._gathered[vertex] = self._posterior.pooled(self._draws, rows)
            numbers[np.isnan(numbers)] = self._absent
        return self._gathered[vertex]

    def __iter__(self) -> Iterator[Vertex]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def replicate(posterior: Fitted, source: Graph, counts: range, most: int) -> list[Replicated]:
    """Replicate each observed site. The replicates, and then the observations, are thinned to make
    about `most` numbers.
    """
    graph = source.rolled
    count = int(np.clip(most // (sum(map(width_of, graph.nodes)) + 1), counts[0], counts[-1]))
    settings = Settings.given({"seed": posterior.seed})
    forward = Forward(graph, OwnLatents(posterior, graph, count), count, settings)
    sites = site_arrays(v for v in graph.nodes if v.kind == "observe" and v not in forward.arms)
    outputs, chosen = Outputs(), []
    for site in sites:
        if len(known := np.flatnonzero(~np.isnan(site.observed))):
            step = math.ceil(len(known) * count / most)
            columns = outputs.of_site(site, forward.shown)[known[::step]]
            chosen.append((site.name, site.observed[known[::step]], columns, step))
    if not chosen:
        return []
    table, columns = forward.run(outputs, np.concatenate([own for _, _, own, _ in chosen]))
    parts = np.split(columns, np.cumsum([len(own) for _, _, own, _ in chosen]))
    return [
        Replicated(name, observed, table[:, own], step)
        for (name, observed, _, step), own in zip(chosen, parts, strict=False)
    ]
