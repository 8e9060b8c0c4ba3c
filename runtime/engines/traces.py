"""Inference on the reference evaluator. The graph only names and reports what a run has drawn."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from foppl.compiler.analysis.diracs import refusal
from foppl.compiler.analysis.model import Model
from foppl.compiler.distributions import Distribution
from foppl.compiler.distributions.family import log_prob
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.export.flat import foppl_source
from foppl.compiler.graph.alternatives import as_array
from foppl.compiler.graph.values import Value
from foppl.compiler.ir.arrays import flattened
from foppl.compiler.passes.coordinates import natural
from foppl.compiler.passes.lowering import Lowered
from foppl.compiler.passes.target import Target
from foppl.grammar.desugar import parse
from foppl.runtime.checks.faults import impossible
from foppl.runtime.driver import Driver
from foppl.runtime.engines.engine import Engine
from foppl.runtime.engines.weighting import weighted_fit
from foppl.runtime.filling import fill
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.jit.workspace import Task
from foppl.runtime.posterior.draws import Draws, Layout, largest_block
from foppl.runtime.posterior.posterior import Fit
from foppl.runtime.reference.addresses import Addresses
from foppl.runtime.reference.evaluator import Address, Evaluator
from foppl.runtime.reference.values import draw_value
from foppl.runtime.settings import Settings

PARTICLES = 10_000
FIRST_RUNS = 20
MAX_FIRST_RUNS = 20_000


class _Choice(NamedTuple):
    value: Value
    distribution: Distribution

    @property
    def x(self) -> Any:
        return as_array(self.value, self.distribution.family.support.rank, "a draw")

    def log_density(self) -> float:
        return float(log_prob(self.distribution, self.x))  # type: ignore[arg-type]


class _Trace(NamedTuple):
    """A value is reused only under the same family, so the keys are (address, family, size)."""

    choices: dict[tuple[Address, str, int], _Choice]
    log_weight: float


class _TraceEngine(Engine):
    def __init__(self, model: Model, settings: Settings) -> None:
        super().__init__(model, settings)
        for vertex in model.pinning:
            raise refusal(vertex, f"the engine `{self.name}` never solves one, though auto may")
        for vertex in model.latents:
            vertex.check_drawable()
        self.program = parse(foppl_source(model.graph))
        self.addresses = Addresses(model.graph, self.program)
        self.target = Target(model, Lowered(model, natural))
        self.layout = Layout(model.graph, self.target.lowered)
        self.kernel = Kernel(self.target.inputs, outputs=self.layout.outputs)

    def execute(self, noise: Noise, reusing: Mapping[Any, _Choice]) -> _Trace:
        choices: dict[Any, _Choice] = {}

        def choose(address: Address, distribution: Distribution) -> Value:
            key = (address, distribution.family.name, distribution.size)
            value = reusing[key].value if key in reusing else draw_value(distribution, noise)
            choices[key] = _Choice(value, distribution)
            return value

        log_weight = Evaluator(
            self.program, self.model.graph.data, choose, self.addresses.has_zero_weight
        ).log_weight
        return _Trace(choices, log_weight if log_weight < math.inf else -math.inf)

    def allocate(self, chains: int, count: int) -> np.ndarray:
        """Room for the latents' values in each draw, which stay NaN where a run has none."""
        self.layout.check_room(chains * count, 8 * self.target.size)
        return np.full((chains, count, self.target.size), math.nan)

    def reported(self, points: np.ndarray) -> Draws:
        """The draws at some points. It has its own driver, as Ctrl-C may stop the fit's."""
        chains, count, size = points.shape
        draws, driver = self.layout.allocate(chains, count), Driver(self.settings)
        flat = points.reshape(chains * count, size)
        driver.supervise(lambda: fill(draws, self.kernel, flat, driver))
        return draws

    def store(self, trace: _Trace, point: np.ndarray) -> None:
        for (address, _, _), choice in trace.choices.items():
            slots = self.target.slots[self.addresses.vertex(address, choice.distribution)]
            point[slots.start : slots.stop] = flattened(choice.x, choice.distribution.value_shape)


class TraceWeighting(_TraceEngine):
    name = "trace-lw"

    def run(self, driver: Driver) -> Fit:
        count = self.settings.draws or self.layout.default_draws(PARTICLES)
        points, log_weights = self.allocate(1, count), np.empty(count)
        [task] = driver.tasks(1, count)  # threads would only take turns in Python

        def fit() -> Fit | None:
            if not (done := task.control.done):
                return None
            particles = self.reported(points[:, :done])
            return weighted_fit(particles, self.layout.columns, log_weights[:done])

        self.so_far = fit
        for row in range(count):
            driver.check()
            trace = self.execute(Noise(task.rng), {})
            self.store(trace, points[0, row])
            log_weights[row], task.control.done = trace.log_weight, row + 1
        if whole := fit():
            return whole
        raise impossible(self.model, driver.own)


class TraceMetropolis(_TraceEngine):
    """Single-site Metropolis-Hastings, as in section 4.2 of the book. A draw is one proposal."""

    name = "trace-mh"

    def run(self, driver: Driver) -> Fit:
        settings = self.settings
        count = settings.chain_draws
        warmup = settings.max_warmup
        points, lengths = self.allocate(settings.chains, count), np.zeros(settings.chains, int)
        accepted = 0

        def fit() -> Fit:
            draws = self.reported(largest_block(points, lengths))
            return Fit(draws, self.layout.columns, acceptance=accepted / int(lengths.sum()))

        self.so_far = lambda: fit() if lengths.any() else None
        for task in driver.tasks(settings.chains, warmup + count):
            trace = self._first_trace(task, driver)
            for row in range(-warmup, count):
                driver.check()
                before, trace = trace, self._step(trace, task.rng)
                task.control.done += 1
                if row >= 0:
                    accepted += trace is not before
                    self.store(trace, points[task.number, row])
                    lengths[task.number] += 1
        return fit()

    def _first_trace(self, task: Task, driver: Driver) -> _Trace:
        for _ in range(MAX_FIRST_RUNS // FIRST_RUNS):
            driver.check()
            traces = [self.execute(Noise(task.rng), {}) for _ in range(FIRST_RUNS)]
            best = max(traces, key=lambda trace: trace.log_weight + task.rng.gumbel())
            if best.log_weight > -math.inf:
                return best
        raise impossible(self.model, task)

    def _step(self, trace: _Trace, rng: np.random.Generator) -> _Trace:
        if not trace.choices:
            return trace
        kept = dict(trace.choices)
        del kept[list(kept)[rng.integers(len(kept))]]
        proposal = self.execute(Noise(rng), kept)
        if proposal.log_weight == -math.inf:
            return trace
        # Fresh and dropped choices come from their priors, which cancel. What is left is the
        # weights, the choices that were reused, and the chance of picking the site in each trace.
        log_ratio = proposal.log_weight - trace.log_weight
        log_ratio += math.log(len(trace.choices) / len(proposal.choices))
        for key, choice in proposal.choices.items():
            if key in kept and choice.distribution.args != kept[key].distribution.args:
                log_ratio += choice.log_density() - kept[key].log_density()
        return proposal if log_ratio > -rng.exponential() else trace
