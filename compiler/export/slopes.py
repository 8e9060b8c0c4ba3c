"""The right-hand side of an ODE as a graph of its own, from which an export writes a `defn`."""

from foppl.compiler.frontend.defdist import inputs_of
from foppl.compiler.frontend.odes import copied
from foppl.compiler.graph.graph import Graph
from foppl.compiler.graph.values import Vector
from foppl.compiler.ir.nodes import substitute
from foppl.compiler.ir.odes import System
from foppl.grammar import core
from foppl.grammar.errors import Span


def as_function(system: System, span: Span) -> tuple[str, Graph]:
    """The parameters of the `defn`, and a graph with a vertex for each name in them."""
    state = [f"y{i}" for i in range(system.n)]
    others = [f"p{i}" for i in range(len(system.inputs) - 1 - system.n)]
    vertices = inputs_of(core.Function("", ["t", *state, *others], core.Constant(None, span), span))
    slopes = substitute(system.slopes, dict(zip(system.inputs, vertices, strict=True)), copied)
    vectors = " ".join(f"[{' '.join(names)}]" for names in (state, others) if names)
    return f"[t {vectors}]", Graph(vertices, Vector(list(slopes)), span, [])
