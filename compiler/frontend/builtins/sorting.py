"""Sorting, and the statistics that follow from it."""

import numpy as np

from foppl.compiler.distributions.ordered import sorted_by_network
from foppl.compiler.frontend.builtins.arithmetic import checked
from foppl.compiler.frontend.builtins.builtin import Faulty, builtin, constant, numbers, vector
from foppl.compiler.frontend.builtins.levels import distinct, identity, in_order
from foppl.compiler.graph.alternatives import remembered
from foppl.compiler.graph.items import plain_numbers, vector_of_numbers
from foppl.compiler.graph.values import Value, Vector, describe
from foppl.compiler.ir.nodes import Node
from foppl.grammar import limits


def _sorted_numbers(items: Vector, name: str) -> Vector:
    if (entries := plain_numbers(items)) is not None:
        return vector_of_numbers(np.sort(entries))
    listed = numbers(items, name)
    if not any(isinstance(item, Node) for item in listed):
        return Vector(sorted(listed))  # type: ignore[type-var]
    limits.spend(len(listed) * len(listed).bit_length() ** 2)
    return Vector(list(sorted_by_network(listed)))


@builtin("sort")
def _sort(items: Value) -> Value:
    """Text comes in the order of its levels."""
    cells = vector(items, "sort")
    if not (len(cells) and all(isinstance(cell, str) for cell in cells)):
        return _sorted_numbers(cells, "sort")
    ranks = {identity(text): rank for rank, text in enumerate(in_order(distinct(cells, "sort")))}
    return Vector(sorted(cells, key=ranks.__getitem__))


def _quantile_of(column: Value, p: Value, name: str) -> Value:
    """Interpolates linearly between the two nearest elements, as NumPy and R do by default."""
    ordered: Vector = remembered(vector(column, name), "sorted", _sorted_numbers, name)
    if not len(ordered):
        raise Faulty(f"`{name}` needs at least one number, but its vector is empty")
    share = constant(p, "the p of `quantile`")
    if not 0 <= share <= 1:
        raise Faulty(f"the p of `quantile` must be from 0 to 1, but is {describe(p)}")
    index, part = divmod(share * (len(ordered) - 1), 1)
    below, *above = numbers(ordered.window(int(index), int(index) + 1 + bool(part)), name)
    return checked(name, below + part * (above[0] - below) if above else 1.0 * below, (column,))


@builtin("quantile")
def _quantile(vector: Value, p: Value) -> Value:
    if isinstance(p, Vector):
        return Vector([_quantile(vector, one) for one in p])
    return _quantile_of(vector, p, "quantile")


@builtin("median")
def _median(vector: Value) -> Value:
    return _quantile_of(vector, 0.5, "median")
