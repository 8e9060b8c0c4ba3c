"""Catching a posterior that an improper prior has left with no finite mass."""

from collections.abc import Iterator

import numpy as np

from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.vertices import ancestry
from foppl.compiler.graph.order import places_of
from foppl.compiler.graph.sites import Site
from foppl.runtime.posterior.posterior import Fit
from foppl.runtime.posterior.summary import FIELDS, summarise_chains

REMEDY = "give it a proper prior, such as a wide `normal` or `half-normal`"
ABSURD = 1e30
HEAVIEST_TAIL = 300.0  # the 99th percentile of the deviations over their median; a Cauchy's is 64
ADRIFT = 1.05  # R-hat


def refuse_unconstrained(model: Model) -> None:
    """Refuse an improper latent that nothing observed depends on."""
    improper = [vertex for vertex in model.latents if not vertex.distribution.family.proper]
    if not improper:
        return
    evidence = [vertex for vertex in model.analysed if vertex.kind != "sample"]
    informed = set(ancestry(evidence, lambda vertex: vertex.expressions(), lambda _: True))
    for vertex in improper:
        if vertex not in informed:
            message = (
                f"the posterior is improper: `{vertex.name}` has an improper prior, and no"
                " `observe` or `factor` depends on it"
            )
            raise vertex.error(message, REMEDY)


def improper_warnings(model: Model, fit: Fit) -> Iterator[str]:
    """Warn of each improper latent whose draws do not settle.

    A chain drifts along a direction that nothing bounds, until the numbers give out.
    """
    rows: dict[Site, dict[str, int]] = {}
    for vertex, places in places_of(model.graph.latents).items():
        if not vertex.distribution.family.proper and vertex not in model.solutions.values:
            names = zip(vertex.row_names(), places.tolist(), strict=True)
            rows.setdefault(vertex.site, {}).update(names)
    for site, found in rows.items():
        if not fit.chained:
            yield (
                f"{site.span}: `{site.name}` has an improper prior, and an approximation cannot"
                " show whether the posterior is improper too. Check it with --engine auto"
            )
            return
        adrift = _adrift(fit.draws.columns(fit.columns[list(found.values())]))
        if adrift.any():
            yield (
                f"{site.span}: the posterior may be improper, and its summary meaningless:"
                f" `{list(found)[adrift.argmax()]}` has an improper prior, and its draws do not"
                f" settle. If the data do not bound it, {REMEDY}"
            )


def _adrift(draws: np.ndarray) -> np.ndarray:
    """Whether each column of draws, shaped (chain, draw, column), seems to drift without end."""
    with np.errstate(all="ignore"):
        deviations = abs(draws - np.median(draws, axis=(0, 1)))
        typical, far = np.quantile(deviations, [0.5, 0.99], axis=(0, 1))
        r_hat = summarise_chains(draws.transpose(2, 0, 1).copy())[:, FIELDS.index("r_hat")]
        bounded = (abs(draws).max(axis=(0, 1)) < ABSURD) & (far < HEAVIEST_TAIL * typical)
    return np.asarray(~bounded | (r_hat > ADRIFT))
