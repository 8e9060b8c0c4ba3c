"""Integrating latents out in closed form, as an expert would by hand, and drawing them back.

A rule takes some latents together with all their children, so the other latents keep their prior.
"""

from collections.abc import Collection

from foppl.compiler.analysis.model import Model
from foppl.compiler.graph.vertex import Vertex, by_site
from foppl.compiler.graph.vertex_arrays import Read, count_of_vertices
from foppl.compiler.ir.nodes import walk
from foppl.compiler.passes.collapsing.conjugates import Conjugates
from foppl.compiler.passes.collapsing.counts import UnboundedCounts
from foppl.compiler.passes.collapsing.gaussian import LinearGaussian
from foppl.compiler.passes.collapsing.processes import Processes

# Of the arrays that depend on the latents. Each row is looked at, in some tens of microseconds.
MAX_ROWS = 100_000

RULES = (UnboundedCounts, Conjugates, Processes, LinearGaussian)


def _candidates(model: Model) -> list[Vertex]:
    """A forecast whose parameters may be invalid is still in the density, and is a child too."""
    forecasts = [vertex for vertex in model.vertices if vertex in model.barren]
    return [*(vertex for vertex in model.latents if type(vertex) is Vertex), *forecasts]


def collapsed(model: Model, kept: Collection[Vertex] = ()) -> Model:
    """The model with all that the rules can take integrated out. Latent arrays and `kept` stay."""
    for rule in () if model.solutions.values else RULES:
        latents = [vertex for vertex in _candidates(model) if vertex not in kept]
        if not (found := rule(model, latents)).latents:
            continue
        # An array's examples show that the rule may apply, and its rows decide.
        arrays = [a for a in model.arrays if not found.latents.isdisjoint(walk(a.expressions()))]
        rows, examples = sum(a.rows for a in arrays), sum(len(a.examples) for a in arrays)
        if any(array.scan.state for array in arrays) or rows > MAX_ROWS:
            continue
        # Where the examples are few beside the rows, they are a cheap way to estimate the cost.
        has_few = rows > 2 * examples
        if has_few and isinstance(found, LinearGaussian) and not found.integral(rows / examples):
            continue
        if arrays:
            found = rule(model.with_rows_of(arrays), [v for v in latents if v in found.latents])
        if found.latents and (integral := found.integral()):
            model = found.model.with_integral(integral)
    return model


def is_worth_unrolling(model: Model) -> bool:
    """Whether a rule seems to apply to a latent array, going by its examples.

    Normal rows count only in a series, since otherwise they are seldom worth integrating out.
    """
    sites = by_site(model.arrays).values()
    if not model.latent_arrays or max(map(count_of_vertices, sites)) > MAX_ROWS:
        return False
    arrays = {node: node.row_of[0] for node in model.nodes if type(node) is Vertex and node.row_of}
    latents = [*_candidates(model), *arrays]
    if any(
        not rule(model, latents).latents.isdisjoint(arrays)
        for rule in (UnboundedCounts, Conjugates)
    ):
        return True
    scans = [node.source.scan for node in model.nodes if isinstance(node, Read)]
    scans += [array.scan for array in model.latent_arrays]
    is_panel = len(by_site(model.latent_arrays)) < len(model.latent_arrays)
    if not (is_panel or any(scan.state for scan in scans)):
        return False
    linear = LinearGaussian(model, latents).latents
    return bool(set(arrays.values()) - {arrays[row] for row in arrays if row not in linear})
