"""FOPPL: compile a probabilistic program to a graphical model, then print, draw or fit it."""

# Nothing is imported here, since the command cannot catch Ctrl-C until this file has run.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from foppl.comparing import compare as compare
    from foppl.compiler.graph.graph import Graph as Graph
    from foppl.compiler.views.distributions import DistributionView as DistributionView
    from foppl.compiler.views.distributions import Support as Support
    from foppl.compiler.views.expressions import ExpressionView as ExpressionView
    from foppl.compiler.views.sites import SiteView as SiteView
    from foppl.compiler.views.vertices import VertexView as VertexView
    from foppl.compiling import compile as compile
    from foppl.compiling import load as load
    from foppl.cross_validating import loo as loo
    from foppl.densities import log_density as log_density
    from foppl.densities.joint import grad_log_prob as grad_log_prob
    from foppl.densities.joint import log_prob as log_prob
    from foppl.densities.unconstrained import UnconstrainedDensity as UnconstrainedDensity
    from foppl.fitting import infer as infer
    from foppl.grammar.errors import FopplError as FopplError
    from foppl.plotting import plot as plot
    from foppl.python.expressions import where as where
    from foppl.python.namespaces import dist as dist
    from foppl.python.namespaces import math as math
    from foppl.python.odes import ode as ode
    from foppl.python.statements import factor as factor
    from foppl.python.statements import model as model
    from foppl.python.statements import observe as observe
    from foppl.python.statements import sample as sample
    from foppl.reporting import report as report
    from foppl.running import run as run
    from foppl.runtime.posterior.posterior import Posterior as Posterior
    from foppl.runtime.reference.replaying import Run as Run
    from foppl.runtime.simulation.simulation import Simulation as Simulation
    from foppl.saving import save as save
    from foppl.saving.netcdf_file import load_posterior as load_posterior
    from foppl.simulating import simulate as simulate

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
    "load_posterior": "saving.netcdf_file",
    "log_density": "densities",
    "log_prob": "densities.joint",
    "loo": "cross_validating",
    "math": "python.namespaces",
    "model": "python.statements",
    "observe": "python.statements",
    "ode": "python.odes",
    "plot": "plotting",
    "report": "reporting",
    "run": "running",
    "sample": "python.statements",
    "save": "saving",
    "simulate": "simulating",
    "where": "python.expressions",
}
__all__ = list(_MODULES)


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> "Any":
    import importlib

    if name not in _MODULES:
        raise AttributeError(f"module 'foppl' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"foppl.{_MODULES[name]}"), name)
    return value
