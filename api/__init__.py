"""FOPPL: compile a probabilistic program to a graphical model, then print, draw or fit it."""

# Nothing is imported here, since the command cannot catch Ctrl-C until this file has run.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from foppl.comparing import compare
    from foppl.compiler.graph.graph import Graph
    from foppl.compiler.views.distributions import DistributionView, Support
    from foppl.compiler.views.expressions import ExpressionView
    from foppl.compiler.views.sites import SiteView
    from foppl.compiler.views.vertices import VertexView
    from foppl.compiling import compile, load
    from foppl.cross_validating import loo
    from foppl.densities import log_density
    from foppl.densities.joint import grad_log_prob, log_prob
    from foppl.densities.unconstrained import UnconstrainedDensity
    from foppl.fitting import infer
    from foppl.grammar.errors import FopplError
    from foppl.plotting import plot
    from foppl.python.expressions import where
    from foppl.python.namespaces import dist, math
    from foppl.python.odes import ode
    from foppl.python.statements import factor, model, observe, sample
    from foppl.reporting import report
    from foppl.running import run
    from foppl.runtime.posterior.posterior import Posterior
    from foppl.runtime.reference.replaying import Run
    from foppl.runtime.simulation.simulation import Simulation
    from foppl.saving import load_posterior, save
    from foppl.simulating import simulate

__all__ = [
    "DistributionView",
    "ExpressionView",
    "FopplError",
    "Graph",
    "Posterior",
    "Run",
    "Simulation",
    "SiteView",
    "Support",
    "UnconstrainedDensity",
    "VertexView",
    "compare",
    "compile",
    "dist",
    "factor",
    "grad_log_prob",
    "infer",
    "load",
    "load_posterior",
    "log_density",
    "log_prob",
    "loo",
    "math",
    "model",
    "observe",
    "ode",
    "plot",
    "report",
    "run",
    "sample",
    "save",
    "simulate",
    "where",
]

# For a small model, imports are most of the wait, so each name loads its module when first used.
_MODULES = {
    "DistributionView": "compiler.views.distributions",
    "ExpressionView": "compiler.views.expressions",
    "FopplError": "grammar.errors",
    "Graph": "compiler.graph.graph",
    "Posterior": "runtime.posterior.posterior",
    "Run": "runtime.reference.replaying",
    "Simulation": "runtime.simulation.simulation",
    "SiteView": "compiler.views.sites",
    "Support": "compiler.views.distributions",
    "UnconstrainedDensity": "densities.unconstrained",
    "VertexView": "compiler.views.vertices",
    "compare": "comparing",
    "compile": "compiling",
    "dist": "python.namespaces",
    "factor": "python.statements",
    "grad_log_prob": "densities.joint",
    "infer": "fitting",
    "load": "compiling",
    "load_posterior": "saving",
    "log_density": "densities",
    "log_prob": "densities.joint",
    "math": "python.namespaces",
    "model": "python.statements",
    "observe": "python.statements",
    "ode": "python.odes",
    "loo": "cross_validating",
    "plot": "plotting",
    "report": "reporting",
    "run": "running",
    "sample": "python.statements",
    "save": "saving",
    "simulate": "simulating",
    "where": "python.expressions",
}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> "Any":
    import importlib

    if name not in _MODULES:
        raise AttributeError(f"module 'foppl' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"foppl.{_MODULES[name]}"), name)
    return value
