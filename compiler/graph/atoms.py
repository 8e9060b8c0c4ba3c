"""One value, observed under random alternatives of which some are discrete and some continuous.

A probability and a density cannot be compared: their ratio would change with the units. So where a
discrete alternative can give the value, the continuous ones get weight zero. That is the limit of
observing an ever smaller interval around the value.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from operator import is_not
from typing import NamedTuple, TypeVar

from foppl.compiler.distributions import DIRAC, FAMILIES, Distribution
from foppl.compiler.distributions.family import log_prob
from foppl.compiler.distributions.zero_weight import ZeroWeight
from foppl.compiler.graph.values import Value, Vector
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import PICK, TABLE, Selection, flattened, is_constant, pick
from foppl.compiler.ir.nodes import Node, Scalar, substitute, walk
from foppl.compiler.ir.operations import GUARD, NOT
from foppl.compiler.ir.ranges import Range, range_of

MAX_CASES = 256  # of the finite latents in the point of a `dirac`, to go through
_MAX_DEPTH, _MAX_ARGUMENTS = 4, 8  # of the expressions that are the same if they are spelt alike

_Node = TypeVar("_Node", bound=Node)
# The test of each `if` around a vertex, outermost first, and the arm that it is in.
_Path = tuple[tuple[Hashable, int], ...]


class _Counts(NamedTuple):
    """How often a run observes the value under each kind of distribution."""

    discrete: int
    continuous: int

    def outweighs(self, other: "_Counts") -> bool:
        return self.discrete > other.discrete and self.continuous < other.continuous


@dataclass(slots=True)
class _Arm:
    """The observations of one value in an arm, and the two arms of each `if` inside it."""

    vertices: list[Vertex] = field(default_factory=list)
    ifs: dict[Hashable, tuple["_Arm", "_Arm"]] = field(default_factory=dict)


def options_of(link: Scalar) -> list[Distribution]:
    """Of an observation's link: a distribution, or a fetch from a table of them."""
    if isinstance(link, Distribution):
        return [link]
    table = link.args[0] if isinstance(link, Node) else None
    return [x for x in table.args if isinstance(x, Distribution)] if isinstance(table, Node) else []


def _is_discrete(distribution: Distribution, x: Scalar | None) -> bool:
    """Whether it gives the value a probability, if anything, and not a density."""
    return distribution.family.is_atom(x, *distribution.args) is not False


def _random_observations(vertices: Sequence[Vertex]) -> list[Vertex]:
    return [
        vertex
        for vertex in vertices
        if vertex.kind == "observe" and (vertex.guard or not isinstance(vertex.link, Distribution))
    ]


def has_mixed_alternatives(vertices: Sequence[Vertex]) -> bool:
    """Whether some of the observations that only some runs make are discrete, and some not."""
    families = {own.family for v in _random_observations(vertices) for own in options_of(v.link)}
    has_discrete = any(family.discrete or family.has_atoms for family in families)
    return has_discrete and not all(family.discrete or family is DIRAC for family in families)


def exclude_densities_at_atoms(
    vertices: Sequence[Vertex], data: Mapping[str, Value] | None = None
) -> None:
    """Changes the links of the observations whose continuous alternatives get weight zero."""
    if not has_mixed_alternatives(vertices):
        return
    random = _random_observations(vertices)
    paths = {vertex: _path(vertex.guard) for vertex in random}
    atoms = _atoms(paths)
    values = {value for vertex in atoms for value in _value_keys(vertex)}
    trees: dict[Hashable, _Arm] = defaultdict(_Arm)
    for vertex, path in paths.items():
        for value in filter(values.__contains__, _value_keys(vertex)):
            arm = trees[value]
            for test, holds in path:
                arm = arm.ifs.setdefault(test, (_Arm(), _Arm()))[holds]
            arm.vertices.append(vertex)
    excluded: set[Vertex] = set()
    for tree in trees.values():
        _compare_arms(tree, _Counts(0, 0), atoms, excluded)
    _check_always_atoms(atoms, excluded)
    _check_same_data(atoms, [v for v in paths if v in excluded and v not in atoms], data or {})
    links: dict[tuple[Scalar, Scalar | None], Scalar] = {}
    for vertex in excluded:
        if (key := (vertex.link, vertex.value)) not in links:
            links[key] = with_zero_weight(*key, excluded=True)
        vertex.link = links[key]


