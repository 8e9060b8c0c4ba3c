"""FOPPL: compile a probabilistic program to a graphical model, then print, draw or fit it."""

# Nothing is imported here, since the command cannot catch Ctrl-C until this file has run.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from foppl.comparing import compare
    from foppl.compiler.graph.graph import Graph
    from foppl.compiling import compile, load
    from foppl.fitting import infer, run
    from foppl.grammar.errors import FopplError
    from foppl.plotting import plot
    from foppl.python.expressions import where
    from foppl.python.namespaces import dist, math
    from foppl.python.odes import ode
    from foppl.python.statements import factor, model, observe, sample
    from foppl.reporting import report
    from foppl.runtime.joint_density import grad_log_prob, log_prob
    from foppl.runtime.posterior.posterior import Posterior
    from foppl.runtime.prediction.simulation import Simulation
    from foppl.saving import load_posterior, save
    from foppl.simulating import simulate

__all__ = [
    "FopplError",
    "Graph",
    "Posterior",
    "Simulation",
    "compare",
    "compile",
    "dist",
    "factor",
    "grad_log_prob",
    "infer",
    "load",
    "load_posterior",
    "log_prob",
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
    "FopplError": "grammar.errors",
    "Graph": "compiler.graph.graph",
    "Posterior": "runtime.posterior.posterior",
    "Simulation": "runtime.prediction.simulation",
    "compare": "comparing",
    "compile": "compiling",
    "dist": "python.namespaces",
    "factor": "python.statements",
    "grad_log_prob": "runtime.joint_density",
    "infer": "fitting",
    "load": "compiling",
    "load_posterior": "saving",
    "log_prob": "runtime.joint_density",
    "plot": "plotting",
    "report": "reporting",
    "math": "python.namespaces",
    "model": "python.statements",
    "observe": "python.statements",
    "ode": "python.odes",
    "run": "fitting",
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
