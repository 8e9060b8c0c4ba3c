"""Running the program forward, to find out where its runs go wrong."""

from collections.abc import Iterator

import numpy as np

from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.vertices import is_continuous, may_fault
from foppl.compiler.frontend.infinite_data import infinity_hint
from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex_arrays import with_examples
from foppl.compiler.ir.nodes import Scalar, all_of, where
from foppl.compiler.ir.operations import INF, absolute, maximum
from foppl.compiler.passes.coordinates import tried
from foppl.compiler.passes.lowering import Lowered
from foppl.grammar.errors import FopplError
from foppl.runtime.checks.prior_runs import is_moderate, prior_runs
from foppl.runtime.checks.singular import refuse_if_mostly_singular
from foppl.runtime.jit.workspace import Task
from foppl.runtime.posterior.warnings import percent


def fault_warnings(model: Model, task: Task) -> Iterator[str]:
    rows = (v for array in filter(may_fault, model.arrays) for v in array.spread())
    suspects = list(filter(may_fault, [*model.vertices, *rows]))
    if not suspects:
        return
    lowered = Lowered(model, tried, lazily=True)
    faults: dict[Site, list[Scalar]] = {}
    for vertex in suspects:
        faults.setdefault(vertex.site, []).append(lowered.fault(vertex))
    continuous = with_examples(filter(is_continuous, model.latents))
    moderate = all_of(*(is_moderate(v, x) for v in continuous for x in lowered.numbers(v)))
    outputs = [where(moderate, maximum(*flags), 0.0) for flags in faults.values()]
    for site, share in zip(faults, prior_runs(outputs, task).mean(axis=0), strict=True):
        if share:
            yield (
                f"{site.span}: a fault, such as an invalid parameter or a missing index, reaches"
                f" `{site.name}` in {percent(share)} of the draws from the prior. Those runs have"
                " probability zero; if that is not meant, narrow the prior or transform the value"
            )


def impossible(model: Model, task: Task) -> FopplError:
    """The error for a model in which no run was found: it names the vertex that fails most."""
    refuse_if_mostly_singular(model.unrolled() if model.collapsed else model, task)
    model = model.unrolled()
    lowered = Lowered(model, tried)
    met = prior_runs(
        [where(absolute(term) < INF, 1.0, 0.0) for term in lowered.terms.values()], task
    )
    still_possible = np.minimum.accumulate(met, axis=1).any(axis=0)
    vertex = model.graph.nodes[
        int(np.argmin(met.any(axis=0) if not met.any(axis=0).all() else still_possible))
    ]
    alone = not met[:, model.graph.nodes.index(vertex)].any()
    what = f"the observation `{vertex.name}`" if vertex.kind == "observe" else f"`{vertex.name}`"
    message = f"no possible run was found: {what} has probability zero on every run that was tried"
    if not alone:
        message += " and that met the observations before it"
    hint = (
        "check that the model can give this value; if it can but rarely does, use --engine auto"
        " or start there with --init"
    )
    return vertex.error(message, infinity_hint(vertex, model.graph.data) or hint)
