"""Fitting a graph, and running a program once."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foppl.compiler.families import Distribution
from foppl.compiler.families.noise import Noise
from foppl.compiler.graph import Graph
from foppl.compiler.unroll import unroll
from foppl.compiler.values import Value
from foppl.data import Data, bind_data
from foppl.grammar.desugar import parse
from foppl.grammar.errors import OptionError, Source
from foppl.grammar.limits import room_to_work
from foppl.progress import progress_bars
from foppl.runtime import inference
from foppl.runtime.evaluator import Address, Evaluator
from foppl.runtime.posterior import Posterior
from foppl.runtime.runs import Addresses, Run, draw_value, to_python
from foppl.runtime.settings import Settings


def infer(
    graph: Graph,
    engine: str = "auto",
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
    progress: bool = True,
) -> Posterior:
    """Draw from the posterior. An option that is None takes the engine's default.

    `progress` shows bars during a long fit, when standard error is a terminal.
    """
    options = {name: value for name, value in locals().items() if value is not None}
    if not isinstance(graph, Graph):
        message = f"`infer` needs a graph, but is given a {type(graph).__name__}"
        raise OptionError(message, hint="make one with foppl.compile(source) or foppl.load(path)")
    del options["graph"], options["engine"]
    with progress_bars(options.pop("progress")) as show:
        return inference.infer(graph, engine, Settings(**options, progress=show))


def run(source: str, data: Data = None, *, seed: int | None = None) -> Run:
    """Run the program once in the reference evaluator, drawing each `sample` from its prior."""
    noise, choices = Noise(np.random.default_rng(seed)), {}
    with room_to_work():
        program, values = parse(Source("<string>", source)), bind_data(data)
        addresses = Addresses(unroll(program, values))

        def choose(address: Address, distribution: Distribution) -> Value:
            value = draw_value(distribution, noise)
            choices[addresses.vertex(address, distribution).name] = to_python(value)
            return value

        evaluator = Evaluator(program, values, choose)
        return Run(to_python(evaluator.value), choices, evaluator.log_weight)
