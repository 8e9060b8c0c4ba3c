"""Which finite latents can be summed out within a budget, and in what order."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from foppl.compiler.graph.sites import Site
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.compiler.passes.summing.factors import FiniteVariable, Scope, Scopes


class TableBudget(NamedTuple):
    """How many entries the widest table may have, and all the tables together."""

    widest: int
    in_all: int
    more_a_vertex: int  # which each vertex adds to `in_all`


class EliminationOrder(NamedTuple):
    scopes: Scopes
    numbers: list[int]  # of the variables, in the order of their elimination
    piecewise: dict[Vertex, list[int]]  # the terms that are piecewise constant, and where they step
    tabulated: list[Node]  # the nodes that need a table, each after its arguments


def plan_order(
    variables: Sequence[FiniteVariable],
    terms: Mapping[Vertex, Scalar],
    budget: TableBudget,
    together: Sequence[Scalar] = (),
) -> EliminationOrder:
    """Leaves out the costliest site until the rest fit. The scope of each of `together` must fit
    inside one table.
    """
    nodes = walk([*terms.values(), *together])
    while True:
        widest = max(budget.widest, *(variable.size for variable in variables), 0)
        scopes = Scopes(variables, nodes, widest)
        costs: Counter[Scope] = Counter([scopes.too_wide])
        if not scopes.too_wide:
            order, costs = _order_and_costs(scopes, terms, together, widest)
            fits = len(order.numbers) == len(variables)
            if fits and costs.total() <= budget.in_all + budget.more_a_vertex * len(terms):
                return order
        blame: Counter[Site] = Counter()
        for scope, cost in costs.items():
            for number in scope:
                blame[variables[number].vertex.site] += cost * variables[number].size
        [(site, _)] = blame.most_common(1)
        variables = [variable for variable in variables if variable.vertex.site is not site]


def _order_and_costs(
    scopes: Scopes, terms: Mapping[Vertex, Scalar], together: Sequence[Scalar], widest: int
) -> tuple[EliminationOrder, Counter[Scope]]:
    costs: Counter[Scope] = Counter()
    piecewise, plain = {}, list(together)
    for vertex, term in terms.items():
        if term in scopes.of:
            if starts := scopes.pieces(term):
                piecewise[vertex] = starts
                costs[scopes.of[term]] += 2 + sum(b - a for a, b in pairwise(starts[1:-1]))
            else:
                plain.append(term)
    tabulated = scopes.dependent(plain)
    for scope, count in Counter(map(scopes.of.__getitem__, tabulated)).items():
        costs[scope] += count * scopes.entries(scope)
    numbers: list[int] = []
    for number, table in _greedy(scopes, (scopes.of[x] for x in plain if x in scopes.of)):
        if scopes.entries(table) > widest:
            return EliminationOrder(scopes, numbers, piecewise, tabulated), Counter([table])
        costs[table] += scopes.entries(table)
        numbers.append(number)
    return EliminationOrder(scopes, numbers, piecewise, tabulated), costs


def _greedy(scopes: Scopes, factors: Iterable[Scope]) -> Iterable[tuple[int, Scope]]:
    """Each time, the variable whose table is smallest, with that table's scope.

    Of equals, the earliest goes first, which for a chain is the forward algorithm.
    """
    widths = [round(1000 * math.log2(size)) for size in scopes.sizes]
    neighbours: list[set[int]] = [{number} for number in range(len(widths))]
    for scope in factors:
        for number in scope if len(scope) > 1 else ():
            neighbours[number].update(scope)
    weights = [sum(map(widths.__getitem__, around)) for around in neighbours]
    waiting = [(weight, number) for number, weight in enumerate(weights)]
    heapq.heapify(waiting)
    while waiting:
        weight, number = heapq.heappop(waiting)
        if weight != weights[number]:
            continue
        weights[number], around = -1, neighbours[number]
        yield number, tuple(around)
        around.remove(number)
        for other in around:
            new = around - neighbours[other]
            neighbours[other].remove(number)
            neighbours[other] |= new
            weights[other] += sum(map(widths.__getitem__, new)) - widths[number]
            heapq.heappush(waiting, (weights[other], other))
