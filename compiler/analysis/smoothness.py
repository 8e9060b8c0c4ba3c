"""How a graph's expressions depend on its continuous and its discrete latents."""

from collections.abc import Iterable

from foppl.compiler.analysis.vertices import distributions_in, distributions_of, is_continuous
from foppl.compiler.distributions import DIRAC, Distribution
from foppl.compiler.distributions.family import LOG_PROB
from foppl.compiler.distributions.mixture import Mixture
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.graph.vertex_arrays import PREVIOUS
from foppl.compiler.ir import operations as ops
from foppl.compiler.ir.arrays import PICK
from foppl.compiler.ir.nodes import Node, Scalar, walk
from foppl.compiler.ir.ranges import range_of
from foppl.compiler.ir.scans import STATE

_Arguments = tuple[Scalar, ...]


def _roles(node: Node) -> tuple[_Arguments, _Arguments]:
    """The arguments whose small changes reach the value, and those that it is a step function
    of.
    """
    op, args = node.op, node.args
    if op is ops.IF:
        return args[1:], args[:1]
    if op is PICK:
        return args[:1], args[1:]
    if op.jumps:
        return args if op in (ops.modulo, ops.remainder) else (), args
    return args, ()


class Smoothness:
    def __init__(self, nodes: Iterable[Node]) -> None:
        self.varying: set[Scalar | None] = set()  # changes continuously with a continuous latent
        self.jumping: set[Scalar | None] = set()  # jumps as a continuous latent moves
        self.switching: set[Scalar | None] = set()  # depends on a discrete latent
        varying, jumping, switching = self.varying, self.jumping, self.switching
        for node in nodes:
            if node.op is STATE or node.op is PREVIOUS:
                (varying if node.op is STATE else switching).add(node)
            if isinstance(node, Vertex):
                if node.kind == "sample":
                    (varying if is_continuous(node) else switching).add(node)
                continue
            passing, deciding = _roles(node)
            if not varying.isdisjoint(passing):
                varying.add(node)
            if (deciding and not varying.isdisjoint(deciding)) or (
                jumping and not jumping.isdisjoint(node.args)
            ):
                jumping.add(node)
            if node.op is LOG_PROB:
                link, x = node.args
                if any(self._has_edge(distribution, x) for distribution in distributions_in(link)):
                    jumping.add(node)
            if switching and not switching.isdisjoint(node.args):
                switching.add(node)

    def jumps(self, vertex: Vertex) -> bool:
        """Whether the vertex's density jumps as the continuous latents move."""
        if vertex.guard in self.varying or vertex.guard in self.jumping:
            return vertex.kind != "sample" or not vertex.is_plainly_valid()
        if vertex.link in self.jumping or vertex.value in self.jumping:
            return True
        if vertex.value is None:
            if vertex.kind == "sample" and isinstance(
                family := vertex.distribution.family, Mixture
            ):
                return family.has_atoms or self._has_edge(vertex.distribution, vertex)
            stepped = (d for d in distributions_of(vertex) if d.family.jumps)
            return any(vertex in self.varying or d in self.varying for d in stepped)
        return any(self._has_edge(d, vertex.value) for d in distributions_of(vertex))

    def _has_edge(self, distribution: Distribution, x: Scalar) -> bool:
        """Whether the density at `x` has a step, or an end of its support, that can be crossed."""
        family, varying = distribution.family, self.varying
        if isinstance(family, Mixture):
            return any(self._has_edge(own, x) for own in family.distributions(*distribution.args))
        if family.jumps and not varying.isdisjoint((distribution, x)):
            return True
        if not (
            family.has_fixed_support or varying.isdisjoint(walk(family.bounds(*distribution.args)))
        ):
            return True
        return x in varying and not range_of(x).within(distribution.sure_support())

    def pins(self, vertex: Vertex) -> bool:
        """Whether the vertex observes a `dirac` of a continuous expression."""
        points = [d.args[0] for d in distributions_of(vertex) if d.family is DIRAC]
        return bool(points) and not self.varying.isdisjoint((*points, vertex.value))