def _atoms(paths: dict[Vertex, _Path]) -> dict[Vertex, Distribution]:
    """A discrete option that can give each vertex's value. One that another value rules out cannot,
    as with a Poisson for a column in which only some numbers are whole.
    """
    able: list[tuple[Vertex, Distribution, _Path]] = []
    ruled_out: set[_Path] = set()
    for vertex, path in paths.items():
        for position, option in enumerate(options_of(vertex.link)):
            if _is_discrete(option, vertex.value):
                own = path + _choice_of(vertex.link, position)
                if _can_give(option, vertex) and all(map(_can_be_taken, own)):
                    able.append((vertex, option, own))
                else:
                    ruled_out.add(own)
    return {
        vertex: option
        for vertex, option, path in able
        if ruled_out.isdisjoint(path[:end] for end in range(1, len(path) + 1))
    }


def _choice_of(link: Scalar, position: int) -> _Path:
    """What makes a random family one of its options."""
    if isinstance(link, Distribution) or not isinstance(link, Node):
        return ()
    tag = link.args[1]
    if isinstance(tag, Selection) and set(tag.args[1:]) == {0, 1}:
        return _path(tag.args[0] if tag.args[1] == position else NOT(tag.args[0]))
    return ((("option", _key(tag)), position),)


def _can_be_taken(arm: tuple[Hashable, int]) -> bool:
    """Not if its test is a draw such as (flip 0), as the data may make it for some rows."""
    test, holds = arm
    if not (isinstance(test, Vertex) and test.kind == "sample" and test.distribution.is_constant()):
        return True
    log_false = log_prob(test.distribution, 0.0) if test.distribution.family.discrete else -math.inf
    return log_false != (0.0 if holds else -math.inf)


def _key(x: Scalar, depth: int = _MAX_DEPTH) -> Hashable:
    if isinstance(x, Node) and depth and 0 < len(x.args) <= _MAX_ARGUMENTS:
        return x.op, *[_key(arg, depth - 1) for arg in x.args]
    return x if x == x else None


def _value_keys(vertex: Vertex) -> list[Hashable]:
    """One for each number that it observes. The `true` of a constraint is not the number 1."""
    assert vertex.value is not None
    return [(type(x) is bool, _key(x)) for x in flattened(vertex.value, vertex.value_shape)]


def _path(guard: Scalar | None) -> _Path:
    if isinstance(guard, Node) and guard.op is GUARD:
        return _path(guard.args[0]) + _path(guard.args[1])
    holds = True
    while isinstance(guard, Node) and guard.op is NOT:
        guard, holds = guard.args[0], not holds
    return () if guard is None else ((_key(guard), holds),)


def _compare_arms(
    arm: _Arm, outer: _Counts, atoms: dict[Vertex, Distribution], excluded: set[Vertex]
) -> tuple[set[_Counts], dict[_Counts, list[Vertex]]]:
    """Gives the counts of the runs that meet an atom in the arm, and of those that meet a density,
    with the vertices where they do.
    """
    continuous = [
        v for v in arm.vertices if not all(_is_discrete(own, v.value) for own in options_of(v.link))
    ]
    excluded.update(vertex for vertex in continuous if vertex in atoms)
    discrete = sum(vertex in atoms for vertex in arm.vertices)
    dense = [vertex for vertex in continuous if vertex not in atoms]
    counts = _Counts(outer.discrete + discrete, outer.continuous + len(dense))
    at_atoms, densities = {counts} if discrete else set(), {counts: dense} if dense else {}
    for arms in arm.ifs.values():
        below = [_compare_arms(inner, counts, atoms, excluded) for inner in arms]
        for (own_atoms, own_densities), (rivals, _) in zip(below, below[::-1], strict=True):
            at_atoms |= own_atoms
            for own, vertices in own_densities.items():
                if any(rival.outweighs(own) for rival in rivals):
                    excluded.update(vertices)
                else:
                    densities.setdefault(own, []).extend(vertices)
    return at_atoms, densities


def _check_always_atoms(atoms: dict[Vertex, Distribution], excluded: set[Vertex]) -> None:
    """A value that is random must be an atom on every run, since the weight is zero on all."""
    values = {value for vertex in excluded for value in _value_keys(vertex)}
    for vertex, option in atoms.items():
        x = vertex.value
        if isinstance(x, Node) and not (is_constant(x) or values.isdisjoint(_value_keys(vertex))):
            lo, hi, *_ = _possible_range(option)
            if option.family is DIRAC or not range_of(x).within(Range(lo, hi)):
                message = (
                    "this random value has a probability under one alternative on some runs only,"
                    " and a density under another, so they cannot be compared"
                )
                raise vertex.error(message, "make the alternatives all discrete or all continuous")


