"""Refusing a posterior that is cut off where rounding keeps a covariance from being factored."""

from collections.abc import Iterable

import numpy as np

from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.vertices import ancestry, is_continuous, may_fault
from foppl.compiler.distributions import FAMILIES
from foppl.compiler.frontend.jitter import JITTER_HINT, is_singular_by_rounding
from foppl.compiler.graph.order import places_of
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.algebra import MAT_CHOLESKY
from foppl.compiler.ir.arrays import is_constant, select
from foppl.compiler.ir.columns import width_of
from foppl.compiler.ir.nodes import Node, Scalar, any_of, walk, where
from foppl.compiler.passes.coordinates import natural, tried
from foppl.compiler.passes.lowering import Lowered
from foppl.grammar.errors import FopplError
from foppl.runtime.checks.prior_runs import prior_runs
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.jit.workspace import Control, Task
from foppl.runtime.posterior.posterior import Posterior
from foppl.runtime.posterior.warnings import percent

CHECKED_DRAWS = 1000
# The draws that nearly fail lie in a band some 5% wide in a Gaussian process's length scale, so
# the mass that is cut off beyond them can be many times their share.
MAX_SHARE = 0.001


def _fresh_task() -> Task:
    """A new task. Once an engine has run, its driver's tasks have been told to stop."""
    return Task(0, np.random.default_rng(0), Control())


def _factored(nodes: Iterable[Node]) -> list[Scalar]:
    """The matrices that these nodes of a graph take Cholesky factors of."""
    factoring = FAMILIES["mvn"].op, MAT_CHOLESKY
    return list(dict.fromkeys(node.args[-1] for node in nodes if node.op in factoring))


def _suspects(model: Model) -> list[Vertex]:
    if all(map(is_constant, _factored(model.nodes))):
        return []
    return list(filter(may_fault, model.vertices))


def _flags(vertices: list[Vertex], lowered: Lowered) -> dict[Vertex, Scalar]:
    """For each vertex that factors random matrices: 1 where it runs and one of them is singular."""
    seen: dict[Node | None, set[Scalar]] = {}  # under each guard, the first to use a matrix has it
    flags = {}
    for vertex in vertices:
        earlier = seen.setdefault(vertex.guard, set())
        nodes = walk(vertex.expressions(), lambda node, earlier=earlier: node not in earlier)  # type: ignore[misc]
        matrices = [x for x in _factored(nodes) if x not in earlier and not is_constant(x)]
        earlier.update(nodes)
        if matrices:
            flag = where(any_of(*map(is_singular_by_rounding, lowered.images(matrices))), 1.0, 0.0)
            flags[vertex] = select(lowered.image(vertex.guard), flag, 0.0) if vertex.guard else flag
    return flags


def _error(vertex: Vertex, share: float, runs: str) -> FopplError:
    message = (
        f"a covariance that `{vertex.name}` needs is singular to within rounding in"
        f" {percent(share)} of {runs}, so the posterior would be cut off where factoring it fails"
    )
    return vertex.error(message, JITTER_HINT)


def _refuse_in_prior(model: Model, vertices: list[Vertex], task: Task, most: float) -> None:
    if flags := _flags(vertices, Lowered(model, tried, lazily=True)):
        shares = (prior_runs(list(flags.values()), task) == 1).mean(axis=0)
        for vertex, share in zip(flags, shares, strict=True):
            if share > most:
                raise _error(vertex, share, "the draws from the prior")


def refuse_if_mostly_singular(model: Model, task: Task) -> None:
    """Refuse a covariance that most prior draws make singular, when no run was possible."""
    _refuse_in_prior(model, _suspects(model), task, 0.5)


def refuse_if_sometimes_singular(model: Model) -> None:
    """Refuse a covariance that some prior draws make singular, when a fit left no draws."""
    _refuse_in_prior(model, _suspects(model), _fresh_task(), MAX_SHARE)


def refuse_singular_choices(model: Model, task: Task) -> None:
    """Refuse a covariance that some values of a discrete latent make singular.

    A discrete latent can step over the matrices that nearly fail, so no draw would show them.
    """

    def is_stepped(vertex: Vertex) -> bool:
        matrices = _factored(walk(vertex.expressions()))
        sources = ancestry(matrices, lambda _: [], lambda _: True)
        return any(type(node) is Vertex and not is_continuous(node) for node in sources)

    if not all(map(is_continuous, model.latents)):
        _refuse_in_prior(model, list(filter(is_stepped, _suspects(model))), task, MAX_SHARE)


def refuse_singular_draws(model: Model, posterior: Posterior) -> None:
    """Refuse a fit that has draws at which a covariance is singular to within rounding.

    No draw lies where factoring fails, but a posterior that reaches there has draws nearby.
    """
    lowered = Lowered(model, natural, lazily=True)
    if not (flags := _flags(_suspects(model), lowered)):
        return
    inputs: list[Node] = []
    rows: list[int] = []
    for vertex, places in places_of(model.graph.latents).items():
        own = lowered.inputs.get(vertex, ())
        inputs += own
        rows += places[: width_of(own)].tolist()
    count = posterior.chains * posterior.draws
    points = posterior.numbered(np.array(rows, int)).reshape(count, len(rows))
    kernel = Kernel(inputs, outputs=list(flags.values()), optimise=False)
    found = kernel.evaluate(_fresh_task(), points[:: max(count // CHECKED_DRAWS, 1)]).outputs == 1
    for vertex, share in zip(flags, found.mean(axis=0), strict=True):
        if share > MAX_SHARE:
            raise _error(vertex, share, "the fit's draws")
