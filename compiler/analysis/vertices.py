"""Facts about one vertex."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from operator import attrgetter
from typing import NamedTuple

from foppl.compiler.distributions import DIRAC, Distribution
from foppl.compiler.distributions.ordered import Ordered
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir.arrays import PICK
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.compiler.ir.ranges import NEARLY_ONE, Range, range_of

# A count whose mass lies around one value is sliced well, so it is enumerated only when small.
MAX_VALUES_IF_PEAKED = 32
MAX_VALUES = 1_000_000


class FiniteValues(NamedTuple):
    least: float
    size: int

    def listed(self) -> list[float]:
        return [self.least + step for step in range(self.size)]


def is_continuous(vertex: Vertex) -> bool:
    return vertex.kind == "sample" and not vertex.distribution.family.discrete


def finite_values(vertex: Vertex, max_if_peaked: int = MAX_VALUES_IF_PEAKED) -> FiniteValues | None:
    """The values of a latent, or of each of its numbers, if they are few enough to go through."""
    if is_continuous(vertex):
        return None
    limit = max_if_peaked if vertex.distribution.family.peaked else MAX_VALUES
    return _values_in(range_of(vertex), limit)


@lru_cache(maxsize=256)
def _values_in(known: Range, limit: int) -> FiniteValues | None:
    lo, hi, *_ = known
    return FiniteValues(float(lo), max(int(hi - lo) + 1, 1)) if hi - lo < limit else None


def distributions_of(vertex: Vertex) -> list[Distribution]:
    """The vertex's distribution, or the several that a random family is chosen from."""
    return [] if vertex.kind == "factor" else distributions_in(vertex.link)


def distributions_in(link: Scalar) -> list[Distribution]:
    if isinstance(link, Distribution):
        return [link]
    shell = walk([link], lambda node: node.op is PICK or bool(node.shape))
    return [arg for node in shell for arg in node.args if isinstance(arg, Distribution)]


def ancestry(
    roots: Iterable[Scalar], needs: Callable[[Vertex], list[Scalar]], enter: Callable[[Node], bool]
) -> list[Node]:
    """As `walk`, but on through each vertex to what it needs, and through a row to its array."""
    seen: set[Node] = set()
    pending = list(roots)
    while pending:
        node = pending.pop()
        if isinstance(node, Node) and node not in seen and enter(node):
            seen.add(node)
            if not isinstance(node, Vertex):
                pending += node.args
            else:
                pending += node.row_of[:1] if node.row_of else needs(node)
    return sorted(seen, key=attrgetter("serial"))


def may_stray(latent: Vertex) -> bool:
    """Whether its coordinates can give a value outside its range, on runs of probability zero."""
    distribution = latent.distribution
    family = distribution.family
    if isinstance(family, Ordered):
        family = family.base
    elif latent.value_shape or family.discrete:
        return bool(latent.value_shape) and family.discrete  # the last count may be negative
    return not (family.has_fixed_support or distribution.surely_valid())


def may_fault(vertex: Vertex) -> bool:
    link = vertex.link
    for part in (vertex.guard, vertex.value):
        if isinstance(part, Node) and range_of(part).doubtful:
            return True
    if isinstance(link, Distribution):
        return not link.surely_valid()
    return vertex.kind != "factor" or range_of(link).doubtful


def may_rule_out(vertex: Vertex) -> bool:
    """Whether the vertex can have probability zero for some values of its parents and not
    others.
    """
    if may_fault(vertex):
        return True
    if not isinstance(vertex.link, Distribution):
        return False
    link, family = vertex.link, vertex.link.family
    if family is DIRAC:
        return not (link.is_constant() and link.args[0] == vertex.value)
    if isinstance(vertex.value, Node) and not range_of(vertex.value).within(link.sure_support()):
        return True
    if not (family.discrete or vertex.kind == "observe"):
        return False  # its coordinate follows its bounds
    if any(isinstance(bound, Node) for bound in family.bounds(*link.args)):
        return True
    return family.discrete and any(
        isinstance(arg, Node)
        and (range_of(arg).lo <= 0 or (domain.range.hi == 1 and range_of(arg).hi > NEARLY_ONE))
        for arg, domain in zip(link.args, family.parameters.values(), strict=True)
    )
