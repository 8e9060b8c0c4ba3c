"""The log density of a model, after the compiler's passes, and the way back to its latents."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foppl.compiler.analysis.indicators import are_few, indicators_of, share_a_term
from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.ties import tied_groups
from foppl.compiler.analysis.vertices import is_continuous
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.columns import rows_of, slots_among, users_of, width_of
from foppl.compiler.ir.nodes import Scalar, walk
from foppl.compiler.llvm.functions import Function
from foppl.compiler.passes.centring import Centring, Coordinate, GaussianLikelihood
from foppl.compiler.passes.coordinates import natural, unconstrained
from foppl.compiler.passes.lowering import Lowered
from foppl.compiler.passes.target import Target
from foppl.runtime.density.kernel_density import KernelDensity, coordinates_of
from foppl.runtime.density.starts import Starts
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.jit.workspace import Task
from foppl.runtime.log_density import TRIES
from foppl.runtime.posterior.draws import Layout

PROBES, PROBE_DISTANCE = 24, 0.1  # for the likelihood's curvature around one point

MIN_DEFERRED = 100  # columns. Fewer are drawn sooner than a second kernel is compiled

Given = Mapping[Vertex, Scalar]  # the latents that the user starts somewhere


class Determined(NamedTuple):
    """The columns of a draw that follow from its point alone, and a kernel for just those."""

    columns: np.ndarray
    kernel: Kernel


def for_gradients(
    model: Model, given: Given, with_value: bool = False, sums_all: bool = False
) -> "ModelDensity":
    """A density with finite latents summed out, and hierarchies partially non-centred.

    An engine that often needs the value alone asks for it `with_value`.
    """
    rule = Centring(model, leaving=given)
    lowered, indicators = Lowered(model, rule), {} if sums_all else indicators_of(model)
    # Summed out, an indicator leaves a narrow peak on a plateau that has no mode to be found by.
    # That is still the cheaper way when there are many, each with terms of its own.
    unsummed = indicators if are_few(indicators) or share_a_term(model, indicators) else {}
    summable = [v for v in model.latents if not is_continuous(v) and v not in unsummed]
    centred = rule.coordinates
    settings = [*(c.precision for c in centred), *(c.information for c in centred)]
    target = Target(model, lowered, summable, settings)
    functions: list[Function] = ["gradient", "forward"] if with_value else ["gradient"]
    return ModelDensity(target, given, functions, indicators, centred)


def for_gibbs(model: Model, given: Given) -> "ModelDensity":
    """A density with only the tied finite latents summed out, to keep Markov blankets small."""
    tied = [vertex for group in tied_groups(model) for vertex in group]
    target = Target(model, Lowered(model, unconstrained), tied)
    functions: list[Function] = ["gradient", "entries"] if target.continuous else ["entries"]
    return ModelDensity(target, given, functions, indicators_of(model))


def as_written(model: Model, given: Given) -> "ModelDensity":
    """A density with each latent on its own scale, and a term for each vertex."""
    return ModelDensity(Target(model, Lowered(model, natural)), given, ["entries"], {}, merge=False)


class ModelDensity(KernelDensity):
    def __init__(
        self,
        target: Target,
        given: Given,
        functions: Sequence[Function],
        indicators: dict[Vertex, list[Vertex]],
        centred: Sequence[Coordinate] = (),
        merge: bool = True,
    ) -> None:
        if target.discrete and "entries" not in functions:
            functions = [*functions, "entries"]
        parts = [*(c.z for c in centred), *(c.loc for c in centred), *(c.scale for c in centred)]
        parts += [c.z if c.by_hand else c.x for c in centred]
        kernel = Kernel.of(target, *functions, outputs=parts, merge=merge)
        super().__init__(target, kernel, coordinates_of(target, indicators))
        self.centring = centred
        self.centred_inputs = {c.u for c in centred}
        self.centred = slots_among(target.inputs, [c.u for c in centred])
        widths = [width_of([c.u]) for c in centred]
        self._by_hand = np.repeat([c.by_hand for c in centred], widths)
        self.kinks = np.repeat([c.kink for c in centred], widths)
        self._starts = Starts(self, given, self.centred_inputs)
        self.layout = Layout(target.model.graph, target.lowered)
        self._drawn_back = target.drawn_back(self.layout.outputs)
        self.report = Kernel(target.inputs, outputs=self._drawn_back)

    @cached_property
    def determined(self) -> Determined | None:
        """None unless they hold the program's result, and many other columns are drawn."""
        outputs, columns = self.layout.outputs, self.layout.columns
        random = {x for x, drawn in zip(outputs, self._drawn_back, strict=True) if x is not drawn}
        random.update(users_of(lambda node: node.op.random, walk(set(outputs) - random)))
        is_drawn = np.repeat([x in random for x in outputs], list(map(rows_of, outputs)))
        result = columns[len(columns) - len(self.target.model.graph.rows) :]
        if is_drawn.sum() < max(MIN_DEFERRED, self.width) or is_drawn[result].any():
            return None
        kernel = Kernel(self.target.inputs, outputs=[x for x in outputs if x not in random])
        return Determined(np.flatnonzero(~is_drawn), kernel)

    @cached_property
    def _vertex_at(self) -> list[Vertex]:
        return [vertex for vertex, slots in self.target.slots.items() for _ in slots]

    def vertices_at(self, slots: Collection[int]) -> set[Vertex]:
        return {self._vertex_at[slot] for slot in slots}

    def candidates(self, task: Task, count: int) -> np.ndarray:
        return self._starts.candidates(task, count)

    def starts(self, task: Task, count: int, tries: int = TRIES) -> np.ndarray:
        return self._starts.find(task, count, tries)

    def prior_draws(self, task: Task, count: int) -> np.ndarray:
        return self._starts.from_prior(task, count)

    def recentred(self, task: Task, points: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Fits each latent's Gaussian likelihood to the draws, or around one if it is alone."""
        centred, size = self.centred, self.coordinates.size
        if not len(centred):
            return points
        if len(draws) == 1:
            draws = np.tile(draws, (PROBES, 1))
            draws[:, centred] += PROBE_DISTANCE * task.rng.standard_normal((PROBES, len(centred)))
        outputs, gradients = self.likelihood_gradients(task, draws)
        usable = ~np.isnan(gradients).all(axis=1)
        likelihood = GaussianLikelihood(*draws[0, size:].reshape(2, -1))
        if usable.any():
            z, loc, scale, _ = np.split(outputs[usable], 4, axis=1)
            likelihood = likelihood.refitted(z, loc, scale, gradients[usable])
        outputs = outputs if points is draws else self.kernel.evaluate(task, points).outputs
        moved = self._moved(points, outputs, likelihood)
        return moved if np.isfinite(moved).all() else points

    @np.errstate(all="ignore")
    def likelihood_gradients(self, task: Task, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The kernel's outputs, and the gradient by each z without its prior. At a point that is
        impossible, the gradient is NaN.
        """
        by = self.kernel.plan.output_slots[-len(self.centred) :]
        seen = self.kernel.evaluate(task, points, by)
        z, _, scale, _ = np.split(seen.outputs, 4, axis=1)
        # The derivative by z has its own prior in it, which is taken to be normal.
        gradients = np.where(self._by_hand, seen.gradients + z, seen.gradients * scale)
        return seen.outputs, np.where(np.isfinite(seen.totals)[:, None], gradients, np.nan)

    def scales_at(self, task: Task, points: np.ndarray) -> np.ndarray:
        """The scale of each non-centred latent, at each point."""
        return np.split(self.kernel.evaluate(task, points).outputs, 4, axis=1)[2]

    def with_settings(self, task: Task, points: np.ndarray, settings: np.ndarray) -> np.ndarray:
        if not len(self.centred):
            return points
        outputs = self.kernel.evaluate(task, points).outputs
        return self._moved(points, outputs, GaussianLikelihood(*settings.reshape(2, -1)))

    def _moved(
        self, points: np.ndarray, outputs: np.ndarray, likelihood: GaussianLikelihood
    ) -> np.ndarray:
        moved = points.copy()
        with np.errstate(all="ignore"):
            z, loc, scale, _ = np.split(outputs, 4, axis=1)
            moved[:, self.centred] = likelihood.coordinates(z, loc, scale, self.kinks)
        moved[:, self.coordinates.size :] = np.concatenate(likelihood)
        return moved
