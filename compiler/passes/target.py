"""The density that an engine explores, as expressions of its inputs."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence

from foppl.compiler.analysis.model import Model
from foppl.compiler.analysis.vertices import ancestry, finite_values, is_continuous
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import VertexArray
from foppl.compiler.ir.columns import width_of
from foppl.compiler.ir.nodes import Node, Scalar, substitute, total, walk
from foppl.compiler.passes.lowering import Lowered
from foppl.compiler.passes.summing.elimination import Elimination, without_faults
from foppl.compiler.passes.summing.factors import FiniteVariable
from foppl.compiler.passes.summing.forward_algorithm import ForwardAlgorithm
from foppl.compiler.passes.summing.ordering import TableBudget, plan_order

# Each entry is worked out in every gradient, and is an expression while the kernel is built.
BUDGET = TableBudget(widest=4096, in_all=100_000, more_a_vertex=120)
UNLIMITED = TableBudget(widest=sys.maxsize, in_all=sys.maxsize, more_a_vertex=0)
MAX_COUNT = 256  # values of a count such as a binomial, to sum over

Terms = Iterable[tuple[Vertex, Scalar]]
_AlongAxis = Elimination | ForwardAlgorithm


def finite_variables(
    latents: Iterable[Vertex], lowered: Lowered, max_if_peaked: int
) -> list[FiniteVariable]:
    return [
        FiniteVariable(vertex, node, *values)
        for vertex in latents
        if (values := finite_values(vertex, max_if_peaked))
        for node in lowered.inputs[vertex]
    ]


class Target:
    """A log density. Its inputs are the continuous latents' coordinates, the discrete latents'
    values, and then `settings`, which no sampler moves.

    Those of `summable` that are finite are summed out, as far as the budget goes.
    """

    def __init__(
        self,
        model: Model,
        lowered: Lowered,
        summable: Collection[Vertex] = (),
        settings: Sequence[Node] = (),
    ) -> None:
        self.model, self.lowered, self.settings = model, lowered, settings
        lowered.images(model.latent_arrays)
        whole = lowered.terms | {array: lowered.term(array) for array in model.arrays}
        terms, self.array_terms, self._along_axes = self._sum_along_axes(whole)
        # Summing out takes each row's own term, and a latent's coordinates may hold its parents.
        in_arrays = set(walk([*lowered.loops.values(), *(x for _, x in self.array_terms)]))
        summable = [v for v in summable if in_arrays.isdisjoint(lowered.inputs[v])]
        self.elimination = self._eliminate(summable, terms)
        self.terms: Terms = terms.items()
        self.summed: set[Vertex] = set()
        if self.elimination:
            self.terms = self.elimination.terms
            self.summed = {variable.vertex for variable in self.elimination.scopes.variables}
        self.summed.update(model.summed_arrays, *(array.start[:1] for array in model.summed_arrays))
        left = [vertex for vertex in model.latents if vertex not in self.summed]
        self.discrete = [vertex for vertex in left if not is_continuous(vertex)]
        self.latents = [*filter(is_continuous, left), *self.discrete]
        self.inputs: list[Node] = []
        self.slots: dict[Vertex, range] = {}
        self.size = 0
        for vertex in self.latents:
            first, self.size = self.size, self.size + width_of(lowered.inputs[vertex])
            self.inputs += lowered.inputs[vertex]
            self.slots[vertex] = range(first, self.size)
        self.continuous = self.slots[self.discrete[0]].start if self.discrete else self.size
        self.inputs += settings
        self.width = self.size + width_of(settings)

    def _eliminate(
        self, summable: Collection[Vertex], terms: Mapping[Vertex, Scalar]
    ) -> Elimination | None:
        variables = finite_variables(summable, self.lowered, MAX_COUNT)
        if not variables:
            return None
        terms = without_faults(self.model, terms)
        order = plan_order(variables, terms, BUDGET)
        if not order.numbers:
            return None
        elimination = Elimination(order, terms)
        elimination.run()
        elimination.forget_tables()
        return elimination

    def _sum_along_axes(
        self, terms: Mapping[Vertex, Scalar]
    ) -> tuple[dict[Vertex, Scalar], list[tuple[Vertex, Scalar]], list[_AlongAxis]]:
        """Sums out the finite arrays among some terms. Gives the terms of single vertices, those
        of arrays, and what took each sum.
        """
        model, lowered = self.model, self.lowered
        singles = {vertex: x for vertex, x in terms.items() if type(vertex) is Vertex}
        by_row = {vertex: x for vertex, x in terms.items() if type(vertex) is VertexArray}
        loops: list[tuple[Vertex, Scalar]] = []
        sums: list[_AlongAxis] = []
        for arrays in model.summed_together:
            if not (arrays := [array for array in arrays if array in by_row]):
                continue
            array, variables = arrays[0], finite_variables(arrays, lowered, MAX_COUNT)
            previous = array.previous
            nodes = {*(variable.node for variable in variables), previous and previous.state}
            users = [v for v, x in by_row.items() if v in arrays or not nodes.isdisjoint(walk([x]))]
            own = without_faults(model, {vertex: by_row.pop(vertex) for vertex in users})
            if previous:
                [first] = finite_variables([previous.first], lowered, MAX_COUNT)
                start = without_faults(
                    model, {v: singles.pop(v) for v in array.start if v in terms}
                )
                chain = ForwardAlgorithm(
                    first, start, variables[0], previous.state, own, array.rows
                )
                sums.append(chain)
                loops += [(array, term) for term in chain.terms]
            else:  # one elimination serves all the rows
                sums.append(each := Elimination(plan_order(variables, own, UNLIMITED), own))
                each.run()
                by_row[array] = total(term for _, term in each.terms)
        loops += [(v, lowered.each_row(v, by_row[v])) for v in model.arrays if v in by_row]
        return singles, loops, sums

    def prior_terms(self) -> Terms:
        """The log density of the inputs when each latent is drawn given its parents."""
        lowered = self.lowered
        chains = [v for x in self.model.summed_arrays if x.previous for v in (x, x.previous.first)]
        above = ancestry([*self.latents, *chains], self.model.solutions.needs, lambda _: True)
        placed = {
            node: lowered.masked(node, lowered.placed_terms[node])
            for node in above
            if isinstance(node, Vertex) and node in lowered.placed_terms
        }
        terms, loops, _ = self._sum_along_axes(placed)
        elimination = self._eliminate([v for v in terms if v in self.summed], terms)
        return [*(elimination.terms if elimination else terms.items()), *loops]

    def drawn_back(self, outputs: Sequence[Scalar]) -> Sequence[Scalar]:
        """With a draw in place of each latent that was summed out."""
        draws = self.elimination.draws() if self.elimination else {}
        for each in self._along_axes:
            draws |= each.draws(by_row=True) if isinstance(each, Elimination) else each.draws()
        return substitute(outputs, draws) if draws else outputs
