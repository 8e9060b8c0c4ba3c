"""Running a graph forward many times, with each `observe` drawn afresh."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from foppl.compiler.families import Distribution
from foppl.compiler.families.noise import Noise
from foppl.compiler.graph import Graph
from foppl.compiler.symbolic.arrays import pick, select, table
from foppl.compiler.symbolic.nodes import INPUT, Node, Scalar, is_nan, where
from foppl.compiler.symbolic.operations import NAN
from foppl.compiler.vertex import Vertex
from foppl.grammar.errors import counted, printable
from foppl.runtime.analysis.model import Model
from foppl.runtime.density.coordinates import drawn
from foppl.runtime.density.lowering import Lowered
from foppl.runtime.draws import Layout
from foppl.runtime.driver import Driver
from foppl.runtime.engines.weighting import fill
from foppl.runtime.kernels.kernel import Kernel
from foppl.runtime.native.library import library
from foppl.runtime.origin import indexes_of, is_observation, length_of, numbers_of, valued
from foppl.runtime.posterior import Fit, Fitted, Named
from foppl.runtime.settings import Settings
from foppl.runtime.summary import FIELDS
from foppl.runtime.table import Summary

DRAWS = 1000


class Simulation(Named):
    """Draws of the latents, of each `observe` and of the result, indexed like a posterior."""

    def __init__(self, fit: Fit, graph: Graph, seed: int, from_posterior: bool) -> None:
        vertices = valued(graph)
        drawn = [name for vertex in vertices for name in _row_names(vertex)]
        super().__init__(fit, drawn, [row.name for row in graph.rows])
        self.graph, self.seed, self.from_posterior = graph, seed, from_posterior
        self.site_labels, self.result_labels = graph.site_labels, graph.result_labels
        self.observed_names = [
            name for vertex in filter(is_observation, vertices) for name in _row_names(vertex)
        ]
        self.warnings = fit.warnings

    def summary(self) -> Summary:
        """A table with the rows of the result, then of each `observe`, then of the latents."""
        rows, count = self._statistics[0].copy(), len(self.latent_names)
        if self.from_posterior:  # its draws are not independent
            rows[:, FIELDS.index("mcse")] = math.nan
        observed = set(self.observed_names)
        summary = Summary(
            self.result_names, rows[count:], self.latent_names, rows[:count], observed
        )
        return summary.with_labels(self.site_labels, self.result_labels)

    def to_dict(self) -> dict[str, Any]:
        """What `foppl simulate --json` prints."""
        summary = self.summary()
        return {
            "version": 1,
            "seed": self.seed,
            "draws": self.chains * self.draws,
            "result": summary.result,
            "observed": summary.observed,
            "latent": summary.latent,
            "warnings": self.warnings,
        }

    def _facts(self) -> str:
        kind = "posterior" if self.from_posterior else "prior"
        return f"{counted(self.chains * self.draws, f'{kind} predictive draw')}, seed {self.seed}"

    def __repr__(self) -> str:
        return f"<foppl.Simulation: {self._facts()}>"

    def text(self, whole: bool = False) -> str:
        return f"{self.summary().text(whole)}\n\n{self._facts()}"

    def _repr_html_(self) -> str:
        return self.summary().html([self._facts()], self.warnings)

    def __str__(self) -> str:
        return "\n".join([self.text(), *(f"warning: {printable(text)}" for text in self.warnings)])


def _row_names(vertex: Vertex) -> list[str]:
    if length_of(vertex) is None:
        return [vertex.name]
    return [f"{vertex.site.name}[{','.join(map(str, index))}]" for index in indexes_of(vertex)]


class _Forward(Lowered):
    """A vertex takes its given numbers, shaped (draw, number), and is drawn where they are NaN."""

    def __init__(self, graph: Graph, given: Mapping[Vertex, np.ndarray]) -> None:
        super().__init__(Model(graph, solve_diracs=False), drawn, lazily=True)
        self.given: list[Node] = []
        self.columns: list[np.ndarray] = []
        for vertex in valued(graph):
            self._images[vertex] = self._value(vertex, given.get(vertex))

    def _value(self, vertex: Vertex, numbers: np.ndarray | None) -> Scalar:
        if numbers is None:
            return _draw(self.image(vertex.link))
        inputs = [Node(INPUT) for _ in numbers.T]
        self.given += inputs
        self.columns.append(numbers)
        value = inputs[0] if length_of(vertex) is None else table(inputs)
        if np.isnan(numbers).any():
            return select(where(is_nan(inputs[0]), 1.0, 0.0), _draw(self.image(vertex.link)), value)
        return value

    def numbers(self, vertex: Vertex) -> list[Scalar]:
        return numbers_of(vertex, self.image(vertex))


def _draw(link: Scalar) -> Scalar:
    """A fault, where the parameters are invalid."""
    if not isinstance(link, Node):
        return NAN
    if not isinstance(link, Distribution):  # a fetch from a table of distributions
        options, index = link.args
        assert isinstance(options, Node)
        return pick(table(map(_draw, options.args)), index)
    valid = where(link.valid(), 1.0, 0.0)
    pairs = zip(link.args, link.default().args, strict=True)
    harmless = link.with_args(tuple(select(valid, *pair) for pair in pairs))
    return select(valid, harmless.draw(Noise()), NAN)


def simulate(graph: Graph, posterior: Fitted | None, settings: Settings) -> Simulation:
    library()
    driver = Driver(settings)
    shape = (1, settings.draws or DRAWS)
    given: dict[Vertex, np.ndarray] = {}
    if posterior:
        total = posterior.chains * posterior.draws
        shape = (1, settings.draws) if settings.draws else (posterior.chains, posterior.draws)
        chosen = np.arange(math.prod(shape)) * total // math.prod(shape)
        flat = {
            k: v.reshape(total, *v.shape[2:])[chosen] for k, v in posterior.latent_sites().items()
        }
        for vertex in graph.latents:
            if not is_observation(vertex):
                own = flat[vertex.site.name]
                given[vertex] = np.stack([own[:, *index] for index in indexes_of(vertex)], 1)
    forward = _Forward(graph, given)
    layout = Layout(graph, forward, forward=True)
    draws = layout.allocate(*shape)
    kernel = Kernel(forward.given, outputs=layout.outputs)
    points = np.hstack([np.empty((math.prod(shape), 0)), *forward.columns])
    driver.supervise(lambda: fill(draws, kernel, points, driver))
    fit = Fit(draws, layout.columns, chained=False)
    return Simulation(fit, graph, settings.seed, posterior is not None)
