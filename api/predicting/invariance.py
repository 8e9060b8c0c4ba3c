"""Checking that the fit's rows keep the distributions that they had, whatever rows are added."""

from collections.abc import Iterator

import numpy as np

from foppl.compiler.graph.graph import Graph
from foppl.compiler.ir.arrays import is_constant
from foppl.compiler.ir.nodes import Node
from foppl.grammar.errors import FopplError
from foppl.predicting.baseline import Baseline
from foppl.runtime.posterior.posterior import Fitted
from foppl.runtime.posterior.site_arrays import SiteArray, indexed_names
from foppl.runtime.simulation.checksums import are_close, checksums, digest
from foppl.runtime.simulation.fitted_draws import FittedDraws
from foppl.runtime.simulation.matching import sites_by_identity

DIGEST_TOLERANCE = 1e-9  # relative; the two graphs differ only in the order of their arithmetic


def check_fitted_rows(baseline: Baseline, graph: Graph) -> None:
    for site, position in _changed_sites(baseline, graph):
        [name] = indexed_names(site.name, site.indexes[position : position + 1])
        message = (
            f"the new rows change the distribution that `{name}` had in the fit, so the fitted"
            " latents would not mean what they did"
        )
        raise FopplError(message, site.site.span, baseline.model.hint)


def check_priors(baseline: Baseline, graph: Graph, column: str) -> None:
    """Refuse other values in a table of groups: the fitted latents are not those groups'."""
    for site, _ in _changed_sites(baseline, graph):
        if site.is_latent:
            message = f"the fitted `{site.name}` is for the values that `{column}` had in the fit"
            hint = f"begin `{column}` with those, and put the values of new groups after them"
            raise FopplError(message, site.site.span, hint)


def _changed_sites(baseline: Baseline, graph: Graph) -> Iterator[tuple[SiteArray, int]]:
    """Each site of the baseline that differs in the graph, with the first position that does."""
    fitted = baseline.graph
    old_draw, new_draw = baseline.first_draw(fitted), baseline.first_draw(graph)
    before, after = sites_by_identity(fitted), sites_by_identity(graph)
    yield from ((site, 0) for key, site in before.items() if key not in after)
    keys = [key for key in before if key in after and _must_match(before[key], after[key])]
    old = checksums(fitted, old_draw, [before[key] for key in keys])
    new = checksums(graph, new_draw, [after[key] for key in keys])
    for key, old_sums, new_sums in zip(keys, old, new, strict=True):
        positions = after[key].positions_of(before[key].indexes)
        is_changed = (positions < 0) | ~are_close(old_sums, new_sums[positions])
        if is_changed.any():
            yield before[key], int(is_changed.argmax())


def _must_match(site: SiteArray, longer: SiteArray) -> bool:
    """Observations must. A constant prior matters only if there are new latents to draw from it,
    and latents whose levels have moved are matched by their labels instead.
    """
    if not site.is_latent:
        return True
    labels, others = site.site.labels.get(0) or [], longer.site.labels.get(0) or []
    if labels != others[: len(labels)]:
        return False
    link = site.vertices[0].link
    is_fixed = isinstance(link, Node) and all(map(is_constant, link.args))
    return len(longer) > len(site) or not is_fixed


def check_is_fitted_graph(graph: Graph, fit: Fitted) -> None:
    """Refuse a Python model that has changed since the fit, as by reading a global variable."""
    if not (fit.origin.has_text_of(graph) and (saved := fit.origin.checksums)):
        return
    found = digest(graph, FittedDraws(graph, fit, graph).values(1))
    for name in saved | found:
        (old, scale), (new, _) = (sums.get(name, [np.nan, np.nan]) for sums in (saved, found))
        if not abs(old - new) <= DIGEST_TOLERANCE * scale:
            message = f"`{name}` is not as it was in the fit, and the arguments do not show why"
            hint = (
                "give the model all its data as arguments that are arrays, lists, mappings or"
                " frames, since new rows cannot be added to a global or a closure; and do not"
                " pickle the graph"
            )
            raise FopplError(message, hint=hint)
