"""Variable elimination, for a model whose latents are all finite."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.vertices import MAX_VALUES, finite_values, is_continuous
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node, Scalar, substitute, walk
from foppl.compiler.passes.coordinates import unconstrained
from foppl.compiler.passes.lowering import Lowered
from foppl.compiler.passes.summing.elimination import Elimination, without_faults
from foppl.compiler.passes.summing.factors import FiniteVariable, Potential
from foppl.compiler.passes.summing.ordering import EliminationOrder, TableBudget, plan_order
from foppl.compiler.passes.target import finite_variables
from foppl.runtime.checks.faults import impossible
from foppl.runtime.driver import Driver
from foppl.runtime.engines.engine import Engine
from foppl.runtime.filling import fill
from foppl.runtime.jit.kernel import Kernel
from foppl.runtime.posterior.draws import Layout
from foppl.runtime.posterior.posterior import Fit
from foppl.runtime.posterior.summary import summarise_exactly
from foppl.runtime.settings import Settings

DRAWS = 10_000
BUDGET = TableBudget(widest=2**20, in_all=5_000_000, more_a_vertex=2000)
MAX_NODES_FOR_MOMENTS = 5000  # in an expression whose moments are worked out exactly


class Exact(Engine):
    """The draws are independent. The summary of a row is exact unless its table would not fit."""

    name = "exact"

    def __init__(self, model: Model, settings: Settings, budget: TableBudget = BUDGET) -> None:
        super().__init__(model, settings)
        for vertex in model.latents:
            if not finite_values(vertex, MAX_VALUES):
                reason = "it is continuous" if is_continuous(vertex) else "it has too many values"
                raise self.unsuited(vertex, reason, "auto")
        lowered = Lowered(model, unconstrained)
        self.layout = Layout(model.graph, lowered)
        variables = finite_variables(model.latents, lowered, MAX_VALUES)
        terms = without_faults(model, lowered.terms)
        for self.tabulated in self._rows_to_tabulate(variables, budget):  # noqa: B020
            order = plan_order(variables, terms, budget, self.tabulated)
            if len(order.numbers) == len(variables):
                break
        else:
            left_out = {v.vertex for v in variables} - {v.vertex for v in order.scopes.variables}
            vertex = min(left_out, key=lambda vertex: vertex.serial)
            raise self.unsuited(vertex, "summing it out needs too large a table", "gibbs")
        self._eliminate(order, terms)

    def _rows_to_tabulate(
        self, variables: list[FiniteVariable], budget: TableBudget
    ) -> Iterator[list[Scalar]]:
        """The outputs to summarise exactly: all if they fit, or else those of one latent."""
        sizes = {variable.node: variable.size for variable in variables}
        widths = {}
        for output in self.layout.outputs:
            allowance = iter(range(MAX_NODES_FOR_MOMENTS))
            nodes = walk([output], lambda _, left=allowance: next(left, None) is not None)  # type: ignore[misc]
            scope = [sizes[node] for node in nodes if node in sizes]
            if (
                scope
                and len(nodes) < MAX_NODES_FOR_MOMENTS
                and math.prod(scope) <= max(budget.widest, *scope)
            ):
                widths[output] = len(scope)
        yield list(widths)
        yield [output for output, width in widths.items() if width == 1]

    def _eliminate(self, order: EliminationOrder, terms: Mapping[Vertex, Scalar]) -> None:
        self.elimination = elimination = Elimination(order, terms, scaled=False)
        for scope in {order.scopes.of[output] for output in self.tabulated}:
            elimination.add(Potential(scope, [0.0] * order.scopes.entries(scope)))
        elimination.run()
        self.kernel = Kernel(outputs=substitute(self.layout.outputs, elimination.draws()))
        self.remainder = Kernel(terms=[[term for _, term in elimination.terms]])

    def run(self, driver: Driver) -> Fit:
        log_evidence = self.remainder.workspace().run()
        if not math.isfinite(log_evidence):
            raise impossible(self.model, driver.own)
        count = self.settings.draws or self.layout.default_draws(DRAWS)
        draws = self.layout.allocate(1, count)
        fill(draws, self.kernel, np.empty((count, 0)), driver)
        exact = dict(self._summaries())
        return Fit(
            draws, self.layout.columns, chained=False, log_evidence=log_evidence, exact=exact
        )

    def _summaries(self) -> Iterator[tuple[int, tuple[list[float], float]]]:
        scopes, tables = self.elimination.scopes, self.elimination.tables
        joints = self._joints()
        turn = {step.number: turn for turn, step in enumerate(self.elimination.steps)}
        tabulated = set(self.tabulated)
        for column, output in enumerate(self.layout.outputs):
            if not isinstance(output, Node):
                yield column, summarise_exactly(np.array([output], float), np.ones(1))
            elif output in tabulated:
                scope, joint = joints[min(scopes.of[output], key=turn.__getitem__)]
                values = np.array(scopes.spread(tables[output], scopes.of[output], scope), float)
                yield column, summarise_exactly(values, joint.ravel())

    def _joints(self) -> dict[int, tuple[tuple[int, ...], np.ndarray]]:
        """For each variable, the joint posterior of the variables in its table."""
        sizes = self.elimination.scopes.sizes
        turn = {step.number: turn for turn, step in enumerate(self.elimination.steps)}
        joints: dict[int, tuple[tuple[int, ...], np.ndarray]] = {}
        for step in reversed(self.elimination.steps):
            marginal = np.ones(())
            if step.rest:
                scope, joint = joints[min(step.rest, key=turn.__getitem__)]
                marginal = np.einsum(joint, range(len(scope)), list(map(scope.index, step.rest)))
            with np.errstate(invalid="ignore"):
                given = np.exp(np.array(step.rows, float) - np.array(step.sums, float)[:, None])
            scope = (*step.rest, step.number)
            joint = np.where(given > 0, given, 0.0) * marginal.reshape(-1, 1)
            joints[step.number] = scope, joint.reshape([sizes[number] for number in scope])
        return joints
