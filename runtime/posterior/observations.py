"""The vertices that have values, and the values that were observed."""

import re
from collections.abc import Iterable
from itertools import combinations, product

from foppl.compiler.graph.vertex import Vertex, by_site
from foppl.compiler.ir.arrays import flattened
from foppl.compiler.ir.equality import structurally_equal
from foppl.compiler.ir.nodes import Node, Scalar
from foppl.compiler.ir.operations import GUARD, NOT


def valued(vertices: Iterable[Vertex]) -> list[Vertex]:
    return [vertex for vertex in vertices if vertex.kind != "factor"]


def later_arms(vertices: Iterable[Vertex]) -> dict[Vertex, Vertex]:
    """Sites that observe one thing in different arms of random `if`s count as the first of them.

    Gives each vertex of the later sites, with the one that stands for it.
    """
    groups: dict[object, list[list[Vertex]]] = {}
    for site, rows in by_site(v for v in vertices if v.guard and v.site.observes).items():
        values = tuple((v.index, v.value_shape, _known_numbers(v)) for v in rows)
        groups.setdefault((re.sub(r"_[0-9]+$", "", site.name), values), []).append(rows)
    found: dict[Vertex, Vertex] = {}
    for sites in groups.values():
        same = list(zip(*sites, strict=True))
        if all(_exclusive(a, b) for arms in same for a, b in combinations(arms, 2)):
            found.update((arm, first) for first, *others in same for arm in others)
    return found


def _known_numbers(vertex: Vertex) -> tuple[Scalar, ...]:
    numbers = [] if vertex.value is None else flattened(vertex.value, vertex.value_shape)
    return tuple(x for x in numbers if x == x)


def _tests(guard: Scalar | None) -> list[Scalar]:
    if isinstance(guard, Node) and guard.op is GUARD:
        return [test for part in guard.args for test in _tests(part)]
    return [] if guard is None else [guard]


def _exclusive(a: Vertex, b: Vertex) -> bool:
    pairs = product(_tests(a.guard), _tests(b.guard))
    return any(structurally_equal(NOT(x), y) or structurally_equal(NOT(y), x) for x, y in pairs)
