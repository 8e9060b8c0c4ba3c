"""A model's density for other libraries."""

from foppl.compiler.graph.graph import Graph
from foppl.compiling import check_graph
from foppl.densities.unconstrained import UnconstrainedDensity


def log_density(graph: Graph, *, jacobian: bool = True) -> UnconstrainedDensity:
    """The log joint density as compiled code, for optimisers and for other libraries' samplers.

    It is a function of the continuous latents, in unconstrained coordinates such as the log of an
    sd. Finite latents are summed out. It has the Jacobian and every constant, so its integral is
    the evidence. With `jacobian=False` its maximum is the mode on the latents' own scale.
    """
    check_graph(graph, "log_density")
    return UnconstrainedDensity(graph, jacobian)
