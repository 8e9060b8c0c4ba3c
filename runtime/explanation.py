"""What was done to a model on its way to a posterior, in words."""

from collections.abc import Iterator

from foppl.compiler.graph.vertex_arrays import count_of_vertices
from foppl.compiler.ir.nodes import walk
from foppl.compiler.ir.operations import log_sum_exp, softplus
from foppl.grammar.errors import counted
from foppl.runtime.engines.engine import Engine
from foppl.runtime.jit.kernel import Kernel

_NOUNS = {"sample": "latents", "observe": "observations", "factor": "terms"}


def explain(engine: Engine) -> list[str]:
    solutions = engine.model.solutions
    pairs = list(zip(solutions.values, solutions.slopes, strict=True))
    solved = {(x.site, dirac.site): (x, dirac) for x, dirac in reversed(pairs)}.values()
    return [
        *(f"`{x.site.name}` solved from the `dirac` at {dirac.site.span}" for x, dirac in solved),
        *engine.remarks,
        *(
            f"the {array.rows:,} {_NOUNS[array.kind]} of `{array.site.name}`"
            " handled as one, over columns"
            for array in engine.model.arrays
        ),
        *_about_kernel(engine.kernel, count_of_vertices(engine.model.graph.nodes)),
        *engine.details,
    ]


def _about_kernel(kernel: Kernel, vertices: int) -> Iterator[str]:
    plan = kernel.plan
    plates = [plate for stage in plan.stages for plate in stage.plates]
    if any(node.op in (softplus, log_sum_exp) for plate in plates for node in walk(plate.bodies)):
        yield "probabilities kept on the log scale"
    if plan.common_subexpressions:
        yield f"{counted(plan.common_subexpressions, 'repeated computation')} left out"
    for before, after in plan.merges:
        yield f"{before:,} terms merged into {after:,}, by sufficient statistics or as equal rows"
    for stage in plan.stages:
        if stage.recurrent:
            kind = "as one loop" if len(stage.plates) == 1 else "by a table of turns"
            yield f"a recurrence of {stage.steps:,} steps run {kind}"
    if kernel.takes_logs_of_products:
        yield "sums of logs taken as logs of products"
    loops = counted(sum(plate.rows > 1 for plate in plates), "loop")
    yield f"{vertices:,} vertices re-rolled into {loops} over {counted(plan.steps, 'row')} in all"
