"""Going through the values inside a value. A part that is shared is met once."""

from foppl.compiler.graph.values import Choice, Map, Structure, Value, Vector
from foppl.grammar import limits
from foppl.grammar.errors import Span


def _members(structure: Structure) -> list[Value]:
    if isinstance(structure, Map):
        return structure.value_vector().to_list()
    if isinstance(structure, Choice):
        return [*structure.cases, structure.tag]
    return structure.to_list() if isinstance(structure, Vector) else [structure.point]


def structures(
    whole: Value, limit: limits.Limit = limits.ELEMENTS, span: Span | None = None
) -> dict[Structure, list[Value]]:
    """Each distinct structure in the value with its members, after those that it holds."""
    found: dict[Structure, list[Value]] = {}
    pending: list[tuple[Value, list[Value] | None]] = [(whole, None)]
    while pending:
        value, members = pending.pop()
        if not isinstance(value, Structure) or value in found:
            continue
        if members is None:
            if isinstance(value, Vector):
                limit.check(len(value), span)  # before the elements of an array are made
            members = _members(value)
            pending.append((value, members))
            pending += [(item, None) for item in members[::-1] if isinstance(item, Structure)]
        else:
            found[value] = members
    return found


def check_size(
    whole: Value,
    span: Span | None = None,
    limit: limits.Limit = limits.ELEMENTS,
    deepest: limits.Limit | None = None,
) -> None:
    """Refuse a value that is too large once its shared parts are written out."""
    sizes: dict[Structure, int] = {}
    depths: dict[Structure, int] = {}
    for structure, members in structures(whole, limit, span).items():
        inner = [member for member in members if isinstance(member, Structure)]
        sizes[structure] = len(members) + sum([max(sizes[member] - 1, 0) for member in inner])
        depths[structure] = 1 + max([depths[member] for member in inner], default=0)
        limit.check(sizes[structure], span)
        if deepest:
            deepest.check(depths[structure], span)


def check_walkable(value: Value) -> None:
    """For what recurses through every element: comparing, merging, and making a key."""
    if isinstance(value, Structure):
        check_size(value, deepest=limits.NESTED_VALUES)
