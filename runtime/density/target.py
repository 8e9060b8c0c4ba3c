"""The density that a chain explores."""

from foppl.compiler.graph import Graph
from foppl.compiler.symbolic.nodes import Node
from foppl.runtime.density.lowering import Lowered, Rule, by_site
from foppl.runtime.density.smoothness import is_continuous
from foppl.runtime.kernels.functions import Function
from foppl.runtime.kernels.kernel import Kernel


class Target:
    """A log density of inputs. Those of the continuous latents come first."""

    def __init__(self, graph: Graph, rule: Rule) -> None:
        self.graph, self.rule = graph, rule
        self.lowered = Lowered(graph.nodes, rule)
        self.latents = sorted(graph.latents, key=lambda vertex: not is_continuous(vertex))
        self.inputs: list[Node] = []
        self.slots = {}
        for vertex in self.latents:
            first = len(self.inputs)
            self.inputs += self.lowered.inputs[vertex]
            self.slots[vertex] = range(first, len(self.inputs))
        self.continuous = sum(len(self.slots[v]) for v in self.latents if is_continuous(v))
        self.terms = self.lowered.terms

    def kernel(self, *functions: Function) -> Kernel:
        terms = by_site(self.terms.items())
        return Kernel(self.inputs, terms, functions=functions, continuous=self.continuous)
