"""Choosing an engine from the graph's structure."""

from contextlib import suppress

from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.vertices import is_continuous
from foppl.compiler.passes.collapsing import collapsed, is_worth_unrolling
from foppl.compiler.passes.summing.ordering import TableBudget
from foppl.runtime.density.starts import given_values
from foppl.runtime.engines.chains import Nuts
from foppl.runtime.engines.density_engine import without_barren
from foppl.runtime.engines.engine import Engine, Unsuited
from foppl.runtime.engines.exact import Exact
from foppl.runtime.engines.gibbs import Gibbs
from foppl.runtime.settings import Settings

# About a second's work, beyond what is in proportion to the model.
SMALL_TABLES = TableBudget(widest=2**15, in_all=300_000, more_a_vertex=500)


def choose(model: Model, settings: Settings) -> tuple[Engine, str]:
    """An engine, and the reason for it."""
    is_discrete = not any(map(is_continuous, model.latents))
    if is_discrete:
        model = model.without_latent_arrays()
        with suppress(Unsuited):
            return Exact(model.unrolled(), settings, SMALL_TABLES), "every latent is finite"
    pruned = _reduced(model, settings)
    if is_discrete and (pruned.latents or settings.tuning()):
        reason = "the latents are discrete, with too many states to list"
        return Gibbs(pruned, settings, is_auto=True), reason
    if vertex := pruned.first_jump:
        return Gibbs(pruned, settings, is_auto=True), f"the density of `{vertex.name}` jumps"
    reason = "the density is smooth"
    if not pruned.latents:
        reason = "no latent is left" if pruned.collapsed else "nothing observed depends on a latent"
    return Nuts(pruned, settings, is_auto=True), reason


def _reduced(model: Model, settings: Settings) -> Model:
    """The model without the latents that can be drawn after the fit, given the others."""
    pruned = without_barren(model, settings)
    if is_worth_unrolling(pruned):
        unrolled = _reduced(model.without_latent_arrays(), settings)
        if {v.site.name for v in unrolled.collapsed} & {a.site.name for a in pruned.latent_arrays}:
            return unrolled
    return collapsed(pruned, given_values(model, settings.init))
