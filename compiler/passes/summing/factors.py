"""The terms of a density as tables over the finite latents that they depend on."""

import math
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise, product, repeat
from typing import NamedTuple

from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir import stable
from foppl.compiler.ir.arrays import PICK
from foppl.compiler.ir.nodes import ADD, SUBTRACT, Node, Scalar, total, walk

Scope = tuple[int, ...]  # variables' numbers, rising

MIN_VALUES_FOR_PIECES = 8
MAX_PIECEWISE_NODES = 64


class FiniteVariable(NamedTuple):
    vertex: Vertex
    node: Node
    least: float
    size: int


class Potential(NamedTuple):
    """A table of log weights, one for each assignment to the scope. The last variable changes
    fastest.
    """

    scope: Scope
    entries: Sequence[Scalar]
    transition: bool = False  # it is a latent's own probabilities, and none of them is zero


@lru_cache(maxsize=256)
def _projection(sizes: tuple[int, ...], kept: tuple[int, ...]) -> list[int]:
    strides = [0] * len(sizes)
    for order, position in enumerate(kept):
        strides[position] = math.prod(sizes[later] for later in kept[order + 1 :])
    steps = (
        [value * stride for value in range(n)] for n, stride in zip(sizes, strides, strict=True)
    )
    return list(map(sum, product(*steps)))


class Scopes:
    """Which variables each node depends on."""

    def __init__(
        self, variables: Sequence[FiniteVariable], nodes: Iterable[Node], max_entries: int
    ) -> None:
        self.variables = variables
        self.sizes = [variable.size for variable in variables]
        self.of: dict[Scalar, Scope] = {v.node: (number,) for number, v in enumerate(variables)}
        self.too_wide: Scope = ()  # a scope with more than `max_entries`, which ends the search
        keys = self.of.keys()
        for node in nodes:
            if keys.isdisjoint(node.args):
                continue
            scope, *others = {self.of[arg] for arg in node.args if arg in keys}
            if others:
                scope = tuple(sorted({*scope}.union(*others)))
                if self.entries(scope) > max_entries:
                    self.too_wide = scope
                    return
            self.of[node] = scope

    def entries(self, scope: Iterable[int]) -> int:
        return math.prod(map(self.sizes.__getitem__, scope))

    def spread(self, entries: Sequence[Scalar], scope: Scope, wider: Scope) -> Sequence[Scalar]:
        """The entries for each assignment to `wider`, which holds the scope in any order."""
        if scope == wider:
            return entries
        sizes = tuple(map(self.sizes.__getitem__, wider))
        return list(map(entries.__getitem__, _projection(sizes, tuple(map(wider.index, scope)))))

    def dependent(self, roots: Iterable[Scalar]) -> list[Node]:
        return walk(roots, self.of.__contains__)

    def tabulate(self, nodes: Iterable[Node]) -> dict[Scalar, Sequence[Scalar]]:
        """Each node's value for each assignment to its scope."""
        tables: dict[Scalar, Sequence[Scalar]] = {}
        known: dict[Hashable, Sequence[Scalar]] = {}  # the steps of a chain share their tables
        for node in nodes:
            scope = self.of[node]
            if not node.args:
                _, _, least, size = self.variables[scope[0]]
                if (least, size) not in known:
                    known[least, size] = [least + value for value in range(size)]
                tables[node] = known[least, size]
                continue
            key = self._fetch_key(node, tables)
            if (entries := known.get(key)) is None:
                columns = [
                    self.spread(tables[arg], self.of[arg], scope) if arg in tables else repeat(arg)
                    for arg in node.args
                ]
                entries = list(map(stable.rebuild, repeat(node), zip(*columns, strict=False)))
                if key:
                    known[key] = entries
            tables[node] = entries
        return tables

    def _fetch_key(self, node: Node, tables: dict[Scalar, Sequence[Scalar]]) -> Hashable:
        """A key that is equal for two `get`s with the same table, or None for any other node."""
        if node.op is not PICK:
            return None
        scope = self.of[node]
        return tuple(
            [
                (id(tables[arg]), *map(scope.index, self.of[arg])) if arg in tables else arg
                for arg in node.args
            ]
        )

    def pieces(self, term: Scalar) -> list[int] | None:
        """For a term that only compares its one variable with constants: where it can change.

        A change point is like that, and a table for each of its terms would cost the square of the
        data's length.
        """
        number, *others = self.of[term]
        variable = self.variables[number]
        if others or variable.size < MIN_VALUES_FOR_PIECES:
            return None
        budget = iter(range(MAX_PIECEWISE_NODES))
        nodes = walk([term], lambda node: node in self.of and next(budget, None) is not None)
        offsets: dict[Scalar, float] = {variable.node: variable.least}  # node = position + offset
        starts = {0, variable.size}
        for node in nodes:
            if offsets.keys().isdisjoint(node.args):
                continue
            moving, *fixed = sorted(node.args, key=lambda arg: arg not in offsets)
            constant = fixed[0] if len(fixed) == 1 else node
            if isinstance(constant, Node) or not abs(constant) < 2**52:
                return None
            is_first = node.args[0] is moving
            if (node.op is ADD or (node.op is SUBTRACT and is_first)) and constant % 1 == 0:
                offsets[node] = offsets[moving] + (constant if node.op is ADD else -constant)
            elif node.op in _CHANGES:
                edge = constant - offsets[moving]
                at, after = _CHANGES[node.op] if is_first else _CHANGES[node.op][::-1]
                starts |= {math.ceil(edge)} if at else set()
                starts |= {math.floor(edge) + 1} if after else set()
            else:
                return None
        if term in offsets or len(nodes) == MAX_PIECEWISE_NODES:
            return None
        return sorted(start for start in starts if 0 <= start <= variable.size)

    def sum_of_pieces(self, number: int, terms: Iterable[tuple[Scalar, list[int]]]) -> Potential:
        """The table of a sum of piecewise constant terms, each given with the starts of its pieces.

        It takes running sums from both ends, so that no term is added twice or subtracted.
        """
        variable = self.variables[number]
        since, until, only = ([[] for _ in range(variable.size)] for _ in range(3))  # type: ignore[var-annotated]
        for term, starts in terms:
            _, *nodes = self.dependent([term])
            for start, stop in pairwise(starts):
                values: dict[Scalar, Scalar] = {variable.node: variable.least + start}
                for node in nodes:
                    values[node] = stable.rebuild(
                        node, tuple(map(values.get, node.args, node.args))
                    )
                if stop == variable.size:
                    since[start].append(values[term])
                elif start == 0:
                    until[stop - 1].append(values[term])
                else:
                    for position in range(start, stop):
                        only[position].append(values[term])
        rising, falling = _running(since), _running(until[::-1])[::-1]
        parts = zip(rising, falling, only, strict=True)
        return Potential((number,), [total([up, down, *rest]) for up, down, rest in parts])


def _running(groups: list[list[Scalar]]) -> list[Scalar]:
    start: Scalar = 0.0
    _, *sums = accumulate(groups, lambda before, group: total([before, *group]), initial=start)
    return sums


# Whether (op x c) changes as x reaches c, and whether it changes as x passes c.
_CHANGES = {
    ops.IS_LESS: (True, False),
    ops.IS_AT_LEAST: (True, False),
    ops.IS_AT_MOST: (False, True),
    ops.IS_GREATER: (False, True),
    ops.IS_EQUAL: (True, True),
}
