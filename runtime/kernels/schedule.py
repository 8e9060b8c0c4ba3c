"""An order for the statements that keeps those of one shape together wherever it can."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from foppl.runtime.kernels.statements import Rows, Statements


class Batch(NamedTuple):
    """Rows that can run in any order or, for a recurrence, must run in the order of their numbers."""

    groups: list[Rows]
    recurrent: bool


def schedule(statements: Statements) -> Iterator[Batch]:
    groups = statements.groups
    group_of = np.full(len(statements.levels), -1)
    for position, group in enumerate(groups):
        group_of[group.numbers] = position
    needs = [set(np.unique(group_of[group.reads]).tolist()) - {-1} for group in groups]
    for component in _components(needs):
        members = [groups[position] for position in component]
        if len(component) == 1 and component[0] not in needs[component[0]]:
            yield Batch(members, recurrent=False)
        else:
            yield from _cycle(members, statements.levels)


def _cycle(groups: list[Rows], levels: np.ndarray) -> Iterable[Batch]:
    """Shapes that need one another are a recurrence, or only a few layers that look alike."""
    layers = [(level, g) for g in groups for level in np.unique(levels[g.numbers]).tolist()]
    rows = sum(len(group.numbers) for group in groups)
    if len(layers) > max(2 * len(groups) + 2, min(rows // 16, 48)):
        return [Batch(groups, recurrent=True)]
    layers.sort(key=lambda layer: layer[0])
    return [Batch([g.subset(levels[g.numbers] == level)], False) for level, g in layers]


def _components(needs: list[set[int]]) -> Iterator[list[int]]:
    """The strongly connected components, each after those that it needs (Kosaraju).

    networkx has this, but importing it would take longer than fitting a small model.
    """
    users: list[set[int]] = [set() for _ in needs]
    for user, needed in enumerate(needs):
        for other in needed:
            users[other].add(user)
    seen: set[int] = set()
    finished = [
        node for start in range(len(needs))[::-1] for node in _postorder(start, users, seen)
    ]
    seen.clear()
    for start in reversed(finished):
        if component := sorted(_postorder(start, needs, seen)):
            yield component


def _postorder(start: int, edges: list[set[int]], seen: set[int]) -> Iterator[int]:
    path = [] if start in seen else [(start, iter(edges[start]))]
    seen.add(start)
    while path:
        node, neighbours = path[-1]
        following = next((other for other in neighbours if other not in seen), None)
        if following is None:
            path.pop()
            yield node
        else:
            seen.add(following)
            path.append((following, iter(edges[following])))
