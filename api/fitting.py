"""Fitting a graph."""

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any

from foppl.compiler.graph.graph import Graph
from foppl.compiling import check_graph
from foppl.progress import progress_bars
from foppl.runtime import inference
from foppl.runtime.posterior.posterior import Posterior
from foppl.runtime.settings import Settings


def infer(
    graph: Graph,
    engine: str | None = "auto",
    *,
    draws: int | None = None,
    warmup: int | None = None,
    chains: int | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    init: Mapping[str, Any] | None = None,
    target_accept: float | None = None,
    max_depth: int | None = None,
    step_size: float | None = None,
    leapfrog_steps: int | None = None,
    proposal: str | None = None,
    proposal_scale: float | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Posterior:
    """Draw from the posterior. An option that is None takes the engine's default.

    An `executor` runs the chains or the blocks of particles, and gives the same draws.
    `progress` shows bars during a long fit, when standard error is a terminal.
    """
    check_graph(graph, "infer")
    with progress_bars(progress) as show:
        return inference.infer(graph, engine or "auto", Settings.given(locals(), show))
