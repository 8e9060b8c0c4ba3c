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
        terms = self._sum_along_axes()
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

    def _sum_along_axes(self) -> Mapping[Vertex, Scalar]:
        """Sums out the finite arrays, and sets `array_terms`. Gives the other terms."""
        model, lowered = self.model, self.lowered
        lowered.images(model.latent_arrays)
        terms: dict[Vertex, Scalar] = {array: lowered.term(array) for array in model.arrays}
        self.array_terms: list[tuple[Vertex, Scalar]] = []
        self._along_axes: list[Elimination | ForwardAlgorithm] = []
        for array in model.summed_arrays:
            [variable], previous = finite_variables([array], lowered, MAX_COUNT), array.previous
            nodes = {variable.node, previous and previous.state}
            users = [v for v in terms if v is array or not nodes.isdisjoint(walk([terms[v]]))]
            own = without_faults(model, {vertex: terms.pop(vertex) for vertex in users})
            if previous:
                [first] = finite_variables([previous.first], lowered, MAX_COUNT)
                start = without_faults(model, {v: lowered.terms[v] for v in array.start})
                chain = ForwardAlgorithm(first, start, variable, previous.state, own, array.rows)
                self._along_axes.append(chain)
                self.array_terms += [(array, term) for term in chain.terms]
            else:  # one elimination serves all the rows
                self._along_axes.append(
                    each := Elimination(plan_order([variable], own, UNLIMITED), own)
                )
                each.run()
                terms[array] = total(term for _, term in each.terms)
        self.array_terms += [(v, lowered.each_row(v, terms[v])) for v in model.arrays if v in terms]
        starts = {vertex for array in model.summed_arrays for vertex in array.start}
        return (
            {v: x for v, x in lowered.terms.items() if v not in starts} if starts else lowered.terms
        )

    def prior_terms(self) -> Terms:
        """The log density of the inputs when each latent is drawn given its parents."""
        above = ancestry(self.latents, self.model.solutions.needs, lambda _: True)
        placed = self.lowered.placed_terms
        terms = {node: placed[node] for node in above if type(node) is Vertex and node in placed}
        arrays = [v for v in self.latents if type(v) is VertexArray]
        by_row = [(array, self.lowered.each_row(array, placed[array])) for array in arrays]
        elimination = self._eliminate([v for v in terms if v in self.summed], terms)
        return [*(elimination.terms if elimination else terms.items()), *by_row]

    def drawn_back(self, outputs: Sequence[Scalar]) -> Sequence[Scalar]:
        """With a draw in place of each latent that was summed out."""
        draws = self.elimination.draws() if self.elimination else {}
        for each in self._along_axes:
            draws |= each.draws(by_row=True) if isinstance(each, Elimination) else each.draws()
        return substitute(outputs, draws) if draws else outputs
