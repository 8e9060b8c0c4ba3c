"""A run of the reference evaluator that takes given choices, and notes each log density."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.frontend.builtins.distributions.scoring import is_missing
from foppl.compiler.graph.alternatives import as_array
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Fault, Value
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.views.distributions import score
from foppl.compiler.views.states import State, as_constant, look_up
from foppl.grammar import core
from foppl.grammar.errors import FopplError, OptionError, did_you_mean
from foppl.runtime.checks.infinite_weights import INFINITE_WEIGHT_HINTS
from foppl.runtime.reference.addresses import Addresses
from foppl.runtime.reference.evaluator import Address, Environment, Evaluator
from foppl.runtime.reference.values import as_value, draw_value, to_python


@dataclass(frozen=True)
class Run:
    """What `run` gives: a trace of the program."""

    value: Any
    """The program's result, in lists, dicts and numbers."""
    choices: dict[str, Any]
    """The value of each `sample` that ran, by the name of its vertex."""
    log_weight: float
    """The sum over the `observe`s and `factor`s that ran: the log likelihood."""
    log_probs: dict[str, float]
    """The log density of each `sample` and `observe` that ran."""


class Replayer:
    def __init__(self, program: core.Program, data: Environment, graph: Graph) -> None:
        self.program, self.data, self.addresses = program, data, Addresses(graph, program)
        self.latents = {name for v in graph.latents for name in (v.name, v.site.name)}

    def run(self, choices: State, rng: np.random.Generator) -> Run:
        for name in choices.keys() - self.latents:
            message = f"`choices` has `{name}`, which is no latent of this program"
            raise OptionError(message, hint=did_you_mean(str(name), self.latents))
        run = _NotedRun(self, choices, Noise(rng))
        return Run(to_python(run.value), run.choices, run.log_weight, run.log_probs)


class _NotedRun(Evaluator):
    def __init__(self, replayer: Replayer, given: Mapping[str, Any], noise: Noise) -> None:
        self.replayer, self.given, self.noise = replayer, given, noise
        self.choices: dict[str, Any] = {}
        self.log_probs: dict[str, float] = {}
        self._weights: list[Any] = []
        addresses = replayer.addresses
        super().__init__(replayer.program, replayer.data, self._choose, addresses.has_zero_weight)

    def _choose(self, address: Address, distribution: Distribution) -> Value:
        vertex = self.replayer.addresses.vertex(address, distribution)
        if (value := self._given(vertex, distribution)) is None:
            vertex.check_drawable()
            value = draw_value(distribution, self.noise)
        x: Any = as_array(value, distribution.family.support.rank, "a draw")
        self.choices[vertex.name] = to_python(value)
        self.log_probs[vertex.name] = -math.inf if isinstance(x, Fault) else score(distribution, x)
        return value

    def _given(self, vertex: Vertex, distribution: Distribution) -> Value:
        given = look_up(self.given, vertex.name, vertex.site.name, vertex.index)
        x = math.nan if given is None else as_constant(given, vertex.value_shape, vertex.name)
        return as_value(x, distribution) if x == x else None

    def evaluate(self, form: core.Expression, local: Environment, path: Address) -> Value:
        value = super().evaluate(form, local, path)
        if self.log_weight == math.inf:
            hint = INFINITE_WEIGHT_HINTS["factor" if isinstance(form, core.Factor) else "observe"]
            raise FopplError("the weight of this run is infinite", form.span, hint)
        return value

    def weigh(self, log_weight: Any) -> None:
        self._weights.append(log_weight)
        super().weigh(log_weight)

    def observe(self, value: Value, observed: Value, address: Address) -> Value:
        self._weights.clear()
        result = super().observe(value, observed, address)
        vertex = self.replayer.addresses.evidence(address)
        if vertex and not is_missing(value, observed):
            total = sum(math.nan if isinstance(x, Fault) else x for x in self._weights)
            self.log_probs[vertex.name] = float(total) if total == total else -math.inf
        return result
