"""The graph of a saved fit, made again from the program and the data in its file."""

from contextlib import suppress

from foppl.compiler.graph.graph import Graph
from foppl.compiling import check_graph, compile_source
from foppl.grammar import core
from foppl.grammar.desugar import parse
from foppl.grammar.errors import FopplError, Source
from foppl.predicting.columns import are_equal
from foppl.predicting.invariance import check_is_fitted_graph
from foppl.runtime.posterior.draws import data_of, latent_names
from foppl.runtime.posterior.posterior import Fitted, Posterior
from foppl.runtime.simulation.origin import format_1_hash
from foppl.runtime.storage.data_paths import at_path, by_path, without


def graph_of(fit: Fitted, given: Graph | None = None) -> Graph | None:
    """The graph that was fitted, which is `given` if that passes the checks.

    It is None for a saved Python model, and for a file in format 1 whose program needs data.
    """
    if given is not None:
        check_graph(given, "report")
        if not _is_of(fit, given):
            message = "this graph is not the one that was fitted: its latents or its data differ"
            raise FopplError(message, hint="give the same model the same data")
        check_is_fitted_graph(given.rolled, fit)
        return given
    if isinstance(fit, Posterior):
        return fit.graph
    with suppress(FopplError):
        source = Source(fit.origin.name or "<the fitted program>", fit.origin.source)
        forms = core.forms_of(parse(source))
        names = {form.name for form in forms if isinstance(form, core.Variable)}
        data = {name: x for name in names if (x := at_path(name, fit.data or {})) is not None}
        if fit.origin.is_foppl and _is_of(fit, graph := compile_source(source, None, kept=data)):
            return graph
    return None


def _is_of(fit: Fitted, graph: Graph) -> bool:
    if fit.data is None:
        names = [name for vertex in graph.rolled.latents for name in vertex.row_names()]
        return format_1_hash(graph.data) == fit.data_hash and len(names) == len(fit.latent_names)
    own = without(fit.origin.unread, data_of(graph))
    fitted = by_path(fit.data)
    has_the_data = own.keys() == fitted.keys() and all(are_equal(own[k], fitted[k]) for k in own)
    return has_the_data and latent_names(graph.rolled) == fit.latent_names