def _check_same_data(
    atoms: Iterable[Vertex], excluded: Sequence[Vertex], data: Mapping[str, Value]
) -> None:
    """Values are matched by equality, so that a program means the same with its data written in.
    Cells of two columns may be equal by chance, and the answer must not hang on that.
    """
    columns = {
        id(cell): name
        for name, value in (data.items() if excluded else ())
        for cell in (value if isinstance(value, Vector) else [value])
        if isinstance(cell, float)
    }
    rivals: dict[Hashable, set[str | None]] = defaultdict(set)
    for vertex in atoms:
        rivals[vertex.value].add(columns.get(id(vertex.value)))
    for vertex in excluded:
        own, others = columns.get(id(vertex.value)), rivals[vertex.value]
        if own and others and others.isdisjoint([own, None]):
            message = (
                f"this arm gives `{own}` a density, and another gives an equal value of"
                f" `{min(map(str, others))}` a probability; they may be equal by chance"
            )
            hint = "for one datum, use one name in both arms; for two, use (factor (log-prob d x))"
            raise vertex.error(message, hint)


def _can_give(distribution: Distribution, vertex: Vertex) -> bool:
    """Whether the observed value has a probability above zero on some run."""
    x = vertex.value
    assert x is not None
    if distribution.fault:
        return False
    if not is_constant(x):
        known, possible = range_of(x), _possible_range(distribution)
        return known.whole and known.lo <= possible.hi and possible.lo <= known.hi
    if distribution.is_constant():
        return bool(log_prob(distribution, x) > -math.inf)
    if isinstance(x, Node):
        return distribution.supports(x) is not False
    if distribution.family is DIRAC:
        return _can_be(distribution.args[0], x)
    if distribution.family is FAMILIES["discrete"] and pick(distribution.args[0], x) == 0:
        return False
    return range_of(x).within(distribution.value_range())


def _possible_range(distribution: Distribution) -> Range:
    is_point = distribution.family is DIRAC
    return range_of(distribution.args[0]) if is_point else distribution.value_range()


def _can_be(point: Scalar, x: float) -> bool:
    if cases := list(_cases(point)):
        return any(_can_be(case, x) for case in cases)
    if isinstance(point, Vertex) and point.kind == "sample":
        return _is_discrete(point.distribution, x) and range_of(x).within(range_of(point))
    return range_of(x).within(range_of(point)) if isinstance(point, Node) else point == x


def _cases(point: Scalar) -> Iterator[Scalar]:
    """What a random number may be, if it has few values or is a choice among some."""
    if not isinstance(point, Node):
        return
    ranges = {node: range_of(node) for node in walk([point]) if isinstance(node, Vertex)}
    are_counts = all(known.whole and not vertex.value_shape for vertex, known in ranges.items())
    if ranges and are_counts and math.prod(r.hi - r.lo + 1 for r in ranges.values()) <= MAX_CASES:
        values: list[Iterable[int]] = [range(int(r.lo), int(r.hi) + 1) for r in ranges.values()]
        for case in product(*values):
            yield from substitute([point], dict(zip(ranges, map(float, case), strict=True)))
    elif isinstance(point, Selection):
        yield from point.args[1:]
    elif point.op is PICK and isinstance(table := point.args[0], Node) and table.op is TABLE:
        yield from table.args


def has_zero_weight(vertex: Vertex) -> bool:
    """Whether the continuous options of its link have weight zero."""
    options = options_of(vertex.link) if vertex.kind == "observe" else []
    return any(isinstance(option.family, ZeroWeight) for option in options)


def with_zero_weight(link: Scalar, x: Scalar | None, excluded: bool) -> Scalar:
    """The link of an observation of `x`, with weight zero for its continuous options, or not."""
    if isinstance(link, Distribution):
        family = link.family.base if isinstance(link.family, ZeroWeight) else link.family
        if excluded and not _is_discrete(link, x):
            family = ZeroWeight.of(family)
        if family is not link.family:
            return _in_place_of(link, Distribution(family, link.args, link.size, link.fault))
    elif isinstance(link, Node) and link.op in (PICK, TABLE):
        count = 1 if link.op is PICK else len(link.args)
        options = [with_zero_weight(own, x, excluded) for own in link.args[:count]]
        if any(map(is_not, options, link.args)):
            changed = link.with_args((*options, *link.args[count:]))
            return _in_place_of(link, changed) if isinstance(changed, Node) else changed
    return link


def _in_place_of(old: Node, new: _Node) -> _Node:
    """It must be older than the vertex that uses it."""
    new.serial = old.serial
    return new
