"""Compiling a `defdist`. Each part is a small graph, whose first vertices are its inputs."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from foppl.compiler.distributions import FAMILIES, Distribution
from foppl.compiler.distributions.noise import Noise
from foppl.compiler.distributions.user_defined import UserDefined
from foppl.compiler.graph.alternatives import as_array
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.results import result_nodes
from foppl.compiler.graph.sites import Context, Site
from foppl.compiler.graph.values import Fault
from foppl.compiler.graph.vertex import Vertex
from foppl.compiler.ir import stable
from foppl.compiler.ir.arrays import elements, is_constant
from foppl.compiler.ir.nodes import INPUT, Node, Scalar, substitute, walk
from foppl.compiler.ir.operations import IF
from foppl.compiler.ir.ranges import Range, interior, range_of
from foppl.grammar import core
from foppl.grammar.errors import FopplError


def inputs_of(part: core.Function) -> list[Vertex]:
    """A vertex for each parameter, which may be any number."""
    anything = Distribution(FAMILIES["flat"], ())
    sites = (Site(name, -1, part.span, Context()) for name in part.parameters)
    return [Vertex("sample", anything, None, None, site, ()) for site in sites]


class Formula:
    """One part of a `defdist`, as a function of its inputs."""

    def __init__(self, key: str, graph: Graph, arity: int) -> None:
        self.key, self.graph = key, graph
        self.inputs, self.draws = graph.nodes[:arity], graph.nodes[arity:]
        self._check_vertices()
        is_pair = self.key == ":support"
        value = as_array(graph.value, is_pair, f"the {self.key} of a `defdist`")
        if isinstance(value, Fault):
            raise FopplError(value.message, value.span or graph.result_span, value.hint)
        if is_pair and isinstance(value, Node) and value.shape != (2,):
            message = "the :support of a `defdist` must have two ends"
            raise FopplError(message, graph.result_span, "write :support [0 ##Inf], for example")
        self.outputs = elements(value, 2) if is_pair else [value]
        self.is_constant = all(map(is_constant, self.outputs))

    def _check_vertices(self) -> None:
        for vertex in self.draws:
            if vertex.kind != "sample" or self.key != ":draw":
                message = f"the {self.key} of a `defdist` cannot use `{vertex.kind}`"
                raise vertex.error(message, "only :draw may use `sample`, and none may weigh a run")
            vertex.check_drawable()
        own = set(self.graph.nodes)
        parts = (x for vertex in self.draws for x in vertex.expressions())
        for node in walk([*parts, *result_nodes(self.graph.value)]):
            if isinstance(node, Vertex) and node not in own:
                message = f"the {self.key} of this `defdist` uses the latent `{node.name}`"
                raise FopplError(message, self.graph.result_span, "pass it in as a parameter")

    def __call__(self, args: Sequence[Scalar], noise: Noise | None = None) -> list[Scalar]:
        if self.is_constant:
            return self.outputs
        known: dict[Node, Scalar] = dict(zip(self.inputs, args, strict=True))
        for vertex in self.draws:
            [link] = substitute([vertex.link], known, stable.rebuild)
            assert noise and isinstance(link, Distribution)
            known[vertex] = link.draw_or_fault(noise)
        return substitute(self.outputs, known, stable.rebuild)

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula, (self.key, self.graph, len(self.inputs))


class CompiledFamily(UserDefined):
    """The family of a `defdist`, whose density, support and draw are compiled formulas."""

    def __init__(self, name: str, formulas: dict[str, Formula]) -> None:
        self.formulas = formulas
        self.variable, *parameters = (vertex.name for vertex in formulas[":log-prob"].inputs)
        super().__init__(name, parameters, ":draw" in formulas)
        parts = [*formulas[":support"].outputs, *formulas[":log-prob"].outputs]
        self.jumps = any(node.op.jumps or node.op is IF for node in walk(parts))
        self._is_sure = lru_cache(maxsize=256)(self._never_faults)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledFamily, (self.name, self.formulas)

    def ends(self, *parameters: Scalar) -> Sequence[Scalar]:
        return self.formulas[":support"](parameters)

    def log_density(self, *args: Scalar) -> Scalar:
        return self.formulas[":log-prob"](args)[0]

    def unchecked_draw(self, noise: Noise, *parameters: Scalar) -> Scalar:
        return self.formulas[":draw"](parameters, noise)[0]

    @cached_property
    def composite_density(self) -> Callable[..., Scalar]:
        """A density that uses a vector stays written out: a composite takes only numbers."""
        density = self.log_density(*(Node(INPUT) for _ in range(1 + len(self.parameters))))
        if any(node.shape for node in walk([density])):
            return self.log_density
        return self.composite("density", self.log_density)

    def consistent(self, *parameters: Any) -> Scalar:
        is_interval = super().consistent(*parameters)
        if is_interval is not True or not all(map(is_constant, parameters)):
            return is_interval
        densities = (self.log_density(x, *parameters) for x in self._probes(*parameters))
        return any(density == density for density in densities)

    def _probes(self, *parameters: float) -> Iterator[float]:
        """Points of the support, one of which has a density if the parameters are valid."""
        ends: Any = self.bounds(*parameters)
        lo, hi = ends
        steps = [sign * 10.0**power for power in (0, -3, 3) for sign in (0.618, -0.618)]
        near = (centre + step for centre in (0.0, lo, hi, *parameters) for step in steps)
        return (x for x in (*near, 0.382 * lo + 0.618 * hi) if lo < x < hi)

    def surely_consistent(self, *ranges: Range) -> bool:
        return self._is_sure(*ranges)

    def _never_faults(self, *ranges: Range) -> bool:
        parameters = list(map(_within, ranges))
        lo, hi = map(range_of, self.bounds(*parameters))
        if lo.doubtful or hi.doubtful or lo.hi >= hi.lo:
            return False
        return not range_of(self.log_density(_within(interior(lo.lo, hi.hi)), *parameters)).doubtful


def _within(known: Range) -> Scalar:
    """A node that stands for any number in the range."""
    if known.lo == known.hi:
        return known.lo
    node = Node(INPUT)
    node.range = known
    return node
