"""Replicates of a fit's own observations, each given the data before it, for a predictive check."""

import math
from typing import NamedTuple

import numpy as np

from foppl.compiler.graph.vertex import Vertex
from foppl.runtime.posterior.posterior import Posterior
from foppl.runtime.posterior.site_arrays import site_arrays, width_of
from foppl.runtime.prediction.forward import Forward, Outputs
from foppl.runtime.settings import Settings


class Replicated(NamedTuple):
    name: str
    observed: np.ndarray
    replicates: np.ndarray  # (replicate, observation)
    step: int  # these are one in so many of the site's observations


def own_latents(posterior: Posterior, count: int) -> dict[Vertex, np.ndarray]:
    """So many draws of each latent of the fit's graph."""
    latents = posterior.graph.rolled.latents
    ends = np.cumsum([0, *map(width_of, latents)])
    table = posterior.pooled(posterior.spread(count), np.arange(ends[-1]))
    return dict(zip(latents, np.split(table, ends[1:], axis=1), strict=False))


def replicate(posterior: Posterior, counts: range, most: int) -> list[Replicated]:
    """As many replicates, and then as many observations, as make about `most` numbers."""
    graph = posterior.graph.rolled
    count = int(np.clip(most // (sum(map(width_of, graph.nodes)) + 1), counts[0], counts[-1]))
    settings = Settings.given({"seed": posterior.seed})
    forward = Forward(graph, own_latents(posterior, count), count, settings)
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
